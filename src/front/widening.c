/* widening.c: the types of locals. One that starts as an integer stays one until a float arrives.
 *     s = n; d = s % 10; s /= 2    =>    s0 = n; d = s0 % 10; s = f32(s0); s /= 2
 * After a branch, or in a loop, it may hold either. It is then a float so wide that those integers
 * are exact in it, which for `total = 0` is any float. */
#include "front/typing.h"

/* A count that a loop has raised so often is taken to grow without limit. */
enum { MAX_RAISES = 3 };

static tr_version_pair versions_at(const tr_solver *s, const tr_node *n) {
    return s->versions.at[n->id];
}

static tr_holding holding_of(const tr_version *v) { return v ? v->holding : TR_HOLDS_TRUTH; }
static double most_of(const tr_version *v) { return v ? v->most : TR_NO_INTEGER; }

static tr_holding holding_for(tr_type type) {
    return tr_is_float(type) ? TR_HOLDS_FLOAT : type == TR_BOOL ? TR_HOLDS_TRUTH : TR_HOLDS_INTEGER;
}

/* Whether it has one type throughout. */
static bool is_steady(const tr_solver *s, tr_node *var) {
    return s->facts[var->id].fixed || var->var.role == TR_MEETING ||
           tr_facts_of_local(s, var)->starts_real;
}

static tr_type final_type(const tr_solver *s, tr_node *var) {
    const tr_facts *local = tr_facts_of_local(s, var);
    return s->facts[var->id].fixed ? var->type : TR_MAX(local->whole, local->real);
}

static tr_type type_in(const tr_solver *s, tr_node *var, const tr_version *v) {
    if (!v || is_steady(s, var) || v->holding == TR_HOLDS_FLOAT) return final_type(s, var);
    return v->holding == TR_HOLDS_TRUTH ? TR_BOOL : tr_facts_of_local(s, var)->whole;
}

static bool can_grow(const tr_solver *s, tr_node *value) {
    value = tr_original(value);
    if (value->kind == TR_LITERAL) return value->literal->kind == TR_INT_LITERAL;
    return value->block && s->facts[value->id].can_grow;
}

/* Whether nothing but integer literals has given this value its type. */
static bool comes_from_literals(const tr_solver *s, const tr_node *n) {
    if (n->kind == TR_GET) return s->facts[n->target->id].can_grow;
    if (n->kind != TR_OP || n->op == TR_CAST || n->op == TR_BIT_CAST) return false;
    for (int i = n->op == TR_SELECT; i < n->count; i++)
        if (!can_grow(s, n->in[i])) return false;
    return true;
}

void tr_study_locals(tr_solver *s) {
    TR_EACH_INSIDE (n, &s->ir->body) {
        if (n->kind == TR_VAR) {
            s->facts[n->id].fixed = n->type != TR_VOID;
            s->facts[n->id].only_literals = n->type == TR_VOID && n->var.role == TR_MEETING;
        }
        s->facts[n->id].can_grow = comes_from_literals(s, n);
        if (!tr_assigns(n)) continue;
        tr_facts *f = &s->facts[n->target->id];
        tr_facts_of_local(s, n->target)->reassigned |= f->first_set != NULL;
        if (n->target->var.role == TR_MEETING) f->can_grow &= can_grow(s, n->in[0]);
        if (f->first_set) continue;
        f->first_set = n;
        f->can_grow = !f->fixed && can_grow(s, n->in[0]);
    }
    /* A literal passed to a function that never changes it is still a literal inside. */
    TR_EACH_INSIDE (n, &s->ir->body) {
        if (n->kind != TR_GET || n->target->var.role != TR_ARGUMENT) continue;
        const tr_facts *f = &s->facts[n->target->id];
        if (!f->fixed && !tr_facts_of_local(s, n->target)->reassigned)
            tr_replace(s->ir, n, tr_original(f->first_set->in[0]));
    }
    s->versions = tr_find_versions(s->ir);
}

/* ---- Solving ---- */

static void raise_type(tr_solver *s, tr_type *type, tr_type least) {
    s->changed |= least > *type;
    *type = TR_MAX(*type, least);
}

static void raise_flag(tr_solver *s, bool *flag, bool holds) {
    s->changed |= holds && !*flag;
    *flag |= holds;
}

/* The version, and those of the structures around it, may hold what follows. */
static void raise_holding(tr_solver *s, tr_version *v, tr_holding holding) {
    for (; v; v = v->outer) {
        holding = TR_MAX(holding, holding_of(v->before));
        s->changed |= holding > v->holding;
        v->holding = TR_MAX(v->holding, holding);
    }
}

static void raise_most(tr_solver *s, tr_version *v, double most) {
    for (; v; v = v->is_overwritten ? NULL : v->outer) {
        if (!tr_assigns(v->node)) most = TR_MAX(most, most_of(v->before));
        if (most <= v->most) continue;
        if (tr_has(v->node, TR_REPEATS) && ++v->raises > MAX_RAISES)
            most = most > 0x1p32 ? 0x1p64 : 0x1p32;
        v->most = most;
        s->changed = true;
    }
}

