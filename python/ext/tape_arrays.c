/* The arrays that a tape has met: which overlap, what is needed of each, and their shadows. */
#include "tape.h"

/* ---- Finding them by address ---- */

static tr_buffer_use use_of(const tr_taped_array *array) {
    return (tr_buffer_use){array->arg.type, array->arg.rank, .written = true, .read = true};
}

static bool is_same_view(const tr_arg *a, const tr_arg *b) {
    size_t bytes = (size_t)a->rank * sizeof *a->shape;
    return a->data == b->data && a->type == b->type && a->rank == b->rank &&
           (!bytes ||
            (!memcmp(a->shape, b->shape, bytes) && !memcmp(a->strides, b->strides, bytes)));
}

/* The first group that ends after this address. */
static int group_from(const tr_tape *t, uint64_t address) {
    int low = 0, high = t->groups.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (t->groups.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The one group that covers these bytes, made of all that meet them. */
static tr_array_group *group_over(tr_tape *t, uint64_t first, uint64_t end) {
    int at = group_from(t, first), next = at;
    tr_array_group made = {first, end};
    for (; next < t->groups.count && t->groups.items[next].first < end; next++) {
        const tr_array_group *old = &t->groups.items[next];
        made.first = TR_MIN(made.first, old->first);
        made.end = TR_MAX(made.end, old->end);
        if (next == at) made.arrays = old->arrays;
        for (int i = 0; next > at && i < old->arrays.count; i++)
            TR_PUSH(&t->cx, made.arrays, old->arrays.items[i]);
    }
    int later = t->groups.count - next;
    if (next == at) TR_PUSH(&t->cx, t->groups, made);
    memmove(t->groups.items + at + 1, t->groups.items + next, (size_t)later * sizeof made);
    t->groups.count = at + 1 + later;
    t->groups.items[at] = made;
    return &t->groups.items[at];
}

static void join_group(tr_tape *t, tr_taped_array *array) {
    uint64_t first, end;
    tr_find_span(array->slots, array->arg.rank, tr_types[array->arg.type].bytes, &first, &end);
    tr_array_group *group = group_over(t, first, end);
    TR_PUSH(&t->cx, array->views, array);
    for (int i = 0; i < group->arrays.count; i++) {
        tr_taped_array *other = group->arrays.items[i];
        tr_buffer_use ours = use_of(array), theirs = use_of(other);
        if (!tr_may_overlap(&ours, array->slots, &theirs, other->slots)) continue;
        TR_PUSH(&t->cx, array->views, other);
        TR_PUSH(&t->cx, other->views, array);
    }
    TR_PUSH(&t->cx, group->arrays, array);
}

static tr_taped_array *new_array(tr_tape *t, PyObject *object, const tr_arg *arg) {
    tr_keep_on_tape(t, Py_NewRef(object));
    PyObject *is_open = tr_keep_on_tape(t, tr_call_helper("is_open", "(O)", object));
    tr_taped_array *array = TR_NEW(&t->cx, tr_taped_array, 1);
    tr_put_array(arg, array->slots);
    array->arg = *arg;
    array->arg.shape = (const int64_t *)array->slots + 1;
    array->arg.strides = array->arg.shape + arg->rank;
    array->is_open = is_open == Py_True;
    if (PyObject_TypeCheck(object, &tr_view_type) && ((tr_view *)object)->is_sparse)
        array->sparse = object;
    join_group(t, array);
    return array;
}

tr_taped_array *tr_taped_array_for(tr_tape *t, PyObject *object, const tr_arg *arg) {
    int at = group_from(t, (uintptr_t)arg->data);
    for (int i = at < t->groups.count ? t->groups.items[at].arrays.count - 1 : -1; i >= 0; i--) {
        tr_taped_array *known = t->groups.items[at].arrays.items[i];
        if (is_same_view(&known->arg, arg)) return known;
    }
    return new_array(t, object, arg);
}

/* ---- Boxes of different views ---- */

static void find_bytes(const tr_taped_array *array, const tr_box *box, uint64_t *span) {
    int64_t shape[TR_MAX_RANK];
    for (int i = 0; i < box->rank; i++) shape[i] = box->stop[i] - box->start[i];
    tr_span_of(tr_live_elements(array, box).first, box->rank, shape, array->arg.strides,
               tr_types[array->arg.type].bytes, &span[0], &span[1]);
}

static bool may_meet(const tr_taped_array *a, const tr_box *in_a, const tr_taped_array *b,
                     const tr_box *in_b) {
    if (a == b) return tr_boxes_meet(in_a, in_b);
    if (a->sparse) return true;
    uint64_t ours[2], theirs[2];
    find_bytes(a, in_a, ours);
    find_bytes(b, in_b, theirs);
    return ours[0] < theirs[1] && theirs[0] < ours[1];
}

bool tr_is_needed(const tr_taped_array *array, const tr_box *box, tr_reader reader) {
    for (int i = 0; i < array->views.count; i++) {
        const tr_taped_array *view = array->views.items[i];
        for (int k = 0; k < view->needed[reader].count; k++)
            if (may_meet(array, box, view, &view->needed[reader].items[k])) return true;
    }
    return false;
}

bool tr_is_gradient(const tr_taped_array *array) {
    for (int i = 0; i < array->views.count; i++)
        if (array->views.items[i]->is_gradient) return true;
    return false;
}

/* ---- Writes by rules ---- */

void tr_set_protected(tr_tape *t, tr_taped_array *array, bool is_protected) {
    if (array->protection.count % 2 != is_protected)
        TR_PUSH(&t->cx, array->protection, t->rule_count);
}

static bool is_protected_from(const tr_taped_array *array, int rule) {
    int low = 0, high = array->protection.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (array->protection.items[middle] <= rule)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2 && !tr_is_gradient(array);
}

bool tr_is_protected(const tr_tape *t, const tr_arg *arg, int rule) {
    tr_taped_array written = {.arg = *arg};
    tr_put_array(arg, written.slots);
    uint64_t first, end;
    tr_find_span(written.slots, arg->rank, tr_types[arg->type].bytes, &first, &end);
    for (int at = group_from(t, first); at < t->groups.count; at++) {
        const tr_array_group *group = &t->groups.items[at];
        if (group->first >= end) break;
        for (int i = 0; i < group->arrays.count; i++) {
            const tr_taped_array *other = group->arrays.items[i];
            tr_buffer_use ours = use_of(&written), theirs = use_of(other);
            if (is_protected_from(other, rule) &&
                tr_may_overlap(&ours, written.slots, &theirs, other->slots))
                return true;
        }
    }
    return false;
}

/* ---- Shadows ---- */

static tr_box whole_of(const tr_taped_array *array) {
    tr_box box = {.rank = array->arg.rank};
    for (int i = 0; i < box.rank; i++) box.stop[i] = array->arg.shape[i];
    return box;
}

tr_elements tr_shadow_elements(const tr_taped_array *array, const tr_box *box) {
    tr_box whole = whole_of(array);
    return tr_packed_elements(array, array->shadow.data, &whole, box);
}

static void copy_to_shadow(tr_tape *t, const tr_taped_array *array, const tr_box *box) {
    if (tr_box_size(box))
        tr_copy_box(t, array, box, tr_shadow_elements(array, box), tr_live_elements(array, box));
}

/* Only the slabs that the watched box gains are copied. The rest may hide a change. */
static void watch(tr_tape *t, tr_taped_array *array, const tr_box *box) {
    if (!array->shadow.owner) {
        tr_box whole = whole_of(array);
        array->shadow = tr_take_piece(t, tr_bytes_in(array, &whole), array->arg.on_device);
        array->watched = *box;
        copy_to_shadow(t, array, box);
    }
    tr_box *watched = &array->watched, goal = tr_box_around(watched, box);
    for (int i = 0; i < goal.rank; i++) {
        tr_box below = *watched, above = *watched;
        below.start[i] = goal.start[i];
        below.stop[i] = watched->start[i];
        above.start[i] = watched->stop[i];
        above.stop[i] = goal.stop[i];
        copy_to_shadow(t, array, &below);
        copy_to_shadow(t, array, &above);
        watched->start[i] = goal.start[i];
        watched->stop[i] = goal.stop[i];
    }
}

void tr_mark_needed(tr_tape *t, tr_taped_array *array, const tr_box *box, tr_reader reader) {
    tr_add_at_least(&t->cx, &array->needed[reader], box);
    if (array->is_open) watch(t, array, box);
}

void tr_open_array(tr_tape *t, tr_taped_array *array) {
    array->is_open = true;
    for (const tr_box_set *set = array->needed; set < array->needed + TR_READERS; set++)
        for (int i = 0; i < set->count; i++) watch(t, array, &set->items[i]);
}

bool tr_watched_part(const tr_taped_array *view, const tr_taped_array *array, const tr_box *box,
                     tr_box *part) {
    if (!view->shadow.owner || !may_meet(view, &view->watched, array, box)) return false;
    *part = view == array ? tr_common_box(&view->watched, box) : view->watched;
    return true;
}

void tr_update_shadows(tr_tape *t, const tr_taped_array *array, const tr_box *box) {
    tr_box part;
    for (int i = 0; i < array->views.count; i++)
        if (tr_watched_part(array->views.items[i], array, box, &part))
            copy_to_shadow(t, array->views.items[i], &part);
}
