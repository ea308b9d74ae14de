/* Unroll-and-jam: unroll the pieces that reordering made of a loop, and let them share variables.
 *     scratch s[2]; for k: for n in [0, m): s[n] += f(k, n);   for n in [0, m): out[n] = s[n]
 * =>  for k: { s0 += f(k, 0); s1 += f(k, min(1, m - 1)) };   out[0] = s0; if 1 < m: out[1] = s1
 * A short tile repeats its last iteration and drops the results, so it needs no code of its own. */
#include "schedule/rewrite.h"

#include "analysis/products.h"

enum { MOST_VARIABLES = 64 };

static bool is_piece(const tr_node *n, const tr_node *of) {
    return n->kind == TR_FOR && n->loop.directions == of->loop.directions;
}

/* The axis of a scratch array that is at this loop's variable, or -1. */
static int axis_at(const tr_node *n, const tr_node *loop) {
    const tr_buffer *array = tr_is_access(n) ? n->access.buffer : NULL;
    for (int axis = 0; array && array->is_scratch && axis < array->rank; axis++)
        if (n->in[axis] == loop) return axis;
    return -1;
}

/* Whether only the pieces use the array, each iteration its own part, and it has room for all. */
static bool is_own(const tr_node *access, const tr_node *piece) {
    int axis = axis_at(access, piece);
    const tr_node *declaration = axis < 0 ? NULL : tr_declaration_of(access->access.buffer, piece);
    if (!declaration || declaration->access.buffer->per_block ||
        !tr_is_int(declaration->in[axis], piece->loop.most_trips))
        return false;
    TR_EACH_INSIDE (n, declaration->block) {
        if (!tr_touches(n, access->access.buffer)) continue;
        if (!is_piece(n->in[axis], piece) || !tr_same(n->in[axis]->in[1], piece->in[1]))
            return false;
    }
    return true;
}

/* Whether an iteration past the end could only repeat loads, and write what nothing reads. */
static bool can_pad(const tr_node *piece) {
    TR_EACH (n, &piece->body) {
        if (tr_has(n, TR_PURE)) continue;
        if (n->kind != TR_LOAD && !(tr_has(n, TR_WRITES) && is_own(n, piece))) return false;
        if (!tr_has_plain_indices(n, piece)) return false;
    }
    return true;
}

/* The test goes outside the loops that would do nothing else. */
static void skip_if_empty(tr_ir *ir, tr_node *piece) {
    if (tr_lower_bound(tr_linear_of(piece->in[1])) > 0) return;
    tr_node *place = piece, *outer;
    while ((outer = tr_parent(place)) && outer->kind == TR_FOR && !outer->loop.parallel &&
           tr_only_inner_loop(outer) == place && !tr_within(piece->in[1], outer))
        place = outer;
    tr_builder b = tr_before(ir, place);
    b = tr_open_if(&b, tr_with_number(&b, TR_GT, piece->in[1], 0));
    tr_move(&b, place);
}

static void unroll_piece(tr_ir *ir, tr_node *piece, bool pads, const bool *own) {
    if (pads) skip_if_empty(ir, piece);
    tr_builder b = tr_before(ir, piece);
    for (int i = 0; i < piece->loop.most_trips; i++) {
        tr_node *number = tr_number(&b, piece, i), *index = number;
        tr_builder here = b;
        if (!pads) here = tr_open_if(&b, tr_binary(&b, TR_LT, number, piece->in[1]));
        if (pads && i)
            index = tr_binary(&b, TR_MIN, tr_with_number(&b, TR_SUB, piece->in[1], 1), number);
        tr_clone_block(&here, &piece->body, piece, index);
        TR_EACH_INSIDE (n, &piece->body)
            if (own[n->id]) ((tr_node *)n->note)->in[axis_at(n, piece)] = number;
    }
    tr_replace(ir, piece, NULL);
}

static void jam(tr_ir *ir, tr_node *loop) {
    tr_nodes pieces = {0}, nests = {0};
    bool *own = TR_NEW(ir->cx, bool, ir->node_count), any = false;
    TR_EACH_INSIDE (piece, &tr_outermost_for(loop)->body) {
        if (!is_piece(piece, loop)) continue;
        bool shares = false, is_nest = tr_contains_any(&piece->body, TR_REPEATS) ||
                                       tr_contains(&piece->body, TR_SCRATCH);
        TR_EACH_INSIDE (n, &piece->body) shares |= own[n->id] = is_own(n, piece);
        if (!tr_is_int(piece->in[0], 0) || !piece->loop.most_trips || (is_nest && shares)) return;
        TR_PUSH(ir->cx, *(is_nest ? &nests : &pieces), piece);
        any |= shares;
    }
    if (!any) return;
    /* A piece with loops of its own has nothing to gain. */
    for (int i = 0; i < nests.count; i++) {
        tr_directions **own_directions = &nests.items[i]->loop.directions;
        *own_directions = tr_copy(ir->cx, *own_directions, sizeof **own_directions);
        (*own_directions)->unrolled = NULL;
    }
    tr_note_unrolling(ir, pieces.items[0], pieces.items[0]->loop.most_trips);
    bool *pads = TR_NEW(ir->cx, bool, pieces.count);
    for (int i = 0; i < pieces.count; i++) pads[i] = can_pad(pieces.items[i]);
    for (int i = 0; i < pieces.count; i++) unroll_piece(ir, pieces.items[i], pads[i], own);
}

/* ---- Variables ---- */

/* Among the array's elements, or -1 if that is not a constant. */
static int64_t place_of(const tr_node *access, const tr_node *declaration) {
    int64_t place = 0;
    for (int axis = 0; axis < declaration->count; axis++) {
        const tr_node *index = access->in[axis], *extent = declaration->in[axis];
        if (index->kind != TR_CONST || extent->kind != TR_CONST || index->bits >= extent->bits)
            return -1;
        place = place * (int64_t)extent->bits + (int64_t)index->bits;
        if (place >= MOST_VARIABLES) return -1;
    }
    return place;
}

static void make_variables(tr_ir *ir, tr_node *declaration) {
    const tr_buffer *array = declaration->access.buffer;
    tr_nodes uses = {0};
    TR_EACH_INSIDE (n, declaration->block) {
        if (!tr_touches(n, array)) continue;
        if (place_of(n, declaration) < 0) return;
        for (tr_node *loop = n; (loop = tr_loop_around(loop)) && !tr_within(declaration, loop);)
            if (loop->loop.parallel || (loop->loop.directions && loop->loop.directions->threaded))
                return;
        TR_PUSH(ir->cx, uses, n);
    }
    tr_node *vars[MOST_VARIABLES] = {0};
    tr_builder b = tr_before(ir, declaration);
    for (int i = 0; i < uses.count; i++) {
        tr_node **var = &vars[place_of(uses.items[i], declaration)];
        if (!*var) *var = tr_declare(&b, array->name, array->type);
        tr_use_variable(ir, uses.items[i], *var);
    }
    tr_replace(ir, declaration, NULL);
}

void tr_jam_unrolled_loops(tr_ir *ir) {
    int known = ir->node_count;
    TR_EACH_INSIDE (n, &ir->body) {
        const tr_directions *d = tr_directions_of(n);
        if (d && d->unrolled && !d->vectorised && !d->threaded) jam(ir, n);
    }
    if (ir->node_count == known) return;
    tr_simplify(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_SCRATCH && tr_loop_around(n) && !n->access.buffer->per_iteration &&
            !n->access.buffer->per_block)
            make_variables(ir, n);
    tr_simplify(ir);
}
