/* prelude.c: inline the functions of maths.py, so that they are vectorised with their callers.
 *     y = exp(x)    =>    a reduction of x, a polynomial and a scaling, all as plain operators */
#include "prelude/prelude.h"

static const unsigned char maths_text[] = {
#include "prelude/maths.py.inc"
};
static const unsigned char libm_text[] = {
#include "prelude/libm.py.inc"
};
static const unsigned char software_text[] = {
#include "prelude/software.py.inc"
};

static const struct {
    const char *path;
    const unsigned char *text;
} files[] = {{"maths.py", maths_text}, {"libm.py", libm_text}, {"software.py", software_text}};

/* LLVM's time grows as the square of a loop's branches, so further calls go to the library. */
enum { MOST_INLINED_BRANCHES = 128 };

const tr_ir *tr_library_body(tr_library *l, const char *name) {
    tr_options options = {.default_float = l->default_float, .default_int = l->default_int};
    if (!l->module)
        l->module =
            tr_read_module(l->cx, files[l->file].path, (const char *)files[l->file].text, &options);
    tr_ir *body = tr_find_name(&l->bodies, name);
    for (int i = 0; !body && i < l->module->kernels.count; i++) {
        if (strcmp(l->module->kernels.items[i], name) != 0) continue;
        void *handle = tr_find_kernel(l->cx, l->module, name);
        const tr_declaration *kernel = tr_declare_kernel(l->cx, &l->module->host, handle, &options);
        body = tr_translate_kernel(l->cx, &l->module->host, kernel,
                                   &(tr_binding){.index_type = TR_I32});
        tr_simplify(body);
        if (l->prepare) l->prepare(body);
        tr_set_name(l->cx, &l->bodies, name, body);
    }
    return body;
}

/* The copies get the caller's place in the source, and no number or constant of the body's own. */
tr_node *tr_inline_body(tr_builder *b, const tr_ir *body, tr_node *const *operands) {
    tr_builder inside = tr_open(b, TR_BLOCK);
    tr_clone_block(&inside, &body->body, NULL, NULL);
    TR_EACH_INSIDE (n, inside.block) {
        n->at = b->at;
        if (tr_has(n, TR_REPEATS)) n->loop.id = 0;
        for (int i = 0; i < n->count; i++) {
            const tr_node *x = n->in[i];
            if (x->kind == TR_PARAM) n->in[i] = operands[x->param.slot];
            if (x->kind == TR_CONST) n->in[i] = tr_const(b->ir, x->type, x->bits);
        }
    }
    tr_node *result = inside.block->last;
    tr_unlink(result);
    tr_move_rest(b, inside.block->first);
    tr_unlink(inside.block->owner);
    return result->in[0];
}

void tr_inline_prelude(tr_ir *ir) {
    tr_library maths = {ir->cx, TR_MATHS_FILE, TR_F32, TR_I32};
    int *branches =
        TR_NEW(ir->cx, int, ir->node_count + 1); /* By the id of the loop around, + 1. */
    TR_EACH_INSIDE (n, &ir->body) {
        bool is_call = n->kind == TR_OP && n->type == TR_F32 && tr_calls_library(n->op);
        const tr_ir *body = is_call ? tr_library_body(&maths, tr_ops[n->op].name) : NULL;
        if (!body) continue;
        const tr_node *loop = tr_loop_around(n);
        if (tr_contains(&body->body, TR_IF) &&
            ++branches[loop ? loop->id + 1 : 0] > MOST_INLINED_BRANCHES)
            continue;
        tr_builder b = tr_before(ir, n);
        tr_replace(ir, n, tr_inline_body(&b, body, n->in));
    }
}
