/* Bounds inference. Finds the box of an array that a statement touches.
 *     for n in [0, 8): t[8 * o + n - 1] + t[8 * o + n + 1]
 * =>  scratch w[10]; for n in [0, 8): w[n] + w[n + 2]        with the origin 8 * o - 1
 * An axis whose box has no constant length keeps its whole extent. */
#include "schedule/rewrite.h"

#include "analysis/products.h"

enum { MAX_WINDOW = 1 << 16, MAX_VISITS = 400, MAX_SHIFT = 32 };

static bool is_in_window(const tr_node *n, const tr_window *w) {
    return tr_touches(n, w->array) && (!w->moving_with || tr_moves_with(n, w->moving_with));
}

tr_node *tr_enclose_uses(tr_ir *ir, tr_node *loop, const tr_buffer *array) {
    tr_node *first = loop->body.first;
    while (first && !tr_touches(first, array)) first = tr_following(first, &loop->body);
    if (!first) return NULL;
    first = tr_statement_in(&loop->body, first);
    tr_raise_pure_nodes(ir, first);
    tr_builder b = tr_before(ir, first), inside = tr_open(&b, TR_BLOCK);
    tr_move_rest(&inside, first);
    return inside.block->owner;
}

tr_node *const *tr_extents_of(const tr_buffer *array, const tr_node *n) {
    return array->is_scratch ? tr_declaration_of(array, n)->in : array->extents;
}

/* Indices that differ by a constant, as a stencil's do, are one interval. */
typedef struct {
    tr_linear first;
    int64_t spread;
} run;

typedef TR_LIST(run) runs;

static void add_index(tr_ctx *cx, runs *all, tr_linear index) {
    for (int i = 0; i < all->count; i++) {
        run *known = &all->items[i];
        tr_linear gap = tr_linear_sum(index, -1, known->first);
        if (gap.count) continue;
        known->spread = TR_MAX(known->spread, gap.constant) - TR_MIN(gap.constant, 0);
        if (gap.constant < 0) known->first = index;
        return;
    }
    TR_PUSH(cx, *all, (run){index, 0});
}

/* An index that is clamped to an edge often stays close to what it was made from. Saying only that
 * keeps the bounds of a chain of producers simple enough to be compared. */
static void add_access(tr_ctx *cx, runs *all, tr_node *index, const tr_node *scope) {
    tr_node *bare = index;
    while ((tr_is_op(bare, TR_MIN) || tr_is_op(bare, TR_MAX)) &&
           tr_within(bare->in[0], scope) != tr_within(bare->in[1], scope))
        bare = bare->in[tr_within(bare->in[1], scope)];
    tr_linear shift = tr_linear_difference(index, bare);
    int64_t least = tr_lower_bound(shift), most = tr_upper_bound(shift);
    if (least < -MAX_SHIFT || most > MAX_SHIFT) {
        add_index(cx, all, tr_linear_of(index));
        return;
    }
    add_index(cx, all, tr_linear_plus(tr_linear_of(bare), least));
    add_index(cx, all, tr_linear_plus(tr_linear_of(bare), most));
}

/* A launch proves that sums of its i32 arguments do not wrap, but it cannot for loaded values. One
 * that wraps and is then clamped or divided lands in range, yet outside any box found here. */
static bool may_wrap_unseen(const tr_node *n, bool is_hidden, bool is_summed, int *visits) {
    if (n->kind == TR_FOR)
        return is_summed && (--*visits < 0 || may_wrap_unseen(n->in[0], true, true, visits) ||
                             may_wrap_unseen(n->in[1], true, true, visits));
    if (n->kind != TR_OP) {
        bool is_unproved = n->block || (n->kind == TR_PARAM && n->type != TR_I32);
        return is_summed && is_unproved && n->type >= TR_I32;
    }
    bool sums = n->op == TR_ADD || n->op == TR_SUB || n->op == TR_MUL || n->op == TR_NEG;
    if ((n->op == TR_MOD || n->op == TR_AND) && n->in[1]->kind == TR_CONST) return false;
    for (int i = n->op == TR_SELECT; i < n->count; i++)
        if (--*visits < 0 || may_wrap_unseen(n->in[i], is_hidden || (!sums && n->op != TR_CAST),
                                             is_summed || (sums && is_hidden), visits))
            return true;
    return false;
}

