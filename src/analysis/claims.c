#include "analysis/claims.h"

#include "analysis/dependence.h"
#include "analysis/gathers.h"
#include "analysis/intervals.h"
#include "analysis/linear.h"
#include "analysis/meetings.h"
#include "analysis/products.h"
#include "analysis/thresholds.h"
#include "base/limits.h"

enum { MAX_VISITS = 200 };

typedef struct {
    const tr_ir *ir;
    int64_t small_space;
    tr_prover *p;
    tr_claims found;
    bool *is_relied_on; /* By id: a schedule may take it not to wrap. */
} finder;

static void add_claim(finder *f, tr_claim claim, tr_proof_op_kind kind, tr_range a, tr_range b) {
    if (!a.informed || !b.informed) return;
    tr_add_proof_op(f->p, (tr_proof_op){kind, a.step, .b = b.step}, true);
    TR_PUSH(f->ir->cx, f->found.claims, claim);
}

/* ---- The claims ---- */

static void claim_in_range(finder *f, tr_node *check) {
    tr_range index = tr_range_of(f->p, check->in[0]);
    const tr_node *extent = check->in[1];
    /* The intervals do not follow a cast to u64, but this one only widens an extent. */
    if (tr_is_op(extent, TR_CAST) && extent->type == TR_U64) extent = extent->in[0];
    add_claim(f, (tr_claim){TR_IN_RANGE, .node = check}, TR_CLAIM_INDEX, index,
              tr_range_of(f->p, extent));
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
    tr_range value = tr_range_of(f->p, sum);
    add_claim(f, (tr_claim){TR_NO_WRAP, .node = sum}, TR_CLAIM_INDEX,
              tr_combine_ranges(f->p, TR_PROOF_MAX, TR_I64, value, tr_just_number(f->p, 0)),
              tr_just_number(f->p, INT32_MAX));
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
            tr_range end = tr_range_of(f->p, loop->in[1]);
            add_claim(f, claim, TR_CLAIM_EQUAL, end,
                      tr_range_of(f->p, claim.buffer->extents[axis]));
        }
    }
}

static tr_range trips_of(finder *f, const tr_node *loop) {
    tr_range end = tr_range_of(f->p, loop->in[1]);
    return tr_combine_ranges(f->p, TR_PROOF_SUB, TR_I64, end, tr_range_of(f->p, loop->in[0]));
}

static tr_range range_of_sum(finder *f, const tr_linear *x) {
    tr_range sum = tr_just_number(f->p, x->constant);
    for (int i = 0; i < x->count; i++) {
        tr_range term = tr_range_of(f->p, x->terms[i].atom);
        term = tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, term,
                                 tr_just_number(f->p, x->terms[i].factor));
        sum = tr_combine_ranges(f->p, TR_PROOF_ADD, TR_I64, sum, term);
    }
    return sum;
}

/* Sees that range(x - r, x + r) does not depend on x. It ignores wrapping, so it is only a guide. */
static tr_range likely_trips_of(finder *f, const tr_node *loop) {
    tr_linear trips = tr_linear_difference(loop->in[1], loop->in[0]);
    return tr_is_known(&trips) ? range_of_sum(f, &trips) : trips_of(f, loop);
}

/* It is positive if the condition fails. */
static tr_range margin_of(finder *f, const tr_condition *condition) {
    tr_range sum = range_of_sum(f, &condition->sum);
    if (condition->relation == TR_IS_ZERO)
        return tr_combine_ranges(f->p, TR_PROOF_ABS, TR_I64, sum, sum);
    tr_range number = tr_just_number(f->p, condition->modulus);
    return condition->relation == TR_IS_MULTIPLE
               ? tr_combine_ranges(f->p, TR_PROOF_MOD, TR_I64, sum, number)
               : tr_combine_ranges(f->p, TR_PROOF_SUB, TR_I64, number, sum);
}

/* In each case in which the iterations meet, some condition must fail. */
static void claim_apart(finder *f, tr_node *axis) {
    const tr_meeting *meeting = axis->loop.meeting;
    tr_range zero = tr_just_number(f->p, 0), least = tr_just_number(f->p, 1);
    for (int i = 0; i < meeting->cases.count; i++) {
        const tr_case *conditions = &meeting->cases.items[i];
        tr_range most = zero;
        for (int k = 0; k < conditions->count; k++)
            most = tr_combine_ranges(f->p, TR_PROOF_MAX, TR_I64, most,
                                     margin_of(f, &conditions->items[k]));
        least = tr_combine_ranges(f->p, TR_PROOF_MIN, TR_I64, least, most);
    }
    add_claim(f, (tr_claim){TR_APART, .node = axis}, TR_CLAIM_INDEX, zero, least);
}

