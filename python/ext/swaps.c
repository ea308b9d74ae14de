/* Keeps `x[0], x[1] = x[1], x[0]` a swap, although both values are live views.
 *
 * The first assignment changes what the second value shows. So a run of assignments from element to
 * element remembers what it overwrites, and hands that on when the value goes back into an array that
 * the run has taken from. A view that the program has kept must show the present value, so it gets the
 * old one only to fill a place that was taken from, as in `a = x[0]; x[0] = x[1]; x[1] = a`.
 * Any subscript that gives a view, and any other assignment, ends the run.
 *
 * Each thread's run is a dict, in which a place is (id(array), index):
 *     id(array): None       The run has taken from this array.
 *     place: None           Its value is safe in another place.
 *     place: (old, new)     It was overwritten. */
#include "values.h"

enum { LONGEST_RUN = 1024 }; /* In entries. */

static _Thread_local bool is_running;

/* Borrowed; NULL for an error. */
static PyObject *this_threads_run(void) {
    PyObject *all = PyThreadState_GetDict(), *key = (PyObject *)&tr_indexed_type;
    if (!all) return PyErr_NoMemory();
    PyObject *run = PyDict_GetItem(all, key);
    if (run) return run;
    PyObject *empty = PyDict_New();
    run = empty ? PyDict_SetDefault(all, key, empty) : NULL;
    Py_XDECREF(empty);
    return run;
}

void tr_end_swapping(void) {
    if (!is_running) return;
    is_running = false;
    PyObject *run = this_threads_run();
    if (run)
        PyDict_Clear(run);
    else
        PyErr_Clear(); /* With no dict, there is nothing to forget. */
}

static PyObject *home_of(PyObject *value) {
    if (tr_is_matrix(value)) return ((tr_matrix *)value)->home;
    return tr_is_struct(value) ? ((tr_struct *)value)->home : NULL;
}

static PyObject *place_of(PyObject *view) {
    PyObject *home = home_of(view), *id = PyLong_FromVoidPtr(PyTuple_GET_ITEM(home, 0));
    PyObject *place = id ? PyTuple_Pack(2, id, PyTuple_GET_ITEM(home, 1)) : NULL;
    Py_XDECREF(id);
    return place;
}

/* What a number or a live view shows now. */
static PyObject *snapshot(PyObject *value) {
    PyObject *home = home_of(value);
    if (!home) return Py_NewRef(value);
    if (tr_is_matrix(value)) {
        if (!tr_refresh_matrix((tr_matrix *)value)) return NULL;
        tr_region held = tr_region_of_array(((tr_matrix *)value)->held);
        tr_matrix *made = tr_new_matrix(held.shape, held.type);
        if (made) memcpy(PyArray_DATA(made->held), held.data, (size_t)PyArray_NBYTES(made->held));
        return (PyObject *)made;
    }
    PyObject *fields = tr_own_attribute(PyTuple_GET_ITEM(home, 0), tr_attribute._fields);
    PyObject *members = PyDict_New(), *name, *field;
    for (Py_ssize_t at = 0; members && PyDict_Next(fields, &at, &name, &field);) {
        PyObject *live = tr_get_element(field, PyTuple_GET_ITEM(home, 1));
        PyObject *member = live ? snapshot(live) : NULL;
        if (!member || PyDict_SetItem(members, name, member) < 0) Py_CLEAR(members);
        Py_XDECREF(live);
        Py_XDECREF(member);
    }
    PyObject *made = members ? tr_new_struct(((tr_struct *)value)->type, members, NULL) : NULL;
    Py_XDECREF(members);
    return made;
}

