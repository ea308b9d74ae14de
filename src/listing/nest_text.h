/* The stage "nests": a kernel's loops as its schedule leaves them, for people to read. */
#pragma once

#include "schedule/rewrite.h"

/* Takes a variant's IR before any pass, and leaves it fit for nothing else. It fails as compiling
 * would if the schedule is illegal. */
const char *tr_print_nests(tr_ir *ir);

/* ---- nest_forms.c ---- */

/* Rewrites the IR into the forms that read best, which no longer verify. An IOTA then stands for
 * the lanes' numbers, with their count as its operand, and is the last term of any sum. */
void tr_make_readable(tr_ir *ir);

/* ---- nest_values.c ---- */

typedef struct {
    int uses;
    bool is_named;  /* It has a line of its own, and is not written out where it is used. */
    tr_node *lanes; /* Their count, if it is a vector. */
    int size, depth;
    int position, end; /* In program order; `end` is past the nodes inside it. */
    int needed_until;  /* The position at which it is last written out. */
    const char *name;
} tr_shown;

/* By id. A node with no uses, unless it is a statement, is not shown. */
tr_shown *tr_choose_named_values(tr_ir *ir);

static inline bool tr_is_statement(const tr_node *n) {
    return !tr_has(n, TR_PURE) && n->kind != TR_LOAD && n->kind != TR_GET && n->kind != TR_COPY;
}
