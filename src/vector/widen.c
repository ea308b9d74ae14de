/* Widening and predication: the body of a loop, for several iterations in lockstep.
 * A branch on a varying condition runs both arms under masks. A block that lanes leave at different
 * times keeps the mask of those still in it. */
#include "vector/vectorise.h"

tr_bundle *tr_bundle_of(const tr_node *n) { return ((tr_variation *)n->note)->emitted; }

tr_node *tr_scalar_of(const tr_vectoriser *v, tr_node *n) {
    return tr_within(n, v->loop) ? tr_bundle_of(n)->scalar : n;
}

tr_node *tr_vector_of(const tr_vectoriser *v, tr_builder *b, tr_node *n, int part) {
    if (tr_variation_in(v, n)->shape != TR_UNIFORM) return tr_bundle_of(n)->parts[part];
    return tr_splat(b, tr_scalar_of(v, n), v->lanes);
}

tr_node *tr_any_lane(tr_builder *b, tr_node *mask) {
    if (tr_is_int(mask, 0) || tr_is_int(mask, 1)) return mask->in[0];
    return tr_with_number(b, TR_NE, tr_lane_bits(b, mask), 0);
}

static tr_node *any_part(const tr_vectoriser *v, tr_builder *b, const tr_bundle *mask) {
    tr_node *all = mask->parts[0];
    for (int p = 1; p < v->parts; p++) all = tr_binary(b, TR_OR, all, mask->parts[p]);
    return tr_any_lane(b, all);
}

static void leave_if_none(const tr_vectoriser *v, tr_region *r) {
    tr_exit_if(&r->b, tr_unary(&r->b, TR_NOT, any_part(v, &r->b, &r->mask)), r->give_up);
}

/* ---- Values and variables ---- */

/* The first choice is one instruction on x86. The test for NaN need not wait for it, as it would if
 * LLVM chose which operand to test. */
static tr_node *running_extreme(const tr_vectoriser *v, tr_builder *b, const tr_node *n,
                                tr_node *const *in) {
    bool left_runs = tr_variation_in(v, n->in[0])->running != NULL;
    tr_node *best = in[!left_runs], *term = in[left_runs];
    tr_node *stays = tr_binary(b, n->op == TR_MIN ? TR_LT : TR_GT, best, term);
    return tr_select(b, tr_binary(b, TR_EQ, term, term), tr_select(b, stays, best, term), best);
}

/* Which lane of a sum a term goes to does not matter, if nothing chooses among the lanes. */
static bool can_add_in_pairs(const tr_vectoriser *v, const tr_region *r, const tr_node *n) {
    if (!tr_is_op(n, TR_ADD) || !tr_variation_in(v, n)->running ||
        !tr_is_narrow_product(n->in[1]) || v->fresh || !tr_is_int(r->mask.parts[0], 1) ||
        v->lanes * 32 <= v->machine->vector_bits)
        return false;
    TR_EACH_INSIDE (other, &v->loop->body)
        if (tr_is_op(other, TR_SELECT) && tr_variation_in(v, other)->running) return false;
    return true;
}

/* The sums of neighbouring lanes, and then zeros. LLVM folds the products before into this. */
static tr_node *added_in_pairs(tr_builder *b, tr_node *terms) {
    tr_node *sums = tr_combine_pairs(b, TR_ADD, terms);
    tr_node *whole = TR_ADD_NODE(b, TR_CONCAT, sums->type, sums, tr_number(b, sums, 0));
    whole->lanes = 2 * sums->lanes;
    return whole;
}

