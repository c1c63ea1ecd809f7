#include "common/units.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct unit {
    const char *name;
    double scale;
};

struct quantity {
    const char *noun, *example, *usual_unit;
    const struct unit *units;
};

static const struct unit duration_units[] = {
    {"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6},  {"s", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {nullptr, 0},
};

static const struct unit size_units[] = {
    {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10}, {"M", 0x1p20},
    {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},  {"GiB", 0x1p30},
    {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {nullptr, 0},
};

static int parse_quantity(const struct quantity *kind, const char *text, uint64_t *out,
                          struct error *err) {
    const size_t digits = strspn(text, "0123456789.");
    char *end = nullptr;
    const double number = g_ascii_strtod(text, &end);
    if (digits > 0 && end == text + digits) {
        const char *name = end + strspn(end, " ");
        if (!*name)
            return error_set(err, "'%s' needs a unit: did you mean %s%s?", text, text,
                             kind->usual_unit);
        for (const struct unit *unit = kind->units; unit->name; unit++) {
            if (g_ascii_strcasecmp(name, unit->name) != 0)
                continue;
            if (number * unit->scale >= 0x1p62)
                return error_set(err, "'%s' is too large", text);
            *out = (uint64_t)(number * unit->scale + 0.5);
            return 0;
        }
    }
    return error_set(err, "'%s' is not a %s; write it like %s", text, kind->noun, kind->example);
}

int parse_duration(const char *text, uint64_t *ns, struct error *err) {
    static const struct quantity kind = {"duration", "250us, 50ms or 1.5s", "ms", duration_units};
    return parse_quantity(&kind, text, ns, err);
}

int parse_size(const char *text, uint64_t *bytes, struct error *err) {
    static const struct quantity kind = {"size", "200M or 1G", "M", size_units};
    return parse_quantity(&kind, text, bytes, err);
}

// Three significant figures in the first unit that keeps the number under 1000.
static struct figure format_scaled(uint64_t value, const struct unit *units) {
    while (units[1].name && (double)value / units->scale >= 999.5)
        units++;
    const double number = (double)value / units->scale;
    const bool whole = (uint64_t)number * (uint64_t)units->scale == value;
    const int decimals = whole || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
    struct figure out;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, number, units->name);
    return out;
}

struct figure format_duration(uint64_t ns) {
    static const struct unit units[] = {{"ns", 1},     {"us", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                        {"min", 60e9}, {"h", 3600e9}, {nullptr, 0}};
    return ns ? format_scaled(ns, units) : (struct figure){"0"};
}

struct figure format_size(uint64_t bytes) {
    static const struct unit units[] = {{"B", 1},       {"kB", 0x1p10}, {"MB", 0x1p20},
                                        {"GB", 0x1p30}, {"TB", 0x1p40}, {nullptr, 0}};
    return format_scaled(bytes, units);
}

struct figure format_count(uint64_t count) {
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure out = {{}};
    char *at = out.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

struct figure format_share(uint64_t part, uint64_t whole) {
    const double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    struct figure out = {"<1%"};
    if (part == 0 || percent >= 0.5)
        snprintf(out.text, sizeof out.text, "%.0f%%", percent);
    return out;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

uint64_t monotonic_ns() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
