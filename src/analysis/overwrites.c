/* Definite assignment: follow, in program order, the boxes of an array that are surely stored to.
 *     for i in range(n):
 *         out[2 * i] = a            2i + [0, 1)
 *         out[2 * i + 1] = b        2i + [0, 2)     boxes that touch are joined
 *                                   [0, 2n)         and a loop sweeps a box that leaves no gap
 * The extents are those of one launch, so all but the loop variables are plain numbers. Whatever is
 * not understood adds no box, which can only turn the answer to false. */
#include "analysis/overwrites.h"

#include "analysis/known.h"

#include <stdlib.h>

enum { MAX_TERMS = 3, MAX_BOXES = 8, MAX_AXES = 6, MAX_DEPTH = 6, MAX_NESTING = 16 };

/* Larger numbers are not followed, so that no arithmetic here overflows. */
#define LARGEST ((tr_wide)1 << 40)

/* The indices [low, high), shifted by a sum of multiples of values. */
typedef struct {
    int64_t low, high;
    struct {
        const tr_node *value; /* NULL in an unused term. */
        int64_t factor;
    } terms[MAX_TERMS];
} side;

typedef struct {
    side sides[MAX_AXES];
} box;

typedef struct {
    box items[MAX_BOXES];
    int count;
} boxes;

typedef struct {
    const tr_buffer *buffer;
    const tr_bits *slots;
    const bool *unknown;
    box whole;
    bool reads_early;
} search;

static bool is_small(tr_wide x) { return -LARGEST < x && x < LARGEST; }

static bool is_settled(const search *s, const tr_node *n) {
    if (n->kind == TR_PARAM) return !s->unknown[n->param.slot];
    if (n->kind == TR_EXTENT) return n->access.buffer->slot >= 0;
    for (int i = 0; i < n->count; i++)
        if (!is_settled(s, n->in[i])) return false;
    return true;
}

static bool as_number(const search *s, const tr_node *n, int64_t *out) {
    if (tr_is_float(n->type) || !tr_is_known_on_host(n) || !is_settled(s, n)) return false;
    tr_wide value = tr_bits_int(n->type, tr_evaluate_on_host(n, s->slots));
    *out = (int64_t)value;
    return is_small(value);
}

/* ---- Indices ---- */

static int64_t factor_of(const side *x, const tr_node *value) {
    for (int i = 0; i < MAX_TERMS; i++)
        if (x->terms[i].value == value) return x->terms[i].factor;
    return 0;
}

static bool add_term(side *x, const tr_node *value, int64_t factor) {
    int place = -1;
    for (int i = 0; i < MAX_TERMS; i++)
        if (x->terms[i].value == value || (place < 0 && !x->terms[i].value)) place = i;
    if (place < 0) return false;
    x->terms[place].factor += factor;
    x->terms[place].value = x->terms[place].factor ? value : NULL;
    return true;
}

static bool keeps_value(const tr_node *cast) {
    tr_type from = cast->in[0]->type;
    return tr_is_integer(from) && tr_type_holds(cast->type, tr_type_min(from)) &&
           tr_type_holds(cast->type, tr_type_max(from));
}

/* Adds `factor` times `n`. A sum or a product that wraps is still right if its exact value fits the
 * index's type, as one within the array does. That is not so beneath a cast. */
static bool add_multiple(const search *s, side *x, const tr_node *n, tr_wide factor, int depth) {
    int64_t number;
    if (!is_small(factor)) return false;
    if (as_number(s, n, &number)) {
        tr_wide sum = x->low + factor * number;
        x->low = (int64_t)sum;
        return is_small(sum);
    }
    if (depth < MAX_DEPTH && (tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB)))
        return add_multiple(s, x, n->in[0], factor, depth + 1) &&
               add_multiple(s, x, n->in[1], n->op == TR_ADD ? factor : -factor, depth + 1);
    for (int i = 0; depth < MAX_DEPTH && tr_is_op(n, TR_MUL) && i < 2; i++)
        if (as_number(s, n->in[i], &number))
            return add_multiple(s, x, n->in[1 - i], factor * number, depth + 1);
    return add_term(x, tr_is_op(n, TR_CAST) && keeps_value(n) ? n->in[0] : n, (int64_t)factor);
}

static bool box_of(const search *s, const tr_node *access, box *out) {
    *out = (box){0};
    for (int axis = 0; axis < s->buffer->rank; axis++) {
        side *x = &out->sides[axis];
        if (!tr_type_holds(access->in[axis]->type, s->whole.sides[axis].high) ||
            !add_multiple(s, x, access->in[axis], 1, 0))
            return false;
        x->high = x->low + 1;
    }
    return true;
}

/* ---- Boxes ---- */

static bool same_terms(const side *x, const side *y) {
    for (int i = 0; i < MAX_TERMS; i++)
        if (factor_of(y, x->terms[i].value) != x->terms[i].factor ||
            factor_of(x, y->terms[i].value) != y->terms[i].factor)
            return false;
    return true;
}

static bool side_holds(const side *x, const side *y) {
    return same_terms(x, y) && x->low <= y->low && y->high <= x->high;
}

/* Outside the array there is nothing to miss, so a whole axis holds any index. */
static bool holds_on_axis(const search *s, const box *a, const box *b, int axis) {
    return side_holds(&a->sides[axis], &b->sides[axis]) ||
           side_holds(&a->sides[axis], &s->whole.sides[axis]);
}

static bool is_covered(const search *s, const boxes *set, const box *b) {
    for (int i = 0; i < set->count; i++) {
        int axis = 0;
        while (axis < s->buffer->rank && holds_on_axis(s, &set->items[i], b, axis)) axis++;
        if (axis == s->buffer->rank) return true;
    }
    return false;
}

