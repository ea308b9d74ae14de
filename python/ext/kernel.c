/* The callable that @ti.kernel makes. A call that compiles nothing runs no Python code and
 * allocates nothing but its result, unless it has hidden arguments. */
#include "extension.h"

#include "base/limits.h"

/* A kernel that is called with ever new template arguments or globals forgets the oldest. */
enum { MAX_INSTANCES = 256 };

/* An instance is an object, so that the garbage collector sees what it holds, and so that a running
 * call can keep it alive. */
typedef struct {
    PyObject ob_base;
    tr_instance *compiled;
    PyObject *guards; /* A tuple. */
    PyObject *recipe; /* Gives the hidden arguments; None if there is nothing to work out. */
    tr_templates templates;
    PyObject *declared;
} instance_object;

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *function;  /* A treadle._host.Function. */
    PyObject *declared;  /* A capsule that owns the declaration's arena. */
    PyObject *instances; /* Those last used come first. */
    const tr_declaration *declaration;
    unsigned long generation;
    PyObject *pinned;   /* Options that hold whatever ti.init says, or NULL; see `pin`. */
    PyObject *schedule; /* Its text, or NULL. */
    bool is_retargeted;
    tr_retargeting target;
    PyObject *attributes, *weak_references;
} kernel_object;

/* One call's view of the kernel, which ti.init on another thread cannot change. */
typedef struct {
    PyObject *declared, *instances, *kept, *function;
    PyObject *scalars; /* The arguments, if some had to be split up. */
    instance_object *instance;
    const tr_declaration *declaration;
    PyObject *const *objects;
    PyObject *ordered[TR_MAX_PARAMS];
    tr_arg args[TR_MAX_ARGS];
} call;

/* ---- Declaring ---- */

typedef struct {
    tr_ctx cx;
    tr_host *host;
    PyObject *function;
    tr_options options;
    const char *schedule;
    const tr_retargeting *target;
    const tr_declaration *declaration;
} declaring;

static void free_declaration(PyObject *capsule) {
    declaring *d = PyCapsule_GetPointer(capsule, NULL);
    tr_free_arena(&d->cx);
    PyMem_Free(d);
}

static void run_declaration(void *state) {
    declaring *d = state;
    tr_declaration *own = tr_declare_kernel(&d->cx, d->host, d->function, &d->options);
    if (d->schedule)
        own->schedule = tr_read_own_schedule(&d->cx, "<schedule>", d->schedule, own->name);
    d->declaration = own;
    if (d->target) d->declaration = tr_retarget(&d->cx, d->declaration, d->target);
}

static bool initialise_by_default(void) {
    tr_error error;
    if (tr_resolve_options(&tr_python.options, &error)) return tr_raise(&error) != NULL;
    tr_python.generation++;
    return true;
}

static bool apply_pinned(PyObject *pinned, tr_options *options) {
    int arch, most_threads, default_float, default_int;
    const char *isa;
    if (!PyArg_ParseTuple(pinned, "iziii", &arch, &isa, &most_threads, &default_float,
                          &default_int))
        return false;
    if (arch >= 0) options->arch = (tr_arch)arch;
    if (isa) options->isa = isa;
    if (most_threads) options->threads = TR_MIN(options->threads, most_threads);
    options->default_float = (tr_type)default_float;
    if (default_int) options->default_int = (tr_type)default_int;
    tr_error error;
    return !tr_resolve_options(options, &error) || tr_raise(&error);
}

