// Turns the loop a given number of times, with a tick and a promise in every hundredth turn.
let left = Number(process.argv[2]);

function turn() {
  if (left % 100 === 0) process.nextTick(() => Promise.resolve().then(() => {}));
  if (--left > 0) setImmediate(turn);
}
setImmediate(turn);
