/* What treadle.fft needs: what a call of a kernel touches, and cuFFT's plans. A call is given as a
 * pair of a kernel and a tuple of arguments, whose arrays are NumPy's or views. */
#include "hooks.h"
#include "kernel.h"

#include "driver/fft.h"
#include "runtime/local.h"

/* Each plan may hold as much of the GPU's memory as its data takes. */
enum { MAX_PLANS = 8 };

typedef struct {
    PyObject *owner, *arguments;
    tr_bound_launch *launch;
} binding;

static bool bind(binding *b, PyObject *call) {
    PyObject *kernel;
    bool is_call =
        PyArg_ParseTuple(call, "O!O!", &tr_kernel_type, &kernel, &PyTuple_Type, &b->arguments);
    return (b->owner = is_call ? tr_bind_kernel(kernel, b->arguments, &b->launch) : NULL);
}

/* ---- Looking at a call ---- */

static PyObject *spans_of(const tr_ir *ir, const tr_bits *slots) {
    PyObject *spans = PyList_New(0);
    for (int i = 0; spans && i < ir->buffers.count; i++) {
        const tr_buffer *b = ir->buffers.items[i];
        if (b->slot < 0) continue;
        uint64_t first, end;
        tr_find_span(slots + b->slot, b->rank, tr_types[b->type].bytes, &first, &end);
        PyObject *span = Py_BuildValue("KKi", first, end, b->written);
        if (!span || PyList_Append(spans, span) < 0) Py_CLEAR(spans);
        Py_XDECREF(span);
    }
    return spans;
}

static PyObject *footprint(PyObject *module, PyObject *call) {
    binding b;
    if (!bind(&b, call)) return NULL;
    const tr_ir *ir = b.launch->instance->ir;
    PyObject *result = Py_BuildValue("Nii", spans_of(ir, b.launch->slots), ir->random_key != NULL,
                                     ir->options.threads);
    Py_DECREF(b.owner);
    return result;
}

typedef struct {
    tr_ctx cx;
    binding b;
    int end, capability;
    tr_blob code;
} showing;

static void show(void *state) {
    showing *s = state;
    s->code = tr_show_callback(&s->cx, s->b.launch, (tr_end)s->end, s->capability);
}

static PyObject *show_callback(PyObject *module, PyObject *args) {
    showing s = {0};
    PyObject *call;
    if (!PyArg_ParseTuple(args, "O!pi", &PyTuple_Type, &call, &s.end, &s.capability) ||
        !bind(&s.b, call))
        return NULL;
    tr_error error;
    tr_lock_compiler();
    bool shown = tr_attempt(&s.cx, &error, show, &s);
    tr_unlock_compiler();
    PyObject *code =
        shown ? PyBytes_FromStringAndSize(s.code.bytes, (Py_ssize_t)s.code.size) : tr_raise(&error);
    tr_free_arena(&s.cx);
    Py_DECREF(s.b.owner);
    return code;
}

/* ---- One turn for a whole transform, whose threads write different rows of one array ---- */

/* Adds an end's arrays to a turn that has room for them. Its slots start at `first`. */
static bool add_to_turn(const binding *b, int first, tr_buffer_use *uses, tr_bits *slots,
                        tr_turn *turn) {
    const tr_instance *instance = b->launch->instance;
    memcpy(slots + first, b->launch->slots, (size_t)instance->ir->slot_count * sizeof *slots);
    for (int i = 0; i < instance->ir->buffers.count; i++) {
        if (instance->uses[i].slot < 0) continue;
        uses[turn->count] = instance->uses[i];
        uses[turn->count++].slot += first;
    }
    return tr_announce_writes(b->arguments, instance, slots + first);
}

static PyObject *call_in_turn(const binding *ends, PyObject *function, PyObject *arguments) {
    const tr_ir *load = ends[0].launch->instance->ir, *store = ends[1].launch->instance->ir;
    TR_LOCAL(tr_buffer_use, uses, load->buffers.count + store->buffers.count);
    TR_LOCAL(tr_bits, slots, load->slot_count + store->slot_count);
    if (!uses || !slots) return PyErr_NoMemory();
    tr_turn turn = {uses, slots};
    bool may_run = add_to_turn(&ends[0], 0, uses, slots, &turn) &&
                   add_to_turn(&ends[1], load->slot_count, uses, slots, &turn) &&
                   tr_wait_for_turn(&turn);
    PyObject *result;
    pthread_cleanup_push(tr_sleep_for_good, NULL);
    result = may_run ? PyObject_CallObject(function, arguments) : NULL;
    pthread_cleanup_pop(0);
    tr_end_turn(&turn);
    return result;
}

static PyObject *in_turn(PyObject *module, PyObject *args) {
    PyObject *calls[TR_ENDS], *function, *arguments, *result = NULL;
    if (!PyArg_ParseTuple(args, "O!O!OO!", &PyTuple_Type, &calls[0], &PyTuple_Type, &calls[1],
                          &function, &PyTuple_Type, &arguments))
        return NULL;
    binding ends[TR_ENDS];
    if (!bind(&ends[0], calls[0])) return NULL;
    if (bind(&ends[1], calls[1])) {
        for (tr_end end = 0; end < TR_ENDS; end++)
            ((tr_kernel_object *)PyTuple_GET_ITEM(calls[end], 0))->shares_turn = true;
        result = call_in_turn(ends, function, arguments);
        Py_DECREF(ends[1].owner);
    }
    Py_DECREF(ends[0].owner);
    return result;
}

