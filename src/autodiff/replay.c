/* Recomputation: run a block of the primal again, for the values that its adjoint needs.
 *
 * An argument is never written again. A scratch array is written by the sweep that declares it, so the
 * sweeps of inner blocks find it as it ends up. A load that is overwritten later keeps a log for them.
 *     for i: { v = t[i]; t[i + 1] = 0 }    =>    for i: { v = t[i]; log[i] = v; t[i + 1] = 0 } */
#include "autodiff/reverse.h"

#include "analysis/dependence.h"

/* A loop that can be left may have a limit far above what it ever reaches. */
enum { MOST_TRIPS_IF_LEFT = 1024 };

void tr_map_indices(const tr_reverser *r, const tr_node *access, tr_node **indices) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        indices[axis] = tr_copy_of(r, access->in[axis]);
}

/* ---- Logs ---- */

/* Those between its array's declaration and the load, outermost first. */
static tr_nodes loops_around(const tr_reverser *r, const tr_node *load) {
    const tr_node *declaration = tr_about_array(r->d, load->access.buffer)->declaration;
    tr_nodes loops = {0};
    for (tr_node *n = tr_loop_around(load); n && !tr_within(declaration, n);
         n = tr_loop_around(n)) {
        TR_PUSH(r->ir->cx, loops, n);
        memmove(loops.items + 1, loops.items, (size_t)(loops.count - 1) * sizeof(tr_node *));
        loops.items[0] = n;
    }
    return loops;
}

static tr_node *room_for(tr_builder *b, tr_node *loop) {
    tr_node *most = loop->kind == TR_FOR ? tr_limit_on_trips(b, loop) : NULL;
    if (!most || tr_loop_statement(loop) == loop) return most;
    return most->kind == TR_CONST && most->bits <= MOST_TRIPS_IF_LEFT ? most : NULL;
}

tr_node *tr_unlimited_loop(tr_reverser *r, const tr_node *load) {
    tr_nodes loops = loops_around(r, load);
    tr_builder nowhere = tr_at_end(r->ir, TR_NEW(r->ir->cx, tr_block, 1));
    for (int i = 0; i < loops.count; i++)
        if (i == TR_MAX_RANK - 1 || !room_for(&nowhere, loops.items[i])) return loops.items[i];
    return NULL;
}

static const tr_buffer *declare_log(tr_reverser *r, tr_builder *b, const tr_node *load) {
    if (tr_unlimited_loop(r, load)) return NULL;
    tr_nodes loops = loops_around(r, load);
    tr_node *extents[TR_MAX_RANK];
    for (int i = 0; i < loops.count; i++) extents[i] = room_for(b, loops.items[i]);
    const tr_buffer *array = load->access.buffer;
    tr_buffer like = {array->name, array->type, loops.count};
    /* It can then have a copy for each lane, as the array does. */
    like.per_iteration = array->per_iteration && loops.count == 1 && extents[0]->kind == TR_CONST &&
                         extents[0]->bits && extents[0]->bits <= array->extents[0]->bits;
    tr_buffer *log = tr_declare_like(b, &like, ".log", extents);
    log->is_trusted = true;
    return log;
}

static tr_node *access_log(tr_reverser *r, tr_builder *b, const tr_node *load, tr_node *value) {
    tr_nodes loops = loops_around(r, load);
    tr_node *at[TR_MAX_RANK];
    for (int i = 0; i < loops.count; i++)
        at[i] = tr_binary(b, TR_SUB, tr_copy_of(r, loops.items[i]),
                          tr_copy_of(r, loops.items[i]->in[0]));
    return tr_access_at(b, value ? TR_STORE : TR_LOAD, r->nodes[load->id].log, at, value);
}

/* ---- Arrays ---- */

static bool is_written_now(const tr_reverser *r, const tr_buffer *array) {
    return array->slot < 0 &&
           (r->arrays[array->index].sweep == r->sweep || tr_about_array(r->d, array)->is_versioned);
}

static void replay_declaration(tr_reverser *r, tr_builder *b, const tr_node *n) {
    tr_array_image *image = &r->arrays[n->access.buffer->index];
    tr_node *extents[TR_MAX_RANK];
    tr_map_indices(r, n, extents);
    /* The primal would have failed at a negative one. */
    for (int axis = 0; axis < n->count; axis++)
        extents[axis] = tr_with_number(b, TR_MAX, extents[axis], 0);
    image->copy = tr_declare_like(b, n->access.buffer, "", extents);
    image->sweep = r->sweep;
    for (int i = 0; i < image->logged.count; i++)
        r->nodes[image->logged.items[i]->id].log = declare_log(r, b, image->logged.items[i]);
}

static tr_node *replay_access(tr_reverser *r, tr_builder *b, tr_node *n) {
    const tr_buffer *array = n->access.buffer;
    bool is_current = is_written_now(r, array), has_log = r->nodes[n->id].log != NULL;
    if (n->kind != TR_LOAD && !is_current) return NULL;
    if (has_log && !is_current) return access_log(r, b, n, NULL);
    tr_node *at[TR_MAX_RANK];
    tr_map_indices(r, n, at);
    tr_node *copy = tr_access_at(b, n->kind, r->arrays[array->index].copy, at,
                                 n->kind == TR_LOAD ? NULL : tr_copy_of(r, tr_operand_value(n)));
    copy->op = n->op;
    if (has_log) access_log(r, b, n, copy);
    if (!is_current && (array->slot >= 0 || !tr_about(r->d, n)->is_last))
        TR_PUSH(r->ir->cx, r->placeholders, (tr_placeholder){copy, n});
    return copy;
}

