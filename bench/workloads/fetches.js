// Eight clients that fetch JSON from a server in the same process.
'use strict';
const http = require('node:http');

let fetches = 0;
const body = JSON.stringify({ items: Array.from({ length: 20 }, (_, id) => ({ id })) });
const server = http.createServer((request, response) => response.end(body));

async function client() {
  for (const url = `http://127.0.0.1:${server.address().port}/`; ; fetches++)
    await (await fetch(url)).json();
}

server.listen(0, '127.0.0.1', () => Array.from({ length: 8 }, client));
require('./protocol').count(() => fetches);
