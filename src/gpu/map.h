/* What the files that map a task to threads share. */
#pragma once

#include "analysis/dependence.h"
#include "analysis/variation.h"
#include "gpu/gpu.h"
#include "ir/walk.h"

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

/* Opens a loop over the offsets from `begin` to `end`, `stride` apart, and gives the offset. A thread
 * that fails in it leaves it. */
tr_builder tr_open_offsets(tr_builder *b, tr_node *begin, tr_node *end, tr_node *stride,
                           tr_node **offset);

/* Moves the loop's body to `b`, as the iteration at that offset. */
void tr_place_body(tr_builder *b, tr_node *loop, tr_node *offset);

/* Asks for fewer threads, since each takes so many iterations, a power of two. */
void tr_divide_threads(tr_mapping *m, int items);

/* Has a thread take every `stride`-th iteration of an inner loop, from number `first`, in batches of
 * so many items. The two nodes are i64, or u32 if the loop's variable is no wider. */
void tr_deal_out(tr_ir *ir, tr_node *inner, tr_node *first, tr_node *stride, int items);

/* Starts a variable that the loop reduces into at its identity, and returns its value before. The
 * loop must have just been analysed. */
tr_node *tr_restart_accumulator(tr_ir *ir, tr_node *inner, tr_node *var);

/* Whether the body is fit to be copied a few times. */
bool tr_is_short_and_straight(const tr_node *loop);

/* How many of a loop's independent iterations a thread had best take at once. */
int tr_batch_size(tr_ir *ir, tr_node *loop);

/* Replaces the loop by that many iterations, `gap` apart. Only the first is known to lie below
 * `end`. */
void tr_run_batch(tr_builder *b, tr_node *loop, int items, tr_node *offset, tr_node *gap,
                  tr_node *end);

/* Each maps the task in its own way, if that suits it. */
bool tr_map_to_blocks(tr_mapping *m);
bool tr_map_to_groups(tr_mapping *m);
bool tr_map_to_packs(tr_mapping *m);
