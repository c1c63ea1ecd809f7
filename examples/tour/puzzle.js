setTimeout(() => console.log(4), 0);
setImmediate(() => console.log(5));
new Promise((resolve) => {
  console.log(2);
  resolve();
  console.log(7);
}).then(() => console.log(3));
process.nextTick(() => console.log(6));
console.log(1);
