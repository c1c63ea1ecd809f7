#include "tracer/sampling/isolate.h"

// These offsets are part of V8's ABI: kIsolateFastCCallCallerFpOffset and its pc in v8-internal.h.
static void find_c_call_words(uintptr_t isolate, struct ring_isolate *found) {
    static const struct {
        uint16_t major, minor, fp, pc;
    } known[] = {{10, 2, 256, 264},
                 {11, 3, 232, 240},
                 {12, 4, 240, 248},
                 {13, 6, 296, 288},
                 {14, 6, 304, 296}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].major == v8.major && known[i].minor == v8.minor) {
            found->c_call_fp_at = isolate + known[i].fp;
            found->c_call_pc_at = isolate + known[i].pc;
        }
    }
}

struct ring_isolate describe_isolate(v8_isolate *isolate, const uintptr_t *exit_fp) {
    struct ring_isolate found = {.v8_major = v8.major, .v8_minor = v8.minor};
    void (*const code_range)(v8_isolate *, uint64_t *, uint64_t *) =
        v8_export("_ZN2v87Isolate12GetCodeRangeEPPvPm");
    void (*const builtins_range)(v8_isolate *, uint64_t *, uint64_t *) =
        v8_export("_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm");
    find_c_call_words((uintptr_t)isolate, &found);
    if (!code_range || !builtins_range || !found.c_call_fp_at)
        return found;
    code_range(isolate, &found.code_start, &found.code_size);
    builtins_range(isolate, &found.builtins_start, &found.builtins_size);
    found.exit_fp_at = (uintptr_t)exit_fp;
    return found;
}
