#include "analysis/neighbours.h"

#include "analysis/dependence.h"

enum { MAX_DISTANCE = 128 /* nodes */, REACH = 16 /* elements */, MOST_TOGETHER = 4 };

static tr_offset_index find_offset(tr_node *index) {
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

static bool is_in_same_row(const tr_node *load, const tr_node *n, int unit) {
    if (n->kind != TR_LOAD || n->access.buffer != load->access.buffer) return false;
    for (int axis = 0; axis < n->count; axis++)
        if (axis != unit && !tr_same(n->in[axis], load->in[axis])) return false;
    return true;
}

/* Bit REACH + k says that the element k after the load's is certain to be in range. */
static uint64_t elements_near(const tr_node *load, int unit) {
    tr_offset_index own = find_offset(load->in[unit]);
    uint64_t found = 0, unchecked = 0;
    for (int forwards = 0; forwards < 2; forwards++) {
        const tr_node *n = load;
        for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n); i++) {
            bool loads = is_in_same_row(load, n, unit), checks = forwards && n->kind == TR_BOUNDS;
            tr_offset_index index = loads || checks ? find_offset(n->in[loads ? unit : 0]) : own;
            uint64_t bit = (uint64_t)(index.offset - own.offset + REACH);
            bit = index.base == own.base && bit <= 2 * (uint64_t)REACH ? 1ULL << bit : 0;
            if (loads) found |= bit & ~unchecked;
            if (checks) unchecked |= bit;
            n = forwards ? n->next : n->previous;
        }
    }
    return found;
}

tr_neighbours tr_neighbours_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *load) {
    const tr_layout *layout = tr_layout_of(ir, load);
    if (load->kind != TR_LOAD || layout->unit_axis < 0 || load->access.buffer->on_stack ||
        tr_types[load->type].bits < 32 || tr_pattern_of(ir, l, load) <= TR_CONSECUTIVE)
        return (tr_neighbours){0};
    uint64_t near = elements_near(load, layout->unit_axis);
    int before = 0, after = 0;
    while (before < REACH && near >> (REACH - before - 1) & 1) before++;
    while (after < REACH && near >> (REACH + after + 1) & 1) after++;
    tr_neighbours n = {find_offset(load->in[layout->unit_axis]), .member = before % MOST_TOGETHER};
    n.first.offset -= n.member;
    n.count = TR_MIN(n.member + 1 + after, MOST_TOGETHER);
    return n.count > 1 ? n : (tr_neighbours){0};
}

static tr_node *earlier_neighbour(const tr_node *check) {
    tr_node *n = check->previous;
    for (int i = 0; n && i < MAX_DISTANCE && tr_falls_through(n); i++, n = n->previous)
        if (n->kind == TR_BOUNDS && tr_same(n->in[1], check->in[1]) &&
            find_offset(n->in[0]).base == find_offset(check->in[0]).base)
            return n;
    return NULL;
}

void tr_check_neighbours_together(tr_ir *ir) {
    for (tr_node *n = ir->body.first, *next; n; n = next) {
        next = tr_following(n, &ir->body);
        tr_node *earlier = n->kind == TR_BOUNDS && tr_loop_around(n) ? earlier_neighbour(n) : NULL;
        if (!earlier) continue;
        tr_builder b = tr_after(ir, earlier);
        tr_offset_index index = find_offset(n->in[0]);
        if (index.base && index.offset)
            n->in[0] = tr_with_number(&b, TR_ADD, index.base, (double)index.offset);
        if (b.before != n) tr_move(&b, n);
    }
}
