/* DLPack 1.x and its forerunner: borrowing another library's array as a view, and lending a
 * view. */
#include "extension.h"

enum { HOST = 1, CUDA = 2, PINNED_HOST = 3, MANAGED = 13 };
enum { SIGNED, UNSIGNED, FLOAT, COMPLEX = 5, BOOL };
enum { READ_ONLY = 1, IS_COPY = 2 };

typedef struct {
    char *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* Strides count elements, and are NULL for C order. */
    uint64_t byte_offset;
} tensor;

typedef struct legacy_tensor {
    tensor tensor;
    void *context;
    void (*deleter)(struct legacy_tensor *);
} legacy_tensor;

typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned_tensor *);
    uint64_t flags;
    tensor tensor;
} versioned_tensor;

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";

static uint8_t code_of(tr_type type) {
    return type == TR_BOOL      ? BOOL
           : tr_is_float(type)  ? FLOAT
           : tr_is_signed(type) ? SIGNED
                                : UNSIGNED;
}

/* ---- Borrowing ---- */

static tr_type type_of(const tensor *t) {
    for (tr_type type = TR_BOOL; type <= TR_F64 && t->lanes == 1; type++)
        if (t->code == code_of(type) && t->bits == 8 * tr_types[type].bytes) return type;
    return TR_VOID;
}

static bool describe(const tensor *t, bool takes_complex, tr_view *view) {
    bool is_pair = takes_complex && t->code == COMPLEX;
    tr_type type =
        type_of(is_pair ? &(tensor){.code = FLOAT, .bits = t->bits / 2, .lanes = t->lanes} : t);
    bool on_device = t->device_type == CUDA || t->device_type == MANAGED;
    const char *problem = NULL;
    if (!type) problem = "its elements are not bool, integers, f16, f32 or f64";
    if (t->rank < 0 || t->rank + is_pair > TR_MAX_RANK) problem = "it has too many axes";
    if (on_device ? t->device_id != 0 : t->device_type != HOST && t->device_type != PINNED_HOST)
        problem = "it is neither on the host nor on CUDA device 0";
    if (problem) {
        PyErr_SetString(PyExc_BufferError, problem);
        return false;
    }
    int64_t size = t->bits / 8, dense = size;
    if (is_pair) {
        view->shape[t->rank] = 2;
        view->strides[t->rank] = size / 2;
    }
    for (int axis = t->rank; axis--; dense *= t->shape[axis]) {
        view->shape[axis] = t->shape[axis];
        view->strides[axis] = t->strides ? t->strides[axis] * size : dense;
    }
    view->arg =
        tr_array(type, t->data ? t->data + t->byte_offset : NULL, t->rank + is_pair, view->shape);
    view->arg.element_rank = is_pair;
    view->arg.strides = view->strides;
    view->arg.on_device = on_device;
    return true;
}

static const tensor *tensor_in(PyObject *capsule, uint64_t *flags) {
    if (PyCapsule_IsValid(capsule, LEGACY)) return PyCapsule_GetPointer(capsule, LEGACY);
    if (!PyCapsule_IsValid(capsule, VERSIONED)) {
        PyErr_SetString(PyExc_BufferError, "its __dlpack__ gave no unused DLPack capsule");
        return NULL;
    }
    const versioned_tensor *managed = PyCapsule_GetPointer(capsule, VERSIONED);
    if (managed->major != 1) {
        PyErr_Format(PyExc_BufferError, "it uses version %u of DLPack", managed->major);
        return NULL;
    }
    *flags = managed->flags;
    return &managed->tensor;
}

/* The view keeps the capsule, still marked unused, so the producer's own destructor calls the
 * deleter once the view is gone. */