static tr_term held(const tr_solver *s, tr_node *var, tr_version_pair at) {
    tr_type type = type_in(s, var, at.of_whole);
    tr_integers integers = {most_of(at.of_component), tr_facts_of_local(s, var)->held_negative};
    if (!tr_is_float(type)) integers.most = TR_MAX(integers.most, 0); /* It starts as zero. */
    return (tr_term){type, .integers = integers};
}

void tr_enter_loop(tr_solver *s, const tr_node *loop) {
    for (tr_version *v = s->versions.at[loop->id].of_whole; v; v = v->sibling) {
        raise_holding(s, v, TR_HOLDS_TRUTH);
        raise_most(s, v, TR_NO_INTEGER);
    }
}

void tr_infer_read(tr_solver *s, tr_node *get) {
    tr_facts *f = &s->facts[get->id];
    tr_term value = held(s, get->target, versions_at(s, get));
    if (tr_is_float(value.type)) { /* An integer that is never read needs no room. */
        value.type = tr_float_to_hold(value.type, value.integers.most);
        raise_type(s, &tr_facts_of_local(s, get->target)->real, value.type);
    }
    f->weak = tr_holds_weak_value(&s->facts[get->target->id]);
    f->integers = value.integers;
    get->type = f->weak ? TR_F64 : value.type;
}

static bool fits_f32(tr_node *n) {
    n = tr_original(n);
    return n->kind == TR_LITERAL && !n->literal->is_hidden &&
           (float)n->literal->real == n->literal->real;
}

/* The integer type that the local needs for this value, or TR_VOID if the value is converted. */
static tr_type integer_type_for(const tr_solver *s, const tr_node *n, tr_term value) {
    const tr_facts *f = &s->facts[n->target->id];
    if (n == f->first_set || n->target->var.role == TR_MEETING) return value.type;
    bool is_truth = value.type == TR_BOOL ||
                    (value.literal && value.integers.most <= 1 && !value.integers.may_be_negative);
    if (!f->can_grow || is_truth) return TR_VOID;
    /* A u32 would wrap the i32 values that it has held, or a sum that has only just begun. */
    return TR_MAX(value.type == TR_U32 ? TR_I64 : value.type, s->ir->options.default_int);
}

static void widen(tr_solver *s, const tr_node *n, tr_term value) {
    tr_facts *f = &s->facts[n->target->id], *local = tr_facts_of_local(s, n->target);
    tr_holding holding = TR_HOLDS_FLOAT;
    if (tr_is_float(value.type)) {
        raise_flag(s, &local->starts_real, n == f->first_set);
        raise_type(s, &local->real,
                   value.weak && local->real ? local->real : tr_natural_type(s, value));
    } else {
        tr_type needed = integer_type_for(s, n, value);
        raise_flag(s, &f->can_grow, n == f->first_set && value.type == TR_BOOL);
        raise_type(s, &local->whole, needed);
        holding = needed ? holding_for(needed) : TR_HOLDS_TRUTH;
    }
    raise_holding(s, versions_at(s, n).of_whole, holding);
}

static tr_term updated_value(tr_solver *s, tr_node *n, tr_term operand) {
    tr_version_pair at = versions_at(s, n);
    tr_term old =
        held(s, n->target, (tr_version_pair){at.of_whole->before, at.of_component->before});
    tr_type type = tr_working_type(s, n->op, old, operand);
    return (tr_term){type, .integers = tr_integers_from(n->op, type, old, operand)};
}

/* What is left of these integers once the local has them. */
static tr_integers integers_kept(const tr_solver *s, const tr_node *n, tr_term value,
                                 tr_type type) {
    const tr_facts *f = &s->facts[n->target->id];
    if (tr_is_float(type)) {
        bool is_converted = f->fixed || (is_steady(s, n->target) && !tr_is_float(value.type));
        return is_converted ? (tr_integers){TR_NO_INTEGER} : value.integers;
    }
    bool fits = !tr_is_float(value.type) && value.integers.most <= (double)tr_type_max(type) &&
                (tr_is_signed(type) || !value.integers.may_be_negative);
    return fits ? value.integers : tr_all_integers(type);
}

void tr_infer_assignment(tr_solver *s, tr_node *n) {
    tr_facts *f = &s->facts[n->target->id];
    tr_version_pair at = versions_at(s, n);
    tr_term value = tr_term_of(s, n->in[0]);
    if (n->kind == TR_UPDATE) {
        value = updated_value(s, n, value);
    } else {
        f->only_literals &= value.weak || value.literal;
        f->needs_f64 |= value.weak && !fits_f32(n->in[0]);
    }
    if (!f->fixed) widen(s, n, value);
    tr_type type = type_in(s, n->target, at.of_whole);
    tr_integers kept = integers_kept(s, n, value, type);
    /* One version serves all the components of a vector that has a run-time index. */
    if (n->target->var.typed_with && at.of_component == at.of_whole)
        kept.most = TR_MAX(kept.most, most_of(at.of_whole->before));
    raise_most(s, at.of_component, kept.most);
    raise_flag(s, &tr_facts_of_local(s, n->target)->held_negative, kept.may_be_negative);
    if (n->kind != TR_UPDATE) return;
    n->type = type; /* Its value is the old one. */
    s->facts[n->id].integers =
        tr_is_float(type) ? (tr_integers){TR_NO_INTEGER} : tr_all_integers(type);
}

