/* Fills in the options that the caller left open, from the environment and the machine. */
#include "driver/driver.h"

#include "base/limits.h"
#include "runtime/launch.h"

#include <stdlib.h>

static const char *setting(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static tr_status resolve_threads(tr_options *options, tr_error *error) {
    if (!options->threads) options->threads = tr_default_threads(error);
    if (!options->threads) return error->status;
    if (options->threads >= 1 && options->threads <= TR_MAX_THREADS) return TR_OK;
    return tr_report(error, TR_VALUE_ERROR, NULL,
                     "the number of threads must be from 1 to %d, not %d", TR_MAX_THREADS,
                     options->threads);
}

static tr_status resolve_bounds(tr_options *options, tr_error *error) {
    if ((unsigned)options->bounds > TR_BOUNDS_ZERO)
        return tr_report(error, TR_VALUE_ERROR, NULL, "the option 'bounds' has no such value");
    const char *name = setting("TREADLE_CHECK_OUT_OF_BOUND");
    if (!name || tr_find_bounds(name, &options->bounds)) return TR_OK;
    return tr_report(error, TR_VALUE_ERROR, NULL,
                     "TREADLE_CHECK_OUT_OF_BOUND must be zero or clamp, not '%.40s'", name);
}

static tr_status resolve_gpu(const tr_options *options, tr_error *error) {
    if ((unsigned)options->arch > TR_WEBGPU || options->interpret)
        return tr_report(
            error, TR_VALUE_ERROR, NULL,
            "the arch must be the CPU or, unless kernels are interpreted, CUDA or WebGPU");
    if (options->arch == TR_WEBGPU) return tr_open_adapter(error) ? TR_OK : error->status;
    const tr_device_limits *device = tr_open_device(error);
    if (!device) return error->status;
    tr_lock_compiler();
    bool can_compile = tr_load_nvrtc(device, error);
    tr_unlock_compiler();
    return can_compile ? TR_OK : error->status;
}

tr_status tr_resolve_options(tr_options *options, tr_error *error) {
    if (!options->default_float) options->default_float = TR_F32;
    if (!options->default_int) options->default_int = TR_I32;
    if (options->default_float != TR_F32 && options->default_float != TR_F64)
        return tr_report(error, TR_VALUE_ERROR, NULL, "the default float type must be f32 or f64");
    if (options->default_int != TR_I32 && options->default_int != TR_I64)
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "the default integer type must be i32 or i64");
    if (resolve_bounds(options, error)) return error->status;

    const char *name = options->isa ? options->isa : setting("TREADLE_ISA");
    const tr_isa *isa = tr_find_isa(name);
    if (!isa)
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "'%.40s' is not an instruction set; TREADLE_ISA takes %s",
                         name ? name : "this processor's", tr_isa_names);
    options->isa = isa->name;
    if (options->arch == TR_CPU)
        options->interpret |= !tr_llvm_identity;
    else if (resolve_gpu(options, error))
        return error->status;
    return resolve_threads(options, error);
}
