/* Deactivation, and the garbage collection that follows it.
 * A pointer's cell only loses its entry, which hides all that lies below. Once the loop is over,
 * each block that its own indices no longer lead to is cleared and freed. Cells without blocks of
 * their own are cleared at once. A list keeps its chunks, since most lists are filled again. */
#include "sparse/sparse.h"

enum { TAKEN_SHARE = 8, DROPPED_SHARE = 4 }; /* "Many" is more than one in so many. */

static void store_zero(tr_builder *b, const tr_buffer *array, tr_node *offset) {
    tr_store_at(b, array, offset, tr_const(b->ir, array->type, 0));
}

/* ---- Deactivating ---- */

static void note_drop(tr_builder *b, const tr_snode *level) {
    if (tr_has_own_blocks(level)) {
        tr_write_word(b, level, TR_STALE, tr_i32(b, 1));
        tr_add_to_word(b, level, TR_DROPPED, 1);
    }
    for (int i = 0; i < level->children.count; i++) note_drop(b, level->children.items[i]);
}

static void clear_fields(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                         tr_node *block) {
    for (int i = 0; i < level->fields.count; i++) {
        const tr_buffer *field = level->fields.items[i];
        const tr_placement *p = field->placement;
        tr_node *first = tr_offset_of(b, field, block, cell);
        for (int row = 0; row < p->components[0]; row++)
            for (int column = 0; column < p->components[1]; column++)
                store_zero(
                    b, field,
                    tr_with_int(b, TR_ADD, first,
                                row * p->component_strides[0] + column * p->component_strides[1]));
    }
}

static void clear_cell(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *block);

/* Here and below, `block` is the real one that holds the level's structure. */
static void empty_list(tr_builder *b, const tr_snode *list, const tr_cell *owner, tr_node *block) {
    const tr_snode *chunks = list->parent;
    int axis = list->list_axis;
    int64_t size = list->sizes[axis];
    tr_node *length = tr_length_of(b, list, owner);
    tr_builder filled = tr_open_if(b, tr_with_int(b, TR_GT, length, 0));
    tr_node *last = tr_quotient(&filled, tr_with_int(&filled, TR_SUB, length, 1), size);
    tr_builder each = tr_open_count(&filled, "chunk", tr_with_int(&filled, TR_ADD, last, 1));
    tr_cell cell = *owner;
    cell.at[axis] = each.block->owner;
    tr_node *chunk =
        tr_load_at(&each, chunks->structure, tr_offset_of(&each, chunks->structure, block, &cell));
    tr_node *first = tr_with_int(&each, TR_MUL, cell.at[axis], size);
    tr_builder real = tr_open_if(&each, tr_is_real_block(&each, chunk));
    tr_node *count = tr_with_int(&real, TR_MIN, tr_binary(&real, TR_SUB, length, first), size);
    tr_builder element = tr_open_count(&real, "element", count);
    element.block->owner->loop.size.below[TR_TRIPS] = TR_SHORT_LIMIT;
    cell.at[axis] = tr_binary(&element, TR_ADD, first, element.block->owner);
    clear_cell(&element, list, &cell, chunk);
    store_zero(&filled, list->structure, tr_offset_of(&filled, list->structure, block, owner));
}

static void deactivate_in(tr_builder *b, const tr_snode *level, const tr_cell *cell,
                          tr_node *block) {
    tr_node *offset = level->structure ? tr_offset_of(b, level->structure, block, cell) : NULL;
    if (level->kind == TR_POINTER_SNODE) {
        tr_builder active =
            tr_open_if(b, tr_is_real_block(b, tr_load_at(b, level->structure, offset)));
        tr_update_at(&active, TR_AND, level->structure, offset, tr_i32(b, 0));
        note_drop(&active, level);
        return;
    }
    if (offset) store_zero(b, level->structure, offset);
    clear_cell(b, level, cell, block);
}

static void deactivate_children(tr_builder b, const tr_snode *child, const tr_cell *above,
                                tr_node *block) {
    tr_cell cell = {0};
    TR_EACH_AXIS (axis, child) {
        tr_node *first = tr_has_axis(child->parent, axis)
                             ? tr_with_int(&b, TR_MUL, above->at[axis], child->sizes[axis])
                             : tr_i32(&b, 0);
        cell.at[axis] = first;
        if (child->sizes[axis] == 1) continue;
        b = tr_open_count(&b, "cell", tr_i32(&b, child->sizes[axis]));
        cell.at[axis] = tr_binary(&b, TR_ADD, first, b.block->owner);
    }
    deactivate_in(&b, child, &cell, block);
}

static void clear_cell(tr_builder *b, const tr_snode *level, const tr_cell *cell, tr_node *block) {
    clear_fields(b, level, cell, block);
    for (int i = 0; i < level->children.count; i++) {
        const tr_snode *child = level->children.items[i];
        if (child->kind == TR_CHUNK_SNODE)
            empty_list(b, child->children.items[0], cell, block);
        else
            deactivate_children(*b, child, cell, block);
    }
}

void tr_deactivate(tr_builder *b, const tr_snode *level, const tr_cell *cell) {
    const tr_placement *p = level->structure->placement;
    tr_node *block = tr_find_block(b, p->level, cell, p->holder);
    tr_builder real = tr_open_if(b, tr_is_real_block(b, block));
    if (level->kind == TR_DYNAMIC_SNODE)
        empty_list(&real, level, cell, block);
    else
        deactivate_in(&real, level, cell, block);
}

