// The programs and libraries that are loaded, and their symbols.
#pragma once

#include <link.h>
#include <stddef.h>
#include <stdint.h>

struct module {
    uintptr_t bias;   // Added to the addresses in its file.
    const char *path; // The loader's own string; "" for the program itself.
    const ElfW(Phdr) * segments;
    uint32_t segment_count;
};

struct symbol {
    const char *name;
    void *address; // NULL until found.
    size_t size;
};

// May take the loader's lock, so it is not for the event path.
bool module_of(const void *address, struct module *module);

// The loaded segment that holds an address, or NULL.
const ElfW(Phdr) * module_segment(const struct module *module, const void *address);

// How many bytes can be read from an address on; 0 if it is not the module's.
size_t module_readable_bytes(const struct module *module, const void *address);

// The first loaded module that exports a name. Takes the loader's lock.
bool module_exporting(const char *name, struct module *module);

// The slot through which the module's PLT calls another module's function, or NULL.
void **module_import_slot(const struct module *module, const char *name);

// Fills in those of the symbols that the module exports. Quick.
void module_find_exported(const struct module *module, struct symbol *symbols, size_t count);

// Fills in those still missing from the full table in the module's file, if it has one. This reads
// the whole table: milliseconds in a large program.
void module_find_private(const struct module *module, struct symbol *symbols, size_t count);

// The bounds of the function around an address, from the unwinding tables.
bool module_function_at(const struct module *module, const void *address, uint8_t **start,
                        size_t *size);
