#include "collector/stacks/v8/reader.h"

#include "collector/stacks/v8/places.h"
#include "common/units.h"

#include <string.h>

// Offsets from a frame pointer.
enum {
    FP_CALLER_SP = 16,
    FP_RETURN_ADDRESS = 8,
    FP_CONTEXT_OR_MARKER = -8,
    FP_FUNCTION = -16,
    FP_BYTECODE = -32,
    FP_BYTECODE_OFFSET = -40,
    FP_ENTRY_OUTER_EXIT = -64,
    FP_BUILTIN_EXIT_TARGET = 24,
};

enum { MAX_PLACES = 1 << 17, RETURN_ADDRESS_REACH_BYTES = 512, MAX_GUESSES = 4 };

struct v8_reader {
    struct heap heap;
    struct code_map *codes;
    struct places *places;
    uint32_t cached_major_gc; // The sequence under which those two were filled.
    uint64_t memory_since_ns; // All that the heap's cache holds was read after this,
    uint32_t memory_gc;       // under this sequence.
    uint64_t interpreter_pc;  // Where the interpreter calls its handlers, once that was seen.
    struct js_frame *regexp, *wasm;
};

struct v8_reader *v8_reader_open(const struct memory_source *source,
                                 const struct ring_isolate *isolate) {
    struct heap heap = {.memory = memory_open(source)};
    if (!v8_layout_load(&heap.layout, heap.memory, isolate->v8_major, isolate->v8_minor)) {
        memory_close(heap.memory);
        return nullptr;
    }
    struct v8_reader *reader = g_new(struct v8_reader, 1);
    *reader = (struct v8_reader){heap};
    reader->codes = code_map_open(&reader->heap, isolate);
    reader->places = places_open(&reader->heap);
    reader->regexp = js_frame_new("RegExp", LANGUAGE_JS);
    reader->wasm = js_frame_new("WebAssembly", LANGUAGE_WASM);
    return reader;
}

void v8_reader_close(struct v8_reader *reader) {
    if (!reader)
        return;
    js_frame_unref(reader->regexp);
    js_frame_unref(reader->wasm);
    places_close(reader->places);
    code_map_close(reader->codes);
    memory_close(reader->heap.memory);
    g_free(reader);
}

void js_stack_clear(struct js_stack *stack) {
    for (guint i = 0; stack->steps && i < stack->steps->len; i++)
        js_frame_unref(g_array_index(stack->steps, struct stack_step, i).frame);
    if (stack->steps)
        g_array_unref(stack->steps);
    *stack = (struct js_stack){};
}

struct walk {
    struct v8_reader *reader;
    const struct heap *heap;
    const struct stack_sample *sample;
    uint64_t sp;
    bool young_unmoved; // No collection has come since the copy, so any pointer in it is good.
    bool old_unmoved;   // No full one has, so code and bytecode are where they were.
    struct js_stack *stack;
    size_t frames;
};

static const uint8_t *copied_word(const struct stack_sample *sample, uint64_t address) {
    const uint8_t *bytes = sample->bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(sample->parts); bytes += sample->parts[i++].size) {
        const struct stack_part *part = &sample->parts[i];
        if (part->size >= sizeof(uint64_t) &&
            address - part->address <= part->size - sizeof(uint64_t))
            return bytes + (address - part->address);
    }
    return nullptr;
}

// 0 outside the copy, and below the stack pointer, where a frame has yet to be filled in.
static uint64_t slot(const struct walk *walk, uint64_t fp, int offset) {
    const uint64_t address = fp + (uint64_t)offset;
    const uint8_t *bytes = address >= walk->sp ? copied_word(walk->sample, address) : nullptr;
    uint64_t word = 0;
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return word;
}

static bool push_frame(struct walk *walk, struct js_frame *frame) {
    if (!frame)
        return false;
    const struct stack_step step = {.frame = js_frame_ref(frame)};
    g_array_append_val(walk->stack->steps, step);
    for (; frame; frame = frame->inlined_into)
        walk->frames++;
    return true;
}

static void push_once(struct walk *walk, struct js_frame *frame) {
    const GArray *steps = walk->stack->steps;
    if (!steps->len || g_array_index(steps, struct stack_step, steps->len - 1).frame != frame)
        push_frame(walk, frame);
}

static tagged trusted_function(const struct walk *walk, uint64_t fp) {
    return walk->young_unmoved ? function_shared(walk->heap, slot(walk, fp, FP_FUNCTION)) : 0;
}

