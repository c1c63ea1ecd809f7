// What the rest of this folder keeps in a `struct symbols`.
#pragma once

#include "collector/symbols/elf_file.h"
#include "collector/symbols/process.h"

// Both return a reference, or NULL if the file cannot be read. The file is opened as `location`,
// which may be a link in /proc, and goes by the name `path`.
struct elf_file *symbols_file(struct symbols *symbols, const char *root, const char *location,
                              const char *path);
struct elf_file *symbols_vdso(struct symbols *symbols);

// Equal values give the same copy, which lives as long as the cache. NULL text gives NULL.
const char *symbols_keep_text(struct symbols *symbols, const char *text);
const char *symbols_keep_name(struct symbols *symbols, const char *symbol); // Shortens it first.
const struct native_frame *symbols_keep_frame(struct symbols *symbols,
                                              const struct native_frame *frame);