static bool declare(kernel_object *self) {
    if (!tr_python.generation && !initialise_by_default()) return false;
    tr_options options = tr_python.options;
    if (self->pinned && !apply_pinned(self->pinned, &options)) return false;
    unsigned long generation = tr_python.generation;
    declaring *d = PyMem_Calloc(1, sizeof *d);
    if (!d) {
        PyErr_NoMemory();
        return false;
    }
    PyObject *capsule = PyCapsule_New(d, NULL, free_declaration);
    if (!capsule) PyMem_Free(d);
    tr_python_host host;
    tr_error error;
    PyObject *instances = NULL;
    if (d && capsule && tr_open_host(&host, tr_call_helper("Host", "()"))) {
        *d = (declaring){.host = &host.host,
                         .function = self->function,
                         .options = options,
                         .schedule = self->schedule ? PyUnicode_AsUTF8(self->schedule) : NULL,
                         .target = self->is_retargeted ? &self->target : NULL};
        bool done = tr_attempt(&d->cx, &error, run_declaration, d);
        tr_close_host(&host, done ? NULL : &error);
        instances = done ? PyList_New(0) : NULL;
    }
    if (!instances) {
        Py_XDECREF(capsule);
        return false;
    }
    PyObject *old_capsule = self->declared, *old_instances = self->instances;
    self->declared = capsule;
    self->instances = instances;
    self->declaration = d->declaration;
    self->generation = generation;
    Py_XDECREF(old_instances);
    Py_XDECREF(old_capsule);
    return true;
}

/* ---- Instances ---- */

static int traverse_instance(PyObject *object, visitproc visit, void *arg) {
    instance_object *self = (instance_object *)object;
    Py_VISIT(self->guards);
    Py_VISIT(self->recipe);
    Py_VISIT(self->templates.known);
    Py_VISIT(self->templates.fields);
    Py_VISIT(self->templates.met);
    return 0;
}

static void free_instance(PyObject *object) {
    instance_object *self = (instance_object *)object;
    PyObject_GC_UnTrack(object);
    tr_free_instance(self->compiled);
    Py_XDECREF(self->guards);
    Py_XDECREF(self->recipe);
    Py_XDECREF(self->templates.known);
    Py_XDECREF(self->templates.fields);
    Py_XDECREF(self->templates.met);
    Py_XDECREF(self->declared);
    Py_TYPE(object)->tp_free(object);
}

static PyTypeObject instance_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle._Instance",
    .tp_basicsize = sizeof(instance_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse_instance,
    .tp_dealloc = free_instance,
};

/* Takes over `made`. */
static PyObject *wrap_instance(const call *c, const tr_python_host *host, tr_instance *made,
                               const tr_value *templates) {
    instance_object *self = PyType_Ready(&instance_type) < 0
                                ? NULL
                                : (instance_object *)PyType_GenericAlloc(&instance_type, 0);
    if (!self) {
        tr_free_instance(made);
        return NULL;
    }
    self->compiled = made;
    self->declared = Py_NewRef(c->declared);
    if (tr_remember_templates(&self->templates, host, made, c->objects, templates))
        self->guards = PyObject_CallMethod(host->object, "guards", NULL);
    if (self->guards) self->recipe = tr_finish_recipe(host, made);
    if (!self->recipe) Py_CLEAR(self);
    return (PyObject *)self;
}

/* `suspects` are the changing values to compile in as constants; see treadle._hiding. */
static PyObject *make_instance(call *c, PyObject *suspects) {
    tr_python_host host;
    if (!tr_open_host(&host, tr_call_helper("host_for_body", "(OkO)", c->function,
                                            tr_python.generation, suspects)))
        return NULL;
    tr_value templates[TR_MAX_PARAMS];
    bool read = tr_read_templates(&host, c->declaration, c->objects, templates);
    tr_error error;
    tr_instance *made =
        read ? tr_new_instance(&host.host, c->declaration, c->args, templates, &error) : NULL;
    PyObject *instance = made ? wrap_instance(c, &host, made, templates) : NULL;
    PyObject *more = read && !made ? tr_more_suspects(&host) : NULL;
    tr_close_host(&host, read && !made && !more ? &error : NULL);
    if (more) {
        instance = make_instance(c, more);
        Py_DECREF(more);
        return instance;
    }
    if (instance) tr_read_compiled_hidden(made, c->args);
    if (instance && (PyList_Insert(c->instances, 0, instance) < 0 ||
                     PyList_SetSlice(c->instances, MAX_INSTANCES, PY_SSIZE_T_MAX, NULL) < 0))
        Py_CLEAR(instance);
    return instance;
}

