#include "collector/symbols/symbol_table.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, SEARCH_WINDOW_BYTES = 1 << 20, BUCKET_SHIFT = 12, STRETCH_BYTES = 256 };
constexpr uint64_t MAX_CODE_BYTES = UINT64_C(1) << 32;

struct function {
    uint32_t start, size; // The start counts from the table's `lowest`.
    uint32_t name;
    uint32_t next; // In the same bucket, from 1; 0 ends the list.
};

struct symbol_table {
    const char *file;
    size_t file_size;
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
    size_t names_size;

    // Functions, listed by the page that they start in. Built on first use.
    struct function *functions;
    uint32_t *buckets;
    uint64_t lowest, span;

    GHashTable *searches; // Of GArrays of struct elf_symbol.
};

struct symbol_table *symbol_table_open(Elf *elf, uint32_t type) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != type)
            continue;
        const Elf_Data *symbols = elf_getdata(section, nullptr);
        const Elf_Data *names = elf_getdata(elf_getscn(elf, header->sh_link), nullptr);
        if (!symbols || !symbols->d_buf || !names || !names->d_buf || !names->d_size ||
            ((const char *)names->d_buf)[names->d_size - 1])
            return nullptr;
        struct symbol_table *table = g_new0(struct symbol_table, 1);
        table->file = elf_rawfile(elf, &table->file_size);
        table->symbols = symbols->d_buf;
        table->count = symbols->d_size / sizeof(Elf64_Sym);
        table->names = names->d_buf;
        table->names_size = names->d_size;
        table->searches =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        return table;
    }
    return nullptr;
}

void symbol_table_close(struct symbol_table *table) {
    if (!table)
        return;
    g_hash_table_unref(table->searches);
    g_free(table->functions);
    g_free(table->buckets);
    g_free(table);
}

// Only for a large file, which libelf has mapped read-only: the kernel brings the pages back.
static void release_pages(const struct symbol_table *table, const void *start, size_t size) {
    const uintptr_t from = (uintptr_t)start, page = from / PAGE_BYTES * PAGE_BYTES;
    if (size > SEARCH_WINDOW_BYTES && from - (uintptr_t)table->file < table->file_size &&
        (uintptr_t)table->file % PAGE_BYTES == 0)
        madvise((void *)page, from - page + size, MADV_DONTNEED);
}

static void release_table(const struct symbol_table *table) {
    release_pages(table, table->symbols, table->count * sizeof *table->symbols);
    release_pages(table, table->names, table->names_size);
}

static bool is_defined(const struct symbol_table *table, const Elf64_Sym *symbol) {
    return symbol->st_shndx != SHN_UNDEF && symbol->st_name && symbol->st_name < table->names_size;
}

static bool is_function(const struct symbol_table *table, const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && is_defined(table, symbol);
}

static void index_functions(struct symbol_table *table) {
    uint64_t lowest = UINT64_MAX, highest = 0;
    uint32_t count = 0;
    for (const Elf64_Sym *s = table->symbols; s < table->symbols + table->count; s++) {
        if (is_function(table, s)) {
            lowest = MIN(lowest, s->st_value);
            highest = MAX(highest, s->st_value + s->st_size);
            count++;
        }
    }
    table->lowest = lowest;
    table->span = count ? MIN(highest - lowest, MAX_CODE_BYTES - 1) + 1 : 0;
    table->buckets = g_new0(uint32_t, (table->span >> BUCKET_SHIFT) + 1);
    table->functions = g_new(struct function, count);
    uint32_t used = 0;
    for (const Elf64_Sym *s = table->symbols; used < count && s < table->symbols + table->count;
         s++) {
        const uint64_t start = s->st_value - lowest;
        if (!is_function(table, s) || start >= table->span)
            continue;
        uint32_t *bucket = &table->buckets[start >> BUCKET_SHIFT];
        table->functions[used] =
            (struct function){(uint32_t)start, (uint32_t)s->st_size, s->st_name, *bucket};
        *bucket = ++used;
    }
}

