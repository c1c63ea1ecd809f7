#include "collector/symbols/layout.h"

#include "collector/symbols/root.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DELETED " (deleted)"
enum { PAGE_BYTES = 4096 };

struct mapping {
    uint64_t start, end, offset, inode;
    bool executable;
    const char *path;
};

struct reading {
    struct symbols *symbols;
    pid_t pid;
    struct root root;
    char program[PATH_MAX];
    const struct layout *old;
    struct layout new;
    GHashTable *file_starts; // Where the first page of some file is mapped.
};

static void clear_module(void *data) {
    struct code_module *module = data;
    elf_file_unref(module->file);
    g_hash_table_unref(module->frames);
}

static void release_module(void *module) {
    g_rc_box_release_full(module, clear_module);
}

void layout_init(struct layout *layout) {
    layout->ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    layout->modules = g_ptr_array_new_with_free_func(release_module);
}

void layout_clear(struct layout *layout) {
    g_array_unref(layout->ranges);
    g_ptr_array_unref(layout->modules);
}

// "START-END MODE OFFSET DEVICE INODE PATH"
static bool parse_mapping(char *line, struct mapping *mapping) {
    char *at;
    mapping->start = strtoull(line, &at, 16);
    mapping->end = *at ? strtoull(at + 1, &at, 16) : 0;
    if (strnlen(at, 6) < 6)
        return false;
    mapping->executable = at[3] == 'x';
    mapping->offset = strtoull(at + 6, &at, 16);
    at = *at ? strchr(at + 1, ' ') : nullptr;
    if (!at)
        return false;
    mapping->inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = '\0';
    mapping->path = at + strspn(at, " ");
    return true;
}

// The path now names another file or none, as after an upgrade, but /proc still has the old one.
static struct elf_file *open_deleted(const struct reading *reading, const struct mapping *mapping) {
    g_autofree char *path = g_strndup(mapping->path, strlen(mapping->path) - strlen(DELETED));
    g_autofree char *link = strcmp(mapping->path, reading->program) == 0
                                ? g_strdup_printf("/proc/%d/exe", reading->pid)
                                : g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                                  reading->pid, mapping->start, mapping->end);
    return symbols_file(reading->symbols, "/", link, path);
}

static struct elf_file *open_mapped(const struct reading *reading, const struct mapping *mapping) {
    const char *path = mapping->path;
    if (strcmp(path, "[vdso]") == 0)
        return symbols_vdso(reading->symbols);
    if (path[0] != '/')
        return nullptr;
    if (g_str_has_suffix(path, DELETED))
        return open_deleted(reading, mapping);
    // Under chroot alone, the kernel spells the path from our root.
    struct stat ours;
    const bool is_ours = stat(path, &ours) == 0 && ours.st_ino == mapping->inode;
    struct elf_file *file = symbols_file(reading->symbols, reading->root.path, path, path);
    return file || !is_ours ? file : symbols_file(reading->symbols, "/", path, path);
}

static bool find_bias(const struct elf_file *file, const struct mapping *mapping, uint64_t *bias) {
    for (const Elf64_Phdr *s = nullptr; (s = elf_file_next_segment(file, s));) {
        if (s->p_flags & PF_X && mapping->offset + PAGE_BYTES > s->p_offset &&
            mapping->offset < s->p_offset + s->p_filesz) {
            *bias = mapping->start - mapping->offset + s->p_offset - s->p_vaddr;
            return true;
        }
    }
    return false;
}

static struct code_module *find_module(const struct layout *layout, const struct elf_file *file,
                                       uint64_t bias) {
    for (guint i = 0; i < layout->modules->len; i++) {
        struct code_module *module = layout->modules->pdata[i];
        if (module->file == file && module->bias == bias)
            return module;
    }
    return nullptr;
}

static struct code_module *new_module(const struct reading *reading, const struct mapping *mapping,
                                      struct elf_file *file, uint64_t bias) {
    const Elf64_Phdr *first = elf_file_next_segment(file, nullptr);
    const uint64_t file_start = bias + first->p_vaddr - first->p_offset;
    struct code_module *module = g_rc_box_new0(struct code_module);
    module->file = elf_file_ref(file);
    module->bias = bias;
    module->is_program = strcmp(mapping->path, reading->program) == 0;
    module->is_copy = !g_hash_table_contains(reading->file_starts, GSIZE_TO_POINTER(file_start));
    module->frames = g_hash_table_new(nullptr, nullptr);
    return module;
}

