// A small shop that blocks its event loop in three ways that real servers do.
//
//   node server.js          serve on a free port of 127.0.0.1 until Ctrl-C
//   node server.js --load   also send itself a few seconds of traffic, then exit
'use strict';
const { spawn } = require('node:child_process');
const crypto = require('node:crypto');
const http = require('node:http');
const path = require('node:path');

const products = Array.from({ length: 5000 }, (_, id) => ({ id, name: `Product ${id % 4999}` }));

function hashPassword(password) {
  return crypto.pbkdf2Sync(password, 'salt', 600_000, 32, 'sha256').toString('hex');
}

function findDuplicates() {
  const duplicates = [];
  for (const product of products) {
    for (const other of products) {
      if (other.name === product.name && other.id > product.id) duplicates.push(other);
    }
  }
  return duplicates;
}

function flushMetrics(remaining) {
  if (remaining > 0) process.nextTick(flushMetrics, remaining - 1);
}

async function login(request) {
  let password = '';
  for await (const chunk of request) password += chunk;
  return { token: hashPassword(password) };
}

const routes = {
  'GET /products': () => products.slice(0, 20),
  'GET /duplicates': findDuplicates,
  'POST /login': login,
};

const server = http.createServer(async (request, response) => {
  const route = routes[`${request.method} ${request.url}`];
  response.statusCode = route ? 200 : 404;
  response.end(JSON.stringify(route ? await route(request) : {}));
});

server.listen(0, '127.0.0.1', () => {
  const origin = `http://127.0.0.1:${server.address().port}`;
  setInterval(flushMetrics, 1700, 2_000_000).unref();
  if (!process.argv.includes('--load')) return console.log(`Serving ${origin}/products`);

  // The customers are not what we are here to watch, so they run untraced.
  const options = { stdio: 'inherit', env: { ...process.env, LD_PRELOAD: '' } };
  const customers = spawn(process.execPath, [path.join(__dirname, 'load.js'), origin], options);
  customers.on('exit', () => server.close());
});
