#include "collector/import/chrome_json.h"

#include "common/units.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

// What the reader does with a value. The first few are containers that it looks into.
enum use {
    IN_FILE,
    IN_TRACE,
    IN_METADATA,
    IN_EVENTS,
    IN_EVENT,
    IN_ARGS,
    IN_DATA,
    IN_PROFILE,
    IN_ITEMS,
    IN_ITEM,
    IN_CALL_FRAME,
    IN_LIST,
    AS_TEXT,
    AS_NUMBER,
    AS_ITEM_TEXT,
    AS_ITEM_NUMBER,
    AS_LIST_ENTRY,
    IGNORED
};

struct place {
    enum use use;
    int field; // Which text, number or list.
};

struct member {
    const char *key;
    size_t length;
    struct place place;
};

// clang-format off
#define MEMBER(key, ...) {key, sizeof(key) - 1, {__VA_ARGS__}}
#define MEMBERS(...) (const struct member[]){__VA_ARGS__, {}}
static const struct member *const members_of[AS_TEXT] = {
    [IN_TRACE] = MEMBERS(MEMBER("traceEvents", IN_EVENTS), MEMBER("metadata", IN_METADATA)),
    [IN_METADATA] = MEMBERS(
        MEMBER("user-agent", AS_TEXT, TEXT_BROWSER),
        MEMBER("startTime", AS_TEXT, TEXT_START_TIME),
        MEMBER("trace-capture-datetime", AS_TEXT, TEXT_CAPTURE_TIME)),
    [IN_EVENT] = MEMBERS(
        MEMBER("args", IN_ARGS),
        MEMBER("cat", AS_TEXT, TEXT_CATEGORY),
        MEMBER("name", AS_TEXT, TEXT_NAME),
        MEMBER("ph", AS_TEXT, TEXT_PHASE),
        MEMBER("pid", AS_NUMBER, NUMBER_PID),
        MEMBER("tid", AS_NUMBER, NUMBER_TID),
        MEMBER("ts", AS_NUMBER, NUMBER_TIME_US),
        MEMBER("dur", AS_NUMBER, NUMBER_DURATION_US),
        MEMBER("tdur", AS_NUMBER, NUMBER_CPU_US),
        MEMBER("id", AS_TEXT, TEXT_ID)),
    [IN_ARGS] = MEMBERS(
        MEMBER("data", IN_DATA),
        MEMBER("name", AS_TEXT, TEXT_LABEL),
        MEMBER("microtask_count", AS_NUMBER, NUMBER_JOBS)),
    [IN_DATA] = MEMBERS(
        MEMBER("functionName", AS_TEXT, TEXT_FUNCTION),
        MEMBER("url", AS_TEXT, TEXT_URL),
        MEMBER("lineNumber", AS_NUMBER, NUMBER_LINE),
        MEMBER("type", AS_TEXT, TEXT_TYPE),
        MEMBER("parent", AS_TEXT, TEXT_PARENT_FRAME),
        MEMBER("processId", AS_NUMBER, NUMBER_FRAME_PID),
        MEMBER("isMainFrame", AS_NUMBER, NUMBER_IS_MAIN_FRAME),
        MEMBER("frames", IN_ITEMS),
        MEMBER("startTime", AS_NUMBER, NUMBER_PROFILE_START_US),
        MEMBER("cpuProfile", IN_PROFILE),
        MEMBER("timeDeltas", IN_LIST, LIST_DELTAS_US),
        MEMBER("lines", IN_LIST, LIST_LINES)),
    [IN_PROFILE] = MEMBERS(MEMBER("nodes", IN_ITEMS), MEMBER("samples", IN_LIST, LIST_NODES)),
    [IN_ITEM] = MEMBERS(
        MEMBER("id", AS_ITEM_NUMBER, ITEM_ID),
        MEMBER("processId", AS_ITEM_NUMBER, ITEM_ID),
        MEMBER("parent", AS_ITEM_NUMBER, ITEM_PARENT),
        MEMBER("url", AS_ITEM_TEXT, ITEM_URL),
        MEMBER("callFrame", IN_CALL_FRAME)),
    [IN_CALL_FRAME] = MEMBERS(
        MEMBER("functionName", AS_ITEM_TEXT, ITEM_FUNCTION),
        MEMBER("url", AS_ITEM_TEXT, ITEM_URL),
        MEMBER("lineNumber", AS_ITEM_NUMBER, ITEM_LINE)),
};
// clang-format on

// The table above has no cycle, and its longest path is the file, ..., a call frame.
enum { MAX_DEPTH = 12, MAX_TEXT_BYTES = 1024, MAX_EXACT_DIGITS = 15 };
enum { MAX_IGNORED_DEPTH = 10000 };

