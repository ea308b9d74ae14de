/* Integer narrowing: do integer arithmetic in 16 bits if it starts and ends in as few.
 *     u8((i32(a) + i32(b) + i32(c)) // 3)    =>    u8((u16(a) + u16(b) + u16(c)) // 3)
 * A vector then holds twice as many, and dividing by a constant is one multiplication. */
#include "lower/lower.h"

enum { MAX_VISITS = 300 };

/* A value's low 16 bits, and its greatest value if it is known to lie in 16 bits, or else -1. */
typedef struct {
    tr_node *bits;
    int64_t most;
} narrowed;

static narrowed with_limit(tr_node *bits, bool is_known, int64_t most) {
    return (narrowed){bits, is_known && most >= 0 && most <= UINT16_MAX ? most : -1};
}

static narrowed combine(tr_builder *b, const tr_node *n, narrowed x, narrowed y) {
    bool both = x.most >= 0 && y.most >= 0;
    int64_t constant = n->in[1]->kind == TR_CONST ? y.most : -1, most = -1;
    switch (n->op) {
    case TR_ADD: most = x.most + y.most; break;
    case TR_MUL: most = x.most * y.most; break;
    case TR_AND: most = TR_MIN(x.most, y.most); break;
    case TR_SUB:
    case TR_OR:
    case TR_XOR: break;
    case TR_SHL:
        if (constant < 0 || constant > 15) return (narrowed){0};
        most = x.most * (1 << constant);
        break;
    /* The low bits of these depend on the high bits of their operands. */
    case TR_SHR:
    case TR_FLOORDIV:
        if (!both || constant < 1 || (n->op == TR_SHR && constant > 15)) return (narrowed){0};
        most = n->op == TR_SHR ? x.most >> constant : x.most / constant;
        break;
    case TR_MIN:
    case TR_MAX:
        if (!both) return (narrowed){0};
        most = TR_MAX(x.most, y.most);
        break;
    default: return (narrowed){0};
    }
    return with_limit(tr_binary(b, n->op, x.bits, y.bits), both, most);
}

static narrowed narrow(tr_builder *b, tr_node *n, int *visits) {
    n = tr_original(n);
    if (!tr_is_integer(n->type) || --*visits < 0) return (narrowed){0};
    if (n->kind == TR_CONST) return with_limit(tr_cast(b, TR_U16, n), true, (int64_t)n->bits);
    if (tr_types[n->type].bits <= 16)
        return with_limit(tr_cast(b, TR_U16, n), !tr_is_signed(n->type),
                          (int64_t)tr_type_max(n->type));
    if (tr_is_op(n, TR_CAST)) return narrow(b, n->in[0], visits);
    if (n->kind != TR_OP || n->count != 2) return (narrowed){0};
    narrowed x = narrow(b, n->in[0], visits), y = x.bits ? narrow(b, n->in[1], visits) : x;
    return y.bits ? combine(b, n, x, y) : y;
}

void tr_narrow_integers(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_op(n, TR_CAST) || !tr_is_integer(n->type) || tr_types[n->type].bits > 16 ||
            tr_types[n->in[0]->type].bits <= 16)
            continue;
        tr_builder b = tr_before(ir, n);
        tr_node *bits = narrow(&b, n->in[0], &(int){MAX_VISITS}).bits;
        if (bits) tr_replace(ir, n, tr_cast(&b, n->type, bits));
    }
}
