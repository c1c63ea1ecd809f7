#include "collector/stacks/v8/places.h"

#include "collector/stacks/v8/deopt_points_x86_64.h"

#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

enum { MAX_INLINED = 64 };

struct places {
    const struct heap *heap;
    struct functions *functions;
    struct deopt_reader *deopt_reader;
    GHashTable *frames;          // By the address of a bytecode, an instruction or a function.
    GHashTable *bytecode_owners; // BytecodeArray to SharedFunctionInfo.
    bool sought_bytecode_sizes;
    struct bytes bytecode_sizes; // A row for each of three operand widths. Empty if stripped.
};

struct places *places_open(const struct heap *heap) {
    struct places *places = g_new0(struct places, 1);
    places->heap = heap;
    places->functions = functions_open(heap);
    places->deopt_reader = deopt_reader_open(heap);
    places->frames =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)js_frame_unref);
    places->bytecode_owners = g_hash_table_new(nullptr, nullptr);
    return places;
}

void places_close(struct places *places) {
    g_hash_table_unref(places->frames);
    g_hash_table_unref(places->bytecode_owners);
    functions_close(places->functions);
    deopt_reader_close(places->deopt_reader);
    g_free(places->bytecode_sizes.data);
    g_free(places);
}

void places_forget(struct places *places) {
    g_hash_table_remove_all(places->frames);
    g_hash_table_remove_all(places->bytecode_owners);
    functions_forget(places->functions);
}

size_t places_count(const struct places *places) {
    return g_hash_table_size(places->frames);
}

static struct js_frame *recall(const struct places *places, uint64_t key) {
    return g_hash_table_lookup(places->frames, GSIZE_TO_POINTER(key));
}

static struct js_frame *remember(struct places *places, uint64_t key, struct js_frame *frame) {
    if (frame)
        g_hash_table_insert(places->frames, GSIZE_TO_POINTER(key), frame);
    return frame;
}

struct position {
    int32_t offset;   // In the script's source; -1 if unknown.
    int32_t inlining; // Which inlined call it belongs to; -1 for the function itself.
};

static struct position unpack_position(uint64_t bits) {
    const int32_t inlining = (int32_t)(bits >> 31 & 0xffff) - 1;
    const bool in_v8_itself = bits & 1;
    return (struct position){in_v8_itself ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1, inlining};
}

// A position table is pairs of differences: in the code, counted from -1, and in the position.
static struct position find_position(const struct heap *heap, tagged array, int64_t code_offset) {
    const unsigned flag_bits = heap->layout.version.major < 14 ? 1 : 2;
    struct bytes table = heap_array_bytes(heap, array, ARRAY_DATA);
    uint64_t bits = 0;
    for (int64_t reached = -1; table.at < table.size;) {
        const bool first = table.at == 0;
        reached += (uint32_t)(bytes_varint(&table) >> flag_bits);
        if (reached > code_offset && !first)
            break;
        const uint64_t zigzag = bytes_varint(&table);
        bits += zigzag >> 1 ^ -(zigzag & 1);
    }
    g_free(table.data);
    return unpack_position(bits);
}

static struct js_frame *read_bytecode_frame(struct places *places, tagged shared, tagged bytecode,
                                            int32_t offset) {
    const struct heap *heap = places->heap;
    const tagged table = heap_field(heap, bytecode, heap->layout.version.bytecode_positions);
    g_hash_table_insert(places->bytecode_owners, GSIZE_TO_POINTER(bytecode),
                        GSIZE_TO_POINTER(shared));
    return functions_frame(places->functions, shared, find_position(heap, table, offset).offset);
}

tagged places_owner_of_bytecode(const struct places *places, tagged bytecode) {
    return GPOINTER_TO_SIZE(
        g_hash_table_lookup(places->bytecode_owners, GSIZE_TO_POINTER(bytecode)));
}

struct js_frame *place_without_position(struct places *places, tagged shared) {
    struct js_frame *frame = recall(places, shared);
    return frame ? frame : remember(places, shared, functions_frame(places->functions, shared, -1));
}

