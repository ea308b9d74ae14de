#include "analysis/claims.h"
#include "analysis/dependence.h"
#include "analysis/gathers.h"

#include "analysis/linear.h"
#include "analysis/products.h"
#include "base/limits.h"

enum {
    MAX_DEPTH = 24,
    MAX_STEPS = 100000,
    MAX_VISITS = 200,
    SHORT_TRIPS = 6,            /* Below this, most lanes of even a narrow vector would idle. */
    BRIEF_TRIPS = 24,           /* Below this, a vector loop is mostly its start and its end. */
    MODEST_OPERAND = 384 * 384, /* Elements. Copying panels of a larger one pays. */
    DEEP_PRODUCT = 1 << 16,     /* Terms. A panel of these takes 8 MB. */
    BROAD_PRODUCT = 128 * 128,  /* Elements. */
    NARROW_ROW = 32,            /* Starting each such row would cost more than its elements do. */
    MODEST_ROW = 10000,         /* A strip of longer ones would not stay in the cache. */
};

/* A step, and whether its interval can say more than its type does. */
typedef struct {
    int step;
    bool informed;
} range;

typedef struct {
    const tr_node *value, *limit;
    tr_step_kind relation;
    bool busy;
} guard;

typedef struct {
    const tr_ir *ir;
    int64_t small_space;
    tr_claims found;
    TR_LIST(tr_step) steps;
    TR_LIST(guard) guards; /* What the branches around this point have established. */
    struct memo {
        int epoch;
        range range;
    } * memos;          /* By id. */
    int epoch;          /* Changes with the guards. */
    bool *is_relied_on; /* By id: a schedule may take it not to wrap. */
} finder;

static range range_of(finder *f, const tr_node *n, int depth);

/* Intervals are of int64_t, so that a u64 is followed only through what keeps it small. */
static tr_interval limits_of(tr_type type) {
    if (type == TR_U64) type = TR_I64;
    return (tr_interval){(int64_t)tr_type_min(type), (int64_t)tr_type_max(type)};
}

static range add_step(finder *f, tr_step step, bool informed) {
    TR_PUSH(f->ir->cx, f->steps, step);
    return (range){f->steps.count - 1, informed};
}

static range combine(finder *f, tr_step_kind kind, tr_type type, range a, range b) {
    bool narrows = kind >= TR_STEP_BELOW || kind == TR_STEP_AND || kind == TR_STEP_MIN ||
                   kind == TR_STEP_MAX || kind == TR_STEP_MOD || kind == TR_STEP_SHR;
    bool informed = narrows ? a.informed || b.informed : a.informed && b.informed;
    return add_step(f, (tr_step){kind, a.step, b.step, limits_of(type)}, informed || type < TR_I32);
}

static range constant(finder *f, int64_t value) {
    return add_step(f, (tr_step){TR_STEP_RANGE, .range = {value, value}}, true);
}

static range anything(finder *f, tr_type type) {
    return add_step(f, (tr_step){TR_STEP_RANGE, .range = limits_of(type)}, type < TR_I32);
}

static range from_slot(finder *f, int slot) {
    int i = 0;
    while (i < f->found.slots.count && f->found.slots.items[i] != slot) i++;
    if (i == f->found.slots.count) TR_PUSH(f->ir->cx, f->found.slots, slot);
    return add_step(f, (tr_step){TR_STEP_SLOT, .a = slot}, true);
}

