/* Warp parallelism: give each iteration a warp, or part of one, whose lanes share its inner loops.
 *     for row: t = 0; for j in the row: t += w[j]; y[row] = t
 * =>  each lane: t = 0; for its j: t += w[j]; t = combine(t); if first lane: y[row] = t
 * Outside those loops all the lanes compute the same values, and only the first has effects.
 * If the iterations are mostly silent, each lane first tests one, and the warp visits those that
 * pass. */
#include "gpu/map.h"

#include "loops/loops.h"

enum {
    MIN_GROUP = 2,
    MAX_INDEX_DEPTH = 6,
    TURNS_WITH_TABLE = 8,
    /* A thread does as much to find its place as for a short row. So it takes several, once there
     * are enough threads to fill a large GPU a few times. */
    ROWS_PER_GROUP = 4,
    PLENTY_OF_THREADS = 1 << 20,
};

typedef struct {
    tr_mapping *m;
    TR_LIST(tr_node *) shared; /* The inner loops that the lanes share. */
    tr_node *size, *lane;      /* i32 */
    tr_node *mask;             /* The group's lanes within the warp. */
} group;

static int warp_of(const group *g) { return tr_target_of(g->m->ir)->warp; }

/* ---- Which loops to share ---- */

/* Whether a part of an index, such as `i * width` or `start[i]`, sets the rows far apart. */
static bool jumps_by_row(const tr_mapping *m, const tr_node *n, int depth) {
    if (!tr_within(n, m->loop) || depth == MAX_INDEX_DEPTH) return false;
    if (n->kind == TR_LOAD || tr_is_op(n, TR_MUL) || tr_is_op(n, TR_SHL)) return true;
    for (int i = 0; n->kind == TR_OP && i < n->count; i++)
        if (jumps_by_row(m, n->in[i], depth + 1)) return true;
    return false;
}

static bool differs_by_row(const tr_mapping *m, const tr_node *access, const tr_node *inner) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++) {
        const tr_node *index = access->in[axis];
        if (tr_follows(index, inner, inner) ? jumps_by_row(m, index, 0) : tr_within(index, m->loop))
            return true;
    }
    return tr_within(inner->in[0], m->loop);
}

/* Accesses that would coalesce if lanes shared the loop, less those that would stop coalescing. */
static int gain_from_sharing(const tr_mapping *m, const tr_lockstep *l) {
    int gain = 0;
    TR_EACH_INSIDE (n, &l->loop->body) {
        tr_pattern pattern = tr_is_access(n) ? tr_pattern_of(m->ir, l, n) : TR_ONE_PLACE;
        gain +=
            (pattern == TR_CONSECUTIVE && differs_by_row(m, n, l->loop)) - (pattern == TR_SPREAD);
    }
    return gain;
}

/* Unlike a vector's, a warp's lanes do not write in order. */
static bool lanes_cannot_race(const tr_ir *ir, const tr_node *inner) {
    tr_node **writers = tr_writers(ir, inner);
    for (int k = 0; k < ir->buffers.count; k++)
        if (writers[k] && !tr_is_owned(ir, k, TR_READS | TR_WRITES, inner, inner) &&
            !tr_group_reducer(ir, k, inner))
            return false;
    return true;
}

static bool is_worth_sharing(const tr_mapping *m, tr_node *inner) {
    if (inner->kind != TR_FOR || tr_is_short(inner) || inner->loop.ordered || tr_escapes(inner) ||
        !lanes_cannot_race(m->ir, inner))
        return false;
    tr_lockstep l = tr_analyse_lockstep(m->ir, inner);
    return !l.obstacle && gain_from_sharing(m, &l) > 0;
}

static void find_shared(group *g, const tr_block *block) {
    TR_EACH (n, block) {
        if (is_worth_sharing(g->m, n)) TR_PUSH(g->m->ir->cx, g->shared, n);
        if (tr_has(n, TR_REPEATS)) continue;
        find_shared(g, &n->body);
        find_shared(g, &n->other);
    }
}

/* Lanes must agree on every branch outside the shared loops, and a failure must not make one
 * endless. */
static bool lanes_would_agree(const tr_mapping *m) {
    tr_node **writers = tr_writers(m->ir, m->loop);
    TR_EACH_INSIDE (n, &m->loop->body) {
        if (n->kind == TR_LOOP || (n->kind == TR_ATOMIC && n->uses)) return false;
        if (tr_prints(m->ir, n)) return false;
        int k = n->kind == TR_LOAD ? tr_layout_of(m->ir, n)->group : -1;
        if (k >= 0 && writers[k] && !tr_is_owned(m->ir, k, TR_READS | TR_WRITES, m->loop, m->loop))
            return false;
    }
    return true;
}

