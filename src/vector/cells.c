/* Array regrouping: interleave the private copies of what a loop updates cell by cell.
 *     momentum[i, j, 0] += x; momentum[i, j, 1] += y; mass[i, j] += w
 * =>  cells[0, i * n + j, 0] += x; cells[0, i * n + j, 1] += y; cells[0, i * n + j, 2] += w
 * A cell then lies in one cache line, and takes one vector update; see whole_cells.c. The first
 * index is the distance from a cell that the block has updated before, so that all the cells round
 * a base share one address. Even the calling thread needs such a copy, which the runtime merges
 * into the arrays. So this is only for arrays that get more updates than they have elements.
 * An index that an argument gives, as in momentum[t, i, j], picks a component too. The copies are then
 * of that slice alone. */
#include "analysis/gathers.h"
#include "base/names.h"
#include "vector/vectorise.h"

enum { CELL_RANK = 3, VECTOR_MEMBERS = 4 };

/* The updates of one cell, with no structure between them. */
typedef struct {
    tr_node *indices[TR_MAX_RANK];
    const tr_node *stretch; /* The first node after the last structure before them. */
    unsigned targets;       /* A bit for each that is updated. */
    tr_nodes updates;
} visit;

/* How a target's indices divide into those of a cell and those of a component. */
typedef struct {
    unsigned cell_axes;
    int rank; /* Of its cells. */
    bool is_crowded, is_sliced;
    TR_LIST(tr_plane) components; /* One more than TR_MAX_MEMBERS at most. */
    tr_nodes updates;
} division;

typedef struct {
    tr_ir *ir;
    tr_task *task;
    division divisions[TR_MAX_TARGETS];
    TR_LIST(visit *) visits;
    tr_names known; /* Visits and anchors, by the text of their keys. */
} regrouper;

/* ---- Cells and components ---- */

static tr_plane component_of(const division *d, const tr_node *update) {
    tr_plane c = {update->access.buffer->slot, update->access.buffer->rank};
    for (int axis = 0; axis < c.rank; axis++) {
        tr_slice_index slice = tr_slice_of(update->in[axis]);
        if (d->cell_axes >> axis & 1) {
            c.indices[axis] = TR_CELL_AXIS;
        } else if (slice.argument) {
            c.slices[axis].slot = slice.argument->param.slot + 1;
            c.slices[axis].offset = slice.offset;
        } else {
            c.indices[axis] = (int)update->in[axis]->bits;
        }
    }
    return c;
}

static int position_among(const tr_plane *all, int count, tr_plane c) {
    int k = 0;
    while (k < count && memcmp(&all[k], &c, sizeof c) != 0) k++;
    return k;
}

static void divide(tr_ctx *cx, division *d) {
    unsigned slice_axes = 0;
    for (int i = 0; i < d->updates.count; i++) {
        const tr_node *n = d->updates.items[i];
        d->is_crowded |= n->access.crowded;
        for (int axis = 0; axis < n->access.buffer->rank; axis++)
            if (tr_slice_of(n->in[axis]).argument)
                slice_axes |= 1U << axis;
            else if (n->in[axis]->kind != TR_CONST || n->in[axis]->bits > INT32_MAX)
                d->cell_axes |= 1U << axis;
    }
    d->is_sliced = slice_axes & ~d->cell_axes;
    d->rank = __builtin_popcount(d->cell_axes);
    for (int i = 0; i < d->updates.count && d->components.count <= TR_MAX_MEMBERS; i++) {
        tr_plane c = component_of(d, d->updates.items[i]);
        if (position_among(d->components.items, d->components.count, c) == d->components.count)
            TR_PUSH(cx, d->components, c);
    }
}

static void write_key(tr_text *key, const tr_node *n) {
    if (n && n->kind == TR_CONST)
        tr_write(key, " =%llu", (unsigned long long)n->bits);
    else
        tr_write(key, " %d", n ? n->id : -1);
}

static void note_visit(regrouper *r, tr_node *update, const tr_node *stretch) {
    int target = update->access.copy - 1, count = 0;
    visit here = {.stretch = stretch};
    tr_text key = {.cx = r->ir->cx};
    write_key(&key, stretch);
    for (int axis = 0; axis < update->access.buffer->rank; axis++)
        if (r->divisions[target].cell_axes >> axis & 1)
            write_key(&key, here.indices[count++] = update->in[axis]);
    visit *v = tr_find_name(&r->known, key.bytes);
    if (!v) {
        tr_set_name(key.cx, &r->known, key.bytes, v = tr_copy(key.cx, &here, sizeof here));
        TR_PUSH(key.cx, r->visits, v);
    }
    v->targets |= 1U << target;
    TR_PUSH(key.cx, v->updates, update);
}

