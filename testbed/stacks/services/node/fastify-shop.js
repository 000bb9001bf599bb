// The "fastify" stack: Fastify with its own OpenTelemetry plugin, pg, and fetch as the client.
"use strict";

const { FastifyOtelInstrumentation } = require("@fastify/otel");
const { fastify } = require("fastify");
const database = require("./database");
const { answer, routes } = require("./routes");

/** @type {import("./routes").Get} */
async function get(url, { signal, fresh } = {}) {
  const response = await fetch(url, { signal, headers: fresh ? { connection: "close" } : {} });
  await response.text();
  if (!response.ok) {
    throw new Error(`${url} answered ${response.status}`);
  }
}

async function main() {
  const app = fastify();
  await app.register(new FastifyOtelInstrumentation().plugin());
  app.addHook("onClose", database.close);
  for (const [path, route] of Object.entries(routes(get))) {
    app.get(path, async (request, reply) => {
      const { status, timing, body } = await answer(route, request.url);
      reply.code(status).header("Server-Timing", timing);
      return body;
    });
  }
  // The instrumentation handles SIGTERM to flush its spans, and does not end the process.
  process.once("SIGTERM", () => app.close());
  await app.listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
}

main();
