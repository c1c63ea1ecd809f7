// The native code of one traced process: its symbols, and what each address in it means.
// Addresses are the process's own. What has been read stays usable after the process has gone.
#pragma once

#include "collector/symbols/symbols.h"
#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct native_process;

// Reads /proc/PID/maps, and again by itself when it meets code that was loaded later.
struct native_process *native_process_open(struct symbols *symbols, pid_t pid, struct error *err);
void native_process_close(struct native_process *process); // Accepts NULL.

typedef void (*native_symbol_visitor)(const char *name, uint64_t address, uint64_t size,
                                      void *data);

// These two look in the module that holds V8, or else in the program. Each tries the exported
// symbols first, and the full table only if they have no match. Names are mangled.
uint64_t native_find_symbol(struct native_process *process, const char *name, uint64_t *size);
size_t native_each_symbol(struct native_process *process, const char *prefix,
                          native_symbol_visitor visit, void *data); // Returns how many matched.

enum native_owner {
    NATIVE_NO_MODULE,  // Generated code, or no code at all.
    NATIVE_SHIM,       // Ours, and not to be shown.
    NATIVE_RUNTIME,    // Node and its libraries, libuv, libc and its like, the vDSO.
    NATIVE_DEPENDENCY, // A library of the system's, or an addon in node_modules.
    NATIVE_APPLICATION,
};

// Quick: it reads no names.
enum native_owner native_owner_at(struct native_process *process, uint64_t pc);

struct native_frame {
    const char *function; // Demangled and short; NULL if unknown.
    const char *file;     // The source file, or the module's path where `line` is 0.
    uint32_t line;
    enum native_owner owner;
    const struct native_frame *inlined_into; // The next frame outward at this address, or NULL.
};

// The innermost frame at a pc from native_unwind(); NULL outside any module. The first call for
// an address may read DWARF; later ones are a lookup. Frames live as long as `symbols` does.
const struct native_frame *native_describe(struct native_process *process, uint64_t pc);
