/* Register blocking: give a contraction a tile of registers.
 *     for i, j: for k: sum += f(a[i, k], b[k, j])
 * =>  for each panel of columns, for each 8 rows, for vectors of j: for k: 8 sums at once
 * Each load then serves a whole row or column of the tile. Every element still adds its terms in
 * the order written, so the result is the same for any tile and any number of threads. */
#include "autoschedule/planner.h"

#include "analysis/dependence.h"
#include "analysis/thresholds.h"

enum {
    MOST_TERM_WORK = 24,   /* A costlier term keeps the processor busy whatever it loads. */
    TILES_PER_BLOCK = 128, /* Copying a panel takes as long as one tile of rows does. */
};

typedef struct {
    tr_planner *p;
    tr_product form;
    tr_node *rows, *columns;
} product;

static bool is_shared_by_rows(const product *x, const tr_node *n) {
    return n->kind == TR_LOAD && tr_moves_with(n, x->columns) && !tr_moves_with(n, x->rows) &&
           tr_moves_with(n, x->form.terms.items[x->form.terms.count - 1]);
}

static bool is_written_in_nest(const product *x, const tr_node *load) {
    return tr_writers(x->p->ir, x->form.nest)[tr_layout_of(x->p->ir, load)->group];
}

/* Only a matrix can be copied panel by panel. */
static bool can_pack(const product *x, const tr_node *load) {
    const tr_node *terms = x->form.terms.items[0];
    int found = 0;
    for (int axis = 0; axis < load->access.buffer->rank; axis++) {
        const tr_node *index = load->in[axis], *nest = x->form.nest;
        bool follows = tr_follows(index, terms, nest) || tr_follows(index, x->columns, nest);
        if (!follows && index->kind != TR_FOR && tr_within(index, nest)) return false;
        found += follows;
    }
    return x->form.terms.count == 1 && found == 2 &&
           (tr_is_below(x->form.nest, TR_SUM_TERMS, DEEP_PRODUCT) || tr_has_blocks(x->p->ir)) &&
           !load->access.buffer->is_scratch && !is_written_in_nest(x, load);
}

/* Such a sum is unrolled, and its records are shuffled into registers, which beats packing them. */
static bool sums_over_records(const product *x) {
    TR_EACH (n, &x->form.innermost->body)
        if (n->kind == TR_LOAD && tr_layout_of(x->p->ir, n)->members &&
            n->in[n->count - 1] == x->form.innermost)
            return true;
    return false;
}

static bool has_triangle(const product *x) {
    return tr_is_ragged(x->rows, x->form.nest) || tr_is_ragged(x->columns, x->form.nest);
}

static tr_node *last_side(const product *x) {
    return x->form.elements.items[x->form.elements.count - 1];
}

/* Another loop of terms beside the first, as for the two halves of a symmetric matrix. */
static bool is_further_sum(const product *x, const tr_node *loop) {
    if (loop->kind != TR_FOR || !loop->loop.number || x->form.output || x->form.terms.count > 1 ||
        loop == x->form.innermost || loop->block != x->form.innermost->block ||
        tr_moves_with(loop->in[0], x->columns) || tr_moves_with(loop->in[1], x->columns))
        return false;
    TR_EACH (n, &loop->body) {
        bool is_dense =
            n->kind == TR_LOAD && tr_has_plain_indices(n, x->form.nest) &&
            (!tr_moves_with(n, x->columns) || tr_is_adjacent_along(x->p->ir, n, x->columns));
        if (!is_dense && !tr_has(n, TR_PURE) && !tr_uses_variable(n)) return false;
    }
    return true;
}

/* Either the tile's sides make a triangle, or the terms start or end with its rows. */
static bool suits_ragged_loops(const product *x) {
    const tr_node *terms = x->form.terms.items[0];
    TR_EACH_INSIDE (n, &last_side(x)->body)
        if (n->kind == TR_FOR && n != terms && (has_triangle(x) || !is_further_sum(x, n)))
            return false;
    if (x->form.terms.count > 1 || tr_only_branch(terms)) return false;
    if (has_triangle(x)) return !tr_has_bound_in(terms, x->form.nest);
    return tr_has_bound_in(terms, x->rows) && !tr_moves_with(terms->in[0], x->columns) &&
           !tr_moves_with(terms->in[1], x->columns);
}

