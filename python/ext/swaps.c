/* Keeps `x[0], x[1] = x[1], x[0]` a swap, although both values are live views.
 *
 * The first assignment changes what the second value shows. So a run of assignments from element to
 * element remembers what it overwrites, and hands that on when the value goes back into an array that
 * the run has taken from. A view that the program has kept must show the present value, so it gets the
 * old one only to fill a place that was taken from, as in `a = x[0]; x[0] = x[1]; x[1] = a`.
 * Any other assignment ends the run. So does a subscript that gives a view, unless that is of a struct
 * which the run has not changed, and so may be on the way to a target such as `s[1].v`.
 *
 * Each thread's run is a dict, in which a place is (id(array), index):
 *     id(array): None       The run has taken from this array.
 *     ~id(array): None      The run has changed this array.
 *     place: None           Its value is safe in another place.
 *     place: (old, new)     It was overwritten. */
#include "values.h"

enum { LONGEST_RUN = 1024 }; /* In entries. */

/* Most runs have one move. So the first is only noted here, and entered in the dict if another comes. */
typedef struct {
    const void *from, *to;
    tr_components from_index, to_index, old, new;
    int type;
} first_move;

static _Thread_local first_move first;
static _Thread_local enum { NO_RUN, ONE_MOVE, IN_DICT } progress;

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

static void end_run(void) {
    bool has_entries = progress == IN_DICT;
    progress = NO_RUN;
    if (!has_entries) return;
    PyObject *run = this_threads_run();
    if (run)
        PyDict_Clear(run);
    else
        PyErr_Clear(); /* With no dict, there is nothing to forget. */
}

static PyObject *mark_of_change(const void *array) { return PyLong_FromSsize_t(~(intptr_t)array); }

static bool has_changed(const PyObject *array) {
    if (progress != IN_DICT) return false;
    PyObject *run = this_threads_run(), *mark = run ? mark_of_change(array) : NULL;
    bool found = !mark || PyDict_GetItem(run, mark);
    Py_XDECREF(mark);
    PyErr_Clear();
    return found;
}

void tr_note_view(PyObject *array, PyObject *view) {
    if (progress != NO_RUN && (!tr_is_struct(view) || has_changed(array))) end_run();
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

static int note_taking(PyObject *run, PyObject *source, bool is_swap) {
    if ((is_swap ? PyDict_DelItem(run, source) : PyDict_SetItem(run, source, Py_None)) < 0)
        return -1;
    return PyDict_SetItem(run, PyTuple_GET_ITEM(source, 0), Py_None);
}

/* Takes over `old` and `new`, either of which may be NULL. */
static int note_overwriting(PyObject *run, PyObject *target, PyObject *old, PyObject *new) {
    PyObject *entry = old && new ? PyTuple_Pack(2, old, new) : NULL;
    PyObject *mark = entry ? mark_of_change(PyLong_AsVoidPtr(PyTuple_GET_ITEM(target, 0))) : NULL;
    int status =
        mark && PyDict_SetItem(run, mark, Py_None) == 0 ? PyDict_SetItem(run, target, entry) : -1;
    Py_XDECREF(old);
    Py_XDECREF(new);
    Py_XDECREF(entry);
    Py_XDECREF(mark);
    return status;
}

/* The value to store at `target` for a view at `source`. */
static PyObject *take(PyObject *run, PyObject *view, PyObject *source, PyObject *target) {
    PyObject *value = snapshot(view), *entry = value ? PyDict_GetItem(run, source) : NULL;
    /* If the replacement is gone, a kernel has run since, and this is no swap. */
    bool is_swap = entry && entry != Py_None && completes_swap(run, view, target) &&
                   have_same_bits(PyTuple_GET_ITEM(entry, 1), value);
    if (is_swap) Py_SETREF(value, Py_NewRef(PyTuple_GET_ITEM(entry, 0)));
    if (value && note_taking(run, source, is_swap) < 0) Py_CLEAR(value);
    return value;
}

/* Stores the value at `key`, which `view` shows and whose place is `target`. */
static int put(PyObject *run, PyObject *view, PyObject *key, PyObject *target, PyObject *value) {
    PyObject *array = PyTuple_GET_ITEM(home_of(view), 0);
    if (PyDict_GetItem(run, target) == Py_None)
        return PyDict_DelItem(run, target) < 0 ? -1 : tr_store_element(array, key, value);
    PyObject *old = snapshot(view);
    PyObject *new = old &&tr_store_element(array, key, value) == 0 ? snapshot(view) : NULL;
    return note_overwriting(run, target, old, new);
}

static int move(PyObject *run, PyObject *from, PyObject *to, PyObject *key) {
    progress = IN_DICT;
    PyObject *source = place_of(from), *target = source ? place_of(to) : NULL;
    PyObject *value = target ? take(run, from, source, target) : NULL;
    int status = value ? put(run, to, key, target, value) : -1;
    Py_XDECREF(source);
    Py_XDECREF(target);
    Py_XDECREF(value);
    return status;
}

/* Returns false, with nothing changed, if it declines. */
static bool make_first_move(PyObject *from, PyObject *array, PyObject *key) {
    first_move *m = &first;
    tr_region source, target;
    PyObject *home = tr_is_matrix(from) ? home_of(from) : NULL;
    if (!home || !tr_region_of_home(home, &source) ||
        !tr_find_element(array, key, &m->to_index, &target) || source.data == target.data ||
        target.type == NPY_FLOAT16 || /* tr_scatter declines its infinities. */
        !tr_gather_region(&target, &m->old) || !tr_gather_region(&source, &m->new) ||
        !tr_scatter(&m->new, &target))
        return false;
    tr_read_index(PyTuple_GET_ITEM(home, 1), &m->from_index);
    m->from = PyTuple_GET_ITEM(home, 0);
    m->to = array;
    m->type = target.type;
    progress = ONE_MOVE;
    return true;
}

static PyObject *place_at(const void *array, const tr_components *index) {
    PyObject *id = PyLong_FromVoidPtr((void *)array), *place = id ? tr_new_home(id, index) : NULL;
    Py_XDECREF(id);
    return place;
}

static PyObject *as_snapshot(const tr_components *value, int type) {
    tr_matrix *made = tr_new_matrix(value->shape, type);
    if (!made) return NULL;
    tr_region held = tr_region_of_array(made->held);
    tr_scatter(value, &held); /* It has fitted this type before. */
    return (PyObject *)made;
}

static int enter_first_move(PyObject *run) {
    progress = IN_DICT;
    PyObject *source = place_at(first.from, &first.from_index);
    PyObject *target = source ? place_at(first.to, &first.to_index) : NULL;
    int status = target && note_taking(run, source, false) == 0
                     ? note_overwriting(run, target, as_snapshot(&first.old, first.type),
                                        as_snapshot(&first.new, first.type))
                     : -1;
    Py_XDECREF(source);
    Py_XDECREF(target);
    return status;
}

int tr_store_swapping(PyObject *array, PyObject *key, PyObject *value) {
    if (progress == NO_RUN && make_first_move(value, array, key)) return 0;
    PyObject *run = home_of(value) ? this_threads_run() : NULL;
    if (run && progress == ONE_MOVE && enter_first_move(run) < 0) return -1;
    PyObject *to = run ? tr_get_element(array, key) : NULL;
    if (home_of(value) && !to) return -1;
    bool goes_on = to && home_of(to) && PyDict_GET_SIZE(run) < LONGEST_RUN;
    if (!goes_on) end_run();
    int status = goes_on ? move(run, value, to, key) : tr_store_element(array, key, value);
    Py_XDECREF(to);
    return status;
}
