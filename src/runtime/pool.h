/* The process's worker threads. One launch has them at a time; any other runs on its caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Work in numbered chunks, each run once by some member. Member 0 is the caller. */
enum { TR_WANTED_SOON = 2 }; /* As many as fit in the first cache line of a mailbox. */

typedef struct tr_job {
    void (*run)(const struct tr_job *job, int member, int64_t chunk);
    void (*while_waiting)(
        const struct tr_job *job); /* On the caller, when it has run out; or NULL. */
    int64_t chunks;
    const void *wanted[TR_WANTED_SOON]; /* Memory that each member reads at once; or NULL. */
} tr_job;

/* Takes the pool and returns how many members there are, `wanted` at most. A result of 1 means
 * that the pool is busy or has no threads, and was not taken. */
int tr_claim_pool(int wanted);
void tr_release_pool(void);

/* Returns when every chunk is done. Each member starts on its own run of chunks, the same from one
 * launch to the next so that it finds them in its cache, and then helps the others. */
void tr_run_job(const tr_job *job, int members);

/* The cores that CPU affinity and the cgroup's quota allow this process. */
int tr_usable_cores(void);
int tr_cores_last_counted(void); /* The same, cheaply: counting reads files. */

/* From now on, this process uses so many cores at most, and is one of `processes` in its quota. */
void tr_share_cores(int cores, int processes);
