/* Scatter to gather: a load that neighbouring iterations share has an adjoint in which they update one
 * element, which would need atomics or private copies. Where the indices are affine they are inverted
 * (as by Li et al., 2018), and each element collects its own terms in a nest of its own.
 *     for i: { d[i - 1] += g[i]; d[i + 1] += g[i] }    =>    for i: d[i] += g[i + 1] + g[i - 1]
 *     for i, j: for k: d[k, j] += g[i, j] * a[i, k]    =>    for k, j: for i: the same
 * Slices that provably differ, such as `t` and `t + 1`, count as separate arrays. */
#include "autodiff/scatters.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "analysis/intervals.h"
#include "ir/tree.h"
#include "lower/cuts.h"
#include "lower/lower.h"

enum {
    MAX_ACCESSES = 256, /* To one array in one nest. */
    FEWEST_LANES = 8,
    MAX_SPREAD = 32,       /* Between the offsets that one nest gathers. */
    MAX_FACTOR_NODES = 24, /* A costlier factor is not worth working out for each update. */
};

/* ---- Indices ---- */

static bool is_limit(const tr_node *n, const tr_node *nest) {
    return (tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX) || tr_is_op(n, TR_MOD)) &&
           !tr_within(n->in[1], nest);
}

/* As in `(i - 1 + n) % n`. */
static tr_linear without_periods(tr_linear offset, tr_node *modulus) {
    tr_linear period = tr_linear_of(modulus), less = tr_linear_sum(offset, -1, period);
    bool is_nearer = less.count < offset.count || (!period.count && period.constant > 0 &&
                                                   offset.constant > period.constant / 2);
    return is_nearer ? less : offset;
}

static bool read_index(const tr_scatter *s, tr_node *index, tr_affine_index *out) {
    const tr_node *nest = s->loops[0], *innermost_limit = NULL;
    *out = (tr_affine_index){.plain = index};
    if (!tr_within(index, nest)) return true;
    for (; is_limit(out->plain, nest); out->plain = out->plain->in[0]) innermost_limit = out->plain;
    out->offset = tr_linear_of(out->plain);
    for (int i = s->loop_count; i-- > 0;)
        if (tr_factor_of(&out->offset, s->loops[i]) == 1) out->loop = s->loops[i];
    if (!out->loop || index->type != out->loop->type) return false;
    out->offset = tr_linear_sum(out->offset, -1, tr_linear_of(out->loop));
    if (innermost_limit && innermost_limit->op == TR_MOD)
        out->offset = without_periods(out->offset, innermost_limit->in[1]);
    return tr_is_known(&out->offset);
}

static bool is_axis(const tr_scatter *s, const tr_node *loop) {
    return tr_position_of(loop, s->loops, s->axis_count) >= 0;
}

static int indices_that_follow(const tr_scatter *s, const tr_node *loop) {
    int count = 0;
    for (int axis = 0; axis < s->update->access.buffer->rank; axis++)
        count += s->indices[axis].loop == loop;
    return count;
}

/* The terms of a convolution shift a parallel axis by inner loops that no index follows. */
static bool has_valid_offset(const tr_ir *ir, const tr_scatter *s, const tr_affine_index *index) {
    for (const struct tr_term *t = index->offset.terms;
         t < index->offset.terms + index->offset.count; t++) {
        bool shifts = tr_position_of(t->atom, s->loops, s->loop_count) >= s->axis_count &&
                      is_axis(s, index->loop) && !indices_that_follow(s, t->atom);
        if (!shifts && !tr_is_given(ir, t->atom)) return false;
    }
    return indices_that_follow(s, index->loop) == 1;
}

static bool is_shifted(const tr_scatter *s, const tr_node *loop) {
    for (int axis = 0; axis < s->update->access.buffer->rank; axis++)
        if (s->indices[axis].loop == loop && !tr_is_steady(&s->indices[axis].offset, s->loops[0]))
            return true;
    return false;
}

/* ---- Terms ---- */

static bool is_written_in(const tr_node *scope, const tr_buffer *array) {
    TR_EACH_INSIDE (n, &scope->body)
        if ((tr_has(n, TR_WRITES) || n->kind == TR_SCRATCH) && n->access.buffer == array)
            return true;
    return false;
}

