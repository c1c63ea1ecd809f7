// What can be told of a Node process from outside JavaScript.
#pragma once

#include "schemas/ring.h"

// Fills in the runtime and the script, if this is Node.
void node_describe(struct ring_identity *identity);

bool node_builds_snapshot();
