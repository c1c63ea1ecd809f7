// A timer spends its time in one WebAssembly function, which counts down from its argument.
// expect: phase=timers queue=none cause=cpu function=transcode native_call=WebAssembly
'use strict';

const section = (id, ...bytes) => [id, bytes.length, ...bytes];
// loop; local.get 0; i32.const 1; i32.sub; local.tee 0; br_if 0; end; end
const BODY = [0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b];
const BYTES = Uint8Array.from([
  ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  ...section(1, 1, 0x60, 1, 0x7f, 0),
  ...section(3, 1, 0),
  ...section(7, 1, 4, ...Buffer.from('spin'), 0, 0),
  ...section(10, 1, BODY.length, ...BODY),
]);
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(BYTES)).exports;

function transcode() {
  const deadline = Date.now() + 400;
  while (Date.now() < deadline) spin(2e7); // <- blocks
}

setTimeout(function onUpload() {
  transcode();
}, 50);
