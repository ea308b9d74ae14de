/* Array arguments and fields. The components of an element are the last axes of one buffer, and a
 * field of structs is a struct of fields. */
#include "front/evaluate.h"

#include "base/limits.h"

static const char *text_at(tr_evaluator *ev, const tr_span *at) {
    const char *text = at->source->text + at->offset;
    return tr_copy_text(ev->cx, text, TR_MIN((size_t)at->length, strcspn(text, "\n")));
}

void tr_require_room_for_array(tr_evaluator *ev) {
    if (ev->ir->buffers.count >= TR_MAX_ARRAYS)
        TR_REFUSE(ev, "the kernel uses more than the limit of %d arrays", TR_MAX_ARRAYS);
}

static tr_buffer *add_captured(tr_evaluator *ev, const char *name, tr_type type, int rank,
                               void *handle) {
    tr_require_room_for_array(ev);
    tr_buffer *buffer = tr_add_buffer(ev->ir, name, type, rank, true);
    /* A launch describes arrays in order, so scratch stays behind them. */
    for (tr_buffer **all = ev->ir->buffers.items;
         buffer->index && all[buffer->index - 1]->is_scratch;) {
        (all[buffer->index] = all[buffer->index - 1])->index++;
        all[--buffer->index] = buffer;
    }
    TR_PUSH(ev->cx, ev->binding->fields, handle);
    return buffer;
}

static void capture_field(tr_evaluator *ev, const tr_value *field, const char *name,
                          const char *title) {
    if (!ev->binding) TR_REFUSE(ev, "a field cannot be used in an annotation");
    tr_buffer *buffer = add_captured(ev, name, field->array.type, field->array.rank, field->handle);
    buffer->title = title;
    if (field->array.offsets) { /* The axes of an element have none. */
        int64_t *offsets = TR_NEW(ev->cx, int64_t, buffer->rank);
        buffer->offsets =
            memcpy(offsets, field->array.offsets, (size_t)tr_rank_of(field) * sizeof *offsets);
    }
    double elements = 1;
    for (int axis = 0; axis < buffer->rank; axis++) {
        int64_t extent = field->array.shape[axis];
        buffer->extents[axis] = tr_const(ev->ir, ev->ir->index_type, (tr_bits)extent);
        elements *= (double)TR_MAX(extent, 1);
    }
    if (elements > INT32_MAX && !field->array.is_sparse) ev->binding->index_type = TR_I64;
    TR_PUSH(ev->cx, ev->known, (tr_known_object){field->handle, .buffer = buffer});
    if (field->array.is_sparse) tr_place_in_tree(ev, field, buffer);
}

static const tr_buffer *known_buffer(const tr_evaluator *ev, const tr_value *array) {
    if (array->kind == VALUE_ARRAY) return array->element.buffer;
    const tr_known_object *known = tr_find_known(ev, array->handle);
    return known ? known->buffer : NULL;
}

static void capture_as(tr_evaluator *ev, const tr_value *array, const char *name,
                       const char *title) {
    if (array->kind != VALUE_STRUCT_FIELD) {
        if (!known_buffer(ev, array)) capture_field(ev, array, name, title);
        return;
    }
    for (int i = 0; i < array->tuple.count; i++)
        capture_as(ev, &array->tuple.items[i],
                   tr_format(ev->cx, "%s.%s", name, array->tuple.names[i]),
                   tr_format(ev->cx, "%s.%s", title, array->tuple.names[i]));
}

const tr_buffer *tr_capture_as(tr_evaluator *ev, const tr_value *field, const char *name) {
    capture_as(ev, field, name, name);
    return known_buffer(ev, field);
}

static const tr_value *first_member(const tr_value *array) {
    while (array->kind == VALUE_STRUCT_FIELD) array = array->tuple.items;
    return array;
}

/* A schedule knows a field by the text through which the kernel first reached its elements, which
 * may be a func's parameter. Messages use the text that fetched it, which its reader knows it by. */
const tr_buffer *tr_buffer_of(tr_evaluator *ev, const tr_value *array) {
    if (array->kind == VALUE_STRUCT_FIELD || !known_buffer(ev, array))
        capture_as(ev, array, text_at(ev, ev->b.at),
                   text_at(ev, array->fetched_at ? array->fetched_at : ev->b.at));
    return known_buffer(ev, first_member(array));
}

int tr_rank_of(const tr_value *array) {
    array = first_member(array);
    int rank = array->kind == VALUE_FIELD ? array->array.rank : array->element.buffer->rank;
    return rank - tr_shape_rank(array->shape);
}

static tr_value extent_of(tr_evaluator *ev, const tr_value *array, int axis) {
    array = first_member(array);
    if (array->kind == VALUE_ARRAY) tr_need_live_scratch(ev, array->element.buffer);
    return array->kind == VALUE_FIELD ? tr_int_value(array->array.shape[axis])
                                      : tr_node_value(array->element.buffer->extents[axis]);
}

