// A primary, a cluster worker, a forked child and a worker thread, which each block once.
'use strict';
const cluster = require('node:cluster');
const { fork } = require('node:child_process');
const { Worker, isMainThread } = require('node:worker_threads');

function block() {
  for (const end = Date.now() + 300; Date.now() < end;);
}

if (isMainThread && cluster.isPrimary && !process.send) {
  cluster.fork();
  fork(__filename);
  new Worker(__filename);
} else {
  setTimeout(() => {
    block();
    if (isMainThread) process.disconnect();
  }, 50);
}
