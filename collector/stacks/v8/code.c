#include "collector/stacks/v8/code.h"

#include "collector/stacks/v8/function.h"

#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LONGEST_CODE_BYTES = 4 << 20,
    KIND_MASK = 15,
    STREAM_CODE = 8,
    INLINE_INSTRUCTIONS = 128,
    WRAPPED_SHARED = 8,
};

struct code_map {
    const struct heap *heap;
    struct ring_isolate isolate;
    uint64_t builtins_copy;
    tagged header_map; // The map that starts each object with instructions, once one was met.
    GTree *codes;
};

static int compare_starts(const void *left, const void *right, void *) {
    const struct code *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_with_pc(const void *key, const void *data) {
    const struct code *code = key;
    const uint64_t pc = *(const uint64_t *)data;
    return pc < code->start ? -1 : pc - code->start >= code->size;
}

// Where the builtins are too far away for short calls, V8 maps them again at the end of the code
// range. It then reports either place, depending on its version. Returns 0 if there is no copy.
static uint64_t find_builtins_copy(const struct heap *heap, const struct ring_isolate *isolate) {
    enum { COMPARED_BYTES = 256, PAGES_TRIED = 128 };
    uint8_t original[COMPARED_BYTES], copy[COMPARED_BYTES];
    if (!memory_read(heap->memory, isolate->builtins_start, original, sizeof original))
        return 0;
    uint64_t address = isolate->code_start + isolate->code_size - isolate->builtins_size;
    address -= address % PAGE_BYTES;
    for (int i = 0; i < PAGES_TRIED; i++, address -= PAGE_BYTES) {
        if (memory_read(heap->memory, address, copy, sizeof copy) &&
            memcmp(original, copy, sizeof copy) == 0)
            return address;
    }
    return 0;
}

struct code_map *code_map_open(const struct heap *heap, const struct ring_isolate *isolate) {
    struct code_map *map = g_new(struct code_map, 1);
    *map = (struct code_map){heap, *isolate, find_builtins_copy(heap, isolate)};
    map->codes = g_tree_new_full(compare_starts, nullptr, g_free, nullptr);
    return map;
}

void code_map_close(struct code_map *map) {
    g_tree_unref(map->codes);
    g_free(map);
}

void code_map_forget(struct code_map *map) {
    g_tree_remove_all(map->codes);
}

bool code_map_is_builtin(const struct code_map *map, uint64_t pc) {
    return pc - map->isolate.builtins_start < map->isolate.builtins_size ||
           (map->builtins_copy && pc - map->builtins_copy < map->isolate.builtins_size);
}

bool code_map_covers(const struct code_map *map, uint64_t pc) {
    return pc - map->isolate.code_start < map->isolate.code_size && !code_map_is_builtin(map, pc);
}

// The Code object of a header in the code range, if that is what `address` holds. Since V8 11 the
// header is an InstructionStream, and the two point at each other.
static tagged code_of_header(struct code_map *map, uint64_t address, tagged first_word) {
    const struct heap *heap = map->heap;
    const struct v8_layout *layout = &heap->layout;
    const bool separate = layout->version.code_stream;
    const int32_t type = separate ? layout->constants.stream_type : layout->constants.code_type;
    if (map->header_map ? first_word != map->header_map : heap_map_type(heap, first_word) != type)
        return 0;
    const tagged header = address + 1;
    const tagged code = separate ? heap_field(heap, header, STREAM_CODE) : header;
    // Without that proof, the map must at least be one: its own map is its own map.
    const tagged meta_map = separate ? 0 : heap_field(heap, first_word, 0);
    if (separate ? heap_field(heap, code, layout->version.code_stream) != header
                 : !meta_map || heap_field(heap, meta_map, 0) != meta_map)
        return 0;
    map->header_map = first_word;
    return code;
}

// A function's own pointer to its code will not do: a running loop is replaced on the stack, and
// code goes on running after the function has dropped it.
static tagged search_backwards(struct code_map *map, uint64_t pc) {
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
    for (uint64_t page = pc - pc % PAGE_BYTES;
         pc - page < LONGEST_CODE_BYTES && code_map_covers(map, page) &&
         memory_read(map->heap->memory, page, words, sizeof words);
         page -= PAGE_BYTES) {
        for (size_t i = MIN(G_N_ELEMENTS(words), (pc - page) / sizeof *words); i-- > 0;) {
            const tagged code = code_of_header(map, page + i * sizeof *words, words[i]);
            if (code)
                return code;
        }
    }
    return 0;
}

static tagged optimised_function(const struct heap *heap, tagged deopt_data) {
    const int32_t shared_type = heap->layout.constants.shared_type;
    tagged shared = heap_element(heap, deopt_data, heap->layout.version.deopt_shared);
    if (heap_type(heap, shared) != shared_type)
        shared = heap_field(heap, shared, WRAPPED_SHARED);
    return heap_type(heap, shared) == shared_type ? shared : 0;
}

static struct code read_code(const struct heap *heap, tagged object) {
    const struct v8_version *version = &heap->layout.version;
    struct code code = {
        .object = object,
        .start = version->code_start ? heap_field(heap, object, version->code_start)
                                     : object - 1 + INLINE_INSTRUCTIONS,
        .size = (uint32_t)heap_field(heap, object, version->code_size),
    };
    const int32_t kind = (int32_t)(heap_field(heap, object, version->code_flags) & KIND_MASK);
    if (kind == heap->layout.constants.baseline_kind) {
        code.tier = TIER_BASELINE;
        code.bytecode = unwrap_bytecode(heap, object);
    } else if (kind > heap->layout.constants.baseline_kind) {
        code.tier = kind == heap->layout.constants.baseline_kind + 1 ? TIER_MAGLEV : TIER_TURBOFAN;
        code.shared = optimised_function(heap, heap_field(heap, object, version->code_deopt_data));
    }
    return code;
}

const struct code *code_map_find(struct code_map *map, uint64_t pc) {
    if (!code_map_covers(map, pc))
        return nullptr;
    struct code *code = g_tree_search(map->codes, compare_with_pc, &pc);
    if (!code) {
        const struct code read = read_code(map->heap, search_backwards(map, pc));
        if (compare_with_pc(&read, &pc) != 0 || read.size > LONGEST_CODE_BYTES ||
            g_tree_lookup(map->codes, &read))
            return nullptr;
        code = g_memdup2(&read, sizeof read);
        g_tree_insert(map->codes, code, code);
    }
    return code->tier == TIER_OTHER ? nullptr : code;
}
