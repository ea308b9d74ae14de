/* What the printer's own files share. */
#pragma once

#include "emit/emit.h"

typedef struct tr_printed_node {
    tr_expression value; /* For a BLOCK, its label once a goto needs one. */
    int position, end;   /* In program order: of itself, and just past all that is inside it. */
    int uses, index_uses;
    int last_use;    /* The position by which all its users have been evaluated. */
    int depth;       /* How many expressions it is inside. */
    bool pinned;     /* Some user needs it to be a name. */
    bool captured;   /* A task needs it to be a name of its own. */
    bool folded;     /* Its expression is printed where it is used. */
    bool undeclared; /* A VAR whose first assignment will declare it. */
} tr_printed_node;

typedef struct tr_printed_function {
    tr_text text;
    tr_body body;
    const tr_node *loop; /* The one that `break` would leave, if the printer opened it. */
    TR_LIST(int) scopes; /* For each open brace, how many locals there were before it. */
} tr_printed_function;

static inline tr_printed_node *tr_printed(const tr_printer *p, const tr_node *n) {
    return &p->nodes[n->id];
}

/* ---- folding.c ---- */
void tr_plan_folding(tr_printer *p);
bool tr_is_offset_index(const tr_printer *p, const tr_node *n);

/* ---- expression.c ---- */
tr_expression tr_expression_of(tr_printer *p, const tr_node *n);
const char *tr_bound_within(tr_printer *p, const tr_node *n, tr_binding_power loosest);
extern const tr_syntax tr_c_syntax;
const char *tr_float_digits(tr_ctx *cx, tr_type type, tr_bits bits); /* Of a finite one. */

/* ---- memory.c ---- */
const char *tr_input_name(tr_printer *p, const tr_node *param_or_extent);
tr_expression tr_load_expression(tr_printer *p, const tr_node *load);
void tr_print_store(tr_printer *p, const tr_node *store);

/* ---- names.c ---- */

/* Like tr_new_name, but the name stays taken until the next kernel. */
const char *tr_lasting_name(tr_printer *p, const char *wanted);
