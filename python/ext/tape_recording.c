/* Adds entries to a tape, and saves what they overwrite. */
#include "tape.h"

/* A checkpoint costs a copy of all that is overwritten, so a tape that stays far below its limit
 * makes none. But what was saved before the checkpoint cannot be dropped. */
enum { SHARE_BEFORE_CHECKPOINT = 8 };

/* A negative limit stands for the default, which is not worth finding out for less than this. */
enum { FEW_BYTES = 8 << 20 };

PyObject *tr_keep_on_tape(tr_tape *t, PyObject *object) {
    int failed = object ? PyList_Append(t->kept, object) : -1;
    Py_XDECREF(object);
    if (failed) tr_bail(&t->cx);
    return object;
}

tr_saved_list *tr_new_saved_list(tr_tape *t) {
    TR_PUSH(&t->cx, t->owned, TR_NEW(&t->cx, tr_saved_list, 1));
    return t->owned.items[t->owned.count - 1];
}

static void drop_saved(tr_tape *t, tr_saved *saved, int count) {
    for (int i = 0; i < count; i++) tr_return_piece(t, &saved[i].piece);
}

void tr_empty_tape(tr_tape *t) {
    for (tr_tape_entry *e = t->entries.items; e < t->entries.items + t->entries.count; e++) {
        drop_saved(t, e->writes, e->write_count);
        drop_saved(t, e->values, e->values != NULL);
    }
    for (int i = 0; i < t->owned.count; i++)
        drop_saved(t, t->owned.items[i]->items, t->owned.items[i]->count);
    drop_saved(t, t->finals.items, t->finals.count);
    TR_EACH_TAPED(array, t) tr_return_piece(t, &array->shadow);
    tr_free_arena(&t->cx);
    PyObject *kept = t->kept;
    *t = (tr_tape){.most_held = t->most_held};
    Py_XDECREF(kept);
}

/* ---- One write ---- */

static bool must_be_undone(const tr_taped_array *array, const tr_box *box, bool replaced) {
    /* Rules repeat what they need of one another's work. That is what they are for. */
    return tr_is_needed(array, box, TR_FOR_ADJOINT) ||
           (!replaced && tr_is_needed(array, box, TR_FOR_RULE));
}

static void note_final(tr_tape *t, tr_taped_array *array, const tr_box *box) {
    if (tr_set_holds(&array->in_finals, box)) return;
    tr_add_at_most(&t->cx, &array->in_finals, box);
    TR_PUSH(&t->cx, t->finals, (tr_saved){array, *box});
    t->final_bytes += tr_bytes_in(array, box);
}

static void make_room(tr_tape *t, int64_t bytes) {
    if (t->is_thinned || !t->checkpoint || t->held + t->final_bytes + bytes <= t->limit) return;
    t->is_thinned = true;
    for (int i = t->checkpoint_start; i < t->entries.count; i++)
        drop_saved(t, t->entries.items[i].writes, t->entries.items[i].write_count);
}

static void add_to_checkpoint(tr_tape *t, const tr_saved *write, const tr_elements *old) {
    tr_taped_array *array = write->array;
    if (tr_set_holds(&array->in_checkpoint, &write->box)) return;
    tr_add_at_most(&t->cx, &array->in_checkpoint, &write->box);
    note_final(t, array, &write->box);
    make_room(t, tr_bytes_in(array, &write->box));
    TR_PUSH(&t->cx, *t->checkpoint, (tr_saved){array, write->box});
    tr_save(t, &t->checkpoint->items[t->checkpoint->count - 1], old);
}

/* `old` is as for tr_save. */
static void save_write(tr_tape *t, tr_saved *write, const tr_elements *old) {
    tr_taped_array *array = write->array;
    if (t->checkpoint && (write->is_undone || tr_is_needed(array, &write->box, TR_FOR_REPLAY)))
        add_to_checkpoint(t, write, old);
    if (!write->is_undone) return;
    note_final(t, array, &write->box);
    make_room(t, tr_bytes_in(array, &write->box));
    if (!t->is_thinned) tr_save(t, write, old);
    tr_remove_box(&array->needed[TR_FOR_ADJOINT], &write->box);
    tr_remove_box(&array->needed[TR_FOR_RULE], &write->box);
}

/* ---- Entries ---- */

static int64_t default_limit(tr_tape *t) {
    return PyLong_AsLongLong(tr_keep_on_tape(t, tr_call_helper("default_memory_limit", "()")));
}

static void consider_checkpoint(tr_tape *t, const tr_array_use *uses, int count, bool replaced) {
    int64_t bytes = 0;
    for (const tr_array_use *u = uses; !t->checkpoint && u < uses + count; u++)
        if (u->writes && must_be_undone(u->array, u->writes, replaced))
            bytes += tr_bytes_in(u->array, u->writes);
    if (t->limit < 0 && t->held + bytes > FEW_BYTES) t->limit = default_limit(t);
    if (!bytes || t->limit < 0 || t->held + bytes <= t->limit / SHARE_BEFORE_CHECKPOINT) return;
    t->checkpoint = tr_new_saved_list(t);
    t->checkpoint_start = t->entries.count;
}

