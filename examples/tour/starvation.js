setTimeout(() => console.log('timer'), 10);
const until = Date.now() + 200;
(function again() {
  if (Date.now() < until) process.nextTick(again);
})();
