/* `object.name` and `object[key]`. */
#include "front/evaluate.h"

static _Noreturn void refuse_attribute(tr_evaluator *ev, const tr_value *object, const char *name,
                                       tr_speller *speller) {
    if (object->handle && ev->host->attribute) ev->host->suggest(ev->host, NULL, object, speller);
    const char *what = tr_describe(ev, object);
    if (speller->best)
        TR_REFUSE(ev, "%s has no attribute '%s'; did you mean '%s'?", what, name, speller->best);
    TR_REFUSE(ev, "%s has no attribute '%s'", what, name);
}

static bool array_attribute(tr_evaluator *ev, const tr_value *array, const char *name,
                            tr_value *out) {
    bool is_field = array->kind == VALUE_FIELD;
    const tr_buffer *buffer = is_field ? NULL : array->element.buffer;
    int rank = is_field ? array->array.rank : buffer->rank;
    if (strcmp(name, "shape") == 0) {
        tr_value *extents = TR_NEW(ev->cx, tr_value, rank);
        for (int axis = 0; axis < rank; axis++)
            extents[axis] = is_field ? tr_int_value(array->array.shape[axis])
                                     : tr_node_value(buffer->extents[axis]);
        *out = tr_tuple_value(VALUE_TUPLE, extents, rank);
    } else if (strcmp(name, "dtype") == 0) {
        *out = (tr_value){VALUE_TYPE, .type = is_field ? array->array.type : buffer->type};
    } else if (strcmp(name, "ndim") == 0) {
        *out = tr_int_value(rank);
    } else {
        return false;
    }
    return true;
}

tr_value tr_attribute(tr_evaluator *ev, tr_value object, const char *name) {
    tr_value found;
    tr_speller speller = {.wrong = name};
    if (tr_is_array(&object)) {
        if (array_attribute(ev, &object, name, &found)) return found;
        tr_consider_name(&speller, "shape");
        tr_consider_name(&speller, "dtype");
        object.handle = NULL; /* A field's methods are for Python code, not for kernels. */
    } else if (object.kind == VALUE_BUILTIN) {
        if (tr_find_builtin(ev, tr_format(ev->cx, "%s.%s", object.text, name), &found))
            return found;
        tr_suggest_builtins(tr_format(ev->cx, "%s.", object.text), &speller);
    }
    if (object.handle && ev->host->attribute &&
        tr_answered(ev, ev->host->attribute(ev->host, &object, name, &found)))
        return found;
    refuse_attribute(ev, &object, name, &speller);
}

static tr_value element_of(tr_evaluator *ev, const tr_buffer *buffer, tr_value key) {
    if (key.kind == VALUE_OBJECT) key = tr_items(ev, key);
    const tr_value *indices = key.kind == VALUE_TUPLE ? key.tuple.items : &key;
    int count = key.kind == VALUE_TUPLE ? key.tuple.count : key.kind != VALUE_NONE;
    if (count != buffer->rank && !buffer->rank)
        TR_REFUSE(ev, "'%s' has no axes, so its one element is %s[None]", buffer->name,
                  buffer->name);
    if (count != buffer->rank)
        TR_REFUSE(ev, "'%s' has %d %s, but is given %d %s", buffer->name, buffer->rank,
                  buffer->rank == 1 ? "axis" : "axes", count, count == 1 ? "index" : "indices");
    tr_node **nodes = TR_NEW(ev->cx, tr_node *, count);
    for (int axis = 0; axis < count; axis++) nodes[axis] = tr_scalar_node(ev, indices[axis]);
    return (tr_value){VALUE_ELEMENT, .element = {buffer, nodes}};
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

static tr_value slice_of(tr_evaluator *ev, tr_value sequence, const tr_ast *slice) {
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

tr_value tr_subscript(tr_evaluator *ev, const tr_ast *ast) {
    tr_value object = tr_eval_place(ev, tr_child(ast, 0));
    const tr_ast *key = tr_child(ast, 1);
    if (tr_is_array(&object)) {
        const tr_span *whole = tr_point_at(ev, tr_child(ast, 0));
        const tr_buffer *buffer = tr_buffer_of(ev, &object);
        ev->b.at = whole;
        return element_of(ev, buffer, tr_eval(ev, key));
    }
    if (object.kind == VALUE_BUILTIN && strcmp(object.text, "tuple") == 0)
        return tr_eval_static(ev, key); /* The annotation tuple[ti.i32, ti.f32]. */
    if (object.kind != VALUE_OBJECT && object.kind != VALUE_TUPLE)
        TR_REFUSE(ev, "%s cannot be indexed", tr_describe(ev, &object));
    if (key->kind == AST_SLICE) return slice_of(ev, tr_items(ev, object), key);
    if (object.kind == VALUE_OBJECT) return item_of_object(ev, object, tr_eval(ev, key));

    tr_wide index = static_index(ev, tr_eval(ev, key));
    if (index < -object.tuple.count || index >= object.tuple.count)
        TR_REFUSE(ev, "index %.0f is out of range for %s", (double)index, tr_describe(ev, &object));
    return object.tuple.items[index < 0 ? index + object.tuple.count : index];
}
