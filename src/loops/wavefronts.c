/* Loop skewing: run a sweep in place as a wavefront, with the same bits as in order.
 *     for i: for j: u[i, j] = f(u[i - 1, j + 1], u[i, j - 1])
 * =>  for each diagonal of tiles, for its tiles in parallel, for each few rows:
 *         for j: u[i, j] = ...; u[i + 1, j - 3] = ...; u[i + 2, j - 6] = ...
 * Each row lags the one before, so that all it needs from there is ready. The processor can then
 * overlap the rows' chains of arithmetic, and threads can share the tiles of a diagonal. */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/linear.h"

enum {
    BAND_ROWS = 32,
    LEAST_TILE_WIDTH = 128, /* With BAND_ROWS, a few microseconds of work. */
    TILES_PER_THREAD = 4,   /* Across a row. Every other one is on the same diagonal. */
    MOST_LAG = 8,
    LINE_BYTES = 64,
    PAGE_BYTES = 4096,
    MOST_ACCESSES = 128,
    SMALL_SWEEP = 40, /* Nodes. Eight rows of a larger one would spill their addresses. */
    LARGE_SWEEP = 160,
};

typedef struct {
    tr_ir *ir;
    tr_node *rows, *columns;
    int lag;
    const tr_node *recurrence; /* A write that keeps each row out of vectors. */
} sweep;

/* ---- Dependences ---- */

/* Finds by how many rows and columns two accesses to one element lie apart. Returns false if that
 * is not a constant. */
static bool find_distance(const sweep *s, const tr_node *a, const tr_node *b, int64_t *distance) {
    tr_node *loops[] = {s->rows, s->columns};
    bool known[2] = {0};
    for (int axis = 0; axis < a->access.buffer->rank; axis++) {
        tr_linear index = tr_linear_of(a->in[axis]);
        tr_linear gap = tr_linear_difference(a->in[axis], b->in[axis]);
        for (int k = 0; k < 2 && !gap.count; k++) {
            int64_t factor = tr_factor_of(&index, loops[k]);
            tr_linear rest = tr_linear_sum(index, -factor, tr_linear_of(loops[k]));
            if ((factor != 1 && factor != -1) || !tr_is_steady(&rest, s->rows)) continue;
            distance[k] = gap.constant * factor;
            known[k] = true;
        }
    }
    return known[0] && known[1];
}

/* A row lags by two columns more than it must, so that it never waits for a store just made. */
static bool allow_for(sweep *s, const tr_node *write, const tr_node *other) {
    int64_t distance[2];
    if (tr_are_apart(s->ir, write, other)) return true;
    if (tr_layout_of(s->ir, write)->tangled || !find_distance(s, write, other, distance))
        return false;
    int64_t down = distance[0], back = down < 0 ? distance[1] : -distance[1];
    if (!down && distance[1] > 0 && tr_has(other, TR_READS)) s->recurrence = write;
    if (down && back + 2 > MOST_LAG) return false;
    if (down) s->lag = (int)TR_MAX(s->lag, back + 2);
    return true;
}

/* A failure would show that the iterations were out of order, and so would output or a variable. */
static bool may_move(const sweep *s, const tr_node *n) {
    if (tr_has_target(n)) return tr_within(n->target, s->columns);
    if (tr_is_access(n)) return !n->access.buffer->on_stack;
    return !tr_has(n, TR_EFFECT | TR_REPEATS);
}

static bool is_sweep(sweep *s) {
    const tr_node *accesses[MOST_ACCESSES];
    int count = 0;
    TR_EACH_INSIDE (n, &s->columns->body) {
        if (!may_move(s, n) || count == MOST_ACCESSES) return false;
        if (tr_is_access(n)) accesses[count++] = n;
    }
    for (int i = 0; i < count; i++)
        for (int k = 0; tr_has(accesses[i], TR_WRITES) && k < count; k++)
            if (!allow_for(s, accesses[i], accesses[k])) return false;
    return s->recurrence;
}

/* Integer chains are short, and do better with each element carried in a variable. */
static int rows_together(const sweep *s) {
    int size = 0;
    bool has_floats = false;
    TR_EACH_INSIDE (n, &s->columns->body) {
        size++;
        has_floats |= n->kind == TR_OP && tr_is_float(n->type);
    }
    return !has_floats || size > LARGE_SWEEP ? 1 : size > SMALL_SWEEP ? 4 : 8;
}

/* ---- The new loops. Positions count from the loops' beginnings, in i64. ---- */

static tr_node *clamped(tr_builder *b, tr_node *x, tr_node *least, tr_node *most) {
    return tr_binary(b, TR_MIN, tr_binary(b, TR_MAX, x, least), most);
}

static tr_node *less(tr_builder *b, tr_node *x, int times, tr_node *y) {
    return tr_binary(b, TR_SUB, x, tr_with_number(b, TR_MUL, y, times));
}

