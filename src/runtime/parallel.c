#include "runtime/parallel.h"

#include "base/limits.h"
#include "runtime/block_copies.h"
#include "runtime/os.h"
#include "runtime/pool.h"
#include "runtime/scratch.h"

#include <stdlib.h>

/* All times are in nanoseconds. */
enum {
    WORK_PER_THREAD = 1500, /* Handing work over and waiting for it costs about a third of this. */
    WORK_PER_OFFER =
        60, /* The caller makes offers one by one, so n threads pay for n * n of these. */
    UNTIMED_LAUNCHES = 7,  /* Reading the clock twice would double the time of a tiny one. */
    WORK_PER_CHUNK = 4000, /* Taking a chunk from another thread's run costs a cache miss. */
    LONG_WORK = 20000,     /* Worth letting the host's other threads run. */
    LONGEST_CHUNK = 10 * 1000 * 1000, /* Errors and interrupts are noticed between chunks. */
    CHUNKS_PER_THREAD = 16,           /* Enough to even out threads that run at unlike speeds. */
    COPY_BYTES_PER_NANOSECOND = 6,    /* Filling a private copy and merging it from another core. */
    /* If the caller has a copy anyway, others are filled and merged meanwhile, as memory allows. */
    COPIES_AT_ONCE = 4,
    MERGE_BYTES_PER_CHUNK = 32 * 1024,
    MAX_BLOCKS = 256, /* Of a reduction: a few for each core of a large machine. */
    MIN_IRREGULAR_BLOCKS = 16,
    PARTIALS_ON_STACK = 1024,
    /* Each thread of a loop by owner runs every iteration, so more would only add to the work. */
    MOST_OWNERS = 4,
    THREADS_WITH_LARGE_COPIES = TR_MAX_COPIES_BYTES / TR_MAX_COPY_BYTES,
};

typedef struct {
    tr_job job;
    tr_run *run;
    const tr_task *task;
    tr_task_code *code;
    const tr_bits *captured;
    int64_t count, chunk_size;
    int members;
    tr_bits *partials; /* [chunk][reduction] */
    /* Per member with copies: a flag that says whether it has taken part, then each target's. */
    tr_memory *copies;
    size_t copy_bytes;
    int first_with_copies;
} launch;

static tr_kept_memory kept_copies;

static int64_t divide_up(int64_t a, int64_t b) { return (a - 1) / b + 1; }

static int64_t elements_in_copy(const launch *l, int k) {
    const tr_target *target = &l->task->targets[k];
    /* Such a copy lies elsewhere, and only a tr_zeros says where. */
    if (target->block_cells)
        return (int64_t)sizeof(tr_zeros) / tr_types[target->reduction.type].bytes;
    /* Lanes that are off go to the first cell, even if the array is empty. */
    return TR_MAX(tr_count_cells(target, l->run->slots), 1) * tr_cell_width(target);
}

/* Where target `k` starts in a member's copies. */
static size_t copy_offset(const launch *l, int k) {
    size_t offset = TR_LINE_PAIR;
    while (k-- > 0) {
        int64_t bytes = elements_in_copy(l, k) * tr_types[l->task->targets[k].reduction.type].bytes;
        offset += (size_t)divide_up(bytes, TR_LINE_PAIR) * TR_LINE_PAIR;
    }
    return offset;
}

static char *copies_of(const launch *l, int member) {
    return l->copies->bytes + (size_t)(member - l->first_with_copies) * l->copy_bytes;
}

/* The caller updates the arrays themselves, unless a copy has another layout. */
static bool uses_copy(const tr_target *target, int member) { return member || target->components; }

static bool caller_needs_copies(const tr_task *task) {
    for (int k = 0; k < task->target_count; k++)
        if (uses_copy(&task->targets[k], 0)) return true;
    return false;
}

static tr_zeros *block_copy_of(const launch *l, int member, int k) {
    bool has_one = l->task->targets[k].block_cells && copies_of(l, member)[0];
    tr_zeros *copy = (tr_zeros *)(copies_of(l, member) + copy_offset(l, k));
    return has_one && copy->pages ? copy : NULL;
}

