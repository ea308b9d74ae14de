/* A key is seed * A + launch * B, where A and B are the fractions of sqrt(2) and of the golden
 * ratio, made odd. Their multiples are spread evenly, so the small numbers that a kernel adds to
 * its key do not reach that of another launch or seed. */
#include "runtime/random.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static _Atomic uint64_t coming_key, own_first_key, forks_so_far;
static atomic_bool has_seed;
static _Thread_local uint64_t this_fork;

void tr_restart_keys(uint64_t seed) {
    coming_key = seed * UINT64_C(0x6A09E667F3BCC909);
    has_seed = true;
    forks_so_far = 0;
}

void tr_rewind_keys(void) {
    coming_key = own_first_key;
    has_seed = false;
}

/* SplitMix64's finaliser. With plain sums, a second child's first child would be the first's second. */
static uint64_t scrambled(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

void tr_branch_keys(uint64_t number) {
    own_first_key = scrambled(scrambled(coming_key) + number);
    if (!has_seed) tr_rewind_keys();
}

uint64_t tr_next_key(void) {
    return atomic_fetch_add_explicit(&coming_key, UINT64_C(0x9E3779B97F4A7C15),
                                     memory_order_relaxed);
}

static void count_fork(void) { this_fork = ++forks_so_far; }

static void branch_in_child(void) {
    has_seed = false;
    forks_so_far = 0;
    tr_branch_keys(this_fork);
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(count_fork, NULL, branch_in_child);
}
