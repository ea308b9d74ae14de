#include "ir/build.h"

tr_builder tr_before(tr_ir *ir, tr_node *n) { return (tr_builder){ir, n->block, n, n->at}; }
tr_builder tr_after(tr_ir *ir, tr_node *n) { return (tr_builder){ir, n->block, n->next, n->at}; }

tr_builder tr_at_end(tr_ir *ir, tr_block *block) {
    return (tr_builder){ir, block, NULL, block->owner ? block->owner->at : NULL};
}

tr_builder tr_at_start(tr_ir *ir, tr_block *block) {
    return block->first ? tr_before(ir, block->first) : tr_at_end(ir, block);
}

tr_node *tr_new_node(tr_ir *ir, tr_kind kind, tr_type type, int count, tr_node *const *in) {
    tr_node *n = TR_NEW(ir->cx, tr_node, 1);
    n->kind = kind;
    n->type = type;
    n->id = ir->node_count++;
    n->count = count;
    n->in = tr_copy(ir->cx, in, (size_t)count * sizeof(tr_node *));
    n->lanes = 1;
    for (int i = 0; i < count; i++) n->lanes = TR_MAX(n->lanes, in[i]->lanes);
    n->body.owner = n->other.owner = n;
    return n;
}

static void link_node(tr_builder *b, tr_node *n) {
    n->block = b->block;
    n->next = b->before;
    n->previous = b->before ? b->before->previous : b->block->last;
    *(n->previous ? &n->previous->next : &b->block->first) = n;
    *(n->next ? &n->next->previous : &b->block->last) = n;
}

tr_node *tr_add(tr_builder *b, tr_kind kind, tr_type type, int count, tr_node *const *in) {
    tr_node *n = tr_new_node(b->ir, kind, type, count, in);
    n->at = b->at;
    link_node(b, n);
    return n;
}

void tr_unlink(tr_node *n) {
    *(n->previous ? &n->previous->next : &n->block->first) = n->next;
    *(n->next ? &n->next->previous : &n->block->last) = n->previous;
}

void tr_move(tr_builder *b, tr_node *n) {
    tr_unlink(n);
    link_node(b, n);
}

void tr_move_rest(tr_builder *b, tr_node *first) {
    for (tr_node *n = first, *next; n; n = next) {
        next = n->next;
        tr_move(b, n);
    }
}

void tr_sink_into(tr_ir *ir, tr_node *loop) {
    tr_builder b = tr_at_start(ir, &loop->body);
    while (loop->previous) tr_move(&b, loop->block->first);
}

void tr_replace(tr_ir *ir, tr_node *n, tr_node *value) {
    n->kind = TR_COPY;
    n->count = value != NULL;
    n->in = tr_copy(ir->cx, &value, sizeof(tr_node *));
    n->type = value ? value->type : TR_VOID;
    n->lanes = value ? value->lanes : 1;
    n->body = n->other = (tr_block){.owner = n};
}

tr_node *tr_original(tr_node *n) {
    while (n->kind == TR_COPY && n->count) n = n->in[0];
    return n;
}

tr_node *tr_clone_node(tr_builder *b, const tr_node *n, int count, tr_node *const *in) {
    tr_node *copy = tr_new_node(b->ir, n->kind, n->type, count, in);
    const tr_node fresh = *copy;
    *copy = *n;
    copy->id = fresh.id;
    copy->count = count;
    copy->in = fresh.in;
    copy->body = copy->other = fresh.body;
    copy->note = NULL;
    link_node(b, copy);
    return copy;
}

typedef struct {
    const tr_block *root;
    const tr_node *from;
    tr_node *to;
} cloning;

static tr_node *counterpart(const cloning *c, tr_node *n) {
    if (n == c->from) return c->to;
    for (const tr_node *up = n; up; up = tr_parent(up))
        if (up->block == c->root) return n->note;
    return n;
}

static void clone_nodes(tr_builder *b, const tr_block *block, const cloning *c) {
    TR_EACH (n, block) {
        tr_node *copy = n->note = tr_clone_node(b, n, n->count, n->in);
        for (int i = 0; i < n->count; i++) copy->in[i] = counterpart(c, n->in[i]);
        if (tr_has_target(n)) copy->target = counterpart(c, n->target);
        tr_builder body = tr_at_end(b->ir, &copy->body), other = tr_at_end(b->ir, &copy->other);
        clone_nodes(&body, &n->body, c);
        clone_nodes(&other, &n->other, c);
    }
}

void tr_clone_block(tr_builder *b, const tr_block *block, const tr_node *from, tr_node *to) {
    clone_nodes(b, block, &(cloning){block, from, to});
}

