#include "collector/import/chrome.h"

#include "collector/import/chrome_loop.h"
#include "common/interruption.h"
#include "common/units.h"
#include "schemas/event.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { READ_BYTES = 256 << 10, MAX_VALUE_BYTES = 256 << 20, MAX_SPAN_HOURS = 24 };

static int read_failure(gzFile file, struct error *err) {
    int code;
    gzerror(file, &code);
    if (code == Z_OK)
        return 0;
    return error_set(err, "%s",
                     code == Z_ERRNO       ? strerror(errno)
                     : code == Z_BUF_ERROR ? "it is truncated: its gzip data stops short"
                                           : "its gzip data is damaged");
}

static int read_json(gzFile file, uint64_t file_bytes, struct chrome_json *json,
                     struct progress *progress, struct error *err) {
    g_autofree void *buffer = nullptr;
    for (;;) {
        // The parser goes over an unfinished value again with each piece, so pieces grow with it.
        const size_t wanted = MAX(READ_BYTES, chrome_json_unfinished_bytes(json));
        if (wanted >= MAX_VALUE_BYTES)
            return error_set(err, "it holds a single value of 256 MiB or more");
        buffer = g_realloc(buffer, wanted);
        const int size = gzread(file, buffer, (unsigned)wanted);
        if (check_interruption(err) < 0)
            return -1;
        if (size <= 0)
            return read_failure(file, err) < 0 ? -1 : chrome_json_finish(json, err);
        if (chrome_json_feed(json, buffer, (size_t)size, err) < 0)
            return -1;
        progress_update(progress, (uint64_t)gzoffset(file), file_bytes);
    }
}

// DevTools saves when the recording began. Chrome itself saves a time near it, in whole seconds.
static uint64_t start_unix_ns(const struct chrome_json *json) {
    g_autoptr(GDateTime) time =
        g_date_time_new_from_iso8601(chrome_json_metadata(json, TEXT_START_TIME), nullptr);
    struct tm parts = {};
    const int64_t seconds =
        time ? g_date_time_to_unix(time)
        : strptime(chrome_json_metadata(json, TEXT_CAPTURE_TIME), "%Y-%m-%d %T", &parts)
            ? timegm(&parts)
            : 0;
    return seconds > 0 && seconds < UINT32_MAX ? (uint64_t)seconds * NS_PER_S : 0;
}

static char *runtime_name(const struct chrome_json *json) {
    const char *product = strstr(chrome_json_metadata(json, TEXT_BROWSER), "Chrome/");
    const char *version = product ? product + strlen("Chrome/") : "";
    return g_strchomp(g_strdup_printf("chrome %.*s", (int)strspn(version, "0123456789"), version));
}

static int check_contents(const struct chrome_trace *trace, struct error *err) {
    if (!trace->event_count)
        return error_set(err, "it is empty, or not a Chrome trace: it has no trace events");
    if (!trace->threads->len)
        return error_set(err,
                         "none of its %s trace events is from a page's event loop.\n"
                         "Record in DevTools' Performance panel, or with the categories "
                         "devtools.timeline and disabled-by-default-devtools.timeline.",
                         format_count(trace->event_count).text);
    if (trace->end_ns - trace->start_ns > NS_PER_S * 3600 * MAX_SPAN_HOURS)
        return error_set(err, "its events span more than the limit of %d hours", MAX_SPAN_HOURS);
    return 0;
}

static int store_trace(struct chrome_trace *trace, const struct chrome_json *json,
                       const struct import_options *options, struct error *err) {
    chrome_trace_settle(trace);
    if (check_contents(trace, err) < 0)
        return -1;
    g_autofree char *runtime = runtime_name(json);
    struct page_player player = {nullptr, trace, runtime, options->progress};
    struct store_options store = {options->output,
                                  "chrome",
                                  trace->start_ns >> TICK_SHIFT << TICK_SHIFT,
                                  start_unix_ns(json),
                                  options->stall_threshold_ns,
                                  options->max_bytes};
    for (guint i = 0; i < trace->threads->len; i++) {
        const struct page_thread *thread = trace->threads->pdata[i];
        player.slice_count += thread->slices->len;
        store.profiled |= thread->profiles->len > 0;
    }
    if (options->progress)
        options->progress->label = "Storing";
    if (!(player.store = store_open(&store, err)))
        return -1;
    for (guint i = 0; i < trace->threads->len; i++) {
        if (play_page_thread(&player, trace->threads->pdata[i], err) < 0) {
            store_abandon(player.store);
            return -1;
        }
    }
    return store_close(player.store, err);
}

int import_chrome_file(int fd, const struct import_options *options, struct error *err) {
    struct stat status;
    const uint64_t file_bytes = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    gzFile file = gzdopen(fd, "rb");
    if (!file)
        return error_set(err, "%s", strerror(errno));
    struct chrome_trace *trace = chrome_trace_open();
    struct chrome_json *json = chrome_json_open(chrome_trace_add, trace);
    int rc = read_json(file, file_bytes, json, options->progress, err);
    gzclose(file);
    if (rc == 0)
        rc = store_trace(trace, json, options, err);
    chrome_json_close(json);
    chrome_trace_close(trace);
    return rc;
}

int import_chrome_json(const void *bytes, size_t size, const struct import_options *options,
                       struct error *err) {
    struct chrome_trace *trace = chrome_trace_open();
    struct chrome_json *json = chrome_json_open(chrome_trace_add, trace);
    const bool failed = chrome_json_feed(json, bytes, size, err) < 0 ||
                        chrome_json_finish(json, err) < 0 ||
                        store_trace(trace, json, options, err) < 0;
    chrome_json_close(json);
    chrome_trace_close(trace);
    return failed ? -1 : 0;
}
