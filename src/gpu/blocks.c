/* Block parallelism: give each iteration of a task to a block, whose threads share its team loops.
 *     for tile: { for k team: s[k] = a[...];   for k team: out[...] = s[...] }
 * =>  each block, for its tiles: { barrier; its k: s[k] = a[...]; barrier; its k: out[...] = s[...] }
 * Outside team loops all the threads compute the same values, and only the first has effects. */
#include "gpu/map.h"

#include "analysis/banks.h"

/* ---- Barriers ---- */

/* For each group of buffers: TR_READS and TR_WRITES, if some thread may have since the last. */
typedef uint8_t *touched;

static touched copy_of(const tr_ir *ir, touched t) {
    return tr_copy(ir->cx, t, (size_t)ir->buffers.count);
}

static void include(const tr_ir *ir, touched t, const uint8_t *more) {
    for (int k = 0; k < ir->buffers.count; k++) t[k] |= more[k];
}

static touched touched_by(const tr_ir *ir, tr_node *statement) {
    touched t = TR_NEW(ir->cx, uint8_t, ir->buffers.count);
    tr_nodes all = tr_nodes_in(ir->cx, tr_just(statement));
    for (int i = 0; i < all.count; i++) {
        const tr_node *n = all.items[i];
        if (tr_is_access(n) && !n->access.buffer->is_private)
            t[tr_layout_of(ir, n)->group] |= tr_kinds[n->kind].flags & (TR_READS | TR_WRITES);
    }
    return t;
}

static void wait_if_needed(tr_ir *ir, tr_node *statement, touched pending) {
    touched now = touched_by(ir, statement);
    bool meet = false;
    for (int k = 0; k < ir->buffers.count; k++)
        meet |= now[k] && pending[k] && ((now[k] | pending[k]) & TR_WRITES);
    tr_builder b = tr_before(ir, statement);
    if (meet) tr_add(&b, TR_BARRIER, TR_VOID, 0, NULL);
    if (meet) memset(pending, 0, (size_t)ir->buffers.count);
    include(ir, pending, now);
}

static void place_barriers(tr_ir *ir, const tr_block *block, touched pending);

static void place_in_structure(tr_ir *ir, tr_node *n, touched pending) {
    touched inside = copy_of(ir, pending), other = copy_of(ir, pending);
    /* The turn before may have left anything that the body touches. An exit may have too. */
    touched any = touched_by(ir, n);
    if (tr_has(n, TR_REPEATS)) include(ir, inside, any);
    place_barriers(ir, &n->body, inside);
    place_barriers(ir, &n->other, other);
    include(ir, pending, inside);
    include(ir, pending, other);
    if (n->kind == TR_BLOCK) include(ir, pending, any);
}

static void place_barriers(tr_ir *ir, const tr_block *block, touched pending) {
    TR_EACH (n, block) {
        if (tr_is_team(n) || tr_is_access(n))
            wait_if_needed(ir, n, pending);
        else if (n->body.first)
            place_in_structure(ir, n, pending);
    }
}

/* ---- Sharing the work ---- */

/* Each warp adds up its lanes, and then every thread the warps, so the order is always the same. */
static tr_node *total_of_block(const tr_mapping *m, tr_builder *b, tr_op op, tr_node *part) {
    if (!tr_target_of(m->ir)->has_warps) return tr_reduce_in_tree(b, op, part, m->task->block_size);
    int width = tr_target_of(m->ir)->warp, warps = m->task->block_size / width;
    tr_node *total =
        TR_ADD_NODE(b, TR_COMBINE, part->type, part, tr_const(m->ir, TR_U32, UINT32_MAX),
                    tr_const(m->ir, TR_I32, width));
    total->op = op;
    if (warps == 1) return total;
    tr_buffer *parts = tr_add_stack_buffer(m->ir, "parts", part->type, warps);
    parts->per_block = true;
    tr_node *warp = tr_with_number(b, TR_RAW_DIV, m->thread, width);
    tr_builder first =
        tr_open_if(b, tr_with_number(b, TR_EQ, tr_with_number(b, TR_AND, m->thread, width - 1), 0));
    tr_access_at(&first, TR_STORE, parts, &warp, total);
    tr_add(b, TR_BARRIER, TR_VOID, 0, NULL);
    for (int k = 0; k < warps; k++) {
        tr_node *term = tr_access_at(b, TR_LOAD, parts,
                                     (tr_node *[]){tr_const(m->ir, TR_I32, (tr_bits)k)}, NULL);
        total = k ? tr_binary(b, op, total, term) : term;
    }
    tr_add(b, TR_BARRIER, TR_VOID, 0, NULL);
    return total;
}

static void combine_variables(const tr_mapping *m, tr_node *team) {
    tr_lockstep l = tr_analyse_lockstep(m->ir, team);
    for (int i = 0; i < l.accumulators.count; i++) {
        tr_node *var = l.accumulators.items[i];
        /* Of a reduction over the whole task, each thread keeps its own part. */
        if (!tr_within(var, m->loop)) continue;
        tr_reducer reducer = ((const tr_variation *)var->note)->reducer;
        tr_builder after = tr_after(m->ir, team);
        tr_node *start = tr_restart_accumulator(m->ir, team, var);
        tr_node *total = total_of_block(m, &after, tr_reducer_op(reducer), tr_get(&after, var));
        tr_set(&after, var, tr_binary(&after, tr_reducer_op(reducer), start, total));
    }
}

static void share_team(const tr_mapping *m, tr_node *team) {
    combine_variables(m, team);
    TR_EACH_INSIDE (n, &team->body)
        if (n->kind == TR_ATOMIC && team->loop.gpu.updates_meet && !n->access.buffer->is_private)
            n->access.exclusive = false;
    tr_add_remark(m->ir, team, "the threads of a block share '%s'", team->loop.name);
    tr_deal_out(m->ir, team, m->thread, tr_const(m->ir, TR_I64, (tr_bits)m->task->block_size), 1);
}

static bool is_effect(const tr_mapping *m, const tr_node *n) {
    if (tr_has(n, TR_WRITES)) return !n->access.buffer->is_private;
    return n->kind == TR_SET ? !tr_within(n->target, m->loop) : tr_prints(m->ir, n);
}

static void share_block(const tr_mapping *m, const tr_block *block) {
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (tr_is_team(n)) {
            share_team(m, n);
        } else if (is_effect(m, n)) {
            tr_builder b = tr_before(m->ir, n),
                       first = tr_open_if(&b, tr_with_number(&b, TR_EQ, m->thread, 0));
            tr_move(&first, n);
        } else {
            share_block(m, &n->body);
            share_block(m, &n->other);
        }
    }
}

bool tr_map_to_blocks(tr_mapping *m) {
    if (!m->loop->loop.gpu.takes_blocks) return false;
    tr_add_remark(m->ir, m->loop,
                  "a block to an iteration, with barriers where its threads meet in memory");
    /* Other iterations meet this one only in the block's own memory. */
    touched pending = touched_by(m->ir, m->loop);
    for (int k = 0; k < m->ir->buffers.count; k++) pending[k] *= m->ir->buffers.items[k]->per_block;
    place_barriers(m->ir, &m->loop->body, pending);
    share_block(m, &m->loop->body);

    tr_node *count = m->task_node->in[0], *offset;
    tr_builder b =
        tr_open_turns(m, tr_number(&m->b, count, 1), tr_number(&m->b, count, 0), count, &offset);
    tr_place_body(&b, m->loop, offset);
    b = tr_before(m->ir, m->task_node);
    m->task_node->in[0] = tr_with_number(&b, TR_MUL, count, m->task->block_size);
    return true;
}
