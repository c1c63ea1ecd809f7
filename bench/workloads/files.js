// Sixteen readers of a small file, through the thread pool.
'use strict';
const fs = require('node:fs');

let reads = 0;
function read() {
  reads++;
  fs.readFile(__filename, read);
}
for (let i = 0; i < 16; i++) read();
require('./protocol').count(() => reads);
