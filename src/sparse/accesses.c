/* Replaces each access to a sparse tree by plain ones, to its tables and its arrays of blocks. */
#include "sparse/sparse.h"

enum { REMEMBERED = 64 }; /* Looking further back would take time that grows as the square. */

/* A cell that has been activated. The components of a vector, and its siblings, share that work. */
typedef struct {
    const tr_snode *level;
    const tr_target *copy; /* The one in which its block has been flagged, or NULL. */
    tr_node *indices[TR_MAX_RANK];
    const tr_block *scope;
    tr_node *block;
} active_cell;

typedef struct {
    tr_ir *ir;
    const tr_sweep *sweep; /* NULL, unless the accesses are in one whose cells stay put. */
    TR_LIST(active_cell) active;
    bool *may_be_stale; /* By the index of a holder's table; see tr_load_near. */
    /* The sweep's consecutive writes, and by holder as above, whether any write leaves its block. */
    tr_nodes consecutive;
    bool *has_strays;
    bool changes_structure; /* Other than by writing values, and so perhaps anywhere. */
} lowerer;

static const tr_placement *placement_of(const tr_node *n) { return n->access.buffer->placement; }

static bool *staleness_of(const lowerer *l, const tr_snode *holder) {
    return &l->may_be_stale[holder->structure->index];
}

static tr_cell cell_of(tr_builder *b, const tr_node *n) {
    tr_cell cell = {0};
    tr_node *const *index = n->in;
    const tr_snode *level = placement_of(n)->level;
    TR_EACH_AXIS (axis, level)
        if (!tr_means(n, TR_LENGTHS) || axis != level->list_axis)
            cell.at[axis] = tr_cast(b, TR_I32, tr_original(*index++));
    return cell;
}

static tr_node *component_of(tr_builder *b, const tr_node *n) {
    const tr_placement *p = placement_of(n);
    tr_node *offset = tr_i32(b, 0);
    for (int first = tr_rank_of_level(p->level), k = first; k < n->access.buffer->rank; k++) {
        tr_node *index = tr_cast(b, TR_I32, tr_original(n->in[k]));
        offset = tr_binary(b, TR_ADD, offset,
                           tr_with_int(b, TR_MUL, index, p->component_strides[k - first]));
    }
    return offset;
}

/* ---- Cells that are known to be active ---- */

static void remember(lowerer *l, const tr_node *n, tr_node *block) {
    active_cell known = {placement_of(n)->level, placement_of(n)->copy, .scope = n->block,
                         .block = block};
    for (int k = 0; k < tr_rank_of_level(known.level); k++)
        known.indices[k] = tr_original(n->in[k]);
    TR_PUSH(l->ir->cx, l->active, known);
}

/* The sweeps are lowered first, and then their deactivations show only as writes to tables. */
static bool may_deactivate(const tr_node *n) {
    const tr_placement *p = tr_has(n, TR_WRITES) ? placement_of(n) : NULL;
    return tr_deactivates(n) || (p && p->is_flat && p->meaning != TR_VALUES) ||
           (tr_has(n, TR_REPEATS) && tr_find_inside(n, tr_deactivates));
}

static const active_cell *recall(const lowerer *l, const tr_node *n) {
    for (int i = l->active.count; i-- > TR_MAX(0, l->active.count - REMEMBERED);) {
        const active_cell *known = &l->active.items[i];
        bool same = known->level == placement_of(n)->level && known->copy == placement_of(n)->copy;
        for (int k = 0; same && k < tr_rank_of_level(known->level); k++)
            same = tr_same(known->indices[k], tr_original(n->in[k]));
        if (same && tr_statement_in(known->scope, n)) return known;
    }
    return NULL;
}

/* ---- Reading ---- */

/* `n` is the load in the kernel's text, if there is one. */
static tr_node *load(lowerer *l, tr_builder *b, const tr_buffer *array, const tr_cell *cell,
                     tr_node *n) {
    tr_node *component = n ? component_of(b, n) : tr_i32(b, 0);
    tr_reach reach;
    if (l->sweep && tr_find_reach(b, l->sweep, array, cell, &reach))
        return tr_load_near(b, &reach, component, *staleness_of(l, array->placement->holder));
    const tr_placement *p = array->placement;
    tr_cell_box *box = n ? tr_box_around(l->ir, n) : NULL;
    tr_node *block =
        box ? tr_block_in_box(b, box, n, cell) : tr_find_block(b, p->level, cell, p->holder);
    return tr_load_at(b, array,
                      tr_binary(b, TR_ADD, tr_offset_of(b, array, block, cell), component));
}

