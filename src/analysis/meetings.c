#include "analysis/meetings.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "analysis/sources.h"
#include "analysis/symbolic.h"

/* For one loop. Beyond these, its iterations are taken to meet. */
enum { MAX_PAIRS = 400000, MAX_SYSTEMS = 12000, MAX_CASES = 48 };
/* A loop that meets itself as soon as it has so many iterations is never worth sharing. */
enum { FEW_ITERATIONS = 32 };

typedef struct {
    const tr_ir *ir;
    tr_node *loop;
    tr_node *axes[TR_MAX_RANK];
    int axis_count, all_axes;
    tr_meeting *meetings;
    tr_origins origins;
    tr_iterations it;
    int pairs;
    /* The pair of accesses in hand. */
    tr_node *first, *second;
    tr_meeting *meeting;
    bool is_shown;
} finder;

static bool is_settled(const tr_meeting *m) { return m->reason && !m->cases.count; }

/* ---- Pairs whose order cannot show ---- */

bool tr_update_alike(const tr_node *a, const tr_node *b) {
    return a->kind == TR_ATOMIC && b->kind == TR_ATOMIC && a->type == b->type &&
           tr_op_reducer(a->op) && tr_op_reducer(a->op) == tr_op_reducer(b->op) &&
           tr_operand_value(a)->type == a->type && tr_operand_value(b)->type == b->type;
}

static bool store_one_value(const finder *f, const tr_node *a, const tr_node *b) {
    return a->kind == TR_STORE && b->kind == TR_STORE && !tr_within(tr_operand_value(a), f->loop) &&
           tr_same(tr_operand_value(a), tr_operand_value(b));
}

static bool is_harmless(const finder *f, const tr_node *a, const tr_node *b) {
    if (!tr_has(a, TR_WRITES) && !tr_has(b, TR_WRITES)) return true;
    if (tr_layout_of(f->ir, a)->tangled && a->access.buffer->type != b->access.buffer->type)
        return false;
    return (tr_update_alike(a, b) && !a->uses && !b->uses) || store_one_value(f, a, b) ||
           tr_are_apart(f->ir, a, b);
}

/* ---- Meetings that depend on data, but are all but sure ---- */

static bool is_counting(const tr_node *update) {
    const tr_node *term = tr_operand_value(update);
    return tr_op_reducer(update->op) == TR_SUM && tr_is_integer(term->type) &&
           term->kind == TR_CONST;
}

/* A rounded sum into one place has fixed bits only if its terms can wait for the loop's end. */
static bool is_rounded_total(const finder *f, const tr_node *update) {
    tr_reducer reducer = tr_commutes(update);
    return tr_is_float(update->type) && (reducer == TR_SUM || reducer == TR_PRODUCT) &&
           tr_has_invariant_indices(update, f->loop);
}

/* As in `out[count[0]] = x[i]; count[0] += 1`, under whatever test. At indices that come from
 * data, only a counter is likely to be shared. A `while` may be how iterations take turns. */
static bool sees_shared_update(const finder *f, const tr_node *n, const tr_node *update) {
    if (update->kind != TR_ATOMIC || tr_is_in_while(n, f->loop)) return false;
    if (is_rounded_total(f, update)) return true;
    if (n->kind != TR_LOAD) return false;
    int sources = tr_sources_of_indices(update, f->loop);
    if ((sources & f->all_axes) != f->all_axes && tr_same_indices(n, update)) return true;
    return (sources & TR_MAY_REPEAT) && is_counting(update) &&
           tr_sources_of_indices(n, f->loop) == sources;
}

/* ---- One pair ---- */

static int line_of(const tr_node *n) { return n->at ? n->at->line : 0; }

