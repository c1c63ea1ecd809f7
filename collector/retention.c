#include "collector/retention.h"

#include <glib.h>

// clang-format off
// Each statement deletes at most ?2 rows from before the time ?1. None may scan a whole table,
// since alerts wait meanwhile; where ids follow time, only the first rows are looked at.
#define OLD_CHUNKS(near_stall) \
    "DELETE FROM chunks WHERE id IN (SELECT id FROM chunks WHERE near_stall = " near_stall \
    " AND end_ns < ?1 ORDER BY end_ns LIMIT max(1, ?2 / 16))"
#define OLD_ROLLUPS(scale_ns) \
    "DELETE FROM rollups WHERE (loop, scale_ns, start_ns) IN (SELECT loop, scale_ns, start_ns" \
    " FROM rollups WHERE scale_ns = " scale_ns " AND start_ns < ?1 LIMIT ?2 / 2)"
#define OLD_STALLS \
    "SELECT id FROM (SELECT * FROM stalls ORDER BY id LIMIT 4096)" \
    " WHERE start_ns + duration_ns < ?1 LIMIT ?2 / 2"
#define OLD_LOOPS \
    "SELECT id FROM (SELECT id, end_ns FROM loops ORDER BY id LIMIT 4096) l WHERE end_ns < ?1" \
    " AND NOT EXISTS (SELECT 1 FROM stalls WHERE loop = l.id)" \
    " AND NOT EXISTS (SELECT 1 FROM rollups WHERE loop = l.id) LIMIT ?2 / 16"
#define OF_OLD_LOOPS(table) "DELETE FROM " table " WHERE loop IN (" OLD_LOOPS ")"
#define OLDEST(queries) "SELECT max(0, min(at)) + 1 FROM (" queries ")"

struct tier {
    const char *oldest_sql; // The time of its oldest row, plus one; 0 if it has none.
    const char *notice;
    bool starts_with_chunks;
    const char *delete_sql[20];
};

static const struct tier tiers[] = {
    {OLDEST("SELECT min(end_ns) AS at FROM chunks WHERE near_stall = 0"),
     nullptr, true, {OLD_CHUNKS("0")}},

    {OLDEST("SELECT min(end_ns) AS at FROM chunks WHERE near_stall = 1"
            " UNION ALL SELECT (SELECT time_ns FROM samples ORDER BY id)"
            " UNION ALL SELECT min(start_ns) FROM slow_iterations"
            " UNION ALL SELECT min(start_ns) FROM rollups WHERE scale_ns = 100000000"
            " UNION ALL SELECT min(start_ns) FROM rollups WHERE scale_ns = 1000000000"),
     "The oldest iterations, stack samples and events around stalls were dropped for lack of room.",
     true,
     {OLD_CHUNKS("1"), OLD_ROLLUPS("100000000"), OLD_ROLLUPS("1000000000"),
      "DELETE FROM samples WHERE id IN (SELECT id FROM samples ORDER BY id LIMIT ?2)"
      " AND time_ns < ?1",
      "DELETE FROM slow_iterations WHERE (loop, number) IN"
      " (SELECT loop, number FROM slow_iterations WHERE start_ns < ?1 LIMIT ?2 / 4)"}},

    {OLDEST("SELECT (SELECT start_ns FROM stalls ORDER BY id) AS at"
            " UNION ALL SELECT min(start_ns) FROM rollups WHERE scale_ns = 60000000000"
            " UNION ALL SELECT min(end_ns) FROM (SELECT end_ns FROM loops ORDER BY id LIMIT 4096)"),
     "The oldest stalls and processes were dropped for lack of room.", false,
     {"DELETE FROM diagnoses WHERE stall IN (" OLD_STALLS ")",
      "DELETE FROM stalls WHERE id IN (" OLD_STALLS ")",
      OLD_ROLLUPS("60000000000"),
      OF_OLD_LOOPS("degraded"), OF_OLD_LOOPS("phase_totals"), OF_OLD_LOOPS("callbacks"),
      OF_OLD_LOOPS("gc_totals"), OF_OLD_LOOPS("pool_totals"), OF_OLD_LOOPS("histograms"),
      OF_OLD_LOOPS("histogram_totals"), OF_OLD_LOOPS("handles"), OF_OLD_LOOPS("ring_cursors"),
      "DELETE FROM loops WHERE id IN (" OLD_LOOPS ")",
      "DELETE FROM processes WHERE id IN (SELECT id FROM (SELECT id FROM processes ORDER BY id"
      " LIMIT 4096) p WHERE NOT EXISTS (SELECT 1 FROM loops WHERE process = p.id) LIMIT ?2)"}},
};

