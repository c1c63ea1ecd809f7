#include "collector/symbols/unwind.h"

#include "collector/symbols/frame_pointer_x86_64.h"
#include "collector/symbols/process_state.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

// What the unwinding tables say at one address. All false where they say nothing.
union traits {
    struct {
        bool has_rules, needs_fp, is_signal_frame, is_outermost;
        uint32_t saved_bytes;
    };
    void *packed;
};

struct walk {
    struct native_registers *registers; // Of the frame that was reached last.
    const struct stack_copy *stack;
    struct native_step *steps;
    size_t count, capacity;
    enum native_stop stop;
    bool at_first_frame;
    bool read_below_copy;
    bool starts_again; // From `registers`, with one that libdw did not have.
};

struct unwinder {
    const struct layout *layout;
    Dwfl *dwfl;
    bool attached;
    GHashTable *traits; // By pc.
    struct walk *walk;
};

bool stack_copy_word(const struct stack_copy *stack, uint64_t address, uint64_t *word) {
    const uint64_t offset = address - stack->address;
    if (stack->size < sizeof *word || offset > stack->size - sizeof *word)
        return false;
    memcpy(word, (const char *)stack->bytes + offset, sizeof *word);
    return true;
}

static int lend_elf(Dwfl_Module *, void **data, const char *, Dwarf_Addr, char **, Elf **elf) {
    const struct code_module *module = *data;
    *elf = elf_begin(-1, ELF_C_READ_MMAP, module->file->elf); // One more reference to it.
    return -1;
}

// The standard search may ask a debuginfod server.
static int find_no_debug_file(Dwfl_Module *, void **, const char *, Dwarf_Addr, const char *,
                              const char *, GElf_Word, char **) {
    return -1;
}

static pid_t list_no_threads(Dwfl *, void *, void **) {
    return 0;
}

static bool get_thread(Dwfl *, pid_t, void *unwinder, void **thread) {
    *thread = unwinder;
    return true;
}

static bool read_word(Dwfl *, Dwarf_Addr address, Dwarf_Word *word, void *unwinder) {
    struct walk *walk = ((struct unwinder *)unwinder)->walk;
    if (stack_copy_word(walk->stack, address, word))
        return true;
    if (address < walk->stack->address)
        walk->read_below_copy = true;
    else
        walk->stop = NATIVE_AT_END_OF_COPY;
    return false;
}

static uint64_t pc_within_instruction(const struct native_registers *registers) {
    return registers->value[NATIVE_PC] - registers->after_call;
}

static bool set_registers(Dwfl_Thread *thread, void *unwinder) {
    const struct native_registers *registers = ((struct unwinder *)unwinder)->walk->registers;
    for (int which = 0; which < NATIVE_PC; which++) {
        if (native_register_known(registers, (enum native_register)which))
            dwfl_thread_state_registers(thread, which, 1, &registers->value[which]);
    }
    const uint64_t pc = pc_within_instruction(registers);
    return dwfl_thread_state_registers(thread, NATIVE_PC, 1, &pc);
}

static void report_module(Dwfl *dwfl, struct code_module *module) {
    const Elf64_Phdr *first = elf_file_next_segment(module->file, nullptr), *last = first;
    if (!first)
        return;
    for (const Elf64_Phdr *s = first; s; s = elf_file_next_segment(module->file, s))
        last = s;
    Dwfl_Module *reported = dwfl_report_module(dwfl, module->file->path,
                                               module->bias + (first->p_vaddr & -first->p_align),
                                               module->bias + last->p_vaddr + last->p_memsz);
    void **data;
    if (dwfl_module_info(reported, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr))
        *data = module;
}

static struct unwinder *unwinder_open(const struct native_process *process) {
    static const Dwfl_Callbacks files = {.find_elf = lend_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {list_no_threads, get_thread, read_word,
                                                  set_registers};
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    unwinder->layout = &process->layout;
    unwinder->traits = g_hash_table_new(nullptr, nullptr);
    unwinder->dwfl = dwfl_begin(&files);
    for (guint i = 0; i < process->layout.modules->len; i++) {
        struct code_module *module = process->layout.modules->pdata[i];
        if (!module->is_copy)
            report_module(unwinder->dwfl, module);
    }
    dwfl_report_end(unwinder->dwfl, nullptr, nullptr);
    Elf *model = process->main_module ? process->main_module->file->elf : nullptr;
    unwinder->attached = dwfl_attach_state(unwinder->dwfl, model, process->pid, &threads, unwinder);
    return unwinder;
}

void unwinder_close(struct unwinder *unwinder) {
    if (!unwinder)
        return;
    dwfl_end(unwinder->dwfl);
    g_hash_table_unref(unwinder->traits);
    g_free(unwinder);
}

static union traits read_traits(Dwfl *dwfl, uint64_t pc) {
    union traits traits = {.packed = nullptr};
    Dwarf_Addr bias;
    Dwarf_CFI *tables = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl, pc), &bias);
    Dwarf_Frame *rules;
    if (!tables || dwarf_cfi_addrframe(tables, pc - bias, &rules) != 0)
        return traits;
    traits.has_rules = true;
    const int return_register = dwarf_frame_info(rules, nullptr, nullptr, &traits.is_signal_frame);
    Dwarf_Op room[3], *ops;
    size_t count;
    traits.is_outermost =
        dwarf_frame_register(rules, return_register, room, &ops, &count) == 0 && !count && ops;
    traits.needs_fp = dwarf_frame_cfa(rules, &ops, &count) == 0 && count == 1 &&
                      ops->atom == DW_OP_bregx && ops->number == NATIVE_FP;
    traits.saved_bytes = bytes_saved_below_fp(rules);
    free(rules);
    return traits;
}

