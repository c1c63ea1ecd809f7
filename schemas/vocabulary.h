// The words that events, tables and screens share. Ids are stored in traces: only append.
#pragma once

// clang-format off
#define PHASES(X) \
    X(TIMERS, "timers") X(PENDING, "pending") X(IDLE, "idle") X(PREPARE, "prepare") \
    X(POLL, "poll") X(CHECK, "check") X(CLOSING, "closing") \
    X(OUTSIDE, "outside") X(STARTUP, "startup") \
    /* A browser's loop. */ \
    X(TASK, "task") X(ANIMATION, "animation") X(STYLE, "style") X(LAYOUT, "layout") \
    X(PAINT, "paint")

#define QUEUES(X) X(NONE, "none") X(NEXTTICK, "nexttick") X(MICROTASK, "microtask")

#define CALLBACK_KINDS(X) \
    X(TIMER, "timer") X(IDLE, "idle") X(PREPARE, "prepare") X(CHECK, "check") X(CLOSE, "close") \
    X(POLL, "poll") X(SIGNAL, "signal") X(ASYNC, "async") X(FS_EVENT, "fs_event") \
    X(FS_POLL, "fs_poll") X(CONNECTION, "connection") X(ALLOC, "alloc") X(READ, "read") \
    X(UDP_RECV, "udp_recv") X(EXIT, "exit") X(WRITE, "write") X(SHUTDOWN, "shutdown") \
    X(CONNECT, "connect") X(UDP_SEND, "udp_send") X(FS, "fs") X(WORK, "work") \
    X(GETADDRINFO, "getaddrinfo") X(GETNAMEINFO, "getnameinfo") X(RANDOM, "random") \
    X(POOL_WORK, "pool_work") /* Runs on a pool thread, so it names jobs and opens no span. */ \
    X(BROWSER, "browser")

#define GC_KINDS(X) X(MINOR, "minor") X(MAJOR, "major") X(INCREMENTAL, "incremental") \
    X(WEAK_CALLBACKS, "weak_callbacks")

// Why poll was given its timeout.
#define WAIT_REASONS(X) \
    X(UNKNOWN, "unknown") X(TIMER, "a timer is due") X(NO_TIMER, "no timer is set") \
    X(IDLE, "an idle handle is active") X(PENDING, "callbacks are pending") \
    X(CLOSING, "handles are closing") X(NOT_ALIVE, "nothing to wait for") \
    X(STOPPED, "uv_stop was called") X(NOWAIT, "run with UV_RUN_NOWAIT") \
    X(RAN_ONCE, "UV_RUN_ONCE has run callbacks") X(IMMEDIATES, "immediates are queued")

// What a loop's thread is for.
#define ROLES(X) X(MAIN, "main") X(WORKER, "worker") X(THREAD, "thread")

// What --without and $UVTRACE_WITHOUT can leave off.
#define FEATURES(X) X(V8, "v8") X(STACKS, "stacks") X(SOURCE, "source") X(REQUESTS, "requests")

#define AS_PHASE(symbol, name) PHASE_##symbol,
#define AS_QUEUE(symbol, name) QUEUE_##symbol,
#define AS_CALLBACK(symbol, name) CALLBACK_##symbol,
#define AS_GC(symbol, name) GC_##symbol,
#define AS_WAIT(symbol, name) WAIT_##symbol,
#define AS_ROLE(symbol, name) ROLE_##symbol,
#define AS_FEATURE(symbol, name) FEATURE_##symbol,
#define AS_NAME(symbol, name) name,

enum phase { PHASES(AS_PHASE) PHASE_COUNT, LIBUV_PHASE_COUNT = PHASE_STARTUP + 1 };
enum queue { QUEUES(AS_QUEUE) QUEUE_COUNT };
enum callback_kind { CALLBACK_KINDS(AS_CALLBACK) CALLBACK_KIND_COUNT };
enum gc_kind { GC_KINDS(AS_GC) GC_KIND_COUNT };
enum wait_reason { WAIT_REASONS(AS_WAIT) WAIT_REASON_COUNT };
enum role { ROLES(AS_ROLE) ROLE_COUNT };
enum feature { FEATURES(AS_FEATURE) FEATURE_COUNT };
// clang-format on

// The order in which an iteration runs its phases.
enum phase_order { ORDER_TIMERS_FIRST, ORDER_TIMERS_LAST, ORDER_BROWSER };
