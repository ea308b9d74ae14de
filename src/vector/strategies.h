/* The vectoriser's special cases. Each is a row in one of two tables, and is defined in the file
 * that holds its functions. CONTRIBUTING.md says how to add one. */
#pragma once

#include "vector/vectorise.h"

/* A way to load, store or update for all lanes. The test may depend on neither lanes nor masks. An
 * emitter that cannot serve those returns NULL, and the next row that matches takes over. */
typedef struct {
    const char *name;
    bool (*matches)(const tr_vectoriser *v, const tr_node *n);
    double (*cost)(const tr_vectoriser *v, const tr_node *n); /* Of one vector. */
    tr_node *(*emit)(const tr_part *a); /* Gives the value; any node, if there is none. */
    bool is_dense;                      /* A loop is planned as if the lanes lay side by side. */
} tr_access_strategy;

/* When a loop is tested: while planning, before and after the analysis of its lanes; or, if it was
 * planned as a plain loop and keeps that plan's cost, just before it is reshaped or emitted. */
typedef enum { TR_AS_SCALAR, TR_IN_LOCKSTEP, TR_AT_RESHAPING, TR_AT_EMITTING } tr_moment;

typedef struct tr_loop_strategy {
    const char *name;
    tr_moment moment;
    bool (*matches)(const tr_vectoriser *v); /* NULL if it always does. */
    /* Fills in the plan, and returns the whole loop's cost. `best` is the least so far. */
    double (*cost)(tr_vectoriser v, tr_vector_plan *plan, double best);
    void (*reshape)(tr_vectoriser *v); /* Changes scalar code. May be NULL. */
    void (*emit)(tr_vectoriser *v);    /* Makes vector code. NULL if the body stays scalar. */
} tr_loop_strategy;

/* The first row that matches is taken. */
/* clang-format off */
#define TR_ACCESS_STRATEGIES(X)                                                                    \
    X(whole_cells) X(local_array) X(combined) X(bit_table) X(transposed) X(interleaved)            \
    X(register_table) X(repeated) X(folded) X(neighbouring) X(counter) X(packed) X(consecutive) X(gather)    \
    X(scatter)
#define TR_LOOP_STRATEGIES(X)                                                                      \
    X(scanned) X(packets) X(buffered_scatter) X(plain) X(column_tiles) X(stencil_sweep) X(many_rows) X(peeled)             \
    X(sparse_rows) X(deferred_check)
/* clang-format on */

#define TR_DECLARE_ACCESS(name) extern const tr_access_strategy tr_##name;
#define TR_DECLARE_LOOP(name) extern const tr_loop_strategy tr_##name;
TR_ACCESS_STRATEGIES(TR_DECLARE_ACCESS)
TR_LOOP_STRATEGIES(TR_DECLARE_LOOP)

const tr_loop_strategy *tr_find_loop_strategy(const tr_vectoriser *v, tr_moment moment);

/* The plain strategy's functions, and their pieces, on which others build. */
double tr_plan_lockstep(tr_vectoriser v, tr_vector_plan *plan, double best);
void tr_emit_plain(tr_vectoriser *v);
void tr_start_accumulators(const tr_vectoriser *v, tr_builder *b);
void tr_finish_accumulators(const tr_vectoriser *v, tr_builder *b);
tr_builder tr_open_gangs(const tr_vectoriser *v, tr_builder *b, tr_node *begin, tr_node *end);
void tr_emit_gangs(const tr_vectoriser *v, tr_builder b, tr_node *from, tr_node *to, bool masked);
void tr_emit_overlapping_gangs(tr_vectoriser v, tr_builder b);

/* Whether `all` holds, and no check that is tested beforehand can fail. */
tr_node *tr_passes_tests(const tr_vectoriser *v, tr_builder *b, tr_node *trips, tr_node *all);
