// Lets Ctrl-C or a kill end long work in good order, so that no half-written file stays behind.
#pragma once

#include "common/error.h"

// From now on SIGINT, SIGTERM and SIGHUP are only noted, and cut a blocked system call short.
void defer_interruptions();
// -1 if one has come: the work should be undone.
int check_interruption(struct error *err);
// Ends the process with the signal that came, if one did.
void resume_interruptions();
