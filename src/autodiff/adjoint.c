/* Reverse mode: the adjoint of a block, and of each kind of statement but loops.
 *     y[i] = sin(x[i])    =>    g = y.grad[i]; y.grad[i] = 0; x.grad[i] += g * cos(x[i])
 * A load adds to the gradient, a store takes and clears it, and a sum only takes it. */
#include "autodiff/reverse.h"

/* -0.0 + x is x for every x, so the simplifier can fold it. */
static tr_node *nothing(tr_builder *b, const tr_node *like) { return tr_number(b, like, -0.0); }

/* ---- Gradients ---- */

static tr_node *settled(tr_builder *b, tr_gradient g) {
    return g.gate && g.is_scaled ? tr_keep_zero(b, g.value, g.gate) : g.value;
}

static tr_gradient gated(tr_node *value) { return (tr_gradient){value, value}; }

static tr_gradient sum_of(tr_builder *b, tr_gradient x, tr_gradient y) {
    if (!x.value || !y.value) return x.value ? x : y;
    if (x.gate == y.gate)
        return (tr_gradient){tr_binary(b, TR_ADD, x.value, y.value), x.gate,
                             x.is_scaled || y.is_scaled};
    tr_node *first = settled(b, x), *sum = tr_binary(b, TR_ADD, first, settled(b, y));
    return x.gate && y.gate ? gated(sum) : (tr_gradient){sum};
}

static void add_to_sum(tr_builder *b, tr_image *image, tr_gradient g) {
    tr_node *update = TR_ADD_NODE(b, TR_UPDATE, image->sum->type, settled(b, g));
    update->op = TR_ADD;
    update->target = image->sum;
    image->is_gated |= g.gate != NULL;
}

static void declare_sum(tr_reverser *r, tr_builder *b, const tr_node *n) {
    const char *name = n->kind == TR_VAR ? tr_format(r->ir->cx, "%s.grad", n->var.name) : "grad";
    r->nodes[n->id].sum = tr_variable(b, name, nothing(b, n));
    r->nodes[n->id].is_gated = false;
}

/* Hands a gradient to one operand of a statement. */
static void give(tr_reverser *r, tr_builder *b, const tr_node *user, int operand, tr_gradient g) {
    if (!tr_takes_slope_from(r->d, user, operand)) return;
    const tr_node *x = user->in[operand];
    tr_image *image = &r->nodes[x->id];
    g.value = tr_cast(b, x->type, g.value);
    if (x->block == user->block)
        image->gradient = sum_of(b, image->gradient, g);
    else
        add_to_sum(b, image, g);
}

/* An inner block may not have run, so what it gives is its own gate. */
static tr_gradient gradient_of(const tr_reverser *r, tr_builder *b, const tr_node *n) {
    const tr_image *image = &r->nodes[n->id];
    return image->sum ? sum_of(b, image->gradient, gated(tr_get(b, image->sum))) : image->gradient;
}

/* ---- Values ---- */

static void reverse_op(tr_reverser *r, tr_builder *b, tr_node *n, tr_gradient g) {
    tr_node *op = tr_copy_of(r, n);
    bool chooses = n->op == TR_SELECT || n->op == TR_MIN || n->op == TR_MAX || n->op == TR_ABS;
    bool scales = n->op != TR_ADD && n->op != TR_SUB && n->op != TR_NEG && n->op != TR_CAST;
    if (chooses) g.value = settled(b, g);
    for (int k = 0; k < n->count; k++) {
        if (!tr_takes_slope_from(r->d, n, k)) continue;
        tr_node *term = tr_times_slope(b, op, k, g.value);
        bool is_finite = n->count == 2 && n->op == TR_MUL && n->in[!k]->kind == TR_CONST;
        give(r, b, n, k,
             chooses ? gated(term)
                     : (tr_gradient){term, g.gate, g.is_scaled || (scales && !is_finite)});
    }
}

static void reverse_value(tr_reverser *r, tr_builder *b, tr_node *n) {
    tr_gradient g = gradient_of(r, b, n);
    tr_node *at[TR_MAX_RANK];
    if (!g.value) return;
    if (n->kind == TR_OP) {
        reverse_op(r, b, n, g);
    } else if (n->kind == TR_GET) {
        add_to_sum(b, &r->nodes[n->target->id], g);
    } else if (n->kind == TR_LOAD) {
        tr_map_indices(r, n, at);
        tr_add_to_element(b, r->arrays[n->access.buffer->index].partner, at, settled(b, g));
    } else if (n->mark.is == TR_SEEDED) {
        tr_add_to_element(b, n->mark.buffer, NULL, settled(b, g));
    } else {
        give(r, b, n, n->count - 1, g);
    }
}

