/* global postMessage */
function inWorker() {
  let total = 0;
  for (const end = Date.now() + 200; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
  setTimeout(() => postMessage(total));
}

setTimeout(inWorker);
