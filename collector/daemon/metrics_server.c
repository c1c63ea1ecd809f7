#include "collector/daemon/metrics_server.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 64, IDLE_LIMIT_S = 10 };

struct metrics_server {
    struct MHD_Daemon *http;
    char *url;
};

// libmicrohttpd brings nine libraries for TLS, which would take half of every verb's start.
#define MHD_FUNCTIONS(X)                                                                           \
    X(create_response_from_buffer)                                                                 \
    X(add_response_header) X(queue_response) X(destroy_response) X(start_daemon) X(stop_daemon)
#define AS_POINTER(name) typeof(MHD_##name) *(name);
#define LOOK_UP(name) mhd.name = dlsym(library, "MHD_" #name);
static struct {
    MHD_FUNCTIONS(AS_POINTER)
} mhd;

static int load_library(struct error *err) {
    void *library = dlopen("libmicrohttpd.so.12", RTLD_LAZY);
    if (!library)
        return error_set(err, "--metrics needs libmicrohttpd: %s", dlerror());
    MHD_FUNCTIONS(LOOK_UP)
    return 0;
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text) {
    struct MHD_Response *response =
        mhd.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    const enum MHD_Result result = mhd.queue_response(connection, status, response);
    mhd.destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *, const char *, size_t *, void **) {
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (strcmp(path, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "See /metrics.\n");
    g_autofree char *text = metrics_text(metrics);
    return reply(connection, MHD_HTTP_OK, text);
}

static struct addrinfo *resolve(const char *address, struct error *err) {
    g_autofree char *url = g_strconcat("http://", address, nullptr);
    g_autofree char *host = nullptr;
    int port = -1;
    if (strpbrk(address, "/@?#") || g_str_has_suffix(address, ":") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, nullptr, &host, &port, nullptr) || !*host ||
        port < 0) {
        error_set(err, "--metrics needs an address and a port, such as 127.0.0.1:9464, not '%s'",
                  address);
        return nullptr;
    }
    g_autofree char *service = g_strdup_printf("%d", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = nullptr;
    const int failure = getaddrinfo(host, service, &hints, &found);
    if (failure)
        error_set(err, "cannot listen on %s: %s", address, gai_strerror(failure));
    return found;
}

static int listen_on(const char *address, struct error *err) {
    struct addrinfo *place = resolve(address, err);
    if (!place)
        return -1;
    const int on = 1;
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (fd >= 0 && place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (fd < 0 || bind(fd, place->ai_addr, place->ai_addrlen) < 0 ||
        listen(fd, MAX_CONNECTIONS) < 0) {
        error_set(err, "cannot listen on %s: %s", address, strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(place);
    return fd;
}

static char *url_of(int fd, const char *address) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, nullptr, 0, port, sizeof port, NI_NUMERICSERV);
    return g_strdup_printf("http://%.*s:%s/metrics", (int)(strrchr(address, ':') - address),
                           address, port);
}

struct metrics_server *metrics_server_open(const char *address, struct metrics *metrics,
                                           struct error *err) {
    const int fd = load_library(err) < 0 ? -1 : listen_on(address, err);
    if (fd < 0)
        return nullptr;
    struct MHD_Daemon *http = mhd.start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, answer, metrics,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_LIMIT_S, MHD_OPTION_END);
    if (!http) {
        error_set(err, "cannot serve metrics on %s", address);
        return nullptr;
    }
    struct metrics_server *server = g_new(struct metrics_server, 1);
    *server = (struct metrics_server){http, url_of(fd, address)};
    return server;
}

void metrics_server_close(struct metrics_server *server) {
    if (!server)
        return;
    mhd.stop_daemon(server->http);
    g_free(server->url);
    g_free(server);
}

const char *metrics_server_url(const struct metrics_server *server) {
    return server->url;
}
