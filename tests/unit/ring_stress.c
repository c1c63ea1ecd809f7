// The shim's writer against the collector's reader, each on a thread of its own and with a mapping
// of its own. Every event follows from its number, so one that is torn, repeated or misplaced
// shows.
#include "collector/ring_reader.h"
#include "tracer/clock.c"
#include "tracer/system.c"
#include "tracer/writer.c"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { FIRST_BLOCKS = 4, MAX_OPERANDS = 12, MAX_TEXT = 200, START_TICKS = 1 };

// No span is ever unwound here.
void drains_end_ticks(struct thread *, uint64_t) {
    abort();
}

static uint64_t scramble(uint64_t number) {
    number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ number >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

// Now and then a pause is too long for one word.
static uint64_t ticks_after(uint64_t count) {
    return START_TICKS + count * 7 + count / 1000 * 3 * DELTA_MAX;
}

// Mostly the short events of the quick path, and some that span many words.
static struct event event_numbered(uint64_t number, struct event_payload *payload) {
    const uint64_t dice = scramble(number), shape = dice >> 60;
    struct event event = {.operands = payload->operands, .text = payload->text};
    if (shape) {
        event.kind = EVENT_JOB;
        event.argument = (uint32_t)(dice >> 40) & ARGUMENT_MAX;
        event.operand_count = shape % 2;
        payload->operands[0] = number % OPERAND_CONTINUES;
        return event;
    }
    event.kind = EVENT_NOTE;
    event.operand_count = (uint32_t)(dice >> 32) % MAX_OPERANDS;
    event.text_length = (uint32_t)(dice >> 44) % MAX_TEXT;
    for (uint32_t i = 0; i < event.operand_count; i++)
        payload->operands[i] = scramble(dice + i) >> 5 * i;
    memset(payload->text, 'a' + (int)(number % 26), event.text_length);
    return event;
}

struct rig {
    char path[32];
    struct thread thread;
    _Atomic uint64_t written;
    atomic_bool stop;

    struct ring_file file;
    struct ring_reader reader;
    struct ring_batch batch;
    uint64_t delivered, lost, laps, ticks;
};

static void *write_events(void *context) {
    struct rig *rig = context;
    struct event_payload payload;
    for (uint64_t number = 0; !atomic_load_explicit(&rig->stop, memory_order_relaxed); number++) {
        const struct event event = event_numbered(number, &payload);
        const uint64_t ticks = ticks_after(number + 1);
        if (event.kind == EVENT_NOTE)
            emit_event(&rig->thread, &event, ticks);
        else if (event.operand_count)
            emit_with(&rig->thread, event.kind, event.argument, event.operands[0], ticks);
        else
            emit(&rig->thread, event.kind, event.argument, ticks);
        atomic_store_explicit(&rig->written, number + 1, memory_order_relaxed);
    }
    return nullptr;
}

static bool same_event(const struct event *a, const struct event *b) {
    return a->kind == b->kind && a->argument == b->argument && a->leaves == b->leaves &&
           a->operand_count == b->operand_count && a->text_length == b->text_length &&
           memcmp(a->operands, b->operands, a->operand_count * sizeof *a->operands) == 0 &&
           memcmp(a->text, b->text, a->text_length) == 0;
}

static void check_batch(struct rig *rig) {
    const struct ring_batch *batch = &rig->batch;
    rig->lost += batch->lost_events;
    rig->laps += batch->lost_events > 0;
    if (batch->resumes)
        rig->ticks = batch->state.ticks;
    struct event_payload seen_payload, written_payload;
    for (const uint32_t *at = batch->words, *end = at + batch->count; at < end; rig->delivered++) {
        const uint64_t number = rig->delivered + rig->lost;
        const struct event written = event_numbered(number, &written_payload);
        struct event seen;
        uint64_t delta_ticks;
        at = event_decode(at, end, &seen, &seen_payload, &delta_ticks);
        rig->ticks += delta_ticks;
        if (!at || !same_event(&seen, &written) || rig->ticks != ticks_after(number + 1))
            fail_msg("event %llu is not what was written", (unsigned long long)number);
    }
}

static bool read_batch(struct rig *rig, uint64_t newest) {
    if (ring_read(&rig->reader, &rig->file, newest, &rig->batch) != RING_BATCH)
        return false;
    check_batch(rig);
    return true;
}

static uint64_t newest_block(const struct rig *rig) {
    return rig->file.header->write_sequence;
}

static int set_up(void **state) {
    struct rig *rig = *state = calloc(1, sizeof *rig);
    strcpy(rig->path, "/dev/shm/uvtrace-stress-XXXXXX");
    const int file = mkstemp(rig->path);
    assert_int_equal(posix_fallocate(file, 0, (off_t)ring_bytes(FIRST_BLOCKS)), 0);
    struct ring_header *ring = rig->thread.ring =
        mmap(nullptr, ring_bytes(RING_MAX_BLOCKS), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    ring->magic = RING_MAGIC;
    ring->block_count = FIRST_BLOCKS;
    ring->state.ticks = START_TICKS;
    rig->thread.cursor.blocks_mapped = RING_MAX_BLOCKS;
    writer_start(&rig->thread);
    assert_int_equal(ring_file_open(&rig->file, AT_FDCWD, rig->path), 0);
    unlink(rig->path);
    rig->reader.counts_loss = true;
    return 0;
}

static int tear_down(void **state) {
    struct rig *rig = *state;
    ring_file_close(&rig->file);
    munmap(rig->thread.ring, ring_bytes(RING_MAX_BLOCKS));
    free(rig);
    return 0;
}

// Returns as the writer is about to reuse the block that is read next, which is when a copy can
// tear.
static void fall_behind(const struct rig *rig, uint64_t extra_blocks) {
    while (newest_block(rig) < rig->reader.sequence + rig->file.block_count - 1 + extra_blocks)
        continue;
    const uint64_t until = rig->written + scramble(rig->delivered) % (RING_BLOCK_WORDS / 4);
    while (rig->written < until)
        continue;
}

static void race(struct rig *rig, uint64_t laps, void (*pace)(struct rig *, uint64_t round)) {
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, nullptr, write_events, rig), 0);
    // On one core a lap takes a time slice, so the count of events ends it too.
    for (uint64_t round = 0; !rig->laps || (rig->laps < laps && rig->written < 50000000); round++) {
        pace(rig, round);
        read_batch(rig, newest_block(rig));
    }
    rig->stop = true;
    pthread_join(writer, nullptr);
    while (read_batch(rig, newest_block(rig)))
        continue;
    print_message("%llu delivered, %llu lost in %llu laps\n", (unsigned long long)rig->delivered,
                  (unsigned long long)rig->lost, (unsigned long long)rig->laps);
    assert_true(rig->delivered > 0 && rig->lost > 0);
    assert_int_equal(rig->delivered + rig->lost, rig->written);
}

static void at_the_tail(struct rig *rig, uint64_t round) {
    fall_behind(rig, round % 16 == 0 ? 3 : 0);
}

// Catches up, so that it reads the block that is being written, and then lets go.
static void at_the_head(struct rig *rig, uint64_t round) {
    if (round % 512 == 511)
        fall_behind(rig, 2);
}

static void growing(struct rig *rig, uint64_t round) {
    if (round % 64 == 63) {
        fall_behind(rig, 2);
        ring_file_grow(&rig->file, rig->file.block_count + 1);
    }
}

static void a_reader_that_the_writer_is_about_to_lap(void **state) {
    race(*state, 20000, at_the_tail);
}

static void a_reader_close_behind_the_writer(void **state) {
    race(*state, 500, at_the_head);
}

static void a_ring_that_grows_meanwhile(void **state) {
    race(*state, 200, growing);
    const struct rig *rig = *state;
    assert_true(rig->thread.cursor.blocks_in_cycle >= rig->file.block_count - 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_reader_that_the_writer_is_about_to_lap, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_reader_close_behind_the_writer, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_ring_that_grows_meanwhile, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
