#include "collector/stacks/stack_reader.h"

#include <string.h>

static_assert((int)SAMPLE_REGISTERS == (int)NATIVE_REGISTER_COUNT, "both follow DWARF");

void stack_reader_close(struct stack_reader *reader) {
    v8_reader_close(reader->v8);
    native_process_close(reader->process);
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    return task_read_memory(((const struct stack_reader *)context)->task, address, buffer, size);
}

static void each_symbol(void *context, const char *name, bool whole, symbol_visitor visit,
                        void *data) {
    native_each_symbol(((const struct stack_reader *)context)->process, name, whole, visit, data);
}

bool stack_reader_ready(struct stack_reader *reader, const struct ring_view *view) {
    if (!view->has_javascript)
        return true;
    if (!reader->sought_v8 && view->isolate.exit_fp_at) {
        struct error ignored;
        const struct memory_source source = {read_memory, each_symbol, reader};
        reader->sought_v8 = true;
        reader->process = native_process_open(reader->room->symbols, reader->task->pid, &ignored);
        reader->v8 = reader->process ? v8_reader_open(&source, &view->isolate) : nullptr;
    }
    return reader->v8;
}

bool fetch_timer_sample(struct stack_reader *reader, const struct ring_view *view,
                        uint64_t number) {
    enum { SPARE_BYTES = 1024 };
    struct stack_sample *sample = &reader->room->sample;
    const uint64_t slot =
        view->area + offsetof(struct sample_area, slots) + number % SAMPLE_SLOTS * sizeof *sample;
    const size_t header_bytes = offsetof(struct stack_sample, bytes);
    // One stack is about as deep as the one before, so the first read mostly brings all of it.
    const size_t guess_bytes = MIN(reader->stack_bytes + SPARE_BYTES, SAMPLE_STACK_BYTES);
    const struct stack_part *parts = sample->parts;
    if (!task_read_memory(reader->task, slot, sample, header_bytes + guess_bytes) ||
        !parts[0].size || parts[0].size > SAMPLE_STACK_BYTES ||
        parts[1].size > SAMPLE_STACK_BYTES - parts[0].size)
        return false;
    reader->stack_bytes = parts[0].size + parts[1].size;
    return reader->stack_bytes <= guess_bytes ||
           task_read_memory(reader->task, slot + header_bytes + guess_bytes,
                            sample->bytes + guess_bytes, reader->stack_bytes - guess_bytes);
}

static uint64_t word_at(const struct stack_reader *reader, uint64_t address) {
    uint64_t word;
    return address && task_read_memory(reader->task, address, &word, sizeof word) ? word : 0;
}

static struct stack_sample *begin_sample(struct stack_reader *reader,
                                         const struct ring_view *view) {
    struct stack_sample *sample = &reader->room->sample;
    memset(sample, 0, offsetof(struct stack_sample, bytes));
    sample->gc = view->gc;
    sample->exit_fp = word_at(reader, view->isolate.exit_fp_at);
    return sample;
}

static bool copy_from(struct stack_reader *reader, const struct ring_view *view, uint64_t sp) {
    struct stack_sample *sample = &reader->room->sample;
    if (sp >= view->stack_top)
        return false;
    sample->registers[NATIVE_SP] = sp;
    struct stack_part *parts = sample->parts;
    plan_stack_parts(parts, sp, sample->exit_fp ? sample->exit_fp : sample->c_call_fp,
                     view->stack_top);
    return task_read_memory(reader->task, parts[0].address, sample->bytes, parts[0].size) &&
           task_read_memory(reader->task, parts[1].address, sample->bytes + parts[0].size,
                            parts[1].size);
}

bool fetch_still_stack(struct stack_reader *reader, const struct ring_view *view,
                       const struct task_call *call) {
    struct stack_sample *sample = begin_sample(reader, view);
    sample->c_call_fp = word_at(reader, view->isolate.c_call_fp_at);
    sample->c_call_pc = word_at(reader, view->isolate.c_call_pc_at);
    sample->registers[NATIVE_PC] = call->pc;
    return call->sp && copy_from(reader, view, call->sp);
}

bool fetch_stack_under_native_call(struct stack_reader *reader, const struct ring_view *view) {
    enum { FRAME_HEADER_BYTES = 64, CHECKED_BYTES = 512 };
    const struct stack_sample *sample = begin_sample(reader, view);
    if (sample->exit_fp < FRAME_HEADER_BYTES ||
        !copy_from(reader, view, sample->exit_fp - FRAME_HEADER_BYTES) ||
        sample->parts[0].size < FRAME_HEADER_BYTES + CHECKED_BYTES)
        return false;
    // The call may return at any moment. The copy counts only if it is still the same call.
    uint8_t again[CHECKED_BYTES];
    return word_at(reader, view->isolate.exit_fp_at) == sample->exit_fp &&
           task_read_memory(reader->task, sample->exit_fp, again, sizeof again) &&
           memcmp(again, sample->bytes + FRAME_HEADER_BYTES, sizeof again) == 0;
}

static bool has_native_frames(const struct js_stack *stack) {
    for (guint i = 0; stack->steps && i < stack->steps->len; i++) {
        if (!g_array_index(stack->steps, struct stack_step, i).frame)
            return true;
    }
    return stack->in_native_code;
}

static struct native_registers known_registers(const struct stack_sample *sample) {
    struct native_registers registers = {};
    const bool from_timer = sample->time_ns;
    for (int i = 0; i < NATIVE_REGISTER_COUNT; i++) {
        if (from_timer || sample->registers[i])
            native_register_set(&registers, i, sample->registers[i]);
    }
    return registers;
}

bool decode_fetched(struct stack_reader *reader, struct gc_sequence gc, struct capture *capture) {
    const struct stack_sample *sample = &reader->room->sample;
    if (!reader->v8)
        capture->js.in_native_code = true;
    else if (!v8_read_stack(reader->v8, sample, gc, &capture->js))
        return false;
    capture->kind = CAPTURE_STACK;
    capture->registers = known_registers(sample);
    g_free((void *)capture->copy.bytes);
    capture->copy = (struct stack_copy){};
    if (has_native_frames(&capture->js))
        capture->copy = (struct stack_copy){sample->parts[0].address,
                                            g_memdup2(sample->bytes, sample->parts[0].size),
                                            sample->parts[0].size};
    return true;
}
