#include "tracer/sites.h"

#include "tracer/node/v8_api.h"
#include "tracer/system.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct site sites[SITE_COUNT];
_Atomic uint16_t site_slots[SITE_SLOTS];
static _Atomic uint32_t site_count;

// Has no lock, which a fork could leave held. Two threads that race make two sites; both work.
void *thunk_for(void *function, enum callback_kind kind) {
    if (!function || is_thunk(function))
        return function;
    void *known = known_thunk(function, kind);
    if (known)
        return known;
    uint32_t site = site_count;
    while (site < SITE_COUNT && !atomic_compare_exchange_weak(&site_count, &site, site + 1))
        continue;
    if (site >= SITE_COUNT) {
        thread_degrade(this_thread, "callbacks",
                       "the program has over 512 callback functions, and the rest are not traced");
        return function;
    }
    sites[site].kind = kind;
    __atomic_store_n(&sites[site].function, function, __ATOMIC_RELEASE);
    for (uint32_t slot = site_hash(function);; slot = (slot + 1) % SITE_SLOTS) {
        uint16_t empty = 0;
        if (atomic_compare_exchange_strong(&site_slots[slot], &empty, (uint16_t)(site + 1)))
            return (void *)(code_thunks + (size_t)site * CODE_THUNK_BYTES);
    }
}

// False if the path does not fit.
static bool absolute_path(const struct module *module, char path[RING_PATH_BYTES]) {
    if (*module->path)
        return make_absolute(path, RING_PATH_BYTES, module->path);
    const ssize_t length = readlink("/proc/self/exe", path, RING_PATH_BYTES);
    if (length < 0 || length == RING_PATH_BYTES)
        return false;
    path[length] = '\0';
    return true;
}

static uint8_t publish_module(struct ring_header *ring, const struct module *module) {
    char path[RING_PATH_BYTES];
    uint8_t index = absolute_path(module, path) ? 0 : RING_MAX_MODULES;
    while (index < RING_MAX_MODULES && *ring->modules[index] &&
           strncmp(ring->modules[index], path, sizeof path) != 0)
        index++;
    if (index < RING_MAX_MODULES && !*ring->modules[index])
        copy_text(ring->modules[index], sizeof ring->modules[index], path);
    return index;
}

void sites_publish(struct thread *thread, uint32_t site) {
    const int host_errno = errno;
    struct ring_header *ring = thread->ring;
    struct module module = {};
    uint8_t index = RING_MAX_MODULES;
    for (uint32_t next = thread->sites_published; next <= site; next++) {
        // NULL only if another thread is making this site right now.
        const void *function = __atomic_load_n(&sites[next].function, __ATOMIC_ACQUIRE);
        if (!module_segment(&module, function)) {
            module = (struct module){};
            index = module_of(function, &module) ? publish_module(ring, &module) : RING_MAX_MODULES;
        }
        const enum callback_kind kind = sites[next].kind;
        const bool is_watcher =
            kind == CALLBACK_IDLE || kind == CALLBACK_PREPARE || kind == CALLBACK_CHECK;
        sites[next].is_brief =
            function && (is_watcher ? code_is_brief(&module, function, v8.set_idle)
                                    : kind == CALLBACK_ALLOC && v8.major &&
                                          module_segment(&v8.module, function));
        ring->sites[next] = (struct ring_site){(uint32_t)((uintptr_t)function - module.bias),
                                               (uint8_t)sites[next].kind, index};
    }
    thread->sites_published = site + 1;
    atomic_store_explicit(&ring->site_count, site + 1, memory_order_release);
    errno = host_errno;
}
