/* ti.random and ti.randn. lower/random.c makes the numbers. */
#include "front/builtin.h"

#include <math.h>

static tr_type asked_type(tr_evaluator *ev, const tr_arguments *args) {
    if (!args->values.count) return ev->ir->options.default_float;
    const char *name = args->names.items[0];
    if (args->values.count > 1 || (name && strcmp(name, "dtype") != 0))
        TR_REFUSE(ev, "%s() takes only a dtype", args->callee);
    return tr_needed_type(ev, args->values.items[0]);
}

static tr_value draw(tr_evaluator *ev, tr_type type) {
    if (!ev->ir->random_key) ev->ir->random_key = tr_add_param(ev->ir, "random_key", TR_U64);
    return tr_node_value(tr_add(&ev->b, TR_RANDOM, type, 0, NULL));
}

tr_value tr_call_random(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return draw(ev, asked_type(ev, args));
}

static tr_value of(tr_evaluator *ev, tr_op op, tr_value x) { return tr_apply(ev, op, &x); }

/* Box and Muller's method. */
tr_value tr_call_randn(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_type asked = asked_type(ev, args), type = TR_MAX(asked, TR_F32);
    if (!tr_is_float(asked))
        TR_REFUSE(ev, "ti.randn needs a float type, not %s", tr_type_name(asked));
    tr_value above_zero = tr_apply2(ev, TR_SUB, tr_float_value(1), draw(ev, type));
    tr_value angle = tr_apply2(ev, TR_MUL, tr_float_value(2 * M_PI), draw(ev, type));
    tr_value square = tr_apply2(ev, TR_MUL, tr_float_value(-2), of(ev, TR_LOG, above_zero));
    tr_value radius = of(ev, TR_SQRT, square);
    tr_value normal = tr_apply2(ev, TR_MUL, radius, of(ev, TR_COS, angle));
    return tr_node_value(tr_converted(ev, asked, normal));
}
