/* Software pipelining: have a thread load for several iterations before it runs any of them.
 *     for j: k = index[j]; check(k); t += x[k]
 * =>  k0 = index[j0]; k1 = index[j1]; check(k0); check(k1); x0 = x[k0]; x1 = x[k1]; t += x0; t += x1
 * A thread stalls at the first use of a load, and NVRTC moves no load above a check or a branch.
 * What is done early is done only if its iteration would get there. An item past the end repeats the
 * last iteration's loads, since a mask for each would use up the GPU's few predicate registers. */
#include "gpu/map.h"

enum {
    USUAL_BATCH = 4,      /* On an H100, more gains nothing on sparse rows, */
    MAX_BATCH = 8,        /* and 7% on the chunks of a long sum. */
    MAX_EARLY_LOADS = 40, /* Each holds a register until it is used. */
};

typedef struct {
    tr_node *of[MAX_BATCH];
} per_item;

typedef struct {
    tr_builder *b;
    tr_node *loop;
    int items, loads;
    per_item **early;  /* By id: the copies of a value that can be had ahead of its turn. */
    tr_node **writers; /* Of the whole task. */
} batch;

static bool is_early(const batch *t, const tr_node *n) {
    return !tr_within(n, t->loop) || t->early[n->id];
}

static tr_node *early_value(const batch *t, tr_node *n, int item) {
    return tr_within(n, t->loop) ? t->early[n->id]->of[item] : n;
}

static bool has_early_operands(const batch *t, const tr_node *n) {
    for (int i = 0; i < n->count; i++)
        if (!is_early(t, n->in[i])) return false;
    return true;
}

static bool can_load_early(const batch *t, const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    return !n->access.watched && !buffer->on_stack && !buffer->is_private &&
           buffer->type != TR_F16 && !t->writers[tr_layout_of(t->b->ir, n)->group];
}

static void copy_early(batch *t, const tr_node *n, const per_item *reached) {
    bool is_load = n->kind == TR_LOAD;
    per_item *copies = TR_NEW(t->b->ir->cx, per_item, 1);
    for (int item = 0; item < t->items; item++) {
        tr_node *in[TR_MAX_RANK + 1];
        for (int i = 0; i < n->count; i++) in[i] = early_value(t, n->in[i], item);
        in[n->count] = reached->of[item];
        bool is_masked = is_load && !tr_is_int(reached->of[item], 1);
        copies->of[item] = tr_clone_node(t->b, n, n->count + is_masked, in);
        if (is_masked) copies->of[item]->access.masked = true;
    }
    t->early[n->id] = copies;
    t->loads += is_load;
}

/* One branch serves all the items. With one each, NVRTC would move each load down to its own. */
static void check_early(batch *t, const tr_node *check, const per_item *reached) {
    tr_node *extent = tr_as_unsigned(t->b, check->in[1]), *zero = tr_number(t->b, extent, 0),
            *worst = zero;
    for (int item = 0; item < t->items; item++) {
        tr_node *index = tr_as_unsigned(t->b, early_value(t, check->in[0], item));
        worst = tr_binary(t->b, TR_MAX, worst, tr_select(t->b, reached->of[item], index, zero));
    }
    tr_builder in_doubt = tr_open_if(t->b, tr_binary(t->b, TR_GE, worst, extent));
    for (int item = 0; item < t->items; item++) {
        tr_builder b = tr_open_if(&in_doubt, reached->of[item]);
        tr_clone_node(&b, check, 2,
                      (tr_node *[]){early_value(t, check->in[0], item), check->in[1]});
    }
    t->early[check->id] = TR_NEW(t->b->ir->cx, per_item, 1);
}

/* An early check does not count, as the thread has got past it. */
static bool may_leave(const batch *t, tr_node *statement) {
    tr_nodes all = tr_nodes_in(t->b->ir->cx, tr_just(statement));
    for (int i = 0; i < all.count; i++) {
        const tr_node *n = all.items[i];
        if (n->kind == TR_REPORT || (n->kind == TR_BOUNDS && !t->early[n->id])) return true;
    }
    return tr_escapes(statement);
}

static bool look_ahead(batch *t, const tr_block *block, per_item *reached);

