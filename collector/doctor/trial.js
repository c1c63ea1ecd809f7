// Blocks in a way that `uvtrace doctor` knows: timers > microtask > compute, serving GET /trial.
'use strict';
const { createServer } = require('node:http');
const { Duplex } = require('node:stream');

function compute() {
  let sum = 0;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 200_000;) {
    for (let i = 0; i < 1_000_000; i++) sum += i;
  }
  return sum;
}

const connection = new Duplex({ read() {}, write() {} });
createServer(() => process.exit(compute() ? 0 : 1)).emit('connection', connection);
setTimeout(() => {
  queueMicrotask(() => connection.push('GET /trial HTTP/1.1\r\nHost: trial\r\n\r\n'));
}, 20);
