/* Scalar replacement: hand an element on in a variable, not through memory.
 *     a[j] = x; if c: a[j] += y        =>    t = x; if c: t += y; a[j] = t
 *     for j: a[j] = a[j - 1] + x[j]    =>    t = a[begin - 1]; for j: t = t + x[j]; a[j] = t
 *     for k: a[j] -= a[k] * x[k]       =>    t = a[j]; for k: t -= a[k] * x[k]; a[j] = t, if k < j
 * One whole store is far cheaper than several masked or interleaved ones. */
#include "loops/loops.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "analysis/thresholds.h"

#include <stdlib.h>

/* ---- Within one iteration ---- */

enum { MOST_ELEMENTS = 64 }; /* Of one array. Each access is compared with all of them. */

typedef struct {
    tr_nodes uses;
    int writes;
    bool is_read;
} element;

typedef TR_LIST(element) elements;

static bool is_unshared(const tr_node *n) {
    return !n->access.watched && !n->access.copy && n->kind != TR_SWAP &&
           (n->kind != TR_ATOMIC || n->access.exclusive);
}

/* False unless it is known which element the access reaches, and that no other thread does. */
static bool add_use(const tr_ir *ir, elements *all, tr_node *n) {
    if (!is_unshared(n)) return false;
    element *own = NULL;
    for (element *e = all->items; e < all->items + all->count; e++) {
        if (tr_same_indices(e->uses.items[0], n))
            own = e;
        else if (!tr_are_apart(ir, e->uses.items[0], n))
            return false;
    }
    if (!own) {
        TR_PUSH(ir->cx, *all, (element){0});
        own = &all->items[all->count - 1];
    }
    TR_PUSH(ir->cx, own->uses, n);
    own->writes += tr_has(n, TR_WRITES);
    own->is_read |= tr_has(n, TR_READS);
    return all->count <= MOST_ELEMENTS;
}

static bool always_writes(tr_stretch stretch, const tr_node *access) {
    for (const tr_node *n = stretch.first; n != stretch.end; n = n->next)
        if (n->kind == TR_IF ? always_writes(tr_whole(&n->body), access) &&
                                   always_writes(tr_whole(&n->other), access)
                             : tr_has(n, TR_WRITES) && tr_same_indices(n, access))
            return true;
    return false;
}

/* Lanes may share an element that they update, but not one that they load and store. */
static bool is_owned_by_iterations(const tr_ir *ir, const tr_node *n, int group, unsigned flags) {
    const tr_node *nearest = flags & TR_READS ? tr_loop_around(n) : NULL;
    for (const tr_node *loop = tr_loop_around(n); loop; loop = tr_loop_around(loop))
        if ((loop == nearest || loop->loop.independent || loop->loop.is_share) &&
            !tr_is_owned(ir, group, flags, loop, loop))
            return false;
    return true;
}

static void use_variable(tr_ir *ir, const element *e, tr_builder b, tr_builder end) {
    const tr_node first = *e->uses.items[0];
    const tr_buffer *array = first.access.buffer;
    b.at = end.at = first.at;
    tr_node *var = tr_declare(&b, array->name, array->type);
    if (e->is_read) tr_set(&b, var, tr_access_at(&b, TR_LOAD, array, first.in, NULL));
    tr_access_at(&end, TR_STORE, array, first.in, tr_get(&end, var));
    for (int i = 0; i < e->uses.count; i++) {
        tr_node *n = e->uses.items[i];
        b = tr_before(ir, n);
        tr_node *old = tr_get(&b, var);
        if (n->kind == TR_STORE) tr_set(&b, var, tr_operand_value(n));
        if (n->kind == TR_ATOMIC) tr_set(&b, var, tr_updated(&b, n->op, old, tr_operand_value(n)));
        tr_replace(ir, n, n->kind == TR_STORE ? NULL : old);
    }
}

static void keep_in_variable(tr_ir *ir, tr_stretch stretch, const element *e, tr_builder end) {
    const tr_node *first = e->uses.items[0];
    tr_node *start = tr_statement_in(end.block, first);
    for (int axis = 0; axis < first->access.buffer->rank; axis++)
        if (tr_within(first->in[axis], start)) return;
    if (always_writes((tr_stretch){start, stretch.end}, first))
        use_variable(ir, e, tr_before(ir, start), end);
}