static void find_visits(regrouper *r, const tr_block *block) {
    const tr_node *stretch = block->first;
    TR_EACH (n, block) {
        if (n->kind == TR_ATOMIC && n->access.copy && !n->access.buffer->placement)
            note_visit(r, n, stretch);
        find_visits(r, &n->body);
        find_visits(r, &n->other);
        if (!tr_falls_through(n)) stretch = n->next;
    }
}

/* ---- Which targets share a copy ---- */

/* A copy has the shape of its host, so a guest may go only to cells that the host goes to. */
static bool can_join(const regrouper *r, int host, int guest) {
    tr_reduction a = r->task->targets[host].reduction, b = r->task->targets[guest].reduction;
    for (int i = 0; i < r->visits.count; i++) {
        unsigned targets = r->visits.items[i]->targets;
        if (targets >> guest & 1 && !(targets >> host & 1)) return false;
    }
    return a.reducer == b.reducer && a.type == b.type && r->divisions[guest].updates.count;
}

/* A bit for the host and for each of its guests among the `usable` targets; 0 if it would not pay. */
static unsigned choose_party(const regrouper *r, int host, unsigned usable, tr_target *copy) {
    const division *own = &r->divisions[host];
    *copy = r->task->targets[host];
    if (!own->is_crowded || !own->rank || tr_types[copy->reduction.type].bits < 32) return 0;
    tr_plane *components = TR_NEW(r->ir->cx, tr_plane, TR_MAX_MEMBERS);
    unsigned party = 0;
    for (int i = 0; i < r->task->target_count; i++) {
        int k = (host + i) % r->task->target_count;
        const division *d = &r->divisions[k];
        if (!(usable >> k & 1) || copy->component_count + d->components.count > TR_MAX_MEMBERS ||
            !can_join(r, host, k))
            continue;
        party |= 1U << k;
        for (int c = 0; c < d->components.count; c++)
            components[copy->component_count++] = d->components.items[c];
    }
    int count = copy->component_count, updates = 0, visits = 0;
    copy->components = components;
    copy->width =
        count <= 2 ? count : (count + VECTOR_MEMBERS - 1) / VECTOR_MEMBERS * VECTOR_MEMBERS;
    for (int i = 0; i < r->visits.count; i++) {
        const visit *v = r->visits.items[i];
        visits += !!(v->targets & party);
        for (int k = 0; k < v->updates.count; k++)
            updates += (int)(party >> (v->updates.items[k]->access.copy - 1) & 1);
    }
    bool pays = own->is_sliced || (count > 1 && updates >= 2 * visits);
    return party >> host & 1 && pays ? party : 0;
}

/* ---- The rewrite ---- */

typedef struct {
    tr_node *cell, *offset;
} anchor;

/* Gives a cell's first two indices. Parts of a cell's number may wrap. But both cells are in range,
 * so neither the anchor's number nor the distance from it does. */
static void locate(regrouper *r, tr_builder *b, const visit *v, int host, tr_node **indices) {
    const division *d = &r->divisions[host];
    const tr_buffer *array = d->updates.items[0]->access.buffer;
    tr_type type = r->ir->index_type;
    tr_node *base = tr_const(r->ir, type, 0), *offset = base, *const *next = v->indices;
    tr_text key = {.cx = r->ir->cx};
    tr_write(&key, "anchor %d", host);
    write_key(&key, v->stretch);
    for (int axis = 0; axis < array->rank; axis++) {
        if (!(d->cell_axes >> axis & 1)) continue;
        tr_offset_index index = tr_find_offset(*next++);
        tr_node *extent = tr_cast(b, type, array->extents[axis]);
        write_key(&key, index.base);
        base = tr_binary(b, TR_MUL, base, extent);
        if (index.base) base = tr_binary(b, TR_ADD, base, tr_cast(b, type, index.base));
        offset = tr_binary(b, TR_MUL, offset, extent);
        offset = tr_with_number(b, TR_ADD, offset, (double)index.offset);
    }
    anchor *a = tr_find_name(&r->known, key.bytes);
    if (!a) {
        a = tr_copy(key.cx, &(anchor){tr_binary(b, TR_ADD, base, offset), offset}, sizeof *a);
        tr_set_name(key.cx, &r->known, key.bytes, a);
    }
    indices[0] = tr_binary(b, TR_SUB, offset, a->offset);
    indices[1] = a->cell;
}