struct chrome_json {
    yajl_handle parser;
    chrome_event_handler handler;
    void *context;
    struct chrome_event event;

    struct place containers[MAX_DEPTH];
    int depth;
    uint64_t ignored_depth; // Inside a container that is of no use.
    struct place next;      // Of the coming value.

    uint64_t bytes_fed, bytes_at_last_token;
    bool saw_token, began, has_events;
};

static void clear_item(void *data) {
    struct chrome_item *item = data;
    for (int i = 0; i < ITEM_TEXTS; i++)
        g_free(item->texts[i]);
}

static void clear_event(struct chrome_event *event) {
    for (int i = 0; i < EVENT_TEXTS; i++) {
        if (event->texts[i]->len)
            g_string_truncate(event->texts[i], 0);
    }
    for (int i = 0; i < NUMBER_COUNT; i++)
        event->numbers[i] = NAN;
    for (int i = 0; i < LIST_COUNT; i++) {
        if (event->lists[i]->len)
            g_array_set_size(event->lists[i], 0);
    }
    if (event->items->len)
        g_array_set_size(event->items, 0);
}

// Nearly every number is a short whole one, and strtod would take a third of the import's time.
static double to_number(const char *text, size_t length) {
    uint64_t whole = 0;
    size_t digits = 0;
    for (; digits < length && digits < MAX_EXACT_DIGITS && g_ascii_isdigit(text[digits]); digits++)
        whole = whole * 10 + (uint64_t)(text[digits] - '0');
    if (digits && digits == length)
        return (double)whole;
    char copy[G_ASCII_DTOSTR_BUF_SIZE] = "", *end;
    memcpy(copy, text, MIN(length, sizeof copy - 1));
    const double number = g_ascii_strtod(copy, &end);
    return *end || end == copy || length >= sizeof copy ? NAN : number;
}

static int32_t to_int32(const char *text, size_t length) {
    const double number = to_number(text, length);
    return number >= INT32_MIN && number <= INT32_MAX ? (int32_t)number : -1;
}

static struct chrome_item *last_item(const struct chrome_event *event) {
    return &g_array_index(event->items, struct chrome_item, event->items->len - 1);
}

static int on_scalar(void *context, const char *text, size_t length) {
    struct chrome_json *json = context;
    struct chrome_event *event = &json->event;
    json->saw_token = true;
    if (json->ignored_depth)
        return true;
    const int field = json->next.field;
    length = MIN(length, MAX_TEXT_BYTES);
    if (json->next.use == AS_TEXT) {
        g_string_append_len(g_string_truncate(event->texts[field], 0), text, (gssize)length);
    } else if (json->next.use == AS_NUMBER) {
        event->numbers[field] = to_number(text, length);
    } else if (json->next.use == AS_LIST_ENTRY) {
        const int32_t entry = to_int32(text, length);
        g_array_append_val(event->lists[field], entry);
    } else if (json->next.use == AS_ITEM_NUMBER) {
        last_item(event)->numbers[field] = to_int32(text, length);
    } else if (json->next.use == AS_ITEM_TEXT) {
        g_free(last_item(event)->texts[field]);
        last_item(event)->texts[field] = g_strndup(text, length);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    struct chrome_json *json = context;
    // A profile's node names its parent with a number, and a page's frame with a string.
    if (json->next.use == AS_ITEM_NUMBER && json->next.field == ITEM_PARENT)
        json->next = (struct place){AS_ITEM_TEXT, ITEM_PARENT_FRAME};
    return on_scalar(context, (const char *)text, length);
}

static int on_boolean(void *context, int value) {
    return on_scalar(context, value ? "1" : "0", 1);
}

static int on_key(void *context, const unsigned char *key, size_t length) {
    struct chrome_json *json = context;
    json->saw_token = true;
    if (json->ignored_depth)
        return true;
    json->next = (struct place){IGNORED};
    for (const struct member *m = members_of[json->containers[json->depth].use]; m->key; m++) {
        if (m->length == length && m->key[0] == (char)key[0] && !memcmp(m->key, key, length)) {
            json->next = m->place;
            break;
        }
    }
    return true;
}

// Arrays have no keys to say what their next value is.
static void expect_element(struct chrome_json *json) {
    const struct place container = json->containers[json->depth];
    json->next.field = container.field;
    json->next.use = container.use == IN_EVENTS  ? IN_EVENT
                     : container.use == IN_ITEMS ? IN_ITEM
                     : container.use == IN_LIST  ? AS_LIST_ENTRY
                                                 : IGNORED;
}

static int open_container(struct chrome_json *json, bool is_object) {
    json->began = json->saw_token = true;
    struct place place = json->next;
    if (place.use == IN_FILE)
        place.use = is_object ? IN_TRACE : IN_EVENTS;
    if (json->ignored_depth || place.use >= AS_TEXT ||
        is_object != (members_of[place.use] != nullptr))
        return ++json->ignored_depth <= MAX_IGNORED_DEPTH;
    json->containers[++json->depth] = place;
    json->has_events |= place.use == IN_EVENTS;
    if (place.use == IN_ITEM) {
        const struct chrome_item item = {.numbers = {-1, -1, -1}};
        g_array_append_val(json->event.items, item);
    }
    expect_element(json);
    return true;
}

static int on_object(void *context) {
    return open_container(context, true);
}

static int on_array(void *context) {
    return open_container(context, false);
}

static int on_container_end(void *context) {
    struct chrome_json *json = context;
    if (json->ignored_depth) {
        json->ignored_depth--;
        return true;
    }
    if (json->containers[json->depth--].use == IN_EVENT) {
        json->handler(json->context, &json->event);
        clear_event(&json->event);
    }
    expect_element(json);
    return true;
}

struct chrome_json *chrome_json_open(chrome_event_handler handler, void *context) {
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_number = on_scalar,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_container_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_container_end};
    struct chrome_json *json = g_new0(struct chrome_json, 1);
    json->handler = handler;
    json->context = context;
    json->parser = yajl_alloc(&callbacks, nullptr, json);
    // Chrome copies a page's strings as they are; the store repairs those that are kept.
    yajl_config(json->parser, yajl_dont_validate_strings, 1);
    for (int i = 0; i < TEXT_COUNT; i++)
        json->event.texts[i] = g_string_new(nullptr);
    for (int i = 0; i < LIST_COUNT; i++)
        json->event.lists[i] = g_array_new(false, false, sizeof(int32_t));
    json->event.items = g_array_new(false, false, sizeof(struct chrome_item));
    g_array_set_clear_func(json->event.items, clear_item);
    clear_event(&json->event);
    return json;
}

