/* convert.c: once the types are solved, make each conversion a node.
 *     x[i] * n    =>    x[i] * f32(n) */
#include "front/typing.h"

/* The float literal that a GET reads, if it is all that an unannotated variable is ever given. */
static tr_node *literal_behind(const tr_solver *s, const tr_node *get) {
    const tr_facts *f = &s->facts[get->target->id];
    if (get->position || f->fixed || !f->first_set || tr_facts_of_local(s, get->target)->reassigned)
        return NULL;
    tr_node *value = tr_original(f->first_set->in[0]);
    return value->kind == TR_LITERAL && value->literal->kind == TR_FLOAT_LITERAL ? value : NULL;
}

/* After `dt = 0.1`, an f64 meets the literal, which is in the GET's note, and not its rounding. */
static void convert(tr_builder *b, tr_node **operand_slot, tr_type type) {
    tr_node *n = tr_original(*operand_slot);
    if (type == TR_F64 && n->kind == TR_GET && n->note) n = tr_original(n->note);
    *operand_slot = tr_cast(b, type, n);
}

static void require_defined(const tr_solver *s, const tr_node *n, tr_type type) {
    if (!tr_op_accepts(n->op, type))
        tr_fail(s->ir->cx, n->at, "'%s' is not defined for %s", tr_op_spelling(n->op),
                tr_type_name(type));
}

/* A count too large for the shifted type must not wrap round to a small one. */
static void convert_shift_count(const tr_solver *s, tr_builder *b, const tr_node *n,
                                tr_node **count, tr_type type) {
    *count = tr_original(*count);
    if ((*count)->type != TR_BOOL) require_defined(s, n, (*count)->type);
    if (tr_types[(*count)->type].bits > tr_types[type].bits)
        *count = tr_with_number(b, TR_MIN, tr_as_unsigned(b, *count), 64);
    convert(b, count, type);
}

/* Converts the right operand of an operator that works in `type`. */
static void convert_right(const tr_solver *s, tr_builder *b, tr_node *n, tr_node **right,
                          tr_type type) {
    *right = tr_original(*right);
    if (n->op == TR_POW && !tr_is_float((*right)->type)) {
        n->op = TR_POWI;
        convert(b, right, TR_MAX((*right)->type, TR_I32));
        if (!tr_is_float(type) && tr_is_signed((*right)->type) && (*right)->kind == TR_CONST &&
            (int64_t)(*right)->bits < 0)
            tr_fail(s->ir->cx, n->at, "an integer cannot be raised to a negative power");
        return;
    }
    require_defined(s, n, type);
    if (tr_op_has(n->op, TR_SHIFTS))
        convert_shift_count(s, b, n, right, type);
    else
        convert(b, right, type);
}

static void convert_bit_cast(const tr_solver *s, tr_builder *b, tr_node *n, tr_term x) {
    tr_type from = x.weak && tr_types[n->type].bits == 64 ? TR_F64 : tr_natural_type(s, x);
    if (tr_types[from].bits != tr_types[n->type].bits)
        tr_fail(s->ir->cx, n->at, "bit_cast needs types of one size, not %s and %s",
                tr_type_name(from), tr_type_name(n->type));
    convert(b, &n->in[0], from);
    tr_replace(s->ir, n, tr_bit_cast(b, n->type, n->in[0]));
}

/* `a and b` comes as `b if a else a`. On bools, later passes know it better as `a & b`. */
static void restore_logic(const tr_solver *s, tr_builder *b, tr_node *n) {
    if (n->in[0] == n->in[2])
        tr_replace(s->ir, n, tr_binary(b, TR_AND, n->in[0], n->in[1]));
    else if (n->in[0] == n->in[1])
        tr_replace(s->ir, n, tr_binary(b, TR_OR, n->in[0], n->in[2]));
}

static bool depends_on_order(tr_op op) {
    return op == TR_MIN || op == TR_MAX ||
           (tr_op_has(op, TR_COMPARES) && !tr_op_has(op, TR_COMMUTES));
}

/* The operator's value, for a signed and an unsigned integer, neither of which may wrap. */
static tr_node *by_value(tr_builder *b, const tr_node *n, tr_type type) {
    tr_node *in[] = {tr_original(n->in[0]), tr_original(n->in[1])};
    int side = tr_is_signed(in[1]->type); /* Of the signed one. */
    tr_node *is_negative = tr_with_number(b, TR_LT, in[side], 0);
    if (n->op == TR_MAX) in[side] = tr_with_number(b, TR_MAX, in[side], 0);
    if (n->op == TR_MIN && type < in[!side]->type && tr_is_signed(type))
        in[!side] = tr_binary(b, TR_MIN, in[!side], tr_const(b->ir, TR_U64, INT64_MAX));
    tr_node *left = tr_cast(b, type, in[0]);
    tr_node *result = tr_binary(b, n->op, left, tr_cast(b, type, in[1]));
    if (!tr_op_has(n->op, TR_COMPARES)) return result;
    bool holds_if_negative = (n->op == TR_LT || n->op == TR_LE) == (side == 0);
    return holds_if_negative ? tr_binary(b, TR_OR, result, is_negative)
                             : tr_binary(b, TR_AND, result, tr_unary(b, TR_NOT, is_negative));
}

/* The note on an operator or an update holds its working type, found while literals were still
 * literals. */
