/* global document, requestAnimationFrame, Worker */
// Blocks a page's loop in a timer, a microtask, an animation frame and a worker, in that order.
let total = 0;

function sortRows() {
  for (const end = Date.now() + 200; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
}

function afterFetch() {
  for (const end = Date.now() + 200; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
}

function drawChart() {
  for (const end = Date.now() + 200; Date.now() < end;) for (let i = 0; i < 1e5; i++) total += i;
}

function onTimer() {
  sortRows();
  setTimeout(startJobs);
}

function startJobs() {
  Promise.resolve()
    .then(afterFetch)
    .then(() => total++)
    .then(() => requestAnimationFrame(onFrame));
}

function onFrame() {
  drawChart();
  document.body.append(`${total}`);
  document.body.append(`${document.body.offsetHeight}`);
  new Worker('blocking_worker.js').onmessage = () => console.log('done');
}

setTimeout(onTimer, 50);
