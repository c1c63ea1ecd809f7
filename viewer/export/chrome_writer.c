#include "viewer/export/chrome_writer.h"

#include "common/units.h"

#include <string.h>

// Readers add a slice's start and length as doubles, in microseconds, and DevTools drops a slice
// that then sticks out of its parent. Eighths are the finest steps that are exact both as doubles
// and as whole nanoseconds.
enum { TIME_STEP_NS = 125, FLUSH_BYTES = 256 << 10, LONGEST_NUMBER = 24 };

static inline void put_bytes(GString *text, const char *bytes, size_t length) {
    if (text->len + length >= text->allocated_len) {
        g_string_append_len(text, bytes, (gssize)length);
        return;
    }
    memcpy(text->str + text->len, bytes, length);
    text->len += length;
}

static inline void put(struct chrome_writer *writer, const char *text) {
    put_bytes(writer->text, text, strlen(text));
}

static void put_number(struct chrome_writer *writer, uint64_t number) {
    char digits[LONGEST_NUMBER], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    put_bytes(writer->text, start, (size_t)(end - start));
}

static void put_time(struct chrome_writer *writer, uint64_t steps) {
    static const char *const eighths[] = {"", ".125", ".25", ".375", ".5", ".625", ".75", ".875"};
    put_number(writer, steps / G_N_ELEMENTS(eighths));
    put(writer, eighths[steps % G_N_ELEMENTS(eighths)]);
}

static void flush(struct chrome_writer *writer) {
    fwrite(writer->text->str, 1, writer->text->len, writer->exporter->out);
    g_string_truncate(writer->text, 0);
}

static void begin_event(struct chrome_writer *writer, struct track track, const char *quoted_name) {
    if (writer->text->len >= FLUSH_BYTES)
        flush(writer);
    if (writer->event_count++)
        put(writer, "}},\n");
    put(writer, "{\"name\":");
    put(writer, quoted_name);
    put(writer, ",\"pid\":");
    put_number(writer, (uint64_t)track.pid);
    put(writer, ",\"tid\":");
    put_number(writer, (uint64_t)track.tid);
    writer->has_arguments = false;
}

static void put_key(struct chrome_writer *writer, const char *key) {
    put(writer, writer->has_arguments ? ",\"" : "\"");
    put(writer, key);
    put(writer, "\":");
    writer->has_arguments = true;
}

void chrome_number(struct chrome_writer *writer, const char *key, uint64_t value) {
    put_key(writer, key);
    put_number(writer, value);
}

void chrome_text(struct chrome_writer *writer, const char *key, const char *text) {
    if (!text || !*text)
        return;
    g_autofree char *quoted = json_quote(text);
    put_key(writer, key);
    put(writer, quoted);
}

bool chrome_extent(const struct chrome_writer *writer, uint64_t start_ns, uint64_t end_ns,
                   struct extent *extent) {
    const bool is_inside = exporter_clip(writer->exporter, &start_ns, &end_ns);
    *extent = (struct extent){(start_ns + TIME_STEP_NS / 2) / TIME_STEP_NS,
                              (end_ns + TIME_STEP_NS / 2) / TIME_STEP_NS};
    return is_inside;
}

bool chrome_slice(struct chrome_writer *writer, struct track track, const char *category,
                  const char *quoted_name, uint64_t start_ns, uint64_t end_ns) {
    struct extent extent;
    if (!chrome_extent(writer, start_ns, end_ns, &extent))
        return false;
    begin_event(writer, track, quoted_name);
    put(writer, ",\"cat\":\"");
    put(writer, category);
    put(writer, "\",\"ph\":\"X\",\"ts\":");
    put_time(writer, extent.start_steps);
    put(writer, ",\"dur\":");
    put_time(writer, extent.end_steps - extent.start_steps);
    put(writer, ",\"args\":{");
    return true;
}

static void begin_metadata(struct chrome_writer *writer, struct track track, const char *name) {
    begin_event(writer, track, name);
    put(writer, ",\"cat\":\"__metadata\",\"ph\":\"M\",\"ts\":0,\"args\":{");
}

void chrome_name_process(struct chrome_writer *writer, int64_t pid, const char *name) {
    begin_metadata(writer, (struct track){pid, 0}, "\"process_name\"");
    chrome_text(writer, "name", name);
}

void chrome_name_track(struct chrome_writer *writer, struct track track, const char *name) {
    begin_metadata(writer, track, "\"thread_name\"");
    chrome_text(writer, "name", name);
}

struct chrome_writer chrome_writer_begin(struct exporter *exporter) {
    struct chrome_writer writer = {exporter, g_string_sized_new(2 * FLUSH_BYTES)};
    put(&writer, "{\"traceEvents\":[\n");
    return writer;
}

void chrome_writer_end(struct chrome_writer *writer) {
    put(writer, writer->event_count ? "}}\n" : "");
    put(writer, "],\"displayTimeUnit\":\"ms\"}\n");
    flush(writer);
    g_string_free(writer->text, true);
}