/* Of taking these two as the tile's sides; negative if they cannot be. */
static int merit_of(const product *x) {
    const tr_ir *ir = x->p->ir;
    int merit = 0;
    bool has_rows = false, has_columns = false;
    if (x->rows == x->columns || tr_has_few_trips(x->columns) || tr_most_trips(x->rows) < 2)
        return -1;
    if (x->form.is_ragged && !suits_ragged_loops(x)) return -1;
    TR_EACH_INSIDE (n, &x->form.nest->body) {
        if (tr_has(n, TR_WRITES)) merit += 2 * tr_is_adjacent_along(ir, n, x->columns);
        if (n->kind != TR_LOAD) continue;
        if (n->access.buffer == x->form.output && !(x->form.is_ragged && is_shared_by_rows(x, n)))
            continue;
        if (is_shared_by_rows(x, n)) {
            bool is_adjacent = tr_is_adjacent_along(ir, n, x->columns);
            if (!is_adjacent &&
                (!can_pack(x, n) || sums_over_records(x) || tr_has_few_trips(x->rows)))
                return -1;
            merit += is_adjacent;
            has_columns = true;
        } else if (tr_within(n, x->form.terms.items[0]) && tr_moves_with(n, x->rows)) {
            has_rows |= !tr_moves_with(n, x->columns);
            if (tr_moves_with(n, x->columns) && !tr_is_adjacent_along(ir, n, x->columns)) return -1;
        }
    }
    return has_rows && has_columns ? merit : -1;
}

static bool choose_sides(product *x) {
    int best = -1;
    product other = *x;
    for (int i = 0; i < x->form.elements.count; i++) {
        for (int j = 0; j < x->form.elements.count; j++) {
            other.rows = x->form.elements.items[i];
            other.columns = x->form.elements.items[j];
            int merit = merit_of(&other);
            if (merit < 0 || merit < best) continue;
            best = merit;
            *x = other;
        }
    }
    return best >= 0;
}

typedef struct {
    int rows, vectors;
} shape;

/* Whether each term takes a new cache line of a large operand. A wider tile uses that for more. */
static bool has_costly_rows(const product *x) {
    TR_EACH (n, &x->form.innermost->body)
        if (n->kind == TR_LOAD && tr_is_adjacent_along(x->p->ir, n, x->rows))
            return !tr_is_below(x->form.nest, TR_OPERAND, MODEST_OPERAND);
    return false;
}

/* Whether a factor, or the masks of a diagonal, would be in registers beside the sums. */
static bool is_crowded(const product *x) {
    TR_EACH (n, &x->form.innermost->body)
        for (int i = 0; n->kind == TR_OP && tr_is_float(n->type) && i < n->count; i++)
            if (tr_is_float(n->in[i]->type) && !tr_within(n->in[i], x->form.nest)) return true;
    return x->form.output && has_triangle(x);
}

/* Of `few` below. With two rows, little of the work goes into scaling their operands. */
static int way_for_few_registers(const product *x) {
    int shared = 0;
    TR_EACH (n, &x->form.innermost->body) shared += is_shared_by_rows(x, n);
    return !is_crowded(x) ? 0 : shared == 1 && x->form.sums == 1 ? 4 : 1;
}

/* The sums must leave a register for each vector of a row, and some for the term. */
static shape choose_shape(const product *x) {
    static const shape many[] = {{8, 2}, {6, 4}, {12, 2}, {4, 4}, {4, 2}};
    static const shape few[] = {{6, 2}, {4, 2}, {3, 4}, {8, 1}, {2, 4}};
    int way = tr_knob(x->p, TR_COUNT(many));
    shape s = x->p->machine->vector_registers < 32
                  ? few[(way + way_for_few_registers(x)) % TR_COUNT(few)]
              : way < 2 && has_costly_rows(x) ? many[!way]
                                              : many[way];
    if (tr_is_short(x->rows)) s = (shape){2, 4};
    s.rows = TR_MAX(s.rows / x->form.sums, 2);
    s.rows = (int)TR_MIN(s.rows, tr_most_trips(x->rows));
    return s;
}

static int lanes_of(const product *x) {
    int bits = 32;
    TR_EACH_INSIDE (n, &x->form.nest->body)
        if (tr_is_access(n) && tr_moves_with(n, x->columns))
            bits = TR_MAX(bits, tr_types[n->access.buffer->type].bits);
    return x->p->machine->vector_bits / bits;
}

static tr_nodes panels_to_pack(const product *x) {
    bool wants = (!tr_is_below(x->form.nest, TR_OPERAND, MODEST_OPERAND) &&
                  !tr_has_few_trips(x->rows)) != tr_knob(x->p, 2);
    tr_nodes loads = {0};
    TR_EACH_INSIDE (n, &x->form.nest->body) {
        bool is_new = is_shared_by_rows(x, n) && can_pack(x, n);
        for (int i = 0; is_new && i < loads.count; i++)
            is_new = loads.items[i]->access.buffer != n->access.buffer;
        if (is_new && (wants || !tr_is_adjacent_along(x->p->ir, n, x->columns)))
            TR_PUSH(x->p->ir->cx, loads, n);
    }
    return loads;
}

