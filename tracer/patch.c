#include "tracer/patch.h"

#include "tracer/code.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    ARENA_BYTES = 2 * PAGE_BYTES,
    MAX_ARENAS = 6,
    MAX_CHANGES = 128,
    // Changes this close share one pair of mprotect calls.
    WINDOW_GAP_BYTES = 256 << 10,
};

// Stubs near the code that they serve. An arena is writable until the commit, and then executable.
struct arena {
    uint8_t *start, *next;
};

struct change {
    uint8_t *place;
    uint8_t bytes[sizeof(uint64_t)];
    uint32_t size;
    int protection;
    const ElfW(Phdr) * segment;
};

struct window {
    uintptr_t start, end;
    int protection;
};

static _Atomic pid_t locking_process;
static struct arena arenas[MAX_ARENAS];
static struct change changes[MAX_CHANGES]; // By address.
static size_t arena_count, change_count;

// A mutex could stay locked for good in the child of a fork. This lock names its holder's process.
void patch_lock() {
    const pid_t self = getpid();
    while (atomic_exchange(&locking_process, self) == self)
        nanosleep(&(struct timespec){.tv_nsec = 20000}, nullptr);
}

void patch_unlock() {
    locking_process = 0;
}

static bool within_reach(const void *a, const void *b) {
    return (uintptr_t)a - (uintptr_t)b + CODE_REACH < 2 * (uintptr_t)CODE_REACH;
}

// The kernel takes the hint if that place is free. Below comes first: above a program is its heap.
static uint8_t *map_near(const void *code) {
    for (uintptr_t distance = 1 << 20; distance < CODE_REACH; distance *= 2) {
        struct module module;
        const uintptr_t lowest = module_of(code, &module) && module.bias ? module.bias : 4 << 20;
        void *hint =
            (void *)(lowest > distance ? lowest - distance : (uintptr_t)code + CODE_REACH / 2);
        void *start =
            mmap(hint, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED)
            return nullptr;
        if (within_reach(start, code))
            return start;
        munmap(start, ARENA_BYTES);
    }
    return nullptr;
}

static struct arena *arena_near(const void *code) {
    for (struct arena *arena = arenas; arena < arenas + arena_count; arena++) {
        if (within_reach(arena->start, code) &&
            arena->next + CODE_STUB_BYTES <= arena->start + ARENA_BYTES)
            return arena;
    }
    uint8_t *start = arena_count < MAX_ARENAS ? map_near(code) : nullptr;
    if (!start)
        return nullptr;
    arenas[arena_count] = (struct arena){start, start};
    return &arenas[arena_count++];
}

static void keep_stub(struct arena *arena, const uint8_t *end) {
    arena->next += (end - arena->next + 15) & ~15;
}

