/* Follows which of a file's lists, dicts, vectors and structs may be changed in place by code that
 * is not run. The evaluator's values never change, so every name that holds one must be given up. */
#pragma once

#include "front/evaluate.h"
#include "front/skim.h"

typedef struct tr_global {
    tr_value value;
    const char *problem; /* Why the value is not known. */
    const tr_token *statement;
    struct tr_global *earlier; /* What the name was before that statement. */
    const char *name;
    int levels;      /* Of containers in it, down to the deepest that can change. */
    bool is_scanned; /* The functions in its statement are already taken to run. */
} tr_global;

typedef struct {
    tr_names *globals;
    TR_LIST(tr_global *) holders; /* Of something that can change. */
    tr_names awaited;             /* Names that a function uses, whatever they come to mean. */
    tr_token_list pending;        /* Functions that are yet to be scanned. */
    int visits;
} tr_mutations;

/* Each new global must be shown here. */
void tr_follow_global(tr_ctx *cx, tr_mutations *m, tr_global *g);

/* For a statement that only Python can run. It may also call the functions that it names. */
void tr_scan_for_mutations(tr_ctx *cx, tr_mutations *m, const tr_token *start, const tr_token *end);

/* For `name += [...]`, which Python does in place. It comes before the name is defined anew. */
void tr_note_extension(tr_ctx *cx, tr_mutations *m, const tr_token *name);
