#include "viewer/export/call_tree.h"

#include "schemas/names.h"

#include <string.h>

enum { CACHE_BYTES = 12 << 20, CACHE_ENTRY_OVERHEAD = 64, MAX_NAME_BYTES = 1024 };
enum { PLACE_COUNT = PHASE_COUNT * QUEUE_COUNT };
// In place of a row of `stacks`.
enum { NO_STACK = 0, GC_WITHOUT_STACK = -1, CUT_STACK = -2, IDLE = -3 };

struct cached_node {
    int64_t stack;
    uint32_t place; // Its phase and queue.
    struct call_node node;
};

struct call_tree {
    struct exporter *exporter;
    sqlite3 *database;
    sqlite3_stmt *find, *insert, *weigh, *read;
    struct call_node root;
    GHashTable *cache; // A set of struct cached_node, whose weights are not in the database yet.
    GStringChunk *names;
    size_t cache_bytes;
};

static int checked(struct call_tree *tree, int status) {
    struct exporter *exporter = tree->exporter;
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE && !exporter->failed) {
        error_set(exporter->err, "cannot keep the call tree in a temporary file: %s",
                  sqlite3_errmsg(tree->database));
        exporter->failed = true;
    }
    return status;
}

static sqlite3_stmt *prepare(struct call_tree *tree, const char *sql) {
    sqlite3_stmt *statement = nullptr;
    checked(tree, sqlite3_prepare_v2(tree->database, sql, -1, &statement, nullptr));
    return statement;
}

static guint hash_cached(const void *key) {
    const struct cached_node *cached = key;
    return (guint)cached->stack * PLACE_COUNT + cached->place;
}

static gboolean same_cached(const void *first, const void *second) {
    const struct cached_node *a = first, *b = second;
    return a->stack == b->stack && a->place == b->place;
}

struct call_tree *call_tree_open(struct exporter *exporter) {
    struct call_tree *tree = g_new0(struct call_tree, 1);
    tree->exporter = exporter;
    tree->root = (struct call_node){CALL_TREE_ROOT, 0, "(root)", ""};
    tree->cache = g_hash_table_new_full(hash_cached, same_cached, g_free, nullptr);
    tree->names = g_string_chunk_new(1 << 16);
    checked(tree, sqlite3_open("", &tree->database));
    checked(tree, sqlite3_exec(tree->database,
                               "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; BEGIN;"
                               "CREATE TABLE nodes (id INTEGER PRIMARY KEY, parent, function, file,"
                               " namesake, line, weight_ns DEFAULT 0,"
                               " UNIQUE (parent, function, file, namesake));"
                               "INSERT INTO nodes VALUES (1, 0, '(root)', '', 0, 0, 0)",
                               nullptr, nullptr, nullptr));
    tree->find = prepare(tree, "SELECT id FROM nodes"
                               " WHERE parent = ? AND function = ? AND file = ? AND namesake = ?");
    tree->insert = prepare(tree, "INSERT INTO nodes VALUES (NULL, ?, ?, ?, ?, ?, 0)");
    tree->weigh = prepare(tree, "UPDATE nodes SET weight_ns = weight_ns + ? WHERE id = ?");
    tree->read = prepare(tree, "SELECT function, file, line, weight_ns,"
                               " (SELECT ifnull(group_concat(id), '') FROM nodes WHERE parent = ?1)"
                               " FROM nodes WHERE id = ?1");
    return tree;
}

void call_tree_close(struct call_tree *tree) {
    sqlite3_finalize(tree->find);
    sqlite3_finalize(tree->insert);
    sqlite3_finalize(tree->weigh);
    sqlite3_finalize(tree->read);
    sqlite3_close(tree->database);
    g_hash_table_unref(tree->cache);
    g_string_chunk_free(tree->names);
    g_free(tree);
}

static void flush_cache(struct call_tree *tree) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree->cache);
    for (void *key; g_hash_table_iter_next(&each, &key, nullptr);) {
        const struct call_node *node = &((const struct cached_node *)key)->node;
        if (!node->weight_ns)
            continue;
        sqlite3_bind_int64(tree->weigh, 1, (int64_t)node->weight_ns);
        sqlite3_bind_int64(tree->weigh, 2, node->id);
        checked(tree, sqlite3_step(tree->weigh));
        sqlite3_reset(tree->weigh);
    }
    g_hash_table_remove_all(tree->cache);
    g_string_chunk_clear(tree->names);
    tree->cache_bytes = 0;
}

// The lines of a function share a node, but only their lines tell anonymous functions apart.
static int64_t run_on_node(struct call_tree *tree, sqlite3_stmt *statement,
                           const struct call_node *node) {
    sqlite3_bind_int64(statement, 1, node->parent->id);
    sqlite3_bind_text(statement, 2, node->function, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 3, node->file, -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 4, is_anonymous(node) ? node->line : 0);
    if (statement == tree->insert)
        sqlite3_bind_int64(statement, 5, node->line);
    const bool found = checked(tree, sqlite3_step(statement)) == SQLITE_ROW;
    const int64_t id = found ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return id;
}

static struct call_node child_of(struct call_tree *tree, const struct call_node *parent,
                                 struct call_node child) {
    child.parent = parent;
    child.depth = parent->depth + 1;
    child.id = run_on_node(tree, tree->find, &child);
    if (!child.id) {
        run_on_node(tree, tree->insert, &child);
        child.id = sqlite3_last_insert_rowid(tree->database);
    }
    return child;
}

