/* Memory legalisation: all memory becomes arrays of unsigned words, and all parameters words.
 *     x[i, j], an i16    =>    p = x_base / 2 + i * x_stride0 / 2 + j; i16(words[p / 2] >> p % 2 * 16)
 * WGSL has no pointers, no narrow elements, and a single type for each binding. An element is made of
 * pieces, each of which is a word or lies within one. A word has 64 bits only if an atomic needs that. */
#include "shader/shader.h"

#include "lower/lower.h"

typedef struct {
    tr_ir *ir;
    int first_scratch_slot;
    tr_node **params; /* By word, from the first of the head. */
    tr_node *launch;
    int binding_count; /* The buffers on a stack are numbered on from this. */
    tr_buffer **words; /* By that number. Each launch has its own, as it may need no atomics. */
    bool *is_wide;
} lowering;

/* Where an access is. */
typedef struct {
    const tr_buffer *words;
    tr_type piece;
    int pieces;
    tr_node *position;      /* Of the first piece, counted in pieces. */
    bool watched, is_alone; /* The second: no other thread uses these words meanwhile. */
} place;

/* ---- Values as bits ---- */

static tr_type unsigned_of_size(int bytes) { return tr_int_type(8 * bytes, false); }

tr_node *tr_bits_of_value(tr_builder *b, tr_node *value) {
    return value->type == TR_BOOL ? tr_cast(b, TR_U8, value) : tr_as_unsigned(b, value);
}

tr_node *tr_value_of_bits(tr_builder *b, tr_type type, tr_node *bits) {
    bits = tr_cast(b, unsigned_of_size(tr_types[type].bytes), bits);
    return type == TR_BOOL ? tr_cast(b, type, bits) : tr_bit_cast(b, type, bits);
}

tr_node *tr_word_of(tr_builder *b, tr_node *bits, int half) {
    return tr_cast(b, TR_U32, tr_with_number(b, TR_SHR, bits, 32 * half));
}

tr_node *tr_join_words(tr_builder *b, tr_type type, tr_node *low, tr_node *high) {
    if (tr_types[type].bits < 64) return tr_value_of_bits(b, type, low);
    high = tr_with_number(b, TR_SHL, tr_cast(b, TR_U64, high), 32);
    return tr_value_of_bits(b, type, tr_binary(b, TR_OR, high, tr_cast(b, TR_U64, low)));
}

/* ---- Parameters ---- */

static tr_node *param_word(lowering *l, const char *name, int slot, int half) {
    int word = 2 * (TR_HEAD_SLOTS + slot) + half;
    if (!l->params[word]) {
        if (half) name = tr_format(l->ir->cx, "%s_high", name);
        l->params[word] = tr_new_param(l->ir, name, TR_U32, word);
        l->params[word]->note = l; /* Tells it from those that it replaces. */
    }
    return l->params[word];
}

static tr_node *array_word(lowering *l, const tr_buffer *array, const char *what, int offset) {
    return param_word(l, tr_format(l->ir->cx, "%s_%s", array->name, what), array->slot + offset, 0);
}

static tr_node *given_value(lowering *l, tr_builder *b, const tr_node *n) {
    if (n->kind == TR_PARAM)
        return tr_join_words(b, n->type, param_word(l, n->param.name, n->param.slot, 0),
                             param_word(l, n->param.name, n->param.slot, 1));
    const tr_buffer *array = n->access.buffer;
    const char *name = tr_format(l->ir->cx, "%s_shape%d", array->name, n->access.axis);
    int slot = array->slot + 1 + n->access.axis;
    return tr_join_words(b, n->type, param_word(l, name, slot, 0), param_word(l, name, slot, 1));
}

/* ---- Places ---- */

static int number_of(const lowering *l, const tr_buffer *buffer) {
    if (buffer->on_stack) return l->binding_count + buffer->index;
    if (buffer->slot < 0) return TR_WORK_BINDING;
    if (buffer->slot >= l->first_scratch_slot) return TR_SCRATCH_BINDING;
    return l->ir->shader->bindings[buffer->index];
}

static bool is_own_stack(const tr_buffer *buffer) { return buffer->on_stack && !buffer->per_block; }