static const char *describe(const finder *f) {
    const tr_node *write = tr_has(f->first, TR_WRITES) ? f->first : f->second;
    const tr_node *other = write == f->first ? f->second : f->first;
    const char *name = write->access.buffer->name;
    if (tr_layout_of(f->ir, write)->tangled)
        return tr_format(f->ir->cx, "the memory of '%s' overlaps %s", name,
                         other->access.buffer == write->access.buffer
                             ? "itself"
                             : tr_format(f->ir->cx, "that of '%s'", other->access.buffer->name));
    return tr_format(f->ir->cx,
                     "an iteration may %s, on line %d, an element of '%s' that another "
                     "writes on line %d",
                     other->kind == TR_LOAD ? "read" : "write", line_of(other), name,
                     line_of(write));
}

bool tr_are_same_conditions(const tr_condition *a, const tr_condition *b) {
    tr_linear gap = tr_linear_sum(a->sum, -1, b->sum);
    return a->relation == b->relation && !gap.count && !gap.constant && a->modulus == b->modulus;
}

static bool are_same_cases(const tr_case *a, const tr_case *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = tr_are_same_conditions(&a->items[i], &b->items[i]);
    return same;
}

static bool bounds_an_axis(const finder *f, const tr_node *value) {
    bool found = value->kind == TR_EXTENT;
    for (int k = 0; k < f->axis_count; k++) {
        tr_linear end = tr_linear_of(f->axes[k]->in[1]);
        found |= tr_factor_of(&end, value) > 0;
    }
    return found;
}

static bool holds_unless_tiny(const finder *f, const tr_case *conditions) {
    for (int i = 0; i < conditions->count; i++) {
        const tr_linear *x = &conditions->items[i].sum;
        if (conditions->items[i].relation != TR_NOT_NEGATIVE || x->count != 1 ||
            x->terms->factor < 0 || x->constant < -FEW_ITERATIONS ||
            !bounds_an_axis(f, x->terms->atom))
            return false;
    }
    return true;
}

/* Returns whether further cases could still tell anything. */
static bool add_case(finder *f, tr_case conditions) {
    tr_meeting *m = f->meeting;
    if (holds_unless_tiny(f, &conditions) || m->cases.count == MAX_CASES) {
        *m = (tr_meeting){describe(f)};
        return false;
    }
    if (!m->reason) m->reason = describe(f);
    for (int i = 0; i < m->cases.count; i++)
        if (are_same_cases(&m->cases.items[i], &conditions)) return true;
    TR_PUSH(f->ir->cx, m->cases, conditions);
    return true;
}

static tr_case case_of(const finder *f, const tr_constraints *constraints) {
    tr_case conditions = {0};
    for (int i = 0; i < constraints->count; i++) {
        const tr_constraint *c = &constraints->items[i];
        tr_linear x = tr_linear_plus(tr_linear_constant(0), c->sum.of[0]);
        for (int u = 1; u <= f->it.last_symbol; u++)
            if (c->sum.of[u])
                x = tr_linear_sum(x, c->sum.of[u],
                                  (tr_linear){0, 1, {{(tr_node *)f->it.symbols[u].node, 1}}});
        int relation = c->relation == TR_ZERO       ? TR_IS_ZERO
                       : c->relation == TR_MULTIPLE ? TR_IS_MULTIPLE
                                                    : TR_NOT_NEGATIVE;
        if (tr_is_known(&x))
            TR_PUSH(f->ir->cx, conditions, (tr_condition){x, relation, c->modulus});
    }
    return conditions;
}

/* As in `x[new, i]` and `x[old, i - 1]`. That one test at the launch then serves all such pairs. */
static tr_case case_of_slices(const finder *f) {
    tr_case conditions = {0};
    for (int axis = 0; axis < f->first->access.buffer->rank; axis++) {
        tr_node *x = f->first->in[axis], *y = f->second->in[axis];
        tr_linear gap = tr_linear_difference(x, y);
        bool is_given = tr_is_known(&gap) && gap.count;
        for (int i = 0; is_given && i < gap.count; i++)
            is_given = f->origins.of[gap.terms[i].atom->id].is_given;
        if (is_given && f->origins.of[x->id].changes == TR_STEADY)
            TR_PUSH(f->ir->cx, conditions, (tr_condition){gap, TR_IS_ZERO});
    }
    return conditions;
}