static void claim_small(finder *f, tr_node *loop) {
    tr_range space = tr_just_number(f->p, 1);
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis))
        space = tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, space, trips_of(f, axis));
    add_claim(f, (tr_claim){TR_SMALL, .node = loop}, TR_CLAIM_INDEX, space,
              tr_just_number(f->p, f->small_space));
}

/* The list of indices tells how many gathers there are, unless a branch skips some. */
static void claim_worth_table(finder *f, tr_node *load) {
    const tr_buffer *array = load->access.buffer, *list = load->in[0]->access.buffer;
    if (array->slot < 0 || list->slot < 0) return;
    for (const tr_node *n = load; tr_parent(n); n = tr_parent(n))
        if (tr_parent(n)->kind == TR_IF && !(n->kind == TR_FOR && tr_is_guarded(n))) return;
    tr_range gathers = tr_just_number(f->p, 1), beyond = tr_range_of(f->p, array->extents[0]);
    for (int axis = 0; axis < list->rank; axis++)
        gathers = tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, gathers,
                                    tr_range_of(f->p, list->extents[axis]));
    beyond =
        tr_combine_ranges(f->p, TR_PROOF_SUB, TR_I64, beyond, tr_just_number(f->p, CACHED_ON_GPU));
    gathers = tr_combine_ranges(f->p, TR_PROOF_SUB, TR_I64, gathers,
                                tr_just_number(f->p, GATHERS_PER_LAUNCH));
    tr_range most =
        tr_just_number(f->p, (int64_t)(MOST_TABULATED - CACHED_ON_GPU) * GATHERS_PER_ELEMENT);
    add_claim(f, (tr_claim){TR_WORTH_TABLE, .node = load}, TR_CLAIM_INDEX,
              tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, beyond,
                                tr_just_number(f->p, GATHERS_PER_ELEMENT)),
              tr_combine_ranges(f->p, TR_PROOF_MIN, TR_I64, gathers, most));
}

static void claim_about_product(finder *f, tr_node *nest) {
    tr_product form;
    if (!tr_find_product(f->ir->cx, nest, &form)) return;
    tr_range terms = trips_of(f, form.terms.items[0]), side = tr_just_number(f->p, 0),
             space = tr_just_number(f->p, 1);
    for (int i = 0; i < form.elements.count; i++) {
        tr_range trips = trips_of(f, form.elements.items[i]);
        space = tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, space, trips);
        if (i >= form.elements.count - 2)
            side = tr_combine_ranges(f->p, TR_PROOF_MAX, TR_I64, side, trips);
        if (form.elements.count == 2 && !tr_for_gpu(f->ir))
            add_claim(f, (tr_claim){TR_SINGLE, .node = form.elements.items[i]}, TR_CLAIM_INDEX,
                      trips, tr_just_number(f->p, 2));
    }
    if (tr_for_gpu(f->ir) || form.terms.items[0]->loop.parallel)
        add_claim(f, (tr_claim){TR_BROAD, .node = nest}, TR_CLAIM_INDEX,
                  tr_just_number(f->p, BROAD_PRODUCT - 1), space);
    if (tr_for_gpu(f->ir)) return;
    add_claim(f, (tr_claim){TR_SHALLOW, .node = nest}, TR_CLAIM_INDEX, terms,
              tr_just_number(f->p, DEEP_PRODUCT));
    add_claim(f, (tr_claim){TR_MODEST, .node = nest}, TR_CLAIM_INDEX,
              tr_combine_ranges(f->p, TR_PROOF_MUL, TR_I64, terms, side),
              tr_just_number(f->p, MODEST_OPERAND));
}

