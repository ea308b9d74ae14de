/* Gather coalescing: gathers that need fewer loads than they have elements.
 *     p[k, 0], p[k, 1]   =>  each lane loads both, and shuffles sort them into two vectors
 *     a[i // 2]          =>  one load of the run that the lanes cover, and a permute */
#include "vector/strategies.h"

enum { MAX_DISTANCE = 128 /* nodes */, REACH = 16 /* elements */, MOST_TOGETHER = 4 };

typedef struct {
    tr_offset_index first; /* On the unit axis. */
    int count;             /* From 2 to 4, or 0 if the load has no neighbour. */
    int member;            /* Its own place among them. */
} neighbours;

tr_offset_index tr_find_offset(tr_node *index) {
    if (index->type < TR_I32) return (tr_offset_index){index, 0};
    bool is_sum = tr_is_op(index, TR_ADD);
    const tr_node *offset = is_sum ? index->in[1] : index;
    if (offset->kind != TR_CONST || offset->bits + INT16_MAX > 2 * (tr_bits)INT16_MAX)
        return (tr_offset_index){index, 0};
    return (tr_offset_index){is_sum ? index->in[0] : NULL, (int64_t)offset->bits};
}

bool tr_falls_through(const tr_node *n) {
    return !n->body.first && !n->other.first && n->kind != TR_EXIT && n->kind != TR_REPORT;
}

bool tr_in_same_row(const tr_node *load, const tr_node *n, int unit_axis) {
    if (n->kind != TR_LOAD || n->access.buffer != load->access.buffer) return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (axis != unit_axis && !tr_same(n->in[axis], load->in[axis])) return false;
    return true;
}

/* Bit REACH + k says that the element k after the load's is certain to be in range. */
static uint64_t elements_near(const tr_node *load, int unit) {
    tr_offset_index own = tr_find_offset(load->in[unit]);
    uint64_t found = 0, unchecked = 0;
    for (int forwards = 0; forwards < 2; forwards++) {
        const tr_node *n = load;
        for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n); i++) {
            bool loads = tr_in_same_row(load, n, unit), checks = forwards && n->kind == TR_BOUNDS;
            tr_offset_index index = loads || checks ? tr_find_offset(n->in[loads ? unit : 0]) : own;
            uint64_t bit = (uint64_t)(index.offset - own.offset + REACH);
            bit = index.base == own.base && bit <= 2 * (uint64_t)REACH ? 1ULL << bit : 0;
            if (loads) found |= bit & ~unchecked;
            if (checks) unchecked |= bit;
            n = forwards ? n->next : n->previous;
        }
    }
    return found;
}

static neighbours neighbours_of(const tr_vectoriser *v, const tr_node *load) {
    const tr_layout *layout = tr_layout_of(v->ir, load);
    if (load->kind != TR_LOAD || layout->unit_axis < 0 || load->access.buffer->on_stack ||
        tr_types[load->type].bits < 32 || tr_pattern_in(v, load) <= TR_CONSECUTIVE)
        return (neighbours){0};
    uint64_t near = elements_near(load, layout->unit_axis);
    int before = 0, after = 0;
    while (before < REACH && near >> (REACH - before - 1) & 1) before++;
    while (after < REACH && near >> (REACH + after + 1) & 1) after++;
    neighbours n = {tr_find_offset(load->in[layout->unit_axis]), .member = before % MOST_TOGETHER};
    n.first.offset -= n.member;
    n.count = TR_MIN(n.member + 1 + after, MOST_TOGETHER);
    bool has_room = !n.first.base && n.first.offset + MOST_TOGETHER <= layout->members;
    if (n.count == 3 && has_room) n.count = MOST_TOGETHER; /* That saves a mask. */
    return n.count > 1 ? n : (neighbours){0};
}

static tr_node *earlier_neighbour(const tr_node *check) {
    tr_node *n = check->previous;
    for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n); i++, n = n->previous)
        if (n->kind == TR_BOUNDS && tr_same(n->in[1], check->in[1]) &&
            tr_find_offset(n->in[0]).base == tr_find_offset(check->in[0]).base)
            return n;
    return NULL;
}

void tr_check_neighbours_together(tr_ir *ir) {
    for (tr_node *n = ir->body.first, *next; n; n = next) {
        next = tr_following(n, &ir->body);
        tr_node *earlier = n->kind == TR_BOUNDS && tr_loop_around(n) ? earlier_neighbour(n) : NULL;
        if (!earlier) continue;
        tr_builder b = tr_after(ir, earlier);
        tr_offset_index index = tr_find_offset(n->in[0]);
        if (index.base && index.offset)
            n->in[0] = tr_with_number(&b, TR_ADD, index.base, (double)index.offset);
        if (b.before != n) tr_move(&b, n);
    }
}

/* A lane that is off repeats the first that is on, so that its run is in range. */
static tr_node *index_of_run(const tr_part *a, tr_node *index, int lane) {
    tr_builder *b = a->b;
    tr_offset_index sum = tr_find_offset(index);
    if (tr_is_int(a->mask, 1) || tr_variation_in(a->v, index)->shape == TR_UNIFORM)
        return tr_index_in_lane(a->v, b, index, a->part, tr_const(b->ir, TR_I32, (tr_bits)lane));
    tr_node *last = tr_const(b->ir, TR_U64, 1ULL << (a->v->lanes - 1));
    tr_node *first = tr_unary(b, TR_CTZ, tr_binary(b, TR_OR, tr_lane_bits(b, a->mask), last));
    tr_node *bases = tr_vector_in(a, sum.base);
    tr_node *spare = TR_ADD_NODE(b, TR_LANE, bases->type, bases, tr_cast(b, TR_I32, first));
    spare->lanes = 1;
    bases = tr_select(b, a->mask, bases, tr_splat(b, spare, a->v->lanes));
    return tr_with_number(b, TR_ADD, tr_some_lanes(b, bases, lane, 1), (double)sum.offset);
}

