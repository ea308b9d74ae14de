/* ti.scratch(dtype, shape): an array of zeros that lives until the end of its block. */
#include "front/builtin.h"

#include "base/limits.h"

static const char unnamed[] = "scratch";

static tr_node *checked_extent(tr_evaluator *ev, tr_value length) {
    if (!tr_is_scalar(&length) || (length.kind == VALUE_NUMBER && !tr_is_whole(&length)))
        TR_REFUSE(ev, "a shape is made of integers, but this has %s", tr_describe(ev, &length));
    if (tr_is_whole(&length) && length.number.integer < 0)
        TR_REFUSE(ev, "a shape cannot be negative");
    bool is_wide = ev->ir->index_type == TR_I64;
    tr_piece pieces[] = {
        {"a scratch array cannot have the extent "}, {"; it must be at least 0, and below "}, {""}};
    tr_node *value = is_wide ? tr_converted(ev, TR_I64, length) : tr_scalar_node(ev, length);
    tr_node *limit = tr_scalar_node(ev, tr_int_value(is_wide ? INT64_MAX : INT32_MAX));
    TR_ADD_NODE(&ev->b, TR_BOUNDS, TR_VOID, value, limit)->index =
        tr_add_site(ev->ir, (tr_site){TR_VALUE_ERROR, ev->b.at, pieces, TR_COUNT(pieces)});
    return tr_converted(ev, ev->ir->index_type, tr_node_value(value));
}

static tr_value declare_array(tr_evaluator *ev, const tr_value *type, tr_node **extents, int rank) {
    if (type->kind == VALUE_STRUCT_TYPE) {
        tr_value *members = TR_NEW(ev->cx, tr_value, type->tuple.count), all = *type;
        for (int i = 0; i < type->tuple.count; i++)
            members[i] = declare_array(ev, &type->tuple.items[i], extents, rank);
        all.kind = VALUE_STRUCT_FIELD;
        all.handle = NULL;
        all.tuple.items = members;
        all.tuple.type = tr_copy(ev->cx, type, sizeof *type);
        return all;
    }
    bool is_matrix = type->kind == VALUE_MATRIX_TYPE;
    if (is_matrix && (!type->type || !type->shape.rows))
        TR_REFUSE(ev, "this vector or matrix type needs its size and dtype");
    tr_dims shape = is_matrix ? type->shape : (tr_dims){0};
    if (rank + tr_shape_rank(shape) >= TR_MAX_RANK)
        TR_REFUSE(ev, "a scratch array can have at most %d axes", TR_MAX_RANK - 1);
    tr_require_room_for_array(ev);
    if (shape.rows) extents[rank++] = tr_const(ev->ir, ev->ir->index_type, shape.rows);
    if (shape.columns) extents[rank++] = tr_const(ev->ir, ev->ir->index_type, shape.columns);
    tr_buffer *buffer = tr_add_scratch_buffer(
        ev->ir, unnamed, is_matrix ? type->type : tr_needed_type(ev, *type), rank);
    memcpy(buffer->extents, extents, (size_t)rank * sizeof(tr_node *));
    buffer->declared_at = tr_declare_scratch(&ev->b, buffer, extents);
    return (tr_value){VALUE_ARRAY, shape, .element = {.buffer = buffer}};
}

tr_value tr_call_scratch(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 2, (const char *const[]){"dtype", "shape", NULL});
    if (!ev->binding)
        TR_REFUSE(ev, "ti.scratch can be used only in the body of a kernel or a func");
    tr_value shape = tr_is_scalar(&values[1]) ? tr_tuple_value(VALUE_TUPLE, &values[1], 1)
                                              : tr_items(ev, values[1]);
    if (shape.tuple.count >= TR_MAX_RANK)
        TR_REFUSE(ev, "a scratch array can have at most %d axes", TR_MAX_RANK - 1);
    tr_node *extents[TR_MAX_RANK];
    for (int axis = 0; axis < shape.tuple.count; axis++)
        extents[axis] = checked_extent(ev, shape.tuple.items[axis]);
    return declare_array(ev, &values[0], extents, shape.tuple.count);
}

void tr_name_scratch(tr_evaluator *ev, const char *name, const tr_value *v) {
    for (int i = 0; v->kind == VALUE_STRUCT_FIELD && i < v->tuple.count; i++)
        tr_name_scratch(ev, tr_format(ev->cx, "%s.%s", name, v->tuple.names[i]),
                        &v->tuple.items[i]);
    if (v->kind == VALUE_ARRAY && v->element.buffer->name == unnamed)
        ev->ir->buffers.items[v->element.buffer->index]->name = name;
}

void tr_need_live_scratch(tr_evaluator *ev, const tr_buffer *buffer) {
    if (!buffer->is_scratch) return;
    for (const tr_block *block = ev->b.block; block;
         block = block->owner ? block->owner->block : NULL)
        if (block == buffer->declared_at->block) return;
    TR_REFUSE(ev, "the block in which '%s' was declared has ended", buffer->name);
}