/* The number of a binding is that of its array of words. */
static const tr_buffer *words_of(lowering *l, const tr_buffer *buffer) {
    int number = number_of(l, buffer), bytes = l->is_wide[number] ? 8 : 4;
    if (l->words[number]) return l->words[number];
    const char *name = number == TR_WORK_BINDING ? "work" : buffer->name;
    tr_buffer *words;
    if (buffer->on_stack) {
        int size = (int)buffer->extents[0]->bits * tr_types[buffer->type].bytes;
        words =
            tr_add_stack_buffer(l->ir, name, unsigned_of_size(bytes), (size + bytes - 1) / bytes);
        words->per_block = buffer->per_block;
    } else {
        words = tr_add_own_buffer(l->ir, name, unsigned_of_size(bytes), 1, (tr_layout){0});
        words->number = number;
    }
    return l->words[number] = words;
}

static tr_node *position_of(lowering *l, tr_builder *b, const tr_node *n, int piece_bytes) {
    const tr_buffer *array = n->access.buffer;
    int shift = __builtin_ctz((unsigned)piece_bytes);
    int64_t start = array->slot < 0 && !array->rank ? 8 * (TR_WORK_FRAME + array->index) : 0;
    tr_node *position =
        array->slot < 0 ? tr_const(l->ir, TR_U32, (tr_bits)start) : array_word(l, array, "base", 0);
    position = tr_with_number(b, TR_SHR, position, shift);
    for (int axis = 0; axis < array->rank; axis++) {
        tr_node *stride = tr_const(l->ir, TR_U32, (tr_bits)tr_types[array->type].bytes);
        if (array->slot >= 0 && axis != tr_layout_of(l->ir, n)->unit_axis)
            stride = array_word(l, array, tr_format(l->ir->cx, "stride%d", axis),
                                1 + array->rank + axis);
        stride = tr_as_unsigned(b, tr_with_number(b, TR_SHR, tr_cast(b, TR_I32, stride), shift));
        position = tr_binary(b, TR_ADD, position,
                             tr_binary(b, TR_MUL, tr_cast(b, TR_U32, n->in[axis]), stride));
    }
    return position;
}

static place place_of(lowering *l, tr_builder *b, const tr_node *n) {
    const tr_buffer *array = n->access.buffer, *words = words_of(l, array);
    int bytes = tr_types[array->type].bytes;
    int piece = tr_layout_of(l->ir, n)->misaligned ? 1 : TR_MIN(bytes, tr_types[words->type].bytes);
    return (place){words,
                   unsigned_of_size(piece),
                   bytes / piece,
                   position_of(l, b, n, piece),
                   n->access.watched,
                   is_own_stack(array) || l->launch->index < 0};
}

/* ---- Pieces ---- */

typedef struct {
    tr_node *index, *shift; /* Of its word, and of its bits within that. */
} piece;

static piece piece_at(tr_builder *b, const place *p, int k) {
    int per_word = tr_types[p->words->type].bytes / tr_types[p->piece].bytes;
    tr_node *position = tr_with_number(b, TR_ADD, p->position, k);
    tr_node *within = tr_with_number(b, TR_AND, position, per_word - 1);
    within = tr_with_number(b, TR_MUL, within, tr_types[p->piece].bits);
    return (piece){tr_with_number(b, TR_SHR, position, __builtin_ctz((unsigned)per_word)),
                   tr_cast(b, p->words->type, within)};
}

static tr_node *load_word(tr_builder *b, const place *p, piece at, bool watched) {
    tr_node *word = tr_access_at(b, TR_LOAD, p->words, &at.index, NULL);
    word->access.watched = watched && !p->is_alone;
    return word;
}

static tr_node *extracted(tr_builder *b, const place *p, piece at, tr_node *word) {
    return tr_cast(b, p->piece, tr_binary(b, TR_SHR, word, at.shift));
}

static tr_node *inserted(tr_builder *b, const place *p, piece at, tr_node *word, tr_node *bits) {
    tr_node *change = tr_cast(b, word->type, tr_binary(b, TR_XOR, extracted(b, p, at, word), bits));
    return tr_binary(b, TR_XOR, word, tr_binary(b, TR_SHL, change, at.shift));
}

