// What the other two scripts share: writing notes, and finding the program's place in the stack.
(function (
  process,
  require,
  internalBinding,
  primordials,
  shared,
  emit,
  startClock,
  stopClock,
  readLoopClock,
) {
  'use strict';
  const {
    Error,
    ErrorCaptureStackTrace,
    Float64Array,
    FunctionPrototypeCall,
    ObjectDefineProperty,
    ObjectGetOwnPropertyDescriptor,
    ReflectSet,
    SafeMap,
    StringPrototypeEndsWith: endsWith,
    StringPrototypeIncludes: includes,
    StringPrototypeStartsWith: startsWith,
    TypedArrayPrototypeSet,
    TypedArrayPrototypeSubarray,
    Uint8Array,
  } = primordials;
  const { overrideStackTrace } = require('internal/errors');
  const { utf8Write } = require('buffer').Buffer.prototype;
  const { schema, buffer } = shared;
  const { NOTE } = schema;
  const FRAMES = 32;
  const REHEARSALS = 20;
  // A stack costs some 20 us. Past an allowance, a flood of jobs runs on at nearly its own speed.
  const ALLOWANCE = 5000;
  const ALLOWANCE_PER_MS = 2;

  // As struct mailbox: the time in ms, the topic, the two lengths, then operands and text.
  const numbers = new Float64Array(buffer, 0, 4 + schema.MAX_OPERANDS);
  const bytes = new Uint8Array(buffer, numbers.byteLength);

  let rehearsing = false;
  function note(topic, operands, text = '') {
    numbers[1] = rehearsing ? NOTE.REHEARSAL : topic;
    numbers[2] = operands.length;
    for (let i = 0; i < operands.length; i++) numbers[4 + i] = operands[i];
    if (typeof text === 'string') {
      numbers[3] = FunctionPrototypeCall(utf8Write, bytes, text, 0);
    } else {
      numbers[3] = text.length < bytes.length ? text.length : bytes.length;
      TypedArrayPrototypeSet(bytes, TypedArrayPrototypeSubarray(text, 0, numbers[3]));
    }
    emit();
  }

  // A hook must never throw into the program, nor run inside another.
  let hooked = false;
  function hook(body) {
    return (a, b, c, d) => {
      if (hooked) return;
      hooked = true;
      try {
        startClock();
        body(a, b, c, d);
        stopClock();
      } catch {
        // The note is lost.
      }
      hooked = false;
    };
  }

  // Each kind of job has its own, so that endless ticks do not hide the timer that they starve.
  // Once spent, it waits until it has `resumeAt` again.
  function allowance(resumeAt = ALLOWANCE) {
    let left = ALLOWANCE;
    let sinceMs = 0;
    let spent = false;
    return () => {
      left += (numbers[0] - sinceMs) * ALLOWANCE_PER_MS;
      sinceMs = numbers[0];
      if (left > ALLOWANCE) left = ALLOWANCE;
      if (!spent && left < 1 && resumeAt > 1) note(NOTE.UNFOLLOWED, []);
      spent = left < (spent ? resumeAt : 1);
      if (!spent) left--;
      return !spent;
    };
  }

  const asFrames = (error, frames) => frames;
  function captureFrames() {
    const holder = { __proto__: null };
    const limit = Error.stackTraceLimit;
    const raised = ReflectSet(Error, 'stackTraceLimit', FRAMES);
    overrideStackTrace.set(holder, asFrames);
    try {
      ErrorCaptureStackTrace(holder, captureFrames);
      // Inside the program's own Error.prepareStackTrace, V8 gives only a string.
      return typeof holder.stack === 'object' ? holder.stack : [];
    } finally {
      if (raised) Error.stackTraceLimit = limit;
    }
  }

  const isPrograms = (file) =>
    file && (rehearsing || !startsWith(file, 'node:')) && !endsWith(file, ']-wrapper');
  const isTopLevel = (frame) =>
    frame.getEnclosingLineNumber() === 1 &&
    frame.getEnclosingColumnNumber() === 1 &&
    !frame.getFunctionName();

  function functionOf(frame, caller) {
    if (isTopLevel(frame)) return 'top level';
    const isExecutor = caller?.isConstructor() && caller.getFunctionName() === 'Promise';
    return frame.getFunctionName() || (isExecutor ? 'Promise executor' : '');
  }

  const places = new SafeMap();
  function placeOf(frames, at, api) {
    const frame = frames[at];
    let outermost = frame;
    for (let i = at + 1; i < frames.length && !frames[i].isAsync(); i++)
      if (isPrograms(frames[i].getFileName())) outermost = frames[i];
    const underTopLevel = +isTopLevel(outermost);
    const text = `${functionOf(frame, frames[at + 1])}\0${frame.getFileName()}\0${api}`;
    const key = `${frame.getPosition()} ${underTopLevel} ${text}`;
    let id = places.get(key);
    if (id === undefined && places.size + 1 < schema.MAX_PLACES) {
      places.set(key, (id = places.size + 1));
      const functionLine = frame.getEnclosingLineNumber();
      const functionColumn = frame.getEnclosingColumnNumber() - 1;
      const line = frame.getLineNumber();
      const column = frame.getColumnNumber() - 1;
      note(NOTE.PLACE, [id, line, column, functionLine, functionColumn, underTopLevel], text);
    }
    return id ?? 0;
  }

  // The line that called a logger says more than the logger's own.
  function applicationFrame(frames, innermost) {
    for (let at = innermost; at < frames.length && !frames[at].isAsync(); at++) {
      const file = frames[at].getFileName();
      if (isPrograms(file) && !includes(file, '/node_modules/')) return at;
    }
    return innermost;
  }

  // The program's place, or 0; `module` is the part of Node that the program called, and
  // `within` tells whether the call has come through a given part.
  function findCaller() {
    const frames = captureFrames();
    const crossed = { __proto__: null };
    let api = '';
    let module = '';
    let place = 0;
    for (let at = 0; at < frames.length && !frames[at].isAsync(); at++) {
      const file = frames[at].getFileName();
      if (isPrograms(file)) {
        place = placeOf(frames, applicationFrame(frames, at), api);
        break;
      }
      if (file === schema.SCRIPT_NAME) continue;
      api = frames[at].getFunctionName() ?? '';
      if (file) crossed[(module = file)] = true;
    }
    return { place, module, within: crossed };
  }

  // Calls `watch` when a method is looked up, so that the call itself gains no frame.
  function onLookup(object, name, watch) {
    const found = ObjectGetOwnPropertyDescriptor(object, name);
    if (!found?.configurable) return;
    let { value } = found;
    ObjectDefineProperty(object, name, {
      __proto__: null,
      get: () => (watch(), value),
      set: (replacement) => (value = replacement),
    });
  }

  // A hook's first runs are slow enough to tip a timer against an immediate, so they are made now.
  function rehearse(body) {
    rehearsing = true;
    for (let i = 0; i < REHEARSALS; i++) {
      body();
      places.clear();
    }
    rehearsing = false;
  }

  // Node's timers count from here on the monotonic clock.
  const timerNowMs = internalBinding('timers').getLibuvNow();
  readLoopClock();
  const timerBaseMs = numbers[0] - timerNowMs;

  return { schema, timerBaseMs, note, hook, allowance, findCaller, onLookup, rehearse };
});
