/* treadle: compiles data-parallel kernels, written in Taichi's Python syntax, to SIMD and threads.
 *
 *     tr_module *module = tr_module_from_text("scale.py", text, NULL, &error);
 *     tr_kernel *kernel = tr_module_kernel(module, "scale", &error);
 *     tr_arg args[] = {tr_array(TR_F32, data, 1, shape), tr_float(2.0)};
 *     tr_launch(kernel, args, 2, NULL, &error);
 *     tr_module_free(module);
 *
 * No function ends the process. One that fails returns NULL or a status other than TR_OK, and fills
 * in `error`, which must not be NULL. Every function may be called from many threads at once and
 * after fork(), except that tr_module_free must be the last use of its module. */
#ifndef TREADLE_H
#define TREADLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TR_VERSION "0.1.0"

enum { TR_MAX_RANK = 12, TR_MAX_PARAMS = 8192, TR_MAX_RESULTS = 4096 };

typedef enum {
    TR_VOID, /* No type, or any type. */
    TR_BOOL, /* One byte in memory. */
    TR_I8,
    TR_U8,
    TR_I16,
    TR_U16,
    TR_I32,
    TR_U32,
    TR_I64,
    TR_U64,
    TR_F16, /* IEEE binary16. */
    TR_F32,
    TR_F64
} tr_type;

typedef enum {
    TR_OK,
    TR_COMPILE_ERROR,   /* The kernel's text is faulty. */
    TR_TYPE_ERROR,      /* An argument of the wrong kind, or the wrong number of them. */
    TR_VALUE_ERROR,     /* An argument or option of the right kind that cannot be used. */
    TR_OVERFLOW_ERROR,  /* An integer argument that its parameter's type cannot hold. */
    TR_INDEX_ERROR,     /* The kernel indexed outside an array. */
    TR_DIVISION_ERROR,  /* The kernel divided an integer by zero. */
    TR_ASSERTION_ERROR, /* An `assert` in the kernel failed. */
    TR_INTERRUPTED,     /* The host asked the kernel to stop. */
    TR_MEMORY_ERROR,
    TR_DEVICE_ERROR,   /* There is no usable GPU, or its driver reported a failure. */
    TR_INTERNAL_ERROR, /* A fault in treadle itself. */
    TR_SCHEDULE_ERROR, /* A schedule is faulty, or could change the result. */
    TR_RECURSION_ERROR /* A real function called itself too deeply. */
} tr_status;

typedef struct {
    tr_status status;
    char message[4096]; /* UTF-8. Where the kernel is the cause: file, line, source and a caret. */
} tr_error;

/* With TR_BOUNDS_ZERO a read gives 0, a write is dropped, and each line warns once on stderr. */
typedef enum { TR_BOUNDS_CHECK, TR_BOUNDS_CLAMP, TR_BOUNDS_UNCHECKED, TR_BOUNDS_ZERO } tr_bounds;

typedef enum { TR_CPU, TR_CUDA, TR_WEBGPU } tr_arch;

/* All zeros gives the defaults. */
typedef struct {
    tr_type default_float; /* What `float` and a float literal mean: TR_F32 (default) or TR_F64. */
    tr_type default_int;   /* What `int` and an integer literal mean: TR_I32 (default) or TR_I64. */
    tr_bounds bounds;      /* What an index out of range does. TREADLE_CHECK_OUT_OF_BOUND wins. */
    int threads;           /* 0: TREADLE_NUM_THREADS, or else the cores this process may use. */
    const char *isa;       /* NULL: TREADLE_ISA, or else the host's best. */
    bool fast_math;        /* Let float arithmetic be rewritten as if it were exact. */
    bool no_disk_cache;
    bool interpret; /* Run the reference interpreter instead of machine code. */
    tr_arch arch;
    bool find_races;    /* On the CPU, warn of the races that depend on the data. It is slow. */
    bool fixed_strides; /* On the CPU, compile the strides in, and so compile again for others. */
} tr_options;

/* A number. Its type says which member holds it. */
typedef union {
    int64_t i;  /* Signed integers and TR_BOOL. */
    uint64_t u; /* Unsigned integers. */
    double f;   /* Floats of any width. */
} tr_scalar;