static int protection_of(const struct module *module, const ElfW(Phdr) * segment,
                         const void *place) {
    for (uint32_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *relro = &module->segments[i];
        const uintptr_t start = module->bias + relro->p_vaddr;
        const uintptr_t end = (start + relro->p_memsz) / PAGE_BYTES * PAGE_BYTES;
        if (relro->p_type == PT_GNU_RELRO && (uintptr_t)place >= start && (uintptr_t)place < end)
            return PROT_READ;
    }
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool queue_change(uint8_t *place, const void *bytes, uint32_t size) {
    struct module module;
    if (change_count == MAX_CHANGES || !module_of(place, &module) ||
        module_readable_bytes(&module, place) < sizeof(uint64_t))
        return false;
    size_t at = 0;
    while (at < change_count && changes[at].place + changes[at].size <= place)
        at++;
    if (at < change_count && changes[at].place < place + size)
        return false; // A linker can merge two functions that have the same code.
    memmove(&changes[at + 1], &changes[at], (change_count++ - at) * sizeof *changes);
    const ElfW(Phdr) *segment = module_segment(&module, place);
    changes[at] = (struct change){place, {}, size, protection_of(&module, segment, place), segment};
    memcpy(changes[at].bytes, bytes, size);
    return true;
}

// The stub is written up to `prologue`, and is entered at `entry`.
static bool finish_detour(const struct symbol *function, struct arena *arena, const uint8_t *entry,
                          uint8_t *prologue) {
    const uint8_t *end = code_move_prologue(prologue, function);
    uint8_t jump[CODE_PATCH_BYTES];
    code_encode_jump(jump, function->address, entry);
    if (!end || !queue_change(function->address, jump, sizeof jump))
        return false;
    keep_stub(arena, end);
    return true;
}

bool patch_detour_with(const struct symbol *function, void *hook, const void *context,
                       void **original) {
    struct arena *arena = function->address ? arena_near(function->address) : nullptr;
    if (!arena)
        return false;
    uint8_t *prologue = code_relay(arena->next, hook, context);
    if (!finish_detour(function, arena, arena->next, prologue))
        return false;
    *original = prologue;
    return true;
}

bool patch_detour(const struct symbol *function, void *hook, void **original) {
    return patch_detour_with(function, hook, nullptr, original);
}

bool patch_intercept(const struct symbol *function, const void *context) {
    struct arena *arena = function->address ? arena_near(function->address) : nullptr;
    if (!arena)
        return false;
    uint8_t *entry;
    uint8_t *prologue = code_intercept(arena->next, context, &entry);
    return finish_detour(function, arena, entry, prologue);
}

bool patch_call(uint8_t *place, void *hook, const void *context) {
    struct arena *arena = arena_near(place);
    if (!arena)
        return false;
    uint8_t call[CODE_PATCH_BYTES];
    code_encode_call(call, place, arena->next);
    keep_stub(arena, code_relay(arena->next, hook, context));
    return queue_change(place, call, sizeof call);
}

bool patch_pointer(void **slot, void *value) {
    return queue_change((uint8_t *)slot, &value, sizeof value);
}

static size_t plan_windows(struct window *windows) {
    size_t count = 0;
    for (const struct change *change = changes; change < changes + change_count; change++) {
        const uintptr_t start = (uintptr_t)change->place / PAGE_BYTES * PAGE_BYTES;
        if (!count || change->segment != change[-1].segment ||
            change->protection != change[-1].protection ||
            start > windows[count - 1].end + WINDOW_GAP_BYTES)
            windows[count++] = (struct window){.start = start, .protection = change->protection};
        windows[count - 1].end = (uintptr_t)change->place + sizeof(uint64_t);
    }
    return count;
}

static bool protect(const struct window *window, int extra) {
    return mprotect((void *)window->start, window->end - window->start,
                    window->protection | extra) == 0;
}

// One store, so that a thread about to run this code sees all of the change or none of it.
static void apply(const struct change *change) {
    typedef uint64_t unaligned_word [[gnu::aligned(1), gnu::may_alias]];
    volatile unaligned_word *place = (volatile void *)change->place;
    uint64_t word = *place;
    memcpy(&word, change->bytes, change->size);
    *place = word;
}

bool patch_commit() {
    bool allowed = true;
    for (size_t i = 0; allowed && i < arena_count; i++)
        allowed = mprotect(arenas[i].start, ARENA_BYTES, PROT_READ | PROT_EXEC) == 0;
    struct window windows[MAX_CHANGES];
    const size_t window_count = plan_windows(windows);
    size_t opened = 0;
    // They stay executable, because other threads may be running in them.
    while (allowed && opened < window_count)
        allowed = protect(&windows[opened++], PROT_WRITE);
    for (size_t i = 0; allowed && i < change_count; i++)
        apply(&changes[i]);
    while (opened)
        protect(&windows[--opened], 0);
    if (allowed)
        arena_count = 0; // In use from now on.
    patch_abandon();
    return allowed;
}

void patch_abandon() {
    while (arena_count)
        munmap(arenas[--arena_count].start, ARENA_BYTES);
    change_count = 0;
}
