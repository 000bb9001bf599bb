// The "express" stack: Express, pg, and node:http as the client.
"use strict";

const http = require("node:http");
const { text } = require("node:stream/consumers");
const express = require("express");
const database = require("./database");
const { answer, routes } = require("./routes");

/** @type {import("./routes").Get} */
async function get(url, { signal, fresh } = {}) {
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    // The global agent keeps connections alive.
    http.get(url, { signal, agent: fresh ? false : undefined }, resolve).on("error", reject);
  });
  await text(response);
  if (Number(response.statusCode) >= 400) {
    throw new Error(`${url} answered ${response.statusCode}`);
  }
}

const app = express();
for (const [path, route] of Object.entries(routes(get))) {
  app.get(path, async (request, response) => {
    const { status, timing, body } = await answer(route, request.url);
    response.status(status).set("Server-Timing", timing).type("text").send(body);
  });
}

const server = app.listen(Number(process.env.PORT), "127.0.0.1", (error) => {
  if (error) {
    throw error;
  }
});

// The instrumentation handles SIGTERM to flush its spans, and does not end the process.
process.once("SIGTERM", () => server.close(database.close));
