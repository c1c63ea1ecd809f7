#include "collector/import/import.h"

#include "collector/import/chrome.h"
#include "collector/lttng/ctf.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static int import_by_kind(const char *input, const struct import_options *options,
                          struct error *err) {
    if (g_str_equal(input, "-"))
        return import_chrome_file(STDIN_FILENO, options, err);
    if (g_file_test(input, G_FILE_TEST_IS_DIR))
        return import_ctf(input, options, err);
    const int fd = open(input, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_set(err, "%s", strerror(errno)) : import_chrome_file(fd, options, err);
}

int import_trace(const char *input, const struct import_options *options, struct error *err) {
    struct error cause;
    if (import_by_kind(input, options, &cause) == 0)
        return 0;
    return error_set(err, "cannot import %s: %s", input, cause.text);
}
