// A template compiled with new Function has no file, and two lines that V8 puts before its text.
// expect: phase=timers queue=none cause=cpu function=anonymous|(anonymous) place=(eval):3
'use strict';

const render = new Function('end', 'while (Date.now() < end) for (let i = 0; i < 5000; i++);');

setTimeout(() => render(Date.now() + 400), 50);
