/* typing.c: give every node a type, then make each conversion a node.
 *     s = 0; s += x[i] * 0.1     =>     var s: f64; s = 0.0; s += x[i] * 0.1      for f64 data
 * A local widens to hold what is assigned to it, perhaps further down, so types are taken to a
 * fixed point first. A float literal is "weak": it stays an f64 until it meets the type it is to
 * take. */
#include "front/evaluate.h"

#include "ir/propagate.h"

/* What is known of a node beyond its type. */
typedef struct {
    bool weak;
    bool only_literals; /* A VAR where branches meet, each of which has given it a literal. */
    bool needs_f64;     /* One of those literals is a float that an f32 cannot hold. */
    bool fixed;         /* A VAR with an annotation. */
    bool from_literal;  /* A VAR that starts from an integer literal. */
    bool reassigned;    /* A VAR, or a component of its vector, is assigned more than once. */
    tr_node *first_set; /* Of a VAR. */
} facts;

typedef struct {
    tr_ir *ir;
    facts *facts; /* By id, for the nodes that the evaluator made. */
    int known;
    bool widened; /* By the node that is being inferred. */
} solver;

/* An operand, as far as promotion cares. */
typedef struct {
    tr_type type;
    bool weak;
    const tr_literal *literal; /* If it is an integer literal. */
} operand;

static operand operand_of(const solver *s, tr_node *n) {
    n = tr_original(n);
    bool is_integer = n->kind == TR_LITERAL && n->literal->kind == TR_INT_LITERAL;
    return (operand){n->type, n->id < s->known && s->facts[n->id].weak,
                     is_integer && !tr_is_float(n->type) ? n->literal : NULL};
}

static tr_type natural(const solver *s, operand x) {
    return x.weak ? s->ir->options.default_float : x.type;
}

/* Whether the two make a weak value, as in `0.1 if c else 0`. */
static bool stay_weak(operand x, operand y) {
    return (x.weak || y.weak) && (x.weak || x.literal) && (y.weak || y.literal);
}

/* The enumeration is in order of promotion. */
static tr_type promote(const solver *s, operand x, operand y) {
    if (stay_weak(x, y)) return TR_F64;
    for (int side = 0; side < 2; side++) {
        operand a = side ? y : x, b = side ? x : y;
        if (a.weak && tr_is_float(b.type)) return b.type;
        /* A literal too large for the default type need not widen an operand that can hold it. */
        if (a.literal && a.type != s->ir->options.default_int && tr_is_integer(b.type) &&
            tr_type_holds(b.type, a.literal->integer))
            return b.type;
    }
    return TR_MAX(natural(s, x), natural(s, y));
}

static bool has_64_bits(operand x) { return !x.weak && !x.literal && tr_types[x.type].bits == 64; }

static bool is_rounding(tr_op op) { return tr_op_has(op, TR_ROUNDS); }

/* The type in which an operator works. */
static tr_type working_type(const solver *s, tr_op op, operand x, operand y) {
    const tr_options *defaults = &s->ir->options;
    bool keeps_left = tr_op_has(op, TR_SHIFTS) || (op == TR_POW && !tr_is_float(y.type));
    tr_type type = keeps_left && !stay_weak(x, y) ? natural(s, x) : promote(s, x, y);
    if (op == TR_DIV && (has_64_bits(x) || has_64_bits(y))) return TR_F64;
    if (type == TR_BOOL && !tr_op_has(op, TR_BOOLS)) type = defaults->default_int;
    bool needs_float = !tr_op_has(op, TR_INTS) && !keeps_left && !is_rounding(op);
    return needs_float && !tr_is_float(type) ? defaults->default_float : type;
}

static tr_type working_type_of(const solver *s, const tr_node *n) {
    int first = n->op == TR_SELECT;
    return working_type(s, n->op, operand_of(s, n->in[first]), operand_of(s, n->in[n->count - 1]));
}

/* ---- Solving ---- */

