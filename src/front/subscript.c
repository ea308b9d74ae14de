/* `object.name` and `object[key]`. */
#include "front/evaluate.h"

static void suggest_attributes(tr_evaluator *ev, const tr_value *object, tr_speller *speller) {
    bool has_members = object->kind == VALUE_STRUCT || object->kind == VALUE_STRUCT_FIELD;
    for (int i = 0; has_members && i < object->tuple.count; i++)
        tr_consider_name(speller, object->tuple.names[i]);
    if (object->kind == VALUE_BUILTIN) {
        const char *prefix = tr_format(ev->cx, "%s.", object->text);
        tr_suggest_builtins(prefix, speller);
        tr_suggest_from_library(ev, prefix, speller);
    }
    if (tr_is_array(object)) {
        tr_consider_name(speller, "shape");
        tr_consider_name(speller, "dtype");
    } else if (object->kind == VALUE_MATRIX) {
        tr_suggest_from_library(ev, "ti.Matrix.", speller);
    } else if (object->handle && ev->host->attribute) {
        ev->host->suggest(ev->host, NULL, object, speller);
    }
}

static _Noreturn void refuse_attribute(tr_evaluator *ev, const tr_value *object, const char *name) {
    tr_speller speller = {.wrong = name};
    suggest_attributes(ev, object, &speller);
    const char *what = tr_describe(ev, object);
    if (speller.best)
        TR_REFUSE(ev, "%s has no attribute '%s'; did you mean '%s'?", what, name, speller.best);
    TR_REFUSE(ev, "%s has no attribute '%s'", what, name);
}

static bool ask_host(tr_evaluator *ev, const tr_value *object, const char *name, tr_value *out) {
    return object->handle && ev->host->attribute &&
           tr_answered(ev, ev->host->attribute(ev->host, object, name, out));
}

static bool struct_attribute(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    int member = tr_member_index(&object, name);
    if (member >= 0) {
        *out = object.tuple.items[member];
        tr_need_chosen(ev, out);
        return true;
    }
    if (!object.tuple.is_keywords || strcmp(name, "get") != 0)
        return tr_class_attribute(ev, object, name, out);
    tr_find_in_library(ev, "ti.Matrix._keyword_or", out);
    *out = tr_method_value(ev, *out, object);
    return true;
}

/* A field's other members that only the host knows are for Python code, not for kernels. */
static bool is_about_layout(const char *name) {
    return strcmp(name, "get_scalar_field") == 0 || strcmp(name, "snode") == 0 ||
           strcmp(name, "parent") == 0 || strcmp(name, "grad") == 0 || strcmp(name, "dual") == 0;
}

static bool is_real_number(const tr_value *v) {
    return tr_is_scalar(v) || v->kind == VALUE_VARIABLE || v->kind == VALUE_ELEMENT ||
           v->kind == VALUE_CHOICE;
}

static bool find_attribute(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    if (object.kind == VALUE_MATRIX) return tr_matrix_attribute(ev, object, name, out);
    if (tr_is_complex(&object) || is_real_number(&object))
        return tr_number_attribute(ev, object, name, out) || ask_host(ev, &object, name, out);
    if (object.kind == VALUE_STRUCT) return struct_attribute(ev, tr_up_to_date(object), name, out);
    if (object.kind == VALUE_SUPER) return tr_class_attribute(ev, object, name, out);
    bool is_parameter =
        object.kind == VALUE_ARRAY || (object.kind == VALUE_STRUCT_FIELD && !object.handle);
    if (tr_is_array(&object) && (is_parameter || !is_about_layout(name)))
        return tr_array_attribute(ev, object, name, out);
    if (object.kind == VALUE_MATRIX_TYPE && tr_shape_attribute(object.shape, name, out))
        return true;
    if (object.kind == VALUE_BUILTIN &&
        tr_find_builtin(ev, tr_format(ev->cx, "%s.%s", object.text, name), out))
        return true;
    return ask_host(ev, &object, name, out);
}

tr_value tr_attribute(tr_evaluator *ev, tr_value object, const char *name) {
    tr_value found;
    if (!find_attribute(ev, object, name, &found)) refuse_attribute(ev, &object, name);
    return found.kind == VALUE_PROPERTY ? tr_call_property(ev, found) : found;
}

static tr_wide static_index(tr_evaluator *ev, tr_value key) {
    key = tr_settled(ev, key);
    if (!tr_is_whole(&key))
        TR_REFUSE(ev, "a tuple or list needs an integer index known at compile time, not %s",
                  tr_describe(ev, &key));
    return key.number.integer;
}

