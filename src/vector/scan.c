/* Scanning for events, or stream compaction: visit only the iterations whose condition holds.
 *     for i: if spike[i]: work(i)
 * =>  for each group: test 64 at a time and list those that pass; for i in the list: work(i)
 * The order stays. Listing first lets the rows that the work will read be fetched ahead of it. The
 * body keeps its own test, so the list need only include those that pass. */
#include "vector/strategies.h"

enum {
    WINDOW = 64,
    GROUP = 512, /* Few enough that what is fetched ahead stays in the cache. */
    LINE_BYTES = 64,
    LINES_AHEAD = 3, /* Of each row. The hardware takes over on a longer one. */
};

static tr_node *test_window(tr_vectoriser *v, tr_builder b, tr_node *first) {
    /* Only the test runs in lockstep, and the work may do what lockstep cannot. */
    tr_node *branch = v->loop->body.last;
    tr_block work = branch->body;
    branch->body = (tr_block){.owner = branch};
    v->lockstep = tr_analyse_lockstep(v->ir, v->loop);
    branch->body = work;
    tr_region r = tr_begin_gang(v, b, first);
    for (tr_node *n = v->loop->body.first; n != branch; n = n->next) tr_widen_node(v, &r, n);
    return tr_lane_bits(&r.b, tr_vector_of(v, &r.b, branch->in[0], 0));
}

/* A last, partial window overlaps the one before. A loop too short for one passes every
 * iteration. */
static tr_node *passing_in(tr_vectoriser *v, tr_builder *b, tr_node *window) {
    tr_node *count = tr_binary(b, TR_SUB, tr_end_of_strip(b, window), window);
    tr_node *missing = tr_binary(b, TR_SUB, tr_number(b, count, WINDOW), count);
    tr_node *passing = tr_variable(b, "passing", tr_const(b->ir, TR_U64, UINT64_MAX));
    tr_builder then = tr_open_if(
        b, tr_with_number(b, TR_GE, tr_trip_count(b, v->loop->in[0], v->loop->in[1]), WINDOW));
    tr_node *first = tr_binary(&then, TR_SUB, window, missing);
    tr_set(&then, passing, test_window(v, then, first));
    return tr_binary(b, TR_SHR, tr_get(b, passing), tr_cast(b, TR_U64, missing));
}

/* The load of a row's start, if it is certain to be in range once the condition holds. */
static bool is_start_of_row(const tr_node *n, const tr_node *loop) {
    if (n->kind != TR_LOAD || n->access.buffer->rank != 1 || !tr_follows(n->in[0], loop, loop) ||
        n->block != &loop->body.last->body)
        return false;
    for (const tr_node *earlier = n->previous; earlier; earlier = earlier->previous)
        if (earlier->kind != TR_OP && earlier->kind != TR_LOAD && earlier->kind != TR_VAR &&
            earlier->kind != TR_SET)
            return false;
    return true;
}

static void fetch_rows_ahead(tr_builder *b, const tr_node *loop, tr_node *index) {
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind != TR_LOAD || n->access.buffer->rank != 1 || n->in[0]->kind != TR_FOR) continue;
        const tr_node *start = n->in[0]->in[0];
        if (start->kind == TR_FOR) start = start->in[0]; /* The row has been cut into strips. */
        if (!is_start_of_row(start, loop)) continue;
        tr_node *row = tr_index_at(b, start->in[0], loop, index);
        tr_node *first = tr_clone_node(b, start, 1, &row);
        for (int line = 0; line < LINES_AHEAD; line++) {
            int offset = line * LINE_BYTES / tr_types[n->type].bytes;
            tr_node *element = tr_with_number(b, TR_ADD, first, offset);
            tr_access_at(b, TR_PREFETCH, n->access.buffer, &element, NULL);
        }
    }
}

static bool is_worth_skipping(const tr_node *branch) {
    TR_EACH (n, &branch->body) /* Few rows are empty, so a scan for those would skip nothing. */
        if (n->kind == TR_FOR && tr_is_guarded(n)) return false;
    TR_EACH_INSIDE (n, &branch->body)
        if (tr_has(n, TR_REPEATS) || (n->kind == TR_ATOMIC && !n->uses)) return true;
    return false;
}

/* As `p < q` and `p != q` are, which choose among pairs of particles. */
static bool is_likely(const tr_node *test) {
    return test->kind == TR_OP && tr_op_has(test->op, TR_COMPARES) && test->op != TR_EQ &&
           (test->in[0]->kind == TR_FOR || test->in[1]->kind == TR_FOR) && test->in[0]->block &&
           test->in[1]->block;
}

static bool skips_work(const tr_vectoriser *v) {
    const tr_node *loop = v->loop;
    if (!v->machine->vector_bits || tr_expected_trips(loop) < MIN_LONG_TRIPS || tr_is_segment(loop))
        return false;
    const tr_node *branch = tr_scannable_branch(v->ir, loop);
    return branch && !is_likely(branch->in[0]) &&
           (is_worth_skipping(branch) ||
            (loop->loop.may_meet && tr_memory_dependence(v->ir, loop)));
}

static double cost(tr_vectoriser v, tr_vector_plan *plan, double best) {
    plan->lanes = WINDOW;
    plan->parts = 1;
    return best * 2 / ACTIVE_SHARE; /* Scalar code is costed as if half of the iterations passed. */
}

static void scan(tr_vectoriser *v) {
    tr_node *loop = v->loop;
    tr_buffer *list = tr_add_stack_buffer(v->ir, "active", loop->type, GROUP);
    tr_builder outside = tr_before(v->ir, loop);
    tr_builder group = tr_open_for(&outside, "group", loop->in[0], loop->in[1], GROUP);
    tr_node *count = tr_variable(&group, "count", tr_const(v->ir, TR_I32, 0)), *bit;
    tr_builder window = tr_open_for(&group, "window", group.block->owner,
                                    tr_end_of_strip(&group, group.block->owner), WINDOW);
    window.block->owner->loop.bounded = true;

    tr_builder found = tr_open_each_bit(&window, passing_in(v, &window, window.block->owner), &bit);
    tr_node *index =
        tr_binary(&found, TR_ADD, window.block->owner, tr_cast(&found, loop->type, bit));
    tr_node *position = tr_get(&found, count);
    tr_access_at(&found, TR_STORE, list, &position, index);
    tr_set(&found, count, tr_with_number(&found, TR_ADD, position, 1));
    /* In a loop too short to be tested, the condition may not hold. */
    tr_builder tested =
        tr_open_if(&found, tr_with_number(&found, TR_GE,
                                          tr_trip_count(&found, loop->in[0], loop->in[1]), WINDOW));
    fetch_rows_ahead(&tested, loop, index);

    tr_builder visit =
        tr_open_for(&group, "k", tr_const(v->ir, TR_I32, 0), tr_get(&group, count), 1);
    index = tr_access_at(&visit, TR_LOAD, list, &visit.block->owner, NULL);
    tr_move_rest(&visit, loop->body.first);
    tr_replace(v->ir, loop, index);
}

const tr_loop_strategy tr_scanned = {"scanned", TR_AS_SCALAR, skips_work, cost, scan};
