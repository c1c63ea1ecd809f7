#include "collector/lttng/ctf_reader.h"

#include "common/interruption.h"
#include "schemas/tracepoints.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_value, bt_value_put_ref)
#define QUIET BT_LOGGING_LEVEL_NONE

enum { BATCHES_PER_UPDATE = 1024 };

struct reader {
    const bt_plugin *ctf, *utilities;
    const bt_component_class_source *source_class;
    GHashTable *groups; // From a trace's UUID to the folders that hold its parts: an array value.
    int trace_count;

    ctf_handler handler;
    void *context;
    struct progress *progress;
    int64_t begin_ns, end_ns;
    uint64_t batches;
    struct error *err;
    bool handler_failed;
};

// The first cause is the deepest. What follows its colon is a list of addresses.
static int library_failure(const char *what, struct error *err) {
    const bt_error *error = bt_current_thread_take_error();
    const char *cause = error && bt_error_get_cause_count(error)
                            ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0))
                            : "no reason given";
    error_set(err, "%s (Babeltrace: %.*s)", what, (int)strcspn(cause, ":\n"), cause);
    if (error)
        bt_error_release(error);
    return -1;
}

static bt_value *query(const struct reader *reader, const char *object, const bt_value *params) {
    bt_query_executor *executor = bt_query_executor_create(
        bt_component_class_source_as_component_class_const(reader->source_class), object, params);
    const bt_value *result = nullptr;
    bt_query_executor_set_logging_level(executor, QUIET);
    const bool answered =
        bt_query_executor_query(executor, &result) == BT_QUERY_EXECUTOR_QUERY_STATUS_OK;
    bt_query_executor_put_ref(executor);
    return answered ? (bt_value *)result : nullptr;
}

static const bt_value *entry(const bt_value *map, const char *key) {
    return map && bt_value_is_map(map) ? bt_value_map_borrow_entry_value_const(map, key) : nullptr;
}

static const char *text_entry(const bt_value *map, const char *key, const char *otherwise) {
    const bt_value *value = entry(map, key);
    return value && bt_value_is_string(value) ? bt_value_string_get(value) : otherwise;
}

static int add_trace(struct reader *reader, const char *folder, struct error *err) {
    g_autoptr(bt_value) params = bt_value_map_create();
    bt_value_map_insert_string_entry(params, "path", folder);
    bt_value_map_insert_string_entry(params, "input", folder);
    bt_value_map_insert_string_entry(params, "type", "directory");
    g_autoptr(bt_value) metadata = query(reader, "metadata-info", params);
    g_autofree char *damaged =
        g_strdup_printf("%s/metadata is truncated, unreadable or not CTF", folder);
    if (!metadata)
        return library_failure(damaged, err);
    reader->trace_count++;
    if (!strstr(text_entry(metadata, "text", ""), "\"" TRACEPOINT_PREFIX))
        return 0;
    g_autoptr(bt_value) support = query(reader, "babeltrace.support-info", params);
    if (!support)
        return library_failure(damaged, err);
    const char *group = text_entry(support, "group", folder);
    if (!g_hash_table_contains(reader->groups, group))
        g_hash_table_insert(reader->groups, g_strdup(group), bt_value_array_create());
    bt_value_array_append_string_element(g_hash_table_lookup(reader->groups, group), folder);
    return 0;
}

static int find_traces(struct reader *reader, const char *folder, struct error *err) {
    g_autofree char *metadata = g_build_filename(folder, "metadata", nullptr);
    if (g_file_test(metadata, G_FILE_TEST_IS_REGULAR))
        return add_trace(reader, folder, err);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    if (!listing)
        return error_set(err, "cannot list %s: %s", folder, strerror(errno));
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        if (g_file_test(path, G_FILE_TEST_IS_DIR) && !g_file_test(path, G_FILE_TEST_IS_SYMLINK) &&
            find_traces(reader, path, err) < 0)
            return -1;
    }
    return check_interruption(err);
}

static const bt_value *element(const bt_value *array, uint64_t index) {
    return array && bt_value_is_array(array) && index < bt_value_array_get_length(array)
               ? bt_value_array_borrow_element_by_index_const(array, index)
               : nullptr;
}

// Only the progress bar needs it.
static void widen_time_range(struct reader *reader, const bt_value *params) {
    g_autoptr(bt_value) traces = query(reader, "babeltrace.trace-infos", params);
    bt_current_thread_clear_error();
    const bt_value *streams = entry(element(traces, 0), "stream-infos");
    for (uint64_t i = 0; element(streams, i); i++) {
        const bt_value *range = entry(element(streams, i), "range-ns");
        if (!entry(range, "begin") || !entry(range, "end"))
            continue;
        reader->begin_ns =
            MIN(reader->begin_ns, bt_value_integer_signed_get(entry(range, "begin")));
        reader->end_ns = MAX(reader->end_ns, bt_value_integer_signed_get(entry(range, "end")));
    }
}

