/* The derivatives of a Launch, and what a tape must know to keep what they need. */
#include "launch.h"

#include "runtime/local.h"

/* ---- Derivatives ---- */

/* `read` is a copy of the launch, in which each partner has taken the place of its argument. */
static tr_launch_object *with_partners(tr_launch_object *self, const tr_launch_object *read,
                                       const tr_pairing *pairing) {
    tr_error error;
    const tr_derivative *derivative =
        tr_find_derivative(self->instance, self->args, pairing, &error);
    if (!derivative) return (tr_launch_object *)tr_raise(&error);
    tr_launch_object *made = tr_copy_launch(self, derivative->instance);
    if (!made) return NULL;
    made->derivative = derivative;
    made->primal = self->instance;
    made->has_adjoint |= pairing->mode == TR_REVERSE;
    for (Py_ssize_t i = 0, next = Py_SIZE(self); i < Py_SIZE(self); i++) {
        if (!pairing->partners[i]) continue;
        made->args[next] = read->args[i];
        PyTuple_SET_ITEM(made->sources, next, Py_NewRef(PyTuple_GET_ITEM(read->sources, i)));
        PyTuple_SET_ITEM(made->arguments, next++, Py_NewRef(PyTuple_GET_ITEM(read->arguments, i)));
    }
    return made;
}

tr_launch_object *tr_derive_launch(tr_launch_object *self, PyObject *const *partners, tr_mode mode,
                                   tr_state state, bool is_general) {
    TR_LOCAL(const tr_arg *, arrays, (int)Py_SIZE(self));
    if (!arrays) return (tr_launch_object *)PyErr_NoMemory();
    tr_launch_object *read = tr_copy_launch(self, self->instance), *made = NULL;
    for (int i = 0; read && i < Py_SIZE(self); i++) {
        arrays[i] = partners[i] ? &read->args[i] : NULL;
        if (partners[i] && !tr_set_launch_array(read, i, partners[i])) Py_CLEAR(read);
    }
    if (read && tr_refresh_launch(self))
        made = with_partners(
            self, read, &(tr_pairing){mode, state, is_general, arrays, state == TR_STATE_AFTER});
    Py_XDECREF(read);
    return made;
}

static PyObject *derive(PyObject *self, PyObject *pairs, tr_mode mode, tr_state state,
                        bool is_general) {
    TR_LOCAL(PyObject *, partners, (int)Py_SIZE(self));
    if (!partners) return PyErr_NoMemory();
    for (int i = 0; i < Py_SIZE(self); i++) partners[i] = NULL;
    PyObject *key, *partner;
    for (Py_ssize_t at = 0; PyDict_Next(pairs, &at, &key, &partner);) {
        long place = PyLong_AsLong(key);
        if (place < 0 || place >= Py_SIZE(self))
            return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_IndexError, "no place %ld", place);
        partners[place] = partner;
    }
    return (PyObject *)tr_derive_launch((tr_launch_object *)self, partners, mode, state,
                                        is_general);
}

PyObject *tr_forward_of_launch(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *pairs;
    int is_traced = false;
    return PyArg_ParseTupleAndKeywords(args, keywords, "O!|p", (char *[]){"", "traced", NULL},
                                       &PyDict_Type, &pairs, &is_traced)
               ? derive(self, pairs, TR_FORWARD, TR_EITHER_STATE, is_traced)
               : NULL;
}

PyObject *tr_reverse_of_launch(PyObject *self, PyObject *args, PyObject *keywords) {
    static const char *const states[] = {
        [TR_EITHER_STATE] = "either", [TR_STATE_BEFORE] = "before", [TR_STATE_AFTER] = "after"};
    PyObject *pairs;
    const char *name = states[TR_EITHER_STATE];
    int is_traced = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!|sp",
                                     (char *[]){"", "state", "traced", NULL}, &PyDict_Type, &pairs,
                                     &name, &is_traced))
        return NULL;
    for (int state = 0; state < TR_COUNT(states); state++)
        if (strcmp(name, states[state]) == 0)
            return derive(self, pairs, TR_REVERSE, (tr_state)state, is_traced);
    return PyErr_Format(PyExc_ValueError, "there is no state '%s'", name);
}

PyObject *tr_places_wanted_before(PyObject *object, void *unused) {
    const tr_launch_object *self = (tr_launch_object *)object;
    PyObject *places = PyFrozenSet_New(NULL);
    for (int i = 0; places && self->derivative && i < self->primal->arg_count; i++) {
        if (!tr_wants_before(self->derivative, &self->primal->places[i])) continue;
        PyObject *place = PyLong_FromLong(i);
        if (!place || PySet_Add(places, place) < 0) Py_CLEAR(places);
        Py_XDECREF(place);
    }
    return places;
}

/* ---- Regions ---- */

bool tr_find_footprints(tr_launch_object *self, tr_footprint *by_place) {
    tr_instance *instance = self->instance;
    tr_error error;
    const tr_regions *regions = tr_regions_of(instance, &error);
    if (!regions) return tr_raise(&error) != NULL;
    TR_LOCAL(tr_bits, slots, instance->ir->slot_count);
    TR_LOCAL(tr_interval, intervals, regions->proof.op_count);
    if (!slots || !intervals) return PyErr_NoMemory() != NULL;
    if (!tr_refresh_launch(self)) return false;
    if (tr_fill_slots(instance, self->args, slots, &error)) return tr_raise(&error) != NULL;
    tr_prove(&regions->proof, slots, intervals, NULL);
    for (int i = 0; i < Py_SIZE(self); i++) {
        const tr_buffer *buffer = instance->places[i].buffer;
        const tr_array_regions *array = buffer ? &regions->arrays[buffer->index] : NULL;
        tr_footprint *f = &by_place[i];
        tr_arg whole = self->args[i];
        int64_t shape[TR_MAX_RANK];
        for (int k = 0; buffer && buffer->placement && k < buffer->rank; k++) {
            shape[k] = (int64_t)buffer->extents[k]->bits; /* Not that of the first block. */
            whole.shape = shape;
        }
        f->reads = array && tr_box_of(&array->read, intervals, &whole, &f->read);
        f->writes = array && tr_box_of(&array->written, intervals, &whole, &f->written);
        f->updates = f->writes && array->is_updated;
    }
    return true;
}

static bool add_box(PyObject *boxes, int place, const tr_box *box, int rank) {
    PyObject *axes = PyTuple_New(rank);
    for (int axis = 0; axes && axis < rank; axis++) {
        PyObject *limits = Py_BuildValue("ll", box->start[axis], box->stop[axis]);
        if (limits)
            PyTuple_SET_ITEM(axes, axis, limits);
        else
            Py_CLEAR(axes);
    }
    PyObject *key = axes ? PyLong_FromLong(place) : NULL;
    bool added = key && PyDict_SetItem(boxes, key, axes) == 0;
    Py_XDECREF(key);
    Py_XDECREF(axes);
    return added;
}

PyObject *tr_boxes_of_launch(PyObject *object, void *of_writes) {
    tr_launch_object *self = (tr_launch_object *)object;
    TR_LOCAL(tr_footprint, all, (int)Py_SIZE(self));
    if (!all) return PyErr_NoMemory();
    PyObject *boxes = tr_find_footprints(self, all) ? PyDict_New() : NULL;
    for (int i = 0; boxes && i < Py_SIZE(self); i++)
        if ((of_writes ? all[i].writes : all[i].reads) &&
            !add_box(boxes, i, of_writes ? &all[i].written : &all[i].read, self->args[i].rank))
            Py_CLEAR(boxes);
    return boxes;
}
