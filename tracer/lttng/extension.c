// With UVTRACE_LTTNG=1, loads the tracepoint provider and shows it each thread's events.
#include "tracer/extension.h"

#include "schemas/tracepoints.h"
#include "tracer/lttng/descriptors.h"
#include "tracer/lttng/provider.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct provider *provider;
static bool wanted;
static char refusal[sizeof((struct ring_degraded){}).reason];
static atomic_flag refusal_told = ATOMIC_FLAG_INIT;

static const char *const guards[] = {"liblttng-ust-fd.so", "liblttng-ust-fork.so"};
enum { GUARD_COUNT = sizeof guards / sizeof *guards };

// A library that comes after libc interposes nothing.
static int note_guard(struct dl_phdr_info *library, size_t, void *found) {
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    for (size_t i = 0; i < GUARD_COUNT; i++)
        ((bool *)found)[i] |= strncmp(name, guards[i], strlen(guards[i])) == 0;
    return strncmp(name, "libc.so", strlen("libc.so")) == 0;
}

static bool guards_are_preloaded() {
    bool found[GUARD_COUNT] = {};
    dl_iterate_phdr(note_guard, found);
    if (!found[0] || !found[1])
        snprintf(refusal, sizeof refusal,
                 "add %s.1%s to LD_PRELOAD; otherwise LTTng can hang a child, or write into the "
                 "program's files",
                 guards[found[0]], !found[0] && !found[1] ? " and liblttng-ust-fork.so.1" : "");
    return !*refusal;
}

// Before main, because a daemon closes its descriptors long before it runs a loop, and because the
// shim's own path may be relative to a folder that the program then leaves.
static char provider_path[PATH_MAX + sizeof PROVIDER_NAME];

static void find_provider() {
    struct module shim;
    if (!module_of(&provider, &shim) || !realpath(shim.path, provider_path))
        strcpy(provider_path, "/"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    memcpy(strrchr(provider_path, '/') + 1, PROVIDER_NAME, sizeof PROVIDER_NAME);
}

[[gnu::constructor]] static void prepare() {
    const char *value = getenv(LTTNG_SWITCH_VARIABLE);
    wanted = value && strcmp(value, "1") == 0;
    if (!wanted || !guards_are_preloaded())
        return;
    const int saved_errno = errno;
    find_provider();
    if (!guard_lttng_descriptors())
        snprintf(refusal, sizeof refusal,
                 "close_range() cannot be kept from closing LTTng's descriptors");
    errno = saved_errno;
}

static void load_provider(const struct module *) {
    if (!wanted || *refusal)
        return;
    void *library = dlopen(provider_path, RTLD_NOW | RTLD_LOCAL);
    const struct provider *found = library ? dlsym(library, PROVIDER_SYMBOL) : nullptr;
    if (!found)
        snprintf(refusal, sizeof refusal, "cannot load %s", dlerror());
    else if (found->ring_magic != RING_MAGIC ||
             found->ring_header_bytes != sizeof(struct ring_header))
        snprintf(refusal, sizeof refusal, PROVIDER_NAME " is from another version of uvtrace");
    else
        provider = found;
}

// The user asked for LTTng, and with no collector there is no report in which to say why not.
static void tell_refusal() {
    struct pollfd out = {STDERR_FILENO, POLLOUT};
    if (collector_listens() || atomic_flag_test_and_set(&refusal_told))
        return;
    if (poll(&out, 1, 0) == 1 && out.revents == POLLOUT) // Neither waits nor raises SIGPIPE.
        dprintf(STDERR_FILENO, "uvtrace: no events go to LTTng: %s\n", refusal);
}

static void start_thread(struct thread *thread) {
    if (provider) {
        provider->thread_started(thread);
        thread->tap = provider->tap;
    } else if (*refusal) {
        thread_degrade(thread, "lttng", refusal);
        tell_refusal();
    }
}

static const struct extension lttng = {.install = load_provider, .thread_started = start_thread};
REGISTER_EXTENSION(lttng);
