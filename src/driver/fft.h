/* A Fourier transform on the GPU, with a kernel fused into each end as cuFFT's callback. Such a
 * kernel has the form that gpu/callback.c describes. */
#pragma once

#include "cuda/cufft.h"
#include "driver/bound.h"

/* One call. Without `ends`, cuFFT itself reads and writes `data`. With them it may still use
 * that memory between its passes. */
typedef struct {
    tr_fft_shape shape;
    const tr_bound_launch *ends[TR_ENDS];
    void *data[TR_ENDS];
    void *stream;
} tr_transform_call;

typedef struct tr_transform tr_transform;

/* The instances must outlive the result. */
tr_transform *tr_plan_transform(const tr_transform_call *call, tr_error *error);
void tr_free_transform(tr_transform *transform);

/* Whether a plan was made for calls like this one. */
bool tr_transform_serves(const tr_transform *transform, const tr_transform_call *call);

/* Why the kernels could not be fused, or NULL. Such a plan only remembers that, and cannot run. */
const char *tr_transform_obstacle(const tr_transform *transform);
tr_status tr_run_transform(const tr_transform *transform, const tr_transform_call *call,
                           tr_error *error);

/* A callback's CUDA text or, for a `capability` other than 0, its LTO-IR. It needs no GPU. The
 * caller holds the compiler's lock. */
tr_blob tr_show_callback(tr_ctx *cx, const tr_bound_launch *kernel, tr_end end, int capability);
