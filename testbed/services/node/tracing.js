// Loaded with --require, so that node:http is patched before the service loads it.
"use strict";

const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { NodeSDK } = require("@opentelemetry/sdk-node");

const sdk = new NodeSDK({ instrumentations: [new HttpInstrumentation()] });
sdk.start();

process.once("SIGTERM", () => {
  sdk.shutdown().then(
    () => process.exit(0),
    (error) => {
      console.error("flushing spans:", error);
      process.exit(1);
    },
  );
});