static tr_node *swap_word(tr_builder *b, const place *p, piece at, tr_node *word,
                          tr_node *expected) {
    tr_node *swap = TR_ADD_NODE(b, TR_SWAP, TR_BOOL, at.index, word, expected);
    swap->access.buffer = p->words;
    return swap;
}

/* Other threads may be storing the rest of the word. */
static void store_piece(tr_builder *b, const place *p, piece at, tr_node *bits) {
    if (p->piece == p->words->type || p->is_alone) {
        if (p->piece != p->words->type) bits = inserted(b, p, at, load_word(b, p, at, false), bits);
        tr_access_at(b, TR_STORE, p->words, &at.index, bits)->access.watched =
            p->watched && !p->is_alone;
        return;
    }
    tr_builder done = tr_open(b, TR_BLOCK), attempt = tr_open(&done, TR_LOOP);
    tr_node *old = load_word(&attempt, p, at, true);
    tr_exit_if(&attempt, swap_word(&attempt, p, at, inserted(&attempt, p, at, old, bits), old),
               done.block->owner);
}

/* ---- Accesses ---- */

/* A load outside its binding is harmless in WGSL, so a masked one needs no branch. */
static tr_node *load(tr_builder *b, const place *p, const tr_node *n) {
    tr_node *bits = tr_const(b->ir, unsigned_of_size(tr_types[n->type].bytes), 0);
    for (int k = 0; k < p->pieces; k++) {
        piece at = piece_at(b, p, k);
        tr_node *part =
            tr_cast(b, bits->type, extracted(b, p, at, load_word(b, p, at, p->watched)));
        bits =
            tr_binary(b, TR_OR, bits, tr_with_number(b, TR_SHL, part, k * tr_types[p->piece].bits));
    }
    if (n->access.masked) bits = tr_select(b, n->in[n->count - 1], bits, tr_number(b, bits, 0));
    return tr_value_of_bits(b, n->type, bits);
}

static void store(tr_builder *b, const place *p, tr_node *value) {
    tr_node *bits = tr_bits_of_value(b, value);
    for (int k = 0; k < p->pieces; k++)
        store_piece(
            b, p, piece_at(b, p, k),
            tr_cast(b, p->piece, tr_with_number(b, TR_SHR, bits, k * tr_types[p->piece].bits)));
}

static tr_node *swap(tr_builder *b, const place *p, tr_node *value, tr_node *expected) {
    piece at = piece_at(b, p, 0);
    value = tr_bits_of_value(b, value);
    expected = tr_bits_of_value(b, expected);
    if (p->piece == p->words->type) return swap_word(b, p, at, value, expected);
    tr_node *old = load_word(b, p, at, true);
    return swap_word(b, p, at, inserted(b, p, at, old, value), inserted(b, p, at, old, expected));
}

/* An update whose old value is not needed can go a word at a time, if it passes on its carry. */
static bool can_go_in_halves(const tr_node *n) {
    return n->kind == TR_ATOMIC && !n->uses && n->op != TR_MIN && n->op != TR_MAX;
}

static tr_node *update_word(tr_builder *b, const place *p, tr_op op, int k, tr_node *operand) {
    tr_node *old =
        tr_access_at(b, TR_ATOMIC, p->words, (tr_node *[]){piece_at(b, p, k).index}, operand);
    old->op = op;
    return old;
}

static tr_node *update(tr_builder *b, const place *p, const tr_node *n) {
    tr_node *bits = tr_bits_of_value(b, tr_operand_value(n));
    if (p->pieces == 1) return tr_value_of_bits(b, n->type, update_word(b, p, n->op, 0, bits));
    tr_node *low = tr_word_of(b, bits, 0), *high = tr_word_of(b, bits, 1);
    tr_node *old = update_word(b, p, n->op, 0, low);
    if (tr_op_reducer(n->op) == TR_SUM) {
        tr_node *carry =
            tr_binary(b, TR_LT, n->op == TR_ADD ? tr_binary(b, TR_ADD, old, low) : old, low);
        high = tr_binary(b, TR_ADD, high, tr_cast(b, TR_U32, carry));
    }
    update_word(b, p, n->op, 1, high);
    return NULL;
}

