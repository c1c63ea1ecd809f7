// The wall-time profiler at its default 99 Hz, with line numbers.
'use strict';
const findings = require('./findings');
const { time } = require('@datadog/pprof');

function stacksOf(profile) {
  const text = (index) => profile.stringTable.strings[index];
  const frameAt = (id) => {
    const [{ functionId, line }] = profile.location[id - 1].line;
    const { name, filename } = profile.function[functionId - 1];
    return [text(name), text(filename), line];
  };
  return profile.sample.map(({ value, locationId }) => [value[0], locationId.map(frameAt)]);
}

const start = () => time.start({ intervalMicros: 10101, lineNumbers: true });
// Its samples have no times, so where it is scored it is spared the start-up.
if (findings.wanted) setImmediate(start);
else start();
findings.leave(() => ({ noticed: false, stacks: stacksOf(time.stop()) }));