/* ---- Plans. Each is a capsule, whose context keeps the instances alive. ---- */

static void free_plan(PyObject *capsule) {
    tr_free_transform(PyCapsule_GetPointer(capsule, NULL));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

static PyObject *new_plan(const tr_transform_call *call, const binding *ends) {
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_transform *made = tr_plan_transform(call, &error);
    PyEval_RestoreThread(released);
    if (!made) return tr_raise(&error);
    PyObject *capsule = PyCapsule_New(made, NULL, free_plan);
    if (!capsule) tr_free_transform(made);
    if (!capsule || !ends[TR_LOAD_END].owner) return capsule;
    PyCapsule_SetContext(capsule, PyTuple_Pack(2, ends[0].owner, ends[1].owner));
    if (PyErr_Occurred()) Py_CLEAR(capsule);
    return capsule;
}

/* The plan goes to the front of the list, which keeps it alive. */
static const tr_transform *plan_for(PyObject *plans, const tr_transform_call *call,
                                    const binding *ends) {
    Py_ssize_t i = 0, count = PyList_GET_SIZE(plans);
    while (i < count &&
           !tr_transform_serves(PyCapsule_GetPointer(PyList_GET_ITEM(plans, i), NULL), call))
        i++;
    PyObject *plan = i < count ? Py_NewRef(PyList_GET_ITEM(plans, i)) : new_plan(call, ends);
    bool kept = plan && PyList_SetSlice(plans, i, i + 1, NULL) == 0 &&
                PyList_Insert(plans, 0, plan) == 0 &&
                PyList_SetSlice(plans, MAX_PLANS, PY_SSIZE_T_MAX, NULL) == 0;
    Py_XDECREF(plan);
    return kept ? PyCapsule_GetPointer(PyList_GET_ITEM(plans, 0), NULL) : NULL;
}

static bool run(const tr_transform *plan, tr_transform_call *call, const binding *ends) {
    PyObject *arguments = PyList_New(0);
    for (tr_end end = 0; arguments && end < TR_ENDS && ends[end].owner; end++)
        if (PyList_SetSlice(arguments, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, ends[end].arguments) < 0)
            Py_CLEAR(arguments);
    tr_error error;
    bool done = arguments && tr_choose_stream(arguments, &call->stream) &&
                (!tr_run_transform(plan, call, &error) || tr_raise(&error)) &&
                tr_follow_launch(arguments, call->stream);
    Py_XDECREF(arguments);
    return done;
}

static PyObject *transform(PyObject *module, PyObject *args) {
    PyObject *plans, *calls[TR_ENDS] = {0}, *result = NULL;
    long long length, rows;
    int is_double, inverse, real_in, real_out, runs;
    unsigned long long in, out;
    if (!PyArg_ParseTuple(args, "O!(LLpppp)(KK)p|O!O!", &PyList_Type, &plans, &length, &rows,
                          &is_double, &inverse, &real_in, &real_out, &in, &out, &runs,
                          &PyTuple_Type, &calls[0], &PyTuple_Type, &calls[1]))
        return NULL;
    binding ends[TR_ENDS] = {0};
    if (!calls[1] || (bind(&ends[0], calls[0]) && bind(&ends[1], calls[1]))) {
        tr_transform_call call = {{length, rows, is_double, inverse, {real_in, real_out}},
                                  {ends[0].launch, ends[1].launch},
                                  {(void *)(uintptr_t)in, (void *)(uintptr_t)out}};
        const tr_transform *plan = plan_for(plans, &call, ends);
        if (plan && (!runs || tr_transform_obstacle(plan) || run(plan, &call, ends)))
            result = Py_BuildValue("z", tr_transform_obstacle(plan));
    }
    Py_XDECREF(ends[0].owner);
    Py_XDECREF(ends[1].owner);
    return result;
}

PyMethodDef tr_transform_functions[] = {
    {"footprint", footprint, METH_VARARGS,
     "footprint(kernel, arguments) gives (first byte, end, whether written) for each array, "
     "whether "
     "the kernel draws random numbers, and its most threads."},
    {"in_turn", in_turn, METH_VARARGS,
     "in_turn(load, store, function, arguments) calls the function once no other thread's kernel "
     "meets the two calls. Their kernels must be called only in this way from then on."},
    {"show_callback", show_callback, METH_VARARGS,
     "show_callback(call, stores, capability) gives LTO-IR, or CUDA text if capability is 0."},
    {"transform", transform, METH_VARARGS,
     "transform(plans, shape, addresses, runs[, load, store]) gives why it could not fuse the two "
     "calls, or None. One thread at a time may use a list of plans."},
    {NULL, NULL, 0, NULL},
};
