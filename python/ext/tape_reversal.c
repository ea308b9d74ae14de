/* The way back along a tape, with binomial checkpointing where the saved values had to be dropped.
 *
 * A thinned stretch is repeated from its checkpoint. If what it overwrites fits under the limit, that
 * is saved on the way, and the stretch is reversed. If not, a second checkpoint splits it in two. */
#include "tape.h"

typedef struct {
    tr_saved_list *saved;
    int start;
} checkpoint;

static void require(tr_tape *t, PyObject *result) {
    Py_XDECREF(result);
    if (!result || PyErr_CheckSignals() < 0) tr_bail(&t->cx);
}

static void restore_primal(tr_tape *t, const tr_saved *saved) {
    if (!tr_is_gradient(saved->array)) tr_restore(t, saved);
}

static void undo(tr_tape *t, tr_tape_entry *e, bool before) {
    for (tr_saved *w = e->writes; w < e->writes + e->write_count; w++) {
        if (!w->is_undone || w->before != before) continue;
        restore_primal(t, w);
        tr_return_piece(t, &w->piece);
    }
}

static void run_adjoints(tr_tape *t, int start, int stop) {
    for (int i = stop - 1; i >= start; i--) {
        tr_tape_entry *e = &t->entries.items[i];
        undo(t, e, true);
        if (e->adjoint) require(t, PyObject_CallNoArgs(e->adjoint));
        undo(t, e, false);
    }
}

/* Programs clear gradients in their kernels, which must not happen again now. */
static void repeat(tr_tape *t, tr_tape_entry *e, bool saves) {
    for (tr_saved *w = e->writes; w < e->writes + e->write_count; w++)
        if ((saves && w->is_undone) || tr_is_gradient(w->array)) tr_save(t, w, NULL);
    if (e->launch) require(t, tr_run_launch(e->launch, true));
    if (e->values) tr_restore(t, e->values);
    for (tr_saved *w = e->writes; w < e->writes + e->write_count; w++) {
        if (!tr_is_gradient(w->array)) continue;
        tr_restore(t, w);
        tr_return_piece(t, &w->piece);
    }
}

/* ---- Checkpoints ---- */

/* By entry, the bytes that all before it save. */
static const int64_t *sum_saved_bytes(tr_tape *t) {
    int64_t *sums = TR_NEW(&t->cx, int64_t, t->entries.count + 1);
    for (int i = 0; i < t->entries.count; i++) {
        const tr_tape_entry *e = &t->entries.items[i];
        sums[i + 1] = sums[i];
        for (const tr_saved *w = e->writes; w < e->writes + e->write_count; w++)
            if (w->is_undone) sums[i + 1] += tr_bytes_in(w->array, &w->box);
    }
    return sums;
}

static int64_t bytes_of_list(const tr_saved_list *list) {
    int64_t bytes = 0;
    for (int i = 0; i < list->count; i++)
        bytes += tr_bytes_in(list->items[i].array, &list->items[i].box);
    return bytes;
}

static int64_t largest_step(const tr_tape *t, const int64_t *sums) {
    int64_t largest = 0;
    for (int i = t->checkpoint_start; i < t->entries.count; i++)
        largest = TR_MAX(largest, sums[i + 1] - sums[i]);
    return largest;
}

/* A limit that cannot be kept is raised to one under which the work is not quadratic. */
static void settle_limit(tr_tape *t, int64_t step, int64_t state) {
    if (t->held + step <= t->limit) return;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 3,
                         "the tape needs at least %lld bytes, and exceeds its memory_limit of %lld",
                         (long long)t->held + step, (long long)t->limit) < 0)
        tr_bail(&t->cx);
    t->limit = t->held + step;
    for (int left = t->entries.count; left > 1; left /= 2) t->limit += state;
}

/* The share of a stretch that comes before the next checkpoint. With `spare` of them, and `repeats`
 * runs of each entry, (spare + repeats choose repeats) steps can be reversed (Griewank, 1992). */
static double share_to_skip(double steps, double spare) {
    int repeats = 1;
    double reach = spare + 1;
    while (reach < steps) {
        repeats++;
        reach *= (spare + repeats) / repeats;
    }
    return repeats / (spare + repeats);
}

