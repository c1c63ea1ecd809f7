#include "collector/site_names.h"

#include "collector/symbols/symbols.h"
#include "schemas/names.h"

#include <glib.h>

enum { MAX_WAITING = 8192 }; // Past this, as when a file system hangs, names stay unknown.

struct site_names {
    struct store *store;
    struct symbols *symbols;
    GThreadPool *thread;
};

struct question {
    int64_t loop;
    uint32_t site;
    enum callback_kind kind;
    uint64_t offset;
    char *module, *root;
};

static void answer(void *data, void *context) {
    struct question *question = data;
    struct site_names *names = context;
    const char *function =
        symbols_function_at(names->symbols, question->root, question->module, question->offset);
    struct store_job *job = store_job_new(JOB_SUMMARY);
    if (function)
        JOB_SQL(job,
                "INSERT INTO callbacks (loop, site, kind, function) VALUES (?, ?, ?, ?4)"
                " ON CONFLICT DO UPDATE SET function = ?4",
                SQL_INT(question->loop), SQL_INT(question->site),
                SQL_TEXT(callback_kind_name(question->kind)), SQL_TEXT(function));
    store_submit(names->store, job);
    g_free(question->module);
    g_free(question->root);
    g_free(question);
}

struct site_names *site_names_open(struct store *store) {
    struct site_names *names = g_new0(struct site_names, 1);
    names->store = store;
    names->symbols = symbols_open();
    names->thread = g_thread_pool_new(answer, names, 1, TRUE, nullptr);
    return names;
}

void site_names_close(struct site_names *names) {
    if (!names)
        return;
    g_thread_pool_free(names->thread, FALSE, TRUE);
    symbols_close(names->symbols);
    g_free(names);
}

void site_names_ask(struct site_names *names, int64_t loop, uint32_t site,
                    const struct site_info *info, const char *root) {
    if (!info->module || g_thread_pool_unprocessed(names->thread) >= MAX_WAITING)
        return;
    struct question *question = g_new(struct question, 1);
    *question = (struct question){
        loop, site, info->kind, info->module_offset, g_strdup(info->module), g_strdup(root)};
    g_thread_pool_push(names->thread, question, nullptr);
}
