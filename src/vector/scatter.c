/* Scatter buffering, by loop fission: a scatter at the end of a vector loop, such as a histogram's.
 *     for i: out[f(x[i])] += 1
 * =>  for each strip: vectors fill a list of indices; then a scalar loop applies it
 * The rows of a sparse matrix share a list, which is applied when it fills. The order stays.
 * An update that meets one just before it has to wait, which is common in a small array. So in a
 * long run of integer updates, each element has several tallies that take turns. */
#include "vector/strategies.h"

enum {
    STRIP_LENGTH = 256,
    LIST_LENGTH = 2 * STRIP_LENGTH, /* At most half full, it has room for a whole strip. */
    TALLY_BITS = 3,
    TALLIES = 1 << TALLY_BITS,
    MAX_TALLIED_ELEMENTS = 256,   /* Their tallies fit in the nearest cache. */
    MIN_UPDATES_PER_ELEMENT = 64, /* To pay for clearing the tallies and adding them up. */
};

typedef struct {
    tr_ir *ir;
    const tr_node *update;
    const tr_buffer *lists[2]; /* Of indices and of terms; NULL for one that does not vary. */
    const tr_buffer *tallies;  /* NULL if the update can never have any. */
    tr_node *is_tallied;
    tr_node *shift; /* From an index to its first tally, if it has any. Listed indices have it. */
} buffering;

static const tr_buffer *add_list(const buffering *s, int operand) {
    return tr_add_stack_buffer(s->ir, operand ? "terms" : "indices", s->update->in[operand]->type,
                               LIST_LENGTH);
}

/* Lists the operands that change within `region`, after the `earlier` entries. */
static void list_operands(buffering *s, tr_node *loop, const tr_node *region, tr_node *earlier) {
    tr_builder b = tr_before(s->ir, loop->body.last);
    tr_node *position = tr_binary(&b, TR_ADD, loop, tr_binary(&b, TR_SUB, earlier, loop->in[0]));
    for (int i = 0; i < TR_COUNT(s->lists); i++) {
        tr_node *operand = s->update->in[i];
        if (!tr_within(operand, region)) continue;
        s->lists[i] = add_list(s, i);
        if (i == 0 && s->tallies) operand = tr_binary(&b, TR_SHL, operand, s->shift);
        tr_access_at(&b, TR_STORE, s->lists[i], &position, operand);
    }
}

static tr_node *listed(const buffering *s, tr_builder *b, int operand, tr_node *position) {
    if (!s->lists[operand]) return s->update->in[operand];
    return tr_access_at(b, TR_LOAD, s->lists[operand], &position, NULL);
}

static tr_node *update_at(const buffering *s, tr_builder *b, tr_node *index, tr_node *term) {
    return tr_clone_node(b, s->update, 2, (tr_node *[]){index, term});
}

static tr_builder open_short_loop(tr_builder *b, tr_node *begin, tr_node *end, int stride) {
    tr_builder inside = tr_open_for(b, "k", begin, end, stride);
    inside.block->owner->loop.bounded = true;
    return inside;
}

/* Loads or stores, as one vector, the tallies of the element that this loop is at. */
static tr_node *access_tallies(const buffering *s, tr_builder *b, tr_node *value) {
    tr_node *first = tr_with_number(b, TR_SHL, b->block->owner, TALLY_BITS);
    tr_node *n = tr_access_at(b, value ? TR_STORE : TR_LOAD, s->tallies, &first, value);
    n->lanes = TALLIES;
    n->access.consecutive = true;
    return n;
}

static void clear_tallies(const buffering *s, tr_builder *b, tr_node *elements) {
    tr_type type = s->tallies->type;
    tr_node *identity = tr_const(s->ir, type, tr_identity(tr_commutes(s->update), type));
    tr_builder each = open_short_loop(b, tr_number(b, elements, 0), elements, 1);
    access_tallies(s, &each, tr_splat(&each, identity, TALLIES));
}

static void add_up_tallies(const buffering *s, tr_builder *b, tr_node *elements) {
    tr_op op = tr_reducer_op(tr_commutes(s->update));
    tr_builder each = open_short_loop(b, tr_number(b, elements, 0), elements, 1);
    tr_node *total = tr_reduce_lanes(&each, op, access_tallies(s, &each, NULL));
    update_at(s, &each, each.block->owner, total)->op = op;
}

