// What a peer found, left in $BENCH_FINDINGS for the accuracy benchmark: whether it noticed a
// stall, and weighted stacks of [function, file, line], the innermost frame first.
'use strict';
const fs = require('node:fs');
const { isMainThread } = require('node:worker_threads');

exports.wanted = Boolean(process.env.BENCH_FINDINGS);
exports.THRESHOLD_MS = 50;

exports.leave = function (find) {
  if (!exports.wanted) return;
  // First, since a peer may stop itself at exit.
  process.prependListener('exit', () =>
    fs.appendFileSync(process.env.BENCH_FINDINGS, JSON.stringify(find()) + '\n'),
  );
  // A tool that reports from a timer needs the loop to turn after the last stall.
  if (isMainThread) process.once('beforeExit', () => setTimeout(() => {}, 300));
};
