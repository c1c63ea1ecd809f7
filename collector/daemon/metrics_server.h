// Serves GET /metrics on one address, from a thread of its own.
#pragma once

#include "collector/daemon/metrics.h"

struct metrics_server;
// `address` is HOST:PORT, or [HOST]:PORT for IPv6. Port 0 takes any that is free.
struct metrics_server *metrics_server_open(const char *address, struct metrics *metrics,
                                           struct error *err);
void metrics_server_close(struct metrics_server *server); // Accepts NULL.
const char *metrics_server_url(const struct metrics_server *server);
