'use strict';
const findings = require('./findings');

function frameOf(text) {
  const [, name, file, line] = /at (?:(.*) \()?(.*):(\d+):\d+/.exec(text) ?? [];
  return [name ?? '', file ?? '', Number(line ?? 0)];
}

const stacks = [];
require('blocked-at')((ms, stack) => stacks.push([ms, stack.map(frameOf)]), {
  threshold: findings.THRESHOLD_MS,
});
findings.leave(() => ({ noticed: stacks.length > 0, stacks }));
