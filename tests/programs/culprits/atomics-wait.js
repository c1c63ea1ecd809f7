// The main thread sleeps on a futex.
// expect: phase=timers queue=none cause=wait function=sleepSync wait_call=futex
'use strict';

function sleepSync(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); // <- blocks
}

setTimeout(() => sleepSync(400), 50);
