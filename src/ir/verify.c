/* The verifier: check the IR's invariants, so that a fault in a pass gives an error and not a wrong
 * result. It runs after every pass. */
#include "ir/ir.h"

typedef struct {
    const tr_ir *ir;
    const char *after;
    bool *visible; /* By id. */
} verifier;

static void require(const verifier *v, const tr_node *n, bool holds, const char *what) {
    if (holds) return;
    tr_report(v->ir->cx->error, TR_INTERNAL_ERROR, n->at,
              "a fault in treadle, which we ask you to report: after '%s', a '%s' node has %s",
              v->after, n->kind == TR_OP ? tr_ops[n->op].name : tr_kinds[n->kind].name, what);
    tr_bail(v->ir->cx);
}

static bool alike(const tr_node *a, const tr_node *b) {
    return a->type == b->type && a->lanes == b->lanes;
}

static bool is_well_typed_op(const tr_node *n) {
    if (n->count != tr_ops[n->op].arity) return false;
    for (int i = 0; i < n->count; i++)
        if (n->in[i]->lanes != n->lanes) return false;
    const tr_node *x = n->in[0];
    if (n->op == TR_SELECT) return x->type == TR_BOOL && alike(n, n->in[1]) && alike(n, n->in[2]);
    if (n->op == TR_CAST) return n->type != TR_VOID;
    if (n->op == TR_BIT_CAST) return tr_types[n->type].bits == tr_types[x->type].bits;
    if (n->op == TR_POWI) return alike(n, x) && tr_is_integer(n->in[1]->type);
    return tr_op_accepts(n->op, x->type) && (n->count == 1 || alike(x, n->in[1])) &&
           n->type == (tr_op_has(n->op, TR_COMPARES) ? TR_BOOL : x->type);
}

static bool is_well_typed_access(const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    int values = n->kind == TR_LOAD ? 0 : n->kind == TR_SWAP ? 2 : 1;
    if (n->count != buffer->rank + values + n->access.masked) return false;
    for (int axis = 0; axis < buffer->rank; axis++)
        if (!tr_is_integer(n->in[axis]->type)) return false;
    if (n->access.masked && n->in[n->count - 1]->type != TR_BOOL) return false;
    return (n->kind == TR_STORE ? tr_operand_value(n) : n)->type ==
           (n->kind == TR_SWAP ? TR_BOOL : buffer->type);
}

static bool is_well_typed(const verifier *v, const tr_node *n) {
    /* clang-format off */
    switch (n->kind) {
    case TR_OP: return is_well_typed_op(n);
    case TR_LOAD: case TR_STORE: case TR_ATOMIC: case TR_SWAP: return is_well_typed_access(n);
    case TR_GET: return alike(n, n->target);
    case TR_SET: return alike(n->in[0], n->target);
    case TR_BROADCAST:
    case TR_IF: case TR_BALLOT: return n->in[0]->type == TR_BOOL && n->in[0]->lanes == 1;
    case TR_FOR: return alike(n, n->in[0]) && alike(n, n->in[1]) && n->lanes == 1;
    case TR_BOUNDS: case TR_CONCAT: case TR_SLIDE: return alike(n->in[0], n->in[1]);
    case TR_EXIT: return n->target->kind == TR_BLOCK && tr_within(n, n->target);
    case TR_SCRATCH: case TR_ADDRESS: case TR_PREFETCH: return n->count == n->access.buffer->rank;
    case TR_UPDATE: case TR_LOOKUP: case TR_RESULT: case TR_POLL: case TR_PARTIAL:
    case TR_LANE_BITS: return n->count == 1;
    case TR_COMBINE: case TR_SPLAT: case TR_LANE: case TR_WITH_LANE: case TR_ZIP: case TR_UNZIP:
    case TR_UNPACK: case TR_PERMUTE: case TR_REDUCE: return n->type == n->in[0]->type;
    case TR_CONST: case TR_PARAM: case TR_EXTENT: case TR_LITERAL: case TR_RANDOM: case TR_VAR:
    case TR_RECURSE:
    case TR_LOOP: case TR_BLOCK: case TR_SHARE: case TR_TOTAL: case TR_IOTA: return !n->count;
    case TR_MARK: return n->count && (n->mark.is == TR_TANGENT || alike(n, n->in[0]));
    case TR_COPY: case TR_BARRIER: return n->count <= 1;
    case TR_REPORT: return n->index < v->ir->sites.count;
    case TR_TASK: return n->index < v->ir->tasks.count;
    }
    /* clang-format on */
    return false;
}

static void verify_block(const verifier *v, const tr_block *block) {
    TR_EACH (n, block) {
        require(v, n, n->block == block && (n->next ? n->next->previous : block->last) == n,
                "broken links");
        for (int i = 0; i < n->count; i++)
            require(v, n, n->in[i]->type && (!n->in[i]->block || v->visible[n->in[i]->id]),
                    "an operand that is not in scope");
        require(v, n, !tr_has_target(n) || v->visible[n->target->id], "a target not in scope");
        require(v, n, strchr(tr_kinds[n->kind].levels, (int)v->ir->level), "no place at its level");
        require(v, n, is_well_typed(v, n), "operands of the wrong type");
        v->visible[n->id] = true;
        verify_block(v, &n->body);
        verify_block(v, &n->other);
        if (n->kind == TR_FOR) v->visible[n->id] = false;
    }
    TR_EACH (n, block) v->visible[n->id] = false;
}

void tr_verify(const tr_ir *ir, const char *after) {
    verify_block(&(verifier){ir, after, TR_NEW(ir->cx, bool, ir->node_count)}, &ir->body);
}
