#include "schemas/names.h"

#include "schemas/event.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOOK_UP(names, id) ((id) < COUNT(names) && (names)[id] ? (names)[id] : "unknown")

const char *phase_name(uint32_t phase) {
    static const char *const names[] = {PHASES(AS_NAME)};
    return LOOK_UP(names, phase);
}

const char *queue_name(uint32_t queue) {
    static const char *const names[] = {QUEUES(AS_NAME)};
    return LOOK_UP(names, queue);
}

const char *callback_kind_name(uint32_t kind) {
    static const char *const names[] = {CALLBACK_KINDS(AS_NAME)};
    return LOOK_UP(names, kind);
}

const char *gc_kind_name(uint32_t kind) {
    static const char *const names[] = {GC_KINDS(AS_NAME)};
    return LOOK_UP(names, kind);
}

const char *wait_reason_name(uint32_t reason) {
    static const char *const names[] = {WAIT_REASONS(AS_NAME)};
    return LOOK_UP(names, reason);
}

const char *role_name(uint32_t role) {
    static const char *const names[] = {ROLES(AS_NAME)};
    return LOOK_UP(names, role);
}

const char *feature_name(uint32_t feature) {
    static const char *const names[] = {FEATURES(AS_NAME)};
    return LOOK_UP(names, feature);
}

const char *event_kind_name(uint32_t kind) {
#define AS_EVENT_NAME(symbol, id, name) [id] = #name,
    static const char *const names[] = {EVENT_KINDS(AS_EVENT_NAME)};
    return LOOK_UP(names, kind);
}

const char *handle_type_name(uint32_t type) {
    static const char *const names[] = {nullptr, "async", "check", "fs_event", "fs_poll", "handle",
                                        "idle",  "pipe",  "poll",  "prepare",  "process", "stream",
                                        "tcp",   "timer", "tty",   "udp",      "signal"};
    return LOOK_UP(names, type);
}

const char *fs_operation_name(uint32_t type) {
    static const char *const names[] = {
        "custom",    "open",      "close",  "read",    "write",    "sendfile", "stat",    "lstat",
        "fstat",     "ftruncate", "utime",  "futime",  "access",   "chmod",    "fchmod",  "fsync",
        "fdatasync", "unlink",    "rmdir",  "mkdir",   "mkdtemp",  "rename",   "scandir", "link",
        "symlink",   "readlink",  "chown",  "fchown",  "realpath", "copyfile", "lchown",  "opendir",
        "readdir",   "closedir",  "statfs", "mkstemp", "lutime"};
    return LOOK_UP(names, type);
}

const char *phase_order_name(uint32_t order) {
    static const char *const names[] = {"timers_first", "timers_last", "browser"};
    return LOOK_UP(names, order);
}

int id_of_name(const char *(*name_of)(uint32_t), uint32_t count, const char *name) {
    for (uint32_t id = 0; name && id < count; id++) {
        if (strcmp(name_of(id), name) == 0)
            return (int)id;
    }
    return -1;
}

const enum phase *phases_in_order(enum phase_order order, size_t *count) {
    static const enum phase libuv[] = {PHASE_TIMERS, PHASE_PENDING, PHASE_IDLE,    PHASE_PREPARE,
                                       PHASE_POLL,   PHASE_CHECK,   PHASE_CLOSING, PHASE_TIMERS};
    static const enum phase browser[] = {PHASE_TASK, PHASE_ANIMATION, PHASE_STYLE, PHASE_LAYOUT,
                                         PHASE_PAINT};
    *count = order == ORDER_BROWSER ? COUNT(browser) : COUNT(libuv) - 1;
    return order == ORDER_BROWSER ? browser : libuv + (order == ORDER_TIMERS_LAST);
}

const char *call_as_written(const char *function) {
    return function && !strcmp(function, "importModuleDynamicallyCallback") ? "import()" : function;
}
