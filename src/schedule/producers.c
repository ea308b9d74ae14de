/* Producer-consumer fusion: compute a scratch array nearer to where it is read.
 *     scratch t[n]; for i: t[i] = f(i);   for o: for k: g(t[8 * o + k], t[8 * o + k + 1])
 *   compute_inline  =>  for o: for k: g(f(8 * o + k), f(8 * o + k + 1))
 *   compute_at o    =>  for o: { scratch t[9]; for i in [8 * o, 8 * o + 9): t[i - 8 * o] = f(i); ... }
 * Elements that nothing reads are no longer computed. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"

/* A nest whose only effect is on one scratch array. */
typedef struct {
    const tr_buffer *array;
    tr_node *declaration, *nest;
    tr_nodes readers; /* The accesses outside the nest. */
    /* An axis has a loop if each of the nest's accesses is at that loop's variable plus `offset`.
     * Its slices along that axis can then be computed separately. */
    tr_node *loops[TR_MAX_RANK];
    tr_linear offsets[TR_MAX_RANK];
} producer;

tr_node *tr_producer_of(const tr_rewriter *r, const tr_buffer *array) {
    const char *name = tr_array_label(r->ir, array);
    tr_node *found = NULL, *first = NULL;
    TR_EACH_INSIDE (n, &r->ir->body) {
        if (!tr_has(n, TR_WRITES) || n->access.buffer != array) continue;
        const tr_node *declaration = tr_declaration_of(array, n);
        tr_node *nest = declaration ? tr_statement_in(declaration->block, n) : tr_outermost_for(n);
        if (nest && nest->kind != TR_FOR && tr_outermost_for(n))
            tr_refuse_step(r,
                           "'%s' is written in a while loop or under a condition, on line %d; "
                           "declare it just before the loop that writes it",
                           name, n->at->line);
        if (!nest || nest->kind != TR_FOR)
            tr_refuse_step(r, "'%s' is written outside any loop, on line %d", name, n->at->line);
        if (found && found != nest)
            tr_refuse_step(r, "'%s' is written by more than one loop nest, on lines %d and %d",
                           name, first->at->line, n->at->line);
        found = nest;
        first = n;
    }
    if (!found) tr_refuse_step(r, "'%s' is not written, so it has no producer", name);
    return found;
}

/* Whether it only stores, to this and other scratch arrays, and reads none of them back. */
static bool is_separable(const tr_ir *ir, tr_node *nest, const tr_buffer *array) {
    tr_node **writers = tr_writers(ir, nest);
    bool has_others = false;
    TR_EACH_INSIDE (n, &nest->body) {
        bool is_own = tr_is_access(n) && n->kind == TR_STORE && n->access.buffer->is_scratch &&
                      !n->access.buffer->per_iteration;
        has_others |= is_own && n->access.buffer != array;
        if ((!is_own && tr_has(n, TR_EFFECT) && n->kind != TR_BOUNDS) ||
            (tr_assigns(n) && !tr_within(n->target, nest)) ||
            (n->kind == TR_LOAD && writers[tr_layout_of(ir, n)->group]))
            return false;
    }
    return has_others && array->is_scratch;
}

/* for i: s[i] = f(i); t[i] = g(i)   =>   for i#2: t[i] = g(i);  for i: s[i] = f(i) */
static void give_own_nest(const tr_rewriter *r, const tr_buffer *array) {
    tr_ir *ir = r->ir;
    tr_node *nest = tr_producer_of(r, array), *next = nest->next;
    if (!is_separable(ir, nest, array)) return;
    tr_require_room(r, nest, 1);
    tr_block *home = nest->block, alone = {0};
    tr_builder b = tr_at_end(ir, &alone);
    tr_move(&b, nest);
    b = (tr_builder){ir, home, next, nest->at};
    tr_clone_block(&b, &alone, NULL, NULL);
    tr_move(&b, nest);
    tr_nodes all = tr_nodes_in(ir->cx, tr_just(nest));
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i], *copy = n->note;
        if (n->kind == TR_STORE) tr_unlink(n->access.buffer == array ? n : copy);
        if (n->kind != TR_FOR) continue;
        if (n->loop.number) tr_name_loop(ir, copy, n->loop.name, n->loop.number);
        if (n->loop.directions)
            copy->loop.directions = tr_copy(ir->cx, n->loop.directions, sizeof(tr_directions));
    }
    tr_remove_dead(ir);
}