/* A sweep meets only live blocks, so the lowest mask within them is all that is left to test. */
static tr_node *is_visited(lowerer *l, tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    const tr_snode *masked = tr_mask_over(level);
    if (!masked) return tr_const(l->ir, TR_BOOL, 1);
    tr_cell own = tr_cell_above(b, level, cell, masked);
    return load(l, b, masked->structure, &own, NULL);
}

static tr_node *lower_read(lowerer *l, tr_builder *b, tr_node *n, const tr_sweep *sweep) {
    const tr_snode *level = placement_of(n)->level;
    tr_cell cell = cell_of(b, n);
    if (tr_means(n, TR_VALUES)) return load(l, b, n->access.buffer, &cell, n);
    if (tr_means(n, TR_LENGTHS)) return tr_length_of(b, level, &cell);
    if (tr_means(n, TR_VISITS) && sweep) return is_visited(l, b, level, &cell);
    return tr_is_cell_active(b, level, &cell);
}

/* ---- Writing ---- */

static void set_masks(lowerer *l, tr_builder *b, const tr_reach *reach, const tr_cell *cell,
                      tr_node *block) {
    const tr_snode *level = reach->array->placement->level;
    for (const tr_snode *up = tr_mask_over(level); up; up = tr_mask_over(up->parent)) {
        if (reach->is_own_cell && tr_is_at_or_below(l->sweep->level, up)) return;
        tr_cell own = tr_cell_above(b, level, cell, up);
        tr_reach mask;
        bool is_near = tr_find_reach(b, l->sweep, up->structure, &own, &mask) && mask.blocks == 1;
        tr_node *offset =
            is_near ? tr_offset_near(b, &mask, block) : tr_offset_of(b, up->structure, block, &own);
        tr_node *store = tr_store_at(b, up->structure, offset, tr_const(l->ir, TR_BOOL, 1));
        if (is_near && mask.is_consecutive) TR_PUSH(l->ir->cx, l->consecutive, store);
    }
}

static bool runs_for_each_cell(const tr_sweep *sweep, const tr_node *n) {
    if (n->block != sweep->body || tr_mask_over(sweep->level) || sweep->sees_changes) return false;
    TR_EACH (earlier, sweep->body) {
        if (earlier == n) break;
        if (tr_escapes(earlier)) return false;
    }
    return true;
}

static tr_node *activate_near(lowerer *l, tr_builder *b, const tr_node *n, const tr_reach *reach,
                              const tr_cell *cell) {
    bool is_ahead = reach->is_own_block || runs_for_each_cell(l->sweep, n);
    tr_node *block = reach->is_own_block ? l->sweep->block
                     : is_ahead          ? tr_activate_ahead(reach, n->at)
                                         : tr_activate_near(b, reach);
    *staleness_of(l, reach->array->placement->holder) |= !is_ahead;
    set_masks(l, b, reach, cell, block);
    tr_flag_block(b, reach->array, block);
    return block;
}

static tr_node *activate_anywhere(lowerer *l, tr_builder *b, tr_node *n, const tr_cell *cell) {
    const tr_placement *p = placement_of(n);
    tr_cell_box *box = tr_box_around(l->ir, n);
    tr_node *block = box ? tr_block_in_box(b, box, n, cell) : tr_activate_block(b, p->level, cell);
    if (p->holder) *staleness_of(l, p->holder) = true;
    tr_set_masks(b, p->level, cell, block);
    if (!box) tr_flag_block(b, n->access.buffer, block);
    return block;
}

/* Activates the cell, and returns its offset. */
static tr_node *prepare_write(lowerer *l, tr_builder *b, tr_node *n, bool *is_consecutive) {
    const tr_buffer *array = n->access.buffer;
    const active_cell *known = recall(l, n);
    tr_cell cell = cell_of(b, n);
    tr_reach reach;
    bool is_near = l->sweep && tr_find_reach(b, l->sweep, array, &cell, &reach) &&
                   reach.blocks == 1 &&
                   (reach.is_own_block || !tr_list_in(array->placement->level));
    tr_node *block = known     ? known->block
                     : is_near ? activate_near(l, b, n, &reach, &cell)
                               : activate_anywhere(l, b, n, &cell);
    if (!known) remember(l, n, block);
    const tr_snode *holder = array->placement->holder;
    if (holder) l->has_strays[holder->structure->index] |= !is_near || !reach.is_alike_block;
    /* Activating its block may set masks in those above. */
    for (const tr_snode *up = holder ? tr_holder_of(holder->parent) : NULL; up;
         up = tr_holder_of(up->parent))
        l->has_strays[up->structure->index] = true;
    *is_consecutive = is_near && reach.is_consecutive;
    return is_near ? tr_offset_near(b, &reach, block) : tr_offset_of(b, array, block, &cell);
}

