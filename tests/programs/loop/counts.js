// Queues known numbers of jobs, and prints libuv's own count of iterations where Node has it.
'use strict';
const fs = require('node:fs');
const ticks = Number(process.argv[2]);
const microtasks = Number(process.argv[3]);

process.on('uncaughtException', () => {});
let rounds = 0;
function round() {
  for (let i = 0; i < ticks; i++) process.nextTick(() => {});
  for (let i = 0; i < microtasks; i++) queueMicrotask(() => {});
  if (++rounds % 10 === 0) {
    for (let i = 0; i < ticks; i++) process.nextTick(() => JSON.parse('thrown'));
  }
  if (rounds < 100) return rounds % 2 ? setImmediate(round) : setTimeout(round, 1);
  setTimeout(() => {
    fs.writeSync(1, String(performance.nodeTiming.uvMetricsInfo?.loopCount ?? ''));
    process.exit();
  }, 20);
}
setImmediate(round);
