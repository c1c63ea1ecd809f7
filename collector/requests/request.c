#include "collector/requests/request.h"

#include "collector/requests/mask.h"

#include <glib.h>
#include <sys/uio.h>

// In llhttp's order, which only grows.
// clang-format off
static const char *const methods[] = {
    "DELETE", "GET", "HEAD", "POST", "PUT", "CONNECT", "OPTIONS", "TRACE", "COPY", "LOCK", "MKCOL",
    "MOVE", "PROPFIND", "PROPPATCH", "SEARCH", "UNLOCK", "BIND", "REBIND", "UNBIND", "ACL", "REPORT",
    "MKACTIVITY", "CHECKOUT", "MERGE", "M-SEARCH", "NOTIFY", "SUBSCRIBE", "UNSUBSCRIBE", "PATCH",
    "PURGE", "MKCALENDAR", "LINK", "UNLINK", "SOURCE", [46] = "QUERY"};
// clang-format on

// Pairs with the releases in the shim's turn_to().
#define GET(field) atomic_load_explicit(&(field), memory_order_acquire)

static bool read_line(pid_t pid, uint64_t address, struct request_line *line) {
    const struct iovec to = {line, sizeof *line}, from = {(void *)address, sizeof *line};
    return address && process_vm_readv(pid, &to, 1, &from, 1, 0) == sizeof *line &&
           line->complete && line->url_size && line->method < G_N_ELEMENTS(methods) &&
           methods[line->method];
}

bool request_read(const struct ring_header *ring, pid_t pid, struct request *request) {
    request->serial = GET(ring->request.serial);
    struct request_line line;
    if (!(GET(ring->request.in_handler) || is_sole_work_of_a_read(ring)) ||
        !read_line(pid, GET(ring->request.line), &line) ||
        GET(ring->request.serial) != request->serial)
        return false;
    g_autofree char *path =
        mask_url(line.url, MIN(line.url_size, sizeof line.url), line.url_size >= sizeof line.url);
    g_snprintf(request->text, sizeof request->text, "%s %s", methods[line.method], path);
    return true;
}