static tr_node *divide_up(tr_builder *b, tr_node *x, tr_node *y) {
    return tr_with_number(b, TR_ADD, tr_binary(b, TR_FLOORDIV, tr_with_number(b, TR_SUB, x, 1), y),
                          1);
}

static tr_node *index_at(tr_builder *b, const tr_node *loop, tr_node *position) {
    return tr_binary(b, TR_ADD, tr_cast(b, loop->type, position), loop->in[0]);
}

static tr_node *open_loop(tr_builder *b, const char *name, tr_node *begin, tr_node *end) {
    *b = tr_open_for(b, name, begin, end, 1);
    b->block->owner->loop.asked_lanes = 1;
    return b->block->owner;
}

/* A copy of the body. `row` and `column` are indices. */
static void add_cell(const sweep *s, tr_builder *b, tr_node *row, tr_node *column) {
    tr_block cell = {0};
    tr_builder aside = tr_at_end(s->ir, &cell);
    tr_clone_block(&aside, &s->columns->body, s->columns, column);
    TR_EACH_INSIDE (n, &cell) {
        for (int i = 0; i < n->count; i++)
            if (n->in[i] == s->rows) n->in[i] = row;
        if (n->kind == TR_ATOMIC) n->access.exclusive = true;
    }
    tr_move_rest(b, cell.first);
}

/* Some rows from `top` on, and the columns that they have while the first is in `from` to `to`. */
typedef struct {
    tr_node *top, *height, *from, *to;
} parallelogram;

static void add_row_by_row(const sweep *s, tr_builder b, parallelogram p, tr_node *width) {
    tr_node *zero = tr_number(&b, width, 0),
            *down = open_loop(&b, s->rows->loop.name, zero, p.height);
    tr_node *row = index_at(&b, s->rows, tr_binary(&b, TR_ADD, p.top, down));
    tr_node *begin =
        index_at(&b, s->columns, clamped(&b, less(&b, p.from, s->lag, down), zero, width));
    tr_node *end = index_at(&b, s->columns, clamped(&b, less(&b, p.to, s->lag, down), zero, width));
    tr_node *column = open_loop(&b, s->columns->loop.name, begin, end);
    add_cell(s, &b, row, column);
}

/* Where some of its rows would be outside the grid, they go one by one, before and after the rest. */
static void add_rows_together(const sweep *s, tr_builder b, parallelogram p, tr_node *width,
                              int together) {
    tr_node *first = clamped(&b, tr_number(&b, width, s->lag * (together - 1)), p.from, p.to);
    tr_node *is_whole = tr_with_number(&b, TR_EQ, p.height, together);
    tr_node *end = tr_select(&b, is_whole, clamped(&b, width, first, p.to), first);
    tr_node *side = open_loop(&b, "side", tr_number(&b, width, 0), tr_number(&b, width, 2));
    tr_node *is_left = tr_with_number(&b, TR_EQ, side, 0);
    p.from = tr_select(&b, is_left, p.from, end);
    p.to = tr_select(&b, is_left, first, p.to);
    add_row_by_row(s, tr_open_if(&b, tr_binary(&b, TR_LT, p.from, p.to)), p, width);

    b = tr_open_if(&b, tr_binary(&b, TR_AND, is_left, tr_binary(&b, TR_LT, first, end)));
    tr_node *top = index_at(&b, s->rows, p.top), *begin = index_at(&b, s->columns, first);
    tr_node *column = open_loop(&b, s->columns->loop.name, begin, index_at(&b, s->columns, end));
    for (int down = 0; down < together; down++) {
        tr_node *row = tr_with_number(&b, TR_ADD, top, down);
        add_cell(s, &b, row, tr_with_number(&b, TR_SUB, column, s->lag * down));
    }
}

static void add_tile(const sweep *s, tr_builder b, parallelogram tile, tr_node *width) {
    int together = rows_together(s);
    if (together == 1) {
        add_row_by_row(s, b, tile, width);
        return;
    }
    tr_node *count = divide_up(&b, tile.height, tr_number(&b, width, together));
    tr_node *group = open_loop(&b, "rows", tr_number(&b, width, 0), count);
    parallelogram p = {less(&b, tile.top, -together, group)};
    p.height = tr_with_number(&b, TR_MIN, less(&b, tile.height, together, group), together);
    p.from = less(&b, tile.from, s->lag * together, group);
    p.to = less(&b, tile.to, s->lag * together, group);
    add_rows_together(s, b, p, width, together);
}

/* A tile is at least as wide as its rows lag in all. So tile `t` of a band needs those up to `t + 1`
 * of the band before, and the tiles with equal `2 * band + t` are independent. */