/* Python's rule for one end of a slice. */
static int slice_end(tr_evaluator *ev, const tr_ast *ast, int length, int step, int missing) {
    if (!ast) return missing;
    tr_wide index = static_index(ev, tr_eval(ev, ast)), backward = step < 0;
    if (index < 0) index += length;
    return (int)TR_MIN(TR_MAX(index, -backward), length - backward);
}

tr_value tr_slice(tr_evaluator *ev, tr_value sequence, const tr_ast *slice) {
    int length = sequence.tuple.count, count = 0;
    tr_wide stride = tr_child(slice, 2) ? static_index(ev, tr_eval(ev, tr_child(slice, 2))) : 1;
    if (!stride) TR_REFUSE(ev, "the step of a slice cannot be zero");
    int step = (int)TR_MIN(TR_MAX(stride, -length - 1), length + 1);
    int start = slice_end(ev, tr_child(slice, 0), length, step, step > 0 ? 0 : length - 1);
    int stop = slice_end(ev, tr_child(slice, 1), length, step, step > 0 ? length : -1);
    tr_take_steps(ev, length);
    tr_value *items = TR_NEW(ev->cx, tr_value, length);
    for (int i = start; step > 0 ? i < stop : i > stop; i += step)
        items[count++] = sequence.tuple.items[i];
    sequence.tuple.items = items;
    sequence.tuple.count = count;
    return sequence;
}

static bool host_gives_item(tr_evaluator *ev, tr_value object, tr_value key, tr_value *out) {
    key = tr_for_host(key);
    return tr_is_static(ev, &key) && !tr_exists_only_in_kernel(&key) &&
           tr_answered(ev, ev->host->item(ev->host, &object, &key, out));
}

static tr_value item_of_sequence(tr_evaluator *ev, tr_value sequence, tr_value key) {
    if (key.kind == VALUE_RUNTIME) {
        tr_value chosen = tr_choose_item(ev, sequence, key);
        if (!tr_lacks_parts(&chosen)) return chosen;
        key = tr_settled(ev, key);
        if (key.kind == VALUE_RUNTIME) {
            tr_need_chosen(ev, &chosen);
            return chosen;
        }
    }
    if (sequence.kind == VALUE_OBJECT) return tr_item(ev, sequence, key);
    tr_value items = tr_items(ev, sequence);
    tr_wide index = static_index(ev, key);
    if (index < -items.tuple.count || index >= items.tuple.count)
        TR_REFUSE(ev, "index %.0f is out of range for %s", (double)index,
                  tr_describe(ev, &sequence));
    return items.tuple.items[index < 0 ? index + items.tuple.count : index];
}

static tr_value item_of_object(tr_evaluator *ev, tr_value object, tr_value key) {
    tr_value item;
    if (host_gives_item(ev, object, key, &item) ||
        tr_call_special(ev, object, "__getitem__", &key, &item))
        return item;
    if (key.kind == VALUE_RUNTIME && tr_ask(ev, "is_sequence", &object, 1, &item))
        return item_of_sequence(ev, object, key);
    key = tr_settled(ev, key);
    if (!tr_is_static(ev, &key))
        TR_REFUSE(ev,
                  "%s takes only indices known at compile time; pass an array as an argument, "
                  "or unroll the loop with ti.static",
                  tr_describe(ev, &object));
    if (!host_gives_item(ev, object, key, &item))
        TR_REFUSE(ev, "%s cannot be indexed with %s", tr_describe(ev, &object),
                  tr_describe(ev, &key));
    return item;
}

tr_value tr_item(tr_evaluator *ev, tr_value object, tr_value key) {
    tr_value item;
    if (object.kind == VALUE_OBJECT) return item_of_object(ev, object, key);
    if (tr_call_special(ev, object, "__getitem__", &key, &item)) return item;
    if (object.kind == VALUE_TUPLE || tr_is_named_tuple(&object))
        return item_of_sequence(ev, object, key);
    if (object.kind != VALUE_STRUCT || tr_object_of(&object) || tr_is_complex(&object))
        TR_REFUSE(ev, "%s cannot be indexed", tr_describe(ev, &object));
    return tr_attribute(ev, object, tr_key_name(ev, key));
}

/* Annotated[for_type_checkers, for_us]. The first part may name anything, so it is not read. */
static bool is_annotated(const tr_ast *name, const tr_ast *key) {
    return (name->kind == AST_NAME || name->kind == AST_ATTRIBUTE) &&
           strcmp(name->text, "Annotated") == 0 && key->kind == AST_TUPLE &&
           key->children.count > 1;
}

