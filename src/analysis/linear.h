/* Affine expressions: integers as sums of multiples of other values, and what can be proved of them
 * at compile time. Such sums are taken not to wrap: an index on its way to wrapping is out of range
 * long before. Where a clamp would hide that, the launch must prove TR_NO_WRAP; see claims.h. */
#pragma once

#include "ir/build.h"

enum { TR_MAX_TERMS = 12 };

typedef struct {
    int64_t constant;
    int count; /* Past TR_MAX_TERMS, nothing is known of the value. */
    struct tr_term {
        tr_node *atom;
        int64_t factor;
    } terms[TR_MAX_TERMS];
} tr_linear;

static inline bool tr_is_index_type(tr_type type) { return type == TR_I32 || type == TR_I64; }
static inline bool tr_is_inequality(const tr_node *n) {
    return (tr_is_op(n, TR_LT) || tr_is_op(n, TR_LE) || tr_is_op(n, TR_GT) || tr_is_op(n, TR_GE)) &&
           tr_is_index_type(n->in[0]->type);
}
static inline int tr_greater_side(const tr_node *n) { return n->op == TR_LT || n->op == TR_LE; }
static inline bool tr_is_known(const tr_linear *x) { return x->count <= TR_MAX_TERMS; }
static inline tr_linear tr_linear_constant(int64_t value) { return (tr_linear){value}; }
#define TR_UNKNOWN ((tr_linear){.count = TR_MAX_TERMS + 1})

tr_linear tr_linear_of(tr_node *n);                                /* Always known. */
tr_linear tr_linear_sum(tr_linear x, int64_t factor, tr_linear y); /* x + factor * y */
tr_linear tr_linear_plus(tr_linear x, int64_t constant);
tr_linear tr_linear_difference(tr_node *x, tr_node *y);
int64_t tr_factor_of(const tr_linear *x, const tr_node *atom);

/* Returns the rest: x less `divisor` times the quotient, which has the terms that it divides. */
tr_linear tr_linear_divide(tr_linear x, int64_t divisor, tr_linear *quotient);

/* Whether none of its atoms lies within `scope`. */
bool tr_is_steady(const tr_linear *x, const tr_node *scope);

/* Constants that it never passes, given the loops' bounds; INT64_MAX and -INT64_MAX if none. */
int64_t tr_upper_bound(tr_linear x);
int64_t tr_lower_bound(tr_linear x);
bool tr_is_at_most(tr_linear x, tr_linear y);
bool tr_is_equal(tr_linear x, tr_linear y);

/* The most iterations that a loop can have, or INT64_MAX. */
int64_t tr_most_trips(tr_node *loop);

/* Computes it in `type`, with what changes most often added last. */
tr_node *tr_build_linear(tr_builder *b, tr_linear x, tr_type type);

/* Likewise, but a value that `type` cannot hold becomes the nearest that it can. */
tr_node *tr_build_saturated(tr_builder *b, tr_linear x, tr_type type);

/* The TR_MIN or TR_MAX of two values, which is one of them if that can be proved. */
tr_linear tr_linear_extreme(tr_builder *b, tr_op op, tr_linear x, tr_linear y);

/* The least (TR_MIN) or greatest (TR_MAX) that it is while `scope` runs, in terms of values from
 * outside; `b` is before the scope. It may not be known. */
tr_linear tr_reach(tr_builder *b, tr_op op, tr_linear x, const tr_node *scope);
