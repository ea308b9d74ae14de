/* Uniform induction variables: one that counts the turns of a loop that lanes leave separately.
 *     k = 0; while a[k] != x: k += 1; f(k)    =>    k = t = 0; while a[t] != x: k = t = t + 1; f(k)
 * Each lane ends with its own `k`, but those that are still in the loop agree on it. The twin is
 * read nowhere else, so it stays a scalar, and a gather by it becomes one load. */
#include "vector/vectorise.h"

/* The SET that is the only one of its variable in a structure, or NULL. */
static const tr_node *only_set_in(const tr_node *structure, const tr_node *var) {
    const tr_node *found = NULL;
    TR_EACH_INSIDE (n, &structure->body) {
        if (!tr_assigns(n) || n->target != var) continue;
        if (found) return NULL;
        found = n;
    }
    return found;
}

static bool counts_alike(const tr_node *set) {
    const tr_node *next = set->in[0];
    return next->kind == TR_OP && next->count == 2 && next->in[0]->kind == TR_GET &&
           next->in[0]->target == set->target && tr_within(next->in[0], tr_parent(set)) &&
           !next->in[1]->block;
}

/* What the variable holds on entering the block, if it is a constant or an argument; or NULL. */
static tr_node *fixed_start(const tr_node *block, const tr_node *var) {
    for (const tr_node *n = block->previous; n && !n->body.first && !n->other.first;
         n = n->previous)
        if (tr_assigns(n) && n->target == var)
            return n->kind == TR_SET && !n->in[0]->block ? n->in[0] : NULL;
    return NULL;
}

static void add_twin(tr_ir *ir, tr_node *block, tr_node *set, tr_node *start) {
    tr_builder b = tr_before(ir, block);
    tr_node *twin = tr_variable(&b, set->target->var.name, start);
    TR_EACH_INSIDE (n, &block->body)
        if (n->kind == TR_GET && n->target == set->target) n->target = twin;
    b = tr_before(ir, set);
    tr_set(&b, twin, set->in[0]);
}

void tr_count_turns_apart(tr_ir *ir) {
    TR_EACH_INSIDE (loop, &ir->body) {
        tr_node *block = tr_parent(loop);
        if (!tr_has(loop, TR_REPEATS) || !block || block->kind != TR_BLOCK ||
            !tr_loop_around(block) || !tr_escapes(loop))
            continue;
        TR_EACH (set, &loop->body) {
            if (set->kind != TR_SET || !counts_alike(set)) continue;
            tr_node *start = fixed_start(block, set->target);
            if (start && only_set_in(block, set->target)) add_twin(ir, block, set, start);
        }
    }
}
