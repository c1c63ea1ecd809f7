const net = require('node:net');

net.createServer().listen(0, '127.0.0.1');
const closed = net.createServer().listen(0, '127.0.0.1', () => closed.close());
setInterval(() => {}, 3600000);
setInterval(() => {}, 3600000).unref();
setTimeout(() => console.log(String(process.pid)), 100);
