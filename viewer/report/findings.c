#include "viewer/report/findings.h"

static void gather_loops(struct findings *findings) {
    size_t count = 0;
    const struct loop *loops = trace_loops(findings->trace, &count), *previous = nullptr;
    findings->loops = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        const struct loop *loop = &loops[i];
        if (findings->scope != ALL_LOOPS && loop->id != findings->scope)
            continue;
        g_ptr_array_add(findings->loops, (void *)loop);
        findings->iterations += loop->iterations;
        findings->busy_ns += loop->busy_ns;
        findings->waiting_ns += loop->waiting_ns;
        findings->processes += !previous || previous->process != loop->process;
        previous = loop;
    }
}

static void gather_stalls(struct findings *findings) {
    const struct stall_filter filter = {.loop = findings->scope, .with_startup = true};
    g_autoptr(GArray) all = trace_stalls(findings->trace, filter);
    g_autoptr(GHashTable) stalled = g_hash_table_new(g_int64_hash, g_int64_equal);
    findings->stalls = g_array_new(FALSE, FALSE, sizeof(struct stall));
    findings->startups = g_array_new(FALSE, FALSE, sizeof(struct stall));
    for (guint i = 0; i < all->len; i++) {
        struct stall *stall = &g_array_index(all, struct stall, i);
        g_array_append_vals(stall->phase == PHASE_STARTUP ? findings->startups : findings->stalls,
                            stall, 1);
        if (stall->phase == PHASE_STARTUP)
            continue;
        g_hash_table_add(stalled, &stall->loop);
        findings->blocked_ns += stall->duration_ns;
        findings->ongoing |= stall->ongoing;
    }
    findings->stalled_loops = g_hash_table_size(stalled);
}

static const struct stall *longest_of(const GArray *stalls) {
    const struct stall *longest = nullptr;
    for (guint i = 0; i < stalls->len; i++) {
        const struct stall *stall = &g_array_index(stalls, struct stall, i);
        longest = !longest || stall->duration_ns > longest->duration_ns ? stall : longest;
    }
    return longest;
}

void findings_gather(struct findings *findings, struct trace *trace, int64_t scope) {
    *findings = (struct findings){.trace = trace, .scope = scope};
    gather_loops(findings);
    gather_stalls(findings);
    findings->groups = group_stalls(trace, findings->stalls);
    findings->worst = longest_of(findings->stalls);
    findings->longest_startup = longest_of(findings->startups);
}

void findings_free(struct findings *findings) {
    g_ptr_array_unref(findings->loops);
    g_array_unref(findings->stalls);
    g_array_unref(findings->startups);
    g_array_unref(findings->groups);
}