static void assume(finder *f, const tr_node *condition, bool truth, int depth) {
    static const struct {
        tr_op op, opposite;
        tr_step_kind left, right;
    } relations[] = {{TR_LT, TR_GE, TR_STEP_BELOW, TR_STEP_ABOVE},
                     {TR_LE, TR_GT, TR_STEP_AT_MOST, TR_STEP_AT_LEAST},
                     {TR_GT, TR_LE, TR_STEP_ABOVE, TR_STEP_BELOW},
                     {TR_GE, TR_LT, TR_STEP_AT_LEAST, TR_STEP_AT_MOST},
                     {TR_EQ, TR_NE, TR_STEP_AT_MOST, TR_STEP_AT_LEAST},
                     {TR_EQ, TR_NE, TR_STEP_AT_LEAST, TR_STEP_AT_MOST},
                     {TR_NE, TR_EQ, TR_STEP_UNEQUAL, TR_STEP_UNEQUAL}};
    if (condition->kind != TR_OP || depth == MAX_DEPTH / 2) return;
    const tr_node *x = condition->in[0], *y = condition->in[condition->count - 1];
    if (condition->op == TR_NOT) assume(f, x, !truth, depth + 1);
    if (condition->op == (truth ? TR_AND : TR_OR)) {
        assume(f, x, truth, depth + 1);
        assume(f, y, truth, depth + 1);
    }
    for (int i = 0; i < TR_COUNT(relations) && tr_is_integer(x->type) && x->type != TR_U64; i++) {
        if (condition->op != (truth ? relations[i].op : relations[i].opposite)) continue;
        TR_PUSH(f->ir->cx, f->guards, (guard){x, y, relations[i].left, false});
        TR_PUSH(f->ir->cx, f->guards, (guard){y, x, relations[i].right, false});
        f->epoch++;
    }
}

static void drop_guards(finder *f, int count) {
    f->epoch += f->guards.count != count;
    f->guards.count = count;
}

static range range_of_arm(finder *f, const tr_node *select, bool truth, int depth) {
    int guards = f->guards.count;
    assume(f, select->in[0], truth, 0);
    range r = range_of(f, select->in[truth ? 1 : 2], depth);
    drop_guards(f, guards);
    return r;
}

static range range_of_op(finder *f, const tr_node *n, int depth) {
    static const tr_step_kind kinds[TR_OP_COUNT] = {
        [TR_ADD] = TR_STEP_ADD, [TR_SUB] = TR_STEP_SUB,      [TR_MUL] = TR_STEP_MUL,
        [TR_MOD] = TR_STEP_MOD, [TR_FLOORDIV] = TR_STEP_DIV, [TR_SHR] = TR_STEP_SHR,
        [TR_AND] = TR_STEP_AND, [TR_MIN] = TR_STEP_MIN,      [TR_MAX] = TR_STEP_MAX,
        [TR_ABS] = TR_STEP_ABS, [TR_CAST] = TR_STEP_CAST,    [TR_NEG] = TR_STEP_SUB};
    if (n->type == TR_U64 && n->op != TR_MOD && n->op != TR_AND) return anything(f, n->type);
    if (n->op == TR_SELECT) {
        range yes = range_of_arm(f, n, true, depth + 3);
        return combine(f, TR_STEP_EITHER, n->type, yes, range_of_arm(f, n, false, depth + 3));
    }
    if (!kinds[n->op] || tr_is_float(n->in[0]->type)) return anything(f, n->type);
    range left = n->op == TR_NEG ? constant(f, 0) : range_of(f, n->in[0], depth);
    return combine(f, kinds[n->op], n->type, left, range_of(f, n->in[n->count - 1], depth));
}

static range unguarded_range(finder *f, const tr_node *n, int depth) {
    switch (n->kind) {
    case TR_CONST: return constant(f, (int64_t)n->bits);
    case TR_PARAM: return from_slot(f, n->param.slot);
    case TR_EXTENT: return from_slot(f, n->access.buffer->slot + 1 + n->access.axis);
    case TR_OP: return range_of_op(f, n, depth);
    case TR_FOR: {
        range begin = range_of(f, n->in[0], depth);
        return combine(f, TR_STEP_LOOP, n->type, begin, range_of(f, n->in[1], depth));
    }
    default: return anything(f, n->type);
    }
}

static range range_of(finder *f, const tr_node *n, int depth) {
    if (f->memos[n->id].epoch == f->epoch) return f->memos[n->id].range;
    if (depth >= MAX_DEPTH || f->steps.count > MAX_STEPS) return anything(f, n->type);
    range r = unguarded_range(f, n, depth + 1);
    for (int i = 0; i < f->guards.count && n->kind != TR_CONST; i++) {
        guard g = f->guards.items[i];
        if (g.value != n || g.busy) continue;
        /* Guards come in pairs, each of which mentions the other's value. */
        f->guards.items[i].busy = f->guards.items[i ^ 1].busy = true;
        range limit = range_of(f, g.limit, depth + 1);
        f->guards.items[i].busy = f->guards.items[i ^ 1].busy = false;
        if (limit.informed) r = combine(f, g.relation, n->type, r, limit);
    }
    f->memos[n->id] = (struct memo){f->epoch, r};
    return r;
}

