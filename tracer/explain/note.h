// Writing notes. Nothing in this folder runs unless `uvtrace explain` started the program.
#pragma once

#include "schemas/notes.h"
#include "tracer/thread.h"

// Brackets the work of noting, which the next note reports as its cost. Returns the time in ns.
uint64_t note_work_begins();
void note_work_ends();

// Cuts operands and text to their limits.
void note_emit(struct thread *thread, enum note_topic topic, const uint64_t *operands,
               size_t operand_count, const char *text, size_t text_length);

struct written {
    int descriptor;
    uint64_t place;
    enum write_route route;
    const char *bytes;
    size_t length, omitted; // So many more bytes followed these.
};

void note_write(struct thread *thread, const struct written *written);