/* ---- State ---- */

static void add_item(tr_ctx *cx, tr_state_items *items, tr_state_item item) {
    int i = items->count;
    while (i && (items->items[i - 1].var != item.var || items->items[i - 1].array != item.array))
        i--;
    if (i)
        items->items[i - 1].is_changed |= item.is_changed;
    else
        TR_PUSH(cx, *items, item);
}

tr_state_items *tr_state_of(tr_reverser *r, tr_node *statement) {
    tr_ctx *cx = r->ir->cx;
    tr_state_items **items = &r->nodes[statement->id].state;
    if (*items) return *items;
    *items = TR_NEW(cx, tr_state_items, 1);
    for (tr_node *n = statement; n != statement->next; n = tr_following(n, statement->block)) {
        if (tr_uses_variable(n) && !tr_within(n->target, statement))
            add_item(cx, *items, (tr_state_item){n->target, NULL, tr_assigns(n)});
        const tr_array_facts *array =
            tr_is_access(n) ? tr_about_array(r->d, n->access.buffer) : NULL;
        if (array && array->is_versioned && !tr_within(array->declaration, statement))
            add_item(cx, *items, (tr_state_item){NULL, n->access.buffer, n->kind != TR_LOAD});
    }
    return *items;
}

static void keep_state(tr_reverser *r, tr_builder *b, tr_node *statement) {
    tr_state_items *items = tr_state_of(r, statement);
    for (tr_state_item *item = items->items; item < items->items + items->count; item++) {
        if (item->var) {
            item->value = tr_get(b, r->nodes[item->var->id].copy);
            continue;
        }
        const tr_buffer *now = r->arrays[item->array->index].copy;
        item->contents = tr_declare_like(b, now, "", now->extents);
        tr_copy_array(b, item->contents, now);
    }
}

void tr_renew(tr_reverser *r, tr_builder *b, const tr_state_item *item) {
    if (item->var)
        r->nodes[item->var->id].copy = tr_declare(b, item->var->var.name, item->var->type);
    else
        r->arrays[item->array->index].copy =
            tr_declare_like(b, item->contents, "", item->contents->extents);
}

void tr_restore(tr_reverser *r, tr_builder *b, const tr_state_item *item) {
    if (!item->var && !item->is_changed) {
        r->arrays[item->array->index].copy = item->contents;
        return;
    }
    tr_renew(r, b, item);
    if (item->var)
        tr_set(b, r->nodes[item->var->id].copy, item->value);
    else
        tr_copy_array(b, r->arrays[item->array->index].copy, item->contents);
}

/* ---- Statements ---- */

static void replay(tr_reverser *r, tr_builder *b, tr_node *n);

static void replay_all(tr_reverser *r, tr_block *copy, const tr_block *block) {
    tr_builder b = tr_at_end(r->ir, copy);
    TR_EACH (n, block) replay(r, &b, n);
}

/* Checks are made afresh for the accesses that stay. An exit is left out of a loop's own adjoint. */
static bool is_left_out(const tr_reverser *r, const tr_node *n) {
    return n->kind == TR_BOUNDS || n->kind == TR_REPORT || n->kind == TR_RESULT ||
           (n->kind == TR_EXIT && !r->nodes[n->target->id].copy);
}

static void replay(tr_reverser *r, tr_builder *b, tr_node *n) {
    tr_node **copy = &r->nodes[n->id].copy;
    b->at = n->at;
    if (n->kind == TR_SCRATCH) {
        replay_declaration(r, b, n);
    } else if (tr_is_access(n)) {
        *copy = replay_access(r, b, n);
    } else if (tr_is_passing_mark(n)) {
        *copy = tr_copy_of(r, n->in[0]);
    } else if (!is_left_out(r, n)) {
        tr_node *made = *copy = tr_clone_node(b, n, n->count, n->in);
        for (int i = 0; i < n->count; i++) made->in[i] = tr_copy_of(r, n->in[i]);
        if (tr_has_target(n)) made->target = tr_copy_of(r, n->target);
        replay_all(r, &made->body, &n->body);
        replay_all(r, &made->other, &n->other);
    }
}

void tr_sweep(tr_reverser *r, tr_builder *b, const tr_block *block, bool for_adjoint) {
    bool has_scratch = false;
    r->sweep++;
    TR_EACH (n, block) {
        bool is_structure = n->body.first || n->other.first;
        has_scratch |= n->kind == TR_SCRATCH;
        if (for_adjoint && is_structure) keep_state(r, b, n);
        /* Leaving out the last keeps the work linear in the depth of a nest. */
        if (!for_adjoint || !is_structure || n->next || has_scratch) replay(r, b, n);
    }
}
