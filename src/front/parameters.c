/* Reads the arguments of a call, and gives them to the parameters of an inlined function. */
#include "front/builtin.h"

void tr_add_argument_at(tr_evaluator *ev, tr_arguments *args, const char *name, tr_value v,
                        const tr_value *place) {
    if (!name && args->names.count && args->names.items[args->names.count - 1])
        TR_REFUSE(ev, "an argument by position cannot follow one by keyword");
    TR_PUSH(ev->cx, args->values, v);
    TR_PUSH(ev->cx, args->places, place);
    TR_PUSH(ev->cx, args->names, name);
}

void tr_add_argument(tr_evaluator *ev, tr_arguments *args, const char *name, tr_value v) {
    tr_add_argument_at(ev, args, name, v, NULL);
}

void tr_add_arguments(tr_evaluator *ev, tr_arguments *args, const tr_arguments *more) {
    for (int i = 0; i < more->values.count; i++)
        tr_add_argument_at(ev, args, more->names.items[i], more->values.items[i],
                           more->places.items[i]);
}

tr_value tr_place_of_argument(const tr_arguments *args, int i) {
    return args->places.items[i] ? *args->places.items[i] : args->values.items[i];
}

static bool takes(const tr_ast *parameter, int index, int position, const char *name) {
    switch (parameter->takes) {
    case TAKES_EITHER: return name ? strcmp(parameter->text, name) == 0 : index == position;
    case TAKES_POSITION: return !name && index == position;
    case TAKES_OTHER_POSITIONS: return !name;
    case TAKES_KEYWORD: return name && strcmp(parameter->text, name) == 0;
    case TAKES_OTHER_KEYWORDS: break;
    }
    return name != NULL;
}

static const tr_ast *parameter_for(const tr_ast *def, int position, const char *name) {
    for (int i = 0; i < tr_parameter_count(def); i++)
        if (takes(tr_parameter(def, i), i, position, name)) return tr_parameter(def, i);
    return NULL;
}

static bool is_starred(const tr_ast *parameter) {
    return parameter->takes == TAKES_OTHER_POSITIONS || parameter->takes == TAKES_OTHER_KEYWORDS;
}

bool tr_is_self(const tr_ast *def, const tr_ast *parameter) {
    return parameter == tr_parameter(def, 0) && !tr_child(parameter, 0) &&
           (strcmp(parameter->text, "self") == 0 || strcmp(parameter->text, "cls") == 0);
}

bool tr_is_by_reference(tr_evaluator *ev, const tr_value *callee, int position, const char *name) {
    if (callee->kind == VALUE_BUILTIN) return position == 0 && tr_takes_a_place(callee->text);
    if (callee->kind != VALUE_FUNC) return false;
    const tr_ast *def = tr_def_of(ev, callee->handle);
    const tr_ast *parameter = parameter_for(def, position, name);
    if (parameter && tr_is_self(def, parameter)) return !tr_library_of(ev, callee->handle);
    tr_value annotation;
    return parameter && !tr_find_known(ev, callee->handle)->is_plain &&
           tr_declared(ev, callee->handle, parameter, true, &annotation) &&
           annotation.kind == VALUE_TEMPLATE;
}

/* ---- The caller's side ---- */

/* A wrapper that hands on its own `*args` or `**kwargs` hands on the places that they came from. */
static bool hands_on(tr_evaluator *ev, const tr_ast *operand, tr_arguments *args) {
    const tr_local *local =
        operand->kind == AST_NAME ? tr_find_name(&ev->frame->locals, operand->text) : NULL;
    if (!local || !local->collected) return false;
    tr_add_arguments(ev, args, local->collected);
    return true;
}

static void spread_keywords(tr_evaluator *ev, tr_value mapping, tr_arguments *args) {
    if (mapping.kind == VALUE_STRUCT) {
        for (int i = 0; i < mapping.tuple.count; i++)
            tr_add_argument(ev, args, mapping.tuple.names[i], mapping.tuple.items[i]);
        return;
    }
    if (mapping.kind != VALUE_OBJECT)
        TR_REFUSE(ev, "'**' needs a dict, but this is %s", tr_describe(ev, &mapping));
    tr_value keys = tr_items(ev, mapping);
    for (int i = 0; i < keys.tuple.count; i++)
        tr_add_argument(ev, args, tr_key_name(ev, keys.tuple.items[i]),
                        tr_hide(ev, tr_item(ev, mapping, keys.tuple.items[i])));
}

static void spread(tr_evaluator *ev, const tr_ast *starred, tr_arguments *args) {
    if (hands_on(ev, tr_child(starred, 0), args)) return;
    tr_value v = tr_eval(ev, tr_child(starred, 0));
    if (strcmp(starred->text, "**") == 0) {
        spread_keywords(ev, v, args);
        return;
    }
    tr_value items = tr_items(ev, v);
    for (int k = 0; k < items.tuple.count; k++)
        tr_add_argument(ev, args, NULL, tr_hide(ev, items.tuple.items[k]));
}