// Among the names of one function, "nanosleep" is better than "__GI___nanosleep".
static bool is_closer(const struct symbol_table *table, const struct function *function,
                      const struct function *other) {
    if (function->start != other->start)
        return function->start > other->start;
    if (function->size != other->size)
        return function->size > other->size;
    return strspn(table->names + function->name, "_") < strspn(table->names + other->name, "_");
}

static const struct function *last_function_from(const struct symbol_table *table, uint64_t at) {
    const struct function *best = nullptr;
    for (size_t bucket = (at >> BUCKET_SHIFT) + 1; !best && bucket-- > 0;) {
        for (uint32_t i = table->buckets[bucket]; i; i = table->functions[i - 1].next) {
            const struct function *function = &table->functions[i - 1];
            if (function->start <= at && (!best || is_closer(table, function, best)))
                best = function;
        }
    }
    return best;
}

bool symbol_table_function_at(struct symbol_table *table, uint64_t address,
                              struct elf_symbol *function) {
    if (!table->buckets)
        index_functions(table);
    const uint64_t at = address - table->lowest;
    const struct function *found = at < table->span ? last_function_from(table, at) : nullptr;
    release_table(table);
    if (!found || at - found->start >= MAX(found->size, 1))
        return false;
    *function =
        (struct elf_symbol){table->names + found->name, table->lowest + found->start, found->size};
    return true;
}

static GArray *search(const struct symbol_table *table, const char *text, size_t length) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct elf_symbol));
    // Reading the names in order is quicker than following each symbol to its own. A flag for each
    // stretch of them says where a match is worth looking for.
    bool *stretches = g_new0(bool, table->names_size / STRETCH_BYTES + 1);
    bool any = false;
    for (size_t start = 0; start < table->names_size; start += SEARCH_WINDOW_BYTES) {
        const char *at = table->names + start;
        const char *end = at + MIN(SEARCH_WINDOW_BYTES + length, table->names_size - start);
        for (; at < end && (at = memmem(at, (size_t)(end - at), text, length)); at++)
            stretches[(size_t)(at - table->names) / STRETCH_BYTES] = any = true;
        release_pages(table, table->names, table->names_size);
    }
    for (const Elf64_Sym *s = table->symbols; any && s < table->symbols + table->count; s++) {
        if (is_defined(table, s) && stretches[s->st_name / STRETCH_BYTES] &&
            strncmp(table->names + s->st_name, text, length) == 0) {
            const struct elf_symbol symbol = {table->names + s->st_name, s->st_value, s->st_size};
            g_array_append_val(found, symbol);
        }
    }
    g_free(stretches);
    release_table(table);
    return found;
}

// Linkers mostly lay names out in the order of their symbols. Then the next symbol tells a name's
// length, and few names need to be read at all. NULL does not mean that there is no such symbol.
static GArray *search_by_length(const struct symbol_table *table, const char *name, size_t size) {
    GArray *found = nullptr;
    for (size_t i = 0; !found && i + 1 < table->count; i++) {
        const Elf64_Sym *s = &table->symbols[i];
        if (s[1].st_name - s->st_name == size && is_defined(table, s) &&
            strcmp(table->names + s->st_name, name) == 0) {
            const struct elf_symbol symbol = {table->names + s->st_name, s->st_value, s->st_size};
            found = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof symbol), &symbol, 1);
        }
    }
    release_table(table);
    return found;
}

const struct elf_symbol *symbol_table_find(struct symbol_table *table, const char *name, bool whole,
                                           size_t *count) {
    g_autofree char *key = g_strconcat(name, whole ? "" : "*", nullptr);
    GArray *found = g_hash_table_lookup(table->searches, key);
    if (!found) {
        found = whole ? search_by_length(table, name, strlen(name) + 1) : nullptr;
        found = found ? found : search(table, name, strlen(name) + whole);
        g_hash_table_insert(table->searches, g_steal_pointer(&key), found);
    }
    *count = found->len;
    return (const struct elf_symbol *)(const void *)found->data;
}