static union traits traits_at(const struct unwinder *unwinder, uint64_t pc) {
    union traits traits = {.packed = nullptr};
    const struct code_range *range = layout_range_at(unwinder->layout, pc);
    if (range && range->module && !range->module->is_copy &&
        !g_hash_table_lookup_extended(unwinder->traits, GSIZE_TO_POINTER(pc), nullptr,
                                      &traits.packed)) {
        traits = read_traits(unwinder->dwfl, pc);
        g_hash_table_insert(unwinder->traits, GSIZE_TO_POINTER(pc), traits.packed);
    }
    return traits;
}

// False if the frame is not above the last one, as on a stack that changed while it was copied.
static bool take_registers(struct walk *walk, Dwfl_Frame *frame) {
    const struct native_registers inner = *walk->registers;
    struct native_registers outer = {.after_call = inner.after_call};
    uint64_t value;
    for (unsigned which = 0; which < NATIVE_PC; which++) {
        if (dwfl_frame_reg(frame, which, &value) == 0)
            native_register_set(&outer, which, value);
    }
    if (!dwfl_frame_pc(frame, &value, nullptr) || !native_register_known(&outer, NATIVE_SP) ||
        (inner.after_call && outer.value[NATIVE_SP] <= inner.value[NATIVE_SP]))
        return false;
    native_register_set(&outer, NATIVE_PC, value);
    // In an epilogue the tables still point at the slot from which fp has been popped.
    if (walk->read_below_copy && !native_register_known(&outer, NATIVE_FP) &&
        native_register_known(&inner, NATIVE_FP)) {
        native_register_set(&outer, NATIVE_FP, inner.value[NATIVE_FP]);
        walk->starts_again = true;
    }
    walk->read_below_copy = false;
    *walk->registers = outer;
    return true;
}

static int stop_walk(struct walk *walk, enum native_stop stop) {
    walk->stop = stop;
    return DWARF_CB_ABORT;
}

static int visit_frame(Dwfl_Frame *frame, void *data) {
    const struct unwinder *unwinder = data;
    struct walk *walk = unwinder->walk;
    if (!walk->at_first_frame && (!take_registers(walk, frame) || walk->starts_again))
        return stop_walk(walk, NATIVE_LOST);
    walk->at_first_frame = false;

    struct native_registers *registers = walk->registers;
    const struct native_step step = {pc_within_instruction(registers), registers->value[NATIVE_SP]};
    const union traits traits = traits_at(unwinder, step.pc);
    if (!traits.has_rules) // Where libdw would go on by guessing that there is a frame pointer.
        return stop_walk(walk, NATIVE_AT_FOREIGN_CODE);
    if (walk->count == walk->capacity)
        return stop_walk(walk, NATIVE_AT_CAPACITY);
    const bool lacks_fp = traits.needs_fp && !native_register_known(registers, NATIVE_FP);
    uint64_t fp;
    if (lacks_fp &&
        recover_frame_pointer(unwinder->layout, &step, traits.saved_bytes, walk->stack, &fp)) {
        native_register_set(registers, NATIVE_FP, fp);
        walk->starts_again = true;
        return stop_walk(walk, NATIVE_LOST);
    }
    walk->steps[walk->count++] = step;
    registers->after_call = !traits.is_signal_frame; // Of the frame that comes next.
    walk->stop = traits.is_outermost ? NATIVE_AT_OUTERMOST : NATIVE_LOST;
    return lacks_fp || traits.is_outermost ? DWARF_CB_ABORT : DWARF_CB_OK;
}

// The walk may have stopped only because the code there was loaded since the layout was read.
static bool found_new_module(struct native_process *process, const struct walk *walk) {
    if (walk->stop != NATIVE_AT_FOREIGN_CODE)
        return false;
    native_process_refresh(process, pc_within_instruction(walk->registers));
    return !process->unwinder;
}

size_t native_unwind(struct native_process *process, struct native_registers *registers,
                     const struct stack_copy *stack, struct native_step *steps, size_t capacity,
                     enum native_stop *stop) {
    struct walk walk = {registers, stack, steps, .capacity = capacity};
    native_process_refresh(process, pc_within_instruction(registers));
    do {
        if (!process->unwinder)
            process->unwinder = unwinder_open(process);
        struct unwinder *unwinder = process->unwinder;
        walk.stop = NATIVE_LOST;
        walk.at_first_frame = true;
        walk.starts_again = false;
        unwinder->walk = &walk;
        if (unwinder->attached)
            dwfl_getthread_frames(unwinder->dwfl, process->pid, visit_frame, unwinder);
        unwinder->walk = nullptr;
    } while (walk.starts_again || found_new_module(process, &walk));
    *stop = walk.stop;
    return walk.count;
}
