#include "runtime/proof.h"

/* Exact results, before they are fitted to a type. */
typedef struct {
    tr_wide low, high;
} exact;

static const exact ANYTHING = {INT64_MIN, INT64_MAX};

static bool is_empty(tr_interval a) { return a.low > a.high; }

static exact hull(tr_wide a, tr_wide b, tr_wide c, tr_wide d) {
    return (exact){TR_MIN(TR_MIN(a, b), TR_MIN(c, d)), TR_MAX(TR_MAX(a, b), TR_MAX(c, d))};
}

static int64_t divide_down(int64_t a, int64_t positive) {
    return a / positive - (a % positive < 0);
}

static exact divide(tr_interval a, tr_interval b) {
    if (b.low <= 0) return ANYTHING;
    return hull(divide_down(a.low, b.low), divide_down(a.low, b.high), divide_down(a.high, b.low),
                divide_down(a.high, b.high));
}

static exact shift_right(tr_interval a, tr_interval b) {
    if (b.low < 0 || b.high > 63) return ANYTHING;
    return hull(a.low >> b.low, a.low >> b.high, a.high >> b.low, a.high >> b.high);
}

static bool are_numbers(tr_interval a, tr_interval b) { return a.low == a.high && b.low == b.high; }
static exact just(tr_wide value) { return (exact){value, value}; }

static exact remainder_of(tr_interval a, tr_interval b) {
    if (b.low <= 0) return ANYTHING;
    return are_numbers(a, b) ? just(a.low - (tr_wide)b.low * divide_down(a.low, b.low))
                             : (exact){0, b.high - 1};
}

static exact shift_left(tr_interval a, tr_interval b) {
    return are_numbers(a, b) && b.low >= 0 && b.low < 63 ? just(a.low * ((tr_wide)1 << b.low))
                                                         : ANYTHING;
}

static exact mask(tr_interval a, tr_interval b) {
    if (are_numbers(a, b)) return just(a.low & b.low);
    if (a.low < 0 && b.low < 0) return ANYTHING;
    return (exact){0, TR_MIN(a.low < 0 ? INT64_MAX : a.high, b.low < 0 ? INT64_MAX : b.high)};
}

static exact without_point(tr_interval a, tr_interval b) {
    bool point = b.low == b.high;
    return (exact){(tr_wide)a.low + (point && a.low == b.low),
                   (tr_wide)a.high - (point && a.high == b.low)};
}

static exact apply(tr_proof_op_kind kind, tr_interval a, tr_interval b) {
    tr_wide low = a.low, high = a.high;
    switch (kind) {
    case TR_PROOF_LOOP: return (exact){low, (tr_wide)b.high - 1};
    case TR_PROOF_ADD: return (exact){low + b.low, high + b.high};
    case TR_PROOF_SUB: return (exact){low - b.high, high - b.low};
    case TR_PROOF_MUL: return hull(low * b.low, low * b.high, high * b.low, high * b.high);
    case TR_PROOF_DIV: return divide(a, b);
    case TR_PROOF_MOD: return remainder_of(a, b);
    case TR_PROOF_SHR: return shift_right(a, b);
    case TR_PROOF_SHL: return shift_left(a, b);
    case TR_PROOF_AND: return mask(a, b);
    case TR_PROOF_XOR: return are_numbers(a, b) ? just(a.low ^ b.low) : ANYTHING;
    case TR_PROOF_MIN: return (exact){TR_MIN(low, b.low), TR_MIN(high, b.high)};
    case TR_PROOF_MAX: return (exact){TR_MAX(low, b.low), TR_MAX(high, b.high)};
    case TR_PROOF_ABS: return (exact){TR_MAX(0, TR_MAX(low, -high)), TR_MAX(-low, high)};
    case TR_PROOF_CAST: return (exact){low, high};
    case TR_PROOF_EITHER: return hull(low, high, b.low, b.high);
    case TR_PROOF_BELOW: return (exact){low, TR_MIN(high, (tr_wide)b.high - 1)};
    case TR_PROOF_AT_MOST: return (exact){low, TR_MIN(high, b.high)};
    case TR_PROOF_ABOVE: return (exact){TR_MAX(low, (tr_wide)b.low + 1), high};
    case TR_PROOF_AT_LEAST: return (exact){TR_MAX(low, b.low), high};
    case TR_PROOF_UNEQUAL: return without_point(a, b);
    default: return ANYTHING;
    }
}

static tr_interval evaluate(const tr_proof_op *op, tr_interval a, tr_interval b) {
    const tr_interval nothing = {1, 0};
    if (op->kind == TR_PROOF_EITHER && (is_empty(a) || is_empty(b))) return is_empty(a) ? b : a;
    if (is_empty(a) || is_empty(b)) return nothing;
    exact result = apply(op->kind, a, b);
    if (result.low > result.high) return nothing;
    if (result.low < op->range.low || result.high > op->range.high) return op->range;
    return (tr_interval){(int64_t)result.low, (int64_t)result.high};
}

void tr_prove(const tr_proof *proof, const tr_bits *slots, tr_interval *work, uint8_t *holds) {
    for (int i = 0; i < proof->op_count; i++) {
        const tr_proof_op *op = &proof->ops[i];
        if (op->kind == TR_PROOF_RANGE) {
            work[i] = op->range;
            continue;
        }
        if (op->kind == TR_PROOF_SLOT) {
            work[i] = (tr_interval){(int64_t)slots[op->a], (int64_t)slots[op->a]};
            continue;
        }
        tr_interval a = work[op->a], b = work[op->b];
        if (op->kind == TR_CLAIM_INDEX)
            *holds++ = is_empty(a) || (a.low >= 0 && a.high < b.low);
        else if (op->kind == TR_CLAIM_EQUAL)
            *holds++ = a.low == a.high && b.low == b.high && a.low == b.low;
        else
            work[i] = evaluate(op, a, b);
    }
}
