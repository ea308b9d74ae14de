/* Reduction recognition: give a safe meaning to each place that all iterations of a parallel loop
 * assign, be it a local declared outside the loop or an element with loop-invariant indices.
 *     s = s + x          =>   an atomic update, which later becomes a reduction
 *     t = x; use(t)      =>   each iteration has its own t
 *     s = 2 * s + x      =>   refused
 * A shared local lives in a buffer of one element for the length of the loop. */
#include "lower/lower.h"

#include "analysis/conflict.h"
#include "analysis/dependence.h"
#include "analysis/sources.h"

enum { MAX_CHAIN = 64 };

/* A place is known by one of its accesses: a GET, SET or UPDATE, or a LOAD, STORE or ATOMIC. */
typedef struct {
    tr_ir *ir;
    tr_node *loop;
    tr_node sample;
    const char *name;
    TR_LIST(tr_node *) reads, writes, updates;
} place;

void tr_serialise(tr_ir *ir, tr_node *loop, const char *reason) {
    if (loop->loop.parallel) tr_add_remark(ir, loop, "runs in order on one thread: %s", reason);
    for (tr_node *next; loop; loop = next) {
        next = tr_joined_loop(loop);
        loop->loop.parallel = loop->loop.joined = false;
    }
}

static bool touches(const place *p, const tr_node *n) {
    if (tr_is_access(&p->sample)) return tr_is_access(n) && tr_same_indices(n, &p->sample);
    return tr_has_target(n) && n->target == p->sample.target;
}

static bool is_plain_write(const tr_node *n) { return n->kind == TR_SET || n->kind == TR_STORE; }
static bool is_plain_read(const tr_node *n) { return n->kind == TR_GET || n->kind == TR_LOAD; }

static place gather(tr_ir *ir, tr_node *loop, const tr_node *sample) {
    place p = {ir, loop, *sample,
               .name =
                   tr_is_access(sample) ? sample->access.buffer->name : sample->target->var.name};
    TR_EACH_INSIDE (n, &loop->body) {
        if (!touches(&p, n)) continue;
        if (is_plain_read(n))
            TR_PUSH(ir->cx, p.reads, n);
        else if (is_plain_write(n))
            TR_PUSH(ir->cx, p.writes, n);
        else
            TR_PUSH(ir->cx, p.updates, n);
    }
    return p;
}

/* ---- Reductions ---- */

static tr_node *uncast(tr_node *n) { return tr_is_op(n, TR_CAST) && n->uses == 1 ? n->in[0] : n; }

/* A sum may be done in a wider type than the place has, as in `bytes[k] = bytes[k] + 1`. */
static bool is_old_value(const place *p, tr_node *n) {
    const tr_node *read = uncast(n);
    return is_plain_read(read) && read->uses == 1 && touches(p, read) && n->type >= read->type;
}

/* The operation in which `value` takes in the place's old value, and nothing else sees either. */
static tr_node *find_first_link(const place *p, tr_node *value, tr_reducer reducer, int *budget) {
    if (value->kind != TR_OP || value->uses != 1 || tr_op_reducer(value->op) != reducer ||
        --*budget < 0)
        return NULL;
    for (int side = 0; side < (value->op == TR_SUB ? 1 : 2); side++) {
        tr_node *operand = value->in[side];
        if (is_old_value(p, operand)) return value;
        tr_node *deeper = find_first_link(p, operand, reducer, budget);
        if (deeper) return deeper;
    }
    return NULL;
}

static int side_of_old_value(const place *p, const tr_node *link) {
    return !is_old_value(p, link->in[0]);
}

/* As in `a[k] = a[k] + v` for a vector, whose components are all read before any is written. */
static bool is_other_component(const place *p, const tr_node *write) {
    return p->loop && write->access.buffer == p->sample.access.buffer &&
           tr_are_apart(p->ir, write, &p->sample);
}

/* Until the launch is known, a write to any buffer may be one to this element. */
static bool may_change(const place *p, const tr_node *n) {
    TR_EACH (inner, &n->body)
        if (may_change(p, inner)) return true;
    TR_EACH (inner, &n->other)
        if (may_change(p, inner)) return true;
    if (tr_is_access(&p->sample))
        return tr_has(n, TR_WRITES) && !is_other_component(p, n) &&
               n->access.buffer->on_stack == p->sample.access.buffer->on_stack;
    return touches(p, n) && tr_assigns(n);
}

static bool is_still_current(const place *p, const tr_node *read, const tr_node *write) {
    const tr_node *n = write->previous;
    while (n && n != read && !may_change(p, n)) n = n->previous;
    return n == read;
}

static tr_node *first_link(const place *p, tr_node *write) {
    tr_node *value = uncast(tr_operand_value(write));
    tr_reducer reducer = value->kind == TR_OP ? tr_op_reducer(value->op) : TR_NO_REDUCER;
    tr_node *link = reducer ? find_first_link(p, value, reducer, &(int){MAX_CHAIN}) : NULL;
    const tr_node *read = link ? uncast(link->in[side_of_old_value(p, link)]) : NULL;
    return read && is_still_current(p, read, write) ? link : NULL;
}