/* A member fills its copies when it first takes part. Returns whether it has them all. */
static bool point_at_targets(const launch *l, int member, tr_share *share) {
    bool has_all = true;
    for (int k = 0; k < l->task->target_count; k++) {
        const tr_target *target = &l->task->targets[k];
        share->targets[k] = (char *)(uintptr_t)l->run->slots[target->slot];
        if (!uses_copy(target, member)) continue;
        share->targets[k] = copies_of(l, member) + copy_offset(l, k);
        if (target->block_cells) {
            tr_zeros *copy = (tr_zeros *)share->targets[k];
            if (!copies_of(l, member)[0]) *copy = tr_take_block_copy(target);
            has_all &= copy->pages != NULL;
            if (has_all) share->targets[k] = copy->pages + tr_flag_bytes(target->capacity);
        } else if (!copies_of(l, member)[0]) {
            tr_fill_identity(target->reduction.reducer, target->reduction.type, share->targets[k],
                             elements_in_copy(l, k));
        }
    }
    if (member >= l->first_with_copies) copies_of(l, member)[0] = true;
    return has_all;
}

static void run_chunk(const tr_job *job, int member, int64_t chunk) {
    const launch *l = (const launch *)job;
    if (atomic_load_explicit(&l->run->stopped, memory_order_relaxed)) return;
    tr_share share;
    share.part = l->task->by_owner ? chunk : member;
    share.parts = l->members;
    share.begin = l->task->by_owner ? 0 : chunk * l->chunk_size;
    share.end = share.begin + TR_MIN(l->chunk_size, l->count - share.begin);
    share.partials = l->partials + chunk * l->task->reduction_count;
    if (l->task->target_count && !point_at_targets(l, member, &share)) {
        tr_stop_run(l->run, TR_MEMORY_ERROR, NULL, "out of memory for a copy of a sparse field");
        return;
    }
    l->code(l->run, l->captured, &share);
    if (member == 0 && l->task->cost * (double)l->chunk_size > LONG_WORK) tr_poll(l->run);
}

static void keep_polling(const tr_job *job) { tr_poll(((const launch *)job)->run); }

/* Merges one slice of every target, so that merging is as parallel as the loop was. */
static void merge_chunk(const tr_job *job, int member, int64_t chunk) {
    (void)member;
    const launch *l = (const launch *)job;
    for (int k = 0; k < l->task->target_count; k++) {
        const tr_target *target = &l->task->targets[k];
        const tr_bits *slots = l->run->slots;
        int64_t count = (target->block_cells ? tr_blocks_in_use : tr_count_cells)(target, slots);
        int64_t first = count * chunk / job->chunks, end = count * (chunk + 1) / job->chunks;
        for (int owner = l->first_with_copies; owner < l->members; owner++)
            if (block_copy_of(l, owner, k))
                tr_merge_blocks(target, slots, *block_copy_of(l, owner, k), first, end);
            else if (!target->block_cells && uses_copy(target, owner) && copies_of(l, owner)[0])
                tr_merge_copy(target, slots, copies_of(l, owner) + copy_offset(l, k), first, end);
    }
}

static size_t all_copy_bytes(const launch *l) {
    return (size_t)(l->members - l->first_with_copies) * l->copy_bytes;
}

/* What each member's copies of sparse fields come to, if it touches every block. */
static size_t block_copy_bytes(const launch *l) {
    size_t bytes = 0;
    for (const tr_target *t = l->task->targets; t < l->task->targets + l->task->target_count; t++)
        if (t->block_cells)
            bytes += (size_t)tr_blocks_in_use(t, l->run->slots) * tr_bytes_of_block(t);
    return bytes;
}

/* One that has not been merged is no longer all zeros. */
static void give_back_copies(const launch *l, bool are_merged) {
    for (int k = 0; k < l->task->target_count; k++) {
        for (int owner = l->first_with_copies; owner < l->members; owner++) {
            const tr_zeros *copy = block_copy_of(l, owner, k);
            if (copy && are_merged) tr_keep_block_copy(&l->task->targets[k], l->run->slots, *copy);
            if (copy && !are_merged) tr_release_pages(copy->pages, copy->size);
        }
    }
    tr_keep_memory(&kept_copies, l->copies);
}

static void merge_copies(launch *l) {
    int64_t slices = (int64_t)((all_copy_bytes(l) + block_copy_bytes(l)) / MERGE_BYTES_PER_CHUNK);
    l->job.run = merge_chunk;
    l->job.chunks = TR_MAX(1, TR_MIN(slices, l->members));
    if (l->job.chunks == 1)
        merge_chunk(&l->job, 0, 0);
    else
        tr_run_job(&l->job, (int)l->job.chunks);
}

