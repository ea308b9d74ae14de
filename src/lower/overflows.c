/* Overflow checks: fail where the bound of an outermost loop wraps, which would leave the loop with
 * the wrong iterations.
 *     for i in range(n * n)    =>    check that i64(n) * i64(n) fits in i32; for i in range(n * n)
 * Sums and products of up to 32 bits get range checks, which a launch can prove away. A mask, a
 * remainder or a cast to a short type shows that wrapping is meant, so the search ends there. */
#include "lower/lower.h"

#include <math.h>

enum { MAX_DEPTH = 200, MAX_TERMS = 64, MAX_VISITS = 10000 };

static const char message[] =
    "a value in this loop's bounds does not fit in its type; cast the operands to ti.i64 if they "
    "are narrower";

/* The note on a VAR. */
typedef struct {
    tr_nodes assignments; /* Those outside all loops. */
    int checked;          /* So many of them. */
} variable;

typedef struct {
    tr_builder b;
    tr_node *is_used; /* False if a select passes the value over. */
    int depth, *visits;
} checker;

static bool is_sum(const tr_node *n) {
    return tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB) || tr_is_op(n, TR_NEG);
}

static bool is_cast_of_float(const tr_node *n) {
    return tr_is_op(n, TR_CAST) && tr_is_float(n->in[0]->type);
}

/* A limit on its magnitude, had nothing wrapped. */
static double size_of(const tr_node *n, int *visits) {
    if (n->kind == TR_CONST) return fabs((double)tr_bits_int(n->type, n->bits));
    double any = (double)tr_type_max(n->type) + 1;
    if (n->kind == TR_EXTENT) return TR_MIN(any, 0x1p60);
    if (n->kind != TR_OP || --*visits < 0 || !tr_is_integer(n->in[n->count - 1]->type)) return any;
    double x = size_of(n->in[n->op == TR_SELECT], visits);
    double y = n->count > 1 ? size_of(n->in[n->count - 1], visits) : 0;
    switch (n->op) {
    case TR_MUL: return x * y;
    case TR_ADD:
    case TR_SUB: return x + y;
    case TR_SHL:
    case TR_POWI: return INFINITY;
    case TR_NEG:
    case TR_ABS:
    case TR_CAST:
    case TR_FLOORDIV: return x;
    default: return tr_op_has(n->op, TR_FLOATS) ? TR_MAX(x, y) : any;
    }
}

static bool cannot_wrap(const tr_node *n) {
    bool shortens_extent = tr_is_op(n, TR_ADD) && n->in[0]->kind == TR_EXTENT &&
                           n->in[1]->kind == TR_CONST && (int64_t)n->in[1]->bits < 0;
    return shortens_extent || (tr_is_signed(n->type) && !is_cast_of_float(n) &&
                               size_of(n, &(int){MAX_TERMS}) < (double)tr_type_max(n->type));
}

/* The literal in `u + -1` has become unsigned by now. One so near the top is seldom meant as it is. */
static bool was_negative(const tr_node *n) {
    tr_bits top = tr_type_max(n->type);
    return n->kind == TR_CONST && !tr_is_signed(n->type) && n->bits > top - (top >> 8);
}

static void check(checker c, tr_node *n);

/* The value of an operator in a wider type. A sum may wrap on the way and still end up right. */
static tr_node *widened(checker c, tr_node *n, tr_type wide, int *terms) {
    tr_node *in[2] = {0};
    for (int i = 0; i < n->count; i++) {
        tr_node *x = n->in[i];
        if (is_sum(n) && is_sum(x) && --*terms > 0) {
            in[i] = widened(c, x, wide, terms);
            continue;
        }
        check(c, x);
        if (is_sum(n) && was_negative(x))
            x = tr_cast(&c.b, tr_int_type(tr_types[x->type].bits, true), x);
        in[i] = i && (n->op == TR_POWI || n->op == TR_SHL) ? x : tr_cast(&c.b, wide, x);
    }
    if (n->op != TR_SHL) return tr_operate(&c.b, n->op, wide, in);
    tr_node *scale = tr_binary(&c.b, TR_POWI, tr_number(&c.b, in[0], 2), in[1]);
    return tr_binary(&c.b, TR_MUL, in[0], scale);
}