/* A pipeline is cut into strips of whole rows, unless those are very long. */
static void claim_modest_rows(finder *f, tr_node *loop) {
    bool reads_scratch = false;
    TR_EACH_INSIDE (n, &loop->body)
        reads_scratch |=
            n->kind == TR_LOAD && n->access.buffer->is_scratch && !n->access.buffer->per_iteration;
    if (!reads_scratch || tr_for_gpu(f->ir)) return;
    tr_range trips = trips_of(f, loop);
    add_claim(f, (tr_claim){TR_MODEST, .node = loop}, TR_CLAIM_INDEX, trips,
              tr_just_number(f->p, MODEST_ROW));
    add_claim(f, (tr_claim){TR_NARROW, .node = loop}, TR_CLAIM_INDEX, trips,
              tr_just_number(f->p, NARROW_ROW));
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
        tr_range end = tr_range_of(f->p, a->in[1]);
        add_claim(f, (tr_claim){TR_SAME_END, (tr_node *)b, .other = a}, TR_CLAIM_EQUAL, end,
                  tr_range_of(f->p, b->in[1]));
    }
}

static void claim_about_loop(finder *f, tr_node *loop) {
    if (loop->loop.meeting) claim_apart(f, loop);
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
                  tr_just_number(f->p, TR_SLIM_TRIPS + 1));

    if (!tr_loop_around(loop) && !is_outer) return;
    tr_range trips = likely_trips_of(f, loop);
    if (!tr_for_gpu(f->ir) && !loop->loop.parallel)
        add_claim(f, (tr_claim){TR_BRIEF, .node = loop}, TR_CLAIM_INDEX, trips,
                  tr_just_number(f->p, BRIEF_LIMIT));
    if (f->small_space && outer && outer->kind == TR_FOR && outer->loop.parallel &&
        !loop->loop.parallel)
        add_claim(f, (tr_claim){TR_SHALLOW, .node = loop}, TR_CLAIM_INDEX, trips,
                  tr_just_number(f->p, LONG_SUM));
    add_claim(f, (tr_claim){TR_SHORT, .node = loop}, TR_CLAIM_INDEX, trips,
              tr_just_number(f->p, SHORT_LIMIT));
}

/* Only an assertion counts as a failure here. Loads are hoisted past the others, such as division
 * by zero, so their range must not be proved from having passed one. */
static bool ends_abruptly(const finder *f, const tr_block *arm) {
    const tr_node *last = arm->last;
    return last && (last->kind == TR_EXIT || tr_fails_assertion(f->ir, last));
}

static void search_block(finder *f, const tr_block *block, const tr_node *condition, bool truth) {
    int guards = f->p->guards.count;
    if (condition) tr_assume(f->p, condition, truth);
    TR_EACH (n, block) {
        if (n->kind == TR_BOUNDS) claim_in_range(f, n);
        if (n->kind == TR_FOR) claim_about_loop(f, n);
        if (f->small_space && tr_test_of_gather(n)) claim_worth_table(f, n);
        claim_no_wrap(f, n);
        const tr_node *test = n->kind == TR_IF ? n->in[0] : NULL;
        if (n->body.first) search_block(f, &n->body, test, true);
        if (n->other.first) search_block(f, &n->other, test, false);
        bool few_guards = f->p->guards.count < 4 * TR_MAX_PROOF_DEPTH;
        if (test && few_guards && ends_abruptly(f, &n->body) != ends_abruptly(f, &n->other))
            tr_assume(f->p, test, ends_abruptly(f, &n->other));
    }
    tr_drop_guards(f->p, guards);
}

tr_claims tr_find_claims(const tr_ir *ir, int64_t small_space) {
    finder f = {ir, small_space, tr_new_prover(ir)};
    find_relied_on(&f);
    search_block(&f, &ir->body, NULL, true);
    f.found.proof = (tr_proof){f.p->steps.items, f.p->steps.count, f.found.claims.count};
    for (int i = 0; i < f.p->slots.count; i++) TR_PUSH(ir->cx, f.found.slots, f.p->slots.items[i]);
    return f.found;
}

void tr_assume_claims(tr_ir *copy, const tr_claims *claims, const uint8_t *holds) {
    for (int i = 0; i < claims->claims.count; i++) {
        const tr_claim *claim = &claims->claims.items[i];
        tr_node *n = claim->node->note;
        copy->may_wrap |= claim->kind == TR_NO_WRAP && !holds[i];
        if (!holds[i] || claim->kind == TR_NO_WRAP) continue;
        if (claim->kind == TR_IN_RANGE) {
            tr_unlink(n);
        } else if (claim->kind == TR_APART) {
            n->loop.meeting = NULL;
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