static uint64_t bytecode_address(const struct places *places, tagged bytecode, int32_t offset) {
    return bytecode + (uint64_t)(places->heap->layout.constants.bytecode_data + (int64_t)offset);
}

struct js_frame *place_seen_in_code(const struct places *places, uint64_t pc) {
    return recall(places, pc);
}

struct js_frame *place_seen_in_bytecode(const struct places *places, tagged bytecode,
                                        int32_t offset) {
    return places_owner_of_bytecode(places, bytecode)
               ? recall(places, bytecode_address(places, bytecode, offset))
               : nullptr;
}

struct js_frame *place_in_bytecode(struct places *places, tagged shared, tagged bytecode,
                                   int32_t offset) {
    const struct heap *heap = places->heap;
    if (offset < -1 || offset >= small_integer(heap_field(heap, bytecode, ARRAY_LENGTH)))
        return place_without_position(places, shared);
    const uint64_t key = bytecode_address(places, bytecode, offset);
    struct js_frame *frame = recall(places, key);
    return frame ? frame
                 : remember(places, key, read_bytecode_frame(places, shared, bytecode, offset));
}

// The size of the bytecode at `bytecodes->at`, with its prefix; 0 if it is not one.
static size_t bytecode_size(const struct bytes *sizes, const struct bytes *bytecodes) {
    enum { WIDTHS = 3, LAST_PREFIX = 3 }; // Wide and ExtraWide, then their debugging forms.
    const size_t count = sizes->size / WIDTHS;
    const uint8_t first = bytecodes->data[bytecodes->at];
    const size_t prefix = first <= LAST_PREFIX, width = prefix ? 1 + first % 2U : 0;
    if (bytecodes->at + prefix >= bytecodes->size)
        return 0;
    const uint8_t opcode = bytecodes->data[bytecodes->at + prefix];
    return opcode < count ? prefix + sizes->data[width * count + opcode] : 0;
}

// Baseline code lists the length of its prologue, and then that of the code for each bytecode.
static bool find_baseline_offset(struct places *places, const struct code *code, uint64_t pc,
                                 int32_t *offset) {
    const struct heap *heap = places->heap;
    struct bytes *sizes = &places->bytecode_sizes;
    if (!places->sought_bytecode_sizes)
        sizes->data = memory_read_symbol(heap->memory, BYTECODE_SIZES, &sizes->size);
    places->sought_bytecode_sizes = true;
    struct bytes lengths = heap_array_bytes(
        heap, heap_field(heap, code->object, heap->layout.version.code_positions), ARRAY_DATA);
    struct bytes bytecodes =
        heap_array_bytes(heap, code->bytecode, (uint32_t)heap->layout.constants.bytecode_data);
    *offset = -1;
    uint64_t end = code->start + bytes_varint(&lengths);
    for (size_t size; end <= pc && lengths.at < lengths.size && bytecodes.at < bytecodes.size &&
                      (size = bytecode_size(sizes, &bytecodes));
         bytecodes.at += size) {
        *offset = (int32_t)bytecodes.at;
        end += bytes_varint(&lengths);
    }
    g_free(lengths.data);
    g_free(bytecodes.data);
    return end > pc;
}

struct js_frame *place_in_baseline(struct places *places, tagged shared, const struct code *code,
                                   uint64_t pc) {
    struct js_frame *frame = recall(places, pc);
    if (frame)
        return frame;
    int32_t offset;
    frame = find_baseline_offset(places, code, pc, &offset)
                ? place_in_bytecode(places, shared, code->bytecode, offset)
                : place_without_position(places, shared);
    return frame ? remember(places, pc, js_frame_ref(frame)) : nullptr;
}

// Takes both. If either is missing, so is the result.
static struct js_frame *inline_into(struct js_frame *inner, struct js_frame *outer) {
    if (inner && outer) {
        inner->inlined_into = outer;
        return inner;
    }
    js_frame_unref(inner);
    js_frame_unref(outer);
    return nullptr;
}

