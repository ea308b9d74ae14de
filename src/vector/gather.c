/* gather.c: gathers that need fewer loads than they have elements.
 *     p[k, 0], p[k, 1]   =>  each lane loads both, and shuffles sort them into two vectors
 *     a[i // 2]          =>  one load of the run that the lanes cover, and a permute */
#include "vector/vectorise.h"

#include "analysis/neighbours.h"

typedef struct {
    const tr_vectoriser *v;
    tr_builder *b;
    const tr_node *load;
    int part;
    tr_neighbours run;
    int width; /* The run's length, rounded up to a power of two. */
} gather;

/* So many elements from the load's in one lane, with `index` in place of that on the unit axis. */
static tr_node *load_run(const gather *g, int lane, tr_offset_index index, tr_node *mask) {
    tr_node *indices[TR_MAX_RANK], *which = tr_const(g->v->ir, TR_I32, (tr_bits)lane);
    for (int axis = 0; axis < g->load->count; axis++) {
        tr_node *n =
            axis == tr_layout_of(g->v->ir, g->load)->unit_axis ? index.base : g->load->in[axis];
        indices[axis] = n ? tr_lane_of(g->v, g->b, n, g->part, which) : tr_number(g->b, which, 0);
    }
    tr_node *run = tr_access_lanes(g->v, g->b, g->load, indices, NULL, mask, true);
    run->lanes = mask->lanes;
    run->access.offset = (int)index.offset;
    return run;
}

static tr_node *runs_of_lanes(const gather *g, int first, int count) {
    if (count == 1) {
        tr_node *length = tr_const(g->v->ir, TR_I32, (tr_bits)g->run.count);
        tr_node *mask = g->run.count == g->width
                            ? tr_splat(g->b, tr_const(g->v->ir, TR_BOOL, 1), g->width)
                            : tr_lanes_below(g->b, length, 0, g->width);
        return load_run(g, first, g->run.first, mask);
    }
    tr_node *low = runs_of_lanes(g, first, count / 2),
            *high = runs_of_lanes(g, first + count / 2, count / 2);
    tr_node *both = TR_ADD_NODE(g->b, TR_CONCAT, low->type, low, high);
    both->lanes *= 2;
    return both;
}

static tr_node *from_neighbours(gather *g) {
    g->run = tr_neighbours_of(g->v->ir, &g->v->lockstep, g->load);
    if (g->run.count == 3 && !g->v->machine->has_masks) g->run.count = 2;
    g->width = g->run.count + g->run.count % 2;
    if (g->run.member >= g->run.count || g->width > g->v->lanes) return NULL;
    tr_node *pieces[TR_MAX_MEMBERS] = {0};
    int each = g->v->lanes / g->width;
    for (int i = 0; i < g->width; i++) pieces[i] = runs_of_lanes(g, i * each, each);
    return tr_unzip(g->b, g->run.member, g->width, pieces);
}

static tr_node *from_one_run(const gather *g) {
    if (!tr_repeats_elements(g->v->ir, g->v->machine, &g->v->lockstep, g->load)) return NULL;
    tr_builder *b = g->b;
    tr_node *index = g->load->in[tr_layout_of(g->v->ir, g->load)->unit_axis];
    tr_node *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = tr_lane_of(g->v, b, index, g->part,
                             tr_const(b->ir, TR_I32, i ? (tr_bits)g->v->lanes - 1 : 0));
    tr_node *length = tr_with_number(b, TR_ADD, tr_binary(b, TR_SUB, ends[1], ends[0]), 1);
    tr_node *run =
        load_run(g, 0, (tr_offset_index){index, 0}, tr_lanes_below(b, length, 0, g->v->lanes));
    tr_node *from = tr_binary(b, TR_SUB, tr_vector_of(g->v, b, index, g->part),
                              tr_splat(b, ends[0], g->v->lanes));
    return TR_ADD_NODE(b, TR_PERMUTE, run->type, run, from);
}

bool tr_widen_by_runs(const tr_vectoriser *v, tr_region *r, const tr_node *n, int part) {
    if (n->kind != TR_LOAD || !tr_is_int(r->mask.parts[part], 1)) return false;
    gather g = {v, &r->b, n, part};
    tr_node *value = from_one_run(&g);
    return (tr_bundle_of(n)->parts[part] = value ? value : from_neighbours(&g)) != NULL;
}
