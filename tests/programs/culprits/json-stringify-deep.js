// JSON.stringify recurses so deeply that its native frames alone fill a copy of the stack.
// expect: phase=timers queue=none cause=cpu|gc function=serialise native_call=JSON.stringify
'use strict';

let tree = { rows: Array.from({ length: 50000 }, (_, id) => ({ id, price: id / 7 })) };
for (let depth = 0; depth < 1200; depth++) tree = { tree };

function serialise() {
  const deadline = Date.now() + 400;
  while (Date.now() < deadline) JSON.stringify(tree); // <- blocks
}

setTimeout(serialise, 50);
