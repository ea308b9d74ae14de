/* The module itself: its options, its exceptions, and the way back into Python. */
#include "extension.h"
#include "keyword_call.h"

#include "base/limits.h"
#include "cli/command.h"
#include "runtime/pool.h"
#include "runtime/random.h"

tr_python_state tr_python;

static bool has_chosen_threads; /* The last ti.init was given their number. */

PyObject *tr_raise(const tr_error *error) {
    PyObject *const classes[] = {
        [TR_COMPILE_ERROR] = tr_python.compile_error,
        [TR_TYPE_ERROR] = PyExc_TypeError,
        [TR_VALUE_ERROR] = PyExc_ValueError,
        [TR_OVERFLOW_ERROR] = PyExc_OverflowError,
        [TR_INDEX_ERROR] = PyExc_IndexError,
        [TR_DIVISION_ERROR] = PyExc_ZeroDivisionError,
        [TR_ASSERTION_ERROR] = PyExc_AssertionError,
        [TR_INTERRUPTED] = PyExc_KeyboardInterrupt,
        [TR_MEMORY_ERROR] = PyExc_MemoryError,
        [TR_DEVICE_ERROR] = PyExc_RuntimeError,
        [TR_INTERNAL_ERROR] = PyExc_SystemError,
        [TR_RECURSION_ERROR] = PyExc_RecursionError,
        [TR_SCHEDULE_ERROR] = tr_python.schedule_error,
    };
    return PyErr_Format(classes[error->status], "%s", error->message);
}

