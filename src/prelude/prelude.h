/* The part of the library that is written in the kernel language. */
#pragma once

#include "base/names.h"
#include "front/front.h"
#include "ir/build.h"

/* Replaces each f32 operator that maths.py defines by the body of its definition. */
void tr_inline_prelude(tr_ir *ir);

/* A file whose kernels define operators. It is read when first needed. */
typedef struct {
    tr_ctx *cx;
    enum { TR_MATHS_FILE, TR_LIBM_FILE, TR_SOFTWARE_FILE } file;
    tr_type default_float, default_int;
    void (*prepare)(tr_ir *body); /* If not NULL, a pass for each body. */
    tr_file_host *module;
    tr_names bodies;
} tr_library;

const tr_ir *tr_library_body(tr_library *library, const char *name); /* NULL if it has none. */
tr_node *tr_inline_body(tr_builder *b, const tr_ir *body, tr_node *const *operands);