static PyObject *borrow(PyObject *module, PyObject *args) {
    PyObject *capsule, *on_write;
    int read_only, legacy_is_writable, takes_complex;
    unsigned long long stream;
    if (!PyArg_ParseTuple(args, "OppKpO", &capsule, &read_only, &legacy_is_writable, &stream,
                          &takes_complex, &on_write))
        return NULL;
    uint64_t flags = legacy_is_writable ? 0 : READ_ONLY; /* A legacy capsule has none. */
    const tensor *t = tensor_in(capsule, &flags);
    tr_view *view = t ? (tr_view *)PyType_GenericAlloc(&tr_view_type, 0) : NULL;
    if (!view || !describe(t, takes_complex, view)) {
        Py_XDECREF(view);
        return NULL;
    }
    view->arg.read_only = read_only || flags & (READ_ONLY | IS_COPY);
    view->capsule = Py_NewRef(capsule);
    view->stream = (void *)(uintptr_t)stream;
    view->on_write = on_write == Py_None ? NULL : Py_NewRef(on_write);
    return (PyObject *)view;
}

/* ---- Borrowing a PyTorch tensor without its __dlpack__, which takes microseconds ---- */

/* The table in a type's __dlpack_c_exchange_api__. */
typedef struct {
    uint32_t major, minor;
    void *older, *allocate, *export_managed, *import_managed;
    int (*export_unmanaged)(PyObject *object, tensor *out); /* May be NULL. */
} exchange_table;

static struct {
    const exchange_table *table;
    PyObject *types; /* A tuple. A subclass may stand for anything, so they must match exactly. */
    PyObject *forward_ad, *is_grad_enabled, *increment_version;
    PyObject *level, *requires_grad, *is_neg; /* Names. */
} torch;

static PyObject *admit_tensors(PyObject *module, PyObject *args) {
    PyObject *capsule, *types, *forward_ad, *is_grad_enabled, *increment_version;
    if (!PyArg_ParseTuple(args, "OO!OOO", &capsule, &PyTuple_Type, &types, &forward_ad,
                          &is_grad_enabled, &increment_version))
        return NULL;
    if (torch.table || !PyCapsule_IsValid(capsule, "dlpack_exchange_api")) Py_RETURN_NONE;
    const exchange_table *table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    if (table->major != 1 || !table->export_unmanaged) Py_RETURN_NONE;
    torch.level = PyUnicode_InternFromString("_current_level");
    torch.requires_grad = PyUnicode_InternFromString("requires_grad");
    torch.is_neg = PyUnicode_InternFromString("is_neg");
    if (PyErr_Occurred()) return NULL;
    torch.types = Py_NewRef(types);
    torch.forward_ad = Py_NewRef(forward_ad);
    torch.is_grad_enabled = Py_NewRef(is_grad_enabled);
    torch.increment_version = Py_NewRef(increment_version);
    torch.table = table;
    Py_RETURN_NONE;
}

static bool is_false(PyObject *taken) {
    Py_XDECREF(taken);
    return taken == Py_False;
}

static bool is_plain_tensor(PyObject *object) {
    bool is_known = false;
    for (Py_ssize_t i = 0; torch.table && i < PyTuple_GET_SIZE(torch.types); i++)
        is_known |= (PyObject *)Py_TYPE(object) == PyTuple_GET_ITEM(torch.types, i);
    PyObject *level = is_known ? PyObject_GetAttr(torch.forward_ad, torch.level) : NULL;
    bool has_no_tangent = level && PyLong_AsLong(level) < 0;
    Py_XDECREF(level);
    return has_no_tangent && !PyErr_Occurred() &&
           is_false(PyObject_CallMethodNoArgs(object, torch.is_neg)) &&
           (is_false(PyObject_GetAttr(object, torch.requires_grad)) ||
            (!PyErr_Occurred() && is_false(PyObject_CallNoArgs(torch.is_grad_enabled))));
}

PyObject *tr_borrow_tensor(PyObject *object) {
    tensor t;
    bool is_plain = is_plain_tensor(object) && torch.table->export_unmanaged(object, &t) == 0 &&
                    t.device_type == HOST && t.data;
    tr_view *view = is_plain ? (tr_view *)PyType_GenericAlloc(&tr_view_type, 0) : NULL;
    if (view && describe(&t, false, view)) {
        view->capsule = PyTuple_Pack(1, object);
        if (view->capsule) view->on_write = PyMethod_New(torch.increment_version, view->capsule);
    }
    if (view && !view->on_write) Py_CLEAR(view);
    if (!view) PyErr_Clear();
    return (PyObject *)view;
}

