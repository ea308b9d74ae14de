/* Names and assignment. As in Taichi, a name first assigned inside a block ends with that block. */
#include "front/evaluate.h"

static tr_local *visible_local(const tr_evaluator *ev, const char *name) {
    tr_local *local = tr_find_name(&ev->frame->locals, name);
    return local && !local->ended ? local : NULL;
}

/* The innermost BLOCK that some earlier `break`, `continue` or `return` may have left, or NULL. */
static const tr_node *label_left_earlier(const tr_evaluator *ev) {
    const tr_node *n = ev->b.block->owner;
    while (n && !(n->kind == TR_BLOCK && n->uses)) n = tr_parent(n);
    return n;
}

static tr_value value_of(tr_evaluator *ev, const tr_local *local) {
    if (local->skipped_in && !tr_within(ev->b.block->owner, local->skipped_in))
        TR_REFUSE(ev,
                  "'%s' is a compile-time value, but a run-time 'break' or 'continue' decides "
                  "which one it has here",
                  local->name);
    return tr_up_to_date(local->value);
}

static _Noreturn void refuse_unknown_name(tr_evaluator *ev, const char *name) {
    tr_speller speller = {.wrong = name};
    for (int i = ev->frame->scope.count; i-- > 0;)
        tr_consider_name(&speller, ev->frame->scope.items[i]->name);
    ev->host->suggest(ev->host, ev->frame->function, NULL, &speller);
    tr_suggest_builtins("", &speller);
    if (speller.best) TR_REFUSE(ev, "'%s' is not defined; did you mean '%s'?", name, speller.best);
    TR_REFUSE(ev, "'%s' is not defined", name);
}

static bool find_global(tr_evaluator *ev, const char *name, tr_value *out) {
    if (ev->frame->library) return tr_library_global(ev, ev->frame->library, name, out);
    /* Each inlined call names its funcs again, and the host is slow to answer. */
    tr_known_object *function = (tr_known_object *)tr_find_known(ev, ev->frame->function);
    const tr_value *known = function ? tr_find_name(&function->callees, name) : NULL;
    if (known) {
        *out = *known;
        return true;
    }
    if (!tr_answered(ev, ev->host->look_up(ev->host, ev->frame->function, name, out))) return false;
    if (function && (out->kind == VALUE_FUNC || out->kind == VALUE_BUILTIN))
        tr_set_name(ev->cx, &function->callees, name, tr_copy(ev->cx, out, sizeof *out));
    return true;
}

tr_value tr_look_up(tr_evaluator *ev, const char *name) {
    const tr_local *local = tr_find_name(&ev->frame->locals, name);
    if (local && !local->ended) return value_of(ev, local);
    if (local) {
        /* A global of the same name would be a silent surprise, so it is not looked for. */
        tr_report(ev->cx->error, TR_COMPILE_ERROR, ev->b.at,
                  "'%s' is not defined here; assign it before the block in which it is set", name);
        tr_add_note(ev->cx->error, local->at, "it lasts only to the end of this block");
        tr_bail(ev->cx);
    }
    tr_value value;
    if (!find_global(ev, name, &value) && (strcmp(name, "ti") == 0 || strcmp(name, "math") == 0 ||
                                           !tr_find_builtin(ev, name, &value)))
        refuse_unknown_name(ev, name);
    return value;
}

tr_local *tr_bind(tr_evaluator *ev, const char *name, tr_value value) {
    tr_frame *frame = ev->frame;
    tr_local *local = TR_NEW(ev->cx, tr_local, 1);
    *local = (tr_local){name, value, .runtime_depth = ev->runtime_depth, .at = ev->b.at,
                        .hidden = tr_find_name(&frame->locals, name)};
    tr_set_name(ev->cx, &frame->locals, name, local);
    TR_PUSH(ev->cx, frame->scope, local);
    return local;
}

void tr_end_scope(tr_evaluator *ev, int count) {
    tr_frame *frame = ev->frame;
    while (!frame->all_static && frame->scope.count > count) {
        tr_local *local = frame->scope.items[--frame->scope.count];
        local->ended = !local->hidden || local->hidden->ended;
        if (!local->ended) tr_set_name(ev->cx, &frame->locals, local->name, local->hidden);
    }
}

void tr_forget_scope(tr_evaluator *ev, int count) {
    tr_frame *frame = ev->frame;
    while (frame->scope.count > count) {
        const tr_local *local = frame->scope.items[--frame->scope.count];
        tr_set_name(ev->cx, &frame->locals, local->name, local->hidden);
    }
}

