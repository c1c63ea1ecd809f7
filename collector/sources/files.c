#include "collector/sources/files.h"

#include "collector/sources/source_map.h"
#include "collector/symbols/root.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static char *read_all(int fd, size_t expected, size_t *size) {
    char *text = g_try_malloc(expected + 1);
    ssize_t got = 1;
    for (*size = 0; text && got > 0 && *size < expected; *size += (size_t)MAX(got, 0))
        got = read(fd, text + *size, expected - *size);
    if (got < 0)
        g_clear_pointer(&text, g_free);
    if (text)
        text[*size] = '\0';
    return text;
}

char *read_source_file(const char *root, const char *path, size_t *size, struct error *err) {
    struct stat status;
    const int fd = root_open_file(root, path, &status);
    if (fd < 0) {
        error_set(err, "%s",
                  errno == ENOENT    ? "it is missing"
                  : errno == ENOTSUP ? "it is not a regular file"
                                     : g_strerror(errno));
        return nullptr;
    }
    char *text = nullptr;
    if (status.st_size > SOURCE_MAP_MAX_BYTES)
        error_set(err, "it is larger than 256 MiB");
    else if (!(text = read_all(fd, (size_t)status.st_size, size)))
        error_set(err, "%s", g_strerror(errno));
    close(fd);
    return text;
}

static bool file_exists(const char *root, const char *path) {
    struct stat status;
    const int fd = root_open_file(root, path, &status);
    return fd >= 0 && close(fd) == 0;
}

static char *path_of_url(const char *url, const char *folder) {
    g_autofree char *path = g_uri_unescape_segment(url, url + strcspn(url, "?#"), nullptr);
    return g_canonicalize_filename(path ? path : url, folder);
}

char *resolve_reference(const char *root, const char *base, const char *reference) {
    if (g_str_has_prefix(reference, "file:///"))
        return path_of_url(reference + strlen("file://"), "/");
    if (g_uri_peek_scheme(reference) || (base[0] != '/' && reference[0] != '/'))
        return g_strdup(reference);
    g_autofree char *folder = base[0] == '/' ? g_path_get_dirname(base) : g_strdup("/");
    // It should be a URL, but compilers also write plain paths, in which % and # are just letters.
    g_autofree char *plain = g_canonicalize_filename(reference, folder);
    if (!strpbrk(reference, "%?#") || file_exists(root, plain))
        return g_steal_pointer(&plain);
    return path_of_url(reference, folder);
}
