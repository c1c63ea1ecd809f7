// The event codec, the chunk codec and the fold.
#include "schemas/chunk.h"
#include "schemas/fold.h"
#include "schemas/histogram.h"
#include "tests/unit/random.h"

#include <stdlib.h>

static void events_survive_encoding(void **state) {
    for (int round = 0; round < 20000; round++) {
        uint64_t operands[EVENT_MAX_OPERANDS], delta = random_magnitude(48), decoded_delta;
        char text[EVENT_MAX_TEXT];
        const bool rare = random_below(2);
        const struct event event = {.kind = rare ? EVENT_STARTED + random_below(7)
                                                 : EVENT_LEAVE + random_below(11),
                                    .argument = rare ? 0 : random_below(ARGUMENT_MAX + 1),
                                    .leaves = random_below(2),
                                    .operand_count = random_magnitude(6),
                                    .text_length = random_magnitude(10),
                                    .operands = operands,
                                    .text = text};
        for (uint32_t i = 0; i < event.operand_count; i++)
            operands[i] = random_magnitude(64);
        for (uint32_t i = 0; i < event.text_length; i++)
            text[i] = (char)random_bits();
        uint32_t words[EVENT_MAX_WORDS];
        const uint32_t *end = event_encode(words, &event, delta);

        struct event decoded;
        struct event_payload payload;
        assert_ptr_equal(event_decode(words, end, &decoded, &payload, &decoded_delta), end);
        assert_int_equal(decoded_delta, delta);
        assert_int_equal(decoded.kind, event.kind);
        assert_int_equal(decoded.argument, event.argument);
        assert_int_equal(decoded.leaves, event.leaves);
        assert_int_equal(decoded.operand_count, event.operand_count);
        assert_int_equal(decoded.text_length, event.text_length);
        assert_memory_equal(decoded.operands, operands, event.operand_count * sizeof *operands);
        assert_memory_equal(decoded.text, text, event.text_length);
        if (end - words > 1)
            assert_null(event_decode(words, end - 1, &decoded, &payload, &decoded_delta));
    }
}

static void chunks_survive_encoding_and_damage_is_noticed(void **state) {
    static uint32_t words[CHUNK_MAX_WORDS];
    struct chunk_codec *writer = chunk_codec_open(), *reader = chunk_codec_open();
    for (int round = 0; round < 60; round++) {
        size_t count = round ? 1 + random_magnitude(16) : CHUNK_MAX_WORDS, size, decoded_count;
        for (size_t i = 0; i < count; i++)
            words[i] =
                round % 2 ? event_word(EVENT_CALLBACK, i % 3) | random_below(9) : random_bits();
        const void *encoded = chunk_encode(writer, words, count, &size);
        uint8_t *bytes = memcpy(malloc(size), encoded, size);
        const uint32_t *decoded = chunk_decode(reader, bytes, size, &decoded_count);
        assert_int_equal(decoded_count, count);
        assert_memory_equal(decoded, words, count * sizeof *words);
        assert_null(chunk_decode(reader, bytes, size - 1, &decoded_count));
        bytes[random_below(size)] ^= 1 << random_below(8);
        decoded = chunk_decode(reader, bytes, size, &decoded_count);
        assert_true(!decoded ||
                    (decoded_count == count && !memcmp(decoded, words, count * sizeof *words)));
        free(bytes);
    }
    chunk_codec_close(writer);
    chunk_codec_close(reader);
}

struct tally {
    uint64_t phase_ns, spans, iteration_ns, accounted_ns;
};

static void tally_span(void *context, const struct fold *fold, const struct span *span) {
    struct tally *tally = context;
    assert_true(span->start_ns <= span->end_ns);
    tally->spans += span->type != SPAN_PHASE;
    tally->phase_ns += span->type == SPAN_PHASE ? span->end_ns - span->start_ns : 0;
}

static void tally_iteration(void *context, const struct fold *fold, const struct iteration *it) {
    struct tally *tally = context;
    tally->iteration_ns += it->end_ns - it->start_ns;
    tally->accounted_ns += it->busy_ns + it->waiting_ns;
}

