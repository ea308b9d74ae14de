/* The front end: from a kernel's text to typed IR. */
#pragma once

#include "front/host.h"

typedef struct {
    const char *name;
    enum { TR_SCALAR_PARAM, TR_ARRAY_PARAM, TR_TEMPLATE_PARAM } kind;
    tr_type type;  /* TR_VOID: an array of any element type. */
    int rank;      /* -1: of any rank. It counts the axes of an element too. */
    tr_dims shape; /* Of an element, if the annotation states one. */
    tr_boundary boundary;
    const tr_span *at;
    tr_type boxed; /* If not TR_VOID, the kernel sees this 0-D array as a scalar of that type. */
} tr_param;

typedef struct {
    const char *name;
    void *handle;
    const struct tr_ast *def;
    tr_options options;
    int param_count, result_count;
    tr_param *params;
    tr_type *results;
    int param_room, result_room; /* While those two grow. */
    bool returns_tuple;
    bool is_method; /* Its first parameter is `self`. */
    /* A vector, a matrix or a struct is passed and returned as its scalars, in order. */
    bool takes_compounds, returns_compounds;
    const struct tr_schedule *schedule; /* NULL unless a host adds one. */
} tr_declaration;

/* The shape of the elements of an array argument. */
tr_dims tr_element_shape(const tr_param *param, const tr_arg *arg);

/* Parses a kernel and reads its annotations. The default types in `options` must be set. */
tr_declaration *tr_declare_kernel(tr_ctx *cx, tr_host *host, void *kernel,
                                  const tr_options *options);

/* How a host such as XLA runs a kernel, whatever the options say. */
typedef struct {
    tr_arch arch;
    tr_blob boxed; /* By parameter: whether it is a scalar that comes in the device's memory. */
} tr_retargeting;

const tr_declaration *tr_retarget(tr_ctx *cx, const tr_declaration *kernel,
                                  const tr_retargeting *target);

/* A captured number that each launch passes; see hidden_arguments.c. */
typedef struct {
    tr_literal literal; /* Its value when the kernel was compiled. */
    void *handle;
    tr_node *param; /* NULL if only the host uses it. */
} tr_hidden;

typedef enum {
    TR_FOLDED,
    TR_NOT_FOLDED, /* The result is too large, or depends on the width of a type. */
    TR_DIVIDES_BY_ZERO,
    TR_NEEDS_INTEGERS,
    TR_SHIFTS_BACKWARDS,
} tr_folding;

/* Applies an operator to numbers, as to constants in a kernel. `y` is `x` if there is only one. */
tr_folding tr_fold_numbers(tr_op op, const tr_value *x, const tr_value *y, tr_value *out);

/* `x.grad` or `x.dual` of an array parameter. A launch passes it as it does a captured field. */
typedef struct {
    int field, param; /* Its place in the binding's `fields`, where it has no handle. */
    const char *name;
} tr_param_member;

/* What one instance of a kernel is compiled for, and what it turned out to capture. */
typedef struct {
    const tr_arg *args;        /* By parameter. Only the arrays' types and ranks matter. */
    const tr_value *templates; /* By parameter. */
    tr_type index_type;        /* Becomes TR_I64 if a captured field needs that. */
    TR_LIST(void *) fields;    /* Their buffers follow those of the parameters, in this order. */
    const tr_declaration *kernel;
    TR_LIST(tr_param_member) members;
    TR_LIST(tr_hidden *) hidden;
} tr_binding;

tr_ir *tr_translate_kernel(tr_ctx *cx, tr_host *host, const tr_declaration *kernel,
                           tr_binding *binding);

/* The feature of Taichi that a name such as "ti.aot" is part of, if treadle lacks it; else NULL. */
const char *tr_unsupported_feature(const char *name);

/* A host for the text of a Python file. It lives in the arena. Threads can share it if each uses
 * its own copy of `host`. */
typedef struct {
    tr_host host;
    TR_LIST(const char *) kernels;
} tr_file_host;

/* What the file's ti.init says of the meaning of kernels is written into `options`. */
tr_file_host *tr_read_module(tr_ctx *cx, const char *path, const char *text, tr_options *options);

bool tr_find_global(const tr_file_host *module, const char *name, tr_value *out);
void tr_suggest_globals(const tr_file_host *module, tr_speller *speller);

/* The handle of a kernel in such a file. */
void *tr_find_kernel(tr_ctx *cx, tr_file_host *module, const char *name);

/* The setting of check_out_of_bound with this name, if there is one. */
bool tr_find_bounds(const char *name, tr_bounds *out);
