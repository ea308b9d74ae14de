#include "analysis/variation.h"

#include "analysis/dependence.h"
#include "ir/propagate.h"

enum { MAX_STRIDE = 1 << 20 }; /* So that no two lanes can wrap round to one value. */

static tr_variation *own(const tr_node *n) { return n->note; }

const tr_variation *tr_variation_of(const tr_lockstep *l, const tr_node *n) {
    static const tr_variation uniform;
    return tr_within(n, l->loop) ? own(n) : &uniform;
}

/* ---- Shapes ---- */

static tr_variation linear(tr_wide stride) {
    if (stride < -MAX_STRIDE || stride > MAX_STRIDE) return (tr_variation){TR_VARYING};
    return (tr_variation){stride ? TR_LINEAR : TR_UNIFORM, .stride = (int64_t)stride};
}

static tr_variation shape_of_op(const tr_lockstep *l, const tr_node *n) {
    const tr_node *right = n->in[n->count - 1];
    tr_wide x = tr_variation_of(l, n->in[0])->stride, y = tr_variation_of(l, right)->stride;
    if (n->type < TR_I32 || tr_is_float(n->type)) return (tr_variation){TR_VARYING};
    if (n->op == TR_ADD) return linear(x + y);
    if (n->op == TR_SUB) return linear(x - y);
    if (n->op == TR_MUL && right->kind == TR_CONST) return linear(x * (int64_t)right->bits);
    /* Widening keeps the lanes' stride only if they cannot have wrapped, like the loop's own. */
    bool keeps_stride =
        n->op == TR_CAST && ((n->in[0] == l->loop && n->type == TR_I64) ||
                             tr_types[n->type].bits <= tr_types[n->in[0]->type].bits);
    return keeps_stride ? linear(x) : (tr_variation){TR_VARYING};
}

bool tr_is_per_lane(const tr_lockstep *l, const tr_node *n) {
    return tr_is_access(n) && n->access.buffer->per_iteration && l->loop->loop.independent;
}

static tr_variation shape_of(const tr_lockstep *l, const tr_node *n) {
    if (tr_is_per_lane(l, n)) return (tr_variation){TR_VARYING};
    if (n->kind == TR_REDUCE) return (tr_variation){TR_UNIFORM};
    if (n->kind == TR_FOR) return *tr_variation_of(l, n->in[0]);
    if (n->kind == TR_GET && (tr_within(n->target, l->loop) || n->target->note))
        return (tr_variation){own(n->target)->shape};
    tr_shape shape = n->kind == TR_ATOMIC || n->kind == TR_SWAP ? TR_VARYING : TR_UNIFORM;
    for (int i = 0; i < n->count; i++) shape = TR_MAX(shape, tr_variation_of(l, n->in[i])->shape);
    if (shape != TR_LINEAR) return (tr_variation){shape};
    return n->kind == TR_OP ? shape_of_op(l, n) : (tr_variation){TR_VARYING};
}

/* Lanes that have left a block never read a variable that is only read inside it, so what they hold
 * there does not matter. That keeps the mask off the critical path of an iteration. */
static bool is_dead_after(const tr_node *var, const tr_node *structure) {
    if (structure->kind == TR_IF || !tr_within(own(var)->readers, structure)) return false;
    for (const tr_node *n = tr_parent(structure); n != tr_parent(var); n = tr_parent(n))
        if (tr_has(n, TR_REPEATS)) return false;
    return true;
}

static bool set_flag(bool *flag) {
    bool changed = !*flag;
    *flag = true;
    return changed;
}

static bool judge_set(const tr_lockstep *l, const tr_node *set) {
    const tr_node *var = set->target;
    if (!tr_within(var, l->loop)) return set_flag(&own(set)->masked);
    for (const tr_node *n = tr_parent(set); n != tr_parent(var); n = tr_parent(n))
        own(set)->masked |= own(n)->divergent && !is_dead_after(var, n);
    if (own(var)->shape || !(own(set)->masked || own(set)->shape)) return false;
    own(var)->shape = TR_VARYING;
    return true;
}

static bool judge_exit(const tr_node *exit) {
    const tr_node *beyond = tr_parent(exit->target);
    bool divergent = false, changed = false;
    for (const tr_node *n = tr_parent(exit); n != beyond; n = tr_parent(n))
        divergent |= own(n)->divergent;
    for (const tr_node *n = tr_parent(exit); divergent && n != beyond; n = tr_parent(n))
        if (n->kind == TR_BLOCK) changed |= set_flag(&own(n)->divergent);
    return changed;
}

