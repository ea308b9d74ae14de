/* Type legalisation: f16 values become the f32s that equal them, and f16 arrays hold u16.
 *     y[i] = x[i] * h    =>    y[i] = encode(round_to_half(decode(x[i]) * h))
 * An f32 has so many more bits that rounding twice gives the nearest f16 for + - * / and sqrt. The
 * conversions are plain arithmetic, so no back end knows of them, and they vectorise. They use no
 * subnormal f32, which is slow. Needs f16 updates spelled out, and operators expanded; the IR need
 * not be simplified. A machine that converts f16 is left the casts of f32 values, but no more. */
#include "lower/lower.h"

#include <math.h>

enum {
    EXTRA_BITS = 13,        /* Of an f32's fraction. */
    EXTRA_BIAS = 112 << 10, /* Of its exponent, placed as in an f16. */
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7C00,
    HALF_LEAST_NORMAL = 0x400,
};

static tr_node *with(tr_builder *b, tr_node *x, tr_op op, double y) {
    return tr_with_number(b, op, x, y);
}

/* Adding a number whose last bit is worth as much as the f16's makes the machine do the
 * rounding. */
static tr_node *round_to_half(tr_builder *b, tr_node *x) {
    if (!tr_is_float(x->type)) x = tr_cast(b, TR_F32, x);
    tr_node *size = tr_unary(b, TR_ABS, x), *infinity = tr_number(b, x, INFINITY);
    tr_node *size_bits = tr_as_unsigned(b, size);
    tr_node *power = tr_binary(b, TR_AND, size_bits, tr_as_unsigned(b, infinity));
    power = tr_binary(b, TR_MAX, power, tr_as_unsigned(b, tr_number(b, x, 0x1p-14)));
    tr_node *rounder =
        with(b, tr_bit_cast(b, x->type, power), TR_MUL, x->type == TR_F32 ? 0x1p13 : 0x1p42);
    tr_node *rounded = tr_binary(b, TR_SUB, tr_binary(b, TR_ADD, size, rounder), rounder);
    rounded = tr_select(b, with(b, size, TR_GE, TR_HALF_OVERFLOW), infinity, rounded);
    tr_node *sign = tr_binary(b, TR_XOR, tr_as_unsigned(b, x), size_bits);
    rounded = tr_bit_cast(b, x->type, tr_binary(b, TR_OR, tr_as_unsigned(b, rounded), sign));
    return tr_cast(b, TR_F32, rounded);
}

static tr_node *decode(tr_builder *b, tr_node *half) {
    half = tr_cast(b, TR_I32, half);
    tr_node *size = with(b, half, TR_AND, HALF_SIGN - 1);
    tr_node *bias = tr_select(b, with(b, size, TR_GE, HALF_INFINITY),
                              tr_number(b, size, 2 * EXTRA_BIAS), tr_number(b, size, EXTRA_BIAS));
    tr_node *usual = with(b, tr_binary(b, TR_ADD, size, bias), TR_SHL, EXTRA_BITS);
    tr_node *tiny = tr_bit_cast(b, TR_I32, with(b, tr_cast(b, TR_F32, size), TR_MUL, 0x1p-24));
    tr_node *bits = tr_select(b, with(b, size, TR_LT, HALF_LEAST_NORMAL), tiny, usual);
    tr_node *sign = with(b, with(b, half, TR_AND, HALF_SIGN), TR_SHL, 16);
    return tr_bit_cast(b, TR_F32, tr_binary(b, TR_OR, bits, sign));
}

/* Undoes `decode` to the bit, NaNs included, or a swap that expects one would never succeed. */
static tr_node *encode(tr_builder *b, tr_node *x) {
    tr_node *bits = tr_bit_cast(b, TR_I32, x);
    tr_node *size = with(b, with(b, bits, TR_AND, INT32_MAX), TR_SHR, EXTRA_BITS);
    tr_node *usual = with(b, size, TR_SUB, EXTRA_BIAS);
    /* The last bit of 0.5 is worth the least f16. */
    tr_node *tiny = tr_bit_cast(b, TR_I32, with(b, tr_unary(b, TR_ABS, x), TR_ADD, 0.5));
    tr_node *half = tr_select(b, with(b, usual, TR_GE, HALF_INFINITY), size, usual);
    half = tr_select(b, with(b, usual, TR_LT, HALF_LEAST_NORMAL), tiny, half);
    tr_node *sign = with(b, with(b, bits, TR_SHR, 16), TR_AND, HALF_SIGN);
    return tr_cast(b, TR_U16, tr_binary(b, TR_OR, with(b, half, TR_AND, HALF_SIGN - 1), sign));
}

/* ---- With the machine's own conversions, which make a signalling NaN quiet ---- */

