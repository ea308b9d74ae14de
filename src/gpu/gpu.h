/* The GPU back end: from outlined IR to a list of launches, each of which becomes one CUDA kernel.
 * A launch is a TASK at the top level, with the index of its task, or -1 if one thread runs it. */
#pragma once

#include "analysis/known.h"
#include "ir/build.h"

enum { TR_USUAL_BLOCK = 256 };

void tr_give_regions_to_threads(tr_ir *ir); /* Of the loops that use ti.simt. */
void tr_tabulate_gathers(tr_ir *ir);        /* Before scratch is placed. */

/* The passes after outlining, in order. */
void tr_map_to_threads(tr_ir *ir);
void tr_split_into_launches(tr_ir *ir);
void tr_contain_failures(tr_ir *ir); /* The last pass: simplifying would undo it. */

/* Combines the values of all the threads of a block, and gives each the result. */
tr_node *tr_reduce_in_tree(tr_builder *b, tr_op op, tr_node *part, int threads);

/* For a callback, these two stand in for the first two. */
void tr_make_callback(tr_ir *ir);
void tr_make_one_launch(tr_ir *ir);
