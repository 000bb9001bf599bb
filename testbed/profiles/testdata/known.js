"use strict";
// A program whose profiles are known.

const cell = new Int32Array(new SharedArrayBuffer(4));

function hot() {
  let sum = 0;
  for (let i = 0; i < 1e7; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function warm() {
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function blocker() {
  Atomics.wait(cell, 0, 0, 40);
}

function doze() {
  Atomics.wait(cell, 0, 0, 1);
}

/** @param {number} left */
function round(left) {
  cell[0] = hot() + warm() < 0 ? 1 : 0;
  blocker();
  doze();
  if (left > 0) setTimeout(round, 1, left - 1);
}

round(10);
