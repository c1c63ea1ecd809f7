// Finds the heaviest of some pointers.
#pragma once

#include <glib.h>
#include <stdint.h>

// Starts as {0}.
struct tally {
    GHashTable *weights;
    const void *heaviest;
    uint64_t heaviest_weight;
};

// NULL is not counted.
static inline void tally_add(struct tally *tally, const void *key, uint64_t weight) {
    if (!key)
        return;
    if (!tally->weights)
        tally->weights = g_hash_table_new(nullptr, nullptr);
    weight += GPOINTER_TO_SIZE(g_hash_table_lookup(tally->weights, key));
    g_hash_table_insert(tally->weights, (void *)key, GSIZE_TO_POINTER(weight));
    if (!tally->heaviest || weight > tally->heaviest_weight) {
        tally->heaviest = key;
        tally->heaviest_weight = weight;
    }
}

// Frees the tally. Returns the heaviest key, or NULL if none has the least weight.
static inline const void *tally_finish(struct tally *tally, uint64_t least_weight) {
    if (tally->weights)
        g_hash_table_unref(tally->weights);
    return tally->heaviest_weight >= least_weight ? tally->heaviest : nullptr;
}
