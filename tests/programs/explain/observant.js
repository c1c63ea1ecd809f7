// Prints what a tracer's hooks could disturb: async ids, inspected objects, stacks and job order.
const asyncHooks = require('node:async_hooks');
const fs = require('node:fs');

const stack = (label) => console.log(label, new Error().stack);
console.log(Promise.resolve(1).then(() => {}));
console.log(Object.getOwnPropertySymbols(Promise.resolve()), Error.stackTraceLimit);
console.log(Object.keys(process.stdout).includes('write'), Object.keys({ ...process }).length);

async function steps(name, value) {
  await value;
  console.log(name);
  return Promise.resolve();
}
steps('plain', 1).then(() => console.log('plain done'));
steps('thenable', { then: (resolve) => resolve() }).finally(() => console.log('thenable done'));
Promise.all([steps('all', Promise.resolve())]).then(() => stack('all done'));

process.nextTick(() => stack('tick'));

fs.readFile(__filename, () => {
  stack('read');
  console.log(asyncHooks.executionAsyncId(), asyncHooks.triggerAsyncId());
  setImmediate(() => stack('immediate'));
  setTimeout(() => {
    stack('timer');
    const storage = new asyncHooks.AsyncLocalStorage();
    storage.run('kept', async () => {
      await null;
      setImmediate(() => {
        console.log(storage.getStore());
        throw new Error('the end');
      });
    });
  }, 1);
});
