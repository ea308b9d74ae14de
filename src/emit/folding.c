/* Expression inlining: decide which values are printed inside the expressions that use them.
 *     t1 = x[i]; t2 = t1 * a; y[i] = t2    =>    y[i] = x[i] * a
 * Folding makes a read happen later, so nothing between may change what it reads. Nodes are visited
 * last to first, since a value is evaluated wherever its user ends up. */
#include "emit/printer.h"

enum {
    MAX_DEPTH = 5,   /* Keeps lines readable. */
    MAX_SEARCH = 200 /* Keeps the time linear. */
};

typedef TR_LIST(const tr_node *) node_list;

static bool is_index(const tr_printer *p, const tr_node *user, int operand) {
    return tr_is_access(user) && operand < user->access.buffer->rank &&
           !tr_layout_of(p->ir, user)->wide;
}

static void number(tr_printer *p, const tr_block *block, node_list *order) {
    TR_EACH (n, block) {
        tr_printed(p, n)->position = order->count;
        TR_PUSH(p->cx, *order, n);
        for (int i = 0; i < n->count; i++) {
            tr_printed(p, n->in[i])->uses++;
            tr_printed(p, n->in[i])->index_uses += is_index(p, n, i);
        }
        number(p, &n->body, order);
        number(p, &n->other, order);
        tr_printed(p, n)->end = order->count;
    }
}

/* An index is in range when it is used, so adding a small constant did not wrap, and C's own `+`
 * will do. That lets a C compiler see that neighbours are adjacent. */
bool tr_is_offset_index(const tr_printer *p, const tr_node *n) {
    return tr_is_op(n, TR_ADD) && (n->type == TR_I32 || n->type == TR_I64) && n->lanes == 1 &&
           n->in[1]->kind == TR_CONST &&
           n->in[1]->bits + TR_WIDE_MARGIN < 2 * (tr_bits)TR_WIDE_MARGIN &&
           tr_printed(p, n)->uses == tr_printed(p, n)->index_uses;
}

static bool changes(const tr_node *n, const tr_node *read) {
    if (read->kind == TR_GET) return tr_assigns(n) && n->target == read->target;
    return n->kind != TR_BOUNDS && tr_has(n, TR_EFFECT);
}

static bool stays_unchanged(const tr_printer *p, const tr_node *read, const node_list *order) {
    const tr_printed_node *info = tr_printed(p, read);
    if (info->last_use - info->position > MAX_SEARCH) return false;
    for (int i = info->position + 1; i < info->last_use; i++)
        if (changes(order->items[i], read)) return false;
    return true;
}

static bool can_fold(const tr_printer *p, const tr_node *n, const node_list *order) {
    const tr_printed_node *info = tr_printed(p, n);
    if (!info->uses || info->captured || n->lanes > 1) return false;
    if (n->kind == TR_GET) return stays_unchanged(p, n, order);
    if (tr_is_offset_index(p, n)) return true;
    if (info->uses > 1 || info->pinned || info->depth >= MAX_DEPTH) return false;
    return n->kind == TR_OP || (n->kind == TR_LOAD && !n->access.watched && !n->access.masked &&
                                stays_unchanged(p, n, order));
}

static void note_use(tr_printer *p, const tr_node *user, int operand) {
    const tr_node *value = user->in[operand], *around = user;
    if (!value->block) return;
    const tr_printed_node *by = tr_printed(p, user);
    tr_printed_node *info = tr_printed(p, value);
    while (around && around->block != value->block) around = tr_parent(around);
    /* A use inside a structure, or as a loop's end, may come again after anything in it. */
    bool repeats = around != user || (user->kind == TR_FOR && operand == 1);
    int when = by->folded ? by->last_use : by->position;
    if (repeats && around) when = TR_MAX(when, tr_printed(p, around)->end);
    info->last_use = TR_MAX(info->last_use, when);
    info->depth = by->folded ? by->depth + 1 : 0;
    info->pinned |= repeats || user->kind == TR_BOUNDS || tr_is_offset_index(p, user);
    info->captured |= user->kind == TR_TASK && operand > 0;
}

void tr_plan_folding(tr_printer *p) {
    node_list order = {0};
    number(p, &p->ir->body, &order);
    for (int i = order.count - 1; i >= 0; i--) {
        const tr_node *n = order.items[i];
        tr_printed(p, n)->folded = can_fold(p, n, &order);
        for (int operand = 0; operand < n->count; operand++) note_use(p, n, operand);
    }
}
