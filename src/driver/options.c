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

tr_status tr_resolve_options(tr_options *options, tr_error *error) {
    if (!options->default_float) options->default_float = TR_F32;
    if (!options->default_int) options->default_int = TR_I32;
    if (options->default_float != TR_F32 && options->default_float != TR_F64)
        return tr_report(error, TR_VALUE_ERROR, NULL, "the default float type must be f32 or f64");
    if (options->default_int != TR_I32 && options->default_int != TR_I64)
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "the default integer type must be i32 or i64");
    if ((unsigned)options->bounds > TR_BOUNDS_UNCHECKED)
        return tr_report(error, TR_VALUE_ERROR, NULL, "the option 'bounds' has no such value");

    const char *name = options->isa ? options->isa : setting("TREADLE_ISA");
    const tr_isa *isa = tr_find_isa(name);
    if (!isa)
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "'%.40s' is not an instruction set; TREADLE_ISA takes %s",
                         name ? name : "this processor's", tr_isa_names);
    options->isa = isa->name;
    options->interpret |= !tr_llvm_identity;
    return resolve_threads(options, error);
}