static tr_node *lowered_access(lowering *l, tr_builder *b, const tr_node *n) {
    place p = place_of(l, b, n);
    tr_node *const *values = n->in + n->access.buffer->rank;
    if (n->kind == TR_LOAD) return load(b, &p, n);
    if (n->kind == TR_STORE || (n->kind == TR_SWAP && p.is_alone)) {
        store(b, &p, values[0]);
        return n->type ? tr_const(l->ir, TR_BOOL, true) : NULL;
    }
    return n->kind == TR_SWAP ? swap(b, &p, values[0], values[1]) : update(b, &p, n);
}

/* ---- The pass ---- */

static void choose_word_sizes(lowering *l) {
    TR_EACH_INSIDE (n, &l->launch->body) {
        if (n->kind != TR_ATOMIC && n->kind != TR_SWAP) continue;
        const tr_buffer *array = n->access.buffer;
        if (tr_types[array->type].bits < 64 || is_own_stack(array) || l->launch->index < 0)
            continue;
        bool has_atomics = tr_has_feature(l->ir, TR_HAS_64_BIT_ATOMICS);
        if (!has_atomics && can_go_in_halves(n)) continue;
        if (!has_atomics)
            tr_fail(
                l->ir->cx, n->at,
                "threads may update one element of '%s' at once, and browsers and some adapters "
                "have no atomics for %s; use a type of 32 bits",
                tr_title_of(array), tr_type_name(array->type));
        l->is_wide[number_of(l, array)] = true;
    }
}

/* What is left acts on whole words, and does not care for its sign. */
static void lower_other_atomics(const lowering *l) {
    TR_EACH_INSIDE (n, &l->launch->body) {
        if (n->kind != TR_ATOMIC) continue;
        bool is_whole =
            tr_types[n->type].bits >= (l->is_wide[number_of(l, n->access.buffer)] ? 64 : 32);
        if (is_own_stack(n->access.buffer) || l->launch->index < 0)
            tr_lower_update(l->ir, n);
        else if (!is_whole || (tr_is_signed(n->type) && (n->op == TR_MIN || n->op == TR_MAX)))
            tr_retry_until_swapped(l->ir, n);
    }
}

static void lower_node(lowering *l, tr_node *n) {
    tr_builder b = tr_before(l->ir, n);
    for (int i = 0; i < n->count && n->kind != TR_COPY; i++) {
        tr_node *x = tr_original(n->in[i]);
        bool is_word = x->kind == TR_PARAM && x->note == l;
        n->in[i] =
            !is_word && (x->kind == TR_PARAM || x->kind == TR_EXTENT) ? given_value(l, &b, x) : x;
    }
    if (tr_is_access(n)) tr_replace(l->ir, n, lowered_access(l, &b, n));
    if (n->kind != TR_SHARE) return;
    tr_node *word = tr_clone_node(&b, n, 0, NULL);
    word->type = TR_U32;
    tr_replace(l->ir, n, tr_cast(&b, n->type, word));
}

void tr_lower_to_words(tr_ir *ir) {
    if (ir->slot_count > TR_MOST_SHADER_SLOTS)
        tr_fail_with(ir->cx, TR_VALUE_ERROR,
                     "%s() has %d scalars, addresses, extents and strides, and WebGPU can pass %d",
                     ir->name, ir->slot_count, TR_MOST_SHADER_SLOTS);
    lowering l = {ir, ir->scratch.count ? ir->scratch.first_slot : ir->slot_count,
                  TR_NEW(ir->cx, tr_node *, 2 * (TR_HEAD_SLOTS + ir->slot_count)),
                  .binding_count = TR_FIRST_ARRAY_BINDING + ir->buffers.count};
    int numbers = l.binding_count + ir->buffers.count;
    TR_EACH (launch, &ir->body) {
        l.launch = launch;
        l.words = TR_NEW(ir->cx, tr_buffer *, numbers);
        l.is_wide = TR_NEW(ir->cx, bool, numbers);
        choose_word_sizes(&l);
        lower_other_atomics(&l);
        TR_EACH_INSIDE (n, &launch->body) lower_node(&l, n);
    }
}
