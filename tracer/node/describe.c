#include "tracer/node/describe.h"

#include "tracer/node/v8_api.h"
#include "tracer/system.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct command_line {
    char words[4096]; // Each ends with a NUL.
    size_t length;
};

// Read once, before process.title can overwrite it.
static const struct command_line *command_line() {
    static struct command_line line;
    if (!line.length)
        line.length = read_small_file("/proc/self/cmdline", line.words, sizeof line.words);
    return &line;
}

static const char *next_word(const char *word) {
    const struct command_line *line = command_line();
    word = word ? word + strlen(word) + 1 : line->words;
    return word < line->words + line->length ? word : nullptr;
}

// `list` has a space on either side of each of its words.
static bool is_among(const char *word, size_t length, const char *list) {
    for (const char *at = list; (at = memmem(at + 1, strlen(at + 1), word, length));) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

static bool names_file(const char *word) {
    char with_extension[sizeof(struct command_line) + 4];
    snprintf(with_extension, sizeof with_extension, "%s.js", word);
    return access(word, F_OK) == 0 || access(with_extension, F_OK) == 0;
}

// Other arguments may be secret, so only a word that names a file is taken for the script.
static const char *find_script() {
    static const char evaluating[] = " -e --eval -p --print -pe - ";
    static const char taking_files[] =
        " -r --require --import --loader --experimental-loader --env-file"
        " --env-file-if-exists --watch-path --snapshot-blob --openssl-config --icu-data-dir "
        "--cpu-prof-dir"
        " --heap-prof-dir --diagnostic-dir --report-dir --report-directory --redirect-warnings "
        "--test-reporter"
        " --test-reporter-destination --allow-fs-read --allow-fs-write --experimental-config-file ";
    for (const char *word = next_word(nullptr); word && (word = next_word(word));) {
        if (*word != '-' && names_file(word))
            return word;
        if (*word != '-')
            continue;
        if (is_among(word, strcspn(word, "="), evaluating))
            break;
        if (is_among(word, strlen(word), taking_files))
            word = next_word(word);
    }
    return "";
}

// process.versions.node is the first std::string of this object; a short one points into itself.
static const char *node_version() {
    const struct {
        const char *text;
        size_t length;
        char inside[16];
    } *first = v8_export("_ZN4node11per_process8metadataE");
    return first && first->text == first->inside && first->length < sizeof first->inside &&
                   first->inside[0] >= '0' && first->inside[0] <= '9'
               ? first->text
               : nullptr;
}

void node_describe(struct ring_identity *identity) {
    if (!v8.event_loop)
        return;
    const char *version = node_version();
    snprintf(identity->runtime, sizeof identity->runtime, "node%s%s", version ? " " : "",
             version ? version : "");
    // The folder tells apart services that are all started as `node server.js`.
    const char *script = find_script();
    if (!*script || !make_absolute(identity->script, sizeof identity->script, script))
        copy_text(identity->script, sizeof identity->script, script);
}

bool node_builds_snapshot() {
    static const char building[] =
        " --build-snapshot --build-snapshot-config --experimental-sea-config --build-sea ";
    for (const char *word = nullptr; (word = next_word(word));) {
        if (*word == '-' && is_among(word, strcspn(word, "="), building))
            return true;
    }
    return false;
}
