// 10,000 timers of 1 to 50 ms, each of which sets itself again.
'use strict';
let fired = 0;
function arm(delayMs) {
  fired++;
  setTimeout(arm, delayMs, delayMs);
}
for (let i = 0; i < 10000; i++) arm(1 + (i % 50));
require('./protocol').count(() => fired);
