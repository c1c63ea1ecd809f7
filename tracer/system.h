// Small services of the kernel, without malloc or stdio's files.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

// Goes around work that opens, reads or closes a file. That sets errno, and a request to cancel the
// thread would take effect there, at a place that the program does not expect.
struct host_state {
    int error, cancel_state;
};
struct host_state host_state_save();
void host_state_restore(struct host_state host);

// Returns the length. The text always ends with a NUL, and is empty if it cannot be read.
size_t read_small_file(const char *path, char *text, size_t size);

uint64_t read_clock_ns(clockid_t clock); // 0 on failure. Keeps errno.

// The most that one mapping of ours may take of a limited address space; UINT64_MAX with no limit.
uint64_t address_space_share();

// Zeroed memory that the child of a fork sees zeroed again; NULL on failure.
void *map_wiped_on_fork(size_t size);

// Cuts the text to fit, and always ends it with a NUL.
void copy_text(char *to, size_t size, const char *text);

// Puts the working folder before a relative path. False if the result does not fit.
bool make_absolute(char *out, size_t size, const char *path);
