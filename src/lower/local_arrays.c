/* Stack allocation: put a local vector that has a run-time index in an array on the stack.
 *     var v0, v1, ...; v0 = x; y = v0 at k    =>    local v[]; v[0] = x; y = v[k]
 * The front end gives a position only to accesses of vectors that are declared inside a loop, so no
 * two threads share one. Takes IR straight from the front end, which has checked each position. */
#include "lower/lower.h"

/* The note on a VAR. */
typedef struct {
    bool joins_next;
    tr_buffer *array;
    int index;
} home;

static home *home_of(const tr_node *var) { return var->note; }

static void make_array(tr_ir *ir, tr_node *first) {
    int length = 1;
    for (const tr_node *var = first; home_of(var)->joins_next; var = var->next) length++;
    tr_buffer *array = tr_add_stack_buffer(ir, first->var.name, first->type, length);
    array->per_iteration = array->is_scratch = true;
    tr_builder b = tr_before(ir, first);
    tr_declare_scratch(&b, array, array->extents);
    for (int i = 0; i < length; i++, first = first->next) *home_of(first) = (home){false, array, i};
}

static void redirect(tr_ir *ir, tr_node *n) {
    const home *place = home_of(n->target);
    tr_builder b = tr_before(ir, n);
    tr_node *index = tr_const(ir, TR_I32, (tr_bits)place->index), *old = NULL;
    if (n->position) index = tr_binary(&b, TR_ADD, tr_original(n->position), index);
    if (n->kind != TR_SET) old = tr_access_at(&b, TR_LOAD, place->array, &index, NULL);
    if (n->kind != TR_GET) {
        tr_node *value = old ? tr_updated(&b, n->op, old, n->in[0]) : n->in[0];
        tr_access_at(&b, TR_STORE, place->array, &index, value);
    }
    tr_replace(ir, n, old);
}

void tr_make_local_arrays(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_VAR) n->note = TR_NEW(ir->cx, home, 1);
        if (!tr_uses_variable(n) || !n->position) continue;
        const tr_node *var = n->target;
        for (int i = 1; i < n->positions; i++, var = var->next) home_of(var)->joins_next = true;
    }
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_VAR && home_of(n)->joins_next) make_array(ir, n);
        if (tr_uses_variable(n) && home_of(n->target)->array) redirect(ir, n);
    }
}

/* The block that gives the array its first value, if all accesses are in it and have constant
 * indices. */
static tr_block *scope_of(tr_ir *ir, const tr_buffer *array) {
    tr_node *first = NULL;
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_touches(n, array)) continue;
        if (!first) first = n;
        if (n->in[0]->kind != TR_CONST || n->in[0]->bits >= array->extents[0]->bits ||
            !tr_within(n, tr_parent(first)) ||
            (tr_parent(first)->other.first && n->block != first->block))
            return NULL;
    }
    return first ? first->block : NULL;
}

void tr_dissolve_local_arrays(tr_ir *ir) {
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *array = ir->buffers.items[i];
        tr_block *scope = array->per_iteration ? scope_of(ir, array) : NULL;
        if (!scope) continue;
        tr_node **vars = TR_NEW(ir->cx, tr_node *, array->extents[0]->bits);
        tr_builder start = tr_at_start(ir, scope);
        for (tr_bits k = 0; k < array->extents[0]->bits; k++)
            vars[k] = tr_declare(&start, array->name, array->type);
        TR_EACH_INSIDE (n, scope) {
            if (!tr_touches(n, array)) continue;
            tr_builder b = tr_before(ir, n);
            tr_node *var = vars[n->in[0]->bits];
            if (n->kind == TR_STORE) tr_set(&b, var, tr_operand_value(n));
            tr_replace(ir, n, n->kind == TR_LOAD ? tr_get(&b, var) : NULL);
        }
    }
}
