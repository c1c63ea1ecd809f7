// A statement's rows, written as they come.
#pragma once

#include "common/progress.h"
#include "viewer/sql/sql.h"

#include <sqlite3.h>

// Returns SQLite's last status: SQLITE_DONE, SQLITE_ROW if `out` would take no more, or a failure.
int print_results(sqlite3_stmt *statement, enum result_format format, FILE *out,
                  struct progress *progress);