// Stacks are shared, so they go only once nothing leads to them: callees first, then frames.
static const char find_unused_stacks_sql[] =
    "DROP TABLE IF EXISTS temp.unused; CREATE TEMP TABLE unused (id INTEGER PRIMARY KEY);"
    "WITH RECURSIVE used (id) AS (SELECT stack FROM samples UNION SELECT stack FROM diagnoses"
    " UNION SELECT parent FROM stacks JOIN used USING (id))"
    " INSERT INTO unused SELECT id FROM stacks WHERE id NOT IN"
    " (SELECT id FROM used WHERE id NOT NULL) ORDER BY id DESC LIMIT 500000";
#define NEXT_UNUSED "(SELECT id FROM temp.unused ORDER BY id DESC LIMIT ?2 / 2)"
static const struct tier unused_stacks = {.delete_sql = {
    "DELETE FROM stacks WHERE id IN " NEXT_UNUSED, "DELETE FROM temp.unused WHERE id IN " NEXT_UNUSED}};
static const struct tier unused_frames = {.delete_sql = {
    "DELETE FROM frames WHERE id IN (SELECT id FROM frames EXCEPT SELECT frame FROM stacks"
    " EXCEPT SELECT culprit FROM diagnoses EXCEPT SELECT caller FROM diagnoses LIMIT ?2 / 2)",
    "DELETE FROM source_lines WHERE (file, line) IN (SELECT file, line FROM source_lines WHERE"
    " file NOT IN (SELECT file FROM frames WHERE file NOT NULL) LIMIT ?2 / 2)"}};
// clang-format on

static int delete_before(struct trace_writer *writer, const struct tier *tier, int64_t horizon_ns,
                         int64_t *deleted) {
    // Few enough for the pages that change to fit in the log.
    const size_t max_rows = writer_batch_bytes(writer) / 1024;
    int rc = writer_begin(writer);
    *deleted = 0;
    for (const char *const *sql = tier->delete_sql; *sql && rc == SQLITE_OK; sql++) {
        rc = WRITER_SQL(writer, nullptr, *sql, SQL_INT(horizon_ns), SQL_INT(max_rows));
        const int rows = sqlite3_changes(writer_database(writer));
        *deleted += rows;
        if (rc == SQLITE_OK && tier->starts_with_chunks && sql == tier->delete_sql)
            rc = WRITER_SQL(writer, nullptr, "UPDATE trace SET dropped_chunks = dropped_chunks + ?",
                            SQL_INT(rows));
    }
    if (rc == SQLITE_OK && tier->notice && *deleted)
        rc = WRITER_SQL(writer, nullptr, "INSERT OR IGNORE INTO notices VALUES (?)",
                        SQL_TEXT(tier->notice));
    rc = writer_end(writer, rc);
    writer_tidy(writer, false);
    return rc;
}

// Moves a horizon from the tier's oldest row towards the present, a sixteenth of the way at a time.
static int prune(struct trace_writer *writer, const struct tier *tier, size_t bytes) {
    enum { STEPS = 16 };
    int64_t oldest_ns = 0, end_ns = 0;
    int rc = writer_sql(writer, &oldest_ns, tier->oldest_sql, nullptr, 0);
    if (rc != SQLITE_OK || !oldest_ns)
        return rc;
    rc = writer_sql(writer, &end_ns,
                    "SELECT max(end_ns, (SELECT max(end_ns) FROM (SELECT end_ns FROM loops ORDER "
                    "BY id DESC LIMIT 64))) FROM trace",
                    nullptr, 0);
    const int64_t step_ns = (MAX(end_ns, oldest_ns) - oldest_ns) / STEPS;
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

static int delete_all(struct trace_writer *writer, const struct tier *tier) {
    int rc = SQLITE_OK;
    for (int64_t deleted = 1; deleted && rc == SQLITE_OK;)
        rc = delete_before(writer, tier, 0, &deleted);
    return rc;
}

// This one does scan, so it waits until stacks take about an eighth of the trace.
static int sweep_stacks(struct trace_writer *writer) {
    int64_t worthwhile = 0;
    int rc =
        writer_sql(writer, &worthwhile,
                   "SELECT (SELECT count(*) FROM stacks) * 32 + (SELECT count(*) FROM frames) *"
                   " 128 > page_count * page_size / 8 FROM pragma_page_count, pragma_page_size",
                   nullptr, 0);
    if (rc != SQLITE_OK || !worthwhile)
        return rc;
    writer_next_epoch(writer);
    rc = sqlite3_exec(writer_database(writer), find_unused_stacks_sql, nullptr, nullptr, nullptr);
    if (rc == SQLITE_OK)
        rc = delete_all(writer, &unused_stacks);
    return rc == SQLITE_OK ? delete_all(writer, &unused_frames) : rc;
}

int retention_make_room(struct trace_writer *writer, size_t bytes) {
    int rc = SQLITE_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(tiers) && rc == SQLITE_OK; i++) {
        if (!writer_is_full(writer, bytes))
            break;
        // The later tiers are slower, so they free enough to last a while.
        rc = prune(writer, &tiers[i], i ? bytes + writer_batch_bytes(writer) : bytes);
        if (i && rc == SQLITE_OK)
            rc = sweep_stacks(writer);
    }
    return rc;
}
