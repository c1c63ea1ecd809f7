#include "collector/daemon/recover.h"

#include "collector/daemon/origin.h"
#include "collector/traced_thread.h"
#include "common/units.h"

#include <errno.h>

// Returns how many rings could be read.
static size_t read_rings(const struct rings_folder *folder, struct store *store) {
    struct tracing *tracing = g_new0(struct tracing, 1);
    tracing->store = store;
    tracing->site_names = site_names_open(store);
    tracing->unseen = true;
    size_t count = 0;
    g_autoptr(GPtrArray) names = rings_folder_list(folder);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        struct ring_file file;
        if (!g_str_has_suffix(name, RING_SUFFIX))
            continue;
        const int failure = ring_file_open(&file, folder->fd, name);
        if (failure == EINVAL)
            store_notice(store, "%s is damaged, or from another version of uvtrace.", name);
        if (failure)
            continue;
        struct traced_thread *thread = traced_thread_open(tracing, &file, name, false);
        traced_thread_close(thread, monotonic_ns());
        count++;
    }
    site_names_close(tracing->site_names);
    g_free(tracing);
    return count;
}

static int recover_folder(const struct rings_folder *folder, struct store_options *options,
                          struct error *err) {
    choose_origin(folder, options);
    struct store *store = store_open(options, err);
    if (!store)
        return -1;
    if (read_rings(folder, store))
        return store_close(store, err);
    store_abandon(store);
    return error_set(err,
                     "there is nothing to recover: %s holds no ring that can be read.\nA program "
                     "leaves one only if it is killed or crashes, with no collector to take it.\n"
                     "Run this as the program's user, with the same $UVTRACE_DIR.",
                     folder->path);
}

int recover_trace(const char *path, uint64_t stall_threshold_ns, struct error *err) {
    struct store_options options = {
        .path = path, .source = "recover", .stall_threshold_ns = stall_threshold_ns};
    struct rings_folder folder;
    const int rc =
        rings_folder_open_shared(&folder, err) < 0 ? -1 : recover_folder(&folder, &options, err);
    rings_folder_close(&folder);
    return rc;
}
