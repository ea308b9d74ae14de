/* Strategy selection: choose from the tables of strategies, and tell `explain` what was chosen. */
#include "vector/strategies.h"

#include "vector/stencil.h"

#define ADDRESS_OF(name) &tr_##name,
static const tr_access_strategy *const accesses[] = {TR_ACCESS_STRATEGIES(ADDRESS_OF)};
static const tr_loop_strategy *const loops[] = {TR_LOOP_STRATEGIES(ADDRESS_OF)};
_Static_assert(TR_COUNT(accesses) <= 64, "tr_variation.strategies has a bit for each");

static uint64_t classify(const tr_vectoriser *v, const tr_node *n) {
    tr_variation *known = n->note;
    if (known->strategies) return known->strategies;
    for (int i = 0; i < TR_COUNT(accesses); i++)
        known->strategies |= (uint64_t)accesses[i]->matches(v, n) << i;
    return known->strategies;
}

double tr_access_cost(const tr_vectoriser *v, const tr_node *n) {
    return accesses[__builtin_ctzll(classify(v, n))]->cost(v, n);
}

bool tr_needs_gather(const tr_vectoriser *v, const tr_node *n) {
    for (uint64_t rows = classify(v, n); rows; rows &= rows - 1)
        if (accesses[__builtin_ctzll(rows)]->is_dense) return false;
    return tr_pattern_in(v, n) > TR_CONSECUTIVE;
}

/* Only an access's first copy is named, and not the tail's; nor are the compiler's own lists. */
static void note_use(const tr_vectoriser *v, const tr_node *n, tr_text *names) {
    const tr_buffer *array = n->access.buffer;
    bool is_ours = array->on_stack && !array->per_iteration && !array->is_private;
    if (tr_variation_in(v, n)->is_named || (is_ours && n->kind != TR_LOOKUP)) return;
    ((tr_variation *)n->note)->is_named = true;
    const char *name = tr_format(names->cx = v->ir->cx, " '%s'", array->name);
    if (!names->bytes || !strstr(names->bytes, name))
        tr_write(names, "%s%s", names->bytes ? "," : "", name);
}

tr_node *tr_widen_access(const tr_part *a) {
    uint64_t rows = classify(a->v, a->n); /* The last row matches everything, and always emits. */
    tr_node *value;
    if (tr_needs_gather(a->v, a->n)) tr_fetch_next_rows(a);
    while (!(value = accesses[__builtin_ctzll(rows)]->emit(a))) rows &= rows - 1;
    note_use(a->v, a->n, &a->v->users[__builtin_ctzll(rows)]);
    return value;
}

const tr_loop_strategy *tr_find_loop_strategy(const tr_vectoriser *v, tr_moment moment) {
    for (int i = 0; i < TR_COUNT(loops); i++)
        if (loops[i]->moment == moment && (!loops[i]->matches || loops[i]->matches(v)))
            return loops[i];
    return NULL;
}

bool tr_runs_in_lockstep(const tr_node *loop) {
    return loop->loop.plan && loop->loop.plan->strategy->emit;
}

static void follow_plan(tr_ir *ir, const tr_machine *machine, tr_node *loop, tr_moment moment) {
    const tr_node before = *loop; /* Its strategy may replace it. */
    bool in_lockstep = tr_runs_in_lockstep(loop);
    tr_vectoriser v = {ir, machine, loop, .writers = tr_writers(ir, loop)};
    if (in_lockstep && moment == TR_AT_RESHAPING) tr_tabulate_tests(&v);
    v.lanes = loop->loop.plan->lanes;
    v.parts = loop->loop.plan->parts;
    v.copies = TR_NEW(ir->cx, const tr_buffer *, ir->buffers.count);
    v.users = TR_NEW(ir->cx, tr_text, TR_COUNT(accesses));
    if (in_lockstep) v.lockstep = tr_analyse_lockstep(ir, loop);
    if (v.lockstep.obstacle && moment == TR_AT_EMITTING) return; /* Simplifying has changed it. */
    const tr_loop_strategy **s = &loop->loop.plan->strategy;
    const tr_loop_strategy *better = *s == &tr_plain ? tr_find_loop_strategy(&v, moment) : NULL;
    if (better) *s = better;
    void (*run)(tr_vectoriser *) = moment == TR_AT_EMITTING ? (*s)->emit : (*s)->reshape;
    if (run) run(&v);
    if (!before.loop.id || (in_lockstep && moment != TR_AT_EMITTING)) return;
    const char *text = (*s)->name;
    for (int i = 0; i < TR_COUNT(accesses); i++)
        if (v.users[i].bytes)
            text = tr_format(ir->cx, "%s; %s:%s", text, accesses[i]->name, v.users[i].bytes);
    tr_add_remark(ir, &before, "strategy: %s", text);
}

/* Inner loops come first: scanning leaves operands that the analysis cannot see through. */
static void follow_plans(tr_ir *ir, const tr_machine *machine, tr_block *block, tr_moment moment) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        follow_plans(ir, machine, &n->body, moment);
        follow_plans(ir, machine, &n->other, moment);
        if (n->kind == TR_FOR && n->loop.plan) follow_plan(ir, machine, n, moment);
    }
}

void tr_prepare_vector_loops(tr_ir *ir, const tr_machine *machine) {
    follow_plans(ir, machine, &ir->body, TR_AT_RESHAPING);
}

void tr_vectorise(tr_ir *ir, const tr_machine *machine) {
    follow_plans(ir, machine, &ir->body, TR_AT_EMITTING);
}