/* The members of a record are stored in order, so that vectors can store it whole. */
static int compare_places(const void *a, const void *b) {
    const tr_node *x = ((const element *)a)->uses.items[0],
                  *y = ((const element *)b)->uses.items[0];
    for (int axis = 0; axis < x->access.buffer->rank; axis++) {
        tr_bits i = x->in[axis]->kind == TR_CONST ? x->in[axis]->bits : UINT64_MAX;
        tr_bits k = y->in[axis]->kind == TR_CONST ? y->in[axis]->bits : UINT64_MAX;
        if (i != k) return i < k ? -1 : 1;
    }
    return x->id - y->id;
}

static void store_once(tr_ir *ir, tr_stretch stretch) {
    tr_nodes all = tr_nodes_in(ir->cx, stretch);
    int writes = 0;
    for (int i = 0; i < all.count; i++) writes += tr_has(all.items[i], TR_WRITES);
    if (writes < 2) return;
    elements *groups = TR_NEW(ir->cx, elements, ir->buffers.count);
    bool *is_unclear = TR_NEW(ir->cx, bool, ir->buffers.count);
    for (int i = 0; i < all.count; i++) {
        int group = tr_is_access(all.items[i]) ? tr_layout_of(ir, all.items[i])->group : -1;
        if (group >= 0 && !is_unclear[group])
            is_unclear[group] = !add_use(ir, &groups[group], all.items[i]);
    }
    for (int group = 0; group < ir->buffers.count; group++) {
        elements own = groups[group];
        bool rewrites = false;
        for (int i = 0; i < own.count; i++) rewrites |= own.items[i].writes > 1;
        if (!rewrites || is_unclear[group] ||
            !is_owned_by_iterations(ir, stretch.first, group, TR_READS | TR_WRITES))
            continue;
        qsort(own.items, (size_t)own.count, sizeof(element), compare_places);
        for (int i = 0; i < own.count; i++)
            keep_in_variable(ir, stretch, &own.items[i],
                             (tr_builder){ir, stretch.first->block, stretch.end});
    }
}

/* Whether control always reaches its end, with nothing on the way that could see memory. */
static bool is_straight(const tr_node *n) {
    TR_EACH (inner, &n->body)
        if (!is_straight(inner)) return false;
    TR_EACH (inner, &n->other)
        if (!is_straight(inner)) return false;
    return tr_is_access(n) || !tr_has(n, TR_EFFECT | TR_REPEATS);
}

static void store_once_in(tr_ir *ir, const tr_block *block) {
    const tr_node *loop = block->first ? tr_loop_around(block->first) : NULL;
    for (tr_node *first = block->first, *end; loop && loop->kind == TR_FOR && first;) {
        for (end = first; end && is_straight(end);) end = end->next;
        store_once(ir, (tr_stretch){first, end});
        first = end ? end->next : NULL;
    }
    TR_EACH (n, block) {
        store_once_in(ir, &n->body);
        store_once_in(ir, &n->other);
    }
}

/* ---- From one iteration to the next ---- */

/* Whether the load is of what the write wrote one iteration before. */
static bool trails(const tr_node *load, const tr_node *write, tr_node *loop) {
    bool moves = false;
    for (int axis = 0; axis < load->count; axis++) {
        tr_linear index = tr_linear_of(load->in[axis]);
        int64_t stride = tr_factor_of(&index, loop);
        tr_linear rest = tr_linear_sum(index, -stride, tr_linear_of(loop));
        if (load->in[axis]->type != loop->type || !tr_is_steady(&rest, loop) ||
            !tr_is_equal(tr_linear_plus(index, stride), tr_linear_of(write->in[axis])))
            return false;
        moves |= stride != 0;
    }
    return moves;
}

