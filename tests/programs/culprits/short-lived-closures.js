// The function that blocks is a new closure each time, which constant scavenging keeps moving.
// expect: phase=timers queue=none cause=cpu|gc function=buildRows
'use strict';

let rows;

const makeBuilder = (count) =>
  function buildRows() {
    for (let i = 0; i < count; i++) rows = new Array(200).fill(i); // <- blocks
  };

setTimeout(function onExport() {
  const deadline = Date.now() + 400;
  while (Date.now() < deadline) makeBuilder(5000)();
  console.log(rows.length);
}, 50);
