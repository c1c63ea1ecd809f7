// Stalls of 75 ms that compute and sleep in turn.
'use strict';

function compute() {
  for (const end = performance.now() + 75; performance.now() < end;) {
    for (let i = 0; i < 5000; i++);
  }
}

function sleep() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 75);
}

function step(left) {
  (left % 2 ? compute : sleep)();
  if (left > 1) setTimeout(step, 107, left - 1);
}

setTimeout(step, 50, 10);
