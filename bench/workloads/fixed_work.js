// Does a fixed amount of arithmetic in slices of a few microseconds, as one stall or with a turn
// of the loop about every millisecond. Prints the share of the time that went to short
// interruptions, which show as slices that are slower than most.
'use strict';

const [shape, thousands] = process.argv.slice(2);
const SLICES_A_TURN = 250;
const LONGEST_INTERRUPTION_MS = 0.2;
const slicesMs = new Float32Array(Number(thousands) * SLICES_A_TURN).fill(0);
let checksum = 0;
let done = 0;

function runTurn() {
  let before = performance.now();
  for (let slice = 0; slice < SLICES_A_TURN; slice++) {
    let value = checksum;
    for (let i = 0; i < 3000; i++) value = (value * 31 + i) | 0;
    checksum = value;
    const now = performance.now();
    slicesMs[done++] = now - before;
    before = now;
  }
}

function report() {
  const usualMs = slicesMs.filter((_, i) => i % 101 === 0).sort()[Math.floor(done / 202)];
  let lostMs = 0;
  for (const ms of slicesMs) {
    if (ms > 1.5 * usualMs && ms < LONGEST_INTERRUPTION_MS) lostMs += ms - usualMs;
  }
  console.log(lostMs / (usualMs * done));
}

setTimeout(function work() {
  do runTurn();
  while (shape === 'stall' && done < slicesMs.length);
  if (done < slicesMs.length) setImmediate(work);
  else report();
}, 1);
