/* Parts of a vector or a matrix: `v[i]`, `m[0, :]` and `v.zyx`. A part of a place is a place. */
#include "front/evaluate.h"

/* What one index selects along its axis. */
typedef struct {
    tr_value positions; /* A tuple of constants. With a run-time index, all of them. */
    tr_node *index;     /* If it is known only at run time. */
    bool is_slice;
} selection;

static tr_value all_positions(tr_evaluator *ev, int extent) {
    tr_value bounds[] = {tr_int_value(0), tr_int_value(extent), tr_int_value(1)};
    return tr_items(ev, tr_tuple_value(VALUE_RANGE, bounds, 3));
}

static selection select_one(tr_evaluator *ev, const tr_value *matrix, int extent, tr_value key) {
    if (key.kind == VALUE_RUNTIME) return (selection){all_positions(ev, extent), key.node};
    if (!tr_is_whole(&key))
        TR_REFUSE(ev, "an index of %s must be an integer, but this is %s", tr_describe(ev, matrix),
                  tr_describe(ev, &key));
    if (key.number.integer < 0 || key.number.integer >= extent)
        TR_REFUSE(ev, "index %.0f is out of range for %s", tr_real_of(&key),
                  tr_describe(ev, matrix));
    return (selection){tr_tuple_value(VALUE_TUPLE, tr_copy(ev->cx, &key, sizeof key), 1)};
}

static void need_index_count(tr_evaluator *ev, const tr_value *matrix, int count) {
    int wanted = tr_shape_rank(matrix->shape) == 2 ? 2 : 1;
    if (count != wanted)
        TR_REFUSE(ev, "%s takes %s, but is given %d", tr_describe(ev, matrix),
                  wanted == 2 ? "2 indices" : "1 index", count);
}

static bool has_slice(const tr_ast *key) {
    for (int i = 0; key->kind == AST_TUPLE && i < key->children.count; i++)
        if (tr_child(key, i)->kind == AST_SLICE) return true;
    return key->kind == AST_SLICE;
}

static void read_key(tr_evaluator *ev, const tr_value *matrix, const tr_ast *key, selection *axes) {
    int extents[] = {matrix->shape.rows, matrix->shape.columns};
    if (!has_slice(key)) {
        tr_value_list indices = {0};
        tr_flatten(ev, tr_eval(ev, key), &indices);
        bool is_row = indices.count == 1 && matrix->shape.columns;
        if (is_row) axes[1] = (selection){all_positions(ev, extents[1]), NULL, true};
        need_index_count(ev, matrix, indices.count + is_row);
        for (int k = 0; k < TR_MIN(indices.count, TR_COUNT(extents)); k++)
            axes[k] = select_one(ev, matrix, extents[k], indices.items[k]);
        return;
    }
    int count = key->kind == AST_TUPLE ? key->children.count : 1;
    need_index_count(ev, matrix, count);
    for (int k = 0; k < TR_MIN(count, TR_COUNT(extents)); k++) {
        const tr_ast *part = key->kind == AST_TUPLE ? tr_child(key, k) : key;
        axes[k] = part->kind == AST_SLICE
                      ? (selection){tr_slice(ev, all_positions(ev, extents[k]), part), NULL, true}
                      : select_one(ev, matrix, extents[k], tr_eval(ev, part));
        if (!axes[k].positions.tuple.count) TR_REFUSE(ev, "this slice is empty");
    }
}

/* If so, an index out of range goes on past its check, and must choose no component. */
static bool gives_zeros(const tr_evaluator *ev) { return ev->ir->options.bounds == TR_BOUNDS_ZERO; }

/* convert.c gives the check and its message their type. */
tr_node *tr_checked_index(tr_evaluator *ev, const tr_value *matrix, tr_node *index, int extent) {
    tr_value v = tr_node_value(index);
    if (ev->ir->options.bounds == TR_BOUNDS_UNCHECKED) return index;
    if (ev->ir->options.bounds == TR_BOUNDS_CLAMP)
        v = tr_apply2(ev, TR_MAX, tr_apply2(ev, TR_MIN, v, tr_int_value(extent - 1)),
                      tr_int_value(0));
    const char *middle = tr_format(ev->cx, " is out of range for %s, where it must be below ",
                                   tr_describe(ev, matrix));
    bool warns = gives_zeros(ev);
    tr_piece pieces[] = {{"index "}, {middle}, {tr_advice_on_range(warns)}};
    tr_node *end = tr_scalar_node(ev, tr_int_value(extent));
    TR_ADD_NODE(&ev->b, TR_BOUNDS, TR_VOID, v.node, end)->index =
        tr_add_site(ev->ir, (tr_site){warns ? TR_OK : TR_INDEX_ERROR, ev->b.at, pieces,
                                      TR_COUNT(pieces), .warning = warns});
    return v.node;
}