void tr_refuse_lost_sign(const tr_solver *s, const tr_node *n) {
    if (!tr_assigns(n) || is_steady(s, n->target) || n == s->facts[n->target->id].first_set) return;
    const tr_facts *f = &s->facts[n->target->id], *local = tr_facts_of_local(s, n->target);
    if (f->can_grow && local->held_negative && tr_term_of(s, n->in[0]).type == TR_U64 &&
        local->whole == TR_U64)
        tr_fail(s->ir->cx, n->at,
                "'%s' may be negative and is given a u64 here, and no type holds both; "
                "declare its type, as in `%s: ti.i64 = ...`",
                n->target->var.name, n->target->var.name);
}

/* ---- Splitting ---- */

static bool is_component_of(const tr_node *n, const tr_node *first) {
    return n == first || (n && n->kind == TR_VAR && n->var.typed_with == first);
}

static void hand_over(const tr_solver *s, tr_builder b, tr_node *var) {
    tr_set(&b, var, tr_cast(&b, var->type, tr_get(&b, s->facts[var->id].twin)));
}

static void hand_over_all(const tr_solver *s, tr_builder b, tr_node *var) {
    tr_node *first = tr_first_component(var);
    for (var = first; is_component_of(var, first); var = var->next) hand_over(s, b, var);
}

/* After a statement, for the components that it assigns. */
static void hand_over_assigned(const tr_solver *s, tr_node *statement, tr_node *var) {
    tr_nodes inside = tr_nodes_in(s->ir->cx, tr_just(statement));
    for (int i = 0; i < inside.count; i++) {
        const tr_node *n = inside.items[i];
        if (n->id >= s->known || !tr_assigns(n) ||
            !is_component_of(n->target, tr_first_component(var)))
            continue;
        (n->position ? hand_over_all : hand_over)(s, tr_after(s->ir, statement), n->target);
    }
}

/* Whether control can go from this integer version to a float one, other than by way of the start
 * of a structure or an assignment. */
static bool flows_into_float(const tr_version *v) {
    for (v = v->outer; v && v->holding != TR_HOLDS_FLOAT; v = v->outer)
        if (!tr_escapes(v->node)) return false;
    return v != NULL;
}

/* The float variable gets the twin's value wherever the local may be about to widen. */
static void connect(const tr_solver *s, tr_node *assignment) {
    tr_node *var = assignment->target;
    for (tr_version *v = versions_at(s, assignment).of_whole; v && !v->is_connected; v = v->outer) {
        v->is_connected = true;
        if (v->holding == TR_HOLDS_FLOAT) {
            if (holding_of(v->before) != TR_HOLDS_FLOAT)
                hand_over_all(s, tr_before(s->ir, v->node), var);
        } else if (flows_into_float(v)) {
            hand_over_assigned(s, v->node, var);
        }
    }
}

static void declare(const tr_solver *s, tr_node *var) {
    tr_facts *f = &s->facts[var->id];
    var->type = tr_holds_weak_value(f) ? TR_F64 : final_type(s, var);
    if (is_steady(s, var) || !tr_is_float(var->type)) return;
    tr_builder b = tr_before(s->ir, tr_first_component(var));
    f->twin = tr_declare(&b, var->var.name, tr_facts_of_local(s, var)->whole);
}

/* A local that will count is an integer from the start, but gives a truth value until it does. */
static void read_as_truth(tr_ir *ir, tr_node *get) {
    tr_builder b = tr_before(ir, get);
    tr_node *count = tr_clone_node(&b, get, 0, NULL);
    count->type = get->target->type;
    tr_replace(ir, get, tr_cast(&b, TR_BOOL, count));
}

void tr_split_locals(const tr_solver *s) {
    TR_EACH_INSIDE (n, &s->ir->body) {
        if (n->id >= s->known) continue;
        if (n->kind == TR_VAR) declare(s, n);
        if (!tr_uses_variable(n)) continue;
        tr_node *twin = s->facts[n->target->id].twin;
        if (twin && tr_assigns(n)) connect(s, n);
        if (twin && holding_of(versions_at(s, n).of_whole) != TR_HOLDS_FLOAT) n->target = twin;
        if (n->kind == TR_GET && n->type != n->target->type) read_as_truth(s->ir, n);
        if (n->kind == TR_UPDATE) n->type = n->target->type;
    }
}
