/* Packing: read or write an array through a scratch copy of the part that a statement uses.
 *   cache_read   f(a[...])   =>  scratch c; c[:] = a[box]; f(c[...])
 *   cache_write  a[...] += x =>  scratch c; c[:] = a[box]; c[...] += x; a[box] = c[:]
 * The first copy of cache_write is left out if every element is stored before it is read. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"
#include "analysis/products.h"

/* In the window's own indices: the part of its box that is inside the array. */
static tr_builder open_copy_loop(tr_builder *b, const tr_window *w, int axis, const char *name,
                                 bool was_parallel) {
    tr_node *extent = tr_extents_of(w->array, w->scope)[axis];
    tr_linear limits[][2] = {{tr_linear_constant(0), w->low[axis]},
                             {tr_linear_of(extent), tr_linear_plus(w->high[axis], 1)}};
    tr_node *bounds[2];
    for (int side = 0; side < 2; side++) {
        tr_linear own[2];
        for (int i = 0; i < 2; i++) own[i] = tr_linear_sum(limits[side][i], -1, w->origin[axis]);
        tr_linear bound = tr_linear_extreme(b, side ? TR_MIN : TR_MAX, own[0], own[1]);
        bounds[side] = tr_build_saturated(b, tr_is_known(&bound) ? bound : own[0], extent->type);
    }
    tr_builder inside = tr_open_for(b, NULL, bounds[0], bounds[1], 1);
    tr_node *loop = inside.block->owner;
    int64_t most = tr_most_trips(loop);
    loop->loop.most_trips = most <= TR_MAX_PIECE && tr_loop_around(w->scope) ? (int)most : 0;
    loop->loop.independent = true;
    loop->loop.directions = TR_NEW(b->ir->cx, tr_directions, 1);
    loop->loop.directions->was_parallel = was_parallel;
    tr_name_loop(b->ir, loop, tr_format(b->ir->cx, "%s.%d", name, axis), 1);
    return inside;
}

static bool names_loop_of(const tr_schedule *schedule, const char *copy) {
    size_t length = strlen(copy);
    for (int i = 0; schedule && i < schedule->steps.count; i++) {
        const tr_schedule_step *step = &schedule->steps.items[i];
        for (int k = 0; k < step->name_count; k++)
            if (strncmp(step->names[k], copy, length) == 0 && step->names[k][length] == '.')
                return true;
    }
    return false;
}

/* Returns the store. The axis along which the array's elements are adjacent goes last, unless the
 * user arranges these loops: those steps must suit arrays of every layout. */
static tr_node *add_copy(tr_builder b, const tr_window *w, const char *name, bool outwards) {
    const tr_buffer *cache = w->declaration->access.buffer;
    tr_node *local[TR_MAX_RANK], *global[TR_MAX_RANK], *around = tr_outermost_for(w->scope);
    bool was_parallel = !around || around == w->scope || around->loop.directions->was_parallel;
    bool backwards =
        b.ir->layouts[w->array->index].unit_axis == 0 && !names_loop_of(b.ir->schedule, name);
    for (int k = 0; k < cache->rank; k++) {
        int axis = backwards ? cache->rank - 1 - k : k;
        b = open_copy_loop(&b, w, axis, name, was_parallel);
        local[axis] = b.block->owner;
    }
    for (int axis = 0; axis < cache->rank; axis++)
        global[axis] = tr_binary(&b, TR_ADD, local[axis],
                                 tr_build_linear(&b, w->origin[axis], local[axis]->type));
    tr_node *value =
        tr_access_at(&b, TR_LOAD, outwards ? cache : w->array, outwards ? local : global, NULL);
    /* The box may hold elements that its producer does not compute, and that nothing read before. */
    tr_node *source = outwards ? NULL : tr_declaration_of(w->array, value);
    if (source && !tr_is_written_before_read(b.ir->cx, source)) source->access.needs_zeros = true;
    return tr_access_at(&b, TR_STORE, outwards ? w->array : cache, outwards ? global : local,
                        value);
}

/* Of a[i, k] * a[j, k], a copy made for each few j is to hold only the second. */
static const tr_node *loop_to_follow(const tr_rewriter *r, const tr_node *scope,
                                     const tr_buffer *array) {
    if (r->step->verb != TR_DO_CACHE_READ || !r->step->at_loop) return NULL;
    TR_EACH_INSIDE (n, &scope->body)
        if (n->kind == TR_LOAD && n->access.buffer == array && tr_moves_with(n, tr_parent(scope)))
            return tr_parent(scope);
    return NULL;
}

