/* The memory of a kernel's scratch arrays, which a launch sizes from its arguments. */
#pragma once

#include "runtime/launch.h"
#include "runtime/proof.h"

typedef struct {
    const char *name;
    int slot, rank, element_bytes;
    int sharers;             /* If not 0, its first axis has an entry for each so many threads. */
    bool may_be_large;       /* Its indices have 64 bits. */
    int bounds[TR_MAX_RANK]; /* The operations of the plan's proof that bound its extents. */
} tr_scratch_array;

typedef struct {
    tr_proof proof;
    const tr_scratch_array *arrays;
    int count;
    int first_slot, slot_count; /* The arguments fill those below the first. */
} tr_scratch_plan;

/* Describes the arrays in `slots`, as if their memory started at address 0. */
tr_status tr_lay_out_scratch(const tr_scratch_plan *plan, tr_bits *slots, int threads,
                             size_t *bytes, tr_error *error);
void tr_move_scratch(const tr_scratch_plan *plan, tr_bits *slots, uint64_t address);

enum { TR_LINE_PAIR = 128 }; /* The hardware fetches cache lines in pairs. */

typedef struct {
    size_t size;
    _Alignas(TR_LINE_PAIR) char bytes[];
} tr_memory;
typedef tr_memory *_Atomic tr_kept_memory;

/* Takes the block that an earlier launch kept, or a new one; NULL if none can be had. */
tr_memory *tr_take_memory(tr_kept_memory *kept, size_t size);
void tr_keep_memory(tr_kept_memory *kept, tr_memory *block);

/* Runs a kernel on the CPU, with its scratch arrays in the slots after its arguments. */
void tr_run_with_scratch(const tr_scratch_plan *plan, void (*entry)(tr_run *run), tr_run *run);
