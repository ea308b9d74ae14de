/* The automatic scheduler. It writes the steps that a user could have written, for the nests that
 * the user's schedule leaves alone. */
#pragma once

#include "loops/loops.h"

/* The pass: the user's steps, then the automatic ones, which it leaves in ir->automatic_steps. */
void tr_schedule_kernel(tr_ir *ir, const tr_machine *machine);

/* Whole schedules to try on IR that is ready for that pass, with a blank line between them. Each
 * starts with the user's steps and is legal. The first gives what the pass does by itself. */
const char *tr_list_schedules(const tr_ir *ir, const tr_machine *machine);
