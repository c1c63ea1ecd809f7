// Drives a target without libFuzzer: each seed must be understood, and damaged copies survived.
// Given files, such as a finding, it runs those instead.
#include "tests/fuzz/harness/fuzz.h"

enum { COPIES = 50, MAX_CHANGES = 4 };

static int seeds;

void fuzz_seed(const void *data, size_t size) {
    seeds++;
    if (!fuzz_one(data, size))
        g_error("seed %d was not understood", seeds);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < COPIES; i++) {
        const gint32 kept = i % 5 ? (gint32)size : g_rand_int_range(random, 1, (gint32)size);
        g_autofree uint8_t *copy = g_memdup2(data, (gsize)kept);
        for (int change = 0; change < i % MAX_CHANGES; change++)
            copy[g_rand_int_range(random, 0, kept)] = (uint8_t)g_rand_int(random);
        fuzz_one(copy, (size_t)kept);
    }
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        g_autofree char *data = nullptr;
        gsize size = 0;
        if (!g_file_get_contents(arguments[i], &data, &size, nullptr))
            g_error("cannot read %s", arguments[i]);
        fuzz_one((const uint8_t *)data, size);
    }
    if (count == 1)
        fuzz_make_seeds();
    return count == 1 && seeds == 0;
}
