/* Assignments that a setter or __setitem__ makes, and `op=` in all its forms. */
#include "front/evaluate.h"

tr_value tr_accessor(tr_evaluator *ev, tr_value owner, tr_value key, tr_value setter,
                     bool is_item) {
    tr_value parts[] = {owner, key, setter};
    return tr_tuple_value(is_item ? VALUE_ITEM_SETTER : VALUE_SETTER,
                          tr_copy(ev->cx, parts, sizeof parts), TR_COUNT(parts));
}

static tr_value attribute_target(tr_evaluator *ev, const tr_ast *ast) {
    tr_value owner = tr_eval_place(ev, tr_child(ast, 0)), setter = {VALUE_NONE};
    if (tr_property_setter(ev, owner, ast->text, &setter) || tr_is_being_made(&owner))
        return tr_accessor(ev, owner, tr_string_value(ast->text), setter, false);
    tr_need_unfrozen(ev, &owner, ast->text);
    if (tr_is_complex(&owner)) TR_REFUSE(ev, "the parts of a complex number cannot be assigned");
    return tr_attribute(ev, owner, ast->text);
}

tr_value tr_eval_target(tr_evaluator *ev, const tr_ast *ast) {
    if (ast->kind != AST_ATTRIBUTE && ast->kind != AST_SUBSCRIPT) return tr_eval_place(ev, ast);
    const tr_span *outer = tr_point_at(ev, ast);
    tr_value target =
        ast->kind == AST_ATTRIBUTE ? attribute_target(ev, ast) : tr_subscript_target(ev, ast);
    ev->b.at = outer;
    return target;
}

void tr_store_through(tr_evaluator *ev, tr_value accessor, tr_value v) {
    const tr_value *owner = accessor.tuple.items, *key = owner + 1, *setter = owner + 2;
    if (accessor.kind == VALUE_ITEM_SETTER)
        tr_call_with(ev, *setter, (tr_value[]){*key, v}, 2);
    else if (setter->kind != VALUE_NONE)
        tr_call_with(ev, *setter, &v, 1);
    else
        tr_set_while_making(ev, *owner, key->text, v);
}

static bool is_accessor(const tr_value *v) {
    return v->kind == VALUE_SETTER || v->kind == VALUE_ITEM_SETTER;
}

static tr_value place_behind(tr_evaluator *ev, tr_value target) {
    if (!is_accessor(&target)) return target;
    const tr_value *owner = target.tuple.items, *key = owner + 1;
    return target.kind == VALUE_SETTER ? tr_attribute(ev, *owner, key->text)
                                       : tr_item(ev, *owner, *key);
}

/* ---- An update that is a read and then a write ---- */

static bool depends_on_data(tr_evaluator *ev, tr_node *n, int depth) {
    enum { MOST_STEPS = 64 };
    tr_take_steps(ev, 1);
    if (depth > MOST_STEPS) return true;
    /* An append: the counter gives each iteration a slot of its own. */
    if (n->kind == TR_ATOMIC && n->op == TR_ADD && !n->access.buffer->rank) return false;
    if (n->kind == TR_GET) {
        const tr_node *set = tr_sole_assignment(ev, n->target);
        return !set || depends_on_data(ev, set->in[0], depth + 1);
    }
    for (int i = 0; n->kind == TR_OP && i < n->count; i++)
        if (depends_on_data(ev, n->in[i], depth + 1)) return true;
    return n->kind != TR_OP && n->kind != TR_FOR && n->kind != TR_LITERAL && n->kind != TR_CONST &&
           n->kind != TR_PARAM;
}

static bool stores_where_data_says(tr_evaluator *ev, tr_node *first) {
    tr_nodes nodes = tr_nodes_in(ev->cx, (tr_stretch){first});
    for (int i = 0; i < nodes.count; i++) {
        const tr_node *n = nodes.items[i];
        for (int k = 0; n->kind == TR_STORE && k < n->access.buffer->rank; k++)
            if (depends_on_data(ev, n->in[k], 0)) return true;
    }
    return false;
}

/* It cannot be atomic. Iterations whose text shows that they meet keep their order anyway, and here
 * so do those that the data could make meet. */
static void keep_in_order(tr_evaluator *ev, const tr_node *before) {
    tr_node *loop = ev->b.block->owner;
    while (loop && !(loop->kind == TR_FOR && loop->loop.parallel)) loop = tr_parent(loop);
    if (!loop || !stores_where_data_says(ev, before ? before->next : ev->b.block->first)) return;
    for (; loop; loop = tr_parent(loop)) {
        if (loop->kind != TR_FOR) continue;
        if (tr_is_parallel(loop))
            tr_add_remark(ev->ir, loop, "serial: the update on line %d is not atomic",
                          ev->b.at->line);
        loop->loop.parallel = loop->loop.joined = false;
    }
}

static void update_by_steps(tr_evaluator *ev, const tr_ast *ast, tr_value target, tr_value place,
                            tr_value v) {
    const tr_ast *name = tr_child(ast, 0);
    const tr_node *before = ev->b.block->last;
    tr_value result;
    if (!tr_operate_in_place(ev, tr_operator_name(ev, ast->text), place, v, &result))
        result = tr_apply_symbol(ev, ast->text, tr_read(ev, place), v);
    if (place.kind == VALUE_OBJECT && result.kind == VALUE_OBJECT &&
        place.handle == result.handle && !is_accessor(&target))
        return;
    if (name->kind == AST_NAME) {
        tr_need_variable(ev, name->text);
        tr_assign(ev, name, result, false);
    } else {
        tr_store(ev, target, result);
    }
    keep_in_order(ev, before);
}

static bool has_own_operator(tr_evaluator *ev, const char *symbol, tr_value v) {
    tr_value method;
    if (v.kind != VALUE_OBJECT) return v.kind == VALUE_STRUCT;
    const char *name = tr_operator_name(ev, symbol);
    return tr_special_method(ev, v, tr_format(ev->cx, "__r%.*s__", (int)strcspn(name, "_"), name),
                             &method);
}

void tr_run_augmented(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *name = tr_child(ast, 0);
    tr_value target = tr_eval_target(ev, name), place = place_behind(ev, target);
    tr_value v = tr_eval(ev, tr_child(ast, 1));
    if (ev->frame->all_static) {
        tr_need_sole_list(ev, name, &place);
        tr_assign(ev, name, tr_apply_symbol(ev, ast->text, place, v), true);
        tr_own_new_lists(ev, name, ast);
        return;
    }
    bool by_parts = tr_is_complex(&place) && strchr("+-", *ast->text) && !tr_object_of(&v);
    bool by_steps =
        *ast->text == '@' || tr_may_have_methods(&place) || has_own_operator(ev, ast->text, v);
    if (is_accessor(&target) || (by_steps && !by_parts)) {
        update_by_steps(ev, ast, target, place, v);
        return;
    }
    if (name->kind == AST_NAME) tr_need_variable(ev, name->text);
    tr_update(ev, tr_binary_op(ev, ast->text), place, v);
}
