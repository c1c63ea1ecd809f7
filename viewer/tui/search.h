// Finds the moments of a loop at which a function, a file or a request was seen: its stalls, and
// under --profile any sample. It reads a page at a time, so that keys are answered meanwhile.
#pragma once

#include "viewer/tui/model.h"

struct search;
struct search *search_open(const char *query);
void search_close(struct search *search); // Accepts NULL.

const char *search_query(const struct search *search);
bool search_matches(const struct search *search, const char *text); // In any case; takes NULL.

// Starts afresh if the trace or the loop has changed. True if there is more to do.
bool search_work(struct search *search, const struct model *model, uint64_t deadline_ns);
// Selects the next (1) or previous (-1) match, or with 0 the first from the selection on.
bool search_step(const struct search *search, struct model *model, int direction);
