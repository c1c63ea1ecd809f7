const a = Promise.resolve().then(() => console.log('a1'));
a.then(() => console.log('a2'));
const b = Promise.resolve().then(() => console.log('b1'));
b.then(() => console.log('b2'));
