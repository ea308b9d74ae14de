/* Compile-time values, and the conversions among them. */
#include "front/evaluate.h"

#include "base/limits.h"

tr_value tr_int_value(tr_wide integer) {
    return (tr_value){VALUE_NUMBER, .number = {.integer = integer, .kind = TR_INT_LITERAL}};
}

tr_value tr_float_value(double real) {
    return (tr_value){VALUE_NUMBER, .number = {.real = real, .kind = TR_FLOAT_LITERAL}};
}

tr_value tr_bool_value(bool truth) {
    return (tr_value){VALUE_NUMBER, .number = {.integer = truth, .kind = TR_BOOL_LITERAL}};
}

tr_value tr_string_value(const char *text) { return (tr_value){VALUE_STRING, .text = text}; }
tr_value tr_node_value(tr_node *node) { return (tr_value){VALUE_RUNTIME, .node = node}; }

tr_value tr_tuple_value(tr_value_kind kind, const tr_value *items, int count) {
    return (tr_value){kind, .tuple = {items, count, false}};
}

tr_value tr_method_value(tr_evaluator *ev, tr_value function, tr_value self) {
    tr_value pair[] = {function, self};
    return tr_tuple_value(VALUE_METHOD, tr_copy(ev->cx, pair, sizeof pair), 2);
}

bool tr_is_whole(const tr_value *v) {
    return v->kind == VALUE_NUMBER && v->number.kind != TR_FLOAT_LITERAL;
}

double tr_real_of(const tr_value *number) {
    return tr_is_whole(number) ? (double)number->number.integer : number->number.real;
}

bool tr_is_scalar(const tr_value *v) { return v->kind == VALUE_NUMBER || v->kind == VALUE_RUNTIME; }

bool tr_is_array(const tr_value *v) {
    return v->kind == VALUE_ARRAY || v->kind == VALUE_FIELD || v->kind == VALUE_STRUCT_FIELD;
}

bool tr_is_compound(const tr_value *v) {
    return v->kind == VALUE_TUPLE || v->kind == VALUE_MATRIX || v->kind == VALUE_STRUCT;
}

void tr_take_steps(tr_evaluator *ev, int steps) {
    ev->steps += steps;
    if (ev->steps > TR_MAX_STEPS)
        TR_REFUSE(ev, "this takes more than the limit of %d steps at compile time", TR_MAX_STEPS);
    if (ev->ir->node_count > TR_MAX_OPERATIONS)
        TR_REFUSE(ev, "unrolling and inlining make more than the limit of %d operations",
                  TR_MAX_OPERATIONS);
}

void tr_go_deeper(tr_evaluator *ev, const tr_value *tuple) {
    tr_take_steps(ev, tuple->tuple.count);
    if (++ev->syntax_depth > TR_MAX_SYNTAX_DEPTH)
        TR_REFUSE(ev, "tuples are nested more deeply than the limit of %d", TR_MAX_SYNTAX_DEPTH);
}

bool tr_has_items(const tr_value *v) {
    return tr_is_compound(v) || v->kind == VALUE_NDRANGE || v->kind == VALUE_GROUPED ||
           v->kind == VALUE_RANGE || v->kind == VALUE_FORMAT;
}

bool tr_exists_only_in_kernel(const tr_value *v) {
    bool is_made = v->kind == VALUE_STRUCT
                       ? !v->tuple.is_complex
                       : v->kind == VALUE_STRUCT_FIELD || v->kind == VALUE_METHOD;
    return is_made && !v->handle;
}

bool tr_is_static(tr_evaluator *ev, const tr_value *v) {
    if (!tr_has_items(v))
        return v->kind != VALUE_RUNTIME && v->kind != VALUE_VARIABLE && v->kind != VALUE_ELEMENT &&
               v->kind != VALUE_CHOICE && v->kind != VALUE_VIEW;
    tr_go_deeper(ev, v);
    int i = 0;
    while (i < v->tuple.count && tr_is_static(ev, &v->tuple.items[i])) i++;
    ev->syntax_depth--;
    return i == v->tuple.count;
}

