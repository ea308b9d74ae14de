/* What the files of this folder share. The primal is the kernel that is being differentiated. */
#pragma once

#include "autodiff/autodiff.h"

/* What activity.c finds of a value, a variable or an array. */
enum {
    TR_VARIED = 1,     /* It depends on an array or a scalar that has a partner. */
    TR_USEFUL = 2,     /* An array that has a partner depends on it. */
    TR_TANGENTIAL = 4, /* It is in a rule, and depends on one of that rule's tangents. */
    TR_DISGUISED = 8,  /* It is an integer made from the bits of a varied float. */
    TR_ACTIVE = TR_VARIED | TR_USEFUL,
};

typedef struct {
    const tr_buffer *partner;  /* Of an argument, or of a working copy of one. */
    const tr_buffer *argument; /* Of a working copy: what it stands for. */
    bool is_versioned;         /* Its contents are kept and restored as a variable's are. */
    tr_reducer extreme; /* If all its writes are one kind of min or max, and precede its loads. */
    uint8_t activity;
    tr_node *declaration;
    tr_nodes writes;
} tr_array_facts;

typedef struct {
    uint8_t activity;
    bool is_needed;    /* A LOAD that the adjoint repeats. */
    bool is_last;      /* A LOAD whose element is never written afterwards, */
    bool is_first;     /* or never before. */
    bool is_inert;     /* A statement that has no adjoint. */
    bool saves_state;  /* A loop whose adjoint needs the values that it carries. */
    bool is_any_order; /* A serial loop whose adjoint touches memory alike in either direction. */
    bool is_total;     /* A VAR that inner blocks only add to. */
    bool is_flag;      /* A VAR that tells whether an exit was taken. */
    int position;      /* In the text. */
} tr_node_facts;

typedef struct {
    tr_ir *ir;
    tr_derivation *request;
    TR_LIST(tr_array_facts *) arrays; /* By buffer. */
    TR_LIST(tr_node_facts *) nodes;   /* By id. */
} tr_differentiator;

/* ---- activity.c ---- */
tr_array_facts *tr_about_array(tr_differentiator *d, const tr_buffer *buffer);
tr_node_facts *tr_about(tr_differentiator *d, const tr_node *n);
void tr_find_activity(tr_differentiator *d);

/* Of an access, these ask about its array; of an assignment, about its variable. */
bool tr_is_active(tr_differentiator *d, const tr_node *n);
bool tr_takes_slope_from(tr_differentiator *d, const tr_node *n, int operand); /* An active one. */

bool tr_has_adjoint(tr_differentiator *d, const tr_node *statement);

/* ---- slopes.c ---- */
static inline bool tr_is_float_zero(const tr_node *n) {
    return n->kind == TR_CONST && tr_is_float(n->type) && !tr_bits_float(n->bits);
}

bool tr_has_slope(const tr_node *op);

/* The condition on which the operator gives this operand as it is; NULL if it does not choose. */
tr_node *tr_is_chosen(tr_builder *b, tr_node *op, int operand);

/* `factor` times the operator's partial derivative with respect to one operand. */
tr_node *tr_times_slope(tr_builder *b, tr_node *op, int operand, tr_node *factor);

/* `product`, but zero where it is NaN and `factor`, one of its factors, is zero. */
tr_node *tr_keep_zero(tr_builder *b, tr_node *product, tr_node *factor);

/* The reverse of that: gives the product, and sets `*factor`. Any other node is given back. */
tr_node *tr_product_that_keeps_zero(tr_node *n, tr_node **factor);

/* ---- assumptions.c ---- */

/* Whether it follows from the launch's extents and integer arguments alone. */
bool tr_is_given(const tr_ir *ir, tr_node *n);

/* Whether the launch in hand shows that the condition fails. The derivative then rests on that. */
bool tr_is_ruled_out(tr_differentiator *d, const tr_condition *condition);

/* Of a loop with given bounds, for choices of speed only. It is negative if there is no telling. */
int64_t tr_likely_trips(const tr_differentiator *d, const tr_node *loop);

/* An extent that no count of the loop's iterations exceeds, made of given values; or NULL. */
tr_node *tr_limit_on_trips(tr_builder *b, const tr_node *loop);

/* ---- buffers.c ---- */
tr_buffer *tr_add_partner(tr_ir *ir, const tr_buffer *of, const char *suffix);

/* Declares an array of that type, lifetime and kind, with these extents. */
tr_buffer *tr_declare_like(tr_builder *b, const tr_buffer *like, const char *suffix,
                           tr_node *const *extents);

/* Opens loops over all elements, which are parallel unless they are in another loop. */
tr_builder tr_open_elements(tr_builder *b, const tr_buffer *array, tr_node **indices);
void tr_copy_array(tr_builder *b, const tr_buffer *to, const tr_buffer *from);
bool tr_is_copying(const tr_node *loop); /* Whether it is one of those loops. */
void tr_add_to_element(tr_builder *b, const tr_buffer *array, tr_node *const *indices,
                       tr_node *term);

/* ---- marks.c ---- */

/* Puts a mark after each wanted value, or at the start for a parameter, and makes its users use that. */
void tr_mark_values(tr_ir *ir, tr_mark mark, bool (*is_wanted)(void *, const tr_node *),
                    void *state);

static inline bool tr_is_mark(const tr_node *n, tr_mark mark) {
    return n->kind == TR_MARK && n->mark.is == mark;
}

/* One that the next derivative must not see. */
static inline bool tr_is_passing_mark(const tr_node *n) {
    return tr_is_mark(n, TR_HELD) || tr_is_mark(n, TR_SEEDED);
}

/* ---- Reverse mode also needs these forms. ---- */

/* sums.c */
void tr_recognise_sums(tr_differentiator *d);

/* exits.c. Afterwards each BLOCK holds one loop, whose last statement may leave it. The node after
 * the BLOCK gives the number of iterations that were begun. */
void tr_remove_exits(tr_differentiator *d);

/* The loop's BLOCK, if it has one, or else the loop. */
static inline tr_node *tr_loop_statement(tr_node *loop) {
    return tr_parent(loop) && tr_parent(loop)->kind == TR_BLOCK ? tr_parent(loop) : loop;
}

/* promote.c */
void tr_promote_elements(tr_differentiator *d);

/* ---- overwritten.c ---- */

void tr_note_positions(tr_differentiator *d); /* And each array's declaration and writes. */

/* Whether `second` may reach an element some time after `first` has. It needs those, and layouts. */
bool tr_may_follow(tr_differentiator *d, const tr_node *first, const tr_node *second);
bool tr_are_in_other_slices(tr_differentiator *d, const tr_node *a, const tr_node *b);

/* Fills in all the facts on the order of accesses. */
void tr_study_accesses(tr_differentiator *d);

/* Each moves an array's accesses to a scratch array: in the whole kernel, or in one loop. */
void tr_work_on_copy(tr_differentiator *d, const tr_buffer *argument);
void tr_version_in_loop(tr_differentiator *d, const tr_buffer *array, tr_node *loop);

/* ---- forward.c and reverse.c ---- */
void tr_add_tangents(tr_differentiator *d);
void tr_make_adjoint(tr_differentiator *d);

/* ---- scatters.c: for the finished adjoint ---- */
void tr_gather_scatters(tr_differentiator *d);

/* ---- prune.c: removes all that no write to an argument needs ---- */
void tr_prune(tr_ir *ir, tr_block *body, const uint8_t *promises); /* Those may be NULL. */
