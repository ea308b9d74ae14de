/* Loop fission at barriers (as in MCUDA): give a loop that uses ti.simt a meaning in plain loops.
 *     for i parallel: { x = a[i]; s[t] = x; barrier; b[i] = x + s[0] }
 * =>  for block parallel: { for t: { x[t] = a[i]; s[t] = x[t] }; for t: b[i] = x[t] + s[0] }
 * Each loop over the threads is a region. A branch or a loop around a barrier stays around the
 * regions if all threads take it alike. Otherwise the whole block goes through it, and each region
 * tests whether its thread has come that way. Later passes see only loops and scratch arrays, so the
 * usual dependence test judges the blocks; gpu/simt.c gives the regions back to real threads. */
#include "lower/lower.h"

#include "analysis/scratch.h"
#include "base/limits.h"
#include "lower/simt.h"

/* A condition on the thread for running a region. The outermost is tested first. */
typedef struct guard {
    tr_node *condition; /* NULL: the thread has taken no exit whose end is still to come. */
    bool holds;
    const struct guard *outer;
} guard;

static bool is_cut(const tr_node *n) {
    return n->kind == TR_BARRIER || (n->kind == TR_SCRATCH && n->access.buffer->per_block);
}

static bool has_cuts(const tr_node *n) {
    TR_EACH_INSIDE (inner, &n->body)
        if (is_cut(inner)) return true;
    TR_EACH_INSIDE (inner, &n->other)
        if (is_cut(inner)) return true;
    return false;
}

/* ---- Regions ---- */

static tr_builder under_guards(const tr_splitter *s, tr_builder b, const guard *g) {
    if (!g) return b;
    b = under_guards(s, b, g->outer);
    tr_builder then = tr_open_if(
        &b, g->condition ? g->condition : tr_with_number(&b, TR_EQ, tr_get(&b, s->left_for), 0));
    return g->holds ? then : tr_open_else(&then);
}

/* The region's body is one BLOCK, whose end an exit goes to. */
static tr_builder open_region(tr_splitter *s, tr_builder *b, const guard *g) {
    tr_builder inside = tr_open_for(b, "thread", s->thread->in[0], s->thread->in[1], 1);
    inside.block->owner->loop.is_simt = true;
    TR_PUSH(s->ir->cx, s->regions, inside.block->owner);
    return under_guards(s, tr_open(&inside, TR_BLOCK), g);
}

static void redirect_exits(const tr_splitter *s, tr_node *statement, tr_node *region) {
    tr_nodes all = tr_nodes_in(s->ir->cx, tr_just(statement));
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (n->kind != TR_EXIT || tr_within(n->target, statement)) continue;
        tr_builder b = tr_before(s->ir, n);
        tr_set(&b, s->left_for, tr_const(s->ir, TR_I32, (tr_bits)n->target->id + 1));
        n->target = region->body.first;
    }
}

/* ---- A thread's own arrays ---- */

static bool lasts_past_a_cut(const tr_splitter *s, const tr_node *declaration) {
    tr_nodes uses = tr_accesses_of(s->ir->cx, declaration);
    const tr_node *last =
        uses.count ? tr_statement_in(declaration->block, uses.items[uses.count - 1]) : declaration;
    for (const tr_node *n = last; n != declaration; n = n->previous)
        if (n->kind == TR_BARRIER || has_cuts(n)) return true;
    return false;
}

static void add_thread_index(tr_ir *ir, tr_node *n, const tr_buffer *wider, tr_node *index) {
    tr_node **in = TR_NEW(ir->cx, tr_node *, n->count + 1);
    in[0] = index;
    memcpy(in + 1, n->in, (size_t)n->count * sizeof(tr_node *));
    n->in = in;
    n->count++;
    n->access.buffer = wider;
}

static void widen_array(const tr_splitter *s, tr_node *declaration) {
    const tr_buffer *own = declaration->access.buffer;
    for (int axis = 0; axis < own->rank; axis++)
        if (own->rank + 2 > TR_MAX_RANK || !tr_is_same_in_block(s, declaration->in[axis]))
            tr_fail(
                s->ir->cx, declaration->at,
                "'%s' lasts across a barrier, so it needs the same shape in every thread, with at "
                "most %d axes",
                own->name, TR_MAX_RANK - 2);
    const tr_buffer *wider = tr_add_block_array(s->ir, own->name, own->type, own->rank + 1);
    tr_nodes uses = tr_accesses_of(s->ir->cx, declaration);
    for (int i = 0; i < uses.count; i++) add_thread_index(s->ir, uses.items[i], wider, s->thread);
    add_thread_index(s->ir, declaration, wider, s->thread->in[1]);
}