static int judge_instance(call *c, const instance_object *instance) {
    if (c->declaration->param_count && !tr_instance_fits(instance->compiled, c->args))
        return TR_NUMBER_CHANGED;
    for (int i = 0; i < c->declaration->param_count; i++) {
        if (c->declaration->params[i].kind != TR_TEMPLATE_PARAM) continue;
        int match = tr_match_template(&instance->templates, c->declaration, c->objects, i);
        if (match != 1) return match < 0 ? TR_GUARD_ERROR : TR_NUMBER_CHANGED;
    }
    int verdict =
        PyTuple_GET_SIZE(instance->guards) ? tr_check_guards(instance->guards) : TR_UNCHANGED;
    if (verdict != TR_UNCHANGED || instance->recipe == Py_None) return verdict;
    return tr_follow_recipe(instance->recipe, instance->compiled, c->args);
}

/* Guards can run Python code, and so other threads: the list may change between any two steps. */
static PyObject *find_instance(call *c) {
    PyObject *list = c->instances;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++) {
        PyObject *instance = Py_NewRef(PyList_GET_ITEM(list, i));
        int verdict = judge_instance(c, (instance_object *)instance);
        bool in_place = i < PyList_GET_SIZE(list) && PyList_GET_ITEM(list, i) == instance;
        if (verdict == TR_UNCHANGED && i && in_place) {
            PyList_SET_ITEM(list, i, PyList_GET_ITEM(list, i / 2));
            PyList_SET_ITEM(list, i / 2, instance);
        }
        if (verdict == TR_UNCHANGED) return instance;
        /* A number may come back, but a replaced field should not be kept alive. */
        if (verdict == TR_OBJECT_CHANGED && in_place && PySequence_DelItem(list, i--) < 0)
            verdict = TR_GUARD_ERROR;
        Py_DECREF(instance);
        if (verdict == TR_GUARD_ERROR) return NULL;
    }
    return make_instance(c, Py_None);
}

/* ---- Calling ---- */

static bool split_arguments(call *c, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *all = PyTuple_New(count + (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    if (!all) return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(all); i++)
        PyTuple_SET_ITEM(all, i, Py_NewRef(args[i]));
    c->scalars =
        tr_call_helper("split_arguments", "(ONO)", c->function, all, keywords ? keywords : Py_None);
    return c->scalars && tr_order_arguments(c->declaration, PySequence_Fast_ITEMS(c->scalars),
                                            PyTuple_GET_SIZE(c->scalars), NULL, c->ordered);
}

static bool use_own_instances(call *c, kernel_object *self) {
    PyObject *own = tr_instances_in(c->objects[0], (PyObject *)self, c->declared);
    if (own && own != Py_None) Py_SETREF(c->instances, Py_NewRef(own));
    return own != NULL;
}

/* A tenth of an empty call would go on entering this. */
__attribute__((always_inline)) static inline bool begin_call(call *c, kernel_object *self,
                                                             PyObject *const *args,
                                                             Py_ssize_t count, PyObject *keywords) {
    c->declared = c->instances = c->kept = c->scalars = NULL;
    c->function = self->function;
    c->instance = NULL;
    if ((!self->declared || self->generation != tr_python.generation) && !declare(self))
        return false;
    c->declared = Py_NewRef(self->declared);
    c->instances = Py_NewRef(self->instances);
    const tr_declaration *kernel = c->declaration = self->declaration;
    c->objects = c->ordered;
    if (kernel->takes_compounds) {
        if (!split_arguments(c, args, count, keywords)) return false;
    } else if (!keywords && count == kernel->param_count) {
        c->objects = args;
    } else if (!tr_order_arguments(kernel, args, count, keywords, c->ordered)) {
        return false;
    }
    for (int i = 0; i < kernel->param_count; i++)
        if (!tr_read_argument(kernel, i, c->objects[i], &c->args[i], &c->kept)) return false;
    if (kernel->is_method && !use_own_instances(c, self)) return false;
    c->instance = (instance_object *)find_instance(c);
    if (!c->instance) return false;
    PyObject *fields = c->instance->templates.fields;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(fields); i++)
        if (!tr_read_field(PyTuple_GET_ITEM(fields, i), c->objects,
                           &c->args[kernel->param_count + i]))
            return false;
    return true;
}

static void end_call(const call *c) {
    Py_XDECREF(c->kept);
    Py_XDECREF(c->scalars);
    Py_XDECREF(c->instance);
    Py_XDECREF(c->instances);
    Py_XDECREF(c->declared);
}