/* ---- Collecting ---- */

static void clear_array(tr_builder *b, const tr_buffer *array, tr_node *block) {
    int64_t size = array->placement->block_stride;
    tr_node *first = tr_with_int(b, TR_MUL, block, size);
    tr_builder each = tr_open_count(b, "element", tr_i32(b, size));
    store_zero(&each, array, tr_binary(&each, TR_ADD, first, each.block->owner));
}

/* Not its tables, whose entries have been cleared one by one, as their blocks were freed. */
static void clear_block(tr_builder *b, const tr_snode *level, tr_node *block) {
    for (int i = 0; i < level->fields.count; i++) clear_array(b, level->fields.items[i], block);
    for (int i = 0; i < level->children.count; i++) {
        const tr_snode *child = level->children.items[i];
        if (child->kind == TR_CHUNK_SNODE)
            clear_array(b, child->children.items[0]->structure, block);
        if (child->kind == TR_BITMASKED_SNODE) clear_array(b, child->structure, block);
        if (!tr_has_own_blocks(child)) clear_block(b, child, block);
    }
}

static tr_node *is_in_use(tr_builder *b, const tr_snode *level, tr_node *block) {
    tr_cell cell = tr_origin_of(b, level, block);
    tr_node *is_found = tr_binary(b, TR_EQ, tr_load_cell(b, level->structure, &cell), block);
    if (level->kind != TR_CHUNK_SNODE) return is_found;
    const tr_snode *list = level->children.items[0];
    tr_node *first = tr_with_int(b, TR_MUL, cell.at[list->list_axis], list->sizes[list->list_axis]);
    return tr_binary(b, TR_AND, is_found, tr_binary(b, TR_LT, first, tr_length_of(b, list, &cell)));
}

static void free_if_unused(tr_builder *b, const tr_snode *level, tr_node *block) {
    tr_node *record = tr_ledger_offset(b, level, TR_HOMES, block);
    tr_node *home = tr_load_at(b, level->ledger, record);
    tr_builder taken = tr_open_if(b, tr_with_int(b, TR_NE, home, 0));
    tr_builder unused =
        tr_open_if(&taken, tr_unary(&taken, TR_NOT, is_in_use(&taken, level, block)));
    b = &unused;
    tr_node *entry = tr_with_int(b, TR_SUB, home, 1);
    tr_builder entered =
        tr_open_if(b, tr_binary(b, TR_EQ, tr_load_at(b, level->structure, entry), block));
    store_zero(&entered, level->structure, entry);
    clear_block(b, level, block);
    store_zero(b, level->ledger, record);
    tr_node *position = tr_add_to_word(b, level, TR_FREE, 1);
    tr_store_at(b, level->ledger, tr_ledger_offset(b, level, TR_FREE_LIST, position), block);
}

/* The lowest levels go first, so the tree is sound wherever an interrupt stops this. */
static void collect_if(tr_builder *b, const tr_snode *level, tr_node *is_due) {
    for (int i = 0; i < level->children.count; i++) collect_if(b, level->children.items[i], is_due);
    if (!tr_has_own_blocks(level)) return;
    tr_node *count = tr_select(b, is_due, tr_read_word(b, level, TR_MADE), tr_i32(b, 0));
    tr_builder due = tr_open_if(b, is_due);
    tr_write_word(&due, level, TR_STALE, tr_i32(b, 1));
    tr_builder each = tr_open_count(b, "block", count);
    tr_node *loop = each.block->owner;
    loop->loop.parallel = !tr_loop_around(loop);
    loop->loop.may_meet = true;
    free_if_unused(&each, level, tr_with_int(&each, TR_ADD, loop, TR_FIRST_BLOCK));
    due = tr_open_if(b, is_due);
    tr_write_word(&due, level, TR_DROPPED, tr_i32(b, 0));
    tr_write_word(&due, level, TR_TAKEN, tr_i32(b, 0));
}

static tr_node *is_due(tr_builder *b, const tr_snode *level, tr_when when) {
    tr_node *used =
        tr_binary(b, TR_SUB, tr_read_word(b, level, TR_MADE), tr_read_word(b, level, TR_FREE));
    if (when == TR_IF_HALF_FULL) return tr_with_int(b, TR_GT, used, level->capacity / 2);
    if (when == TR_IF_MANY_TAKEN)
        return tr_binary(b, TR_GT, tr_read_word(b, level, TR_TAKEN),
                         tr_quotient(b, used, TAKEN_SHARE));
    tr_node *allowed =
        when == TR_IF_ANY_DROPPED ? tr_i32(b, 0) : tr_quotient(b, used, DROPPED_SHARE);
    return tr_binary(b, TR_GT, tr_read_word(b, level, TR_DROPPED), allowed);
}

void tr_collect_blocks(tr_builder *b, const tr_snode *level, tr_when when) {
    if (level->kind == TR_DYNAMIC_SNODE && when >= TR_IF_MANY_TAKEN) {
        collect_if(b, level->parent, is_due(b, level->parent, when));
    } else if (level->kind == TR_POINTER_SNODE) {
        if (when < TR_IF_MANY_TAKEN) collect_if(b, level, is_due(b, level, when));
    } else {
        for (int i = 0; i < level->children.count; i++)
            tr_collect_blocks(b, level->children.items[i], when);
    }
}
