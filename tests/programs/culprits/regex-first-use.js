// A pattern backtracks on its first use, when V8 still interprets it.
// expect: phase=timers queue=none cause=cpu function=isValidName
'use strict';

function isValidName(pattern, name) {
  return pattern.test(name); // <- blocks
}

setTimeout(function onSignUp() {
  const deadline = Date.now() + 400;
  for (let i = 0; Date.now() < deadline; i++) {
    isValidName(new RegExp(`^(a+)+${i}?$`), 'a'.repeat(20) + '!');
  }
}, 50);
