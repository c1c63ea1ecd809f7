// The native code of one traced process: its symbols, and what each address in it means.
// Addresses are the process's own. What has been read stays usable after the process has gone.
#pragma once

#include "collector/symbols/symbols.h"
#include "common/error.h"

#include <stddef.h>
#include <sys/types.h>

struct native_process;

// Reads /proc/PID/maps, and again by itself when it meets code that was loaded later.
struct native_process *native_process_open(struct symbols *symbols, pid_t pid, struct error *err);
void native_process_close(struct native_process *process); // Accepts NULL.

// Reads the map again if it is a second old, or has no code at `pc`. Cheap otherwise.
void native_process_refresh(struct native_process *process, uint64_t pc);

typedef void (*native_symbol_visitor)(const char *name, uint64_t address, uint64_t size,
                                      void *data);

// Looks in the module that holds V8, or else in the program. It tries the exported symbols first,
// and the full table only if they have no match. Names are mangled, and are prefixes unless
// `whole`.
size_t native_each_symbol(struct native_process *process, const char *name, bool whole,
                          native_symbol_visitor visit, void *data); // Returns how many matched.

// Quick: it reads no names.
enum native_owner native_owner_at(struct native_process *process, uint64_t pc);

// The innermost frame at a pc from native_unwind(); NULL outside any module. The first call for
// an address may read DWARF; later ones are a lookup. Frames live as long as `symbols` does.
const struct native_frame *native_describe(struct native_process *process, uint64_t pc);