static bool note_solution(void *state, const tr_constraints *on_given) {
    finder *f = state;
    tr_case slices = case_of_slices(f);
    if (slices.count)
        add_case(f, slices);
    else if (f->is_shown)
        return add_case(f, case_of(f, on_given));
    else
        f->meeting->chance = f->first->access.buffer->name;
    return false;
}

/* Data that both iterations share cancels, as it does in `x[t[None], i] += x[t[None], i - 1]`. */
static bool has_data(const finder *f, const tr_sum *x) {
    for (int u = 1; u <= f->it.last_symbol; u++) {
        const tr_symbol *s = &f->it.symbols[u];
        if (!x->of[u]) continue;
        if (s->role == TR_PRODUCT_OF) {
            tr_sum unknown = tr_sum_unknown(s->unknown);
            if (has_data(f, &unknown)) return true;
            s = &f->it.symbols[s->multiplier];
        }
        if (s->node && f->origins.of[s->node->id].data > TR_NEVER) return true;
    }
    return false;
}

/* That the iteration's index takes every value on this axis while the other's stays put, as in
 * `x[i] /= x[pivot[None]]`. They then agree at some point, whatever the data. */
static tr_formula sweeps_past(finder *f, int iteration, int axis) {
    tr_iterations *it = &f->it;
    const tr_node *pair[] = {f->first, f->second}, *loop = f->axes[it->level];
    const tr_node *access = pair[iteration];
    if (f->origins.of[pair[!iteration]->in[axis]->id].changes >= it->level) return TR_FALSE;
    tr_linear offset = tr_linear_difference(access->in[axis], (tr_node *)loop);
    if (!tr_is_known(&offset) || offset.count) return TR_FALSE;
    tr_sum low = tr_sum_plus(tr_value_in(it, loop->in[0], 0), offset.constant);
    tr_sum high = tr_sum_plus(tr_value_in(it, loop->in[1], 0), offset.constant);
    if (has_data(f, &low) || has_data(f, &high)) return TR_FALSE;
    tr_sum extent = tr_value_in(it, tr_extent_for(access, axis), 0);
    return tr_both(it->solver, tr_is_at_least(it->solver, tr_sum_constant(0), low),
                   tr_is_at_least(it->solver, high, extent));
}

/* `whatever_data` is narrowed to when the indices that depend on data are sure to agree. */
static tr_formula have_one_element(finder *f, bool *depends_on_data, tr_formula *whatever_data) {
    tr_solver *s = f->it.solver;
    tr_formula all = TR_TRUE;
    for (int axis = 0; axis < f->first->access.buffer->rank; axis++) {
        tr_sum x = tr_value_in(&f->it, f->first->in[axis], 0);
        tr_sum y = tr_value_in(&f->it, f->second->in[axis], 1), gap = tr_sum_add(x, -1, y);
        all = tr_both(s, all, tr_are_equal(&f->it, x, y));
        if (!has_data(f, &gap)) continue;
        *depends_on_data = true;
        tr_formula sweeps = sweeps_past(f, 0, axis);
        *whatever_data = tr_both(s, *whatever_data, tr_either(s, sweeps, sweeps_past(f, 1, axis)));
    }
    return all;
}

static bool is_under_data_test(const finder *f, int level) {
    /* Whoever gave an array two names had no reason to keep the iterations apart by tests. */
    if (f->first->access.buffer != f->second->access.buffer) return false;
    return tr_is_under_data_test(&f->origins, f->first, level) ||
           tr_is_under_data_test(&f->origins, f->second, level);
}

static uint64_t given_unknowns(const finder *f) {
    uint64_t given = 0;
    for (int u = 1; u <= f->it.last_symbol; u++) {
        const tr_symbol *s = &f->it.symbols[u];
        if (s->role == TR_VALUE_OF && s->node->type != TR_BOOL && s->node->type != TR_U64 &&
            f->origins.of[s->node->id].is_given)
            given |= 1ULL << u;
    }
    return given;
}

