// Does what each line on stdin says, and then prints "done". It ends when stdin does.
'use strict';
const { writeSync } = require('node:fs');
const readline = require('node:readline');

function compute(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

function spin(count, done) {
  if (count > 0) setImmediate(spin, count - 1, done);
  else done();
}

let churning = false;
function churn(stallMs, turn = 0) {
  if (turn % 2000 === 0) compute(stallMs);
  if (churning) setImmediate(churn, stallMs, turn + 1);
}

const commands = {
  ping: (_, done) => done(),
  block: (ms, done) => setTimeout(() => (compute(ms), done())),
  hang: (_, done) => setImmediate(() => Promise.resolve().then(() => (done(), compute(120_000)))),
  spin,
  churn: (ms, done) => ((churning = true), churn(ms), done()),
};

readline
  .createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [name, amount] = line.split(' ');
    commands[name](Number(amount), () => writeSync(1, 'done\n'));
  })
  .on('close', () => (churning = false));
