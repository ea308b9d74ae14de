/* Accesses near a sweep's own cell, such as x[I + d], x[I // 2] and y[I] in another tree. The few
 * blocks that they can reach are looked up once for each block of the sweep.
 *     x[i + 1]    =>    x.flat[own * 8 + c + 1] if c < 7 else x.flat[next * 8 + c - 7]
 * Both loads are consecutive in a vector. Arrays are padded, so that neither can leave its array. */
#include "sparse/sparse.h"

enum { MOST_BLOCKS = 27, MOST_DEPTH = 12, LARGEST_TERM = 1 << 30 };

/* ---- An index as `base + rest + shift`, where only `rest` changes within a block ---- */

typedef struct {
    tr_node *base, *rest;
    int64_t shift;
    int64_t low, high; /* Bounds on `rest`. */
    int64_t multiple;  /* `base` is a multiple of this; 0 if it is zero. */
    int64_t most;      /* A bound on the magnitude of `base`. */
    int along;         /* As in tr_reach_on_axis. */
    bool crosses_lanes;
} terms;

typedef struct {
    tr_builder *b, each_block;
    const tr_sweep *sweep;
} splitter;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }
static int64_t magnitude(int64_t x) { return x < 0 ? -x : x; }
static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static terms constant(splitter *s, int64_t value) {
    return (terms){tr_i32(s->b, 0), tr_i32(s->b, 0), value, .along = -1};
}

static terms own_index(splitter *s, int axis) {
    const tr_sweep *sweep = s->sweep;
    tr_node *base = sweep->base.at[axis];
    return (terms){base,
                   sweep->local.at[axis],
                   .high = sweep->extent[axis] - 1,
                   .multiple = tr_is_int(base, 0) ? 0 : sweep->extent[axis],
                   .most = sweep->level->shape[axis],
                   .along = axis,
                   .crosses_lanes = sweep->flat_strides[axis] != 0};
}

static terms sum(splitter *s, terms x, terms y) {
    return (terms){tr_binary(&s->each_block, TR_ADD, x.base, y.base),
                   tr_binary(s->b, TR_ADD, x.rest, y.rest),
                   x.shift + y.shift,
                   x.low + y.low,
                   x.high + y.high,
                   common_divisor(x.multiple, y.multiple),
                   x.most + y.most,
                   tr_is_int(y.rest, 0)   ? x.along
                   : tr_is_int(x.rest, 0) ? y.along
                                          : -1,
                   x.crosses_lanes || y.crosses_lanes};
}

static terms product(splitter *s, terms x, int64_t factor) {
    return (terms){tr_with_int(&s->each_block, TR_MUL, x.base, factor),
                   tr_with_int(s->b, TR_MUL, x.rest, factor),
                   x.shift * factor,
                   (factor < 0 ? x.high : x.low) * factor,
                   (factor < 0 ? x.low : x.high) * factor,
                   x.multiple * magnitude(factor),
                   x.most * magnitude(factor),
                   -1,
                   x.crosses_lanes};
}

static bool divide(splitter *s, terms *x, int64_t divisor) {
    if (divisor <= 0 || x->multiple % divisor || x->most >= LARGEST_TERM) return false;
    int64_t whole = floor_divide(x->shift + x->low, divisor), part = x->shift - whole * divisor;
    *x = (terms){tr_with_int(&s->each_block, TR_FLOORDIV, x->base, divisor),
                 tr_quotient(s->b, tr_with_int(s->b, TR_ADD, x->rest, part), divisor),
                 whole,
                 0,
                 (x->high + part) / divisor,
                 x->multiple / divisor,
                 x->most / divisor,
                 -1,
                 x->crosses_lanes};
    return true;
}

static bool split(splitter *s, tr_node *n, int depth, terms *out);

static bool split_operator(splitter *s, tr_node *n, int depth, terms *out) {
    tr_node *right = tr_original(n->in[n->count - 1]);
    int64_t number = right->kind == TR_CONST ? (int64_t)right->bits : 0;
    terms other;
    if (magnitude(number) >= LARGEST_TERM || !split(s, n->in[0], depth + 1, out)) return false;
    switch (n->op) {
    case TR_CAST: return out->most < LARGEST_TERM;
    case TR_ADD:
    case TR_SUB:
        if (!split(s, right, depth + 1, &other)) return false;
        *out = sum(s, *out, n->op == TR_SUB ? product(s, other, -1) : other);
        return true;
    case TR_MUL: *out = product(s, *out, number); return number != 0;
    case TR_FLOORDIV: return divide(s, out, number);
    case TR_SHR: return number > 0 && number < 30 && divide(s, out, 1LL << number);
    default: return false;
    }
}

