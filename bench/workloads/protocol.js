// How a workload talks to the benchmark. Each ends when its stdin closes.
'use strict';
const fs = require('node:fs');

function say(value) {
  fs.writeSync(1, `${value}\n`);
}

function endWithStdin() {
  process.stdin.on('end', () => process.exit()).resume();
}

// Prints the operations done so far, for each line on stdin.
exports.count = function (operations) {
  endWithStdin();
  process.stdin.on('data', () => say(operations()));
};

// Prints the port.
exports.serve = function (server) {
  endWithStdin();
  server.listen(0, '127.0.0.1', () => say(server.address().port));
};
