/* Puts a call of a kernel on a tape: finds its gradients, its adjoint, and what each touches. */
#include "tape.h"

typedef struct {
    tr_tape *tape;
    tr_launch_object *launch, *adjoint;
    tr_taped_array **arrays; /* These are by place. */
    PyObject **gradients;
    tr_footprint *touched, *needed;
    tr_array_use *uses;
    int use_count;
} call;

static bool is_empty(const tr_arg *arg) {
    for (int i = 0; i < arg->rank; i++)
        if (!arg->shape[i]) return true;
    return false;
}

static PyObject *gradient_of(tr_tape *t, tr_taped_array *array, PyObject *source, PyObject *find) {
    if (array->source == source) return array->gradient;
    PyObject *view = tr_keep_on_tape(t, PyObject_CallOneArg(find, source));
    if (view != Py_None) tr_taped_array_for(t, view, &((tr_view *)view)->arg)->is_gradient = true;
    array->source = tr_keep_on_tape(t, Py_NewRef(source));
    array->gradient = view == Py_None ? NULL : view;
    return array->gradient;
}

/* A tuple of places. */
static PyObject *constants_of(tr_tape *t, tr_launch_object *launch) {
    if (!t->constants) t->constants = tr_keep_on_tape(t, PyDict_New());
    PyObject *places = PyDict_GetItem(t->constants, (PyObject *)launch->owner);
    if (places) return places;
    places = tr_keep_on_tape(t, tr_call_helper("constant_places", "(O)", launch));
    if (PyDict_SetItem(t->constants, (PyObject *)launch->owner, places) < 0) tr_bail(&t->cx);
    return places;
}

static void find_arrays(call *c, PyObject *find) {
    const tr_launch_object *launch = c->launch;
    for (int i = 0; i < Py_SIZE(launch); i++) {
        c->arrays[i] = NULL;
        c->gradients[i] = NULL;
        if (!launch->instance->places[i].buffer || is_empty(&launch->args[i])) continue;
        PyObject *argument = PyTuple_GET_ITEM(launch->arguments, i);
        c->arrays[i] = tr_taped_array_for(c->tape, argument, &launch->args[i]);
        c->gradients[i] =
            gradient_of(c->tape, c->arrays[i], PyTuple_GET_ITEM(launch->sources, i), find);
    }
}

static void find_adjoint(call *c) {
    PyObject *constants = constants_of(c->tape, c->launch);
    for (int i = 0; i < PyTuple_GET_SIZE(constants); i++)
        c->gradients[PyLong_AsLong(PyTuple_GET_ITEM(constants, i))] = NULL;
    bool has_effect = false;
    for (int i = 0; i < Py_SIZE(c->launch); i++)
        has_effect |= c->gradients[i] && c->touched[i].writes;
    if (!has_effect) return;
    c->adjoint = tr_derive_launch(c->launch, c->gradients, TR_REVERSE, TR_EITHER_STATE, false);
    tr_keep_on_tape(c->tape, (PyObject *)c->adjoint);
    if (!tr_find_footprints(c->adjoint, c->needed)) tr_bail(&c->tape->cx);
}

static void list_uses(call *c) {
    for (int i = 0; i < Py_SIZE(c->launch); i++) {
        const tr_footprint *own = &c->touched[i];
        bool is_needed = c->adjoint && c->needed[i].reads;
        if (!c->arrays[i] || !(own->reads || own->writes || is_needed)) continue;
        c->uses[c->use_count++] = (tr_array_use){
            c->arrays[i],
            own->reads ? &own->read : NULL,
            own->writes ? &own->written : NULL,
            own->updates,
            is_needed ? &c->needed[i].read : NULL,
            is_needed && tr_wants_before(c->adjoint->derivative, &c->adjoint->primal->places[i])};
    }
}

/* The lists of one call serve for the next. An adjoint has at most twice the places. */
static void lay_out_lists(call *c) {
    tr_tape *t = c->tape;
    int places = (int)Py_SIZE(c->launch);
    if (places > t->lists.room) {
        t->lists.room = 2 * places;
        t->lists.footprints = TR_NEW(&t->cx, tr_footprint, 3 * t->lists.room);
        t->lists.arrays = TR_NEW(&t->cx, tr_taped_array *, t->lists.room);
        t->lists.gradients = TR_NEW(&t->cx, PyObject *, t->lists.room);
        t->lists.uses = TR_NEW(&t->cx, tr_array_use, t->lists.room);
    }
    c->touched = t->lists.footprints;
    c->needed = c->touched + places;
    c->arrays = t->lists.arrays;
    c->gradients = t->lists.gradients;
    c->uses = t->lists.uses;
}

PyObject *tr_record_call(tr_tape *t, tr_launch_object *launch, tr_treatment treatment,
                         PyObject *find) {
    call c = {t, launch};
    lay_out_lists(&c);
    if (!tr_find_footprints(launch, c.touched)) tr_bail(&t->cx);
    find_arrays(&c, find);
    if (treatment == TR_DIFFERENTIATED) find_adjoint(&c);
    list_uses(&c);
    t->has_half_an_entry = true;
    tr_begin_entry(t, c.uses, c.use_count, treatment == TR_REPLACED);
    if (t->checkpoint) tr_keep_on_tape(t, Py_NewRef(launch));
    PyObject *result = tr_run_launch(launch, false);
    if (result != Py_None) tr_keep_on_tape(t, Py_XNewRef(result));
    Py_DECREF(result);
    tr_end_entry(t, c.uses, c.use_count, treatment == TR_REPLACED, launch, (PyObject *)c.adjoint);
    t->has_half_an_entry = false;
    return result;
}