/* ---- Structures around barriers ---- */

static void split_block(tr_splitter *s, tr_builder *b, const tr_block *block, const guard *g);

/* The bits that the threads which get here give, gathered by an `or` in element `index`. */
static const tr_buffer *gather_bits(tr_splitter *s, tr_builder *b, const guard *g, tr_node *extent,
                                    tr_node *index, tr_node *bits) {
    const tr_buffer *votes = tr_add_block_array(s->ir, "votes", TR_I32, 1);
    tr_declare_scratch(b, votes, &extent);
    tr_builder region = open_region(s, b, g);
    tr_access_at(&region, TR_ATOMIC, votes, &index, bits)->op = TR_OR;
    return votes;
}

static bool waits_for(const tr_block *arm, tr_barrier kind) {
    TR_EACH_INSIDE (n, arm)
        if (n->kind == TR_BARRIER && n->index <= (int)kind) return true;
    return false;
}

/* The arms run one after the other, so a barrier in one can never meet a barrier in the other. */
static void require_one_arm(tr_splitter *s, tr_builder *b, const tr_node *branch, const guard *g) {
    if (!waits_for(&branch->body, TR_WARP_BARRIER) || !waits_for(&branch->other, TR_WARP_BARRIER))
        return;
    bool is_block =
        waits_for(&branch->body, TR_BLOCK_BARRIER) && waits_for(&branch->other, TR_BLOCK_BARRIER);
    tr_builder before = open_region(s, b, g);
    tr_node *warp = tr_with_number(&before, TR_SHR, s->thread, 5);
    tr_node *group = is_block ? s->thread->in[0] : warp;
    tr_node *arm = tr_with_number(&before, TR_ADD, tr_cast(&before, TR_I32, branch->in[0]), 1);
    const tr_buffer *taken = gather_bits(s, b, g, s->thread->in[1], group, arm);
    tr_builder after = open_region(s, b, g);
    after.at = branch->at;
    tr_node *arms = tr_access_at(&after, TR_LOAD, taken, &group, NULL);
    tr_fail_if(&after, tr_with_number(&after, TR_EQ, arms, 3), TR_VALUE_ERROR,
               tr_format(s->ir->cx,
                         "the threads of a %s went both ways here, and each way has a barrier or a "
                         "warp operation; move those out of the branch",
                         is_block ? "block" : "warp"));
}

static void split_branch(tr_splitter *s, tr_builder *b, tr_node *branch, const guard *g) {
    if (tr_is_same_in_block(s, branch->in[0])) {
        tr_builder then = tr_open_if(b, branch->in[0]), otherwise = tr_open_else(&then);
        split_block(s, &then, &branch->body, g);
        split_block(s, &otherwise, &branch->other, g);
        return;
    }
    require_one_arm(s, b, branch, g);
    split_block(s, b, &branch->body, &(guard){branch->in[0], true, g});
    split_block(s, b, &branch->other, &(guard){branch->in[0], false, g});
}

/* The block goes round for as long as any of its threads does. */
static void split_while(tr_splitter *s, tr_builder *b, const tr_node *loop, const guard *g) {
    tr_builder done = tr_open(b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    tr_node *zero = s->thread->in[0], *one = tr_const(s->ir, TR_I32, 1);
    const tr_buffer *any = gather_bits(s, &turn, g, one, zero, one);
    tr_node *goes_on = tr_access_at(&turn, TR_LOAD, any, &zero, NULL);
    tr_exit_if(&turn, tr_with_number(&turn, TR_EQ, goes_on, 0), done.block->owner);
    split_block(s, &turn, &loop->body, g);
}

static void split_labelled(tr_splitter *s, tr_builder *b, const tr_node *label, const guard *g) {
    split_block(s, b, &label->body, &(guard){NULL, true, g});
    tr_builder end = open_region(s, b, NULL);
    end = tr_open_if(&end, tr_with_number(&end, TR_EQ, tr_get(&end, s->left_for), label->id + 1));
    tr_set(&end, s->left_for, tr_const(s->ir, TR_I32, 0));
}

static void split_for(tr_splitter *s, tr_builder *b, tr_node *loop, const guard *g) {
    tr_block body = {.owner = loop};
    tr_builder aside = tr_at_end(s->ir, &body), inside = tr_at_end(s->ir, &loop->body);
    tr_move_rest(&aside, loop->body.first);
    tr_move(b, loop);
    split_block(s, &inside, &body, g);
}

/* Moves the statements to `b`. */
static void split_block(tr_splitter *s, tr_builder *b, const tr_block *block, const guard *g) {
    tr_builder region = {0};
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        b->at = n->at;
        if (n->kind == TR_SCRATCH && !is_cut(n) && lasts_past_a_cut(s, n)) widen_array(s, n);
        if (n->kind == TR_SCRATCH && is_cut(n)) {
            tr_builder before = region.block ? tr_before(s->ir, b->block->last) : *b;
            tr_move(&before, n);
        } else if (n->kind != TR_BARRIER && !has_cuts(n)) {
            if (!region.block) region = open_region(s, b, g);
            tr_move(&region, n);
            redirect_exits(s, n, b->block->last);
        } else {
            region.block = NULL;
            if (n->kind == TR_IF) split_branch(s, b, n, g);
            if (n->kind == TR_FOR) split_for(s, b, n, g);
            if (n->kind == TR_LOOP) split_while(s, b, n, g);
            if (n->kind == TR_BLOCK) split_labelled(s, b, n, g);
        }
    }
}

