// A stall as the JSON that reports and alerts share. It never holds source text.
#pragma once

#include <jansson.h>
#include <sqlite3.h>
#include <stdint.h>

// The connection must outlive it. NULL if the database lacks a trace's tables.
struct stall_encoder;
struct stall_encoder *stall_encoder_open(sqlite3 *database);
void stall_encoder_close(struct stall_encoder *encoder); // Accepts NULL.

// A new object, `pid` included; NULL if there is no such stall or it cannot be read.
json_t *stall_json(struct stall_encoder *encoder, int64_t stall);

// A JSON string whatever the bytes, with U+FFFD for those that are not UTF-8; null for NULL.
json_t *json_any_text(const char *text);
// A row as an object whose keys are its columns' names.
json_t *json_of_row(sqlite3_stmt *statement);
json_t *json_of_column(sqlite3_stmt *statement, int column);
