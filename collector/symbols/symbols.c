#include "collector/symbols/cache.h"
#include "collector/symbols/describe.h"
#include "collector/symbols/owners.h"
#include "collector/symbols/root.h"
#include "collector/symbols/short_name.h"

#include <unistd.h>

// A mapped file keeps its disk space even once deleted, and a collector outlives many deploys.
enum { MAX_CACHED_FILES = 128 };

struct cached_file {
    struct stat status;
    struct elf_file *file;
    GHashTable *names; // By offset.
};

struct symbols {
    GQueue files; // Of struct cached_file, the latest used first.
    struct elf_file *vdso;
    GStringChunk *texts;
    GHashTable *frames;
};

static guint hash_frame(const void *key) {
    const struct native_frame *frame = key;
    return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->inlined_into)) * 31 +
           frame->line;
}

static gboolean frames_equal(const void *left, const void *right) {
    const struct native_frame *a = left, *b = right;
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->owner == b->owner && a->inlined_into == b->inlined_into;
}

struct symbols *symbols_open() {
    struct symbols *symbols = g_new0(struct symbols, 1);
    symbols->texts = g_string_chunk_new(4096);
    symbols->frames = g_hash_table_new_full(hash_frame, frames_equal, g_free, nullptr);
    return symbols;
}

static void free_cached_file(void *data) {
    struct cached_file *cached = data;
    elf_file_unref(cached->file);
    g_hash_table_unref(cached->names);
    g_free(cached);
}

void symbols_close(struct symbols *symbols) {
    if (!symbols)
        return;
    g_queue_clear_full(&symbols->files, free_cached_file);
    elf_file_unref(symbols->vdso);
    g_string_chunk_free(symbols->texts);
    g_hash_table_unref(symbols->frames);
    g_free(symbols);
}

static int compare_file(const void *cached, const void *status) {
    return !same_file_version(&((const struct cached_file *)cached)->status, status);
}

static struct cached_file *add_file(struct symbols *symbols, struct elf_file *file,
                                    const struct stat *status) {
    if (!file)
        return nullptr;
    struct cached_file *cached = g_new(struct cached_file, 1);
    *cached = (struct cached_file){*status, file, g_hash_table_new(nullptr, nullptr)};
    g_queue_push_head(&symbols->files, cached);
    if (symbols->files.length > MAX_CACHED_FILES)
        free_cached_file(g_queue_pop_tail(&symbols->files));
    return cached;
}

static struct cached_file *find_file(struct symbols *symbols, const char *root,
                                     const char *location, const char *path) {
    struct stat status;
    const int fd = root_open_file(root, location, &status);
    if (fd < 0)
        return nullptr;
    GList *link = g_queue_find_custom(&symbols->files, &status, compare_file);
    if (link) {
        g_queue_unlink(&symbols->files, link);
        g_queue_push_head_link(&symbols->files, link);
    }
    struct cached_file *cached =
        link ? link->data : add_file(symbols, elf_file_open(fd, root, path), &status);
    close(fd);
    return cached;
}

struct elf_file *symbols_file(struct symbols *symbols, const char *root, const char *location,
                              const char *path) {
    const struct cached_file *cached = find_file(symbols, root, location, path);
    return cached ? elf_file_ref(cached->file) : nullptr;
}

struct elf_file *symbols_vdso(struct symbols *symbols) {
    if (!symbols->vdso)
        symbols->vdso = elf_file_open_vdso();
    return symbols->vdso ? elf_file_ref(symbols->vdso) : nullptr;
}

const char *symbols_keep_text(struct symbols *symbols, const char *text) {
    return text ? g_string_chunk_insert_const(symbols->texts, text) : nullptr;
}

const char *symbols_keep_name(struct symbols *symbols, const char *symbol) {
    g_autofree char *name = symbol ? short_function_name(symbol) : nullptr;
    return symbols_keep_text(symbols, name);
}

const struct native_frame *symbols_keep_frame(struct symbols *symbols,
                                              const struct native_frame *frame) {
    struct native_frame *kept = g_hash_table_lookup(symbols->frames, frame);
    if (!kept) {
        kept = g_memdup2(frame, sizeof *frame);
        g_hash_table_add(symbols->frames, kept);
    }
    return kept;
}

const char *symbols_function_at(struct symbols *symbols, const char *root, const char *path,
                                uint64_t offset) {
    const struct cached_file *cached = find_file(symbols, root, path, path);
    if (!cached)
        return nullptr;
    void *known;
    if (g_hash_table_lookup_extended(cached->names, GSIZE_TO_POINTER(offset), nullptr, &known))
        return known;
    struct elf_symbol function;
    if (!elf_file_function_at(cached->file, offset, &function))
        return nullptr;
    const char *name = symbols_keep_name(symbols, function.name);
    g_hash_table_insert(cached->names, GSIZE_TO_POINTER(offset), (void *)name);
    return name;
}

const struct native_frame *symbols_frame_at(struct symbols *symbols, const char *root,
                                            const char *path, uint64_t offset) {
    const struct cached_file *cached = find_file(symbols, root, path, path);
    if (!cached)
        return nullptr;
    struct code_module module = {.file = cached->file};
    module.owner = owner_by_name(&module);
    return describe_address(symbols, &module, offset);
}
