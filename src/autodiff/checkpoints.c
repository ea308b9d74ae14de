/* The adjoint of a loop. A parallel loop stays parallel, and one that only sums runs forwards again.
 * Any other runs backwards. If its iterations need the values that it carries, those come from
 * checkpoints at two levels:
 *   - A chunk of iterations runs forwards and saves the state of each, and then runs backwards.
 *   - The state at the start of a chunk comes from a stack. While that has room for every chunk, it
 *     holds them all. Otherwise the next checkpoint goes halfway to the wanted chunk (Griewank, 1992).
 * So the memory is fixed, and n iterations take a time of the order of n log n. */
#include "autodiff/reverse.h"

#include "analysis/thresholds.h"

/* The states of a chunk are in local arrays, which lets an outer loop use vectors. */
enum { SHORTEST_CHUNK = 32, LONGEST_CHUNK = 256 };

typedef struct {
    tr_reverser *r;
    tr_node *loop, *begin, *end;
    tr_state_items carried, steady;
} reversal;

/* ---- Iterations ---- */

/* The adjoint's own loop keeps the name and the remarks of the primal's. */
static tr_builder open_like(const reversal *v, tr_builder *b, tr_node *begin, tr_node *end) {
    tr_builder inside = tr_open_for(b, "trip", begin, end, 1);
    tr_loop *made = &inside.block->owner->loop;
    if (v->loop->kind == TR_FOR) *made = v->loop->loop;
    made->id = v->loop->loop.id;
    made->ordered = false;
    return inside;
}

static void enter_iteration(const reversal *v, tr_builder *b, tr_node *index) {
    v->r->nodes[v->loop->id].copy = index;
    for (int i = 0; i < v->steady.count; i++) tr_restore(v->r, b, &v->steady.items[i]);
}

static tr_node *mirrored(tr_builder *b, tr_node *index) {
    tr_node *last = tr_with_number(b, TR_SUB, index->in[1], 1);
    return tr_binary(b, TR_SUB, last, tr_binary(b, TR_SUB, index, index->in[0]));
}

static void run_again(const reversal *v, tr_builder *b, tr_node *index) {
    enter_iteration(v, b, index);
    tr_sweep(v->r, b, &v->loop->body, false);
}

static void reverse_without_state(const reversal *v, tr_builder *b) {
    tr_reverser *r = v->r;
    tr_builder each = open_like(v, b, v->begin, v->end);
    tr_node *index = each.block->owner;
    bool goes_forwards = v->loop->loop.parallel || tr_about(r->d, v->loop)->is_any_order;
    enter_iteration(v, &each, goes_forwards ? index : mirrored(&each, index));
    for (int i = 0; i < v->carried.count; i++) {
        tr_renew(r, &each, &v->carried.items[i]);
        TR_PUSH(r->ir->cx, r->placeholders, (tr_placeholder){each.block->last, v->loop});
    }
    tr_reverse_block(r, &each, &v->loop->body);
}

/* ---- Shelves: for each carried item, an array with room for several of its states ---- */

static const tr_buffer **declare_shelves(const reversal *v, tr_builder *b, int room,
                                         bool is_local) {
    const tr_buffer **shelves = TR_NEW(b->ir->cx, const tr_buffer *, v->carried.count);
    for (int i = 0; i < v->carried.count; i++) {
        const tr_state_item *item = &v->carried.items[i];
        tr_node *extents[TR_MAX_RANK + 1] = {tr_const(b->ir, b->ir->index_type, (tr_bits)room)};
        tr_buffer like =
            item->var ? (tr_buffer){item->var->var.name, item->var->type, 1}
                      : (tr_buffer){item->array->name, item->array->type, item->array->rank + 1};
        if (like.rank >= TR_MAX_RANK)
            tr_fail(b->ir->cx, v->loop->at, "'%s' has too many axes for this loop's checkpoints",
                    like.name);
        for (int axis = 1; axis < like.rank; axis++)
            extents[axis] = item->contents->extents[axis - 1];
        like.per_iteration = is_local;
        tr_buffer *shelf = tr_declare_like(b, &like, ".saved", extents);
        shelf->is_trusted = true;
        shelves[i] = shelf;
    }
    return shelves;
}

