#pragma once

#include "viewer/diff/comparison.h"
#include "viewer/page.h"

void print_comparison_text(struct page *page, const struct comparison *comparison);
void print_comparison_json(FILE *out, const struct comparison *comparison);
