/* Recursion removal: run a recursive function in a loop, with a stack in a scratch array.
 *     block f { a; recurse f; b }
 * =>  loop { if resume == 0: { a; push; return_to = 2; resume = 1; go round }
 *            if resume == 2: { pop; resume = 0 }
 *            if resume == 0: { b; if return_to: { resume = return_to; go round } }; leave }
 * The places that control can jump to, the start of a function and the end of a call, are numbered
 * in the order of the text. A jump sets `resume` and goes round the loop, which passes over all that
 * comes before that place. A call pushes only the variables that are read after it.
 * Takes IR straight from the front end. */
#include "lower/lower.h"

#include "base/limits.h"
#include "lower/cuts.h"

typedef struct {
    tr_node *block, *return_to; /* The variable is 0 unless a RECURSE made the present call. */
    int entry;
} function;

/* The note on each node. Positions count the nodes in the order of the text. */
typedef struct {
    int first, last;    /* Its own position, and that of the last node inside. */
    int read_until;     /* Of a VAR. */
    int point;          /* Of a RECURSE: its number as a place to jump to. */
    bool is_in_piece;   /* Of a VAR: it is declared between two such places. */
    function *function; /* Of a BLOCK that is one. */
    tr_node *kept_in;   /* Of a value that is used after a jump. */
} facts;

typedef struct {
    tr_ir *ir;
    tr_node *root, *go_round;
    tr_node *resume, *depth;
    tr_buffer *stack;
    tr_buffer *slopes; /* Or NULL. A derivative keeps those of the floats on the stack there. */
    int points, positions, frame_words;
    tr_nodes calls, variables;
} lowering;

static facts *facts_of(const lowering *l, tr_node *n) {
    if (!n->note) n->note = TR_NEW(l->ir->cx, facts, 1);
    return n->note;
}

static bool has_points(const tr_node *n) {
    return n->kind == TR_RECURSE || tr_contains(&n->body, TR_RECURSE) ||
           tr_contains(&n->other, TR_RECURSE);
}

static tr_node *number(const lowering *l, int value) {
    return tr_const(l->ir, TR_I32, (tr_bits)value);
}

static tr_node *compare_resume(const lowering *l, tr_builder *b, tr_op op, int point) {
    return tr_binary(b, op, tr_get(b, l->resume), number(l, point));
}

static void jump(const lowering *l, tr_builder *b, tr_node *point) {
    tr_set(b, l->resume, point);
    tr_exit(b, l->go_round);
}

/* ---- Making every place reachable ---- */

/* A RECURSE with no target marks its start. */
static void prepare_function(lowering *l, tr_node *block) {
    tr_builder b = tr_before(l->ir, block);
    function *f = facts_of(l, block)->function = TR_NEW(l->ir->cx, function, 1);
    *f = (function){block, tr_declare(&b, "return_to", TR_I32)};
    tr_block *body = &block->body.last->body;
    b = tr_at_start(l->ir, body);
    facts_of(l, tr_add(&b, TR_RECURSE, TR_VOID, 0, NULL))->function = f;
    b = tr_before(l->ir, body->last);
    tr_node *back = tr_get(&b, f->return_to);
    b = tr_open_if(&b, tr_with_number(&b, TR_NE, back, 0));
    jump(l, &b, back);
}

static void guard_block(lowering *l, tr_block *block);

static void guard_structure(lowering *l, tr_node *n) {
    guard_block(l, &n->body);
    int last_in_body = l->points;
    guard_block(l, &n->other);
    tr_builder b = tr_before(l->ir, n);
    b = tr_open_if(&b, compare_resume(l, &b, TR_LE, l->points));
    tr_move(&b, n);
    if (n->kind != TR_IF) return;
    b = tr_before(l->ir, n);
    tr_node *is_running = compare_resume(l, &b, TR_EQ, 0);
    n->in[0] = tr_select(&b, is_running, n->in[0], compare_resume(l, &b, TR_LE, last_in_body));
}

