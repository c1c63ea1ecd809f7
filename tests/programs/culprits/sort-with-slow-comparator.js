// A builtin calls back into the program.
// expect: phase=timers queue=none cause=cpu function=byDistance
'use strict';

function byDistance(a, b) {
  let order = a - b;
  for (let i = 0; i < 20000; i++) order = (order * 31 + i) | 0; // <- blocks
  return order;
}

setTimeout(function rankShops() {
  const deadline = Date.now() + 400;
  while (Date.now() < deadline) Array.from({ length: 100 }, (_, i) => i).sort(byDistance);
}, 50);
