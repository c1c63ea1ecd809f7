// What a fuzz target provides, and what it may use.
#pragma once

#include <glib.h>
#include <stdint.h>

// Decodes one input. True if it was understood all the way, as every seed must be.
bool fuzz_one(const uint8_t *data, size_t size);

// Hands some valid inputs to fuzz_seed(), which the driver provides.
void fuzz_make_seeds();
void fuzz_seed(const void *data, size_t size);

// A private folder, which is removed with its files at exit.
const char *fuzz_folder();
// Writes a file there, and returns its path, which stays valid.
const char *fuzz_file(const char *name, const void *data, size_t size);

// The rest of an input, from which a target takes values.
struct fuzz_input {
    const uint8_t *data;
    size_t size;
};

// Returns how many bytes there were, and fills up with zeros.
size_t fuzz_take(struct fuzz_input *input, void *value, size_t size);

// Reads all of a string, so that ASan sees one that is freed or has no end. Accepts NULL.
void fuzz_use_text(const char *text);