static void guard_block(lowering *l, tr_block *block) {
    tr_builder piece = {0};
    for (tr_node *n = block->first, *next; n; n = next) {
        next = n->next;
        if (!has_points(n)) {
            tr_builder b = tr_before(l->ir, n);
            if (!piece.block) piece = tr_open_if(&b, compare_resume(l, &b, TR_EQ, 0));
            tr_move(&piece, n);
            continue;
        }
        piece.block = NULL;
        if (n->kind != TR_RECURSE) {
            guard_structure(l, n);
            continue;
        }
        facts_of(l, n)->point = ++l->points;
        if (!n->target) facts_of(l, n)->function->entry = l->points;
        TR_PUSH(l->ir->cx, l->calls, n);
    }
}

static void keep_if_cut_off(const lowering *l, tr_node **operand, tr_node *user) {
    if (tr_is_in_scope(*operand, user)) return;
    *operand = tr_read_through_variable(l->ir, *operand, &facts_of(l, *operand)->kept_in, user);
}

static void keep_values(const lowering *l) {
    TR_EACH_INSIDE (n, &l->root->body) {
        for (int i = 0; i < n->count; i++) keep_if_cut_off(l, &n->in[i], n);
        if (tr_uses_variable(n) && n->position) keep_if_cut_off(l, &n->position, n);
        const tr_buffer *array = n->access.buffer;
        if (tr_is_access(n) && array->declared_at && !tr_is_in_scope(array->declared_at, n))
            tr_fail(
                l->ir->cx, n->at,
                "the scratch array '%s' cannot last across a recursive call; declare it outside "
                "the function",
                array->name);
        if (n->kind == TR_BARRIER || (n->kind == TR_SCRATCH && n->access.buffer->per_block))
            tr_fail(l->ir->cx, n->at, "a recursive function cannot work with other threads");
    }
}

/* ---- Which variables a call must keep ---- */

static void number_nodes(lowering *l, const tr_block *block) {
    TR_EACH (n, block) {
        facts_of(l, n)->first = ++l->positions;
        if (n->kind == TR_VAR) TR_PUSH(l->ir->cx, l->variables, n);
        number_nodes(l, &n->body);
        number_nodes(l, &n->other);
        facts_of(l, n)->last = l->positions;
    }
}

/* A read in a loop, or in a function, may come again until that has ended. */
static void note_read(const lowering *l, tr_node *var, tr_node *read) {
    facts *f = facts_of(l, var);
    if (!f->first) return;
    for (tr_node *n = read; n != l->root && facts_of(l, n)->first > f->first; n = tr_parent(n))
        if (n == read || tr_has(n, TR_REPEATS))
            f->read_until = TR_MAX(f->read_until, facts_of(l, n)->last);
}

static void find_lifetimes(lowering *l) {
    number_nodes(l, &l->root->body);
    TR_EACH_INSIDE (n, &l->root->body) {
        if (n->kind != TR_GET && n->kind != TR_UPDATE) continue;
        tr_node *var = n->target;
        for (int i = 0; i < (n->position ? n->positions : 1); i++, var = var->next)
            note_read(l, var, n);
    }
}

static tr_nodes frame_of(const lowering *l, tr_node *call) {
    const facts *callee = facts_of(l, call->target);
    /* From outside its callee, a call may come back to any function around it. */
    int start = tr_within(call, call->target) ? callee->first : 0, here = facts_of(l, call)->first;
    tr_nodes frame = {0};
    TR_PUSH(l->ir->cx, frame, callee->function->return_to);
    for (int i = 0; i < l->variables.count; i++) {
        const facts *f = facts_of(l, l->variables.items[i]);
        if (f->first > start && f->first < here && f->read_until >= here)
            TR_PUSH(l->ir->cx, frame, l->variables.items[i]);
    }
    return frame;
}

