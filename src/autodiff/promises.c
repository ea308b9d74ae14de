/* Dead store elimination, for arrays whose contents are known before a launch or unwanted after it.
 *     for i in range(n):                      for i in range(n):
 *         g = d_out[i]                            g = d_out[i]
 *         d_out[i] = 0                  =>
 *         d_x[i] += 2 * g                         d_x[i] = 2 * g
 * The caller then need neither copy `d_out` nor clear `d_x`. */
#include "autodiff/derivative.h"

typedef struct {
    int *position;      /* By id, in program order. */
    tr_nodes *accesses; /* By buffer. */
} survey;

/* ---- Which access may come after which ---- */

/* Whether it has another value in each iteration of one run of the loop. */
static bool tells_apart(const tr_node *index, const tr_node *loop) {
    if (index == loop) return true;
    if (tr_is_op(index, TR_CAST))
        return tr_is_integer(index->type) &&
               tr_types[index->type].bytes >= tr_types[index->in[0]->type].bytes &&
               tells_apart(index->in[0], loop);
    if (!tr_is_op(index, TR_ADD) && !tr_is_op(index, TR_SUB)) return false;
    bool first_varies = tr_within(index->in[0], loop);
    return first_varies != tr_within(index->in[1], loop) &&
           tells_apart(index->in[!first_varies], loop);
}

static bool differ_in_a_constant(const tr_node *a, const tr_node *b) {
    for (int axis = 0; axis < a->access.buffer->rank; axis++)
        if (a->in[axis]->kind == TR_CONST && b->in[axis]->kind == TR_CONST &&
            a->in[axis]->bits != b->in[axis]->bits)
            return true;
    return false;
}

static bool meet_in_one_iteration_only(const tr_node *a, const tr_node *b, const tr_node *loop) {
    for (int axis = 0; loop->kind == TR_FOR && axis < a->access.buffer->rank; axis++)
        if (a->in[axis] == b->in[axis] && tells_apart(a->in[axis], loop)) return true;
    return false;
}

/* Whether `later` may reach an element after `earlier` has. They may be the same node. */
static bool may_follow(const survey *s, const tr_node *earlier, const tr_node *later) {
    if (differ_in_a_constant(earlier, later)) return false;
    if (s->position[later->id] > s->position[earlier->id]) return true;
    for (const tr_node *loop = tr_loop_around(earlier); loop; loop = tr_loop_around(loop))
        if (tr_within(later, loop) && !meet_in_one_iteration_only(earlier, later, loop))
            return true;
    return false;
}

/* ---- The rewrite ---- */

static bool is_read_later(const survey *s, const tr_node *write) {
    tr_nodes all = s->accesses[write->access.buffer->index];
    for (int i = 0; i < all.count; i++)
        if (tr_has(all.items[i], TR_READS) && all.items[i]->uses &&
            may_follow(s, write, all.items[i]))
            return true;
    return false;
}

static bool is_first_term(const survey *s, const tr_node *n) {
    if (n->kind != TR_ATOMIC || n->op != TR_ADD ||
        tr_operand_value(n)->type != n->access.buffer->type)
        return false;
    tr_nodes all = s->accesses[n->access.buffer->index];
    for (int i = 0; i < all.count; i++)
        if (tr_has(all.items[i], TR_WRITES) && may_follow(s, all.items[i], n)) return false;
    return true;
}

static survey take_survey(const tr_ir *ir) {
    survey s = {TR_NEW(ir->cx, int, ir->node_count), TR_NEW(ir->cx, tr_nodes, ir->buffers.count)};
    int count = 0;
    TR_EACH_INSIDE (n, &ir->body) {
        s.position[n->id] = count++;
        if (tr_is_access(n)) TR_PUSH(ir->cx, s.accesses[n->access.buffer->index], n);
    }
    return s;
}

void tr_use_promises(tr_ir *ir, const uint8_t *promises) {
    tr_prune(ir, &ir->body, promises);
    tr_simplify(ir);
    survey s = take_survey(ir);
    tr_nodes dead = {0}, first = {0};
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_has(n, TR_WRITES) || n->uses) continue;
        int promise = promises[n->access.buffer->index];
        if (promise & TR_UNWANTED && !is_read_later(&s, n))
            TR_PUSH(ir->cx, dead, n);
        else if (promise & TR_STARTS_AT_ZERO && is_first_term(&s, n))
            TR_PUSH(ir->cx, first, n);
    }
    for (int i = 0; i < first.count; i++) {
        tr_node *n = first.items[i];
        tr_builder b = tr_before(ir, n);
        tr_access_at(&b, TR_STORE, n->access.buffer, n->in, tr_operand_value(n));
        tr_unlink(n);
    }
    for (int i = 0; i < dead.count; i++) tr_unlink(dead.items[i]);
    tr_prune(ir, &ir->body, promises);
}
