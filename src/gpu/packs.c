/* Vector loads and stores: give each thread neighbouring iterations, and move 16 bytes at once.
 *     for i: y[i] = f(x[i])    =>    v = x[i ...]; y[i ...] = (f(v.0), f(v.1), f(v.2), f(v.3))
 * The copies of the body are independent, so they also hide each other's latency. Which thread has
 * which iteration does not depend on alignment; an access that is not aligned is made in pieces. */
#include "gpu/map.h"

enum { PACK_BYTES = 16, MAX_ITEMS = 4 };

typedef struct {
    tr_node *access;
    tr_node *pack; /* What it loads, or has stored so far. */
} packed;

typedef TR_LIST(packed) packed_list;

static bool is_alone_in_group(const tr_mapping *m, const tr_node *access) {
    int group = tr_layout_of(m->ir, access)->group;
    bool is_later = false;
    TR_EACH_INSIDE (n, &m->loop->body) {
        is_later |= n == access;
        if (n == access || !tr_in_group(m->ir, n, group)) continue;
        /* Loads move to the start of the turn, and stores to its end. */
        if (access->kind == TR_LOAD ? tr_has(n, TR_WRITES) && !is_later
                                    : is_later || tr_has(n, TR_WRITES))
            return false;
    }
    return true;
}

static bool can_pack(const tr_mapping *m, const tr_node *n) {
    if (n->kind != TR_LOAD && n->kind != TR_STORE) return false;
    if (n->access.buffer->type == TR_F16) return false; /* Its conversions are for scalars. */
    const tr_layout *layout = tr_layout_of(m->ir, n);
    if (layout->unit_axis < 0 || layout->misaligned || layout->tangled || n->access.watched)
        return false;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (axis == layout->unit_axis ? !tr_follows(n->in[axis], m->loop, m->loop)
                                      : tr_within(n->in[axis], m->loop))
            return false;
    return is_alone_in_group(m, n);
}

/* A load may be in range only because a check before it has passed. */
static packed_list find_packed(const tr_mapping *m, int *items) {
    packed_list all = {0};
    bool checked = false;
    *items = MAX_ITEMS;
    TR_EACH (n, &m->loop->body) {
        checked |= tr_may_fail(m->ir, n);
        if (!can_pack(m, n) || (checked && n->kind == TR_LOAD)) continue;
        TR_PUSH(m->ir->cx, all, (packed){n, NULL});
        *items = TR_MIN(*items, PACK_BYTES / tr_types[n->access.buffer->type].bytes);
    }
    return all;
}

static tr_node *access_pack(const tr_mapping *m, tr_builder *b, const tr_node *n, tr_node *first,
                            tr_node *value) {
    tr_node *indices[TR_MAX_RANK];
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        indices[axis] = tr_index_at(b, n->in[axis], m->loop, first);
    tr_node *wide = tr_access_at(b, n->kind, n->access.buffer, indices, value);
    wide->access.consecutive = true;
    return wide;
}

static void run_item(const tr_mapping *m, tr_builder *b, packed_list *all, tr_node *first,
                     int item) {
    tr_clone_block(b, &m->loop->body, m->loop, tr_with_number(b, TR_ADD, first, item));
    tr_node *lane = tr_const(m->ir, TR_I32, (tr_bits)item);
    for (packed *p = all->items; p < all->items + all->count; p++) {
        tr_node *copy = p->access->note, *taken = NULL;
        tr_builder here = tr_before(m->ir, copy);
        if (copy->kind == TR_STORE) {
            p->pack = TR_ADD_NODE(&here, TR_WITH_LANE, p->pack->type, p->pack, lane,
                                  tr_operand_value(copy));
        } else {
            taken = TR_ADD_NODE(&here, TR_LANE, copy->type, p->pack, lane);
            taken->lanes = 1;
        }
        tr_replace(m->ir, copy, taken);
    }
}

static void run_pack(const tr_mapping *m, tr_builder *b, packed_list *all, tr_node *first,
                     int items) {
    for (packed *p = all->items; p < all->items + all->count; p++) {
        if (p->access->kind == TR_STORE)
            p->pack = tr_splat(b, tr_const(m->ir, p->access->access.buffer->type, 0), items);
        else
            (p->pack = access_pack(m, b, p->access, first, NULL))->lanes = items;
    }
    for (int item = 0; item < items; item++) run_item(m, b, all, first, item);
    for (packed *p = all->items; p < all->items + all->count; p++)
        if (p->access->kind == TR_STORE) access_pack(m, b, p->access, first, p->pack);
}

bool tr_map_to_packs(tr_mapping *m) {
    int items;
    /* A small loop needs its threads more than it needs wide accesses. */
    if (tr_leaves_gpu_idle(m->loop) || !tr_is_short_and_straight(m->loop)) return false;
    packed_list all = find_packed(m, &items);
    if (!all.count) return false;
    tr_add_remark(m->ir, m->loop,
                  "%d neighbouring iterations to a thread, with loads and stores of up to %d bytes "
                  "where aligned",
                  items, PACK_BYTES);

    tr_builder *b = &m->b;
    tr_node *tile = tr_const(m->ir, TR_I64, (tr_bits)m->task->block_size * (tr_bits)items), *offset;
    tr_node *count = m->task_node->in[0], *whole = tr_with_number(b, TR_AND, count, -items);
    tr_builder turn =
        tr_open_turns(m, tile, tr_with_number(b, TR_MUL, m->thread, items), whole, &offset);
    run_pack(m, &turn, &all, tr_index_for(&turn, m->loop, offset), items);

    tr_builder rest =
        tr_open_turns(m, tile, tr_binary(b, TR_ADD, whole, m->thread), count, &offset);
    tr_place_body(&rest, m->loop, offset);

    tr_divide_threads(m, items);
    return true;
}
