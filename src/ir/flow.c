/* Control-flow canonicalisation: give the several spellings of one control flow the same shape.
 *     block { if c: exit; rest }         =>   if not c: rest
 *     if c: a[i] = x  else: a[i] = y     =>   if c: t = x  else: t = y;  a[i] = t */
#include "ir/flow.h"

#include "base/limits.h"
#include "ir/build.h"
#include "ir/tree.h"

static void dissolve(tr_ir *ir, tr_node *structure, const tr_block *kept, tr_node *value) {
    tr_builder b = tr_before(ir, structure);
    tr_move_rest(&b, kept->first);
    tr_replace(ir, structure, value);
}

static bool is_empty_range(const tr_node *loop) {
    const tr_node *begin = loop->in[0], *end = loop->in[1];
    return begin == end || (begin->kind == TR_CONST && end->kind == TR_CONST &&
                            (int64_t)begin->bits >= (int64_t)end->bits);
}

/* As a vectorised loop may be. A loop as it was written stays, so that a schedule can name it. */
static bool has_one_trip(const tr_node *loop) {
    const tr_node *begin = loop->in[0], *end = loop->in[1];
    return loop->loop.increment > 1 && begin->kind == TR_CONST && end->kind == TR_CONST &&
           !is_empty_range(loop) && end->bits - begin->bits <= (tr_bits)loop->loop.increment;
}

/* An empty loop stays if a schedule may name it, since the same one serves for an empty field. */
bool tr_prune_structure(tr_ir *ir, tr_node *n) {
    if (n->kind == TR_EXIT || tr_fails(ir, n))
        while (n->next) tr_unlink(n->next);
    else if (n->kind == TR_IF && n->in[0]->kind == TR_CONST)
        dissolve(ir, n, n->in[0]->bits ? &n->body : &n->other, NULL);
    else if (n->kind == TR_FOR && is_empty_range(n) && !(ir->awaits_schedule && n->loop.number))
        tr_replace(ir, n, NULL);
    else if (n->kind == TR_FOR && has_one_trip(n))
        dissolve(ir, n, &n->body, n->in[0]);
    return n->kind == TR_COPY;
}

static bool ends_in_exit(const tr_block *arm, const tr_node *target) {
    return arm->last && arm->last->kind == TR_EXIT && arm->last->target == target;
}

/* `tail` is a block after which control reaches the end of `target`. */
static bool remove_exits(tr_ir *ir, tr_block *tail, const tr_node *target, int depth) {
    if (ends_in_exit(tail, target)) {
        tr_unlink(tail->last);
        remove_exits(ir, tail, target, depth);
        return true;
    }
    if (depth >= TR_MAX_BLOCK_DEPTH) return false;
    TR_EACH (n, tail) {
        if (n->kind != TR_IF) continue;
        if (n->next) {
            bool body_exits = ends_in_exit(&n->body, target);
            if (!body_exits && !ends_in_exit(&n->other, target)) continue;
            tr_builder goes_on = tr_at_end(ir, body_exits ? &n->other : &n->body);
            tr_move_rest(&goes_on, n->next);
        }
        bool changed = remove_exits(ir, &n->body, target, depth + 1);
        return remove_exits(ir, &n->other, target, depth + 1) || changed;
    }
    return false;
}

static bool straighten_labelled_block(tr_ir *ir, tr_node *block, int depth) {
    bool changed =
        !tr_find_inside(block, tr_is_parallel) && remove_exits(ir, &block->body, block, depth);
    TR_EACH_INSIDE (n, &block->body)
        if (n->kind == TR_EXIT && n->target == block) return changed;
    dissolve(ir, block, &block->body, NULL);
    return true;
}

/* A scalar store that could as well come at the end of its arm, or NULL. */
static tr_node *final_store(const tr_block *arm) {
    tr_node *n = arm->last;
    while (n && (n->kind == TR_SET || tr_has(n, TR_PURE))) n = n->previous;
    return n && n->kind == TR_STORE && n->lanes == 1 ? n : NULL;
}

/* One whole store is cheaper than two masked ones, and leaves a branch that needs no jump. */
static bool merge_stores(tr_ir *ir, tr_node *branch) {
    tr_node *stores[] = {final_store(&branch->body), final_store(&branch->other)};
    if (!stores[0] || !stores[1] || !tr_same_indices(stores[0], stores[1]) || !ir->layouts ||
        tr_is_in_tree(stores[0]))
        return false;
    const tr_buffer *buffer = stores[0]->access.buffer;
    tr_builder b = tr_before(ir, branch);
    tr_node *stored = tr_declare(&b, "stored", buffer->type);
    for (int i = 0; i < 2; i++) {
        b = tr_before(ir, stores[i]);
        tr_set(&b, stored, tr_operand_value(stores[i]));
    }
    tr_unlink(stores[1]);
    b = tr_after(ir, branch);
    stores[0]->in[buffer->rank] = tr_get(&b, stored);
    tr_move(&b, stores[0]);
    return true;
}

static bool straighten_branch(tr_ir *ir, tr_node *branch) {
    if (branch->body.first) return merge_stores(ir, branch);
    tr_builder b = tr_before(ir, branch), body = tr_at_end(ir, &branch->body);
    if (branch->other.first) {
        branch->in[0] = tr_unary(&b, TR_NOT, branch->in[0]);
        tr_move_rest(&body, branch->other.first);
    } else {
        tr_replace(ir, branch, NULL);
    }
    return true;
}

static bool straighten_block(tr_ir *ir, tr_block *block, int depth) {
    bool changed = false;
    TR_EACH (n, block) {
        changed |= straighten_block(ir, &n->body, depth + 1);
        changed |= straighten_block(ir, &n->other, depth + 1);
        if (n->kind == TR_BLOCK) changed |= straighten_labelled_block(ir, n, depth);
        if (n->kind == TR_IF) changed |= straighten_branch(ir, n);
    }
    return changed;
}

bool tr_straighten(tr_ir *ir) { return straighten_block(ir, &ir->body, 0); }