/* ---- Sharing them ---- */

static void synchronise(const group *g, tr_builder b) {
    TR_ADD_NODE(&b, TR_BARRIER, TR_VOID, g->mask);
}

static void combine_accumulator(const group *g, tr_node *inner, tr_node *var) {
    tr_ir *ir = g->m->ir;
    tr_reducer reducer = ((const tr_variation *)var->note)->reducer;
    tr_op op = tr_reducer_op(reducer);
    tr_builder after = tr_after(ir, inner);
    tr_node *start = tr_restart_accumulator(ir, inner, var);
    tr_node *total =
        TR_ADD_NODE(&after, TR_COMBINE, var->type, tr_get(&after, var), g->mask, g->size);
    total->op = op;
    tr_set(&after, var, tr_binary(&after, op, start, total));
}

static void share_loop(const group *g, tr_node *inner) {
    tr_ir *ir = g->m->ir;
    tr_lockstep l = tr_analyse_lockstep(ir, inner);
    /* Of a reduction over the whole task, each thread keeps its own part. */
    for (int i = 0; i < l.accumulators.count; i++)
        if (tr_within(l.accumulators.items[i], g->m->loop))
            combine_accumulator(g, inner, l.accumulators.items[i]);
    if (tr_contains_any(&inner->body, TR_WRITES)) {
        synchronise(g, tr_before(ir, inner));
        synchronise(g, tr_after(ir, inner));
    }
    TR_EACH_INSIDE (n, &inner->body)
        if (n->kind == TR_ATOMIC &&
            !tr_is_owned(ir, tr_layout_of(ir, n)->group, TR_WRITES, inner, inner))
            n->access.exclusive = false;

    tr_add_remark(ir, inner,
                  "shared among the lanes of a warp, or part of one, so that accesses coalesce");
    tr_builder b = tr_before(ir, inner);
    tr_type type = tr_types[inner->type].bits > 32 ? TR_I64 : TR_U32;
    tr_deal_out(ir, inner, tr_cast(&b, type, g->lane), tr_cast(&b, type, g->size),
                tr_batch_size(ir, inner));
}

static void leave_effects_to_first_lane(const group *g, const tr_block *block) {
    tr_ir *ir = g->m->ir;
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (tr_position_of(n, g->shared.items, g->shared.count) >= 0) continue;
        leave_effects_to_first_lane(g, &n->body);
        leave_effects_to_first_lane(g, &n->other);
        if (!tr_has(n, TR_WRITES) && !(n->kind == TR_SET && !tr_within(n->target, g->m->loop)))
            continue;
        /* The others may still be about to read the old value, and may then want the new one. */
        if (tr_is_access(n) && n->access.buffer->read &&
            (n->kind == TR_STORE || n->access.exclusive)) {
            synchronise(g, tr_before(ir, n));
            synchronise(g, tr_after(ir, n));
        }
        tr_builder b = tr_before(ir, n),
                   first = tr_open_if(&b, tr_with_number(&b, TR_EQ, g->lane, 0));
        tr_move(&first, n);
    }
}

static void share_body(group *g) {
    tr_builder *b = &g->m->b;
    tr_node *in_warp = tr_with_number(b, TR_AND, tr_cast(b, TR_I32, g->m->thread), warp_of(g) - 1);
    g->lane = tr_binary(b, TR_AND, in_warp, tr_with_number(b, TR_SUB, g->size, 1));
    tr_node *unused =
        tr_as_unsigned(b, tr_binary(b, TR_SUB, tr_number(b, g->size, warp_of(g)), g->size));
    tr_node *ones = tr_binary(b, TR_SHR, tr_const(b->ir, TR_U32, UINT32_MAX), unused);
    g->mask = tr_binary(b, TR_SHL, ones, tr_as_unsigned(b, tr_binary(b, TR_SUB, in_warp, g->lane)));
    leave_effects_to_first_lane(g, &g->m->loop->body);
    for (int i = 0; i < g->shared.count; i++) share_loop(g, g->shared.items[i]);
}

/* ---- Dealing out the rows ---- */

/* The mean length of a row, as far as the launch's arguments tell. */
static tr_node *mean_length(const group *g, tr_builder *b) {
    const tr_node *inner = g->shared.items[0];
    if (tr_is_known_on_host(inner->in[0]) && tr_is_known_on_host(inner->in[1]) &&
        !tr_has_bound_in(inner, g->m->task_node))
        return tr_loop_length(b, inner);
    TR_EACH_INSIDE (n, &inner->body)
        if (tr_is_access(n) && n->access.buffer->rank == 1 && n->in[0] == inner &&
            !inner->loop.gpu.is_chunk)
            return tr_binary(b, TR_RAW_DIV, tr_cast(b, TR_I64, n->access.buffer->extents[0]),
                             g->m->task_node->in[0]);
    return tr_const(b->ir, TR_I64, INT32_MAX);
}

