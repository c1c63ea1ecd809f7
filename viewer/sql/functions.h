// The SQL functions duration(ns) and percentile(value, percent).
#pragma once

#include <sqlite3.h>

int register_functions(sqlite3 *database); // Returns SQLite's status.
