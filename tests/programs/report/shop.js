// Blocks in three ways, one after another, and then fills the thread pool.
const crypto = require('node:crypto');
const fs = require('node:fs');

function hashPassword() {
  return crypto.pbkdf2Sync('secret', 'salt', 600_000, 64, 'sha512');
}

function signIn() {
  hashPassword();
}

function buildIndex() {
  const end = Date.now() + 120;
  while (Date.now() < end);
}

function starve(end, left) {
  if (left > 0 || Date.now() < end) process.nextTick(starve, end, left - 1);
}

function fillPool() {
  for (let i = 0; i < 4; i++) {
    crypto.pbkdf2('secret', 'salt', 300_000, 64, 'sha512', () => {});
  }
  fs.stat(__filename, () => {});
}

const steps = [
  () => Promise.resolve().then(signIn),
  buildIndex,
  buildIndex,
  () => starve(Date.now() + 100, 50_000),
  fillPool,
];

// A descheduled process may find its next timer due at once; the immediate forces a poll first.
function next() {
  setImmediate(() =>
    setTimeout(() => {
      steps.shift()();
      if (steps.length) setImmediate(next);
    }, 20),
  );
}
next();
