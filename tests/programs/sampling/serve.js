// An Express server and its client in one loop, with routes of unequal cost.
'use strict';
const http = require('node:http');
const express = require('express');

const REQUESTS = Number(process.argv[2] ?? 1500);
const products = Array.from({ length: 300 }, (_, id) => ({ id, name: `product ${id}` }));

function rankProducts(seed) {
  let score = seed;
  for (let i = 0; i < 600000; i++) score = (score * 31 + i) | 0;
  return score;
}

function signSession(seed) {
  let signature = seed;
  for (let i = 0; i < 150000; i++) signature = Math.imul(signature ^ i, 40503);
  return signature;
}

const app = express();
app.get('/search/:seed', (request, response) => response.json(rankProducts(+request.params.seed)));
app.get('/login/:seed', (request, response) => response.json(signSession(+request.params.seed)));
app.get('/list/:seed', (request, response) => response.json(products));

const server = app.listen(0, '127.0.0.1', async () => {
  const agent = new http.Agent({ keepAlive: true });
  const { port } = server.address();
  for (let i = 0; i < REQUESTS; i++) {
    const path = `/${['search', 'login', 'list'][i % 3]}/${i}`;
    await new Promise((resolve) => {
      http.get({ host: '127.0.0.1', port, path, agent }, (reply) =>
        reply.resume().on('end', resolve),
      );
    });
  }
  agent.destroy();
  server.close();
});
