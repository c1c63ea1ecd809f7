#include "collector/record.h"

#include "collector/collector.h"
#include "collector/untraceable.h"
#include "common/units.h"

struct recording {
    const struct record_options *options;
    struct rings_folder folder;
    struct launch *launch;
    struct store *store;
    bool has_loop;
    char *untraced_reason;
};

static struct launch *prepare_command(const struct launch_options *options, const char *rings_path,
                                      struct error *err) {
    g_autofree char *rings = g_strconcat("UVTRACE_DIR=", rings_path, nullptr);
    g_autoptr(GPtrArray) environment = g_ptr_array_new();
    for (const char *const *entry = options->environment; entry && *entry; entry++)
        g_ptr_array_add(environment, (void *)*entry);
    g_ptr_array_add(environment, rings);
    g_ptr_array_add(environment, nullptr);
    struct launch_options all = *options;
    all.environment = (const char *const *)environment->pdata;
    return launch_prepare(&all, err);
}

static struct store *open_trace(const struct record_options *options, struct error *err) {
    const struct store_options storing = {.path = options->path,
                                          .source = "record",
                                          .origin_ns = ticks_to_ns(ns_to_ticks(monotonic_ns())),
                                          .start_unix_ns = (uint64_t)g_get_real_time() * NS_PER_US,
                                          .stall_threshold_ns = options->stall_threshold_ns,
                                          .max_bytes = options->max_bytes,
                                          .profiled = options->profile,
                                          .live = true};
    return store_open(&storing, err);
}

static void attend(uv_poll_t *signals, int, int) {
    if (launch_attend(signals->data))
        uv_stop(signals->loop);
}

static void run_command(struct recording *recording, uv_loop_t *loop, struct collector *collector) {
    uv_poll_t signals = {.data = recording->launch};
    uv_poll_init(loop, &signals, launch_descriptor(recording->launch));
    uv_poll_start(&signals, UV_READABLE, attend);
    launch_start(recording->launch);
    uv_run(loop, UV_RUN_DEFAULT);
    collector_scan(collector);
    recording->has_loop = collector_threads_seen(collector) > 0;
    recording->untraced_reason = g_strdup(collector_untraced_reason(collector));
    collector_close(collector);
    uv_close((uv_handle_t *)&signals, nullptr);
    uv_run(loop, UV_RUN_DEFAULT);
}

static int collect_command(struct recording *recording, struct error *err) {
    uv_loop_t loop;
    const int failure = uv_loop_init(&loop);
    if (failure)
        return error_set(err, "cannot start an event loop: %s", uv_strerror(failure));
    const struct collector_options collecting = {.store = recording->store,
                                                 .folder = &recording->folder,
                                                 .profile = recording->options->profile,
                                                 .features_off =
                                                     recording->options->launch.features_off};
    struct collector *collector = collector_open(&loop, &collecting, err);
    const bool opened = collector != nullptr;
    if (opened)
        run_command(recording, &loop, collector);
    uv_loop_close(&loop);
    return opened ? 0 : -1;
}

static int record_into_trace(struct recording *recording, struct error *err) {
    recording->store = open_trace(recording->options, err);
    if (!recording->store)
        return -1;
    const int rc = collect_command(recording, err);
    if (recording->has_loop)
        return store_close(recording->store, err);
    store_abandon(recording->store);
    return rc;
}

int record_command(const struct record_options *options, struct record_result *result,
                   struct error *err) {
    struct recording recording = {.options = options};
    *result = (struct record_result){};
    fill_standard_streams();
    int rc = rings_folder_open_temporary(&recording.folder, err);
    if (rc == 0) {
        recording.launch = prepare_command(&options->launch, recording.folder.path, err);
        rc = recording.launch ? record_into_trace(&recording, err) : -1;
    }
    rings_folder_close(&recording.folder);
    launch_close(recording.launch, &result->launch);
    result->has_trace = recording.has_loop;
    if (rc == 0 && !recording.has_loop && !result->launch.remark.text[0])
        explain_no_loop(options->launch.command[0], recording.untraced_reason,
                        &result->launch.remark);
    g_free(recording.untraced_reason);
    return rc;
}
