// The symbols that only a module's file has.
#include "tracer/module.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct image {
    const char *bytes;
    size_t size;
};

static const void *part_of(const struct image *image, uint64_t offset, uint64_t size) {
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : nullptr;
}

// The file may have been replaced since it was loaded, as by an upgrade.
static bool is_loaded_image(const struct image *image, const struct module *module) {
    const ElfW(Ehdr) *header = part_of(image, 0, sizeof *header);
    const size_t size = module->segment_count * sizeof *module->segments;
    const void *segments = header ? part_of(image, header->e_phoff, size) : nullptr;
    if (!segments || memcmp(segments, module->segments, size) != 0)
        return false;
    for (uint32_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        const void *stored = part_of(image, segment->p_offset, segment->p_filesz);
        const void *loaded = (const void *)(module->bias + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && module_segment(module, loaded) &&
            (!stored || memcmp(stored, loaded, segment->p_filesz) != 0))
            return false; // Another build id.
    }
    return true;
}

static void match_symbols(const struct image *image, const ElfW(Shdr) * table,
                          const ElfW(Shdr) * strings, const struct module *module,
                          struct symbol *symbols, size_t count) {
    const ElfW(Sym) *entries = part_of(image, table->sh_offset, table->sh_size);
    const char *names = part_of(image, strings->sh_offset, strings->sh_size);
    if (!entries || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (size_t i = 0; i < table->sh_size / sizeof *entries; i++) {
        const ElfW(Sym) *entry = &entries[i];
        if (entry->st_shndx == SHN_UNDEF || !entry->st_size || entry->st_name >= strings->sh_size)
            continue;
        const char *name = names + entry->st_name;
        for (struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
            if (!symbol->address && *name == *symbol->name && strcmp(name, symbol->name) == 0) {
                symbol->address = (void *)(module->bias + entry->st_value);
                symbol->size = entry->st_size;
            }
        }
    }
}

static void search_image(const struct image *image, const struct module *module,
                         struct symbol *symbols, size_t count) {
    const ElfW(Ehdr) *header = (const void *)image->bytes;
    const ElfW(Shdr) *sections =
        part_of(image, header->e_shoff, header->e_shnum * sizeof *sections);
    for (uint32_t i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            match_symbols(image, &sections[i], &sections[sections[i].sh_link], module, symbols,
                          count);
    }
}

void module_find_private(const struct module *module, struct symbol *symbols, size_t count) {
    const int file = open(*module->path ? module->path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    struct stat status;
    const size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return;
    const struct image image = {bytes, size};
    if (is_loaded_image(&image, module))
        search_image(&image, module, symbols, count);
    munmap(bytes, size);
}