static bool split(splitter *s, tr_node *n, int depth, terms *out) {
    n = tr_original(n);
    if ((n->type != TR_I32 && n->type != TR_I64) || depth > MOST_DEPTH) return false;
    TR_EACH_AXIS (axis, s->sweep->level) {
        *out = own_index(s, axis);
        if (n == s->sweep->cell.at[axis]) return true;
    }
    *out = constant(s, n->kind == TR_CONST ? (int64_t)n->bits : 0);
    if (n->kind == TR_FOR && n->in[0]->kind == TR_CONST && n->in[1]->kind == TR_CONST) {
        out->rest = tr_cast(s->b, TR_I32, n);
        out->low = (int64_t)n->in[0]->bits;
        out->high = (int64_t)n->in[1]->bits - 1;
    } else if (n->kind != TR_CONST && !tr_within(n, s->sweep->loop)) {
        if (n->type != TR_I32) return false;
        out->base = n;
        out->multiple = 1;
        out->most = 1LL << 31;
    } else if (n->kind != TR_CONST && (n->kind != TR_OP || !split_operator(s, n, depth, out))) {
        return false;
    }
    return out->low <= out->high && out->most <= 1LL << 32 && out->multiple < LARGEST_TERM &&
           TR_MAX(magnitude(out->low), magnitude(out->high)) < LARGEST_TERM / 2 &&
           magnitude(out->shift) < LARGEST_TERM / 2;
}

/* ---- The blocks that an access can reach ---- */

static tr_reach_on_axis reach_on(splitter *s, terms x, int64_t extent) {
    tr_builder *early = &s->each_block;
    int64_t step = common_divisor(x.multiple, extent);
    int64_t moved = floor_divide(x.low + x.shift, step) * step;
    tr_node *start = tr_with_int(early, TR_ADD, x.base, moved);
    tr_reach_on_axis r = {tr_with_int(early, TR_FLOORDIV, start, extent),
                          x.rest,
                          NULL,
                          x.shift - moved,
                          extent,
                          .along = x.along,
                          .crosses_lanes = x.crosses_lanes};
    r.blocks = (int)TR_MIN((extent - step + x.high + r.shift) / extent + 1, MOST_BLOCKS + 1);
    if (step == extent) /* In this form, the accesses round one block share their lookups. */
        r.first = tr_with_int(early, TR_ADD, tr_with_int(early, TR_FLOORDIV, x.base, extent),
                              moved / extent);
    r.own = step == extent && moved <= 0 ? (int)TR_MIN(-moved / extent, MOST_BLOCKS) : -1;
    if (step < extent) r.skip = tr_with_int(early, TR_MOD, start, extent);
    return r;
}

/* Whether each of the sweep's lanes is at the element after the one before, blocks apart. */
static bool is_consecutive(const tr_reach *r) {
    const tr_sweep *sweep = r->sweep;
    const tr_placement *p = r->array->placement;
    unsigned found = 0, wanted = 0;
    TR_EACH_AXIS (axis, sweep->level) wanted |= (unsigned)(sweep->flat_strides[axis] != 0) << axis;
    TR_EACH_AXIS (axis, p->level) {
        const tr_reach_on_axis *on = &r->on[axis];
        if (!on->crosses_lanes) continue;
        if (on->along < 0 || found >> on->along & 1 || (on->blocks > 1 && !sweep->blends) ||
            p->strides[axis] != sweep->flat_strides[on->along])
            return false;
        found |= 1U << on->along;
    }
    return found == wanted;
}

