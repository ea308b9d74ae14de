/* treadle._core.Recording: a tape as Python code sees it. Calling it with a Launch records that. */
#include "tape.h"

#include <structmember.h>

typedef struct {
    PyObject ob_base;
    tr_tape tape;
    PyObject *find;
    int treatment;
    PyThread_type_lock lock; /* A launch lets other threads run, which may call kernels too. */
    unsigned long holder;
    bool is_spoilt;
} recording;

typedef struct {
    recording *self;
    tr_tape *tape;
    PyObject *args, *result; /* Both are borrowed. */
} request;

static bool take_lock(recording *self) {
    if (self->holder == PyThread_get_thread_ident())
        return PyErr_Format(PyExc_RuntimeError, "a Tape cannot record a call within another");
    if (!PyThread_acquire_lock(self->lock, NOWAIT_LOCK)) {
        PyThreadState *released = PyEval_SaveThread();
        PyThread_acquire_lock(self->lock, WAIT_LOCK);
        PyEval_RestoreThread(released);
    }
    self->holder = PyThread_get_thread_ident();
    return true;
}

static PyObject *serve(PyObject *object, void (*work)(void *), PyObject *args) {
    recording *self = (recording *)object;
    if (!take_lock(self)) return NULL;
    request r = {self, &self->tape, args, Py_None};
    tr_error error;
    bool done = self->tape.kept ? tr_attempt(&self->tape.cx, &error, work, &r)
                                : PyErr_Format(PyExc_RuntimeError, "this Tape has ended") != NULL;
    if (!done && !PyErr_Occurred()) tr_raise(&error);
    self->is_spoilt |= self->tape.has_half_an_entry;
    self->holder = 0;
    PyThread_release_lock(self->lock);
    return done ? Py_NewRef(r.result) : NULL;
}

static void record_call(void *state) {
    request *r = state;
    tr_launch_object *launch;
    if (!PyArg_ParseTuple(r->args, "O!", &tr_launch_type, &launch)) tr_bail(&r->tape->cx);
    r->result = tr_record_call(r->tape, launch, (tr_treatment)r->self->treatment, r->self->find);
}

static bool read_box(PyObject *limits, const tr_view *view, tr_box *box) {
    const tr_arg *arg = &view->arg;
    box->rank = arg->rank;
    for (int i = 0; i < box->rank; i++) {
        PyObject *pair = PyList_GetItem(limits, i);
        if (!pair || !PyArg_ParseTuple(pair, "ll", &box->start[i], &box->stop[i])) return false;
        box->start[i] = TR_MAX(box->start[i], 0);
        if (!view->is_sparse) box->stop[i] = TR_MIN(box->stop[i], arg->shape[i]);
    }
    return true;
}

static void record_write(void *state) {
    const request *r = state;
    tr_tape *t = r->tape;
    tr_view *view;
    PyObject *limits, *action, *adjoint;
    tr_box box;
    if (!PyArg_ParseTuple(r->args, "O!OOO", &tr_view_type, &view, &limits, &action, &adjoint) ||
        !read_box(limits, view, &box))
        tr_bail(&t->cx);
    int count = view->is_sparse || tr_box_size(&box) > 0;
    bool replaced = r->self->treatment == TR_REPLACED;
    tr_array_use use = {count ? tr_taped_array_for(t, (PyObject *)view, &view->arg) : NULL,
                        .writes = &box};
    adjoint = adjoint == Py_None ? NULL : tr_keep_on_tape(t, Py_NewRef(adjoint));
    t->has_half_an_entry = true;
    tr_begin_entry(t, &use, count, replaced);
    PyObject *done = PyObject_CallNoArgs(action), *type, *exception, *traceback;
    Py_XDECREF(done);
    PyErr_Fetch(&type, &exception, &traceback); /* A value that is refused leaves the old ones. */
    tr_end_entry(t, &use, count, replaced, NULL, done ? adjoint : NULL);
    t->has_half_an_entry = false;
    PyErr_Restore(type, exception, traceback);
    if (!done) tr_bail(&t->cx);
}

static void record_rule(void *state) {
    const request *r = state;
    PyObject *rule = tr_keep_on_tape(r->tape, Py_NewRef(r->args));
    TR_PUSH(&r->tape->cx, r->tape->entries, (tr_tape_entry){.adjoint = rule});
    r->tape->rule_count++;
}

static void open_memory(void *state) {
    const request *r = state;
    unsigned long long first, size;
    if (!PyArg_ParseTuple(r->args, "KK", &first, &size)) tr_bail(&r->tape->cx);
    TR_EACH_TAPED(array, r->tape)
    if (!array->is_open && (uintptr_t)array->arg.data - first < size) tr_open_array(r->tape, array);
}

static void go_back(void *state) {
    const request *r = state;
    if (r->self->is_spoilt) {
        PyErr_SetString(PyExc_RuntimeError,
                        "a kernel under the Tape failed part of the way, so there is no gradient");
        tr_bail(&r->tape->cx);
    }
    TR_EACH_TAPED(array, r->tape)
    if (array->shadow.owner) tr_catch_up(r->tape, array, &array->watched);
    tr_reverse_tape(r->tape);
}

