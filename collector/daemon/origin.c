#include "collector/daemon/origin.h"

#include "collector/ring_reader.h"
#include "common/units.h"
#include "schemas/fold.h"

void choose_origin(const struct rings_folder *folder, struct store_options *options) {
    const uint64_t now_ns = ticks_to_ns(ns_to_ticks(monotonic_ns()));
    const uint64_t unix_ns = (uint64_t)g_get_real_time() * NS_PER_US;
    options->origin_ns = now_ns;
    g_autoptr(GPtrArray) names = rings_folder_list(folder);
    for (guint i = 0; i < names->len; i++) {
        struct ring_file file;
        if (!g_str_has_suffix(names->pdata[i], RING_SUFFIX) ||
            ring_file_open(&file, folder->fd, names->pdata[i]) != 0)
            continue;
        const uint64_t earliest_ns = ring_earliest_ns(&file);
        options->origin_ns = MIN(options->origin_ns, earliest_ns);
        ring_file_close(&file);
    }
    options->start_unix_ns = unix_ns - (now_ns - options->origin_ns);
}
