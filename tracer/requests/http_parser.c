// Notes which HTTP request each of the loop's callbacks works on, from the functions through which
// llhttp calls Node. Whether that request is then at fault is for the collector to judge.
#include "tracer/emit.h"
#include "tracer/extension.h"
#include "tracer/patch.h"

#include <string.h>
#include <sys/mman.h>

// Parsers that share a slot take it from each other, which only leaves a late body unnamed.
enum { SLOT_BITS = 10, TABLE_BYTES = sizeof(struct request_line) << SLOT_BITS };
enum { METHOD_OFFSET = 73 }; // In llhttp_t, the same from version 2 to 9.
enum { BEGIN, URL, HEADERS, BODY, COMPLETE, HOOK_COUNT };

typedef int (*parser_callback)(const uint8_t *parser, const char *start, const char *end);

#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)
#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)

static parser_callback originals[HOOK_COUNT];
static bool hooked;
static thread_local struct request_line *lines;

// NULL if this thread's requests are not followed.
static struct ring_header *followed_ring() {
    return lines ? this_thread->ring : nullptr;
}

static struct request_line *slot_of(const uint8_t *parser) {
    return &lines[(uintptr_t)parser * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
}

static struct request_line *line_of(const uint8_t *parser) {
    struct request_line *line = slot_of(parser);
    return line->parser == (uintptr_t)parser ? line : nullptr;
}

// Each store pairs with an acquire in request_read(), which looks at the serial first and last.
EVERY_EVENT static void turn_to(const struct request_line *line, bool is_new) {
    struct ring_request *request = &this_thread->ring->request;
    const uint64_t ticks = this_thread->ring->state.open[0].start_ticks;
    const bool same_callback = GET(request->callback_ticks) == ticks;
    if (same_callback && !is_new && GET(request->line) == (uintptr_t)line)
        return;
    SET(request->serial, GET(request->serial) + 1);
    SET(request->in_handler, false);
    SET(request->alone, !same_callback);
    SET(request->line, (uintptr_t)line);
    SET(request->callback_ticks, ticks);
}

EVERY_EVENT static int on_begin(const uint8_t *parser, const char *start, const char *end) {
    if (followed_ring()) {
        struct request_line *line = slot_of(parser);
        line->complete = false;
        turn_to(line, true);
        line->parser = (uintptr_t)parser;
        line->url_size = 0;
    }
    return originals[BEGIN](parser, start, end);
}

EVERY_EVENT static int on_url(const uint8_t *parser, const char *start, const char *end) {
    struct request_line *line = followed_ring() ? line_of(parser) : nullptr;
    if (line && line->url_size < REQUEST_URL_BYTES) {
        const size_t size = (size_t)(end - start), room = REQUEST_URL_BYTES - line->url_size;
        memcpy(line->url + line->url_size, start, size < room ? size : room);
        line->url_size += (uint32_t)size;
    }
    return originals[URL](parser, start, end);
}

EVERY_EVENT static int on_headers(const uint8_t *parser, const char *start, const char *end) {
    if (!followed_ring())
        return originals[HEADERS](parser, start, end);
    struct request_line *line = line_of(parser);
    turn_to(line, false);
    if (line) {
        line->method = parser[METHOD_OFFSET];
        line->complete = true;
    }
    if (is_sole_work_of_a_read(this_thread->ring)) // Then the handler needs no mark of its own.
        return originals[HEADERS](parser, start, end);
    SET(this_thread->ring->request.in_handler, true);
    const int result = originals[HEADERS](parser, start, end);
    if (followed_ring()) // The handler may have forked.
        SET(this_thread->ring->request.in_handler, false);
    return result;
}

static int on_body(const uint8_t *parser, const char *start, const char *end) {
    if (followed_ring())
        turn_to(line_of(parser), false);
    return originals[BODY](parser, start, end);
}

EVERY_EVENT static int on_complete(const uint8_t *parser, const char *start, const char *end) {
    if (followed_ring())
        turn_to(line_of(parser), false);
    return originals[COMPLETE](parser, start, end);
}

static void install(const struct module *) {
    static const parser_callback hooks[HOOK_COUNT] = {on_begin, on_url, on_headers, on_body,
                                                      on_complete};
    struct symbol functions[HOOK_COUNT] = {{"llhttp__on_message_begin"},
                                           {"llhttp__on_url"},
                                           {"llhttp__on_headers_complete"},
                                           {"llhttp__on_body"},
                                           {"llhttp__on_message_complete"}};
    if (!v8.major || !feature_wanted(FEATURE_REQUESTS))
        return;
    module_find_exported(&v8.module, functions, HOOK_COUNT);
    hooked = true;
    for (size_t i = 0; i < HOOK_COUNT && hooked; i++)
        hooked = functions[i].address &&
                 patch_detour(&functions[i], (void *)hooks[i], (void **)&originals[i]);
    if (!hooked)
        process_degrade("requests", "this Node's HTTP parser could not be hooked");
}

static void thread_started(struct thread *thread) {
    if (!hooked || lines) // The child of a fork has its parent's.
        return;
    void *table =
        mmap(nullptr, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        thread_degrade(thread, "requests", "the shim could not get memory for them");
    else
        lines = table;
}

static void thread_ending(struct thread *) {
    if (lines)
        munmap(lines, TABLE_BYTES);
    lines = nullptr;
}

static const struct extension requests = {
    .install = install, .thread_started = thread_started, .thread_ending = thread_ending};
REGISTER_EXTENSION(requests);
