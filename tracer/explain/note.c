#include "tracer/explain/note.h"

#include "tracer/system.h"

#include <string.h>

static thread_local uint64_t cost_ns, work_began_ns;

uint64_t note_work_begins() {
    return work_began_ns = read_clock_ns(CLOCK_MONOTONIC);
}

void note_work_ends() {
    cost_ns += read_clock_ns(CLOCK_MONOTONIC) - work_began_ns;
    work_began_ns = 0;
}

static size_t at_most(size_t count, size_t limit) {
    return count < limit ? count : limit;
}

void note_emit(struct thread *thread, enum note_topic topic, const uint64_t *operands,
               size_t operand_count, const char *text, size_t text_length) {
    uint64_t all[NOTE_HEADER_OPERANDS + NOTE_MAX_OPERANDS] = {
        [NOTE_TOPIC] = topic,
        [NOTE_COST_NS] =
            cost_ns + (work_began_ns ? read_clock_ns(CLOCK_MONOTONIC) - work_began_ns : 0),
    };
    operand_count = at_most(operand_count, NOTE_MAX_OPERANDS);
    memcpy(all + NOTE_HEADER_OPERANDS, operands, operand_count * sizeof *operands);
    thread_emit(thread, &(struct event){
                            .kind = EVENT_NOTE,
                            .operands = all,
                            .operand_count = (uint32_t)(NOTE_HEADER_OPERANDS + operand_count),
                            .text = text,
                            .text_length = (uint32_t)at_most(text_length, EVENT_MAX_TEXT),
                        });
}

void note_write(struct thread *thread, const struct written *written) {
    const size_t kept = at_most(written->length, NOTE_MAX_WRITE_BYTES);
    for (size_t at = 0; at < kept; at += EVENT_MAX_TEXT) {
        const bool last = kept - at <= EVENT_MAX_TEXT;
        const uint64_t operands[] = {
            [WRITE_DESCRIPTOR] = (uint64_t)written->descriptor,
            [WRITE_PLACE] = written->place,
            [WRITE_ROUTE] = written->route,
            [WRITE_OMITTED_BYTES] = last ? written->length - kept + written->omitted : 0,
        };
        note_emit(thread, NOTE_WRITE, operands, sizeof operands / sizeof *operands,
                  written->bytes + at, kept - at);
    }
}
