// Two stalls with quiet iterations around them. The longer one is in a function with a wide name.
'use strict';

function 計算する(ms) {
  const end = Date.now() + ms;
  while (Date.now() < end); // 忙しい
}

function sleepInKernel(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

let turns = 0;
setImmediate(function turn() {
  if (++turns === 100) sleepInKernel(300);
  if (turns === 200) 計算する(1200);
  if (turns < 300) setImmediate(turn);
});
