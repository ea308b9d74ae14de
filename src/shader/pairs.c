/* Integer expansion: a 64-bit value of a type that the adapter lacks becomes two words.
 *     a + b    =>    low = a.low + b.low; high = a.high + b.high + (low < a.low)
 * The mapping to threads counts in i64, and most of the high words then fold away. Division, and all
 * that computes with f64, have been emulated by now. */
#include "shader/shader.h"

typedef struct {
    tr_node *low, *high; /* u32 */
} pair;

static bool is_long(tr_type type) { return tr_types[type].bits == 64; }

static pair pair_of(tr_ir *ir, const tr_node *n) {
    if (n->kind != TR_CONST) return *(pair *)n->note;
    return (pair){tr_const(ir, TR_U32, (uint32_t)n->bits), tr_const(ir, TR_U32, n->bits >> 32)};
}

static tr_node *with(tr_builder *b, tr_node *x, tr_op op, double y) {
    return tr_with_number(b, op, x, y);
}

static pair either(tr_builder *b, tr_node *condition, pair x, pair y) {
    tr_node *low = tr_select(b, condition, x.low, y.low);
    return (pair){low, tr_select(b, condition, x.high, y.high)};
}

static pair each(tr_builder *b, tr_op op, pair x, pair y) {
    tr_node *low = tr_binary(b, op, x.low, y.low);
    return (pair){low, tr_binary(b, op, x.high, y.high)};
}

static pair add(tr_builder *b, tr_op op, pair x, pair y) {
    pair sum = each(b, op, x, y);
    tr_node *carry = tr_binary(b, TR_LT, op == TR_ADD ? sum.low : x.low, y.low);
    return (pair){sum.low, tr_binary(b, op, sum.high, tr_cast(b, TR_U32, carry))};
}

/* WGSL has no instruction for it, so it is made of products of 16 bits. */
static tr_node *high_product(tr_builder *b, tr_node *x, tr_node *y) {
    tr_node *x0 = with(b, x, TR_AND, UINT16_MAX), *x1 = with(b, x, TR_SHR, 16);
    tr_node *y0 = with(b, y, TR_AND, UINT16_MAX), *y1 = with(b, y, TR_SHR, 16);
    tr_node *first = with(b, tr_binary(b, TR_MUL, x0, y0), TR_SHR, 16);
    first = tr_binary(b, TR_ADD, first, tr_binary(b, TR_MUL, x1, y0));
    tr_node *second = with(b, first, TR_AND, UINT16_MAX);
    second = with(b, tr_binary(b, TR_ADD, second, tr_binary(b, TR_MUL, x0, y1)), TR_SHR, 16);
    tr_node *carries = tr_binary(b, TR_ADD, second, with(b, first, TR_SHR, 16));
    return tr_binary(b, TR_ADD, carries, tr_binary(b, TR_MUL, x1, y1));
}

static pair multiply(tr_builder *b, pair x, pair y) {
    tr_node *high = high_product(b, x.low, y.low);
    high = tr_binary(b, TR_ADD, high, tr_binary(b, TR_MUL, x.low, y.high));
    high = tr_binary(b, TR_ADD, high, tr_binary(b, TR_MUL, x.high, y.low));
    return (pair){tr_binary(b, TR_MUL, x.low, y.low), high};
}

static tr_node *shift_signed(tr_builder *b, tr_node *x, tr_node *count) {
    x = tr_cast(b, TR_I32, x);
    return tr_cast(b, TR_U32, tr_binary(b, TR_SHR, x, tr_cast(b, TR_I32, count)));
}

/* The bits that cross over are shifted in two steps, since one by 32 is not defined. */
static pair shift(tr_builder *b, const tr_node *n, pair x, tr_node *count) {
    bool left = n->op == TR_SHL, has_sign = n->op == TR_SHR && tr_is_signed(n->type);
    tr_op on = left ? TR_SHL : TR_SHR, back = left ? TR_SHR : TR_SHL;
    tr_node *from = left ? x.low : x.high, *to = left ? x.high : x.low;
    tr_node *step = with(b, count, TR_AND, 31), *last = tr_number(b, step, 31);
    tr_node *moved = has_sign ? shift_signed(b, from, step) : tr_binary(b, on, from, step);
    tr_node *crossing =
        tr_binary(b, back, with(b, from, back, 1), tr_binary(b, TR_SUB, last, step));
    tr_node *joined = tr_binary(b, TR_OR, tr_binary(b, on, to, step), crossing);
    tr_node *fill = has_sign ? shift_signed(b, from, last) : tr_number(b, from, 0);
    pair near = {left ? moved : joined, left ? joined : moved};
    pair far = {left ? fill : moved, left ? moved : fill};
    return either(b, with(b, count, TR_GE, 32), far, near);
}

static tr_node *compare(tr_builder *b, tr_op op, tr_type type, pair x, pair y) {
    tr_type word = tr_int_type(32, tr_is_signed(type));
    tr_node *low = tr_binary(b, op, x.low, y.low), *left = tr_cast(b, word, x.high);
    tr_node *high = tr_binary(b, op, left, tr_cast(b, word, y.high));
    if (op == TR_EQ || op == TR_NE) return tr_binary(b, op == TR_EQ ? TR_AND : TR_OR, low, high);
    return tr_select(b, tr_binary(b, TR_EQ, x.high, y.high), low, high);
}

