// For each line on stdin, prints the monotonic clock in ns and blocks the loop in the way named.
'use strict';
const { writeSync } = require('node:fs');
const readline = require('node:readline');

const STALL_MS = 150;

function compute() {
  const end = Date.now() + STALL_MS;
  while (Date.now() < end);
}

function sleep() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STALL_MS);
}

readline.createInterface({ input: process.stdin }).on('line', (name) => {
  writeSync(1, `${process.hrtime.bigint()}\n`);
  ({ compute, sleep })[name]?.();
});
