/* Scalar replacement: a small scratch array whose indices are all constants becomes variables.
 *     t[0 ...] = x; t[16 ...] = y; f(t[0 ...])    =>    var t0 = x; var t16 = y; f(t0)
 * Unrolling and vectorising a tile leave such arrays. */
#include "vector/vectorise.h"

#include "analysis/scratch.h"

/* The index of a plain access of whole vectors, or -1. */
static int64_t place_of(const tr_node *n, int lanes) {
    bool is_plain = (n->kind == TR_LOAD || n->kind == TR_STORE) && !n->access.masked &&
                    !n->access.offset && n->lanes == lanes && (lanes == 1 || n->access.consecutive);
    if (!is_plain || n->in[0]->kind != TR_CONST) return -1;
    tr_bits index = n->in[0]->bits;
    return index < n->access.buffer->extents[0]->bits && index % (tr_bits)lanes == 0
               ? (int64_t)index
               : -1;
}

static void promote(tr_ir *ir, const tr_buffer *array, tr_nodes uses) {
    int lanes = uses.items[0]->lanes;
    for (int i = 0; i < uses.count; i++)
        if (place_of(uses.items[i], lanes) < 0) return;
    tr_node **vars = TR_NEW(ir->cx, tr_node *, array->extents[0]->bits);
    tr_builder start = tr_at_start(ir, &tr_enclosing_task(uses.items[0])->body);
    for (int i = 0; i < uses.count; i++) {
        tr_node *n = uses.items[i], **var = &vars[place_of(n, lanes)];
        if (!*var) (*var = tr_declare(&start, array->name, array->type))->lanes = lanes;
        tr_builder b = tr_before(ir, n);
        if (n->kind == TR_STORE) tr_set(&b, *var, tr_operand_value(n));
        tr_replace(ir, n, n->kind == TR_LOAD ? tr_get(&b, *var) : NULL);
    }
}

void tr_keep_scratch_in_registers(tr_ir *ir) {
    tr_nodes *uses = TR_NEW(ir->cx, tr_nodes, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) && n->kind != TR_ADDRESS && n->kind != TR_PREFETCH) continue;
        const tr_buffer *array = n->access.buffer;
        if (array->is_private && array->on_stack && tr_enclosing_task(n))
            TR_PUSH(ir->cx, uses[array->index], n);
    }
    for (int i = 0; i < ir->buffers.count; i++)
        if (uses[i].count) promote(ir, ir->buffers.items[i], uses[i]);
}
