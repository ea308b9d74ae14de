/* Bounds checks and other run-time checks: make each run-time error a node of its own.
 *     a[i] // d    =>    check(i, a.shape[0]); %1 = a[i]; if d == 0: fail; %1 // d
 * A launch then proves most range checks away; see analysis/claims.h. */
#include "lower/lower.h"

#include "analysis/linear.h"

#include <inttypes.h>

/* The message undoes a field's offset, to give the index as it was written. */
static int range_site(tr_builder *b, const tr_buffer *buffer, int axis, tr_type type, bool warns) {
    tr_ctx *cx = b->ir->cx;
    int64_t offset = buffer->offsets ? buffer->offsets[axis] : 0;
    const char *limits =
        offset ? tr_format(cx, "which runs from %" PRId64 " to ", offset) : "whose extent is ";
    tr_piece pieces[] = {{"index ", type, NULL, offset},
                         {tr_format(cx, " is out of range for axis %d of '%s', %s", axis,
                                    tr_title_of(buffer), limits),
                          type, NULL, offset ? offset - 1 : 0},
                         {buffer->boundary == TR_ALWAYS_CHECK
                              ? ""
                              : tr_advice_on_range(warns)}}; /* No option helps. */
    return tr_add_site(b->ir, (tr_site){warns ? TR_OK : TR_INDEX_ERROR, b->at, pieces,
                                        TR_COUNT(pieces), .warning = warns});
}

static void check_index(tr_builder *b, tr_node *access, int axis) {
    const tr_buffer *buffer = access->access.buffer;
    tr_bounds bounds = buffer->boundary == TR_ALWAYS_CLAMP   ? TR_BOUNDS_CLAMP
                       : buffer->boundary == TR_ALWAYS_CHECK ? TR_BOUNDS_CHECK
                                                             : b->ir->options.bounds;
    if (buffer->is_trusted || bounds == TR_BOUNDS_UNCHECKED) return;
    tr_node *index = access->in[axis], *extent = tr_cast(b, index->type, buffer->extents[axis]);
    /* The check stays, for an array with no elements. A derived index is clamped already. */
    if (bounds == TR_BOUNDS_CLAMP && !b->ir->is_derived) {
        index = tr_binary(b, TR_MIN, index, tr_with_number(b, TR_SUB, extent, 1));
        access->in[axis] = index = tr_with_number(b, TR_MAX, index, 0);
    }
    TR_ADD_NODE(b, TR_BOUNDS, TR_VOID, index, extent)->index =
        range_site(b, buffer, axis, index->type, bounds == TR_BOUNDS_ZERO);
}

static void check_operator(tr_builder *b, const tr_node *n, tr_node *right) {
    bool divides =
        n->op == TR_FLOORDIV || n->op == TR_MOD || n->op == TR_RAW_DIV || n->op == TR_RAW_MOD;
    if (divides && tr_is_integer(right->type))
        tr_fail_if(b, tr_with_number(b, TR_EQ, right, 0), TR_DIVISION_ERROR,
                   "integer division or modulo by zero");
    if (n->op == TR_POWI && !tr_is_float(n->type) && tr_is_signed(right->type))
        tr_fail_if(b, tr_with_number(b, TR_LT, right, 0), TR_VALUE_ERROR,
                   "an integer cannot be raised to a negative power");
}

void tr_insert_checks(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        tr_builder b = tr_before(ir, n);
        if (tr_is_access(n)) {
            tr_buffer *buffer = ir->buffers.items[n->access.buffer->index];
            buffer->written |= tr_has(n, TR_WRITES);
            buffer->read |= tr_has(n, TR_READS);
            for (int axis = 0; axis < buffer->rank; axis++) check_index(&b, n, axis);
        }
        if (!ir->is_derived && (n->kind == TR_OP || n->kind == TR_UPDATE || n->kind == TR_ATOMIC))
            check_operator(&b, n, n->in[n->count - 1]);
    }
    tr_number_warnings(ir);
}

/* ---- Clamps that do nothing, and would hide which iteration an element belongs to ---- */

static bool is_idle_clamp(const tr_node *n) {
    if (!tr_is_op(n, TR_MIN) && !tr_is_op(n, TR_MAX)) return false;
    const tr_node *loop = tr_original(n->in[0]);
    if (loop->kind != TR_FOR) return false;
    tr_linear gap = tr_linear_difference(n->in[1], loop->in[n->op == TR_MIN]);
    /* A limit that is further off could have wrapped, unless it is a constant. */
    if (gap.count || (n->in[1]->kind != TR_CONST && gap.constant != -(n->op == TR_MIN)))
        return false;
    return n->op == TR_MIN ? gap.constant >= -1 : gap.constant <= 0;
}

void tr_drop_idle_clamps(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (is_idle_clamp(n)) tr_replace(ir, n, tr_original(n->in[0]));
}
