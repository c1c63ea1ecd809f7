// A function that eval made, and that a sourceURL comment names, blocks.
// expect: phase=timers queue=none cause=cpu function=applyRule place=rules.js:3
'use strict';

const rule = eval(`(function applyRule(deadline) {
  let sum = 0;
  while (Date.now() < deadline) for (let i = 0; i < 5000; i++) sum += i;
  return sum;
})
//# sourceURL=rules.js`);

setTimeout(() => rule(Date.now() + 400), 50);
