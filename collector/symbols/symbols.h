// Native code by name: a cache of ELF files that many traced processes share. It reads local files
// only. One thread at a time may use a cache and the processes opened on it (see process.h).
#pragma once

#include <stdint.h>

struct symbols;

struct symbols *symbols_open(void);
void symbols_close(struct symbols *symbols); // Accepts NULL. Close its processes first.

// The function that holds `offset`, counted from the load bias of the file at `path`: demangled,
// without parameters or template arguments. NULL if unknown. It lives as long as the cache.
// `root` is the folder that the traced process sees as "/": "/proc/PID/root", or "/" if it is ours.
const char *symbols_function_at(struct symbols *symbols, const char *root, const char *path,
                                uint64_t offset);
