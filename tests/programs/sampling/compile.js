// Runs the TypeScript compiler from a timer: one script of several megabytes, and deep stacks.
// It is release 6, the last one written in JavaScript.
'use strict';
const path = require('node:path');
const ts = require('typescript-js');

setTimeout(function typeCheck() {
  const library = path.join(path.dirname(require.resolve('typescript-js')), 'lib.es2020.full.d.ts');
  const program = ts.createProgram([library], { noEmit: true, noLib: false, types: [] });
  console.log(`diagnostics: ${ts.getPreEmitDiagnostics(program).length}`);
}, 20);
