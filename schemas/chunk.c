// The stored form is four zstd frames, one after the other: the top halves of the words (what
// happened, which repeats), their second bytes (mostly zero), whether each has a low byte that is
// not zero, and those bytes (noise). Among zeros, noise would keep zstd busy with short matches.
#include "schemas/chunk.h"

#include <glib.h>
#include <zstd.h>

struct planes {
    uint16_t tops[CHUNK_MAX_WORDS];
    uint8_t middles[CHUNK_MAX_WORDS], has_lows[CHUNK_MAX_WORDS], lows[CHUNK_MAX_WORDS + 1];
};

struct chunk_codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct planes planes;
    union {
        uint32_t words[CHUNK_MAX_WORDS];
        uint8_t bytes[CHUNK_MAX_BYTES];
    } out;
};

static_assert(CHUNK_MAX_BYTES >= ZSTD_COMPRESSBOUND(sizeof(struct planes)) + 4096, "any words fit");

struct chunk_codec *chunk_codec_open() {
    return g_new0(struct chunk_codec, 1);
}

void chunk_codec_close(struct chunk_codec *codec) {
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    g_free(codec);
}

// Below zero, zstd leaves the bytes that it finds no match for as they are.
enum level { FOR_PATTERNS = 1, FOR_NOISE = -50 };

static void append_frame(struct chunk_codec *codec, enum level level, const void *plane,
                         size_t plane_size, size_t *size) {
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, level);
    const size_t written = ZSTD_compress2(codec->compressor, codec->out.bytes + *size,
                                          sizeof codec->out.bytes - *size, plane, plane_size);
    if (ZSTD_isError(written)) // There is always room, so this is a failed allocation.
        g_error("cannot compress: %s", ZSTD_getErrorName(written));
    *size += written;
}

const void *chunk_encode(struct chunk_codec *codec, const uint32_t *restrict words, size_t count,
                         size_t *size) {
    if (!codec->compressor) {
        codec->compressor = ZSTD_createCCtx();

        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_minMatch, 7);
        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);
    }
    struct planes *restrict planes = &codec->planes;
    for (size_t i = 0; i < count; i++) {
        planes->tops[i] = (uint16_t)(words[i] >> 16);
        planes->middles[i] = (uint8_t)(words[i] >> 8);
        planes->has_lows[i] = (uint8_t)words[i] != 0;
    }
    size_t low_count = 0;
    for (size_t i = 0; i < count; i++) {
        planes->lows[low_count] = (uint8_t)words[i];
        low_count += planes->has_lows[i];
    }
    *size = 0;
    append_frame(codec, FOR_PATTERNS, planes->tops, count * sizeof *planes->tops, size);
    append_frame(codec, FOR_PATTERNS, planes->middles, count, size);
    append_frame(codec, FOR_PATTERNS, planes->has_lows, count, size);
    append_frame(codec, FOR_NOISE, planes->lows, low_count, size);
    return codec->out.bytes;
}

const uint32_t *chunk_decode(struct chunk_codec *codec, const void *bytes, size_t size,
                             size_t *count) {
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    // zstd joins the frames, so the planes come out end to end.
    const size_t total =
        ZSTD_decompressDCtx(codec->decompressor, &codec->planes, sizeof codec->planes, bytes, size);
    const size_t words = ZSTD_getFrameContentSize(bytes, size) / sizeof *codec->planes.tops;
    if (ZSTD_isError(total) || words == 0 || words > CHUNK_MAX_WORDS ||
        total < words * sizeof(uint32_t))
        return nullptr;
    const uint16_t *restrict tops = codec->planes.tops;
    const uint8_t *restrict middles = (const uint8_t *)&codec->planes + words * sizeof *tops;
    const uint8_t *restrict has_lows = middles + words, *restrict lows = has_lows + words;
    uint32_t *restrict out = codec->out.words;
    for (size_t i = 0; i < words; i++)
        out[i] = (uint32_t)tops[i] << 16 | (uint32_t)middles[i] << 8;
    size_t low_count = 0;
    for (size_t i = 0; i < words; i++) {
        const uint32_t has_low = has_lows[i] & 1;
        out[i] |= lows[low_count] & -has_low;
        low_count += has_low;
    }
    *count = words;
    return total == words * sizeof(uint32_t) + low_count ? out : nullptr;
}
