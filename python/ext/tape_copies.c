/* Saved elements of arrays, on the host or on a device. */
#include "tape.h"

#include <stdlib.h>

/* Fresh pages cost several times more than copying into them, and a device's memory costs more
 * still. So pieces are kept for the next tape, except small ones, which malloc serves well. */
enum { SMALL_BYTES = 4096, SPARE_PIECES = 4096, SPARE_BYTES = 128 << 20 };

static tr_tape_piece spare[SPARE_PIECES];
static int spare_count;
static int64_t spare_bytes;

static tr_tape_piece take_spare(int index) {
    tr_tape_piece piece = spare[index];
    spare[index] = spare[--spare_count];
    spare_bytes -= piece.bytes;
    return piece;
}

static bool is_small(int64_t bytes, bool on_device) { return bytes < SMALL_BYTES && !on_device; }

static tr_tape_piece new_piece(tr_tape *t, int64_t bytes, bool on_device) {
    PyObject *owner = on_device ? tr_call_helper("device_memory", "(L)", (long long)bytes)
                                : PyBytes_FromStringAndSize(NULL, bytes);
    if (!owner) tr_bail(&t->cx);
    char *data =
        on_device ? PyLong_AsVoidPtr(PyTuple_GET_ITEM(owner, 1)) : PyBytes_AS_STRING(owner);
    return (tr_tape_piece){owner, data, bytes, on_device};
}

tr_tape_piece tr_take_piece(tr_tape *t, int64_t bytes, bool on_device) {
    t->held += bytes;
    t->most_held = TR_MAX(t->most_held, t->held);
    if (is_small(bytes, on_device)) return new_piece(t, bytes, on_device);
    for (int i = spare_count - 1; i >= 0; i--)
        if (spare[i].bytes == bytes && spare[i].on_device == on_device) return take_spare(i);
    /* Spare pieces give way, so that they never add to the most that a tape holds. */
    for (int64_t goal = spare_bytes - bytes; spare_count && spare_bytes > goal;)
        Py_DECREF(take_spare(0).owner);
    return new_piece(t, bytes, on_device);
}

void tr_return_piece(tr_tape *t, tr_tape_piece *piece) {
    tr_tape_piece gone = *piece;
    *piece = (tr_tape_piece){0};
    t->held -= gone.bytes;
    if (!gone.owner || is_small(gone.bytes, gone.on_device) || spare_count == SPARE_PIECES ||
        spare_bytes + gone.bytes > SPARE_BYTES) {
        Py_XDECREF(gone.owner);
        return;
    }
    spare[spare_count++] = gone;
    spare_bytes += gone.bytes;
}

static int element_bytes(const tr_taped_array *array) { return tr_types[array->arg.type].bytes; }

int64_t tr_bytes_in(const tr_taped_array *array, const tr_box *box) {
    return array->sparse ? 0 : tr_box_size(box) * element_bytes(array);
}

tr_elements tr_live_elements(const tr_taped_array *array, const tr_box *box) {
    tr_elements e = {array->arg.data};
    for (int i = 0; i < box->rank; i++) {
        e.strides[i] = array->arg.strides[i];
        e.first += box->start[i] * e.strides[i];
    }
    return e;
}

/* The axes keep their order in memory, so that a copy moves long runs. */
tr_elements tr_packed_elements(const tr_taped_array *array, char *data, const tr_box *whole,
                               const tr_box *part) {
    const int64_t *own = array->arg.strides;
    tr_elements e = {data};
    for (int i = 0; i < whole->rank; i++) {
        e.strides[i] = element_bytes(array);
        for (int k = 0; k < whole->rank; k++)
            if (llabs(own[k]) < llabs(own[i]) || (llabs(own[k]) == llabs(own[i]) && k > i))
                e.strides[i] *= whole->stop[k] - whole->start[k];
        e.first += (part->start[i] - whole->start[i]) * e.strides[i];
    }
    return e;
}

static PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (number)
            PyTuple_SET_ITEM(tuple, i, number);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* A kernel does the work there. */
static bool ask_device(tr_tape *t, const char *helper, const tr_taped_array *array,
                       const tr_box *box, const tr_elements *a, const tr_elements *b) {
    int64_t shape[TR_MAX_RANK];
    for (int i = 0; i < box->rank; i++) shape[i] = box->stop[i] - box->start[i];
    PyObject *answer =
        tr_call_helper(helper, "(iN(NN)(NN))", element_bytes(array), tuple_of(shape, box->rank),
                       PyLong_FromVoidPtr(a->first), tuple_of(a->strides, box->rank),
                       PyLong_FromVoidPtr(b->first), tuple_of(b->strides, box->rank));
    if (!answer) tr_bail(&t->cx);
    Py_DECREF(answer);
    return answer == Py_True;
}

void tr_copy_box(tr_tape *t, const tr_taped_array *array, const tr_box *box, tr_elements to,
                 tr_elements from) {
    if (array->arg.on_device)
        ask_device(t, "copy_on_device", array, box, &to, &from);
    else
        tr_copy_elements(box, element_bytes(array), &to, &from, tr_python.options.threads);
}

bool tr_box_differs(tr_tape *t, const tr_taped_array *array, const tr_box *box, tr_elements a,
                    tr_elements b) {
    return array->arg.on_device ? ask_device(t, "differ_on_device", array, box, &a, &b)
                                : tr_elements_differ(box, element_bytes(array), &a, &b);
}

/* Whether each element equals the next along each axis, as after a fill. */
static bool is_uniform(const tr_taped_array *array, tr_box box, const tr_elements *e) {
    for (int i = 0; i < box.rank; i++) {
        if (box.stop[i] - box.start[i] == 1) continue;
        tr_elements next = *e;
        next.first += e->strides[i];
        box.stop[i]--;
        if (tr_elements_differ(&box, element_bytes(array), e, &next)) return false;
        box.stop[i] = box.start[i] + 1;
    }
    return true;
}

static tr_elements saved_elements(const tr_saved *s) {
    return s->is_uniform ? (tr_elements){s->piece.data}
                         : tr_packed_elements(s->array, s->piece.data, &s->box, &s->box);
}

static PyObject *ask_sparse_field(tr_tape *t, const char *method, const tr_saved *s,
                                  PyObject *saved) {
    PyObject *answer = PyObject_CallMethod(s->array->sparse, method, saved ? "NNO" : "NN",
                                           tuple_of(s->box.start, s->box.rank),
                                           tuple_of(s->box.stop, s->box.rank), saved);
    if (!answer) tr_bail(&t->cx);
    return answer;
}

void tr_save(tr_tape *t, tr_saved *s, const tr_elements *from) {
    const tr_taped_array *array = s->array;
    if (array->sparse) {
        s->piece = (tr_tape_piece){ask_sparse_field(t, "save", s, NULL)};
        return;
    }
    tr_elements source = from ? *from : tr_live_elements(array, &s->box);
    s->is_uniform = !array->arg.on_device && is_uniform(array, s->box, &source);
    tr_box box = s->is_uniform ? (tr_box){0} : s->box;
    s->piece = tr_take_piece(t, tr_bytes_in(array, &box), array->arg.on_device);
    tr_copy_box(t, array, &box, saved_elements(s), source);
}

void tr_restore(tr_tape *t, const tr_saved *s) {
    if (s->array->sparse)
        Py_DECREF(ask_sparse_field(t, "restore", s, s->piece.owner));
    else
        tr_copy_box(t, s->array, &s->box, tr_live_elements(s->array, &s->box), saved_elements(s));
}
