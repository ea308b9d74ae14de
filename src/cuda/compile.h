/* From CUDA C to a GPU's code, through NVRTC. */
#pragma once

#include "base/context.h"
#include "runtime/device.h"

/* Loads the first that can compile for the device; with NULL, any. */
bool tr_load_nvrtc(const tr_device_limits *device, tr_error *error);

/* Names the compiler, or fails if there is none. */
const char *tr_nvrtc_identity(tr_ctx *cx);
tr_blob tr_compile_cuda(tr_ctx *cx, const char *text, int capability, bool as_ptx);
tr_blob tr_compile_cuda_to_link(tr_ctx *cx, const char *text, int capability); /* As LTO-IR. */
