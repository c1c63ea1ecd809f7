queueMicrotask(() => {
  console.log('first');
  process.nextTick(() => console.log('tick'));
  queueMicrotask(() => console.log('nested'));
});
queueMicrotask(() => console.log('second'));