static void show_progress(struct reader *reader, const bt_message *message) {
    int64_t now_ns;
    if (reader->end_ns > reader->begin_ns &&
        bt_message_get_type(message) == BT_MESSAGE_TYPE_EVENT &&
        bt_message_event_borrow_stream_class_default_clock_class_const(message) &&
        bt_clock_snapshot_get_ns_from_origin(
            bt_message_event_borrow_default_clock_snapshot_const(message), &now_ns) == 0)
        progress_update(reader->progress, (uint64_t)now_ns - (uint64_t)reader->begin_ns,
                        (uint64_t)reader->end_ns - (uint64_t)reader->begin_ns);
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *data) {
    struct reader *reader = data;
    bt_message_array_const messages;
    uint64_t count;
    const bt_message_iterator_next_status status =
        bt_message_iterator_next(iterator, &messages, &count);
    if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK) // The two enumerations share their values.
        return (bt_graph_simple_sink_component_consume_func_status)status;
    if (count && ++reader->batches % BATCHES_PER_UPDATE == 0) {
        show_progress(reader, messages[0]);
        reader->handler_failed = check_interruption(reader->err) < 0;
    }
    for (uint64_t i = 0; i < count; i++) {
        if (!reader->handler_failed)
            reader->handler_failed = reader->handler(reader->context, messages[i], reader->err) < 0;
        bt_message_put_ref(messages[i]);
    }
    return reader->handler_failed ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR
                                  : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bool add_source(struct reader *reader, bt_graph *graph, const bt_component_filter *muxer,
                       const char *name, bt_value *folders) {
    g_autoptr(bt_value) params = bt_value_map_create();
    bt_value_map_insert_entry(params, "inputs", folders);
    const bt_component_source *source;
    if (bt_graph_add_source_component(graph, reader->source_class, name, params, QUIET, &source))
        return false;
    if (progress_can_show(reader->progress))
        widen_time_range(reader, params);
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++) {
        // The muxer always keeps one port free, its last.
        const uint64_t free_port = bt_component_filter_get_input_port_count(muxer) - 1;
        if (bt_graph_connect_ports(
                graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                bt_component_filter_borrow_input_port_by_index_const(muxer, free_port), nullptr))
            return false;
    }
    return true;
}

static bool run_graph(struct reader *reader, bt_graph *graph) {
    const bt_component_filter *muxer;
    const bt_component_sink *sink;
    if (bt_graph_add_filter_component(
            graph,
            bt_plugin_borrow_filter_component_class_by_name_const(reader->utilities, "muxer"),
            "muxer", nullptr, QUIET, &muxer) ||
        bt_graph_add_simple_sink_component(graph, "sink", nullptr, consume, nullptr, reader,
                                           &sink) ||
        bt_graph_connect_ports(
            graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
            bt_component_sink_borrow_input_port_by_index_const(sink, 0), nullptr))
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, reader->groups);
    for (void *name, *folders; g_hash_table_iter_next(&each, &name, &folders);) {
        if (!add_source(reader, graph, muxer, name, folders))
            return false;
    }
    return bt_graph_run(graph) == BT_GRAPH_RUN_STATUS_OK;
}

static int read_traces(struct reader *reader, const char *folder, struct error *err) {
    if (bt_plugin_find("ctf", true, false, true, true, false, &reader->ctf) ||
        bt_plugin_find("utils", true, false, true, true, false, &reader->utilities))
        return error_set(err, "Babeltrace 2's plugins ctf and utils are not installed");
    reader->source_class = bt_plugin_borrow_source_component_class_by_name_const(reader->ctf, "fs");
    if (find_traces(reader, folder, err) < 0)
        return -1;
    if (!g_hash_table_size(reader->groups))
        return 0;
    bt_graph *graph = bt_graph_create(0);
    const bool finished = run_graph(reader, graph);
    if (!finished && !reader->handler_failed)
        library_failure("its CTF data is truncated or damaged", err);
    bt_current_thread_clear_error();
    bt_graph_put_ref(graph);
    return finished ? 0 : -1;
}

static void release_value(void *value) {
    bt_value_put_ref(value);
}

int read_ctf(const char *folder, ctf_handler handler, void *context, struct progress *progress,
             struct error *err) {
    struct reader reader = {
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_value),
        .handler = handler,
        .context = context,
        .progress = progress,
        .begin_ns = INT64_MAX,
        .err = err};
    bt_logging_set_global_level(QUIET);
    const int rc = read_traces(&reader, folder, err);
    g_hash_table_unref(reader.groups);
    bt_plugin_put_ref(reader.ctf);
    bt_plugin_put_ref(reader.utilities);
    return rc < 0 ? -1 : reader.trace_count;
}
