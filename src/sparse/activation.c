/* Activation, from any number of threads at once.
 *     x[i] = v    =>    block = table[i // 8]; if block < 2: block = claim(); x.flat[...] = v
 * One thread claims the entry and finds it a block, while the others try again. Free blocks are all
 * zeros already, so the entry is all that passes between threads, and no fence is needed. Nothing
 * waits while it holds a claim, so lanes that run in lockstep cannot wait for each other. */
#include "sparse/sparse.h"

#include <inttypes.h>

/* While any thread takes blocks, none frees them. The result may be beyond the capacity. */
static tr_node *take_block(tr_builder *b, const tr_snode *level) {
    tr_node *block = tr_declare(b, "block", TR_I32), *spare = tr_add_to_word(b, level, TR_FREE, -1);
    tr_builder old = tr_open_if(b, tr_with_int(b, TR_GT, spare, 0)), fresh = tr_open_else(&old);
    tr_node *last =
        tr_ledger_offset(&old, level, TR_FREE_LIST, tr_with_int(&old, TR_SUB, spare, 1));
    tr_set(&old, block, tr_load_at(&old, level->ledger, last));
    tr_add_to_word(&fresh, level, TR_FREE, 1);
    tr_node *made = tr_add_to_word(&fresh, level, TR_MADE, 1);
    tr_set(&fresh, block, tr_with_int(&fresh, TR_ADD, made, TR_FIRST_BLOCK));
    return tr_get(b, block);
}

static void record_block(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *entry,
                         tr_node *block) {
    tr_store_at(b, level->ledger, tr_ledger_offset(b, level, TR_HOMES, block),
                tr_with_int(b, TR_ADD, entry, 1));
    TR_EACH_AXIS (axis, level)
        tr_store_at(b, level->ledger, tr_origin_offset(b, level, block, axis), cell->at[axis]);
    tr_write_word(b, level, TR_STALE, tr_i32(b, 1));
    if (level->kind == TR_CHUNK_SNODE) tr_add_to_word(b, level, TR_TAKEN, 1);
    tr_update_at(b, TR_MAX, level->structure, entry, block);
}

/* Gives a cell of a level with blocks its own, unless there is none left. */
static tr_node *claim(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *above) {
    tr_node *entry = tr_offset_of(b, level->structure, above, cell);
    tr_node *result = tr_declare(b, "block", TR_I32);
    tr_builder done = tr_open(b, TR_BLOCK), attempt = tr_open(&done, TR_LOOP);
    attempt.block->owner->loop.bounded = true;
    tr_node *found = tr_update_at(&attempt, TR_MAX, level->structure, entry, tr_i32(b, TR_CLAIMED));
    tr_set(&attempt, result, found);

    tr_builder won = tr_open_if(&attempt, tr_with_int(&attempt, TR_EQ, found, 0));
    tr_node *block = take_block(&won, level);
    tr_set(&won, result, block);
    tr_builder fits = tr_open_if(&won, tr_with_int(&won, TR_LT, block, level->capacity));
    tr_builder full = tr_open_else(&fits);
    record_block(&fits, level, cell, entry, block);
    tr_add_to_word(&full, level, TR_MADE, -1);
    tr_update_at(&full, TR_AND, level->structure, entry, tr_i32(b, 0));

    tr_exit_if(&attempt, tr_with_int(&attempt, TR_NE, found, TR_CLAIMED), done.block->owner);
    return tr_get(b, result);
}

static tr_node *is_missing(tr_builder *b, const tr_snode *level, tr_node *claimed) {
    return tr_with_int(b, TR_GE, claimed, level->capacity);
}

static void fail_if_missing(tr_builder *b, const tr_snode *level, tr_node *claimed) {
    tr_fail_if(b, is_missing(b, level, claimed), TR_MEMORY_ERROR,
               tr_format(b->ir->cx,
                         "a sparse level has used all of its %" PRId64 " blocks; deactivate some, "
                         "or allow more memory with TREADLE_SPARSE_MEMORY_GB",
                         level->capacity - TR_FIRST_BLOCK));
}

static tr_node *claim_with_ancestors(tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    tr_cell above = tr_cell_above(b, level, cell, level->parent);
    tr_node *block = claim(b, level, cell, tr_activate(b, level->parent, &above));
    fail_if_missing(b, level, block);
    return block;
}