typedef struct {
    tr_hooks hooks;
    PyThreadState *released; /* While we do not hold the interpreter's lock. */
    bool raised;
} python_hooks;

static void release_lock(tr_hooks *hooks) {
    python_hooks *h = (python_hooks *)hooks;
    if (!h->released) h->released = PyEval_SaveThread();
}

static bool retake_lock(python_hooks *h) {
    if (!h->released) return false;
    PyEval_RestoreThread(h->released);
    h->released = NULL;
    return true;
}

static bool check_signals(tr_hooks *hooks) {
    python_hooks *h = (python_hooks *)hooks;
    retake_lock(h);
    h->raised = h->raised || PyErr_CheckSignals() < 0;
    release_lock(hooks);
    return h->raised;
}

static void print_text(tr_hooks *hooks, const char *text, size_t length) {
    python_hooks *h = (python_hooks *)hooks;
    bool was_released = retake_lock(h);
    PyObject *done = h->raised ? NULL : tr_call_helper("write", "(y#)", text, (Py_ssize_t)length);
    h->raised = !done;
    Py_XDECREF(done);
    if (was_released) release_lock(hooks);
}

static PyObject *result_to_python(tr_type type, tr_bits bits) {
    if (tr_is_float(type)) return PyFloat_FromDouble(tr_bits_float(bits));
    if (type == TR_BOOL) return PyBool_FromLong(bits != 0);
    return tr_is_signed(type) ? PyLong_FromLongLong((int64_t)bits)
                              : PyLong_FromUnsignedLongLong(bits);
}

