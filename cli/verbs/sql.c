#include "viewer/sql/sql.h"
#include "cli/verb.h"
#include "common/units.h"

#include <glib.h>
#include <stdlib.h>

static bool as_csv, as_json, with_stats;

static void print_notes(const struct query_outcome *outcome) {
    g_autofree char *stats = g_strdup_printf(
        "read %s chunk%s", format_count(outcome->chunks_read).text, plural(outcome->chunks_read));
    fflush(stdout);
    if (outcome->gaps)
        print_message("some detail is missing from the time queried; the table gaps says where");
    if (with_stats)
        print_message(stats);
}

static int run(char *const *operands, struct error *err) {
    if (as_csv && as_json)
        return error_set(err, "choose one of --csv and --json");
    if (!operands[1] && g_file_test(operands[0], G_FILE_TEST_EXISTS))
        return error_set(err, "a query must follow the file.\nSee uvtrace sql --help.");
    const enum result_format format = as_csv ? RESULT_CSV : as_json ? RESULT_JSON : RESULT_TABLE;
    struct query_outcome outcome;
    if (print_query(operands[1] ? operands[0] : DEFAULT_TRACE, operands[operands[1] ? 1 : 0],
                    format, stdout, &outcome, err) < 0)
        return -1;
    print_notes(&outcome);
    return EXIT_SUCCESS;
}

static const struct example examples[] = {
    {"uvtrace sql 'SELECT * FROM stall_details'", "every stall"},
    {"uvtrace sql app.db --csv 'SELECT * FROM spans LIMIT 9'", "full detail"},
    {},
};

static const struct flag flags[] = {
    {"csv", 0, FLAG_SWITCH, &as_csv, nullptr, "print CSV"},
    {"json", 0, FLAG_SWITCH, &as_json, nullptr, "print a JSON array of objects"},
    {"stats", 0, FLAG_SWITCH, &with_stats, nullptr, "say on stderr how many chunks were read"},
    {},
};

static const struct verb sql = {
    .name = "sql",
    .rank = 100,
    .operands = "[FILE] QUERY",
    .purpose = "Run a read-only SQL query on a trace.",
    .details =
        "Full detail is in the tables iterations, spans, events and jobs. A filter on their\n"
        "loop, time or iteration reads only what it needs. To see a table's columns, run\n"
        "PRAGMA table_info(spans).",
    .examples = examples,
    .flags = flags,
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
REGISTER_VERB(sql);
