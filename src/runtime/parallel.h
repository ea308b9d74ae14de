/* Runs one parallel loop: decides how many threads it is worth, cuts it into chunks, and gathers
 * its reductions and private copies. */
#pragma once

#include "runtime/copies.h"
#include "runtime/launch.h"

enum {
    TR_MAX_REDUCTIONS = 1024,      /* Per loop. Any further ones are atomic updates. */
    TR_MAX_TARGETS = 8,            /* Arrays with private copies, per loop. */
    TR_MAX_COPY_BYTES = 8 << 20,   /* A larger array gets copies only where atomics cost more. */
    TR_MAX_COPIES_BYTES = 64 << 20 /* All copies together, unless they are of larger arrays. */
};

/* On a GPU the copies are in a block's shared memory, of which any kernel may have 48 KB. */
enum { TR_MAX_BLOCK_COPIES = 4, TR_MAX_BLOCK_COPY_BYTES = 8 << 10 };

/* export/tables.c prints each field that the compiler sets. */
typedef struct tr_task {
    double cost;     /* Estimated nanoseconds per iteration. */
    bool irregular;  /* The cost depends on the data, so launches are timed instead. */
    int granule;     /* Chunks start at multiples of this, so that vectors are full. */
    int max_threads; /* 0: no limit of its own. */
    bool coarse;     /* It runs best in one chunk for each thread. */
    bool by_owner;   /* Each thread runs all iterations, and keeps the updates in its own range. */
    int reduction_count, target_count;
    tr_reduction *reductions;
    tr_target targets[TR_MAX_TARGETS];
    /* On a GPU. */
    int block_size;
    bool block_is_fixed;    /* Occupancy has no say in it. */
    _Atomic float measured; /* Nanoseconds per iteration in recent launches; 0 before the first. */
    atomic_int untimed;     /* Launches since the last that was timed. */
} tr_task;

/* One call of a task's code. */
typedef struct tr_share {
    int64_t begin, end;
    int64_t part, parts; /* By owner: the range to keep. Otherwise the thread, and how many. */
    tr_bits *partials;   /* One per reduction, as an element in memory. */
    char *targets[TR_MAX_TARGETS];
} tr_share;

int tr_run_parallel(tr_run *run, int task, tr_task_code *code, const tr_bits *captured,
                    int64_t count, tr_bits *totals);