static PyObject *results_to_python(const call *c, const tr_bits *results) {
    const tr_declaration *kernel = c->declaration;
    if (!kernel->returns_tuple && !kernel->returns_compounds)
        return kernel->result_count ? result_to_python(kernel->results[0], results[0])
                                    : Py_NewRef(Py_None);
    PyObject *tuple = PyTuple_New(kernel->result_count);
    for (int i = 0; tuple && i < kernel->result_count; i++) {
        PyObject *item = result_to_python(kernel->results[i], results[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    if (!tuple || !kernel->returns_compounds) return tuple;
    return tr_call_helper("join_results", "(ON)", c->function, tuple);
}

static inline PyObject *run(const call *c, void *stream, tr_timing *timing) {
    python_hooks hooks = {{release_lock, check_signals, print_text, stream, timing}, NULL, false};
    tr_bits results[TR_MAX_RESULTS];
    tr_error error;
    tr_status status =
        tr_run_instance(c->instance->compiled, c->args, results, &hooks.hooks, &error);
    retake_lock(&hooks);
    if (hooks.raised) return NULL;
    return status ? tr_raise(&error) : results_to_python(c, results);
}

static bool record(const call *c, const tr_timing *timing) {
    PyObject *recorder = Py_XNewRef(tr_python.recorder);
    if (!recorder) return true;
    PyObject *done = PyObject_CallFunction(recorder, "sdd", c->declaration->name, timing->seconds,
                                           timing->bytes);
    Py_DECREF(recorder);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *run_on_gpu_or_timed(const call *c) {
    bool on_gpu = c->declaration->options.arch == TR_CUDA, timed = tr_python.recorder != NULL;
    void *stream = NULL;
    tr_timing timing;
    if (on_gpu && !tr_choose_stream(c->kept, &stream)) return NULL;
    PyObject *result = run(c, stream, timed ? &timing : NULL);
    if (result && on_gpu && !tr_follow_launch(c->kept, stream)) Py_CLEAR(result);
    if (result && timed && !record(c, &timing)) Py_CLEAR(result);
    return result;
}

static PyObject *call_kernel(PyObject *self, PyObject *const *args, size_t count,
                             PyObject *keywords) {
    call c;
    PyObject *result = NULL;
    if (begin_call(&c, (kernel_object *)self, args, PyVectorcall_NARGS(count), keywords))
        result = c.declaration->options.arch == TR_CPU && !tr_python.recorder
                     ? run(&c, NULL, NULL)
                     : run_on_gpu_or_timed(&c);
    end_call(&c);
    return result;
}

/* _show(stage, *args, **keywords), where a stage of None explains. */
static PyObject *show_kernel(PyObject *self, PyObject *const *args, Py_ssize_t count,
                             PyObject *keywords) {
    const char *stage = NULL;
    if (count < 1) return PyErr_Format(PyExc_TypeError, "a stage is needed");
    if (args[0] != Py_None && !PyArg_Parse(args[0], "s", &stage)) return NULL;
    call c;
    PyObject *result = NULL;
    if (begin_call(&c, (kernel_object *)self, args + 1, count - 1, keywords)) {
        tr_error error;
        char *text = tr_show_instance(c.instance->compiled, c.args, stage, &error);
        result = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                      : tr_raise(&error);
        free(text);
    }
    end_call(&c);
    return result;
}

bool tr_with_call(PyObject *kernel, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                  tr_call_work *work, void *state) {
    call c;
    python_hooks hooks = {{release_lock, check_signals, print_text}};
    bool done =
        begin_call(&c, (kernel_object *)kernel, args, count, keywords) &&
        (c.declaration->options.arch != TR_CUDA || tr_choose_stream(c.kept, &hooks.hooks.stream));
    tr_error error;
    tr_status status =
        done ? work(c.instance->compiled, c.args, &hooks.hooks, state, &error) : TR_OK;
    retake_lock(&hooks);
    if (status && !hooks.raised) tr_raise(&error);
    end_call(&c);
    return done && !status && !hooks.raised;
}

PyObject *tr_bind_kernel(PyObject *kernel, PyObject *arguments, tr_instance **instance,
                         tr_arg *args) {
    call c;
    PyObject *owner = NULL;
    if (begin_call(&c, (kernel_object *)kernel, PySequence_Fast_ITEMS(arguments),
                   PyTuple_GET_SIZE(arguments), NULL)) {
        *instance = c.instance->compiled;
        memcpy(args, c.args, (size_t)tr_arg_count(*instance) * sizeof *args);
        owner = Py_NewRef(c.instance);
    }
    end_call(&c);
    return owner;
}

static PyObject *inspect_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("inspect", "(OOO)", self, args, keywords ? keywords : Py_None);
}

static PyObject *explain_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("explain", "(OOO)", self, args, keywords ? keywords : Py_None);
}

static PyObject *autotune_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    return tr_call_helper("autotune", "(OOO)", self, args, keywords ? keywords : Py_None);
}

/* _pin(arch or -1, isa or None, most threads or 0, default float, default integer or 0), for
 * generated text whose meaning or target must not depend on ti.init. */
static PyObject *pin(PyObject *object, PyObject *args) {
    kernel_object *self = (kernel_object *)object;
    Py_XSETREF(self->pinned, Py_NewRef(args));
    self->generation = 0;
    Py_RETURN_NONE;
}

static PyObject *name_for_pickle(PyObject *self, PyObject *unused) {
    return PyObject_GetAttrString(self, "__qualname__");
}

/* ---- The type ---- */

static PyObject *new_kernel(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O", &function)) return NULL;
    kernel_object *self = (kernel_object *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->call = call_kernel;
    self->function = Py_NewRef(function);
    return (PyObject *)self;
}

static kernel_object *fresh_copy(PyObject *object) {
    const kernel_object *self = (kernel_object *)object;
    kernel_object *made =
        (kernel_object *)PyObject_CallOneArg((PyObject *)&tr_kernel_type, self->function);
    if (!made) return NULL;
    made->pinned = Py_XNewRef(self->pinned);
    made->schedule = Py_XNewRef(self->schedule);
    return made;
}

/* _retarget(arch, boxed) gives the same kernel, with nothing compiled; see tr_retargeting. */
static PyObject *retarget_kernel(PyObject *self, PyObject *args) {
    int arch;
    unsigned long long boxed;
    kernel_object *made = PyArg_ParseTuple(args, "iK", &arch, &boxed) ? fresh_copy(self) : NULL;
    if (!made) return NULL;
    made->target = (tr_retargeting){(tr_arch)arch, boxed};
    made->is_retargeted = true;
    return (PyObject *)made;
}

/* _scheduled(text) gives the same kernel with that schedule. */
static PyObject *with_schedule(PyObject *self, PyObject *text) {
    kernel_object *made = PyUnicode_AsUTF8(text) ? fresh_copy(self) : NULL;
    if (made) Py_XSETREF(made->schedule, Py_NewRef(text));
    return (PyObject *)made;
}

static PyObject *start_schedule(PyObject *object, PyObject *args) {
    const kernel_object *self = (kernel_object *)object;
    PyObject *text = self->schedule ? self->schedule : Py_None;
    return PyArg_ParseTuple(args, "|O:schedule", &text)
               ? tr_call_helper("schedule", "(OO)", object, text)
               : NULL;
}

static int traverse_kernel(PyObject *object, visitproc visit, void *arg) {
    kernel_object *self = (kernel_object *)object;
    Py_VISIT(self->function);
    Py_VISIT(self->instances);
    Py_VISIT(self->attributes);
    return 0;
}

static void free_kernel(PyObject *object) {
    kernel_object *self = (kernel_object *)object;
    PyObject_GC_UnTrack(object);
    if (self->weak_references) PyObject_ClearWeakRefs(object);
    Py_XDECREF(self->instances);
    Py_XDECREF(self->declared);
    Py_XDECREF(self->function);
    Py_XDECREF(self->pinned);
    Py_XDECREF(self->schedule);
    Py_XDECREF(self->attributes);
    Py_TYPE(object)->tp_free(object);
}

/* `object.kernel(...)` does not come here, as the type is flagged as a method descriptor. */
static PyObject *bind_kernel(PyObject *self, PyObject *object, PyObject *type) {
    if (!object || object == Py_None) return Py_NewRef(self);
    return tr_call_helper("bind_kernel", "(OO)", self, object);
}

static PyObject *get_source(PyObject *self, void *unused) {
    return Py_NewRef(((kernel_object *)self)->function);
}

static PyObject *refuse_gradient(PyObject *self, void *unused) {
    return tr_call_helper("refuse_gradient", "()");
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef methods[] = {
    {"inspect", METHOD(inspect_kernel), METH_VARARGS | METH_KEYWORDS,
     "inspect(*args, stage='ir') returns the kernel's text at a stage of compiling for these "
     "arguments: 'ir', 'nests', 'loops', 'llvm', 'asm', 'c', 'cuda' or 'ptx'."},
    {"explain", METHOD(explain_kernel), METH_VARARGS | METH_KEYWORDS,
     "explain(*args) returns a report on what is done with each loop for these arguments, and "
     "why."},
    {"schedule", start_schedule, METH_VARARGS,
     "schedule() starts from the kernel's own steps, if any; schedule(text) from a saved text, or "
     "from the file at a pathlib.Path."},
    {"autotune", METHOD(autotune_kernel), METH_VARARGS | METH_KEYWORDS,
     "autotune(*args, budget=3.0, progress=True, again=False) tries schedules on copies of these "
     "arguments for so many seconds, and returns the fastest kernel."},
    {"_trial", METHOD(tr_try_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"_remembered", METHOD(tr_remember_for_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"_scheduled", with_schedule, METH_O, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"__reduce__", name_for_pickle, METH_NOARGS, NULL},
    {"_pin", pin, METH_VARARGS, NULL},
    {"_retarget", retarget_kernel, METH_VARARGS, NULL},
    {"_show", METHOD(show_kernel), METH_FASTCALL | METH_KEYWORDS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, NULL, NULL, NULL},
    {"_source", get_source, NULL, NULL, NULL},
    {"grad", refuse_gradient, NULL, NULL, NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

PyTypeObject tr_kernel_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "treadle.Kernel",
    .tp_doc = "A compiled function, made by @ti.kernel.",
    .tp_basicsize = sizeof(kernel_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_descr_get = bind_kernel,
    .tp_vectorcall_offset = offsetof(kernel_object, call),
    .tp_dictoffset = offsetof(kernel_object, attributes),
    .tp_weaklistoffset = offsetof(kernel_object, weak_references),
    .tp_call = PyVectorcall_Call,
    .tp_new = new_kernel,
    .tp_traverse = traverse_kernel,
    .tp_dealloc = free_kernel,
    .tp_methods = methods,
    .tp_getset = properties,
};
