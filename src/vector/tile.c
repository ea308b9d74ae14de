/* Loop tiling: walk down the columns of a large array a few rows at a time.
 *     for j: t = 0; for i: t += m[i, j]; out[j] = t
 * =>  for each strip of columns, for each band of rows, for j in the strip:
 *         t = 0 or saved[j]; for i in the band: t += m[i, j]; then saved[j] = t, or out[j] = t
 * Each row is then read in long runs, which the hardware can fetch ahead. Every iteration of the
 * outer loop still does its work in its own order. */
#include "vector/strategies.h"

static bool walks_down_columns(const tr_ir *ir, const tr_node *rows) {
    const tr_node *columns = tr_parent(rows);
    TR_EACH_INSIDE (n, &rows->body) {
        if (n->kind != TR_LOAD || !tr_layout_of(ir, n)->distant) continue;
        int unit = tr_layout_of(ir, n)->unit_axis;
        for (int axis = 0; unit >= 0 && axis < n->access.buffer->rank; axis++)
            if (tr_follows(n->in[unit], columns, columns) && tr_follows(n->in[axis], rows, rows))
                return true;
    }
    return false;
}

/* The loop's first inner loop, if all before it can run again for each band. */
static tr_node *rows_of(const tr_vectoriser *v) {
    tr_node *loop = v->loop, *n = loop->body.first;
    int variables = 0;
    for (; n && n->kind != TR_FOR; n = n->next) {
        variables += n->kind == TR_VAR;
        bool repeatable = tr_has(n, TR_PURE) || n->kind == TR_VAR || n->kind == TR_POLL ||
                          (n->kind == TR_SET && tr_within(n->target, loop)) ||
                          (n->kind == TR_LOAD && !v->writers[tr_layout_of(v->ir, n)->group]);
        if (!repeatable || variables > MAX_SAVED) return NULL;
    }
    bool fixed = n && !tr_has_bound_in(n, loop) && !n->loop.most_trips;
    return fixed && walks_down_columns(v->ir, n) ? n : NULL;
}

static bool walks_columns(const tr_vectoriser *v) {
    return v->loop->loop.is_share && !v->loop->loop.may_meet && rows_of(v);
}

static void tile(tr_vectoriser *v) {
    tr_ir *ir = v->ir;
    tr_node *loop = v->loop, *rows = rows_of(v);
    tr_task_of(ir, loop)->coarse = true;
    tr_add_remark(ir, rows, "tiled, %d rows at a time, so that each is read in long runs",
                  ROWS_TOGETHER);
    tr_builder b = tr_wrap_loop(ir, loop, "strip", loop->in[0], loop->in[1], STRIP_COLUMNS);
    tr_node *strip = loop->in[0] = b.block->owner;
    loop->in[1] = tr_end_of_strip(&b, strip);

    /* One band runs even if there are no rows, for the sake of what follows them. */
    tr_node *top = tr_cast(&b, TR_I64, rows->in[0]), *bottom = tr_cast(&b, TR_I64, rows->in[1]);
    tr_node *end = tr_binary(&b, TR_MAX, bottom, tr_with_number(&b, TR_ADD, top, 1));
    b = tr_wrap_loop(ir, loop, "band", top, end, ROWS_TOGETHER);
    tr_node *band = b.block->owner, *band_end = tr_end_of_strip(&b, band);
    rows->in[0] = tr_cast(&b, rows->type, band);
    rows->in[1] = tr_cast(&b, rows->type, tr_binary(&b, TR_MIN, band_end, bottom));
    rows->loop.most_trips = ROWS_TOGETHER;

    tr_builder before = tr_before(ir, rows), after = tr_after(ir, rows);
    tr_node *column = tr_binary(&before, TR_SUB, loop, strip), *rest = rows->next;
    tr_builder resumes = tr_open_if(&before, tr_binary(&b, TR_NE, band, top));
    tr_builder ends = tr_open_if(&after, tr_binary(&b, TR_EQ, band_end, end)),
               pauses = tr_open_else(&ends);
    tr_move_rest(&ends, rest);
    for (tr_node *n = loop->body.first; n != rows; n = n->next) {
        /* The charge for all the rows would be made for each band. */
        if (n->kind == TR_POLL) n->in[0] = tr_const(ir, TR_I64, ROWS_TOGETHER);
        if (n->kind != TR_VAR) continue;
        const tr_buffer *saved = tr_add_stack_buffer(ir, n->var.name, n->type, STRIP_COLUMNS);
        tr_set(&resumes, n, tr_access_at(&resumes, TR_LOAD, saved, &column, NULL));
        tr_access_at(&pauses, TR_STORE, saved, &column, tr_get(&pauses, n));
    }
}

const tr_loop_strategy tr_column_tiles = {"column tiles", TR_AT_RESHAPING, walks_columns,
                                          .reshape = tile, tr_emit_plain};
