/* The keys that make each launch draw other random numbers. One sequence serves the process. */
#pragma once

#include <stdint.h>

/* Until this is called, the seed is 0. */
void tr_restart_keys(uint64_t seed);
uint64_t tr_next_key(void);

/* Gives the process a sequence of its own, which depends on the keys so far and on `number`, which is
 * not 0. It takes over at once, unless a seed is in force. In the child of a fork, one always does. */
void tr_branch_keys(uint64_t number);

/* Goes back to the start of that sequence, or to the seed 0 if there is none. */
void tr_rewind_keys(void);
