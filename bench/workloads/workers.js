// Four workers, each sent a small document to work on as soon as it has answered.
'use strict';
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

if (isMainThread) {
  const text = JSON.stringify(
    Array.from({ length: 100 }, (_, id) => ({ id, score: (id * 37) % 101 })),
  );
  let answers = 0;
  for (let i = 0; i < 4; i++) {
    const worker = new Worker(__filename);
    worker.on('message', () => {
      answers++;
      worker.postMessage(text);
    });
    worker.postMessage(text);
  }
  require('./protocol').count(() => answers);
} else {
  parentPort.on('message', (text) => {
    const ranked = JSON.parse(text).sort((a, b) => b.score - a.score);
    parentPort.postMessage(ranked[0]);
  });
}
