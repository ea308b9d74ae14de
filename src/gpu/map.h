/* What the files that map a task to threads share. */
#pragma once

#include "analysis/dependence.h"
#include "analysis/variation.h"
#include "gpu/gpu.h"

typedef struct {
    tr_ir *ir;
    tr_node *task_node, *loop; /* The loop over all the task's iterations. */
    tr_task *task;
    tr_builder b;    /* Before the loop. */
    tr_node *thread; /* Within its block, as an i64. */
} tr_mapping;

/* Opens the loop that deals out the offsets below `end`. On each turn the blocks take a `tile` of
 * them each, and this thread starts at `within` its block's. */
tr_builder tr_open_turns(tr_mapping *m, tr_node *tile, tr_node *within, tr_node *end,
                         tr_node **offset);

/* Opens a loop over the offsets from `begin` to `end`, `step` apart, and gives the offset. A thread
 * that fails in it leaves it. */
tr_builder tr_open_offsets(tr_builder *b, tr_node *begin, tr_node *end, tr_node *step,
                           tr_node **offset);

/* The loop's own index at an offset. */
tr_node *tr_index_for(tr_builder *b, const tr_node *loop, tr_node *offset);

/* Moves the loop's body to `b`, as the iteration at that offset. */
void tr_place_body(tr_mapping *m, tr_builder *b, tr_node *offset);

/* Has a thread take every `step`-th iteration of an inner loop, from number `first`. Both are i64. */
void tr_deal_out(tr_ir *ir, tr_node *inner, tr_node *first, tr_node *step);

/* Starts a variable that the loop reduces into at its identity, and returns its value before. The
 * loop must have just been analysed. */
tr_node *tr_restart_accumulator(tr_ir *ir, tr_node *inner, tr_node *var);

/* Each maps the task in its own way, if that suits it. */
bool tr_map_to_blocks(tr_mapping *m);
bool tr_map_to_groups(tr_mapping *m);
bool tr_map_to_packs(tr_mapping *m);