PyObject *tr_call_helper(const char *name, const char *format, ...) {
    if (!tr_python.helpers) tr_python.helpers = PyImport_ImportModule("treadle._helpers");
    va_list values;
    va_start(values, format);
    PyObject *args = tr_python.helpers ? Py_VaBuildValue(format, values) : NULL;
    va_end(values);
    PyObject *function = args ? PyObject_GetAttrString(tr_python.helpers, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(args);
    return result;
}

static PyObject *configure(PyObject *module, PyObject *args) {
    int default_float, default_int, bounds, threads, fast_math, disk_cache, interpret, debug, arch;
    if (!PyArg_ParseTuple(args, "iiiippppi", &default_float, &default_int, &bounds, &threads,
                          &fast_math, &disk_cache, &interpret, &debug, &arch))
        return NULL;
    tr_options options = {(tr_type)default_float,
                          (tr_type)default_int,
                          (tr_bounds)bounds,
                          threads,
                          NULL,
                          fast_math,
                          !disk_cache,
                          interpret,
                          (tr_arch)arch,
                          debug};
    tr_error error;
    if (tr_resolve_options(&options, &error)) return tr_raise(&error);
    tr_python.options = options;
    tr_python.generation++;
    has_chosen_threads = threads;
    return PyLong_FromLong(options.threads);
}

static PyObject *has_cuda(PyObject *module, PyObject *nothing) {
    tr_error error;
    return PyBool_FromLong(!tr_resolve_options(&(tr_options){.arch = TR_CUDA}, &error));
}

static PyObject *share_cores(PyObject *module, PyObject *args) {
    int cores, processes;
    if (!PyArg_ParseTuple(args, "ii", &cores, &processes)) return NULL;
    tr_share_cores(cores, processes);
    if (!tr_python.generation || has_chosen_threads) Py_RETURN_NONE;
    tr_error error;
    int threads = tr_default_threads(&error);
    if (!threads) return tr_raise(&error);
    tr_python.options.threads = threads;
    tr_python.generation++;
    Py_RETURN_NONE;
}

static PyObject *set_recorder(PyObject *module, PyObject *recorder) {
    Py_XSETREF(tr_python.recorder, recorder == Py_None ? NULL : Py_NewRef(recorder));
    Py_RETURN_NONE;
}

static PyObject *forget_instances(PyObject *module, PyObject *nothing) {
    tr_python.generation++;
    Py_RETURN_NONE;
}

static PyObject *intercept(PyObject *module, PyObject *function) {
    Py_XSETREF(tr_python.interceptor, function == Py_None ? NULL : Py_NewRef(function));
    Py_RETURN_NONE;
}

static PyObject *seed_random(PyObject *module, PyObject *seed) {
    if (seed == Py_None) {
        tr_rewind_keys();
        Py_RETURN_NONE;
    }
    uint64_t low_bits = PyLong_AsUnsignedLongLongMask(seed);
    if (PyErr_Occurred()) return NULL;
    tr_seed_random(low_bits);
    Py_RETURN_NONE;
}

static PyObject *branch_random(PyObject *module, PyObject *args) {
    unsigned long long number;
    if (!PyArg_ParseTuple(args, "K", &number)) return NULL;
    tr_branch_keys(number);
    Py_RETURN_NONE;
}

static PyObject *command(PyObject *module, PyObject *args) {
    Py_ssize_t count = PyTuple_GET_SIZE(args);
    char **words = PyMem_New(char *, (size_t)count + 1);
    if (!words) return PyErr_NoMemory();
    Py_ssize_t read = 0;
    while (read < count && (words[read] = PyBytes_AsString(PyTuple_GET_ITEM(args, read)))) read++;
    PyObject *status = read == count ? PyLong_FromLong(tr_command((int)count, words)) : NULL;
    PyMem_Free(words);
    return status;
}

static PyObject *unsupported_feature(PyObject *module, PyObject *args) {
    const char *name;
    return PyArg_ParseTuple(args, "s", &name) ? Py_BuildValue("z", tr_unsupported_feature(name))
                                              : NULL;
}

static PyMethodDef functions[] = {
    {"unsupported_feature", unsupported_feature, METH_VARARGS,
     "What a name like ti.ad is part of."},
    {"configure", configure, METH_VARARGS,
     "Sets the options, so that every kernel compiles anew. Returns the number of threads."},
    {"has_cuda", has_cuda, METH_NOARGS, "Whether kernels could run on a GPU."},
    {"share_cores", share_cores, METH_VARARGS,
     "share_cores(cores, processes) lowers the default number of threads."},
    {"set_recorder", set_recorder, METH_O, "Sets what is told of each call, or None."},
    {"forget_instances", forget_instances, METH_NOARGS, "Makes every kernel compile anew."},
    {"intercept", intercept, METH_O, "Sets what each call's Launch is handed to, or None."},
    {"seed_random", seed_random, METH_O, "Restarts the numbers that ti.random gives."},
    {"branch_random", branch_random, METH_VARARGS, "Gives this process numbers of its own."},
    {"command", command, METH_VARARGS, "Runs the treadle command on these bytes objects."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "treadle._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
    if (tr_import_numpy() < 0) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module)
        tr_python.compile_error = PyErr_NewExceptionWithDoc(
            "treadle.CompileError", "A fault in the text of a kernel.", NULL, NULL);
    if (tr_python.compile_error)
        tr_python.schedule_error = PyErr_NewExceptionWithDoc(
            "treadle.ScheduleError", "A schedule that is faulty, or that could change a result.",
            tr_python.compile_error, NULL);
    if (!tr_python.schedule_error ||
        PyModule_AddObjectRef(module, "ScheduleError", tr_python.schedule_error) < 0 ||
        PyModule_AddFunctions(module, tr_schedule_functions) < 0 ||
        PyModule_AddFunctions(module, tr_number_functions) < 0 ||
        PyModule_AddFunctions(module, tr_guard_functions) < 0 ||
        PyModule_AddStringConstant(module, "schedule_heading", TR_SCHEDULE_HEADING) < 0 ||
        PyModule_AddObjectRef(module, "CompileError", tr_python.compile_error) < 0 ||
        PyModule_AddType(module, &tr_kernel_type) < 0 ||
        PyModule_AddType(module, &tr_launch_type) < 0 ||
        PyModule_AddType(module, &tr_recording_type) < 0 ||
        PyModule_AddType(module, &tr_shortcut_type) < 0 ||
        PyModule_AddType(module, &tr_keyword_call_type) < 0 ||
        PyModule_AddType(module, &tr_view_type) < 0 || !tr_add_values(module) ||
        PyModule_AddType(module, &tr_bindable_type) < 0 ||
        PyModule_AddFunctions(module, tr_watching_functions) < 0 ||
        PyModule_AddFunctions(module, tr_prompt_functions) < 0 ||
        PyModule_AddFunctions(module, tr_device_functions) < 0 ||
        PyModule_AddType(module, &tr_plan_type) < 0 ||
        PyModule_AddFunctions(module, tr_xla_functions) < 0 ||
        PyModule_AddFunctions(module, tr_operator_functions) < 0 ||
        PyModule_AddFunctions(module, tr_dlpack_functions) < 0 ||
        PyModule_AddFunctions(module, tr_transform_functions) < 0 ||
        PyModule_AddIntConstant(module, "max_source_bytes", TR_MAX_SOURCE_BYTES) < 0 ||
        PyModule_AddStringConstant(module, "version", TR_VERSION) < 0)
        Py_CLEAR(module);
    return module;
}
