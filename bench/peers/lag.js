'use strict';
const findings = require('./findings');

const delays = require('node:perf_hooks').monitorEventLoopDelay({ resolution: 10 });
delays.enable();
findings.leave(() => ({ noticed: delays.max > findings.THRESHOLD_MS * 1e6, stacks: [] }));
