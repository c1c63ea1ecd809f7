// Tells a signal that went to our whole process group, and so has reached the command too, from
// one that was meant for us alone. The kernel does not say; but an idle process in the same group
// gets only the first kind.
#pragma once

#include <sys/types.h>

struct group_witness {
    pid_t pid;
    int socket; // -1 if there is no witness.
};

// Call it before any thread starts, with the signals to be asked about blocked.
void witness_start(struct group_witness *witness);
bool witness_got(const struct group_witness *witness,
                 int signal_number); // Since it was last asked.
void witness_stop(struct group_witness *witness);
