#include "analysis/conflict.h"

#include "analysis/dependence.h"

/* Past this many pairs of accesses, the rest are taken to conflict. */
enum { MAX_PAIRS = 20000, MAX_FUSED = 4 };

/* ---- One axis: can first - second be zero? ---- */

#define UNLIMITED ((tr_wide)1 << 100)

typedef struct {
    tr_wide low, high;
} span;

static tr_wide widened(int64_t bound) {
    return bound == INT64_MAX ? UNLIMITED : bound == -INT64_MAX ? -UNLIMITED : bound;
}

/* A value that is known to be lower (-1) or higher (1) at the first access than at the second. */
typedef struct {
    tr_node *value;
    int sign;
} inequality;

/* Of a value at the first access, less that at the second. */
static span distances(tr_node *atom, tr_passing how, inequality known) {
    tr_linear value = tr_linear_of(atom);
    tr_wide most = widened(tr_upper_bound(value)) - widened(tr_lower_bound(value));
    most = TR_MIN(most, (tr_wide)1 << 64);
    int sign = atom == known.value ? known.sign : atom == how.backwards;
    return (span){sign > 0 ? 1 : -most, sign < 0 ? -1 : most};
}

/* The two executions have their own values of what varies, so each part is bounded alone. */
static tr_wide most_of(tr_linear first, tr_linear second, tr_linear steady, int64_t sign) {
    tr_linear zero = tr_linear_constant(0);
    tr_linear parts[] = {tr_linear_sum(zero, sign, first), tr_linear_sum(zero, -sign, second)};
    tr_wide best = UNLIMITED;
    for (int i = 0; i < 2; i++) {
        int64_t with = tr_upper_bound(tr_linear_sum(parts[i], sign, steady));
        int64_t without = tr_upper_bound(parts[!i]);
        if (with != INT64_MAX && without != INT64_MAX) best = TR_MIN(best, (tr_wide)with + without);
    }
    return best;
}

static int64_t with_factors(int64_t divisor, const tr_linear *x) {
    for (int i = 0; i < x->count; i++) divisor = tr_gcd(x->terms[i].factor, divisor);
    return divisor;
}

/* Moves the terms that do not change in `scope` from `x` to `steady`. */
static void take_steady(tr_linear *x, int64_t sign, const tr_node *scope, tr_linear *steady) {
    *steady = tr_linear_plus(*steady, sign * x->constant);
    x->constant = 0;
    for (int i = x->count; i-- > 0;) {
        if (scope ? tr_within(x->terms[i].atom, scope) : x->terms[i].atom->block != NULL) continue;
        *steady = tr_linear_sum(*steady, sign, (tr_linear){0, 1, {x->terms[i]}});
        x->terms[i] = x->terms[--x->count];
    }
}

/* Of first - second. It is empty if that can never be zero, for want of a common divisor. */
static span gap_between(tr_linear first, tr_linear second, tr_passing how, inequality known) {
    if (!tr_is_known(&first) || !tr_is_known(&second)) return (span){-UNLIMITED, UNLIMITED};
    tr_linear steady = tr_linear_constant(0);
    take_steady(&first, 1, how.loop, &steady);
    take_steady(&second, -1, how.loop, &steady);
    if (!tr_is_known(&steady)) return (span){-UNLIMITED, UNLIMITED};
    int64_t divisor = with_factors(with_factors(with_factors(0, &first), &second), &steady);
    if (divisor && steady.constant % divisor) return (span){1, -1};

    span sum = {0};
    for (int i = first.count; i-- > 0;) {
        struct tr_term term = first.terms[i];
        if (tr_factor_of(&second, term.atom) != term.factor) continue;
        span d = distances(term.atom, how, known);
        sum.low += term.factor * (term.factor > 0 ? d.low : d.high);
        sum.high += term.factor * (term.factor > 0 ? d.high : d.low);
        first.terms[i] = first.terms[--first.count];
        second = tr_linear_sum(second, -1, (tr_linear){0, 1, {term}});
    }
    return (span){sum.low - most_of(first, second, steady, -1),
                  sum.high + most_of(first, second, steady, 1)};
}

