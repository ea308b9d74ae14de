/* Register promotion: keep in a variable an element that a serial loop reads and overwrites.
 *     for k: a[i] = f(a[i])    =>    v = a[i]; for k: v = f(v); a[i] = v
 * The adjoint can then restore it from a few checkpoints, however long the loop is. */
#include "autodiff/derivative.h"

#include "analysis/dependence.h"
#include "analysis/scratch.h"
#include "lower/cuts.h"

enum { MAX_ELEMENTS = 64 };

/* One access to each element of the array that the loop touches; none unless it can be promoted. */
static tr_nodes elements_of(tr_ir *ir, const tr_node *loop, const tr_buffer *array) {
    tr_nodes elements = {0};
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind == TR_SCRATCH && n->access.buffer == array) return (tr_nodes){0};
        if (!tr_touches(n, array)) continue;
        int i = 0;
        while (i < elements.count && tr_are_apart(ir, n, elements.items[i])) i++;
        if (n->kind == TR_ATOMIC || !tr_has_invariant_indices(n, loop) || i == MAX_ELEMENTS ||
            (i < elements.count && !tr_same_indices(n, elements.items[i])))
            return (tr_nodes){0};
        if (i == elements.count) TR_PUSH(ir->cx, elements, n);
    }
    return elements;
}

/* The loop may never reach the element, whose indices may then be out of range. */
static tr_node *is_in_range(tr_builder *b, const tr_node *access) {
    const tr_buffer *array = access->access.buffer;
    tr_node *all = tr_const(b->ir, TR_BOOL, 1);
    for (int axis = 0; axis < array->rank; axis++) {
        tr_node *index = access->in[axis];
        tr_node *extent = tr_extent_for(access, axis);
        all = tr_binary(b, TR_AND, all, tr_with_number(b, TR_GE, index, 0));
        all =
            tr_binary(b, TR_AND, all, tr_binary(b, TR_LT, index, tr_cast(b, index->type, extent)));
    }
    return all;
}

static void promote(tr_ir *ir, tr_node *loop, const tr_node *access) {
    const tr_node element = *access;
    const tr_buffer *array = element.access.buffer;
    tr_node *statement = tr_loop_statement(loop);
    tr_builder b = tr_before(ir, statement);
    tr_node *var = tr_declare(&b, array->name, array->type);
    tr_node *is_stored = tr_declare(&b, "stored", TR_BOOL);
    b = tr_open_if(&b, is_in_range(&b, access));
    tr_set(&b, var, tr_access_at(&b, TR_LOAD, array, element.in, NULL));
    TR_EACH_INSIDE (n, &loop->body) {
        for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
        if (!tr_is_access(n) || !tr_same_indices(n, &element)) continue;
        b = tr_before(ir, n);
        if (n->kind == TR_STORE) tr_set(&b, var, tr_operand_value(n));
        if (n->kind == TR_STORE) tr_set(&b, is_stored, tr_const(ir, TR_BOOL, 1));
        tr_replace(ir, n, n->kind == TR_LOAD ? tr_get(&b, var) : NULL);
    }
    b = tr_after(ir, statement == loop ? loop : statement->next);
    b = tr_open_if(&b, tr_get(&b, is_stored));
    tr_access_at(&b, TR_STORE, array, element.in, tr_get(&b, var));
}

static void promote_in_loop(tr_ir *ir, tr_node *loop) {
    bool *was_tried = TR_NEW(ir->cx, bool, ir->buffers.count);
    TR_EACH_INSIDE (n, &loop->body) {
        const tr_buffer *array = n->kind == TR_STORE ? n->access.buffer : NULL;
        if (!array || was_tried[array->index]) continue;
        was_tried[array->index] = true;
        tr_nodes elements =
            tr_loads_from(loop, array) ? elements_of(ir, loop, array) : (tr_nodes){0};
        for (int i = 0; i < elements.count; i++) promote(ir, loop, elements.items[i]);
    }
}

void tr_promote_elements(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    if (ir->options.bounds == TR_BOUNDS_ZERO) return; /* A stray element keeps nothing. */
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_has(n, TR_REPEATS) && !n->loop.parallel) promote_in_loop(ir, n);
    tr_drop_copies(ir);
}
