// Usage: node record.js PAGE.html OUT.json
// Serves the page's folder on loopback, and traces Chromium until the page logs "done". The
// categories are those that Puppeteer asks for. What the page logs is printed.
const { spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');

const CATEGORIES = [
  'devtools.timeline',
  'v8.execute',
  'toplevel',
  'blink.console',
  'blink.user_timing',
  'latencyInfo',
  'disabled-by-default-devtools.timeline',
  'disabled-by-default-devtools.timeline.frame',
  'disabled-by-default-devtools.timeline.stack',
  'disabled-by-default-v8.cpu_profiler',
];

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--remote-debugging-pipe',
  ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
];

async function serve(folder) {
  const server = http.createServer((request, response) => {
    const name = path.basename(new URL(request.url, 'http://localhost').pathname);
    fs.readFile(path.join(folder, name), (error, content) => {
      const type = name.endsWith('.js') ? 'text/javascript' : 'text/html';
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

async function trace({ messages, send }, url, output) {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
  const ask = (method, params) => send(method, params, sessionId);
  await ask('Runtime.enable');
  await ask('Tracing.start', {
    transferMode: 'ReturnAsStream',
    traceConfig: { includedCategories: CATEGORIES, excludedCategories: ['*'] },
  });
  const done = new Promise((resolve) => {
    messages.on('Runtime.consoleAPICalled', ({ args }) => {
      if (args[0].value === 'done') resolve();
      else console.log(...args.map((argument) => argument.value));
    });
  });
  await Promise.all([ask('Page.navigate', { url }), done]);
  const [[{ stream }]] = await Promise.all([
    once(messages, 'Tracing.tracingComplete'),
    ask('Tracing.end'),
  ]);
  fs.writeFileSync(output, '');
  for (let piece = {}; !piece.eof; ) {
    piece = await ask('IO.read', { handle: stream });
    fs.appendFileSync(output, piece.data, piece.base64Encoded ? 'base64' : 'utf8');
  }
}

async function main(page, output) {
  const server = await serve(path.dirname(page));
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), 'uvtrace-chromium-'));
  const browser = spawn('chromium', [...FLAGS, `--user-data-dir=${profile}`, 'about:blank'], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
  });
  try {
    const url = `http://127.0.0.1:${server.address().port}/${path.basename(page)}`;
    await trace(connect(browser), url, output);
  } finally {
    browser.kill();
    await once(browser, 'close');
    server.close();
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  }
}

main(...process.argv.slice(2));
