/* What treadle asks of the operating system that POSIX does not give everywhere. Threads, files and
 * clocks are plain POSIX in the files that use them, so a port changes only os.c. */
#pragma once

#include "base/diagnostic.h"

int tr_allowed_cores(void);   /* By this thread's CPU affinity. */
long tr_cores_in_quota(void); /* Of the container, or LONG_MAX. It reads files. */
int tr_current_core(void);    /* -1 if it is not known. */

/* Moves this thread off the core that it is on, if it is allowed more than `least` of them. */
void tr_leave_core(int core, int least);

long tr_last_cache_bytes(long if_unknown);
void tr_prefer_huge_pages(void *memory, size_t bytes);
char *tr_reserve_pages(size_t bytes); /* Zeros that take memory only once written; or NULL. */
void tr_release_pages(char *pages, size_t bytes);
void tr_discard_pages(uintptr_t address, size_t bytes); /* The whole ones then read as zeros. */

/* Opens the library that an environment variable names, or else the first of `names` (which end
 * with NULL) that is there, and stores the address of each symbol in the next of `pointers`. It is
 * in library.c, so that only an export for CUDA needs the dynamic loader. */
bool tr_load_library(const char *variable, const char *const *names, const char *const *symbols,
                     int count, void *pointers, tr_error *error);