/* The loop's only write to the load's memory, if it comes later in each iteration; else NULL. */
static tr_node *only_write_after(const tr_ir *ir, const tr_node *load, const tr_node *loop) {
    tr_node *write = NULL;
    bool passed = false;
    TR_EACH_INSIDE (n, &loop->body) {
        for (int axis = 0; n->kind == TR_BOUNDS && axis < load->count; axis++)
            if (tr_same(n->in[0], load->in[axis])) return NULL;
        passed |= n == load;
        /* The first load moves before the loop, so nothing may guard it. */
        if (n->kind == TR_EXIT || (!passed && tr_fails_assertion(ir, n))) return NULL;
        if (!tr_has(n, TR_WRITES) || !tr_in_group(ir, n, tr_layout_of(ir, load)->group)) continue;
        if (write || !passed || n->block != load->block) return NULL;
        write = n;
    }
    bool is_plain = write && tr_acts_as_store(write) && write->access.buffer == load->access.buffer;
    return is_plain && !tr_layout_of(ir, load)->tangled ? write : NULL;
}

static void carry(tr_ir *ir, tr_node *loop, tr_node *load, tr_node *write) {
    tr_builder b = tr_before(ir, loop);
    tr_node *var = tr_declare(&b, load->access.buffer->name, load->type), *indices[TR_MAX_RANK];
    b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
    for (int axis = 0; axis < load->count; axis++) {
        tr_linear index = tr_linear_of(load->in[axis]);
        index = tr_linear_sum(index, tr_factor_of(&index, loop),
                              tr_linear_difference(loop->in[0], loop));
        indices[axis] = tr_build_linear(&b, index, loop->type);
    }
    tr_set(&b, var, tr_clone_node(&b, load, load->count, indices));
    b = tr_before(ir, write);
    if (write->kind == TR_ATOMIC) {
        tr_node *old = tr_clone_node(&b, load, load->count, write->in);
        write->in[load->count] = tr_updated(&b, write->op, old, tr_operand_value(write));
        write->kind = TR_STORE;
        write->type = TR_VOID;
    }
    tr_set(&b, var, tr_operand_value(write));
    b = tr_before(ir, load);
    tr_replace(ir, load, tr_get(&b, var));
}

/* ---- Through a whole loop ---- */

/* Whether nothing but the loop's own accesses to that very element can see it while it runs. */
static bool is_alone_in(const tr_ir *ir, const tr_node *write, const tr_node *loop) {
    int size = 0;
    TR_EACH_INSIDE (n, &loop->body) {
        if (++size > LARGE_BODY) return false;
        if (!tr_is_access(n)) {
            if (tr_has(n, TR_EFFECT) && (n->kind != TR_BOUNDS || !tr_within(n->in[0], loop)))
                return false;
        } else if (tr_same_indices(n, write) ? !is_unshared(n) : !tr_differ_at_once(ir, n, write)) {
            return false;
        }
    }
    return true;
}

static void keep_through_loop(tr_ir *ir, tr_node *loop, const tr_node *write) {
    element e = {.is_read = true};
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_is_access(n) && tr_same_indices(n, write)) TR_PUSH(ir->cx, e.uses, n);
    /* The sum would seem to be a local one, which may be regrouped. */
    loop->loop.ordered |= tr_keeps_order(loop, NULL) || !tr_commutes(write);
    tr_builder b = tr_before(ir, loop);
    b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
    tr_move(&b, loop);
    use_variable(ir, &e, tr_before(ir, loop), b);
}

static void keep_through_loops(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        tr_node *loop = tr_parent(n);
        if (tr_has(n, TR_WRITES) && loop && loop->kind == TR_FOR && !loop->loop.is_share &&
            !loop->loop.may_meet && !loop->loop.directions && tr_has_invariant_indices(n, loop) &&
            is_alone_in(ir, n, loop) &&
            is_owned_by_iterations(ir, loop, tr_layout_of(ir, n)->group, TR_WRITES))
            keep_through_loop(ir, loop, n);
    }
}

void tr_carry_in_variables(tr_ir *ir) {
    int known = ir->node_count;
    store_once_in(ir, &ir->body);
    keep_through_loops(ir);
    if (ir->node_count != known) tr_simplify(ir);
    TR_EACH_INSIDE (load, &ir->body) {
        tr_node *loop = tr_parent(load);
        if (load->kind != TR_LOAD || load->access.watched || !load->access.buffer->written ||
            !loop || loop->kind != TR_FOR || loop->loop.increment != 1 || loop->loop.independent)
            continue;
        tr_node *write = only_write_after(ir, load, loop);
        if (write && trails(load, write, loop)) carry(ir, loop, load, write);
    }
}
