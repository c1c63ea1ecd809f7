const socket = require('node:net').connect('/no/such/socket');
socket.on('error', () => console.log('error'));
socket.on('close', () => {
  console.log('close');
  setImmediate(() => console.log('second immediate'));
});
setImmediate(() => console.log('first immediate'));
