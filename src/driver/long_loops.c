/* Finds the outermost loops that some arguments could make long; see runtime/long_loop.h.
 * Where the arguments do not tell, as when a bound is loaded, the kernel itself has to check. */
#include "driver/driver.h"

#include "ir/build.h"
#include "ir/tree.h"

enum { MAX_DEPTH = 10 };

static const tr_formula_kind kinds[TR_OP_COUNT] = {
    [TR_ADD] = TR_IS_SUM,     [TR_SUB] = TR_IS_GAP,
    [TR_MUL] = TR_IS_PRODUCT, [TR_FLOORDIV] = TR_IS_QUOTIENT,
    [TR_MIN] = TR_IS_LEAST,   [TR_MAX] = TR_IS_GREATEST,
    [TR_NEG] = TR_IS_GAP};
static const tr_formula zero = {TR_IS_CONSTANT};

/* Which argument gives a PARAM or an EXTENT, or -1. */
static int argument_of(const tr_instance *instance, const tr_node *n) {
    const tr_ir *ir = instance->ir;
    for (int i = 0, scalars = 0, arrays = 0; i < instance->kernel->param_count; i++) {
        const tr_param *param = &instance->kernel->params[i];
        if (param->kind == TR_SCALAR_PARAM && ir->params.items[scalars++] == n) return i;
        if (param->kind == TR_ARRAY_PARAM && n->kind == TR_EXTENT &&
            n->access.buffer->index == arrays++)
            return i;
    }
    return -1;
}

static const tr_formula *formula_for(tr_instance *instance, const tr_node *n, int depth) {
    if (!tr_is_integer(n->type) || depth == MAX_DEPTH) return NULL;
    if (tr_is_op(n, TR_CAST))
        return n->type >= n->in[0]->type ? formula_for(instance, n->in[0], depth + 1) : NULL;
    tr_formula f = {TR_IS_CONSTANT};
    if (n->kind == TR_CONST) {
        f.constant = (int64_t)n->bits;
    } else if (n->kind == TR_PARAM || n->kind == TR_EXTENT) {
        f.kind = n->kind == TR_PARAM ? TR_IS_SCALAR : TR_IS_EXTENT;
        f.arg = argument_of(instance, n);
        if (f.arg < 0) return NULL;
        if (n->kind == TR_EXTENT) f.axis = n->access.axis;
    } else if (n->kind == TR_OP && kinds[n->op]) {
        f.kind = kinds[n->op];
        f.left = n->op == TR_NEG ? &zero : formula_for(instance, n->in[0], depth + 1);
        f.right = formula_for(instance, n->in[n->count - 1], depth + 1);
        if (!f.left || !f.right) return NULL;
    } else {
        return NULL;
    }
    return tr_copy(&instance->cx, &f, sizeof f);
}

/* The usual loops need no test at each call: one up to a given number, and one over an array. */
static bool is_known_to_be_short(const tr_long_loop *loop) {
    bool constant = true, over_one_array = true, plain = loop->rank == 1;
    for (int k = 0; k < loop->rank; k++) {
        const tr_formula *begin = loop->begins[k], *end = loop->ends[k];
        if (begin->kind != TR_IS_CONSTANT) return false;
        constant &= end->kind == TR_IS_CONSTANT;
        plain &= begin->constant >= 0 && end->kind == TR_IS_SCALAR;
        over_one_array &= begin->constant >= 0 && end->kind == TR_IS_EXTENT &&
                          end->arg == loop->ends[0]->arg && end->axis == loop->ends[0]->axis + k;
    }
    return constant ? !tr_any_is_long(loop, NULL) : plain || over_one_array;
}

/* Whether anything is worked out from its variables in 32 bits. */
static bool has_narrow_positions(const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind != TR_SET && (n->kind != TR_OP || n->type != TR_I32)) continue;
        for (const tr_node *axis = loop; axis; axis = tr_next_axis(axis))
            for (int i = 0; i < n->count; i++)
                if (n->in[i] == axis && axis->type == TR_I32) return true;
    }
    return false;
}

/* One axis that is too long has no position but its variable, which cannot wrap. */
static void refuse_if_long(tr_ir *ir, tr_node *loop) {
    if (!tr_next_axis(loop) || !has_narrow_positions(loop)) return;
    for (const tr_node *axis = loop; axis; axis = tr_next_axis(axis))
        if (tr_has_bound_in(axis, loop)) return;
    tr_builder b = tr_before(ir, loop);
    tr_fail_if(&b, tr_with_number(&b, TR_GT, tr_iteration_count(&b, loop, tr_next_axis), INT32_MAX),
               TR_OVERFLOW_ERROR,
               "this loop has 2**31 iterations or more, so positions in it could wrap; cast its "
               "bounds to ti.i64");
}

static void consider(tr_instance *instance, tr_node *first) {
    tr_long_loop loop = {0};
    for (const tr_node *axis = first; axis; axis = tr_next_axis(axis), loop.rank++) {
        loop.begins[loop.rank] = formula_for(instance, axis->in[0], 0);
        loop.ends[loop.rank] = formula_for(instance, axis->in[1], 0);
        if (loop.begins[loop.rank] && loop.ends[loop.rank]) continue;
        refuse_if_long((tr_ir *)instance->ir, first); /* The instance is still being made. */
        return;
    }
    for (tr_node *axis = first; axis; axis = tr_next_axis(axis))
        axis->loop.is_counted = instance->ir->index_type == TR_I32;
    if (is_known_to_be_short(&loop)) return;
    loop.next = instance->long_loops;
    instance->long_loops = tr_copy(&instance->cx, &loop, sizeof loop);
}

static void search(tr_instance *instance, const tr_block *block) {
    TR_EACH (n, block) {
        /* A loop over a sparse level runs only for its active cells. */
        if (n->kind == TR_FOR && !tr_find_inside(n, tr_skips_inactive)) consider(instance, n);
        if (!tr_has(n, TR_REPEATS)) search(instance, &n->body);
        search(instance, &n->other);
    }
}

void tr_find_long_loops(tr_instance *instance) { search(instance, &instance->ir->body); }