tr_node *tr_clone_loop(tr_builder *b, const tr_node *loop) {
    tr_node *copy = tr_clone_node(b, loop, 2, loop->in);
    tr_builder inside = tr_at_end(b->ir, &copy->body);
    tr_clone_block(&inside, &loop->body, loop, copy);
    return copy;
}

void tr_clone_iterations(tr_builder *b, const tr_node *loop, int64_t trips) {
    for (int64_t i = 0; i < trips; i++)
        tr_clone_block(b, &loop->body, loop, tr_with_number(b, TR_ADD, loop->in[0], (double)i));
}

tr_node *tr_const(tr_ir *ir, tr_type type, tr_bits bits) {
    tr_node *n = tr_new_node(ir, TR_CONST, type, 0, NULL);
    n->bits = bits;
    return n;
}

tr_node *tr_number(tr_builder *b, const tr_node *like, double value) {
    tr_bits bits = tr_is_float(like->type) ? tr_float_bits(like->type, value)
                                           : tr_wrap(like->type, (uint64_t)(tr_wide)value);
    return tr_splat(b, tr_const(b->ir, like->type, bits), like->lanes);
}

tr_node *tr_splat(tr_builder *b, tr_node *scalar, int lanes) {
    if (lanes == 1) return scalar;
    tr_node *n = TR_ADD_NODE(b, TR_SPLAT, scalar->type, scalar);
    n->lanes = lanes;
    return n;
}

tr_node *tr_operate(tr_builder *b, tr_op op, tr_type type, tr_node *const *in) {
    tr_node *n = tr_fold(b, op, type, in);
    if (n) return n;
    n = tr_add(b, TR_OP, type, tr_ops[op].arity, in);
    n->op = op;
    return n;
}

tr_node *tr_unary(tr_builder *b, tr_op op, tr_node *x) { return tr_operate(b, op, x->type, &x); }

tr_node *tr_binary(tr_builder *b, tr_op op, tr_node *x, tr_node *y) {
    return tr_operate(b, op, tr_op_has(op, TR_COMPARES) ? TR_BOOL : x->type, (tr_node *[]){x, y});
}

tr_node *tr_with_number(tr_builder *b, tr_op op, tr_node *x, double y) {
    return tr_binary(b, op, x, tr_number(b, x, y));
}

tr_node *tr_select(tr_builder *b, tr_node *condition, tr_node *x, tr_node *y) {
    return tr_operate(b, TR_SELECT, x->type, (tr_node *[]){condition, x, y});
}

tr_node *tr_cast(tr_builder *b, tr_type type, tr_node *x) {
    if (type == TR_BOOL && x->type != TR_BOOL) return tr_with_number(b, TR_NE, x, 0);
    return tr_operate(b, TR_CAST, type, &x);
}

tr_node *tr_bit_cast(tr_builder *b, tr_type type, tr_node *x) {
    bool same_kind = tr_is_float(type) == tr_is_float(x->type);
    return tr_operate(b, same_kind ? TR_CAST : TR_BIT_CAST, type, &x);
}

tr_node *tr_as_unsigned(tr_builder *b, tr_node *x) {
    return x->type == TR_BOOL ? x : tr_bit_cast(b, tr_int_type(tr_types[x->type].bits, false), x);
}

tr_node *tr_updated(tr_builder *b, tr_op op, tr_node *old, tr_node *value) {
    tr_node *left = op == TR_POWI ? old : tr_cast(b, value->type, old);
    return tr_cast(b, old->type, tr_binary(b, op, left, value));
}

/* Bits tell a sum of -0.0 from one of 0.0, but some machines give a NaN bits of their own. */
tr_node *tr_is_not_identity(tr_builder *b, tr_reducer reducer, tr_node *total) {
    if (tr_is_float(total->type) && (reducer == TR_LEAST || reducer == TR_GREATEST))
        return tr_binary(b, TR_EQ, total, total);
    tr_node *identity = tr_const(b->ir, total->type, tr_identity(reducer, total->type));
    return tr_binary(b, TR_NE, tr_as_unsigned(b, total), tr_as_unsigned(b, identity));
}

tr_node *tr_trip_count(tr_builder *b, tr_node *begin, tr_node *end) {
    return tr_as_unsigned(b, tr_binary(b, TR_SUB, tr_binary(b, TR_MAX, end, begin), begin));
}

tr_node *tr_index_for(tr_builder *b, const tr_node *loop, tr_node *offset) {
    return tr_binary(b, TR_ADD, tr_cast(b, loop->type, offset), loop->in[0]);
}

tr_node *tr_loop_length(tr_builder *b, const tr_node *loop) {
    return tr_cast(b, TR_I64, tr_trip_count(b, loop->in[0], loop->in[1]));
}