// Closures move with each minor collection, but bytecode does not, so it vouches for them. If the
// frame is still on the real stack, the collector has kept its pointer there up to date.
static tagged function_of_bytecode(const struct walk *walk, uint64_t fp, tagged bytecode) {
    tagged shared = places_owner_of_bytecode(walk->reader->places, bytecode);
    if (shared && walk->old_unmoved)
        return shared;
    shared = moved_function_shared(walk->heap, slot(walk, fp, FP_FUNCTION));
    if (shared_bytecode(walk->heap, shared) == bytecode)
        return shared;
    const tagged current = memory_word(walk->heap->memory, fp + (uint64_t)FP_FUNCTION);
    shared = moved_function_shared(walk->heap, current);
    return shared_bytecode(walk->heap, shared) == bytecode ? shared : trusted_function(walk, fp);
}

static bool code_runs_frame(const struct walk *walk, const struct code *code, uint64_t fp) {
    if (!is_object(slot(walk, fp, FP_CONTEXT_OR_MARKER)))
        return false;
    if (code->tier == TIER_BASELINE)
        return code->bytecode == slot(walk, fp, FP_BYTECODE);
    return !code->shared ||
           code->shared == moved_function_shared(walk->heap, slot(walk, fp, FP_FUNCTION));
}

static struct js_frame *compiled_frame(const struct walk *walk, const struct code *code,
                                       uint64_t fp, uint64_t pc) {
    struct places *places = walk->reader->places;
    if (!walk->old_unmoved && !code_runs_frame(walk, code, fp))
        return nullptr;
    if (code->tier == TIER_BASELINE) {
        const tagged shared = code->bytecode ? function_of_bytecode(walk, fp, code->bytecode) : 0;
        return shared ? place_in_baseline(places, shared, code, pc) : nullptr;
    }
    const tagged shared = code->shared ? code->shared : trusted_function(walk, fp);
    return shared ? place_in_optimised(places, shared, code, pc) : nullptr;
}

// The interpreter keeps its bytecode in r12 and its offset in r9, and saves that only for a call.
static int32_t bytecode_offset(const struct walk *walk, uint64_t fp, tagged bytecode) {
    const uint64_t *registers = walk->sample->registers;
    const bool live =
        !walk->stack->in_native_code && fp == registers[NATIVE_FP] &&
        registers[NATIVE_R12] == bytecode &&
        registers[NATIVE_R9] - (uint32_t)(walk->heap->layout.constants.bytecode_data - 1) <
            heap_field(walk->heap, bytecode, ARRAY_LENGTH) >> 32;
    const uint64_t from_pointer =
        live ? registers[NATIVE_R9] : slot(walk, fp, FP_BYTECODE_OFFSET) >> 32;
    return (int32_t)(from_pointer - (uint32_t)(walk->heap->layout.constants.bytecode_data - 1));
}

// Only an interpreted frame is returned to at the interpreter's call, so its slots need no proof.
static struct js_frame *familiar_frame(const struct walk *walk, uint64_t fp, uint64_t pc) {
    if (!pc || pc != walk->reader->interpreter_pc || !walk->old_unmoved)
        return nullptr;
    const tagged bytecode = slot(walk, fp, FP_BYTECODE);
    return place_seen_in_bytecode(walk->reader->places, bytecode,
                                  bytecode_offset(walk, fp, bytecode));
}

// A builtin that calls C may have no frame of its own, and so lie above a frame of any kind.
static void note_interpreted(const struct walk *walk, uint64_t pc) {
    if (code_map_is_builtin(walk->reader->codes, pc) && pc != walk->sample->c_call_pc - 1)
        walk->reader->interpreter_pc = pc;
}

static struct js_frame *uncompiled_frame(const struct walk *walk, uint64_t fp, uint64_t pc) {
    struct js_frame *familiar = familiar_frame(walk, fp, pc);
    if (familiar)
        return familiar;
    struct places *places = walk->reader->places;
    const tagged own = function_shared(walk->heap, slot(walk, fp, FP_FUNCTION));
    // A builtin's frame may have anything where an interpreted one has its bytecode.
    if (own && !script_object_of(walk->heap, own))
        return place_without_position(places, own);
    const tagged bytecode = slot(walk, fp, FP_BYTECODE),
                 offset = slot(walk, fp, FP_BYTECODE_OFFSET);
    if (heap_type(walk->heap, bytecode) != walk->heap->layout.constants.bytecode_type)
        return own && walk->young_unmoved ? place_without_position(places, own) : nullptr;
    const tagged shared = function_of_bytecode(walk, fp, bytecode);
    if (!shared)
        return nullptr;
    if (!offset || is_object(offset))
        return place_without_position(places, shared);
    if (shared == own)
        note_interpreted(walk, pc);
    return place_in_bytecode(places, shared, bytecode, bytecode_offset(walk, fp, bytecode));
}

