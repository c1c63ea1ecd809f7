// A script runs in a new context, under a file name and a line offset of the caller's choice.
// expect: phase=timers queue=none cause=cpu function=plugin place=plugin.vm:102
'use strict';
const vm = require('node:vm');

const SOURCE = `function plugin(deadline) {
  while (Date.now() < deadline) for (let i = 0; i < 5000; i++);
}
plugin(Date.now() + 400);`;

setTimeout(() => vm.runInNewContext(SOURCE, {}, { filename: 'plugin.vm', lineOffset: 100 }), 50);
