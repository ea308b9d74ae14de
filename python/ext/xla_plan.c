/* Makes plans, and keeps the table in which XLA's threads find them. */
#include "xla_plan.h"

#include "analysis/overwrites.h"

#include <time.h>

enum { BUCKETS = 4096, NAP_NANOSECONDS = 100 * 1000 };

/* ---- The table. Changing it takes the interpreter's lock as well as this one. ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tr_plan *table[BUCKETS];

static tr_plan **place_of(int64_t key) {
    tr_plan **place = &table[(uint64_t)key % BUCKETS];
    while (*place && (*place)->key != key) place = &(*place)->next;
    return place;
}

tr_plan *tr_borrow_plan(int64_t key) {
    pthread_mutex_lock(&lock);
    tr_plan *plan = *place_of(key);
    if (plan) plan->users++;
    pthread_mutex_unlock(&lock);
    return plan;
}

void tr_give_back_plan(tr_plan *plan) { plan->users--; }

static void withdraw(tr_plan *plan) {
    pthread_mutex_lock(&lock);
    *place_of(plan->key) = plan->next;
    pthread_mutex_unlock(&lock);
    if (!plan->users) return;
    PyThreadState *released = PyEval_SaveThread();
    while (plan->users) nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    PyEval_RestoreThread(released);
}

static bool compile(tr_plan *plan) {
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_status status = tr_settle_variant(plan->bound, &error);
    PyEval_RestoreThread(released);
    return !status || tr_raise(&error);
}

/* Code for a GPU is left to the first call, since lowering for one does not need one. */
static PyObject *publish(PyObject *self, PyObject *wanted) {
    tr_plan *plan = (tr_plan *)self;
    int64_t key = PyLong_AsLongLong(wanted);
    if (PyErr_Occurred()) return NULL;
    if (!plan->key && !plan->varies && !tr_for_gpu(plan->bound->instance->ir) && !compile(plan))
        return NULL;
    if (!plan->key) {
        pthread_mutex_lock(&lock);
        while (!key || *place_of(key)) key = key < INT64_MAX ? key + 1 : 1;
        plan->key = key;
        *place_of(key) = plan;
        pthread_mutex_unlock(&lock);
    }
    return PyLong_FromLongLong(plan->key);
}

/* ---- Making a plan ---- */

static bool add_link(tr_plan *plan, PyObject *tuple) {
    const tr_instance *instance = plan->bound->instance;
    tr_link link = {0};
    int type, is_scalar;
    if (!PyArg_ParseTuple(tuple, "iiiip", &link.place, &link.operand, &link.result, &type,
                          &is_scalar))
        return false;
    const tr_place *place = &instance->places[link.place];
    link.is_scalar = is_scalar;
    link.type = (tr_type)type;
    link.slot = place->slot;
    link.bytes = (size_t)tr_types[type].bytes;
    for (int axis = 0; axis < place->rank; axis++)
        link.bytes *= (size_t)plan->bound->args[link.place].shape[axis];
    plan->operand_count += link.operand >= 0;
    plan->result_count += link.result >= 0;
    plan->varies |= place->decides;
    plan->links[plan->link_count++] = link;
    return true;
}

static bool study_effects(tr_plan *plan) {
    const tr_ir *ir = plan->bound->instance->ir;
    bool *unknown = PyMem_Calloc((size_t)ir->slot_count, sizeof *unknown);
    if (!unknown) return PyErr_NoMemory() != NULL;
    for (int i = 0; i < plan->link_count; i++) unknown[plan->links[i].slot] = true;
    TR_EACH_INSIDE (n, &ir->body) plan->prints |= tr_prints(ir, n);
    if (ir->random_key) unknown[ir->random_key->param.slot] = true;
    for (tr_link *link = plan->links; link < plan->links + plan->link_count; link++)
        link->cleared = link->operand < 0 && link->bytes &&
                        !tr_overwrites(ir, plan->bound->instance->places[link->place].buffer,
                                       plan->bound->slots, unknown);
    PyMem_Free(unknown);
    return true;
}

static bool is_pure_enough(const tr_instance *instance) {
    const char *fault = NULL;
    if (instance->kernel->result_count) fault = "returns a value; store it in an output instead";
    if (instance->binding.fields.count)
        fault = "uses a field, whose changes the framework could not see; pass its values as an "
                "input instead";
    if (fault) PyErr_Format(PyExc_TypeError, "%s() %s", instance->kernel->name, fault);
    return !fault;
}

