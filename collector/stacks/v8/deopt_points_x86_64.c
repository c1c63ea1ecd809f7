#include "collector/stacks/v8/deopt_points_x86_64.h"

#include <glib.h>
#include <string.h>

#define OPERAND_COUNTS                                                                             \
    "_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts"

// The deoptimisation data of V8 13 and 14: a header, then three small integers for each point.
enum { DATA_TRANSLATIONS = 0, DATA_BYTECODES = 2, DATA_FIRST_POINT = 12 };
enum { POINT_TRANSLATION = 1, POINT_EXIT = 2, POINT_WORDS = 3 };

struct deopt_reader {
    const struct heap *heap;
    bool sought_operand_counts;
    int32_t *operand_counts; // By opcode.
    size_t opcode_count;
};

struct deopt_reader *deopt_reader_open(const struct heap *heap) {
    struct deopt_reader *reader = g_new0(struct deopt_reader, 1);
    reader->heap = heap;
    return reader;
}

void deopt_reader_close(struct deopt_reader *reader) {
    g_free(reader->operand_counts);
    g_free(reader);
}

bool returns_to_deopt_exit(const struct heap *heap, uint64_t pc) {
    static const uint8_t call_through_root_register[] = {0x41, 0xff, 0x55};
    uint8_t bytes[sizeof call_through_root_register];
    return memory_read(heap->memory, pc + 1, bytes, sizeof bytes) &&
           memcmp(bytes, call_through_root_register, sizeof bytes) == 0;
}

struct nearest {
    int64_t pc_offset;
    int64_t point; // -1 for none yet.
    int64_t distance;
};

static void offer_point(struct nearest *nearest, int64_t point, int64_t pc_offset) {
    const int64_t distance = ABS(pc_offset - nearest->pc_offset);
    if (point >= 0 && (nearest->point < 0 || distance < nearest->distance))
        *nearest = (struct nearest){nearest->pc_offset, point, distance};
}

static int64_t unsigned_at(const uint8_t *bytes, size_t size) {
    uint32_t value = 0;
    memcpy(&value, bytes, MIN(size, sizeof value));
    return value;
}

// The safepoint table follows the instructions, and gives the point of each return address.
static void offer_calls(const struct heap *heap, const struct code *code, struct nearest *nearest) {
    struct {
        uint32_t stack_slots, entries, widths, tagged_slots;
    } header;
    const uint64_t address = code->start + code->size;
    if (!memory_read(heap->memory, address, &header, sizeof header) || !(header.widths & 1))
        return;
    const size_t registers = header.widths >> 1 & 7, pc = header.widths >> 4 & 7;
    const size_t point = header.widths >> 7 & 7, stride = 2 * pc + point + 1 + registers;
    const struct bytes table = heap_copy(heap, address + sizeof header, stride * header.entries);
    for (size_t at = 0; at < table.size; at += stride)
        offer_point(nearest, unsigned_at(table.data + at + pc, point) - 1,
                    unsigned_at(table.data + at, pc) - 1);
    g_free(table.data);
}

static int64_t point_with_exit(const struct bytes *points, int64_t exit_offset) {
    tagged point[POINT_WORDS];
    for (size_t i = 0; i < points->size / sizeof point; i++) {
        memcpy(point, points->data + i * sizeof point, sizeof point);
        if (small_integer(point[POINT_EXIT]) == exit_offset)
            return (int64_t)i;
    }
    return -1;
}

// A check is a conditional jump to a point's exit. The target must match exactly, which makes it
// safe to look for the opcode without decoding instructions.
static void offer_checks(const struct heap *heap, const struct code *code, tagged data,
                         struct nearest *nearest) {
    enum { REACH_BYTES = 256, JUMP_BYTES = 6 };
    const uint64_t words = (heap_field(heap, data, ARRAY_LENGTH) >> 32) - DATA_FIRST_POINT;
    const struct bytes points = heap_copy(
        heap, data - 1 + ARRAY_DATA + sizeof(tagged) * DATA_FIRST_POINT, sizeof(tagged) * words);
    const uint64_t from = (uint64_t)MAX(nearest->pc_offset - REACH_BYTES, 0);
    const struct bytes text =
        heap_copy(heap, code->start + from, MIN(code->size - from, 2 * REACH_BYTES));
    for (size_t at = 0; at + JUMP_BYTES <= text.size; at++) {
        if (text.data[at] != 0x0f || text.data[at + 1] >> 4 != 8)
            continue;
        const int64_t jump = (int64_t)(from + at);
        const int32_t distance = (int32_t)unsigned_at(text.data + at + 2, sizeof distance);
        offer_point(nearest, point_with_exit(&points, jump + JUMP_BYTES + distance), jump);
    }
    g_free(text.data);
    g_free(points.data);
}

struct operation {
    size_t opcode;
    uint64_t operands[8];
};

