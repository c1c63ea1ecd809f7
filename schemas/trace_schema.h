// The schema of a trace, and the checks that a file really has it. Every query relies on the
// tables' keys, and on their pages forming a tree, in order to come to an end.
#pragma once

#include "common/error.h"

#include <sqlite3.h>

char *trace_schema_sql(); // For g_free.

// These return an SQLite result. For SQLITE_CORRUPT, `fault` says what is wrong.

// Call it before any other statement that needs the schema; it clears the progress handler. A
// reader allows tables and indexes that the user has added, since it need not update them.
int check_trace_schema(sqlite3 *database, bool allows_additions, struct error *fault);
// Reads the whole file.
int check_trace_pages(sqlite3 *database, struct error *fault);
