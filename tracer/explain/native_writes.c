#include "tracer/explain/native_writes.h"

#include "tracer/explain/note.h"
#include "tracer/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

enum { MAX_FRAMES = 32, HELD_WRITES = 1024, HELD_BYTES = 1000 };

// The frames of one module that led to a write.
struct callers {
    const char *module; // NULL if there are none.
    uint64_t offsets[NOTE_MAX_OPERANDS];
    size_t count, visited;
    bool left_shim, in_handler;
};

// A write that waits for a thread with a ring. A signal handler may fill one, so there is no lock.
struct held_write {
    _Atomic bool filled;
    pid_t pid;
    struct callers callers;
    struct written written;
    char bytes[HELD_BYTES];
};

static struct held_write *held;
static _Atomic size_t held_head, held_tail, dropped_bytes;
static _Atomic bool flushing, loop_seen;

static bool is_node;
static uintptr_t shim_bias;
static char program_path[RING_PATH_BYTES];
static _Unwind_Reason_Code (*unwind)(_Unwind_Trace_Fn, void *);
static _Unwind_Ptr (*unwind_address)(struct _Unwind_Context *, int *interrupted);

static thread_local bool expected, noting;
static thread_local uint64_t expected_place;

void native_writes_start(bool in_node) {
    is_node = in_node;
    void *memory = mmap(nullptr, HELD_WRITES * sizeof *held, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    held = memory == MAP_FAILED ? nullptr : memory;
    struct module shim;
    if (!module_of(&shim_bias, &shim) ||
        readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        return;
    shim_bias = shim.bias;
    void *unwinder = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!unwinder)
        return;
    unwind_address = (typeof(unwind_address))dlsym(unwinder, "_Unwind_GetIPInfo");
    unwind = unwind_address ? (typeof(unwind))dlsym(unwinder, "_Unwind_Backtrace") : nullptr;
}

// Libraries that write for their callers.
static bool is_go_between(const char *path) {
    static const char *const names[] = {"/libc.", "/ld-", "/libuv.", "/libstdc++.", "/libc++."};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strstr(path, names[i]))
            return true;
    }
    return false;
}

// It stops where the shim called the callback. After a tail call, the frames beyond that would
// name the code that runs the loop.
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data) {
    struct callers *callers = data;
    int interrupted = 0;
    const uintptr_t address = unwind_address(frame, &interrupted) - 1;
    struct module module;
    callers->in_handler = interrupted;
    if (interrupted || callers->visited++ == MAX_FRAMES || !module_of((void *)address, &module))
        return _URC_END_OF_STACK;
    if (module.bias == shim_bias)
        return callers->left_shim ? _URC_END_OF_STACK : _URC_NO_REASON;
    callers->left_shim = true;
    const char *path = *module.path ? module.path : program_path;
    if (!callers->module && !is_go_between(path))
        callers->module = path;
    if (path == callers->module && callers->count < NOTE_MAX_OPERANDS)
        callers->offsets[callers->count++] = address - module.bias;
    return _URC_NO_REASON;
}

static void emit_write(struct thread *thread, const struct callers *callers, const char *module,
                       const struct written *written) {
    if (module && callers->count)
        note_emit(thread, NOTE_CALLERS, callers->offsets, callers->count, module, strlen(module));
    note_write(thread, written);
}

static void hold(const struct callers *callers, struct written written) {
    size_t head = held_head;
    do {
        if (!held || head - held_tail >= HELD_WRITES) {
            dropped_bytes += written.length + written.omitted;
            return;
        }
    } while (!atomic_compare_exchange_weak(&held_head, &head, head + 1));
    struct held_write *slot = &held[head % HELD_WRITES];
    const size_t kept = written.length < HELD_BYTES ? written.length : HELD_BYTES;
    slot->pid = getpid();
    slot->callers = *callers;
    if (callers->module != program_path) // A library's name goes when it is unloaded.
        slot->callers.count = 0;
    slot->written = (struct written){.descriptor = written.descriptor,
                                     .route = loop_seen ? ROUTE_OFF_LOOP : ROUTE_BEFORE_LOOP,
                                     .bytes = memcpy(slot->bytes, written.bytes, kept),
                                     .length = kept,
                                     .omitted = written.omitted + written.length - kept};
    slot->filled = true;
}

void native_writes_flush(struct thread *thread) {
    loop_seen = true;
    if (held_tail == held_head || atomic_exchange(&flushing, true))
        return;
    for (; held[held_tail % HELD_WRITES].filled; held_tail++) {
        struct held_write *slot = &held[held_tail % HELD_WRITES];
        if (held_tail + 1 == held_head)
            slot->written.omitted += atomic_exchange(&dropped_bytes, 0);
        if (slot->pid == getpid()) // The parent of a fork tells of its own.
            emit_write(thread, &slot->callers, program_path, &slot->written);
        slot->filled = false;
    }
    flushing = false;
}

void native_write_note(int descriptor, const void *bytes, size_t length, size_t omitted) {
    if (!length)
        return;
    const int saved_errno = errno;
    const bool nested = noting;
    noting = true;
    struct callers callers = {};
    if (unwind && !nested && !expected)
        unwind(visit_frame, &callers);
    if (is_node && callers.module && !strstr(callers.module, ".node")) // Only an addon's are news.
        callers.count = 0;
    const struct written written = {
        descriptor, expected ? expected_place : 0, ROUTE_DIRECT, bytes, length, omitted};
    struct thread *thread = thread_current();
    if (thread && !nested && !callers.in_handler) {
        native_writes_flush(thread);
        emit_write(thread, &callers, callers.module, &written);
    } else {
        hold(&callers, written);
    }
    noting = nested;
    errno = saved_errno;
}

bool native_write_is_unnoted() {
    return !is_node || expected || !thread_current();
}

void native_write_expect(uint64_t place) {
    expected = true;
    expected_place = place;
}

void native_write_done() {
    expected = false;
}

// libuv opens a terminal afresh, and writes to the copy.
int printing_descriptor(int descriptor) {
    if (descriptor <= STDERR_FILENO)
        return descriptor > 0 ? descriptor : 0;
    const int saved_errno = errno;
    struct stat target, standard;
    int found = 0;
    if (!fstat(descriptor, &target) && S_ISCHR(target.st_mode) && isatty(descriptor)) {
        for (int each = STDERR_FILENO; each >= STDOUT_FILENO; each--)
            found = !fstat(each, &standard) && standard.st_rdev == target.st_rdev ? each : found;
    }
    errno = saved_errno;
    return found;
}
