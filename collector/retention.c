#include "collector/retention.h"

#include <glib.h>

// Each statement deletes at most ?2 rows from before the time ?1.
#define OLD_CHUNKS(near_stall)                                                                     \
    "DELETE FROM chunks WHERE id IN (SELECT id FROM chunks WHERE near_stall = " near_stall         \
    " AND end_ns < ?1 ORDER BY end_ns LIMIT max(1, ?2 / 16))"
#define OLD_ROLLUPS(scale_ns)                                                                      \
    "DELETE FROM rollups WHERE (loop, scale_ns, start_ns) IN (SELECT r.loop, r.scale_ns,"          \
    " r.start_ns FROM loops l CROSS JOIN rollups r ON r.loop = l.id AND r.scale_ns = " scale_ns    \
    " AND r.start_ns < ?1 LIMIT ?2)"
#define OLD_STALLS "SELECT id FROM stalls WHERE start_ns + duration_ns < ?1 ORDER BY id LIMIT ?2"
#define OLD_LOOPS                                                                                  \
    "SELECT id FROM loops l WHERE end_ns < ?1 AND NOT EXISTS (SELECT 1 FROM stalls WHERE loop ="   \
    " l.id) AND NOT EXISTS (SELECT 1 FROM rollups WHERE loop = l.id) ORDER BY id LIMIT max(1, ?2 " \
    "/ 32)"
#define OF_OLD_LOOPS(table) "DELETE FROM " table " WHERE loop IN (" OLD_LOOPS ")"

struct tier {
    const char *oldest_sql; // The time of its oldest row, plus one; 0 if it has none.
    const char *notice;
    bool starts_with_chunks;
    const char *delete_sql[20];
};

// clang-format off
static const struct tier tiers[] = {
    {"SELECT max(0, min(end_ns)) + 1 FROM chunks WHERE near_stall = 0",
     NULL, true, {OLD_CHUNKS("0")}},

    {"SELECT max(0, min(at)) + 1 FROM (SELECT min(end_ns) AS at FROM chunks WHERE near_stall = 1"
     " UNION ALL SELECT (SELECT min(time_ns) FROM samples WHERE loop = l.id) FROM loops l"
     " UNION ALL SELECT (SELECT start_ns FROM slow_iterations WHERE loop = l.id ORDER BY number)"
     "  FROM loops l"
     " UNION ALL SELECT (SELECT min(start_ns) FROM rollups WHERE loop = l.id"
     "  AND scale_ns = 1000000000) FROM loops l)",
     "The oldest iterations, stack samples and events around stalls were dropped for lack of room.", true,
     {OLD_CHUNKS("1"), OLD_ROLLUPS("100000000"), OLD_ROLLUPS("1000000000"),
      "DELETE FROM samples WHERE id IN (SELECT s.id FROM loops l CROSS JOIN samples s"
      " ON s.loop = l.id AND s.time_ns < ?1 LIMIT ?2)",
      "DELETE FROM slow_iterations WHERE (loop, number) IN (SELECT s.loop, s.number FROM loops l"
      " CROSS JOIN slow_iterations s ON s.loop = l.id AND s.number < coalesce((SELECT number FROM"
      " slow_iterations WHERE loop = l.id AND start_ns >= ?1 ORDER BY number), 1 << 62)"
      " LIMIT max(1, ?2 / 4))"}},

    {"SELECT max(0, min(at)) + 1 FROM (SELECT min(start_ns + duration_ns) AS at FROM stalls"
     " UNION ALL SELECT min(start_ns) FROM rollups UNION ALL SELECT min(end_ns) FROM loops)",
     "The oldest stalls and processes were dropped for lack of room.", false,
     {"DELETE FROM diagnoses WHERE stall IN (" OLD_STALLS ")",
      "DELETE FROM stalls WHERE id IN (" OLD_STALLS ")",
      OLD_ROLLUPS("100000000"), OLD_ROLLUPS("60000000000"),
      OF_OLD_LOOPS("degraded"), OF_OLD_LOOPS("phase_totals"), OF_OLD_LOOPS("callbacks"),
      OF_OLD_LOOPS("gc_totals"), OF_OLD_LOOPS("pool_totals"), OF_OLD_LOOPS("histograms"),
      OF_OLD_LOOPS("histogram_totals"), OF_OLD_LOOPS("handles"), OF_OLD_LOOPS("ring_cursors"),
      "DELETE FROM loops WHERE id IN (" OLD_LOOPS ")",
      "DELETE FROM processes WHERE id IN (SELECT id FROM processes WHERE ?1"
      " AND id NOT IN (SELECT process FROM loops) LIMIT ?2)"}},
};
// clang-format on

static int delete_before(struct trace_writer *writer, const struct tier *tier, int64_t horizon_ns,
                         int64_t *deleted) {
    // Few enough for the pages that change to fit in the log.
    const size_t max_rows = writer_batch_bytes(writer) / 1024;
    int rc = writer_begin(writer);
    *deleted = 0;
    for (const char *const *sql = tier->delete_sql; *sql && rc == SQLITE_OK; sql++) {
        rc = WRITER_SQL(writer, NULL, *sql, SQL_INT(horizon_ns), SQL_INT(max_rows));
        const int rows = sqlite3_changes(writer_database(writer));
        *deleted += rows;
        if (rc == SQLITE_OK && tier->starts_with_chunks && sql == tier->delete_sql)
            rc = WRITER_SQL(writer, NULL, "UPDATE trace SET dropped_chunks = dropped_chunks + ?",
                            SQL_INT(rows));
    }
    if (rc == SQLITE_OK && tier->notice && *deleted)
        rc = WRITER_SQL(writer, NULL, "INSERT OR IGNORE INTO notices VALUES (?)",
                        SQL_TEXT(tier->notice));
    rc = writer_end(writer, rc);
    writer_tidy(writer, false);
    return rc;
}

// Moves a horizon from the tier's oldest row towards the present, a sixteenth of the way at a time.
static int prune(struct trace_writer *writer, const struct tier *tier, size_t bytes) {
    enum { STEPS = 16 };
    int64_t oldest_ns = 0, end_ns = 0;
    int rc = writer_sql(writer, &oldest_ns, tier->oldest_sql, NULL, 0);
    if (rc != SQLITE_OK || !oldest_ns)
        return rc;
    rc = writer_sql(writer, &end_ns, "SELECT max(end_ns) FROM loops", NULL, 0);
    const int64_t step_ns = MAX(end_ns - oldest_ns, 0) / STEPS;
    const bool spares_the_present = !tier->starts_with_chunks;
    for (int step = 1; step <= STEPS - spares_the_present && rc == SQLITE_OK;) {
        if (!writer_is_full(writer, bytes))
            break;
        int64_t deleted = 0;
        rc = delete_before(writer, tier, step < STEPS ? oldest_ns + step * step_ns : INT64_MAX,
                           &deleted);
        step += !deleted;
    }
    return rc;
}

int retention_make_room(struct trace_writer *writer, size_t bytes) {
    int rc = SQLITE_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(tiers) && rc == SQLITE_OK; i++) {
        // The later tiers are slow to search, so they free enough to last a while.
        if (writer_is_full(writer, bytes))
            rc = prune(writer, &tiers[i], i ? bytes + writer_batch_bytes(writer) : bytes);
    }
    return rc;
}
