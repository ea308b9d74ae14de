#include "analysis/known.h"

enum { MAX_NODES = 1000 }; /* Counting a shared one each time it is met. */

static bool is_known_within(const tr_node *n, int *budget) {
    if (--*budget < 0 || (n->block && n->kind != TR_OP)) return false;
    for (int i = 0; i < n->count; i++)
        if (!is_known_within(n->in[i], budget)) return false;
    return true;
}

bool tr_is_known_on_host(const tr_node *value) { return is_known_within(value, &(int){MAX_NODES}); }

tr_bits tr_evaluate_on_host(const tr_node *n, const tr_bits *slots) {
    if (!n->block) return tr_given_value(n, slots);
    tr_type types[3] = {0};
    tr_bits operands[3] = {0};
    for (int i = 0; i < n->count; i++) {
        types[i] = n->in[i]->type;
        operands[i] = tr_evaluate_on_host(n->in[i], slots);
    }
    return tr_evaluate(n->op, n->type, types, operands);
}
