/* A run-time index into a list, a tuple or a captured NumPy array. A short sequence becomes a choice
 * among its items; the host makes an array of a long one, which the kernel may only read.
 * (A NumPy array that the kernel writes is a field to the evaluator; see treadle._objects.) */
#include "front/evaluate.h"

#include "base/limits.h"

bool tr_have_same_form(const tr_value *a, const tr_value *b) {
    if (a->kind != b->kind || a->tuple.count != b->tuple.count) return false;
    if (a->kind != VALUE_STRUCT) return tr_same_shape(a->shape, b->shape);
    for (int i = 0; i < a->tuple.count; i++)
        if (strcmp(a->tuple.names[i], b->tuple.names[i]) != 0) return false;
    if (!a->tuple.type || !b->tuple.type) return a->tuple.type == b->tuple.type;
    return a->tuple.type->handle == b->tuple.type->handle;
}

static bool is_number(const tr_value *v) {
    return tr_is_scalar(v) || v->kind == VALUE_VARIABLE || v->kind == VALUE_ELEMENT ||
           v->kind == VALUE_CHOICE;
}

/* Real numbers among complex ones become complex, and captured objects show their attributes. */
static void open_up(tr_evaluator *ev, tr_value *items, int count) {
    bool any_complex = false;
    for (int i = 0; i < count; i++) any_complex |= tr_is_complex(&items[i]);
    for (int i = 0; i < count; i++) {
        tr_value parts;
        if (any_complex && is_number(&items[i]))
            items[i] = tr_complex_value(ev, tr_read(ev, items[i]), tr_int_value(0));
        if (items[i].kind == VALUE_OBJECT && tr_ask(ev, "parts_of", &items[i], 1, &parts))
            items[i] = tr_adopt_object(ev, parts, true);
    }
}

static bool are_all_one(tr_evaluator *ev, const tr_value *items, int count) {
    for (int i = 0; i < count; i++)
        if (is_number(&items[i]) || tr_is_compound(&items[i]) ||
            !tr_truth(ev, tr_compare(ev, "is", items[0], items[i])))
            return false;
    return true;
}

static tr_value choose_among(tr_evaluator *ev, tr_node *index, tr_value *items, int count);

static tr_value choose_parts(tr_evaluator *ev, tr_node *index, const tr_value *items, int count) {
    tr_value chosen = items[0];
    tr_value *parts = TR_NEW(ev->cx, tr_value, chosen.tuple.count);
    tr_go_deeper(ev, &chosen);
    for (int k = 0; k < chosen.tuple.count; k++) {
        tr_value *column = TR_NEW(ev->cx, tr_value, count);
        for (int i = 0; i < count; i++) column[i] = items[i].tuple.items[k];
        parts[k] = choose_among(ev, index, column, count);
        if (parts[k].kind == VALUE_UNCHOOSABLE && chosen.kind != VALUE_STRUCT) chosen = parts[k];
        if (chosen.kind == VALUE_UNCHOOSABLE) break;
    }
    ev->syntax_depth--;
    if (chosen.kind == VALUE_UNCHOOSABLE) return chosen;
    for (int i = 1; i < count; i++) tr_note_same_object(ev, &chosen, &items[i]);
    chosen.handle = NULL;
    chosen.tuple.items = parts;
    chosen.tuple.in_array = false;
    return chosen;
}

static tr_value choose_among(tr_evaluator *ev, tr_node *index, tr_value *items, int count) {
    tr_take_steps(ev, count);
    for (int i = 0; i < count; i++) items[i] = tr_hide(ev, items[i]);
    if (are_all_one(ev, items, count)) return items[0];
    open_up(ev, items, count);
    for (int i = 0; i < count; i++) {
        bool fits = is_number(items) ? is_number(&items[i])
                                     : tr_is_compound(items) && tr_have_same_form(items, &items[i]);
        if (fits) continue;
        const char *text = tr_format(ev->cx, "%s and %s", tr_describe(ev, items),
                                     tr_describe(ev, &items[TR_MAX(i, count > 1)]));
        return (tr_value){VALUE_UNCHOOSABLE, .text = text};
    }
    if (!is_number(items)) return choose_parts(ev, index, items, count);
    return (tr_value){VALUE_CHOICE, .choice = {items, count, index}};
}

bool tr_lacks_parts(const tr_value *v) {
    for (int i = 0; tr_is_compound(v) && i < v->tuple.count; i++)
        if (tr_lacks_parts(&v->tuple.items[i])) return true;
    return v->kind == VALUE_UNCHOOSABLE;
}

void tr_need_chosen(tr_evaluator *ev, const tr_value *v) {
    if (v->kind == VALUE_UNCHOOSABLE)
        TR_REFUSE(ev,
                  "a run-time index cannot choose between %s; it needs an index known at compile "
                  "time, so unroll the loop with ti.static",
                  v->text);
}

tr_value tr_choose_item(tr_evaluator *ev, tr_value sequence, tr_value key) {
    tr_value tuple = tr_items(ev, sequence);
    int count = tuple.tuple.count;
    if (!count) TR_REFUSE(ev, "%s has no items to index", tr_describe(ev, &sequence));
    tr_value *items = tr_copy(ev->cx, tuple.tuple.items, (size_t)count * sizeof *items);
    return choose_among(ev, tr_checked_index(ev, &tuple, key.node, count), items, count);
}

tr_value tr_as_array(tr_evaluator *ev, tr_value v, bool may_be_written) {
    tr_value array;
    const char *question = may_be_written ? "as_written_array" : "as_array";
    return v.kind == VALUE_OBJECT && tr_ask(ev, question, &v, 1, &array) ? array : v;
}

tr_value tr_item_of_table(tr_evaluator *ev, tr_value table, tr_value indices) {
    tr_value_list all = {0};
    tr_flatten(ev, indices, &all);
    int left = tr_rank_of(&table) - all.count;
    if (table.kind == VALUE_FIELD && (left == 1 || left == 2)) {
        const int64_t *extents = table.array.shape + all.count;
        table.shape = tr_dims_of(ev, extents[0], left == 2 ? extents[1] : 0);
    }
    return tr_read(ev, tr_element_of(ev, &table, indices));
}
