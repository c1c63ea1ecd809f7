#include "viewer/tui/reading.h"

void reading_start(struct reading *reading, struct trace *trace, int64_t loop,
                   struct scan_range range, unsigned types) {
    reading_stop(reading);
    reading->scan = scan_open(trace, loop, range, types | SCAN_CHUNK);
    reading->reached_ns = 0;
}

void reading_stop(struct reading *reading) {
    g_clear_pointer(&reading->scan, scan_close);
}

const struct scan_item *reading_next(struct reading *reading, uint64_t deadline_ns) {
    while (reading->scan) {
        const struct scan_item *item = scan_next(reading->scan);
        if (!item) {
            reading_stop(reading);
        } else if (item->type != SCAN_CHUNK) {
            return item;
        } else {
            reading->reached_ns = item->reached_ns;
            if (monotonic_ns() >= deadline_ns)
                break;
        }
    }
    return nullptr;
}

struct figure reading_progress(const struct reading *reading, struct window time) {
    const uint64_t reached_ns = CLAMP(reading->reached_ns, time.from_ns, time.to_ns);
    return format_share(reached_ns - time.from_ns, window_ns(time));
}
