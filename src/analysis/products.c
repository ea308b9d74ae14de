#include "analysis/products.h"

enum { MAX_VISITS = 200, MOST_SUMS = 4, MOST_LOOPS = 8 };

/* With no `source`, any value that is not pure counts. So does one that is too long to follow. */
static bool comes_from(const tr_node *n, const tr_node *source, const tr_node *loop, int *visits) {
    if (!tr_within(n, loop) || n->kind == TR_FOR) return n == source;
    if (--*visits < 0 || n->kind == TR_GET || (!source && !tr_has(n, TR_PURE))) return true;
    int count = tr_is_access(n) ? n->access.buffer->rank : n->count;
    for (int i = 0; i < count; i++)
        if (comes_from(n->in[i], source, loop, visits)) return true;
    return false;
}

bool tr_moves_with(const tr_node *n, const tr_node *loop) {
    return comes_from(n, loop, loop, &(int){MAX_VISITS});
}

bool tr_has_plain_indices(const tr_node *access, const tr_node *loop) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (comes_from(access->in[axis], NULL, loop, &(int){MAX_VISITS})) return false;
    return true;
}

static bool has_plain_bounds(const tr_node *loop, const tr_node *nest) {
    return !comes_from(loop->in[0], NULL, nest, &(int){MAX_VISITS}) &&
           !comes_from(loop->in[1], NULL, nest, &(int){MAX_VISITS});
}

/* The loops from the nest down to its deepest, if no data decides which iterations run. */
static tr_nodes deepest_chain(tr_ctx *cx, tr_node *nest) {
    tr_node *deepest = nest;
    int most = 1;
    TR_EACH_INSIDE (n, &nest->body) {
        int depth = 0;
        for (const tr_node *loop = n; n->kind == TR_FOR && loop; loop = tr_loop_around(loop))
            depth++;
        if (depth > most) deepest = n;
        most = TR_MAX(most, depth);
    }
    if (most < 3 || most > MOST_LOOPS) return (tr_nodes){0};
    tr_nodes chain = {TR_NEW(cx, tr_node *, most), most, most};
    for (tr_node *n = deepest; most; n = tr_parent(n)) {
        if (n->kind == TR_IF && n == tr_only_branch(tr_parent(n)) && tr_is_inequality(n->in[0]) &&
            !comes_from(n->in[0], NULL, nest, &(int){MAX_VISITS}))
            n = tr_parent(n);
        if (n->kind != TR_FOR || !n->loop.number || !has_plain_bounds(n, nest))
            return (tr_nodes){0};
        chain.items[--most] = n;
    }
    return chain;
}

bool tr_is_ragged(const tr_node *loop, const tr_node *nest) {
    return tr_has_bound_in(loop, nest) || tr_only_branch(loop);
}

static bool picks_element(const tr_node *update, const tr_node *loop) {
    return update->kind == TR_SET ? tr_within(update->target, loop) : tr_moves_with(update, loop);
}

bool tr_find_product(tr_ctx *cx, tr_node *nest, tr_product *found) {
    tr_nodes chain = deepest_chain(cx, nest);
    if (!chain.count) return false;
    *found = (tr_product){nest, chain.items[chain.count - 1]};
    const tr_node *update = NULL;
    TR_EACH (n, &found->innermost->body) {
        if (tr_has(n, TR_PURE) || n->kind == TR_GET || n->kind == TR_BOUNDS) continue;
        if (tr_is_access(n) && !tr_has_plain_indices(n, nest)) return false;
        if (n->kind == TR_LOAD) continue;
        if (n->kind != TR_SET && !tr_has(n, TR_WRITES)) return false;
        if (update && (n->kind != TR_SET || update->kind != TR_SET)) return false;
        update = n;
        found->sums++;
    }
    if (!update || found->sums > MOST_SUMS) return false;
    if (update->kind != TR_SET) found->output = update->access.buffer;
    for (int i = 0; i < chain.count; i++) {
        tr_nodes *kind = picks_element(update, chain.items[i]) ? &found->elements : &found->terms;
        TR_PUSH(cx, *kind, chain.items[i]);
        found->is_ragged |= tr_is_ragged(chain.items[i], nest);
    }
    return found->elements.count >= 2 && found->terms.count;
}