static tr_node *write_value(lowerer *l, tr_builder *b, tr_node *n) {
    const tr_buffer *flat = l->ir->buffers.items[n->access.buffer->index];
    bool is_consecutive;
    tr_node *offset = prepare_write(l, b, n, &is_consecutive), *value = tr_operand_value(n);
    tr_node *write =
        flat->rank > 1
            ? tr_clone_node(b, n, 4,
                            (tr_node *[]){tr_i32(b, 0), offset, n->in[n->count - 2], value})
            : tr_clone_node(b, n, 2,
                            (tr_node *[]){tr_binary(b, TR_ADD, offset, component_of(b, n)), value});
    write->access = (tr_access){flat, .exclusive = n->access.exclusive};
    if (is_consecutive && flat->rank == 1) TR_PUSH(l->ir->cx, l->consecutive, write);
    return n->kind == TR_ATOMIC ? write : NULL;
}

static tr_node *append(lowerer *l, tr_builder *b, const tr_node *n) {
    const tr_snode *list = placement_of(n)->level;
    tr_cell cell = cell_of(b, n);
    *staleness_of(l, list->parent) = true;
    active_cell known = {list, .scope = n->block, .block = tr_append_to_list(b, list, &cell)};
    tr_node **next = known.indices, *const *index = n->in;
    TR_EACH_AXIS (axis, list)
        *next++ = axis == list->list_axis ? cell.at[axis] : tr_original(*index++);
    TR_PUSH(l->ir->cx, l->active, known);
    return cell.at[list->list_axis];
}

static tr_node *lower_write(lowerer *l, tr_builder *b, tr_node *n) {
    if (tr_means(n, TR_VALUES)) return write_value(l, b, n);
    l->changes_structure = true;
    if (n->kind == TR_ATOMIC) return append(l, b, n);
    tr_cell cell = cell_of(b, n);
    if (tr_deactivates(n))
        tr_deactivate(b, placement_of(n)->level, &cell);
    else
        tr_activate(b, placement_of(n)->level, &cell);
    return NULL;
}

/* ---- All of them ---- */

/* If each block is written by one iteration alone, a lane that is off can store what it finds. */
static void mark_harmless_writes(const lowerer *l) {
    for (int i = 0; l->sweep && l->sweep->has_whole_vectors && i < l->consecutive.count; i++) {
        tr_access *write = &l->consecutive.items[i]->access;
        const tr_snode *holder = write->buffer->placement->holder;
        write->is_harmless = !l->has_strays[holder->structure->index] && !l->changes_structure;
    }
}

/* The writes come first, so that a block is activated ahead before any read looks it up. */
void tr_lower_accesses(tr_ir *ir, tr_stretch stretch, const tr_sweep *sweep) {
    lowerer l = {ir, sweep && sweep->is_steady ? sweep : NULL,
                 .may_be_stale = TR_NEW(ir->cx, bool, ir->buffers.count),
                 .has_strays = TR_NEW(ir->cx, bool, ir->buffers.count)};
    tr_nodes all = tr_nodes_in(ir->cx, stretch);
    for (int i = 0; i < all.count; i++) all.items[i]->note = NULL;
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (may_deactivate(n)) l.active.count = 0;
        if (!tr_is_in_tree(n) || !tr_has(n, TR_WRITES)) continue;
        tr_builder b = tr_before(ir, n);
        tr_replace(ir, n, lower_write(&l, &b, n));
    }
    mark_harmless_writes(&l);
    for (int i = 0; i < all.count; i++) {
        tr_builder b = tr_before(ir, all.items[i]);
        if (tr_is_in_tree(all.items[i]))
            tr_replace(ir, all.items[i], lower_read(&l, &b, all.items[i], sweep));
    }
}