static void require_one_effect(const tr_rewriter *r, const producer *s) {
    TR_EACH_INSIDE (n, &s->nest->body) {
        bool writes = tr_has(n, TR_WRITES) && n->access.buffer != s->array &&
                      !tr_within(tr_declaration_of(n->access.buffer, n), s->nest);
        bool assigns = tr_assigns(n) && !tr_within(n->target, s->nest);
        if (!writes && !assigns && !tr_prints(r->ir, n)) continue;
        tr_refuse_step(
            r, "this could change the result: the loop that writes '%s' also %s, on line %d",
            tr_array_label(r->ir, s->array),
            writes    ? tr_format(r->ir->cx, "writes '%s'", n->access.buffer->name)
            : assigns ? tr_format(r->ir->cx, "assigns '%s'", n->target->var.name)
                      : "prints",
            n->at->line);
    }
}

static bool follows_everywhere(const producer *s, int axis, tr_node *loop, tr_linear *offset) {
    bool any = false;
    TR_EACH_INSIDE (n, &s->nest->body) {
        if (!tr_touches(n, s->array)) continue;
        tr_linear own = tr_linear_difference(n->in[axis], loop);
        if (!tr_is_steady(&own, s->nest) || (any && !tr_is_equal(own, *offset))) return false;
        *offset = own;
        any = true;
    }
    return any;
}

static void find_loops_of_axes(producer *s) {
    for (tr_node *loop = s->nest; loop; loop = tr_only_inner_loop(loop)) {
        int axis = 0;
        while (axis < s->array->rank &&
               (s->loops[axis] || !follows_everywhere(s, axis, loop, &s->offsets[axis])))
            axis++;
        if (axis < s->array->rank) s->loops[axis] = loop;
    }
}

static producer *study_producer(const tr_rewriter *r, const tr_buffer *array) {
    producer *s = TR_NEW(r->ir->cx, producer, 1);
    s->array = array;
    s->nest = tr_producer_of(r, array);
    s->declaration = tr_declaration_of(array, s->nest);
    require_one_effect(r, s);
    find_loops_of_axes(s);
    TR_EACH_INSIDE (n, s->declaration->block)
        if (tr_touches(n, array) && !tr_within(n, s->nest)) TR_PUSH(r->ir->cx, s->readers, n);
    return s;
}

static tr_node *first_write(const producer *s) {
    tr_node *n = s->nest;
    while (!tr_has(n, TR_WRITES) || n->access.buffer != s->array)
        n = tr_following(n, s->nest->block);
    return n;
}

/* Refuses unless the nest could run at any time up to the last of its readers. */
static void require_free_to_move(const tr_rewriter *r, const producer *s, const tr_node *loop) {
    if (!s->readers.count) return;
    const tr_block *block = s->nest->block;
    if (!tr_comes_before(s->nest, tr_statement_in(block, s->readers.items[0])))
        tr_refuse_conflict(r, (tr_conflict){s->readers.items[0], first_write(s)},
                           "would change places, since the read comes before", s->nest);
    tr_node *last = tr_statement_in(block, s->readers.items[s->readers.count - 1]);
    tr_require_delay(r, s->nest, last->next, s->array,
                     loop                   ? loop
                     : last->kind == TR_FOR ? last
                                            : s->nest);
}

/* ---- Inlining ---- */

/* The components of an element, which the axes with no loop tell apart. */
static bool is_same_component(const producer *s, const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < s->array->rank; axis++)
        if (!s->loops[axis] && !tr_same(a->in[axis], b->in[axis])) return false;
    return true;
}

static void require_constant_components(const tr_rewriter *r, const producer *s) {
    TR_EACH_INSIDE (n, s->declaration->block)
        for (int axis = 0; tr_touches(n, s->array) && axis < s->array->rank; axis++)
            if (!s->loops[axis] && n->in[axis]->kind != TR_CONST)
                tr_refuse_step(
                    r,
                    "an element of '%s' cannot be computed alone: in the nest that writes it, axis "
                    "%d is not always at one loop's variable. If that loop is split, inline it "
                    "first",
                    tr_array_label(r->ir, s->array), axis);
}

typedef struct {
    tr_node access; /* A copy of one that names it. */
    tr_node *var;
} component;

typedef TR_LIST(component) components;

static tr_node *variable_for(const producer *s, components *all, tr_builder *b,
                             const tr_node *access) {
    for (int i = 0; i < all->count; i++)
        if (is_same_component(s, &all->items[i].access, access)) return all->items[i].var;
    TR_PUSH(b->ir->cx, *all, (component){*access, tr_declare(b, s->array->name, s->array->type)});
    return all->items[all->count - 1].var;
}

