#include "viewer/report/findings.h"

static void gather_loops(struct findings *findings) {
    size_t count = 0;
    const struct loop *loops = trace_loops(findings->trace, &count), *previous = NULL;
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

void findings_gather(struct findings *findings, struct trace *trace, int64_t scope) {
    *findings = (struct findings){.trace = trace, .scope = scope};
    gather_loops(findings);
    findings->stalls = trace_stalls(trace, (struct stall_filter){.loop = scope});
    findings->groups = group_stalls(trace, findings->stalls);
    for (guint i = 0; i < findings->groups->len; i++) {
        const struct culprit_group *group =
            &g_array_index(findings->groups, struct culprit_group, i);
        findings->blocked_ns += group->total_ns;
        if (!findings->worst || group->worst->duration_ns > findings->worst->duration_ns)
            findings->worst = group->worst;
    }
}

void findings_free(struct findings *findings) {
    g_ptr_array_unref(findings->loops);
    g_array_unref(findings->stalls);
    g_array_unref(findings->groups);
}
