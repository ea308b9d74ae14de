/* Launches a kernel that was compiled ahead of time. It has a fixed list of variants, from the one
 * that assumes most to one that assumes nothing, and a launch runs the first that fits. */
#pragma once

#include "runtime/layout.h"
#include "runtime/long_loop.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

typedef enum {
    TR_LIKELY, /* As TR_USUAL, and the arrays have the sizes that the kernel seems to expect. */
    TR_USUAL,  /* As TR_STRIDED, and the arrays are in C order, and the assumed claims hold. */
    /* As TR_ALIASED, and no written array overlaps any; nor is any `wide`, unless the indices are. */
    TR_STRIDED,
    /* The arrays are aligned, a written one overlaps only as the very same view, and the claims
     * hold that let loops be parallel. */
    TR_ALIASED,
    TR_GENERAL,
    TR_ASSUMPTIONS
} tr_assumption;

typedef struct {
    void (*entry)(tr_run *run);
    const tr_site *sites;
    tr_task *tasks;
    const tr_scratch_plan *scratch; /* Or NULL. */
} tr_exported_variant;

typedef struct {
    const char *name;
    int slot;
} tr_exported_param;

/* What the likely variant takes an array's layout to have, where that is not 0. */
typedef struct {
    uint8_t members;
    uint8_t word_pages; /* Fewer will do. */
} tr_guess;

typedef struct tr_exported {
    const char *name;
    const char *isa; /* That the processor must have, or NULL. */
    int param_count, array_count, slot_count;
    int key_slot; /* For the key of its random numbers, or -1. */
    const tr_exported_param *params;
    const tr_buffer_use *arrays;
    tr_proof proof;
    const uint8_t *assumed; /* By claim: how many variants, from the first, rely on it. */
    const uint8_t
        *copied; /* NULL, or by array: whether the usual variant needs it not `oversized`. */
    const tr_guess *guesses; /* NULL, or by array. */
    tr_exported_variant variants[TR_ASSUMPTIONS];
    const tr_long_loop *long_loops;
    bool has_wide_indices;
    bool is_derivative;              /* It is right only if no written array overlaps another. */
    const struct tr_exported *large; /* The same kernel with them, unless that does not compile. */
} tr_exported;

/* Each argument has its parameter's type and rank. `error` may be NULL. */
tr_status tr_run_exported(const tr_exported *kernel, const tr_arg *args, tr_bits *results,
                          void *stream, tr_error *error);
