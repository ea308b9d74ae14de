#include "ir/walk.h"

tr_nodes tr_nodes_in(tr_ctx *cx, tr_stretch stretch) {
    tr_nodes all = {0};
    for (tr_node *n = stretch.first; n && n != stretch.end;
         n = tr_following(n, stretch.first->block))
        TR_PUSH(cx, all, n);
    return all;
}

tr_node *tr_statement_in(const tr_block *block, const tr_node *n) {
    while (n && n->block != block) n = tr_parent(n);
    return (tr_node *)n;
}

tr_node *tr_statement_beside(const tr_node *n, const tr_node *other) {
    while (!tr_statement_in(n->block, other)) n = tr_parent(n);
    return (tr_node *)n;
}

bool tr_comes_before(const tr_node *n, const tr_node *later_sibling) {
    while (n && n->next != later_sibling) n = n->next;
    return n != NULL;
}

tr_node *tr_outermost_for(tr_node *n) {
    tr_node *outermost = NULL;
    for (; n; n = tr_parent(n))
        if (n->kind == TR_FOR) outermost = n;
    return outermost;
}

tr_node *tr_find_inside(const tr_node *loop, bool (*is_wanted)(const tr_node *)) {
    TR_EACH_INSIDE (n, &loop->body)
        if (is_wanted(n)) return n;
    return NULL;
}

static tr_node *only_statement(const tr_node *loop, tr_kind kind) {
    tr_node *inner = loop->body.last;
    if (!inner || inner->kind != kind || inner->other.first) return NULL;
    for (const tr_node *n = inner->previous; n; n = n->previous)
        if (!tr_has(n, TR_PURE)) return NULL;
    return inner;
}

tr_node *tr_only_inner_loop(const tr_node *loop) { return only_statement(loop, TR_FOR); }
tr_node *tr_only_branch(const tr_node *loop) { return only_statement(loop, TR_IF); }

bool tr_loads_from(const tr_node *loop, const tr_buffer *array) {
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_LOAD && n->access.buffer == array) return true;
    return false;
}

tr_node *tr_next_axis(const tr_node *axis) {
    tr_node *inner = axis->body.last;
    return inner && inner->kind == TR_FOR && inner->loop.id == axis->loop.id ? inner : NULL;
}

int tr_position_of(const tr_node *n, tr_node *const *nodes, int count) {
    while (count > 0 && nodes[count - 1] != n) count--;
    return count - 1;
}

bool tr_may_fail(const tr_ir *ir, const tr_node *outer) {
    for (const tr_node *n = outer; n != outer->next; n = tr_following(n, outer->block))
        if (n->kind == TR_BOUNDS || tr_fails(ir, n)) return true;
    return false;
}

const tr_node *tr_misaligned_update(const tr_ir *ir, const tr_node *loop) {
    TR_EACH_INSIDE (n, &loop->body)
        if (n->kind == TR_ATOMIC && tr_layout_of(ir, n)->misaligned) return n;
    return NULL;
}

tr_node *tr_next_usual(const tr_node *n, const tr_block *root) {
    if (!tr_is_rare(n)) return tr_following(n, root);
    tr_node childless = *n;
    childless.body = childless.other = (tr_block){0};
    return tr_following(&childless, root);
}
