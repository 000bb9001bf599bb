// The Node part of the replay corpus. The first argument names a scene.
"use strict";

const childProcess = require("node:child_process");
const crypto = require("node:crypto");
const fs = require("node:fs/promises");
const http = require("node:http");
const { Worker } = require("node:worker_threads");

function get(url, options = {}) {
  return new Promise((resolve, reject) => {
    http
      .get(url, options, (response) => {
        const chunks = [];
        response.on("data", (chunk) => chunks.push(chunk));
        response.on("end", () => {
          const body = Buffer.concat(chunks);
          resolve(body.length > 100 ? crypto.createHash("sha256").update(body).digest("hex") : String(body));
        });
      })
      .on("error", reject);
  });
}

const scenes = {
  async client(url) {
    for (const path of ["/a", "/b?sleep=30ms", "/big"]) {
      const start = performance.now();
      console.log(await get(url + path), performance.now() - start);
    }
  },

  async fetch(url) {
    const bodies = [0, 1, 2, 3].map(async (n) => (await fetch(`${url}/${n}?sleep=${n}ms`)).text());
    console.log(await Promise.all(bodies), Date.now());
  },

  server(url) {
    const server = http.createServer(async (request, response) => {
      const body = await get(url + request.url);
      console.log(new Date(), request.socket.remotePort, request.url);
      response.end(body);
    });
    server.listen(0, "127.0.0.1", () => console.log(`listening on 127.0.0.1:${server.address().port}`));
    process.on("SIGTERM", () => process.exit(7));
  },

  async inputs(path) {
    console.log(Date.now(), Math.random(), crypto.randomUUID(), process.pid, process.hrtime.bigint());
    console.log(await fs.readFile(path, "utf8"), (await fs.stat(path)).mtimeMs);
    console.log(String(childProcess.execSync("date +%N")));
    await new Promise((resolve) => setTimeout(resolve, 50));
    new Worker("require('node:worker_threads').parentPort.postMessage(Math.random())", { eval: true }).on(
      "message",
      (number) => console.log(number, Date.now()),
    );
  },

  async many(url) {
    for (let n = 0; n < 5000; n++) await get(`${url}/${n}`);
  },

  async idle(url) {
    for (let n = 0; n < 60; n++) {
      console.log(await get(`${url}/${n}`), Date.now());
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  },

  async timeout(url, milliseconds) {
    try {
      console.log(await get(url, { signal: AbortSignal.timeout(Number(milliseconds)) }));
    } catch (error) {
      console.log("error:", error.name);
      process.exitCode = 3;
    }
  },
};

scenes[process.argv[2]](...process.argv.slice(3));