/* ---- The stack, whose rows are frames of 32-bit words ---- */

static int words_of(tr_type type) { return tr_types[type].bits == 64 ? 2 : 1; }

static tr_type bits_type(tr_type type) {
    return tr_is_float(type) ? tr_int_type(tr_types[type].bits, false) : type;
}

static tr_node *access_slope(lowering *l, tr_builder *b, tr_node *depth, int word, tr_node *value) {
    if (!l->slopes) l->slopes = tr_add_scratch_buffer(l->ir, "slopes", TR_F64, 2);
    return tr_access_at(b, value ? TR_STORE : TR_LOAD, l->slopes,
                        (tr_node *[]){depth, number(l, word)}, value);
}

/* Bits have no slope, so each float goes through a rule, which is gone unless it is differentiated. */
static void push_slope(lowering *l, tr_builder *b, tr_node *depth, int word, tr_node *var) {
    tr_node *wide = tr_cast(b, TR_F64, tr_get(b, var)),
            *tangent = TR_ADD_NODE(b, TR_MARK, TR_F64, wide);
    tangent->mark.is = TR_TANGENT;
    access_slope(l, b, depth, word, tangent);
}

static tr_node *with_slope(lowering *l, tr_builder *b, tr_node *depth, int word, tr_node *value) {
    tr_node *slope = tr_cast(b, value->type, access_slope(l, b, depth, word, NULL));
    tr_node *ruled = TR_ADD_NODE(b, TR_MARK, value->type, value, slope);
    ruled->mark.is = TR_RULED;
    return ruled;
}

static void push(lowering *l, tr_builder *b, tr_nodes frame) {
    tr_node *depth = tr_get(b, l->depth);
    tr_fail_if(b, tr_with_number(b, TR_GE, depth, TR_MAX_RECURSION_DEPTH), TR_RECURSION_ERROR,
               tr_format(l->ir->cx, "the recursion is deeper than the limit of %d calls",
                         TR_MAX_RECURSION_DEPTH));
    int word = 0;
    for (int i = 0; i < frame.count; i++) {
        tr_node *var = frame.items[i], *bits = tr_bit_cast(b, bits_type(var->type), tr_get(b, var));
        if (tr_is_float(var->type)) push_slope(l, b, depth, word, var);
        for (int k = 0; k < words_of(var->type); k++)
            tr_access_at(b, TR_STORE, l->stack, (tr_node *[]){depth, number(l, word++)},
                         tr_cast(b, TR_U32, k ? tr_with_number(b, TR_SHR, bits, 32) : bits));
    }
    l->frame_words = TR_MAX(l->frame_words, word);
    tr_set(b, l->depth, tr_with_number(b, TR_ADD, depth, 1));
}

static void pop(lowering *l, tr_builder *b, tr_nodes frame) {
    tr_node *depth = tr_with_number(b, TR_SUB, tr_get(b, l->depth), 1);
    tr_set(b, l->depth, depth);
    for (int i = 0, word = 0; i < frame.count; i++) {
        tr_node *var = frame.items[i], *bits = NULL;
        for (int k = 0; k < words_of(var->type); k++) {
            tr_node *at[] = {depth, number(l, word++)};
            tr_node *part =
                tr_cast(b, bits_type(var->type), tr_access_at(b, TR_LOAD, l->stack, at, NULL));
            bits = k ? tr_binary(b, TR_OR, bits, tr_with_number(b, TR_SHL, part, 32)) : part;
        }
        tr_node *value = tr_bit_cast(b, var->type, bits);
        if (tr_is_float(var->type))
            value = with_slope(l, b, depth, word - words_of(var->type), value);
        tr_set(b, var, value);
    }
}

