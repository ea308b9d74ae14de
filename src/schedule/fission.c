/* Loop fission: cut a loop into several over the same range, so that an inner loop stands alone.
 *     for j: s = 0; for k: s += f(j, k); out[j] = s
 * =>  scratch s[]; for j: s[j] = 0;   for j: for k: s[j] += f(j, k);   for j: out[j] = s[j]
 * What one piece hands to the next is computed again if it can be, and else gets an axis. */
#include "schedule/rewrite.h"

typedef struct {
    const tr_rewriter *r;
    tr_ir *ir;
    tr_node *loop;
    int known;         /* Nodes with a higher id were made here. */
    bool *in_head;     /* By id. */
    tr_node **carried; /* By id: what stands for a value of the head in the tail. */
    tr_builder tail;
} fission;

static bool is_in_head(const fission *f, const tr_node *n) {
    return n->id < f->known && f->in_head[n->id];
}

static tr_node *declare_element(tr_builder *b, const char *name, tr_type type) {
    return tr_declare_scratch(b, tr_add_scratch_buffer(b->ir, name, type, 0), NULL);
}

/* The variable's declaration becomes that of a scratch array with no axes. */
static void move_to_memory(fission *f, tr_node *var) {
    tr_builder b = tr_before(f->ir, var);
    tr_node *declaration = declare_element(&b, var->var.name, var->type);
    TR_EACH_INSIDE (n, &f->loop->body) {
        if (!tr_uses_variable(n) || n->target != var) continue;
        n->kind = n->kind == TR_GET ? TR_LOAD : TR_STORE;
        n->access = declaration->access;
    }
    declaration->access.needs_zeros = !tr_is_written_before_read(f->ir->cx, declaration);
}

static tr_node *carry(fission *f, tr_node *value) {
    if (!is_in_head(f, value)) return value;
    if (f->carried[value->id]) return f->carried[value->id];
    bool repeats = tr_has(value, TR_PURE) ||
                   (value->kind == TR_LOAD && tr_is_constant_array(f->ir, value->access.buffer));
    if (repeats) {
        tr_node **in = TR_NEW(f->ir->cx, tr_node *, value->count);
        for (int i = 0; i < value->count; i++) in[i] = carry(f, value->in[i]);
        return f->carried[value->id] = tr_clone_node(&f->tail, value, value->count, in);
    }
    tr_builder b = tr_after(f->ir, value);
    const tr_buffer *saved = declare_element(&b, "saved", value->type)->access.buffer;
    tr_access_at(&b, TR_STORE, saved, NULL, value);
    return f->carried[value->id] = tr_access_at(&f->tail, TR_LOAD, saved, NULL, NULL);
}

static bool ends_in_assertion(const tr_ir *ir, const tr_block *arm) {
    return arm->last && tr_fails_assertion(ir, arm->last);
}

/* On a GPU, a thread that fails in the head may still run the tail, whose accesses have no checks
 * of their own where the head made them. */
static void repeat_check(fission *f, tr_node *n) {
    if (n->kind == TR_BOUNDS)
        tr_clone_node(&f->tail, n, 2, (tr_node *[]){carry(f, n->in[0]), carry(f, n->in[1])});
    bool fails_if_true = ends_in_assertion(f->ir, &n->body);
    if (n->kind != TR_IF || fails_if_true == ends_in_assertion(f->ir, &n->other)) return;
    tr_node *condition = carry(f, n->in[0]);
    tr_builder b = f->tail;
    b.at = n->at;
    tr_fail_if(&b, tr_with_number(&b, TR_EQ, condition, fails_if_true), TR_ASSERTION_ERROR,
               "the assertion failed");
}