static void move_state(const reversal *v, tr_builder *b, const tr_buffer **shelves, tr_node *place,
                       bool saves) {
    for (int i = 0; i < v->carried.count; i++) {
        const tr_state_item *item = &v->carried.items[i];
        tr_node *at[TR_MAX_RANK + 1] = {tr_cast(b, b->ir->index_type, place)};
        tr_node *var = item->var ? v->r->nodes[item->var->id].copy : NULL;
        const tr_buffer *array = var ? NULL : v->r->arrays[item->array->index].copy;
        tr_builder each = var ? *b : tr_open_elements(b, array, at + 1);
        tr_node *value = !saves ? tr_access_at(&each, TR_LOAD, shelves[i], at, NULL)
                         : var  ? tr_get(&each, var)
                                : tr_access_at(&each, TR_LOAD, array, at + 1, NULL);
        if (saves)
            tr_access_at(&each, TR_STORE, shelves[i], at, value);
        else if (var)
            tr_set(&each, var, value);
        else
            tr_access_at(&each, TR_STORE, array, at + 1, value);
    }
}

static void save(const reversal *v, tr_builder *b, const tr_buffer **shelves, tr_node *place) {
    move_state(v, b, shelves, place, true);
}

static void fetch(const reversal *v, tr_builder *b, const tr_buffer **shelves, tr_node *place) {
    for (int i = 0; i < v->carried.count; i++) tr_renew(v->r, b, &v->carried.items[i]);
    move_state(v, b, shelves, place, false);
}

/* ---- One chunk, whose first state is in place ---- */

static void reverse_chunk(const reversal *v, tr_builder *b, tr_node *first, tr_node *count,
                          int room) {
    if (room == 1) {
        enter_iteration(v, b, first);
        tr_reverse_block(v->r, b, &v->loop->body);
        return;
    }
    bool is_local =
        tr_loop_around(tr_loop_statement(v->loop)) && room * v->carried.count <= MAX_LOCAL_ELEMENTS;
    const tr_buffer **shelves = declare_shelves(v, b, room, is_local);
    tr_node *zero = tr_number(b, count, 0);
    tr_builder each = tr_open_for(b, "again", zero, count, 1);
    save(v, &each, shelves, each.block->owner);
    run_again(v, &each, tr_binary(&each, TR_ADD, first, each.block->owner));

    each = open_like(v, b, zero, count);
    tr_node *place = mirrored(&each, each.block->owner);
    fetch(v, &each, shelves, place);
    enter_iteration(v, &each, tr_binary(&each, TR_ADD, first, place));
    tr_reverse_block(v->r, &each, &v->loop->body);
}

/* ---- The stack of checkpoints ---- */

typedef struct {
    const tr_buffer **shelves, *chunks; /* Each state, and the chunk at whose start it was. */
    tr_node *top, *next;                /* Variables: its last entry, and the chunk of the next. */
    int depth, chunk;
} stack;

static void push(const reversal *v, tr_builder *b, const stack *s, tr_node *chunk) {
    tr_node *top = tr_with_number(b, TR_ADD, tr_get(b, s->top), 1);
    tr_set(b, s->top, top);
    tr_access_at(b, TR_STORE, s->chunks, &top, chunk);
    save(v, b, s->shelves, top);
}

/* Halving keeps the free entries above the logarithm of the distance that is left. */
static void plan_next(tr_builder *b, const stack *s, tr_node *chunk, tr_node *wanted) {
    tr_node *left = tr_binary(b, TR_SUB, wanted, chunk);
    tr_node *used = tr_binary(b, TR_ADD, left, tr_cast(b, left->type, tr_get(b, s->top)));
    tr_node *half = tr_with_number(b, TR_SHR, tr_with_number(b, TR_ADD, left, 1), 1);
    tr_node *step =
        tr_select(b, tr_with_number(b, TR_LT, used, s->depth), tr_number(b, left, 1), half);
    tr_set(b, s->next, tr_binary(b, TR_ADD, chunk, step));
}

static tr_node *start_of(const reversal *v, tr_builder *b, const stack *s, tr_node *chunk) {
    return tr_binary(b, TR_ADD, v->begin, tr_with_number(b, TR_MUL, chunk, s->chunk));
}

/* Runs from the last checkpoint to the start of the wanted chunk, and takes that off the stack. */
static void advance(const reversal *v, tr_builder *b, const stack *s, tr_node *wanted) {
    tr_node *top = tr_get(b, s->top), *from = tr_access_at(b, TR_LOAD, s->chunks, &top, NULL);
    fetch(v, b, s->shelves, top);
    plan_next(b, s, from, wanted);
    tr_builder passed = tr_open_for(b, "passed", from, wanted, 1);
    tr_node *first = start_of(v, &passed, s, passed.block->owner);
    tr_builder each =
        tr_open_for(&passed, "again", first, tr_with_number(&passed, TR_ADD, first, s->chunk), 1);
    run_again(v, &each, each.block->owner);
    tr_node *reached = tr_with_number(&passed, TR_ADD, passed.block->owner, 1);
    tr_builder due =
        tr_open_if(&passed, tr_binary(&passed, TR_EQ, reached, tr_get(&passed, s->next)));
    push(v, &due, s, reached);
    plan_next(&due, s, reached, wanted);
    tr_set(b, s->top, tr_with_number(b, TR_SUB, tr_get(b, s->top), 1));
}

