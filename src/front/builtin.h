/* The table of the compiler's own functions, which builtin.c fills and builtin_names.c searches. */
#pragma once

#include "front/evaluate.h"

typedef tr_value tr_builtin_code(tr_evaluator *ev, tr_op op, tr_arguments *args);

typedef struct {
    const char *name;
    tr_builtin_code *code; /* NULL for what cannot be called in a kernel. */
    tr_op op;
    int plain_count; /* If set, Python's function has forms with keywords or more arguments. */
} tr_builtin;

extern const tr_builtin tr_builtins[]; /* The last has no name. */

tr_builtin_code tr_call_operator, tr_call_isinstance;
tr_builtin_code tr_call_random, tr_call_randn, tr_call_scratch, tr_call_stop_grad;

tr_builtin_code tr_call_ref;

/* ---- simt.c ---- */
tr_builtin_code tr_call_shared_array, tr_call_block_sync, tr_call_warp_sync, tr_call_grid_fence,
    tr_call_thread_idx, tr_call_block_idx, tr_call_block_dim;

/* ---- sparse.c ---- */
tr_builtin_code tr_call_is_active, tr_call_activate, tr_call_deactivate, tr_call_length,
    tr_call_append, tr_call_rescale_index;

/* ---- compound.c ---- */
tr_builtin_code tr_call_matrix, tr_call_vector_type, tr_call_matrix_type, tr_call_struct,
    tr_call_struct_type;
tr_value tr_construct(tr_evaluator *ev, const tr_value *type, tr_arguments *args);

/* ---- builtin_arguments.c ---- */

/* Takes a keyword argument out of the list. */
tr_value tr_take_keyword(tr_arguments *args, const char *name, tr_value otherwise);

/* Returns the arguments, once the keywords that are wanted have been taken out. */
const tr_value *tr_positional(tr_evaluator *ev, const tr_arguments *args, int least, int most);

/* Returns one value for each of `names`, which ends with NULL. Those not given are None. */
const tr_value *tr_named(tr_evaluator *ev, tr_arguments *args, int least, const char *const *names);
tr_type tr_needed_type(tr_evaluator *ev, tr_value v);
int tr_needed_count(tr_evaluator *ev, const char *name, tr_value v, int least, int most);

/* ---- builtin_names.c ---- */

/* Searches that table, and then the table of operators. */
bool tr_find_code(const char *name, tr_builtin *out);

static inline const char *tr_after_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}
