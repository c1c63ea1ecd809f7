#include "collector/stacks/v8/memory.h"

#include <glib.h>
#include <string.h>

enum { LINE_BYTES = 1024, LINE_COUNT = 512, BUDGET_BYTES = 256 << 20, SYMBOL_MAX_BYTES = 64 << 10 };

struct memory {
    struct memory_source source;
    size_t budget_bytes;
    uint64_t doubts;
    uint64_t line_addresses[LINE_COUNT]; // 0 for an empty line.
    uint8_t lines[LINE_COUNT][LINE_BYTES];
};

struct memory *memory_open(const struct memory_source *source) {
    struct memory *memory = g_new(struct memory, 1);
    memory->source = *source;
    memory->doubts = 0;
    memory_forget(memory);
    memory_renew_budget(memory);
    return memory;
}

void memory_close(struct memory *memory) {
    g_free(memory);
}

void memory_renew_budget(struct memory *memory) {
    memory->budget_bytes = BUDGET_BYTES;
}

void memory_forget(struct memory *memory) {
    memset(memory->line_addresses, 0, sizeof memory->line_addresses);
}

static bool read_source(struct memory *memory, uint64_t address, void *buffer, size_t size) {
    const size_t cost_bytes = MAX(size, LINE_BYTES);
    if (address >= LINE_BYTES && address >> 47 == 0 && cost_bytes <= memory->budget_bytes) {
        memory->budget_bytes -= cost_bytes;
        if (memory->source.read(memory->source.context, address, buffer, size))
            return true;
    }
    memory_doubt(memory);
    return false;
}

void memory_doubt(struct memory *memory) {
    memory->doubts++;
}

uint64_t memory_doubts(const struct memory *memory) {
    return memory->doubts;
}

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size) {
    const uint64_t within = address % LINE_BYTES, start = address - within;
    if (!start || size > LINE_BYTES - within)
        return read_source(memory, address, buffer, size);
    const size_t line = (start / LINE_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> 32) % LINE_COUNT;
    if (memory->line_addresses[line] != start) {
        const bool read = read_source(memory, start, memory->lines[line], LINE_BYTES);
        memory->line_addresses[line] = read ? start : 0;
        if (!read)
            return false;
    }
    memcpy(buffer, memory->lines[line] + within, size);
    return true;
}

uint64_t memory_word(struct memory *memory, uint64_t address) {
    uint64_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

void memory_each_symbol(struct memory *memory, const char *name, bool whole, symbol_visitor visit,
                        void *data) {
    memory->source.each_symbol(memory->source.context, name, whole, visit, data);
}

struct wanted_symbol {
    uint64_t address, size;
};

static void keep_symbol(const char *, uint64_t address, uint64_t size, void *wanted) {
    *(struct wanted_symbol *)wanted = (struct wanted_symbol){address, size};
}

void *memory_read_symbol(struct memory *memory, const char *name, size_t *size) {
    struct wanted_symbol wanted = {};
    memory_each_symbol(memory, name, true, keep_symbol, &wanted);
    void *bytes = wanted.size <= SYMBOL_MAX_BYTES ? g_malloc(wanted.size) : nullptr;
    if (bytes && !memory_read(memory, wanted.address, bytes, wanted.size))
        g_clear_pointer(&bytes, g_free);
    *size = bytes ? wanted.size : 0;
    return bytes;
}