int64_t tr_offset_of_axis(const tr_value *array, int axis) {
    array = first_member(array);
    return array->kind == VALUE_FIELD && array->array.offsets ? array->array.offsets[axis] : 0;
}

void tr_bounds_of_axis(tr_evaluator *ev, const tr_value *array, int axis, tr_node **bounds) {
    tr_value begin = tr_int_value(tr_offset_of_axis(array, axis));
    tr_need_live_scratch(ev, tr_buffer_of(ev, array));
    bounds[0] = tr_scalar_node(ev, begin);
    bounds[1] = begin.number.integer
                    ? tr_scalar_node(ev, tr_apply2(ev, TR_ADD, begin, extent_of(ev, array, axis)))
                    : tr_buffer_of(ev, array)->extents[axis];
}

void tr_check_array(tr_evaluator *ev, const char *name, const tr_value *wanted, tr_value v) {
    if (!tr_is_array(&v))
        TR_REFUSE(ev, "'%s' wants an array, but is given %s", name, tr_describe(ev, &v));
    const tr_buffer *buffer = tr_buffer_of(ev, &v);
    if (wanted->array.type && wanted->array.type != buffer->type)
        TR_REFUSE(ev, "'%s' wants elements of type %s, but is given %s", name,
                  tr_type_name(wanted->array.type), tr_type_name(buffer->type));
    if (wanted->shape.rows && !tr_shape_fits(wanted->shape, v.shape))
        TR_REFUSE(ev, "'%s' wants an array in which each element is %s", name,
                  tr_shape_text(ev->cx, wanted->shape));
    int rank = wanted->array.rank - tr_shape_rank(wanted->shape);
    if (rank >= 0 && rank != tr_rank_of(&v))
        TR_REFUSE(ev, "'%s' wants an array with ndim=%d, but is given one with ndim=%d", name, rank,
                  tr_rank_of(&v));
}

/* ---- Elements ---- */

static tr_value components_of(tr_evaluator *ev, const tr_value *array, const tr_buffer *buffer,
                              tr_node **indices) {
    int count = tr_component_count(array->shape), rank = tr_rank_of(array);
    int columns = TR_MAX(array->shape.columns, 1);
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    tr_take_steps(ev, count);
    /* Shared, so that one component of a large matrix costs few nodes. */
    int longest = TR_MAX(array->shape.rows, columns);
    tr_node **positions = TR_NEW(ev->cx, tr_node *, longest);
    for (int i = 0; i < longest; i++)
        positions[i] = tr_const(ev->ir, ev->ir->index_type, (tr_bits)i);
    for (int i = 0; i < count; i++) {
        tr_node **own = tr_copy(ev->cx, indices, (size_t)buffer->rank * sizeof(tr_node *));
        own[rank] = positions[i / columns];
        if (array->shape.columns) own[rank + 1] = positions[i % columns];
        items[i] = (tr_value){VALUE_ELEMENT, .element = {buffer, own}};
    }
    tr_value matrix = tr_matrix_value(array->shape, items);
    matrix.tuple.in_array = true;
    return matrix;
}

static tr_value element_at(tr_evaluator *ev, const tr_value *array, const tr_value *indices) {
    if (array->kind == VALUE_STRUCT_FIELD) {
        tr_value *members = TR_NEW(ev->cx, tr_value, array->tuple.count);
        for (int i = 0; i < array->tuple.count; i++)
            members[i] = element_at(ev, &array->tuple.items[i], indices);
        return tr_struct_value(ev, array->tuple.type, members);
    }
    const tr_buffer *buffer = known_buffer(ev, array);
    tr_need_live_scratch(ev, buffer);
    tr_node **nodes = TR_NEW(ev->cx, tr_node *, buffer->rank);
    for (int axis = 0; axis < tr_rank_of(array); axis++) {
        tr_value offset = tr_int_value(tr_offset_of_axis(array, axis)), index = indices[axis];
        if (offset.number.integer) index = tr_apply2(ev, TR_SUB, index, offset);
        nodes[axis] = tr_scalar_node(ev, index);
    }
    if (array->shape.rows) return components_of(ev, array, buffer, nodes);
    return (tr_value){VALUE_ELEMENT, .element = {buffer, nodes}};
}

tr_value tr_element_of(tr_evaluator *ev, const tr_value *array, tr_value key) {
    tr_value room[TR_MAX_RANK] = {0};
    tr_value_list indices = {room, 0, TR_MAX_RANK};
    if (key.kind != VALUE_NONE) tr_flatten(ev, key, &indices);
    int rank = tr_rank_of(array), count = indices.count;
    const char *name = known_buffer(ev, first_member(array))->name;
    tr_value list;
    if (tr_list_at(ev, array, indices.items, count, &list)) return list;
    if (count != rank && !rank)
        TR_REFUSE(ev, "'%s' has no axes, so its one element is %s[None]", name, name);
    if (count != rank)
        TR_REFUSE(ev, "'%s' has %d %s, but is given %d %s", name, rank, rank == 1 ? "axis" : "axes",
                  count, count == 1 ? "index" : "indices");
    return element_at(ev, array, indices.items);
}

