const { execFileSync } = require('node:child_process');
const { Worker, isMainThread } = require('node:worker_threads');

if (process.argv[2]) {
  setImmediate(() => console.log('child'));
} else if (isMainThread) {
  execFileSync(process.execPath, [__filename, 'child'], { stdio: 'inherit' });
  new Worker(__filename);
} else {
  setTimeout(() => console.log('worker'), 1);
}
