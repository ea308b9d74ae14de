/* Integer promotion: 8- and 16-bit values become the 32-bit ones that equal them.
 *     a + b, in i8    =>    (a + b) << 24 >> 24, in i32 */
#include "shader/shader.h"

static bool is_narrow(tr_type type) { return tr_is_integer(type) && tr_types[type].bits < 32; }
static tr_type promoted(tr_type type) { return tr_int_type(32, tr_is_signed(type)); }

static tr_node *low_bits(tr_builder *b, tr_type type, tr_node *x) {
    return tr_with_number(b, TR_AND, x, (1 << tr_types[type].bits) - 1);
}

static tr_node *wrapped(tr_builder *b, tr_type type, tr_node *x) {
    if (!tr_is_signed(type)) return low_bits(b, type, x);
    int spare = 32 - tr_types[type].bits;
    return tr_with_number(b, TR_SHR, tr_with_number(b, TR_SHL, x, spare), spare);
}

/* Its operands have been promoted. */
static tr_node *promoted_value(tr_builder *b, tr_node *n) {
    tr_type type = n->type;
    if (n->op == TR_CAST || n->op == TR_BIT_CAST)
        return wrapped(b, type, tr_cast(b, promoted(type), n->in[0]));
    if (n->op == TR_BIT_SHR || n->op == TR_POPCNT) n->in[0] = low_bits(b, type, n->in[0]);
    if (n->op == TR_CTZ) n->in[0] = tr_with_number(b, TR_OR, n->in[0], 1 << tr_types[type].bits);
    tr_node *value = tr_operate(b, n->op, promoted(type), n->in);
    bool stays_in_range = n->op == TR_SELECT || n->op == TR_MIN || n->op == TR_MAX ||
                          n->op == TR_SHR || tr_op_reducer(n->op) >= TR_ALL_BITS;
    return stays_in_range ? value : wrapped(b, type, value);
}

void tr_promote_integers(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        tr_builder b = tr_before(ir, n);
        for (int i = 0; i < n->count; i++) {
            const tr_node *x = n->in[i] = tr_original(n->in[i]);
            if (is_narrow(x->type)) n->in[i] = tr_const(ir, promoted(x->type), x->bits);
        }
        if (!is_narrow(n->type)) continue;
        if (n->kind == TR_OP)
            tr_replace(ir, n, promoted_value(&b, n));
        else
            n->type = promoted(n->type);
    }
}
