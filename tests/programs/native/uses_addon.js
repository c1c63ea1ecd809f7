// Loads the addon only after a first stall, so that a collector has to notice it.
'use strict';
const [addon, ...rest] = process.argv.slice(2);

function makeThumbnail() {
  require(addon)(...rest); // <- calls
}

setTimeout(() => {
  for (const end = Date.now() + 80; Date.now() < end;);
  setTimeout(makeThumbnail, 50);
}, 20);
