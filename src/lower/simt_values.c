/* Rematerialisation and scalar expansion: carry a thread's values from one region to the next.
 *     for t: { i = 4 * t; x = a[i] };  for t: b[i] = x
 * =>  for t: x[t] = a[4 * t];          for t: b[4 * t] = x[t]
 * What follows from the indices alone is computed again, so that the analyses still see it. */
#include "lower/simt.h"

/* What a value depends on, in rising order. */
typedef enum { NOT_ASKED, ON_BLOCK, ON_THREAD, ON_DATA } dependence;

/* The note on a node inside the loop over blocks. */
typedef struct {
    dependence depends;
    tr_node *kept_in;           /* Of a value that depends on data: its variable. */
    const tr_buffer *array;     /* Of a variable that several regions use. */
    tr_node *copy, *copied_for; /* Of either kind, with the region or statement that has it. */
    bool is_stored;             /* That region puts the variable's copy back. */
} facts;

static facts *facts_of(const tr_splitter *s, tr_node *n) {
    if (!n->note) n->note = TR_NEW(s->ir->cx, facts, 1);
    return n->note;
}

static dependence dependence_of(const tr_splitter *s, tr_node *n) {
    n = tr_original(n);
    if (n == s->thread) return ON_THREAD;
    /* Any other FOR whose index a later region can see is one that the whole block runs. */
    if (n->kind == TR_FOR || !tr_within(n, s->blocks)) return ON_BLOCK;
    if (!tr_has(n, TR_PURE)) return ON_DATA;
    facts *f = facts_of(s, n);
    if (f->depends) return f->depends;
    f->depends = ON_BLOCK;
    for (int i = 0; i < n->count; i++) {
        dependence of_operand = dependence_of(s, n->in[i]);
        f->depends = TR_MAX(f->depends, of_operand);
    }
    return f->depends;
}

bool tr_is_same_in_block(const tr_splitter *s, tr_node *value) {
    return dependence_of(s, value) == ON_BLOCK;
}

const tr_buffer *tr_add_block_array(tr_ir *ir, const char *name, tr_type type, int rank) {
    tr_buffer *array = tr_add_scratch_buffer(ir, name, type, rank);
    array->per_block = array->read = array->written = true;
    return array;
}

static tr_node *region_around(const tr_splitter *s, tr_node *n) {
    while (n != s->blocks && !(n->kind == TR_FOR && n->loop.is_simt)) n = tr_parent(n);
    return n == s->blocks ? NULL : n;
}

/* ---- Values ---- */

/* `place` is a region's BLOCK, or a statement outside the regions. */
static tr_node *computed_before(const tr_splitter *s, tr_node *value, tr_node *place) {
    if (value == s->thread) return tr_parent(place);
    if (tr_is_in_scope(value, place)) return value;
    facts *f = facts_of(s, value);
    if (f->copied_for == place) return f->copy;
    tr_node *in[3];
    for (int i = 0; i < value->count; i++) in[i] = computed_before(s, value->in[i], place);
    tr_builder b = tr_before(s->ir, place);
    f->copied_for = place;
    return f->copy = tr_clone_node(&b, value, value->count, in);
}

static tr_node *brought_to(const tr_splitter *s, tr_node *value, tr_node *user) {
    if (value != s->thread && tr_is_in_scope(value, user)) return value;
    if (dependence_of(s, value) == ON_DATA)
        return tr_read_through_variable(s->ir, value, &facts_of(s, value)->kept_in, user);
    tr_node *region = region_around(s, user);
    return computed_before(s, value, region ? region->body.last : user);
}

/* From the last node back, so that what is computed again still has its first operands. */
static void connect_values(const tr_splitter *s) {
    tr_nodes all = tr_nodes_in(s->ir->cx, tr_whole(&s->blocks->body));
    for (int k = all.count; k-- > 0;) {
        tr_node *n = all.items[k];
        for (int i = 0; i < n->count; i++) n->in[i] = brought_to(s, n->in[i], n);
    }
}

/* ---- Variables: a region works on a copy, which it loads first and stores last ---- */

static void give_array(const tr_splitter *s, tr_node *var) {
    facts *f = facts_of(s, var);
    if (f->array) return;
    f->array = tr_add_block_array(s->ir, var->var.name, var->type, 1);
    tr_builder b = tr_at_start(s->ir, &s->blocks->body);
    tr_declare_scratch(&b, f->array, &s->thread->in[1]);
}

static tr_node *copy_in(const tr_splitter *s, tr_node *label, tr_node *var, bool assigns) {
    facts *f = facts_of(s, var);
    tr_node *thread = tr_parent(label);
    tr_builder b = tr_before(s->ir, label);
    if (f->copied_for != label) {
        f->copy =
            tr_variable(&b, var->var.name, tr_access_at(&b, TR_LOAD, f->array, &thread, NULL));
        f->copied_for = label;
        f->is_stored = false;
    }
    b = tr_after(s->ir, label);
    if (assigns && !f->is_stored)
        tr_access_at(&b, TR_STORE, f->array, &thread, tr_get(&b, f->copy));
    f->is_stored |= assigns;
    return f->copy;
}

static bool has_array(const tr_splitter *s, tr_node *var) {
    return tr_within(var, s->blocks) && facts_of(s, var)->array;
}

static void connect_variables(const tr_splitter *s, tr_node *label) {
    TR_EACH_INSIDE (n, &label->body) {
        if (tr_uses_variable(n) && has_array(s, n->target))
            n->target = copy_in(s, label, n->target, tr_assigns(n));
        if (n->kind != TR_VAR || !has_array(s, n)) continue;
        tr_builder b = tr_before(s->ir, n);
        tr_set(&b, copy_in(s, label, n, true), tr_const(s->ir, n->type, 0));
    }
}

void tr_connect_regions(const tr_splitter *s) {
    connect_values(s);
    TR_EACH_INSIDE (n, &s->blocks->body)
        if (tr_uses_variable(n) && !tr_is_in_scope(n->target, n)) give_array(s, n->target);
    for (int i = 0; i < s->regions.count; i++) connect_variables(s, s->regions.items[i]->body.last);
}
