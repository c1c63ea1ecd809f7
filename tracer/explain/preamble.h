// The scripts that follow a Node program's jobs and writes from inside.
#pragma once

#include "tracer/node/v8_api.h"
#include "tracer/thread.h"

void preamble_install(const struct module *libuv);
void preamble_run(struct thread *thread, v8_local context, v8_local arguments[4]);