/* The first access is in the earlier iteration. */
static void test_pair(finder *f, int level) {
    tr_iterations *it = &f->it;
    tr_solver *s = it->solver;
    tr_forget_formulas(s);
    *it = (tr_iterations){s, &f->origins, level, .facts = TR_TRUE};
    tr_sum next = tr_sum_plus(tr_value_in(it, f->axes[level], 0), 1);
    tr_formula all = tr_is_at_least(s, tr_value_in(it, f->axes[level], 1), next);
    bool depends_on_data = is_under_data_test(f, level);
    tr_formula whatever_data =
        depends_on_data || tr_update_alike(f->first, f->second) ? TR_FALSE : TR_TRUE;
    all = tr_both(s, all, have_one_element(f, &depends_on_data, &whatever_data));
    f->is_shown = !tr_update_alike(f->first, f->second) &&
                  (!depends_on_data || sees_shared_update(f, f->first, f->second) ||
                   sees_shared_update(f, f->second, f->first));
    if (!f->is_shown && f->meeting->chance && whatever_data == TR_FALSE) return;
    tr_formula runs = tr_is_reached_in(it, f->first, 0);
    runs = tr_both(s, runs, tr_is_reached_in(it, f->second, 1));
    all = tr_both(s, tr_both(s, all, it->facts), tr_both(s, runs, tr_relate_products(it)));
    tr_solve(s, all, f->is_shown ? given_unknowns(f) : 0, note_solution, f);
    if (f->is_shown || whatever_data == TR_FALSE || is_settled(f->meeting)) return;
    f->is_shown = true;
    tr_solve(s, tr_both(s, all, whatever_data), given_unknowns(f), note_solution, f);
}

/* ---- One array ---- */

static void prepare_solver(finder *f) {
    if (f->it.solver) return;
    f->it.solver = tr_new_solver(f->ir->cx, MAX_SYSTEMS);
    f->origins = tr_find_origins(f->ir, f->loop);
    f->all_axes = tr_trace_sources(f->ir, f->loop);
}

static void search_pairs(finder *f, const tr_nodes *accesses, int level) {
    f->meeting = &f->meetings[level];
    for (int i = 0; i < accesses->count; i++) {
        for (int k = 0; k < accesses->count && !is_settled(f->meeting); k++) {
            f->first = accesses->items[i];
            f->second = accesses->items[k];
            if (is_harmless(f, f->first, f->second)) continue;
            if (tr_layout_of(f->ir, f->first)->tangled || ++f->pairs > MAX_PAIRS) {
                add_case(f, (tr_case){0});
            } else if (!tr_indices_differ(f->first, f->second, (tr_passing){f->axes[level]})) {
                prepare_solver(f);
                test_pair(f, level);
            }
        }
    }
}

bool tr_is_shared_among_iterations(const tr_node *access, const tr_node *loop) {
    return !access->access.buffer->is_scratch || tr_is_shared_array(access, loop);
}

static void search_group(finder *f, int group) {
    tr_nodes accesses = {0};
    TR_EACH_INSIDE (n, &f->loop->body)
        if (tr_in_group(f->ir, n, group) && tr_is_shared_among_iterations(n, f->loop))
            TR_PUSH(f->ir->cx, accesses, n);
    for (int level = 0; level < f->axis_count; level++) {
        if (!tr_is_owned(f->ir, group, TR_READS | TR_WRITES, f->axes[level], f->axes[level]))
            search_pairs(f, &accesses, level);
        if (is_settled(&f->meetings[level])) f->axis_count = level; /* The rest follow suit. */
    }
}

tr_meeting *tr_find_meetings(const tr_ir *ir, tr_node *loop) {
    finder f = {ir, loop};
    for (tr_node *axis = loop; axis; axis = tr_joined_loop(axis)) f.axes[f.axis_count++] = axis;
    f.meetings = TR_NEW(ir->cx, tr_meeting, f.axis_count);
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < ir->buffers.count; group++)
        if (writers[group] && !tr_group_reducer(ir, group, loop)) search_group(&f, group);
    return f.meetings;
}
