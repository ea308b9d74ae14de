/* Table lookup: answer a test on a gathered element from a table of bits.
 *     for j: if spikes[source[j]] > 0.5: ...
 * =>  bits = spikes[:] > 0.5;   for j: if lookup(bits, source[j]): ...
 * The table of a small array fits in a few registers, where one permute serves all lanes. Each
 * share of a task builds its own, in a few instructions for each 32 elements. The elements
 * of a still smaller array are themselves looked up in that way. */
#include "vector/strategies.h"

#include "analysis/gathers.h"

enum { WORD_BITS = 32, MOST_LANES = 16 /* Of one permute. A scan has more. */ };

/* The elements that one turn of the loop around `b` stands for. */
static tr_node *next_elements(tr_builder *b, const tr_node *load) {
    tr_node *word = b->block->owner;
    tr_node *count = tr_binary(b, TR_SUB, word->in[1], word);
    tr_node *elements =
        TR_ADD_NODE(b, TR_LOAD, load->type, word, tr_lanes_below(b, count, 0, WORD_BITS));
    elements->access = (tr_access){load->access.buffer, .masked = true, .consecutive = true};
    return elements;
}

static tr_builder open_pass_over(tr_ir *ir, const tr_node *load) {
    tr_node *task = tr_enclosing_task(load), *extent = load->access.buffer->extents[0];
    tr_builder start = tr_at_start(ir, task ? &task->body : &ir->body);
    tr_builder b = tr_open_for(&start, "word", tr_number(&start, extent, 0), extent, WORD_BITS);
    b.block->owner->loop.bounded = true;
    return b;
}

static tr_node *test_word(tr_builder *b, const tr_node *load, const tr_node *test) {
    tr_node *elements = next_elements(b, load);
    if (test == load) return elements;
    tr_node *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = test->in[i] == load ? elements : tr_splat(b, test->in[i], WORD_BITS);
    return tr_binary(b, test->op, operands[0], operands[1]);
}

static const tr_buffer *build_table(tr_ir *ir, const tr_node *load, const tr_node *test) {
    const tr_buffer *array = load->access.buffer;
    int words = tr_layout_of(ir, load)->pages * TR_PAGE_BITS / WORD_BITS;
    const tr_buffer *table =
        tr_add_stack_buffer(ir, tr_format(ir->cx, "%s.bits", array->name), TR_U32, words);
    tr_builder b = open_pass_over(ir, load);
    tr_node *bits = tr_cast(&b, TR_U32, tr_lane_bits(&b, test_word(&b, load, test)));
    tr_node *position = tr_with_number(&b, TR_SHR, b.block->owner, __builtin_ctz(WORD_BITS));
    tr_access_at(&b, TR_STORE, table, &position, bits);
    return table;
}

/* The comparison, or the load of a bool, that is all that is wanted of a small array; or NULL. */
static tr_node *tabulated_test(const tr_vectoriser *v, tr_node *load) {
    if (load->kind != TR_LOAD || !v->machine->has_lookup || !tr_layout_of(v->ir, load)->pages)
        return NULL;
    const tr_node *task = tr_enclosing_task(load);
    tr_node *test = task ? tr_test_of_gather(load) : NULL;
    for (int i = 0; test && test != load && i < test->count; i++)
        if (test->in[i] != load && tr_within(test->in[i], task)) return NULL;
    return test;
}

void tr_tabulate_tests(const tr_vectoriser *v) {
    TR_EACH_INSIDE (n, &v->loop->body) {
        tr_node *test = tabulated_test(v, n), *index = n->count ? n->in[0] : NULL;
        if (!test || !tr_within(index, v->loop)) continue;
        const tr_buffer *table = build_table(v->ir, n, test);
        tr_add_remark(v->ir, n,
                      "tested in a table of bits, because '%s' is small and is only compared",
                      n->access.buffer->name);
        if (test != n) tr_replace(v->ir, n, NULL);
        test->kind = TR_LOOKUP;
        test->count = 1;
        test->in[0] = index;
        test->access = (tr_access){.buffer = table};
    }
}

static bool is_only_tested(const tr_vectoriser *v, const tr_node *n) {
    return n->kind == TR_LOOKUP || tabulated_test(v, (tr_node *)n);
}

static double cost_of_bits(const tr_vectoriser *v, const tr_node *n) {
    return PAGE_COST * (1 + tr_layout_of(v->ir, n)->pages);
}

static tr_node *look_up_bits(const tr_part *a) {
    if (a->n->kind != TR_LOOKUP) return NULL;
    tr_node *index = tr_vector_in(a, a->n->in[0]), *bits = tr_clone_node(a->b, a->n, 1, &index);
    bits->lanes = a->v->lanes;
    return bits;
}

static const tr_buffer *copy_into_words(tr_ir *ir, const tr_node *load) {
    int pages = tr_layout_of(ir, load)->word_pages;
    const tr_buffer *table = tr_add_stack_buffer(
        ir, tr_format(ir->cx, "%s.words", load->access.buffer->name), TR_U32, pages * WORD_BITS);
    tr_builder b = open_pass_over(ir, load);
    tr_node *words = tr_cast(&b, TR_U32, tr_as_unsigned(&b, next_elements(&b, load)));
    tr_access_at(&b, TR_STORE, table, &b.block->owner, words)->access.consecutive = true;
    return table;
}

static bool fits_in_registers(const tr_vectoriser *v, const tr_node *n) {
    return n->kind == TR_LOAD && v->machine->has_lookup && tr_layout_of(v->ir, n)->word_pages &&
           tr_pattern_in(v, n) == TR_SCATTERED;
}

static double cost_of_words(const tr_vectoriser *v, const tr_node *n) {
    return PAGE_COST * tr_layout_of(v->ir, n)->word_pages;
}

static tr_node *look_up_words(const tr_part *a) {
    if (a->v->lanes > MOST_LANES) return NULL;
    const tr_buffer **table = &a->v->copies[a->n->access.buffer->index];
    if (!*table) *table = copy_into_words(a->v->ir, a->n);
    tr_node *index = tr_cast(a->b, TR_I32, tr_vector_in(a, a->n->in[0]));
    tr_node *words = TR_ADD_NODE(a->b, TR_LOOKUP, TR_U32, index);
    words->access = (tr_access){.buffer = *table};
    return tr_bit_cast(a->b, a->n->type, words);
}

const tr_access_strategy tr_bit_table = {"bit table", is_only_tested, cost_of_bits, look_up_bits,
                                         .is_dense = true};
const tr_access_strategy tr_register_table = {"register table", fits_in_registers, cost_of_words,
                                              look_up_words, .is_dense = true};