/* ---- Writes ---- */

static void give_to_written(tr_reverser *r, tr_builder *b, const tr_node *n, tr_node *g,
                            bool is_gated) {
    bool is_update = n->kind == TR_UPDATE || n->kind == TR_ATOMIC;
    if (is_update && n->op == TR_SUB) g = tr_unary(b, TR_NEG, g);
    give(r, b, n, n->count - 1, is_gated ? gated(g) : (tr_gradient){g});
}

static void reverse_assignment(tr_reverser *r, tr_builder *b, const tr_node *n) {
    const tr_image *var = &r->nodes[n->target->id];
    tr_node *g = tr_get(b, var->sum);
    if (n->kind == TR_SET) tr_set(b, var->sum, nothing(b, g));
    give_to_written(r, b, n, g, var->is_gated || !tr_about(r->d, n->target)->is_total);
}

static void reverse_write(tr_reverser *r, tr_builder *b, const tr_node *n) {
    const tr_buffer *partner = r->arrays[n->access.buffer->index].partner;
    tr_node *at[TR_MAX_RANK];
    tr_map_indices(r, n, at);
    tr_node *g = tr_access_at(b, TR_LOAD, partner, at, NULL);
    if (n->kind == TR_STORE) tr_access_at(b, TR_STORE, partner, at, tr_number(b, g, 0));
    give_to_written(r, b, n, g, partner->slot < 0);
}

static void declare_partner(tr_reverser *r, tr_builder *b, const tr_buffer *array) {
    tr_array_image *image = &r->arrays[array->index];
    if (tr_about_array(r->d, array)->argument) return;
    image->partner = tr_declare_like(b, image->copy, ".grad", image->copy->extents);
    if (!array->per_iteration) return; /* Other scratch starts as zeros. */
    tr_node *index;
    tr_builder each = tr_open_elements(b, image->partner, &index);
    tr_access_at(&each, TR_STORE, image->partner, &index, tr_const(r->ir, array->type, 0));
}

/* ---- Blocks ---- */

/* Gives each value and variable of the block an empty gradient. */
static void clear_gradients(tr_reverser *r, tr_builder *b, const tr_block *block) {
    TR_EACH (n, block) {
        r->nodes[n->id].gradient = (tr_gradient){0};
        r->nodes[n->id].sum = NULL;
        if (!tr_is_active(r->d, n)) continue;
        if (n->kind == TR_SCRATCH) declare_partner(r, b, n->access.buffer);
        if (n->kind == TR_VAR || r->nodes[n->id].is_used_inside) declare_sum(r, b, n);
    }
}

static void reverse_branch(tr_reverser *r, tr_builder *b, tr_node *n) {
    const tr_state_items *state = tr_state_of(r, n);
    tr_builder then = tr_open_if(b, tr_copy_of(r, n->in[0])), arms[] = {then, tr_open_else(&then)};
    for (int arm = 0; arm < 2; arm++) {
        const tr_block *block = arm ? &n->other : &n->body;
        for (int i = 0; block->first && i < state->count; i++)
            tr_restore(r, &arms[arm], &state->items[i]);
        tr_reverse_block(r, &arms[arm], block);
    }
}

void tr_reverse_block(tr_reverser *r, tr_builder *b, const tr_block *block) {
    tr_sweep(r, b, block, true);
    clear_gradients(r, b, block);
    for (tr_node *n = block->last; n; n = n->previous) {
        b->at = n->at;
        if (!tr_has_adjoint(r->d, n)) continue;
        if (n->kind == TR_IF)
            reverse_branch(r, b, n);
        else if (n->kind == TR_FOR || n->kind == TR_BLOCK)
            tr_reverse_loop(r, b, n);
        else if (tr_assigns(n))
            reverse_assignment(r, b, n);
        else if (tr_has(n, TR_WRITES))
            reverse_write(r, b, n);
        else
            reverse_value(r, b, n);
    }
}
