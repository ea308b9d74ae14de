/* Clear away what the steps leave behind, and what would keep a loop from vectors.
 *     (32 * o + n) // 32,  (32 * o + n) % 32                       =>  o,  n
 *     scratch t[2]; for p in [i, i + 2): t[p - i] = f(p); g(t[1])  =>  t0 = f(i); t1 = f(i + 1); g(t1)
 * The second comes of compute_at in an innermost loop. */
#include "schedule/rewrite.h"

enum { MAX_ELEMENTS = 32, MAX_UNROLLED_SIZE = 2000 };

/* ---- Divisions ---- */

/* It may be any arithmetic and not an index, so it must be known not to wrap. */
static bool fits_its_type(const tr_ir *ir, tr_node *n) {
    tr_linear x = tr_linear_of(n);
    if (tr_lower_bound(x) < 0 || tr_hides_wrapping(n)) return false;
    if (tr_upper_bound(x) <= INT32_MAX) return true;
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *buffer = ir->buffers.items[i];
        for (int axis = 0; buffer->slot >= 0 && axis < buffer->rank; axis++)
            if (buffer->extents[axis]->type <= n->type &&
                tr_is_at_most(x, tr_linear_of(buffer->extents[axis])))
                return true;
    }
    return false;
}

static void undo_division(tr_ir *ir, tr_node *n) {
    if (!tr_is_op(n, TR_FLOORDIV) && !tr_is_op(n, TR_MOD)) return;
    tr_linear divisor = tr_linear_of(n->in[1]), quotient;
    if (divisor.count || divisor.constant <= 0) return;
    tr_linear rest = tr_linear_divide(tr_linear_of(n->in[0]), divisor.constant, &quotient);
    if (tr_lower_bound(rest) < 0 || tr_upper_bound(rest) >= divisor.constant ||
        !fits_its_type(ir, n->in[0]))
        return;
    tr_builder b = tr_before(ir, n);
    tr_replace(ir, n, tr_build_linear(&b, n->op == TR_MOD ? rest : quotient, n->type));
}

/* ---- Small windows ---- */

/* Of a loop that moves with those around it, and of which nothing was asked; else 0. */
static int64_t window_length(tr_node *n) {
    const tr_directions *d = tr_directions_of(n);
    if (!d || d->threaded || d->vectorised || n->in[0]->kind == TR_CONST) return 0;
    tr_linear length = tr_linear_difference(n->in[1], n->in[0]);
    return length.count || length.constant > MAX_ELEMENTS ? 0 : TR_MAX(length.constant, 0);
}

static bool uses(const tr_node *n, const tr_node *declaration) {
    return tr_touches(n, declaration->access.buffer) &&
           tr_declaration_of(n->access.buffer, n) == declaration;
}

/* Whether writing out some loops, which it marks by id, would make the index a constant. */
static bool can_be_constant(tr_node *index, const tr_node *declaration, bool *unrolled) {
    tr_linear x = tr_linear_of(index), sum = x;
    for (int i = 0; i < x.count; i++) {
        tr_node *loop = x.terms[i].atom;
        if (!window_length(loop) || !tr_statement_in(declaration->block, loop)) continue;
        unrolled[loop->id] = true;
        sum = tr_linear_sum(sum, x.terms[i].factor, tr_linear_difference(loop->in[0], loop));
    }
    return !sum.count;
}

static int64_t elements_of(const tr_node *declaration) {
    int64_t elements = 1;
    for (int axis = 0; axis < declaration->count; axis++) {
        const tr_node *extent = declaration->in[axis];
        if (extent->kind != TR_CONST || extent->bits > MAX_ELEMENTS) return 0;
        elements = TR_MIN(elements * (int64_t)extent->bits, MAX_ELEMENTS + 1);
    }
    return elements <= MAX_ELEMENTS ? elements : 0;
}

/* Iterations that are free to pass each other may share an element, but not a variable. */
static bool is_shared_write(const tr_node *n, const tr_node *declaration, const bool *unrolled) {
    for (const tr_node *loop = tr_loop_around(n); tr_statement_in(declaration->block, loop);
         loop = tr_loop_around(loop))
        if (tr_has(n, TR_WRITES) && !unrolled[loop->id]) return true;
    return false;
}

/* Returns whether the array's indices are now constants, because this wrote some loop out. */
static bool write_out_window(tr_ir *ir, tr_node *declaration) {
    tr_nodes all = tr_nodes_in(ir->cx, (tr_stretch){declaration});
    bool *unrolled = TR_NEW(ir->cx, bool, ir->node_count);
    for (int i = 0; i < all.count; i++)
        for (int axis = 0; uses(all.items[i], declaration) && axis < declaration->count; axis++)
            if (!can_be_constant(all.items[i]->in[axis], declaration, unrolled)) return false;
    int64_t size = 0;
    for (int i = 0; i < all.count; i++) {
        if (uses(all.items[i], declaration) && is_shared_write(all.items[i], declaration, unrolled))
            return false;
        int64_t copies = 1;
        for (tr_node *n = all.items[i]; (n = tr_loop_around(n)) && copies <= MAX_UNROLLED_SIZE;)
            copies *= unrolled[n->id] ? window_length(n) : 1;
        size += copies - 1;
    }
    bool any = false;
    for (int i = all.count; size <= MAX_UNROLLED_SIZE && i-- > 0;) {
        if (!unrolled[all.items[i]->id]) continue;
        tr_write_out(ir, all.items[i]);
        any = true;
    }
    return any;
}

static void use_variables(tr_ir *ir, tr_node *declaration) {
    const tr_buffer *array = declaration->access.buffer;
    tr_nodes all = tr_nodes_in(ir->cx, (tr_stretch){declaration});
    tr_builder b = tr_before(ir, declaration);
    int64_t elements = elements_of(declaration);
    tr_node **variables = TR_NEW(ir->cx, tr_node *, elements);
    for (int i = 0; i < elements; i++) variables[i] = tr_declare(&b, array->name, array->type);
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (!uses(n, declaration)) continue;
        int64_t place = 0;
        /* A check, or a condition, keeps one that is out of range from being reached. */
        for (int axis = 0; axis < array->rank; axis++) {
            int64_t extent = (int64_t)declaration->in[axis]->bits;
            place =
                place * extent + TR_MAX(TR_MIN(tr_linear_of(n->in[axis]).constant, extent - 1), 0);
        }
        tr_use_variable(ir, n, variables[place]);
    }
    tr_replace(ir, declaration, NULL);
}

void tr_clear_leftovers(tr_ir *ir) {
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) undo_division(ir, all.items[i]);
    /* Inner ones first, since writing out a loop copies those that are in it. */
    for (int i = all.count; i-- > 0;) {
        tr_node *n = all.items[i];
        if (n->kind != TR_SCRATCH || n->access.buffer->per_iteration ||
            n->access.buffer->per_block || !elements_of(n) || !write_out_window(ir, n))
            continue;
        use_variables(ir, n);
    }
    tr_simplify(ir);
}