/* One update of each component takes the place of `last`, by which all indices have been checked. */
static void rewrite_visit(regrouper *r, const visit *v, tr_node *last, int host, unsigned party,
                          const tr_buffer *cells) {
    const tr_target *copy = &r->task->targets[host];
    tr_op op = tr_reducer_op(copy->reduction.reducer);
    tr_builder b = tr_before(r->ir, last);
    tr_node *terms[TR_MAX_MEMBERS] = {0}, *indices[CELL_RANK];
    for (int i = 0; i < v->updates.count; i++) {
        tr_node *n = v->updates.items[i], *term = tr_operand_value(n);
        if (!(party >> (n->access.copy - 1) & 1)) continue;
        tr_plane c = component_of(&r->divisions[n->access.copy - 1], n);
        tr_node **total = &terms[position_among(copy->components, copy->component_count, c)];
        if (n->op == TR_SUB) term = tr_unary(&b, TR_NEG, term);
        *total = *total ? tr_binary(&b, op, *total, term) : term;
    }
    locate(r, &b, v, host, indices);
    for (int k = 0; k < copy->component_count; k++) {
        if (!terms[k]) continue;
        indices[CELL_RANK - 1] = tr_const(r->ir, TR_I32, (tr_bits)k);
        tr_node *update = tr_access_at(&b, TR_ATOMIC, cells, indices, terms[k]);
        update->op = op;
        update->access.exclusive = true;
        update->access.copy = host + 1;
    }
}

static void rewrite_party(regrouper *r, const tr_node *task, int host, unsigned party) {
    const tr_node *first = r->divisions[host].updates.items[0];
    const tr_buffer *array = first->access.buffer;
    tr_layout layout = {.unit_axis = CELL_RANK - 1,
                        .wide = true,
                        .members = (uint8_t)r->task->targets[host].width,
                        .member_rows = 1};
    const tr_buffer *cells = tr_add_own_buffer(r->ir, array->name, array->type, CELL_RANK, layout);
    /* In the order of their ends, so that each anchor comes before its uses. */
    TR_EACH_INSIDE (n, &task->body) n->note = NULL;
    for (int i = 0; i < r->visits.count; i++) {
        visit *v = r->visits.items[i];
        int k = v->updates.count - 1;
        while (k >= 0 && !(party >> (v->updates.items[k]->access.copy - 1) & 1)) k--;
        if (k >= 0) v->updates.items[k]->note = v;
    }
    TR_EACH_INSIDE (n, &task->body)
        if (n->note) rewrite_visit(r, n->note, n, host, party, cells);
    tr_add_remark(r->ir, first, "'%s': its copies hold the %d updates of a cell side by side",
                  array->name, r->task->targets[host].component_count);
}

/* Takes out the old updates, and the targets that are guests. */
static void clear_away(regrouper *r, const tr_node *task, unsigned moved) {
    int numbers[TR_MAX_TARGETS], kept = 0;
    for (int k = 0; k < r->task->target_count; k++) {
        const tr_nodes *updates = &r->divisions[k].updates;
        for (int i = 0; moved >> k & 1 && i < updates->count; i++) tr_unlink(updates->items[i]);
        numbers[k] = kept + 1;
        if (!(moved >> k & 1) || r->task->targets[k].components)
            r->task->targets[kept++] = r->task->targets[k];
    }
    r->task->target_count = kept;
    TR_EACH_INSIDE (n, &task->body)
        if (tr_is_access(n) && n->access.copy) n->access.copy = numbers[n->access.copy - 1];
}

static void regroup(tr_ir *ir, const tr_node *task) {
    regrouper r = {ir, ir->tasks.items[task->index]};
    unsigned usable = ~0U;
    bool is_crowded = false;
    TR_EACH_INSIDE (n, &task->body) {
        if (!tr_is_access(n) || !n->access.copy || n->access.buffer->placement) continue;
        if (!tr_commutes(n))
            usable &= ~(1U << (n->access.copy - 1)); /* A pass has taken it apart. */
        is_crowded |= n->access.crowded;
        TR_PUSH(ir->cx, r.divisions[n->access.copy - 1].updates, n);
    }
    if (!is_crowded) return;
    for (int k = 0; k < r.task->target_count; k++) divide(ir->cx, &r.divisions[k]);
    find_visits(&r, &task->body);
    unsigned moved = 0;
    for (int host = 0; host < r.task->target_count; host++) {
        tr_target copy;
        unsigned party = choose_party(&r, host, usable & ~moved, &copy);
        if (!party) continue;
        r.task->targets[host] = copy;
        rewrite_party(&r, task, host, party);
        moved |= party;
    }
    clear_away(&r, task, moved);
}

void tr_interleave_copies(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_TASK) regroup(ir, n);
}
