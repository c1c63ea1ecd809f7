#include "collector/stacks/casebook.h"

#include "collector/stacks/history.h"
#include "collector/stacks/resolve.h"
#include "collector/stacks/tally.h"
#include "common/units.h"

constexpr uint64_t STARTUP_REACH_NS = 4 * NS_PER_MS;

enum { SAMPLES_PER_JOB = 64, TABLE_SPARE_ENTRIES = 1 << 17 };

struct casebook {
    struct casebook_context *context;
    pid_t pid;
    int64_t loop, answered_stall;
    const struct frame *sourced[2]; // The culprit and caller whose lines were last stored.
    bool keeps_source;
    bool sought_process;
    struct resolver resolver;
    size_t table_limit;
    struct history samples;
    struct sample latest;
    GArray *profile; // Samples that have yet to be stored.
};

static void start_table(struct casebook *book) {
    book->sourced[0] = book->sourced[1] = nullptr;
    book->resolver.table = stack_table_new();
    book->resolver.generation = ++book->context->tables_made;
}

struct casebook *casebook_open(struct casebook_context *context, pid_t pid, int64_t loop,
                               uint32_t features_off) {
    struct casebook *book = g_new(struct casebook, 1);
    *book = (struct casebook){
        .context = context,
        .pid = pid,
        .loop = loop,
        .keeps_source = !(features_off >> FEATURE_SOURCE & 1),
        .resolver.sources = context->sources,
        .table_limit = TABLE_SPARE_ENTRIES,
        .samples = history_new(sizeof(struct sample)),
        .profile = g_array_new(false, false, sizeof(struct sample)),
    };
    start_table(book);
    return book;
}

static void store_samples(const struct casebook *book, int64_t loop, const struct sample *samples,
                          size_t count) {
    struct store *store = book->context->options->store;
    for (size_t done = 0; done < count; done += SAMPLES_PER_JOB) {
        struct store_job *job = store_job_new(JOB_SUMMARY);
        job_add_samples(job, store, book->resolver.table, loop, samples + done,
                        MIN(count - done, SAMPLES_PER_JOB));
        store_submit(store, job);
    }
}

void casebook_flush_profile(struct casebook *book) {
    store_samples(book, book->loop, (const void *)book->profile->data, book->profile->len);
    g_array_set_size(book->profile, 0);
}

void casebook_close(struct casebook *book) {
    casebook_flush_profile(book);
    g_array_unref(book->profile);
    history_free(&book->samples);
    stack_table_unref(book->resolver.table);
    native_process_close(book->resolver.process);
    g_free(book);
}

static void adopt_sample(struct stack_table *table, struct sample *sample) {
    sample->stack = stack_table_adopt(table, sample->stack);
    sample->wait_call = stack_table_text(table, sample->wait_call);
    sample->request = stack_table_text(table, sample->request);
}

// A table only grows, so now and then the samples that are still kept move to a new one.
static void renew_table(struct casebook *book) {
    casebook_flush_profile(book);
    struct stack_table *old = book->resolver.table;
    start_table(book);
    for (guint i = 0; i < book->samples.records->len; i++)
        adopt_sample(book->resolver.table, &g_array_index(book->samples.records, struct sample, i));
    adopt_sample(book->resolver.table, &book->latest);
    stack_table_unref(old);
    book->table_limit = stack_table_size(book->resolver.table) + TABLE_SPARE_ENTRIES;
}

static const struct stack *stack_of(struct casebook *book, const struct capture *capture) {
    if (capture->kind != CAPTURE_STACK)
        return capture->kind == CAPTURE_REPEAT ? book->latest.stack : nullptr;
    if (!book->sought_process) {
        struct error ignored;
        book->sought_process = true;
        book->resolver.root = root_of_process(book->pid);
        book->resolver.process = native_process_open(book->context->symbols, book->pid, &ignored);
    }
    return resolve_capture(&book->resolver, capture);
}

void casebook_add(struct casebook *book, const struct capture *capture) {
    if (stack_table_size(book->resolver.table) > book->table_limit)
        renew_table(book);
    struct sample sample = capture->sample;
    sample.stack = stack_of(book, capture);
    sample.wait_call = stack_table_text(book->resolver.table, capture->wait_call);
    sample.request = stack_table_text(book->resolver.table, capture->request);
    book->latest = sample;
    history_add(&book->samples, &sample, capture->busy_since_ns);
    if (book->context->options->profile && sample.weight_ns)
        g_array_append_val(book->profile, sample);
}

