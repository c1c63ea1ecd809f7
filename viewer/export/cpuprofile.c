// V8's .cpuprofile: a call tree, and one thread's samples in order of time.
#include "common/units.h"
#include "viewer/export/call_tree.h"
#include "viewer/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

// A sample lasts until the next one, so time without any needs one of its own.
struct profile {
    struct exporter *exporter;
    struct call_tree *tree;
    FILE *nodes, *deltas; // The two lists wait here, because some readers want the tree first.
    uint64_t count, start_us, latest_us, end_us;
};

static void add_point(struct profile *profile, int64_t node, uint64_t time_us) {
    const char *comma = profile->count++ ? "," : "";
    fprintf(profile->nodes, "%s%" PRId64, comma, node);
    fprintf(profile->deltas, "%s%" PRIu64, comma, time_us - profile->latest_us);
    profile->latest_us = time_us;
}

static void add_sample(void *context, const struct export_sample *sample) {
    struct profile *profile = context;
    const uint64_t start_us = sample->start_ns / NS_PER_US, end_us = sample->end_ns / NS_PER_US;
    if (start_us == end_us)
        return;
    if (!profile->count)
        profile->start_us = profile->latest_us = start_us;
    else if (start_us > profile->end_us)
        add_point(profile,
                  call_tree_add_idle(profile->tree, (start_us - profile->end_us) * NS_PER_US),
                  profile->end_us);
    add_point(profile, call_tree_add(profile->tree, sample)->id, start_us);
    profile->end_us = end_us;
}

// Our samples differ in length, and some readers share out the time by hitCount, so a hit is 1 us.
static void write_node(void *context, const struct call_node *node) {
    g_autofree char *url =
        *node->file == '/' ? g_filename_to_uri(node->file, nullptr, nullptr) : nullptr;
    g_autofree char *quoted_url = json_quote(url ? url : node->file);
    g_autofree char *function = json_quote(node->function);
    // Readers take frames with equal script ids for the same script.
    const guint script = *node->file ? (g_str_hash(node->file) & INT32_MAX) | 1 : 0;
    fprintf(context,
            "%s{\"id\":%" PRId64 ",\"callFrame\":{\"functionName\":%s,\"scriptId\":\"%u\","
            "\"url\":%s,\"lineNumber\":%" PRId64 ",\"columnNumber\":%d},\"hitCount\":%" PRIu64
            ",\"children\":[%s]}",
            node->depth ? ",\n" : "", node->id, function, script, quoted_url, node->line - 1,
            node->line ? 0 : -1, node->weight_ns / NS_PER_US, node->children);
}

static void fail_on_spool(struct exporter *exporter) {
    if (!exporter->failed)
        error_set(exporter->err, "cannot write a temporary file: %s", strerror(errno));
    exporter->failed = true;
}

static void copy_list(struct exporter *exporter, const char *name, FILE *list) {
    fprintf(exporter->out, ",\n\"%s\":[", name);
    if (fflush(list) != 0 || ferror(list) || fseek(list, 0, SEEK_SET) != 0)
        fail_on_spool(exporter);
    char block[BUFSIZ];
    for (size_t size;
         exporter_step(exporter, 0) && (size = fread(block, 1, sizeof block, list)) > 0;)
        fwrite(block, 1, size, exporter->out);
    fputc(']', exporter->out);
}

static void write_profile(struct profile *profile) {
    struct exporter *exporter = profile->exporter;
    profile->tree = call_tree_open(exporter);
    visit_profile(exporter, add_sample, profile);
    add_point(profile, call_tree_add_idle(profile->tree, 0), profile->end_us);
    fputs("{\"nodes\":[", exporter->out);
    call_tree_walk(profile->tree, write_node, exporter->out);
    fprintf(exporter->out, "],\n\"startTime\":%" PRIu64 ",\"endTime\":%" PRIu64, profile->start_us,
            profile->end_us);
    copy_list(exporter, "samples", profile->nodes);
    copy_list(exporter, "timeDeltas", profile->deltas);
    fputs("}\n", exporter->out);
    call_tree_close(profile->tree);
}

static void keep_busiest_loop(struct exporter *exporter) {
    const guint count = exporter->loops->len;
    const struct loop *best = exporter->loops->pdata[0];
    uint64_t best_ns = 0;
    for (guint i = 0; count > 1 && i < count; i++) {
        const struct loop *loop = exporter->loops->pdata[i];
        const uint64_t ns = sampled_ns(exporter, loop);
        if (ns > best_ns || (ns == best_ns && loop->busy_ns > best->busy_ns)) {
            best = loop;
            best_ns = ns;
        }
    }
    g_ptr_array_set_size(exporter->loops, 0);
    g_ptr_array_add(exporter->loops, (void *)best);
    g_autofree char *label = loop_label(best);
    if (count > 1)
        exporter_remark(exporter,
                        "A cpuprofile holds one thread. This is loop %" PRId64
                        " of %u (%s); --loop chooses another.",
                        best->id, count, label);
}

// Unlike tmpfile(), this follows $TMPDIR.
static FILE *open_spool() {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "uvtrace-XXXXXX", nullptr);
    const int fd = g_mkstemp(path);
    if (fd < 0)
        return nullptr;
    unlink(path);
    return fdopen(fd, "w+");
}

void write_cpuprofile(struct exporter *exporter) {
    keep_busiest_loop(exporter);
    struct profile profile = {exporter, .nodes = open_spool(), .deltas = open_spool()};
    if (profile.nodes && profile.deltas)
        write_profile(&profile);
    else
        fail_on_spool(exporter);
    if (profile.nodes)
        fclose(profile.nodes);
    if (profile.deltas)
        fclose(profile.deltas);
}
