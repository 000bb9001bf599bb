// What the routes do inside the process: spin, use libuv's pool, and collect garbage.
"use strict";

const { open } = require("node:fs/promises");

/** @import { Timing } from "./timing" */

// A collector marks a list one link at a time, so more cores do not shorten a collection.
const BALLAST_LINKS = 6_000_000;

/** @type {{ head: object | null }} */
const ballast = { head: null };

/** @param {number} ms */
function spin(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

/**
 * Holds a thread of libuv's pool until something is written to the FIFO at path. libuv does not tell when a
 * job begins, so open and close count as queueing: they take no time when the FIFO has a writer.
 * @param {Timing} timing
 * @param {string} path
 */
async function readFifo(timing, path) {
  const fifo = await timing.measure("queue", () => open(path));
  try {
    await timing.measure("work", () => fifo.read());
  } finally {
    await timing.measure("queue", () => fifo.close());
  }
}

function collect() {
  if (!globalThis.gc) {
    throw new Error("node was started without --expose-gc");
  }
  globalThis.gc();
}

/** @param {boolean} on */
function setBallast(on) {
  ballast.head = null;
  if (!on) {
    collect();
    return;
  }
  for (let i = 0; i < BALLAST_LINKS; i++) {
    ballast.head = { next: ballast.head };
  }
}

module.exports = { spin, readFifo, collect, setBallast };
