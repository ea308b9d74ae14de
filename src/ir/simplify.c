/* Common subexpression elimination, loop-invariant code motion and constant folding in one forward
 * sweep, which also replaces the reading of a variable by the value that it is known to hold.
 *     for i: { x = n * 2; a[i] = x + n * 2 }    =>    %1 = n * 2; %2 = %1 + %1; for i: a[i] = %2
 * Later passes rely on it: a value that does not change in a loop is defined outside it. */
#include "ir/build.h"
#include "ir/flow.h"
#include "ir/tree.h"

/* The note on a VAR. */
typedef struct {
    tr_node *value;   /* What it holds here, if known. */
    int since_depth;  /* It has not changed inside any open block deeper than this. */
    tr_node *pending; /* Its last SET, if nothing can have seen that value in it. */
    int pending_since;
    bool shared; /* We are in a parallel loop that writes it: each read and write must stay. */
} variable;

typedef struct {
    variable *var;
    tr_node *value;
    int since_depth;
} change;

typedef struct {
    tr_ir *ir;
    tr_node **table; /* Open addressing. An entry counts only while its block is open. */
    int capacity, count;
    TR_LIST(tr_block *) open;
    TR_LIST(change) changes; /* To undo what an inner block learnt. */
    int structures_seen;
    int *writes; /* Per group of buffers, how many we have passed. A LOAD's note is this count. */
    const tr_node *
        *stores; /* Per group: the last write, if it is a STORE. Its note is as a LOAD's. */
    bool knows_overlaps;
    int task_depth; /* Inside a task, computing a value again beats having it passed in. */
} simplifier;

static void simplify_block(simplifier *s, tr_block *block);

/* The note on a structure holds the depth of its blocks. */
static int depth_of(const tr_block *block) {
    return block->owner ? (int)(intptr_t)block->owner->note : 0;
}

static bool is_open(const simplifier *s, const tr_block *block) {
    int depth = depth_of(block);
    return depth >= s->task_depth && depth < s->open.count && s->open.items[depth] == block;
}

/* ---- Equal values ---- */

/* Until the launch is known, any two buffers may overlap. And until sparse trees are lowered, a write
 * to one may change what another holds. */
static int *writes_before(const simplifier *s, const tr_buffer *buffer) {
    return &s->writes[s->knows_overlaps ? s->ir->layouts[buffer->index].group : 0];
}

static void pass_all_writes(simplifier *s) {
    for (int i = 0; i < s->ir->buffers.count; i++)
        if (s->ir->buffers.items[i]->written) ++*writes_before(s, s->ir->buffers.items[i]);
}

static void pass_writes_in(simplifier *s, const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body)
        if (tr_has(n, TR_WRITES)) ++*writes_before(s, n->access.buffer);
    /* A `while` may be waiting for another thread to write. */
    if (loop->kind == TR_LOOP) pass_all_writes(s);
}

static bool can_share(const tr_node *n) {
    return tr_has(n, TR_PURE) || n->kind == TR_BOUNDS || n->kind == TR_LANE ||
           (n->kind == TR_LOAD && !n->access.watched);
}

static uint64_t identity_of(const tr_node *operand) {
    return operand->kind == TR_CONST ? operand->bits : (uint64_t)operand->id;
}

static uint64_t detail_of(const tr_node *n) {
    if (n->kind == TR_LOAD || n->kind == TR_ADDRESS)
        return ((uint64_t)n->access.offset << 32) + 2 * (uint64_t)n->access.buffer->index +
               n->access.consecutive;
    bool has_index = n->kind == TR_IOTA || n->kind == TR_ZIP || n->kind == TR_UNZIP ||
                     n->kind == TR_UNPACK || n->kind == TR_SLIDE;
    return has_index ? (uint64_t)n->index : n->op;
}

static bool are_equal(const tr_node *a, const tr_node *b) {
    if (a->kind != b->kind || a->type != b->type || a->lanes != b->lanes || a->count != b->count ||
        detail_of(a) != detail_of(b))
        return false;
    for (int i = 0; i < a->count; i++) {
        const tr_node *x = a->in[i], *y = b->in[i];
        if (x->kind != y->kind || x->type != y->type || identity_of(x) != identity_of(y))
            return false;
    }
    return true;
}

