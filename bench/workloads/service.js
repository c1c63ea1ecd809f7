// An Express JSON service: middleware, a signed token, an awaited store, and a page of results.
'use strict';
const crypto = require('node:crypto');

const express = require('express');

const orders = Array.from({ length: 500 }, (_, id) => ({
  id,
  customer: `customer-${id % 25}`,
  placed: new Date(1.7e12 + id * 1e7).toISOString(),
  lines: [1, 2, 3].map((line) => ({ sku: `sku-${id}-${line}`, quantity: line, cents: 199 * line })),
}));
const store = { find: async (customer) => orders.filter((order) => order.customer === customer) };
const total = (order) => order.lines.reduce((sum, line) => sum + line.quantity * line.cents, 0);

const app = express();
app.use(express.json());
app.use((request, response, next) => {
  response.set('x-request-id', crypto.randomUUID());
  request.token = crypto.createHmac('sha256', 'key').update(request.url).digest('hex');
  next();
});
app.get('/customers/:customer/orders', async (request, response) => {
  const found = await store.find(request.params.customer);
  const page = found.slice(0, Number(request.query.limit));
  response.json({ token: request.token, orders: page.map((o) => ({ ...o, total: total(o) })) });
});
require('./protocol').serve(app);