/* ---- From iterations to blocks and threads ---- */

/* Programs find their thread as `i % block_dim`, which the analyses should see through. */
static void recognise_positions(const tr_splitter *s, const tr_node *nest) {
    bool is_plain = tr_is_int(nest->in[0], 0) && !tr_joined_loop(nest);
    TR_EACH_INSIDE (n, &nest->body) {
        bool divides = is_plain && n->kind == TR_OP && n->count == 2 && n->in[0] == nest &&
                       tr_is_int(n->in[1], tr_threads_of_block(nest));
        if (n->kind != TR_SHARE && !(divides && (n->op == TR_MOD || n->op == TR_FLOORDIV)))
            continue;
        bool is_thread = divides ? n->op == TR_MOD : n->index == TR_SHARE_THREAD;
        tr_builder b = tr_before(s->ir, n);
        tr_replace(s->ir, n, tr_cast(&b, n->type, is_thread ? s->thread : s->blocks));
    }
}

static tr_node *iterations_from(tr_builder *b, const tr_node *axis) {
    tr_node *count = tr_const(b->ir, TR_I64, 1);
    for (; axis; axis = tr_joined_loop(axis))
        count = tr_binary(b, TR_MUL, count, tr_loop_length(b, axis));
    return count;
}

/* The thread's index on an axis. The last axis changes fastest. */
static tr_node *index_on(const tr_splitter *s, tr_builder *b, const tr_node *axis, tr_type type) {
    tr_node *first =
        tr_binary(b, TR_MUL, tr_cast(b, type, s->blocks), tr_cast(b, type, s->thread->in[1]));
    tr_node *offset = tr_binary(b, TR_ADD, first, tr_cast(b, type, s->thread));
    if (tr_joined_loop(axis))
        offset = tr_binary(b, TR_RAW_DIV, offset, iterations_from(b, tr_joined_loop(axis)));
    if (axis->loop.joined) offset = tr_binary(b, TR_RAW_MOD, offset, tr_loop_length(b, axis));
    return tr_binary(b, TR_ADD, tr_cast(b, axis->type, offset), axis->in[0]);
}

/* In the last block, some threads have no iteration. The second test tells the analyses so. */
static const guard *guard_last_block(const tr_splitter *s, tr_builder *b, const tr_node *nest,
                                     tr_node *count, tr_node *index) {
    int size = tr_threads_of_block(nest);
    if (count->kind == TR_CONST && count->bits % (tr_bits)size == 0) return NULL;
    tr_node *first = tr_with_number(b, TR_MUL, tr_cast(b, TR_I64, s->blocks), size);
    tr_node *rest = tr_with_number(b, TR_MIN, tr_binary(b, TR_SUB, count, first), size);
    guard *both = TR_NEW(s->ir->cx, guard, 2);
    both[0] = (guard){tr_binary(b, TR_LT, s->thread, tr_cast(b, TR_I32, rest)), true};
    both[1] = (guard){tr_binary(b, TR_LT, index, nest->in[1]), true, both};
    return &both[1];
}

