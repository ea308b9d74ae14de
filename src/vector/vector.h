/* The vectoriser. Of the instruction set, it knows only what the cost model does. */
#pragma once

#include "loops/loops.h"

/* Comes before the schedule is chosen. */
void tr_find_counters(tr_ir *ir);

/* The passes that follow the schedule in each loop. */
void tr_prepare_vector_loops(tr_ir *ir, const tr_machine *machine);
void tr_keep_scratch_in_registers(tr_ir *ir);
void tr_vectorise(tr_ir *ir, const tr_machine *machine);
