/* Two things that a function with no decorator has from Python, and a func does not: `raise`, and
 * names that outlast the `if` whose arms assign them. */
#include "front/evaluate.h"

/* ---- raise ---- */

static tr_status status_for(const char *exception) {
    static const char *const names[] = {[TR_TYPE_ERROR] = "TypeError",
                                        [TR_VALUE_ERROR] = "ValueError",
                                        [TR_OVERFLOW_ERROR] = "OverflowError",
                                        [TR_INDEX_ERROR] = "IndexError",
                                        [TR_DIVISION_ERROR] = "ZeroDivisionError"};
    for (int i = 0; i < TR_COUNT(names); i++)
        if (names[i] && strcmp(names[i], exception) == 0) return (tr_status)i;
    return TR_ASSERTION_ERROR;
}

tr_flow tr_run_raise(tr_evaluator *ev, const tr_ast *ast) {
    if (!ev->frame->is_plain) TR_REFUSE(ev, "'raise' is not supported inside a kernel");
    const tr_ast *raised = tr_child(ast, 0);
    const tr_ast *class = raised->kind == AST_CALL ? tr_child(raised, 0) : raised;
    if (class->kind != AST_NAME && class->kind != AST_ATTRIBUTE)
        TR_REFUSE(ev, "a kernel can raise only an exception that it names");
    tr_status status = status_for(class->text);
    bool is_named = status == TR_ASSERTION_ERROR || raised->children.count < 2 || raised == class;
    tr_value_list parts = {0};
    if (is_named) TR_PUSH(ev->cx, parts, tr_string_value(class->text));
    for (int i = 1; raised != class && i < raised->children.count; i++) {
        if (parts.count) TR_PUSH(ev->cx, parts, tr_string_value(": "));
        TR_PUSH(ev->cx, parts, tr_eval(ev, tr_child(raised, i)));
    }
    if (tr_is_sure_to_run(ev, ev->frame->on_return))
        TR_REFUSE(ev, "this call always raises %s", class->text);
    tr_report_values(ev, status, parts.items, parts.count);
    return TR_LEAVES;
}

/* ---- Names after an `if` ---- */

static bool can_meet(const tr_value *a, const tr_value *b) {
    if (!tr_is_compound(a)) return a->kind == VALUE_VARIABLE && b->kind == VALUE_VARIABLE;
    if (!tr_have_same_form(a, b)) return false;
    for (int i = 0; i < a->tuple.count; i++)
        if (!can_meet(&a->tuple.items[i], &b->tuple.items[i])) return false;
    return true;
}

static const tr_local *local_in(const tr_arm *arm, const char *name) {
    for (int i = 0; i < arm->count; i++)
        if (strcmp(arm->locals[i]->name, name) == 0 && !arm->locals[i]->fixed)
            return arm->locals[i];
    return NULL;
}

static void carry_out(tr_evaluator *ev, tr_node *branch, const tr_arm *arms, const char *name) {
    const tr_local *own[] = {local_in(&arms[0], name), local_in(&arms[1], name)};
    const tr_local *model = own[arms[0].flow == TR_LEAVES];
    for (int k = 0; k < 2; k++)
        if (arms[k].flow == TR_GOES_ON &&
            !(model && own[k] && can_meet(&model->value, &own[k]->value)))
            return;
    tr_value place = {VALUE_NONE};
    for (int k = 0; k < 2; k++) {
        if (arms[k].flow == TR_LEAVES) continue;
        tr_block *outer = ev->b.block;
        ev->b.block = k ? &branch->other : &branch->body;
        tr_value v = tr_read(ev, own[k]->value);
        if (!place.kind) place = tr_variables_before(ev, branch, name, v, TR_LOCAL);
        tr_store(ev, place, v);
        ev->b.block = outer;
    }
    tr_bind(ev, name, place);
}

void tr_carry_names_out(tr_evaluator *ev, tr_node *branch, const tr_arm *arms) {
    const tr_arm *first = &arms[arms[0].flow == TR_LEAVES];
    for (int i = 0; first->flow == TR_GOES_ON && i < first->count; i++) {
        tr_take_steps(ev, 1 + first->count / TR_ITEMS_PER_STEP);
        if (first->locals[i]->ended) carry_out(ev, branch, arms, first->locals[i]->name);
    }
}