static pair extended(tr_builder *b, tr_node *x) {
    tr_node *low = tr_cast(b, TR_U32, x), *last = tr_number(b, low, 31);
    return (pair){low, tr_is_signed(x->type) ? shift_signed(b, low, last) : tr_number(b, low, 0)};
}

/* Few adapters count the bits of a long integer, even if they have the type. */
static tr_node *count_bits(tr_builder *b, tr_op op, pair x) {
    tr_node *low = tr_unary(b, op, x.low),
            *both = tr_binary(b, TR_ADD, low, tr_unary(b, op, x.high));
    return op == TR_POPCNT ? both : tr_select(b, with(b, x.low, TR_EQ, 0), both, low);
}

static pair operate(tr_builder *b, const tr_node *n) {
    if (n->op == TR_CAST && !is_long(n->in[0]->type)) return extended(b, n->in[0]);
    pair x = pair_of(b->ir, n->in[n->op == TR_SELECT]), y = pair_of(b->ir, n->in[n->count - 1]);
    tr_node *zero = tr_const(b->ir, TR_U32, 0), *ones = tr_const(b->ir, TR_U32, UINT32_MAX);
    switch (n->op) {
    case TR_CAST:
    case TR_BIT_CAST: return x;
    case TR_SELECT: return either(b, n->in[0], x, y);
    case TR_NEG: return add(b, TR_SUB, (pair){zero, zero}, x);
    case TR_NOT: return each(b, TR_XOR, x, (pair){ones, ones});
    case TR_ADD:
    case TR_SUB: return add(b, n->op, x, y);
    case TR_MUL: return multiply(b, x, y);
    case TR_AND:
    case TR_OR:
    case TR_XOR: return each(b, n->op, x, y);
    case TR_SHL:
    case TR_SHR:
    case TR_BIT_SHR: return shift(b, n, x, y.low);
    case TR_MIN:
    case TR_MAX: return either(b, compare(b, n->op == TR_MIN ? TR_LT : TR_GT, n->type, x, y), x, y);
    case TR_POPCNT:
    case TR_CTZ: return (pair){count_bits(b, n->op, x), zero};
    default:
        tr_fail_with(b->ir->cx, TR_INTERNAL_ERROR,
                     "a fault in treadle: '%s' was not emulated for %s", tr_ops[n->op].name,
                     tr_type_name(n->type));
    }
}

static pair pair_for(tr_builder *b, const tr_node *n) {
    if (n->kind == TR_OP) return operate(b, n);
    if (n->kind == TR_VAR) {
        tr_node *low = tr_declare(b, n->var.name, TR_U32);
        return (pair){low, tr_declare(b, tr_format(b->ir->cx, "%s_high", n->var.name), TR_U32)};
    }
    pair var = pair_of(b->ir, n->target);
    tr_node *low = tr_get(b, var.low);
    return (pair){low, tr_get(b, var.high)};
}

/* What takes the place of a node that has such operands, and is not one itself. */
static tr_node *use_pairs(tr_builder *b, const tr_node *n) {
    pair x = pair_of(b->ir, n->in[0]);
    if (n->kind == TR_SET) {
        tr_set(b, pair_of(b->ir, n->target).low, x.low);
        tr_set(b, pair_of(b->ir, n->target).high, x.high);
        return NULL;
    }
    if (n->op == TR_CAST) return tr_cast(b, n->type, x.low);
    return compare(b, n->op, n->in[0]->type, x, pair_of(b->ir, n->in[1]));
}

static void split(tr_ir *ir, tr_node *n) {
    tr_builder b = tr_before(ir, n);
    for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
    if (n->kind == TR_COPY) return;
    if (is_long(n->type)) {
        pair both = pair_for(&b, n);
        n->note = tr_copy(ir->cx, &both, sizeof both);
    } else if (n->count && is_long(n->in[0]->type)) {
        tr_replace(ir, n, use_pairs(&b, n));
    }
}

/* Where there is i64 but no f64, an f64 is only moved about, so it can be held as its bits. */
static void keep_whole(tr_ir *ir, tr_node *n) {
    tr_builder b = tr_before(ir, n);
    bool holds_bits = !tr_has_feature(ir, TR_HAS_F64);
    for (int i = 0; i < n->count; i++) {
        const tr_node *x = n->in[i] = tr_original(n->in[i]);
        if (holds_bits && x->type == TR_F64) n->in[i] = tr_const(ir, TR_U64, x->bits);
    }
    if (holds_bits && n->type == TR_F64) n->type = TR_U64;
    if (holds_bits && tr_is_op(n, TR_BIT_CAST) && is_long(n->type)) n->op = TR_CAST;
    if (!is_long(n->type) || (!tr_is_op(n, TR_POPCNT) && !tr_is_op(n, TR_CTZ))) return;
    tr_node *low = tr_word_of(&b, n->in[0], 0);
    pair x = {low, tr_word_of(&b, n->in[0], 1)};
    tr_replace(ir, n, tr_cast(&b, n->type, count_bits(&b, n->op, x)));
}

void tr_split_into_pairs(tr_ir *ir) {
    bool has_i64 = tr_has_feature(ir, TR_HAS_I64);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && is_long(n->type) && !has_i64) tr_count_in_variable(ir, n);
    TR_EACH_INSIDE (n, &ir->body) (has_i64 ? keep_whole : split)(ir, n);
}
