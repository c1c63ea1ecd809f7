#include "collector/symbols/elf_file.h"

#include "collector/symbols/root.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

static Elf *map_elf(int fd) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    if (elf && elf64_getehdr(elf) && elf_cntl(elf, ELF_C_FDREAD) == 0)
        return elf;
    elf_end(elf);
    return nullptr;
}

static void read_dynamic_section(struct elf_file *file) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data =
            header && header->sh_type == SHT_DYNAMIC ? elf_getdata(section, nullptr) : nullptr;
        GElf_Dyn entry;
        for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
            if (entry.d_tag != DT_SONAME && entry.d_tag != DT_NEEDED)
                continue;
            char *name = elf_strptr(file->elf, header->sh_link, entry.d_un.d_val);
            if (name && entry.d_tag == DT_SONAME)
                file->soname = name;
            else if (name)
                g_ptr_array_add(file->needed, name);
        }
    }
}

static struct elf_file *wrap(Elf *elf, const char *root, const char *path) {
    if (!elf)
        return nullptr;
    struct elf_file *file = g_rc_box_new0(struct elf_file);
    file->elf = elf;
    file->root = g_strdup(root);
    file->path = g_strdup(path);
    const char *slash = strrchr(file->path, '/');
    file->soname = slash ? slash + 1 : file->path;
    file->needed = g_ptr_array_new();
    file->exported = symbol_table_open(elf, SHT_DYNSYM);
    file->full = symbol_table_open(elf, SHT_SYMTAB);
    read_dynamic_section(file);
    return file;
}

struct elf_file *elf_file_open_vdso() {
    Elf64_Ehdr *header = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return nullptr;
    elf_version(EV_CURRENT);
    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return wrap(elf_memory((char *)header, size), "/", "[vdso]");
}

struct elf_file *elf_file_ref(struct elf_file *file) {
    return g_rc_box_acquire(file);
}

static void clear_file(void *data) {
    struct elf_file *file = data;
    symbol_table_close(file->exported);
    symbol_table_close(file->full);
    dwarf_end(file->dwarf);
    elf_end(file->debug_elf);
    elf_end(file->elf);
    g_ptr_array_unref(file->needed);
    g_free(file->root);
    g_free(file->path);
}

void elf_file_unref(struct elf_file *file) {
    if (file)
        g_rc_box_release_full(file, clear_file);
}

// A debug file left from another build would give wrong names.
static bool belongs_to(Elf *debug, const struct elf_file *file) {
    const void *id, *debug_id;
    const ssize_t length = dwelf_elf_gnu_build_id(file->elf, &id);
    if (length > 0)
        return dwelf_elf_gnu_build_id(debug, &debug_id) == length &&
               memcmp(id, debug_id, (size_t)length) == 0;
    GElf_Word checksum;
    size_t size;
    const char *bytes = elf_rawfile(debug, &size);
    return bytes && dwelf_elf_gnu_debuglink(file->elf, &checksum) &&
           crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

// The places where GDB looks.
static GPtrArray *debug_file_paths(const struct elf_file *file) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const void *id;
    const ssize_t length = dwelf_elf_gnu_build_id(file->elf, &id);
    if (length > 1) {
        GString *path = g_string_new(DEBUG_FOLDER "/.build-id/");
        for (ssize_t i = 0; i < length; i++)
            g_string_append_printf(path, i ? "%02x" : "%02x/", ((const uint8_t *)id)[i]);
        g_ptr_array_add(paths, g_string_free(g_string_append(path, ".debug"), FALSE));
    }
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    if (link) {
        g_autofree char *folder = g_path_get_dirname(file->path);
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, nullptr));
        g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, link, nullptr));
        g_ptr_array_add(paths, g_build_filename(folder, link, nullptr));
    }
    return paths;
}

static Elf *open_debug_file(const struct elf_file *file, const char *root, const char *path) {
    struct stat status;
    const int fd = root_open_file(root, path, &status);
    if (fd < 0)
        return nullptr;
    Elf *debug = map_elf(fd);
    close(fd);
    if (debug && belongs_to(debug, file))
        return debug;
    elf_end(debug);
    return nullptr;
}

static Elf *debug_file(struct elf_file *file) {
    if (file->searched_debug_file)
        return file->debug_elf;
    file->searched_debug_file = true;
    g_autoptr(GPtrArray) paths = debug_file_paths(file);
    for (guint i = 0; i < paths->len && !file->debug_elf; i++)
        file->debug_elf = open_debug_file(file, file->root, paths->pdata[i]);
    // A sidecar may bring the debug files that the application's image leaves out.
    for (guint i = 0; i < paths->len && !file->debug_elf && strcmp(file->root, "/") != 0; i++)
        file->debug_elf = open_debug_file(file, "/", paths->pdata[i]);
    return file->debug_elf;
}

struct elf_file *elf_file_open(int fd, const char *root, const char *path) {
    struct elf_file *file = wrap(map_elf(fd), root, path);
    if (file && strcmp(root, "/") != 0) // That root ends with its process.
        debug_file(file);
    return file;
}

struct symbol_table *elf_file_full_table(struct elf_file *file) {
    if (!file->full && debug_file(file))
        file->full = symbol_table_open(file->debug_elf, SHT_SYMTAB);
    return file->full;
}

Dwarf *elf_file_dwarf(struct elf_file *file) {
    if (!file->opened_dwarf) {
        file->opened_dwarf = true;
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr);
        if (!file->dwarf && debug_file(file))
            file->dwarf = dwarf_begin_elf(file->debug_elf, DWARF_C_READ, nullptr);
    }
    return file->dwarf;
}

bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_symbol *function) {
    struct symbol_table *table = elf_file_full_table(file) ? file->full : file->exported;
    return table && symbol_table_function_at(table, address, function);
}

bool elf_file_exports(struct elf_file *file, const char *name) {
    size_t count = 0;
    if (file->exported)
        symbol_table_find(file->exported, name, true, &count);
    return count > 0;
}

const Elf64_Phdr *elf_file_next_segment(const struct elf_file *file, const Elf64_Phdr *previous) {
    const Elf64_Phdr *segments = elf64_getphdr(file->elf);
    size_t count;
    if (!segments || elf_getphdrnum(file->elf, &count) != 0)
        return nullptr;
    for (const Elf64_Phdr *s = previous ? previous + 1 : segments; s < segments + count; s++) {
        if (s->p_type == PT_LOAD)
            return s;
    }
    return nullptr;
}

const uint8_t *elf_file_bytes_at(const struct elf_file *file, uint64_t address, size_t *size) {
    size_t file_size;
    const char *bytes = elf_rawfile(file->elf, &file_size);
    for (const Elf64_Phdr *s = nullptr; bytes && (s = elf_file_next_segment(file, s));) {
        const uint64_t into = address - s->p_vaddr;
        if (into < s->p_filesz && s->p_offset <= file_size &&
            s->p_filesz <= file_size - s->p_offset) {
            *size = s->p_filesz - into;
            return (const uint8_t *)bytes + s->p_offset + into;
        }
    }
    return nullptr;
}