static void add_claim(finder *f, tr_claim claim, tr_step_kind kind, range a, range b) {
    if (!a.informed || !b.informed) return;
    add_step(f, (tr_step){kind, a.step, .b = b.step}, true);
    TR_PUSH(f->ir->cx, f->found.claims, claim);
}

/* ---- The claims ---- */

static void claim_in_range(finder *f, tr_node *check) {
    range index = range_of(f, check->in[0], 0);
    const tr_node *extent = check->in[1];
    /* The intervals do not follow a cast to u64, but this one only widens an extent. */
    if (tr_is_op(extent, TR_CAST) && extent->type == TR_U64) extent = extent->in[0];
    add_claim(f, (tr_claim){TR_IN_RANGE, .node = check}, TR_CLAIM_INDEX, index,
              range_of(f, extent, 0));
}

/* Whether it follows from the launch's integers alone, so that its interval is a close one. */
static bool is_given(const tr_node *n, int *visits) {
    if (n->kind != TR_OP && n->kind != TR_FOR) return !n->block;
    bool given = --*visits > 0 && tr_is_integer(n->type);
    for (int i = 0; given && i < n->count; i++) given = is_given(n->in[i], visits);
    return given;
}

/* Goes where analysis/linear.c does. A sum that wraps fails its range check, unless a clamp or a
 * division hides that. */
static void find_hidden_sums(finder *f, const tr_node *n, bool is_hidden, int *visits) {
    bool is_sum = tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB) || tr_is_op(n, TR_NEG) ||
                  (tr_is_op(n, TR_MUL) && n->in[1]->kind == TR_CONST);
    bool hides = tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX) || tr_is_op(n, TR_SELECT) ||
                 tr_is_op(n, TR_FLOORDIV) || tr_is_op(n, TR_SHR);
    if (!(is_sum || hides || tr_is_op(n, TR_CAST)) || --*visits < 0) return;
    f->is_relied_on[n->id] |= is_sum && is_hidden && n->type == TR_I32;
    for (int i = 0; i < n->count; i++) find_hidden_sums(f, n->in[i], is_hidden || hides, visits);
}

static void find_relied_on(finder *f) {
    f->is_relied_on = TR_NEW(f->ir->cx, bool, f->ir->node_count);
    if (!f->ir->schedule && !tr_contains(&f->ir->body, TR_SCRATCH)) return;
    TR_EACH_INSIDE (n, &f->ir->body) {
        int count = n->kind == TR_FOR ? 2 : tr_is_access(n) ? n->access.buffer->rank : 0;
        for (int i = 0; i < count; i++)
            find_hidden_sums(f, n->in[i], n->kind == TR_FOR, &(int){MAX_VISITS});
    }
}

/* The interval of what may have wrapped reaches the top of its type. */
static void claim_no_wrap(finder *f, tr_node *sum) {
    if (!f->is_relied_on[sum->id] || !is_given(sum, &(int){MAX_VISITS})) return;
    range value = range_of(f, sum, 0);
    add_claim(f, (tr_claim){TR_NO_WRAP, .node = sum}, TR_CLAIM_INDEX,
              combine(f, TR_STEP_MAX, TR_I64, value, constant(f, 0)), constant(f, INT32_MAX));
}

static bool is_claimed(const finder *f, const tr_claim *claim, int since) {
    for (int i = since; i < f->found.claims.count; i++) {
        const tr_claim *c = &f->found.claims.items[i];
        if (c->buffer == claim->buffer && c->axis == claim->axis) return true;
    }
    return false;
}

/* Only a nest that uses its variables as nothing but indices can be collapsed. */
static void claim_spans(finder *f, tr_node *loop) {
    int since = f->found.claims.count;
    TR_EACH_INSIDE (n, &loop->body)
        for (int i = 0; i < n->count; i++)
            if (n->in[i] == loop && n->kind != TR_BOUNDS && !tr_is_access(n)) return;
    TR_EACH_INSIDE (n, &loop->body) {
        for (int axis = 0; tr_is_access(n) && axis < n->access.buffer->rank; axis++) {
            tr_claim claim = {TR_SPANS, loop, n->access.buffer, axis};
            if (n->in[axis] != loop || claim.buffer->rank < 2 || claim.buffer->slot < 0 ||
                is_claimed(f, &claim, since))
                continue;
            range end = range_of(f, loop->in[1], 0);
            add_claim(f, claim, TR_CLAIM_EQUAL, end, range_of(f, claim.buffer->extents[axis], 0));
        }
    }
}

