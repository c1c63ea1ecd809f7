#include "collector/doctor/doctor.h"
#include "collector/record.h"
#include "common/units.h"

#include <glib/gstdio.h>
#include <sqlite3.h>

static const char trial_script[] = {
#embed "collector/doctor/trial.js"
    , 0};

constexpr uint64_t THRESHOLD_NS = 50 * NS_PER_MS;
#define OF_THE_STALL " FROM stall_details WHERE phase = 'timers' ORDER BY duration_ns DESC"

// The first value that a query gives, for g_free; or NULL.
static char *ask(sqlite3 *trace, const char *sql) {
    sqlite3_stmt *query = nullptr;
    char *answer = nullptr;
    if (sqlite3_prepare_v2(trace, sql, -1, &query, nullptr) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW)
        answer = g_strdup((const char *)sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    return answer;
}

static void judge(GPtrArray *findings, sqlite3 *trace) {
    static const struct {
        const char *topic, *sql, *expected, *what;
    } answers[] = {
        {"phases", "SELECT phase" OF_THE_STALL, "timers", "phase"},
        {"queues", "SELECT queue" OF_THE_STALL, "microtask", "queue"},
        {"culprits", "SELECT function" OF_THE_STALL, "compute", "function"},
        {"requests", "SELECT request" OF_THE_STALL, "GET /trial", "HTTP request"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
        g_autofree char *answer = ask(trace, answers[i].sql);
        const bool right = g_strcmp0(answer, answers[i].expected) == 0;
        findings_add(findings, right ? GRADE_OK : GRADE_LIMITED, answers[i].topic,
                     "a trial stall %s its %s", right ? "got" : "did not get", answers[i].what);
    }
    g_autofree char *reasons = ask(
        trace, "SELECT group_concat(reason, char(10)) FROM ("
               "SELECT 'without ' || feature || ': ' || reason AS reason FROM degraded "
               "UNION SELECT note FROM stall_details WHERE phase = 'timers' AND note IS NOT NULL)");
    if (reasons)
        findings_add(findings, GRADE_LIMITED, "trial", "%s", reasons);
}

static void read_trial(GPtrArray *findings, const char *node, const char *path) {
    sqlite3 *trace = nullptr;
    sqlite3_open_v2(path, &trace, SQLITE_OPEN_READONLY, nullptr);
    g_autofree char *versions =
        ask(trace, "SELECT runtime || ' on libuv ' || libuv FROM processes, loops");
    findings_add(findings, GRADE_OK, "program", "%s is %s", node, versions ? versions : "traced");
    judge(findings, trace);
    sqlite3_close(trace);
}

static void run_trial(GPtrArray *findings, const char *node, const char *shim, char *script,
                      const char *trace) {
    char *const command[] = {(char *)node, script, nullptr};
    const char *const preloads[] = {shim, nullptr};
    const struct record_options options = {{command, preloads}, trace, THRESHOLD_NS};
    struct record_result result;
    struct error err;
    if (record_command(&options, &result, &err) < 0)
        findings_add(findings, GRADE_BROKEN, "trial", "%s", err.text);
    else if (!result.has_trace)
        findings_add(findings, GRADE_BROKEN, "trial", "%s", result.launch.remark.text);
    else if (result.launch.wait_status)
        findings_add(findings, GRADE_BROKEN, "trial",
                     "%s failed to run a short script.\nCheck $NODE_OPTIONS.", node);
    else
        read_trial(findings, node, trace);
}

void try_node(GPtrArray *findings, const char *node, const char *shim) {
    g_autoptr(GError) failure = nullptr;
    g_autofree char *folder = g_dir_make_tmp("uvtrace-doctor-XXXXXX", &failure);
    g_autofree char *script = folder ? g_build_filename(folder, "trial.cjs", nullptr) : nullptr;
    g_autofree char *trace = folder ? g_build_filename(folder, "trial.db", nullptr) : nullptr;
    if (folder && g_file_set_contents(script, trial_script, -1, &failure))
        run_trial(findings, node, shim, script, trace);
    else
        findings_add(findings, GRADE_LIMITED, "trial",
                     "%s was not tried: %s.\nSet $TMPDIR to a writable folder.", node,
                     failure->message);
    if (folder) {
        g_unlink(script);
        g_unlink(trace);
        g_rmdir(folder);
    }
}