static tr_value choice_among(tr_node *index, const tr_value *items, int count) {
    return (tr_value){VALUE_CHOICE, .choice = {items, count, index}};
}

/* In an array, a run-time index of a component is one more index of the buffer. */
static tr_value element_at(tr_evaluator *ev, const tr_value *matrix, const selection *axes,
                           tr_value first) {
    int rank = first.element.buffer->rank, own = tr_shape_rank(matrix->shape);
    tr_node **indices = tr_copy(ev->cx, first.element.indices, (size_t)rank * sizeof(tr_node *));
    for (int k = 0; k < own; k++)
        if (axes[k].index) indices[rank - own + k] = axes[k].index;
    first.element.indices = indices;
    return first;
}

/* A shorter vector is best kept in registers, and chosen from by comparisons. */
enum { LEAST_IN_MEMORY = 9 };

/* Whether these are a run of a local's components, which lower/local_arrays.c can put in memory. */
static bool suits_memory(const tr_value *items, int count) {
    for (int i = 0; i < count; i++)
        if (items[i].kind != VALUE_VARIABLE || items[i].node->var.role != TR_LOCAL ||
            (i && (items[i].node != items[i - 1].node->next ||
                   items[i].node->var.typed_with != items[0].node->var.typed_with)))
            return false;
    const tr_node *loop = tr_loop_around(items[0].node);
    while (loop && loop->kind != TR_FOR) loop = tr_loop_around(loop);
    return count >= LEAST_IN_MEMORY && loop;
}

static tr_value choice_in_memory(tr_evaluator *ev, const tr_value *matrix, const selection *axes,
                                 const int *at) {
    tr_value indices[2];
    for (int k = 0; k < 2; k++)
        indices[k] = axes[k].index
                         ? tr_cast_components(ev, TR_CAST, TR_I32, tr_node_value(axes[k].index))
                         : axes[k].positions.tuple.items[at[k]];
    tr_value row =
        tr_apply2(ev, TR_MUL, indices[0], tr_int_value(TR_MAX(matrix->shape.columns, 1)));
    tr_value flat = tr_cast_components(ev, TR_CAST, TR_I32, tr_apply2(ev, TR_ADD, row, indices[1]));
    return (tr_value){VALUE_CHOICE,
                      .choice = {matrix->tuple.items, matrix->tuple.count, flat.node, true}};
}

/* The component at these positions of the selections, choosing along each run-time axis. */
static tr_value component_at(tr_evaluator *ev, const tr_value *matrix, const selection *axes,
                             const int *at, int axis) {
    if (axis == 2 || matrix->tuple.in_array) {
        tr_wide row = axes[0].positions.tuple.items[at[0]].number.integer;
        tr_wide column = axes[1].positions.tuple.items[at[1]].number.integer;
        tr_value item = matrix->tuple.items[row * TR_MAX(matrix->shape.columns, 1) + column];
        return matrix->tuple.in_array ? element_at(ev, matrix, axes, item) : item;
    }
    if (!axes[axis].index) return component_at(ev, matrix, axes, at, axis + 1);
    if (!gives_zeros(ev) && suits_memory(matrix->tuple.items, matrix->tuple.count))
        return choice_in_memory(ev, matrix, axes, at);
    int count = axes[axis].positions.tuple.count, next[] = {at[0], at[1]};
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    tr_take_steps(ev, count);
    for (next[axis] = 0; next[axis] < count; next[axis]++)
        items[next[axis]] = component_at(ev, matrix, axes, next, axis + 1);
    return choice_among(axes[axis].index, items, count);
}

tr_value tr_subscript_matrix(tr_evaluator *ev, tr_value matrix, const tr_ast *key) {
    selection axes[2] = {[1] = {all_positions(ev, 1)}};
    read_key(ev, &matrix, key, axes);
    int lengths[2];
    for (int k = 0; k < 2; k++) {
        int count = axes[k].positions.tuple.count;
        if (axes[k].index && !matrix.tuple.in_array)
            axes[k].index = tr_checked_index(ev, &matrix, axes[k].index, count);
        lengths[k] = axes[k].is_slice ? count : 1;
    }
    int count = lengths[0] * lengths[1];
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++)
        items[i] = component_at(ev, &matrix, axes, (int[]){i / lengths[1], i % lengths[1]}, 0);
    if (!axes[0].is_slice && !axes[1].is_slice) return items[0];
    bool both = axes[0].is_slice && axes[1].is_slice;
    return tr_matrix_value(tr_dims_of(ev, both ? lengths[0] : count, both ? lengths[1] : 0), items);
}

/* ---- A component chosen at run time ---- */