bool tr_find_reach(tr_builder *b, const tr_sweep *sweep, const tr_buffer *array,
                   const tr_cell *cell, tr_reach *out) {
    const tr_placement *p = array->placement;
    if (!p->holder) return false;
    splitter s = {b, sweep->each_block, sweep};
    *out = (tr_reach){sweep, array, .blocks = 1, .is_own_block = p->holder == sweep->holder};
    out->is_alike_block =
        p->holder->axes == sweep->holder->axes && p->level->axes == sweep->level->axes;
    out->is_own_cell = out->is_own_block && p->level->axes == sweep->level->axes;
    TR_EACH_AXIS (axis, p->level) {
        int64_t extent = tr_cells_along(p->level, p->holder, axis);
        terms x;
        if (extent > INT32_MAX || !split(&s, cell->at[axis], 0, &x)) return false;
        tr_reach_on_axis *on = &out->on[axis];
        *on = reach_on(&s, x, extent);
        out->blocks *= on->blocks;
        if (out->blocks > (sweep->blends ? MOST_BLOCKS : 1)) return false;
        bool is_alike = x.base == sweep->base.at[axis] &&
                        extent == tr_cells_along(sweep->level, sweep->holder, axis);
        bool is_own = is_alike && x.low + x.shift >= 0 && x.high + x.shift < sweep->extent[axis];
        if (!is_alike) on->own = -1;
        out->is_own_block &= is_own || !tr_has_axis(p->holder, axis);
        out->is_own_cell &= is_own && x.along == axis;
        out->is_alike_block &= is_own;
    }
    out->is_consecutive = is_consecutive(out);
    return true;
}

/* ---- Code ---- */

/* Which of the blocks along each axis. */
typedef struct {
    int of[TR_MAX_RANK];
} choice;

/* A block beyond the edge is never used, since the range check fails first. */
static tr_cell cell_of_block(tr_builder *b, const tr_reach *r, const choice *c) {
    const tr_snode *holder = r->array->placement->holder;
    tr_cell cell = {0};
    TR_EACH_AXIS (axis, holder) {
        tr_node *index = tr_with_int(b, TR_ADD, r->on[axis].first, c->of[axis]);
        cell.at[axis] =
            tr_with_int(b, TR_MIN, tr_with_int(b, TR_MAX, index, 0), holder->shape[axis] - 1);
    }
    return cell;
}

static tr_node *look_up(tr_builder *b, const tr_reach *r, const choice *c) {
    const tr_snode *holder = r->array->placement->holder;
    bool is_own = holder == r->sweep->holder;
    TR_EACH_AXIS (axis, holder) is_own &= c->of[axis] == r->on[axis].own;
    if (r->is_own_block || (is_own && holder->kind == TR_POINTER_SNODE)) return r->sweep->block;
    tr_builder early = r->sweep->each_block;
    tr_cell cell = cell_of_block(&early, r, c);
    return tr_load_cell(b, holder->structure, &cell);
}

static tr_node *beyond_rest(tr_builder *b, const tr_reach_on_axis *on, int64_t more) {
    return tr_with_int(b, TR_ADD, on->skip ? on->skip : tr_i32(b, 0), on->shift + more);
}

static tr_node *position_on(tr_builder *b, const tr_reach_on_axis *on) {
    return tr_binary(b, TR_ADD, on->rest, beyond_rest(b, on, 0));
}

static bool is_blended(const tr_reach *r, int axis) {
    return r->is_consecutive && r->on[axis].crosses_lanes;
}

static tr_node *offset_in(tr_builder *b, const tr_reach *r, tr_node *block, const choice *c) {
    const tr_placement *p = r->array->placement;
    tr_node *offset = tr_with_int(b, TR_MUL, block, p->block_stride);
    TR_EACH_AXIS (axis, p->level) {
        const tr_reach_on_axis *on = &r->on[axis];
        tr_node *local = is_blended(r, axis) ? beyond_rest(b, on, -c->of[axis] * on->extent)
                         : on->blocks > 1    ? tr_remainder(b, position_on(b, on), on->extent)
                                             : position_on(b, on);
        offset = tr_binary(b, TR_ADD, offset, tr_with_int(b, TR_MUL, local, p->strides[axis]));
    }
    return r->is_consecutive ? tr_binary(b, TR_ADD, offset, r->sweep->flat) : offset;
}

typedef struct {
    tr_builder *b, *lookups;
    const tr_reach *reach;
    tr_node *component;
    choice c;
} loader;