static void keep_tallies(buffering *s, tr_node *strips) {
    tr_node *extent = s->update->access.buffer->extents[0];
    s->tallies =
        tr_add_stack_buffer(s->ir, "tallies", s->update->type, TALLIES * MAX_TALLIED_ELEMENTS);
    tr_builder b = tr_before(s->ir, strips), after = tr_after(s->ir, strips);
    tr_node *trips = tr_trip_count(&b, strips->in[0], strips->in[1]);
    tr_node *most = tr_with_number(&b, TR_SHR, trips, __builtin_ctz(MIN_UPDATES_PER_ELEMENT));
    most = tr_cast(&b, extent->type, tr_with_number(&b, TR_MIN, most, MAX_TALLIED_ELEMENTS));
    s->is_tallied = tr_binary(&b, TR_LE, extent, most);
    tr_node *index = s->update->in[0];
    s->shift =
        tr_select(&b, s->is_tallied, tr_number(&b, index, TALLY_BITS), tr_number(&b, index, 0));
    tr_node *elements = tr_select(&b, s->is_tallied, extent, tr_number(&b, extent, 0));
    clear_tallies(s, &b, elements);
    add_up_tallies(s, &after, elements);
}

static void update_tally(const buffering *s, tr_builder *b, int tally) {
    tr_node *position = tr_with_number(b, TR_ADD, b->block->owner, tally);
    tr_node *index = tr_with_number(b, TR_ADD, listed(s, b, 0, position), tally);
    update_at(s, b, index, listed(s, b, 1, position))->access =
        (tr_access){s->tallies, .exclusive = true};
}

static void update_tallies(const buffering *s, tr_builder *b, tr_node *count) {
    tr_node *whole = tr_with_number(b, TR_AND, count, -TALLIES);
    tr_builder turn = open_short_loop(b, tr_number(b, count, 0), whole, TALLIES);
    for (int tally = 0; tally < TALLIES; tally++) update_tally(s, &turn, tally);
    tr_builder rest = open_short_loop(b, whole, count, 1);
    update_tally(s, &rest, 0);
}

static void update_array(const buffering *s, tr_builder *b, tr_node *count) {
    /* A prefetch does not wait for its line, so far more can be under way than updates can. */
    if (tr_layout_of(s->ir, s->update)->oversized) {
        tr_builder ahead = open_short_loop(b, tr_number(b, count, 0), count, 1);
        tr_node *target = listed(s, &ahead, 0, ahead.block->owner);
        tr_access_at(&ahead, TR_PREFETCH, s->update->access.buffer, &target, NULL);
    }
    tr_builder each = open_short_loop(b, tr_number(b, count, 0), count, 1);
    tr_node *position = each.block->owner, *index = listed(s, &each, 0, position);
    update_at(s, &each, index, listed(s, &each, 1, position));
    position->loop.plan = TR_NEW(s->ir->cx, tr_vector_plan, 1); /* This only unrolls it. */
    *position->loop.plan = (tr_vector_plan){&tr_plain, TALLIES, 1, TR_SCALAR_TAIL};
}

/* Regrouping must be exact, and a tally's index must fit in the type of an element's. */
static bool can_tally(const tr_node *update) {
    return !tr_is_float(update->type) && update->type != TR_BOOL &&
           update->in[1]->type == update->type && tr_types[update->in[0]->type].bits >= 32;
}

/* The condition without which the update changes nothing, or NULL; see lower/privatise.c. */
static tr_node *condition_of(const tr_node *update) {
    const tr_node *index = update->in[0], *term = update->in[1];
    bool can_be_idle = tr_is_op(term, TR_SELECT) && term->in[2]->kind == TR_CONST &&
                       term->type == update->type && update->op != TR_SUB &&
                       term->in[2]->bits == tr_identity(tr_commutes(update), term->type);
    return can_be_idle && tr_is_op(index, TR_SELECT) && index->in[0] == term->in[0] ? term->in[0]
                                                                                    : NULL;
}

/* Lists only the updates that change something, and returns how many there are. */
static tr_node *pack_operands(buffering *s, tr_node *loop, tr_node *condition) {
    const tr_buffer *counter = tr_add_stack_buffer(s->ir, "listed", TR_I32, 1);
    tr_node *zero = tr_const(s->ir, TR_I32, 0);
    tr_builder b = tr_before(s->ir, loop);
    tr_access_at(&b, TR_STORE, counter, &zero, zero);
    b = tr_before(s->ir, loop->body.last);
    b = tr_open_if(&b, condition);
    tr_node *position = tr_access_at(&b, TR_ATOMIC, counter, &zero, tr_const(s->ir, TR_I32, 1));
    position->op = TR_ADD;
    position->access.exclusive = true;
    for (int i = 0; i < TR_COUNT(s->lists); i++) {
        tr_node *operand = s->update->in[i]->in[1];
        s->lists[i] = add_list(s, i);
        tr_access_at(&b, TR_STORE, s->lists[i], &position, operand);
    }
    b = tr_after(s->ir, loop);
    return tr_access_at(&b, TR_LOAD, counter, &zero, NULL);
}

