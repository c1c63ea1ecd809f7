// V8's objects in another process. A read that fails gives 0, which is no object, so reads can be
// chained and checked once.
#pragma once

#include "collector/stacks/v8/layout.h"

// An object's address plus one, or a small integer in the upper half.
typedef uint64_t tagged;

enum { ARRAY_LENGTH = 8, ARRAY_DATA = 16, NO_TYPE = -2 };

struct heap {
    struct memory *memory;
    struct v8_layout layout;
};

static inline bool is_object(tagged value) {
    return (value & 7) == 1 && value >> 47 == 0;
}
static inline int32_t small_integer(tagged value) {
    return (int32_t)(value >> 32);
}

uint64_t heap_field(const struct heap *heap, tagged object, uint64_t offset);
tagged heap_element(const struct heap *heap, tagged array, uint32_t index); // Weak ones too.
int32_t heap_map_type(const struct heap *heap, tagged map);                 // Or NO_TYPE.
int32_t heap_type(const struct heap *heap, tagged object);                  // Or NO_TYPE.

// A copy of some bytes, and a place in them. Reading past the end gives zeros.
struct bytes {
    uint8_t *data; // For g_free.
    size_t size, at;
};

// Empty on failure.
struct bytes heap_copy(const struct heap *heap, uint64_t address, uint64_t size);
struct bytes heap_array_bytes(const struct heap *heap, tagged array, uint32_t data_offset);
uint64_t bytes_varint(struct bytes *bytes);

uint32_t heap_string_length(const struct heap *heap, tagged string); // 0 for any other value.
bool heap_string_units(const struct heap *heap, tagged string, uint32_t start, uint32_t count,
                       uint16_t *units);
// As UTF-8, for g_free; NULL if it is empty or no string.
char *heap_string(const struct heap *heap, tagged string, uint32_t max_units);
