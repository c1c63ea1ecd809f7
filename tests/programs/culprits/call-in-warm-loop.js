// A loop that is warm enough for Maglev, which peels it, and then makes a slow call.
// expect: phase=timers queue=none cause=cpu function=deriveKeys
'use strict';
const crypto = require('node:crypto');

function deriveKeys(count, rounds) {
  let sum = 1;
  for (let i = 0; i < count; i++) {
    sum = (sum + i) | 0;
    sum += crypto.pbkdf2Sync('secret', 'salt', rounds, 8, 'sha1')[0]; // <- blocks
    sum ^= 5;
  }
  return sum;
}

for (let i = 0; i < 1500; i++) deriveKeys(8, 1);
setTimeout(() => deriveKeys(40, 20000), 20);