/* Whether it can be worked out away from `scope`: before it, or for a factor after it. */
static bool can_rebuild(const tr_scatter *s, const tr_node *n, const tr_node *scope, int *budget) {
    if (!tr_within(n, scope)) return true;
    if (n->kind == TR_FOR) return scope == s->loops[0] && !is_shifted(s, n);
    bool can = n->kind == TR_LOAD ? !is_written_in(scope, n->access.buffer)
                                  : n->kind == TR_OP && tr_ops[n->op].cost <= tr_ops[TR_MOD].cost;
    can &= --*budget > 0;
    for (int i = 0; can && i < n->count; i++) can = can_rebuild(s, n->in[i], scope, budget);
    return can;
}

static bool is_core(const tr_scatter *s, const tr_node *n) {
    return s->loop_count == s->axis_count ||
           can_rebuild(s, n, s->loops[s->axis_count], &(int){MAX_FACTOR_NODES});
}

static bool is_steady(const tr_node *n, const tr_node *nest) {
    return !tr_within(n, nest) || (n->kind == TR_LOAD && tr_has_invariant_indices(n, nest) &&
                                   !is_written_in(nest, n->access.buffer));
}

/* A factor multiplies the zeros around the cores too, so it must be one that the loop always uses. */
static bool is_factor(const tr_scatter *s, const tr_node *n, const tr_node *product) {
    if (is_steady(n, s->loops[0])) return n->kind == TR_CONST || !tr_is_conditional(s);
    return !is_core(s, product) && can_rebuild(s, n, s->loops[0], &(int){MAX_FACTOR_NODES});
}

/* Which operand of a product to take as a factor, or -1. The other must lead to the core. */
static int factor_in(const tr_scatter *s, const tr_node *product) {
    bool keeps_second = is_core(s, product->in[1]) && !is_steady(product->in[1], s->loops[0]);
    if (is_factor(s, product->in[!keeps_second], product)) return !keeps_second;
    return is_factor(s, product->in[keeps_second], product) ? keeps_second : -1;
}

static bool read_term(tr_ctx *cx, tr_scatter *s) {
    tr_node *term = tr_operand_value(s->update);
    if (!is_core(s, term)) term = tr_product_that_keeps_zero(term, &s->gate);
    for (;;) {
        int factor = tr_is_op(term, TR_MUL) ? factor_in(s, term) : -1;
        if (factor < 0 && !tr_is_op(term, TR_NEG)) break;
        if (factor >= 0) TR_PUSH(cx, s->factors, term->in[factor]);
        s->is_negated ^= factor < 0;
        term = term->in[factor == 0];
    }
    s->core = term;
    return is_core(s, term) && (!s->gate || is_core(s, s->gate));
}

/* ---- Updates ---- */

/* Scratch is sized from its bounds. */
static bool has_given_bounds(const tr_ir *ir, const tr_node *loop) {
    int ops[2];
    if (loop->type != ir->index_type || !tr_is_given(ir, loop->in[0]) ||
        !tr_is_given(ir, loop->in[1]))
        return false;
    tr_bound_values(ir, loop->in, 2, ops);
    return ops[0] >= 0 && ops[1] >= 0;
}

static bool read_loops(const tr_ir *ir, tr_scatter *s) {
    for (tr_node *n = s->update; (n = tr_loop_around(n));) {
        if (s->loop_count == TR_MAX_SCATTER_LOOPS || !has_given_bounds(ir, n)) return false;
        memmove(s->loops + 1, s->loops, (size_t)s->loop_count++ * sizeof(tr_node *));
        s->loops[0] = n;
        s->axis_count += n->loop.parallel;
    }
    for (int i = 1; i < s->loop_count; i++)
        if (tr_parent(s->loops[i]) != s->loops[i - 1] || tr_has_bound_in(s->loops[i], s->loops[0]))
            return false;
    return s->loop_count == s->axis_count || !tr_is_conditional(s);
}