static bool may_be_equal(tr_linear first, tr_linear second, tr_passing how, inequality known) {
    span gap = gap_between(first, second, how, known);
    return gap.low <= 0 && gap.high >= 0;
}

/* Whether the index of a triangle's inner loop stays on one side of the other index, as `k` in
 * range(i + 1, n) is above any earlier `i`. The loop's bound stands in for its variable. */
static bool stays_clear(tr_node *const *indices, tr_passing how, inequality known) {
    for (int i = 0; how.loop && i < 2; i++) {
        tr_node *inner = indices[i];
        if (inner->kind != TR_FOR || inner == how.loop || !tr_within(inner, how.loop)) continue;
        for (int side = 0; side < 2; side++) {
            /* A bound that is further from the other index could wrap unseen. */
            tr_linear offset = tr_linear_difference(inner->in[side], indices[!i]);
            if (offset.count || offset.constant < 0 || offset.constant > 1) continue;
            tr_linear x[2];
            x[i] = tr_linear_plus(tr_linear_of(inner->in[side]), -side);
            x[!i] = tr_linear_of(indices[!i]);
            span gap = gap_between(x[0], x[1], how, known);
            if (gap.low <= gap.high && (i == side ? gap.low > 0 : gap.high < 0)) return true;
        }
    }
    return false;
}

/* Whether the two are variables of loops, and the first's range ends before the second's begins. */
static bool runs_out_first(const tr_node *x, const tr_node *y, const tr_node *scope) {
    if (!scope || x->kind != TR_FOR || y->kind != TR_FOR || tr_has_bound_in(x, scope) ||
        tr_has_bound_in(y, scope))
        return false;
    return tr_same(x->in[1], y->in[0]);
}

/* ---- Pairs of accesses ---- */

static bool commute(const tr_node *a, const tr_node *b) {
    bool in_order = tr_is_float(a->type) && (tr_keeps_order(a, NULL) || tr_keeps_order(b, NULL));
    return tr_commutes(a) && tr_commutes(a) == tr_commutes(b) && a->type == b->type && !in_order;
}

static bool indices_differ(const tr_node *a, const tr_node *b, tr_passing how, inequality known) {
    tr_linear sums[2] = {0};
    int rank = a->access.buffer->rank;
    for (int axis = 0; axis < rank; axis++) {
        tr_node *indices[] = {a->in[axis], b->in[axis]};
        tr_linear x = tr_linear_of(indices[0]), y = tr_linear_of(indices[1]);
        if (!may_be_equal(x, y, how, known) || stays_clear(indices, how, known) ||
            runs_out_first(indices[0], indices[1], how.loop) ||
            runs_out_first(indices[1], indices[0], how.loop))
            return true;
        sums[0] = tr_linear_sum(sums[0], 1, x);
        sums[1] = tr_linear_sum(sums[1], 1, y);
    }
    /* The sums over all axes tell c[i, j] from its mirror image in another iteration. */
    return rank > 1 && !may_be_equal(sums[0], sums[1], how, known);
}

static tr_node *find_division(const tr_node *loop, tr_op op, const tr_node *dividend,
                              const tr_node *divisor) {
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_is_op(n, op) && n->in[0] == dividend && !tr_within(n->in[1], loop) &&
            (!divisor || tr_same(n->in[1], divisor)))
            return n;
    return NULL;
}