void tr_use_variable(tr_ir *ir, tr_node *access, tr_node *var) {
    tr_builder b = tr_before(ir, access);
    tr_node *old = tr_get(&b, var);
    if (access->kind == TR_STORE) tr_set(&b, var, tr_operand_value(access));
    if (access->kind == TR_ATOMIC)
        tr_set(&b, var, tr_updated(&b, access->op, old, tr_operand_value(access)));
    tr_replace(ir, access, access->type ? old : NULL);
}

/* An element that the loop does not reach stays zero. */
static void keep_one_iteration(tr_ir *ir, tr_node *loop, tr_node *index, tr_linear offset,
                               bool is_reached) {
    tr_builder b = tr_before(ir, loop);
    tr_node *wide =
        tr_binary(&b, TR_SUB, tr_cast(&b, TR_I64, index), tr_build_linear(&b, offset, TR_I64));
    tr_node *value = index->type == loop->type
                         ? tr_binary(&b, TR_SUB, index, tr_build_linear(&b, offset, loop->type))
                         : tr_cast(&b, loop->type, wide);
    if (!is_reached) {
        tr_node *started = tr_binary(&b, TR_GE, wide, tr_cast(&b, TR_I64, loop->in[0]));
        b = tr_open_if(&b, tr_binary(&b, TR_AND, started,
                                     tr_binary(&b, TR_LT, wide, tr_cast(&b, TR_I64, loop->in[1]))));
    }
    tr_move_rest(&b, loop->body.first);
    tr_replace(ir, loop, value);
}

static void inline_at(tr_ir *ir, const producer *s, const tr_block *original, tr_node *read) {
    tr_builder b = tr_before(ir, read), inside = tr_open(&b, TR_BLOCK);
    tr_clone_block(&inside, original, NULL, NULL);
    b = tr_before(ir, inside.block->owner);
    components all = {0};
    TR_EACH_INSIDE (n, inside.block) {
        if (tr_touches(n, s->array)) tr_use_variable(ir, n, variable_for(s, &all, &b, n));
        if (n->kind == TR_FOR)
            n->loop = (tr_loop){n->loop.name,
                                n->loop.id,
                                1,
                                .most_trips = n->loop.most_trips,
                                .ordered = n->loop.ordered,
                                .size.below[TR_TRIPS] = tr_is_short(n) ? TR_SHORT_LIMIT : 0};
    }
    for (int axis = 0; axis < s->array->rank; axis++)
        if (s->loops[axis])
            keep_one_iteration(ir, s->loops[axis]->note, read->in[axis], s->offsets[axis],
                               !s->declaration->access.needs_zeros);
    tr_use_variable(ir, read, variable_for(s, &all, &b, read));
}

void tr_compute_inline(const tr_rewriter *r, const tr_buffer *array) {
    if (!array->is_scratch)
        tr_refuse_step(r,
                       "'%s' is seen outside the kernel, so it must be stored; only a ti.scratch "
                       "array can be inlined",
                       tr_array_label(r->ir, array));
    give_own_nest(r, array);
    const producer *s = study_producer(r, array);
    require_constant_components(r, s);
    require_free_to_move(r, s, NULL);
    tr_require_room(r, s->nest, s->readers.count);
    tr_add_remark(r->ir, s->nest, "inlined: '%s' is computed wherever it is read", array->name);
    tr_block original = {0};
    tr_builder b = tr_at_end(r->ir, &original);
    tr_move(&b, s->nest);
    for (int i = 0; i < s->readers.count; i++) inline_at(r->ir, s, &original, s->readers.items[i]);
    tr_unlink(s->declaration);
}

/* ---- Computing in a reader's loop ---- */

static void narrow_loop(tr_ir *ir, tr_node *loop, const tr_window *w, int axis, tr_linear offset) {
    tr_builder b = tr_before(ir, loop);
    tr_linear limits[] = {w->low[axis], tr_linear_plus(w->high[axis], 1)};
    for (int side = 0; side < 2; side++) {
        tr_linear bound =
            tr_linear_extreme(&b, side ? TR_MIN : TR_MAX, tr_linear_of(loop->in[side]),
                              tr_linear_sum(limits[side], -1, offset));
        if (tr_is_known(&bound)) loop->in[side] = tr_build_saturated(&b, bound, loop->type);
    }
    int64_t most = tr_most_trips(loop);
    tr_forget_end(loop);
    loop->loop.most_trips = most <= TR_MAX_PIECE ? (int)most : 0;
}

/* How far the first read of the array moves along an axis with each iteration of the loop. */
static int64_t stride_in(const tr_node *loop, const tr_buffer *array, int axis) {
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_has(n, TR_READS) || n->access.buffer != array) continue;
        tr_linear index = tr_linear_of(n->in[axis]);
        return tr_factor_of(&index, loop);
    }
    return 0;
}

