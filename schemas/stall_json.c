#include "schemas/stall_json.h"

#include <glib.h>

enum { MAX_FRAMES = 10000 };

// Each column is a key. It reads the tables themselves, since a reader runs no view of the file's.
static const char stall_sql[] =
    "SELECT d.stack, s.id, s.loop, p.pid, s.iteration, s.start_ns, s.duration_ns, s.ongoing, "
    "s.phase, s.queue, d.cause, f.function, f.file, f.line, d.request, d.share, d.native_call, "
    "d.wait_call, d.cpu_ns, d.wait_ns, coalesce(d.gc_ns, s.gc_ns) AS gc_ns, d.descheduled_ns, "
    "c.function AS caller_function, c.file AS caller_file, c.line AS caller_line, "
    "k.kind AS callback_kind, k.function AS callback, s.callbacks, "
    "iif(s.queue IS NULL, NULL, s.nexttick_jobs) AS nexttick_jobs, "
    "iif(s.queue IS NULL, NULL, s.microtask_jobs) AS microtask_jobs, d.samples, d.note "
    "FROM stalls s JOIN loops l ON l.id = s.loop JOIN processes p ON p.id = l.process "
    "LEFT JOIN callbacks k ON k.loop = s.loop AND k.site = s.site "
    "LEFT JOIN diagnoses d ON d.stall = s.id LEFT JOIN frames f ON f.id = d.culprit "
    "LEFT JOIN frames c ON c.id = d.caller WHERE s.id = ?1";

static const char frame_sql[] = "SELECT s.parent, f.function, f.file, f.line FROM stacks s "
                                "JOIN frames f ON f.id = s.frame WHERE s.id = ?1";

struct stall_encoder {
    sqlite3_stmt *stall, *frame;
};

json_t *json_any_text(const char *text) {
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *json_of_column(sqlite3_stmt *statement, int column) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: {
        json_t *real = json_real(sqlite3_column_double(statement, column));
        return real ? real : json_null(); // JSON has no infinity.
    }
    default:
        return json_any_text((const char *)sqlite3_column_text(statement, column));
    }
}

static json_t *json_of_columns_from(sqlite3_stmt *statement, int first) {
    json_t *object = json_object();
    for (int column = first; column < sqlite3_column_count(statement); column++)
        json_object_set_new(object, sqlite3_column_name(statement, column),
                            json_of_column(statement, column));
    return object;
}

json_t *json_of_row(sqlite3_stmt *statement) {
    return json_of_columns_from(statement, 0);
}

// The row with this id, without its first column, which is the id of the stack that it points to.
static json_t *read_object(sqlite3_stmt *statement, int64_t id, int64_t *stack) {
    json_t *object = nullptr;
    sqlite3_bind_int64(statement, 1, id);
    if (sqlite3_step(statement) == SQLITE_ROW) {
        *stack = sqlite3_column_int64(statement, 0);
        object = json_of_columns_from(statement, 1);
    }
    sqlite3_reset(statement);
    return object;
}

static json_t *stack_json(struct stall_encoder *encoder, int64_t stack) {
    json_t *frames = json_array();
    while (stack > 0 && json_array_size(frames) < MAX_FRAMES) {
        int64_t parent = 0;
        json_array_append_new(frames, read_object(encoder->frame, stack, &parent));
        stack = parent < stack ? parent : 0; // A damaged trace may hold a cycle.
    }
    return frames;
}

json_t *stall_json(struct stall_encoder *encoder, int64_t stall) {
    int64_t stack = 0;
    json_t *object = read_object(encoder->stall, stall, &stack);
    if (!object)
        return nullptr;
    const bool ongoing = json_integer_value(json_object_get(object, "ongoing")) != 0;
    json_object_set_new(object, "ongoing", json_boolean(ongoing));
    json_object_set_new(object, "stack", stack_json(encoder, stack));
    return object;
}

struct stall_encoder *stall_encoder_open(sqlite3 *database) {
    struct stall_encoder *encoder = g_new0(struct stall_encoder, 1);
    if (sqlite3_prepare_v2(database, stall_sql, -1, &encoder->stall, nullptr) == SQLITE_OK &&
        sqlite3_prepare_v2(database, frame_sql, -1, &encoder->frame, nullptr) == SQLITE_OK)
        return encoder;
    stall_encoder_close(encoder);
    return nullptr;
}

void stall_encoder_close(struct stall_encoder *encoder) {
    if (!encoder)
        return;
    sqlite3_finalize(encoder->stall);
    sqlite3_finalize(encoder->frame);
    g_free(encoder);
}
