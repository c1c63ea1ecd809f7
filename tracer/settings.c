#include "tracer/settings.h"

#include "tracer/system.h"
#include "tracer/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint32_t parse_features(const char *list) {
    static const char *const names[] = {FEATURES(AS_NAME)};
    uint32_t features = 0;
    while (list && *(list += strspn(list, ", \t\r\n"))) {
        const size_t length = strcspn(list, ", \t\r\n");
        for (uint32_t feature = 0; feature < FEATURE_COUNT; feature++) {
            if (strlen(names[feature]) == length && memcmp(names[feature], list, length) == 0)
                features |= 1U << feature;
        }
        list += length;
    }
    return features;
}

// Absolute, because the program may change folder; with no last slash, which would follow a link.
static bool resolve_folder(char *folder, size_t size, const char *given) {
    size_t length = 0;
    if (*given != '/') {
        if (!getcwd(folder, size - 1))
            return false;
        length = strlen(folder);
        folder[length++] = '/';
    }
    if (length + strlen(given) >= size)
        return false;
    copy_text(folder + length, size - length, given);
    for (length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    return true;
}

const struct settings *settings() {
    static struct settings read;
    if (read.start_ticks)
        return &read;
    const int host_errno = errno;
    const char *folder = secure_getenv("UVTRACE_DIR");
    read.folder_too_long =
        folder && *folder && !resolve_folder(read.folder, sizeof read.folder, folder);
    read.features_off = parse_features(getenv("UVTRACE_WITHOUT"));
    read.infer_phases = getenv("UVTRACE_INFER_PHASES") != nullptr;
    read.start_ticks = clock_read_ticks();
    errno = host_errno;
    return &read;
}

// Another library's constructor may make a loop before this one runs, hence the lazy reading.
[[gnu::constructor]] static void read_settings() {
    settings();
}

bool feature_wanted(enum feature feature) {
    return !(settings()->features_off >> feature & 1);
}
