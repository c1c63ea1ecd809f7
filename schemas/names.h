// Ids as words, and back. Each lookup takes any number, since ids come from untrusted input.
#pragma once

#include "schemas/vocabulary.h"

#include <stddef.h>
#include <stdint.h>

const char *phase_name(uint32_t phase);
const char *queue_name(uint32_t queue);
const char *callback_kind_name(uint32_t kind);
const char *gc_kind_name(uint32_t kind);
const char *wait_reason_name(uint32_t reason);
const char *role_name(uint32_t role);
const char *feature_name(uint32_t feature);
const char *event_kind_name(uint32_t kind);
const char *handle_type_name(uint32_t type);  // A uv_handle_type.
const char *fs_operation_name(uint32_t type); // A uv_fs_type.
const char *phase_order_name(uint32_t order);

// A call into the runtime as the program wrote it, where Node's name means nothing. Accepts NULL.
const char *call_as_written(const char *function);

// The id below `count` that `name_of` calls `name`, or -1.
int id_of_name(const char *(*name_of)(uint32_t), uint32_t count, const char *name);

// The phases of one iteration, in the order that they run.
const enum phase *phases_in_order(enum phase_order order, size_t *count);
