#include "collector/sources/mappings.h"

#include <glib.h>

enum { SEGMENTS_PER_CHECKPOINT = 32, MAX_FIELDS = 5 };
enum { VLQ_BITS = 5, VLQ_CONTINUES = 1 << VLQ_BITS, VLQ_MAX_SHIFT = 30 };

struct mappings {
    char *text;
    size_t size;
    GArray *checkpoints; // Of struct segment.
    bool unsorted;       // Some line's columns go backwards, which the format allows.
};

static int digit_value(char digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

static bool add_step(const char **text, uint32_t *field) {
    int64_t bits = 0;
    for (int shift = 0, digit = VLQ_CONTINUES; digit & VLQ_CONTINUES; shift += VLQ_BITS) {
        digit = digit_value(*(*text)++);
        if (digit < 0 || shift > VLQ_MAX_SHIFT)
            return false;
        bits |= (int64_t)(digit % VLQ_CONTINUES) << shift;
    }
    const int64_t sum = *field + (bits & 1 ? -(bits >> 1) : bits >> 1);
    *field = (uint32_t)sum;
    return sum >= 0 && sum <= INT32_MAX;
}

// Returns 1 for a segment, 0 at the end, and -1 for anything else.
static int decode_next(const struct mappings *mappings, struct segment *segment) {
    const char *at = mappings->text + segment->end;
    for (; *at == ',' || *at == ';'; at++) {
        if (*at == ';') {
            segment->line++;
            segment->column = 0;
        }
    }
    if (at == mappings->text + mappings->size)
        return 0;
    uint32_t *const fields[MAX_FIELDS] = {&segment->column, &segment->source, &segment->source_line,
                                          &segment->source_column, &segment->name};
    int count = 0;
    for (; *at && *at != ',' && *at != ';'; count++) {
        if (count == MAX_FIELDS || !add_step(&at, fields[count]))
            return -1;
    }
    segment->end = (uint32_t)(at - mappings->text);
    segment->has_source = count >= 4;
    segment->has_name = count == MAX_FIELDS;
    return count == 1 || segment->has_source ? 1 : -1;
}

struct mappings *mappings_parse(const char *text, size_t size, struct error *err) {
    struct mappings *mappings = g_new(struct mappings, 1);
    *mappings = (struct mappings){g_strndup(text, size), size,
                                  g_array_new(FALSE, FALSE, sizeof(struct segment))};
    struct segment segment = {}, previous = {};
    int result;
    for (size_t count = 0; (result = decode_next(mappings, &segment)) > 0; count++) {
        if (count % SEGMENTS_PER_CHECKPOINT == 0)
            g_array_append_val(mappings->checkpoints, segment);
        mappings->unsorted |= segment.line == previous.line && segment.column < previous.column;
        previous = segment;
    }
    if (result == 0)
        return mappings;
    error_set(err, "its mappings are damaged at generated line %u", segment.line + 1);
    mappings_free(mappings);
    return nullptr;
}

void mappings_free(struct mappings *mappings) {
    if (!mappings)
        return;
    g_free(mappings->text);
    g_array_unref(mappings->checkpoints);
    g_free(mappings);
}

size_t mappings_bytes(const struct mappings *mappings) {
    return mappings->size + mappings->checkpoints->len * sizeof(struct segment);
}

bool mappings_next(const struct mappings *mappings, struct segment *segment) {
    return decode_next(mappings, segment) > 0;
}

// The last checkpoint before a position, or the first of all.
static struct segment checkpoint_before(const GArray *checkpoints, uint32_t line, uint32_t column) {
    guint low = 0;
    for (guint high = checkpoints->len; high - low > 1;) {
        const guint middle = low + (high - low) / 2;
        const struct segment *segment = &g_array_index(checkpoints, struct segment, middle);
        if (segment->line < line || (segment->line == line && segment->column < column))
            low = middle;
        else
            high = middle;
    }
    return g_array_index(checkpoints, struct segment, low);
}

static bool fits_better(const struct segment *segment, const struct segment *best,
                        uint32_t column) {
    if (best->column > column)
        return segment->column < best->column;
    return segment->column <= column && segment->column >= best->column;
}

bool mappings_find(const struct mappings *mappings, uint32_t line, uint32_t column,
                   struct segment *found) {
    if (!mappings->checkpoints->len)
        return false;
    struct segment segment =
        checkpoint_before(mappings->checkpoints, line, mappings->unsorted ? 0 : column);
    bool any = false;
    for (bool more = true; more && segment.line <= line; more = mappings_next(mappings, &segment)) {
        if (segment.line < line)
            continue;
        if (!any || fits_better(&segment, found, column))
            *found = segment;
        any = true;
        if (segment.column > column && !mappings->unsorted)
            break;
    }
    return any;
}