/* Splits and orders a producer's loops as the reader's are, down to `loop`, and lists those pieces.
 * Returns false on coming to a loop of the reader that follows none of the producer's. */
static bool cut_like_reader(const tr_rewriter *r, producer *s, tr_node *loop, tr_nodes *pieces) {
    tr_node *outer = tr_parent(loop);
    if (outer && !tr_within(s->nest, outer) && !cut_like_reader(r, s, outer, pieces)) return false;
    for (int axis = 0; axis < s->array->rank; axis++) {
        int64_t stride = s->loops[axis] ? stride_in(loop, s->array, axis) : 0;
        if (stride < 1) continue;
        tr_node *piece = s->loops[axis];
        s->loops[axis] = stride > 1 ? tr_split_loop(r, piece, (int)stride) : NULL;
        if (stride > 1 && piece == s->nest) s->nest = tr_parent(s->loops[axis]);
        TR_PUSH(r->ir->cx, *pieces, stride > 1 ? tr_parent(s->loops[axis]) : piece);
        tr_simplify(r->ir);
        return true;
    }
    return false;
}

/* The loop of the producer that is as deep in its nest as `loop` is in the other. */
static tr_node *counterpart(const tr_rewriter *r, tr_node *nest, const tr_node *loop) {
    tr_node *own = nest;
    for (const tr_node *n = loop; own && (n = tr_parent(n)) && !tr_within(nest, n);)
        own = tr_only_inner_loop(own);
    if (!own)
        tr_refuse_step(r, "the nest of '%s' has no loop as deep as '%s'",
                       tr_loop_label(r->ir, nest), tr_loop_label(r->ir, loop));
    return own;
}

/* Every element of an argument must still be written, so its nest is merged with the reader's. */
static void merge_with_reader(const tr_rewriter *r, producer *s, tr_node *loop) {
    tr_nodes pieces = {0};
    find_loops_of_axes(s);
    if (cut_like_reader(r, s, loop, &pieces)) {
        for (int axis = 0; axis < s->array->rank; axis++)
            if (s->loops[axis]) TR_PUSH(r->ir->cx, pieces, s->loops[axis]);
        tr_reorder_loops(r, pieces.items, pieces.count);
    }
    tr_merge_loops(r, counterpart(r, tr_producer_of(r, s->array), loop), loop);
}

void tr_compute_at(const tr_rewriter *r, const tr_buffer *array, tr_node *loop) {
    tr_ir *ir = r->ir;
    if (!tr_within(loop, tr_producer_of(r, array))) give_own_nest(r, array);
    tr_node *nest = tr_producer_of(r, array);
    const char *name = tr_array_label(ir, array);
    if (tr_within(loop, nest))
        tr_refuse_step(r, "'%s' is a loop of '%s' itself", tr_loop_label(ir, loop), name);
    tr_adopt_nest(ir, nest);
    if (!array->is_scratch) {
        merge_with_reader(r, &(producer){array, .nest = nest}, loop);
        return;
    }
    const producer *s = study_producer(r, array);
    for (int i = 0; i < s->readers.count; i++)
        if (!tr_within(s->readers.items[i], loop))
            tr_refuse_conflict(r, (tr_conflict){first_write(s), s->readers.items[i]},
                               "would not meet, since the read is outside", loop);
    if (!s->readers.count || tr_within(s->declaration, loop))
        tr_refuse_step(r,
                       s->readers.count ? "'%s' is already computed inside '%s'"
                                        : "'%s' is not read in '%s'",
                       name, tr_loop_label(ir, loop));
    require_free_to_move(r, s, loop);

    unsigned windowed = 0;
    for (int axis = 0; axis < array->rank; axis++)
        windowed |= (unsigned)(s->loops[axis] != NULL) << axis;
    tr_node *uses = tr_enclose_uses(ir, loop, array);
    const tr_window *w = tr_open_window(ir, uses, array, array->name, windowed, NULL);
    w->declaration->access.needs_zeros = s->declaration->access.needs_zeros;
    w->declaration->at = s->declaration->at;
    tr_builder b = tr_before(ir, uses);
    tr_move(&b, nest);
    for (int axis = 0; axis < array->rank; axis++)
        if (s->loops[axis]) narrow_loop(ir, s->loops[axis], w, axis, s->offsets[axis]);
    tr_use_window(ir, w, nest);
    tr_use_window(ir, w, uses);
    tr_unlink(s->declaration);
    loop->loop.directions->is_shaped = true;
    tr_add_remark(ir, nest, "computed inside '%s', only as far as each iteration reads it",
                  loop->loop.name);
}
