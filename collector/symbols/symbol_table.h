// One symbol table of an ELF file. Node's take tens of megabytes, so pages that have been read are
// handed back at once, and nothing is sorted.
#pragma once

#include <libelf.h>
#include <stdint.h>

struct symbol_table;

struct elf_symbol {
    const char *name; // Points into the file.
    uint64_t address, size;
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. NULL if the file has no such table.
struct symbol_table *symbol_table_open(Elf *elf, uint32_t type);
void symbol_table_close(struct symbol_table *table); // Accepts NULL.

bool symbol_table_function_at(struct symbol_table *table, uint64_t address,
                              struct elf_symbol *function);

// A defined symbol with this name, or with `whole` false, all with this prefix. The table keeps
// them.
const struct elf_symbol *symbol_table_find(struct symbol_table *table, const char *name, bool whole,
                                           size_t *count);
