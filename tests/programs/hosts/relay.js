// Goes through Node's kinds of work, one after the other, and blocks once in a timer.
'use strict';
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs/promises');
const http = require('node:http');
const { promisify } = require('node:util');
const vm = require('node:vm');
const { Worker } = require('node:worker_threads');

function computeFor(ms) {
  for (const end = Date.now() + ms; Date.now() < end;);
}

async function main() {
  await new Promise((resolve) => {
    setTimeout(() => {
      setTimeout(() => resolve(console.log('timer')));
      setImmediate(console.log, 'immediate');
      queueMicrotask(() => console.log('microtask'));
      process.nextTick(console.log, 'tick');
      computeFor(300);
    }, 20);
  });
  const server = http.createServer((request, response) => response.end(request.url));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/hello`;
  const [response] = await once(http.get(url, { agent: false }), 'response');
  console.log(String(await response.toArray()));
  server.close();
  console.log((await fs.stat('.')).isDirectory());
  console.log(await once(new Worker('process.exit(3)', { eval: true }), 'exit'));
  console.log((await promisify(execFile)(process.execPath, ['-p', '6 * 7'])).stdout);
  try {
    vm.runInNewContext('for (;;);', {}, { timeout: 20 });
  } catch (error) {
    console.log(error.code);
  }
  process.on('uncaughtException', (error) => console.error(error.stack));
  setImmediate(() => process.nextTick(() => null.field));
  process.exitCode = 7;
}

fs.access('.').then(main);
