/* Bounds-check elimination, and the other proofs that a launch makes by interval analysis. */
#include "analysis/claims.h"

#include "analysis/meetings.h"
#include "base/limits.h"
#include "ir/build.h"

enum { MAX_VISITS = 200 };

void tr_add_claim(tr_finder *f, tr_claim claim, tr_proof_op_kind kind, tr_range a, tr_range b) {
    if (!a.informed || !b.informed) return;
    tr_add_proof_op(f->p, (tr_proof_op){kind, a.op, .b = b.op}, true);
    TR_PUSH(f->ir->cx, f->found.claims, claim);
}

static void claim_in_range(tr_finder *f, tr_node *check) {
    tr_range index = tr_range_of(f->p, check->in[0]);
    const tr_node *extent = check->in[1];
    /* The intervals do not follow a cast to u64, but this one only widens an extent. */
    if (tr_is_op(extent, TR_CAST) && extent->type == TR_U64) extent = extent->in[0];
    tr_add_claim(f, (tr_claim){TR_IN_RANGE, .node = check}, TR_CLAIM_INDEX, index,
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
static void find_hidden_sums(tr_finder *f, const tr_node *n, bool is_hidden, int *visits) {
    bool is_sum = tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB) || tr_is_op(n, TR_NEG) ||
                  (tr_is_op(n, TR_MUL) && n->in[1]->kind == TR_CONST);
    bool hides = tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX) || tr_is_op(n, TR_SELECT) ||
                 tr_is_op(n, TR_FLOORDIV) || tr_is_op(n, TR_SHR);
    if (!(is_sum || hides || tr_is_op(n, TR_CAST)) || --*visits < 0) return;
    f->is_relied_on[n->id] |= is_sum && is_hidden && n->type == TR_I32;
    for (int i = 0; i < n->count; i++) find_hidden_sums(f, n->in[i], is_hidden || hides, visits);
}

static void find_relied_on(tr_finder *f) {
    f->is_relied_on = TR_NEW(f->ir->cx, bool, f->ir->node_count);
    if (!f->ir->schedule && !tr_contains(&f->ir->body, TR_SCRATCH)) return;
    TR_EACH_INSIDE (n, &f->ir->body) {
        int count = n->kind == TR_FOR ? 2 : tr_is_access(n) ? n->access.buffer->rank : 0;
        for (int i = 0; i < count; i++)
            find_hidden_sums(f, n->in[i], n->kind == TR_FOR, &(int){MAX_VISITS});
    }
}

/* The interval of what may have wrapped reaches the top of its type. */
static void claim_no_wrap(tr_finder *f, tr_node *sum) {
    if (!f->is_relied_on[sum->id] || !is_given(sum, &(int){MAX_VISITS})) return;
    tr_range value = tr_range_of(f->p, sum);
    tr_add_claim(f, (tr_claim){TR_NO_WRAP, .node = sum}, TR_CLAIM_INDEX,
                 tr_apply(f, TR_PROOF_MAX, value, tr_exactly(f, 0)), tr_exactly(f, INT32_MAX));
}

static bool is_claimed(const tr_finder *f, const tr_claim *claim, int since) {
    for (int i = since; i < f->found.claims.count; i++) {
        const tr_claim *c = &f->found.claims.items[i];
        if (c->buffer == claim->buffer && c->axis == claim->axis) return true;
    }
    return false;
}

/* Only a nest that uses its variables as nothing but indices can be collapsed. */
static void claim_spans(tr_finder *f, tr_node *loop) {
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
            tr_add_claim(f, claim, TR_CLAIM_EQUAL, end,
                         tr_range_of(f->p, claim.buffer->extents[axis]));
        }
    }
}

tr_range tr_range_of_sum(tr_finder *f, const tr_linear *x) {
    tr_range sum = tr_exactly(f, x->constant);
    for (int i = 0; i < x->count; i++) {
        tr_range term = tr_range_of(f->p, x->terms[i].atom);
        term = tr_apply(f, TR_PROOF_MUL, term, tr_exactly(f, x->terms[i].factor));
        sum = tr_apply(f, TR_PROOF_ADD, sum, term);
    }
    return sum;
}

/* It is positive if the condition fails. */
static tr_range margin_of(tr_finder *f, const tr_condition *condition) {
    tr_range sum = tr_range_of_sum(f, &condition->sum);
    if (condition->relation == TR_IS_ZERO) return tr_apply(f, TR_PROOF_ABS, sum, sum);
    tr_range number = tr_exactly(f, condition->modulus);
    return condition->relation == TR_IS_MULTIPLE ? tr_apply(f, TR_PROOF_MOD, sum, number)
                                                 : tr_apply(f, TR_PROOF_SUB, number, sum);
}

