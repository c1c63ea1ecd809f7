// Log lines through gzip and back, as streams, and then split and parsed.
'use strict';
const readline = require('node:readline');
const { Readable } = require('node:stream');
const zlib = require('node:zlib');

let lines = 0;
function* batches() {
  for (let id = 0; ;)
    yield Array.from({ length: 50 }, () => `{"id":${id++},"level":"info"}\n`).join('');
}

const input = Readable.from(batches()).pipe(zlib.createGzip()).pipe(zlib.createGunzip());
readline.createInterface({ input }).on('line', (line) => (lines = JSON.parse(line).id));
require('./protocol').count(() => lines);
