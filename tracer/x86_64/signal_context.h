// The registers of the code that a signal interrupted.
#pragma once

#include "schemas/ring_sampling.h"

uintptr_t signal_context_sp(const void *context);
void signal_context_registers(const void *context, uint64_t registers[SAMPLE_REGISTERS]);