static void convert_op(const tr_solver *s, tr_builder *b, tr_node *n) {
    tr_type type = (tr_type)(intptr_t)n->note;
    if (n->op == TR_BIT_CAST) {
        convert_bit_cast(s, b, n, (tr_term){tr_original(n->in[0])->type, type == TR_VOID, NULL});
    } else if (n->op == TR_CAST || (tr_op_has(n->op, TR_ROUNDS) && !tr_is_float(type))) {
        convert(b, &n->in[0], n->type);
        if (n->in[0]->kind == TR_GET) n->in[0]->note = NULL; /* The rounding is wanted. */
        tr_replace(s->ir, n, n->in[0]);
    } else if (depends_on_order(n->op) &&
               tr_differ_in_sign(tr_original(n->in[0])->type, tr_original(n->in[1])->type)) {
        tr_replace(s->ir, n, by_value(b, n, type));
    } else {
        for (int i = 0; i < n->count - 1; i++)
            convert(b, &n->in[i], n->op == TR_SELECT && i == 0 ? TR_BOOL : type);
        convert_right(s, b, n, &n->in[n->count - 1], type);
        if (n->op == TR_SELECT) restore_logic(s, b, n);
    }
}

static tr_type update_type(const tr_solver *s, const tr_node *n) {
    tr_term value = tr_term_of(s, tr_operand_value(n));
    tr_type type =
        tr_working_type(s, n->op, (tr_term){n->type, .integers = tr_all_integers(n->type)}, value);
    /* Taichi's atomic forms convert the operand first. For the others that makes no difference if
     * both are integers that wrap, or both floats, bar one rounding. */
    bool converts_first = tr_op_reducer(n->op) && n->type != TR_BOOL &&
                          (n->op != TR_MUL || tr_is_float(n->type) || !tr_is_float(type));
    return converts_first && (tr_op_has(n->op, TR_FLOATS) || !tr_is_float(type)) ? n->type : type;
}

static void convert_indices(const tr_solver *s, tr_builder *b, tr_node *n) {
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        tr_type type = tr_original(n->in[axis])->type;
        if (tr_is_float(type))
            tr_fail(s->ir->cx, n->at,
                    "an index of '%s' must be an integer, but this one is a float",
                    n->access.buffer->name);
        convert(b, &n->in[axis], TR_MAX(type, s->ir->index_type));
    }
}

static void convert_report(const tr_solver *s, tr_builder *b, tr_node *n) {
    tr_piece *pieces = s->ir->sites.items[n->index].pieces;
    for (int i = 0; i < n->count; i++) {
        pieces[i].type =
            tr_settle_format(s->ir->cx, n->at, &pieces[i], tr_original(n->in[i])->type);
        convert(b, &n->in[i], pieces[i].type);
    }
}

static void convert_check(const tr_solver *s, tr_builder *b, tr_node *n) {
    tr_piece *pieces = s->ir->sites.items[n->index].pieces;
    tr_type type = TR_MAX(tr_original(n->in[0])->type, TR_I32);
    if (tr_is_float(type))
        tr_fail(s->ir->cx, n->at, "an index must be an integer, but this one is a float");
    for (int i = 0; i < n->count; i++) convert(b, &n->in[i], pieces[i].type = type);
}

static tr_node *constant_for(tr_ir *ir, const tr_node *n) {
    const tr_literal *literal = n->literal;
    tr_node *param = literal->is_hidden ? ((const tr_hidden *)literal)->param : NULL;
    if (param) {
        param->type = n->type;
        return param;
    }
    if (n->type != TR_F64) return tr_const(ir, n->type, (tr_bits)literal->integer);
    double real = literal->kind == TR_FLOAT_LITERAL ? literal->real : (double)literal->integer;
    return tr_const(ir, TR_F64, tr_float_bits(TR_F64, real));
}

static void convert_node(const tr_solver *s, tr_node *n) {
    tr_builder b = tr_before(s->ir, n);
    if (tr_is_access(n)) convert_indices(s, &b, n);
    switch (n->kind) {
    case TR_LITERAL: tr_replace(s->ir, n, constant_for(s->ir, n)); break;
    case TR_VAR: n->var.typed_with = NULL; break;
    case TR_OP: convert_op(s, &b, n); break;
    case TR_SET: convert(&b, &n->in[0], n->target->type); break;
    case TR_STORE: convert(&b, &n->in[n->count - 1], n->access.buffer->type); break;
    case TR_UPDATE:
    case TR_ATOMIC:
        convert_right(s, &b, n, &n->in[n->count - 1], (tr_type)(intptr_t)n->note);
        break;
    case TR_MARK:
        if (n->count && n->mark.is != TR_TANGENT) convert(&b, &n->in[0], n->type);
        break;
    case TR_IF: convert(&b, &n->in[0], TR_BOOL); break;
    case TR_BOUNDS: convert_check(s, &b, n); break;
    case TR_REPORT: convert_report(s, &b, n); break;
    case TR_FOR: tr_convert_bounds(&b, n); break;
    default: break;
    }
}

static tr_type type_to_note(const tr_solver *s, const tr_node *n) {
    if (n->kind == TR_UPDATE || n->kind == TR_ATOMIC) return update_type(s, n);
    if (n->kind != TR_OP || n->op == TR_CAST) return TR_VOID;
    if (n->op == TR_BIT_CAST) return tr_term_of(s, n->in[0]).weak ? TR_VOID : n->type;
    return tr_working_type_of(s, n);
}

void tr_insert_conversions(const tr_solver *s) {
    TR_EACH_INSIDE (n, &s->ir->body)
        n->note = n->kind == TR_GET ? literal_behind(s, n) : (void *)(intptr_t)type_to_note(s, n);
    tr_split_locals(s);
    TR_EACH_INSIDE (n, &s->ir->body)
        if (n->id < s->known) tr_guard_vast_integers(s, n);
    TR_EACH_INSIDE (n, &s->ir->body)
        if (n->id < s->known) convert_node(s, n);
}
