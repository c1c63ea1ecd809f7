// The SQLite connection under a trace: how it is opened, and how its failures are put in words.
#pragma once

#include "common/error.h"

#include <sqlite3.h>

// Read-only, and a trace of a version that we know, or NULL.
sqlite3 *database_open(const char *path, struct error *err);

// Fills `err` from the connection's latest failure. Always returns -1.
int database_failure(sqlite3 *database, const char *path, struct error *err);