/* Moves the declaration out of the loop, with a new first axis for the loop's iterations. */
static void add_axis(fission *f, tr_node *declaration) {
    const tr_buffer *old = declaration->access.buffer;
    tr_node *loop = f->loop, *extents[TR_MAX_RANK];
    if (old->rank + 2 > TR_MAX_RANK)
        tr_refuse_step(f->r, "'%s' would need too many axes", old->name);
    tr_builder b = tr_before(f->ir, loop);
    tr_type type = TR_MAX(f->ir->index_type, loop->type);
    tr_linear trips = tr_linear_difference(loop->in[1], loop->in[0]);
    extents[0] = tr_build_saturated(
        &b, loop->loop.most_trips ? tr_linear_constant(loop->loop.most_trips) : trips, type);
    for (int axis = 0; axis < old->rank; axis++) {
        tr_linear most = tr_reach(&b, TR_MAX, tr_linear_of(declaration->in[axis]), loop);
        if (!tr_is_known(&most))
            tr_refuse_step(f->r, "the shape of '%s' has no known limit", old->name);
        extents[axis + 1] = tr_build_saturated(&b, most, declaration->in[axis]->type);
    }
    tr_buffer *wider = tr_add_scratch_buffer(f->ir, old->name, old->type, old->rank + 1);
    wider->number = old->number;
    wider->per_block = old->per_block;
    tr_declare_scratch(&b, wider, extents)->access.needs_zeros = declaration->access.needs_zeros;
    tr_unlink(declaration);
    TR_EACH_INSIDE (n, &loop->body) {
        if (!tr_touches(n, old)) continue;
        tr_builder here = tr_before(f->ir, n);
        tr_node **in = TR_NEW(f->ir->cx, tr_node *, n->count + 1);
        in[0] = tr_cast(&here, type, tr_binary(&here, TR_SUB, loop, loop->in[0]));
        memcpy(in + 1, n->in, (size_t)n->count++ * sizeof(tr_node *));
        n->in = in;
        n->access.buffer = wider;
    }
}

/* Returns the new first node of the tail. */
static tr_node *hand_over(const tr_rewriter *r, tr_node *loop, tr_node *cut) {
    tr_ir *ir = r->ir;
    fission f = {r,
                 ir,
                 loop,
                 ir->node_count,
                 TR_NEW(ir->cx, bool, ir->node_count),
                 TR_NEW(ir->cx, tr_node *, ir->node_count)};
    for (const tr_node *n = loop->body.first; n != cut; n = n->next) f.in_head[n->id] = true;
    tr_nodes tail = tr_nodes_in(ir->cx, (tr_stretch){cut});
    tr_builder b = tr_before(ir, cut);
    tr_node *mark = tr_add(&b, TR_COPY, TR_VOID, 0, NULL);
    f.tail = b;
    for (tr_node *n = loop->body.first; tr_has_blocks(ir) && n != mark; n = n->next)
        repeat_check(&f, n);
    for (int i = 0; i < tail.count; i++) {
        tr_node *n = tail.items[i];
        for (int k = 0; k < n->count; k++) n->in[k] = carry(&f, n->in[k]);
        if (tr_uses_variable(n) && is_in_head(&f, n->target)) move_to_memory(&f, n->target);
    }
    tail = tr_nodes_in(ir->cx, (tr_stretch){mark});
    for (int i = 0; i < tail.count; i++) {
        const tr_node *n = tail.items[i];
        tr_node *declaration = tr_is_access(n) ? tr_declaration_of(n->access.buffer, mark) : NULL;
        if (declaration && declaration->block == &loop->body) add_axis(&f, declaration);
    }
    tr_unlink(mark);
    return mark->next;
}

/* The loop keeps one piece, and so its name. The other goes to a nameless copy of it. */
static void cut_loop(const tr_rewriter *r, tr_node *loop, tr_node *cut, bool keeps_head) {
    if (!tr_is_trusted(loop)) tr_require_apart(r, loop, cut, false);
    cut = hand_over(r, loop, cut);
    tr_builder b = keeps_head ? tr_after(r->ir, loop) : tr_before(r->ir, loop);
    tr_node *copy = tr_clone_node(&b, loop, 2, loop->in);
    copy->loop.number = 0;
    b = tr_at_end(r->ir, &copy->body);
    if (keeps_head) tr_move_rest(&b, cut);
    while (!keeps_head && loop->body.first != cut) tr_move(&b, loop->body.first);
    TR_EACH_INSIDE (n, &copy->body)
        for (int i = 0; i < n->count; i++)
            if (n->in[i] == loop) n->in[i] = copy;
}

void tr_isolate_loop(const tr_rewriter *r, tr_node *outer, tr_node *inner) {
    if (inner->next) cut_loop(r, outer, inner->next, true);
    if (!tr_only_inner_loop(outer)) cut_loop(r, outer, inner, false);
}