/* With only two loops, each term is loaded once anyway, and private copies do as well. */
static bool is_worth_moving(const tr_scatter *s) {
    int followed = 0;
    bool shifts = false;
    for (int i = 0; i < s->loop_count; i++) {
        followed += indices_that_follow(s, s->loops[i]);
        shifts |= is_shifted(s, s->loops[i]);
    }
    if (s->loop_count == s->axis_count) return followed == s->axis_count;
    return shifts || (followed && s->loop_count > 2);
}

/* In d[b, j] += g[b, i] * w[j, i], vectors along `j` would need `w` transposed. With few values of `b`,
 * it is cheaper to transpose `g` and the sums, and have vectors along that. */
static bool is_better_transposed(tr_differentiator *d, const tr_scatter *s) {
    if (s->axis_count != 2 || s->loop_count != 3 || s->factors.count != 1 || tr_has_blocks(d->ir))
        return false;
    const tr_node *load = s->factors.items[0], *rows = s->loops[0], *columns = s->loops[2];
    int64_t few = tr_likely_trips(d, rows);
    return load->kind == TR_LOAD && load->count && load->in[load->count - 1] == s->loops[1] &&
           indices_that_follow(s, rows) && indices_that_follow(s, columns) &&
           !indices_that_follow(s, s->loops[1]) && !is_shifted(s, rows) &&
           s->indices[s->update->access.buffer->rank - 1].loop == columns && few >= FEWEST_LANES &&
           few <= tr_likely_trips(d, columns) / 4;
}

/* NULL if it cannot become a gather. */
static tr_scatter *read_scatter(tr_ir *ir, tr_node *update) {
    tr_scatter *s = TR_NEW(ir->cx, tr_scatter, 1);
    int rank = update->access.buffer->rank;
    s->update = update;
    bool can = read_loops(ir, s);
    for (int axis = 0; can && axis < rank; axis++)
        can = read_index(s, update->in[axis], &s->indices[axis]);
    for (int axis = 0; can && axis < rank; axis++)
        can = !s->indices[axis].loop || has_valid_offset(ir, s, &s->indices[axis]);
    return can && is_worth_moving(s) && read_term(ir->cx, s) ? s : NULL;
}

static bool are_one_family(const tr_ir *ir, const tr_scatter *a, const tr_scatter *b) {
    if (a->loop_count > a->axis_count || b->loop_count > b->axis_count) return false;
    /* One range test must serve both. */
    bool both_run =
        !tr_is_conditional(a) && !tr_is_conditional(b) && ir->options.bounds != TR_BOUNDS_ZERO;
    for (int axis = 0; axis < a->update->access.buffer->rank; axis++) {
        const tr_affine_index *x = &a->indices[axis], *y = &b->indices[axis];
        tr_linear gap = tr_linear_sum(x->offset, -1, y->offset);
        bool are_components = x->plain->kind == TR_CONST && y->plain->kind == TR_CONST && both_run;
        if (x->loop != y->loop || gap.count || gap.constant > MAX_SPREAD ||
            gap.constant < -MAX_SPREAD ||
            !(x->loop || are_components || tr_same(x->plain, y->plain)))
            return false;
    }
    return true;
}

static void gather_by_family(tr_ir *ir, tr_scatters all) {
    while (all.count) {
        tr_scatters family = {0}, rest = {0};
        for (int i = 0; i < all.count; i++) {
            bool belongs = !i || are_one_family(ir, all.items[0], all.items[i]);
            TR_PUSH(ir->cx, *(belongs ? &family : &rest), all.items[i]);
        }
        tr_make_gather(ir, family);
        all = rest;
    }
}

/* ---- Choosing ---- */

/* Whether two iterations of the nest may reach one element through these accesses. */
static bool may_collide(tr_differentiator *d, const tr_node *a, const tr_node *b, tr_node *nest) {
    for (tr_node *axis = nest; axis; axis = tr_joined_loop(axis))
        if (!tr_indices_differ(a, b, (tr_passing){axis}) ||
            !tr_indices_differ(b, a, (tr_passing){axis}))
            return !tr_are_in_other_slices(d, a, b);
    return false;
}