/* In each case in which the iterations meet, some condition must fail. */
static void claim_apart(tr_finder *f, tr_node *axis) {
    const tr_meeting *meeting = axis->loop.meeting;
    tr_range zero = tr_exactly(f, 0), least = tr_exactly(f, 1);
    for (int i = 0; i < meeting->cases.count; i++) {
        const tr_case *conditions = &meeting->cases.items[i];
        tr_range most = zero;
        for (int k = 0; k < conditions->count; k++)
            most = tr_apply(f, TR_PROOF_MAX, most, margin_of(f, &conditions->items[k]));
        least = tr_apply(f, TR_PROOF_MIN, least, most);
    }
    tr_add_claim(f, (tr_claim){TR_APART, .node = axis}, TR_CLAIM_INDEX, zero, least);
}

/* Such nests can be merged with no test of which has ended. */
static void claim_same_ends(tr_finder *f, const tr_node *nest) {
    const tr_node *earlier = nest->previous, *a, *b;
    while (earlier && earlier->kind != TR_FOR) earlier = earlier->previous;
    if (!earlier || !earlier->loop.parallel) return;
    for (a = earlier, b = nest; a && b; a = tr_last_loop_in(a)) b = tr_last_loop_in(b);
    if (a || b) return;
    for (a = earlier, b = nest; a; a = tr_last_loop_in(a), b = tr_last_loop_in(b)) {
        tr_range end = tr_range_of(f->p, a->in[1]);
        tr_add_claim(f, (tr_claim){TR_SAME_END, (tr_node *)b, .other = a}, TR_CLAIM_EQUAL, end,
                     tr_range_of(f->p, b->in[1]));
    }
}

static void claim_about_loop(tr_finder *f, tr_node *loop) {
    if (loop->loop.meeting) claim_apart(f, loop);
    if (tr_is_parallel(loop)) claim_same_ends(f, loop);
    const tr_node *outer = tr_parent(loop);
    bool is_inner = outer && outer->kind == TR_FOR && outer->body.last == loop;
    if ((is_inner || tr_last_loop_in(loop)) && tr_is_int(loop->in[0], 0)) claim_spans(f, loop);
}

/* Only an assertion counts as a failure here. Loads are hoisted past the others, such as division
 * by zero, so their range must not be proved from having passed one. */
static bool ends_abruptly(const tr_finder *f, const tr_block *arm) {
    const tr_node *last = arm->last;
    return last && (last->kind == TR_EXIT || tr_fails_assertion(f->ir, last));
}

static void search_block(tr_finder *f, const tr_block *block, const tr_node *condition,
                         bool truth) {
    int guards = f->p->guards.count;
    if (condition) tr_assume(f->p, condition, truth);
    TR_EACH (n, block) {
        if (n->kind == TR_BOUNDS) claim_in_range(f, n);
        if (n->kind == TR_FOR) claim_about_loop(f, n);
        tr_claim_sizes(f, n);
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

tr_claims tr_find_claims(const tr_ir *ir, int small_space) {
    tr_finder f = {ir, small_space, tr_new_prover(ir)};
    find_relied_on(&f);
    search_block(&f, &ir->body, NULL, true);
    f.found.proof = (tr_proof){f.p->ops.items, f.p->ops.count, f.found.claims.count};
    for (int i = 0; i < f.p->slots.count; i++) TR_PUSH(ir->cx, f.found.slots, f.p->slots.items[i]);
    return f.found;
}

static void assume(tr_ir *ir, const tr_claim *claim, int number) {
    tr_node *n = claim->node->note;
    switch (claim->kind) {
    case TR_IN_RANGE: tr_unlink(n); break;
    case TR_NO_WRAP: break;
    case TR_APART: n->loop.meeting = NULL; break;
    case TR_SPANS:
        if (!n->loop.spans) n->loop.spans = TR_NEW(ir->cx, uint16_t, TR_SPANNED_ARRAYS);
        if (claim->buffer->index < TR_SPANNED_ARRAYS)
            n->loop.spans[claim->buffer->index] |= 1U << claim->axis;
        break;
    case TR_SAME_END: {
        tr_node *other = claim->other->note;
        if (!other->loop.same_end) other->loop.same_end = number;
        n->loop.same_end = other->loop.same_end;
        break;
    }
    case TR_BELOW:
        if (!tr_is_below(n, claim->measure, claim->limit))
            n->loop.size.below[claim->measure] = claim->limit;
        while (claim->measure == TR_SPACE && (n = tr_joined_loop(n)))
            n->loop.size.below[TR_SPACE] = claim->limit;
        break;
    case TR_MANY_RESULTS: n->loop.size.least_results = claim->limit; break;
    case TR_CROWDED: n->access.crowded = true; break;
    case TR_WORTH_TABLE: n->access.worth_table = true; break;
    }
}

tr_ir *tr_clone_assuming(tr_ctx *cx, const tr_ir *ir, const tr_claims *all, const uint8_t *holds) {
    tr_ir *copy = tr_clone_ir(cx, ir);
    for (int i = 0; i < all->claims.count; i++) {
        if (holds[i]) assume(copy, &all->claims.items[i], i + 1);
        copy->may_wrap |= all->claims.items[i].kind == TR_NO_WRAP && !holds[i];
    }
    return copy;
}
