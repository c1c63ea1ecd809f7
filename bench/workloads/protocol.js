// How a workload talks to the benchmark. Each ends when its stdin closes.
'use strict';
const fs = require('node:fs');

const WARM_UP_MS = 500;
const MEASURED_MS = Number(process.env.BENCH_MEASURED_MS ?? 1000);

function say(value) {
  fs.writeSync(1, `${value}\n`);
}

function endWithStdin() {
  process.stdin.on('end', () => process.exit()).resume();
}

// Prints the operations done so far as the measured time begins, and again as it ends.
exports.count = function (operations) {
  endWithStdin();
  setTimeout(() => {
    say(operations());
    setTimeout(() => say(operations()), MEASURED_MS);
  }, WARM_UP_MS);
};

// Prints the port.
exports.serve = function (server) {
  endWithStdin();
  server.listen(0, '127.0.0.1', () => say(server.address().port));
};
