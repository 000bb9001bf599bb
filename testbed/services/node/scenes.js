// The Node program of the zoo's incidents. It reads lines of a span's name, an action and its
// argument, with tabs between, and prints a line when it has done one.
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs/promises");
const http = require("node:http");
const readline = require("node:readline");
const { finished } = require("node:stream/promises");
const { setTimeout: sleep } = require("node:timers/promises");
const { trace } = require("@opentelemetry/api");

/** @param {number} ms */
function compute(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

/** @param {string} url */
async function get(url) {
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    http.get(url, { agent: false }, resolve).on("error", reject);
  });
  await finished(response.resume());
}

/** @type {object[]} */
const live = [];

/**
 * Each sets the scene, and returns the span's work.
 * @type {Record<string, (argument: string) => () => unknown>}
 */
const scenes = {
  get: (url) => () => get(url),
  "get-beside-timer": (url) => {
    setTimeout(compute, 25, 250);
    return () => get(url);
  },
  spawn: (faulty) => () => faulty === "1" && execFileSync("sleep", ["0.15"]),
  sync: (file) => () => file && fs.writeFile(file, Buffer.alloc(3 << 20), { flush: true }),
  collect: (faulty) => {
    while (live.length < 1_500_000) {
      live.push({ previous: live.at(-1) });
    }
    if (!global.gc) {
      throw new Error("this needs --expose-gc");
    }
    const collect = global.gc;
    collect();
    return () => faulty === "1" && [collect(), collect()];
  },
};

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, action, argument] = line.split("\t");
    const work = scenes[action](argument);
    // A request begins on a turn of its own.
    await sleep(2);
    await trace.getTracer("zoo").startActiveSpan(name, async (span) => {
      await work();
      compute(15); // so that a control is long enough to be judged
      span.end();
    });
    console.log("done");
  }
  process.emit("SIGTERM", "SIGTERM");
}

main();
