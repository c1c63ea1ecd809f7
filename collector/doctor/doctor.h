// Finds out what will work on this machine and with one program, and how to mend what will not.
#pragma once

#include <glib.h>

enum grade { GRADE_OK, GRADE_LIMITED, GRADE_BROKEN };

struct finding {
    enum grade grade;
    const char *topic;
    char *text; // What was found. Further lines say what to do.
};

GPtrArray *findings_new(); // Of struct finding.
void findings_add(GPtrArray *findings, enum grade grade, const char *topic, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

void examine_machine(GPtrArray *findings);

// The program is only read, never run. Returns the Node that it is or would start, for g_free, if
// that is worth a trial; otherwise NULL.
char *examine_program(GPtrArray *findings, const char *program);

// Records a short script of our own that blocks in a known way, and sees what comes out.
void try_node(GPtrArray *findings, const char *node, const char *shim);
