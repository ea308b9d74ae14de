/* Bitmaps: answer a test on a gathered element from a table of bits, which a loop before fills.
 *     for post: for j: if spikes[source[j]] > 0.5: ...
 * =>  for word: bits[word] = ...;   for post: for j: if bits[source[j] / 32] has that bit: ...
 * A gather that misses a processor's own cache moves 32 bytes from the shared one, and that sets
 * the pace. The bits of a million elements stay in its own. */
#include "gpu/gpu.h"

#include "analysis/dependence.h"
#include "analysis/gathers.h"
#include "analysis/scratch.h"

enum { WORD_SHIFT = 5, WORD_BITS = 1 << WORD_SHIFT };

static tr_node *test_element(tr_builder *b, const tr_node *load, const tr_node *test,
                             tr_node *index) {
    tr_node *element = tr_access_at(b, TR_LOAD, load->access.buffer, &index, NULL);
    if (test == load) return element;
    return tr_binary(b, test->op, test->in[0] == load ? element : test->in[0],
                     test->in[1] == load ? element : test->in[1]);
}

static const tr_buffer *fill_table(tr_builder b, const tr_node *load, const tr_node *test) {
    const tr_buffer *array = load->access.buffer;
    const tr_buffer *table =
        tr_add_scratch_buffer(b.ir, tr_format(b.ir->cx, "%s_bits", array->name), TR_U32, 1);
    tr_node *extent = array->extents[0], *zero = tr_number(&b, extent, 0);
    tr_node *words = tr_with_number(&b, TR_ADD, tr_with_number(&b, TR_SHR, extent, WORD_SHIFT), 1);
    tr_declare_scratch(&b, table, &words);

    b = tr_open_for(&b, "word", zero, words, 1);
    tr_node *word = b.block->owner, *bits = tr_declare(&b, "bits", TR_U32);
    word->loop.parallel = word->loop.independent = true;
    tr_builder each = tr_open_for(&b, "bit", zero, tr_number(&b, extent, WORD_BITS), 1);
    tr_node *bit = each.block->owner;
    tr_node *index = tr_binary(&each, TR_ADD, tr_with_number(&each, TR_MUL, word, WORD_BITS), bit);
    each = tr_open_if(&each, tr_binary(&each, TR_LT, index, extent));
    tr_node *answer = tr_cast(&each, TR_U32, test_element(&each, load, test, index));
    answer = tr_binary(&each, TR_SHL, answer, tr_cast(&each, TR_U32, bit));
    tr_set(&each, bits, tr_binary(&each, TR_OR, tr_get(&each, bits), answer));
    tr_access_at(&b, TR_STORE, table, &word, tr_get(&b, bits));
    return table;
}

static void look_up(tr_ir *ir, tr_node *load, tr_node *test, const tr_buffer *table) {
    tr_builder b = tr_before(ir, load);
    tr_node *index = tr_as_unsigned(&b, load->in[0]);
    tr_node *position = tr_with_number(&b, TR_SHR, index, WORD_SHIFT);
    tr_node *word = tr_access_at(&b, TR_LOAD, table, &position, NULL);
    word->access.worth_table = true;
    word = tr_binary(&b, TR_SHR, word, tr_with_number(&b, TR_AND, index, WORD_BITS - 1));
    tr_node *answer = tr_with_number(&b, TR_NE, tr_with_number(&b, TR_AND, word, 1), 0);
    if (test != load) tr_replace(ir, load, NULL);
    tr_replace(ir, test, answer);
}

static bool is_fixed_in(const tr_node *nest, const tr_node *load, const tr_node *test) {
    for (int i = 0; test != load && i < test->count; i++)
        if (test->in[i] != load && tr_within(test->in[i], nest)) return false;
    return true;
}

static void tabulate_in(tr_ir *ir, tr_node *nest) {
    tr_node **writers = tr_writers(ir, nest);
    TR_EACH_INSIDE (n, &nest->body) {
        tr_node *test = n->kind == TR_LOAD && n->access.worth_table ? tr_test_of_gather(n) : NULL;
        if (!test || writers[tr_layout_of(ir, n)->group] || !is_fixed_in(nest, n, test)) continue;
        if (!tr_gpu_has_room_for_scratch(ir, 1)) return;
        tr_add_remark(ir, n, "tested in a table of bits, because '%s' is only compared",
                      n->access.buffer->name);
        look_up(ir, n, test, fill_table(tr_before(ir, nest), n, test));
    }
}

void tr_tabulate_gathers(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && !n->loop.directions) tabulate_in(ir, n);
}
