#include "collector/symbols/describe.h"
#include "collector/symbols/owners.h"
#include "collector/symbols/process_state.h"
#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A library may be unloaded and another put in its place, which no address would give away.
constexpr uint64_t LAYOUT_MAX_AGE_NS = NS_PER_S;
// Addresses that lead nowhere may take at most this part of the time.
enum { READ_PAUSE_FACTOR = 20 };

static uint64_t thread_cpu_ns() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static int read_layout(struct native_process *process) {
    const uint64_t start_ns = thread_cpu_ns();
    const int changed =
        layout_read(&process->layout, process->symbols, process->pid, process->folder);
    process->read_cost_ns = changed > 0 ? 0 : thread_cpu_ns() - start_ns;
    process->read_ns = monotonic_ns();
    if (changed > 0) {
        g_clear_pointer(&process->unwinder, unwinder_close);
        process->main_module = assign_owners(&process->layout);
    }
    return changed;
}

struct native_process *native_process_open(struct symbols *symbols, pid_t pid, struct error *err) {
    struct native_process *process = g_new0(struct native_process, 1);
    process->symbols = symbols;
    process->pid = pid;
    layout_init(&process->layout);
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    process->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process->folder >= 0 && read_layout(process) >= 0)
        return process;
    const int reason = errno;
    error_set(err, "cannot read %s/maps: %s", folder, g_strerror(reason));
    native_process_close(process);
    errno = reason;
    return nullptr;
}

void native_process_close(struct native_process *process) {
    if (!process)
        return;
    unwinder_close(process->unwinder);
    layout_clear(&process->layout);
    if (process->folder >= 0)
        close(process->folder);
    g_free(process);
}

void native_process_refresh(struct native_process *process, uint64_t pc) {
    const uint64_t age_ns = monotonic_ns() - process->read_ns;
    if (age_ns >= process->read_cost_ns * READ_PAUSE_FACTOR &&
        (age_ns > LAYOUT_MAX_AGE_NS || !layout_range_at(&process->layout, pc)))
        read_layout(process);
}

static struct code_module *module_at(struct native_process *process, uint64_t pc) {
    const struct code_range *range = layout_range_at(&process->layout, pc);
    if (!range) {
        native_process_refresh(process, pc);
        range = layout_range_at(&process->layout, pc);
    }
    return range ? range->module : nullptr;
}

size_t native_each_symbol(struct native_process *process, const char *name, bool whole,
                          native_symbol_visitor visit, void *data) {
    if (!process->main_module)
        return 0;
    struct elf_file *file = process->main_module->file;
    size_t count = 0;
    const struct elf_symbol *found =
        file->exported ? symbol_table_find(file->exported, name, whole, &count) : nullptr;
    if (!count && elf_file_full_table(file))
        found = symbol_table_find(file->full, name, whole, &count);
    for (size_t i = 0; i < count; i++)
        visit(found[i].name, process->main_module->bias + found[i].address, found[i].size, data);
    return count;
}

enum native_owner native_owner_at(struct native_process *process, uint64_t pc) {
    const struct code_module *module = module_at(process, pc);
    return module ? module->owner : NATIVE_NO_MODULE;
}

const struct native_frame *native_describe(struct native_process *process, uint64_t pc) {
    const struct code_module *module = module_at(process, pc);
    if (!module)
        return nullptr;
    const struct native_frame *frame = g_hash_table_lookup(module->frames, GSIZE_TO_POINTER(pc));
    if (!frame) {
        frame = describe_address(process->symbols, module, pc);
        g_hash_table_insert(module->frames, GSIZE_TO_POINTER(pc), (void *)frame);
    }
    return frame;
}
