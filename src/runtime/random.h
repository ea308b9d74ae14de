/* The keys that make each launch draw other random numbers. One sequence serves the process. */
#pragma once

#include <stdint.h>

/* Until this is called, the seed is 0. */
void tr_restart_keys(uint64_t seed);
uint64_t tr_next_key(void);
