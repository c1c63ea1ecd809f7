#pragma once

#include "schemas/ring.h"

// Fills in what is the same for every thread of this process.
void identity_read(struct ring_identity *identity);
