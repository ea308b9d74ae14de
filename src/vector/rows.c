/* Loop collapsing: the rows of a share become one long row, if few elements lie between them.
 *     for i in range(a, b): for j in range(1, n - 1): out[i, j] = u[i, j - 1]
 * =>  for j in range(1, (b - a) * n - 1): if 1 <= j % n < n - 1: out[a, j] = u[a, j - 1]
 * Short rows then fill whole vectors, and one start and one end serve them all. Whether the arrays
 * allow it is found at run time; if they do not, the same code takes one row at a time.
 *
 * The remainder is kept as a fraction of 2**32, so that wrapping round does the division. With the
 * rate 2**32 / n rounded up, each row adds an error of less than n. That stays below the rate, and
 * so changes no comparison, for as long as (rows + 1) * n * n <= 2**32. */
#include "vector/stencil.h"

enum { LONGEST_PITCH = 1 << 15 };

/* ---- The axes of a share ---- */

tr_node *tr_bare_loop_around(const tr_node *loop) {
    tr_node *outer = tr_parent(loop);
    if (loop->next || outer->kind != TR_FOR || outer->loop.increment != 1) return NULL;
    for (const tr_node *n = loop->previous; n; n = n->previous)
        if (n->kind != TR_OP && n->kind != TR_POLL) return NULL;
    return outer;
}

tr_node *tr_rows_around(const tr_node *loop) {
    tr_node *rows =
        loop->loop.is_share && loop->loop.independent ? tr_bare_loop_around(loop) : NULL;
    return rows && !rows->loop.may_meet ? rows : NULL;
}

/* What a value from between two loops is when the outer one has this index. */
static tr_node *value_at(tr_builder *b, tr_node *value, const tr_node *outer, tr_node *index) {
    if (value == outer) return index;
    if (!tr_within(value, outer)) return value;
    tr_node *in[3] = {0};
    for (int i = 0; i < value->count; i++) in[i] = value_at(b, value->in[i], outer, index);
    return tr_operate(b, value->op, value->type, in);
}

static tr_node *last_index(tr_builder *b, const tr_node *loop) {
    return tr_with_number(b, TR_SUB, loop->in[1], 1);
}

tr_node *tr_usual_begin(tr_builder *b, const tr_node *axis) {
    return value_at(b, axis->in[0], tr_parent(axis), last_index(b, tr_parent(axis)));
}

tr_node *tr_usual_end(tr_builder *b, const tr_node *axis) {
    return value_at(b, axis->in[1], tr_parent(axis), tr_parent(axis)->in[0]);
}

/* ---- Joining ---- */

static bool is_position(const tr_node *n, const tr_node *loop) {
    const tr_node *rows = tr_parent(loop);
    return tr_follows(n, loop, rows) || tr_follows(n, rows, rows);
}

/* The axis that goes from row to row, if the access goes along with both loops; else -1. */
static int row_axis(const tr_ir *ir, const tr_node *access, const tr_node *loop) {
    const tr_node *rows = tr_parent(loop);
    const tr_layout *layout = tr_layout_of(ir, access);
    int found = -1;
    if (layout->unit_axis < 0 || layout->wide || layout->misaligned ||
        !tr_follows(access->in[layout->unit_axis], loop, rows))
        return -1;
    for (int axis = 0; axis < access->access.buffer->rank; axis++) {
        if (axis == layout->unit_axis || !tr_within(access->in[axis], rows)) continue;
        if (found >= 0 || !tr_follows(access->in[axis], rows, rows)) return -1;
        found = axis;
    }
    return found;
}

bool tr_can_join_rows(const tr_ir *ir, const tr_node *loop) {
    const tr_node *rows = tr_rows_around(loop);
    if (!rows) return false;
    bool any = false;
    TR_EACH_INSIDE (n, &loop->body) {
        if (is_position(n, loop)) continue;
        bool goes_along = tr_is_access(n) && row_axis(ir, n, loop) >= 0;
        any |= goes_along;
        for (int i = goes_along ? n->access.buffer->rank : 0; i < n->count; i++) {
            const tr_node *operand = n->in[i];
            if (is_position(operand, loop) || tr_parent(operand) == rows) return false;
        }
    }
    return any;
}

/* The elements from one row to the next, as a u64. A negative number comes out huge. */
static tr_node *pitch_of(tr_builder *b, const tr_node *access, int axis) {
    tr_node *indices[TR_MAX_RANK];
    for (int k = 0; k < access->access.buffer->rank; k++) indices[k] = tr_const(b->ir, TR_I32, 0);
    tr_node *first = tr_element_number(b, access, indices);
    indices[axis] = tr_const(b->ir, TR_I32, 1);
    return tr_binary(b, TR_SUB, tr_element_number(b, access, indices), first);
}