static tr_node *length_offset(tr_builder *b, const tr_snode *list, const tr_cell *cell) {
    const tr_snode *holder = list->structure->placement->holder;
    return tr_offset_of(b, list->structure, tr_find_block(b, list, cell, holder), cell);
}

tr_node *tr_activate_block(tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    const tr_snode *holder = tr_holder_of(level), *list = tr_list_in(level);
    if (!holder) return NULL;
    tr_node *found = tr_find_block(b, level, cell, holder), *block = tr_variable(b, "block", found);
    tr_node *is_active = tr_is_real_block(b, found);
    tr_cell element = list ? tr_cell_above(b, level, cell, list) : (tr_cell){0};
    if (list) is_active = tr_binary(b, TR_AND, is_active, tr_is_cell_active(b, list, &element));

    tr_builder rare = tr_open_rare_if(b, tr_unary(b, TR_NOT, is_active));
    tr_cell own = tr_cell_above(&rare, level, cell, holder);
    tr_set(&rare, block, claim_with_ancestors(&rare, holder, &own));
    if (list)
        tr_update_at(&rare, TR_MAX, list->structure, length_offset(&rare, list, &element),
                     tr_with_int(&rare, TR_ADD, element.at[list->list_axis], 1));
    return tr_get(b, block);
}

void tr_set_masks(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *block) {
    for (const tr_snode *up = tr_mask_over(level); up; up = tr_mask_over(up->parent)) {
        tr_cell own = tr_cell_above(b, level, cell, up);
        tr_store_at(b, up->structure, tr_offset_of(b, up->structure, block, &own),
                    tr_const(b->ir, TR_BOOL, 1));
    }
}

tr_node *tr_activate(tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    tr_node *block = tr_activate_block(b, level, cell);
    tr_set_masks(b, level, cell, block);
    return block;
}

/* ---- Lists. A chunk that no write has reached may be absent, or be kept beyond the end. ---- */

/* If no chunk is left, a list whose length is at `length` is cut back to before this cell. */
static tr_node *find_chunk(tr_builder *b, const tr_snode *list, const tr_cell *cell, tr_node *above,
                           tr_node *length) {
    const tr_snode *chunks = list->parent;
    tr_cell own = tr_cell_above(b, list, cell, chunks);
    tr_node *entry = tr_offset_of(b, chunks->structure, above, &own);
    tr_node *found = tr_load_at(b, chunks->structure, entry),
            *chunk = tr_variable(b, "chunk", found);
    tr_builder rare = tr_open_rare_if(b, tr_unary(b, TR_NOT, tr_is_real_block(b, found)));
    tr_node *claimed = claim(&rare, chunks, &own, above);
    if (length) {
        tr_builder full = tr_open_if(&rare, is_missing(&rare, chunks, claimed));
        tr_update_at(&full, TR_MIN, list->structure, length, cell->at[list->list_axis]);
    }
    fail_if_missing(&rare, chunks, claimed);
    tr_set(&rare, chunk, claimed);
    return tr_get(b, chunk);
}

tr_node *tr_provide_chunk(tr_builder *b, const tr_snode *list, const tr_cell *cell) {
    const tr_snode *holder = list->structure->placement->holder;
    return find_chunk(b, list, cell, tr_find_block(b, list, cell, holder), NULL);
}

tr_node *tr_append_to_list(tr_builder *b, const tr_snode *list, tr_cell *cell) {
    int64_t most = list->shape[list->list_axis];
    tr_node *above = tr_activate(b, list->parent->parent, cell);
    tr_node *length = tr_offset_of(b, list->structure, above, cell);
    tr_node *old = tr_update_at(b, TR_ADD, list->structure, length, tr_i32(b, 1));
    /* So no lanes run in lockstep, where one's failure would leave the others' elements unset. */
    old->access.watched = true;
    tr_builder full = tr_open_rare_if(b, tr_with_int(b, TR_GE, old, most));
    tr_update_at(&full, TR_MIN, list->structure, length, tr_i32(b, most));
    tr_fail_if(&full, tr_const(b->ir, TR_BOOL, 1), TR_INDEX_ERROR,
               tr_format(b->ir->cx,
                         "cannot append to a list that has all of its %" PRId64 " elements", most));
    cell->at[list->list_axis] = old;
    return find_chunk(b, list, cell, above, length);
}
