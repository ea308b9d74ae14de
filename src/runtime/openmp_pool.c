/* Stands in for pool.c in exported C, and is no part of the library. Without OpenMP
 * every loop runs on its caller. */
#include "runtime/pool.h"

#include "base/limits.h"
#include "base/types.h"

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>

/* In the child of a fork, GCC's OpenMP would wait for ever for threads that only the parent has. */
static bool was_forked;
static void note_fork(void) { was_forked = true; }
__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, note_fork);
}
#endif

/* OpenMP's own count can change between launches, so tr_claim_pool applies it. */
int tr_usable_cores(void) { return TR_MAX_THREADS; }
int tr_cores_last_counted(void) { return TR_MAX_THREADS; }

int tr_claim_pool(int wanted) {
    int available = 1;
#ifdef _OPENMP
    if (!omp_in_parallel() && !was_forked) available = omp_get_max_threads();
#endif
    return TR_MIN(wanted, available);
}

void tr_release_pool(void) {}

void tr_run_job(const tr_job *job, int members) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(members) schedule(dynamic)
    for (int64_t chunk = 0; chunk < job->chunks; chunk++)
        job->run(job, omp_get_thread_num(), chunk);
#else
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) job->run(job, 0, chunk);
#endif
}
