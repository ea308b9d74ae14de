#include "analysis/sources.h"

#include "ir/propagate.h"

enum { ALL_AXES = TR_MAY_REPEAT - 1 };

static int sources_of(const tr_node *n, const tr_node *loop) {
    return tr_within(n, loop) ? (int)(intptr_t)n->note : 0;
}

static bool is_counter(const tr_node *n, const tr_node *loop) {
    return n->kind == TR_FOR && tr_within(n, loop);
}

/* Whether unlike operands often give one value, as in `bins[i]`, `i // 4` and `i + j`. */
static bool merges_iterations(const tr_node *n, const tr_node *loop) {
    if (n->kind != TR_OP) return n->kind == TR_LOAD || n->kind == TR_GET;
    switch (n->op) {
    case TR_ADD:
    case TR_SUB: return is_counter(n->in[0], loop) && is_counter(n->in[1], loop);
    case TR_CAST: return tr_is_float(n->in[0]->type);
    case TR_MUL:
    case TR_NEG:
    case TR_SHL:
    case TR_MIN: /* Clamping puts these two around every index. */
    case TR_MAX: return false;
    default: return true;
    }
}

/* A variable depends on its values, and on whatever decides if they are assigned. */
static bool trace_assignment(const tr_node *set, const tr_node *loop) {
    tr_node *var = set->target;
    if (!tr_within(var, loop)) return false;
    int before = sources_of(var, loop), sources = before | sources_of(set, loop);
    for (const tr_node *n = tr_parent(set); n != tr_parent(var); n = tr_parent(n))
        sources |= n->kind == TR_BLOCK ? ALL_AXES : sources_of(n, loop);
    var->note = (void *)(intptr_t)sources;
    return sources != before;
}

static bool trace(void *loop, tr_node *n) {
    if (n->kind == TR_VAR) return false;
    int before = sources_of(n, loop);
    bool is_local = n->kind == TR_LOAD && n->access.buffer->on_stack;
    int sources = n->kind == TR_UPDATE || n->kind == TR_ATOMIC || is_local ? ALL_AXES : 0;
    if (n->kind == TR_GET)
        sources = tr_within(n->target, loop) ? sources_of(n->target, loop) : ALL_AXES;
    for (int i = 0; i < n->count; i++) sources |= sources_of(n->in[i], loop);
    if (sources && merges_iterations(n, loop)) sources |= TR_MAY_REPEAT;
    if (n->kind == TR_FOR) sources &= ALL_AXES;
    n->note = (void *)(intptr_t)sources;
    return n->kind == TR_SET ? trace_assignment(n, loop) : sources != before;
}

int tr_trace_sources(const tr_ir *ir, tr_node *loop) {
    int axis = 1;
    TR_EACH_INSIDE (n, &loop->body) n->note = NULL;
    for (tr_node *n = loop; n; n = tr_joined_loop(n), axis *= 2) n->note = (void *)(intptr_t)axis;
    tr_propagate(ir, &tr_innermost_axis(loop)->body, trace, loop);
    return axis - 1;
}

int tr_sources_of_indices(const tr_node *access, const tr_node *loop) {
    int sources = 0;
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        sources |= sources_of(access->in[axis], loop);
    return sources;
}