static struct call_node label(const char *text) {
    return (struct call_node){.function = text, .file = ""};
}

static const char *keep_name(struct call_tree *tree, const struct row *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row->statement, column);
    const size_t length = text ? strnlen(text, MAX_NAME_BYTES) : 0;
    tree->cache_bytes += length + 1;
    return g_string_chunk_insert_len(tree->names, text ? text : "", (gssize)length);
}

static struct call_node read_frame(struct call_tree *tree, int64_t stack, int64_t *caller) {
    struct call_node frame = label("(unknown)");
    *caller = NO_STACK;
    TRACE_ROWS (row, tree->exporter->trace,
                "SELECT s.parent, coalesce(f.function, CASE f.language WHEN 'native'"
                " THEN '(unknown)' ELSE '(anonymous)' END), f.file, f.line"
                " FROM stacks s JOIN frames f ON f.id = s.frame WHERE s.id = ?1",
                stack) {
        *caller = row_int(&row, 0) < stack ? MAX(row_int(&row, 0), NO_STACK) : NO_STACK;
        frame = (struct call_node){.function = keep_name(tree, &row, 1),
                                   .file = keep_name(tree, &row, 2),
                                   .line = (int64_t)row_count(&row, 3)};
    }
    frame.is_code = true;
    return frame;
}

static struct call_node *node_of(struct call_tree *tree, uint32_t place, int64_t stack,
                                 uint32_t callees);

static struct call_node make_node(struct call_tree *tree, uint32_t place, int64_t stack,
                                  uint32_t callees) {
    const uint32_t queue = place % QUEUE_COUNT;
    if (stack == IDLE)
        return child_of(tree, &tree->root, label("(idle)"));
    if (stack == NO_STACK && queue == QUEUE_NONE)
        return child_of(tree, &tree->root, label(phase_name(place / QUEUE_COUNT)));
    if (stack == NO_STACK)
        return child_of(tree, node_of(tree, place - queue, NO_STACK, 0), label(queue_name(queue)));
    if (stack < 0)
        return child_of(tree, node_of(tree, place, NO_STACK, 0),
                        label(stack == CUT_STACK ? "(outer frames left out)" : "(GC)"));
    int64_t caller;
    const struct call_node frame = read_frame(tree, stack, &caller);
    const struct call_node *parent =
        callees < CALL_TREE_MAX_DEPTH ? node_of(tree, place, caller, callees + 1) : nullptr;
    if (!parent || parent->depth >= CALL_TREE_MAX_DEPTH)
        parent = node_of(tree, place, CUT_STACK, 0);
    return child_of(tree, parent, frame);
}

static struct call_node *node_of(struct call_tree *tree, uint32_t place, int64_t stack,
                                 uint32_t callees) {
    struct cached_node *cached =
        g_hash_table_lookup(tree->cache, &(struct cached_node){stack, place});
    if (!cached) {
        cached = g_new(struct cached_node, 1);
        *cached = (struct cached_node){stack, place, make_node(tree, place, stack, callees)};
        g_hash_table_add(tree->cache, cached);
        tree->cache_bytes += sizeof *cached + CACHE_ENTRY_OVERHEAD;
    }
    return &cached->node;
}

const struct call_node *call_tree_add(struct call_tree *tree, const struct export_sample *sample) {
    if (tree->cache_bytes > CACHE_BYTES)
        flush_cache(tree);
    const int64_t stack = sample->stack > 0 ? sample->stack
                          : sample->in_gc   ? GC_WITHOUT_STACK
                                            : NO_STACK;
    struct call_node *node = node_of(tree, sample->phase * QUEUE_COUNT + sample->queue, stack, 0);
    node->weight_ns += sample->end_ns - sample->start_ns;
    return node;
}

int64_t call_tree_add_idle(struct call_tree *tree, uint64_t weight_ns) {
    struct call_node *node = node_of(tree, 0, IDLE, 0);
    node->weight_ns += weight_ns;
    return node->id;
}

static void walk_from(struct call_tree *tree, int64_t id, uint32_t depth, node_visitor visit,
                      void *context) {
    sqlite3_stmt *read = tree->read;
    sqlite3_bind_int64(read, 1, id);
    if (!exporter_step(tree->exporter, 0) || checked(tree, sqlite3_step(read)) != SQLITE_ROW)
        return;
    g_autofree char *children = g_strdup((const char *)sqlite3_column_text(read, 4));
    const struct call_node node = {id,
                                   depth,
                                   (const char *)sqlite3_column_text(read, 0),
                                   (const char *)sqlite3_column_text(read, 1),
                                   sqlite3_column_int64(read, 2),
                                   .weight_ns = (uint64_t)sqlite3_column_int64(read, 3),
                                   .children = children};
    visit(context, &node);
    sqlite3_reset(read);
    for (char *next = children; *next; next += *next == ',')
        walk_from(tree, strtoll(next, &next, 10), depth + 1, visit, context);
}

void call_tree_walk(struct call_tree *tree, node_visitor visit, void *context) {
    flush_cache(tree);
    walk_from(tree, CALL_TREE_ROOT, 0, visit, context);
}
