// The only way in which the V8 reader sees a process. Its memory changes while it is read and may
// hold anything, so any read may fail, and no value read is trusted.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void (*symbol_visitor)(const char *name, uint64_t address, uint64_t size, void *data);

struct memory_source {
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size); // All or nothing.
    // Visits the symbols of V8's module with this mangled name, or unless `whole`, this prefix.
    void (*each_symbol)(void *context, const char *name, bool whole, symbol_visitor visit,
                        void *data);
    void *context;
};

// A cache in front of a source.
struct memory;
struct memory *memory_open(const struct memory_source *source);
void memory_close(struct memory *memory); // Accepts NULL.

void memory_forget(struct memory *memory); // What was cached.
// From one call to the next, reads draw on a budget, and fail without it.
void memory_renew_budget(struct memory *memory);

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t memory_word(struct memory *memory, uint64_t address); // 0 on failure.

// Counts signs that what was read is not to be relied on. Each failed read is one.
void memory_doubt(struct memory *memory);
uint64_t memory_doubts(const struct memory *memory);

// A copy of a small table in V8's module, for g_free; NULL if there is no such symbol.
void *memory_read_symbol(struct memory *memory, const char *name, size_t *size);
void memory_each_symbol(struct memory *memory, const char *name, bool whole, symbol_visitor visit,
                        void *data);
