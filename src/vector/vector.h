/* The vectoriser. Of the instruction set, it knows only what the cost model does. */
#pragma once

#include "loops/loops.h"

/* Gives loops their plans, and each task its cost. */
void tr_choose_vector_loops(tr_ir *ir, const tr_machine *machine);
bool tr_runs_in_lockstep(const tr_node *loop);

/* Gives arrays that are updated cell by cell one private copy between them. */
void tr_interleave_copies(tr_ir *ir);

/* These come before the plans are made. The second brings the checks of neighbouring indices
 * forward, so that they come before the first load. */
void tr_find_counters(tr_ir *ir);
void tr_check_neighbours_together(tr_ir *ir);

/* The passes that follow the plan of each loop. */
void tr_prepare_vector_loops(tr_ir *ir, const tr_machine *machine);
void tr_keep_scratch_in_registers(tr_ir *ir);
void tr_vectorise(tr_ir *ir, const tr_machine *machine);