static tr_node **entry_for(const simplifier *s, const tr_node *n) {
    uint64_t key[TR_MAX_RANK + 4] = {n->kind, n->type, detail_of(n)};
    for (int i = 0; i < n->count; i++) key[3 + i] = identity_of(n->in[i]);
    for (uint64_t i = tr_hash(key, (size_t)(3 + n->count) * sizeof *key);; i++) {
        tr_node **entry = &s->table[i & (uint64_t)(s->capacity - 1)];
        /* Each line gives a warning of its own. */
        if (!*entry || (are_equal(*entry, n) && tr_warns(s->ir, *entry) == tr_warns(s->ir, n)))
            return entry;
    }
}

static void grow_table(simplifier *s) {
    tr_node **old = s->table;
    int old_capacity = s->capacity;
    s->capacity = TR_MAX(256, 2 * old_capacity);
    s->table = TR_NEW(s->ir->cx, tr_node *, s->capacity);
    for (int i = 0; i < old_capacity; i++)
        if (old[i]) *entry_for(s, old[i]) = old[i];
}

/* Moves a node before the outermost loop, deeper than `needed`, that changes none of its
 * operands. */
static void hoist(simplifier *s, tr_node *n, int needed) {
    for (int i = 0; i < n->count; i++) {
        tr_node *operand = n->in[i];
        if (operand->block)
            needed = TR_MAX(needed, depth_of(operand->block) + (operand->kind == TR_FOR));
    }
    tr_node *outermost = NULL;
    for (int depth = s->open.count - 1; depth > needed; depth--) {
        tr_node *owner = s->open.items[depth]->owner;
        if (owner->kind == TR_TASK) break;
        if (tr_has(owner, TR_REPEATS) && !owner->loop.joined) outermost = owner;
    }
    if (!outermost) return;
    tr_builder b = tr_before(s->ir, outermost);
    tr_move(&b, n);
}

/* What the last write put where this node loads from, or NULL. */
static tr_node *stored_value(const simplifier *s, const tr_node *n) {
    if (n->kind != TR_LOAD || n->access.watched || n->lanes > 1) return NULL;
    const int *writes = writes_before(s, n->access.buffer);
    const tr_node *store = s->stores[writes - s->writes];
    bool is_last = store && (intptr_t)store->note == *writes && is_open(s, store->block);
    return is_last && store->access.copy == n->access.copy && tr_same_indices(store, n)
               ? tr_operand_value(store)
               : NULL;
}

static void pass_write(simplifier *s, tr_node *n) {
    int *writes = writes_before(s, n->access.buffer);
    n->note = (void *)(intptr_t)++ * writes;
    bool is_plain = n->kind == TR_STORE && n->lanes == 1 && !n->access.masked;
    s->stores[writes - s->writes] =
        is_plain && s->knows_overlaps && !tr_has_blocks(s->ir) ? n : NULL;
}

static void share(simplifier *s, tr_node *n) {
    if (2 * s->count >= s->capacity) grow_table(s);
    tr_node **entry = entry_for(s, n);
    n->note = n->kind == TR_LOAD ? (void *)(intptr_t)*writes_before(s, n->access.buffer) : NULL;
    if (*entry && is_open(s, (*entry)->block) && (*entry)->note == n->note) {
        tr_replace(s->ir, n, n->type ? *entry : NULL);
        return;
    }
    s->count += !*entry;
    *entry = n;
    if (tr_has(n, TR_PURE)) hoist(s, n, 0);
}

/* ---- Variables ---- */

static void learn(simplifier *s, variable *var, tr_node *value, int since_depth) {
    if (var->value == value && var->since_depth == since_depth) return;
    TR_PUSH(s->ir->cx, s->changes, (change){var, var->value, var->since_depth});
    var->value = value;
    var->since_depth = since_depth;
}

static void forget_assigned(simplifier *s, const tr_node *structure, const tr_block *block,
                            bool entering) {
    TR_EACH_INSIDE (n, block) {
        if (!tr_assigns(n) || tr_within(n->target, structure)) continue;
        variable *var = n->target->note;
        learn(s, var, NULL, s->open.count - !entering);
        if (tr_is_parallel(structure)) var->shared = entering;
    }
}