/* A fixed tree over the blocks. */
static void total_partials(const launch *l, int64_t blocks, tr_bits *totals) {
    int count = l->task->reduction_count;
    for (int k = 0; k < count; k++) {
        tr_reduction r = l->task->reductions[k];
        tr_bits *partials = l->partials + k;
        for (int64_t gap = 1; gap < blocks; gap *= 2)
            for (int64_t i = 0; i + gap < blocks; i += 2 * gap)
                tr_combine(r.reducer, r.type, &partials[i * count], &partials[(i + gap) * count],
                           1);
        if (blocks)
            totals[k] = partials[0];
        else
            tr_fill_identity(r.reducer, r.type, &totals[k], 1);
    }
}

static double expected_work(const tr_task *task, int64_t count) {
    if (!task->irregular) return task->cost * (double)count;
    double measured = atomic_load_explicit(&task->measured, memory_order_relaxed);
    return measured > 0 ? measured * (double)count : LONGEST_CHUNK;
}

/* Rises at once and falls slowly: running a long loop alone costs more than sharing a short one. */
static void remember_work(tr_task *task, int64_t count, double work) {
    float now = (float)(work / (double)count);
    float before = atomic_load_explicit(&task->measured, memory_order_relaxed);
    if (now < before) now += (before - now) * 0.75F;
    atomic_store_explicit(&task->measured, now, memory_order_relaxed);
}

/* Large copies may pass the cap, on a machine with the cores, and so the memory, for them. */
static size_t threads_with_room(const launch *l) {
    size_t bytes = l->copy_bytes + block_copy_bytes(l);
    size_t large = TR_MAX_COPIES_BYTES * (size_t)l->run->threads / bytes;
    return TR_MAX(1 + TR_MAX_COPIES_BYTES / bytes,
                  TR_MIN(1 + large, (size_t)THREADS_WITH_LARGE_COPIES));
}

static int threads_worth_using(const launch *l, double work) {
    const tr_task *task = l->task;
    if (work < 2 * WORK_PER_THREAD) return 1;
    double threads =
        task->max_threads ? TR_MIN(task->max_threads, l->run->threads) : l->run->threads;
    double overhead = WORK_PER_THREAD;
    if (task->target_count) {
        double copying = (double)l->copy_bytes / COPY_BYTES_PER_NANOSECOND;
        overhead += l->first_with_copies ? copying : copying / COPIES_AT_ONCE;
        threads = TR_MIN(threads, (double)threads_with_room(l));
    }
    if (task->by_owner) threads = TR_MIN(threads, TR_MIN(MOST_OWNERS, tr_cores_last_counted()));
    threads = TR_MIN(threads, (double)divide_up(l->count, task->granule));
    /* Threads that share a core take turns, and in a short loop most would never get one. */
    threads = TR_MIN(threads, TR_MAX(tr_cores_last_counted(), work / LONG_WORK));
    int count = (int)TR_MAX(1, TR_MIN(threads, work / overhead));
    while (count > 2 && (double)count * count * WORK_PER_OFFER > work) count--;
    return count;
}

/* Returns whether the members have the copies that they need. */
static bool take_copies(launch *l) {
    if (!l->task->target_count || l->members == l->first_with_copies) return true;
    l->copies = tr_take_memory(&kept_copies, all_copy_bytes(l));
    for (int member = l->first_with_copies; l->copies && member < l->members; member++)
        copies_of(l, member)[0] = false;
    return l->copies;
}

/* Returns false if there is no memory even for the caller to run the loop alone. */
static bool gather_members(launch *l, double work) {
    l->copy_bytes = copy_offset(l, l->task->target_count);
    l->first_with_copies = !caller_needs_copies(l->task);
    int wanted = threads_worth_using(l, work);
    l->members = wanted > 1 ? tr_claim_pool(wanted) : 1;
    if (take_copies(l)) return true;
    if (l->members > 1) tr_release_pool();
    l->members = 1;
    return take_copies(l);
}

/* The blocks of a reduction depend on nothing but the code and the iteration count. That is what
 * gives its result the same bits on any number of threads. */
static int64_t reduction_blocks(const tr_task *task, int64_t count) {
    double blocks = task->cost * (double)count / WORK_PER_THREAD;
    if (task->irregular) blocks = TR_MAX(blocks / 4, MIN_IRREGULAR_BLOCKS);
    int64_t power = 1; /* A power of two divides evenly among the usual numbers of cores. */
    while (power < MAX_BLOCKS && (double)(2 * power) <= blocks) power *= 2;
    return power > 2 && !task->irregular && power < MAX_BLOCKS ? power / 2 : power;
}

