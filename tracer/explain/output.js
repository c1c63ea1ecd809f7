// Notes what the program writes to stdout and stderr, and the two ways in which it can end early.
(function (process, require, internalBinding, primordials, notes) {
  'use strict';
  const { ObjectDefineProperty, ObjectGetOwnPropertyDescriptor, ObjectGetPrototypeOf } =
    primordials;
  const { ObjectPrototypeHasOwnProperty: hasOwn, ObjectSetPrototypeOf } = primordials;
  const { ReflectApply, SafeWeakSet, Uint8Array } = primordials;
  const { schema, note, hook, allowance, findCaller, onLookup } = notes;
  const { NOTE, ROUTE } = schema;
  const { Buffer } = require('buffer');
  const { isArrayBufferView } = require('internal/util/types');
  const { isMainThread } = internalBinding('worker');
  const route = isMainThread ? ROUTE.DIRECT : ROUTE.THROUGH_PARENT;
  const mayFindCaller = allowance(1);

  const noteWrite = hook((descriptor, chunk, encoding) => {
    let data = chunk;
    if (isArrayBufferView(chunk))
      data = new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    else if (typeof chunk !== 'string') return;
    else if (encoding !== 'utf8') data = Buffer.from(chunk, encoding);
    const place = mayFindCaller() ? findCaller().place : 0;
    note(NOTE.WRITE, [descriptor, place, route, Buffer.byteLength(data)], data);
  });

  // What Node queues in order to print is its own business, whoever asked it to print.
  function whilePrinting(method, receiver, list) {
    const { printing } = notes;
    notes.printing = true;
    try {
      return ReflectApply(method, receiver, list);
    } finally {
      notes.printing = printing;
    }
  }

  // A write counts when it is asked for: a full pipe may put off the system call for long.
  function watchMethod(stream, name, descriptor) {
    const { [name]: value } = {
      [name](...list) {
        noteWrite(descriptor, list[0], typeof list[1] === 'string' ? list[1] : 'utf8');
        return whilePrinting(ObjectGetPrototypeOf(stream)[name], this, list);
      },
    };
    ObjectDefineProperty(stream, name, {
      __proto__: null,
      value,
      configurable: true,
      writable: true,
    });
  }

  // The streams stay lazy: making one takes long enough to decide a race.
  const watched = new SafeWeakSet();
  function watchStream(name, descriptor) {
    const create = ObjectGetOwnPropertyDescriptor(process, name).get;
    const get = () => {
      const stream = whilePrinting(create, process, []);
      if (!watched.has(stream)) {
        watched.add(stream);
        watchMethod(stream, 'write', descriptor);
        watchMethod(stream, 'end', descriptor);
      }
      return stream;
    };
    ObjectDefineProperty(process, name, { __proto__: null, get });
  }

  // Node may define the streams after this script has run, but not after it prepares for the program.
  let prepared = false;
  const preparing = hook(() => {
    if (prepared) return;
    prepared = true;
    watchStream('stdout', 1);
    watchStream('stderr', 2);
  });
  onLookup(internalBinding('process_methods'), 'patchProcessObject', preparing);

  // fs.writeSync(1, ...) and its like are caught at the system call, which needs their place.
  const willWrite = hook(() => {
    if (notes.printing) return;
    const caller = mayFindCaller() ? findCaller() : { place: 0, within: {} };
    if (!caller.within['node:internal/fs/sync_write_stream']) note(NOTE.WILL_WRITE, [caller.place]);
  });
  const files = internalBinding('fs');
  for (const name of ['writeBuffer', 'writeBuffers', 'writeString', 'writeFileUtf8'])
    onLookup(files, name, willWrite);

  // A program that copies `process` looks this up too, but not from inside Node.
  const exiting = hook(() => {
    const { place, within } = findCaller();
    if (within['node:internal/process/per_thread']) note(NOTE.EXIT, [place]);
  });
  onLookup(process, 'reallyExit', exiting);

  // For an uncaught exception, Node looks for listeners of these two in turn. It is seen doing so
  // where there are none. A getter on process._fatalException would abort Node on a full stack.
  const uncaught = hook((event) => {
    if (event === 'uncaughtException' && !hasOwn(process._events, 'uncaughtExceptionMonitor'))
      return;
    if (findCaller().within['node:internal/process/execution']) note(NOTE.UNCAUGHT, []);
  });
  const absentListeners = { __proto__: null };
  for (const event of ['uncaughtExceptionMonitor', 'uncaughtException']) {
    ObjectDefineProperty(absentListeners, event, {
      get: () => uncaught(event),
      set(value) {
        const open = { configurable: true, enumerable: true, writable: true };
        ObjectDefineProperty(this, event, { __proto__: null, ...open, value });
      },
    });
  }
  ObjectSetPrototypeOf(process._events, absentListeners);
  return notes;
});
