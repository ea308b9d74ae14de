/* Captured numbers that keep changing, which become hidden arguments.
 *
 * The host says which they are. Each is a LITERAL node: typed as the constant would be, but a
 * run-time value to the evaluator. Whatever would have been worked out from it at compile time is
 * left to the host, which does so again for each launch. Any other use at compile time fails as it
 * would for a variable, and the host then compiles again with a constant. So no use can see a stale
 * value. */
#include "front/evaluate.h"

#include "base/limits.h"

static tr_hidden *hidden_of(const tr_node *n) {
    return n->kind == TR_LITERAL && n->literal->is_hidden ? (tr_hidden *)n->literal : NULL;
}

static bool is_changing(const tr_value *v) {
    return v->kind == VALUE_RUNTIME && hidden_of(v->node);
}

tr_value tr_hide(tr_evaluator *ev, tr_value v) {
    if (v.kind == VALUE_VIEW) return tr_element_viewed(ev, &v);
    if (v.kind != VALUE_CHANGING) return v;
    tr_value now = v.tuple.items[0];
    if (now.kind == VALUE_MATRIX) {
        tr_value *items = TR_NEW(ev->cx, tr_value, now.tuple.count);
        for (int i = 0; i < now.tuple.count; i++) items[i] = tr_hide(ev, now.tuple.items[i]);
        now.tuple.items = items;
        now.handle = NULL;
        return now;
    }
    tr_hidden *hidden = TR_NEW(ev->cx, tr_hidden, 1);
    *hidden = (tr_hidden){now.number, v.handle, NULL};
    hidden->literal.is_hidden = true;
    tr_node *n = tr_add(&ev->b, TR_LITERAL, TR_VOID, 0, NULL);
    n->literal = &hidden->literal;
    return tr_node_value(n);
}

tr_value tr_for_host(tr_value v) {
    return is_changing(&v) ? (tr_value){VALUE_OBJECT, .handle = hidden_of(v.node)->handle} : v;
}

tr_arguments tr_arguments_for_host(tr_evaluator *ev, const tr_arguments *args) {
    tr_arguments copy = {.callee = args->callee};
    for (int i = 0; i < args->values.count; i++)
        tr_add_argument(ev, &copy, args->names.items[i], tr_for_host(args->values.items[i]));
    return copy;
}

tr_value tr_present(tr_value v) {
    return is_changing(&v) ? (tr_value){VALUE_NUMBER, .number = *v.node->literal} : v;
}

static tr_value operate_in_host(tr_evaluator *ev, const char *name, const tr_value *operands,
                                int count) {
    tr_value left = tr_for_host(operands[0]), right = tr_for_host(operands[count - 1]), result;
    if (!tr_answered(ev,
                     ev->host->operate(ev->host, name, &left, count > 1 ? &right : NULL, &result)))
        TR_REFUSE(ev, "'%s' needs a constant here", name);
    return tr_hide(ev, result);
}

bool tr_apply_to_changing(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out) {
    int count = tr_ops[op].arity, changing = 0, constant = 0;
    for (int i = 0; i < count; i++) {
        changing += is_changing(&operands[i]);
        constant += operands[i].kind == VALUE_NUMBER;
    }
    if (op == TR_SELECT || !changing || changing + constant < count) return false;
    *out = operate_in_host(ev, tr_ops[op].name, operands, count);
    return true;
}

tr_value tr_settle_truth(tr_evaluator *ev, tr_value v) {
    return is_changing(&v) ? operate_in_host(ev, "truth", &v, 1) : v;
}

static bool is_left_to_host(const tr_value *callee) {
    static const char *const names[] = {"int", "float", "bool", "round"};
    for (int i = 0; callee->kind == VALUE_BUILTIN && i < TR_COUNT(names); i++)
        if (strcmp(callee->text, names[i]) == 0) return true;
    return false;
}

bool tr_call_with_changing(tr_evaluator *ev, tr_value callee, tr_arguments *args, tr_value *out) {
    bool any = false;
    for (int i = 0; i < args->values.count; i++) any |= is_changing(&args->values.items[i]);
    if (!any || !is_left_to_host(&callee)) return false;
    tr_arguments for_host = tr_arguments_for_host(ev, args);
    *out = tr_hide(ev, tr_call_host(ev, callee, &for_host));
    return true;
}

tr_value tr_as_literal(tr_evaluator *ev, tr_value v, bool is_float) {
    if (!is_changing(&v))
        return is_float ? tr_float_value(tr_real_of(&v)) : tr_int_value(v.number.integer);
    if (is_float == (tr_present(v).number.kind == TR_FLOAT_LITERAL)) return v;
    tr_arguments args = {.callee = is_float ? "float" : "int"};
    tr_add_argument(ev, &args, NULL, v);
    return tr_call_value(ev, (tr_value){VALUE_BUILTIN, .text = args.callee}, &args);
}

static tr_node *param_for(tr_ir *ir, tr_binding *binding, tr_hidden *hidden) {
    for (int i = 0; i < binding->hidden.count; i++)
        if (binding->hidden.items[i]->handle == hidden->handle)
            return binding->hidden.items[i]->param;
    if (binding->hidden.count == TR_MAX_HIDDEN)
        tr_fail(ir->cx, NULL, "there are more than %d hidden arguments", TR_MAX_HIDDEN);
    TR_PUSH(ir->cx, binding->hidden, hidden);
    return tr_add_param(ir, tr_format(ir->cx, "captured%d", binding->hidden.count), TR_VOID);
}

void tr_add_hidden_params(tr_ir *ir, tr_binding *binding) {
    TR_EACH_INSIDE (n, &ir->body) {
        for (int i = 0; i < n->count; i++) {
            tr_hidden *hidden = hidden_of(n->in[i]);
            if (hidden) hidden->param = param_for(ir, binding, hidden);
        }
    }
}
