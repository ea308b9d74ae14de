/* accesses.c: the ways in which vectors can do better than one access for each lane. The cost model
 * and the vectoriser both ask here. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/gathers.h"
#include "analysis/records.h"
#include "analysis/thresholds.h"

tr_node *tr_tabulated_test(const tr_ir *ir, const tr_machine *machine, tr_node *load) {
    if (load->kind != TR_LOAD || !machine->has_lookup || !tr_layout_of(ir, load)->pages)
        return NULL;
    const tr_node *task = tr_enclosing_task(load);
    tr_node *test = task ? tr_test_of_gather(load) : NULL;
    for (int i = 0; test && test != load && i < test->count; i++)
        if (test->in[i] != load && tr_within(test->in[i], task)) return NULL;
    return test;
}

int tr_table_pages(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                   const tr_node *n) {
    bool gathers = n->kind == TR_LOAD && tr_pattern_of(ir, l, n) == TR_SCATTERED;
    return gathers && machine->has_lookup ? tr_layout_of(ir, n)->word_pages : 0;
}

/* The index on the unit axis, if all others are the same for all lanes; else NULL. */
static const tr_node *index_in_one_row(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    int unit = tr_layout_of(ir, n)->unit_axis;
    for (int axis = 0; axis < n->access.buffer->rank; axis++)
        if (axis != unit && tr_variation_of(l, n->in[axis])->shape != TR_UNIFORM) return NULL;
    return unit < 0 || tr_is_per_lane(l, n) ? NULL : n->in[unit];
}

bool tr_repeats_elements(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                         const tr_node *n) {
    const tr_node *index = n->kind == TR_LOAD ? index_in_one_row(ir, l, n) : NULL;
    return index && machine->has_masks && tr_types[n->type].bits >= 32 && tr_is_op(index, TR_SHR) &&
           index->type == TR_I32 && index->in[0] == l->loop && index->in[1]->kind == TR_CONST;
}

bool tr_hands_out(const tr_ir *ir, const tr_lockstep *l, const tr_node *n) {
    return n->kind == TR_ATOMIC && n->op == TR_ADD && n->uses && tr_is_integer(n->type) &&
           tr_pattern_of(ir, l, n) == TR_ONE_PLACE;
}

bool tr_packs(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l, const tr_node *n) {
    const tr_node *index = n->kind == TR_STORE ? index_in_one_row(ir, l, n) : NULL;
    if (!index || !machine->has_masks || tr_types[n->access.buffer->type].bits < 32 ||
        index->block != n->block || !tr_hands_out(ir, l, index) || index->type < TR_I32 ||
        !tr_is_int(tr_operand_value(index), 1))
        return false;
    for (const tr_node *between = index; between != n; between = between->next)
        if (tr_escapes(between)) return false;
    return true;
}

static bool has_invariant_check(const tr_node *loop) {
    TR_EACH (n, &loop->body)
        if (n->kind == TR_BOUNDS && !tr_within(n->in[0], loop)) return true;
    return false;
}

bool tr_walks_rows(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                   const tr_node *n) {
    const tr_node *loop = tr_parent(n);
    if ((n->kind != TR_LOAD && n->kind != TR_STORE) || !machine->has_masks || loop == l->loop ||
        loop->kind != TR_FOR || loop->loop.step != 1 || tr_variation_of(l, loop)->divergent ||
        tr_expected_trips(loop) < SHORTEST_TILED_ROW || tr_pattern_of(ir, l, n) < TR_SPREAD)
        return false;
    const tr_layout *layout = tr_layout_of(ir, n);
    const tr_buffer *buffer = n->access.buffer;
    /* Stores of lanes that may meet would change their order. */
    if (layout->unit_axis < 0 || buffer->on_stack || buffer->type == TR_BOOL ||
        (n->kind == TR_STORE &&
         (!l->loop->loop.independent || tr_pattern_of(ir, l, n) != TR_SPREAD)))
        return false;
    for (int axis = 0; axis < buffer->rank; axis++)
        if (axis == layout->unit_axis ? !tr_follows(n->in[axis], loop, loop)
                                      : tr_within(n->in[axis], loop))
            return false;
    TR_EACH_INSIDE (other, &loop->body) {
        bool meets = other != n && tr_in_group(ir, other, layout->group) &&
                     (tr_has(other, TR_WRITES) || n->kind == TR_STORE);
        bool guards = other->kind == TR_BOUNDS && other->in[0] == n->in[layout->unit_axis];
        if (meets || guards || tr_has(other, TR_REPEATS) || other->kind == TR_REPORT) return false;
    }
    return !tr_escapes(loop) && !has_invariant_check(loop);
}

bool tr_is_lane_by_lane(const tr_ir *ir, const tr_machine *machine, const tr_lockstep *l,
                        tr_node *n) {
    return tr_pattern_of(ir, l, n) > TR_CONSECUTIVE && !tr_tabulated_test(ir, machine, n) &&
           !tr_table_pages(ir, machine, l, n) && !tr_repeats_elements(ir, machine, l, n) &&
           !tr_packs(ir, machine, l, n) && !tr_records_of(ir, l, n, machine->has_masks).members;
}
