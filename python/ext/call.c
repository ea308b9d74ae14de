/* A call of a kernel. One that compiles nothing runs no Python code, unless it has hidden
 * or compound arguments. */
#include "hooks.h"
#include "launch.h"
#include "values.h"

#include "runtime/local.h"

/* ---- From arguments to an instance ---- */

bool tr_grow_call(tr_call *c, int count) {
    tr_arg *args = PyMem_Malloc((size_t)count * (sizeof *args + sizeof(PyObject *)));
    if (!args) return PyErr_NoMemory() != NULL;
    memcpy(args, c->args, (size_t)c->room * sizeof *args);
    PyObject **ordered =
        memcpy(args + count, (void *)c->ordered, (size_t)c->room * sizeof(PyObject *));
    if (c->objects == c->ordered) c->objects = ordered;
    if (c->room > TR_FEW_ARGS) PyMem_Free(c->args);
    c->args = args;
    c->ordered = ordered;
    c->room = count;
    return true;
}

static PyObject *ask_about_arguments(const char *helper, PyObject *subject, PyObject *const *args,
                                     Py_ssize_t count, PyObject *keywords) {
    PyObject *all = PyTuple_New(count + (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    if (!all) return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(all); i++)
        PyTuple_SET_ITEM(all, i, Py_NewRef(args[i]));
    return tr_call_helper(helper, "(ONO)", subject, all, keywords ? keywords : Py_None);
}

static bool split_arguments(tr_call *c, PyObject *const *args, Py_ssize_t count,
                            PyObject *keywords) {
    c->scalars = ask_about_arguments("split_arguments", c->function, args, count, keywords);
    return c->scalars && tr_order_arguments(c->declaration, PySequence_Fast_ITEMS(c->scalars),
                                            PyTuple_GET_SIZE(c->scalars), NULL, c->ordered);
}

static bool use_own_instances(tr_call *c, tr_kernel_object *self) {
    PyObject *own = tr_instances_in(c->objects[0], (PyObject *)self);
    if (own) Py_SETREF(c->instances, Py_NewRef(own));
    return own != NULL;
}

static void end_call(const tr_call *c) {
    if (c->room > TR_FEW_ARGS) PyMem_Free(c->args);
    Py_XDECREF(c->kept);
    Py_XDECREF(c->scalars);
    Py_XDECREF(c->adapted);
    Py_XDECREF(c->instance);
    Py_XDECREF(c->instances);
    Py_XDECREF(c->declared);
}

static bool begin_call(tr_call *c, tr_kernel_object *self, PyObject *const *args, Py_ssize_t count,
                       PyObject *keywords);

/* The types of the elements of those arguments that NumPy or a field of structs holds; None stands
 * for any other. They decide which form of a kernel serves, unless another library's array does. */
static PyObject *element_types(PyObject *const *args, Py_ssize_t count) {
    PyObject *all = PyTuple_New(count);
    for (Py_ssize_t i = 0; all && i < count; i++) {
        PyObject *own = PyArray_Check(args[i]) ? (PyObject *)PyArray_DESCR((PyArrayObject *)args[i])
                        : PyObject_TypeCheck(args[i], &tr_indexed_type)
                            ? tr_own_attribute(args[i], tr_attribute._struct_type)
                            : NULL;
        PyTuple_SET_ITEM(all, i, Py_NewRef(own ? own : Py_None));
    }
    return all;
}

/* The form that served for such arguments before, or else the kernel itself. It is borrowed. */
static tr_kernel_object *recall_form(tr_kernel_object *self, PyObject *const *args,
                                     Py_ssize_t count) {
    PyObject *key = element_types(args, count);
    PyObject *form = key ? PyDict_GetItemWithError(self->forms, key) : NULL;
    Py_XDECREF(key);
    PyErr_Clear(); /* It only saves time. */
    return form ? (tr_kernel_object *)form : self;
}

static void remember_form(tr_kernel_object *self, PyObject *const *args, Py_ssize_t count,
                          tr_kernel_object *form) {
    PyObject *key = element_types(args, count);
    if (key) PyDict_SetItem(self->forms, key, (PyObject *)form);
    Py_XDECREF(key);
    PyErr_Clear();
}

/* An argument has been refused. It may be a 0-D array for a scalar, or an array with members. */
static bool begin_adapted_call(tr_call *c, tr_kernel_object *self, PyObject *const *args,
                               Py_ssize_t count, PyObject *keywords) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError) && !PyErr_ExceptionMatches(PyExc_BufferError))
        return false;
    PyObject *type, *refusal, *traceback;
    PyErr_Fetch(&type, &refusal, &traceback);
    PyObject *adapted = ask_about_arguments("adapt", c->kernel, args, count, keywords);
    if (adapted == Py_None) {
        Py_DECREF(adapted);
        PyErr_Restore(type, refusal, traceback);
        return false;
    }
    Py_XDECREF(type);
    Py_XDECREF(refusal);
    Py_XDECREF(traceback);
    tr_kernel_object *form =
        adapted ? tr_kernel_for_elements(self, PyTuple_GET_ITEM(adapted, 0)) : NULL;
    if (!form) {
        Py_XDECREF(adapted);
        return false;
    }
    if (!keywords && PyTuple_GET_ITEM(adapted, 2) == Py_True)
        remember_form(self, args, count, form);
    end_call(c);
    PyObject *values = PyTuple_GET_ITEM(adapted, 1);
    bool begun = begin_call(c, form, PySequence_Fast_ITEMS(values), PyTuple_GET_SIZE(values), NULL);
    if (c->adapted)
        Py_DECREF(adapted); /* It was adapted again, and that holds all that the call uses. */
    else
        c->adapted = adapted;
    return begun;
}

