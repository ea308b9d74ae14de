/* In plain Python, `a += [x]` changes the list under all its names, and here it makes a new one. The
 * two agree if the function made that list itself, and nothing else holds it. */
#include "front/evaluate.h"

enum { MAX_DEPTH = 100 };

static bool is_list(const tr_value *v) { return v->kind == VALUE_TUPLE && v->tuple.is_list; }

static bool makes_anew(const tr_ast *value) {
    if (value->kind == AST_SUBSCRIPT) return tr_child(value, 1)->kind == AST_SLICE;
    if (value->kind == AST_CALL)
        return tr_child(value, 0)->kind == AST_NAME && !strcmp(tr_child(value, 0)->text, "list");
    return value->kind == AST_TUPLE || value->kind == AST_COMPREHENSION ||
           value->kind == AST_OPERATOR || value->kind == AST_AUGMENTED;
}

void tr_own_new_lists(tr_evaluator *ev, const tr_ast *target, const tr_ast *value) {
    bool unpacks = target->kind == AST_TUPLE && value->kind == AST_TUPLE &&
                   target->children.count == value->children.count;
    for (int i = 0; unpacks && i < target->children.count; i++)
        tr_own_new_lists(ev, tr_child(target, i), tr_child(value, i));
    if (target->kind != AST_NAME || !makes_anew(value)) return;
    tr_local *local = tr_find_name(&ev->frame->locals, target->text);
    if (!is_list(&local->value)) return;
    /* A list is known by the address of its items, so even an empty one needs its own. */
    tr_value *items = TR_NEW(ev->cx, tr_value, local->value.tuple.count + 1);
    for (int i = 0; i < local->value.tuple.count; i++) items[i] = local->value.tuple.items[i];
    local->value.tuple.items = local->own_items = items;
}

static bool holds(tr_evaluator *ev, const tr_value *v, const tr_value *items, int depth) {
    if (v->kind != VALUE_TUPLE && v->kind != VALUE_STRUCT) return false;
    if ((is_list(v) && v->tuple.items == items) || depth > MAX_DEPTH) return true;
    tr_take_steps(ev, 1 + v->tuple.count / TR_ITEMS_PER_STEP);
    for (int i = 0; i < v->tuple.count; i++)
        if (holds(ev, &v->tuple.items[i], items, depth + 1)) return true;
    return false;
}

void tr_need_sole_list(tr_evaluator *ev, const tr_ast *target, const tr_value *place) {
    if (target->kind != AST_NAME || !is_list(place)) return;
    const tr_local *local = tr_find_name(&ev->frame->locals, target->text);
    if (!local && !ev->frame->called_at) return; /* module.c follows the globals. */
    bool is_shared = !local || !local->own_items || local->own_items != place->tuple.items;
    tr_take_steps(ev, ev->frame->scope.count / TR_ITEMS_PER_STEP);
    for (int i = 0; !is_shared && i < ev->frame->scope.count; i++) {
        const tr_local *other = ev->frame->scope.items[i];
        is_shared = other != local && holds(ev, &other->value, place->tuple.items, 0);
    }
    if (is_shared)
        TR_REFUSE(ev,
                  "the list '%s' may have another name, so only Python can change it in place; "
                  "write %s = %s + ... to make a new one",
                  target->text, target->text, target->text);
}