/* What it finds only ever moves from uniform towards varying. */
static bool judge(void *lockstep, tr_node *n) {
    const tr_lockstep *l = lockstep;
    if (n->kind == TR_VAR) return false;
    tr_variation found = shape_of(l, n);
    bool changed = own(n)->shape != found.shape || own(n)->stride != found.stride;
    own(n)->shape = found.shape;
    own(n)->stride = found.stride;
    for (int i = 0; (n->kind == TR_IF || n->kind == TR_FOR) && i < n->count; i++)
        if (tr_variation_of(l, n->in[i])->shape) changed |= set_flag(&own(n)->divergent);
    if (n->kind == TR_SET) return judge_set(l, n);
    return n->kind == TR_EXIT ? judge_exit(n) : changed;
}

/* ---- Reductions ---- */

/* A running result may only be combined with another term, chosen between, or assigned back. Then
 * each lane can keep a result of its own, starting from the identity. Returns the variable that
 * `n` uses in some other way. */
static const tr_node *follow_running(const tr_lockstep *l, const tr_node *n) {
    tr_node *var = NULL;
    int running = 0;
    for (int i = 0; i < n->count; i++) {
        tr_node *of = tr_variation_of(l, n->in[i])->running;
        if (of && var && of != var) return of;
        if (of) var = of;
        running |= (of != NULL) << i % 8;
    }
    if (n->kind == TR_GET && !tr_within(n->target, l->loop) && n->target->note)
        own(n)->running = n->target;
    if (n->kind == TR_SET && !tr_within(n->target, l->loop))
        return var == n->target ? NULL : n->target;
    if (!var) return NULL;
    own(n)->running = var;
    if (tr_is_op(n, TR_SELECT)) return running == 6 ? NULL : var;

    tr_reducer reducer = n->kind == TR_OP ? tr_op_reducer(n->op) : TR_NO_REDUCER;
    if (!own(var)->reducer) own(var)->reducer = reducer;
    bool one_side = running == 1 || (running == 2 && n->op != TR_SUB);
    return reducer && reducer == own(var)->reducer && one_side ? NULL : var;
}

static const char *find_obstacle(const tr_ir *ir, const tr_lockstep *l) {
    const tr_node *carried = NULL;
    TR_EACH_INSIDE (n, &l->loop->body)
        if (!carried) carried = follow_running(l, n);
    for (int i = 0; !carried && i < l->accumulators.count; i++) {
        const tr_node *var = l->accumulators.items[i];
        tr_reducer reducer = own(var)->reducer;
        bool rounds = tr_is_float(var->type) && (reducer == TR_SUM || reducer == TR_PRODUCT);
        if (!reducer) carried = var;
        if (rounds && tr_keeps_order(l->loop, tr_parent(var)))
            return tr_format(ir->cx, "serialize=True keeps the order of the %s into '%s'",
                             tr_reducer_name(reducer), var->var.name);
    }
    if (!carried) return NULL;
    return tr_format(ir->cx, "'%s' carries a value from one iteration to the next",
                     carried->var.name);
}

static tr_node *common_holder(tr_node *a, tr_node *b) {
    while (a && !tr_within(b, a)) a = tr_parent(a);
    return a ? a : b;
}

tr_lockstep tr_analyse_lockstep(const tr_ir *ir, tr_node *loop) {
    tr_lockstep l = {.loop = loop};
    loop->note = tr_copy(ir->cx, &(tr_variation){TR_LINEAR, .stride = 1}, sizeof(tr_variation));
    TR_EACH_INSIDE (n, &loop->body) {
        n->note = TR_NEW(ir->cx, tr_variation, 1);
        if (tr_uses_variable(n) && !tr_within(n->target, loop)) n->target->note = NULL;
    }
    TR_EACH_INSIDE (n, &loop->body) {
        if (n->kind == TR_GET && tr_within(n->target, loop))
            own(n->target)->readers = common_holder(own(n->target)->readers, n);
        if (n->kind != TR_SET || n->target->note) continue;
        n->target->note = tr_copy(ir->cx, &(tr_variation){TR_VARYING}, sizeof(tr_variation));
        TR_PUSH(ir->cx, l.accumulators, n->target);
    }
    tr_propagate(ir, &loop->body, judge, &l);
    l.obstacle = find_obstacle(ir, &l);
    return l;
}

tr_pattern tr_pattern_of(const tr_ir *ir, const tr_lockstep *l, const tr_node *access) {
    const tr_layout *layout = tr_layout_of(ir, access);
    if (tr_is_per_lane(l, access))
        return tr_variation_of(l, access->in[0])->shape ? TR_SPREAD : TR_CONSECUTIVE;
    bool spread = false, consecutive = true, moves = false;
    for (int axis = 0; axis < access->access.buffer->rank; axis++) {
        const tr_variation *index = tr_variation_of(l, access->in[axis]);
        if (index->shape == TR_UNIFORM) continue;
        moves = true;
        spread |= index->shape == TR_LINEAR;
        consecutive &= index->stride == 1 && axis == layout->unit_axis;
    }
    if (!moves) return TR_ONE_PLACE;
    return consecutive ? TR_CONSECUTIVE : spread && !layout->tangled ? TR_SPREAD : TR_SCATTERED;
}
