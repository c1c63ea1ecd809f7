setTimeout(() => {
  console.log('timer1');
  Promise.resolve().then(() => console.log('promise1'));
  process.nextTick(() => console.log('tick1'));
}, 5);
setTimeout(() => console.log('timer2'), 5);

const until = Date.now() + 10; // Both are due by the time that the loop starts.
while (Date.now() < until);
