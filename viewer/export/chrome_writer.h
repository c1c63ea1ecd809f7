// Writes Chrome's Trace Event Format. A trace can have billions of spans, so only text goes through
// the JSON library, and is then used again and again.
#pragma once

#include "viewer/export/exporter.h"

struct track {
    int64_t pid, tid;
};

struct chrome_writer {
    struct exporter *exporter;
    GString *text;
    uint64_t event_count;
    bool has_arguments;
};

struct chrome_writer chrome_writer_begin(struct exporter *exporter);
void chrome_writer_end(struct chrome_writer *writer);

void chrome_name_process(struct chrome_writer *writer, int64_t pid, const char *name);
void chrome_name_track(struct chrome_writer *writer, struct track track, const char *name);

// A stretch as it would be written: cut to the range, and rounded. False if it is outside.
struct extent {
    uint64_t start_steps, end_steps;
};
bool chrome_extent(const struct chrome_writer *writer, uint64_t start_ns, uint64_t end_ns,
                   struct extent *extent);

// Begins a slice, cut to the range; false if it is outside. `quoted_name` is from json_quote().
// Arguments may follow, until the next slice begins.
bool chrome_slice(struct chrome_writer *writer, struct track track, const char *category,
                  const char *quoted_name, uint64_t start_ns, uint64_t end_ns);
void chrome_number(struct chrome_writer *writer, const char *key, uint64_t value);
void chrome_text(struct chrome_writer *writer, const char *key, const char *text); // NULL: none.
