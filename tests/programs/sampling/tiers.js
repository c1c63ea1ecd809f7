// Three nested calls, made hot so that V8's flags decide which tier runs them.
'use strict';

function inner(value, rounds) {
  for (let i = 0; i < rounds; i++) value = Math.imul(value ^ (value >>> 15), 40503) ^ i; // inner
  return value;
}

function middle(value, rounds) {
  const mixed = value + 1;
  return inner(mixed & 0xffff, rounds) & 0xffff; // middle
}

function outer(rounds) {
  let value = 1;
  for (let i = 0; i < 4; i++) {
    value = middle(value, rounds); // outer
  }
  return value;
}

for (const end = Date.now() + 150; Date.now() < end;) outer(8);

setTimeout(function onTimer() {
  for (const end = Date.now() + 300; Date.now() < end;) outer(200000);
}, 20);