static void simplify_get(simplifier *s, tr_node *n) {
    variable *var = n->target->note;
    if (var->shared) return;
    if (var->value) {
        tr_replace(s->ir, n, var->value);
        return;
    }
    hoist(s, n, TR_MAX(var->since_depth, depth_of(n->target->block)));
    learn(s, var, n, var->since_depth);
}

static void simplify_set(simplifier *s, tr_node *n) {
    variable *var = n->target->note;
    if (var->shared) return;
    if (var->value == n->in[0]) {
        tr_replace(s->ir, n, NULL);
        return;
    }
    if (var->pending && var->pending_since == s->structures_seen)
        tr_replace(s->ir, var->pending, NULL);
    var->pending = n;
    var->pending_since = s->structures_seen;
    learn(s, var, n->in[0], s->open.count - 1);
}

static void spell_out_update(simplifier *s, tr_node *n) {
    if (((variable *)n->target->note)->shared) return;
    tr_builder b = tr_before(s->ir, n);
    tr_node *old = tr_get(&b, n->target);
    tr_set(&b, n->target, tr_updated(&b, n->op, old, n->in[0]));
    tr_replace(s->ir, n, old);
}

/* ---- The sweep ---- */

static void simplify_structure(simplifier *s, tr_node *n) {
    n->note = (void *)(intptr_t)s->open.count;
    if (tr_has(n, TR_REPEATS)) {
        forget_assigned(s, n, &n->body, true);
        pass_writes_in(s, n);
    }
    if (n->kind == TR_TASK) s->task_depth = s->open.count;
    simplify_block(s, &n->body);
    simplify_block(s, &n->other);
    if (n->kind == TR_TASK) s->task_depth = 0;
    forget_assigned(s, n, &n->body, false);
    forget_assigned(s, n, &n->other, false);
}

static void simplify_node(simplifier *s, tr_node *n) {
    tr_builder b = tr_before(s->ir, n);
    tr_node *folded = n->kind == TR_OP ? tr_fold(&b, n->op, n->type, n->in) : stored_value(s, n);
    if (folded)
        tr_replace(s->ir, n, folded);
    else if (can_share(n) && !(n->kind == TR_BOUNDS && s->ir->awaits_cuts))
        share(s, n);
    else if (tr_has(n, TR_WRITES))
        pass_write(s, n);
    else if (n->kind == TR_BARRIER)
        pass_all_writes(s);
    else if (n->kind == TR_VAR)
        n->note = TR_NEW(s->ir->cx, variable, 1);
    else if (n->kind == TR_GET)
        simplify_get(s, n);
    else if (n->kind == TR_SET)
        simplify_set(s, n);
    else if (n->kind == TR_UPDATE)
        spell_out_update(s, n);
    else if (!tr_prune_structure(s->ir, n) && (n->body.first || n->other.first))
        simplify_structure(s, n);
}

static void simplify_block(simplifier *s, tr_block *block) {
    int changes = s->changes.count;
    TR_PUSH(s->ir->cx, s->open, block);
    s->structures_seen++;
    /* `done` is the last finished node. What a rule puts before the current one is visited too. */
    for (tr_node *done = NULL, *n; (n = done ? done->next : block->first);) {
        for (int i = 0; i < n->count; i++) n->in[i] = tr_original(n->in[i]);
        if (n->kind != TR_COPY) simplify_node(s, n);
        if (n->kind == TR_COPY)
            tr_unlink(n);
        else if (n->block == block)
            done = n;
    }
    s->structures_seen++;
    s->open.count--;
    while (s->changes.count > changes) {
        change undone = s->changes.items[--s->changes.count];
        undone.var->value = undone.value;
        undone.var->since_depth = undone.since_depth;
    }
}

void tr_simplify(tr_ir *ir) {
    do {
        simplifier s = {ir, .writes = TR_NEW(ir->cx, int, ir->buffers.count),
                        .stores = TR_NEW(ir->cx, const tr_node *, ir->buffers.count),
                        .knows_overlaps = ir->layouts && !tr_has_trees(ir)};
        simplify_block(&s, &ir->body);
        tr_remove_dead(ir);
    } while (tr_straighten(ir));
}