static void add_wavefront(const sweep *s, tr_builder b) {
    int threads = s->ir->options.threads, slant = s->lag * BAND_ROWS;
    tr_node *height = tr_loop_length(&b, s->rows), *width = tr_loop_length(&b, s->columns);
    tr_node *zero = tr_number(&b, width, 0), *across = tr_with_number(&b, TR_ADD, width, slant);
    tr_node *size =
        tr_with_number(&b, TR_FLOORDIV, across, threads > 1 ? TILES_PER_THREAD * threads : 1);
    size = tr_with_number(&b, TR_MAX, tr_with_number(&b, TR_ADD, size, 1),
                          TR_MAX(LEAST_TILE_WIDTH, slant));
    tr_node *bands = divide_up(&b, height, tr_number(&b, width, BAND_ROWS));
    tr_node *tiles = divide_up(&b, across, size);
    tr_node *diagonal = open_loop(&b, "diagonal", zero, less(&b, tiles, -2, bands));

    tr_node *first = tr_with_number(&b, TR_FLOORDIV, less(&b, diagonal, 1, tiles), 2);
    first = tr_with_number(&b, TR_MAX, tr_with_number(&b, TR_ADD, first, 1), 0);
    tr_node *end = tr_with_number(&b, TR_ADD, tr_with_number(&b, TR_FLOORDIV, diagonal, 2), 1);
    tr_node *band = open_loop(&b, "band", first, tr_binary(&b, TR_MIN, end, bands));
    band->loop.parallel = threads > 1;
    band->loop.is_counted = true;
    band->loop.max_threads = s->rows->loop.max_threads;
    parallelogram tile = {tr_with_number(&b, TR_MUL, band, BAND_ROWS)};
    tile.height = tr_with_number(&b, TR_MIN, less(&b, height, 1, tile.top), BAND_ROWS);
    tile.from = tr_binary(&b, TR_MUL, less(&b, diagonal, 2, band), size);
    tile.to = tr_binary(&b, TR_ADD, tile.from, size);
    add_tile(s, b, tile, width);
}

/* Rows that lie whole pages apart would evict each other from one set of the cache, unless each
 * lags by a line. */
static void skew(sweep s) {
    tr_builder b = tr_before(s.ir, s.rows);
    const tr_buffer *array = s.recurrence->access.buffer;
    int unit = tr_layout_of(s.ir, s.recurrence)->unit_axis, bytes = tr_types[array->type].bytes;
    int page = PAGE_BYTES / bytes;
    tr_node *is_crowded = tr_const(s.ir, TR_BOOL, false);
    if (unit >= 0 && array->extents[unit] && rows_together(&s) > 1) {
        tr_node *spare = tr_with_number(&b, TR_AND, array->extents[unit], page - 1);
        is_crowded = tr_with_number(&b, TR_EQ, spare, 0);
    }
    tr_builder crowded = tr_open_if(&b, is_crowded);
    add_wavefront(&s, tr_open_else(&crowded));
    s.lag = TR_MAX(s.lag, LINE_BYTES / bytes);
    add_wavefront(&s, crowded);
    tr_add_remark(s.ir, s.rows, "skewed into a wavefront, which gives the same result");
    tr_unlink(s.rows);
}

static bool is_long_and_serial(const tr_node *loop) {
    return loop && loop->kind == TR_FOR && !loop->loop.parallel && !loop->loop.directions &&
           loop->loop.increment == 1 && tr_expected_trips(loop) >= BAND_ROWS;
}

/* A range with a step is tested for overflow before each row, with one outcome. */
static tr_node *only_inner_loop(const tr_ir *ir, const tr_node *rows) {
    tr_node *columns = tr_last_loop_in(rows);
    for (const tr_node *n = columns; n && (n = n->previous);)
        if (!tr_has(n, TR_PURE) && !(tr_is_plain_failure(ir, n) && !tr_within(n->in[0], rows)))
            return NULL;
    return columns;
}

static void make_perfect(const sweep *s) {
    tr_builder b = tr_before(s->ir, s->rows);
    b = tr_open_if(&b, tr_binary(&b, TR_LT, s->rows->in[0], s->rows->in[1]));
    for (tr_node *n = s->rows->body.first, *next; n; n = next) {
        next = n->next;
        if (n->kind == TR_IF) tr_move(&b, n);
    }
    tr_sink_into(s->ir, s->columns);
}

static void skew_in_block(tr_ir *ir, tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (n->kind == TR_FOR && (n->loop.parallel || n->loop.directions)) continue;
        sweep s = {ir, n, is_long_and_serial(n) ? only_inner_loop(ir, n) : NULL};
        if (is_long_and_serial(s.columns) && !tr_has_bound_in(s.columns, n) && is_sweep(&s)) {
            make_perfect(&s);
            skew(s);
            continue;
        }
        skew_in_block(ir, &n->body);
        skew_in_block(ir, &n->other);
    }
}

void tr_skew_sweeps(tr_ir *ir) {
    if (!ir->may_wrap) skew_in_block(ir, &ir->body);
}