static tr_value is_chosen(tr_evaluator *ev, const tr_value *choice, int position) {
    return tr_apply2(ev, TR_EQ, tr_node_value(choice->choice.index), tr_int_value(position));
}

/* Makes the access to the first item, which has just been added, one to the chosen item. */
static tr_value at_chosen(const tr_evaluator *ev, const tr_value *choice, tr_value result) {
    tr_node *access = ev->b.before ? ev->b.before->previous : ev->b.block->last;
    access->position = choice->choice.index;
    access->positions = choice->choice.count;
    return result;
}

tr_value tr_read_choice(tr_evaluator *ev, tr_value choice) {
    tr_value result = tr_read(ev, choice.choice.items[0]);
    if (choice.choice.in_memory) return at_chosen(ev, &choice, result);
    if (gives_zeros(ev))
        result = tr_apply(ev, TR_SELECT,
                          (tr_value[]){is_chosen(ev, &choice, 0), result, tr_int_value(0)});
    for (int i = 1; i < choice.choice.count; i++) {
        tr_value item = tr_read(ev, choice.choice.items[i]);
        result = tr_apply(ev, TR_SELECT, (tr_value[]){is_chosen(ev, &choice, i), item, result});
    }
    return result;
}

/* A branch, and not a select, because other threads may be writing the other components. */
static tr_node *enter_if_chosen(tr_evaluator *ev, const tr_value *choice, int position) {
    tr_node *branch = TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, is_chosen(ev, choice, position).node);
    tr_enter(ev, &branch->body);
    return branch;
}

void tr_store_choice(tr_evaluator *ev, tr_value choice, tr_value v) {
    if (choice.choice.in_memory) {
        tr_store(ev, choice.choice.items[0], v);
        at_chosen(ev, &choice, v);
        return;
    }
    for (int i = 0; i < choice.choice.count; i++) {
        const tr_node *branch = enter_if_chosen(ev, &choice, i);
        tr_store(ev, choice.choice.items[i], v);
        tr_leave(ev, branch->block);
    }
}

tr_value tr_update_choice(tr_evaluator *ev, tr_op op, tr_value choice, tr_value v) {
    if (choice.choice.in_memory)
        return at_chosen(ev, &choice, tr_update(ev, op, choice.choice.items[0], v));
    tr_value old = {VALUE_NONE};
    for (int i = 0; i < choice.choice.count; i++) {
        tr_node *branch = enter_if_chosen(ev, &choice, i);
        if (!i) old = tr_meeting_place(ev, branch, tr_int_value(0));
        tr_store(ev, old, tr_update(ev, op, choice.choice.items[i], v));
        tr_leave(ev, branch->block);
    }
    return tr_read(ev, old);
}

/* ---- Attributes ---- */

static bool find_swizzle(tr_evaluator *ev, const tr_value *vector, const char *name,
                         tr_value *out) {
    static const char *const alphabets[] = {"xyzw", "rgba", "stpq"};
    int count = (int)strlen(name);
    for (int k = 0; k < TR_COUNT(alphabets) && count <= 4 && !vector->shape.columns; k++) {
        if (name[strspn(name, alphabets[k])]) continue;
        tr_value *items = TR_NEW(ev->cx, tr_value, count);
        for (int i = 0; i < count; i++) {
            ptrdiff_t position = strchr(alphabets[k], name[i]) - alphabets[k];
            if (position >= vector->shape.rows)
                TR_REFUSE(ev, "%s has no component '%c'", tr_describe(ev, vector), name[i]);
            items[i] = vector->tuple.items[position];
        }
        *out = count == 1 ? items[0] : tr_matrix_value(tr_dims_of(ev, count, 0), items);
        return true;
    }
    return false;
}

bool tr_shape_attribute(tr_dims shape, const char *name, tr_value *out) {
    if (strcmp(name, "n") != 0 && strcmp(name, "m") != 0) return false;
    *out = tr_int_value(*name == 'n' ? shape.rows : TR_MAX(shape.columns, 1));
    return true;
}

bool tr_matrix_attribute(tr_evaluator *ev, tr_value matrix, const char *name, tr_value *out) {
    if (find_swizzle(ev, &matrix, name, out) || tr_shape_attribute(matrix.shape, name, out))
        return true;
    if (strcmp(name, "ndim") == 0)
        *out = tr_int_value(matrix.shape.columns ? 2 : 1);
    else if (strcmp(name, "entries") == 0)
        *out = tr_tuple_value(VALUE_TUPLE, matrix.tuple.items, matrix.tuple.count);
    else if (*name != '_' && tr_find_in_library(ev, tr_format(ev->cx, "ti.Matrix.%s", name), out) &&
             out->kind == VALUE_FUNC)
        *out = tr_method_value(ev, *out, matrix);
    else
        return false;
    return true;
}
