/* Split-K: on a GPU, cut up a long reduction that each of only a few iterations makes.
 *     for j: t = 0; for i: t += x[i, j]; out[j] = t
 * =>  for chunk, j: t = 0; for its i: t += x[i, j]; parts[j, chunk] = t
 *     for j: t = 0; for chunk: t += parts[j, chunk]; out[j] = t
 * The chunks follow from the loops' lengths alone, so the order of a sum is fixed. */
#include "lower/lower.h"

#include "analysis/dependence.h"
#include "analysis/known.h"
#include "analysis/scratch.h"
#include "analysis/thresholds.h"
#include "analysis/variation.h"
#include "ir/walk.h"

enum {
    MOST_PARTS = 1 << 19, /* Two for each thread that a large GPU holds. */
    LEAST_TERMS = 32,     /* For each thread. */
    MOST_SUMS = 8,
};

/* ---- Which loop ---- */

static bool is_long(const tr_node *n, const tr_node *nest) {
    if (n->kind != TR_FOR || tr_is_below(n, TR_TRIPS, LONG_SUM) || n->loop.ordered ||
        n->loop.increment != 1)
        return false;
    for (int i = 0; i < 2; i++)
        if (tr_within(n->in[i], nest) || !tr_is_known_on_host(n->in[i])) return false;
    return !tr_escapes(n);
}

/* Any other that is not short would still keep the few threads busy. */
static tr_node *only_long_loop(tr_node *nest) {
    tr_node *body = tr_innermost_axis(nest), *found = NULL;
    TR_EACH (n, &body->body)
        if (is_long(n, nest)) found = n;
    TR_EACH_INSIDE (n, &body->body)
        if (found && tr_has(n, TR_REPEATS) && !tr_is_short(n) && !tr_within(n, found)) return NULL;
    return found;
}

/* As in `out[j] += x[i, j]`. One that all iterations share is a reduction of the whole nest. */
static bool is_own_sum(const tr_node *n, const tr_node *nest, const tr_node *inner) {
    return tr_within(n, inner) && n->kind == TR_ATOMIC && tr_commutes(n) &&
           tr_has_invariant_indices(n, inner) && !tr_has_invariant_indices(n, nest);
}

/* Whether the body up to the end of the long loop can run once for each chunk. */
static bool can_repeat(tr_ir *ir, tr_node *nest, tr_node *inner, bool spares_sums) {
    tr_node **writers = tr_writers(ir, nest);
    for (tr_node *statement = inner; statement; statement = statement->previous) {
        if (tr_escapes(statement)) return false;
        tr_nodes all = tr_nodes_in(ir->cx, tr_just(statement));
        for (int i = 0; i < all.count; i++) {
            const tr_node *n = all.items[i];
            if (spares_sums && is_own_sum(n, nest, inner)) continue;
            if (tr_is_access(n) && writers[tr_layout_of(ir, n)->group]) return false;
            if (tr_assigns(n) && !tr_within(n->target, nest)) return false;
            if (n->kind == TR_SCRATCH || tr_prints(ir, n)) return false;
        }
    }
    return true;
}

/* ---- Cutting it ---- */

typedef struct {
    tr_node *var;
    tr_reducer reducer;
    const tr_buffer *parts;
} sum;

typedef struct {
    tr_ir *ir;
    tr_node *trips, *length, *count; /* Of the long loop, of a chunk, and of the chunks; as i64. */
    sum sums[MOST_SUMS];
    int sum_count;
} cutting;

static tr_node *divided_up(tr_builder *b, tr_node *x, tr_node *y) {
    return tr_binary(b, TR_RAW_DIV, tr_binary(b, TR_ADD, x, tr_with_number(b, TR_SUB, y, 1)), y);
}

/* If the loop walks along memory, a whole warp will share each chunk. */
static int threads_per_chunk(const tr_ir *ir, const tr_lockstep *l) {
    int along = 0;
    TR_EACH_INSIDE (n, &l->loop->body) {
        tr_pattern pattern = tr_is_access(n) ? tr_pattern_of(ir, l, n) : TR_ONE_PLACE;
        along += (pattern == TR_CONSECUTIVE) - (pattern == TR_SPREAD);
    }
    return along > 0 ? tr_target_of(ir)->warp : 1;
}

static void size_chunks(cutting *c, tr_builder *b, const tr_node *nest, const tr_lockstep *l) {
    const tr_node *inner = l->loop;
    int threads = threads_per_chunk(c->ir, l), granule = threads * LEAST_TERMS;
    tr_node *iterations = tr_const(c->ir, TR_I64, 1);
    for (const tr_node *axis = nest; axis; axis = tr_joined_loop(axis))
        iterations = tr_binary(b, TR_MUL, iterations, tr_loop_length(b, axis));
    tr_node *most = tr_binary(b, TR_RAW_DIV, tr_number(b, iterations, (double)MOST_PARTS / threads),
                              tr_with_number(b, TR_MAX, iterations, 1));
    most = tr_with_number(b, TR_MAX, most, 1);
    c->trips = tr_loop_length(b, inner);
    tr_node *granules = divided_up(b, c->trips, tr_with_number(b, TR_MUL, most, granule));
    c->length = tr_with_number(b, TR_MUL, tr_with_number(b, TR_MAX, granules, 1), granule);
    c->count = divided_up(b, c->trips, c->length);
}

