/* Tells from a call's arguments whether an outermost loop has 2^31 iterations or more. Such a call
 * gets 64-bit indices, or else a position such as `i * m + j` would wrap. */
#include "driver/driver.h"

enum { MAX_DEPTH = 6 };

/* An integer that depends on the arguments alone, worked out with no wrapping. */
typedef struct formula {
    tr_kind kind; /* TR_CONST, TR_PARAM, TR_EXTENT or TR_OP. */
    tr_op op;
    double constant;
    int arg, axis;
    const struct formula *left, *right;
} formula;

struct tr_long_loop {
    const formula *begins[TR_MAX_RANK], *ends[TR_MAX_RANK];
    int rank;
    struct tr_long_loop *next;
};

static double evaluate(const formula *f, const tr_arg *args) {
    if (f->kind == TR_CONST) return f->constant;
    if (f->kind == TR_EXTENT) return (double)args[f->arg].shape[f->axis];
    if (f->kind == TR_PARAM) return (double)args[f->arg].scalar.i;
    double left = evaluate(f->left, args), right = evaluate(f->right, args);
    return f->op == TR_ADD ? left + right : f->op == TR_SUB ? left - right : left * right;
}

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

static const formula *formula_for(tr_instance *instance, const tr_node *n, int depth) {
    if (!tr_is_integer(n->type) || depth == MAX_DEPTH) return NULL;
    if (tr_is_op(n, TR_CAST))
        return n->type >= n->in[0]->type ? formula_for(instance, n->in[0], depth + 1) : NULL;
    formula f = {n->kind, n->op};
    if (n->kind == TR_CONST) {
        f.constant = (double)(int64_t)n->bits;
    } else if (n->kind == TR_PARAM || n->kind == TR_EXTENT) {
        f.arg = argument_of(instance, n);
        if (f.arg < 0) return NULL;
        if (n->kind == TR_EXTENT) f.axis = n->access.axis;
    } else if (tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB) || tr_is_op(n, TR_MUL)) {
        f.left = formula_for(instance, n->in[0], depth + 1);
        f.right = formula_for(instance, n->in[1], depth + 1);
        if (!f.left || !f.right) return NULL;
    } else {
        return NULL;
    }
    return tr_copy(&instance->cx, &f, sizeof f);
}

static bool is_long(const tr_long_loop *loop, const tr_arg *args) {
    double count = 1;
    for (int k = 0; k < loop->rank; k++) {
        double trips = evaluate(loop->ends[k], args) - evaluate(loop->begins[k], args);
        count *= TR_MAX(trips, 0);
    }
    return count > INT32_MAX;
}

/* The usual loops need no test at each call: one up to a given number, and one over an array. */
static bool is_known_to_be_short(const tr_long_loop *loop) {
    bool constant = true, over_one_array = true, plain = loop->rank == 1;
    for (int k = 0; k < loop->rank; k++) {
        const formula *begin = loop->begins[k], *end = loop->ends[k];
        if (begin->kind != TR_CONST) return false;
        constant &= end->kind == TR_CONST;
        plain &= begin->constant >= 0 && end->kind == TR_PARAM;
        over_one_array &= begin->constant >= 0 && end->kind == TR_EXTENT &&
                          end->arg == loop->ends[0]->arg && end->axis == loop->ends[0]->axis + k;
    }
    return constant ? !is_long(loop, NULL) : plain || over_one_array;
}

static void consider(tr_instance *instance, const tr_node *axis) {
    tr_long_loop loop = {.next = instance->long_loops};
    for (; axis; axis = tr_joined_loop(axis), loop.rank++) {
        loop.begins[loop.rank] = formula_for(instance, axis->in[0], 0);
        loop.ends[loop.rank] = formula_for(instance, axis->in[1], 0);
        if (!loop.begins[loop.rank] || !loop.ends[loop.rank]) return;
    }
    if (!is_known_to_be_short(&loop))
        instance->long_loops = tr_copy(&instance->cx, &loop, sizeof loop);
}

static void search(tr_instance *instance, const tr_block *block) {
    TR_EACH (n, block) {
        if (n->kind == TR_FOR) consider(instance, n);
        if (!tr_has(n, TR_REPEATS)) search(instance, &n->body);
        search(instance, &n->other);
    }
}

void tr_find_long_loops(tr_instance *instance) { search(instance, &instance->ir->body); }

bool tr_has_long_loop(const tr_instance *instance, const tr_arg *args) {
    for (const tr_long_loop *loop = instance->long_loops; loop; loop = loop->next)
        if (is_long(loop, args)) return true;
    return false;
}
