/* The part of NVRTC that we call. tests/cuda/test_cuda_toolkit.py compares it with nvrtc.h. */
#pragma once

/* clang-format off */
#define TR_NVRTC_CALLS(X)                                                                          \
    X(version,    "nvrtcVersion",           int,          int *, int *)                            \
    X(arch_count, "nvrtcGetNumSupportedArchs", int,       int *)                                   \
    X(archs,      "nvrtcGetSupportedArchs", int,          int *)                                   \
    X(error_text, "nvrtcGetErrorString",    const char *, int)                                     \
    X(create,     "nvrtcCreateProgram",     int,          void **, const char *, const char *,     \
                                                          int, const char *const *,                \
                                                          const char *const *)                     \
    X(compile,    "nvrtcCompileProgram",    int,          void *, int, const char *const *)        \
    X(destroy,    "nvrtcDestroyProgram",    int,          void **)                                 \
    X(log_size,   "nvrtcGetProgramLogSize", int,          void *, size_t *)                        \
    X(log,        "nvrtcGetProgramLog",     int,          void *, char *)                          \
    X(cubin_size, "nvrtcGetCUBINSize",      int,          void *, size_t *)                        \
    X(cubin,      "nvrtcGetCUBIN",          int,          void *, char *)                          \
    X(lto_size,   "nvrtcGetLTOIRSize",      int,          void *, size_t *)                        \
    X(lto,        "nvrtcGetLTOIR",          int,          void *, char *)                          \
    X(ptx_size,   "nvrtcGetPTXSize",        int,          void *, size_t *)                        \
    X(ptx,        "nvrtcGetPTX",            int,          void *, char *)
/* clang-format on */