/* Grows `a` to take in `b`, if they differ on one axis at most, and touch on that one. */
static bool absorb(const search *s, box *a, const box *b) {
    int differing = -1;
    for (int axis = 0; axis < s->buffer->rank; axis++) {
        const side *x = &a->sides[axis], *y = &b->sides[axis];
        if (!same_terms(x, y) || x->high < y->low || y->high < x->low) return false;
        if (x->low == y->low && x->high == y->high) continue;
        if (differing >= 0) return false;
        differing = axis;
    }
    if (differing < 0) return true;
    side *x = &a->sides[differing];
    x->low = TR_MIN(x->low, b->sides[differing].low);
    x->high = TR_MAX(x->high, b->sides[differing].high);
    return true;
}

static void add_box(const search *s, boxes *set, box b) {
    for (int i = 0; i < set->count; i++) {
        if (!absorb(s, &b, &set->items[i])) continue;
        set->items[i] = set->items[--set->count];
        i = -1; /* The larger box may now touch one that was passed over. */
    }
    if (set->count < MAX_BOXES) set->items[set->count++] = b;
}

/* Whether the box means the same after `n` as in it. */
static bool outlives(const search *s, const box *b, const tr_node *n) {
    for (int axis = 0; axis < s->buffer->rank; axis++)
        for (int i = 0; i < MAX_TERMS; i++)
            if (b->sides[axis].terms[i].value && tr_within(b->sides[axis].terms[i].value, n))
                return false;
    return true;
}

/* Takes the loop's variable out of the first side that has it. In another, it makes a diagonal. */
static bool sweep(const search *s, box *b, const tr_node *loop) {
    int64_t first, end;
    if (!as_number(s, loop->in[0], &first) || !as_number(s, loop->in[1], &end) || first >= end)
        return false;
    int64_t last = first + (end - 1 - first) / loop->loop.increment * loop->loop.increment;
    for (side *x = b->sides; x < b->sides + s->buffer->rank; x++) {
        int64_t factor = factor_of(x, loop);
        if (!factor) continue;
        tr_wide from = (tr_wide)factor * first, to = (tr_wide)factor * last;
        tr_wide low = x->low + TR_MIN(from, to), high = x->high + TR_MAX(from, to);
        bool has_gaps =
            first < last && x->high - x->low < (tr_wide)llabs(factor) * loop->loop.increment;
        if (has_gaps || !is_small(low) || !is_small(high)) return false;
        x->low = (int64_t)low;
        x->high = (int64_t)high;
        return add_term(x, loop, -factor);
    }
    return true;
}

/* ---- The walk. `written` has the boxes so far, and gains those that are sure. ---- */

static void walk(search *s, const tr_block *block, boxes *written, int depth);

static void walk_if(search *s, const tr_node *n, boxes *written, int depth) {
    int64_t truth;
    if (as_number(s, n->in[0], &truth)) {
        walk(s, truth ? &n->body : &n->other, written, depth);
        return;
    }
    boxes arms[2] = {*written, *written};
    walk(s, &n->body, &arms[0], depth);
    walk(s, &n->other, &arms[1], depth);
    for (int arm = 0; arm < 2; arm++)
        for (const box *b = arms[arm].items; b < arms[arm].items + arms[arm].count; b++)
            if (outlives(s, b, n) && is_covered(s, &arms[1 - arm], b)) add_box(s, written, *b);
}

static void walk_other(search *s, const tr_node *n, boxes *written, int depth) {
    boxes inside = *written;
    walk(s, &n->body, &inside, depth);
    bool finishes = n->kind == TR_BLOCK || (n->kind == TR_FOR && !tr_escapes(n));
    for (box *b = inside.items; finishes && b < inside.items + inside.count; b++)
        if ((n->kind == TR_BLOCK || sweep(s, b, n)) && outlives(s, b, n)) add_box(s, written, *b);
}

static void visit_access(search *s, const tr_node *n, boxes *written) {
    box b;
    bool known = box_of(s, n, &b);
    if (tr_has(n, TR_READS)) s->reads_early |= !is_covered(s, written, known ? &b : &s->whole);
    if (n->kind == TR_STORE && known) add_box(s, written, b);
}

static bool touches(const search *s, const tr_node *n) {
    return tr_is_access(n) && n->access.buffer->index == s->buffer->index;
}

/* What follows a possible exit still serves the reads after it, but is not sure to happen. */
static void walk(search *s, const tr_block *block, boxes *written, int depth) {
    boxes unsure, *now = written;
    if (depth == MAX_NESTING) {
        TR_EACH_INSIDE (n, block) s->reads_early |= touches(s, n);
        return;
    }
    TR_EACH (n, block) {
        if (touches(s, n))
            visit_access(s, n, now);
        else if (n->kind == TR_IF)
            walk_if(s, n, now, depth + 1);
        else if (n->body.first)
            walk_other(s, n, now, depth + 1);
        if (now == written && tr_escapes(n)) {
            unsure = *written;
            now = &unsure;
        }
    }
}

bool tr_overwrites(const tr_ir *ir, const tr_buffer *buffer, const tr_bits *slots,
                   const bool *unknown) {
    if (buffer->rank > MAX_AXES) return false;
    search s = {buffer, slots, unknown};
    for (int axis = 0; axis < buffer->rank; axis++)
        s.whole.sides[axis].high = (int64_t)slots[buffer->slot + 1 + axis];
    boxes written = {0};
    walk(&s, &ir->body, &written, 0);
    return !s.reads_early && is_covered(&s, &written, &s.whole);
}