// Code comes first: a frame that was optimised in mid-loop still has its interpreter's slots.
static bool push_js_frame(struct walk *walk, uint64_t fp, uint64_t pc) {
    if (walk->old_unmoved && code_map_covers(walk->reader->codes, pc) &&
        push_frame(walk, place_seen_in_code(walk->reader->places, pc)))
        return true;
    const struct code *code = code_map_find(walk->reader->codes, pc);
    return push_frame(walk,
                      code ? compiled_frame(walk, code, fp, pc) : uncompiled_frame(walk, fp, pc));
}

static void push_builtin_called(struct walk *walk, uint64_t fp) {
    const tagged shared = function_shared(walk->heap, slot(walk, fp, FP_BUILTIN_EXIT_TARGET));
    if (shared && !script_object_of(walk->heap, shared))
        push_frame(walk, place_without_position(walk->reader->places, shared));
}

static bool has_marker(uint64_t marker, int32_t frame_type) {
    return marker == 2 * (uint64_t)frame_type;
}

// C++ called into JavaScript at this frame, and need not keep frame pointers. Returns the frame
// through which JavaScript had called that C++, or 0.
static uint64_t leave_through_entry(struct walk *walk, uint64_t fp) {
    const uint64_t outer_fp = slot(walk, fp, FP_ENTRY_OUTER_EXIT);
    const struct stack_step native = {
        .pc = slot(walk, fp, FP_RETURN_ADDRESS), .sp = fp + FP_CALLER_SP, .fp = slot(walk, fp, 0)};
    if (outer_fp)
        g_array_append_val(walk->stack->steps, native);
    return outer_fp;
}

static bool is_beyond_copy(const struct walk *walk, uint64_t fp) {
    const struct stack_part *parts = walk->sample->parts, *last = &parts[parts[1].size > 0];
    return parts[0].size + parts[1].size == SAMPLE_STACK_BYTES &&
           fp + FP_CALLER_SP > last->address + last->size;
}

// True only if the chain of frames holds all the way out, or as far as a stack is kept.
static bool walk_frames(struct walk *walk, uint64_t fp, uint64_t pc) {
    const struct v8_constants *types = &walk->heap->layout.constants;
    while (walk->frames < STACK_MAX_FRAMES && !is_beyond_copy(walk, fp)) {
        const uint64_t marker = slot(walk, fp, FP_CONTEXT_OR_MARKER);
        uint64_t caller_fp = slot(walk, fp, 0);
        if (is_object(marker)) {
            if (slot(walk, fp, FP_FUNCTION) && !push_js_frame(walk, fp, pc))
                return false;
        } else if (has_marker(marker, types->builtin_exit_frame)) {
            push_builtin_called(walk, fp);
        } else if (has_marker(marker, types->wasm_frame)) {
            push_once(walk, walk->reader->wasm);
        } else if (has_marker(marker, types->entry_frame) ||
                   has_marker(marker, types->construct_entry_frame)) {
            caller_fp = leave_through_entry(walk, fp);
            if (!caller_fp)
                return true;
        }
        if (caller_fp <= fp)
            return false;
        pc = slot(walk, fp, FP_RETURN_ADDRESS) - 1; // Inside the call, not after it.
        fp = caller_fp;
    }
    walk->stack->cut = true;
    return walk->frames > 0;
}

static uint64_t find_return_address(const struct walk *walk, uint64_t fp) {
    for (uint64_t at = walk->sp; at < fp && at - walk->sp < RETURN_ADDRESS_REACH_BYTES; at += 8) {
        const uint64_t pc = slot(walk, at, 0) - 1;
        const struct code *code = code_map_find(walk->reader->codes, pc);
        if (code && code_runs_frame(walk, code, fp))
            return pc;
    }
    return 0;
}

