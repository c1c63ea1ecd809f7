// Imports a Chrome performance trace. An error is the cause alone: "it is empty".
#pragma once

#include "collector/import/import.h"

// The file may be gzipped, and may be a pipe. This closes it.
int import_chrome_file(int fd, const struct import_options *options, struct error *err);
int import_chrome_json(const void *json, size_t size, const struct import_options *options,
                       struct error *err);