void chrome_json_close(struct chrome_json *json) {
    if (!json)
        return;
    yajl_free(json->parser);
    for (int i = 0; i < TEXT_COUNT; i++)
        g_string_free(json->event.texts[i], true);
    for (int i = 0; i < LIST_COUNT; i++)
        g_array_unref(json->event.lists[i]);
    g_array_unref(json->event.items);
    g_free(json);
}

static int syntax_error(const struct chrome_json *json, struct error *err) {
    if (!json->began)
        return error_set(err, "it is not JSON in UTF-8, so it is not a Chrome trace");
    if (json->ignored_depth > MAX_IGNORED_DEPTH)
        return error_set(err, "its JSON is nested more than %s deep",
                         format_count(MAX_IGNORED_DEPTH).text);
    unsigned char *cause = yajl_get_error(json->parser, false, nullptr, 0);
    error_set(err, "its JSON is broken near byte %s (%s)",
              format_count(json->bytes_fed + yajl_get_bytes_consumed(json->parser)).text,
              g_strchomp((char *)cause));
    yajl_free_error(json->parser, cause);
    return -1;
}

int chrome_json_feed(struct chrome_json *json, const void *bytes, size_t size, struct error *err) {
    static const unsigned char byte_order_mark[] = {0xef, 0xbb, 0xbf};
    const unsigned char *text = bytes;
    for (; size && json->bytes_fed < sizeof byte_order_mark &&
           *text == byte_order_mark[json->bytes_fed];
         size--, text++)
        json->bytes_fed++;
    json->saw_token = false;
    if (yajl_parse(json->parser, text, size) != yajl_status_ok)
        return syntax_error(json, err);
    json->bytes_fed += size;
    if (json->saw_token)
        json->bytes_at_last_token = json->bytes_fed;
    return 0;
}

int chrome_json_finish(struct chrome_json *json, struct error *err) {
    if (!json->bytes_fed)
        return error_set(err, "it is empty");
    const bool is_whole = yajl_complete_parse(json->parser) == yajl_status_ok;
    if (!is_whole && !json->began)
        return syntax_error(json, err);
    if (!is_whole)
        return error_set(err, "it is truncated: its JSON stops short after %s bytes",
                         format_count(json->bytes_fed).text);
    if (!json->has_events)
        return error_set(err, "it is JSON, but not a Chrome trace: it has no traceEvents");
    return 0;
}

const char *chrome_json_metadata(const struct chrome_json *json, enum chrome_text field) {
    return json->event.texts[field]->str;
}

size_t chrome_json_unfinished_bytes(const struct chrome_json *json) {
    return json->bytes_fed - json->bytes_at_last_token;
}
