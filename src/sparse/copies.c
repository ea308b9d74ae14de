/* Privatisation: send the sums that threads scatter into sparse fields to copies of their own.
 *     momentum[I][0] += x; momentum[I][1] += y; mass[I] += w
 * =>  copy[I][0] -= x; copy[I][1] -= y; copy[I][2] -= w
 * A copy stands for the fields of one level and type, with the numbers of a cell side by side, so
 * that one vector update serves them. Cells are still activated in the tree itself. See
 * runtime/block_copies.h. */
#include "sparse/sparse.h"

#include "analysis/dependence.h"
#include "runtime/block_copies.h"

enum { VECTOR_MEMBERS = 4, MOST_WAITING = 64 };

typedef struct {
    const tr_node *first;
    tr_plane planes[TR_MAX_MEMBERS];
    int count;
    tr_nodes updates;
} party;

static bool find_plane(const tr_node *update, tr_plane *out) {
    const tr_placement *p = update->access.buffer->placement;
    *out = (tr_plane){update->access.buffer->slot, .block_stride = (int)p->block_stride};
    for (int first = tr_rank_of_level(p->level), k = first; k < update->access.buffer->rank; k++) {
        tr_bits index = update->in[k]->bits;
        if (update->in[k]->kind != TR_CONST || index >= (tr_bits)p->components[k - first])
            return false;
        out->offset += (int)((int64_t)index * p->component_strides[k - first]);
    }
    return true;
}

static int member_for(const party *p, tr_plane plane) {
    int k = 0;
    while (k < p->count && (p->planes[k].slot != plane.slot || p->planes[k].offset != plane.offset))
        k++;
    return k;
}

static bool can_join(const party *p, const tr_node *n) {
    const tr_placement *ours = p->first->access.buffer->placement;
    return n->type == p->first->type && n->access.buffer->placement->level == ours->level;
}

/* A field joins with all its updates, or with none. */
static bool join(tr_ir *ir, party *p, const tr_node *loop, int group) {
    party grown = *p;
    TR_EACH_INSIDE (n, &loop->body) {
        tr_plane plane;
        if (!tr_in_group(ir, n, group)) continue;
        if (!can_join(p, n) || !find_plane(n, &plane) ||
            member_for(&grown, plane) == TR_MAX_MEMBERS)
            return false;
        if (member_for(&grown, plane) == grown.count) grown.planes[grown.count++] = plane;
        TR_PUSH(ir->cx, grown.updates, n);
    }
    *p = grown;
    return true;
}

static bool is_scattered_sum(const tr_ir *ir, const tr_node *write, const tr_node *loop) {
    if (!write || !tr_means(write, TR_VALUES) || write->access.exclusive) return false;
    const tr_layout *layout = tr_layout_of(ir, write);
    return write->access.buffer->placement->holder && tr_types[write->type].bits >= 32 &&
           !layout->tangled && tr_group_reducer(ir, layout->group, loop) == TR_SUM;
}

/* ---- The copy ---- */

static tr_buffer *add_buffer(tr_ir *ir, const tr_node *like, tr_type type, int rank,
                             tr_layout layout, tr_placement placement) {
    tr_buffer *made = tr_add_own_buffer(ir, like->access.buffer->name, type, rank, layout);
    made->placement = tr_copy(ir->cx, &placement, sizeof placement);
    for (int axis = 0; axis < rank; axis++)
        made->extents[axis] = tr_const(ir, ir->index_type, INT32_MAX);
    return made;
}

