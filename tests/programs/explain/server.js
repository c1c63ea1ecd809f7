const net = require('node:net');

const server = net.createServer((socket) => socket.end().on('close', ready));
server.listen(0, '127.0.0.1', () => net.connect(server.address().port, '127.0.0.1').resume());
const closed = net.createServer().listen(0, '127.0.0.1', () => closed.close());
setInterval(() => {}, 3600000);
setInterval(() => {}, 3600000).unref();

function ready() {
  setTimeout(() => console.log(String(process.pid)), 100);
}
