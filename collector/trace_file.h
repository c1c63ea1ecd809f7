// A trace's place on disk: it is made beside its name and moved there only once it is wanted,
// it never takes the place of anything but a trace, and it has one writer at a time.
#pragma once

#include "common/error.h"

struct trace_file {
    char *path;      // With links followed.
    char *draft;     // Where it is until it is published; NULL from then on.
    int fd;          // Holds the writer's lock. Close SQLite's connection first.
    int replaced_fd; // Holds the lock of the trace that it will replace, or is -1.
};

// Opens the trace that is there if `continues`; otherwise, or with none, makes an empty draft.
int trace_file_open(struct trace_file *file, const char *path, bool continues, struct error *err);
// Gives a draft its name, and keeps the trace that had it as PATH.old. No connection may be open.
int trace_file_publish(struct trace_file *file, struct error *err);
// Removes a draft that was not published.
void trace_file_close(struct trace_file *file);
