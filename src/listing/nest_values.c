/* Choose which values the text of the nests writes out where they are used. One gets a name if it
 * is large, if it is used several times and is more than an index or an element, or if what it
 * reads may change before its last use. So the text is linear in the IR. */
#include "listing/nest_text.h"

enum { MAX_REPEATED_SIZE = 32, MAX_SIZE = 120, MAX_DEPTH = 12 };

static bool is_shown(const tr_shown *shown, const tr_node *n) {
    return shown[n->id].uses || tr_is_statement(n);
}

static void count_uses(tr_shown *shown, tr_nodes all) {
    for (int k = all.count; k-- > 0;) {
        const tr_node *n = all.items[k], *last = n->other.last ? n->other.last : n->body.last;
        shown[n->id].position = k;
        shown[n->id].end = last ? shown[last->id].end : k + 1;
        for (int i = 0; is_shown(shown, n) && i < n->count; i++) shown[n->in[i]->id].uses++;
    }
}

static void find_lanes(tr_shown *shown, const tr_node *n) {
    const tr_node *iota = n->kind == TR_IOTA ? n : n->kind == TR_VAR ? n->note : NULL;
    tr_node *lanes = iota ? iota->in[0] : tr_has_target(n) ? shown[n->target->id].lanes : NULL;
    for (int i = 0; !iota && !lanes && i < n->count; i++) lanes = shown[n->in[i]->id].lanes;
    shown[n->id].lanes = lanes;
    if (n->kind == TR_IOTA && lanes->kind == TR_OP) {
        shown[lanes->id].is_named = true;
        shown[lanes->id].name = "lanes";
    }
}

static void name_if_large(tr_shown *shown, const tr_node *n) {
    tr_shown *own = &shown[n->id];
    for (int i = 0; i < n->count; i++) {
        const tr_shown *operand = &shown[n->in[i]->id];
        own->size += operand->is_named ? 1 : TR_MAX(operand->size, 1);
        own->depth = TR_MAX(own->depth, operand->is_named ? 0 : operand->depth);
    }
    own->size++;
    own->depth++;
    /* nest_forms.c leaves a note on the operators that compute indices. */
    bool may_repeat = n->kind != TR_OP || n->note || n->op == TR_CAST;
    own->is_named = tr_is_statement(n) || own->size > MAX_SIZE || own->depth > MAX_DEPTH ||
                    (own->uses > 1 && (!may_repeat || own->size > MAX_REPEATED_SIZE));
}

/* A use inside a loop that the value is outside of lasts to that loop's end. */
static void need_operands(tr_shown *shown, const tr_node *n) {
    const tr_shown *own = &shown[n->id];
    for (int i = 0; i < n->count; i++) {
        tr_shown *operand = &shown[n->in[i]->id];
        int until = own->is_named ? own->position : own->needed_until;
        for (const tr_node *loop = tr_loop_around(n);
             loop && shown[loop->id].position > operand->position; loop = tr_loop_around(loop))
            until = TR_MAX(until, shown[loop->id].end);
        operand->needed_until = TR_MAX(operand->needed_until, until);
    }
}

static void name_what_may_change(const tr_ir *ir, tr_shown *shown, tr_nodes all) {
    /* The position of the next write, by a variable's id or after those by group; 0 if none. */
    int *writes = TR_NEW(ir->cx, int, ir->node_count + ir->buffers.count);
    for (int k = all.count; k-- > 0;) {
        const tr_node *n = all.items[k];
        if (!is_shown(shown, n)) continue;
        int *next = tr_is_access(n)    ? &writes[ir->node_count + tr_layout_of(ir, n)->group]
                    : tr_has_target(n) ? &writes[n->target->id]
                                       : NULL;
        if (next && tr_is_statement(n)) *next = k;
        if (next && *next && *next < shown[n->id].needed_until) shown[n->id].is_named = true;
        need_operands(shown, n);
    }
}

tr_shown *tr_choose_named_values(tr_ir *ir) {
    tr_shown *shown = TR_NEW(ir->cx, tr_shown, ir->node_count);
    tr_nodes all = tr_nodes_in(ir->cx, tr_whole(&ir->body));
    count_uses(shown, all);
    for (int k = 0; k < all.count; k++) {
        if (!is_shown(shown, all.items[k])) continue;
        name_if_large(shown, all.items[k]);
        find_lanes(shown, all.items[k]);
    }
    name_what_may_change(ir, shown, all);
    return shown;
}
