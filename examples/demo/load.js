// Four seconds of customers for server.js: most browse, and a few log in or ask for a report.
'use strict';
const { setTimeout: sleep } = require('node:timers/promises');

const origin = process.argv[2];
const end = Date.now() + 4000;

async function customer(pauseMs, path, options) {
  while (Date.now() + pauseMs < end) {
    await sleep(pauseMs);
    await (await fetch(origin + path, options)).arrayBuffer();
  }
}

Promise.all([
  ...[1, 2, 3, 5].map((pauseMs) => customer(pauseMs, '/products')),
  customer(900, '/login', { method: 'POST', body: 'correct horse' }),
  customer(2300, '/duplicates'),
]).then(() => process.exit());
