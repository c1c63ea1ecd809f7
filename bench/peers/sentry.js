// Block detection only. Events go to the benchmark's own listener on loopback.
'use strict';
const findings = require('./findings');
const Sentry = require('@sentry/node');
const { eventLoopBlockIntegration } = require('@sentry/node-native');

if (!require('node:worker_threads').workerData?.dsn) {
  Sentry.init({
    dsn: process.env.BENCH_SENTRY_DSN,
    defaultIntegrations: false,
    sendClientReports: false,
    skipOpenTelemetrySetup: true,
    registerEsmLoaderHooks: false,
    integrations: [
      eventLoopBlockIntegration({ threshold: findings.THRESHOLD_MS, maxEventsPerHour: 100000 }),
    ],
  });
  findings.leave(() => ({ noticed: false, stacks: [] }));
}