bool tr_hides_wrapping(const tr_node *n) {
    return may_wrap_unseen(n, false, false, &(int){MAX_VISITS});
}

bool tr_bounds_may_wrap(const tr_node *loop) {
    return may_wrap_unseen(loop->in[0], true, false, &(int){MAX_VISITS}) ||
           may_wrap_unseen(loop->in[1], true, false, &(int){MAX_VISITS});
}

static void find_box(tr_builder *b, tr_window *w, int axis) {
    runs all = {0};
    TR_EACH_INSIDE (n, &w->scope->body) {
        if (!is_in_window(n, w)) continue;
        if (tr_hides_wrapping(n->in[axis])) return;
        add_access(b->ir->cx, &all, n->in[axis], w->scope);
    }
    for (int i = 0; i < all.count; i++) {
        const run *each = &all.items[i];
        tr_linear low = tr_reach(b, TR_MIN, each->first, w->scope);
        tr_linear high = tr_reach(b, TR_MAX, tr_linear_plus(each->first, each->spread), w->scope);
        w->low[axis] = i ? tr_linear_extreme(b, TR_MIN, w->low[axis], low) : low;
        w->high[axis] = i ? tr_linear_extreme(b, TR_MAX, w->high[axis], high) : high;
    }
}

tr_window *tr_open_window(tr_ir *ir, tr_node *scope, const tr_buffer *array, const char *name,
                          unsigned windowed, const tr_node *moving_with) {
    tr_window *w = TR_NEW(ir->cx, tr_window, 1);
    w->array = array;
    w->scope = scope;
    w->moving_with = moving_with;
    tr_builder b = tr_before(ir, scope);
    tr_node *const *whole = tr_extents_of(array, scope), *extents[TR_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        w->low[axis] = w->high[axis] = TR_UNKNOWN;
        if (windowed >> axis & 1) find_box(&b, w, axis);
        int64_t span = tr_upper_bound(tr_linear_sum(w->high[axis], -1, w->low[axis]));
        extents[axis] = whole[axis];
        if (span >= MAX_WINDOW || span + 1 >= tr_upper_bound(tr_linear_of(whole[axis]))) continue;
        extents[axis] = tr_number(&b, whole[axis], (double)TR_MAX(span + 1, 1));
        w->origin[axis] = w->low[axis];
    }
    tr_buffer *buffer = tr_add_scratch_buffer(ir, name, array->type, array->rank);
    buffer->number = array->number;
    buffer->per_block = array->per_block;
    w->declaration = tr_declare_scratch(&b, buffer, extents);
    return w;
}

/* An index that the launch did not prove could have wrapped its way into range. */
static void check_again(tr_builder *b, const tr_node *index, tr_node *local, tr_node *extent) {
    const tr_node *check = b->before;
    while (check && !(check->kind == TR_BOUNDS && check->in[0] == index)) check = check->previous;
    if (check) tr_clone_node(b, check, 2, (tr_node *[]){local, tr_cast(b, local->type, extent)});
}

void tr_use_window(tr_ir *ir, const tr_window *w, tr_node *statement) {
    TR_EACH_INSIDE (n, &statement->body) {
        if (!is_in_window(n, w)) continue;
        tr_builder b = tr_before(ir, n);
        n->access.buffer = w->declaration->access.buffer;
        for (int axis = 0; axis < w->array->rank; axis++) {
            tr_node *index = n->in[axis], *extent = w->declaration->in[axis];
            if (extent == tr_extents_of(w->array, w->scope)[axis]) continue;
            tr_linear local = tr_linear_sum(tr_linear_of(index), -1, w->origin[axis]);
            n->in[axis] = tr_is_known(&local)
                              ? tr_build_linear(&b, local, index->type)
                              : tr_binary(&b, TR_SUB, index,
                                          tr_build_linear(&b, w->origin[axis], index->type));
            check_again(&b, index, n->in[axis], extent);
        }
    }
}
