// Native code by name: a cache of ELF files that many traced processes share. It reads local files
// only. One thread at a time may use a cache and the processes opened on it (see process.h).
#pragma once

#include <stdint.h>

enum native_owner {
    NATIVE_NO_MODULE,  // Generated code, or no code at all.
    NATIVE_SHIM,       // Ours, and not to be shown.
    NATIVE_RUNTIME,    // Node and its libraries, libuv, libc and its like, the vDSO.
    NATIVE_DEPENDENCY, // A library of the system's, or an addon in node_modules.
    NATIVE_APPLICATION,
};

struct native_frame {
    const char *function; // Demangled and short; NULL if unknown.
    const char *file;     // The source file, or the module's path where `line` is 0.
    uint32_t line;
    enum native_owner owner;
    const struct native_frame *inlined_into; // The next frame outward at this address, or NULL.
};

struct symbols;

struct symbols *symbols_open();
void symbols_close(struct symbols *symbols); // Accepts NULL. Close its processes first.

// The function that holds `offset`, counted from the load bias of the file at `path`: demangled,
// without parameters or template arguments. NULL if unknown. It lives as long as the cache.
// `root` is the folder that the traced process sees as "/": "/proc/PID/root", or "/" if it is ours.
const char *symbols_function_at(struct symbols *symbols, const char *root, const char *path,
                                uint64_t offset);

// The innermost frame there, with its source line where DWARF has one. NULL if the file cannot be
// read. Not cached: for the samples of a running process, see native_describe().
const struct native_frame *symbols_frame_at(struct symbols *symbols, const char *root,
                                            const char *path, uint64_t offset);