const char *tr_describe(tr_evaluator *ev, const tr_value *v) {
    switch (v->kind) {
    case VALUE_NONE: return "None";
    case VALUE_NUMBER: return tr_is_whole(v) ? "an integer" : "a float";
    case VALUE_STRING:
    case VALUE_FORMAT: return "a string";
    case VALUE_TUPLE:
        return tr_format(ev->cx, "a %s of %d", v->tuple.is_list ? "list" : "tuple", v->tuple.count);
    case VALUE_TYPE: return tr_format(ev->cx, "the type %s", tr_type_name(v->type));
    case VALUE_BUILTIN: return tr_format(ev->cx, "'%s'", v->text);
    case VALUE_MATRIX: return tr_shape_text(ev->cx, v->shape);
    case VALUE_MATRIX_TYPE: return "a vector or matrix type";
    case VALUE_STRUCT:
        if (tr_object_of(v)) return tr_describe_class(ev, v->tuple.type);
        return tr_is_complex(v) ? "a complex number"
                                : tr_format(ev->cx, "a struct with %s", tr_member_names(ev, v));
    case VALUE_VIEW: return "an element of a field";
    case VALUE_SUPER: return "super()";
    case VALUE_UNCHOOSABLE: return tr_format(ev->cx, "a choice between %s", v->text);
    case VALUE_STRUCT_TYPE: return "a struct type";
    case VALUE_SETTER:
    case VALUE_ITEM_SETTER:
    case VALUE_METHOD:
    case VALUE_PROPERTY: return "a method";
    case VALUE_FUNC:
    case VALUE_PLAIN_FUNCTION: return "a function";
    case VALUE_KERNEL: return "a kernel";
    case VALUE_ARRAY_TYPE:
    case VALUE_STRUCT_ARRAY_TYPE:
    case VALUE_TEMPLATE: return "an annotation";
    case VALUE_STRUCT_FIELD: return v->handle ? "a field" : "an array";
    case VALUE_FIELD: return "a field";
    case VALUE_OBJECT: return tr_format(ev->cx, "a Python %s", ev->host->show(ev->host, v, true));
    case VALUE_ARRAY: return tr_format(ev->cx, "the array '%s'", v->element.buffer->name);
    case VALUE_RANGE:
    case VALUE_GROUPED:
    case VALUE_NDRANGE: return "a range";
    case VALUE_CHANGING:
    case VALUE_RUNTIME:
    case VALUE_VARIABLE:
    case VALUE_CHOICE:
    case VALUE_ELEMENT: break;
    }
    return "a run-time number";
}

bool tr_answered(tr_evaluator *ev, tr_answer answer) {
    if (answer == TR_FAILED) TR_REFUSE(ev, "%s", ev->host->problem);
    return answer == TR_FOUND;
}

tr_value tr_read(tr_evaluator *ev, tr_value v) {
    if (v.kind == VALUE_VARIABLE) {
        tr_note_use(ev, v.node, false);
        return tr_node_value(tr_get(&ev->b, v.node));
    }
    if (v.kind == VALUE_ELEMENT)
        return tr_node_value(
            tr_access_at(&ev->b, TR_LOAD, v.element.buffer, v.element.indices, NULL));
    if (v.kind == VALUE_CHOICE) return tr_read_choice(ev, v);
    if (v.kind == VALUE_VIEW) return tr_read(ev, tr_element_viewed(ev, &v));
    if (!tr_is_compound(&v) || tr_is_static(ev, &v)) return v;
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++) items[i] = tr_read(ev, v.tuple.items[i]);
    v.tuple.items = items;
    v.tuple.in_array = false;
    return v;
}

void tr_refuse_number(tr_evaluator *ev, const tr_value *v) {
    if (tr_is_complex(v))
        TR_REFUSE(ev, "expected a real number, but this is a complex number; take .real, or start "
                      "with a complex value such as 0j");
    if (!tr_is_array(v)) TR_REFUSE(ev, "expected a number, but this is %s", tr_describe(ev, v));
    TR_REFUSE(ev, "expected a number, but this is %s; index it%s", tr_describe(ev, v),
              tr_rank_of(v) ? "" : " with [None]");
}

tr_node *tr_scalar_node(tr_evaluator *ev, tr_value v) {
    v = tr_read(ev, v);
    if (v.kind == VALUE_RUNTIME) return v.node;
    if (v.kind != VALUE_NUMBER) tr_refuse_number(ev, &v);
    tr_node *n = tr_add(&ev->b, TR_LITERAL, TR_VOID, 0, NULL);
    n->literal = tr_copy(ev->cx, &v.number, sizeof v.number);
    return n;
}

tr_type tr_type_of_value(tr_evaluator *ev, const tr_value *v) {
    if (v->kind == VALUE_TYPE) return v->type;
    if (v->kind != VALUE_BUILTIN) return TR_VOID;
    if (strcmp(v->text, "float") == 0) return ev->ir->options.default_float;
    if (strcmp(v->text, "int") == 0) return ev->ir->options.default_int;
    return strcmp(v->text, "bool") == 0 ? TR_BOOL : TR_VOID;
}