static void widen_op(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    tr_bundle *out = tr_bundle_of(n);
    tr_shape shape = tr_variation_in(v, n)->shape;
    tr_node *in[3] = {0};
    for (int i = 0; shape != TR_VARYING && i < n->count; i++) in[i] = tr_scalar_of(v, n->in[i]);
    if (shape != TR_VARYING) out->scalar = tr_operate(&r->b, n->op, n->type, in);
    if (shape == TR_UNIFORM) return;
    bool extreme = (n->op == TR_MIN || n->op == TR_MAX) && tr_is_float(n->type);
    TR_EACH_PART(p, v) {
        for (int i = 0; i < n->count; i++) {
            in[i] = tr_vector_of(v, &r->b, n->in[i], p);
            /* What an idle lane holds could send a library function down its slow path. */
            if (tr_calls_library(n->op))
                in[i] = tr_select(&r->b, r->mask.parts[p], in[i], tr_number(&r->b, in[i], 0.5));
        }
        if (can_add_in_pairs(v, r, n)) in[1] = added_in_pairs(&r->b, in[1]);
        out->parts[p] = extreme && tr_variation_in(v, n)->running
                            ? running_extreme(v, &r->b, n, in)
                            : tr_operate(&r->b, n->op, n->type, in);
    }
}

/* In a scalar loop, a REDUCE asks for the result over all the lanes that are on. */
static void widen_reduction(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    tr_node *identity = tr_const(v->ir, n->type, tr_identity(tr_op_reducer(n->op), n->type));
    tr_node *all = NULL;
    TR_EACH_PART(p, v) {
        tr_node *terms = tr_select(&r->b, r->mask.parts[p], tr_vector_of(v, &r->b, n->in[0], p),
                                   tr_splat(&r->b, identity, v->lanes));
        all = all ? tr_binary(&r->b, n->op, all, terms) : terms;
    }
    tr_bundle_of(n)->scalar = tr_reduce_lanes(&r->b, n->op, all);
}

static void widen_declaration(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    tr_bundle *out = tr_bundle_of(n);
    if (tr_variation_in(v, n)->shape == TR_UNIFORM) {
        out->scalar = tr_declare(&r->b, n->var.name, n->type);
        return;
    }
    TR_EACH_PART(p, v) {
        out->parts[p] = tr_declare(&r->b, n->var.name, n->type);
        out->parts[p]->lanes = v->lanes;
    }
}

static void widen_get(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    tr_bundle *out = tr_bundle_of(n);
    if (tr_variation_in(v, n)->shape == TR_UNIFORM)
        out->scalar = tr_get(&r->b, tr_scalar_of(v, n->target));
    else
        TR_EACH_PART(p, v) out->parts[p] = tr_get(&r->b, tr_bundle_of(n->target)->parts[p]);
}

static void widen_set(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    const tr_bundle *var = tr_bundle_of(n->target);
    if (!var->parts[0]) {
        tr_set(&r->b, var->scalar, tr_scalar_of(v, n->in[0]));
        return;
    }
    TR_EACH_PART(p, v) {
        tr_node *value = tr_vector_of(v, &r->b, n->in[0], p);
        tr_node *mask = r->mask.parts[p];
        if (v->fresh && !tr_within(n->target, v->loop))
            mask = tr_binary(&r->b, TR_AND, mask, v->fresh->parts[p]);
        if (tr_variation_in(v, n)->masked)
            value = tr_select(&r->b, mask, value, tr_get(&r->b, var->parts[p]));
        tr_set(&r->b, var->parts[p], value);
    }
}

/* ---- Control ---- */

/* The parts of a divergent BLOCK's bundle are variables: the lanes that have not left it. */
static void drop_departed_lanes(const tr_vectoriser *v, tr_region *r) {
    TR_EACH_PART(p, v) {
        tr_node *live = tr_get(&r->b, tr_bundle_of(r->within)->parts[p]);
        r->mask.parts[p] =
            r->mask_is_live ? live : tr_binary(&r->b, TR_AND, r->mask.parts[p], live);
    }
}

/* Whether some lanes may leave `outer` for a block around it. */
static bool loses_lanes(const tr_vectoriser *v, const tr_node *outer) {
    for (int arm = 0; arm < 2; arm++)
        TR_EACH_INSIDE (n, arm ? &outer->other : &outer->body)
            if (n->kind == TR_EXIT && tr_variation_in(v, n->target)->divergent &&
                !tr_within(n->target, outer))
                return true;
    return false;
}

