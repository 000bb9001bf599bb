// An error that knows which status its request is answered with.
"use strict";

class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

module.exports = { Failure };