static void propose_loop(const product *x, const tr_node *loop, const char *ending) {
    tr_propose(x->p, " %s", tr_loop_word(x->p, loop, ending));
}

static void propose_others(const product *x) {
    for (int i = 0; i < x->form.elements.count; i++) {
        const tr_node *loop = x->form.elements.items[i];
        if (loop != x->rows && loop != x->columns) propose_loop(x, loop, "");
    }
}

static void propose_terms(const product *x) {
    for (int i = 0; i < x->form.terms.count; i++) propose_loop(x, x->form.terms.items[i], "");
}

/* Afterwards the sum is in a variable, as if it had been written so. */
static void propose_local_sum(const product *x) {
    tr_planner *p = x->p;
    tr_node *last = last_side(x);
    if (tr_within(last, x->form.terms.items[0])) {
        tr_propose(p, "reorder");
        for (int i = 0; i < x->form.elements.count; i++)
            propose_loop(x, x->form.elements.items[i], "");
        propose_terms(x);
        tr_propose(p, "\n");
    }
    tr_propose(p, "cache_write %s local at %s\n", tr_array_word(p, x->form.output),
               tr_loop_word(p, last, ""));
}

/* A side that was written inside the loop over the terms is not parallel unless a step says so. */
static void propose_threads(const product *x, const char *rows, const char *columns) {
    const tr_nodes *sides = &x->form.elements;
    const tr_node *terms = x->form.terms.items[0];
    if (terms->loop.parallel || !tr_within(sides->items[sides->count - 1], terms)) return;
    for (int i = 0; i < sides->count; i++) {
        const tr_node *side = sides->items[i];
        const char *ending = side == x->rows ? rows : side == x->columns ? columns : "";
        tr_propose(x->p, "parallel %s\n", tr_loop_word(x->p, side, ending));
    }
}

/* Its rows then keep their order, and so threads can only share its columns. */
static bool works_in_place(const product *x) {
    TR_EACH (n, &x->form.innermost->body)
        if (is_shared_by_rows(x, n) && is_written_in_nest(x, n)) return true;
    return false;
}

/* Either step leaves the product alone in its nest, so that threads can share both sides. */
static void propose_rectangle(const product *x) {
    const tr_node *sides[] = {x->rows, x->columns};
    int inner = tr_within(x->columns, x->rows);
    bool is_triangle = has_triangle(x);
    if (!is_triangle && (x->form.elements.count > 2 || tr_only_inner_loop(sides[!inner]))) return;
    tr_propose(x->p, is_triangle ? "widen" : "reorder");
    propose_loop(x, sides[inner != is_triangle], "");
    propose_loop(x, sides[inner == is_triangle], "");
    tr_propose(x->p, "\n");
}

static void propose_tile(const product *x) {
    static const int blocks[] = {TILES_PER_BLOCK, TILES_PER_BLOCK / 4};
    tr_planner *p = x->p;
    shape s = choose_shape(x);
    int width = s.vectors * lanes_of(x);
    tr_nodes packed = panels_to_pack(x);
    if (x->form.output) propose_local_sum(x);
    propose_rectangle(x);
    tr_propose(p, "split %s %d\n", tr_loop_word(p, x->rows, ""), s.rows);
    if (packed.count)
        tr_propose(p, "split %s %d\n", tr_loop_word(p, x->rows, "_outer"), TR_CHOOSE(p, blocks));
    tr_propose(p, "split %s %d\nreorder", tr_loop_word(p, x->columns, ""), width);
    propose_others(x);
    bool columns_first = works_in_place(x);
    if (columns_first) propose_loop(x, x->columns, "_outer");
    propose_loop(x, x->rows, packed.count ? "_outer_outer" : "_outer");
    if (!columns_first) propose_loop(x, x->columns, "_outer");
    if (packed.count) propose_loop(x, x->rows, "_outer_inner");
    propose_loop(x, x->columns, "_inner");
    propose_terms(x);
    propose_loop(x, x->rows, "_inner");
    tr_propose(p, "\n");
    TR_EACH (n, &last_side(x)->body)
        if (is_further_sum(x, n))
            tr_propose(p, "reorder %s %s\n", tr_loop_word(p, n, ""),
                       tr_loop_word(p, x->rows, "_inner"));
    for (int i = 0; i < packed.count; i++)
        tr_propose(p, "cache_read %s local at %s\n",
                   tr_array_word(p, packed.items[i]->access.buffer),
                   tr_loop_word(p, x->columns, "_outer"));
    tr_propose(p, "unroll %s\nvectorize %s %d\n", tr_loop_word(p, x->rows, "_inner"),
               tr_loop_word(p, x->columns, "_inner"), width);
    propose_threads(x, packed.count ? "_outer_outer" : "_outer", "_outer");
}

