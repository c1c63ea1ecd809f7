// Short work in three places of the loop, with longer waits between.
'use strict';

const STEPS = 2e6;
let checksum = 0;

function inTimer() {
  for (let i = 0; i < STEPS; i++) checksum = (checksum * 31 + i) | 0;
}

function inTick() {
  for (let i = 0; i < STEPS; i++) checksum = (checksum * 33 + i) | 0;
}

function inPromise() {
  for (let i = 0; i < STEPS; i++) checksum = (checksum * 37 + i) | 0;
}

function turn(left) {
  inTimer();
  process.nextTick(inTick);
  setImmediate(() => Promise.resolve().then(inPromise));
  if (left) setTimeout(turn, 25, left - 1);
}

setTimeout(turn, 1, 40);
