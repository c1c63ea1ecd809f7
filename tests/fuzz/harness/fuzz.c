#include "tests/fuzz/harness/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
    return remove(path);
}

static void remove_folder() {
    nftw(fuzz_folder(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder() {
    static char *folder;
    if (!folder) {
        folder = g_dir_make_tmp("uvtrace-fuzz-XXXXXX", nullptr);
        g_assert(folder);
        atexit(remove_folder);
    }
    return folder;
}

const char *fuzz_file(const char *name, const void *data, size_t size) {
    g_autofree char *path = g_build_filename(fuzz_folder(), name, nullptr);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size) < 0)
        g_error("cannot write %s", path);
    close(fd);
    return g_intern_string(path);
}

size_t fuzz_take(struct fuzz_input *input, void *value, size_t size) {
    const size_t taken = MIN(size, input->size);
    memset(value, 0, size);
    if (taken)
        memcpy(value, input->data, taken);
    input->data += taken;
    input->size -= taken;
    return taken;
}

void fuzz_use_text(const char *text) {
    for (const volatile char *at = text; at && *at;)
        at++;
}