static tr_node *cast_and_back(tr_builder *b, tr_node *x) {
    return x->type == TR_F32 ? tr_cast(b, TR_F32, tr_cast(b, TR_F16, x)) : round_to_half(b, x);
}

static tr_node *cast_from_bits(tr_builder *b, tr_node *half) {
    return tr_cast(b, TR_F32, tr_bit_cast(b, TR_F16, half));
}

static tr_node *cast_to_bits(tr_builder *b, tr_node *x) {
    return tr_bit_cast(b, TR_U16, tr_cast(b, TR_F16, x));
}

typedef struct {
    tr_node *(*round)(tr_builder *b, tr_node *x);
    tr_node *(*decode)(tr_builder *b, tr_node *half);
    tr_node *(*encode)(tr_builder *b, tr_node *x);
} conversions;

/* A swap must expect the very bits that it loaded, and a bit_cast must give them. */
static bool looks_at_bits(const tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if ((n->kind == TR_SWAP && n->access.buffer->type == TR_F16) ||
            (tr_is_op(n, TR_BIT_CAST) && tr_types[n->type].bits == 16))
            return true;
    return false;
}

/* ---- The pass ---- */

/* Variants share their instance's buffers, so these are copies. */
static void retype_buffers(tr_ir *ir) {
    size_t bytes = (size_t)ir->buffers.count * sizeof(tr_buffer *);
    ir->buffers.items = tr_copy(ir->cx, ir->buffers.items, bytes);
    ir->buffers.capacity = ir->buffers.count;
    for (int i = 0; i < ir->buffers.count; i++) {
        if (ir->buffers.items[i]->type != TR_F16) continue;
        ir->buffers.items[i] = tr_copy(ir->cx, ir->buffers.items[i], sizeof(tr_buffer));
        ir->buffers.items[i]->type = TR_U16;
    }
}

/* Earlier nodes have been done, so an f16 operand is a constant or a parameter. Both are shared
 * with the instance, and hold their value as a double. */
static void retype_operands(tr_ir *ir, tr_node *n) {
    for (int i = 0; i < n->count; i++) {
        const tr_node *old = n->in[i] = tr_original(n->in[i]);
        if (old->type != TR_F16) continue;
        n->in[i] = tr_copy(ir->cx, old, sizeof *old);
        n->in[i]->id = ir->node_count++;
        n->in[i]->type = TR_F32;
    }
}

static bool may_round(const tr_node *n) {
    static const bool exact[TR_OP_COUNT] = {
        [TR_NEG] = true, [TR_ABS] = true, [TR_MIN] = true, [TR_MAX] = true, [TR_SELECT] = true};
    return (n->kind == TR_OP || n->kind == TR_COMBINE) && !exact[n->op] &&
           !tr_op_has(n->op, TR_ROUNDS);
}

static tr_node *retyped(tr_builder *b, const tr_node *n, tr_type type) {
    tr_node *copy = tr_clone_node(b, n, n->count, n->in);
    copy->type = type;
    return copy;
}

/* What stands for a node that gives an f16, if changing its type is not enough. */
static tr_node *value_for(const conversions *c, tr_builder *b, const tr_node *n) {
    if (n->kind == TR_LOAD) return c->decode(b, retyped(b, n, TR_U16));
    if (tr_is_op(n, TR_BIT_CAST)) return c->decode(b, n->in[0]);
    if (tr_is_op(n, TR_CAST)) return c->round(b, n->in[0]);
    return may_round(n) ? c->round(b, retyped(b, n, TR_F32)) : NULL;
}

static void spell_out(const conversions *c, tr_ir *ir, tr_node *n) {
    tr_builder b = tr_before(ir, n);
    retype_operands(ir, n);
    if ((tr_is_access(n) || n->kind == TR_ADDRESS || n->kind == TR_PREFETCH) &&
        n->access.buffer->type == TR_F16) {
        n->access.buffer = ir->buffers.items[n->access.buffer->index];
        for (int i = n->access.buffer->rank; i < n->count - n->access.masked; i++)
            n->in[i] = c->encode(&b, n->in[i]);
    }
    if (n->type == TR_F16) {
        tr_node *value = value_for(c, &b, n);
        n->type = TR_F32;
        if (value) tr_replace(ir, n, value);
    } else if (tr_is_op(n, TR_BIT_CAST) && tr_types[n->type].bits == 16) {
        tr_replace(ir, n, tr_cast(&b, n->type, c->encode(&b, n->in[0])));
    }
}

void tr_lower_halves(tr_ir *ir, bool can_convert) {
    conversions c = {round_to_half, decode, encode};
    if (can_convert && !looks_at_bits(ir))
        c = (conversions){cast_and_back, cast_from_bits, cast_to_bits};
    retype_buffers(ir);
    TR_EACH_INSIDE (n, &ir->body) spell_out(&c, ir, n);
}
