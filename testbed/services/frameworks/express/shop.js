// The benchmark's Express service: it asks an upstream for the stock, and prices an order.
"use strict";

const express = require("express");

const app = express();

// The upstream answers after ms milliseconds.
app.get("/work", async (request, response) => {
  const stock = await fetch(`${process.env.PEER_URL}/?ms=${Number(request.query.ms ?? 0)}`);
  if (!stock.ok) {
    throw new Error(`the upstream answered ${stock.status}`);
  }
  const items = Array.from({ length: 20 }, (_, i) => ({ sku: `sku-${i}`, quantity: 1 + (i % 3), cents: 199 + 50 * i }));
  const total = items.reduce((sum, item) => sum + item.quantity * item.cents, 0);
  response.json({ stock: await stock.text(), items, total });
});

const address = new URL(`tcp://${process.env.ADDR}`);
const server = app.listen(Number(address.port), address.hostname);

// The instrumentation handles SIGTERM to flush its spans, and does not end the process.
process.once("SIGTERM", () => server.close());