static struct code_module *module_for(struct reading *reading, const struct mapping *mapping) {
    struct elf_file *file = open_mapped(reading, mapping);
    struct code_module *module = nullptr;
    uint64_t bias;
    if (file && find_bias(file, mapping, &bias)) {
        module = find_module(&reading->new, file, bias);
        if (!module) {
            module = find_module(reading->old, file, bias);
            module = module ? g_rc_box_acquire(module) : new_module(reading, mapping, file, bias);
            g_ptr_array_add(reading->new.modules, module);
        }
    }
    elf_file_unref(file);
    return module;
}

// Opening each file again would cost many times what the map does. Only the runtime's are spared
// that: a user's library may have been rebuilt and loaded again with the inode that it had.
static struct code_module *known_module(struct reading *reading, const struct mapping *mapping) {
    const struct code_range *old = layout_range_at(reading->old, mapping->start);
    if (!old || !old->module || old->module->owner >= NATIVE_DEPENDENCY ||
        old->start != mapping->start || old->end != mapping->end ||
        old->offset != mapping->offset || old->inode != mapping->inode)
        return nullptr;
    if (!g_ptr_array_find(reading->new.modules, old->module, nullptr))
        g_ptr_array_add(reading->new.modules, g_rc_box_acquire(old->module));
    return old->module;
}

static void read_mappings(struct reading *reading, FILE *maps) {
    char *line = nullptr;
    size_t capacity = 0;
    struct mapping mapping;
    while (getline(&line, &capacity, maps) > 0 && parse_mapping(line, &mapping)) {
        if (mapping.offset == 0 && mapping.path[0])
            g_hash_table_add(reading->file_starts, GSIZE_TO_POINTER(mapping.start));
        if (mapping.executable) {
            struct code_module *known = known_module(reading, &mapping);
            const struct code_range range = {mapping.start, mapping.end, mapping.offset,
                                             mapping.inode,
                                             known ? known : module_for(reading, &mapping)};
            g_array_append_val(reading->new.ranges, range);
        }
    }
    free(line);
}

static bool same_modules(const GPtrArray *a, const GPtrArray *b) {
    return a->len == b->len && (!a->len || !memcmp(a->pdata, b->pdata, a->len * sizeof(void *)));
}

int layout_read(struct layout *layout, struct symbols *symbols, pid_t pid, int folder) {
    const int fd = openat(folder, "maps", O_RDONLY | O_CLOEXEC);
    FILE *maps = fd < 0 ? nullptr : fdopen(fd, "r");
    if (!maps)
        return -1;
    struct reading reading = {symbols, pid, root_of_process(pid), .old = layout};
    const bool named = readlinkat(folder, "exe", reading.program, sizeof reading.program - 1) > 0;
    reading.file_starts = g_hash_table_new(nullptr, nullptr);
    layout_init(&reading.new);
    read_mappings(&reading, maps);
    fclose(maps);
    g_hash_table_unref(reading.file_starts);

    // A process that ends meanwhile leaves a map that is cut short.
    char letter;
    if (!named || readlinkat(folder, "exe", &letter, 1) < 0) {
        layout_clear(&reading.new);
        errno = ESRCH;
        return -1;
    }
    const bool changed = !same_modules(layout->modules, reading.new.modules);
    layout_clear(layout);
    *layout = reading.new;
    return changed;
}

static int compare_range(const void *key, const void *element) {
    const uint64_t address = *(const uint64_t *)key;
    const struct code_range *range = element;
    return (address >= range->end) - (address < range->start);
}

const struct code_range *layout_range_at(const struct layout *layout, uint64_t address) {
    if (!layout->ranges->len)
        return nullptr;
    return bsearch(&address, layout->ranges->data, layout->ranges->len, sizeof(struct code_range),
                   compare_range);
}
