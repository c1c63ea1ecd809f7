#include "collector/daemon/daemon.h"

#include "collector/collector.h"
#include "collector/daemon/alerts.h"
#include "collector/daemon/metrics_server.h"
#include "collector/daemon/origin.h"
#include "collector/daemon/resume.h"
#include "collector/launch.h"

#include <signal.h>

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    const struct daemon_options *options;
    uv_loop_t loop;
    uv_signal_t signals[G_N_ELEMENTS(stop_signals)];
    struct outlet *messages;
    struct alert_targets targets;
    struct metrics_server *server;
    struct rings_folder folder;
    struct store *store;
    struct alerts *alerts;
    GHashTable *resumes;
    struct collector *collector;
    bool stopping, store_failing;
    char *untraced_reason; // The last one that was told.
};

static void on_stall(void *context, const struct loop_info *loop, const struct stall *stall,
                     enum stall_stage stage) {
    const struct daemon *daemon = context;
    // Such a stall has not ended: we only stop following it.
    if (!(daemon->stopping && stage == STALL_ENDED && stall->ongoing))
        alerts_take_stall(daemon->alerts, loop, stall, stage);
}

static void on_totals(void *context, const struct loop_info *loop, const struct totals *totals) {
    const struct daemon *daemon = context;
    if (daemon->server)
        metrics_add_totals(daemon->targets.metrics, service_of(loop), totals);
}

static void on_answer(void *context, const struct stall_question *question) {
    alerts_take_answer(((struct daemon *)context)->alerts, question);
}

static void tell_of_troubles(struct daemon *daemon) {
    struct error failure;
    const bool failing = store_is_failing(daemon->store, &failure);
    if (failing && !daemon->store_failing)
        outlet_say(daemon->messages, "%s. Alerts go on.", failure.text);
    if (!failing && daemon->store_failing)
        outlet_say(daemon->messages, "writing %s again", daemon->options->path);
    daemon->store_failing = failing;
    const char *reason = collector_untraced_reason(daemon->collector);
    if (g_strcmp0(reason, daemon->untraced_reason) != 0) {
        outlet_say(daemon->messages, "a program runs untraced: %s", reason);
        g_free(daemon->untraced_reason);
        daemon->untraced_reason = g_strdup(reason);
    }
}

// systemd empties a user's /dev/shm when the user logs out, and new programs then make a new
// folder.
static void keep_folder(struct daemon *daemon) {
    if (rings_folder_is_in_place(&daemon->folder))
        return;
    struct rings_folder fresh;
    struct error failure;
    if (rings_folder_open_shared(&fresh, &failure) < 0 || rings_folder_has_collector(&fresh) ||
        rings_folder_lock(&fresh, &failure) < 0) {
        rings_folder_close(&fresh);
        return;
    }
    rings_folder_close(&daemon->folder);
    daemon->folder = fresh;
    if (collector_rewatch(daemon->collector, &failure) < 0)
        outlet_say(daemon->messages, "%s", failure.text);
    outlet_say(daemon->messages, "%s was removed, and has been made again", fresh.path);
}

static void on_second(void *context) {
    struct daemon *daemon = context;
    alerts_hurry(daemon->alerts);
    tell_of_troubles(daemon);
    keep_folder(daemon);
    metrics_set(daemon->targets.metrics, OWN_STORE_FAILING, daemon->store_failing);
    metrics_set(daemon->targets.metrics, OWN_THREADS,
                collector_threads_followed(daemon->collector));
}

static void on_stop_signal(uv_signal_t *handle, int) {
    uv_stop(handle->loop);
}

static void handle_signals(struct daemon *daemon) {
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        struct sigaction inherited;
        sigaction(stop_signals[i], nullptr, &inherited);
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) // As under nohup.
            uv_signal_start(&daemon->signals[i], on_stop_signal, stop_signals[i]);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static int open_outputs(struct daemon *daemon, struct error *err) {
    const struct daemon_options *options = daemon->options;
    daemon->messages = outlet_open(options->messages_fd);
    daemon->targets = (struct alert_targets){
        .lines = outlet_open(options->alerts_fd),
        .hook =
            options->hook_command ? hook_open(options->hook_command, daemon->messages) : nullptr,
        .metrics = metrics_open()};
    if (!options->metrics_address)
        return 0;
    daemon->server = metrics_server_open(options->metrics_address, daemon->targets.metrics, err);
    return daemon->server ? 0 : -1;
}

static int open_trace(struct daemon *daemon, struct error *err) {
    struct store_options storing = {.path = daemon->options->path,
                                    .source = "collect",
                                    .stall_threshold_ns = daemon->options->stall_threshold_ns,
                                    .max_bytes = daemon->options->max_bytes,
                                    .continues = true,
                                    .live = true};
    choose_origin(&daemon->folder, &storing);
    daemon->store = store_open(&storing, err);
    if (!daemon->store)
        return -1;
    daemon->resumes = load_resumes(daemon->store, &daemon->folder);
    daemon->alerts = alerts_open(daemon->store, &daemon->targets);
    return 0;
}

static int collect_until_stopped(struct daemon *daemon, struct error *err) {
    const struct collector_options collecting = {.store = daemon->store,
                                                 .folder = &daemon->folder,
                                                 .features_off = daemon->options->features_off,
                                                 .only_near_stalls = true,
                                                 .resumes = daemon->resumes,
                                                 .observer = {daemon, on_stall, on_totals},
                                                 .on_answer = on_answer,
                                                 .on_second = on_second};
    daemon->collector = collector_open(&daemon->loop, &collecting, err);
    if (!daemon->collector)
        return -1;
    outlet_say(daemon->messages, "collecting from %s into %s%s%s", daemon->folder.path,
               daemon->options->path, daemon->server ? ", with metrics at " : "",
               daemon->server ? metrics_server_url(daemon->server) : "");
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    daemon->stopping = true;
    collector_close(daemon->collector);
    return 0;
}

// Stopping is what was asked for, so a trace that cannot be finished is told of and no failure.
static void close_all(struct daemon *daemon) {
    struct error failure;
    alerts_close(daemon->alerts);
    if (store_close(daemon->store, &failure) < 0)
        outlet_say(daemon->messages, "%s. It holds what was stored before that.", failure.text);
    rings_folder_close(&daemon->folder);
    metrics_server_close(daemon->server);
    hook_close(daemon->targets.hook);
    outlet_close(daemon->targets.lines);
    outlet_close(daemon->messages);
    metrics_close(daemon->targets.metrics);
    g_clear_pointer(&daemon->resumes, g_hash_table_unref);
    g_free(daemon->untraced_reason);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], nullptr);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
}

int daemon_run(const struct daemon_options *options, struct error *err) {
    struct daemon daemon = {.options = options};
    fill_standard_streams();
    const int failure = uv_loop_init(&daemon.loop);
    if (failure)
        return error_set(err, "cannot start an event loop: %s", uv_strerror(failure));
    handle_signals(&daemon);
    const bool worked = rings_folder_open_shared(&daemon.folder, err) == 0 &&
                        rings_folder_lock(&daemon.folder, err) == 0 &&
                        open_outputs(&daemon, err) == 0 && open_trace(&daemon, err) == 0 &&
                        collect_until_stopped(&daemon, err) == 0;
    close_all(&daemon);
    return worked ? 0 : -1;
}