static tr_type literal_type(const solver *s, const tr_literal *literal) {
    const tr_type candidates[] = {s->ir->options.default_int, TR_I64, TR_U64};
    if (literal->kind == TR_BOOL_LITERAL) return TR_BOOL;
    for (int i = 0; literal->kind == TR_INT_LITERAL && i < TR_COUNT(candidates); i++)
        if (tr_type_holds(candidates[i], literal->integer)) return candidates[i];
    return TR_F64;
}

/* The variable that holds the type of this one. */
static tr_node *typed_with(tr_node *var) { return var->var.typed_with ? var->var.typed_with : var; }

static void widen(solver *s, tr_node *assignment, tr_type type) {
    tr_node *var = assignment->target;
    const facts *f = &s->facts[var->id];
    bool widens = assignment == f->first_set || var->var.role == TR_MEETING || tr_is_float(type) ||
                  (f->from_literal && tr_types[type].bits == 64);
    if (f->fixed || !widens || type <= typed_with(var)->type) return;
    typed_with(var)->type = type;
    s->widened = true;
}

static bool fits_f32(tr_node *n) {
    n = tr_original(n);
    return n->kind == TR_LITERAL && !n->literal->is_hidden &&
           (float)n->literal->real == n->literal->real;
}

/* Branches that all give literals give a weak value. It costs an f64 only where that matters. */
static bool holds_weak_value(const facts *f) { return f->only_literals && f->needs_f64; }

static void infer_assignment(solver *s, tr_node *n) {
    operand old = {typed_with(n->target)->type, false, NULL}, value = operand_of(s, n->in[0]);
    if (n->kind == TR_UPDATE) {
        widen(s, n, working_type(s, n->op, old, value));
        n->type = typed_with(n->target)->type;
        return;
    }
    facts *f = &s->facts[n->target->id];
    f->only_literals &= value.weak || value.literal;
    f->needs_f64 |= value.weak && !fits_f32(n->in[0]);
    widen(s, n, value.weak && tr_is_float(old.type) ? old.type : natural(s, value));
}

static tr_type loop_type(const solver *s, const tr_node *loop) {
    tr_type type = s->ir->index_type;
    for (int i = 0; i < loop->count; i++) {
        operand bound = operand_of(s, loop->in[i]);
        bool fits = bound.literal ? tr_type_holds(TR_I32, bound.literal->integer)
                                  : bound.type <= TR_I32 || tr_is_float(bound.type);
        if (!fits) type = TR_I64;
    }
    return type;
}

static void infer_op(solver *s, tr_node *n) {
    if (n->op == TR_CAST && n->count == 2) { /* To the type of its second operand. */
        n->type = n->in[1]->type;
        s->facts[n->id].weak = s->facts[n->in[1]->id].weak;
    }
    if (n->op == TR_CAST || n->op == TR_BIT_CAST) return;
    operand x = operand_of(s, n->in[n->op == TR_SELECT]), y = operand_of(s, n->in[n->count - 1]);
    s->facts[n->id].weak = !tr_op_has(n->op, TR_COMPARES) && stay_weak(x, y);
    n->type = tr_op_has(n->op, TR_COMPARES) ? TR_BOOL : working_type_of(s, n);
}

static bool infer(void *state, tr_node *n) {
    solver *s = state;
    const tr_type before = n->type;
    const bool was_weak = s->facts[n->id].weak;
    s->widened = false;
    switch (n->kind) {
    case TR_LITERAL:
        n->type = literal_type(s, n->literal);
        s->facts[n->id].weak = n->type == TR_F64;
        break;
    case TR_OP: infer_op(s, n); break;
    case TR_VAR: n->type = typed_with(n)->type; break;
    case TR_COPY: n->type = tr_original(n)->type; break;
    case TR_GET:
        s->facts[n->id].weak = holds_weak_value(&s->facts[n->target->id]);
        n->type = s->facts[n->id].weak ? TR_F64 : typed_with(n->target)->type;
        break;
    case TR_SET:
    case TR_UPDATE: infer_assignment(s, n); break;
    case TR_FOR: n->type = loop_type(s, n); break;
    default: break;
    }
    return s->widened || n->type != before || s->facts[n->id].weak != was_weak;
}

