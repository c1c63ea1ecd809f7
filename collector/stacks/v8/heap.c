#include "collector/stacks/v8/heap.h"

#include <glib.h>

enum { MAP_INSTANCE_TYPE = 12, COPY_MAX_BYTES = 16 << 20 };

uint64_t heap_field(const struct heap *heap, tagged object, uint64_t offset) {
    return is_object(object) ? memory_word(heap->memory, object - 1 + offset) : 0;
}

tagged heap_element(const struct heap *heap, tagged array, uint32_t index) {
    const tagged weak_bit = 2;
    if ((int64_t)index >= small_integer(heap_field(heap, array, ARRAY_LENGTH)))
        return 0;
    return heap_field(heap, array, ARRAY_DATA + sizeof(tagged) * index) & ~weak_bit;
}

int32_t heap_map_type(const struct heap *heap, tagged map) {
    uint16_t type;
    if (!is_object(map) ||
        !memory_read(heap->memory, map - 1 + MAP_INSTANCE_TYPE, &type, sizeof type))
        return NO_TYPE;
    return type;
}

int32_t heap_type(const struct heap *heap, tagged object) {
    const int32_t type = heap_map_type(heap, heap_field(heap, object, 0));
    // An object that has just been moved has a forwarding address for a map.
    if (type == NO_TYPE && is_object(object))
        memory_doubt(heap->memory);
    return type;
}

struct bytes heap_copy(const struct heap *heap, uint64_t address, uint64_t size) {
    uint8_t *data = size <= COPY_MAX_BYTES ? g_malloc(size) : nullptr;
    if (data && memory_read(heap->memory, address, data, size))
        return (struct bytes){data, size};
    g_free(data);
    return (struct bytes){};
}

struct bytes heap_array_bytes(const struct heap *heap, tagged array, uint32_t data_offset) {
    const tagged length = heap_field(heap, array, ARRAY_LENGTH);
    return heap_copy(heap, array - 1 + data_offset, (uint32_t)length ? 0 : length >> 32);
}

uint64_t bytes_varint(struct bytes *bytes) {
    uint64_t value = 0;
    for (unsigned shift = 0; bytes->at < bytes->size && shift < 64; shift += 7) {
        const uint8_t byte = bytes->data[bytes->at++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

// Bits of a string's instance type, and its fields.
enum string_shape { SEQUENTIAL, CONCATENATED, EXTERNAL, SLICED, THIN = 5 };
enum { SHAPE_MASK = 7, ONE_BYTE = 8, UNCACHED = 16, FIRST_NON_STRING_TYPE = 128 };
enum { STRING_HASH_AND_LENGTH = 8, STRING_FIRST = 16, STRING_SECOND = 24, STRING_MAX_PIECES = 256 };

uint32_t heap_string_length(const struct heap *heap, tagged string) {
    if ((uint32_t)heap_type(heap, string) >= FIRST_NON_STRING_TYPE)
        return 0;
    return (uint32_t)(heap_field(heap, string, STRING_HASH_AND_LENGTH) >> 32);
}

static bool read_characters(const struct heap *heap, uint64_t address, bool one_byte,
                            uint32_t start, uint32_t count, uint16_t *units) {
    if (!one_byte)
        return memory_read(heap->memory, address + 2 * (uint64_t)start, units, 2 * (size_t)count);
    uint8_t narrow[64 << 10];
    for (size_t done = 0; done < count; done += sizeof narrow) {
        const size_t size = MIN(count - done, sizeof narrow);
        if (!memory_read(heap->memory, address + start + done, narrow, size))
            return false;
        for (size_t i = 0; i < size; i++)
            units[done + i] = narrow[i];
    }
    return true;
}

static bool read_units(const struct heap *heap, tagged string, uint32_t start, uint32_t count,
                       uint16_t *units, uint32_t *pieces) {
    if (count == 0)
        return true;
    if ((uint64_t)start + count > heap_string_length(heap, string) || ++*pieces > STRING_MAX_PIECES)
        return false;
    const int32_t type = heap_type(heap, string);
    const tagged first = heap_field(heap, string, STRING_FIRST);
    const tagged second = heap_field(heap, string, STRING_SECOND);
    switch (type & SHAPE_MASK) {
    case SEQUENTIAL:
        return read_characters(heap, string - 1 + STRING_FIRST, type & ONE_BYTE, start, count,
                               units);
    case EXTERNAL:
        return !(type & UNCACHED) &&
               read_characters(heap, second, type & ONE_BYTE, start, count, units);
    case THIN:
        return read_units(heap, first, start, count, units, pieces);
    case SLICED:
        return read_units(heap, first, start + (uint32_t)small_integer(second), count, units,
                          pieces);
    case CONCATENATED: {
        const uint32_t split = heap_string_length(heap, first);
        const uint32_t left = start < split ? MIN(split - start, count) : 0;
        return read_units(heap, first, start, left, units, pieces) &&
               read_units(heap, second, start + left - split, count - left, units + left, pieces);
    }
    default:
        return false;
    }
}

bool heap_string_units(const struct heap *heap, tagged string, uint32_t start, uint32_t count,
                       uint16_t *units) {
    uint32_t pieces = 0;
    return read_units(heap, string, start, count, units, &pieces);
}

static bool is_surrogate(uint16_t unit) {
    return (unit & 0xf800) == 0xd800;
}

// JavaScript allows half a surrogate pair, and a NUL; UTF-8 in a C string does not.
static void replace_unpaired(uint16_t *units, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (i + 1 < count && (units[i] & 0xfc00) == 0xd800 && (units[i + 1] & 0xfc00) == 0xdc00)
            i++;
        else if (is_surrogate(units[i]) || !units[i])
            units[i] = 0xfffd;
    }
}

char *heap_string(const struct heap *heap, tagged string, uint32_t max_units) {
    const uint32_t length = heap_string_length(heap, string), count = MIN(length, max_units);
    uint16_t *units = g_new(uint16_t, count);
    char *text = nullptr;
    if (units && heap_string_units(heap, string, 0, count, units)) {
        replace_unpaired(units, count);
        text = g_utf16_to_utf8(units, count, nullptr, nullptr, nullptr);
    }
    g_free(units);
    return text;
}