/* Where the parts of this iteration of the nest begin. */
static tr_node *first_part(const cutting *c, tr_builder *b, tr_node *nest) {
    tr_node *position = tr_const(c->ir, TR_I64, 0);
    for (tr_node *axis = nest; axis; axis = tr_joined_loop(axis))
        position = tr_binary(b, TR_ADD, tr_binary(b, TR_MUL, position, tr_loop_length(b, axis)),
                             tr_cast(b, TR_I64, tr_binary(b, TR_SUB, axis, axis->in[0])));
    return tr_cast(b, TR_I32, tr_binary(b, TR_MUL, position, c->count));
}

static void combine_parts(const cutting *c, tr_node *nest, tr_node *inner) {
    tr_builder b = tr_before(c->ir, inner);
    tr_node *first = first_part(c, &b, nest);
    b = tr_open_for(&b, "chunk", tr_number(&b, first, 0), tr_cast(&b, TR_I32, c->count), 1);
    tr_node *index = tr_binary(&b, TR_ADD, first, b.block->owner);
    for (const sum *s = c->sums; s < c->sums + c->sum_count; s++) {
        tr_node *var = s->var->note, *part = tr_access_at(&b, TR_LOAD, s->parts, &index, NULL);
        tr_set(&b, var, tr_binary(&b, tr_reducer_op(s->reducer), tr_get(&b, var), part));
    }
    tr_unlink(inner);
}

static void reduce_one_chunk(const cutting *c, tr_node *chunk, tr_node *nest, tr_node *inner) {
    while (inner->next) tr_unlink(inner->next);
    tr_builder b = tr_before(c->ir, inner), after = tr_after(c->ir, inner);
    tr_node *begin = tr_binary(&b, TR_MUL, tr_cast(&b, TR_I64, chunk), c->length);
    tr_node *end = tr_binary(&b, TR_MIN, tr_binary(&b, TR_ADD, begin, c->length), c->trips);
    inner->in[1] = tr_binary(&b, TR_ADD, tr_cast(&b, inner->type, end), inner->in[0]);
    inner->in[0] = tr_binary(&b, TR_ADD, tr_cast(&b, inner->type, begin), inner->in[0]);
    inner->loop.spans = NULL;
    inner->loop.gpu.is_chunk = true;
    tr_node *index = tr_binary(&after, TR_ADD, first_part(c, &after, nest), chunk);
    for (const sum *s = c->sums; s < c->sums + c->sum_count; s++) {
        tr_set(&b, s->var, tr_const(c->ir, s->var->type, tr_identity(s->reducer, s->var->type)));
        tr_access_at(&after, TR_STORE, s->parts, &index, tr_get(&after, s->var));
    }
    chunk->loop.parallel = chunk->loop.independent = nest->loop.joined = true;
    for (tr_node *axis = nest; axis; axis = tr_joined_loop(axis))
        axis->loop.size.below[TR_SPACE] = 0;
}

static void cut(tr_ir *ir, tr_node *nest, const tr_lockstep *l) {
    cutting c = {ir, .sum_count = l->accumulators.count};
    tr_builder b = tr_before(ir, nest), after = tr_after(ir, nest);
    for (int i = 0; i < c.sum_count; i++) {
        tr_node *var = l->accumulators.items[i];
        const char *name = tr_format(ir->cx, "%s_parts", var->var.name);
        c.sums[i] = (sum){var, ((const tr_variation *)var->note)->reducer,
                          tr_add_scratch_buffer(ir, name, var->type, 1)};
        tr_declare_scratch(&b, c.sums[i].parts,
                           (tr_node *[]){tr_const(ir, ir->index_type, MOST_PARTS)});
    }
    tr_add_remark(ir, l->loop,
                  "reduced in chunks, which a second launch combines, because the loop around it "
                  "is too small to fill the GPU");
    size_chunks(&c, &b, nest, l);
    b = tr_open_for(&b, "chunk", tr_const(ir, TR_I32, 0), tr_cast(&b, TR_I32, c.count), 1);
    tr_move(&b, nest);
    tr_clone_block(&after, b.block, NULL, NULL);
    combine_parts(&c, nest->note, l->loop->note);
    reduce_one_chunk(&c, b.block->owner, nest, l->loop);
}

static void consider(tr_ir *ir, tr_node *nest) {
    int axes = 0;
    for (const tr_node *axis = nest; axis; axis = tr_joined_loop(axis)) axes++;
    tr_node *inner = axes < TR_MAX_RANK ? only_long_loop(nest) : NULL;
    if (!inner || !can_repeat(ir, nest, inner, true)) return;
    tr_accumulate_around(ir, inner, MOST_SUMS);
    tr_simplify(ir);
    if (!can_repeat(ir, nest, inner, false)) return;
    tr_lockstep l = tr_analyse_lockstep(ir, inner);
    int sums = l.accumulators.count;
    if (!l.obstacle && sums && sums <= MOST_SUMS && tr_gpu_has_room_for_scratch(ir, sums))
        cut(ir, nest, &l);
}

void tr_cut_long_sums(tr_ir *ir) {
    tr_nodes nests = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && tr_leaves_gpu_idle(n) && !n->loop.directions && !n->loop.block_dim)
            TR_PUSH(ir->cx, nests, n);
    for (int i = 0; i < nests.count; i++) consider(ir, nests.items[i]);
}
