// Each sum that is not zero is a tag byte, then its value, lowest byte first. From the top, the
// tag has 3 bits for the value's length less one, and 5 for the phase, or FIRST_QUEUE + the queue.
#include "schemas/iteration_sums.h"

enum { FIRST_QUEUE = 24, INDEX_BITS = 5 };
static_assert((int)PHASE_COUNT <= FIRST_QUEUE && FIRST_QUEUE + QUEUE_COUNT <= 1 << INDEX_BITS,
              "every sum has an index of its own");

static uint8_t *put_sum(uint8_t *out, int index, uint64_t ns) {
    if (!ns)
        return out;
    uint8_t *tag = out++;
    for (; ns; ns >>= 8)
        *out++ = (uint8_t)ns;
    *tag = (uint8_t)((out - tag - 2) << INDEX_BITS | index);
    return out;
}

size_t iteration_sums_encode(const struct iteration *iteration,
                             uint8_t bytes[ITERATION_SUMS_MAX_BYTES]) {
    uint8_t *out = bytes;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        out = put_sum(out, phase, iteration->phase_ns[phase]);
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        out = put_sum(out, FIRST_QUEUE + queue, iteration->queue_ns[queue]);
    return (size_t)(out - bytes);
}

bool iteration_sums_decode(struct iteration *iteration, const void *bytes, size_t size) {
    memset(iteration->phase_ns, 0, sizeof iteration->phase_ns);
    memset(iteration->queue_ns, 0, sizeof iteration->queue_ns);
    const uint8_t *in = bytes;
    for (size_t at = 0; at < size;) {
        const int index = in[at] % (1 << INDEX_BITS);
        const size_t length = (size_t)(in[at++] >> INDEX_BITS) + 1;
        if (length > size - at)
            return false;
        uint64_t ns = 0;
        for (size_t i = 0; i < length; i++)
            ns |= (uint64_t)in[at++] << 8 * i;
        if (index < PHASE_COUNT)
            iteration->phase_ns[index] = ns;
        else if (index >= FIRST_QUEUE && index < FIRST_QUEUE + QUEUE_COUNT)
            iteration->queue_ns[index - FIRST_QUEUE] = ns;
        else
            return false;
    }
    return true;
}
