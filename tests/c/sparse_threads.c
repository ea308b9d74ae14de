/* Runs a kernel's C text on four threads, so that TSan sees the generated code itself.
 * tests/process/test_sparse_threads.py links it with that text. */
#include "check.h"

#include "runtime/parallel.h"

void allocate_arrays(tr_bits *slots);
void run_kernel(tr_run *run);

enum { THREADS = 4, ROUNDS = 4, SLOTS = 256, SUMS = 3 };

typedef struct {
    tr_run *run;
    tr_task_code *code;
    const tr_bits *captured;
    tr_share share;
    pthread_t thread;
    tr_bits partials[SUMS];
} worker;

static pthread_barrier_t start;

static void *work(void *state) {
    worker *w = state;
    pthread_barrier_wait(&start);
    w->code(w->run, w->captured, &w->share);
    return NULL;
}

static int share_out(tr_run *run, int task, tr_task_code *code, const tr_bits *captured,
                     int64_t count, tr_bits *totals) {
    worker all[THREADS];
    for (int k = 0; k < THREADS; k++) {
        tr_share share = {count * k / THREADS, count * (k + 1) / THREADS, k, THREADS,
                          all[k].partials};
        all[k] = (worker){run, code, captured, share};
        CHECK(!pthread_create(&all[k].thread, NULL, work, &all[k]));
    }
    for (int k = 0; k < THREADS; k++) CHECK(!pthread_join(all[k].thread, NULL));
    for (int i = 0; totals && i < SUMS; i++) { /* Only the loop that deactivates has any. */
        totals[i] = 0;
        for (int k = 0; k < THREADS; k++) totals[i] += all[k].partials[i];
    }
    return 0;
}

static int go_on(tr_run *run) { return 0; }
static void fail(tr_run *run, int site, const tr_bits *values) { CHECK(!"the kernel failed"); }

int main(void) {
    static tr_bits slots[SLOTS];
    allocate_arrays(slots);
    CHECK(!pthread_barrier_init(&start, NULL, THREADS));
    tr_run run = {.slots = slots, .poll = go_on, .report = fail, .parallel = share_out};
    for (int round = 0; round < ROUNDS; round++) run_kernel(&run);
    return 0;
}