/* Gives each scalar in `v` a variable, declared at `b`. `type` is NULL if they may widen. */
static tr_value variables_like(tr_evaluator *ev, tr_builder *b, const char *name, tr_value v,
                               tr_role role, const tr_value *type) {
    if (tr_is_scalar(&v)) {
        bool is_component = type && type->kind == VALUE_MATRIX_TYPE;
        tr_node *var = tr_declare(b, name,
                                  is_component ? type->type
                                  : type       ? tr_type_of_value(ev, type)
                                               : TR_VOID);
        var->var.role = role;
        return (tr_value){VALUE_VARIABLE, .node = var};
    }
    if (!tr_is_compound(&v)) return v;
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    tr_take_steps(ev, v.tuple.count);
    int first_variable = ev->ir->node_count;
    if (tr_is_complex(&v) && !type) v.tuple.type = NULL; /* Like a scalar, it may widen. */
    for (int i = 0; i < v.tuple.count; i++) {
        if (v.kind == VALUE_STRUCT)
            type = v.tuple.type && !tr_object_of(&v) ? &v.tuple.type->tuple.items[i] : NULL;
        items[i] = variables_like(ev, b, name, v.tuple.items[i], role, type);
        if (v.kind == VALUE_MATRIX || tr_is_complex(&v))
            items[i].node->var.typed_with = items[0].node;
    }
    if (tr_object_of(&v)) v.tuple.type = tr_new_copy(ev, &v, first_variable, role);
    v.tuple.items = items;
    v.handle = NULL;
    return v;
}

tr_value tr_store_anew(tr_evaluator *ev, const char *name, tr_value v, tr_role role) {
    tr_name_scratch(ev, name, &v);
    if (!tr_is_compound(&v) && !tr_is_scalar(&v)) return v;
    tr_value place = variables_like(ev, &ev->b, name, v, role, NULL);
    tr_store(ev, place, v);
    return place;
}

tr_value tr_store_typed(tr_evaluator *ev, const char *name, const tr_value *type, tr_value v) {
    v = tr_as_type(ev, type, v);
    tr_value place = variables_like(ev, &ev->b, name, v, TR_LOCAL, type);
    tr_store(ev, place, v);
    return place;
}

tr_value tr_variables_before(tr_evaluator *ev, tr_node *structure, const char *name, tr_value like,
                             tr_role role) {
    tr_builder b = tr_before(ev->ir, structure);
    return variables_like(ev, &b, name, like, role, NULL);
}

tr_value tr_meeting_place(tr_evaluator *ev, tr_node *structure, tr_value like) {
    return tr_variables_before(ev, structure, "value", like, TR_MEETING);
}

static tr_value unpacked(tr_evaluator *ev, tr_value v, int count) {
    if (tr_is_scalar(&v)) TR_REFUSE(ev, "expected %d values, but this is one number", count);
    tr_value items = tr_items(ev, v);
    if (items.tuple.count != count)
        TR_REFUSE(ev, "expected %d values, but there are %d", count, items.tuple.count);
    return items;
}

static void note_write(tr_evaluator *ev, const tr_node *var) {
    tr_need_unsettled(ev, var);
    tr_note_use(ev, var, true);
}

void tr_store(tr_evaluator *ev, tr_value place, tr_value v) {
    if (place.kind == VALUE_VARIABLE) {
        note_write(ev, place.node);
        tr_set(&ev->b, place.node, tr_scalar_node(ev, v));
    } else if (place.kind == VALUE_ELEMENT) {
        tr_node *value = tr_scalar_node(ev, v);
        tr_access_at(&ev->b, TR_STORE, place.element.buffer, place.element.indices, value);
    } else if (place.kind == VALUE_CHOICE) {
        tr_store_choice(ev, place, v);
    } else if (place.kind == VALUE_MATRIX) {
        v = tr_broadcast(ev, place.shape, v);
        for (int i = 0; i < place.tuple.count; i++)
            tr_store(ev, place.tuple.items[i], v.tuple.items[i]);
    } else if (place.kind == VALUE_SETTER || place.kind == VALUE_ITEM_SETTER) {
        tr_store_through(ev, place, v);
    } else if (tr_object_of(&place)) {
        tr_store_object(ev, place, v);
    } else if (place.kind == VALUE_STRUCT) {
        for (int i = 0; i < place.tuple.count; i++)
            tr_store(ev, place.tuple.items[i], tr_member_like(ev, &place, i, v));
    } else if (place.kind == VALUE_TUPLE) {
        tr_value items = unpacked(ev, v, place.tuple.count);
        for (int i = 0; i < place.tuple.count; i++)
            tr_store(ev, place.tuple.items[i], items.tuple.items[i]);
    } else if (place.kind == VALUE_UNCHOOSABLE) {
        return; /* Reading it is an error. */
    } else if (tr_is_scalar(&place) || !tr_is_static(ev, &place) || !tr_is_static(ev, &v) ||
               !tr_truth(ev, tr_compare(ev, "is", place, v))) {
        TR_REFUSE(ev, "cannot assign to %s; only local variables and array elements can change",
                  tr_describe(ev, &place));
    }
}

static tr_value update_components(tr_evaluator *ev, tr_op op, tr_value place, tr_value v) {
    tr_value *old = TR_NEW(ev->cx, tr_value, place.tuple.count);
    v = tr_broadcast(ev, place.shape, v);
    for (int i = 0; i < place.tuple.count; i++)
        old[i] = tr_update(ev, op, place.tuple.items[i], v.tuple.items[i]);
    return tr_matrix_value(place.shape, old);
}