/* For two snapshots of one place. Unlike `==`, it holds for NaNs. */
static bool have_same_bits(PyObject *a, PyObject *b) {
    if (!b || !Py_IS_TYPE(a, Py_TYPE(b))) return false;
    if (tr_is_matrix(a)) {
        PyArrayObject *x = ((tr_matrix *)a)->held, *y = ((tr_matrix *)b)->held;
        return PyArray_NBYTES(x) == PyArray_NBYTES(y) &&
               memcmp(PyArray_DATA(x), PyArray_DATA(y), (size_t)PyArray_NBYTES(x)) == 0;
    }
    if (!tr_is_struct(a)) return tr_compare_captured(a, b) == TR_UNCHANGED;
    PyObject *name, *member;
    for (Py_ssize_t at = 0; PyDict_Next(((tr_struct *)a)->members, &at, &name, &member);)
        if (!have_same_bits(member, PyDict_GetItem(((tr_struct *)b)->members, name))) return false;
    return true;
}

/* Whether only the statement that is being run refers to it. */
static bool is_temporary(PyObject *view) {
#if PY_VERSION_HEX >= 0x030E0000 /* From here on, the stack may borrow a variable's reference. */
    return PyUnstable_Object_IsUniqueReferencedTemporary(view);
#else
    return Py_REFCNT(view) == 1;
#endif
}

static bool completes_swap(PyObject *run, PyObject *view, PyObject *target) {
    return PyDict_GetItem(run, is_temporary(view) ? PyTuple_GET_ITEM(target, 0) : target) ==
           Py_None;
}

/* The value to store at `target` for a view at `source`. */
static PyObject *take(PyObject *run, PyObject *view, PyObject *source, PyObject *target) {
    PyObject *value = snapshot(view), *entry = value ? PyDict_GetItem(run, source) : NULL;
    /* If the replacement is gone, a kernel has run since, and this is no swap. */
    bool is_swap = entry && entry != Py_None && completes_swap(run, view, target) &&
                   have_same_bits(PyTuple_GET_ITEM(entry, 1), value);
    if (is_swap) Py_SETREF(value, Py_NewRef(PyTuple_GET_ITEM(entry, 0)));
    if (value &&
        ((is_swap ? PyDict_DelItem(run, source) : PyDict_SetItem(run, source, Py_None)) < 0 ||
         PyDict_SetItem(run, PyTuple_GET_ITEM(source, 0), Py_None) < 0))
        Py_CLEAR(value);
    return value;
}

/* Stores the value at `key`, which `view` shows and whose place is `target`. */
static int put(PyObject *run, PyObject *view, PyObject *key, PyObject *target, PyObject *value) {
    PyObject *array = PyTuple_GET_ITEM(home_of(view), 0);
    if (PyDict_GetItem(run, target) == Py_None)
        return PyDict_DelItem(run, target) < 0 ? -1 : tr_store_element(array, key, value);
    PyObject *old = snapshot(view);
    PyObject *new = old &&tr_store_element(array, key, value) == 0 ? snapshot(view) : NULL;
    PyObject *entry = new ? PyTuple_Pack(2, old, new) : NULL;
    int status = entry ? PyDict_SetItem(run, target, entry) : -1;
    Py_XDECREF(old);
    Py_XDECREF(new);
    Py_XDECREF(entry);
    return status;
}

static int move(PyObject *run, PyObject *from, PyObject *to, PyObject *key) {
    is_running = true;
    PyObject *source = place_of(from), *target = source ? place_of(to) : NULL;
    PyObject *value = target ? take(run, from, source, target) : NULL;
    int status = value ? put(run, to, key, target, value) : -1;
    Py_XDECREF(source);
    Py_XDECREF(target);
    Py_XDECREF(value);
    return status;
}

int tr_store_swapping(PyObject *array, PyObject *key, PyObject *value) {
    PyObject *run = home_of(value) ? this_threads_run() : NULL;
    PyObject *to = run ? tr_get_element(array, key) : NULL;
    if (home_of(value) && !to) return -1;
    bool goes_on = to && home_of(to) && PyDict_GET_SIZE(run) < LONGEST_RUN;
    if (!goes_on) tr_end_swapping();
    int status = goes_on ? move(run, value, to, key) : tr_store_element(array, key, value);
    Py_XDECREF(to);
    return status;
}
