// Usage: node record.js PAGE.html OUT.json
// Serves the page's folder on loopback, and traces Chromium until the page logs "done". The
// categories are those that Puppeteer asks for. What the page logs is printed.
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { withPage } = require('./chromium');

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

const [page, output] = process.argv.slice(2);

withPage([path.dirname(page)], async ({ messages, ask, origin }) => {
  const url = `${origin}/${path.basename(page)}`;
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
  for (let piece = {}; !piece.eof;) {
    piece = await ask('IO.read', { handle: stream });
    fs.appendFileSync(output, piece.data, piece.base64Encoded ? 'base64' : 'utf8');
  }
});
