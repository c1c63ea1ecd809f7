// Frames, stacks and samples, whatever they were read from.
#pragma once

#include "schemas/vocabulary.h"

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

enum { STACK_MAX_FRAMES = 512 };

enum language { LANGUAGE_JS, LANGUAGE_WASM, LANGUAGE_NATIVE };
enum owner { OWNER_RUNTIME, OWNER_DEPENDENCY, OWNER_APPLICATION };
enum cause { CAUSE_CPU, CAUSE_WAIT, CAUSE_GC, CAUSE_DESCHEDULED, CAUSE_COUNT };

struct frame {
    const char *function, *file; // NULL if unknown.
    const char *note;            // Why the place is not as exact as it might be; or NULL.
    uint32_t line;               // 0 if unknown.
    uint32_t function_start;     // Any number that tells apart namesakes in one file.
    enum language language;
    enum owner owner;
};

struct stack {
    const struct frame *frame;
    const struct stack *caller; // NULL for the outermost frame.
    bool is_cut;
};

struct sample {
    uint64_t time_ns, weight_ns;
    const struct stack *stack;       // NULL if it could not be read.
    const char *wait_call, *request; // From stack_table_text(); or NULL.
    enum phase phase;
    enum queue queue; // QUEUE_COUNT if unknown.
    enum cause cause;
};

// A table keeps one copy of each text, frame and stack, so that equal ones are the same pointer.
// One thread adds to it. What it has handed out never changes, and any thread may read that.
struct stack_table;
struct stack_table *stack_table_new();
struct stack_table *stack_table_ref(struct stack_table *table);
void stack_table_unref(struct stack_table *table); // Accepts NULL.
size_t stack_table_size(const struct stack_table *table);

// The rows that a table's frames and stacks have been stored as. Only for the store's thread.
struct row_ids {
    GHashTable *by_address;
    uint64_t epoch; // The writer's, in which they hold.
};
struct row_ids *stack_table_row_ids(struct stack_table *table);

const char *stack_table_text(struct stack_table *table, const char *text); // NULL for NULL or "".
const struct frame *stack_table_frame(struct stack_table *table, const struct frame *frame);
// `frame` is from stack_table_frame(), and `caller` from this function or NULL.
const struct stack *stack_table_push(struct stack_table *table, const struct stack *caller,
                                     const struct frame *frame);
// The equal of a stack that another table holds.
const struct stack *stack_table_adopt(struct stack_table *table, const struct stack *stack);

// The stack of one frame that stands for the outer frames of a stack that was too deep.
const struct stack *stack_table_cut(struct stack_table *table);
bool stack_is_cut(const struct stack *stack);

bool same_function(const struct frame *left, const struct frame *right);

// Whose code a script is, by its path or URL. No name at all means a builtin.
enum owner script_owner(const char *file);

const char *cause_name(enum cause cause);