static bool collides_with_any(tr_differentiator *d, const tr_node *n, tr_nodes others,
                              tr_node *nest) {
    for (int i = 0; i < others.count; i++)
        if (may_collide(d, n, others.items[i], nest)) return true;
    return false;
}

/* The nest is parallel, so only its own iteration could see the update. */
static bool can_wait(tr_differentiator *d, const tr_node *update, tr_nodes accesses) {
    for (int i = 0; i < accesses.count; i++)
        if (accesses.items[i]->kind != TR_ATOMIC && tr_may_follow(d, update, accesses.items[i]))
            return false;
    return true;
}

static bool is_centred(const tr_node *n, const tr_node *nest) {
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (n->in[axis]->kind != TR_FOR && tr_within(n->in[axis], nest)) return false;
    return true;
}

typedef struct {
    tr_nodes staying; /* No two iterations meet through these. */
    tr_scatters leaving;
    tr_nodes stuck;
} choice;

/* The centre of a stencil has the first claim to stay, since its term is seldom that of another. */
static choice choose(tr_differentiator *d, tr_node *nest, tr_nodes accesses) {
    tr_ctx *cx = d->ir->cx;
    choice c = {0};
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < accesses.count; i++) {
            tr_node *n = accesses.items[i];
            if (round != (n->kind != TR_ATOMIC ? 0 : is_centred(n, nest) ? 1 : 2)) continue;
            bool stays =
                !round || !(may_collide(d, n, n, nest) || collides_with_any(d, n, c.staying, nest));
            tr_scatter *s = stays || !can_wait(d, n, accesses) ? NULL : read_scatter(d->ir, n);
            if (s) s->is_transposed = is_better_transposed(d, s);
            if (s)
                TR_PUSH(cx, c.leaving, s);
            else
                TR_PUSH(cx, *(stays ? &c.staying : &c.stuck), n);
        }
    }
    return c;
}

static void settle_array(tr_differentiator *d, tr_node *nest, const tr_buffer *array) {
    tr_ir *ir = d->ir;
    tr_nodes accesses = {0};
    TR_EACH_INSIDE (n, &nest->body) {
        if (n->kind == TR_ATOMIC && n->access.buffer == array && n->op != TR_ADD) return;
        if (tr_touches(n, array)) TR_PUSH(ir->cx, accesses, n);
    }
    tr_take_arrays_as_apart(ir);
    bool is_owned = tr_is_owned_in_nest(ir, array->index, TR_READS | TR_WRITES, nest);
    choice c = is_owned || accesses.count > MAX_ACCESSES ? (choice){0} : choose(d, nest, accesses);
    ir->layouts = NULL;
    if (c.stuck.count) return;
    gather_by_family(ir, c.leaving);
    for (int i = 0; i < c.staying.count; i++)
        if (c.staying.items[i]->kind == TR_ATOMIC) tr_lower_update(ir, c.staying.items[i]);
}

static void settle_nest(tr_differentiator *d, tr_node *nest) {
    tr_ir *ir = d->ir;
    TR_LIST(const tr_buffer *) arrays = {0};
    bool *is_listed = TR_NEW(ir->cx, bool, ir->buffers.count);
    TR_EACH_INSIDE (n, &nest->body) {
        const tr_buffer *array = n->kind == TR_ATOMIC ? n->access.buffer : NULL;
        if (!array || is_listed[array->index] || !tr_is_float(array->type) ||
            !tr_is_shared_among_iterations(n, nest))
            continue;
        is_listed[array->index] = true;
        TR_PUSH(ir->cx, arrays, array);
    }
    for (int i = 0; i < arrays.count; i++) settle_array(d, nest, arrays.items[i]);
}

void tr_gather_scatters(tr_differentiator *d) {
    tr_ir *ir = d->ir;
    tr_simplify(ir);
    tr_note_positions(d);
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++)
        /* To gather into a sparse field would activate its whole domain. */
        if (tr_is_parallel(all.items[i]) && !tr_find_inside(all.items[i], tr_is_in_tree))
            settle_nest(d, all.items[i]);
    tr_drop_copies(ir);
    tr_prune(ir, &ir->body, NULL);
}
