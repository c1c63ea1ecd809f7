const fs = require('node:fs');

function viaConsole() {
  console.log('one\ntwo');
}
function viaStream() {
  process.stdout.write('th');
  process.stdout.write(Buffer.from('ree\n'));
  process.stdout.write('666f75720a', 'hex');
}
function viaDescriptor() {
  fs.writeSync(1, 'five\n');
}
function viaStderr() {
  console.error('six');
}
setImmediate(viaConsole);
setImmediate(viaStream);
setImmediate(viaDescriptor);
setImmediate(viaStderr);