static int64_t chunks_wanted(const launch *l, double work) {
    if (l->task->reduction_count) return reduction_blocks(l->task, l->count);
    double each = l->members > 1 && !l->task->coarse
                      ? TR_MIN(work / l->members / WORK_PER_CHUNK, CHUNKS_PER_THREAD)
                      : 1;
    each = TR_MAX(each, TR_MIN(work / l->members / LONGEST_CHUNK, 1e9));
    return (int64_t)TR_MAX(each, 1) * l->members;
}

static void cut_into_chunks(launch *l, double work) {
    int64_t chunks = l->task->by_owner ? l->members : chunks_wanted(l, work);
    l->job.chunks = chunks;
    l->chunk_size = l->count;
    if (chunks == 1 || l->task->by_owner) return;
    l->chunk_size = divide_up(divide_up(l->count, chunks), l->task->granule) * l->task->granule;
    l->job.chunks = divide_up(l->count, l->chunk_size);
}

static void run_chunks(launch *l) {
    if (l->members > 1) {
        tr_run_job(&l->job, l->members);
        return;
    }
    for (int64_t chunk = 0; chunk < l->job.chunks; chunk++) run_chunk(&l->job, 0, chunk);
}

/* Out of line, so that a tiny launch does not set up its large frame. */
__attribute__((noinline)) static int run_in_chunks(tr_run *run, tr_task *task, tr_task_code *code,
                                                   const tr_bits *captured, int64_t count,
                                                   tr_bits *totals) {
    tr_bits on_stack[PARTIALS_ON_STACK];
    launch l = {{run_chunk, keep_polling, 0, {run, run->slots}},
                run,
                task,
                code,
                captured,
                count,
                .partials = on_stack};
    if (count <= 0) {
        total_partials(&l, 0, totals);
        return 0;
    }
    double work = expected_work(task, count);
    if (work > LONG_WORK && tr_poll(run)) return 1;
    int64_t start = task->irregular ? tr_nanoseconds() : 0;
    bool has_copies = gather_members(&l, work);
    cut_into_chunks(&l, work);

    int64_t chunks = l.job.chunks, partials = chunks * task->reduction_count;
    if (partials > PARTIALS_ON_STACK) l.partials = malloc((size_t)partials * sizeof(tr_bits));
    if (l.partials && has_copies)
        run_chunks(&l);
    else
        tr_stop_run(run, TR_MEMORY_ERROR, NULL, "out of memory for a loop's partial results");
    if (task->irregular) remember_work(task, count, (double)(tr_nanoseconds() - start) * l.members);

    bool stopped = atomic_load_explicit(&run->stopped, memory_order_relaxed);
    if (!stopped && l.copies) merge_copies(&l);
    if (l.copies) give_back_copies(&l, !stopped);
    if (l.members > 1) tr_release_pool();
    if (!stopped && l.partials) total_partials(&l, chunks, totals);
    if (l.partials != on_stack) free(l.partials);
    return stopped;
}

/* Whether run_in_chunks would make one chunk of it, and need not time it. */
static bool is_tiny(tr_task *task, int64_t count) {
    if (count <= 0 || expected_work(task, count) >= 2 * WORK_PER_THREAD) return false;
    if (caller_needs_copies(task)) return false;
    if (!task->irregular) return true;
    int untimed = atomic_load_explicit(&task->untimed, memory_order_relaxed);
    atomic_store_explicit(&task->untimed, untimed < UNTIMED_LAUNCHES ? untimed + 1 : 0,
                          memory_order_relaxed);
    return untimed < UNTIMED_LAUNCHES && !task->reduction_count;
}

int tr_run_parallel(tr_run *run, int task, tr_task_code *code, const tr_bits *captured,
                    int64_t count, tr_bits *totals) {
    if (!is_tiny(&run->tasks[task], count))
        return run_in_chunks(run, &run->tasks[task], code, captured, count, totals);
    tr_share share;
    share.begin = share.part = 0;
    share.end = count;
    share.parts = 1;
    share.partials = totals;
    for (int k = 0; k < run->tasks[task].target_count; k++)
        share.targets[k] = (char *)(uintptr_t)run->slots[run->tasks[task].targets[k].slot];
    code(run, captured, &share);
    return atomic_load_explicit(&run->stopped, memory_order_relaxed);
}