static range trips_of(finder *f, const tr_node *loop) {
    range end = range_of(f, loop->in[1], 0);
    return combine(f, TR_STEP_SUB, TR_I64, end, range_of(f, loop->in[0], 0));
}

/* Sees that range(x - r, x + r) does not depend on x. It ignores wrapping, so it is only a guide. */
static range likely_trips_of(finder *f, const tr_node *loop) {
    tr_linear trips = tr_linear_difference(loop->in[1], loop->in[0]);
    if (!tr_is_known(&trips)) return trips_of(f, loop);
    range sum = constant(f, trips.constant);
    for (int i = 0; i < trips.count; i++) {
        range term = range_of(f, trips.terms[i].atom, 0);
        term = combine(f, TR_STEP_MUL, TR_I64, term, constant(f, trips.terms[i].factor));
        sum = combine(f, TR_STEP_ADD, TR_I64, sum, term);
    }
    return sum;
}

enum {
    LONG_SUM = 1024,         /* A thread adds up so many terms in the time of a few launches. */
    CACHED_ON_GPU = 1 << 15, /* Elements that a processor's own cache holds as they are. */
    GATHERS_PER_ELEMENT = 8, /* These repay the filling of a table of bits, */
    GATHERS_PER_LAUNCH = 1 << 21, /* and these the launch that does it. */
    MOST_TABULATED = 1 << 26,     /* Elements. Their table takes 8 MB. */
};

static void claim_small(finder *f, tr_node *loop) {
    range space = constant(f, 1);
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis))
        space = combine(f, TR_STEP_MUL, TR_I64, space, trips_of(f, axis));
    add_claim(f, (tr_claim){TR_SMALL, .node = loop}, TR_CLAIM_INDEX, space,
              constant(f, f->small_space));
}

/* The list of indices tells how many gathers there are, unless a branch skips some. */
static void claim_worth_table(finder *f, tr_node *load) {
    const tr_buffer *array = load->access.buffer, *list = load->in[0]->access.buffer;
    if (array->slot < 0 || list->slot < 0) return;
    for (const tr_node *n = load; tr_parent(n); n = tr_parent(n))
        if (tr_parent(n)->kind == TR_IF && !(n->kind == TR_FOR && tr_is_guarded(n))) return;
    range gathers = constant(f, 1), beyond = range_of(f, array->extents[0], 0);
    for (int axis = 0; axis < list->rank; axis++)
        gathers = combine(f, TR_STEP_MUL, TR_I64, gathers, range_of(f, list->extents[axis], 0));
    beyond = combine(f, TR_STEP_SUB, TR_I64, beyond, constant(f, CACHED_ON_GPU));
    gathers = combine(f, TR_STEP_SUB, TR_I64, gathers, constant(f, GATHERS_PER_LAUNCH));
    range most = constant(f, (int64_t)(MOST_TABULATED - CACHED_ON_GPU) * GATHERS_PER_ELEMENT);
    add_claim(f, (tr_claim){TR_WORTH_TABLE, .node = load}, TR_CLAIM_INDEX,
              combine(f, TR_STEP_MUL, TR_I64, beyond, constant(f, GATHERS_PER_ELEMENT)),
              combine(f, TR_STEP_MIN, TR_I64, gathers, most));
}

static void claim_about_product(finder *f, tr_node *nest) {
    tr_product form;
    if (!tr_find_product(f->ir->cx, nest, &form)) return;
    range terms = trips_of(f, form.terms.items[0]), side = constant(f, 0), space = constant(f, 1);
    for (int i = 0; i < form.elements.count; i++) {
        range trips = trips_of(f, form.elements.items[i]);
        space = combine(f, TR_STEP_MUL, TR_I64, space, trips);
        if (i >= form.elements.count - 2) side = combine(f, TR_STEP_MAX, TR_I64, side, trips);
        if (form.elements.count == 2 && !tr_for_gpu(f->ir))
            add_claim(f, (tr_claim){TR_SINGLE, .node = form.elements.items[i]}, TR_CLAIM_INDEX,
                      trips, constant(f, 2));
    }
    if (tr_for_gpu(f->ir) || form.terms.items[0]->loop.parallel)
        add_claim(f, (tr_claim){TR_BROAD, .node = nest}, TR_CLAIM_INDEX,
                  constant(f, BROAD_PRODUCT - 1), space);
    if (tr_for_gpu(f->ir)) return;
    add_claim(f, (tr_claim){TR_SHALLOW, .node = nest}, TR_CLAIM_INDEX, terms,
              constant(f, DEEP_PRODUCT));
    add_claim(f, (tr_claim){TR_MODEST, .node = nest}, TR_CLAIM_INDEX,
              combine(f, TR_STEP_MUL, TR_I64, terms, side), constant(f, MODEST_OPERAND));
}

