// Follows single timers, immediates, ticks, promise jobs and I/O requests. The hooks only watch:
// they queue nothing, use up no async id, and put nothing on an object that the program can print.
(function (process, require, internalBinding, primordials, notes) {
  'use strict';
  const {
    ArrayPrototypePush,
    ObjectDefineProperty,
    ObjectGetOwnPropertyDescriptor,
    ObjectGetPrototypeOf,
    ObjectPrototypeHasOwnProperty: hasOwn,
    ObjectPrototypeIsPrototypeOf: isPrototypeOf,
    ReflectApply,
    SafeWeakMap,
    SafeWeakSet,
  } = primordials;
  const { schema, timerBaseMs, note, hook, allowance, findCaller } = notes;
  const { NOTE, TASK, ORIGIN } = schema;
  const asyncHooks = require('internal/async_hooks');
  const { AsyncResource } = require('async_hooks');
  const { Timeout, immediateQueue, kRefed } = require('internal/timers');
  const timerLists = require('internal/linkedlist');
  const { getPromiseDetails } = internalBinding('util');
  const PENDING = 0;

  const kinds = {
    __proto__: null,
    Timeout: TASK.TIMER,
    Immediate: TASK.IMMEDIATE,
    TickObject: TASK.TICK,
    Microtask: TASK.MICROTASK,
  };
  // Calling these parts of Node is asking for the task itself.
  const schedulers = {
    __proto__: null,
    '': true,
    'node:timers': true,
    'node:timers/promises': true,
    'node:internal/timers': true,
    'node:internal/process/task_queues': true,
  };
  const allowances = [];
  for (const name in TASK) allowances[TASK[name]] = allowance();

  const tasks = new SafeWeakMap(); // By resource, or by the promise that a job will settle.
  let running = null;
  let lastId = 0;
  let latestRequest = null; // The jobs that Node queues in the same call are its further steps.

  // Not through a getter, which would be the program's code.
  const nameOf = (callback) => {
    const name = typeof callback === 'function' && ObjectGetOwnPropertyDescriptor(callback, 'name');
    return typeof name?.value === 'string' ? name.value : '';
  };

  function newTask(kind, type, { place, module }) {
    const task = {
      id: ++lastId,
      serial: lastId,
      kind,
      type,
      place,
      origin: ORIGIN.ON_BEHALF,
      name: '',
    };
    task.woken = task.wakePlace = task.delayMs = task.dueMs = 0;
    task.holds = task.isStep = task.queued = false;
    const parent = running?.task;
    if (notes.printing) {
      task.origin = ORIGIN.RUNTIME;
      task.place = 0;
    } else if (place) {
      // A worker comes with half a dozen ports.
      if (kind === TASK.IO ? type !== 'MESSAGEPORT' : schedulers[module])
        task.origin = ORIGIN.PROGRAM;
      task.isStep =
        task.origin !== ORIGIN.PROGRAM && kind !== TASK.IO && latestRequest?.place === place;
      if (task.isStep) task.id = latestRequest.id;
      else if (kind === TASK.IO) latestRequest = task;
    } else if (
      parent?.place &&
      (parent.kind === TASK.IO || parent.kind === TASK.ADOPTION || parent.origin !== ORIGIN.PROGRAM)
    ) {
      task.place = parent.place;
      task.isStep = parent.kind === TASK.IO || parent.isStep;
      if (task.isStep) task.id = parent.id;
    } else {
      task.origin = ORIGIN.RUNTIME;
    }
    return task;
  }

  function tell(topic, task) {
    const { id, serial, kind, origin, place, woken, wakePlace, delayMs, dueMs } = task;
    const operands = [id, serial, kind, origin, place, woken, wakePlace, delayMs, dueMs];
    note(topic, operands, `${task.type}\0${task.name}`);
  }

  function begin(key, task) {
    running = { key, task, outer: running };
    tell(NOTE.BEGIN, task);
  }

  // A task that threw may have had no end of its own.
  function end(key) {
    let entry = running;
    while (entry && entry.key !== key) entry = entry.outer;
    for (; entry && running !== entry.outer; running = running.outer) note(NOTE.END, []);
  }

  // A reaction is queued by `then` if its promise has settled, and otherwise when that settles.
  const waiting = new SafeWeakMap();
  function queueReaction(task) {
    task.queued = true;
    tell(NOTE.QUEUED, task);
  }

  function promiseCreated(promise, parent) {
    if (!allowances[TASK.REACTION]()) return;
    const task = newTask(TASK.REACTION, '', findCaller());
    tasks.set(promise, task);
    if (!parent) return;
    if (getPromiseDetails(parent)[0] !== PENDING) queueReaction(task);
    else if (waiting.has(parent)) ArrayPrototypePush(waiting.get(parent), promise);
    else waiting.set(parent, [promise]);
  }

  function promiseSettled(promise) {
    tasks.delete(promise);
    const reactions = waiting.get(promise);
    if (!reactions) return;
    waiting.delete(promise);
    const wakePlace = allowances[TASK.ADOPTION]() ? findCaller().place : 0;
    for (let i = 0; i < reactions.length; i++) {
      // `await` wraps a value in a promise that has a parent, and yet is no reaction to it.
      const task = tasks.get(reactions[i]);
      if (task?.kind !== TASK.REACTION) continue;
      task.woken = 1;
      task.wakePlace = wakePlace;
      queueReaction(task);
    }
  }

  // Any job of a promise's but its reaction is the one that subscribes it to another promise.
  function promiseJobStarting(promise) {
    const task = tasks.get(promise);
    if (!task) return;
    if (!task.queued) {
      task.kind = TASK.ADOPTION;
      task.id = ++lastId;
    }
    task.queued = false;
    begin(promise, task);
  }

  const dueMs = (timer) => timerBaseMs + timer._idleStart + (timer._idleTimeout | 0);

  function setHolds(resource, holds) {
    const task = tasks.get(resource);
    if (!task?.place || task.holds === holds) return;
    task.holds = holds;
    if (task.delayMs) task.dueMs = dueMs(resource);
    tell(holds ? NOTE.HOLDS : NOTE.RELEASES, task);
  }

  // For methods that call none of the program's code, so that no stack shows the wrapper.
  function afterCall(object, name, body) {
    const original = object[name];
    const watch = hook(body);
    const { [name]: value } = {
      [name](...list) {
        const result = ReflectApply(original, this, list);
        watch(this, list[0], list[1]);
        return result;
      },
    };
    ObjectDefineProperty(object, name, { __proto__: null, value });
  }

  // Handles share one prototype for these methods. A new handle is not ready to be called yet.
  const handlePrototypes = new SafeWeakSet();
  function watchHandle(resource) {
    let prototype = ObjectGetPrototypeOf(resource);
    while (prototype && !hasOwn(prototype, 'hasRef')) prototype = ObjectGetPrototypeOf(prototype);
    if (!prototype || !hasOwn(prototype, 'close')) return;
    setHolds(resource, true);
    if (handlePrototypes.has(prototype)) return;
    handlePrototypes.add(prototype);
    const { hasRef } = prototype;
    const update = (handle) => setHolds(handle, !!ReflectApply(hasRef, handle, []));
    afterCall(prototype, 'ref', update);
    afterCall(prototype, 'unref', update);
    afterCall(prototype, 'close', (handle) => setHolds(handle, false));
  }

  function cancelled(resource) {
    if (!resource._destroyed || !tasks.has(resource)) return;
    tell(NOTE.CANCELLED, { ...tasks.get(resource), wakePlace: findCaller().place });
  }

  const updateTimer = (timer) => setHolds(timer, !timer._destroyed && !!timer[kRefed]);
  afterCall(Timeout.prototype, 'ref', updateTimer);
  afterCall(Timeout.prototype, 'unref', updateTimer);
  afterCall(Timeout.prototype, 'refresh', updateTimer);
  afterCall(timerLists, 'append', (self, list, timer) => updateTimer(timer));
  afterCall(timerLists, 'remove', (self, timer) => (setHolds(timer, false), cancelled(timer)));
  afterCall(immediateQueue, 'remove', (self, immediate) => cancelled(immediate));

  function created(asyncId, type, trigger, resource) {
    const kind = kinds[type] ?? TASK.IO;
    // The program's own AsyncResources run inside a task, and promises have the hooks above.
    if (type === 'PROMISE') return;
    if (kind === TASK.IO && isPrototypeOf(AsyncResource.prototype, resource)) return;
    if (!allowances[kind]()) return;
    const task = newTask(kind, kind === TASK.IO ? type : '', notes.printing ? {} : findCaller());
    tasks.set(resource, task);
    if (kind === TASK.TIMER) {
      task.delayMs = resource._idleTimeout;
      if (resource._repeat) task.kind = TASK.INTERVAL;
    }
    tell(NOTE.QUEUED, task);
    if (kind === TASK.IO && type !== 'MESSAGEPORT') watchHandle(resource);
  }

  function starting(asyncId) {
    const resource = asyncHooks.executionAsyncResource();
    const task = tasks.get(resource);
    if (!task || task.kind === TASK.REACTION || task.kind === TASK.ADOPTION) return; // A promise.
    if (task.kind !== TASK.IO)
      task.name = nameOf(resource._onTimeout ?? resource._onImmediate ?? resource.callback);
    if (task.delayMs) task.dueMs = dueMs(resource);
    begin(asyncId, task);
  }

  notes.rehearse(
    hook(() => {
      const timer = { _idleTimeout: 1, _idleStart: 0, [kRefed]: true };
      created(0, 'Timeout', 0, timer);
      updateTimer(timer);
      created(0, 'Immediate', 0, {});
    }),
  );

  // AsyncHook.enable() would also mark each promise, and add a frame below each callback.
  const { 0: hooks, 1: counts } = asyncHooks.getHookArrays();
  const { symbols, constants } = asyncHooks;
  ArrayPrototypePush(hooks, {
    [symbols.init_symbol]: hook(created),
    [symbols.before_symbol]: hook(starting),
    [symbols.after_symbol]: hook(end),
  });
  counts[constants.kInit]++;
  counts[constants.kBefore]++;
  counts[constants.kAfter]++;

  const ifFollowed = (watch) => (promise) =>
    (running || tasks.has(promise) || waiting.has(promise)) && watch(promise);
  require('internal/promise_hooks').createHook({
    init: hook(promiseCreated),
    settled: ifFollowed(hook(promiseSettled)),
    before: ifFollowed(hook(promiseJobStarting)),
    after: ifFollowed(hook(end)),
  });
  return notes;
});