static PyObject *new_plan(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *launch, *links;
    if (!PyArg_ParseTuple(args, "OO!", &launch, &PyTuple_Type, &links)) return NULL;
    tr_plan *plan = (tr_plan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    plan->links = PyMem_New(tr_link, (size_t)PyTuple_GET_SIZE(links));
    plan->owner = plan->links ? tr_bind_kernel(launch, NULL, &plan->bound) : PyErr_NoMemory();
    bool made = plan->owner && is_pure_enough(plan->bound->instance);
    for (Py_ssize_t i = 0; made && i < PyTuple_GET_SIZE(links); i++)
        made = add_link(plan, PyTuple_GET_ITEM(links, i));
    if (!made || !study_effects(plan)) Py_CLEAR(plan);
    return (PyObject *)plan;
}

static int traverse_plan(PyObject *self, visitproc visit, void *arg) {
    tr_plan *plan = (tr_plan *)self;
    Py_VISIT(plan->owner);
    return 0;
}

static void free_plan(PyObject *self) {
    tr_plan *plan = (tr_plan *)self;
    PyObject_GC_UnTrack(self);
    if (plan->weak_references) PyObject_ClearWeakRefs(self);
    if (plan->key) withdraw(plan);
    PyMem_Free(plan->links);
    Py_XDECREF(plan->owner);
    Py_TYPE(self)->tp_free(self);
}

/* ---- Questions ---- */

static PyObject *serves(PyObject *self, PyObject *args) {
    const tr_plan *plan = (tr_plan *)self;
    PyObject *kernel, *arguments;
    if (!PyArg_ParseTuple(args, "O!O!", &tr_kernel_type, &kernel, &PyTuple_Type, &arguments))
        return NULL;
    tr_bound_launch *now;
    PyObject *owner = tr_bind_kernel(kernel, arguments, &now);
    if (!owner) return NULL;
    bool same = now->instance == plan->bound->instance;
    for (int i = now->instance->kernel->param_count; same && i < now->instance->arg_count; i++)
        same = now->args[i].scalar.u == plan->bound->args[i].scalar.u;
    Py_DECREF(owner);
    return PyBool_FromLong(same);
}

static PyObject *describe(PyObject *self, PyObject *unused) {
    const tr_plan *plan = (tr_plan *)self;
    tr_error error;
    char *text = tr_show_instance(plan->bound->instance, plan->bound->args, "ir", &error);
    if (!text) return tr_raise(&error);
    const tr_ir *ir = plan->bound->instance->ir;
    PyObject *description =
        Py_BuildValue("yy#ii", text, (const char *)plan->bound->slots,
                      (Py_ssize_t)((size_t)ir->slot_count * sizeof *plan->bound->slots),
                      ir->options.arch, ir->options.fast_math);
    free(text);
    return description;
}

static PyObject *get_prints(PyObject *self, void *unused) {
    return PyBool_FromLong(((tr_plan *)self)->prints);
}

static PyObject *get_draws(PyObject *self, void *unused) {
    return PyBool_FromLong(((tr_plan *)self)->bound->instance->ir->random_key != NULL);
}

static PyObject *get_cleared(PyObject *self, void *unused) {
    const tr_plan *plan = (tr_plan *)self;
    PyObject *all = PyTuple_New(plan->link_count);
    for (int i = 0; all && i < plan->link_count; i++)
        PyTuple_SET_ITEM(all, i, PyBool_FromLong(plan->links[i].cleared));
    return all;
}

static PyObject *explain(PyObject *self, PyObject *unused) {
    const tr_plan *plan = (tr_plan *)self;
    tr_error error;
    char *loops = tr_show_instance(plan->bound->instance, plan->bound->args, NULL, &error);
    PyObject *text = loops ? PyUnicode_FromFormat("%s", loops) : tr_raise(&error);
    free(loops);
    for (const tr_link *link = plan->links; text && link < plan->links + plan->link_count; link++) {
        if (link->result < 0) continue;
        const char *start = link->operand >= 0 ? "is updated in place"
                            : link->cleared    ? "is set to zero first"
                                               : "is overwritten, so it is not cleared";
        Py_SETREF(text, PyUnicode_FromFormat(
                            "%Uoutput '%s' %s\n", text,
                            plan->bound->instance->places[link->place].buffer->name, start));
    }
    return text;
}

static PyMethodDef methods[] = {
    {"explain", explain, METH_NOARGS, "What is done with each loop, and how each result starts."},
    {"serves", serves, METH_VARARGS,
     "serves(kernel, arguments) tells whether that call would now capture what this one did."},
    {"describe", describe, METH_NOARGS, "What it computes, in a form that any process would give."},
    {"publish", publish, METH_O,
     "Compiles it, and returns the key by which XLA finds it: the first free one from this on."},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"prints", get_prints, NULL, NULL, NULL},
    {"draws", get_draws, NULL, "Whether it calls ti.random.", NULL},
    {"cleared", get_cleared, NULL, "By link, whether its array must be set to zero first.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_plan_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._core.Plan",
    .tp_doc = "Plan(launch, links). The launch's arrays are views that lie apart. A link is "
              "(place, operand, result, type, is_scalar).",
    .tp_basicsize = sizeof(tr_plan),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_weaklistoffset = offsetof(tr_plan, weak_references),
    .tp_new = new_plan,
    .tp_traverse = traverse_plan,
    .tp_dealloc = free_plan,
    .tp_methods = methods,
    .tp_getset = properties,
};