static void lower_point(lowering *l, tr_node *n) {
    int point = facts_of(l, n)->point;
    tr_builder b = tr_before(l->ir, n);
    tr_nodes frame = {0};
    if (n->target) {
        const function *callee = facts_of(l, n->target)->function;
        tr_builder call = tr_open_if(&b, compare_resume(l, &b, TR_EQ, 0));
        push(l, &call, frame = frame_of(l, n));
        tr_set(&call, callee->return_to, number(l, point));
        jump(l, &call, number(l, callee->entry));
    }
    b = tr_open_if(&b, compare_resume(l, &b, TR_EQ, point));
    if (n->target) pop(l, &b, frame);
    tr_set(&b, l->resume, number(l, 0));
    /* A function's LOOP has served its purpose. */
    if (!n->target) tr_parent(n)->kind = TR_BLOCK;
    tr_unlink(n);
}

/* ---- The whole ---- */

/* Those of the guarded pieces must outlast a jump. They keep their order, as vectors need. */
static void move_variables_out(const lowering *l, tr_builder *outside) {
    for (int i = 0; i < l->variables.count; i++) {
        tr_node *var = l->variables.items[i];
        if (!facts_of(l, var)->is_in_piece) continue;
        tr_builder b = tr_before(l->ir, var);
        tr_set(&b, var, tr_const(l->ir, var->type, 0));
        tr_move(outside, var);
    }
}

static void mark_variables_of_pieces(const lowering *l) {
    for (int i = 0; i < l->variables.count; i++) {
        tr_node *var = l->variables.items[i], *piece = tr_parent(var);
        facts_of(l, var)->is_in_piece = has_points(tr_parent(piece));
    }
}

static void declare_stack(const lowering *l, tr_builder *b, tr_buffer *stack) {
    stack->extents[0] = tr_const(l->ir, l->ir->index_type, TR_MAX_RECURSION_DEPTH);
    stack->extents[1] = tr_const(l->ir, l->ir->index_type, (tr_bits)l->frame_words);
    stack->is_trusted = true;
    tr_declare_scratch(b, stack, stack->extents);
}

static void lower_outermost(tr_ir *ir, tr_node *block) {
    tr_builder b = tr_before(ir, block), done = tr_open(&b, TR_BLOCK);
    lowering l = {ir, .stack = tr_add_scratch_buffer(ir, "calls", TR_U32, 2)};
    l.resume = tr_declare(&done, "resume", TR_I32);
    l.depth = tr_declare(&done, "depth", TR_I32);
    tr_builder turn = tr_open(&done, TR_LOOP), inside = tr_open(&turn, TR_BLOCK);
    l.root = l.go_round = inside.block->owner;
    tr_move(&inside, block);
    tr_exit(&inside, done.block->owner);

    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(inside.block));
    for (int i = 0; i < all.count; i++) {
        tr_node *n = all.items[i];
        if (n->kind == TR_FOR && has_points(n)) tr_spell_out_loop(ir, n);
        if (n->kind == TR_RECURSE && !facts_of(&l, n->target)->function)
            prepare_function(&l, n->target);
    }
    tr_drop_copies(ir);
    guard_block(&l, inside.block);
    keep_values(&l);
    find_lifetimes(&l);
    mark_variables_of_pieces(&l);
    for (int i = 0; i < l.calls.count; i++) lower_point(&l, l.calls.items[i]);
    b = tr_before(ir, turn.block->owner);
    declare_stack(&l, &b, l.stack);
    if (l.slopes) declare_stack(&l, &b, l.slopes);
    move_variables_out(&l, &b);
}

void tr_remove_recursion(tr_ir *ir) {
    if (!tr_contains(&ir->body, TR_RECURSE)) return;
    bool *is_function = TR_NEW(ir->cx, bool, ir->node_count);
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    for (int i = 0; i < all.count; i++) {
        all.items[i]->note = NULL;
        if (all.items[i]->kind == TR_RECURSE) is_function[all.items[i]->target->id] = true;
    }
    for (int i = 0; i < all.count; i++)
        if (is_function[all.items[i]->id] && has_points(all.items[i]))
            lower_outermost(ir, all.items[i]);
}