/* A pipeline is cut into strips of whole rows, unless those are very long. */
static void claim_modest_rows(finder *f, tr_node *loop) {
    bool reads_scratch = false;
    TR_EACH_INSIDE (n, &loop->body)
        reads_scratch |=
            n->kind == TR_LOAD && n->access.buffer->is_scratch && !n->access.buffer->per_iteration;
    if (!reads_scratch || tr_for_gpu(f->ir)) return;
    range trips = trips_of(f, loop);
    add_claim(f, (tr_claim){TR_MODEST, .node = loop}, TR_CLAIM_INDEX, trips,
              constant(f, MODEST_ROW));
    add_claim(f, (tr_claim){TR_NARROW, .node = loop}, TR_CLAIM_INDEX, trips,
              constant(f, NARROW_ROW));
}

static const tr_node *inner_loop(const tr_node *loop) {
    return loop->body.last && loop->body.last->kind == TR_FOR ? loop->body.last : NULL;
}

/* Such nests can be merged with no test of which has ended. */
static void claim_same_ends(finder *f, const tr_node *nest) {
    const tr_node *earlier = nest->previous, *a, *b;
    while (earlier && earlier->kind != TR_FOR) earlier = earlier->previous;
    if (!earlier || !earlier->loop.parallel) return;
    for (a = earlier, b = nest; a && b; a = inner_loop(a)) b = inner_loop(b);
    if (a || b) return;
    for (a = earlier, b = nest; a; a = inner_loop(a), b = inner_loop(b)) {
        range end = range_of(f, a->in[1], 0);
        add_claim(f, (tr_claim){TR_SAME_END, (tr_node *)b, .other = a}, TR_CLAIM_EQUAL, end,
                  range_of(f, b->in[1], 0));
    }
}

static void claim_about_loop(finder *f, tr_node *loop) {
    if (tr_is_parallel(loop)) {
        claim_about_product(f, loop);
        claim_same_ends(f, loop);
    }
    if (f->small_space && tr_is_parallel(loop)) claim_small(f, loop);
    const tr_node *outer = tr_parent(loop);
    bool is_inner = outer && outer->kind == TR_FOR && outer->body.last == loop;
    bool is_outer = loop->body.last && loop->body.last->kind == TR_FOR;
    if ((is_inner || is_outer) && tr_is_int(loop->in[0], 0)) claim_spans(f, loop);
    if (is_inner && outer->loop.parallel) claim_modest_rows(f, loop);

    if (!tr_for_gpu(f->ir) && !tr_joined_loop(loop) && tr_contains_any(&loop->body, TR_REPEATS))
        add_claim(f, (tr_claim){TR_SLIM, .node = loop}, TR_CLAIM_INDEX, likely_trips_of(f, loop),
                  constant(f, TR_SLIM_TRIPS + 1));

    if (!tr_loop_around(loop) && !is_outer) return;
    range trips = likely_trips_of(f, loop);
    if (!tr_for_gpu(f->ir) && !loop->loop.parallel)
        add_claim(f, (tr_claim){TR_BRIEF, .node = loop}, TR_CLAIM_INDEX, trips,
                  constant(f, BRIEF_TRIPS));
    if (f->small_space && outer && outer->kind == TR_FOR && outer->loop.parallel &&
        !loop->loop.parallel)
        add_claim(f, (tr_claim){TR_SHALLOW, .node = loop}, TR_CLAIM_INDEX, trips,
                  constant(f, LONG_SUM));
    add_claim(f, (tr_claim){TR_SHORT, .node = loop}, TR_CLAIM_INDEX, trips,
              constant(f, SHORT_TRIPS));
}

