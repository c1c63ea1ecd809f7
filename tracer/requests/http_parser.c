// Notes which HTTP request each of the loop's callbacks works on, from llhttp's calls of Node.
// Whether that request is then at fault is for the collector to judge.
#include "tracer/emit.h"
#include "tracer/extension.h"
#include "tracer/requests/settings.h"

#include <string.h>
#include <sys/mman.h>

// Parsers that share a slot take it from each other, which only leaves a late body unnamed.
enum { SLOT_BITS = 10, TABLE_BYTES = sizeof(struct request_line) << SLOT_BITS };
enum { METHOD_OFFSET = 73 }; // In llhttp_t, the same from version 2 to 9.

#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)
#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)

static parser_callback originals[PARSER_HOOK_COUNT];
static bool hooked;

static struct request_line *slot_of(const struct requests *requests, uint64_t parser) {
    return &requests->set_aside[parser * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
}

// Most messages come whole, and never leave the one line that is in the cache.
EMIT_INLINE void change_line(struct requests *requests, uint64_t parser, bool is_new) {
    struct request_line *line = &requests->line;
    if (UNLIKELY(line->is_open) && line->parser != parser && requests->set_aside)
        *slot_of(requests, line->parser) = *line;
    if (!is_new && requests->set_aside && slot_of(requests, parser)->parser == parser) {
        *line = *slot_of(requests, parser);
        return;
    }
    line->parser = parser;
    line->url_size = 0;
    line->complete = false;
    line->is_open = is_new;
}

// Each store pairs with an acquire in request_read(), which looks at the serial first and last.
EVERY_EVENT [[gnu::noinline]] static void turn_to(struct thread *thread, uint64_t parser,
                                                  bool is_new) {
    struct ring_request *request = &thread->ring->request;
    const uint64_t ticks = thread->ring->state.open[0].start_ticks;
    const bool same_callback = GET(request->callback_ticks) == ticks;
    SET(request->in_handler, false);
    SET(request->alone, false);
    SET(request->serial, GET(request->serial) + 1);
    atomic_thread_fence(memory_order_release);
    if (is_new || thread->requests.line.parser != parser)
        change_line(&thread->requests, parser, is_new);
    SET(request->line, (uintptr_t)&thread->requests.line);
    SET(request->callback_ticks, ticks);
    SET(request->alone, !same_callback);
}

// The line of a message that has begun; NULL if this thread is not traced.
EMIT_INLINE struct request_line *go_on_with(const uint8_t *parser) {
    struct thread *thread = this_thread;
    const struct ring_header *ring = thread->ring;
    if (UNLIKELY(!ring))
        return nullptr;
    if (UNLIKELY(thread->requests.line.parser != (uintptr_t)parser ||
                 GET(ring->request.callback_ticks) != ring->state.open[0].start_ticks))
        turn_to(thread, (uintptr_t)parser, false);
    return &thread->requests.line;
}

EVERY_EVENT static int on_begin(const uint8_t *parser, const char *text, size_t size) {
    if (LIKELY(this_thread->ring))
        turn_to(this_thread, (uintptr_t)parser, true);
    return originals[PARSER_BEGIN](parser, text, size);
}

EVERY_EVENT static int on_url(const uint8_t *parser, const char *text, size_t size) {
    struct request_line *line = go_on_with(parser);
    if (line && line->is_open && line->url_size < REQUEST_URL_BYTES) {
        const size_t room = REQUEST_URL_BYTES - line->url_size;
        memcpy(line->url + line->url_size, text, size < room ? size : room);
        line->url_size += (uint32_t)size;
    }
    return originals[PARSER_URL](parser, text, size);
}

[[gnu::noinline]] static int run_marked_handler(const uint8_t *parser) {
    SET(this_thread->ring->request.in_handler, true);
    const int result = originals[PARSER_HEADERS](parser, nullptr, 0);
    if (this_thread->ring) // The handler may have forked.
        SET(this_thread->ring->request.in_handler, false);
    return result;
}

EVERY_EVENT static int on_headers(const uint8_t *parser, const char *text, size_t size) {
    struct request_line *line = go_on_with(parser);
    if (LIKELY(line)) {
        line->method = parser[METHOD_OFFSET];
        line->complete = true;
        if (UNLIKELY(!is_sole_work_of_a_read(this_thread->ring)))
            return run_marked_handler(parser);
    }
    return originals[PARSER_HEADERS](parser, text, size);
}

static int on_body(const uint8_t *parser, const char *text, size_t size) {
    go_on_with(parser);
    return originals[PARSER_BODY](parser, text, size);
}

EVERY_EVENT static int on_complete(const uint8_t *parser, const char *text, size_t size) {
    struct request_line *line = go_on_with(parser);
    if (LIKELY(line))
        line->is_open = false;
    return originals[PARSER_COMPLETE](parser, text, size);
}

static void install(const struct module *) {
    static const parser_callback hooks[PARSER_HOOK_COUNT] = {on_begin, on_url, on_headers, on_body,
                                                             on_complete};
    if (!v8.major || !feature_wanted(FEATURE_REQUESTS))
        return;
    hooked = parser_settings_hook(hooks, originals);
    if (!hooked)
        process_degrade("requests", "this Node's HTTP parser could not be hooked");
}

static void thread_started(struct thread *thread) {
    if (!hooked)
        return;
    void *table =
        mmap(nullptr, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        thread_degrade(thread, "requests",
                       "the shim could not get memory for those that come in parts");
    else
        thread->requests.set_aside = table;
}

static void thread_ending(struct thread *thread) {
    if (thread->requests.set_aside)
        munmap(thread->requests.set_aside, TABLE_BYTES);
    thread->requests.set_aside = nullptr;
}

static const struct extension requests = {
    .install = install, .thread_started = thread_started, .thread_ending = thread_ending};
REGISTER_EXTENSION(requests);
