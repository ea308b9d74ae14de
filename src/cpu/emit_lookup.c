/* emit_lookup.c: LLVM text for looking up a word or a bit in a small table, with AVX-512 permutes.
 * A table holds 32 bits to a word, and a page is two vectors of words. */
#include "cpu/emit.h"

#define WORDS "<16 x i32>"

static const char *with_constant(tr_emitter *e, const char *instruction, const char *words,
                                 tr_bits value) {
    return tr_compute(e, "%s " WORDS " %s, %s", instruction, words,
                      tr_llvm_constant(e, TR_I32, 16, value).text);
}

static const char *has_bit(tr_emitter *e, const char *words, tr_bits bit) {
    return with_constant(e, "icmp ne", with_constant(e, "and", words, bit), 0);
}

static const char *words_from_pages(tr_emitter *e, const char *table, const char *word, int first,
                                    int count) {
    if (count > 1) {
        const char *low = words_from_pages(e, table, word, first, count / 2);
        const char *high = words_from_pages(e, table, word, first + count / 2, count / 2);
        return tr_compute(e, "select <16 x i1> %s, " WORDS " %s, " WORDS " %s",
                          has_bit(e, word, 16 * (tr_bits)count), high, low);
    }
    const char *halves[2], *name = "llvm.x86.avx512.vpermi2var.d.512";
    for (int i = 0; i < 2; i++)
        halves[i] = tr_compute(
            e, "load " WORDS ", " WORDS "* %s",
            tr_compute(e, "getelementptr " WORDS ", " WORDS "* %s, i64 %d", table, 2 * first + i));
    tr_declare_function(e, name, WORDS " @%s(" WORDS ", " WORDS ", " WORDS ")", name);
    return tr_compute(e, "call " WORDS " @%s(" WORDS " %s, " WORDS " %s, " WORDS " %s)", name,
                      halves[0], word, halves[1]);
}

const char *tr_emit_lookup(tr_emitter *e, const tr_node *n, const char *memory) {
    tr_operand index = tr_operand_of(e, n->in[0]);
    int lanes = index.lanes, pages = 32 * (int)n->access.buffer->extents[0]->bits / TR_PAGE_BITS;
    const char *table = tr_compute(e, "bitcast i8* %s to " WORDS "*", memory);
    index = lanes == 1 ? tr_emit_splat(e, index, 16) : tr_resize(e, index, 16);
    if (n->type != TR_BOOL) {
        index.text = words_from_pages(e, table, index.text, 0, pages);
        return tr_resize(e, index, lanes).text;
    }
    const char *words =
        words_from_pages(e, table, with_constant(e, "lshr", index.text, 5), 0, pages);
    tr_declare_function(e, "llvm.fshr.v16i32",
                        WORDS " @llvm.fshr.v16i32(" WORDS ", " WORDS ", " WORDS ")");
    const char *rotated =
        tr_compute(e, "call " WORDS " @llvm.fshr.v16i32(" WORDS " %s, " WORDS " %s, " WORDS " %s)",
                   words, words, index.text);
    return tr_resize(e, (tr_operand){TR_BOOL, 16, has_bit(e, rotated, 1)}, lanes).text;
}
