/* A key is seed * A + launch * B, where A and B are the fractions of sqrt(2) and of the golden
 * ratio, made odd. Their multiples are spread evenly, so the small numbers that a kernel adds to
 * its key do not reach that of another launch or seed. */
#include "runtime/random.h"

#include <stdatomic.h>

static _Atomic uint64_t coming_key;

void tr_restart_keys(uint64_t seed) { coming_key = seed * UINT64_C(0x6A09E667F3BCC909); }

uint64_t tr_next_key(void) {
    return atomic_fetch_add_explicit(&coming_key, UINT64_C(0x9E3779B97F4A7C15),
                                     memory_order_relaxed);
}
