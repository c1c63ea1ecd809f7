/* global document, requestAnimationFrame */
setTimeout(function first() {
  console.log('timer1');
  Promise.resolve().then(() => console.log('promise1'));
}, 5);
setTimeout(function second() {
  console.log('timer2');
  requestAnimationFrame(function draw() {
    document.body.append('drawn');
    Promise.resolve().then(() => console.log('promise2'));
    setTimeout(() => console.log('done'), 100);
  });
}, 5);

const until = Date.now() + 10; // Both are due by the time that the script ends.
while (Date.now() < until);