static const struct fold_sink tally_sink = {.span = tally_span, .iteration = tally_iteration};

static uint32_t *put_sync(uint32_t *out, const struct loop_state *state) {
    uint64_t operands[EVENT_MAX_OPERANDS];
    const struct event sync = {EVENT_SYNC, .operand_count = state_to_operands(state, operands),
                               .operands = operands};
    return event_encode(out, &sync, 0);
}

static struct event random_loop_event(uint32_t depth) {
    static const enum event_kind inner[] = {EVENT_CALLBACK, EVENT_DRAIN, EVENT_GC,
                                            EVENT_NESTED_RUN};
    if (depth && (depth == STATE_MAX_DEPTH || random_below(5) < 3))
        return (struct event){EVENT_LEAVE, random_below(100)};
    if (depth)
        return (struct event){inner[random_below(4)], 1 + random_below(2)};
    switch (random_below(4)) {
    case 0:
        return (struct event){EVENT_ITERATION, random_below(PHASE_OUTSIDE)};
    case 1:
        return (struct event){EVENT_WAIT, wait_argument(WAIT_TIMER, random_below(2), 5)};
    default:
        return (struct event){EVENT_CALLBACK,
                              callback_argument(random_below(SITE_COUNT), random_below(8))};
    }
}

// No time is lost or counted twice, and a reader that joins at any event ends in the same state.
static void the_fold_accounts_for_all_time_from_any_start(void **state) {
    static uint32_t words[20000], sync[EVENT_MAX_WORDS];
    for (int round = 0; round < 300; round++) {
        struct fold whole = {}, late = {};
        struct tally tally = {}, ignored = {};
        const struct loop_state start = {
            .ticks = 100, .phase_start_ticks = 100, .phase = PHASE_OUTSIDE};
        fold_words(&whole, sync, put_sync(sync, &start), &tally_sink, &tally);
        uint32_t *end = words, join_at = random_below(2000);
        const uint32_t *joined = nullptr;
        uint64_t opened = 0, ticks = 0;
        for (uint32_t i = 0; i < 2000; i++) {
            if (i == join_at) {
                fold_words(&late, sync, put_sync(sync, &whole.state), &tally_sink, &ignored);
                joined = end;
            }
            const struct event event = random_loop_event(whole.state.depth);
            const uint64_t delta = random_magnitude(20);
            const uint32_t *from = end;
            end = event_encode(end, &event, delta);
            fold_words(&whole, from, end, &tally_sink, &tally);
            opened += event.kind >= EVENT_CALLBACK && event.kind <= EVENT_NESTED_RUN;
            ticks += delta;
        }
        fold_words(&late, joined, end, &tally_sink, &ignored);
        assert_memory_equal(&late.state, &whole.state, offsetof(struct loop_state, open));
        assert_int_equal(late.activity, whole.activity);
        assert_int_equal(late.queue, whole.queue);
        fold_finish(&whole, &tally_sink, &tally);
        assert_int_equal(tally.spans, opened);
        assert_int_equal(tally.phase_ns, ticks_to_ns(ticks));
        assert_int_equal(tally.accounted_ns, tally.iteration_ns);
    }
}

static void percentiles_are_within_their_stated_error(void **state) {
    for (int round = 0; round < 200; round++) {
        struct histogram histogram = {};
        const uint64_t step_ns = 1 + random_magnitude(30);
        for (uint64_t i = 1; i <= 1000; i++)
            histogram_add(&histogram, i * step_ns);
        assert_in_range(histogram_percentile_ns(&histogram, 50), 484 * step_ns, 516 * step_ns);
        assert_in_range(histogram_percentile_ns(&histogram, 99), 959 * step_ns, 1000 * step_ns);
        assert_int_equal(histogram_percentile_ns(&histogram, 100), 1000 * step_ns);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_survive_encoding),
        cmocka_unit_test(chunks_survive_encoding_and_damage_is_noticed),
        cmocka_unit_test(the_fold_accounts_for_all_time_from_any_start),
        cmocka_unit_test(percentiles_are_within_their_stated_error)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
