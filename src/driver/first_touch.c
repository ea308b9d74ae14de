#include "driver/first_touch.h"

#include "runtime/pool.h"

#include <stdatomic.h>

enum { LEAST_PAGE = 4096, CHUNKS_PER_MEMBER = 16 };

typedef struct {
    tr_job job;
    uintptr_t address;
    size_t bytes;
} touching;

static void touch_chunk(const tr_job *job, int member, int64_t chunk) {
    const touching *t = (const touching *)job;
    size_t each = t->bytes / (size_t)job->chunks, first = each * (size_t)chunk;
    for (size_t k = first; k < first + each; k += LEAST_PAGE) {
        unsigned char zero = 0; /* Another thread may be running a kernel on the array. */
        atomic_compare_exchange_strong((volatile atomic_uchar *)(t->address + k), &zero, 0);
    }
}

void tr_touch_pages(uintptr_t address, size_t bytes, int threads) {
    int members = tr_claim_pool(threads);
    if (members == 1) return;
    touching t = {{touch_chunk, NULL, (int64_t)members * CHUNKS_PER_MEMBER}, address, bytes};
    tr_run_job(&t.job, members);
    tr_release_pool();
}
