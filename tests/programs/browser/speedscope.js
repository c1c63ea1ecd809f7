// Usage: node speedscope.js PROFILE...
// Opens each profile in speedscope, and prints a line of JSON: the rows of its table of functions.
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { withPage } = require('./chromium');

const profiles = process.argv.slice(2);
const speedscope = path.join(require.resolve('speedscope/package.json'), '../dist/release');
const READ_ROWS = `[...document.querySelectorAll('tr')].map((row) =>
  [...row.querySelectorAll('td')].map((cell) => cell.innerText.trim())).filter((row) => row.length)`;

withPage([speedscope, ...profiles.map((file) => path.dirname(file))], async ({ ask, origin }) => {
  for (const name of profiles.map((file) => path.basename(file))) {
    const url = `${origin}/index.html?${name}#view=sandwich&profileURL=${origin}/${name}`;
    await ask('Page.navigate', { url });
    let rows = [];
    for (const deadline = Date.now() + 60_000; !rows.length && Date.now() < deadline;) {
      await sleep(100);
      const answer = await ask('Runtime.evaluate', { expression: READ_ROWS, returnByValue: true });
      rows = answer.result.value ?? [];
    }
    console.log(JSON.stringify(rows));
  }
});