// A thread can be stopped in a prologue, an epilogue or a builtin that makes no frame. The frame at
// fp is then the caller's, and its place is a return address just above sp.
static bool walk_from_interruption(struct walk *walk, uint64_t fp) {
    const uint64_t pc = walk->sample->registers[NATIVE_PC];
    const struct code *code = code_map_find(walk->reader->codes, pc);
    if (code && code_runs_frame(walk, code, fp))
        return walk_frames(walk, fp, pc);
    if (code && code->shared && walk->old_unmoved &&
        !push_frame(walk, place_in_optimised(walk->reader->places, code->shared, code, pc)))
        return false;
    return walk_frames(walk, fp, find_return_address(walk, fp));
}

static void restart(struct walk *walk, bool in_native_code) {
    js_stack_clear(walk->stack);
    walk->stack->steps = g_array_sized_new(false, false, sizeof(struct stack_step), 32);
    walk->stack->in_native_code = in_native_code;
    walk->frames = 0;
}

// For a thread of which the kernel tells only sp and pc: the lowest frame whose chain holds.
static bool walk_from_guess(struct walk *walk) {
    const struct code *code =
        code_map_find(walk->reader->codes, walk->sample->registers[NATIVE_PC]);
    int guesses = 0;
    for (uint64_t fp = walk->sp; guesses < MAX_GUESSES && copied_word(walk->sample, fp); fp += 8) {
        const uint64_t caller_fp = slot(walk, fp, 0);
        if (caller_fp <= fp || caller_fp - fp > SAMPLE_STACK_BYTES ||
            !is_object(slot(walk, fp, FP_CONTEXT_OR_MARKER)) ||
            !function_shared(walk->heap, slot(walk, fp, FP_FUNCTION)))
            continue;
        guesses++;
        restart(walk, false);
        if ((!code || code_runs_frame(walk, code, fp)) && walk_from_interruption(walk, fp))
            return true;
    }
    return false;
}

static bool walk_sample(struct walk *walk) {
    const struct stack_sample *sample = walk->sample;
    const uint64_t pc = sample->registers[NATIVE_PC], fp = sample->registers[NATIVE_FP];
    const bool generated = code_map_covers(walk->reader->codes, pc);
    const bool in_v8_code = generated || code_map_is_builtin(walk->reader->codes, pc);
    // An exception leaves these behind for a moment, pointing at frames that are gone.
    const uint64_t exit_fp = sample->exit_fp > walk->sp ? sample->exit_fp : 0;
    const uint64_t c_call_fp = sample->c_call_fp > walk->sp ? sample->c_call_fp : 0;
    restart(walk, !in_v8_code);
    if (c_call_fp && (!exit_fp || c_call_fp < exit_fp)) {
        // The only generated code that is called as C is that of regular expressions.
        if (generated && !code_map_find(walk->reader->codes, pc))
            push_frame(walk, walk->reader->regexp);
        return walk_frames(walk, c_call_fp, sample->c_call_pc - 1);
    }
    if (exit_fp)
        return walk_frames(walk, exit_fp, 0);
    if (fp ? walk_from_interruption(walk, fp) : in_v8_code && walk_from_guess(walk))
        return true;
    // Native code with no way back to JavaScript was not called from it.
    restart(walk, true);
    return !in_v8_code;
}

// Memory that was read after a sample was taken is as good as any that could be read now, unless a
// collection has moved it. So samples that are fetched together share their reads.
static void freshen_memory(struct v8_reader *reader, const struct stack_sample *sample,
                           uint32_t gc) {
    memory_renew_budget(reader->heap.memory);
    if (sample->time_ns && sample->time_ns < reader->memory_since_ns && gc == reader->memory_gc &&
        gc % 2 == 0)
        return;
    memory_forget(reader->heap.memory);
    reader->memory_since_ns = monotonic_ns();
    reader->memory_gc = gc;
}

bool v8_read_stack(struct v8_reader *reader, const struct stack_sample *sample,
                   struct gc_sequence gc, struct js_stack *stack) {
    freshen_memory(reader, sample, gc.any);
    if (gc.major != reader->cached_major_gc || places_count(reader->places) > MAX_PLACES) {
        places_forget(reader->places);
        code_map_forget(reader->codes);
        reader->cached_major_gc = gc.major;
    }
    struct walk walk = {
        .reader = reader,
        .heap = &reader->heap,
        .sample = sample,
        .sp = sample->registers[NATIVE_SP],
        .young_unmoved = gc.any == sample->gc.any,
        .old_unmoved = gc.major == sample->gc.major,
        .stack = stack,
    };
    if (walk_sample(&walk))
        return true;
    js_stack_clear(stack);
    return false;
}
