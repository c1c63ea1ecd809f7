#include "viewer/sql/functions.h"

#include "common/units.h"

#include <glib.h>
#include <math.h>

struct percentile {
    GArray *values;
    double percent;
};

static void give_duration(sqlite3_context *result, int, sqlite3_value **values) {
    const int64_t ns = sqlite3_value_int64(values[0]);
    if (sqlite3_value_type(values[0]) == SQLITE_NULL)
        return;
    const struct figure figure = format_duration(ns < 0 ? -(uint64_t)ns : (uint64_t)ns);
    sqlite3_result_text(result, g_strconcat(ns < 0 ? "-" : "", figure.text, nullptr), -1, g_free);
}

static void add_value(sqlite3_context *result, int, sqlite3_value **values) {
    struct percentile *state = sqlite3_aggregate_context(result, sizeof *state);
    const double value = sqlite3_value_double(values[0]), percent = sqlite3_value_double(values[1]);
    if (!(percent >= 0 && percent <= 100)) {
        sqlite3_result_error(result, "percentile() takes a percentage from 0 to 100", -1);
    } else if (state && sqlite3_value_type(values[0]) != SQLITE_NULL) {
        if (!state->values)
            state->values = g_array_new(FALSE, FALSE, sizeof value);
        g_array_append_val(state->values, value);
        state->percent = percent;
    }
}

// Hoare's selection: the value that would stand at `rank` if they were sorted.
static double select_rank(double *values, int64_t count, int64_t rank) {
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = values[low + (int64_t)(g_random_double() * (double)(high - low))];
        int64_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left > right)
                break;
            const double swapped = values[left];
            values[left++] = values[right];
            values[right--] = swapped;
        }
        low = rank > right ? left : low;
        high = rank < left ? right : high;
    }
    return values[rank];
}

static void give_percentile(sqlite3_context *result) {
    struct percentile *state = sqlite3_aggregate_context(result, 0);
    if (!state || !state->values)
        return;
    g_autoptr(GArray) values = state->values;
    const int64_t rank = (int64_t)ceil(state->percent * values->len / 100) - 1;
    const double value = select_rank(&g_array_index(values, double, 0), values->len,
                                     CLAMP(rank, 0, (int64_t)values->len - 1));
    if (value == trunc(value) && fabs(value) < 0x1p62)
        sqlite3_result_int64(result, (int64_t)value);
    else
        sqlite3_result_double(result, value);
}

int register_functions(sqlite3 *database) {
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    const int status = sqlite3_create_function(database, "duration", 1, flags, nullptr,
                                               give_duration, nullptr, nullptr);
    if (status != SQLITE_OK)
        return status;
    return sqlite3_create_function(database, "percentile", 2, flags, nullptr, nullptr, add_value,
                                   give_percentile);
}
