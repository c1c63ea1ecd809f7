// So many empty iterations, with one stall half way.
'use strict';
const total = Number(process.argv[2]);
let done = 0;

function reindex() {
  for (const end = Date.now() + 120; Date.now() < end;);
}

(function turn() {
  if (++done === total >> 1) reindex();
  if (done < total) setImmediate(turn);
})();