static bool read_captured(tr_call *c, PyObject *source, tr_arg *out) {
    if (!PyTuple_CheckExact(source)) return tr_read_field(source, c->objects, out);
    /* The gradient of an argument may be a tensor, which is borrowed for the call. */
    PyObject *view = tr_view_of_field(source, c->objects);
    const tr_declaration alone = {c->declaration->name,
                                  .params = &(tr_param){"grad", TR_ARRAY_PARAM}};
    bool read = view && tr_read_argument(&alone, 0, view, out, &c->kept);
    Py_XDECREF(view);
    return read;
}

static bool begin_call(tr_call *c, tr_kernel_object *self, PyObject *const *args, Py_ssize_t count,
                       PyObject *keywords) {
    if (self->forms && !keywords) self = recall_form(self, args, count);
    c->declared = c->instances = c->kept = c->scalars = c->adapted = NULL;
    c->kernel = (PyObject *)self;
    c->function = self->function;
    c->instance = NULL;
    c->args = c->few_args;
    c->objects = c->ordered = c->few_ordered;
    c->room = TR_FEW_ARGS;
    if ((!self->declared || self->generation != tr_python.generation) && !tr_declare_again(self))
        return false;
    c->declared = Py_NewRef(self->declared);
    c->instances = Py_NewRef(self->instances);
    const tr_declaration *kernel = c->declaration = self->declaration;
    if (!tr_reserve_args(c, kernel->param_count)) return false;
    if (kernel->takes_compounds) {
        if (!split_arguments(c, args, count, keywords)) return false;
    } else if (!keywords && count == kernel->param_count) {
        c->objects = args;
    } else if (!tr_order_arguments(kernel, args, count, keywords, c->ordered)) {
        return false;
    }
    for (int i = 0; i < kernel->param_count; i++)
        if (!tr_read_argument(kernel, i, c->objects[i], &c->args[i], &c->kept))
            return begin_adapted_call(c, self, args, count, keywords);
    if (kernel->is_method && !use_own_instances(c, self)) return false;
    c->instance = (tr_instance_object *)tr_find_instance(c);
    if (!c->instance) return false;
    PyObject *fields = c->instance->templates.fields;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(fields); i++) {
        tr_arg *field = &c->args[kernel->param_count + i];
        if (!read_captured(c, PyTuple_GET_ITEM(fields, i), field)) return false;
        if (!field->data)
            return PyErr_Format(PyExc_RuntimeError, "%s() uses a field whose tree was destroyed",
                                kernel->name);
    }
    return true;
}