// Each inlined call is described by its position in its caller, and a literal for the callee.
static struct js_frame *read_inlined(struct places *places, tagged shared, tagged deopt_data,
                                     struct position position, unsigned depth) {
    enum { INLINING_BYTES = 16, INLINING_LITERAL = 8 };
    const struct heap *heap = places->heap;
    if (position.inlining < 0)
        return functions_frame(places->functions, shared, position.offset);
    const tagged inlinings = heap_element(heap, deopt_data, heap->layout.version.deopt_inlinings);
    const int32_t start = position.inlining * INLINING_BYTES;
    if (depth == MAX_INLINED || start >= small_integer(heap_field(heap, inlinings, ARRAY_LENGTH)))
        return nullptr;
    const uint64_t entry = ARRAY_DATA + (uint64_t)start;
    const int32_t literal = (int32_t)heap_field(heap, inlinings, entry + INLINING_LITERAL);
    const tagged literals = heap_element(heap, deopt_data, heap->layout.version.deopt_literals);
    const tagged callee = literal < 0 ? shared : heap_element(heap, literals, (uint32_t)literal);
    const struct position call = unpack_position(heap_field(heap, inlinings, entry));
    return inline_into(functions_frame(places->functions, callee, position.offset),
                       read_inlined(places, shared, deopt_data, call, depth + 1));
}

static struct js_frame *read_from_deopt_point(struct places *places, const struct code *code,
                                              uint64_t pc, bool *at_call) {
    struct deopt_frame frames[MAX_INLINED];
    const size_t count =
        deopt_frames_near(places->deopt_reader, code, pc, frames, MAX_INLINED, at_call);
    struct js_frame *chain = nullptr;
    for (size_t i = 0; i < count && (chain || i == 0); i++) {
        struct js_frame *frame =
            read_bytecode_frame(places, frames[i].shared, frames[i].bytecode, frames[i].offset);
        chain = i ? inline_into(frame, chain) : frame;
    }
    return chain;
}

static struct js_frame *read_from_positions(struct places *places, tagged shared,
                                            const struct code *code, uint64_t pc) {
    const struct heap *heap = places->heap;
    const tagged table = heap_field(heap, code->object, heap->layout.version.code_positions);
    const tagged deopt_data = heap_field(heap, code->object, heap->layout.version.code_deopt_data);
    struct position position = {-1, -1};
    if (!returns_to_deopt_exit(heap, pc))
        position = find_position(heap, table, (int64_t)(pc - code->start));
    return read_inlined(places, shared, deopt_data, position, 0);
}

static bool have_same_functions(const struct js_frame *a, const struct js_frame *b) {
    while (a && b && a->script == b->script && a->function_offset == b->function_offset)
        a = a->inlined_into, b = b->inlined_into;
    return !a && !b;
}

// Takes `frame`, which is what the code's positions say, and mends it from the deoptimiser's data.
static struct js_frame *mend_maglev_frame(struct places *places, struct js_frame *frame,
                                          const struct code *code, uint64_t pc) {
    const struct heap *heap = places->heap;
    const tagged table = heap_field(heap, code->object, heap->layout.version.code_positions);
    bool at_call = false;
    struct js_frame *point = read_from_deopt_point(places, code, pc, &at_call);
    if (point && (at_call || !heap_field(heap, table, ARRAY_LENGTH))) {
        js_frame_unref(frame);
        return point;
    }
    if (point && have_same_functions(frame, point)) {
        js_frame_unref(frame->inlined_into);
        frame->inlined_into = g_steal_pointer(&point->inlined_into);
    }
    js_frame_unref(point);
    return frame;
}

struct js_frame *place_in_optimised(struct places *places, tagged shared, const struct code *code,
                                    uint64_t pc) {
    struct js_frame *frame = recall(places, pc);
    if (frame)
        return frame;
    frame = read_from_positions(places, shared, code, pc);
    if (code->tier == TIER_MAGLEV)
        frame = mend_maglev_frame(places, frame, code, pc);
    return remember(places, pc, frame);
}
