/* Vectors and matrices. They exist only in the evaluator, as lists of scalars in row order, so the
 * IR and the back ends never see one. The components of a value all have one type. */
#include "front/evaluate.h"

#include "base/limits.h"

tr_dims tr_dims_of(tr_evaluator *ev, tr_wide rows, tr_wide columns) {
    if (rows < 0 || columns < 0 || rows > TR_MAX_COMPONENTS || columns > TR_MAX_COMPONENTS ||
        rows * columns > TR_MAX_COMPONENTS)
        TR_REFUSE(ev, "a vector or a matrix can have at most %d components", TR_MAX_COMPONENTS);
    return (tr_dims){(uint16_t)rows, (uint16_t)columns};
}

const char *tr_shape_text(tr_ctx *cx, tr_dims shape) {
    if (shape.columns) return tr_format(cx, "a %d by %d matrix", shape.rows, shape.columns);
    return tr_format(cx, "a vector of %d", shape.rows);
}

tr_value tr_matrix_value(tr_dims shape, const tr_value *components) {
    return (tr_value){VALUE_MATRIX, shape, .tuple = {components, tr_component_count(shape)}};
}

static void unify_constants(tr_evaluator *ev, tr_value *items, int count) {
    int kind = TR_BOOL_LITERAL;
    for (int i = 0; i < count; i++) kind = TR_MAX(kind, (int)tr_present(items[i]).number.kind);
    for (int i = 0; i < count && kind != TR_BOOL_LITERAL; i++)
        items[i] = tr_as_literal(ev, items[i], kind == TR_FLOAT_LITERAL);
}

/* Types are not known yet. So each component is cast to the type of the maximum of them all, which
 * is their promoted type; the maximum itself is never used. */
static void unify_nodes(tr_evaluator *ev, tr_value *items, int count) {
    tr_node *widest = NULL;
    for (int i = 0; i < count; i++) {
        tr_node *n = tr_scalar_node(ev, items[i]);
        items[i] = tr_node_value(n);
        widest = widest ? tr_untyped_op(ev, TR_MAX, TR_VOID, (tr_node *[]){widest, n}) : n;
    }
    for (int i = 0; i < count && count > 1; i++) {
        items[i].node = TR_ADD_NODE(&ev->b, TR_OP, TR_VOID, items[i].node, widest);
        items[i].node->op = TR_CAST;
    }
}

static tr_value unified(tr_evaluator *ev, tr_value matrix) {
    int count = matrix.tuple.count, constants = 0;
    tr_value *items = tr_copy(ev->cx, matrix.tuple.items, (size_t)count * sizeof *items);
    for (int i = 0; i < count; i++) constants += tr_present(items[i]).kind == VALUE_NUMBER;
    if (constants == count)
        unify_constants(ev, items, count);
    else
        unify_nodes(ev, items, count);
    return tr_matrix_value(matrix.shape, items);
}

bool tr_is_sequence(const tr_value *v) {
    return v->kind == VALUE_TUPLE || v->kind == VALUE_OBJECT || v->kind == VALUE_RANGE ||
           v->kind == VALUE_MATRIX;
}

tr_value tr_arrange(tr_evaluator *ev, tr_value v) {
    if (v.kind == VALUE_MATRIX) return v;
    tr_value rows = tr_items(ev, v);
    if (!rows.tuple.count || !tr_is_sequence(rows.tuple.items))
        return tr_matrix_value(tr_dims_of(ev, rows.tuple.count, 0), rows.tuple.items);
    tr_value_list all = {0};
    int columns = 0;
    for (int i = 0; i < rows.tuple.count; i++) {
        tr_value row = tr_items(ev, rows.tuple.items[i]);
        if (!row.tuple.count || (i && row.tuple.count != columns))
            TR_REFUSE(ev, "the rows of a matrix must have one length, and not be empty");
        columns = tr_dims_of(ev, rows.tuple.count, row.tuple.count).columns;
        for (int k = 0; k < columns; k++) TR_PUSH(ev->cx, all, row.tuple.items[k]);
    }
    return tr_matrix_value(tr_dims_of(ev, rows.tuple.count, columns), all.items);
}

