async function waiter(promise) {
  await promise;
  console.log('woken');
  await 1;
  console.log('plain');
}
let wake;
waiter(new Promise((resolve) => (wake = resolve)));
setImmediate(function waker() {
  wake();
});
clearTimeout(setTimeout(() => console.log('never'), 50));
new Promise((resolve) => resolve(Promise.resolve()));