static tr_window *open_cache(const tr_rewriter *r, tr_node *scope, const tr_buffer *array,
                             const char *kind, bool is_windowed) {
    if (array->is_scratch && !tr_declaration_of(array, scope))
        tr_refuse_step(r, "'%s' is declared inside that loop", tr_array_label(r->ir, array));
    const char *name = tr_format(r->ir->cx, "%s_%s_cache", array->name, kind);
    tr_window *w = tr_open_window(r->ir, scope, array, name, is_windowed ? ~0U : 0,
                                  loop_to_follow(r, scope, array));
    tr_buffer *cache = r->ir->buffers.items[w->declaration->access.buffer->index];
    cache->per_block = r->step->shared;
    cache->number = 1;
    for (int i = 0; i < cache->index; i++) {
        const tr_buffer *other = r->ir->buffers.items[i];
        if (strcmp(other->name, name) == 0)
            cache->number = TR_MAX(cache->number, other->number + 1);
    }
    return w;
}

static tr_node *uses_in_loop(const tr_rewriter *r, const tr_buffer *array) {
    tr_node *loop = tr_named_loop(r, 1), *branch = tr_only_branch(loop);
    bool goes_inside = branch && r->step->verb == TR_DO_CACHE_WRITE && !r->step->shared;
    tr_node *uses = tr_enclose_uses(r->ir, goes_inside ? branch : loop, array);
    if (!uses)
        tr_refuse_step(r, "'%s' is not used in '%s'", tr_array_label(r->ir, array),
                       tr_loop_label(r->ir, loop));
    loop->loop.directions->is_shaped = true;
    return uses;
}

/* ---- Reading ---- */

static void require_unchanged(const tr_rewriter *r, const tr_buffer *array, tr_stretch stretch,
                              const tr_node *loop) {
    tr_nodes all = tr_nodes_in(r->ir->cx, stretch);
    tr_conflict conflict = {0};
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (!tr_is_access(n) || tr_layout_of(r->ir, n)->group != r->ir->layouts[array->index].group)
            continue;
        if (tr_has(n, TR_WRITES)) conflict.first = n;
        if (n->kind == TR_LOAD || !conflict.second) conflict.second = n;
    }
    if (conflict.first)
        tr_refuse_conflict(r, conflict, "would not meet, with a copy made for", loop);
}

/* The producers that the step names, or else all the nests that read the array and do not write it. */
static tr_nodes reading_nests(const tr_rewriter *r, const tr_buffer *array) {
    tr_nodes named = {0}, nests = {0};
    for (int i = 1; i < r->step->name_count; i++)
        TR_PUSH(r->ir->cx, named, tr_outermost_for(tr_producer_of(r, tr_named_array(r, i))));
    TR_EACH_INSIDE (n, &r->ir->body) {
        if (n->kind != TR_FOR || tr_outermost_for(n) != n || !tr_loads_from(n, array)) continue;
        bool is_wanted = !named.count;
        for (int i = 0; i < named.count; i++) is_wanted |= named.items[i] == n;
        if (is_wanted) TR_PUSH(r->ir->cx, nests, n);
    }
    if (!nests.count) tr_refuse_step(r, "no such loop reads '%s'", tr_array_label(r->ir, array));
    return nests;
}

static void cache_whole_array(const tr_rewriter *r, const tr_buffer *array) {
    tr_nodes nests = reading_nests(r, array);
    tr_node *last = nests.items[nests.count - 1],
            *first = tr_statement_beside(nests.items[0], last);
    require_unchanged(r, array, (tr_stretch){first, tr_statement_in(first->block, last)->next},
                      nests.items[0]);
    const tr_window *w = open_cache(r, first, array, "read", false);
    for (int i = 0; i < nests.count; i++) tr_use_window(r->ir, w, nests.items[i]);
    add_copy(tr_before(r->ir, first), w, w->declaration->access.buffer->name, false);
}

