/* Addressing: from a cell's indices to its place in a tree's arrays.
 *     x[i]    =>    x.flat[table[i // 8] * 8 + i % 8] */
#include "sparse/sparse.h"

const tr_snode *tr_holder_of(const tr_snode *level) {
    while (level && !tr_has_own_blocks(level)) level = level->parent;
    return level;
}

static const tr_snode *lowest_in_block(const tr_snode *level, tr_snode_kind kind) {
    while (level && !tr_has_own_blocks(level) && level->kind != kind) level = level->parent;
    return level && level->kind == kind ? level : NULL;
}

const tr_snode *tr_list_in(const tr_snode *level) {
    return lowest_in_block(level, TR_DYNAMIC_SNODE);
}
const tr_snode *tr_mask_over(const tr_snode *level) {
    return lowest_in_block(level, TR_BITMASKED_SNODE);
}

bool tr_is_at_or_below(const tr_snode *level, const tr_snode *above) {
    while (level && level != above) level = level->parent;
    return level != NULL;
}

int64_t tr_cells_along(const tr_snode *level, const tr_snode *above, int axis) {
    int64_t cells = 1;
    for (; level != above; level = level->parent) cells *= level->sizes[axis];
    return cells;
}

int64_t tr_cells_within(const tr_snode *level, const tr_snode *above) {
    int64_t cells = 1;
    TR_EACH_AXIS (axis, level) cells *= tr_cells_along(level, above, axis);
    return cells;
}

/* ---- Indices ---- */

static bool is_power_of_two(int64_t n) { return !(n & (n - 1)); }

tr_node *tr_quotient(tr_builder *b, tr_node *natural, int64_t divisor) {
    if (divisor > INT32_MAX) return tr_i32(b, 0);
    if (is_power_of_two(divisor))
        return tr_with_int(b, TR_SHR, natural, __builtin_ctzll((uint64_t)divisor));
    return tr_cast(b, TR_I32,
                   tr_with_number(b, TR_RAW_DIV, tr_as_unsigned(b, natural), (double)divisor));
}

tr_node *tr_remainder(tr_builder *b, tr_node *natural, int64_t divisor) {
    if (divisor > INT32_MAX) return natural;
    if (is_power_of_two(divisor)) return tr_with_int(b, TR_AND, natural, divisor - 1);
    return tr_binary(b, TR_SUB, natural,
                     tr_with_int(b, TR_MUL, tr_quotient(b, natural, divisor), divisor));
}

tr_cell tr_cell_above(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                      const tr_snode *above) {
    tr_cell result = {0};
    TR_EACH_AXIS (axis, above)
        result.at[axis] = tr_quotient(b, cell->at[axis], tr_cells_along(level, above, axis));
    return result;
}

/* ---- Arrays ---- */

tr_node *tr_offset_of(tr_builder *b, const tr_buffer *array, tr_node *block, const tr_cell *cell) {
    const tr_placement *p = array->placement;
    tr_node *offset = tr_i32(b, 0);
    TR_EACH_AXIS (axis, p->level) {
        tr_node *local = cell->at[axis];
        if (p->holder && tr_has_axis(p->holder, axis))
            local = tr_remainder(b, local, tr_cells_along(p->level, p->holder, axis));
        offset = tr_binary(b, TR_ADD, offset, tr_with_int(b, TR_MUL, local, p->strides[axis]));
    }
    if (!p->holder) return offset;
    return tr_binary(b, TR_ADD, tr_with_int(b, TR_MUL, block, p->block_stride), offset);
}

/* The pass has put an array with one axis in the place of each. */
static tr_node *access_at(tr_builder *b, tr_kind kind, const tr_buffer *array, tr_node *offset,
                          tr_node *value) {
    return tr_access_at(b, kind, b->ir->buffers.items[array->index], &offset, value);
}

tr_node *tr_load_at(tr_builder *b, const tr_buffer *array, tr_node *offset) {
    return access_at(b, TR_LOAD, array, offset, NULL);
}

tr_node *tr_store_at(tr_builder *b, const tr_buffer *array, tr_node *offset, tr_node *value) {
    return access_at(b, TR_STORE, array, offset, value);
}

