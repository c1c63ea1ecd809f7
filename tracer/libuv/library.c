#include "tracer/libuv/library.h"

#include "tracer/libuv/poll.h"
#include "tracer/libuv/pool.h"
#include "tracer/libuv/registrations.h"
#include "tracer/libuv/run.h"
#include "tracer/patch.h"
#include "tracer/settings.h"

#include <stdio.h>
#include <string.h>

enum { MAX_LIBRARIES = 64 };
enum { SYMBOL_RUN, SYMBOL_VERSION, SYMBOL_SPAWN, SYMBOL_FILENO, OWN_SYMBOLS };

static struct library libraries[MAX_LIBRARIES];
static _Atomic uint32_t library_count;
static thread_local const struct library *preferred;

static void note_gap(struct library *library, const char *feature, const char *reason) {
    struct library_gap *gap = library->gaps;
    while (gap->feature)
        gap++;
    *gap = (struct library_gap){feature, reason};
}

static const char *queue_patches(struct library *library, const struct module *module,
                                 const struct symbol *symbols) {
    if (!patch_detour_with(&symbols[SYMBOL_RUN], run_hook, library, (void **)&library->run))
        return "uv_run could not be hooked in its libuv";
    if (settings()->infer_phases || !poll_hook_calls(library, module, &symbols[SYMBOL_RUN]))
        note_gap(library, "phases",
                 "this libuv's poll is inlined, so phases are inferred, and a pending callback "
                 "straight after poll counts as poll");
    if (!pool_hook_functions(library, module, symbols + OWN_SYMBOLS))
        note_gap(library, "pool",
                 "this libuv's pool functions were not found, so file and DNS jobs have no waiting "
                 "time");
    if (!registrations_hook(library, symbols + OWN_SYMBOLS, &symbols[SYMBOL_SPAWN]))
        note_gap(library, "callbacks",
                 "some of this libuv's functions could not be hooked, so their callbacks are not "
                 "traced");
    return nullptr;
}

// The least version that has the functions that the module has; 0 if that is below 1.44.
static uint32_t least_version(const struct module *module) {
    struct symbol added[] = {{"uv_metrics_info"}, {"uv_available_parallelism"}};
    module_find_private(module, added, sizeof added / sizeof *added);
    return added[0].address ? LIBUV_VERSION(45, 0) : added[1].address ? LIBUV_VERSION(44, 2) : 0;
}

struct library *library_prepare(const struct module *module, const char **refusal) {
    struct symbol symbols[OWN_SYMBOLS + REGISTRATION_COUNT] = {
        {"uv_run"}, {"uv_version"}, {"uv_spawn"}, {"uv_fileno"}};
    const size_t count = sizeof symbols / sizeof *symbols;
    module_find_exported(module, symbols, 1);
    const bool exported = symbols[SYMBOL_RUN].address;
    if (!exported)
        module_find_private(module, symbols, 1);
    if (!symbols[SYMBOL_RUN].address)
        return nullptr;
    registrations_name(symbols + OWN_SYMBOLS);
    (exported ? module_find_exported : module_find_private)(module, symbols, count);

    // A static link leaves uv_version out unless the program calls it.
    unsigned (*version_of)() = symbols[SYMBOL_VERSION].address;
    const uint32_t version = version_of ? version_of() : least_version(module);
    if (version < LIBUV_VERSION(44, 0) || version >> 16 != 1) {
        *refusal = "its libuv is older than 1.44, or is not version 1";
        return nullptr;
    }
    if (library_count == MAX_LIBRARIES) {
        *refusal = "it has loaded libuv more than 64 times";
        return nullptr;
    }
    struct library *library = &libraries[library_count];
    *library = (struct library){.version = version,
                                .version_is_exact = version_of,
                                .fileno = symbols[SYMBOL_FILENO].address,
                                .run_entry = symbols[SYMBOL_RUN].address};
    *refusal = queue_patches(library, module, symbols);
    return *refusal ? nullptr : library;
}

const struct library *library_adopt(struct library *library) {
    memcpy(&library->hooked_bytes, library->run_entry, sizeof library->hooked_bytes);
    library_count++;
    return library;
}

const struct library *library_hooked_in(const struct module *module) {
    for (const struct library *library = libraries; library < libraries + library_count;
         library++) {
        if (module_readable_bytes(module, library->run_entry) >= sizeof library->hooked_bytes &&
            memcmp(library->run_entry, &library->hooked_bytes, sizeof library->hooked_bytes) == 0)
            return library;
    }
    return nullptr;
}

void library_prefer(const struct library *library) {
    preferred = library;
}

void library_describe(struct ring_identity *identity) {
    const struct library *library = preferred ? preferred : &libraries[library_count - 1];
    const uint32_t version = library->version;
    identity->phase_order = version < LIBUV_VERSION(45, 0) ? ORDER_TIMERS_FIRST : ORDER_TIMERS_LAST;
    if (library->version_is_exact)
        snprintf(identity->libuv, sizeof identity->libuv, "1.%u.%u", version >> 8 & 0xff,
                 version & 0xff);
}