static void check_exactly(checker c, tr_node *n) {
    tr_builder *b = &c.b;
    double least = (double)tr_type_min(n->type);
    tr_node *above = tr_with_number(b, TR_SUB, widened(c, n, TR_I64, &(int){MAX_TERMS}), least);
    above = tr_select(b, c.is_used, above, tr_number(b, above, 0));
    tr_node *count = tr_number(b, above, (double)tr_type_max(n->type) + 1 - least);
    TR_ADD_NODE(b, TR_BOUNDS, TR_VOID, above, count)->index =
        tr_add_site(b->ir, (tr_site){TR_OVERFLOW_ERROR, b->at, &(tr_piece){.text = message}, 1});
}

/* Wrapping moves a 64-bit value much further than rounding does. */
static void check_in_floats(checker c, tr_node *n) {
    tr_builder *b = &c.b;
    tr_node *meant = widened(c, n, TR_F64, &(int){MAX_TERMS});
    tr_node *error = tr_unary(b, TR_ABS, tr_binary(b, TR_SUB, meant, tr_cast(b, TR_F64, n)));
    double limit = tr_types[n->type].bits == 64 && !is_cast_of_float(n) ? 0x1p62 : 1;
    tr_fail_if(b, tr_binary(b, TR_AND, c.is_used, tr_with_number(b, TR_GE, error, limit)),
               TR_OVERFLOW_ERROR, message);
}

static void check_variable(checker c, variable *var) {
    c.is_used = tr_const(c.b.ir, TR_BOOL, 1);
    while (var->checked < var->assignments.count) {
        tr_node *set = var->assignments.items[var->checked++];
        c.b = tr_before(c.b.ir, set);
        check(c, set->in[0]);
    }
}

static void check_operands(checker c, tr_node *n) {
    for (int i = n->op == TR_SELECT; i < n->count; i++) {
        checker operand = c;
        if (n->op == TR_SELECT)
            operand.is_used = tr_binary(&c.b, TR_AND, c.is_used,
                                        i == 1 ? n->in[0] : tr_unary(&c.b, TR_NOT, n->in[0]));
        /* A float saturates, which does no harm before a limit. */
        bool is_limited = n->op == TR_MIN || n->op == TR_MAX;
        if (!is_limited || !is_cast_of_float(n->in[i])) check(operand, n->in[i]);
    }
}

static void check(checker c, tr_node *n) {
    if (!tr_is_integer(n->type) || ++c.depth > MAX_DEPTH || --*c.visits < 0) return;
    if (n->kind == TR_GET) check_variable(c, n->target->note);
    if (n->kind != TR_OP) return;
    bool is_wide_cast = n->op == TR_CAST && (n->type == TR_I32 || n->type == TR_I64);
    bool is_simple = is_sum(n) || n->op == TR_MUL || n->op == TR_ABS || n->op == TR_CAST;
    bool grows = n->op == TR_CAST ? is_wide_cast && n->in[0]->type > n->type
                                  : is_simple || n->op == TR_SHL || n->op == TR_POWI;
    if (grows && !cannot_wrap(n)) {
        bool fits = is_simple && n->type < TR_I64 && n->in[0]->type <= TR_I64;
        (fits ? check_exactly : check_in_floats)(c, n);
    } else if (grows || is_wide_cast || n->op == TR_MIN || n->op == TR_MAX || n->op == TR_SELECT ||
               n->op == TR_FLOORDIV || n->op == TR_RAW_DIV ||
               (n->op == TR_CAST && n->type > n->in[0]->type) ||
               (n->op == TR_SHR && tr_is_signed(n->type))) {
        check_operands(c, n);
    }
}

/* Inner loops are left alone, since a check between two loops would keep them from being joined. */
static void check_outer_loops(tr_ir *ir, tr_block *block) {
    TR_EACH (n, block) {
        if (n->kind == TR_VAR) n->note = TR_NEW(ir->cx, variable, 1);
        if (n->kind == TR_SET) TR_PUSH(ir->cx, ((variable *)n->target->note)->assignments, n);
        for (tr_node *axis = n->kind == TR_FOR ? n : NULL; axis; axis = tr_next_axis(axis))
            for (int i = 0; i < 2 && !tr_has_bound_in(axis, n); i++)
                check((checker){tr_before(ir, n), tr_const(ir, TR_BOOL, 1), 0, &(int){MAX_VISITS}},
                      axis->in[i]);
        if (!tr_has(n, TR_REPEATS)) check_outer_loops(ir, &n->body);
        check_outer_loops(ir, &n->other);
    }
}

void tr_check_loop_bounds(tr_ir *ir) { check_outer_loops(ir, &ir->body); }