tr_value tr_to_matrix(tr_evaluator *ev, tr_value v) {
    return v.kind == VALUE_MATRIX ? v : unified(ev, tr_arrange(ev, v));
}

tr_value tr_rows_of(tr_evaluator *ev, tr_value matrix) {
    int rows = matrix.shape.rows, columns = matrix.shape.columns;
    if (!columns) return tr_tuple_value(VALUE_TUPLE, matrix.tuple.items, rows);
    tr_value *items = TR_NEW(ev->cx, tr_value, rows);
    for (int i = 0; i < rows; i++)
        items[i] = tr_matrix_value((tr_dims){(uint16_t)columns, 0},
                                   matrix.tuple.items + (ptrdiff_t)i * columns);
    return tr_tuple_value(VALUE_TUPLE, items, rows);
}

tr_value tr_broadcast(tr_evaluator *ev, tr_dims shape, tr_value v) {
    int count = tr_component_count(shape);
    tr_take_steps(ev, count);
    if (tr_is_scalar(&v)) {
        tr_value *items = TR_NEW(ev->cx, tr_value, count);
        for (int i = 0; i < count; i++) items[i] = v;
        return tr_matrix_value(shape, items);
    }
    if (tr_is_array(&v)) tr_refuse_number(ev, &v);
    if (tr_is_sequence(&v)) v = tr_arrange(ev, v);
    if (v.kind != VALUE_MATRIX || !tr_same_shape(v.shape, shape))
        TR_REFUSE(ev, "expected a number or %s, but this is %s", tr_shape_text(ev->cx, shape),
                  tr_describe(ev, &v));
    return v;
}

/* Whether Python's rules for constants would differ from what a typed component does. */
static bool must_not_fold(tr_op op, const tr_value *operands) {
    bool rounds = tr_op_has(op, TR_ROUNDS);
    bool divides = op == TR_DIV && operands[1].kind == VALUE_NUMBER;
    return rounds || op == TR_POW || op == TR_NOT || (divides && tr_real_of(&operands[1]) == 0);
}

bool tr_apply_to_components(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out) {
    int arity = tr_ops[op].arity, first = 0;
    while (first < arity && operands[first].kind != VALUE_MATRIX) first++;
    if (first == arity || operands[0].kind == VALUE_STRING) return false;
    tr_dims shape = operands[first].shape;
    tr_value whole[3], parts[3] = {0};
    for (int k = 0; k < arity; k++) {
        bool listed = tr_is_sequence(&operands[k]);
        whole[k] = tr_broadcast(ev, shape, listed ? tr_to_matrix(ev, operands[k]) : operands[k]);
    }
    tr_value *items = TR_NEW(ev->cx, tr_value, tr_component_count(shape));
    for (int i = 0; i < tr_component_count(shape); i++) {
        for (int k = 0; k < arity; k++) parts[k] = whole[k].tuple.items[i];
        items[i] = (must_not_fold(op, parts) ? tr_apply_at_run_time : tr_apply)(ev, op, parts);
    }
    *out = tr_matrix_value(shape, items);
    return true;
}

tr_value tr_cast_components(tr_evaluator *ev, tr_op op, tr_type type, tr_value v) {
    if (v.kind != VALUE_MATRIX) {
        tr_node *x = tr_scalar_node(ev, v);
        return tr_node_value(tr_untyped_op(ev, op, type, &x));
    }
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++)
        items[i] = tr_cast_components(ev, op, type, v.tuple.items[i]);
    return tr_matrix_value(v.shape, items);
}

void tr_flatten(tr_evaluator *ev, tr_value v, tr_value_list *out) {
    if (!tr_is_sequence(&v) && v.kind != VALUE_STRUCT) {
        TR_PUSH(ev->cx, *out, v);
        return;
    }
    if (v.kind != VALUE_MATRIX && v.kind != VALUE_STRUCT) v = tr_items(ev, v);
    tr_go_deeper(ev, &v);
    for (int i = 0; i < v.tuple.count; i++) tr_flatten(ev, v.tuple.items[i], out);
    ev->syntax_depth--;
}
