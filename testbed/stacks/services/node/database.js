// The two pg pools, and the statements that the routes run on them. pg reads the PG* variables.
"use strict";

const { DatabaseError, Pool } = require("pg");
const { Failure } = require("./failure");

/** @import { PoolClient } from "pg" */
/** @import { Timing } from "./timing" */

const LOCK_NOT_AVAILABLE = "55P03";
const SELECT_BALANCE = "SELECT balance FROM accounts WHERE id = $1";

const main = new Pool({ max: 10 });
const hasty = new Pool({ max: 4, connectionTimeoutMillis: 300 });
for (const pool of [main, hasty]) {
  pool.on("error", (error) => console.error("an idle connection failed:", error.message));
}

/**
 * @param {Pool} pool
 * @param {Timing} timing
 * @param {(client: PoolClient) => Promise<unknown>} statements
 */
async function use(pool, timing, statements) {
  const client = await timing.measure("pool", () => pool.connect()).catch((error) => {
    // pg's timeouts have no class or code.
    throw /timeout/.test(error.message) ? new Failure(503, error.message) : error;
  });
  try {
    await timing.measure("sql", () => statements(client));
  } catch (error) {
    throw error instanceof DatabaseError && error.code === LOCK_NOT_AVAILABLE ? new Failure(504, error.message) : error;
  } finally {
    client.release();
  }
}

/**
 * @param {Timing} timing
 * @param {number} count
 */
function selectBalances(timing, count) {
  return use(main, timing, async (client) => {
    for (let i = 0; i < count; i++) {
      await client.query(SELECT_BALANCE, [1 + (i % 100)]);
    }
  });
}

/**
 * @param {Pool} pool
 * @param {Timing} timing
 * @param {number} ms
 */
function sleep(pool, timing, ms) {
  return use(pool, timing, (client) => client.query("SELECT pg_sleep($1)", [ms / 1000]));
}

/**
 * @param {Timing} timing
 * @param {number} id
 * @param {number} timeout in milliseconds, or 0 to wait for the row for ever
 */
function update(timing, id, timeout) {
  return use(main, timing, async (client) => {
    await client.query("BEGIN");
    try {
      if (timeout) {
        await client.query(`SET LOCAL lock_timeout = ${timeout}`);
      }
      await client.query("UPDATE accounts SET balance = balance + 1 WHERE id = $1", [id]);
      await client.query("COMMIT");
    } catch (error) {
      await client.query("ROLLBACK");
      throw error;
    }
  });
}

function close() {
  return Promise.all([main.end(), hasty.end()]);
}

module.exports = { main, hasty, selectBalances, sleep, update, close };
