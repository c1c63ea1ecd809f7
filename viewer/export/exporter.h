// What each format's writer is given.
#pragma once

#include "common/progress.h"
#include "viewer/trace.h"

#include <stdio.h>

struct exporter {
    struct trace *trace;
    GPtrArray *loops; // const struct loop, at least one.
    uint64_t from_ns, to_ns;
    bool is_one_stall;
    FILE *out;
    struct error *remark;

    struct progress *progress;
    uint64_t steps, passes_done, pass_count; // A pass goes once through one loop's time.
    struct error *err;
    bool failed;
};

// Call it for each item, with the time that has been reached. False if the writer should stop.
bool exporter_step(struct exporter *exporter, uint64_t time_ns);

// Cuts a stretch down to the range. False if nothing of it is inside.
bool exporter_clip(const struct exporter *exporter, uint64_t *start_ns, uint64_t *end_ns);

// Adds a line to what the user is told afterwards.
void exporter_remark(struct exporter *exporter, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A JSON string, quotes included, for g_free.
char *json_quote(const char *text);

// A failure is left in the exporter, its trace or its file.
void write_chrome(struct exporter *exporter);
void write_cpuprofile(struct exporter *exporter);
void write_folded(struct exporter *exporter);
