#include "viewer/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10 };

static int cannot_write(const struct output *output, struct error *err) {
    return error_set(err, "cannot write %s: %s", output->name, strerror(errno));
}

static bool is_part_of(const char *input, const struct stat *file) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *path = g_strconcat(input, suffixes[i], nullptr);
        struct stat part;
        if (stat(path, &part) == 0 && part.st_dev == file->st_dev && part.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static bool is_database(const char *path) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool matches = read(fd, start, sizeof start) == (ssize_t)sizeof start &&
                         memcmp(start, magic, sizeof magic) == 0;
    close(fd);
    return matches;
}

// Private, as the trace is: it holds the same names and paths.
static FILE *open_draft(struct output *output) {
    g_autofree char *target = realpath(output->name, nullptr);
    output->path = g_strdup(target ? target : output->name);
    output->draft = g_strconcat(output->path, ".XXXXXX", nullptr);
    const int fd = g_mkstemp_full(output->draft, O_WRONLY | O_CLOEXEC, 0600);
    return fd < 0 ? nullptr : fdopen(fd, "w");
}

// A name such as /dev/stdout may lead to a file that the shell has opened, perhaps to append.
static bool is_standard_output(const struct stat *file) {
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

int output_open(struct output *output, const char *name, const char *input, struct error *err) {
    const bool is_named = name && !g_str_equal(name, "-");
    *output = (struct output){.name = is_named ? name : "the output"};
    struct stat file;
    const bool exists = (is_named ? stat(name, &file) : fstat(STDOUT_FILENO, &file)) == 0;
    if (exists && is_part_of(input, &file))
        return error_set(err,
                         "%s is the trace that is being exported.\nChoose another name with -o.",
                         output->name);
    if (is_named && exists && S_ISREG(file.st_mode) && is_database(name))
        return error_set(err, "%s is a trace or another database, so it stays as it is.\n%s", name,
                         "Choose another name with -o.");
    if (!is_named || (exists && is_standard_output(&file)))
        output->file = fdopen(dup(STDOUT_FILENO), "w");
    else
        output->file = exists && !S_ISREG(file.st_mode) ? fopen(name, "we") : open_draft(output);
    if (output->file) {
        static char buffer[BUFFER_BYTES];
        setvbuf(output->file, buffer, _IOFBF, sizeof buffer);
        return 0;
    }
    cannot_write(output, err);
    g_free(output->path);
    g_free(output->draft);
    return -1;
}

int output_close(struct output *output, bool keep, struct error *err) {
    // A write that failed earlier fails again here, which brings back its errno.
    bool failed = fflush(output->file) != 0 || ferror(output->file);
    failed |= fclose(output->file) != 0;
    if (!failed && keep && output->draft)
        failed = rename(output->draft, output->path) < 0;
    const bool reader_left = failed && errno == EPIPE;
    if (failed && !reader_left)
        cannot_write(output, err);
    if (output->draft && (failed || !keep))
        unlink(output->draft);
    g_free(output->path);
    g_free(output->draft);
    return reader_left || (keep && !failed) ? 0 : -1;
}