tr_value tr_element_viewed(tr_evaluator *ev, const tr_value *view) {
    const tr_value *array = view->tuple.items;
    tr_buffer_of(ev, array);
    return tr_element_of(ev, array, tr_tuple_value(VALUE_TUPLE, array + 1, view->tuple.count - 1));
}

/* ---- Attributes ---- */

static tr_value shape_as_tuple(tr_evaluator *ev, const tr_value *array) {
    int rank = tr_rank_of(array);
    tr_value *extents = TR_NEW(ev->cx, tr_value, rank);
    for (int axis = 0; axis < rank; axis++) extents[axis] = extent_of(ev, array, axis);
    return tr_tuple_value(VALUE_TUPLE, extents, rank);
}

static tr_value element_shape(tr_evaluator *ev, tr_dims shape) {
    tr_value extents[] = {tr_int_value(shape.rows), tr_int_value(shape.columns)};
    return tr_tuple_value(VALUE_TUPLE, tr_copy(ev->cx, extents, sizeof extents),
                          tr_shape_rank(shape));
}

/* The parameters' buffers come first, and the captured ones next. */
static const tr_buffer *member_of_param(tr_evaluator *ev, const tr_buffer *whole,
                                        const char *name) {
    const tr_declaration *kernel = ev->binding->kernel;
    int param = -1, arrays = 0;
    for (int i = 0; i < kernel->param_count; i++)
        if (kernel->params[i].kind == TR_ARRAY_PARAM && arrays++ == whole->index) param = i;
    if (param < 0 || !ev->host->attribute)
        TR_REFUSE(ev, "'%s' has no %s: only a field, or an array that Python code passes, has one",
                  whole->name, name);
    for (int i = 0; i < ev->binding->members.count; i++) {
        const tr_param_member *known = &ev->binding->members.items[i];
        if (known->param == param && strcmp(known->name, name) == 0)
            return ev->ir->buffers.items[arrays + known->field];
    }
    TR_PUSH(ev->cx, ev->binding->members,
            (tr_param_member){ev->binding->fields.count, param, tr_format(ev->cx, "%s", name)});
    tr_buffer *made = add_captured(ev, tr_format(ev->cx, "%s.%s", whole->name, name), whole->type,
                                   whole->rank, NULL);
    made->boundary = whole->boundary;
    return made;
}

static tr_value derivative_of(tr_evaluator *ev, tr_value array, const char *name) {
    if (array.kind == VALUE_ARRAY) {
        array.element.buffer = member_of_param(ev, array.element.buffer, name);
        return array;
    }
    tr_value *members = TR_NEW(ev->cx, tr_value, array.tuple.count);
    for (int i = 0; i < array.tuple.count; i++)
        members[i] = tr_attribute(ev, array.tuple.items[i], name);
    array.tuple.items = members;
    return array;
}

bool tr_array_attribute(tr_evaluator *ev, tr_value array, const char *name, tr_value *out) {
    int member = array.kind == VALUE_STRUCT_FIELD ? tr_member_index(&array, name) : -1;
    tr_value list;
    if (member < 0 && tr_is_list_method(name) && tr_list_at(ev, &array, NULL, 0, &list)) {
        *out = tr_attribute(ev, list, name);
    } else if (member >= 0) {
        *out = array.tuple.items[member];
    } else if (strcmp(name, "grad") == 0 || strcmp(name, "dual") == 0) {
        *out = derivative_of(ev, array, name);
    } else if (strcmp(name, "shape") == 0) {
        *out = shape_as_tuple(ev, &array);
    } else if (strcmp(name, "ndim") == 0) {
        *out = tr_int_value(tr_rank_of(&array));
    } else if (strcmp(name, "fill") == 0) {
        tr_find_in_library(ev, "ti.Matrix._fill_array", out);
        *out = tr_method_value(ev, *out, array);
    } else if (array.kind == VALUE_STRUCT_FIELD) {
        *out = *array.tuple.type;
        return strcmp(name, "dtype") == 0;
    } else if (strcmp(name, "dtype") == 0) {
        bool is_field = array.kind == VALUE_FIELD;
        *out = (tr_value){VALUE_TYPE,
                          .type = is_field ? array.array.type : array.element.buffer->type};
    } else if (strcmp(name, "element_shape") == 0) {
        *out = element_shape(ev, array.shape);
    } else {
        return array.shape.rows && tr_shape_attribute(array.shape, name, out);
    }
    return true;
}
