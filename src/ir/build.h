/* Making and moving nodes. */
#pragma once

#include "ir/walk.h"

/* A place in a block. */
typedef struct {
    tr_ir *ir;
    tr_block *block;
    tr_node *before; /* NULL: at the end. */
    const tr_span *at;
} tr_builder;

tr_builder tr_before(tr_ir *ir, tr_node *n);
tr_builder tr_after(tr_ir *ir, tr_node *n);
tr_builder tr_at_start(tr_ir *ir, tr_block *block);
tr_builder tr_at_end(tr_ir *ir, tr_block *block);

tr_node *tr_new_node(tr_ir *ir, tr_kind kind, tr_type type, int count, tr_node *const *in);
tr_node *tr_add(tr_builder *b, tr_kind kind, tr_type type, int count, tr_node *const *in);
#define TR_ADD_NODE(b, kind, type, ...)                                                            \
    tr_add(b, kind, type, TR_COUNT(((tr_node *[]){__VA_ARGS__})), (tr_node *[]){__VA_ARGS__})

void tr_unlink(tr_node *n);
void tr_move(tr_builder *b, tr_node *n);

/* Moves `first` and all that follow it in its block. `first` may be NULL. */
void tr_move_rest(tr_builder *b, tr_node *first);

/* Moves the nodes before a loop in its block to the start of its body. */
void tr_sink_into(tr_ir *ir, tr_node *loop);

/* Makes `n` stand for `value`, or for nothing if that is NULL. tr_simplify clears it away. */
void tr_replace(tr_ir *ir, tr_node *n, tr_node *value);
tr_node *tr_original(tr_node *n);

/* Copies a block's nodes. Afterwards each original's `note` is its copy. Operands from outside
 * stay as they are, except that `from` becomes `to`. */
void tr_clone_block(tr_builder *b, const tr_block *block, const tr_node *from, tr_node *to);

tr_node *tr_clone_loop(tr_builder *b, const tr_node *loop); /* A FOR, with its body. */

/* Copies the body of a FOR for each of its first `trips` iterations. */
void tr_clone_iterations(tr_builder *b, const tr_node *loop, int64_t trips);

/* Copies one node without its blocks, and gives it these operands. */
tr_node *tr_clone_node(tr_builder *b, const tr_node *n, int count, tr_node *const *in);

tr_node *tr_const(tr_ir *ir, tr_type type, tr_bits bits);

/* A constant with the type and the lanes of `like`. */
tr_node *tr_number(tr_builder *b, const tr_node *like, double value);
tr_node *tr_splat(tr_builder *b, tr_node *scalar, int lanes);

/* These fold constants and identities, so the result may be an existing node. */
tr_node *tr_operate(tr_builder *b, tr_op op, tr_type type, tr_node *const *in);
tr_node *tr_unary(tr_builder *b, tr_op op, tr_node *x);
tr_node *tr_binary(tr_builder *b, tr_op op, tr_node *x, tr_node *y);
tr_node *tr_with_number(tr_builder *b, tr_op op, tr_node *x, double y);
tr_node *tr_select(tr_builder *b, tr_node *condition, tr_node *x, tr_node *y);
tr_node *tr_cast(tr_builder *b, tr_type type, tr_node *x);
tr_node *tr_bit_cast(tr_builder *b, tr_type type, tr_node *x);
tr_node *tr_as_unsigned(tr_builder *b, tr_node *x);

/* A simpler node with the value of this operation, or NULL. */
tr_node *tr_fold(tr_builder *b, tr_op op, tr_type type, tr_node *const *in);

/* What `old op= value` leaves. The operation is done in the type of `value`. */
tr_node *tr_updated(tr_builder *b, tr_op op, tr_node *old, tr_node *value);

/* Whether a total that started from the identity has changed, so that some term went into it. */
tr_node *tr_is_not_identity(tr_builder *b, tr_reducer reducer, tr_node *total);

/* How many values range(begin, end) has, as an unsigned number of the same width. */
tr_node *tr_trip_count(tr_builder *b, tr_node *begin, tr_node *end);

/* The trip count of a FOR, as an i64. */
tr_node *tr_loop_length(tr_builder *b, const tr_node *loop);
tr_node *tr_index_for(tr_builder *b, const tr_node *loop, tr_node *offset); /* From its start. */

/* Of a loop with all its axes, as an f64, which cannot wrap. Their bounds are known at `b`. */
tr_node *tr_iteration_count(tr_builder *b, const tr_node *loop,
                            tr_node *(*next_axis)(const tr_node *));

tr_node *tr_declare(tr_builder *b, const char *name, tr_type type);
tr_node *tr_variable(tr_builder *b, const char *name, tr_node *initial);
tr_node *tr_get(tr_builder *b, tr_node *var);
tr_node *tr_set(tr_builder *b, tr_node *var, tr_node *value);

/* A LOAD (no value), STORE or ATOMIC at these indices. */
tr_node *tr_access_at(tr_builder *b, tr_kind kind, const tr_buffer *buffer, tr_node *const *indices,
                      tr_node *value);

tr_node *tr_declare_scratch(tr_builder *b, const tr_buffer *buffer, tr_node *const *extents);

/* Each adds a structure, and returns the place inside it; the structure is `.block->owner`. */
tr_builder tr_open_if(tr_builder *b, tr_node *condition);
tr_builder tr_open_else(const tr_builder *then);
tr_builder tr_open_for(tr_builder *b, const char *name, tr_node *begin, tr_node *end,
                       int increment);
tr_builder tr_open(tr_builder *b, tr_kind kind);

/* Opens a loop over the set bits of an integer, lowest first, and gives the bit's number. */
tr_builder tr_open_each_bit(tr_builder *b, tr_node *bits, tr_node **bit);

void tr_exit(tr_builder *b, tr_node *block);
void tr_exit_if(tr_builder *b, tr_node *condition, tr_node *block);

tr_node *tr_share_value(tr_builder *b, tr_share_field field);
void tr_report_at(tr_builder *b, int site, int count, tr_node *const *values);
void tr_fail_if(tr_builder *b, tr_node *condition, tr_status status, const char *text);