tr_node *tr_iteration_count(tr_builder *b, const tr_node *loop,
                            tr_node *(*next_axis)(const tr_node *)) {
    tr_node *count = tr_const(b->ir, TR_F64, tr_float_bits(TR_F64, 1));
    for (const tr_node *axis = loop; axis; axis = next_axis(axis))
        count = tr_binary(b, TR_MUL, count,
                          tr_cast(b, TR_F64, tr_trip_count(b, axis->in[0], axis->in[1])));
    return count;
}

tr_node *tr_declare(tr_builder *b, const char *name, tr_type type) {
    tr_node *var = tr_add(b, TR_VAR, type, 0, NULL);
    var->var.name = name;
    return var;
}

tr_node *tr_variable(tr_builder *b, const char *name, tr_node *initial) {
    tr_node *var = tr_declare(b, name, initial->type);
    var->lanes = initial->lanes;
    tr_set(b, var, initial);
    return var;
}

tr_node *tr_get(tr_builder *b, tr_node *var) {
    tr_node *n = tr_add(b, TR_GET, var->type, 0, NULL);
    n->target = var;
    n->lanes = var->lanes;
    return n;
}

tr_node *tr_set(tr_builder *b, tr_node *var, tr_node *value) {
    tr_node *n = TR_ADD_NODE(b, TR_SET, TR_VOID, value);
    n->target = var;
    return n;
}

tr_node *tr_access_at(tr_builder *b, tr_kind kind, const tr_buffer *buffer, tr_node *const *indices,
                      tr_node *value) {
    tr_node *in[TR_MAX_RANK + 1];
    for (int axis = 0; axis < buffer->rank; axis++) in[axis] = indices[axis];
    in[buffer->rank] = value;
    tr_type type = kind == TR_LOAD || kind == TR_ATOMIC ? buffer->type : TR_VOID;
    tr_node *n = tr_add(b, kind, type, buffer->rank + (value != NULL), in);
    n->access.buffer = buffer;
    return n;
}

tr_node *tr_declare_scratch(tr_builder *b, const tr_buffer *buffer, tr_node *const *extents) {
    tr_node *n = tr_add(b, TR_SCRATCH, TR_VOID, buffer->rank, extents);
    n->access.buffer = buffer;
    return n;
}

tr_builder tr_open_if(tr_builder *b, tr_node *condition) {
    return tr_at_end(b->ir, &TR_ADD_NODE(b, TR_IF, TR_VOID, condition)->body);
}

tr_builder tr_open_else(const tr_builder *then) {
    return tr_at_end(then->ir, &then->block->owner->other);
}

tr_builder tr_open_for(tr_builder *b, const char *name, tr_node *begin, tr_node *end,
                       int increment) {
    tr_node *loop = TR_ADD_NODE(b, TR_FOR, begin->type, begin, end);
    loop->loop = (tr_loop){name, .increment = increment};
    return tr_at_end(b->ir, &loop->body);
}

tr_builder tr_open(tr_builder *b, tr_kind kind) {
    return tr_at_end(b->ir, &tr_add(b, kind, TR_VOID, 0, NULL)->body);
}

tr_builder tr_open_each_bit(tr_builder *b, tr_node *bits, tr_node **bit) {
    tr_node *rest = tr_variable(b, "lanes", bits);
    tr_builder done = tr_open(b, TR_BLOCK), turn = tr_open(&done, TR_LOOP);
    turn.block->owner->loop.bounded = true;
    tr_node *now = tr_get(&turn, rest);
    tr_exit_if(&turn, tr_with_number(&turn, TR_EQ, now, 0), done.block->owner);
    *bit = tr_cast(&turn, TR_I32, tr_unary(&turn, TR_CTZ, now));
    tr_set(&turn, rest, tr_binary(&turn, TR_AND, now, tr_with_number(&turn, TR_SUB, now, 1)));
    return turn;
}

void tr_exit(tr_builder *b, tr_node *block) {
    tr_add(b, TR_EXIT, TR_VOID, 0, NULL)->target = block;
}

void tr_exit_if(tr_builder *b, tr_node *condition, tr_node *block) {
    tr_builder then = tr_open_if(b, condition);
    tr_exit(&then, block);
}

void tr_report_at(tr_builder *b, int site, int count, tr_node *const *values) {
    tr_add(b, TR_REPORT, TR_VOID, count, values)->index = site;
}

void tr_fail_if(tr_builder *b, tr_node *condition, tr_status status, const char *text) {
    if (tr_is_int(condition, 0)) return;
    tr_builder then = tr_open_if(b, condition);
    int site = tr_add_site(b->ir, (tr_site){status, b->at, &(tr_piece){.text = text}, 1});
    tr_report_at(&then, site, 0, NULL);
}

tr_node *tr_share_value(tr_builder *b, tr_share_field field) {
    tr_node *n = tr_add(b, TR_SHARE, TR_I64, 0, NULL);
    n->index = (int)field;
    return n;
}
