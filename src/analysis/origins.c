#include "analysis/origins.h"

#include "analysis/dependence.h"
#include "ir/tree.h"

/* Stopping early only takes some data for none, and a loop that meets there then runs in order. */
enum { MAX_SWEEPS = 8 };

typedef struct {
    tr_origins o;
    tr_node **writers;
    int8_t *local_data; /* By buffer: the level of the data that is stored in a local vector. */
    bool changed;
} tracer;

static void raise_level(tracer *t, int8_t *level, int value) {
    t->changed |= value > *level;
    *level = (int8_t)TR_MAX(*level, value);
}

static tr_origin *origin_of(tracer *t, const tr_node *n) {
    tr_origin *origin = &t->o.of[n->id];
    if (n->block) return origin;
    bool is_key = n == t->o.ir->random_key;
    *origin = (tr_origin){.changes = TR_STEADY,
                          .data = is_key ? TR_ANYWHERE : TR_NEVER,
                          .is_given = !is_key && tr_is_integer(n->type)};
    return origin;
}

/* Of the data that decides whether the blocks of this structure run, and how often. */
static int control_of(const tr_origins *o, const tr_node *structure) {
    /* Which cells of a sparse loop are active is no test that keeps its iterations apart. */
    return tr_skips_inactive(structure) ? TR_NEVER : o->of[structure->id].data;
}

static int control_within(const tr_origins *o, const tr_node *n, const tr_node *outer) {
    int level = TR_NEVER;
    while ((n = tr_parent(n)) != outer) level = TR_MAX(level, control_of(o, n));
    return level;
}

static void trace_value(tracer *t, const tr_node *n, tr_origin *own) {
    bool is_inside = tr_within(n, t->o.loop);
    own->is_given = n->kind == TR_OP && !tr_is_float(n->type);
    for (int i = 0; i < n->count; i++) {
        const tr_origin *operand = origin_of(t, n->in[i]);
        raise_level(t, &own->changes, operand->changes);
        /* Wherever a loop ends, its variable takes each value on the way. */
        if (n->kind != TR_FOR || operand->data > TR_STEADY)
            raise_level(t, &own->data, operand->data);
        own->is_given &= operand->is_given;
    }
    bool is_steady_load = n->kind == TR_LOAD && !t->writers[tr_layout_of(t->o.ir, n)->group];
    if (is_inside && n->kind != TR_OP && !is_steady_load &&
        !(n->kind == TR_FOR && n->loop.parallel))
        raise_level(t, &own->changes, TR_ANYWHERE);
    int data = n->kind == TR_GET                 ? t->o.of[n->target->id].data
               : !tr_has(n, TR_READS)            ? TR_NEVER
               : n->access.buffer->per_iteration ? t->local_data[n->access.buffer->index]
                                                 : own->changes;
    raise_level(t, &own->data, TR_MIN(data, own->changes));
}

static void trace(tracer *t, const tr_node *n) {
    tr_origin *own = &t->o.of[n->id];
    trace_value(t, n, own);
    if (tr_assigns(n) || n->kind == TR_EXIT) {
        int control = control_within(&t->o, n, tr_parent(n->target));
        raise_level(t, &t->o.of[n->target->id].data, TR_MAX(own->data, control));
    } else if (tr_has(n, TR_WRITES) && n->access.buffer->per_iteration) {
        raise_level(t, &t->local_data[n->access.buffer->index],
                    TR_MAX(own->data, control_within(&t->o, n, NULL)));
    }
}

static void list_nodes(tr_origins *o) {
    int order = 0;
    TR_EACH_INSIDE (n, &o->loop->body) {
        o->of[n->id].order = ++order;
        if (tr_assigns(n)) TR_PUSH(o->ir->cx, o->of[n->target->id].sets, n);
        if (n->kind == TR_EXIT) TR_PUSH(o->ir->cx, o->exits, n);
    }
}

tr_origins tr_find_origins(const tr_ir *ir, tr_node *loop) {
    tracer t = {{ir, loop, TR_NEW(ir->cx, tr_origin, ir->node_count)},
                tr_writers(ir, loop),
                TR_NEW(ir->cx, int8_t, ir->buffers.count),
                true};
    memset(t.local_data, TR_NEVER, (size_t)ir->buffers.count);
    for (int id = 0; id < ir->node_count; id++)
        t.o.of[id] = (tr_origin){.changes = TR_STEADY, .data = TR_NEVER};
    int8_t level = 0;
    for (const tr_node *axis = loop; axis; axis = tr_joined_loop(axis))
        t.o.of[axis->id].changes = level++;
    for (int sweep = 0; t.changed && sweep < MAX_SWEEPS; sweep++) {
        t.changed = false;
        TR_EACH_INSIDE (n, &ir->body) trace(&t, n);
    }
    list_nodes(&t.o);
    return t.o;
}

bool tr_is_under_data_test(const tr_origins *o, const tr_node *n, int level) {
    for (const tr_node *up = tr_parent(n); up != o->loop; up = tr_parent(up))
        if (up->kind != TR_BLOCK && control_of(o, up) >= level) return true;
    for (int i = 0; i < o->exits.count; i++) {
        const tr_node *exit = o->exits.items[i], *up = exit;
        if (o->of[exit->id].order > o->of[n->id].order || !tr_within(n, exit->target)) continue;
        while ((up = tr_parent(up)) != exit->target)
            if (up->kind != TR_BLOCK && control_of(o, up) >= level) return true;
    }
    return false;
}
