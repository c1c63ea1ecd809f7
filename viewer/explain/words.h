// Steps in words. Tasks get letters in the order that they are first mentioned, and a rule is told
// only the first time that it applies, so ask in the order of printing.
#pragma once

#include "viewer/canvas.h"
#include "viewer/explain/story.h"

// Each is for g_free, unescaped, and may be NULL.
struct phrase {
    char *what, *where, *why;
    enum ink ink;
    bool warns;
};

struct narrator {
    const struct story *story;
    GHashTable *letters; // By task id.
    GHashTable *told;
};

void narrator_start(struct narrator *narrator, const struct story *story);
void narrator_finish(struct narrator *narrator);

struct phrase narrate(struct narrator *narrator, const struct step *step,
                      const struct step *parent);
const char *narrator_letter(const struct narrator *narrator, uint64_t task_id); // NULL if none.

char *place_text(const struct place *place);    // "server.js:12"; NULL if unknown.
const char *task_name(const struct task *task); // "setTimeout", "readFile", "socket"

// In reasons.c: why a step ran when it did. Sets `why` and `warns`.
void give_reason(struct narrator *narrator, const struct step *step, const struct step *parent,
                 struct phrase *phrase);
