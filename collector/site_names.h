// Finds the names of callbacks in ELF files, on a thread of its own, and stores them.
#pragma once

#include "collector/stream.h"

struct site_names;
struct site_names *site_names_open(struct store *store);
void site_names_close(struct site_names *names); // Answers what was asked first. Accepts NULL.

// `root` is the folder that the traced process sees as "/". Everything is copied.
void site_names_ask(struct site_names *names, int64_t loop, uint32_t site,
                    const struct site_info *info, const char *root);
