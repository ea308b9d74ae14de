/* What simt.c, which cuts a loop into regions, shares with simt_values.c, which connects them. */
#pragma once

#include "lower/cuts.h"

typedef struct {
    tr_ir *ir;
    tr_node *blocks;   /* The parallel loop over blocks. */
    tr_node *thread;   /* A FOR that stands for the index of whichever region uses it. */
    tr_node *left_for; /* A thread's variable: 1 + the id of the BLOCK that it has exited, or 0. */
    tr_nodes regions;
} tr_splitter;

/* Whether the value is plainly the same in all threads of a block. It uses the nodes' notes, which
 * must start as NULL. */
bool tr_is_same_in_block(const tr_splitter *s, tr_node *value);

/* A scratch array that a block's threads share. */
const tr_buffer *tr_add_block_array(tr_ir *ir, const char *name, tr_type type, int rank);

/* Brings each value and variable to the regions that use it. */
void tr_connect_regions(const tr_splitter *s);