/* Where two values differ, so do their quotients or their remainders, as in a fused loop. */
static bool parts_tell_apart(const tr_node *a, const tr_node *b, tr_passing how,
                             const tr_node *value, int depth) {
    tr_node *parts[] = {
        depth < MAX_FUSED ? find_division(how.loop, TR_FLOORDIV, value, NULL) : NULL, NULL};
    if (parts[0]) parts[1] = find_division(how.loop, TR_MOD, value, parts[0]->in[1]);
    for (int i = 0; parts[1] && i < 2; i++) {
        bool differ = indices_differ(a, b, how, (inequality){parts[i], -1}) &&
                      indices_differ(a, b, how, (inequality){parts[i], 1});
        if (!differ && !parts_tell_apart(a, b, how, parts[i], depth + 1)) return false;
    }
    return parts[1];
}

bool tr_indices_differ(const tr_node *a, const tr_node *b, tr_passing how) {
    return indices_differ(a, b, how, (inequality){how.loop, -1});
}

bool tr_differ_at_once(const tr_ir *ir, const tr_node *a, const tr_node *b) {
    if (tr_are_apart(ir, a, b)) return true;
    for (int axis = 0; !tr_layout_of(ir, a)->tangled && axis < a->access.buffer->rank; axis++) {
        tr_linear gap = tr_linear_difference(a->in[axis], b->in[axis]);
        if (gap.count && ir->may_wrap) continue;
        if (tr_upper_bound(gap) < 0 || tr_lower_bound(gap) > 0) return true;
    }
    return false;
}

static bool may_meet(const tr_ir *ir, const tr_node *a, const tr_node *b, tr_passing how) {
    if (tr_layout_of(ir, a)->tangled) return true;
    if (how.may_regroup && commute(a, b)) return false;
    return !tr_indices_differ(a, b, how) && !(how.loop && parts_tell_apart(a, b, how, how.loop, 0));
}

/* Ownership also sees through products such as `row * size + column`. */
static bool is_safe_group(const tr_ir *ir, const tr_node *access, tr_passing how) {
    int group = tr_layout_of(ir, access)->group;
    if (access->access.buffer == how.except ||
        (how.only && ir->layouts[how.only->index].group != group))
        return true;
    if (!how.loop) return false;
    return tr_within(tr_declaration_of(access->access.buffer, access), how.loop) ||
           tr_is_owned(ir, group, TR_READS | TR_WRITES, how.loop, how.loop) ||
           (how.backwards && tr_is_owned(ir, group, TR_READS | TR_WRITES, how.backwards, how.loop));
}

static tr_nodes *accesses_by_group(const tr_ir *ir, tr_stretch stretch) {
    tr_nodes *groups = TR_NEW(ir->cx, tr_nodes, ir->buffers.count),
             all = tr_nodes_in(ir->cx, stretch);
    for (int i = 0; i < all.count; i++)
        if (tr_is_access(all.items[i]))
            TR_PUSH(ir->cx, groups[tr_layout_of(ir, all.items[i])->group], all.items[i]);
    return groups;
}

static bool has_write(tr_nodes accesses) {
    for (int i = 0; i < accesses.count; i++)
        if (tr_has(accesses.items[i], TR_WRITES)) return true;
    return false;
}

tr_conflict tr_find_conflict(const tr_ir *ir, tr_stretch first, tr_stretch second, tr_passing how) {
    const tr_nodes *ones = accesses_by_group(ir, first), *others = accesses_by_group(ir, second);
    int pairs = 0;
    for (int group = 0; group < ir->buffers.count; group++) {
        tr_nodes as = ones[group], bs = others[group];
        if (!as.count || !bs.count || !(has_write(as) || has_write(bs))) continue;
        if (is_safe_group(ir, as.items[0], how)) continue;
        for (int i = 0; i < as.count; i++) {
            for (int k = 0; k < bs.count; k++) {
                tr_node *a = as.items[i], *b = bs.items[k];
                if (!tr_has(a, TR_WRITES) && !tr_has(b, TR_WRITES)) continue;
                if (++pairs > MAX_PAIRS || may_meet(ir, a, b, how)) return (tr_conflict){a, b};
            }
        }
    }
    return (tr_conflict){0};
}
