// Runs once in each of Node's threads, before any of the program's code. It counts nextTick jobs,
// and tells when the entry module has loaded. Nothing here is on the stack while the program runs.
(function (process, require, internalBinding, primordials, beginTicks) {
  'use strict';
  if (typeof require !== 'function' || typeof process.nextTick !== 'function') return;
  const { ArrayBuffer, ArrayPrototypeIncludes, ObjectDefineProperty, Uint32Array } = primordials;
  const { ObjectGetOwnPropertyDescriptor, ObjectPrototypeHasOwnProperty } = primordials;
  const { StringPrototypeStartsWith } = primordials;

  // As struct node_shared, and enum entry_progress.
  const shared = new Uint32Array(new ArrayBuffer(12));
  const TICK_JOBS = 0;
  const TICKS_DONE = 1;
  const ENTRY = 2;
  const LOADED = 0;
  const READING_FILES = 1;
  const LOADING = 2;

  // The tick queue is private to its module. nextTick asks whether it is empty before it changes
  // anything, so throwing from there hands over the queue and leaves no trace.
  const queuePrototype = require('internal/fixed_queue').prototype;
  const { isEmpty } = queuePrototype;
  let queue;
  queuePrototype.isEmpty = function () {
    queue = this;
    throw null;
  };
  try {
    process.nextTick(beginTicks);
  } catch {
    queuePrototype.isEmpty = isEmpty;
  }
  queue.uncountedShift = queuePrototype.shift;
  queue.shift = function shift() {
    const job = this.uncountedShift();
    if (job === null) shared[TICKS_DONE] = shared[TICK_JOBS];
    else if (shared[TICK_JOBS]++ === 0) beginTicks();
    return job;
  };

  function isEntry(url) {
    const { Module } = require('internal/modules/cjs/loader');
    const file = process.argv[1] && Module._findPath(process.argv[1], null, true);
    return !file || require('internal/url').pathToFileURL(file).href === url;
  }

  // An accessor sees each evaluation begin, and unlike a wrapper adds no frame to stack traces.
  let evaluated = false;
  const modulePrototype = internalBinding('module_wrap').ModuleWrap.prototype;
  function watchEvaluation(method) {
    const original = ObjectGetOwnPropertyDescriptor(modulePrototype, method);
    if (original === undefined) return;
    ObjectDefineProperty(modulePrototype, method, {
      __proto__: null,
      get() {
        try {
          evaluated ||= shared[ENTRY] === LOADED || beginsProgram(this.url);
        } catch {
          evaluated = true;
        }
        if (evaluated)
          ObjectDefineProperty(modulePrototype, method, { __proto__: null, ...original });
        return original.value;
      },
      set(value) {
        original.value = value;
      },
    });
  }
  watchEvaluation('evaluate');
  watchEvaluation('evaluateSync');

  // Node evaluates its own modules as soon as they are imported, while the others still load.
  const beginsProgram = (url) =>
    hasPreloads() ? isEntry(url) : !StringPrototypeStartsWith(url, 'node:');

  const option = (name) => require('internal/options').getOptionValue(name);
  const hasPreloads = () =>
    option('--import')?.length > 0 ||
    option('--experimental-loader')?.length > 0 ||
    option('--require')?.length > 0;

  function entryProgress() {
    if (evaluated || ObjectPrototypeHasOwnProperty(process, 'mainModule')) return LOADED;
    const entry = process.argv[1];
    if (internalBinding('worker').isMainThread) {
      if (option('[has_eval_string]'))
        return option('--input-type') === 'module' ? READING_FILES : LOADED;
      if (entry === undefined || option('--test') || option('--watch')) return LOADED;
    } else {
      const servesHooks = ArrayPrototypeIncludes(
        process.moduleLoadList,
        'NativeModule internal/modules/esm/worker',
      );
      if (servesHooks || entry === '[worker eval]') return LOADED;
    }
    return hasPreloads() ? LOADING : READING_FILES;
  }

  shared[ENTRY] = LOADING;
  return function check(started) {
    try {
      if (started !== undefined) shared[ENTRY] = entryProgress();
    } catch {
      shared[ENTRY] = LOADED;
    }
    return shared;
  };
});
