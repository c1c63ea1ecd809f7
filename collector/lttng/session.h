// An LTTng session of our own, set up with LTTng's command-line tools. It uses the session daemon
// that root may be running, and otherwise starts one.
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct lttng_session {
    char *home; // For $LTTNG_HOME: a user's own daemon has its sockets there.
    char *name; // NULL until the session exists.
    char **environment;
    pid_t daemon; // 0 unless we started it.
};

// Starts to record our tracepoints into `folder`. Close the session whether or not this succeeds.
int lttng_session_start(struct lttng_session *session, const char *folder, struct error *err);
// Returns once all events are in the folder.
int lttng_session_close(struct lttng_session *session, struct error *err);

void remove_folder(const char *path); // With all that it holds.
