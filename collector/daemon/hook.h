// Runs the operator's command for a stall, with its JSON on stdin, on threads of its own.
#pragma once

#include "collector/daemon/outlet.h"

struct hook;
// `command` is for /bin/sh, and must outlive the hook. Its stdout goes to our stderr.
struct hook *hook_open(const char *command, struct outlet *messages);
// Kills runs that do not end in a moment. Accepts NULL.
void hook_close(struct hook *hook);

// From any thread. Returns false if the rate limit turned it away.
bool hook_run(struct hook *hook, const char *json);