static int within_unroll_limit(tr_evaluator *ev, tr_wide count) {
    if (count > TR_MAX_UNROLL)
        TR_REFUSE(ev, "this has more than the limit of %d items at compile time", TR_MAX_UNROLL);
    tr_take_steps(ev, (int)count);
    return (int)count;
}

static tr_wide known_bound(tr_evaluator *ev, const tr_value *bound) {
    if (!tr_is_whole(bound) || !tr_type_holds(TR_I64, bound->number.integer))
        TR_REFUSE(ev, "to be unrolled, a range needs integers known at compile time, not %s",
                  tr_describe(ev, bound));
    return bound->number.integer;
}

static int range_length(tr_evaluator *ev, const tr_value *bounds, tr_wide step) {
    tr_wide span = known_bound(ev, &bounds[1]) - known_bound(ev, &bounds[0]);
    tr_wide length = (span + step - (step > 0 ? 1 : -1)) / step;
    return within_unroll_limit(ev, TR_MAX(length, 0));
}

static tr_value range_items(tr_evaluator *ev, const tr_value *bounds) {
    tr_wide step = known_bound(ev, &bounds[2]);
    int count = range_length(ev, bounds, step);
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) items[i] = tr_int_value(bounds[0].number.integer + i * step);
    return tr_tuple_value(VALUE_TUPLE, items, count);
}

static tr_value ndrange_items(tr_evaluator *ev, const tr_value *bounds, int rank, bool grouped) {
    int lengths[TR_MAX_RANK] = {0}, count = 1;
    for (int axis = 0; axis < rank; axis++) {
        lengths[axis] = range_length(ev, bounds + 2 * (ptrdiff_t)axis, 1);
        count = within_unroll_limit(ev, (tr_wide)count * lengths[axis]);
    }
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) {
        tr_value *index = TR_NEW(ev->cx, tr_value, rank);
        for (int axis = rank - 1, rest = i; axis >= 0 && lengths[axis]; rest /= lengths[axis--])
            index[axis] =
                tr_int_value(bounds[2 * (ptrdiff_t)axis].number.integer + rest % lengths[axis]);
        items[i] = grouped     ? tr_matrix_value(tr_dims_of(ev, rank, 0), index)
                   : rank == 1 ? index[0]
                               : tr_tuple_value(VALUE_TUPLE, index, rank);
    }
    return tr_tuple_value(VALUE_TUPLE, items, count);
}

static tr_value keys_of(tr_evaluator *ev, const tr_value *keywords) {
    tr_value *keys = TR_NEW(ev->cx, tr_value, keywords->tuple.count);
    for (int i = 0; i < keywords->tuple.count; i++)
        keys[i] = tr_string_value(keywords->tuple.names[i]);
    return tr_tuple_value(VALUE_TUPLE, keys, keywords->tuple.count);
}

tr_value tr_items(tr_evaluator *ev, tr_value v) {
    if (v.kind == VALUE_TUPLE) return v;
    if (tr_is_named_tuple(&v)) return tr_tuple_value(VALUE_TUPLE, v.tuple.items, v.tuple.count);
    if (v.kind == VALUE_STRUCT && v.tuple.is_keywords) return keys_of(ev, &v);
    if (v.kind == VALUE_RANGE || v.kind == VALUE_NDRANGE || v.kind == VALUE_GROUPED)
        v = tr_settled(ev, v);
    if (v.kind == VALUE_RANGE) return range_items(ev, v.tuple.items);
    if (v.kind == VALUE_MATRIX) return tr_rows_of(ev, v);
    bool grouped = v.kind == VALUE_GROUPED;
    if (grouped) v = v.tuple.items[0];
    if (v.kind == VALUE_NDRANGE)
        return ndrange_items(ev, v.tuple.items, v.tuple.count / 2, grouped);
    tr_value items;
    if (v.kind == VALUE_STRUCT && tr_call_special(ev, v, "__iter__", NULL, &items) &&
        items.kind == VALUE_TUPLE)
        return items;
    if (v.kind != VALUE_OBJECT ||
        !tr_answered(ev, ev->host->iterate(ev->host, &v, TR_MAX_UNROLL + 1, &items)))
        TR_REFUSE(ev, "expected a sequence known at compile time, but this is %s",
                  tr_describe(ev, &v));
    within_unroll_limit(ev, items.tuple.count);
    tr_value *own = (tr_value *)items.tuple.items; /* The host made them for this call. */
    for (int i = 0; i < items.tuple.count; i++)
        if (own[i].kind == VALUE_VIEW) own[i] = tr_element_viewed(ev, &own[i]);
    return items;
}
