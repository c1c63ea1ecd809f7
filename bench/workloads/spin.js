'use strict';
let iterations = 0;
(function turn() {
  iterations++;
  setImmediate(turn);
})();
require('./protocol').count(() => iterations);
