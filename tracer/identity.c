#include "tracer/identity.h"

#include "schemas/time_namespace.h"
#include "tracer/node/describe.h"
#include "tracer/settings.h"
#include "tracer/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { START_TIME_FIELD = 22 };

static uint64_t read_start_time() {
    char status[512];
    read_small_file("/proc/self/stat", status, sizeof status);
    const char *field = strrchr(status, ')'); // The name, field 2, may hold anything.
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, nullptr, 10) : 0;
}

static void read_program(char *program, size_t size) {
    char path[1024];
    const ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);
    path[length < 0 ? 0 : length] = '\0';
    const char *slash = strrchr(path, '/');
    copy_text(program, size, slash ? slash + 1 : "unknown");
}

void identity_read(struct ring_identity *identity) {
    const uint64_t monotonic_ns = read_clock_ns(CLOCK_MONOTONIC);
    const uint64_t wall_ns = read_clock_ns(CLOCK_REALTIME);
    char offsets[64];
    read_small_file(CLOCK_OFFSETS_PATH, offsets, sizeof offsets);
    struct stat namespace;
    *identity = (struct ring_identity){
        .pid = getpid(),
        .parent_pid = getppid(),
        .features_off = settings()->features_off,
        .pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0,
        .process_start_clock_ticks = read_start_time(),
        .wall_minus_monotonic_ns = wall_ns - monotonic_ns,
        .clock_offset_ns = clock_offset_ns(offsets),
    };
    // Early in a boot there is no randomness yet, and the key only has to be different.
    if (getrandom(&identity->process_key, sizeof identity->process_key, GRND_NONBLOCK) < 0)
        identity->process_key = wall_ns ^ (uint64_t)identity->pid << 40;
    read_program(identity->program, sizeof identity->program);
    node_describe(identity);
}
