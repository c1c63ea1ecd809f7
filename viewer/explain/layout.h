// The tree as rows of three columns: what ran, where that is in the program, and why then.
#pragma once

#include "viewer/explain/words.h"

struct layout;

// Words every step, which gives the tasks their letters.
struct layout *layout_open(struct narrator *narrator, struct terminal terminal);
void layout_print(const struct layout *layout, FILE *out);
void layout_close(struct layout *layout);

// Wraps it at spaces.
void print_paragraph(const char *text, enum ink ink, struct terminal terminal, FILE *out);
