#include "tracer/requests/settings.h"

#include "tracer/node/v8_api.h"
#include "tracer/patch.h"

#include <stdatomic.h>

// llhttp 9 has 25 functions in its settings, and 12 words in a parser.
enum { MAX_SLOTS = 32, MAX_PARSER_WORDS = 32, MARK = 0x75767472 };

struct settings {
    parser_callback slots[MAX_SLOTS];
};

static struct {
    void (*init)(void *parser, int type, const struct settings *settings);
    const parser_callback *hooks;
    parser_callback *originals;
    size_t slot_of[PARSER_HOOK_COUNT];
    const struct settings *_Atomic nodes; // The first that were found to be Node's.
    atomic_bool copied;
    struct settings ours;
} table;

static int give_mark(const uint8_t *, const char *, size_t) {
    return MARK;
}

// The order of the slots differs between versions, so llhttp's own caller of one is shown each in
// turn. MAX_SLOTS if it calls none.
static size_t find_slot(int (*caller)(void *parser, const char *start, const char *end)) {
    struct settings settings = {};
    const struct settings *parser[MAX_PARSER_WORDS];
    for (size_t i = 0; i < MAX_PARSER_WORDS; i++)
        parser[i] = &settings;
    size_t slot = 0;
    for (; slot < MAX_SLOTS; slot++) {
        settings.slots[slot] = give_mark;
        if (caller(parser, nullptr, nullptr) == MARK)
            break;
    }
    return slot;
}

// Node's are a constant. Others, as the inspector's, are on the heap and may yet change.
static bool are_nodes(const struct settings *settings) {
    if (module_readable_bytes(&v8.module, settings) < sizeof *settings)
        return false;
    for (size_t i = 0; i < PARSER_HOOK_COUNT; i++) {
        if (!settings->slots[table.slot_of[i]])
            return false;
    }
    return true;
}

// Takes no lock: threads that race here all store the same final value in each slot.
static void copy_settings(const struct settings *settings) {
    struct settings copy = *settings;
    for (size_t i = 0; i < PARSER_HOOK_COUNT; i++) {
        __atomic_store_n(&table.originals[i], settings->slots[table.slot_of[i]], __ATOMIC_RELAXED);
        copy.slots[table.slot_of[i]] = table.hooks[i];
    }
    for (size_t slot = 0; slot < MAX_SLOTS; slot++)
        __atomic_store_n(&table.ours.slots[slot], copy.slots[slot], __ATOMIC_RELAXED);
    table.copied = true;
}

static void init_hook(void *parser, int type, const struct settings *settings) {
    const struct settings *none = nullptr;
    if (!table.nodes && are_nodes(settings))
        atomic_compare_exchange_strong(&table.nodes, &none, settings);
    const bool is_nodes = settings && settings == table.nodes;
    if (is_nodes && !table.copied)
        copy_settings(settings);
    table.init(parser, type, is_nodes ? &table.ours : settings);
}

bool parser_settings_hook(const parser_callback hooks[PARSER_HOOK_COUNT],
                          parser_callback originals[PARSER_HOOK_COUNT]) {
    struct symbol functions[PARSER_HOOK_COUNT + 1] = {
        {"llhttp__on_message_begin"},    {"llhttp__on_url"},
        {"llhttp__on_headers_complete"}, {"llhttp__on_body"},
        {"llhttp__on_message_complete"}, {"llhttp_init"}};
    module_find_exported(&v8.module, functions, PARSER_HOOK_COUNT + 1);
    for (size_t i = 0; i < PARSER_HOOK_COUNT; i++) {
        table.slot_of[i] =
            functions[i].address ? find_slot((void *)functions[i].address) : MAX_SLOTS;
        if (table.slot_of[i] == MAX_SLOTS)
            return false;
    }
    table.hooks = hooks;
    table.originals = originals;
    return patch_detour(&functions[PARSER_HOOK_COUNT], init_hook, (void **)&table.init);
}
