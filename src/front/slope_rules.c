/* ti.stop_grad and ti.ad.jvp_for, which leave marks for a derivative to find. A func's rule is inlined
 * after the func. A kernel that is not differentiated drops the marks, and with them the rule.
 *     y = f(x)    =>    y = mark ruled(f(x), rule(x, mark tangent(x))) */
#include "front/builtin.h"

/* A rule may call its own func, whose rule is then inlined again, for the second derivative. */
enum { MOST_NESTED = 2 };

typedef struct tr_open_rule {
    const void *function;
    const struct tr_open_rule *outer;
} tr_open_rule;

static tr_node *add_mark(tr_evaluator *ev, tr_mark mark, int count, tr_node *const *in) {
    tr_node *n = tr_add(&ev->b, TR_MARK, TR_VOID, count, in);
    n->mark.is = mark;
    return n;
}

/* ---- ti.stop_grad ---- */

static void stop(tr_evaluator *ev, const tr_value *v) {
    if (v->kind == VALUE_STRUCT_FIELD)
        for (int i = 0; i < v->tuple.count; i++) stop(ev, &v->tuple.items[i]);
    else if (tr_is_array(v))
        add_mark(ev, TR_STOPS_ARRAY, 0, NULL)->mark.buffer = tr_buffer_of(ev, v);
    else
        TR_REFUSE(ev, "ti.stop_grad takes a field or an array, not %s", tr_describe(ev, v));
}

tr_value tr_call_stop_grad(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    stop(ev, tr_positional(ev, args, 1, 1));
    return (tr_value){VALUE_NONE};
}

/* ---- Rules ---- */

static void list_scalars(tr_evaluator *ev, const tr_value *v, tr_nodes *out) {
    for (int i = 0; tr_is_compound(v) && i < v->tuple.count; i++)
        list_scalars(ev, &v->tuple.items[i], out);
    if (tr_is_scalar(v)) TR_PUSH(ev->cx, *out, tr_scalar_node(ev, *v));
}

/* Has the form of `v`, with the next of `scalars` for each of its own. */
static tr_value with_scalars(tr_evaluator *ev, tr_value v, tr_node ***scalars) {
    if (tr_is_scalar(&v)) return tr_node_value(*(*scalars)++);
    if (!tr_is_compound(&v)) return v;
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++) items[i] = with_scalars(ev, v.tuple.items[i], scalars);
    v.tuple.items = items;
    v.handle = NULL;
    return v;
}

static tr_value tangent_of(tr_evaluator *ev, tr_value v) {
    tr_nodes scalars = {0};
    if (!tr_is_compound(&v) && !tr_is_scalar(&v)) v = tr_float_value(0);
    list_scalars(ev, &v, &scalars);
    for (int i = 0; i < scalars.count; i++)
        scalars.items[i] = add_mark(ev, TR_TANGENT, 1, &scalars.items[i]);
    return with_scalars(ev, v, &scalars.items);
}

tr_arguments tr_arguments_for_rule(tr_evaluator *ev, const tr_ast *def) {
    tr_arguments args = {.callee = tr_format(ev->cx, "the rule for %s", def->text)};
    for (int i = 0; i < tr_parameter_count(def); i++)
        tr_add_argument(ev, &args, NULL, tr_read(ev, tr_look_up(ev, tr_parameter(def, i)->text)));
    return args;
}

static void refuse_effects(tr_evaluator *ev, const tr_node *last_before) {
    tr_block *block = ev->b.block;
    for (tr_node *n = last_before ? last_before->next : block->first; n; n = tr_following(n, block))
        if (n->kind == TR_RANDOM || tr_prints(ev->ir, n) ||
            (tr_has(n, TR_WRITES) && !n->access.buffer->is_scratch))
            tr_fail(ev->cx, n->at, "a rule of ti.ad.jvp_for cannot write, print or draw numbers");
}

static tr_nodes run_rule(tr_evaluator *ev, void *function, tr_arguments *args) {
    const tr_known_object *known = tr_find_known(ev, function);
    tr_value rule = {VALUE_FUNC, .handle = known->rule};
    if (known->library) tr_note_library_func(ev, known->library, rule.handle);
    for (int i = 0, count = args->values.count; i < count; i++)
        tr_add_argument(ev, args, NULL, tangent_of(ev, args->values.items[i]));
    const tr_node *last_before = ev->b.block->last;
    tr_open_rule open = {function, ev->open_rule};
    ev->open_rule = &open;
    tr_value given = tr_read(ev, tr_inline(ev, &rule, args, false));
    ev->open_rule = open.outer;
    refuse_effects(ev, last_before);
    tr_nodes slopes = {0};
    list_scalars(ev, &given, &slopes);
    return slopes;
}

tr_value tr_apply_rule(tr_evaluator *ev, void *function, tr_arguments *args, tr_value result) {
    int depth = 0;
    for (const tr_open_rule *r = ev->open_rule; r; r = r->outer) depth += r->function == function;
    tr_nodes values = {0}, inputs = {0};
    result = tr_read(ev, result);
    list_scalars(ev, &result, &values);
    tr_nodes slopes = depth < MOST_NESTED ? run_rule(ev, function, args) : values;
    if (slopes.count != values.count)
        TR_REFUSE(ev, "%s must give %d number%s, as the func does, but gives %d", args->callee,
                  values.count, values.count == 1 ? "" : "s", slopes.count);
    TR_PUSH(ev->cx, inputs, NULL);
    for (int i = 0; depth == MOST_NESTED && i < args->values.count; i++)
        list_scalars(ev, &args->values.items[i], &inputs);
    for (int i = 0; i < values.count; i++) {
        inputs.items[0] = values.items[i];
        values.items[i] =
            depth < MOST_NESTED
                ? add_mark(ev, TR_RULED, 2, (tr_node *[]){values.items[i], slopes.items[i]})
                : add_mark(ev, TR_UNKNOWN_SLOPE, inputs.count, inputs.items);
    }
    return with_scalars(ev, result, &values.items);
}