/* Opens the loop over blocks, and puts the body in `s->thread`, a loop that stands for all regions. */
static const guard *make_blocks(tr_splitter *s, tr_node *nest) {
    int size = tr_threads_of_block(nest);
    tr_builder b = tr_before(s->ir, nest);
    tr_type type = tr_joined_loop(nest) || size == 1 ? TR_I64 : nest->type;
    tr_node *count = iterations_from(&b, nest);
    tr_node *blocks =
        tr_cast(&b, type,
                tr_with_number(&b, TR_RAW_DIV, tr_with_number(&b, TR_ADD, count, size - 1), size));
    b = tr_open_for(&b, "block", tr_number(&b, blocks, 0), blocks, 1);
    s->blocks = b.block->owner;
    s->blocks->loop = (tr_loop){"block",
                                nest->loop.id,
                                1,
                                .max_threads = nest->loop.max_threads,
                                .block_dim = size,
                                .parallel = true,
                                .is_simt = true};
    b = tr_open_for(&b, "thread", tr_const(s->ir, TR_I32, 0),
                    tr_const(s->ir, TR_I32, (tr_bits)size), 1);
    s->thread = b.block->owner;
    s->left_for = tr_declare(&b, "left_for", TR_I32);
    recognise_positions(s, nest);

    tr_node *axes[TR_MAX_RANK] = {0}, *indices[TR_MAX_RANK] = {0};
    int rank = 0;
    for (tr_node *axis = nest; axis; axis = tr_joined_loop(axis), rank++)
        indices[rank] = index_on(s, &b, axes[rank] = axis, type);
    const guard *g = guard_last_block(s, &b, nest, count, indices[0]);
    tr_move_rest(&b, tr_innermost_axis(nest)->body.first);
    for (int k = 0; k < rank; k++) tr_replace(s->ir, axes[k], indices[k]);
    tr_drop_copies(s->ir);
    return g;
}

/* Regions would hand such a variable from thread to thread. */
static void refuse_shared_locals(const tr_ir *ir, const tr_node *nest) {
    bool *is_read = TR_NEW(ir->cx, bool, ir->node_count);
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_GET) is_read[n->target->id] = true;
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_SET && is_read[n->target->id] && !tr_within(n->target, nest))
            tr_fail(
                ir->cx, n->at,
                "all threads of this loop assign and read one '%s'; declare it inside the loop, "
                "or update it with op=",
                n->target->var.name);
}

static bool take_grid_fences(tr_ir *ir, const tr_node *nest) {
    bool any = false;
    TR_EACH_INSIDE (n, &nest->body) {
        if (n->kind != TR_BARRIER || n->index != TR_GRID_FENCE) continue;
        tr_replace(ir, n, NULL);
        any = true;
    }
    return any;
}

static void split_nest(tr_ir *ir, tr_node *nest) {
    if (tr_threads_of_block(nest) > TR_MAX_SIMT_BLOCK)
        tr_fail(ir->cx, nest->at, "with ti.simt, block_dim can be at most %d", TR_MAX_SIMT_BLOCK);
    refuse_shared_locals(ir, nest);
    bool has_fence = take_grid_fences(ir, nest);
    tr_splitter s = {ir};
    const guard *g = make_blocks(&s, nest);
    TR_EACH_INSIDE (n, &s.thread->body) n->note = NULL;
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&s.thread->body));
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (n->kind != TR_FOR || !has_cuts(n)) continue;
        if (tr_escapes(n) || !tr_is_same_in_block(&s, n->in[0]) ||
            !tr_is_same_in_block(&s, n->in[1]))
            tr_spell_out_loop(ir, n);
    }
    tr_drop_copies(ir);
    tr_builder b = tr_after(ir, s.thread);
    split_block(&s, &b, &s.thread->body, g);
    tr_unlink(s.thread);
    tr_connect_regions(&s);
    ir->has_simt = true;
    if (has_fence) tr_serialise(ir, s.blocks, "its blocks talk through ti.simt.grid.memfence");
}

static bool uses_simt(const tr_node *n) { return is_cut(n) || n->kind == TR_SHARE; }

void tr_split_at_barriers(tr_ir *ir) {
    tr_nodes nests = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && tr_find_inside(n, uses_simt)) TR_PUSH(ir->cx, nests, n);
    for (int i = 0; i < nests.count; i++) split_nest(ir, nests.items[i]);
    /* What is left is in serial code, which is one block of one thread. */
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_BARRIER || n->kind == TR_SHARE)
            tr_replace(ir, n, n->type ? tr_const(ir, n->type, 0) : NULL);
    for (int i = 0; i < ir->buffers.count; i++) ir->buffers.items[i]->per_block = false;
    ir->awaits_cuts = false;
}
