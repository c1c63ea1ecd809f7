// How a workload talks to the benchmark. Each ends when its stdin closes.
'use strict';
const fs = require('node:fs');
const http = require('node:http');

function say(value) {
  fs.writeSync(1, `${value}\n`);
}

// Prints the operations done so far, for each line on stdin.
exports.count = function (operations) {
  process.stdin.on('end', () => process.exit());
  process.stdin.on('data', () => say(operations()));
};

// Prints the port, and then counts requests.
exports.serve = function (handler) {
  let requests = 0;
  const server = http.createServer((request, response) => {
    requests++;
    handler(request, response);
  });
  exports.count(() => requests);
  server.listen(0, '127.0.0.1', () => say(server.address().port));
};
