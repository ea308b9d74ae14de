/* Library calls, inlined: replace each operator that the adapter lacks by its text in the prelude.
 *     atan2(y, x)    =>    a ratio, a polynomial and some selects
 *     x + y, in f64  =>    integer operators on their bits, if the adapter has no f64
 * WGSL's own sine and the like may be right to only 11 bits, and have no f64 forms. */
#include "shader/shader.h"

#include "lower/lower.h"
#include "prelude/prelude.h"

typedef struct {
    tr_ir *ir;
    tr_library single, twice, software; /* The first two are libm.py, for f32 and for f64. */
} emulator;

/* Software serves the compiler's own few f64 values. A whole kernel in it would be too slow. */
void tr_refuse_missing_types(tr_ir *ir) {
    if (tr_has_feature(ir, TR_HAS_F64)) return;
    TR_EACH_INSIDE (n, &ir->body) {
        const char *what = NULL;
        if (tr_is_access(n) && n->access.buffer->type == TR_F64 && n->access.buffer->slot >= 0)
            what = tr_format(ir->cx, "'%s' holds", tr_title_of(n->access.buffer));
        if (n->kind == TR_RESULT && n->in[0]->type == TR_F64) what = "this result is";
        if (what)
            tr_fail(ir->cx, n->at, "%s f64, which browsers and some adapters lack; use ti.f32",
                    what);
    }
}

static bool is_missing(const tr_ir *ir, tr_type type) {
    return tr_types[type].bits == 64 &&
           !tr_has_feature(ir, type == TR_F64 ? TR_HAS_F64 : TR_HAS_I64);
}

/* The prelude converts only sizes, as u64. Signs and other widths are dealt with here. */
static tr_node *through_u64(tr_builder *b, tr_type to, tr_node *x) {
    tr_type from = x->type;
    if (tr_is_float(to) == tr_is_float(from) || to == TR_U64 || from == TR_U64) return NULL;
    if (!tr_is_signed(tr_is_float(to) ? from : to)) return tr_cast(b, to, tr_cast(b, TR_U64, x));
    if (tr_is_float(to)) x = tr_cast(b, TR_I64, x);
    tr_node *is_negative = tr_with_number(b, TR_LT, x, 0);
    tr_node *size = tr_select(b, is_negative, tr_unary(b, TR_NEG, x), x);
    size = tr_cast(b, to, tr_cast(b, TR_U64, size));
    return tr_select(b, is_negative, tr_unary(b, TR_NEG, size), size);
}

static const tr_ir *definition_of(emulator *e, const tr_node *n) {
    tr_type type = n->in[0]->type;
    const char *name = tr_ops[n->op].name, *t = tr_type_name(type);
    const tr_ir *found = NULL;
    if (n->op == TR_CAST && (is_missing(e->ir, type) || is_missing(e->ir, n->type)))
        return tr_library_body(&e->software,
                               tr_format(e->ir->cx, "%s_to_%s", t, tr_type_name(n->type)));
    if (is_missing(e->ir, type) || (n->op == TR_RINT && type == TR_F64)) /* Mesa's is faulty. */
        found = tr_library_body(&e->software, tr_format(e->ir->cx, "%s_%s", name, t));
    bool is_in_libm =
        tr_calls_library(n->op) || n->op == TR_MIN || n->op == TR_MAX || n->op == TR_ROUND;
    if (found || !tr_is_float(type) || !is_in_libm) return found;
    return tr_library_body(type == TR_F64 ? &e->twice : &e->single, name);
}

static tr_node *emulation(emulator *e, tr_builder *b, tr_node *n) {
    for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
    tr_node *x = n->in[0];
    if (n->op == TR_RAW_DIV && tr_is_float(x->type)) n->op = TR_DIV;
    if (n->op == TR_CAST && (is_missing(e->ir, x->type) || is_missing(e->ir, n->type))) {
        tr_node *converted = through_u64(b, n->type, x);
        if (converted) return converted;
    }
    const tr_ir *body = definition_of(e, n);
    return body ? tr_inline_body(b, body, n->in) : NULL;
}

static void emulate_in(emulator *e, const tr_block *block) {
    /* What takes a node's place is visited too. */
    for (tr_node *done = NULL, *n; (n = done ? done->next : block->first);) {
        tr_builder b = tr_before(e->ir, n);
        tr_node *value = n->kind == TR_OP ? emulation(e, &b, n) : NULL;
        if (value) {
            tr_replace(e->ir, n, value);
            continue;
        }
        emulate_in(e, &n->body);
        emulate_in(e, &n->other);
        done = n;
    }
}

/* These use the very operator that they replace, so what takes a node's place is not visited. */
static void refine(emulator *e) {
    TR_EACH_INSIDE (n, &e->ir->body) {
        if (n->type != TR_F32 || (!tr_is_op(n, TR_DIV) && !tr_is_op(n, TR_SQRT))) continue;
        tr_builder b = tr_before(e->ir, n);
        const tr_ir *body = tr_library_body(&e->software, n->op == TR_DIV ? "div_f32" : "sqrt_f32");
        tr_replace(e->ir, n, tr_inline_body(&b, body, n->in));
    }
}

static void expand(tr_ir *body) {
    tr_expand_operators(body, false);
    tr_simplify(body);
}

void tr_emulate_operators(tr_ir *ir) {
    emulator e = {ir,
                  {ir->cx, TR_LIBM_FILE, TR_F32, TR_I32, expand},
                  {ir->cx, TR_LIBM_FILE, TR_F64, TR_I64, expand},
                  {ir->cx, TR_SOFTWARE_FILE, TR_F32, TR_I32, expand}};
    emulate_in(&e, &ir->body);
    if (!ir->options.fast_math) refine(&e);
}