void tr_cache_read(const tr_rewriter *r) {
    const tr_buffer *array = tr_named_array(r, 0);
    if (!r->step->at_loop) {
        cache_whole_array(r, array);
        return;
    }
    tr_node *uses = uses_in_loop(r, array), *shared = uses;
    /* Other threads may be in other iterations of these. */
    for (tr_node *n = uses;
         tr_parent(n) && !tr_statement_in(n->block, tr_declaration_of(array, uses));
         n = tr_parent(n))
        if (tr_parent(n)->kind == TR_FOR && tr_parent(n)->loop.independent) shared = tr_parent(n);
    require_unchanged(r, array, tr_just(shared), tr_parent(uses));
    const tr_window *w = open_cache(r, uses, array, "read", true);
    tr_use_window(r->ir, w, uses);
    add_copy(tr_before(r->ir, uses), w, w->declaration->access.buffer->name, false);
}

/* ---- Writing ---- */

static void require_sole_view(const tr_rewriter *r, const tr_buffer *array, const tr_node *scope) {
    const tr_layout *layout = &r->ir->layouts[array->index];
    bool writes = false;
    TR_EACH_INSIDE (n, &scope->body) {
        if (!tr_is_access(n) || tr_layout_of(r->ir, n)->group != layout->group) continue;
        if (n->access.buffer != array || layout->tangled)
            tr_refuse_step(r, "'%s' overlaps '%s'", array->name, n->access.buffer->name);
        writes |= tr_has(n, TR_WRITES);
    }
    if (!writes) tr_refuse_step(r, "'%s' is not written there", tr_array_label(r->ir, array));
    if (tr_escapes(scope))
        tr_refuse_step(
            r, "this could change the result: a break or a return could skip the copy back to '%s'",
            tr_array_label(r->ir, array));
}

/* Whether a load is of another element than the access, in the same run of the loops around both. */
static bool loads_other_element(const tr_node *n, const tr_node *access) {
    for (int axis = 0; n->kind == TR_LOAD && axis < n->access.buffer->rank; axis++) {
        tr_node *index = n->in[axis];
        tr_linear gap = tr_linear_difference(index, access->in[axis]);
        bool is_exact =
            index->kind == TR_CONST || (index->kind == TR_FOR && !tr_bounds_may_wrap(index));
        if (is_exact && (tr_lower_bound(gap) > 0 || tr_upper_bound(gap) < 0)) return true;
    }
    return false;
}

/* The accesses of one element, which is in range whenever the loops around them run. They end
 * before the statement `end`, or with the scope if that is NULL. */
typedef struct {
    tr_nodes uses;
    tr_node *end;
    bool is_plain; /* It is always loaded or stored, so iterations that do not meet each own one. */
} element;

static bool runs_with_loops_alone(const tr_node *n, const tr_node *scope) {
    for (const tr_node *up = tr_parent(n); up != scope; up = tr_parent(up))
        if (up->kind != TR_FOR || tr_has_bound_in(up, scope) || up->loop.directions->threaded)
            return false;
    return true;
}

static tr_node *first_write(const tr_node *scope, const tr_buffer *array) {
    tr_node *write = scope->body.first;
    while (!tr_has(write, TR_WRITES) || write->access.buffer != array)
        write = tr_following(write, &scope->body);
    return write;
}

/* It has no uses unless it is the only element that the scope's loops can change. */
static element only_element(tr_ctx *cx, const tr_node *scope, const tr_buffer *array) {
    const tr_node *first = first_write(scope, array);
    element e = {0};
    TR_EACH_INSIDE (n, &scope->body) {
        if (n->kind == TR_BOUNDS || n->kind == TR_REPORT || n->kind == TR_EXIT) return (element){0};
        if (!tr_touches(n, array)) continue;
        if (!e.end && tr_same_indices(first, n)) {
            if (!tr_has_invariant_indices(n, scope) || !runs_with_loops_alone(n, scope))
                return (element){0};
            TR_PUSH(cx, e.uses, n);
            e.is_plain |= n->kind != TR_ATOMIC && tr_parent(n) == scope;
        } else if (e.uses.count && tr_parent(n) == scope && tr_contains(&scope->body, TR_FOR)) {
            if (!e.end) e.end = n;
        } else if (e.end || !loads_other_element(n, first)) {
            return (element){0};
        }
    }
    return e;
}

