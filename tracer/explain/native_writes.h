// What native code writes to stdout and stderr, noted when it asks and not when stdio flushes.
#pragma once

#include "tracer/thread.h"

// Points every loaded module's imports of printf, write and their like at hooks that note the text.
// The caller holds the patch lock and commits.
void print_hooks_queue();

// 1 or 2 if writing to the descriptor is printing, and otherwise 0. Keeps errno.
int printing_descriptor(int descriptor);

// These keep errno, and are safe on any thread and in a signal handler.
void native_write_note(int descriptor, const void *bytes, size_t length, size_t omitted);
// Node's streams are noted in JavaScript, so there a system call counts only if it was expected.
bool native_write_is_unnoted();
void native_write_expect(uint64_t place);
void native_write_done();

void native_writes_start(bool in_node);
// Emits what was written where no note could be.
void native_writes_flush(struct thread *thread);
