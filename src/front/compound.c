/* The types of vectors, matrices and structs: making values of them, and converting to them. */
#include "front/builtin.h"

bool tr_is_data_type(tr_evaluator *ev, const tr_value *v) {
    return v->kind == VALUE_MATRIX_TYPE || v->kind == VALUE_STRUCT_TYPE || tr_type_of_value(ev, v);
}

/* A constant stays one if it would take this type anyway, so that ti.static can use it. An f64 one
 * would not, on meeting an f32, so it stays only where there is no run time. */
static tr_value as_component(tr_evaluator *ev, tr_type type, tr_value v) {
    const tr_options *options = &ev->ir->options;
    tr_value now = tr_present(v);
    if (now.kind == VALUE_NUMBER && type == options->default_float &&
        (type == TR_F32 || ev->frame->all_static))
        return tr_as_literal(ev, v, true);
    if (tr_is_whole(&now) && type == options->default_int &&
        tr_type_holds(type, now.number.integer))
        return tr_as_literal(ev, v, false);
    return tr_node_value(tr_converted(ev, type, v));
}

static tr_value with_components_of(tr_evaluator *ev, tr_type type, tr_value matrix) {
    int count = matrix.tuple.count;
    if (!type) return tr_to_matrix(ev, tr_rows_of(ev, matrix));
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) items[i] = as_component(ev, type, matrix.tuple.items[i]);
    return tr_matrix_value(matrix.shape, items);
}

int tr_member_index(const tr_value *v, const char *name) {
    for (int i = 0; i < v->tuple.count; i++)
        if (strcmp(v->tuple.names[i], name) == 0) return i;
    return -1;
}

tr_value tr_member_like(tr_evaluator *ev, const tr_value *like, int index, tr_value v) {
    if (tr_is_scalar(&v)) return like->tuple.is_complex && index ? tr_int_value(0) : v;
    if (like->tuple.is_complex && v.kind != VALUE_STRUCT) tr_refuse_number(ev, &v);
    bool fits = v.kind == VALUE_STRUCT && v.tuple.count == like->tuple.count;
    int found = fits ? tr_member_index(&v, like->tuple.names[index]) : -1;
    if (found < 0)
        TR_REFUSE(ev, "expected a struct with %s, but this is %s", tr_member_names(ev, like),
                  tr_describe(ev, &v));
    return v.tuple.items[found];
}

const char *tr_member_names(tr_evaluator *ev, const tr_value *v) {
    tr_text text = {.cx = ev->cx};
    for (int i = 0; i < v->tuple.count; i++)
        tr_write(&text, "%s%s", i ? ", " : "", v->tuple.names[i]);
    return tr_text_string(&text);
}

tr_value tr_struct_value(tr_evaluator *ev, const tr_value *type, const tr_value *members) {
    return (tr_value){VALUE_STRUCT,
                      .tuple = {members, type->tuple.count, .is_complex = type->tuple.is_complex,
                                .names = type->tuple.names,
                                .type = tr_copy(ev->cx, type, sizeof *type)}};
}

const char *tr_key_name(tr_evaluator *ev, tr_value key) {
    key = tr_settled(ev, key);
    if (!tr_is_static(ev, &key)) TR_REFUSE(ev, "a key must be known at compile time");
    return tr_static_text(ev, key);
}

tr_value tr_struct_of_pairs(tr_evaluator *ev, tr_value pairs) {
    tr_value *members = TR_NEW(ev->cx, tr_value, pairs.tuple.count);
    const char **names = TR_NEW(ev->cx, const char *, pairs.tuple.count);
    tr_value made = {VALUE_STRUCT, .tuple = {members, .names = names}};
    for (int i = 0; i < pairs.tuple.count; i++) {
        const tr_value *pair = pairs.tuple.items[i].tuple.items;
        const char *name = tr_key_name(ev, pair[0]);
        tr_take_steps(ev, made.tuple.count);
        int index = tr_member_index(&made, name);
        if (index < 0) index = made.tuple.count++;
        names[index] = name;
        members[index] = pair[1];
    }
    return made;
}

static tr_value as_member(tr_evaluator *ev, const tr_value *type, tr_value v) {
    if (type->kind == VALUE_ARRAY_TYPE || type->kind == VALUE_STRUCT_ARRAY_TYPE) {
        if (type->kind == VALUE_ARRAY_TYPE) tr_check_array(ev, "a member of the pack", type, v);
        return v;
    }
    tr_type scalar = tr_type_of_value(ev, type);
    return scalar ? as_component(ev, scalar, v) : tr_as_type(ev, type, v);
}

tr_value tr_as_type(tr_evaluator *ev, const tr_value *type, tr_value v) {
    if (type->kind == VALUE_MATRIX_TYPE) {
        v = type->shape.rows ? tr_broadcast(ev, type->shape, v) : tr_arrange(ev, v);
        return with_components_of(ev, type->type, v);
    }
    if (type->kind != VALUE_STRUCT_TYPE)
        return tr_cast_components(ev, TR_CAST, tr_type_of_value(ev, type), v);
    if (tr_extends(ev, &v, type)) return v;
    tr_value *members = TR_NEW(ev->cx, tr_value, type->tuple.count);
    for (int i = 0; i < type->tuple.count; i++)
        members[i] = as_member(ev, &type->tuple.items[i], tr_member_like(ev, type, i, v));
    return tr_struct_value(ev, type, members);
}