/* Gives what the updates name until they are lowered: a field of vectors in the same level. */
static const tr_buffer *make_copy(tr_ir *ir, const party *p) {
    tr_placement placement = *p->first->access.buffer->placement;
    int width = p->count <= 2 ? p->count
                              : (p->count + VECTOR_MEMBERS - 1) / VECTOR_MEMBERS * VECTOR_MEMBERS;
    placement.block_stride = tr_cells_within(placement.level, placement.holder);
    tr_target target = {{TR_SUM, p->first->type},
                        placement.holder->ledger->slot,
                        .components = tr_copy(ir->cx, p->planes, sizeof p->planes),
                        .component_count = p->count,
                        .width = width,
                        .block_cells = (int)placement.block_stride,
                        .capacity = (int)placement.holder->capacity};
    placement.copy = tr_copy(ir->cx, &target, sizeof target);
    placement.is_flat = true;
    placement.flags = add_buffer(ir, p->first, TR_U8, 1, (tr_layout){0}, placement);
    /* These are the axes that vector/whole_cells.c expects. */
    tr_layout cells = {.unit_axis = 2, .wide = true, .members = (uint8_t)width, .member_rows = 1};
    tr_buffer named = *add_buffer(ir, p->first, p->first->type, width > 1 ? 3 : 1,
                                  width > 1 ? cells : (tr_layout){0}, placement);
    placement.is_flat = false;
    named.placement = tr_copy(ir->cx, &placement, sizeof placement);
    named.rank = tr_rank_of_level(placement.level) + 1;
    return tr_copy(ir->cx, &named, sizeof named);
}

static void redirect(tr_ir *ir, const party *p, tr_node *n, const tr_buffer *copy) {
    tr_builder b = tr_before(ir, n);
    tr_node *in[TR_MAX_RANK + 2], *term = tr_operand_value(n);
    tr_plane plane;
    find_plane(n, &plane);
    memcpy(in, n->in, (size_t)(copy->rank - 1) * sizeof(tr_node *));
    in[copy->rank - 1] = tr_i32(&b, member_for(p, plane));
    in[copy->rank] = n->op == TR_SUB ? term : tr_unary(&b, TR_NEG, term);
    n->count = copy->rank + 1;
    n->in = tr_copy(ir->cx, in, (size_t)n->count * sizeof(tr_node *));
    n->op = TR_ADD;
    n->access = (tr_access){copy, .exclusive = true};
}

static bool are_in_one_cell(const tr_node *a, const tr_node *b) {
    bool same = tr_is_access(a) && a->access.buffer == b->access.buffer;
    for (int k = 0; same && k < b->count - 2; k++) same = tr_same(a->in[k], b->in[k]);
    return same;
}

/* Moves the earlier updates of its cell down to it. Nothing in the loop reads them. */
static void gather_updates(tr_ir *ir, tr_node *last) {
    tr_node *first = last;
    int distance = 0;
    for (tr_node *n = last->previous, *previous; n && distance++ < MOST_WAITING && !tr_escapes(n);
         n = previous) {
        previous = n->previous;
        if (!are_in_one_cell(n, last)) continue;
        tr_builder b = tr_before(ir, first);
        tr_move(&b, first = n);
    }
}

void tr_privatise_blocks(tr_ir *ir, tr_node *loop) {
    int groups = ir->buffers.count, copies = 0;
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < groups; group++)
        if (!is_scattered_sum(ir, writers[group], loop)) writers[group] = NULL;
    for (int host = 0; host < groups && copies < TR_MAX_TARGETS / 2; host++) {
        party p = {writers[host]};
        for (int group = host; p.first && group < groups; group++)
            if (writers[group] && join(ir, &p, loop, group)) writers[group] = NULL;
        if (!p.count) continue;
        const tr_buffer *copy = make_copy(ir, &p);
        tr_add_remark(ir, p.first,
                      "'%s': a private copy of each block that a thread updates, merged at the end",
                      copy->name);
        for (int i = 0; i < p.updates.count; i++) redirect(ir, &p, p.updates.items[i], copy);
        tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&loop->body));
        for (int i = 0; i < all.count; i++)
            if (tr_touches(all.items[i], copy)) gather_updates(ir, all.items[i]);
        copies++;
    }
}

void tr_flag_block(tr_builder *b, const tr_buffer *array, tr_node *block) {
    const tr_placement *p = array->placement;
    if (!p->copy) return;
    tr_store_at(b, p->flags, tr_with_int(b, TR_SUB, block, tr_flag_bytes(p->holder->capacity)),
                tr_const(b->ir, TR_U8, 1));
}
