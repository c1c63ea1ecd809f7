// A getter, reached through a proxy after an await, drives a generator that blocks.
// expect: phase=timers queue=microtask cause=cpu function=walkPages
'use strict';

function* walkPages(deadline) {
  while (Date.now() < deadline) {
    for (let i = 0; i < 200000; i++); // <- blocks
    yield 1;
  }
}

const catalogue = {
  get size() {
    return [...walkPages(Date.now() + 400)].length;
  },
};

setTimeout(async function onQuery() {
  await null;
  return new Proxy(catalogue, { get: (target, key) => target[key] }).size;
}, 50);