void tr_read_arguments(tr_evaluator *ev, const tr_ast *call, const tr_value *callee,
                       tr_arguments *args) {
    for (int i = 1; i < call->children.count; i++) {
        const tr_ast *argument = tr_child(call, i);
        if (argument->kind == AST_STARRED) {
            spread(ev, argument, args);
            continue;
        }
        const char *name = argument->kind == AST_KEYWORD ? argument->text : NULL;
        if (name) argument = tr_child(argument, 0);
        bool by_reference = tr_is_by_reference(ev, callee, args->values.count, name);
        bool is_updated = by_reference && callee->kind == VALUE_BUILTIN;
        tr_value place = (is_updated ? tr_eval_target : tr_eval_place)(ev, argument);
        const tr_span *whole = tr_point_at(ev, argument);
        tr_value v = by_reference ? place : tr_read(ev, place);
        ev->b.at = whole;
        bool was_read =
            place.kind != v.kind || (tr_is_compound(&v) && v.tuple.items != place.tuple.items);
        tr_add_argument_at(ev, args, name, v,
                           was_read ? tr_copy(ev->cx, &place, sizeof place) : NULL);
    }
}

/* ---- The callee's side ---- */

void tr_check_arguments(tr_evaluator *ev, const tr_ast *def, const tr_arguments *args) {
    for (int i = 0; i < args->values.count; i++) {
        const char *name = args->names.items[i];
        const tr_ast *parameter = parameter_for(def, i, name);
        if (!parameter && name) TR_REFUSE(ev, "%s() has no parameter '%s'", def->text, name);
        if (!parameter)
            TR_REFUSE(ev, "%s() takes %d argument%s, but is given %d", def->text, i,
                      i == 1 ? "" : "s", args->values.count);
        for (int k = 0; name && k < i; k++) {
            const char *other = args->names.items[k];
            if (other ? strcmp(other, name) == 0 : parameter_for(def, k, NULL) == parameter)
                TR_REFUSE(ev, "%s() is given '%s' twice", def->text, name);
        }
    }
}

static tr_value argument_for(tr_evaluator *ev, const tr_ast *def, const tr_ast *parameter,
                             const tr_arguments *args, tr_value *place) {
    for (int i = 0; i < args->values.count; i++) {
        if (parameter_for(def, i, args->names.items[i]) != parameter) continue;
        *place = tr_place_of_argument(args, i);
        return args->values.items[i];
    }
    if (!tr_declared(ev, ev->frame->function, parameter, false, place))
        TR_REFUSE(ev, "%s() is missing its argument '%s'", def->text, parameter->text);
    return *place;
}

static void bind_starred(tr_evaluator *ev, const tr_ast *def, const tr_ast *parameter,
                         const tr_arguments *args) {
    tr_arguments *own = TR_NEW(ev->cx, tr_arguments, 1);
    for (int i = 0; i < args->values.count; i++)
        if (parameter_for(def, i, args->names.items[i]) == parameter)
            tr_add_argument_at(ev, own, args->names.items[i], args->values.items[i],
                               args->places.items[i]);
    tr_value v = tr_tuple_value(VALUE_TUPLE, own->values.items, own->values.count);
    if (parameter->takes == TAKES_OTHER_KEYWORDS) {
        v.kind = VALUE_STRUCT;
        v.tuple.names = own->names.items;
        v.tuple.is_keywords = true;
    }
    v = tr_read(ev, v);
    tr_name_uses uses = tr_uses_of(ev, parameter->text);
    if (ev->frame->all_static || !(uses.bindings || uses.changes_parts))
        tr_bind(ev, parameter->text, v)->collected = ev->frame->all_static ? NULL : own;
    else
        tr_bind(ev, parameter->text, tr_store_anew(ev, parameter->text, v, TR_ARGUMENT));
}

static bool is_place(const tr_value *v) {
    for (int i = 0; tr_is_compound(v) && i < v->tuple.count; i++)
        if (!is_place(&v->tuple.items[i])) return false;
    return !tr_is_scalar(v);
}

static bool is_mutable_in_python(const tr_evaluator *ev, const tr_value *v) {
    return ev->frame->is_plain &&
           (v->kind == VALUE_MATRIX || (v->kind == VALUE_TUPLE && v->tuple.is_list));
}

/* Python copies no object that is passed, and to a plain function a struct is one. */
static bool keeps_identity(tr_evaluator *ev, const char *name, const tr_value *place) {
    bool is_object = tr_object_of(place) || (ev->frame->is_plain && place->kind == VALUE_STRUCT &&
                                             !place->tuple.is_complex);
    if (!(is_object || is_mutable_in_python(ev, place)) || !is_place(place)) return false;
    tr_name_uses uses = tr_uses_of(ev, name);
    return !uses.bindings && (is_object || uses.changes_parts);
}

