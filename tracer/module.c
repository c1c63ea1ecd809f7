// What the loader has mapped of a module: segments, exports, imports and unwinding tables.
#include "tracer/module.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

struct search {
    const void *address;
    const char *name;
    struct module *found;
};

static int match_module(struct dl_phdr_info *info, size_t, void *context) {
    const struct search *search = context;
    const struct module module = {info->dlpi_addr, info->dlpi_name ? info->dlpi_name : "",
                                  info->dlpi_phdr, info->dlpi_phnum};
    struct symbol symbol = {.name = search->name};
    if (search->name)
        module_find_exported(&module, &symbol, 1);
    if (search->name ? !symbol.address : !module_segment(&module, search->address))
        return 0;
    *search->found = module;
    return 1;
}

// glibc's struct dl_find_object, which is newer than the oldest glibc that the shim runs on.
struct found_object {
    uint64_t flags;
    const ElfW(Ehdr) * start;
    const void *end;
    const struct link_map *map;
    uint64_t rest[8];
};

static int (*find_object)(const void *address, struct found_object *found);

[[gnu::constructor]] static void look_for_find_object() {
    *(void **)&find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
    if (!find_object)
        dlerror();
}

// False if the module's first page does not hold its table of segments, where linkers put it.
static bool describe_object(const struct found_object *found, struct module *module) {
    enum { PAGE_BYTES = 4096 };
    const ElfW(Ehdr) *header = found->start;
    *module = (struct module){found->map->l_addr, found->map->l_name};
    if (!*module->path) {
        module->segments = (const void *)getauxval(AT_PHDR);
        module->segment_count = (uint32_t)getauxval(AT_PHNUM);
    } else if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
               header->e_phoff + header->e_phnum * sizeof *module->segments <= PAGE_BYTES) {
        module->segments = (const void *)((const char *)header + header->e_phoff);
        module->segment_count = header->e_phnum;
    }
    return module_segment(module, found->map->l_ld);
}

// dl_iterate_phdr takes a lock, and in the child of a fork that lock may be held for good.
bool module_of(const void *address, struct module *module) {
    struct found_object found;
    if (find_object && find_object(address, &found) == 0 && describe_object(&found, module))
        return module_segment(module, address);
    return dl_iterate_phdr(match_module, &(struct search){.address = address, .found = module});
}

bool module_exporting(const char *name, struct module *module) {
    return dl_iterate_phdr(match_module, &(struct search){.name = name, .found = module});
}

const ElfW(Phdr) * module_segment(const struct module *module, const void *address) {
    for (uint32_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - module->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return nullptr;
}

size_t module_readable_bytes(const struct module *module, const void *address) {
    const ElfW(Phdr) *segment = module_segment(module, address);
    if (!segment || !(segment->p_flags & PF_R))
        return 0;
    return module->bias + segment->p_vaddr + segment->p_memsz - (uintptr_t)address;
}

static const void *segment_of_type(const struct module *module, uint32_t type) {
    for (uint32_t i = 0; i < module->segment_count; i++) {
        if (module->segments[i].p_type == type)
            return (const void *)(module->bias + module->segments[i].p_vaddr);
    }
    return nullptr;
}

static uintptr_t dynamic_value(const struct module *module, int64_t tag) {
    for (const ElfW(Dyn) *entry = segment_of_type(module, PT_DYNAMIC); entry && entry->d_tag;
         entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

// glibc adds the bias to these in place; musl does not, and nor does anyone in the vDSO.
static const void *dynamic_table(const struct module *module, int64_t tag) {
    const uintptr_t value = dynamic_value(module, tag);
    if (!value || module_segment(module, (const void *)value))
        return (const void *)value;
    return (const void *)(module->bias + value);
}

struct exports {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash;
};

static bool defines(const struct exports *exports, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &exports->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(exports->names + symbol->st_name, name) == 0;
}

static uint32_t look_up_gnu(const struct exports *exports, const char *name) {
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    const uint32_t *table = exports->gnu_hash;
    const uint32_t bucket_count = table[0], first = table[1], bloom_words = table[2];
    const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && index >= first;
         index++) {
        if ((chain[index - first] | 1) == (hash | 1) && defines(exports, index, name))
            return index;
        if (chain[index - first] & 1)
            break;
    }
    return 0;
}

static uint32_t look_up_sysv(const struct exports *exports, const char *name) {
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t bucket_count = exports->sysv_hash[0];
    const uint32_t *buckets = exports->sysv_hash + 2, *chain = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !defines(exports, index, name))
        index = chain[index];
    return index;
}

void module_find_exported(const struct module *module, struct symbol *symbols, size_t count) {
    const struct exports exports = {
        dynamic_table(module, DT_SYMTAB), dynamic_table(module, DT_STRTAB),
        dynamic_table(module, DT_GNU_HASH), dynamic_table(module, DT_HASH)};
    if (!exports.symbols || !exports.names || !(exports.gnu_hash || exports.sysv_hash))
        return;
    for (struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        const uint32_t index = exports.gnu_hash ? look_up_gnu(&exports, symbol->name)
                                                : look_up_sysv(&exports, symbol->name);
        if (index) {
            symbol->address = (void *)(module->bias + exports.symbols[index].st_value);
            symbol->size = exports.symbols[index].st_size;
        }
    }
}

void **module_import_slot(const struct module *module, const char *name) {
    const ElfW(Rela) *relocations = dynamic_table(module, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    const size_t count = dynamic_value(module, DT_PLTRELSZ) / sizeof *relocations;
    for (size_t i = 0; relocations && symbols && names && i < count; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) == 0)
            return (void **)(module->bias + relocations[i].r_offset);
    }
    return nullptr;
}

// .eh_frame_hdr as every linker writes it: 32-bit distances from the header, sorted by function.
struct unwinding_index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, description;
    } table[];
};

bool module_function_at(const struct module *module, const void *address, uint8_t **start,
                        size_t *size) {
    const struct unwinding_index *index = segment_of_type(module, PT_GNU_EH_FRAME);
    if (!index || memcmp(index, "\x01\x1b\x03\x3b", 4) != 0 || !module_segment(module, address))
        return false;
    const intptr_t wanted = (intptr_t)address - (intptr_t)index;
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (index->table[middle].function <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    *start = (uint8_t *)index + index->table[low - 1].function;
    // After its length and its CIE come the function's start, as a distance, and its size.
    const int32_t *description =
        (const void *)((const char *)index + index->table[low - 1].description);
    *size = (uint32_t)description[3];
    return (const uint8_t *)&description[2] + description[2] == *start &&
           (uintptr_t)address - (uintptr_t)*start < *size &&
           *size <= module_readable_bytes(module, *start);
}
