/* Cache blocking: take a large 3-D grid in bands of rows, if each plane is read again for the next.
 *     for i: for j: for k: ... u[i - 1, j, k] ... u[i + 1, j, k]
 * =>  for each band of j: for i: for j in the band: for k: ...
 * Whole planes would push each other out of the second cache before they were wanted again. */
#include "vector/stencil.h"

/* How many planes apart two loads are, if they pass over the same elements; else 0. */
static int planes_between(const tr_node *a, const tr_node *b, const tr_node *planes) {
    if (b->kind != TR_LOAD || !tr_pass_over_same(a, b)) return 0;
    for (int axis = 0; axis < a->access.buffer->rank; axis++)
        if (tr_split(a->in[axis]).base == planes)
            return tr_split(a->in[axis]).offset - tr_split(b->in[axis]).offset;
    return 0;
}

/* A load from the large array that keeps most planes in use, and how many; or NULL. */
static const tr_node *deepest_load(const tr_ir *ir, const tr_node *loop, const tr_node *planes,
                                   int *depth) {
    const tr_node *deepest = NULL;
    *depth = 1;
    TR_EACH (a, &loop->body) {
        if (!tr_walks_a_row(ir, a, loop) || !tr_layout_of(ir, a)->distant) continue;
        TR_EACH (b, &loop->body) {
            int kept = planes_between(a, b, planes) + 1;
            if (kept > *depth) deepest = a;
            *depth = TR_MAX(*depth, kept);
        }
    }
    return deepest;
}

static tr_node *rows_in_a_band(tr_builder *b, const tr_node *load, int depth) {
    tr_node *length = load->access.buffer->extents[tr_layout_of(b->ir, load)->unit_axis];
    length = tr_with_number(b, TR_MAX, tr_cast(b, TR_I64, length), 1);
    int cells = BAND_BYTES / depth / tr_types[load->type].bytes;
    tr_node *rows = tr_binary(b, TR_RAW_DIV, tr_number(b, length, cells), length);
    return tr_with_number(b, TR_MAX, rows, MIN_BAND_ROWS);
}

void tr_cut_into_bands(tr_ir *ir, tr_node *loop) {
    tr_node *rows = tr_rows_around(loop), *planes = rows ? tr_bare_loop_around(rows) : NULL;
    int depth;
    const tr_node *load = planes ? deepest_load(ir, loop, planes, &depth) : NULL;
    if (!load || planes->loop.directions || rows->loop.directions) return; /* The user's order. */
    tr_task_of(ir, loop)->coarse = true;
    tr_add_remark(ir, rows, "tiled into bands, so that %d planes stay in the cache", depth);

    tr_builder b = tr_before(ir, planes);
    tr_node *top = tr_cast(&b, TR_I64, tr_usual_begin(&b, rows));
    tr_node *bottom = tr_cast(&b, TR_I64, tr_usual_end(&b, rows));
    tr_node *size = rows_in_a_band(&b, load, depth);
    tr_node *last = tr_with_number(&b, TR_SUB, tr_binary(&b, TR_SUB, bottom, top), 1);
    tr_node *count = tr_with_number(&b, TR_ADD, tr_binary(&b, TR_RAW_DIV, last, size), 1);

    b = tr_wrap_loop(ir, planes, "band", tr_const(ir, TR_I64, 0), count, 1);
    tr_node *from = tr_binary(&b, TR_ADD, top, tr_binary(&b, TR_MUL, b.block->owner, size));
    tr_node *to = tr_binary(&b, TR_MIN, tr_binary(&b, TR_ADD, from, size), bottom);
    b = tr_before(ir, rows);
    rows->in[0] = tr_binary(&b, TR_MAX, rows->in[0], tr_cast(&b, rows->type, from));
    rows->in[1] = tr_binary(&b, TR_MIN, rows->in[1], tr_cast(&b, rows->type, to));
}
