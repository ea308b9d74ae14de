/* List generation: write down a level's active blocks, if they have changed since the last time.
 * It reads the tables in the blocks of the level above, in the order of that level's list. So the
 * order depends on the active cells alone, and a reduction has the same bits whichever thread
 * happened to activate which block. */
#include "sparse/sparse.h"

enum {
    SEGMENT = 256
}; /* Entries that are counted at once. python/treadle/_sparse/memory.py has it too. */

typedef struct {
    const tr_snode *level, *above;
    int64_t entries, segments; /* In each block above. */
} lister;

typedef struct {
    tr_node *first, *length;
} segment;

static segment segment_at(tr_builder *b, const lister *l, tr_node *number) {
    tr_node *first = tr_with_int(b, TR_MUL, tr_remainder(b, number, l->segments), SEGMENT);
    tr_node *length = tr_i32(b, TR_MIN(l->entries, SEGMENT));
    if (l->entries > SEGMENT && l->entries % SEGMENT)
        length = tr_binary(b, TR_MIN, length, tr_binary(b, TR_SUB, tr_i32(b, l->entries), first));
    if (!l->above) return (segment){first, length};
    tr_node *position = tr_quotient(b, number, l->segments);
    tr_node *block =
        tr_load_at(b, l->above->ledger, tr_ledger_offset(b, l->above, TR_BLOCK_LIST, position));
    return (segment){tr_binary(b, TR_ADD, tr_with_int(b, TR_MUL, block, l->entries), first),
                     length};
}

static tr_builder open_entries(tr_builder *b, const lister *l, segment s, tr_node **entry) {
    tr_builder each = tr_open_count(b, "entry", s.length);
    each.block->owner->loop.bounded = true;
    *entry = tr_load_at(&each, l->level->structure,
                        tr_binary(&each, TR_ADD, s.first, each.block->owner));
    return each;
}

static void add_to(tr_builder *b, tr_node *variable, tr_node *term) {
    tr_set(b, variable, tr_binary(b, TR_ADD, tr_get(b, variable), term));
}

static tr_node *count_blocks(tr_builder *b, const lister *l, segment s) {
    tr_node *count = tr_declare(b, "count", TR_I32), *entry;
    tr_builder each = open_entries(b, l, s, &entry);
    add_to(&each, count, tr_cast(&each, TR_I32, tr_is_real_block(&each, entry)));
    return tr_get(b, count);
}

/* They go at the position in the variable `next`. */
static void list_blocks(tr_builder *b, const lister *l, segment s, tr_node *next) {
    tr_node *entry;
    tr_builder each = open_entries(b, l, s, &entry);
    each.block->owner->loop.asked_lanes = 1;
    tr_builder real = tr_open_if(&each, tr_is_real_block(&each, entry));
    tr_store_at(&real, l->level->ledger,
                tr_ledger_offset(&real, l->level, TR_BLOCK_LIST, tr_get(&real, next)), entry);
    add_to(&real, next, tr_i32(b, 1));
}

static void list_in_order(tr_builder *b, const lister *l, tr_node *segments, tr_node *total) {
    tr_builder each = tr_open_count(b, "segment", segments);
    each.block->owner->loop.asked_lanes = 1;
    segment s = segment_at(&each, l, each.block->owner);
    tr_builder any = tr_open_if(&each, tr_with_int(&each, TR_NE, count_blocks(&each, l, s), 0));
    list_blocks(&any, l, s, total);
}

/* Opens a loop over the segments, and gives the offset of each one's word among the counts. */
static tr_builder open_segments(tr_builder *b, const lister *l, tr_node *segments, bool parallel,
                                tr_node **word) {
    tr_builder each = tr_open_count(b, "segment", segments);
    each.block->owner->loop.parallel = parallel;
    *word = tr_ledger_offset(&each, l->level, TR_COUNTS, each.block->owner);
    return each;
}

/* One thread of a GPU is too slow to read the tables, so all count, one sums, and all write. */
static void list_in_parallel(tr_builder *b, const lister *l, tr_node *segments, tr_node *total) {
    const tr_buffer *ledger = l->level->ledger;
    tr_node *word;
    tr_builder each = open_segments(b, l, segments, true, &word);
    tr_store_at(&each, ledger, word,
                count_blocks(&each, l, segment_at(&each, l, each.block->owner)));

    each = open_segments(b, l, segments, false, &word);
    tr_node *count = tr_load_at(&each, ledger, word);
    tr_store_at(&each, ledger, word, tr_get(&each, total));
    add_to(&each, total, count);

    each = open_segments(b, l, segments, true, &word);
    tr_node *next = tr_variable(&each, "next", tr_load_at(&each, ledger, word));
    list_blocks(&each, l, segment_at(&each, l, each.block->owner), next);
}

void tr_update_block_list(tr_builder *b, const tr_snode *level) {
    lister l = {level, tr_holder_of(level->parent)};
    l.entries = tr_cells_within(level, l.above);
    l.segments = (l.entries + SEGMENT - 1) / SEGMENT;
    if (l.above) tr_update_block_list(b, l.above);
    tr_node *is_stale = tr_with_int(b, TR_NE, tr_read_word(b, level, TR_STALE), 0);
    tr_node *blocks = l.above ? tr_read_word(b, l.above, TR_LISTED) : tr_i32(b, 1);
    tr_node *segments =
        tr_select(b, is_stale, tr_with_int(b, TR_MUL, blocks, l.segments), tr_i32(b, 0));
    tr_node *total = tr_declare(b, "listed", TR_I32);
    (tr_has_blocks(b->ir) ? list_in_parallel : list_in_order)(b, &l, segments, total);
    tr_builder stale = tr_open_if(b, is_stale);
    tr_write_word(&stale, level, TR_LISTED, tr_get(&stale, total));
    tr_write_word(&stale, level, TR_STALE, tr_i32(b, 0));
}