static void buffer_each_strip(buffering *s, tr_node *loop, const tr_machine *machine) {
    tr_node *condition = condition_of(s->update);
    if (condition && machine->has_masks && tr_types[s->update->type].bits >= 32 &&
        tr_types[s->update->in[0]->type].bits >= 32) {
        tr_node *count = pack_operands(s, loop, condition);
        tr_builder b = tr_after(s->ir, count);
        update_array(s, &b, count);
        return;
    }
    if (can_tally(s->update) && !tr_layout_of(s->ir, s->update)->oversized)
        keep_tallies(s, tr_parent(loop));
    list_operands(s, loop, loop, tr_const(s->ir, loop->type, 0));
    tr_builder b = tr_after(s->ir, loop);
    tr_node *count = tr_binary(&b, TR_SUB, loop->in[1], loop->in[0]);
    if (s->tallies) {
        tr_builder tallied = tr_open_if(&b, s->is_tallied);
        update_tallies(s, &tallied, count);
        b = tr_open_else(&tallied);
    }
    update_array(s, &b, count);
}

static void buffer_rows(buffering *s, tr_node *loop, tr_node *rows) {
    tr_node *none = tr_const(s->ir, loop->type, 0);
    tr_builder b = tr_before(s->ir, rows);
    tr_node *count = tr_variable(&b, "listed", none);
    b = tr_before(s->ir, loop);
    tr_node *earlier = tr_get(&b, count);
    list_operands(s, loop, rows, earlier);
    tr_parent(loop)->loop.bounded = loop->loop.bounded;

    b = tr_after(s->ir, loop);
    tr_node *now = tr_binary(&b, TR_ADD, earlier, tr_binary(&b, TR_SUB, loop->in[1], loop->in[0]));
    tr_set(&b, count, now);
    tr_builder full = tr_open_if(&b, tr_with_number(&b, TR_GT, now, STRIP_LENGTH));
    update_array(s, &full, now);
    tr_set(&full, count, none);

    b = tr_after(s->ir, rows);
    update_array(s, &b, tr_get(&b, count));
}

/* A scatter at the end of the body can be listed by vectors, and applied later. That pays if its
 * index takes some computing, since memory does such updates faster when their addresses are known
 * well ahead. It also pays for segments, since many then share one scalar loop and its mispredicted
 * end. */
static bool ends_in_scatter(const tr_vectoriser *v) {
    const tr_node *update = v->loop->body.last, *region = v->loop;
    if (v->survey.has_loops || v->survey.gathers != 1 || !update || !tr_commutes(update) ||
        !update->access.exclusive || update->access.buffer->rank != 1 ||
        update->access.buffer->on_stack || tr_pattern_in(v, update) != TR_SCATTERED)
        return false;
    if (!region->loop.is_share) {
        region = tr_loop_around(v->loop);
        if (!tr_is_segment(v->loop) || !v->machine->has_masks || !region ||
            region->kind != TR_FOR || tr_escapes(region) || tr_contains(&region->body, TR_LOOP))
            return false;
    } else if (update->in[0]->kind != TR_OP || tr_expected_trips(region) < MIN_LONG_TRIPS) {
        return false;
    }
    TR_EACH_INSIDE (n, &region->body)
        if (n != update && tr_in_group(v->ir, n, tr_layout_of(v->ir, update)->group)) return false;
    return true;
}

static double cost(tr_vectoriser v, tr_vector_plan *plan, double best) {
    v.survey.gathers = 0; /* The only one leaves the loop. */
    double total = tr_plan_lockstep(v, plan, best);
    plan->parts = 1;
    return total;
}

static void buffer_update(tr_vectoriser *v) {
    tr_node *loop = v->loop, *update = loop->body.last;
    tr_node *rows = loop->loop.is_share ? NULL : tr_loop_around(loop);
    buffering s = {v->ir, update};
    tr_add_remark(v->ir, update,
                  "vectors list the updates%s, and a scalar loop applies them in order",
                  rows ? " of many rows" : "");
    tr_cut_into_strips(v->ir, loop, STRIP_LENGTH);
    if (rows)
        buffer_rows(&s, loop, rows);
    else
        buffer_each_strip(&s, loop, v->machine);
    tr_unlink(update);
    loop->loop.plan->scatter = update;
    tr_shorten_sums(v);
}

const tr_loop_strategy tr_buffered_scatter = {
    "buffered scatter", TR_IN_LOCKSTEP, ends_in_scatter, cost, buffer_update, tr_emit_plain};
