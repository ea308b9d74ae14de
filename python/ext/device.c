/* The GPU's memory and its queue of work, for treadle._storage. Each of these may wait for the
 * device, so each lets other threads run meanwhile. */
#include "export.h"

#include "driver/first_touch.h"
#include "runtime/block_copies.h"
#include "runtime/os.h"

static PyObject *none_or_raise(PyThreadState *released, tr_status status, const tr_error *error) {
    PyEval_RestoreThread(released);
    return status ? tr_raise(error) : Py_NewRef(Py_None);
}

static PyObject *on_gpu(PyObject *module, PyObject *unused) {
    return PyBool_FromLong(tr_python.options.arch != TR_CPU);
}

static void free_memory(PyObject *capsule) {
    void *memory = PyCapsule_GetPointer(capsule, NULL);
    PyThreadState *released = PyEval_SaveThread();
    tr_gpu_free(memory);
    PyEval_RestoreThread(released);
}

static PyObject *allocate(PyObject *module, PyObject *size) {
    size_t bytes = PyLong_AsSize_t(size);
    if (PyErr_Occurred()) return NULL;
    void *memory;
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_status status = tr_gpu_allocate(tr_python.options.arch, &memory, bytes, &error);
    PyEval_RestoreThread(released);
    if (status) return tr_raise(&error);
    PyObject *owner = PyCapsule_New(memory, NULL, free_memory);
    if (!owner) tr_gpu_free(memory);
    return owner ? Py_BuildValue("NN", owner, PyLong_FromVoidPtr(memory)) : NULL;
}

static PyObject *copy_with(tr_status copy(void *, const void *, size_t, tr_error *),
                           PyObject *args) {
    unsigned long long to, from, bytes;
    if (!PyArg_ParseTuple(args, "KKK", &to, &from, &bytes)) return NULL;
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_status status = copy((void *)(uintptr_t)to, (void *)(uintptr_t)from, bytes, &error);
    return none_or_raise(released, status, &error);
}

static PyObject *to_host(PyObject *module, PyObject *args) { return copy_with(tr_gpu_read, args); }

static PyObject *to_device(PyObject *module, PyObject *args) {
    return copy_with(tr_gpu_write, args);
}

static PyObject *clear(PyObject *module, PyObject *args) {
    unsigned long long address, bytes;
    if (!PyArg_ParseTuple(args, "KK", &address, &bytes)) return NULL;
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    tr_status status = tr_gpu_clear((void *)(uintptr_t)address, bytes, &error);
    return none_or_raise(released, status, &error);
}

static PyObject *hand_over(PyObject *module, PyObject *number) {
    void *stream = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred()) return NULL;
    tr_error error;
    PyThreadState *released = PyEval_SaveThread();
    return none_or_raise(released, tr_device_hand_over(stream, &error), &error);
}

static PyObject *discard(PyObject *module, PyObject *args) {
    unsigned long long address, bytes;
    if (!PyArg_ParseTuple(args, "KK", &address, &bytes)) return NULL;
    tr_discard_pages(address, bytes);
    tr_free_block_copies(); /* They may be as large as the fields that are going. */
    Py_RETURN_NONE;
}

static PyObject *touch(PyObject *module, PyObject *args) {
    unsigned long long address, bytes;
    if (!PyArg_ParseTuple(args, "KK", &address, &bytes)) return NULL;
    int threads = tr_python.options.threads;
    PyThreadState *released = PyEval_SaveThread();
    tr_touch_pages(address, bytes, threads);
    return none_or_raise(released, TR_OK, NULL);
}

static PyObject *open_adapter(PyObject *module, PyObject *args) {
    const char *library;
    if (!PyArg_ParseTuple(args, "y", &library)) return NULL;
    if (*library) tr_suggest_wgpu(library);
    tr_error error;
    const tr_adapter *adapter = tr_open_adapter(&error);
    return adapter ? Py_BuildValue("yN", adapter->name, PyBool_FromLong(adapter->is_software))
                   : tr_raise(&error);
}

PyMethodDef tr_device_functions[] = {
    {"open_adapter", open_adapter, METH_VARARGS,
     "Given where wgpu-native is, returns the WebGPU adapter's name and whether it is software."},
    {"export_webgpu", tr_export_from_python, METH_VARARGS, "See treadle._export."},
    {"discard", discard, METH_VARARGS, "discard(address, bytes) gives back the host's pages."},
    {"touch", touch, METH_VARARGS, "touch(address, bytes) has each thread touch its own pages."},
    {"on_gpu", on_gpu, METH_NOARGS, "Whether kernels run on the GPU."},
    {"allocate", allocate, METH_O, "Returns the owner and the address of so many zero bytes."},
    {"to_host", to_host, METH_VARARGS, "to_host(to, source, bytes) waits for all kernels."},
    {"to_device", to_device, METH_VARARGS, "to_device(to, source, bytes)"},
    {"clear", clear, METH_VARARGS, "clear(address, bytes) does not wait."},
    {"hand_over", hand_over, METH_O, "Orders a stream after all our work so far."},
    {"sync", tr_wait_for_device, METH_NOARGS,
     "Waits for all kernels, and raises their first error."},
    {NULL, NULL, 0, NULL},
};
