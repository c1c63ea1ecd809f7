// Chrome's Trace Event Format, in its object or its array form, read in pieces and handed on one
// event at a time. Only the fields that the import uses are kept.
#pragma once

#include "common/error.h"

#include <glib.h>
#include <stdint.h>

enum chrome_text {
    TEXT_NAME,
    TEXT_CATEGORY,
    TEXT_PHASE,
    TEXT_ID,
    TEXT_LABEL, // args.name, as in a thread's name.
    TEXT_FUNCTION,
    TEXT_URL,
    TEXT_TYPE,
    TEXT_PARENT_FRAME,
    EVENT_TEXTS,
    // These belong to the whole file.
    TEXT_BROWSER = EVENT_TEXTS,
    TEXT_START_TIME,
    TEXT_CAPTURE_TIME,
    TEXT_COUNT
};

enum chrome_number {
    NUMBER_PID,
    NUMBER_TID,
    NUMBER_TIME_US,
    NUMBER_DURATION_US,
    NUMBER_CPU_US,
    NUMBER_JOBS,
    NUMBER_LINE,
    NUMBER_PROFILE_START_US,
    NUMBER_FRAME_PID,
    NUMBER_IS_MAIN_FRAME,
    NUMBER_COUNT
};

// A CPU profile's samples, as three lists of the same length.
enum chrome_list { LIST_NODES, LIST_DELTAS_US, LIST_LINES, LIST_COUNT };

// A node of a CPU profile's call tree, or one of a page's frames.
enum chrome_item_field { ITEM_ID, ITEM_PARENT, ITEM_LINE, ITEM_NUMBERS };
enum chrome_item_text { ITEM_FUNCTION, ITEM_URL, ITEM_PARENT_FRAME, ITEM_TEXTS };
struct chrome_item {
    int32_t numbers[ITEM_NUMBERS]; // -1 if absent. A frame's id is its process's.
    char *texts[ITEM_TEXTS];       // NULL if absent.
};

struct chrome_event {
    GString *texts[TEXT_COUNT];   // Empty if absent.
    double numbers[NUMBER_COUNT]; // NAN if absent.
    GArray *lists[LIST_COUNT];    // int32_t
    GArray *items;                // struct chrome_item
};

typedef void (*chrome_event_handler)(void *context, const struct chrome_event *event);

struct chrome_json;
struct chrome_json *chrome_json_open(chrome_event_handler handler, void *context);
void chrome_json_close(struct chrome_json *json); // Accepts NULL.

// An error is the cause alone, such as "it is cut short", for the caller to say what it read.
int chrome_json_feed(struct chrome_json *json, const void *bytes, size_t size, struct error *err);
int chrome_json_finish(struct chrome_json *json, struct error *err);

const char *chrome_json_metadata(const struct chrome_json *json, enum chrome_text field);
// How many of the bytes fed so far are in a value that has not ended.
size_t chrome_json_unfinished_bytes(const struct chrome_json *json);
