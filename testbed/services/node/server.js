// The zoo's Node service: every request runs on the one event loop.
"use strict";

const http = require("node:http");
const { finished } = require("node:stream/promises");
const { setTimeout: sleep } = require("node:timers/promises");

const agent = new http.Agent({ keepAlive: true });

// Kept outside spin, so that the compiler cannot drop the loop.
let state = 1;

/** @param {number} count */
function spin(count) {
  let x = state;
  for (let i = 0; i < count; i++) {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
  }
  state = x;
}

/**
 * Takes the fastest of many short rounds: that one ran optimised code, and is
 * unlikely to have been preempted.
 * @returns {number} the spins in a millisecond
 */
function calibrate() {
  const count = 200_000;
  let fastest = Infinity;
  for (let round = 0; round < 200; round++) {
    const start = performance.now();
    spin(count);
    fastest = Math.min(fastest, performance.now() - start);
  }
  return Math.round(count / fastest);
}

const spinsPerMs = calibrate();

/** @param {number} ms */
async function callPeer(ms) {
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    http.get(`${process.env.PEER_URL}/?ms=${ms}`, { agent }, resolve).on("error", reject);
  });
  await finished(response.resume());
  if (response.statusCode !== 200) {
    throw new Error(`the peer answered ${response.statusCode}`);
  }
}

/** @param {URLSearchParams} query */
async function suffer(query) {
  const fault = query.get("fault");
  const ms = Number(query.get("ms"));
  if (!Number.isInteger(ms)) {
    throw new Error("ms is not an integer");
  }
  switch (fault) {
    case "none":
      return;
    case "sleep":
      return sleep(ms);
    case "peer":
      return callPeer(ms);
    case "cpu":
      // A millisecond at a time keeps the count a small integer, as the optimised code expects.
      for (let i = 0; i < ms; i++) {
        spin(spinsPerMs);
      }
      return;
    case "yield":
      return sleep(5);
    default:
      throw new Error(`unknown fault "${fault}"`);
  }
}

const server = http.createServer({ keepAliveTimeout: 75_000 }, async (request, response) => {
  let body = "ok";
  try {
    const url = new URL(request.url ?? "/", "http://localhost");
    if (url.pathname === "/work") {
      await suffer(url.searchParams);
    } else if (url.pathname !== "/ready") {
      response.statusCode = 404;
      body = "not found";
    }
  } catch (error) {
    response.statusCode = 500;
    body = String(error);
  }
  response.setHeader("Content-Type", "text/plain");
  response.end(`${body}\n`);
});

const address = new URL(`tcp://${process.env.ADDR}`);
server.listen(Number(address.port), address.hostname.replace(/^\[|\]$/g, ""));