static bool reads_table(const tr_node *n) { return n->kind == TR_LOAD && n->access.worth_table; }

/* A row of about twice the group's size keeps its lanes busy without many turns. With a table, what
 * takes the time is starting and ending each row, so more rows share a warp. */
static tr_node *size_for(tr_builder *b, const tr_node *inner, tr_node *length) {
    int turns = tr_find_inside(inner, reads_table) ? TURNS_WITH_TABLE : 1;
    tr_node *size = tr_const(b->ir, TR_I32, MIN_GROUP);
    for (int larger = 2 * MIN_GROUP; larger <= tr_target_of(b->ir)->warp; larger *= 2)
        size = tr_select(b, tr_with_number(b, TR_GT, length, larger * turns),
                         tr_number(b, size, larger), size);
    return size;
}

static void map_rows(group *g) {
    tr_mapping *m = g->m;
    tr_builder host = tr_before(m->ir, m->task_node), *b = &m->b;
    g->size = size_for(&host, g->shared.items[0], mean_length(g, &host));
    tr_add_remark(m->ir, m->loop,
                  "a warp, or part of one, to an iteration, by the mean length of its inner loop");
    share_body(g);

    tr_node *shift = tr_cast(b, TR_I64, tr_unary(b, TR_CTZ, g->size)), *offset;
    tr_node *groups =
        tr_binary(b, TR_SHR, tr_const(m->ir, TR_I64, (tr_bits)m->task->block_size), shift);
    tr_builder row = tr_open_turns(m, groups, tr_binary(b, TR_SHR, m->thread, shift),
                                   m->task_node->in[0], &offset);
    tr_place_body(&row, m->loop, offset);
    tr_node *lanes = tr_binary(&host, TR_MUL, m->task_node->in[0], tr_cast(&host, TR_I64, g->size));
    m->task_node->in[0] =
        tr_binary(&host, TR_MAX, tr_with_number(&host, TR_MIN, lanes, PLENTY_OF_THREADS),
                  tr_with_number(&host, TR_RAW_DIV, lanes, ROWS_PER_GROUP));
}

static tr_node *test_at(const tr_mapping *m, tr_builder *b, tr_node *branch, tr_node *offset) {
    tr_block work = branch->body;
    branch->body = (tr_block){.owner = branch};
    tr_clone_block(b, &m->loop->body, m->loop, tr_index_for(b, m->loop, offset));
    branch->body = work;
    return ((tr_node *)branch->note)->in[0];
}

static void map_active_rows(group *g, tr_node *branch) {
    tr_mapping *m = g->m;
    tr_builder *b = &m->b;
    tr_add_remark(
        m->ir, m->loop,
        "each lane tests one iteration, and after a ballot the warp visits only those that pass");
    tr_node *block = tr_const(m->ir, TR_I64, (tr_bits)m->task->block_size), *base, *bit;
    tr_node *count = m->task_node->in[0],
            *in_warp = tr_with_number(b, TR_AND, m->thread, warp_of(g) - 1);
    g->size = tr_const(m->ir, TR_I32, warp_of(g));
    share_body(g);
    tr_builder warp =
        tr_open_turns(m, block, tr_binary(b, TR_SUB, m->thread, in_warp), count, &base);

    tr_node *offset = tr_binary(&warp, TR_ADD, base, in_warp),
            *passes = tr_declare(&warp, "passes", TR_BOOL);
    tr_builder exists = tr_open_if(&warp, tr_binary(&warp, TR_LT, offset, count));
    tr_set(&exists, passes, test_at(m, &exists, branch, offset));
    tr_node *votes = TR_ADD_NODE(&warp, TR_BALLOT, TR_U32, tr_get(&warp, passes));

    tr_builder row = tr_open_each_bit(&warp, votes, &bit);
    tr_place_body(&row, m->loop, tr_binary(&row, TR_ADD, base, tr_cast(&row, TR_I64, bit)));
}

bool tr_map_to_groups(tr_mapping *m) {
    group g = {.m = m};
    if (!tr_contains(&m->loop->body, TR_FOR) || !lanes_would_agree(m)) return false;
    find_shared(&g, &m->loop->body);
    if (!g.shared.count) return false;
    tr_node *branch = tr_scannable_branch(m->ir, m->loop);
    if (branch)
        map_active_rows(&g, branch);
    else
        map_rows(&g);
    return true;
}