static void note_adjoint_needs(tr_tape *t, const tr_array_use *uses, int count, bool before) {
    for (const tr_array_use *u = uses; u < uses + count; u++) {
        if (!u->needs || u->needs_before != before) continue;
        tr_mark_needed(t, u->array, u->needs, TR_FOR_ADJOINT);
        u->array->was_needed = true;
    }
}

static void note_replay_needs(tr_tape *t, const tr_array_use *use) {
    if (use->reads) tr_mark_needed(t, use->array, use->reads, TR_FOR_REPLAY);
    if (use->writes && use->accumulates) tr_mark_needed(t, use->array, use->writes, TR_FOR_REPLAY);
    use->array->was_read_since_checkpoint |= use->reads != NULL;
}

static bool is_wanted_before(const tr_taped_array *array, const tr_array_use *uses, int count) {
    for (const tr_array_use *u = uses; u < uses + count; u++)
        for (int i = 0; u->needs && u->needs_before && i < array->views.count; i++)
            if (array->views.items[i] == u->array) return true;
    return false;
}

static void open_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced,
                       const tr_elements *old) {
    note_adjoint_needs(t, uses, count, true);
    consider_checkpoint(t, uses, count, replaced);
    tr_saved_list writes = {0};
    for (const tr_array_use *u = uses; u < uses + count; u++) {
        if (t->checkpoint) note_replay_needs(t, u);
        bool is_undone = u->writes && must_be_undone(u->array, u->writes, replaced);
        if (!u->writes || !(is_undone || t->checkpoint)) continue;
        if (!writes.items) writes = (tr_saved_list){TR_NEW(&t->cx, tr_saved, count), 0, count};
        writes.items[writes.count++] =
            (tr_saved){u->array, *u->writes, is_undone, is_wanted_before(u->array, uses, count)};
    }
    TR_PUSH(&t->cx, t->entries,
            (tr_tape_entry){.writes = writes.items, .write_count = writes.count});
    for (int i = 0; i < writes.count; i++) save_write(t, &writes.items[i], old);
}

void tr_begin_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced) {
    for (const tr_array_use *u = uses; u < uses + count; u++) {
        const tr_box *boxes[] = {u->reads, u->writes, u->needs};
        for (int i = 0; i < TR_COUNT(boxes); i++)
            if (boxes[i] && !(i && u->reads && tr_box_holds(u->reads, boxes[i])))
                tr_catch_up(t, u->array, boxes[i]);
    }
    open_entry(t, uses, count, replaced, NULL);
}

static void keep_values(tr_tape *t, tr_tape_entry *e, const tr_array_use *use) {
    make_room(t, tr_bytes_in(use->array, use->writes));
    e->values = TR_NEW(&t->cx, tr_saved, 1);
    *e->values = (tr_saved){use->array, *use->writes};
    tr_save(t, e->values, NULL);
}

static void close_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced,
                        tr_tape_entry made) {
    tr_tape_entry *e = &t->entries.items[t->entries.count - 1];
    e->launch = made.launch;
    e->adjoint = made.adjoint;
    if (t->checkpoint && !e->launch && count) keep_values(t, e, uses);
    note_adjoint_needs(t, uses, count, false);
    for (const tr_array_use *u = uses; u < uses + count; u++) {
        /* A replay leaves an older value here, if a later entry writes it too. */
        if (t->checkpoint && u->writes) tr_mark_needed(t, u->array, u->writes, TR_FOR_REPLAY);
        if (replaced ? u->writes != NULL : u->needs || (t->checkpoint && u->reads))
            tr_set_protected(t, u->array, !replaced);
        if (replaced && u->reads) tr_mark_needed(t, u->array, u->reads, TR_FOR_RULE);
        if (replaced && u->writes) tr_mark_needed(t, u->array, u->writes, TR_FOR_RULE);
    }
    if (!e->adjoint && !e->write_count) t->entries.count--;
}

void tr_end_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced,
                  tr_launch_object *launch, PyObject *adjoint) {
    for (const tr_array_use *u = uses; u < uses + count; u++)
        if (u->writes) tr_update_shadows(t, u->array, u->writes);
    close_entry(t, uses, count, replaced, (tr_tape_entry){launch, adjoint});
}

void tr_catch_up(tr_tape *t, tr_taped_array *array, const tr_box *box) {
    for (int i = 0; i < array->views.count; i++) {
        tr_taped_array *view = array->views.items[i];
        tr_box part;
        if (!tr_watched_part(view, array, box, &part)) continue;
        tr_elements old = tr_shadow_elements(view, &part), now = tr_live_elements(view, &part);
        if (!tr_box_differs(t, view, &part, now, old)) continue;
        tr_array_use write = {view, .writes = &part};
        open_entry(t, &write, 1, false, &old);
        tr_copy_box(t, view, &part, old, now);
        close_entry(t, &write, 1, false, (tr_tape_entry){0});
    }
}
