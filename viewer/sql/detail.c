// A filter only narrows which chunks are read; SQLite still tests each row, so none is wrong.
#include "viewer/sql/detail.h"

// A plan is a letter for each of its arguments.
enum { MAX_BOUNDS = 16 };
enum bound {
    BOUND_NONE = 0,
    BOUND_LOOP = 'L',
    BOUND_FROM = 'f',
    BOUND_TO = 't',
    BOUND_TIME = 'T',
    BOUND_FIRST = 'a',
    BOUND_LAST = 'z',
    BOUND_ITERATION = 'I',
};

struct source {
    struct detail *detail;
    const struct detail_table *shape;
};

struct table {
    sqlite3_vtab base;
    struct source source;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct source source;
    const struct loop *loop, *end_of_loops;
    struct scan_range range;
    struct scan *scan;
    const struct scan_item *item;
};

static int connect_table(sqlite3 *database, void *context, int, const char *const *,
                         sqlite3_vtab **created, char **) {
    const struct source *source = context;
    g_autofree char *sql = g_strdup_printf("CREATE TABLE x (%s)", source->shape->columns);
    const int status = sqlite3_declare_vtab(database, sql);
    if (status != SQLITE_OK)
        return status;
    struct table *table = g_new0(struct table, 1);
    table->source = *source;
    *created = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    g_free(table);
    return SQLITE_OK;
}

static enum bound bound_of(const struct detail_table *shape,
                           const struct sqlite3_index_constraint *constraint) {
    const int op = constraint->op;
    const bool equal = op == SQLITE_INDEX_CONSTRAINT_EQ;
    const bool lower = op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT;
    const bool upper = op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT;
    if (!constraint->usable || constraint->iColumn < 0 || !(equal || lower || upper))
        return BOUND_NONE;
    if (shape->time_columns >> constraint->iColumn & 1)
        return equal ? BOUND_TIME : lower ? BOUND_FROM : BOUND_TO;
    if (shape->iteration_columns >> constraint->iColumn & 1)
        return equal ? BOUND_ITERATION : lower ? BOUND_FIRST : BOUND_LAST;
    return constraint->iColumn == 0 && equal ? BOUND_LOOP : BOUND_NONE;
}

// Even the narrowest read decodes a chunk, so a plain table is always the better outer loop.
static int plan_scan(sqlite3_vtab *table, sqlite3_index_info *index) {
    char plan[MAX_BOUNDS + 1] = {};
    int count = 0;
    double rows = 1e9;
    for (int i = 0; i < index->nConstraint && count < MAX_BOUNDS; i++) {
        const enum bound bound =
            bound_of(((struct table *)table)->source.shape, &index->aConstraint[i]);
        if (bound == BOUND_NONE)
            continue;
        plan[count++] = (char)bound;
        index->aConstraintUsage[i].argvIndex = count;
        rows /= bound == BOUND_LOOP                               ? 2
                : bound == BOUND_TIME || bound == BOUND_ITERATION ? 1e8
                                                                  : 1e4;
    }
    index->idxStr = sqlite3_mprintf("%s", plan);
    index->needToFreeIdxStr = 1;
    index->estimatedRows = (int64_t)rows + 1;
    index->estimatedCost = rows + 100;
    return index->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **opened) {
    struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->source = ((struct table *)table)->source;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    scan_close(((struct cursor *)base)->scan);
    g_free(base);
    return SQLITE_OK;
}

static void note_progress(struct detail *detail, const struct scan_item *item) {
    if (item->type == SCAN_CHUNK) {
        detail->outcome->chunks_read++;
        detail->reached_ns = item->reached_ns;
        progress_update(&detail->progress, item->reached_ns, trace_info(detail->trace)->end_ns);
    } else {
        detail->outcome->gaps++;
    }
}

static int next_row(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    struct detail *detail = cursor->source.detail;
    const enum scan_type type = cursor->source.shape->type;
    while (cursor->loop < cursor->end_of_loops) {
        if (!cursor->scan)
            cursor->scan = scan_open(detail->trace, cursor->loop->id, cursor->range,
                                     type | SCAN_CHUNK | SCAN_GAP);
        while ((cursor->item = scan_next(cursor->scan))) {
            if (cursor->item->type == type)
                return SQLITE_OK;
            note_progress(detail, cursor->item);
        }
        g_clear_pointer(&cursor->scan, scan_close);
        cursor->loop++;
    }
    cursor->item = nullptr;
    struct error failure;
    return trace_check(detail->trace, &failure) < 0 ? SQLITE_CORRUPT_VTAB : SQLITE_OK;
}

static void apply_bound(struct cursor *cursor, enum bound bound, sqlite3_value *value) {
    const int type = sqlite3_value_numeric_type(value);
    if (type == SQLITE_NULL) // No comparison with it holds.
        cursor->end_of_loops = cursor->loop;
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return;
    // Dropping a fraction keeps every whole number that the comparison would.
    const int64_t number = sqlite3_value_int64(value);
    const uint64_t limit = (uint64_t)MAX(number, 0);
    struct scan_range *range = &cursor->range;
    if (bound == BOUND_LOOP) {
        const struct loop *loop = trace_loop(cursor->source.detail->trace, number);
        const bool possible = loop && loop >= cursor->loop && loop < cursor->end_of_loops;
        cursor->loop = possible ? loop : cursor->loop;
        cursor->end_of_loops = cursor->loop + possible;
    }
    if (bound == BOUND_FROM || bound == BOUND_TIME)
        range->from_ns = MAX(range->from_ns, limit);
    if (bound == BOUND_TO || bound == BOUND_TIME)
        range->to_ns = MIN(range->to_ns, limit);
    if (bound == BOUND_FIRST || bound == BOUND_ITERATION)
        range->first_iteration = MAX(range->first_iteration, MAX(limit, 1));
    if (bound == BOUND_LAST || bound == BOUND_ITERATION) {
        range->first_iteration = MAX(range->first_iteration, 1);
        range->last_iteration = MIN(range->last_iteration, limit);
    }
}

static int start_scan(sqlite3_vtab_cursor *base, int, const char *plan, int count,
                      sqlite3_value **values) {
    struct cursor *cursor = (struct cursor *)base;
    size_t loop_count = 0;
    g_clear_pointer(&cursor->scan, scan_close);
    cursor->loop = trace_loops(cursor->source.detail->trace, &loop_count);
    cursor->end_of_loops = loop_count ? cursor->loop + loop_count : cursor->loop;
    cursor->range = scan_everything();
    for (int i = 0; i < count && loop_count; i++)
        apply_bound(cursor, (enum bound)plan[i], values[i]);
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return !((struct cursor *)base)->item;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    const struct cursor *cursor = (struct cursor *)base;
    if (column == 0)
        sqlite3_result_int64(result, cursor->loop->id);
    else
        cursor->source.shape->read(result, column, cursor->item, cursor->source.detail->trace,
                                   cursor->loop->id);
    return SQLITE_OK;
}

// SQLite runs `a OR b` as two scans and removes duplicates by row id, so that has to name the
// item itself, whichever scan finds it.
static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = (int64_t)((struct cursor *)base)->item->id;
    return SQLITE_OK;
}

int detail_register(struct detail *detail) {
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan_scan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_scan,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    int status = SQLITE_OK;
    for (const struct detail_table *shape = detail_tables; shape->name && !status; shape++) {
        const struct source source = {detail, shape};
        status = sqlite3_create_module_v2(trace_database(detail->trace), shape->name, &module,
                                          g_memdup2(&source, sizeof source), g_free);
    }
    return status == SQLITE_OK ? 0 : -1;
}
