// The parts of the text report. Each prints nothing where it has nothing to say.
#pragma once

#include "viewer/page.h"
#include "viewer/report/findings.h"

void print_verdict(struct page *page, const struct findings *findings);
void print_facts(struct page *page, const struct findings *findings);
void print_startup(struct page *page, const struct findings *findings);
void print_notable_startup(struct page *page, const struct findings *findings);
void print_caveats(struct page *page, const struct findings *findings);

void print_culprits(struct page *page, const struct findings *findings);
void print_culprits_briefly(struct page *page, const struct findings *findings);
void print_stall_in_full(struct page *page, const struct findings *findings,
                         const struct stall *stall);

void print_activity(struct page *page, const struct findings *findings);
void print_worst_iterations(struct page *page, const struct findings *findings);

void print_phases(struct page *page, const struct findings *findings);
void print_percentiles(struct page *page, const struct findings *findings);
void print_pool(struct page *page, const struct findings *findings);
void print_profile(struct page *page, const struct findings *findings);
void print_loops(struct page *page, const struct findings *findings);
void print_handles(struct page *page, const struct findings *findings);

// The line that ends a list of which only `shown` entries were printed.
void print_left_out(struct page *page, int indent, guint shown, guint count, const char *noun);
