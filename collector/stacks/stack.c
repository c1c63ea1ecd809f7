#include "collector/stacks/stack.h"

#include <glib.h>
#include <string.h>

static const char CUT_FUNCTION[] = "(outer frames left out)";

struct stack_table {
    GHashTable *texts, *frames, *stacks;
    struct row_ids row_ids;
};

static guint hash_pair(const void *left, const void *right) {
    const uint64_t mixed = ((uintptr_t)left * 31 + (uintptr_t)right) * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(mixed >> 32);
}

static guint hash_frame(const void *key) {
    const struct frame *frame = key;
    return hash_pair(frame->function, frame->file) + frame->line * 131 + frame->function_start;
}

static gboolean equal_frames(const void *left, const void *right) {
    const struct frame *a = left, *b = right;
    return same_function(a, b) && a->line == b->line && a->note == b->note && a->owner == b->owner;
}

static guint hash_stack(const void *key) {
    const struct stack *stack = key;
    return hash_pair(stack->frame, stack->caller);
}

static gboolean equal_stacks(const void *left, const void *right) {
    const struct stack *a = left, *b = right;
    return a->frame == b->frame && a->caller == b->caller;
}

struct stack_table *stack_table_new() {
    struct stack_table *table = g_atomic_rc_box_new(struct stack_table);
    table->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    table->frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, nullptr);
    table->stacks = g_hash_table_new_full(hash_stack, equal_stacks, g_free, nullptr);
    table->row_ids = (struct row_ids){g_hash_table_new(nullptr, nullptr)};
    return table;
}

struct stack_table *stack_table_ref(struct stack_table *table) {
    return g_atomic_rc_box_acquire(table);
}

static void clear_table(void *data) {
    struct stack_table *table = data;
    g_hash_table_unref(table->texts);
    g_hash_table_unref(table->frames);
    g_hash_table_unref(table->stacks);
    g_hash_table_unref(table->row_ids.by_address);
}

void stack_table_unref(struct stack_table *table) {
    if (table)
        g_atomic_rc_box_release_full(table, clear_table);
}

size_t stack_table_size(const struct stack_table *table) {
    return (size_t)g_hash_table_size(table->texts) + g_hash_table_size(table->frames) +
           g_hash_table_size(table->stacks);
}

struct row_ids *stack_table_row_ids(struct stack_table *table) {
    return &table->row_ids;
}

static const void *intern(GHashTable *set, const void *value, size_t size) {
    void *kept = g_hash_table_lookup(set, value);
    if (!kept) {
        kept = g_memdup2(value, size);
        g_hash_table_add(set, kept);
    }
    return kept;
}

const char *stack_table_text(struct stack_table *table, const char *text) {
    return text && *text ? intern(table->texts, text, strlen(text) + 1) : nullptr;
}

const struct frame *stack_table_frame(struct stack_table *table, const struct frame *frame) {
    struct frame kept = *frame;
    kept.function = stack_table_text(table, frame->function);
    kept.file = stack_table_text(table, frame->file);
    kept.note = stack_table_text(table, frame->note);
    return intern(table->frames, &kept, sizeof kept);
}

const struct stack *stack_table_push(struct stack_table *table, const struct stack *caller,
                                     const struct frame *frame) {
    const bool is_cut =
        caller ? caller->is_cut : !frame->file && g_strcmp0(frame->function, CUT_FUNCTION) == 0;
    const struct stack stack = {frame, caller, is_cut};
    return intern(table->stacks, &stack, sizeof stack);
}

const struct stack *stack_table_adopt(struct stack_table *table, const struct stack *stack) {
    if (!stack)
        return nullptr;
    return stack_table_push(table, stack_table_adopt(table, stack->caller),
                            stack_table_frame(table, stack->frame));
}

const struct stack *stack_table_cut(struct stack_table *table) {
    const struct frame cut = {.function = CUT_FUNCTION, .language = LANGUAGE_NATIVE};
    return stack_table_push(table, nullptr, stack_table_frame(table, &cut));
}

bool stack_is_cut(const struct stack *stack) {
    return stack && stack->is_cut;
}

bool same_function(const struct frame *left, const struct frame *right) {
    return left->function == right->function && left->file == right->file &&
           left->function_start == right->function_start && left->language == right->language;
}

enum owner script_owner(const char *file) {
    // Node wraps the text of -e, -p and stdin in a script of its own.
    if (!file || !*file || g_str_has_prefix(file, "node:") || g_str_has_suffix(file, "]-wrapper"))
        return OWNER_RUNTIME;
    return strstr(file, "/node_modules/") ? OWNER_DEPENDENCY : OWNER_APPLICATION;
}

const char *cause_name(enum cause cause) {
    static const char *const names[CAUSE_COUNT] = {"cpu", "wait", "gc", "descheduled"};
    return cause < CAUSE_COUNT ? names[cause] : nullptr;
}
