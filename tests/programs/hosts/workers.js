// workers.js COUNT: starts and ends that many workers, then says what the process still holds.
'use strict';
const { once } = require('node:events');
const fs = require('node:fs');
const { Worker } = require('node:worker_threads');

const ENDINGS = ['', 'process.exit(3)', 'setInterval(() => {}, 1)', 'for (;;);'];

async function main(count) {
  const exits = {};
  for (let i = 0; i < count; i++) {
    const ending = i % ENDINGS.length;
    const greeting = "require('node:worker_threads').parentPort.postMessage(0)";
    const worker = new Worker(`setImmediate(() => { ${greeting}; ${ENDINGS[ending]} })`, {
      eval: true,
    });
    if (ending >= 2) worker.once('message', () => worker.terminate());
    const [code] = await once(worker, 'exit');
    exits[code] = (exits[code] ?? 0) + 1;
  }
  const countIn = (file, pattern) => fs.readFileSync(file, 'utf8').match(pattern)?.length ?? 0;
  const rings = countIn('/proc/self/maps', /\.ring/g);
  const timers = fs.existsSync('/proc/self/timers') ? countIn('/proc/self/timers', /^ID/gm) : 0;
  console.log(JSON.stringify({ exits, rings, timers }));
}

main(Number(process.argv[2]));