/* Only an assertion counts as a failure here. Loads are hoisted past the others, such as division
 * by zero, so their range must not be proved from having passed one. */
static bool ends_abruptly(const finder *f, const tr_block *arm) {
    const tr_node *last = arm->last;
    if (!last || last->kind != TR_REPORT) return last && last->kind == TR_EXIT;
    return f->ir->sites.items[last->index].status == TR_ASSERTION_ERROR;
}

static void search_block(finder *f, const tr_block *block, const tr_node *condition, bool truth) {
    int guards = f->guards.count;
    if (condition) assume(f, condition, truth, 0);
    TR_EACH (n, block) {
        if (n->kind == TR_BOUNDS) claim_in_range(f, n);
        if (n->kind == TR_FOR) claim_about_loop(f, n);
        if (f->small_space && tr_test_of_gather(n)) claim_worth_table(f, n);
        claim_no_wrap(f, n);
        const tr_node *test = n->kind == TR_IF ? n->in[0] : NULL;
        if (n->body.first) search_block(f, &n->body, test, true);
        if (n->other.first) search_block(f, &n->other, test, false);
        bool few_guards = f->guards.count < 4 * MAX_DEPTH;
        if (test && few_guards && ends_abruptly(f, &n->body) != ends_abruptly(f, &n->other))
            assume(f, test, ends_abruptly(f, &n->other), 0);
    }
    drop_guards(f, guards);
}

tr_claims tr_find_claims(const tr_ir *ir, int64_t small_space) {
    finder f = {ir, small_space, .memos = TR_NEW(ir->cx, struct memo, ir->node_count), .epoch = 1};
    find_relied_on(&f);
    search_block(&f, &ir->body, NULL, true);
    f.found.proof = (tr_proof){f.steps.items, f.steps.count, f.found.claims.count};
    return f.found;
}

tr_proof tr_bound_values(const tr_ir *ir, tr_node *const *values, int count, int *steps) {
    finder f = {ir, .memos = TR_NEW(ir->cx, struct memo, ir->node_count), .epoch = 1};
    for (int i = 0; i < count; i++) {
        range r = range_of(&f, values[i], 0);
        steps[i] = r.informed ? r.step : -1;
    }
    return (tr_proof){f.steps.items, f.steps.count, 0};
}

void tr_assume_claims(tr_ir *copy, const tr_claims *claims, const uint8_t *holds) {
    for (int i = 0; i < claims->claims.count; i++) {
        const tr_claim *claim = &claims->claims.items[i];
        tr_node *n = claim->node->note;
        copy->may_wrap |= claim->kind == TR_NO_WRAP && !holds[i];
        if (!holds[i] || claim->kind == TR_NO_WRAP) continue;
        if (claim->kind == TR_IN_RANGE) {
            tr_unlink(n);
        } else if (claim->kind == TR_SMALL) {
            for (; n; n = tr_joined_loop(n)) n->loop.is_small = true;
        } else if (claim->kind == TR_MODEST) {
            n->loop.is_modest = true;
        } else if (claim->kind == TR_SHALLOW) {
            n->loop.is_shallow = true;
        } else if (claim->kind == TR_WORTH_TABLE) {
            n->access.worth_table = true;
        } else if (claim->kind == TR_BROAD) {
            n->loop.is_broad = true;
        } else if (claim->kind == TR_NARROW) {
            n->loop.is_narrow = true;
        } else if (claim->kind == TR_SAME_END) {
            tr_node *other = claim->other->note;
            if (!other->loop.same_end) other->loop.same_end = i + 1;
            n->loop.same_end = other->loop.same_end;
        } else if (claim->kind == TR_SLIM) {
            n->loop.is_slim = true;
        } else if (claim->kind == TR_SINGLE) {
            n->loop.is_single = true;
        } else if (claim->kind == TR_BRIEF) {
            n->loop.is_brief = true;
        } else if (claim->kind == TR_SHORT) {
            n->loop.is_short = true;
        } else {
            if (!n->loop.spans) n->loop.spans = TR_NEW(copy->cx, uint16_t, TR_MAX_ARRAYS);
            n->loop.spans[claim->buffer->index] |= 1U << claim->axis;
        }
    }
}