static tr_reducer reducer_of(const place *p) {
    if (p->updates.count) return tr_op_reducer(p->updates.items[0]->op);
    for (int i = 0; i < p->writes.count; i++) {
        const tr_node *link = first_link(p, p->writes.items[i]);
        if (link) return tr_op_reducer(link->op);
    }
    return TR_NO_REDUCER;
}

/* Folding turns `s = s & 0` into `s = 0`, which is still a link of that reduction. */
static bool absorbs(tr_reducer reducer, const tr_node *value) {
    if (tr_is_float(value->type)) return false;
    if (reducer == TR_ANY_BITS) return tr_is_int(value, -1);
    return (reducer == TR_ALL_BITS || reducer == TR_PRODUCT) && tr_is_int(value, 0);
}

static bool is_reduction(const place *p) {
    tr_reducer reducer = reducer_of(p);
    int links = 0;
    for (int i = 0; i < p->writes.count; i++) {
        const tr_node *link = first_link(p, p->writes.items[i]);
        if (link ? tr_op_reducer(link->op) != reducer
                 : !absorbs(reducer, tr_operand_value(p->writes.items[i])))
            return false;
        links += link != NULL;
    }
    return p->reads.count == links;
}

/* Only terms of the place's own type can be regrouped. Narrowing them changes no sum of integers,
 * but it rounds floats, as `+=` does. */
static bool can_narrow(const tr_node *write, const tr_node *link, bool may_round) {
    if (tr_is_float(link->type)) return may_round && tr_is_float(write->type);
    return link->op != TR_MIN && link->op != TR_MAX;
}

static void make_updates(const place *p, bool is_shared) {
    tr_reducer reducer = reducer_of(p);
    for (int i = 0; i < p->writes.count; i++) {
        tr_node *write = p->writes.items[i], *link = first_link(p, write);
        write->type = tr_operand_value(write)->type;
        write->kind = tr_is_access(write) ? TR_ATOMIC : TR_UPDATE;
        write->op = tr_reducer_op(reducer);
        if (!link) continue;
        if (!can_narrow(write, link, is_shared))
            write->in[write->count - 1] = uncast(tr_operand_value(write));
        int old = side_of_old_value(p, link);
        tr_replace(p->ir, link->in[old], NULL);
        /* What is left of the expression, without the old value, is the term. */
        tr_builder b = tr_before(p->ir, link);
        tr_node *term = link->in[!old];
        tr_replace(p->ir, link, link->op == TR_SUB ? tr_unary(&b, TR_NEG, term) : term);
    }
}

/* Folding turns `s = s + 0` into `s = s`, which would look like a race. */
static void drop_idle_writes(tr_ir *ir) {
    bool any = false;
    TR_EACH_INSIDE (n, &ir->body) {
        /* A write to a sparse field activates its cell, whatever the value. */
        if (!is_plain_write(n) || (n->kind == TR_STORE && n->access.buffer->placement)) continue;
        const place p = {.sample = *n};
        const tr_node *value = tr_operand_value(n);
        if (!is_plain_read(value) || !touches(&p, value) || !is_still_current(&p, value, n))
            continue;
        tr_replace(ir, n, NULL);
        any = true;
    }
    if (any) tr_simplify(ir);
}

/* ---- Temporaries ---- */

/* The first node from `first` on that can see a value from before, unless `*assigned` is set. */
static tr_node *exposed_read(const place *p, tr_node *first, bool *assigned) {
    for (tr_node *n = first; n && !*assigned; n = n->next) {
        if (touches(p, n) && !is_plain_write(n)) return n;
        bool in_body = false, in_other = false;
        tr_node *read = exposed_read(p, n->body.first, &in_body);
        if (!read) read = exposed_read(p, n->other.first, &in_other);
        if (read) return read;
        *assigned = touches(p, n) || (in_body && in_other);
    }
    return NULL;
}

static bool is_read_afterwards(const place *p) {
    for (tr_node *n = p->loop; n; n = tr_parent(n))
        if (exposed_read(p, n->next, &(bool){false})) return true;
    return false;
}

static void make_private(const place *p) {
    tr_builder b = tr_at_start(p->ir, &tr_innermost_axis(p->loop)->body);
    tr_node *var = tr_declare(&b, p->name, p->sample.target->type);
    TR_EACH_INSIDE (n, &p->loop->body)
        if (touches(p, n)) n->target = var;
    tr_add_remark(p->ir, p->loop, "'%s' is only a temporary, so each iteration has its own",
                  p->name);
}

/* ---- The rest ---- */

static bool stores_one_value(const place *p) {
    const tr_node *value = tr_operand_value(p->writes.items[0]);
    for (int i = 1; i < p->writes.count; i++)
        if (!tr_same(tr_operand_value(p->writes.items[i]), value)) return false;
    return !p->updates.count && !tr_within(value, p->loop);
}

