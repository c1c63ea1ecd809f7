// readFileSync waits for a named pipe whose writer is slow.
// expect: phase=timers queue=none cause=wait function=loadConfig native_call=readFileSync wait_call=config.fifo)
'use strict';
const { execFileSync, spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');

const folder = fs.mkdtempSync(`${os.tmpdir()}/slow-pipe-`);
const pipe = `${folder}/config.fifo`;
execFileSync('mkfifo', [pipe]);
spawn('sh', ['-c', 'exec >"$0"; sleep 0.4; echo {}', pipe]);

function loadConfig() {
  return fs.readFileSync(pipe, 'utf8'); // <- blocks
}

setTimeout(function onReload() {
  loadConfig();
  fs.rmSync(folder, { recursive: true });
}, 50);