static void widen_exit(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    if (!tr_variation_in(v, n->target)->divergent) {
        tr_exit(&r->b, tr_bundle_of(n->target)->scalar);
        return;
    }
    for (const tr_node *left = n; left != n->target;) {
        left = tr_parent(left);
        if (left->kind != TR_BLOCK) continue;
        TR_EACH_PART(p, v) {
            tr_node *live = tr_bundle_of(left)->parts[p];
            tr_node *staying = tr_unary(&r->b, TR_NOT, r->mask.parts[p]);
            tr_set(&r->b, live, tr_binary(&r->b, TR_AND, tr_get(&r->b, live), staying));
        }
    }
}

static tr_region inside(const tr_region *r, tr_builder b) {
    tr_region inner = *r;
    inner.b = b;
    return inner;
}

/* A region with a mask of its own, which can run out before the one around it does. */
static tr_region narrower(const tr_region *r, tr_builder b, const tr_bundle *mask) {
    tr_region inner = inside(r, tr_open(&b, TR_BLOCK));
    inner.mask = *mask;
    inner.give_up = inner.b.block->owner;
    inner.mask_is_live = false;
    return inner;
}

/* Such an access may go without its mask, and the index need not be in range if no lane is on. */
static bool has_common_local_index(const tr_vectoriser *v, const tr_node *n) {
    return tr_is_per_lane(&v->lockstep, n) && tr_pattern_in(v, n) == TR_CONSECUTIVE &&
           n->in[0]->kind != TR_CONST;
}

static bool needs_a_lane(const tr_vectoriser *v, const tr_block *arm) {
    if (tr_vector_cost(v, arm) > CHEAP_ARM) return true;
    TR_EACH_INSIDE (n, arm) {
        bool is_scalar_effect = n->kind == TR_BOUNDS
                                    ? tr_variation_in(v, n)->shape == TR_UNIFORM
                                    : tr_is_access(n) && (tr_pattern_in(v, n) == TR_ONE_PLACE ||
                                                          has_common_local_index(v, n));
        bool is_call = n->kind == TR_OP && tr_calls_library(n->op);
        if (is_scalar_effect || is_call || tr_has(n, TR_REPEATS)) return true;
    }
    return false;
}

static void widen_arm(const tr_vectoriser *v, tr_region *r, const tr_node *branch, bool truth) {
    const tr_block *arm = truth ? &branch->body : &branch->other;
    if (!arm->first) return;
    tr_bundle mask = {0};
    TR_EACH_PART(p, v) {
        tr_node *condition = tr_vector_of(v, &r->b, branch->in[0], p);
        if (!truth) condition = tr_unary(&r->b, TR_NOT, condition);
        mask.parts[p] = tr_binary(&r->b, TR_AND, r->mask.parts[p], condition);
    }
    tr_builder b = r->b;
    if (branch->is_rare || needs_a_lane(v, arm)) {
        b = tr_open_if(&r->b, any_part(v, &r->b, &mask));
        b.block->owner->is_rare = branch->is_rare;
    }
    tr_widen_block(v, narrower(r, b, &mask), arm);
}

static void widen_if(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    if (tr_variation_in(v, n)->divergent) {
        widen_arm(v, r, n, true);
        widen_arm(v, r, n, false);
        return;
    }
    tr_builder then = tr_open_if(&r->b, tr_scalar_of(v, n->in[0]));
    then.block->owner->is_rare = n->is_rare;
    tr_widen_block(v, inside(r, then), &n->body);
    tr_widen_block(v, inside(r, tr_open_else(&then)), &n->other);
}

static void widen_labelled_block(const tr_vectoriser *v, tr_region *r, const tr_node *n) {
    tr_bundle *out = tr_bundle_of(n);
    tr_region inner = inside(r, tr_open(&r->b, TR_BLOCK));
    out->scalar = inner.b.block->owner;
    if (tr_variation_in(v, n)->divergent) {
        TR_EACH_PART(p, v) out->parts[p] = tr_variable(&inner.b, "live", r->mask.parts[p]);
        inner.give_up = out->scalar;
        inner.within = n;
        inner.mask_is_live = true;
    }
    tr_widen_block(v, inner, &n->body);
}

