// Another function is running when the threshold passes, and a third when the stall ends.
// expect: phase=timers queue=none cause=cpu function=price
'use strict';

function validate(end) {
  while (Date.now() < end);
}

function price(end) {
  while (Date.now() < end); // <- blocks
}

function log(end) {
  while (Date.now() < end);
}

setTimeout(function onOrder() {
  validate(Date.now() + 70);
  price(Date.now() + 300);
  log(Date.now() + 40);
}, 50);
