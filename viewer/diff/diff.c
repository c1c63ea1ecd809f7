#include "viewer/diff/diff.h"

#include "viewer/diff/printers.h"

int print_diff(const char *before_path, const char *after_path, bool json, FILE *out,
               struct error *err) {
    g_autofree struct comparison *comparison = g_new(struct comparison, 1);
    struct page page;
    page_open(&page, out);
    int status = comparison_open(comparison, (const char *[]){before_path, after_path}, err);
    if (status == 0 && json)
        print_comparison_json(page.out, comparison);
    else if (status == 0)
        print_comparison_text(&page, comparison);
    for (enum side side = BEFORE; side < SIDE_COUNT && status == 0; side++)
        status = trace_check(comparison->runs[side].trace, err);
    comparison_close(comparison);
    page_close(&page, status == 0);
    return status;
}
