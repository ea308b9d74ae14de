/* Counter-based random numbers: turn each draw into a hash of where and when it happens.
 *     for i, j: r = random    =>    for i, j: r = threefry(key + draw, (i, j))
 * `key` is the launch's, and `draw` numbers the draws in the text. The counter holds the indices of
 * the loops around the draw; a `while` counts its turns. Where they do not fit, the outer ones are
 * first hashed into the key. So there is no state to carry, and the numbers are the same however
 * later passes split, reorder or vectorise the loops.
 *
 * The hash is Threefry-2x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011).
 * It needs only 32-bit sums, rotations and xors, which every target has for vectors. */
#include "lower/lower.h"

#include <math.h>

/* Its authors know of no statistical flaw from this many on. */
enum { ROUNDS = 13 };

typedef struct {
    tr_node *word[2];
} pair;

/* What tells apart the iterations of a loop and of those around it. */
typedef struct {
    pair key, counter;
    int filled; /* Words of the counter. */
} position;

static tr_node *rotated(tr_builder *b, tr_node *x, int bits) {
    tr_node *high = tr_with_number(b, TR_SHL, x, bits);
    return tr_binary(b, TR_OR, high, tr_with_number(b, TR_SHR, x, 32 - bits));
}

static pair threefry(tr_builder *b, pair key, pair counter) {
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    tr_node *parity = tr_binary(b, TR_XOR, key.word[0], key.word[1]);
    tr_node *keys[] = {key.word[0], key.word[1], tr_with_number(b, TR_XOR, parity, 0x1BD11BDA)};
    tr_node *x = counter.word[0], *y = counter.word[1];
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 4 == 0) {
            int turn = round / 4;
            x = tr_binary(b, TR_ADD, x, keys[turn % 3]);
            y = tr_binary(b, TR_ADD, y, tr_with_number(b, TR_ADD, keys[(turn + 1) % 3], turn));
        }
        x = tr_binary(b, TR_ADD, x, y);
        y = tr_binary(b, TR_XOR, rotated(b, y, rotations[round % 8]), x);
    }
    return (pair){{x, y}};
}

static tr_node *word_of(tr_builder *b, tr_node *integer, int word) {
    return tr_cast(b, TR_U32, tr_with_number(b, TR_SHR, integer, 32 * word));
}

static pair zeros(tr_ir *ir) { return (pair){{tr_const(ir, TR_U32, 0), tr_const(ir, TR_U32, 0)}}; }

/* ---- Positions ---- */

static void hash_if_full(tr_builder *b, position *p) {
    if (p->filled == 2) *p = (position){threefry(b, p->key, p->counter), zeros(b->ir), 0};
}

static void add_index(tr_builder *b, position *p, tr_node *index) {
    for (int word = 0; word < tr_types[index->type].bits / 32; word++) {
        hash_if_full(b, p);
        p->counter.word[p->filled++] = word_of(b, index, word);
    }
}

/* The axes of a parallel loop count as one loop. */
static tr_node *loop_around(const tr_node *n) {
    tr_node *loop = tr_parent(n);
    while (loop && (!tr_has(loop, TR_REPEATS) || loop->loop.joined)) loop = tr_parent(loop);
    return loop;
}

/* Only a `while` that is in no other loop is given the wider count, which slows vectors. */
static tr_node *count_turns(tr_builder *before, tr_builder *inside, const tr_node *loop) {
    tr_node *turns = tr_declare(before, "turn", loop_around(loop) ? TR_U32 : TR_U64);
    tr_node *turn = tr_get(inside, turns);
    tr_set(inside, turns, tr_with_number(inside, TR_ADD, turn, 1));
    return turn;
}

static position launch_position(tr_builder *b) {
    tr_node *key = b->ir->random_key;
    return (position){{{word_of(b, key, 0), word_of(b, key, 1)}}, zeros(b->ir), 0};
}

/* The position of the node that `b` is before. A loop's note holds the one for its body. */
static position position_at(tr_builder *b) {
    tr_node *loop = loop_around(b->before);
    if (!loop) return launch_position(b);
    if (loop->note) return *(position *)loop->note;
    tr_builder before = tr_before(b->ir, loop);
    position p = position_at(&before);
    hash_if_full(&before, &p);
    tr_builder inside = tr_at_start(b->ir, &tr_innermost_axis(loop)->body);
    if (loop->kind == TR_LOOP) add_index(&inside, &p, count_turns(&before, &inside, loop));
    for (tr_node *axis = loop; axis && axis->kind == TR_FOR; axis = tr_joined_loop(axis))
        add_index(&inside, &p, axis);
    loop->note = tr_copy(b->ir->cx, &p, sizeof p);
    return p;
}

/* ---- Draws ---- */

/* The high bits of a word, as a fraction below 2 ** -skipped. */
static tr_node *fraction(tr_builder *b, tr_type type, tr_node *word, int bits, int skipped) {
    tr_node *whole = tr_cast(b, TR_I32, tr_with_number(b, TR_SHR, word, 32 - bits));
    return tr_with_number(b, TR_MUL, tr_cast(b, type, whole), ldexp(1, -bits - skipped));
}

static tr_node *from_word(tr_builder *b, tr_type type, tr_node *word) {
    if (tr_is_float(type)) return fraction(b, type, word, type == TR_F16 ? 11 : 24, 0);
    return tr_cast(b, type, type == TR_BOOL ? tr_with_number(b, TR_AND, word, 1) : word);
}

static tr_node *from_pair(tr_builder *b, tr_type type, pair bits) {
    if (tr_is_float(type)) {
        tr_node *high = fraction(b, type, bits.word[0], 27, 0);
        return tr_binary(b, TR_ADD, high, fraction(b, type, bits.word[1], 26, 27));
    }
    tr_node *high = tr_with_number(b, TR_SHL, tr_cast(b, type, bits.word[1]), 32);
    return tr_binary(b, TR_OR, high, tr_cast(b, type, bits.word[0]));
}

typedef struct {
    int hashes;
    /* A hash has two words. If a draw needs one, the next draw in its block may have the other. */
    tr_node *spare;
    const tr_block *spare_block;
} drawing;

static tr_node *draw(tr_builder *b, drawing *d, tr_type type) {
    bool is_wide = tr_types[type].bits == 64, has_spare = d->spare_block == b->block;
    d->spare_block = NULL;
    if (has_spare && !is_wide) return from_word(b, type, d->spare);
    position p = position_at(b);
    p.key.word[0] = tr_with_number(b, TR_ADD, p.key.word[0], ++d->hashes);
    pair bits = threefry(b, p.key, p.counter);
    if (is_wide) return from_pair(b, type, bits);
    d->spare = bits.word[1];
    d->spare_block = b->block;
    return from_word(b, type, bits.word[0]);
}

void tr_lower_draws(tr_ir *ir) {
    if (!ir->random_key) return;
    drawing d = {0};
    TR_EACH_INSIDE (n, &ir->body) {
        n->note = NULL;
        tr_builder b = tr_before(ir, n);
        if (n->kind == TR_RANDOM) tr_replace(ir, n, draw(&b, &d, n->type));
    }
}
