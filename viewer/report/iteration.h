// One iteration in full. It is of the findings' first loop.
#pragma once

#include "viewer/page.h"
#include "viewer/report/findings.h"

int print_iteration(struct page *page, const struct findings *findings, uint64_t number, bool json,
                    struct error *err);