// The stall's samples, for g_free. Each stands for the time since the one before. The first and the
// last may be far from the stall's ends, as when the collector started late; that time is unknown.
// A start-up has no stacks while the runtime itself starts, and none may stand for that time.
static struct sample *weigh_samples(const struct casebook *book, const struct inquiry *inquiry,
                                    size_t *count) {
    const uint64_t start_ns = inquiry->question.start_ns, end_ns = inquiry->end_ns;
    const uint64_t threshold_ns = store_threshold_ns(book->context->options->store);
    const guint first = history_find(&book->samples, start_ns);
    *count = MAX(history_find(&book->samples, end_ns), first) - first;
    struct sample *samples = g_new(struct sample, *count);
    for (size_t i = 0; i < *count; i++) {
        struct sample *sample = &samples[i];
        *sample = g_array_index(book->samples.records, struct sample, first + i);
        const bool starting = sample->phase == PHASE_STARTUP;
        const uint64_t reach_ns = starting ? STARTUP_REACH_NS : threshold_ns;
        sample->weight_ns = sample->time_ns - (i ? samples[i - 1].time_ns : start_ns);
        if (!i || (starting && !samples[i - 1].stack))
            sample->weight_ns = MIN(sample->weight_ns, reach_ns);
        const uint64_t rest_ns = i + 1 == *count ? MIN(end_ns - sample->time_ns, reach_ns) : 0;
        sample->time_ns += rest_ns;
        sample->weight_ns += rest_ns;
    }
    return samples;
}

static void add_sentence(GString *note, const char *sentence) {
    if (sentence)
        g_string_append_printf(note, "%s%s", note->len ? " " : "", sentence);
}

static const char *write_note(struct stack_table *table, const struct diagnosis *diagnosis,
                              const char *obstacle) {
    const struct culprit *culprit = &diagnosis->culprit;
    g_autoptr(GString) note = g_string_new(nullptr);
    if (culprit->frame)
        add_sentence(note, culprit->frame->note);
    else if (obstacle)
        add_sentence(note, obstacle);
    else if (culprit->stack)
        add_sentence(note, "None of the program's own code was running.");
    else
        add_sentence(note, "No stack could be sampled while the stall lasted.");
    if (stack_is_cut(culprit->stack))
        add_sentence(note,
                     "The stack is too deep to keep whole, so its outer frames are left out.");
    return stack_table_text(table, note->str);
}

static struct diagnosis diagnose(const struct casebook *book, const struct inquiry *inquiry,
                                 const struct sample *samples, size_t count) {
    const uint64_t duration_ns = inquiry->end_ns - inquiry->question.start_ns;
    struct diagnosis diagnosis = {.stall = inquiry->question.stall, .split = inquiry->split};
    struct tally calls = {}, requests = {};
    uint64_t sampled_ns = 0, seen_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &samples[i];
        sampled_ns += sample->weight_ns;
        tally_add(&calls, sample->wait_call, sample->weight_ns);
        tally_add(&requests, sample->request, sample->weight_ns);
        seen_ns += sample->stack ? sample->weight_ns : 0;
        diagnosis.samples += sample->stack != nullptr;
    }
    diagnosis.wait_call = tally_finish(&calls, 0);
    diagnosis.request = tally_finish(&requests, sampled_ns / 2);
    // The lesser part of a stall says nothing about the rest.
    if (seen_ns && seen_ns >= sampled_ns / 2) {
        // Before a start-up is sampled, it is the runtime that starts.
        const uint64_t whole_ns = samples[0].phase == PHASE_STARTUP ? duration_ns : sampled_ns;
        diagnosis.culprit = find_culprit(samples, count);
        diagnosis.culprit.share *= (double)seen_ns / (double)whole_ns;
    }
    diagnosis.note = write_note(book->resolver.table, &diagnosis, inquiry->obstacle);
    return diagnosis;
}

struct source_rows {
    struct store_job *job;
    const char *file;
};

static void add_source_row(uint32_t line, const char *text, void *data) {
    const struct source_rows *rows = data;
    JOB_SQL(rows->job, "INSERT OR REPLACE INTO source_lines VALUES (?, ?, coalesce(?, ''))",
            SQL_TEXT(rows->file), SQL_INT(line), SQL_TEXT(text));
}

static void add_source(const struct casebook *book, struct store_job *job,
                       const struct frame *frame) {
    if (book->keeps_source && frame && frame->file && frame->line)
        sources_lines_around(book->resolver.sources, book->resolver.root.path, frame->file,
                             frame->line, add_source_row, &(struct source_rows){job, frame->file});
}

void casebook_answer(struct casebook *book, const struct inquiry *inquiry) {
    const struct sampler_options *options = book->context->options;
    const struct stall_question *question = &inquiry->question;
    size_t count;
    struct sample *samples = weigh_samples(book, inquiry, &count);
    const struct diagnosis diagnosis = diagnose(book, inquiry, samples, count);

    const bool first_answer = book->answered_stall != question->stall;
    book->answered_stall = question->stall;
    struct store_job *job = store_job_new(first_answer ? JOB_URGENT : JOB_SUMMARY);
    job_add_diagnosis(job, book->resolver.table, &diagnosis);
    // A source map's text is unpacked for this, so it is not done for each second of a long stall.
    if (first_answer || diagnosis.culprit.frame != book->sourced[0] ||
        diagnosis.culprit.caller != book->sourced[1]) {
        book->sourced[0] = diagnosis.culprit.frame;
        book->sourced[1] = diagnosis.culprit.caller;
        add_source(book, job, diagnosis.culprit.frame);
        add_source(book, job, diagnosis.culprit.caller);
    }
    store_submit(options->store, job);
    if (options->on_answer)
        options->on_answer(options->context, question);
    if (question->last && !options->profile && diagnosis.samples)
        store_samples(book, question->loop, samples, count);
    g_free(samples);
}
