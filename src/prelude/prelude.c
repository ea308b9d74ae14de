/* prelude.c: inline the functions of maths.py, so that they are vectorised with their callers.
 *     y = exp(x)    =>    a reduction of x, a polynomial and a scaling, all as plain operators */
#include "prelude/prelude.h"

#include "front/front.h"
#include "ir/build.h"

static const unsigned char maths_text[] = {
#include "prelude/maths.py.inc"
};

/* LLVM's time grows as the square of a loop's branches, so further calls go to the library. */
enum { MOST_INLINED_BRANCHES = 128 };

typedef struct {
    tr_ctx *cx;
    tr_file_host *module;
    tr_ir *bodies[TR_OP_COUNT];
} library;

static const tr_ir *body_of(library *l, const tr_node *call) {
    tr_op op = call->op;
    if (call->kind != TR_OP || call->type != TR_F32 || !tr_calls_library(op)) return NULL;
    tr_options options = {.default_float = TR_F32, .default_int = TR_I32};
    if (!l->module)
        l->module = tr_read_module(l->cx, "maths.py", (const char *)maths_text, &options);
    for (int i = 0; !l->bodies[op] && i < l->module->kernels.count; i++) {
        if (strcmp(l->module->kernels.items[i], tr_ops[op].name) != 0) continue;
        void *handle = tr_find_kernel(l->cx, l->module, tr_ops[op].name);
        const tr_declaration *kernel = tr_declare_kernel(l->cx, &l->module->host, handle, &options);
        l->bodies[op] = tr_translate_kernel(l->cx, &l->module->host, kernel,
                                            &(tr_binding){.index_type = TR_I32});
        tr_simplify(l->bodies[op]);
    }
    return l->bodies[op];
}

void tr_inline_prelude(tr_ir *ir) {
    library l = {.cx = ir->cx};
    int *branches =
        TR_NEW(ir->cx, int, ir->node_count + 1); /* By the id of the loop around, + 1. */
    TR_EACH_INSIDE (n, &ir->body) {
        const tr_ir *body = body_of(&l, n);
        if (!body) continue;
        const tr_node *loop = tr_loop_around(n);
        if (tr_contains(&body->body, TR_IF) &&
            ++branches[loop ? loop->id + 1 : 0] > MOST_INLINED_BRANCHES)
            continue;
        tr_builder b = tr_before(ir, n);
        tr_clone_block(&b, &body->body, body->params.items[0], n->in[0]);
        tr_node *result = n->previous;
        tr_unlink(result);
        tr_replace(ir, n, result->in[0]);
    }
}