static void cache_in_variable(tr_ir *ir, tr_node *scope, element e) {
    const tr_node first = *e.uses.items[0];
    const tr_buffer *array = first.access.buffer;
    bool starts_with_store = first.kind == TR_STORE && tr_parent(&first) == scope;
    tr_builder b = tr_before(ir, scope);
    b.at = first.at;
    tr_node *var = tr_declare(&b, array->name, array->type), *is_used = tr_const(ir, TR_BOOL, 0);
    for (int i = 0; i < e.uses.count; i++) {
        tr_node *n = e.uses.items[i], *runs = tr_const(ir, TR_BOOL, 1);
        for (tr_node *loop = tr_parent(n); loop != scope; loop = tr_parent(loop)) {
            runs = tr_binary(&b, TR_AND, runs, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
            loop->loop.independent = false;
        }
        is_used = tr_binary(&b, TR_OR, is_used, runs);
        tr_use_variable(ir, n, var);
    }
    b = tr_open_if(&b, starts_with_store ? tr_const(ir, TR_BOOL, 0) : is_used);
    tr_set(&b, var, tr_access_at(&b, TR_LOAD, array, first.in, NULL));
    b = e.end ? tr_before(ir, e.end) : tr_after(ir, scope);
    b.at = first.at;
    b = tr_open_if(&b, is_used);
    tr_access_at(&b, TR_STORE, array, first.in, tr_get(&b, var));
}

static void cache_in_window(const tr_rewriter *r, tr_node *scope, const tr_buffer *array) {
    tr_ir *ir = r->ir;
    const tr_node *write = first_write(scope, array);
    const tr_window *w = open_cache(r, scope, array, "write", true);
    const char *name = w->declaration->access.buffer->name;
    tr_use_window(ir, w, scope);
    tr_builder b = tr_after(ir, scope);
    b.at = write->at;
    for (tr_node *loop = add_copy(b, w, name, true); (loop = tr_loop_around(loop));)
        if (tr_directions_of(loop)) loop->loop.directions->copies_back = true;
    if (!tr_is_written_before_read(ir->cx, w->declaration)) {
        b.before = scope;
        add_copy(b, w, tr_format(ir->cx, "%s_in", name), false);
    }
}

void tr_cache_write(const tr_rewriter *r) {
    tr_ir *ir = r->ir;
    const tr_buffer *array = tr_named_array(r, 0);
    tr_node *scope = r->step->at_loop ? uses_in_loop(r, array) : tr_producer_of(r, array);
    require_sole_view(r, array, scope);
    tr_adopt_nest(ir, scope);
    element e =
        r->step->at_loop && !r->step->shared ? only_element(ir->cx, scope, array) : (element){0};
    if (e.uses.count)
        cache_in_variable(ir, scope, e);
    else
        cache_in_window(r, scope, array);
    /* The box may hold elements that are not this iteration's to write. */
    for (tr_node *loop = tr_loop_around(scope); loop; loop = tr_loop_around(loop)) {
        tr_stretch body = tr_whole(&loop->body);
        tr_conflict conflict =
            loop->loop.independent && !(e.is_plain && tr_is_trusted(loop))
                ? tr_find_conflict(ir, body, body, (tr_passing){loop, .only = array})
                : (tr_conflict){0};
        if (conflict.first)
            tr_refuse_conflict(
                r, conflict, "could meet, once whole boxes are copied, in two iterations of", loop);
    }
}

/* ---- Layout ---- */

static int axis_of_vectors(tr_nodes accesses) {
    int found = -1;
    for (int i = 0; i < accesses.count; i++) {
        const tr_node *n = accesses.items[i];
        for (int axis = 0; n->kind == TR_LOAD && axis < n->access.buffer->rank; axis++) {
            const tr_node *index = n->in[axis];
            if (tr_directions_of(index) && index->loop.directions->vectorised)
                found = TR_MAX(found, axis);
        }
    }
    return found;
}

void tr_turn_caches(tr_ir *ir) {
    TR_EACH_INSIDE (declaration, &ir->body) {
        if (declaration->kind != TR_SCRATCH || declaration->access.buffer->per_iteration ||
            !tr_loop_around(declaration) || !tr_has_vectors(ir))
            continue;
        tr_nodes uses = tr_accesses_of(ir->cx, declaration);
        int axis = axis_of_vectors(uses), last = declaration->count - 1;
        if (axis < 0 || axis == last) continue;
        TR_PUSH(ir->cx, uses, declaration);
        for (int i = 0; i < uses.count; i++) {
            tr_node *n = uses.items[i], *moved = n->in[axis];
            memmove(n->in + axis, n->in + axis + 1, (size_t)(last - axis) * sizeof(tr_node *));
            n->in[last] = moved;
        }
    }
}