/* Chooses among values along the blended axes, and then among blocks along the others. */
static tr_node *choose(loader *l, int axis, bool among_values) {
    const tr_reach *r = l->reach;
    while (axis < TR_MAX_RANK && (r->on[axis].blocks < 2 || is_blended(r, axis) != among_values))
        axis++;
    if (axis == TR_MAX_RANK && !among_values) return look_up(l->lookups, r, &l->c);
    if (axis == TR_MAX_RANK) {
        tr_node *offset = offset_in(l->b, r, choose(l, 0, false), &l->c);
        tr_node *load = tr_load_at(l->b, r->array, tr_binary(l->b, TR_ADD, offset, l->component));
        load->access.is_harmless =
            r->is_consecutive && r->sweep->blends && tr_original(l->component)->kind == TR_CONST;
        return load;
    }
    const tr_reach_on_axis *on = &r->on[axis];
    tr_node *chosen = NULL;
    for (int k = 0; k < on->blocks; k++) {
        l->c.of[axis] = k;
        tr_node *next = choose(l, axis + 1, among_values);
        tr_node *edge = tr_unary(l->b, TR_NEG, beyond_rest(l->b, on, -k * on->extent));
        chosen = k ? tr_select(l->b, tr_binary(l->b, TR_GE, on->rest, edge), next, chosen) : next;
    }
    return chosen;
}

tr_node *tr_load_near(tr_builder *b, const tr_reach *reach, tr_node *component, bool may_be_stale) {
    tr_builder early = reach->sweep->each_block;
    return choose(&(loader){b, may_be_stale ? b : &early, reach, component}, 0, true);
}

tr_node *tr_offset_near(tr_builder *b, const tr_reach *reach, tr_node *block) {
    return offset_in(b, reach, block, &(choice){0});
}

/* Looking the block up again shows that it is the same for all lanes. */
static tr_node *activate_if(tr_builder *b, const tr_reach *r, tr_node *is_wanted) {
    const tr_snode *holder = r->array->placement->holder;
    tr_builder early = r->sweep->each_block;
    tr_cell cell = cell_of_block(&early, r, &(choice){0});
    tr_builder wanted = tr_open_if(b, is_wanted);
    tr_activate_block(&wanted, holder, &cell);
    return look_up(b, r, &(choice){0});
}

tr_node *tr_activate_ahead(const tr_reach *reach, const tr_span *at) {
    const tr_snode *holder = reach->array->placement->holder;
    tr_builder early = reach->sweep->each_block;
    early.at = at;
    tr_node *is_inside = tr_const(early.ir, TR_BOOL, 1);
    TR_EACH_AXIS (axis, holder) {
        tr_node *index = tr_as_unsigned(&early, reach->on[axis].first);
        is_inside = tr_binary(&early, TR_AND, is_inside,
                              tr_with_number(&early, TR_LT, index, (double)holder->shape[axis]));
    }
    return activate_if(&early, reach, is_inside);
}

tr_node *tr_activate_near(tr_builder *b, const tr_reach *reach) {
    return activate_if(b, reach, tr_const(b->ir, TR_BOOL, 1));
}

/* ---- Range checks ---- */

void tr_check_only_near_edges(const tr_sweep *sweep) {
    tr_ir *ir = sweep->each_block.ir;
    tr_builder early = sweep->each_block;
    tr_node *is_near = tr_const(ir, TR_BOOL, 0);
    tr_nodes checks = {0};
    TR_EACH_INSIDE (n, sweep->body) {
        tr_builder b = tr_before(ir, n);
        terms x;
        if (n->kind != TR_BOUNDS || n->in[1]->kind != TR_CONST || n->in[1]->bits > INT32_MAX ||
            !split(&(splitter){&b, early, sweep}, n->in[0], 0, &x))
            continue;
        tr_node *base = tr_cast(&early, TR_I64, x.base);
        tr_node *below = tr_with_number(&early, TR_LT, base, (double)-(x.low + x.shift));
        tr_node *above = tr_with_number(&early, TR_GE, base,
                                        (double)((int64_t)n->in[1]->bits - x.high - x.shift));
        is_near = tr_binary(&early, TR_OR, is_near, tr_binary(&early, TR_OR, below, above));
        TR_PUSH(ir->cx, checks, n);
    }
    for (int i = 0; i < checks.count; i++) {
        tr_builder b = tr_before(ir, checks.items[i]), near = tr_open_rare_if(&b, is_near);
        tr_move(&near, checks.items[i]);
    }
}
