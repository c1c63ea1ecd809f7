// Blocks in a timer and then in a microtask, with queue jobs and a pool job in between. Each step
// waits for the one before, so the counts are the same on every run.
const { pbkdf2 } = require('node:crypto');

let total = 0;

function hashAll() {
  for (const end = Date.now() + 300; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
}

function parseAll() {
  for (const end = Date.now() + 200; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
}

function turn(left) {
  for (let i = 0; i < 3; i++) process.nextTick(() => total++);
  for (let i = 0; i < 5; i++) queueMicrotask(() => total++);
  if (left) setImmediate(turn, left - 1);
  else pbkdf2('a', 'b', 1000, 8, 'sha256', () => queueMicrotask(parseAll));
}

setTimeout(function onTimer() {
  hashAll();
  for (let i = 0; i < 5000; i++) queueMicrotask(() => total++);
  setImmediate(turn, 100);
}, 200);
