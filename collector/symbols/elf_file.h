// An ELF file and its separate debug file, if it has one. Addresses are the file's own.
#pragma once

#include "collector/symbols/symbol_table.h"

#include <elfutils/libdw.h>
#include <glib.h>

struct elf_file {
    Elf *elf;
    char *path;
    const char *soname; // Or the last part of the path.
    GPtrArray *needed;  // The sonames of the libraries that it links.
    struct symbol_table *exported;

    // Private.
    char *root;
    bool searched_debug_file, opened_dwarf;
    Elf *debug_elf;
    Dwarf *dwarf;
    struct symbol_table *full;
};

// Maps the file, and leaves the descriptor to the caller. NULL if it is not a 64-bit ELF file.
struct elf_file *elf_file_open(int fd, const char *root, const char *path);
struct elf_file *elf_file_open_vdso(); // Ours, which every process on this kernel shares.

// Counted references. elf_file_unref() accepts NULL.
struct elf_file *elf_file_ref(struct elf_file *file);
void elf_file_unref(struct elf_file *file);

// These look for the debug file when they first need it, and give NULL if that does not help.
struct symbol_table *elf_file_full_table(struct elf_file *file);
Dwarf *elf_file_dwarf(struct elf_file *file);

bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_symbol *function);
bool elf_file_exports(struct elf_file *file, const char *name);

// The segments that get loaded, one by one: pass NULL for the first. NULL after the last.
const Elf64_Phdr *elf_file_next_segment(const struct elf_file *file, const Elf64_Phdr *previous);

// What the file holds at an address, and how many bytes follow in that segment; NULL if nothing.
const uint8_t *elf_file_bytes_at(const struct elf_file *file, uint64_t address, size_t *size);
