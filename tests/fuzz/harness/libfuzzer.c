// Lets libFuzzer drive a target. If the last argument is a folder, the seeds are added to it.
#include "tests/fuzz/harness/fuzz.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

void fuzz_seed(const void *data, size_t size) {
    static int seeds;
    g_autofree char *path = g_strdup_printf("%s/seed-%d", corpus, seeds++);
    if (!g_file_set_contents(path, data, (gssize)size, nullptr))
        g_error("cannot write %s", path);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    corpus = (*arguments)[*count - 1];
    if (g_file_test(corpus, G_FILE_TEST_IS_DIR))
        fuzz_make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(data, size);
    return 0;
}
