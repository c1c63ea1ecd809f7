// An input is the parts of a ring's header that a thread writes, and then its blocks. The ring is
// followed while it is written, or recovered afterwards.
#include "collector/traced_thread.h"
#include "tests/fuzz/harness/events.h"
#include "tests/fuzz/harness/fuzz.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

// Making a trace costs more than reading a ring does.
enum { BLOCKS = 3, RINGS_PER_TRACE = 50 };
enum { LIVE = 1, FROM_BIRTH = 2, ONLY_NEAR_STALLS = 4, RESUMED = 8 };

struct given_header {
    uint32_t flags, role, queues_traced, jobs_in_flight, site_count, degraded_count;
    struct ring_identity identity;
    struct ring_site sites[2];
    struct ring_degraded degraded;
};

// Its state and its words follow.
struct given_block {
    uint64_t sequence, newest, events_before;
    uint32_t used_words, pause_us;
    uint16_t index, listed_index, word_count, flushes;
};

static struct tracing tracing;

// In place of libc's. Rings grow only a little here, or most of the time would go on fresh pages.
int fallocate(int fd, int, off_t offset, off_t len) {
    return len > (off_t)ring_bytes(BLOCKS) ? -1 : ftruncate(fd, offset + len);
}

static void close_trace() {
    struct error err;
    site_names_close(g_steal_pointer(&tracing.site_names));
    if (store_close(g_steal_pointer(&tracing.store), &err) < 0)
        g_error("%s", err.text);
}

static void renew_trace() {
    static int rings;
    if (rings++ % RINGS_PER_TRACE)
        return;
    close_trace();
    const struct store_options options = {fuzz_file("trace.db", "", 0), "collect", NS_PER_S, 1,
                                          SEED_THRESHOLD_NS};
    tracing.store = store_open(&options, &(struct error){});
    tracing.site_names = site_names_open(tracing.store);
    if (rings == 1)
        atexit(close_trace);
}

static void count_stall(void *stalls, const struct loop_info *loop, const struct stall *stall,
                        enum stall_stage stage) {
    g_assert(stall->phase < PHASE_COUNT && stall->queue < QUEUE_COUNT);
    fuzz_use_text(loop->process.script);
    *(int *)stalls += stage == STALL_ENDED;
}

static struct ring_file open_ring(const struct given_header *given) {
    static struct ring_header header;
    header = (struct ring_header){RING_MAGIC,
                                  given->identity,
                                  .role = given->role,
                                  .queues_traced = given->queues_traced,
                                  .jobs_in_flight = given->jobs_in_flight,
                                  .site_count = given->site_count,
                                  .degraded_count = given->degraded_count,
                                  .sites = {given->sites[0], given->sites[1]},
                                  .degraded = {given->degraded},
                                  .modules = {"module"}};
    header.identity.pid_namespace = 0; // Or it would lead to the machine's processes and files.
    const char *path = fuzz_file("a.ring", &header, sizeof header);
    struct ring_file file;
    if (truncate(path, (off_t)ring_bytes(BLOCKS)) < 0 || ring_file_open(&file, AT_FDCWD, path))
        g_error("cannot open %s", path);
    return file;
}

static struct given_block write_block(struct ring_header *ring, struct fuzz_input *input) {
    struct given_block given;
    fuzz_take(input, &given, sizeof given);
    struct ring_block *block = ring_block_at(ring, given.index % BLOCKS);
    block->sequence = given.sequence;
    block->used_words = given.used_words;
    block->events_before = given.events_before;
    fuzz_take(input, &block->state, sizeof block->state);
    fuzz_take(input, block->words, given.word_count % RING_BLOCK_WORDS * sizeof(uint32_t));
    ring->block_of_sequence[given.sequence % RING_MAX_BLOCKS] = given.listed_index;
    ring->write_sequence = given.newest;
    return given;
}

static void follow(const struct ring_file *file, struct fuzz_input *input, bool from_birth) {
    g_autofree char *path = g_build_filename(fuzz_folder(), "a.ring", nullptr);
    const int writer = open(path, O_RDONLY | O_CLOEXEC);
    flock(writer, LOCK_EX);
    struct traced_thread *thread = traced_thread_open(&tracing, file, "a.ring", from_birth);
    uint64_t now_ns = ticks_to_ns(SEED_START_TICKS);
    while (input->size) {
        const struct given_block given = write_block(file->header, input);
        now_ns += given.pause_us * NS_PER_US;
        if (given.pause_us)
            traced_thread_poll(thread, now_ns, given.pause_us * NS_PER_US, given.flushes);
        if (given.flushes)
            traced_thread_flush(thread, now_ns);
        const struct ring_glance glance = traced_thread_glance(thread);
        ring_is_silent(&glance);
    }
    traced_thread_close(thread, now_ns);
    close(writer);
}

static void recover(const struct ring_file *file, struct fuzz_input *input, bool from_birth) {
    while (input->size)
        write_block(file->header, input);
    ring_earliest_ns(file);
    traced_thread_close(traced_thread_open(&tracing, file, "a.ring", from_birth), 0);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    renew_trace();
    struct fuzz_input input = {data, size};
    struct given_header given;
    fuzz_take(&input, &given, sizeof given);
    struct ring_resume resume = {3, {{.end_ns = NS_PER_S + NS_PER_MS}}};
    g_autoptr(GHashTable) resumes = g_hash_table_new(g_str_hash, g_str_equal);
    if (given.flags & RESUMED) {
        resume.loops[0].loop = store_next_id(tracing.store, TABLE_LOOPS);
        g_hash_table_insert(resumes, (void *)"a.ring", &resume);
    }
    int stalls = 0;
    tracing.observer = (struct loop_observer){&stalls, count_stall};
    tracing.only_near_stalls = given.flags & ONLY_NEAR_STALLS;
    tracing.resumes = given.flags & RESUMED ? resumes : nullptr;
    const struct ring_file file = open_ring(&given);
    (given.flags & LIVE ? follow : recover)(&file, &input, given.flags & FROM_BIRTH);
    return stalls > 0;
}

static void append_block(GByteArray *seed, uint64_t sequence, const uint32_t *words, guint count) {
    const uint16_t index = (uint16_t)(sequence % BLOCKS);
    const struct given_block block = {sequence, sequence, 100 * (sequence - 1), count, 4000,
                                      index,    index,    (uint16_t)count,      true};
    const struct loop_state state = seed_state();
    g_byte_array_append(seed, (const void *)&block, sizeof block);
    g_byte_array_append(seed, (const void *)&state, sizeof state);
    g_byte_array_append(seed, (const void *)words, count * sizeof *words);
}

void fuzz_make_seeds() {
    static const uint32_t flags[] = {0, LIVE | FROM_BIRTH, LIVE | ONLY_NEAR_STALLS | RESUMED};
    g_autoptr(GArray) words = seed_words();
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        const struct given_header header = {flags[i], .queues_traced = true, .site_count = 2,
                                            .degraded_count = 1, .identity.program = "node"};
        g_autoptr(GByteArray) seed = g_byte_array_new();
        g_byte_array_append(seed, (const void *)&header, sizeof header);
        append_block(seed, 1, (const void *)words->data, words->len);
        append_block(seed, 2 + i, (const void *)words->data, words->len / 2);
        fuzz_seed(seed->data, seed->len);
    }
}
