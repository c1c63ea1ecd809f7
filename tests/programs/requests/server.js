// Sends itself the requests of the scenario that its argument names, and blocks once.
'use strict';
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');
const { PassThrough, Duplex } = require('node:stream');

function block() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
}

const get = (path) => `GET ${path} HTTP/1.1\r\nHost: h\r\nCookie: secret\r\n\r\n`;
const post = (path, length) =>
  `POST ${path} HTTP/1.1\r\nHost: h\r\nContent-Length: ${length}\r\n\r\n`;
const chunked = (path) => `PUT ${path} HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n`;
const pause = () => new Promise((resolve) => setTimeout(resolve, 30));

let finish;
const finished = new Promise((resolve) => (finish = resolve));
function blockAndFinish() {
  block();
  finish();
}

async function handle(request, response) {
  const route = request.url.split(/[/?]/)[1];
  if (route === 'sync') blockAndFinish();
  if (route === 'timer') setTimeout(blockAndFinish, 20);
  if (route === 'async') {
    await null;
    blockAndFinish();
  }
  if (route === 'body') {
    await once(request.resume(), 'end');
    blockAndFinish();
  }
  response.end('ok');
}

const server = http.createServer(handle);

// Each piece arrives in a read of its own.
async function send(...pieces) {
  const socket = net.connect(server.address().port, '127.0.0.1').setNoDelay().resume();
  await once(socket, 'connect');
  for (const piece of pieces) {
    socket.write(piece);
    await pause();
  }
  return socket;
}

const scenarios = {
  sync: () => send(get('/sync/48213/ids?token=secret')),
  async: () => send(get('/async')),
  keepAlive: () => send(get('/quick'), get('/async')),
  splitUrl: () => send('GET /sy', 'nc/orders HTTP/1.1\r\nHo', 'st: h\r\n\r\n'),
  longUrl: () => send(get(`/sync/${'secret'.repeat(100)}/more`)),
  body: () => send(post('/body', 6) + 'secret'),
  lastChunk: () => send(chunked('/body') + '6\r\nsecret\r\n', '0\r\n\r\n'),
  async lateBody() {
    const body = get('/secret');
    const first = await send(post('/body', body.length));
    await send(get('/quick'));
    first.write(body);
  },
  async interleavedUrls() {
    const first = await send('GET /sy');
    const second = await send('GET /quick?token=');
    first.write('nc/orders HTTP/1.1\r\n');
    await pause();
    second.write('secret HTTP/1.1\r\nHost: h\r\n\r\n');
    await pause();
    first.write('Host: h\r\n\r\n');
  },
  async afterAbandonedUrl() {
    const abandoned = await send('GET /secret');
    await send(get('/quick'));
    abandoned.destroy();
    await pause(); // The next connection gets its parser.
    const socket = await send(post('/body', 1));
    await send(get('/quick'));
    socket.write('.');
  },
  pipelined: () => send(get('/quick') + get('/sync') + get('/other')),
  pipelinedAsync: () => send(get('/async') + get('/quick')),
  pipelinedPartly: () => send(get('/async') + 'GET /oth'),
  timer: () => send(get('/timer')),
  unconsumed() {
    server.on('connection', (socket) => socket.on('data', () => {}));
    return send(get('/async'));
  },
  async response() {
    (await send(get('/quick'))).destroy();
    await pause(); // The client now gets the parser that the server has had.
    http.get({ port: server.address().port, host: '127.0.0.1', path: '/quick' }, blockAndFinish);
  },
  nextTimer() {
    const input = new PassThrough();
    server.emit('connection', Duplex.from({ readable: input, writable: new PassThrough() }));
    setTimeout(() => input.write(get('/quick')), 20);
    setTimeout(blockAndFinish, 20);
  },
};

server.listen(0, '127.0.0.1', async () => {
  await pause();
  await scenarios[process.argv[2]]();
  await finished;
  await pause();
  process.exit();
});