/* ---- Calling a type ---- */

/* vec4(v.xy, 0, 1) */
static tr_value construct_matrix(tr_evaluator *ev, const tr_value *type, tr_arguments *args) {
    tr_value_list all = {0};
    const tr_value *values = tr_positional(ev, args, 1, INT32_MAX);
    if (args->values.count == 1 && (tr_is_scalar(values) || !type->shape.rows))
        return tr_as_type(ev, type, *values);
    for (int i = 0; i < args->values.count; i++) tr_flatten(ev, values[i], &all);
    if (all.count != tr_component_count(type->shape))
        TR_REFUSE(ev, "%s has %d components, but is given %d", tr_shape_text(ev->cx, type->shape),
                  tr_component_count(type->shape), all.count);
    return with_components_of(ev, type->type, tr_matrix_value(type->shape, all.items));
}

/* As in Taichi, a number given for a struct goes to that struct's first member. */
static tr_value given_member(tr_evaluator *ev, const tr_value *type, tr_value v) {
    if (type->kind != VALUE_STRUCT_TYPE || !type->tuple.count || !tr_is_scalar(&v))
        return as_member(ev, type, v);
    tr_arguments args = {.callee = ""};
    tr_add_argument(ev, &args, NULL, v);
    return tr_construct(ev, type, &args);
}

static tr_value construct_struct(tr_evaluator *ev, const tr_value *type, tr_arguments *args) {
    int count = type->tuple.count;
    tr_value *members = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < args->values.count; i++) {
        const char *name = args->names.items[i];
        int index = name ? tr_member_index(type, name) : i;
        if (index < 0 || index >= count)
            TR_REFUSE(ev, "%s() has only the members %s", args->callee, tr_member_names(ev, type));
        if (members[index].kind) TR_REFUSE(ev, "%s() is given '%s' twice", args->callee, name);
        members[index] = given_member(ev, &type->tuple.items[index], args->values.items[i]);
    }
    for (int i = 0; i < count; i++)
        if (!members[i].kind) members[i] = as_member(ev, &type->tuple.items[i], tr_int_value(0));
    return tr_struct_value(ev, type, members);
}

tr_value tr_construct(tr_evaluator *ev, const tr_value *type, tr_arguments *args) {
    if (type->kind == VALUE_MATRIX_TYPE) return construct_matrix(ev, type, args);
    return (type->tuple.is_complex ? tr_construct_complex : construct_struct)(ev, type, args);
}

/* ---- Builtins ---- */

static tr_type optional_type(tr_evaluator *ev, tr_value v) {
    return v.kind ? tr_needed_type(ev, v) : TR_VOID;
}

/* ti.Vector(items, dt) and ti.Matrix(rows, dt) */
tr_value tr_call_matrix(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 1, (const char *[]){"arr", "dt", NULL});
    if (!values[1].kind) return tr_to_matrix(ev, values[0]);
    return with_components_of(ev, tr_needed_type(ev, values[1]), tr_arrange(ev, values[0]));
}

static int optional_length(tr_evaluator *ev, const char *name, tr_value v) {
    return v.kind ? tr_needed_count(ev, name, v, 1, UINT16_MAX) : 0;
}

tr_value tr_call_vector_type(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 0, (const char *[]){"n", "dtype", NULL});
    return (tr_value){VALUE_MATRIX_TYPE, tr_dims_of(ev, optional_length(ev, "n", values[0]), 0),
                      .type = optional_type(ev, values[1])};
}

tr_value tr_call_matrix_type(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 0, (const char *[]){"n", "m", "dtype", NULL});
    int rows = optional_length(ev, "n", values[0]), columns = optional_length(ev, "m", values[1]);
    tr_dims shape = rows && columns ? tr_dims_of(ev, rows, columns) : (tr_dims){0};
    return (tr_value){VALUE_MATRIX_TYPE, shape, .type = optional_type(ev, values[2])};
}

static tr_value by_keyword(tr_evaluator *ev, tr_value_kind kind, const tr_arguments *args) {
    if (!args->names.count || !args->names.items[0])
        TR_REFUSE(ev, "%s() takes its members by keyword", args->callee);
    return (tr_value){
        kind, .tuple = {args->values.items, args->values.count, .names = args->names.items}};
}

tr_value tr_call_struct_type(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    for (int i = 0; i < args->values.count; i++)
        if (!tr_is_data_type(ev, &args->values.items[i])) tr_needed_type(ev, args->values.items[i]);
    return by_keyword(ev, VALUE_STRUCT_TYPE, args);
}

tr_value tr_call_struct(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    if (args->values.count == 1 && !args->names.items[0] &&
        args->values.items->kind == VALUE_STRUCT) {
        tr_value dict = args->values.items[0];
        args->values.count = args->places.count = args->names.count = 0;
        for (int i = 0; i < dict.tuple.count; i++)
            tr_add_argument(ev, args, dict.tuple.names[i], dict.tuple.items[i]);
    }
    for (int i = 0; i < args->values.count; i++) {
        tr_value *member = &args->values.items[i];
        if (tr_is_sequence(member)) *member = tr_to_matrix(ev, *member);
    }
    return by_keyword(ev, VALUE_STRUCT, args);
}
