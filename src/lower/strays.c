/* strays.c: carry out check_out_of_bound="zero", for the range checks that were not proved away.
 *     check(i, n); x = a[i]    =>    if i is outside: warn;  var x = 0; if i is inside: x = a[i]
 * Until then such a check is like any other. So the analyses see plain accesses, and an index that
 * a launch proves in range leaves no trace. */
#include "lower/lower.h"

#include "base/names.h"

/* ---- One warning for each line ---- */

void tr_number_warnings(tr_ir *ir) {
    tr_names lines = {0};
    int count = 0;
    for (tr_site *site = ir->sites.items; site < ir->sites.items + ir->sites.count; site++) {
        if (!site->warning) continue;
        const char *line = tr_format(ir->cx, "%d %s", site->at->line, site->at->source->path);
        const tr_site *first = tr_find_name(&lines, line);
        site->warning = first ? first->warning : ++count;
        site->has_warned = first ? first->has_warned : TR_NEW(ir->cx, atomic_bool, 1);
        if (!first) tr_set_name(ir->cx, &lines, line, site);
    }
}

/* ---- The checks that are left ---- */

typedef struct check {
    tr_node *index, *extent;
    const tr_node *scope; /* The structure that it is in, or NULL. */
    struct check *next;
} check;

typedef struct {
    tr_ir *ir;
    check **buckets;
    int bucket_count;
    const tr_node **declarations; /* Of the scratch arrays, by buffer. */
} guarder;

static check **bucket_of(const guarder *g, const tr_node *index) {
    return &g->buckets[(index->kind == TR_CONST ? index->bits : (uint64_t)index->id) %
                       (uint64_t)g->bucket_count];
}

static void make_warning(guarder *g, tr_node *n) {
    tr_builder b = tr_before(g->ir, n);
    tr_node *index = tr_as_unsigned(&b, n->in[0]), *extent = tr_as_unsigned(&b, n->in[1]);
    check made = {n->in[0], n->in[1], tr_parent(n), *bucket_of(g, n->in[0])};
    *bucket_of(g, n->in[0]) = tr_copy(g->ir->cx, &made, sizeof made);
    tr_builder outside = tr_open_if(&b, tr_binary(&b, TR_GE, index, extent));
    tr_report_at(&outside, n->index, n->count, n->in);
    tr_replace(g->ir, n, NULL);
}

/* Those of a scratch array are values, which only its declaration keeps up to date. */
static tr_node *extent_of(const guarder *g, const tr_buffer *buffer, int axis) {
    return buffer->is_scratch ? g->declarations[buffer->index]->in[axis] : buffer->extents[axis];
}

/* A check has its extent in the type of its index. To err towards yes costs only a test. */
static bool may_be_extent(const tr_node *checked, const tr_buffer *buffer, int axis) {
    if (buffer->is_scratch) return true;
    while (tr_is_op(checked, TR_CAST)) checked = checked->in[0];
    return tr_same(checked, buffer->extents[axis]);
}

/* The simplifier lets one check stand for all that follow with the same operands. */
static bool is_unproved(const guarder *g, const tr_node *access, int axis) {
    const tr_node *index = access->in[axis];
    for (const check *c = *bucket_of(g, index); c; c = c->next)
        if (tr_same(c->index, index) && may_be_extent(c->extent, access->access.buffer, axis) &&
            (!c->scope || tr_within(access, c->scope)))
            return true;
    return false;
}

/* ---- The accesses ---- */

static void guard(guarder *g, tr_node *n) {
    tr_builder b = tr_before(g->ir, n);
    tr_node *is_inside = NULL;
    for (int axis = 0; axis < n->access.buffer->rank; axis++) {
        if (!is_unproved(g, n, axis)) continue;
        tr_node *index = n->in[axis];
        tr_node *extent = tr_cast(&b, index->type, extent_of(g, n->access.buffer, axis));
        tr_node *test = tr_binary(&b, TR_LT, tr_as_unsigned(&b, index), tr_as_unsigned(&b, extent));
        is_inside = is_inside ? tr_binary(&b, TR_AND, is_inside, test) : test;
    }
    if (!is_inside) return;
    tr_node *result = tr_has(n, TR_READS) ? tr_declare(&b, "element", n->type) : NULL;
    tr_builder inside = tr_open_if(&b, is_inside);
    tr_node *access = tr_clone_node(&inside, n, n->count, n->in);
    if (result) tr_set(&inside, result, access);
    tr_replace(g->ir, n, result ? tr_get(&b, result) : NULL);
}

void tr_guard_stray_accesses(tr_ir *ir) {
    if (ir->options.bounds != TR_BOUNDS_ZERO) return;
    guarder g = {ir, TR_NEW(ir->cx, check *, ir->node_count + 1), ir->node_count + 1,
                 TR_NEW(ir->cx, const tr_node *, ir->buffers.count)};
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_SCRATCH) g.declarations[n->access.buffer->index] = n;
        if (n->kind == TR_BOUNDS && tr_warns(ir, n)) make_warning(&g, n);
        if (tr_is_access(n)) guard(&g, n);
    }
}
