// Drives headless Chromium, with some folders served on loopback.
const { spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--enable-unsafe-swiftshader',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--remote-debugging-pipe',
  ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
];

async function serve(folders) {
  const server = http.createServer((request, response) => {
    const name = path.basename(new URL(request.url, 'http://localhost').pathname);
    const files = folders.map((folder) => path.join(folder, name));
    fs.readFile(files.find(fs.existsSync) ?? '', (error, content) => {
      const type =
        { '.js': 'text/javascript', '.css': 'text/css' }[path.extname(name)] ?? 'text/html';
      response.writeHead(error ? 404 : 200, { 'content-type': type }).end(content);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

// The DevTools protocol over a pipe: JSON messages, each ended by a NUL.
function connect(browser) {
  const messages = new EventEmitter();
  let unread = '';
  browser.stdio[4].setEncoding('utf8').on('data', (text) => {
    const pieces = (unread + text).split('\0');
    unread = pieces.pop();
    for (const message of pieces.map((piece) => JSON.parse(piece))) {
      messages.emit(message.method ?? `reply ${message.id}`, message.params ?? message);
    }
  });
  let lastId = 0;
  async function send(method, params = {}, sessionId = undefined) {
    const id = ++lastId;
    browser.stdio[3].write(JSON.stringify({ id, method, params, sessionId }) + '\0');
    const [reply] = await once(messages, `reply ${id}`);
    if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
    return reply.result;
  }
  return { messages, send };
}

// Calls `use` with a blank page: the protocol's events, a way to ask, and the server's address.
exports.withPage = async function withPage(folders, use) {
  const server = await serve(folders);
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), 'uvtrace-chromium-'));
  const browser = spawn('chromium', [...FLAGS, `--user-data-dir=${profile}`, 'about:blank'], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
  });
  try {
    const { messages, send } = connect(browser);
    const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const ask = (method, params) => send(method, params, sessionId);
    await use({ messages, ask, origin: `http://127.0.0.1:${server.address().port}` });
  } finally {
    process.kill(-browser.pid, 'SIGKILL'); // Its children too, which write to the profile.
    await once(browser, 'close');
    server.close();
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  }
};