static void restore_finals(void *state) { tr_restore_finals(((request *)state)->tape); }

/* ---- The type ---- */

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords) {
    return serve(self, record_call, args);
}

static PyObject *write_box(PyObject *self, PyObject *args) {
    return serve(self, record_write, args);
}
static PyObject *add_rule(PyObject *self, PyObject *rule) { return serve(self, record_rule, rule); }
static PyObject *lend(PyObject *self, PyObject *args) { return serve(self, open_memory, args); }
static PyObject *reverse(PyObject *self, PyObject *unused) { return serve(self, go_back, NULL); }

static PyObject *restore(PyObject *self, PyObject *unused) {
    return serve(self, restore_finals, NULL);
}

/* A rule calls this on the way back, which holds the lock. */
static PyObject *protects(PyObject *self, PyObject *args) {
    int rule, place;
    PyObject *holder;
    if (!PyArg_ParseTuple(args, "iOi", &rule, &holder, &place)) return NULL;
    const tr_arg *arg = NULL;
    if (PyObject_TypeCheck(holder, &tr_view_type))
        arg = &((tr_view *)holder)->arg;
    else if (Py_IS_TYPE(holder, &tr_launch_type) && place >= 0 && place < Py_SIZE(holder))
        arg = &((tr_launch_object *)holder)->args[place];
    if (!arg) return PyErr_Format(PyExc_TypeError, "expected a View, or a Launch and a place");
    return PyBool_FromLong(tr_is_protected(&((recording *)self)->tape, arg, rule));
}

static PyObject *zero(PyObject *unused, PyObject *args) {
    unsigned long long address;
    long bytes;
    if (!PyArg_ParseTuple(args, "Kl", &address, &bytes)) return NULL;
    tr_clear_bytes((char *)(uintptr_t)address, bytes, tr_python.options.threads);
    Py_RETURN_NONE;
}

static int clear_recording(PyObject *object) {
    recording *self = (recording *)object;
    tr_empty_tape(&self->tape);
    Py_CLEAR(self->find);
    return 0;
}

static PyObject *clear(PyObject *object, PyObject *unused) {
    recording *self = (recording *)object;
    if (!take_lock(self)) return NULL;
    clear_recording(object);
    self->holder = 0;
    PyThread_release_lock(self->lock);
    Py_RETURN_NONE;
}

static PyObject *new_recording(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    long limit;
    PyObject *find;
    recording *self =
        PyArg_ParseTuple(args, "lO", &limit, &find) ? (recording *)type->tp_alloc(type, 0) : NULL;
    if (!self) return NULL;
    self->find = Py_NewRef(find);
    self->tape = (tr_tape){.kept = PyList_New(0), .limit = limit};
    self->lock = PyThread_allocate_lock();
    if (self->tape.kept && self->lock) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static int traverse_recording(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(((recording *)object)->tape.kept);
    Py_VISIT(((recording *)object)->find);
    return 0;
}

static void free_recording(PyObject *object) {
    PyObject_GC_UnTrack(object);
    clear_recording(object);
    if (((recording *)object)->lock) PyThread_free_lock(((recording *)object)->lock);
    Py_TYPE(object)->tp_free(object);
}

static PyMethodDef methods[] = {
    {"write", write_box, METH_VARARGS,
     "write(view, [(start, stop), ...], action, adjoint) calls `action`, which writes that box."},
    {"add_rule", add_rule, METH_O, "Adds what is to be called at this point of the way back."},
    {"lend", lend, METH_VARARGS, "lend(address, size) says that this memory may change unseen."},
    {"protects", protects, METH_VARARGS,
     "protects(rule, view or launch, place) says if that rule's writes there must be undone."},
    {"reverse", reverse, METH_NOARGS, "Goes back along the tape."},
    {"restore", restore, METH_NOARGS, "Gives the arrays the values that they had before that."},
    {"clear", clear, METH_NOARGS, "Lets go of all that it holds."},
    {"zero", zero, METH_VARARGS | METH_STATIC,
     "zero(address, size) clears a gradient on the host."},
    {NULL, NULL, 0, NULL},
};

static PyMemberDef members[] = {
    {"treatment", T_INT, offsetof(recording, treatment), 0, "That of the next calls."},
    {"rule_count", T_INT, offsetof(recording, tape.rule_count), READONLY, "So far."},
    {"most_held", T_LONG, offsetof(recording, tape.most_held), READONLY, "In bytes."},
    {NULL, 0, 0, 0, NULL},
};

PyTypeObject tr_recording_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Recording",
    .tp_doc =
        "Recording(memory_limit, find), where find(argument) is a View of its gradient, or None.",
    .tp_basicsize = sizeof(recording),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = new_recording,
    .tp_call = call,
    .tp_traverse = traverse_recording,
    .tp_clear = clear_recording,
    .tp_dealloc = free_recording,
    .tp_methods = methods,
    .tp_members = members,
};