/* As long as the local arrays have room for, since a loop of one chunk runs once less. */
static int chunk_for(const reversal *v, int depth) {
    int chunk = LONGEST_CHUNK;
    while (chunk > SHORTEST_CHUNK &&
           (chunk + depth) * v->carried.count + depth > MAX_LOCAL_ELEMENTS)
        chunk /= 2;
    return chunk;
}

static void reverse_chunks(const reversal *v, tr_builder *b, bool has_arrays) {
    tr_ir *ir = b->ir;
    stack s = {.depth = tr_types[v->end->type].bits};
    s.chunk = has_arrays ? 1 : chunk_for(v, s.depth);
    tr_node *depth = tr_const(ir, ir->index_type, (tr_bits)s.depth),
            *zero = tr_number(b, v->end, 0);
    bool is_nested = tr_loop_around(tr_loop_statement(v->loop)) != NULL;
    bool is_local = is_nested && !has_arrays && s.depth * v->carried.count <= MAX_LOCAL_ELEMENTS;
    s.shelves = declare_shelves(v, b, s.depth, is_local);
    tr_buffer *chunks = tr_declare_like(
        b, &(tr_buffer){"chunk", zero->type, 1, .per_iteration = is_local}, ".saved", &depth);
    chunks->is_trusted = true;
    s.chunks = chunks;
    s.top = tr_variable(b, "top", tr_number(b, depth, -1));
    s.next = tr_declare(b, "next", zero->type);
    push(v, b, &s, zero);

    tr_node *trips = tr_binary(b, TR_SUB, tr_binary(b, TR_MAX, v->end, v->begin), v->begin);
    tr_node *last = tr_with_number(b, TR_FLOORDIV, tr_with_number(b, TR_SUB, trips, 1), s.chunk);
    tr_builder each = tr_open_for(b, "chunk", zero, tr_with_number(b, TR_ADD, last, 1), 1);
    tr_node *wanted = mirrored(&each, each.block->owner), *first = start_of(v, &each, &s, wanted);
    advance(v, &each, &s, wanted);
    tr_node *left = tr_binary(&each, TR_SUB, v->end, first);
    reverse_chunk(v, &each, first, tr_with_number(&each, TR_MIN, left, s.chunk), s.chunk);
}

static void reverse_with_state(const reversal *v, tr_builder *b) {
    bool has_arrays = false;
    for (int i = 0; i < v->carried.count; i++) {
        tr_restore(v->r, b, &v->carried.items[i]);
        has_arrays |= v->carried.items[i].array != NULL;
    }
    int64_t most = v->loop->kind == TR_FOR ? tr_most_trips(v->loop) : INT64_MAX;
    if (has_arrays || most > LONGEST_CHUNK) {
        reverse_chunks(v, b, has_arrays);
        return;
    }
    tr_node *trips = tr_binary(b, TR_SUB, tr_binary(b, TR_MAX, v->end, v->begin), v->begin);
    int room = (int)TR_MAX(most, 2);
    reverse_chunk(v, b, v->begin, tr_with_number(b, TR_MIN, trips, room), room);
}

void tr_reverse_loop(tr_reverser *r, tr_builder *b, tr_node *statement) {
    bool is_counted = statement->kind == TR_BLOCK;
    reversal v = {r, is_counted ? statement->body.first : statement};
    v.begin = v.loop->kind == TR_FOR ? tr_copy_of(r, v.loop->in[0]) : tr_const(r->ir, TR_I64, 0);
    v.end = is_counted ? tr_binary(b, TR_ADD, v.begin, tr_copy_of(r, statement->next))
                       : tr_copy_of(r, v.loop->in[1]);
    r->nodes[statement->id].copy = NULL;
    const tr_state_items *state = tr_state_of(r, statement);
    for (const tr_state_item *item = state->items; item < state->items + state->count; item++) {
        /* No iteration starts with a flag set. */
        if (item->is_changed && !(item->var && tr_about(r->d, item->var)->is_flag))
            TR_PUSH(r->ir->cx, v.carried, *item);
        else
            TR_PUSH(r->ir->cx, v.steady, *item);
    }
    (tr_about(r->d, v.loop)->saves_state ? reverse_with_state : reverse_without_state)(&v, b);
}