static void study_variables(solver *s) {
    TR_EACH_INSIDE (n, &s->ir->body) {
        if (n->kind == TR_VAR) {
            s->facts[n->id].fixed = n->type != TR_VOID;
            s->facts[n->id].only_literals = n->type == TR_VOID && n->var.role == TR_MEETING;
        }
        if (!tr_assigns(n)) continue;
        facts *f = &s->facts[n->target->id];
        s->facts[typed_with(n->target)->id].reassigned |= f->first_set != NULL;
        if (f->first_set) continue;
        f->first_set = n;
        f->from_literal = n->in[0]->kind == TR_LITERAL && n->in[0]->literal->kind == TR_INT_LITERAL;
    }
    /* A literal passed to a function that never changes it is still a literal inside. */
    TR_EACH_INSIDE (n, &s->ir->body) {
        if (n->kind != TR_GET || n->target->var.role != TR_ARGUMENT) continue;
        const facts *f = &s->facts[n->target->id];
        if (!f->fixed && !s->facts[typed_with(n->target)->id].reassigned)
            tr_replace(s->ir, n, tr_original(f->first_set->in[0]));
    }
}

/* ---- Converting ---- */

/* The float literal that a GET reads, if it is all that an unannotated variable is ever given. */
static tr_node *literal_behind(const solver *s, const tr_node *get) {
    const facts *f = &s->facts[get->target->id];
    if (get->position || f->fixed || !f->first_set ||
        s->facts[typed_with(get->target)->id].reassigned)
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

static void require_defined(const solver *s, const tr_node *n, tr_type type) {
    if (!tr_op_accepts(n->op, type))
        tr_fail(s->ir->cx, n->at, "'%s' is not defined for %s", tr_op_spelling(n->op),
                tr_type_name(type));
}

/* A count too large for the shifted type must not wrap round to a small one. */
static void convert_shift_count(const solver *s, tr_builder *b, const tr_node *n, tr_node **count,
                                tr_type type) {
    *count = tr_original(*count);
    if ((*count)->type != TR_BOOL) require_defined(s, n, (*count)->type);
    if (tr_types[(*count)->type].bits > tr_types[type].bits)
        *count = tr_with_number(b, TR_MIN, tr_as_unsigned(b, *count), 64);
    convert(b, count, type);
}

/* Converts the right operand of an operator that works in `type`. */
static void convert_right(const solver *s, tr_builder *b, tr_node *n, tr_node **right,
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

static void convert_bit_cast(const solver *s, tr_builder *b, tr_node *n, operand x) {
    tr_type from = x.weak && tr_types[n->type].bits == 64 ? TR_F64 : natural(s, x);
    if (tr_types[from].bits != tr_types[n->type].bits)
        tr_fail(s->ir->cx, n->at, "bit_cast needs types of one size, not %s and %s",
                tr_type_name(from), tr_type_name(n->type));
    convert(b, &n->in[0], from);
    tr_replace(s->ir, n, tr_bit_cast(b, n->type, n->in[0]));
}

/* `a and b` comes as `b if a else a`. On bools, later passes know it better as `a & b`. */
static void restore_logic(const solver *s, tr_builder *b, tr_node *n) {
    if (n->in[0] == n->in[2])
        tr_replace(s->ir, n, tr_binary(b, TR_AND, n->in[0], n->in[1]));
    else if (n->in[0] == n->in[1])
        tr_replace(s->ir, n, tr_binary(b, TR_OR, n->in[0], n->in[2]));
}

/* The note on an operator or an update holds its working type, found while literals were still
 * literals. */
static void convert_op(const solver *s, tr_builder *b, tr_node *n) {
    tr_type type = (tr_type)(intptr_t)n->note;
    if (n->op == TR_BIT_CAST) {
        convert_bit_cast(s, b, n, (operand){tr_original(n->in[0])->type, type == TR_VOID, NULL});
    } else if (n->op == TR_CAST || (is_rounding(n->op) && !tr_is_float(type))) {
        convert(b, &n->in[0], n->type);
        if (n->in[0]->kind == TR_GET) n->in[0]->note = NULL; /* The rounding is wanted. */
        tr_replace(s->ir, n, n->in[0]);
    } else {
        for (int i = 0; i < n->count - 1; i++)
            convert(b, &n->in[i], n->op == TR_SELECT && i == 0 ? TR_BOOL : type);
        convert_right(s, b, n, &n->in[n->count - 1], type);
        if (n->op == TR_SELECT) restore_logic(s, b, n);
    }
}

static tr_type update_type(const solver *s, const tr_node *n) {
    operand value = operand_of(s, tr_operand_value(n));
    tr_type type = working_type(s, n->op, (operand){n->type, false, NULL}, value);
    /* Taichi's atomic forms convert the operand first. For the others that makes no difference if
     * both are integers that wrap, or both floats, bar one rounding. */
    bool converts_first = tr_op_reducer(n->op) && n->type != TR_BOOL &&
                          (n->op != TR_MUL || tr_is_float(n->type) || !tr_is_float(type));
    return converts_first && (tr_op_has(n->op, TR_FLOATS) || !tr_is_float(type)) ? n->type : type;
}

static void convert_indices(const solver *s, tr_builder *b, tr_node *n) {
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        tr_type type = tr_original(n->in[axis])->type;
        if (tr_is_float(type))
            tr_fail(s->ir->cx, n->at,
                    "an index of '%s' must be an integer, but this one is a float",
                    n->access.buffer->name);
        convert(b, &n->in[axis], TR_MAX(type, s->ir->index_type));
    }
}

static void convert_report(const solver *s, tr_builder *b, tr_node *n) {
    tr_piece *pieces = s->ir->sites.items[n->index].pieces;
    for (int i = 0; i < n->count; i++) {
        pieces[i].type =
            tr_settle_format(s->ir->cx, n->at, &pieces[i], tr_original(n->in[i])->type);
        convert(b, &n->in[i], pieces[i].type);
    }
}

static void convert_check(const solver *s, tr_builder *b, tr_node *n) {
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

static void convert_node(const solver *s, tr_node *n) {
    tr_builder b = tr_before(s->ir, n);
    if (tr_is_access(n)) convert_indices(s, &b, n);
    switch (n->kind) {
    case TR_LITERAL: tr_replace(s->ir, n, constant_for(s->ir, n)); break;
    case TR_VAR:
        if (holds_weak_value(&s->facts[n->id])) n->type = TR_F64;
        n->var.typed_with = NULL;
        break;
    case TR_OP: convert_op(s, &b, n); break;
    case TR_SET: convert(&b, &n->in[0], n->target->type); break;
    case TR_STORE: convert(&b, &n->in[n->count - 1], n->access.buffer->type); break;
    case TR_UPDATE:
    case TR_ATOMIC:
        convert_right(s, &b, n, &n->in[n->count - 1], (tr_type)(intptr_t)n->note);
        break;
    case TR_IF: convert(&b, &n->in[0], TR_BOOL); break;
    case TR_BOUNDS: convert_check(s, &b, n); break;
    case TR_REPORT: convert_report(s, &b, n); break;
    case TR_FOR: tr_convert_bounds(&b, n); break;
    default: break;
    }
}

static tr_type type_to_note(const solver *s, const tr_node *n) {
    if (n->kind == TR_UPDATE || n->kind == TR_ATOMIC) return update_type(s, n);
    if (n->kind != TR_OP || n->op == TR_CAST) return TR_VOID;
    if (n->op == TR_BIT_CAST) return operand_of(s, n->in[0]).weak ? TR_VOID : n->type;
    return working_type_of(s, n);
}

void tr_solve_types(tr_ir *ir) {
    solver s = {ir, TR_NEW(ir->cx, facts, ir->node_count), ir->node_count};
    study_variables(&s);
    tr_propagate(ir, &ir->body, infer, &s);
    TR_EACH_INSIDE (n, &ir->body)
        n->note = n->kind == TR_GET ? literal_behind(&s, n) : (void *)(intptr_t)type_to_note(&s, n);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->id < s.known) convert_node(&s, n);
}