/* The pitch that all the accesses have, or else 0. */
static tr_node *common_pitch(tr_builder *b, const tr_node *loop) {
    tr_node *common = NULL;
    uint16_t *seen = TR_NEW(b->ir->cx, uint16_t, b->ir->buffers.count);
    TR_EACH_INSIDE (n, &loop->body) {
        int axis = tr_is_access(n) ? row_axis(b->ir, n, loop) : -1;
        if (axis < 0 || seen[n->access.buffer->index] >> axis & 1) continue;
        seen[n->access.buffer->index] |= (uint16_t)(1 << axis);
        tr_node *pitch = pitch_of(b, n, axis), *none = tr_number(b, pitch, 0);
        common = common ? tr_select(b, tr_binary(b, TR_EQ, common, pitch), pitch, none) : pitch;
    }
    return common;
}

/* A row of its own wastes a gang or so at each end, and more if it is too short to have others. */
static tr_node *can_join(tr_builder *b, tr_node *pitch, tr_node *width, tr_node *count, int lanes) {
    tr_node *saved = tr_with_number(b, TR_MIN, tr_with_number(b, TR_SHR, width, 1), lanes);
    tr_node *all = tr_binary(b, TR_LT, tr_binary(b, TR_SUB, pitch, width),
                             tr_with_number(b, TR_ADD, saved, lanes));
    tr_node *is_usual =
        tr_with_number(b, TR_LT, tr_with_number(b, TR_SUB, pitch, 2), LONGEST_PITCH);
    /* Half of what the fraction allows, so that the long row has under 2**30 iterations. */
    tr_node *error =
        tr_binary(b, TR_MUL, tr_binary(b, TR_MUL, pitch, pitch),
                  tr_with_number(b, TR_ADD, tr_with_number(b, TR_MIN, count, 0x1p31), 1));
    all = tr_binary(b, TR_AND, all, tr_with_number(b, TR_LE, error, 0x1p31));
    all = tr_binary(b, TR_AND, all, tr_with_number(b, TR_NE, count, 0));
    return tr_binary(b, TR_AND, all, is_usual);
}

tr_gaps tr_join_rows(tr_ir *ir, tr_node *loop) {
    if (!tr_can_join_rows(ir, loop)) return (tr_gaps){0};
    tr_node *rows = tr_parent(loop), *top = rows->in[0];
    tr_builder outside = tr_before(ir, rows), inside = tr_before(ir, loop), *b = &outside;
    tr_node *origin = tr_usual_begin(b, loop);
    tr_node *width = tr_cast(b, TR_U64, tr_trip_count(b, origin, tr_usual_end(b, loop)));
    tr_node *count = tr_cast(b, TR_U64, tr_trip_count(b, top, rows->in[1]));
    tr_node *pitch = common_pitch(b, loop);
    tr_node *joined = can_join(b, pitch, width, count, loop->loop.plan->lanes);
    joined = tr_binary(b, TR_AND, joined, tr_with_number(b, TR_LT, origin, INT32_MAX / 4));

    tr_node *passed = tr_binary(b, TR_MUL, tr_with_number(b, TR_SUB, count, 1), pitch);
    tr_node *end = tr_binary(b, TR_ADD, value_at(b, loop->in[1], rows, last_index(b, rows)),
                             tr_cast(b, loop->type, passed));
    loop->in[1] = tr_select(&inside, joined, end, loop->in[1]);
    rows->in[1] = tr_select(b, joined, tr_with_number(b, TR_ADD, top, 1), rows->in[1]);

    tr_node *all_ones = tr_const(ir, TR_U32, UINT32_MAX);
    tr_node *divisor = tr_with_number(b, TR_MAX, tr_cast(b, TR_U32, pitch), 2);
    tr_node *rate = tr_with_number(b, TR_ADD, tr_binary(b, TR_RAW_DIV, all_ones, divisor), 1);
    tr_node *limit =
        tr_with_number(b, TR_SUB, tr_binary(b, TR_MUL, tr_cast(b, TR_U32, width), rate), 1);
    tr_node *has_gaps = tr_binary(b, TR_AND, joined, tr_binary(b, TR_NE, width, pitch));
    return (tr_gaps){origin, rate, tr_select(b, has_gaps, limit, all_ones)};
}
