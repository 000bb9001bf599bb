// What a handler measures about its own request, for the Server-Timing header.
"use strict";

class Timing {
  /** @type {Map<string, number>} */
  #milliseconds = new Map();

  /**
   * Adds the time that step takes to name, whether or not it fails.
   * @template T
   * @param {string} name
   * @param {() => T | Promise<T>} step
   */
  async measure(name, step) {
    const began = performance.now();
    try {
      return await step();
    } finally {
      this.#milliseconds.set(name, (this.#milliseconds.get(name) ?? 0) + performance.now() - began);
    }
  }

  toString() {
    return Array.from(this.#milliseconds, ([name, ms]) => `${name};dur=${ms.toFixed(3)}`).join(", ");
  }
}

module.exports = { Timing };
