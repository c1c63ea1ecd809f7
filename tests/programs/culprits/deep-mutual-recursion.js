// The hot loop lies at varying depths of a recursion that is far deeper than a stack is kept.
// expect: phase=timers queue=none cause=cpu function=scoreLeaf note=outer%20frames%20are%20left%20out
'use strict';

function scoreLeaf() {
  for (const end = Date.now() + 10; Date.now() < end;) for (let i = 0; i < 5000; i++); // <- blocks
  return 1;
}

const visitList = (depth) => 1 + visitNode(depth);
const visitNode = (depth) => (depth ? 1 + visitList(depth - 1) : scoreLeaf());

setTimeout(function onTree() {
  for (let i = 0; i < 40; i++) visitNode(1000 + 7 * i);
}, 50);
