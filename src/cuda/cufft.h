/* cuFFT, loaded at run time. tests/cuda/test_cuda_toolkit.py compares the tables with its headers. */
#pragma once

#include "base/context.h"

/* clang-format off */
#define TR_CUFFT_CALLS(X)                                                                          \
    X(version,      "cufftGetVersion",       int *)                                                \
    X(create,       "cufftCreate",           int *)                                                \
    X(destroy,      "cufftDestroy",          int)                                                  \
    X(make_plan,    "cufftMakePlanMany64",   int, int, long long *, long long *, long long,        \
                                             long long, long long *, long long, long long, int,    \
                                             long long, size_t *)                                  \
    X(set_stream,   "cufftSetStream",        int, void *)                                          \
    X(execute,      "cufftXtExec",           int, void *, void *, int)

/* It has this form from cuFFT 12, which comes with CUDA 13. */
#define TR_CUFFT_CALLBACK_CALLS(X)                                                                 \
    X(set_callback, "cufftXtSetJITCallback", int, const char *, const void *, size_t, int, void **)
/* clang-format on */

/* Each is the number that the headers call CUFFT_<name>. */
enum {
    TR_CUFFT_ALLOC_FAILED = 2,
    TR_CUFFT_FORWARD = -1,
    TR_CUFFT_INVERSE = 1,
    TR_CUFFT_C2C = 41,
    TR_CUFFT_R2C = 42,
    TR_CUFFT_C2R = 44,
    TR_CUFFT_Z2Z = 105,
    TR_CUFFT_D2Z = 106,
    TR_CUFFT_Z2D = 108,
    TR_CUFFT_CB_LD_COMPLEX = 0,
    TR_CUFFT_CB_LD_COMPLEX_DOUBLE = 1,
    TR_CUFFT_CB_LD_REAL = 2,
    TR_CUFFT_CB_LD_REAL_DOUBLE = 3,
    TR_CUFFT_CB_ST_COMPLEX = 4,
    TR_CUFFT_CB_ST_COMPLEX_DOUBLE = 5,
    TR_CUFFT_CB_ST_REAL = 6,
    TR_CUFFT_CB_ST_REAL_DOUBLE = 7,
};

/* The two ends of a transform. Pairs of things are kept in this order. */
typedef enum { TR_LOAD_END, TR_STORE_END, TR_ENDS } tr_end;

/* Rows that follow each other with no gap, in the input and in the output. */
typedef struct {
    int64_t length, rows;
    bool is_double, inverse, is_real[TR_ENDS];
} tr_fft_shape;

/* cuFFT may keep pointers to all of this, so it lives as long as the plan. */
typedef struct {
    const char *name;
    tr_blob code;
    void *arguments; /* In the device's memory. */
} tr_fft_callback;

typedef struct {
    tr_fft_shape shape;
    int handle;
    bool is_made;
} tr_fft_plan;

/* The caller of each has entered the device. `callbacks` is NULL, or has one for each end. */
bool tr_make_fft_plan(tr_fft_plan *plan, tr_fft_callback *callbacks, tr_error *error);
bool tr_run_fft_plan(const tr_fft_plan *plan, void *const data[TR_ENDS], void *stream,
                     tr_error *error);
void tr_free_fft_plan(tr_fft_plan *plan);