/* An argument or a result: a scalar, or a view of an array that the caller owns. */
typedef struct {
    tr_type type;
    bool is_array;
    bool read_only; /* A kernel that would write the array is refused. */
    bool on_device; /* `data` is in the GPU's memory. A GPU gets copies of other arrays. */
    int rank;
    int element_rank; /* 1 or 2 if the last axes hold vectors or matrices that no annotation states. */
    tr_scalar scalar;
    void *data;             /* The element whose indices are all zero; any alignment. */
    const int64_t *shape;   /* `rank` extents. */
    const int64_t *strides; /* `rank` steps in bytes, of any sign; NULL for C order. */
} tr_arg;

tr_arg tr_int(int64_t value);
tr_arg tr_float(double value);
tr_arg tr_array(tr_type type, void *data, int rank, const int64_t *shape);

typedef struct tr_module tr_module;
typedef struct tr_kernel tr_kernel;

/* Reads the text of a Python file for its kernels, funcs and constants, and runs nothing else in
 * it. `path` is for messages and names. `options` may be NULL; a `default_fp`, `default_ip`,
 * `check_out_of_bound` or `fast_math` in the file's ti.init overrides it. The text is copied. */
tr_module *tr_module_from_text(const char *path, const char *text, const tr_options *options,
                               tr_error *error);
void tr_module_free(tr_module *module);

/* Gives a schedule to each kernel that the text has one for: to all, if it names none. Kernels that
 * tr_module_kernel has already returned stay as they are. Steps are checked when a kernel is
 * compiled. `path` is for messages. The text is copied. */
tr_status tr_module_schedule(tr_module *module, const char *path, const char *text,
                             tr_error *error);

/* The name of the module's kernel number `index`, or NULL past the last. */
const char *tr_module_kernel_name(const tr_module *module, int index);

/* The kernel lives as long as its module. A name such as "step.grad" or "step.dual(x, y)" gives a
 * derivative, which takes the kernel's arguments and then an array for each that it differentiates:
 * those listed, or else all the arrays of floats. tr_export also writes those that were asked for. */
tr_kernel *tr_module_kernel(tr_module *module, const char *name, tr_error *error);

/* How many values the kernel returns. */
int tr_kernel_result_count(const tr_kernel *kernel);

/* Runs the kernel and waits for it. The first launch with each combination of element types, ranks
 * and layouts compiles it. `results` has room for tr_kernel_result_count values, or is NULL. */
tr_status tr_launch(tr_kernel *kernel, const tr_arg *args, int count, tr_arg *results,
                    tr_error *error);

/* Puts a kernel that returns nothing on a CUDA stream (a CUstream of device 0's primary context, or
 * NULL for the default one), after all earlier launches. It waits only if the kernel prints, runs
 * on the CPU, or has an array that is not `on_device`. The arrays must live until it is done. */
tr_status tr_launch_async(tr_kernel *kernel, const tr_arg *args, int count, void *stream,
                          tr_error *error);

/* Waits for all launches, and reports the first error that one met and that is yet unreported. */
tr_status tr_sync(tr_error *error);

/* Restarts the numbers that ti.random gives, in all modules. Until then the seed is 0. */
void tr_seed_random(uint64_t seed);

/* Text that shows the kernel at a `stage`: "ir", "nests", "loops", "llvm", "asm", "c", "cuda", "ptx" or
 * "wgsl". With `args` NULL the annotations must state each array's dtype and ndim; the arrays are then
 * taken to be separate, in C order and of one size. The caller frees the text with free(). */
char *tr_inspect(tr_kernel *kernel, const tr_arg *args, int count, const char *stage,
                 tr_error *error);

/* Like tr_inspect, but reports what was done with each loop, and why not more. */
char *tr_explain(tr_kernel *kernel, const tr_arg *args, int count, tr_error *error);

/* Writes a header and code for all the module's kernels into `folder`, for a program that does not
 * use this library. `emit` is "c", "object", "cuda" or, for a JavaScript module, "webgpu". The
 * annotations must state each array's dtype and ndim. The files and functions are named after the
 * module's path. On failure nothing is written. */
tr_status tr_export(tr_module *module, const char *emit, const char *folder, tr_error *error);

#ifdef __cplusplus
}
#endif

#endif