static tr_value update_complex(tr_evaluator *ev, tr_op op, tr_value place, tr_value v) {
    if (op != TR_ADD && op != TR_SUB)
        TR_REFUSE(ev, "only a sum or a difference of complex numbers can be atomic");
    tr_value old[2];
    for (int i = 0; i < 2; i++)
        old[i] = tr_update(ev, op, place.tuple.items[i], tr_member_like(ev, &place, i, v));
    return tr_complex_value(ev, old[0], old[1]);
}

tr_value tr_update(tr_evaluator *ev, tr_op op, tr_value place, tr_value v) {
    if (tr_is_complex(&place)) return update_complex(ev, op, place, v);
    if (place.kind == VALUE_MATRIX) return update_components(ev, op, place, v);
    if (place.kind == VALUE_CHOICE) return tr_update_choice(ev, op, place, v);
    tr_node *value = tr_scalar_node(ev, v), *n;
    if (place.kind == VALUE_ELEMENT) {
        n = tr_access_at(&ev->b, TR_ATOMIC, place.element.buffer, place.element.indices, value);
    } else if (place.kind == VALUE_VARIABLE) {
        note_write(ev, place.node);
        n = TR_ADD_NODE(&ev->b, TR_UPDATE, TR_VOID, value);
        n->target = place.node;
    } else {
        TR_REFUSE(ev, "only a local variable or an array element can be updated, and this is %s",
                  place.kind == VALUE_RUNTIME ? "a parameter, a loop variable or a computed value"
                                              : tr_describe(ev, &place));
    }
    n->op = op;
    return tr_node_value(n);
}

static void refuse_if_fixed(tr_evaluator *ev, const tr_local *local) {
    if (local && local->fixed)
        TR_REFUSE(ev, "'%s' is %s and cannot be assigned; copy it to a new name", local->name,
                  local->fixed);
}

void tr_need_variable(tr_evaluator *ev, const char *name) {
    const tr_local *local = visible_local(ev, name);
    refuse_if_fixed(ev, local);
    if (!local)
        TR_REFUSE(ev, "'%s' belongs to Python, so a kernel cannot change it; use an array", name);
}

/* As in `other = Dual(other, 0)`, for which the name's variables cannot serve. */
static bool takes_another_form(const tr_evaluator *ev, const tr_local *local, const tr_value *v) {
    const tr_value *old = &local->value;
    if (v->kind != VALUE_STRUCT || local->is_reference || local->runtime_depth != ev->runtime_depth)
        return false;
    if (old->kind != VALUE_STRUCT) return true;
    return tr_object_of(old) &&
           (!tr_object_of(v) || v->tuple.type->handle != old->tuple.type->handle);
}

/* An object that Python made from constants stays in Python, unless the kernel may change it. */
static tr_value for_new_name(tr_evaluator *ev, const char *name, tr_value v) {
    if (v.kind != VALUE_OBJECT) return v;
    tr_name_uses uses = tr_uses_of(ev, name);
    return tr_as_object(ev, v, uses.bindings < 2 && !uses.changes_parts);
}

static void assign_name(tr_evaluator *ev, const char *name, tr_value v, bool is_static) {
    tr_local *local = visible_local(ev, name);
    is_static |= ev->frame->all_static;
    if (!ev->frame->all_static) refuse_if_fixed(ev, local);
    if (local && !tr_is_static(ev, &local->value) && !takes_another_form(ev, local, &v)) {
        tr_store(ev, value_of(ev, local), v);
        return;
    }
    if (local && (local->runtime_depth != ev->runtime_depth || (!is_static && tr_is_scalar(&v))))
        TR_REFUSE(ev, "'%s' is a compile-time value, so it cannot change at run time", name);
    if (!is_static) v = tr_store_anew(ev, name, for_new_name(ev, name, v), TR_LOCAL);
    if (!local) {
        tr_bind(ev, name, v);
        return;
    }
    local->value = v;
    local->skipped_in = label_left_earlier(ev);
}

void tr_assign(tr_evaluator *ev, const tr_ast *target, tr_value v, bool is_static) {
    const tr_span *outer = tr_point_at(ev, target);
    if (target->kind == AST_NAME) {
        assign_name(ev, target->text, v, is_static);
    } else if (target->kind == AST_TUPLE) {
        tr_value items = unpacked(ev, v, target->children.count);
        for (int i = 0; i < target->children.count; i++)
            tr_assign(ev, tr_child(target, i), items.tuple.items[i], is_static);
    } else {
        tr_store(ev, tr_eval_target(ev, target), v);
    }
    ev->b.at = outer;
}

void tr_bind_target(tr_evaluator *ev, const tr_ast *target, tr_value v) {
    const tr_span *outer = tr_point_at(ev, target);
    if (target->kind == AST_NAME) {
        tr_bind(ev, target->text, v)->fixed = "a loop variable";
    } else if (target->kind == AST_TUPLE) {
        tr_value items = unpacked(ev, v, target->children.count);
        for (int i = 0; i < target->children.count; i++)
            tr_bind_target(ev, tr_child(target, i), items.tuple.items[i]);
    } else {
        TR_REFUSE(ev, "a loop variable must be a name");
    }
    ev->b.at = outer;
}
