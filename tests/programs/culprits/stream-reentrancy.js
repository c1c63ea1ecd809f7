// Synchronous streams feed one another without end, so the loop never gets a turn.
// expect: phase=timers queue=nexttick cause=cpu function=digestChunk
'use strict';
const { Readable, Writable } = require('node:stream');

let checksum = 0;

function digestChunk(chunk, encoding, done) {
  for (let i = 0; i < 50000; i++) checksum = (checksum * 31 + chunk[i & 7]) | 0; // <- blocks
  done();
}

setTimeout(function startCopy() {
  const deadline = Date.now() + 400;
  const source = new Readable({
    read() {
      this.push(Date.now() < deadline ? '12345678' : null);
    },
  });
  source.pipe(new Writable({ write: digestChunk }));
}, 50);
