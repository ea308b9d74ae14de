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

tr_builtin_code tr_call_operator;
tr_builtin_code tr_call_random, tr_call_randn;

/* Searches that table, and then the table of operators. */
bool tr_find_code(const char *name, tr_builtin *out);

static inline const char *tr_after_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}
