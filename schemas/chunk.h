// A chunk is a run of event words as a trace stores it: split into byte planes, then compressed.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CHUNK_MAX_WORDS = 1 << 16 };
enum { CHUNK_MAX_BYTES = 5 * CHUNK_MAX_WORDS + 8192 }; // As stored, if nothing in it compresses.

struct chunk_codec;
struct chunk_codec *chunk_codec_open();
void chunk_codec_close(struct chunk_codec *codec); // Accepts NULL.

// The results belong to the codec, and last until its next call.
const void *chunk_encode(struct chunk_codec *codec, const uint32_t *words, size_t count,
                         size_t *size);
// NULL if the bytes are not a chunk.
const uint32_t *chunk_decode(struct chunk_codec *codec, const void *bytes, size_t size,
                             size_t *count);