/* The subscripts of `a[i][j]` that are still to be applied, the outermost first. */
typedef TR_LIST(const tr_ast *) chain;

static const tr_ast *next_key(tr_evaluator *ev, chain *rest) {
    const tr_ast *subscript = rest->items[--rest->count];
    tr_point_at(ev, subscript);
    return tr_child(subscript, 1);
}

/* `a[i][j]` is `a[i, j]`. */
static tr_value indices_for(tr_evaluator *ev, int rank, tr_value key, chain *rest) {
    if (!rest->count || key.kind == VALUE_NONE) return key;
    tr_value_list indices = {0};
    tr_flatten(ev, key, &indices);
    while (rest->count && indices.count < rank)
        tr_flatten(ev, tr_eval(ev, next_key(ev, rest)), &indices);
    return tr_tuple_value(VALUE_TUPLE, indices.items, indices.count);
}

static tr_value part_of_matrix(tr_evaluator *ev, tr_value matrix, const tr_ast *key, chain *rest) {
    if (!matrix.shape.columns || !rest->count || key->kind == AST_TUPLE || key->kind == AST_SLICE)
        return tr_subscript_matrix(ev, matrix, key);
    const tr_ast *keys[] = {key, next_key(ev, rest)};
    tr_ast pair = {AST_TUPLE, key->at, "(", .children = {(tr_ast **)keys, 2, 2}};
    return tr_subscript_matrix(ev, matrix, &pair);
}

static void capture_as(tr_evaluator *ev, const tr_value *array, const tr_ast *name) {
    const tr_span *whole = tr_point_at(ev, name);
    tr_buffer_of(ev, array);
    ev->b.at = whole;
}

static tr_value apply_subscript(tr_evaluator *ev, tr_value object, chain *rest, bool is_target) {
    const tr_ast *name = tr_child(rest->items[rest->count - 1], 0), *ast = next_key(ev, rest);
    if (is_target) object = tr_as_array(ev, object, true);
    if (tr_is_array(&object)) {
        capture_as(ev, &object, name);
        return tr_element_of(ev, &object,
                             indices_for(ev, tr_rank_of(&object), tr_eval(ev, ast), rest));
    }
    if (object.kind == VALUE_MATRIX) return part_of_matrix(ev, object, ast, rest);
    if (object.kind == VALUE_BUILTIN && strcmp(object.text, "tuple") == 0)
        return tr_eval_static(ev, ast); /* The annotation tuple[ti.i32, ti.f32]. */
    if (!tr_may_have_methods(&object) && object.kind != VALUE_TUPLE)
        TR_REFUSE(ev, "%s cannot be indexed", tr_describe(ev, &object));
    if (ast->kind == AST_SLICE) return tr_slice(ev, tr_items(ev, object), ast);
    tr_value key = tr_eval(ev, ast), found, for_host = tr_for_host(key);
    if (is_target && !rest->count && tr_special_method(ev, object, "__setitem__", &found))
        return tr_accessor(ev, object, key, found, true);
    if (object.kind != VALUE_OBJECT || tr_is_static(ev, &for_host) ||
        !tr_ask(ev, "as_table", &object, 1, &found))
        return tr_hide(ev, tr_item(ev, object, key));
    if (is_target)
        TR_REFUSE(ev, "a kernel can only read %s that it captures; use a NumPy array or a field",
                  tr_describe(ev, &object));
    capture_as(ev, &found, name);
    return tr_item_of_table(ev, found, indices_for(ev, tr_rank_of(&found), key, rest));
}

static tr_value apply_subscripts(tr_evaluator *ev, const tr_ast *ast, bool is_target) {
    if (is_annotated(tr_child(ast, 0), tr_child(ast, 1)))
        return tr_eval_static(ev, tr_child(tr_child(ast, 1), 1));
    const tr_ast *room[2];
    chain rest = {room, 0, TR_COUNT(room)};
    for (; ast->kind == AST_SUBSCRIPT; ast = tr_child(ast, 0)) TR_PUSH(ev->cx, rest, ast);
    tr_take_steps(ev, rest.count);
    tr_value v = tr_eval_place(ev, ast);
    while (rest.count) v = apply_subscript(ev, v, &rest, is_target);
    return v;
}

tr_value tr_subscript(tr_evaluator *ev, const tr_ast *ast) {
    return apply_subscripts(ev, ast, false);
}

tr_value tr_subscript_target(tr_evaluator *ev, const tr_ast *ast) {
    return apply_subscripts(ev, ast, true);
}