static bool look_into_branch(batch *t, tr_node *branch, per_item *reached) {
    per_item then, other;
    for (int item = 0; item < t->items; item++) {
        tr_node *test = early_value(t, branch->in[0], item);
        then.of[item] = tr_binary(t->b, TR_AND, reached->of[item], test);
        other.of[item] = tr_binary(t->b, TR_AND, reached->of[item], tr_unary(t->b, TR_NOT, test));
    }
    if (!look_ahead(t, &branch->body, &then) || !look_ahead(t, &branch->other, &other))
        return false;
    if (!may_leave(t, branch)) return true;
    for (int item = 0; item < t->items; item++)
        reached->of[item] = tr_binary(t->b, TR_OR, then.of[item], other.of[item]);
    return true;
}

/* Returns whether `reached` still says which items get to the end of the block. */
static bool look_ahead(batch *t, const tr_block *block, per_item *reached) {
    tr_ir *ir = t->b->ir;
    TR_EACH (n, block) {
        bool is_known = has_early_operands(t, n);
        if (n->kind == TR_OP || (n->kind == TR_LOAD && can_load_early(t, n))) {
            if (is_known) copy_early(t, n, reached);
        } else if (n->kind == TR_EXIT || tr_fails(ir, n)) {
            for (int item = 0; item < t->items; item++)
                reached->of[item] = tr_const(ir, TR_BOOL, 0);
        } else if (n->kind == TR_BOUNDS && is_known && !tr_within(n->in[1], t->loop)) {
            check_early(t, n, reached);
        } else if (n->kind == TR_IF && is_known) {
            if (!look_into_branch(t, n, reached)) return false;
        } else {
            per_item inside = *reached;
            if (n->kind == TR_BLOCK) look_ahead(t, &n->body, &inside);
            if (may_leave(t, n)) return false;
        }
    }
    return true;
}

static batch load_early(tr_builder *b, tr_node *loop, int items, per_item indices) {
    tr_ir *ir = b->ir;
    batch t = {b, loop, items, .early = TR_NEW(ir->cx, per_item *, ir->node_count),
               .writers = tr_writers(ir, tr_enclosing_task(loop))};
    t.early[loop->id] = tr_copy(ir->cx, &indices, sizeof indices);
    per_item reached;
    for (int item = 0; item < items; item++) reached.of[item] = tr_const(ir, TR_BOOL, 1);
    look_ahead(&t, &loop->body, &reached);
    return t;
}

int tr_batch_size(tr_ir *ir, tr_node *loop) {
    if (!tr_is_short_and_straight(loop)) return 1;
    tr_builder b = tr_before(ir, loop);
    int loads = load_early(&b, loop, 0, (per_item){0}).loads,
        items = loop->loop.gpu.is_chunk ? MAX_BATCH : USUAL_BATCH;
    while (items > 1 && items * loads > MAX_EARLY_LOADS) items /= 2;
    return loads ? items : 1;
}

static void run_item(const batch *t, tr_builder b, int item) {
    tr_clone_block(&b, &t->loop->body, t->loop, early_value(t, t->loop, item));
    TR_EACH_INSIDE (n, &t->loop->body)
        if (is_early(t, n)) tr_replace(b.ir, n->note, early_value(t, n, item));
}

void tr_run_batch(tr_builder *b, tr_node *loop, int items, tr_node *offset, tr_node *gap,
                  tr_node *end) {
    if (items == 1) {
        tr_place_body(b, loop, offset);
        return;
    }
    per_item indices, exists;
    tr_node *left =
        tr_as_unsigned(b, tr_binary(b, TR_SUB, tr_with_number(b, TR_SUB, end, 1), offset));
    offset = tr_as_unsigned(b, offset);
    for (int item = 0; item < items; item++) {
        tr_node *ahead = tr_with_number(b, TR_MUL, tr_as_unsigned(b, gap), item);
        exists.of[item] = item ? tr_binary(b, TR_LE, ahead, left) : tr_const(b->ir, TR_BOOL, 1);
        if (item) ahead = tr_binary(b, TR_MIN, ahead, left);
        indices.of[item] = tr_index_for(b, loop, tr_binary(b, TR_ADD, offset, ahead));
    }
    tr_add_remark(b->ir, loop, "a thread loads for %d iterations before it runs them", items);
    batch t = load_early(b, loop, items, indices);
    for (int item = 0; item < items; item++) run_item(&t, tr_open_if(b, exists.of[item]), item);
    tr_unlink(loop);
}