/* The first entry from which at most so many bytes are saved up to `stop`; one at the least. */
static int start_of_last(const int64_t *sums, int start, int stop, int64_t bytes) {
    int first = stop - 1;
    while (first > start && sums[stop] - sums[first - 1] <= bytes) first--;
    return first;
}

static void restore_checkpoint(tr_tape *t, const tr_saved_list *saved) {
    for (int i = saved->count - 1; i >= 0; i--) restore_primal(t, &saved->items[i]);
}

static void take_checkpoint(tr_tape *t, tr_saved_list *saved) {
    for (int i = 0; i < t->checkpoint->count; i++) {
        const tr_saved *first = &t->checkpoint->items[i];
        TR_PUSH(&t->cx, *saved, (tr_saved){first->array, first->box});
        tr_save(t, &saved->items[i], NULL);
    }
}

static void drop_checkpoint(tr_tape *t, tr_saved_list *saved) {
    while (saved->count) tr_return_piece(t, &saved->items[--saved->count].piece);
}

static void reverse_thinned(tr_tape *t) {
    const int64_t *sums = sum_saved_bytes(t);
    int64_t step = largest_step(t, sums), state = TR_MAX(bytes_of_list(t->checkpoint), 1);
    settle_limit(t, step, state);
    TR_LIST(checkpoint) stack = {0};
    TR_PUSH(&t->cx, stack, (checkpoint){t->checkpoint, t->checkpoint_start});
    for (int depth = 0, stop = t->entries.count; depth >= 0;) {
        int start = stack.items[depth].start;
        int64_t room = t->limit - t->held, total = sums[stop] - sums[start];
        int64_t spare = (room - step) / state;
        int split = start_of_last(sums, start, stop, room);
        bool splits = split > start && spare > 0;
        if (splits) {
            double share = share_to_skip((double)total / (double)state, (double)spare);
            int middle =
                start_of_last(sums, start + 1, stop, (int64_t)((1 - share) * (double)total));
            splits = middle < split; /* Or all that follows it fits without a checkpoint. */
            split = TR_MIN(split, middle);
        }
        restore_checkpoint(t, stack.items[depth].saved);
        for (int i = start; i < split; i++) repeat(t, &t->entries.items[i], false);
        if (splits) {
            if (++depth == stack.count) TR_PUSH(&t->cx, stack, (checkpoint){tr_new_saved_list(t)});
            stack.items[depth].start = split;
            take_checkpoint(t, stack.items[depth].saved);
            continue;
        }
        for (int i = split; i < stop; i++) repeat(t, &t->entries.items[i], true);
        run_adjoints(t, split, stop);
        stop = split;
        if (stop == start) drop_checkpoint(t, stack.items[depth--].saved);
    }
}

/* ---- The whole tape ---- */

static void refuse_needed_gradients(tr_tape *t) {
    TR_EACH_TAPED(array, t) {
        bool is_needed = array->was_needed || (t->is_thinned && array->was_read_since_checkpoint);
        if (!is_needed || !tr_is_gradient(array)) continue;
        PyErr_SetString(PyExc_RuntimeError,
                        "a kernel under the Tape used the values in a gradient, which the Tape is "
                        "about to change; copy them to a plain array before the Tape begins");
        tr_bail(&t->cx);
    }
}

/* A repeated call would find more cells active than it did the first time. */
static void refuse_repeats_on_trees(tr_tape *t) {
    TR_EACH_TAPED(array, t) {
        if (!t->is_thinned || !array->sparse) continue;
        PyErr_SetString(PyExc_MemoryError, "the Tape has reached its memory_limit, and cannot "
                                           "repeat calls that use sparse fields; raise the limit");
        tr_bail(&t->cx);
    }
}

void tr_reverse_tape(tr_tape *t) {
    refuse_repeats_on_trees(t);
    refuse_needed_gradients(t);
    for (int i = 0; i < t->finals.count; i++) tr_save(t, &t->finals.items[i], NULL);
    if (t->is_thinned) reverse_thinned(t);
    run_adjoints(t, 0, t->is_thinned ? t->checkpoint_start : t->entries.count);
}

void tr_restore_finals(tr_tape *t) {
    for (int i = 0; i < t->finals.count && t->finals.items[i].piece.owner; i++)
        restore_primal(t, &t->finals.items[i]);
}
