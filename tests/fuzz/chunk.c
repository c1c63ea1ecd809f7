// An input chooses a reader and a range, and holds the chunks of a loop: each either as words,
// which are then compressed, or as the stored bytes themselves.
#include "schemas/chunk.h"
#include "tests/fuzz/harness/events.h"
#include "tests/fuzz/harness/fuzz.h"
#include "tests/fuzz/harness/readers.h"
#include "viewer/scan.h"

struct given_chunk {
    uint32_t start_ns, end_ns;
    uint16_t bytes;
    uint8_t sequence, first_iteration, last_iteration, is_compressed;
};

static sqlite3 *database;
static struct chunk_codec *codec;

static void store_chunk(sqlite3_stmt *insert, struct fuzz_input *input) {
    static uint32_t words[UINT16_MAX / sizeof(uint32_t) + 1];
    struct given_chunk given;
    fuzz_take(input, &given, sizeof given);
    size_t size = fuzz_take(input, words, given.bytes);
    const void *bytes =
        given.is_compressed ? words : chunk_encode(codec, words, size / sizeof *words, &size);
    const int64_t values[] = {given.sequence, given.start_ns, given.end_ns, given.first_iteration,
                              given.last_iteration};
    int place = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        sqlite3_bind_int64(insert, place++, values[i]);
    sqlite3_bind_blob(insert, place, bytes, (int)size, SQLITE_STATIC);
    g_assert(sqlite3_step(insert) == SQLITE_DONE);
    sqlite3_reset(insert);
}

static void store_chunks(struct fuzz_input *input) {
    sqlite3_stmt *insert = nullptr;
    sqlite3_exec(database, "BEGIN; DELETE FROM chunks", nullptr, nullptr, nullptr);
    sqlite3_prepare_v2(database, "INSERT INTO chunks VALUES (NULL, 1, ?, ?, ?, ?, ?, 0, ?)", -1,
                       &insert, nullptr);
    while (input->size)
        store_chunk(insert, input);
    sqlite3_finalize(insert);
    g_assert(sqlite3_exec(database, "COMMIT", nullptr, nullptr, nullptr) == SQLITE_OK);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    if (!database) {
        database = open_seed_trace();
        codec = chunk_codec_open();
    }
    struct fuzz_input input = {data, size};
    struct read_request request;
    fuzz_take(&input, &request, sizeof request);
    store_chunks(&input);
    return read_seed_trace(&request);
}

void fuzz_make_seeds() {
    g_autoptr(GArray) words = seed_words();
    struct chunk_codec *encoder = chunk_codec_open();
    size_t size;
    const void *packed = chunk_encode(encoder, (const void *)words->data, words->len, &size);
    const struct given_chunk plain = {0, 3 * NS_PER_MS, (uint16_t)(words->len * 4), 0, 0, 1};
    const struct given_chunk compressed = {0, 4 * NS_PER_MS, (uint16_t)size, 1, 1, 2, true};
    for (int reader = 0; reader < READER_COUNT; reader++) {
        const struct read_request request = {(uint8_t)reader, SCAN_CHUNK * 2 - 2, 1, 0, UINT64_MAX};
        g_autoptr(GByteArray) seed = g_byte_array_new();
        g_byte_array_append(seed, (const void *)&request, sizeof request);
        g_byte_array_append(seed, (const void *)&plain, sizeof plain);
        g_byte_array_append(seed, (const void *)words->data, plain.bytes);
        if (reader == READ_BY_SCAN) {
            g_byte_array_append(seed, (const void *)&compressed, sizeof compressed);
            g_byte_array_append(seed, packed, compressed.bytes);
        }
        fuzz_seed(seed->data, seed->len);
    }
    chunk_codec_close(encoder);
}
