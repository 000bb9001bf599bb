// The routes that the Node stacks share, apart from any router or HTTP client.
"use strict";

const { setTimeout } = require("node:timers/promises");
const database = require("./database");
const { Failure } = require("./failure");
const { Timing } = require("./timing");
const work = require("./work");

/** @typedef {(query: URLSearchParams, timing: Timing) => Promise<unknown>} Route */
/** @typedef {(url: string, options?: { signal?: AbortSignal, fresh?: boolean }) => Promise<void>} Get */

/**
 * Reads a whole number from the query. One that is absent is 0.
 * @param {URLSearchParams} query
 * @param {string} name
 */
function number(query, name) {
  const n = Number(query.get(name));
  if (!Number.isInteger(n)) {
    throw new Failure(400, `${name} is not a whole number`);
  }
  return n;
}

/**
 * @param {Get} get the stack's HTTP client
 * @returns {Record<string, Route>}
 */
function routes(get) {
  return {
    "/ready": async () => {},
    "/healthy": (_, timing) => database.selectBalances(timing, 1),
    "/sql": (query, timing) => database.sleep(database.main, timing, number(query, "ms")),
    "/hasty": (query, timing) => database.sleep(database.hasty, timing, number(query, "ms")),
    "/update": (query, timing) => database.update(timing, number(query, "id"), number(query, "timeout")),
    "/many": (query, timing) => database.selectBalances(timing, number(query, "n")),
    "/call": async (query, timing) => {
      const timeout = number(query, "timeout");
      const signal = timeout ? AbortSignal.timeout(timeout) : undefined;
      try {
        await timing.measure("call", () => get(query.get("url") ?? "", { signal }));
      } catch (error) {
        throw signal?.aborted ? new Failure(504, "the call timed out") : error;
      }
    },
    "/resolve": (query, timing) => timing.measure("call", () => get(query.get("url") ?? "", { fresh: true })),
    "/fanout": (query, timing) => timing.measure("call", () => Promise.all(query.getAll("url").map((url) => get(url)))),
    "/compute": (query, timing) => timing.measure("work", () => work.spin(number(query, "ms"))),
    "/offload": (query, timing) => work.readFifo(timing, query.get("path") ?? ""),
    "/pause": (query, timing) => timing.measure("work", () => setTimeout(number(query, "ms"))),
    "/collect": (_, timing) => timing.measure("work", work.collect),
    "/ballast": async (query) => work.setBallast(number(query, "on") !== 0),
  };
}

/**
 * Runs a route, and gives what to answer.
 * @param {Route} route
 * @param {string} target the request's path and query
 */
async function answer(route, target) {
  const timing = new Timing();
  try {
    await route(new URL(target, "http://localhost").searchParams, timing);
    return { status: 200, timing: String(timing), body: "ok" };
  } catch (error) {
    return { status: error instanceof Failure ? error.status : 500, timing: String(timing), body: String(error) };
  }
}

module.exports = { routes, answer };
