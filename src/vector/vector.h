/* The vectoriser. Of the instruction set, it knows only what the cost model does. */
#pragma once

#include "loops/loops.h"

typedef enum {
    TR_MASKED_TAIL, /* A second copy of the body does the last, partial step. */
    TR_SCALAR_TAIL,
    TR_OVERLAPPING_TAIL, /* The last step ends at the end, and ignores the lanes already done. */
    TR_ALL_MASKED,       /* One masked copy serves for every step. */
} tr_tail;

typedef struct tr_vector_plan {
    int lanes, parts;
    tr_tail tail;
    bool swept, scanned, staged;
} tr_vector_plan;

/* Gives loops their plans, and each task its cost. */
void tr_choose_vector_loops(tr_ir *ir, const tr_machine *machine);
bool tr_runs_in_lockstep(const tr_node *loop);

/* Comes before the plans are made. */
void tr_find_counters(tr_ir *ir);

/* The passes that follow the plan of each loop. */
void tr_prepare_vector_loops(tr_ir *ir, const tr_machine *machine);
void tr_keep_scratch_in_registers(tr_ir *ir);
void tr_vectorise(tr_ir *ir, const tr_machine *machine);
