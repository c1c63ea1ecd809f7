// Chains of async calls, which let the loop turn after each 1,000 awaits.
'use strict';
const { setImmediate: turn } = require('node:timers/promises');

let awaits = 0;
const load = async (key) => key + 1;
const transform = async (key) => (await load(key)) * 2;

(async () => {
  for (;;) {
    for (let key = 0; key < 500; key++) await transform(key);
    awaits += 1000;
    await turn();
  }
})();
require('./protocol').count(() => awaits);