static void bind_reference(tr_evaluator *ev, const char *name, tr_value place) {
    tr_local *local = tr_bind(ev, name, place);
    local->is_reference = true;
    if (place.kind == VALUE_RUNTIME) local->fixed = "a template argument that names no variable";
    tr_lend_object(ev, &place);
}

/* As in Python, the annotations of a plain function convert nothing. */
static void bind_parameter(tr_evaluator *ev, const tr_ast *parameter, tr_value v, tr_value place) {
    const char *name = parameter->text;
    tr_value annotation = {VALUE_NONE};
    if (!ev->frame->is_plain) tr_declared(ev, ev->frame->function, parameter, true, &annotation);
    if (annotation.kind == VALUE_ARRAY_TYPE) {
        v = tr_as_array(ev, v, true);
        tr_check_array(ev, name, &annotation, v);
        tr_bind(ev, name, v);
    } else if (tr_is_data_type(ev, &annotation)) {
        tr_bind(ev, name, tr_store_typed(ev, name, &annotation, v));
    } else if (annotation.kind == VALUE_TEMPLATE || keeps_identity(ev, name, &place)) {
        bind_reference(ev, name, place);
    } else {
        if (v.kind == VALUE_OBJECT && tr_uses_of(ev, name).bindings) v = tr_as_object(ev, v, false);
        int first_id = ev->ir->node_count;
        tr_value copy = tr_bind(ev, name, tr_store_anew(ev, name, v, TR_ARGUMENT))->value;
        if (is_mutable_in_python(ev, &place) && is_place(&place) && first_id < ev->ir->node_count &&
            !tr_uses_of(ev, name).bindings)
            TR_PUSH(ev->cx, ev->frame->copies,
                    (tr_copied_in){copy, place, first_id, ev->b.block->last});
    }
}

static bool has_changed(tr_evaluator *ev, const tr_copied_in *copied) {
    tr_nodes nodes = tr_nodes_in(ev->cx, (tr_stretch){copied->last->next});
    tr_take_steps(ev, nodes.count / TR_ITEMS_PER_STEP);
    for (int i = 0; i < nodes.count; i++) {
        const tr_node *n = nodes.items[i];
        if (tr_assigns(n) && n->target->id >= copied->first_id && n->target->id < copied->last->id)
            return true;
    }
    return false;
}

void tr_copy_back(tr_evaluator *ev) {
    for (int i = 0; i < ev->frame->copies.count; i++) {
        const tr_copied_in *copied = &ev->frame->copies.items[i];
        if (has_changed(ev, copied)) tr_store(ev, copied->place, tr_read(ev, copied->copy));
    }
}

void tr_bind_parameters(tr_evaluator *ev, const tr_ast *def, const tr_arguments *args) {
    for (int i = 0; i < tr_parameter_count(def); i++) {
        const tr_ast *parameter = tr_parameter(def, i);
        if (is_starred(parameter)) {
            bind_starred(ev, def, parameter, args);
            continue;
        }
        tr_value place, v = argument_for(ev, def, parameter, args, &place);
        bool is_object = (i == 0 && args->is_bound) || tr_is_self(def, parameter);
        if (ev->frame->all_static || ev->frame->library)
            tr_bind(ev, parameter->text, v);
        else if (is_object && is_place(&place))
            bind_reference(ev, parameter->text, place);
        else
            bind_parameter(ev, parameter, v, place);
    }
}

/* ---- What a function's text does with a name ---- */

static void note_target(const tr_ast *target, const char *name, tr_name_uses *uses) {
    for (int i = 0; target->kind == AST_TUPLE && i < target->children.count; i++)
        note_target(tr_child(target, i), name, uses);
    const tr_ast *whole = target;
    while (whole->kind == AST_ATTRIBUTE || whole->kind == AST_SUBSCRIPT) whole = tr_child(whole, 0);
    if (whole->kind != AST_NAME || strcmp(whole->text, name) != 0) return;
    uses->bindings += whole == target;
    uses->changes_parts |= whole != target;
}

static void note_statement(const tr_ast *ast, const char *name, tr_name_uses *uses) {
    if (!ast || ast->kind < AST_SUITE) return;
    for (int i = 0; i < ast->children.count; i++) {
        bool is_target = ast->kind == AST_ASSIGN
                             ? i > 0
                             : (ast->kind == AST_AUGMENTED || ast->kind == AST_ANNOTATED) && i == 0;
        (is_target ? note_target : note_statement)(tr_child(ast, i), name, uses);
    }
}

tr_name_uses tr_uses_of(tr_evaluator *ev, const char *name) {
    tr_name_uses uses = {0};
    note_statement(tr_child(tr_def_of(ev, ev->frame->function), 0), name, &uses);
    return uses;
}