tr_node *tr_update_at(tr_builder *b, tr_op op, const tr_buffer *array, tr_node *offset,
                      tr_node *value) {
    tr_node *update = access_at(b, TR_ATOMIC, array, offset, value);
    update->op = op;
    return update;
}

/* ---- Reading ---- */

tr_node *tr_find_block(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                       const tr_snode *holder) {
    if (!holder) return NULL;
    tr_cell above = tr_cell_above(b, level, cell, holder);
    return tr_load_cell(b, holder->structure, &above);
}

tr_node *tr_load_cell(tr_builder *b, const tr_buffer *array, const tr_cell *cell) {
    tr_node *block = tr_find_block(b, array->placement->level, cell, array->placement->holder);
    return tr_load_at(b, array, tr_offset_of(b, array, block, cell));
}

tr_node *tr_is_real_block(tr_builder *b, tr_node *block) {
    return block ? tr_with_int(b, TR_GE, block, TR_FIRST_BLOCK) : tr_const(b->ir, TR_BOOL, 1);
}

/* An append that is about to fail has made it too long for a moment. */
tr_node *tr_length_of(tr_builder *b, const tr_snode *list, const tr_cell *cell) {
    return tr_with_int(b, TR_MIN, tr_load_cell(b, list->structure, cell),
                       list->shape[list->list_axis]);
}

/* Deactivation clears all that lies below, so the nearest level that is not dense decides. */
tr_node *tr_is_cell_active(tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    const tr_snode *sparse = level;
    while (sparse && sparse->kind == TR_DENSE_SNODE) sparse = sparse->parent;
    if (!sparse) return tr_const(b->ir, TR_BOOL, 1);
    tr_cell own = tr_cell_above(b, level, cell, sparse);
    if (sparse->kind == TR_DYNAMIC_SNODE)
        return tr_binary(b, TR_LT, own.at[sparse->list_axis], tr_length_of(b, sparse, &own));
    tr_node *entry = tr_load_cell(b, sparse->structure, &own);
    return tr_has_own_blocks(sparse) ? tr_is_real_block(b, entry) : entry;
}

/* ---- Ledgers ---- */

tr_node *tr_ledger_offset(tr_builder *b, const tr_snode *level, tr_ledger_part part, tr_node *k) {
    int64_t before = part == TR_COUNTS ? TR_ORIGINS + tr_rank_of_level(level) : (int)part;
    return tr_with_int(b, TR_ADD, k, TR_LEDGER_HEAD + before * level->capacity);
}

tr_node *tr_origin_offset(tr_builder *b, const tr_snode *level, tr_node *block, int axis) {
    tr_node *first = tr_with_int(b, TR_MUL, block, tr_rank_of_level(level));
    int position = __builtin_popcount(level->axes & ((1U << axis) - 1));
    return tr_ledger_offset(b, level, TR_ORIGINS, tr_with_int(b, TR_ADD, first, position));
}

tr_cell tr_origin_of(tr_builder *b, const tr_snode *level, tr_node *block) {
    tr_cell cell = {0};
    TR_EACH_AXIS (axis, level)
        cell.at[axis] = tr_load_at(b, level->ledger, tr_origin_offset(b, level, block, axis));
    return cell;
}

tr_node *tr_read_word(tr_builder *b, const tr_snode *level, tr_ledger_word word) {
    return tr_load_at(b, level->ledger, tr_i32(b, word));
}

void tr_write_word(tr_builder *b, const tr_snode *level, tr_ledger_word word, tr_node *value) {
    tr_store_at(b, level->ledger, tr_i32(b, word), value);
}

tr_node *tr_add_to_word(tr_builder *b, const tr_snode *level, tr_ledger_word word, int term) {
    return tr_update_at(b, TR_ADD, level->ledger, tr_i32(b, word), tr_i32(b, term));
}

/* ---- Control flow ---- */

tr_builder tr_open_rare_if(tr_builder *b, tr_node *condition) {
    tr_builder then = tr_open_if(b, condition);
    then.block->owner->is_rare = true;
    return then;
}

tr_builder tr_open_count(tr_builder *b, const char *name, tr_node *count) {
    return tr_open_for(b, name, tr_i32(b, 0), count, 1);
}