/* Each block loads a square of either operand once, and all its threads then read both. */
static void propose_shared_tiles(const product *x) {
    static const int sides[] = {16, 32, 8};
    tr_planner *p = x->p;
    const tr_node *terms = x->form.terms.items[0], *loops[] = {x->rows, x->columns, terms};
    int side = TR_CHOOSE(p, sides);
    if (x->form.output) propose_local_sum(x);
    for (int i = 0; i < TR_COUNT(loops); i++)
        tr_propose(p, "split %s %d\n", tr_loop_word(p, loops[i], ""), side);
    tr_propose(p, "reorder");
    propose_others(x);
    for (int i = 0; i < 2 * TR_COUNT(loops); i++)
        propose_loop(x, loops[i % TR_COUNT(loops)], i < TR_COUNT(loops) ? "_outer" : "_inner");
    tr_propose(p, "\n");
    tr_propose_binding(p, x->form.elements.items, x->form.elements.count, x->rows, x->columns,
                       "_inner");
    bool *is_cached = TR_NEW(p->ir->cx, bool, p->ir->buffers.count);
    TR_EACH_INSIDE (n, &x->form.nest->body) {
        if (n->kind != TR_LOAD || !tr_moves_with(n, terms) || is_cached[n->access.buffer->index] ||
            tr_moves_with(n, x->rows) == tr_moves_with(n, x->columns))
            continue;
        is_cached[n->access.buffer->index] = true;
        tr_propose(p, "cache_read %s shared at %s\n", tr_array_word(p, n->access.buffer),
                   tr_loop_word(p, terms, "_outer"));
    }
}

/* Threads share only the tiles. A few long sums are better off if they can share the terms. */
static bool suits_target(const product *x) {
    const tr_node *nest = x->form.nest;
    bool is_broad = nest->loop.size.least_results >= BROAD_PRODUCT;
    if (!tr_has_blocks(x->p->ir))
        return !x->form.terms.items[0]->loop.parallel || is_broad ||
               tr_is_below(nest, TR_SUM_TERMS, DEEP_PRODUCT);
    return is_broad && !x->form.is_ragged && x->form.terms.count == 1 &&
           !tr_has_few_trips(x->rows) && !nest->loop.block_dim;
}

static bool has_many_cheap_terms(const tr_product *form) {
    double terms = 1;
    for (int i = 0; i < form->terms.count; i++) terms *= tr_expected_trips(form->terms.items[i]);
    return terms > FEW_TRIPS && tr_work_in(&form->innermost->body) <= MOST_TERM_WORK * form->sums;
}

static bool has_single_side(const tr_nodes *sides) {
    return sides->count == 2 && (tr_is_below(sides->items[0], TR_TRIPS, SINGLE_LIMIT) ||
                                 tr_is_below(sides->items[1], TR_TRIPS, SINGLE_LIMIT));
}

/* With one row or column, a tile has no loads to share. It is enough that the terms are innermost,
 * unless threads share them. */
static void arrange_vector_product(const product *x) {
    const tr_node *terms = x->form.terms.items[0];
    tr_node **sides = x->form.elements.items;
    if (!x->form.output || x->form.is_ragged || terms->loop.parallel ||
        !tr_within(sides[1], terms) || tr_knob(x->p, 2))
        return;
    bool swaps =
        tr_is_below(sides[1], TR_TRIPS, SINGLE_LIMIT); /* Vectors run along the inner one. */
    tr_propose(x->p, "reorder");
    propose_loop(x, sides[swaps], "");
    propose_loop(x, sides[!swaps], "");
    propose_terms(x);
    tr_propose(x->p, "\ncache_write %s local at %s\n", tr_array_word(x->p, x->form.output),
               tr_loop_word(x->p, sides[!swaps], ""));
    propose_threads(x, "", "");
    tr_try_proposal(x->p, NULL);
}

void tr_tile_products(tr_planner *p) {
    tr_nodes nests = tr_open_nests(p);
    for (int i = 0; i < nests.count; i++) {
        product x = {p};
        if (!tr_find_product(p->ir->cx, nests.items[i], &x.form) || !tr_runs_quietly(x.form.nest) ||
            !has_many_cheap_terms(&x.form))
            continue;
        if (has_single_side(&x.form.elements)) {
            arrange_vector_product(&x);
            continue;
        }
        if (!choose_sides(&x) || !suits_target(&x) || tr_knob(p, 2)) continue;
        (tr_has_blocks(p->ir) ? propose_shared_tiles : propose_tile)(&x);
        tr_try_proposal(p, tr_has_blocks(p->ir) ? tr_has_only_fixed_tiles : NULL);
    }
}
