setTimeout(() => console.log('timer'), 100);
setImmediate(function busy() {
  const until = Date.now() + 300;
  while (Date.now() < until);
});