// The last opcode repeats operations of an earlier translation. Beyond it, the count is built in.
static struct operation next_operation(const struct deopt_reader *reader, struct bytes *bytes) {
    const size_t repeat = reader->opcode_count - 1;
    struct operation operation = {.opcode = repeat};
    if (bytes->at < bytes->size)
        operation.opcode = bytes->data[bytes->at++];
    if (operation.opcode > repeat)
        return (struct operation){repeat, {operation.opcode - repeat - 1}};
    const size_t count = (size_t)reader->operand_counts[operation.opcode];
    for (size_t i = 0; i < count && i < G_N_ELEMENTS(operation.operands); i++)
        operation.operands[i] = bytes_varint(bytes);
    return operation;
}

struct translation {
    struct bytes own, base; // Two places in the same bytes.
    uint64_t repeats_left;
};

static struct operation next_of_translation(const struct deopt_reader *reader,
                                            struct translation *translation) {
    const struct operation repeated = next_operation(reader, &translation->base);
    if (!translation->repeats_left) {
        const struct operation own = next_operation(reader, &translation->own);
        if (own.opcode != reader->opcode_count - 1)
            return own;
        translation->repeats_left = MAX(own.operands[0], 1);
    }
    translation->repeats_left--;
    return repeated;
}

// These operands have their sign in the lowest bit.
static struct deopt_frame frame_of_operation(const struct heap *heap, tagged data,
                                             const uint64_t *operands) {
    const tagged literals = heap_element(heap, data, heap->layout.version.deopt_literals);
    const tagged bytecodes = heap_element(heap, data, DATA_BYTECODES);
    return (struct deopt_frame){
        .offset = operands[0] & 1 ? -1 : (int32_t)(operands[0] >> 1),
        .shared = heap_element(heap, literals, (uint32_t)(operands[1] >> 1)),
        .bytecode = heap_element(heap, bytecodes, (uint32_t)(operands[2] >> 1)),
    };
}

static size_t read_frames(const struct deopt_reader *reader, tagged data, uint32_t point,
                          struct deopt_frame *frames, size_t capacity) {
    enum { BEGIN_BASE_DISTANCE = 0, BEGIN_JS_FRAMES = 2, MAX_OPERATIONS = 1 << 14 };
    enum { LAST_INTERPRETED_FRAME = 1, LAST_JS_FRAME = 3 };
    const struct heap *heap = reader->heap;
    struct bytes bytes =
        heap_array_bytes(heap, heap_element(heap, data, DATA_TRANSLATIONS), ARRAY_DATA);
    bytes.at =
        heap_element(heap, data, DATA_FIRST_POINT + POINT_WORDS * point + POINT_TRANSLATION) >> 32;
    struct translation translation = {bytes, bytes};
    const struct operation begin = next_operation(reader, &translation.own);
    translation.base.at -= begin.operands[BEGIN_BASE_DISTANCE];
    next_operation(reader, &translation.base);

    uint64_t frames_left = begin.operands[BEGIN_JS_FRAMES] >> 1;
    size_t count = 0;
    for (int i = 0; i < MAX_OPERATIONS && frames_left && count < capacity; i++) {
        const struct operation operation = next_of_translation(reader, &translation);
        frames_left -= operation.opcode <= LAST_JS_FRAME;
        if (operation.opcode <= LAST_INTERPRETED_FRAME)
            frames[count++] = frame_of_operation(heap, data, operation.operands);
    }
    g_free(bytes.data);
    return frames_left ? 0 : count;
}

static bool knows_opcodes(struct deopt_reader *reader) {
    if (!reader->sought_operand_counts && reader->heap->layout.version.major >= 13) {
        size_t size;
        reader->operand_counts = memory_read_symbol(reader->heap->memory, OPERAND_COUNTS, &size);
        reader->opcode_count = size / sizeof *reader->operand_counts;
    }
    reader->sought_operand_counts = true;
    return reader->opcode_count;
}

size_t deopt_frames_near(struct deopt_reader *reader, const struct code *code, uint64_t pc,
                         struct deopt_frame *frames, size_t capacity, bool *at_call) {
    if (!knows_opcodes(reader))
        return 0;
    const struct heap *heap = reader->heap;
    const tagged data = heap_field(heap, code->object, heap->layout.version.code_deopt_data);
    struct nearest nearest = {.pc_offset = (int64_t)(pc - code->start), .point = -1};
    offer_calls(heap, code, &nearest);
    *at_call = nearest.point >= 0 && !nearest.distance;
    if (!*at_call)
        offer_checks(heap, code, data, &nearest);
    const size_t count = nearest.point < 0
                             ? 0
                             : read_frames(reader, data, (uint32_t)nearest.point, frames, capacity);
    return count && frames[0].shared == code->shared ? count : 0;
}
