// Answers each line with "done": "spin N" after N iterations, and "block N" after N ms.
const lines = require('node:readline').createInterface({ input: process.stdin });

function spin(left) {
  if (left) setImmediate(spin, left - 1);
  else console.log('done');
}

lines.on('line', (line) => {
  const [command, amount] = line.split(' ');
  if (command === 'block') for (const end = Date.now() + Number(amount); Date.now() < end;);
  spin(command === 'spin' ? Number(amount) : 2);
});