/* Under `if i == 0:`, say. */
static bool is_for_one_iteration(const place *p, const tr_node *write) {
    for (const tr_node *n = write; n != p->loop; n = tr_parent(n)) {
        const tr_node *branch = tr_parent(n);
        if (branch->kind != TR_IF || n->block != &branch->body) continue;
        const tr_node *test = branch->in[0];
        if (tr_is_op(test, TR_EQ) && (test->in[0] == p->loop || test->in[1] == p->loop) &&
            !tr_within(test->in[test->in[0] == p->loop], p->loop))
            return true;
    }
    return false;
}

static void refuse_or_serialise(const place *p, const tr_node *read) {
    const tr_node *write = NULL;
    for (int i = p->writes.count; read && i-- > 0;)
        if (!is_for_one_iteration(p, p->writes.items[i])) write = p->writes.items[i];
    if (!write) {
        tr_serialise(p->ir, p->loop, tr_format(p->ir->cx, "its iterations share '%s'", p->name));
        return;
    }
    tr_error *error = p->ir->cx->error;
    tr_report(
        error, TR_COMPILE_ERROR, write->at,
        "all iterations of a parallel loop assign '%s' here and also read it, and this is not "
        "a reduction, so they would race",
        p->name);
    tr_add_note(error, read->at, "it is read here");
    tr_add_note(error, p->loop->at,
                "use op= or ti.atomic_min, ti.atomic_max and the like, or put "
                "ti.loop_config(serialize=True) before this loop");
    tr_bail(p->ir->cx);
}

static void move_to_buffer(const place *p) {
    tr_node *var = p->sample.target;
    tr_buffer *buffer = tr_add_buffer(p->ir, p->name, var->type, 0, false);
    buffer->written = buffer->read = true;
    TR_EACH_INSIDE (n, &p->loop->body) {
        if (!touches(p, n)) continue;
        n->kind = n->kind == TR_GET ? TR_LOAD : n->kind == TR_SET ? TR_STORE : TR_ATOMIC;
        n->access = (tr_access){.buffer = buffer};
    }
    tr_builder before = tr_before(p->ir, p->loop), after = tr_after(p->ir, p->loop);
    tr_access_at(&before, TR_STORE, buffer, NULL, tr_get(&before, var));
    tr_set(&after, var, tr_access_at(&after, TR_LOAD, buffer, NULL, NULL));
}

static void settle_variable(const place *p) {
    const tr_node *read = exposed_read(p, p->loop->body.first, &(bool){false});
    if (!read && !is_read_afterwards(p)) {
        make_private(p);
    } else if (is_reduction(p)) {
        make_updates(p, true);
        move_to_buffer(p);
    } else if (p->writes.count && stores_one_value(p)) {
        move_to_buffer(p);
    } else {
        refuse_or_serialise(p, read);
    }
}

/* ---- Elements ---- */

/* As when one scratch row serves every iteration, or an index is loaded again for the read. */
static bool is_read_alike(const place *p, int sources) {
    if (sources && !(sources & TR_MAY_REPEAT)) return false;
    TR_EACH_INSIDE (n, &p->loop->body)
        if (tr_has(n, TR_READS) && !tr_are_apart(p->ir, n, &p->sample) &&
            tr_sources_of_indices(n, p->loop) == sources)
            return true;
    return false;
}

static void settle_element(tr_ir *ir, tr_node *loop, const tr_node *store, int axes) {
    int sources = tr_sources_of_indices(store, loop);
    bool own = (sources & axes) == axes;
    if (!store->access.buffer->read || !tr_is_shared_array(store, loop)) return;
    if (own && !(sources & TR_MAY_REPEAT)) return;
    place p = gather(ir, loop, store);
    if (is_reduction(&p))
        make_updates(&p, !own);
    else if (own || stores_one_value(&p))
        return;
    else if (p.reads.count || p.updates.count || is_read_alike(&p, sources))
        refuse_or_serialise(&p,
                            sources ? NULL : exposed_read(&p, loop->body.first, &(bool){false}));
}

static bool has_one_iteration(const tr_node *loop) {
    for (; loop; loop = tr_joined_loop(loop))
        if (tr_constant_trips(loop) != 1) return false;
    return true;
}

static void settle_loop(tr_ir *ir, tr_node *loop) {
    if (has_one_iteration(loop)) tr_serialise(ir, loop, "it has one iteration");
    int axes = tr_trace_sources(ir, loop);
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_STORE && loop->loop.parallel && !ir->is_derived)
            settle_element(ir, loop, n, axes);
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_assigns(n) || tr_within(n->target, loop) || !loop->loop.parallel) continue;
        place p = gather(ir, loop, n);
        settle_variable(&p);
    }
}

void tr_settle_sharing(tr_ir *ir) {
    drop_idle_writes(ir);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n)) settle_loop(ir, n);
}
