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
        return true;
    }
    const tr_value *type = object.tuple.type;
    if (!type || !type->handle ||
        !tr_answered(ev, ev->host->struct_attribute(ev->host, type, name, out)))
        return false;
    tr_value_kind kind = out->kind;
    if ((kind == VALUE_METHOD || kind == VALUE_PROPERTY) &&
        out->tuple.items[1].kind == VALUE_NONE) {
        *out = tr_method_value(ev, out->tuple.items[0], object);
        out->kind = kind;
    }
    return true;
}

/* A field's other members that only the host knows are for Python code, not for kernels. */
static bool is_about_layout(const char *name) {
    return strcmp(name, "get_scalar_field") == 0 || strcmp(name, "snode") == 0 ||
           strcmp(name, "parent") == 0 || strcmp(name, "grad") == 0 || strcmp(name, "dual") == 0;
}

static bool find_attribute(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    if (object.kind == VALUE_MATRIX) return tr_matrix_attribute(ev, object, name, out);
    if (object.kind == VALUE_STRUCT) return struct_attribute(ev, object, name, out);
    if (tr_is_array(&object) && (object.kind == VALUE_ARRAY || !is_about_layout(name)))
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

static tr_value item_of_object(tr_evaluator *ev, tr_value object, tr_value key) {
    tr_value item;
    key = tr_for_host(key);
    if (!tr_is_static(ev, &key))
        TR_REFUSE(ev,
                  "%s takes only indices known at compile time; pass an array as an argument, "
                  "or unroll the loop with ti.static",
                  tr_describe(ev, &object));
    if (!tr_answered(ev, ev->host->item(ev->host, &object, &key, &item)))
        TR_REFUSE(ev, "%s cannot be indexed with %s", tr_describe(ev, &object),
                  tr_describe(ev, &key));
    return item;
}

/* Annotated[for_type_checkers, for_us]. The first part may name anything, so it is not read. */
static bool is_annotated(const tr_ast *name, const tr_ast *key) {
    return (name->kind == AST_NAME || name->kind == AST_ATTRIBUTE) &&
           strcmp(name->text, "Annotated") == 0 && key->kind == AST_TUPLE &&
           key->children.count > 1;
}

tr_value tr_subscript(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *key = tr_child(ast, 1);
    if (is_annotated(tr_child(ast, 0), key)) return tr_eval_static(ev, tr_child(key, 1));
    tr_value object = tr_eval_place(ev, tr_child(ast, 0));
    if (tr_is_array(&object)) {
        const tr_span *whole = tr_point_at(ev, tr_child(ast, 0));
        tr_buffer_of(ev, &object);
        ev->b.at = whole;
        return tr_element_of(ev, &object, tr_eval(ev, key));
    }
    if (object.kind == VALUE_MATRIX) return tr_subscript_matrix(ev, object, key);
    if (object.kind == VALUE_STRUCT)
        return tr_attribute(ev, object, tr_key_name(ev, tr_eval(ev, key)));
    if (object.kind == VALUE_BUILTIN && strcmp(object.text, "tuple") == 0)
        return tr_eval_static(ev, key); /* The annotation tuple[ti.i32, ti.f32]. */
    if (object.kind != VALUE_OBJECT && object.kind != VALUE_TUPLE)
        TR_REFUSE(ev, "%s cannot be indexed", tr_describe(ev, &object));
    if (key->kind == AST_SLICE) return tr_slice(ev, tr_items(ev, object), key);
    if (object.kind == VALUE_OBJECT) return item_of_object(ev, object, tr_eval(ev, key));

    tr_wide index = static_index(ev, tr_eval(ev, key));
    if (index < -object.tuple.count || index >= object.tuple.count)
        TR_REFUSE(ev, "index %.0f is out of range for %s", (double)index, tr_describe(ev, &object));
    return object.tuple.items[index < 0 ? index + object.tuple.count : index];
}