/* ---- Telling the lender of a write ---- */

static bool is_written(const tr_view *view, const tr_instance *instance, const tr_bits *slots) {
    for (int i = 0; i < instance->ir->buffers.count; i++) {
        const tr_buffer_use *use = &instance->uses[i];
        if (use->written && use->slot >= 0 && slots[use->slot] == (uintptr_t)view->arg.data)
            return true;
    }
    return false;
}

bool tr_announce_writes(PyObject *arrays, const tr_instance *instance, const tr_bits *slots) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(arrays); i++) {
        PyObject *array = PySequence_Fast_GET_ITEM(arrays, i);
        const tr_view *view = Py_IS_TYPE(array, &tr_view_type) ? (tr_view *)array : NULL;
        if (!view || !view->on_write || !is_written(view, instance, slots)) continue;
        PyObject *done = PyObject_CallNoArgs(view->on_write);
        if (!done) return false;
        Py_DECREF(done);
    }
    return true;
}

/* ---- Lending ---- */

typedef struct {
    union {
        legacy_tensor legacy;
        versioned_tensor versioned;
    };
    PyObject *view;
    int64_t strides[TR_MAX_RANK];
} loan;

/* A consumer may call this on any thread, and after Python has ended. */
static void end_loan(loan *l) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(l->view);
        PyGILState_Release(state);
    }
    free(l);
}

static void end_legacy(legacy_tensor *t) { end_loan(t->context); }
static void end_versioned(versioned_tensor *t) { end_loan(t->context); }

/* A consumer that takes over the tensor renames the capsule. */
static void end_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY) || PyCapsule_IsValid(capsule, VERSIONED))
        end_loan(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static PyObject *lend(PyObject *module, PyObject *args) {
    tr_view *view;
    int versioned, is_copy;
    if (!PyArg_ParseTuple(args, "O!pp", &tr_view_type, &view, &versioned, &is_copy)) return NULL;
    const tr_arg *array = &view->arg;
    if (!array->is_array) return PyErr_Format(PyExc_BufferError, "the view describes no array");
    if (tr_is_on_adapter(array->data))
        return PyErr_Format(PyExc_BufferError,
                            "an array on WebGPU can be given only as a copy on the host");
    loan *l = malloc(sizeof *l);
    if (!l) return PyErr_NoMemory();
    int size = tr_types[array->type].bytes;
    bool empty = false;
    for (int axis = 0; axis < array->rank; axis++) {
        l->strides[axis] = view->strides[axis] / size;
        empty |= !view->shape[axis];
    }
    tensor t = {.data = empty ? NULL : array->data,
                .device_type = array->on_device ? CUDA : HOST,
                .rank = array->rank,
                .code = code_of(array->type),
                .bits = (uint8_t)(8 * size),
                .lanes = 1,
                .shape = view->shape,
                .strides = l->strides};
    if (versioned)
        l->versioned = (versioned_tensor){1, 0, l, end_versioned, is_copy ? IS_COPY : 0, t};
    else
        l->legacy = (legacy_tensor){t, l, end_legacy};
    l->view = Py_NewRef(view);
    PyObject *capsule = PyCapsule_New(l, versioned ? VERSIONED : LEGACY, end_if_unused);
    if (!capsule) end_loan(l);
    return capsule;
}

PyMethodDef tr_dlpack_functions[] = {
    {"borrow", borrow, METH_VARARGS,
     "borrow(capsule, read_only, legacy_is_writable, stream, takes_complex, on_write) returns a "
     "view, in which a complex number is a vector of 2."},
    {"admit_tensors", admit_tensors, METH_VARARGS,
     "admit_tensors(exchange_table, types, forward_ad, is_grad_enabled, increment_version) lets "
     "calls read PyTorch's tensors directly."},
    {"lend", lend, METH_VARARGS, "lend(view, versioned, is_copy) returns a capsule."},
    {NULL, NULL, 0, NULL},
};
