/* Where the text needs an integer at compile time, a variable serves if its one assignment is of such
 * an integer. So `layers[k]` works in a func that is given a constant for `k`, while all other uses of
 * `k` still have the arithmetic of its machine type. */
#include "front/evaluate.h"

#include "base/limits.h"

tr_node *tr_sole_assignment(tr_evaluator *ev, tr_node *var) {
    if (var->note) return var->note;
    tr_nodes nodes = tr_nodes_in(ev->cx, (tr_stretch){var});
    tr_take_steps(ev, nodes.count / TR_ITEMS_PER_STEP);
    tr_node *found = NULL;
    for (int i = 0; i < nodes.count; i++) {
        tr_node *n = nodes.items[i];
        if (!tr_assigns(n) || n->target != var) continue;
        if (found || n->kind != TR_SET || n->positions) return NULL;
        found = n;
    }
    return var->var.role == TR_MEETING ? NULL : found;
}

void tr_need_unsettled(tr_evaluator *ev, const tr_node *var) {
    if (var->note)
        TR_REFUSE(ev, "'%s' has been used as a compile-time value, so it cannot change",
                  var->var.name);
}

/* A write with a run-time index names only the first of the components that it may reach. */
static const tr_node *settle_variable(tr_evaluator *ev, tr_node *var) {
    for (tr_node *each = var->var.typed_with ? var->var.typed_with : var;; each = each->next) {
        each->note = tr_sole_assignment(ev, each);
        if (!each->note || each == var) return each->note;
    }
}

static bool fold(tr_evaluator *ev, const tr_node *n, tr_value *out);

/* Narrow and unsigned types wrap sooner than the test in `fold` allows for. */
static bool fold_conversion(tr_evaluator *ev, tr_type type, const tr_node *operand, tr_value *out) {
    if (!fold(ev, operand, out)) return false;
    if (type)
        *out = type == TR_BOOL ? tr_bool_value(out->number.integer)
                               : tr_int_value(out->number.integer);
    return !type || type == TR_BOOL || type == TR_I32 || type == TR_I64;
}

static bool fold_operator(tr_evaluator *ev, const tr_node *n, tr_value *out) {
    tr_value in[3] = {0};
    if (n->op == TR_CAST && n->count == 1) return fold_conversion(ev, n->type, n->in[0], out);
    for (int i = 0; i < n->count; i++)
        if (!fold(ev, n->in[i], &in[i])) return false;
    if (n->op == TR_CAST || n->op == TR_SELECT)
        *out = n->op == TR_CAST ? in[0] : in[in[0].number.integer ? 1 : 2];
    else if (n->op == TR_NOT && in[0].number.kind == TR_BOOL_LITERAL)
        *out = tr_bool_value(!in[0].number.integer);
    else
        return tr_operator_of(n->op) || n->op == TR_MIN || n->op == TR_MAX
                   ? tr_fold_numbers(n->op, in, &in[n->count - 1], out) == TR_FOLDED
                   : false;
    return true;
}

static bool fold(tr_evaluator *ev, const tr_node *n, tr_value *out) {
    bool is_known = false;
    tr_take_steps(ev, 1);
    if (ev->syntax_depth >= TR_MAX_SYNTAX_DEPTH) return false;
    ev->syntax_depth++;
    if (n->kind == TR_LITERAL) {
        *out = (tr_value){VALUE_NUMBER, .number = *n->literal};
        is_known = !n->literal->is_hidden;
    } else if (n->kind == TR_GET) {
        const tr_node *set = settle_variable(ev, n->target);
        is_known = set && fold_conversion(ev, n->target->type, set->in[0], out);
    } else if (n->kind == TR_OP) {
        is_known = fold_operator(ev, n, out);
    }
    ev->syntax_depth--;
    return is_known && tr_is_whole(out) && tr_type_holds(TR_I32, out->number.integer);
}

tr_value tr_settled(tr_evaluator *ev, tr_value v) {
    tr_value known;
    if (v.kind == VALUE_VARIABLE || v.kind == VALUE_RUNTIME)
        return fold(ev, tr_scalar_node(ev, v), &known) ? known : v;
    if (!tr_has_items(&v) || tr_is_static(ev, &v)) return v;
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++) items[i] = tr_settled(ev, v.tuple.items[i]);
    v.tuple.items = items;
    return v;
}