static void set_index(const tr_vectoriser *v, tr_builder *b, tr_node *loop, tr_node *offset) {
    tr_bundle *index = tr_bundle_of(loop);
    tr_shape shape = tr_variation_in(v, loop)->shape;
    if (shape != TR_VARYING)
        index->scalar = tr_binary(b, TR_ADD, tr_scalar_of(v, loop->in[0]), offset);
    if (shape == TR_UNIFORM) return;
    TR_EACH_PART(p, v)
    index->parts[p] =
        tr_binary(b, TR_ADD, tr_vector_of(v, b, loop->in[0], p), tr_splat(b, offset, v->lanes));
}

/* Each lane has its own bounds, so count the turns until the last lane is done. */
static void widen_divergent_for(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    tr_bundle trips = {0};
    TR_EACH_PART(p, v) {
        tr_node *begin = tr_vector_of(v, &r->b, n->in[0], p);
        trips.parts[p] = tr_trip_count(&r->b, begin, tr_vector_of(v, &r->b, n->in[1], p));
    }
    tr_node *counter = tr_variable(&r->b, "turn", tr_const(v->ir, trips.parts[0]->type, 0));
    tr_region turn = narrower(r, r->b, &r->mask);
    turn.b = tr_open(&turn.b, TR_LOOP);
    if (loses_lanes(v, n)) drop_departed_lanes(v, &turn);
    tr_node *done = tr_get(&turn.b, counter);
    TR_EACH_PART(p, v) {
        tr_node *more =
            tr_binary(&turn.b, TR_LT, tr_splat(&turn.b, done, v->lanes), trips.parts[p]);
        turn.mask.parts[p] = tr_binary(&turn.b, TR_AND, turn.mask.parts[p], more);
    }
    leave_if_none(v, &turn);
    tr_set(&turn.b, counter, tr_with_number(&turn.b, TR_ADD, done, 1));
    set_index(v, &turn.b, n, tr_cast(&turn.b, n->type, done));
    tr_widen_block(v, narrower(&turn, turn.b, &turn.mask), &n->body);
}

static void widen_loop(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    if (tr_variation_in(v, n)->divergent) {
        widen_divergent_for(v, r, n);
        return;
    }
    if (tr_widen_in_tiles(v, r, n)) return;
    tr_node *bounds[2];
    for (int i = 0; i < n->count; i++) bounds[i] = tr_scalar_of(v, n->in[i]);
    tr_node *copy = tr_bundle_of(n)->scalar = tr_clone_node(&r->b, n, n->count, bounds);
    tr_region turn = inside(r, tr_at_end(v->ir, &copy->body));
    if (loses_lanes(v, n)) drop_departed_lanes(v, &turn);
    tr_widen_block(v, turn, &n->body);
}

void tr_widen_node(const tr_vectoriser *v, tr_region *r, tr_node *n) {
    ((tr_variation *)n->note)->emitted = TR_NEW(v->ir->cx, tr_bundle, 1);
    r->b.at = n->at;
    switch (n->kind) {
    case TR_OP: widen_op(v, r, n); break;
    case TR_REDUCE: widen_reduction(v, r, n); break;
    case TR_VAR: widen_declaration(v, r, n); break;
    case TR_GET: widen_get(v, r, n); break;
    case TR_SET: widen_set(v, r, n); break;
    case TR_IF: widen_if(v, r, n); break;
    case TR_FOR:
    case TR_LOOP: widen_loop(v, r, n); break;
    case TR_BLOCK: widen_labelled_block(v, r, n); break;
    case TR_EXIT: widen_exit(v, r, n); break;
    default: tr_widen_effect(v, r, n); break;
    }
}

void tr_widen_block(const tr_vectoriser *v, tr_region r, const tr_block *block) {
    bool repeats = tr_has(block->owner, TR_REPEATS);
    TR_EACH (n, block) {
        tr_widen_node(v, &r, n);
        bool all_leave = n->kind == TR_EXIT && tr_variation_in(v, n->target)->divergent;
        if (all_leave) tr_exit(&r.b, r.give_up);
        if (!loses_lanes(v, n) || (!n->next && !repeats)) continue;
        drop_departed_lanes(v, &r);
        leave_if_none(v, &r);
    }
}