/* ---- Launching ---- */

static PyObject *result_to_python(tr_type type, tr_bits bits) {
    if (tr_is_float(type)) return PyFloat_FromDouble(tr_bits_float(bits));
    if (type == TR_BOOL) return PyBool_FromLong(bits != 0);
    return tr_is_signed(type) ? PyLong_FromLongLong((int64_t)bits)
                              : PyLong_FromUnsignedLongLong(bits);
}

static PyObject *several_results(PyObject *function, const tr_declaration *kernel,
                                 const tr_bits *results) {
    PyObject *tuple = PyTuple_New(kernel->result_count);
    for (int i = 0; tuple && i < kernel->result_count; i++) {
        PyObject *item = result_to_python(kernel->results[i], results[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    if (!tuple || !kernel->returns_compounds) return tuple;
    return tr_call_helper("join_results", "(ON)", function, tuple);
}

static inline PyObject *outcome(PyObject *function, const tr_declaration *kernel,
                                const tr_bits *results) {
    if (kernel->returns_tuple || kernel->returns_compounds)
        return several_results(function, kernel, results);
    return kernel->result_count ? result_to_python(kernel->results[0], results[0])
                                : Py_NewRef(Py_None);
}

static inline bool succeeded(tr_python_hooks *hooks, tr_status status, const tr_error *error) {
    tr_retake_lock(hooks);
    if (status && !hooks->raised) tr_raise(error);
    return !status && !hooks->raised;
}

static inline bool launch_in_turn(const tr_kernel_object *self, const tr_instance *instance,
                                  const tr_variant *variant, const tr_arg *args, tr_bits *slots,
                                  tr_bits *results, tr_python_hooks *hooks, bool has_key) {
    tr_turn turn;
    turn.uses = instance->uses;
    turn.slots = slots;
    turn.count = instance->ir->buffers.count;
    turn.state = TR_UNLISTED;
    if (tr_turns && !self->shares_turn && !tr_wait_for_turn(&turn)) {
        tr_end_turn(&turn);
        return false;
    }
    if (!self->shares_turn) hooks->turn = &turn;
    tr_error error;
    tr_status status =
        has_key ? tr_launch_variant(instance, variant, args, slots, results, &hooks->hooks, &error)
                : tr_run_variant(instance, variant, args, slots, results, &hooks->hooks, &error);
    if (turn.state != TR_UNLISTED) tr_end_turn(&turn);
    hooks->turn = NULL;
    return succeeded(hooks, status, &error);
}

static void print_nothing(tr_hooks *hooks, const char *text, size_t length) {}

/* `how` is NULL for a plain call. */
static PyObject *run(const tr_kernel_object *self, const tr_call *c, const tr_repetition *how,
                     void *stream, tr_timing *timing) {
    tr_python_hooks hooks = tr_new_hooks();
    hooks.hooks.stream = stream;
    hooks.hooks.timing = timing;
    if (how && how->is_quiet) hooks.hooks.print = print_nothing;
    tr_instance *instance = how ? how->instance : c->instance->compiled;
    TR_LOCAL(tr_bits, slots, instance->ir->slot_count + instance->kernel->result_count);
    if (!slots) return PyErr_NoMemory();
    if (how && instance->ir->random_key) slots[instance->ir->random_key->param.slot] = how->key;
    tr_bits *results = slots + instance->ir->slot_count;
    const tr_variant *variant = NULL;
    tr_error error;
    tr_status status = tr_fill_slots(instance, c->args, slots, &error);
    if (!status) status = tr_choose_variant(instance, slots, &hooks.hooks, &variant, &error);
    if (!succeeded(&hooks, status, &error) ||
        (c->kept && !tr_announce_writes(c->kept, instance, slots)) ||
        !launch_in_turn(self, instance, variant, c->args, slots, results, &hooks, how != NULL))
        return NULL;
    if (!how) tr_note_miss(c, variant, slots);
    return how && !how->has_results ? Py_NewRef(Py_None)
                                    : outcome(c->function, c->declaration, results);
}

static bool record(const tr_call *c, const tr_timing *timing) {
    PyObject *recorder = Py_XNewRef(tr_python.recorder);
    if (!recorder) return true;
    PyObject *done = PyObject_CallFunction(recorder, "sdd", c->declaration->name, timing->seconds,
                                           timing->bytes);
    Py_DECREF(recorder);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *run_and_record(const tr_kernel_object *self, const tr_call *c,
                                const tr_repetition *how) {
    bool on_gpu = c->declaration->options.arch == TR_CUDA, timed = tr_python.recorder != NULL;
    void *stream = NULL;
    tr_timing timing;
    if (on_gpu && !tr_choose_stream(c->kept, &stream)) return NULL;
    PyObject *result = run(self, c, how, stream, timed ? &timing : NULL);
    if (result && on_gpu && !tr_follow_launch(c->kept, stream)) Py_CLEAR(result);
    if (result && timed && !record(c, &timing)) Py_CLEAR(result);
    return result;
}

PyObject *tr_repeat_call(const tr_call *c, const tr_repetition *how) {
    return run_and_record((tr_kernel_object *)c->kernel, c, how);
}

PyObject *tr_settle_call(PyObject *self, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords) {
    tr_call c;
    bool began = begin_call(&c, (tr_kernel_object *)self, args, count, keywords);
    PyObject *launch = began ? tr_launch_of_call(&c) : NULL;
    end_call(&c);
    return launch;
}

static PyObject *hand_over(PyObject *self, PyObject *const *args, Py_ssize_t count,
                           PyObject *keywords) {
    PyObject *interceptor = Py_NewRef(tr_python.interceptor);
    PyObject *launch = tr_settle_call(self, args, count, keywords);
    PyObject *result = launch ? PyObject_CallOneArg(interceptor, launch) : NULL;
    Py_XDECREF(launch);
    Py_DECREF(interceptor);
    return result;
}

/* Out of line, so that a hit in the inline cache does not set up its large frame. */
__attribute__((noinline)) static PyObject *
call_afresh(tr_kernel_object *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    if (tr_python.interceptor) return hand_over((PyObject *)self, args, count, keywords);
    tr_call c;
    PyObject *result =
        begin_call(&c, self, args, count, keywords) ? run_and_record(self, &c, NULL) : NULL;
    end_call(&c);
    return result;
}

/* Returns whether the inline cache covered the call, or there was an error. */
static bool call_cached(const tr_kernel_object *self, tr_instance_object *instance,
                        PyObject *const *args, PyObject **result) {
    tr_bits slots[TR_CACHED_SLOTS], results[TR_CACHED_RESULTS];
    const tr_variant *variant;
    int hit = tr_try_cache(instance, args, slots, &variant);
    if (hit != 1) return hit;
    tr_python_hooks hooks = tr_new_hooks();
    if (launch_in_turn(self, instance->compiled, variant, NULL, slots, results, &hooks, false))
        *result = outcome(self->function, instance->compiled->kernel, results);
    return true;
}

PyObject *tr_call_kernel(PyObject *object, PyObject *const *args, size_t flags,
                         PyObject *keywords) {
    tr_kernel_object *self = (tr_kernel_object *)object;
    Py_ssize_t count = PyVectorcall_NARGS(flags);
    if (keywords || tr_python.recorder || tr_python.interceptor || !self->declared ||
        self->generation != tr_python.generation || count != self->declaration->param_count)
        return call_afresh(self, args, count, keywords);
    PyObject *list =
        self->declaration->is_method ? tr_instances_in(args[0], object) : self->instances;
    if (!list) return NULL;
    if (PyList_GET_SIZE(list)) {
        PyObject *instance = Py_NewRef(PyList_GET_ITEM(list, 0)), *result = NULL;
        bool done = call_cached(self, (tr_instance_object *)instance, args, &result);
        Py_DECREF(instance);
        if (done) return result;
    }
    return call_afresh(self, args, count, keywords);
}

/* ---- Other uses of a call's arguments ---- */

PyObject *tr_text_of_stage(tr_instance *instance, const tr_arg *args, const char *stage) {
    tr_error error;
    char *text = tr_show_instance(instance, args, stage, &error);
    PyObject *result =
        text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : tr_raise(&error);
    free(text);
    return result;
}

/* _show(stage, *args, **keywords), where a stage of None explains. */
PyObject *tr_show_kernel(PyObject *self, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords) {
    const char *stage = NULL;
    if (count < 1) return PyErr_Format(PyExc_TypeError, "a stage is needed");
    if (args[0] != Py_None && !PyArg_Parse(args[0], "s", &stage)) return NULL;
    tr_call c;
    PyObject *result = NULL;
    if (begin_call(&c, (tr_kernel_object *)self, args + 1, count - 1, keywords))
        result = tr_text_of_stage(c.instance->compiled, c.args, stage);
    end_call(&c);
    return result;
}

bool tr_with_call(PyObject *kernel, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                  tr_call_work *work, void *state) {
    tr_call c;
    tr_python_hooks hooks = tr_new_hooks();
    bool done =
        begin_call(&c, (tr_kernel_object *)kernel, args, count, keywords) &&
        (c.declaration->options.arch != TR_CUDA || tr_choose_stream(c.kept, &hooks.hooks.stream));
    tr_error error;
    tr_status status =
        done ? work(c.instance->compiled, c.args, &hooks.hooks, state, &error) : TR_OK;
    done = succeeded(&hooks, status, &error) && done;
    end_call(&c);
    return done;
}

static PyObject *keep(tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                      const tr_bits *slots) {
    PyObject *kept = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)tr_bound_bytes(instance));
    if (kept) tr_bind_launch(tr_launch_in(kept), instance, variant, args, slots);
    return kept;
}

PyObject *tr_keep_launch(const tr_call *c, const tr_variant *variant, const tr_bits *slots) {
    return keep(c->instance->compiled, variant, c->args, slots);
}

PyObject *tr_bind_instance(PyObject *keeper, tr_instance *instance, const tr_arg *args,
                           tr_bound_launch **bound) {
    TR_LOCAL(tr_bits, slots, instance->ir->slot_count);
    if (!slots) return PyErr_NoMemory();
    memset(slots, 0, (size_t)instance->ir->slot_count * sizeof *slots);
    tr_error error;
    if (tr_fill_slots(instance, args, slots, &error)) return tr_raise(&error);
    PyObject *kept = keep(instance, NULL, args, slots);
    if (kept) *bound = tr_launch_in(kept);
    PyObject *owner = kept ? PyTuple_Pack(2, keeper, kept) : NULL;
    Py_XDECREF(kept);
    return owner;
}

PyObject *tr_bind_kernel(PyObject *kernel, PyObject *arguments, tr_bound_launch **bound) {
    if (!arguments) return tr_bind_launch_object((tr_launch_object *)kernel, bound);
    tr_call c;
    bool began = begin_call(&c, (tr_kernel_object *)kernel, PySequence_Fast_ITEMS(arguments),
                            PyTuple_GET_SIZE(arguments), NULL);
    PyObject *owner =
        began ? tr_bind_instance((PyObject *)c.instance, c.instance->compiled, c.args, bound)
              : NULL;
    end_call(&c);
    return owner;
}