/* So many elements from the load's in one lane, with `index` in place of that on the unit axis. */
static tr_node *load_run(const tr_part *a, int lane, tr_offset_index index, tr_node *mask) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < a->n->count; axis++) {
        tr_node *n = axis == tr_layout_of(a->v->ir, a->n)->unit_axis ? index.base : a->n->in[axis];
        indices[axis] = n ? index_of_run(a, n, lane) : tr_const(a->v->ir, TR_I32, 0);
    }
    tr_node *run = tr_access_lanes(a->v, a->b, a->n, indices, NULL, mask, true);
    run->lanes = mask->lanes;
    run->access.offset = (int)index.offset;
    run->access.lane_axes = tr_lane_axes(a->v, a->n);
    return run;
}

/* Side by side, those of `count` lanes that are `gap` apart. */
static tr_node *runs_of_lanes(const tr_part *a, tr_offset_index index, tr_node *mask, int first,
                              int count, int gap) {
    if (count == 1) return load_run(a, first, index, mask);
    tr_node *low = runs_of_lanes(a, index, mask, first, count / 2, gap),
            *high = runs_of_lanes(a, index, mask, first + count / 2 * gap, count / 2, gap);
    tr_node *both = TR_ADD_NODE(a->b, TR_CONCAT, low->type, low, high);
    both->lanes *= 2;
    return both;
}

static bool has_neighbours(const tr_vectoriser *v, const tr_node *n) {
    return neighbours_of(v, n).count;
}

static double runs_cost(const tr_vectoriser *v, const tr_node *n) {
    int together = neighbours_of(v, n).count;
    return (double)(v->lanes * LANE_LOAD) / together + together;
}

/* A machine with masks gathers well under one, and a machine before AVX cannot load three words. */
static tr_node *load_runs(const tr_part *a) {
    const tr_machine *machine = a->v->machine;
    bool has_masked_loads = machine->vector_bits >= MASKED_MOVE_BITS;
    neighbours run = neighbours_of(a->v, a->n);
    if (run.count == 3 && !has_masked_loads) run.count = 2;
    int width = run.count == 2 ? 2 : MOST_TOGETHER, each = a->v->lanes / width;
    if (run.member >= run.count || !each) return NULL;
    if (!tr_is_int(a->mask, 1) && (machine->has_masks || !has_masked_loads)) return NULL;
    tr_node *pieces[MOST_TOGETHER], *mask = tr_splat(a->b, tr_any_lane(a->b, a->mask), width);
    if (run.count < width)
        mask = tr_binary(
            a->b, TR_AND, mask,
            tr_lanes_below(a->b, tr_const(a->v->ir, TR_I32, (tr_bits)run.count), 0, width));
    bool fills_block = width * tr_types[a->n->type].bits == TR_BLOCK_BITS;
    for (int i = 0; i < width; i++)
        pieces[i] = runs_of_lanes(a, run.first, mask, fills_block ? i : i * each, each,
                                  fills_block ? width : 1);
    if (!fills_block) return tr_unzip(a->b, run.member, width, pieces);
    tr_transpose_blocks(a->b, pieces, width);
    return pieces[run.member];
}

tr_node *tr_index_in_one_row(const tr_vectoriser *v, const tr_node *n) {
    int unit = tr_layout_of(v->ir, n)->unit_axis;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (axis != unit && tr_variation_in(v, n->in[axis])->shape != TR_UNIFORM) return NULL;
    return unit < 0 || tr_is_per_lane(&v->lockstep, n) ? NULL : n->in[unit];
}

bool tr_is_shifted_position(const tr_vectoriser *v, const tr_node *index) {
    return tr_is_op(index, TR_SHR) && index->type == TR_I32 &&
           tr_follows(index->in[0], v->loop, v->loop) && index->in[1]->kind == TR_CONST;
}

static bool repeats(const tr_vectoriser *v, const tr_node *n) {
    const tr_node *index = n->kind == TR_LOAD ? tr_index_in_one_row(v, n) : NULL;
    return index && v->machine->vector_bits >= MASKED_MOVE_BITS && tr_types[n->type].bits >= 32 &&
           tr_is_shifted_position(v, index);
}

static tr_node *spread(const tr_part *a) {
    if (!tr_is_int(a->mask, 1)) return NULL;
    tr_builder *b = a->b;
    int lanes = a->v->lanes;
    tr_node *index = tr_index_in_one_row(a->v, a->n);
    tr_node *first = tr_lane_in(a, index, 0), *last = tr_lane_in(a, index, lanes - 1);
    tr_node *length = tr_with_number(b, TR_ADD, tr_binary(b, TR_SUB, last, first), 1);
    tr_node *run = load_run(a, 0, (tr_offset_index){index}, tr_lanes_below(b, length, 0, lanes));
    tr_node *from = tr_binary(b, TR_SUB, tr_vector_in(a, index), tr_splat(b, first, lanes));
    return TR_ADD_NODE(b, TR_PERMUTE, run->type, run, from);
}

const tr_access_strategy tr_neighbouring = {"neighbouring", has_neighbours, runs_cost, load_runs};
const tr_access_strategy tr_repeated = {"repeated", repeats, tr_shuffled_cost, spread,
                                        .is_dense = true};
