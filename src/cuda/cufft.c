#include "cuda/cufft.h"

#include "runtime/cuda.h"

enum { FIRST_VERSION_WITH_CALLBACKS = 12000 };

static struct { TR_CUFFT_CALLS(TR_AS_POINTER) } cufft;
static struct { TR_CUFFT_CALLBACK_CALLS(TR_AS_POINTER) } newer;
static int version; /* Zero until it is loaded. */

static bool did(int result, const char *what, tr_error *error) {
    if (!result) return true;
    tr_report(error, result == TR_CUFFT_ALLOC_FAILED ? TR_MEMORY_ERROR : TR_DEVICE_ERROR, NULL,
              "cuFFT could not %s (error %d)", what, result);
    return false;
}

static bool find_calls(const char *const *symbols, int count, void *pointers, tr_error *error) {
    static const char *const names[] = {"libcufft.so.12", "/usr/local/cuda/lib64/libcufft.so",
                                        "libcufft.so.11", NULL};
    return tr_load_library("TREADLE_CUFFT", names, symbols, count, pointers, error);
}

static bool load(tr_error *error) {
    static const char *const symbols[] = {TR_CUFFT_CALLS(TR_AS_SYMBOL)};
    return version || (find_calls(symbols, TR_COUNT(symbols), &cufft, error) &&
                       did(cufft.version(&version), "start", error));
}

static bool set_callbacks(const tr_fft_plan *plan, tr_fft_callback *callbacks, tr_error *error) {
    static const char *const symbols[] = {TR_CUFFT_CALLBACK_CALLS(TR_AS_SYMBOL)};
    /* By end, whether it is real, and whether it is f64. */
    static const int kinds[TR_ENDS][2][2] = {
        {{TR_CUFFT_CB_LD_COMPLEX, TR_CUFFT_CB_LD_COMPLEX_DOUBLE},
         {TR_CUFFT_CB_LD_REAL, TR_CUFFT_CB_LD_REAL_DOUBLE}},
        {{TR_CUFFT_CB_ST_COMPLEX, TR_CUFFT_CB_ST_COMPLEX_DOUBLE},
         {TR_CUFFT_CB_ST_REAL, TR_CUFFT_CB_ST_REAL_DOUBLE}}};
    if (version < FIRST_VERSION_WITH_CALLBACKS)
        return !tr_report(error, TR_DEVICE_ERROR, NULL, "callbacks need the cuFFT of CUDA 13");
    bool fine = newer.set_callback || find_calls(symbols, TR_COUNT(symbols), &newer, error);
    for (tr_end end = 0; fine && end < TR_ENDS; end++) {
        tr_fft_callback *c = &callbacks[end];
        int kind = kinds[end][plan->shape.is_real[end]][plan->shape.is_double];
        fine = did(newer.set_callback(plan->handle, c->name, c->code.bytes, c->code.size, kind,
                                      &c->arguments),
                   "take a callback", error);
    }
    return fine;
}

static int type_of(const tr_fft_shape *shape) {
    if (shape->is_real[TR_LOAD_END]) return shape->is_double ? TR_CUFFT_D2Z : TR_CUFFT_R2C;
    if (shape->is_real[TR_STORE_END]) return shape->is_double ? TR_CUFFT_Z2D : TR_CUFFT_C2R;
    return shape->is_double ? TR_CUFFT_Z2Z : TR_CUFFT_C2C;
}

bool tr_make_fft_plan(tr_fft_plan *plan, tr_fft_callback *callbacks, tr_error *error) {
    long long length = plan->shape.length;
    size_t work_bytes;
    plan->is_made = load(error) && did(cufft.create(&plan->handle), "start a plan", error);
    if (!plan->is_made || (callbacks && !set_callbacks(plan, callbacks, error))) return false;
    return did(cufft.make_plan(plan->handle, 1, &length, NULL, 1, 0, NULL, 1, 0,
                               type_of(&plan->shape), plan->shape.rows, &work_bytes),
               callbacks ? "make a plan with callbacks" : "make a plan", error);
}

bool tr_run_fft_plan(const tr_fft_plan *plan, void *const data[TR_ENDS], void *stream,
                     tr_error *error) {
    int direction = plan->shape.inverse ? TR_CUFFT_INVERSE : TR_CUFFT_FORWARD;
    return did(cufft.set_stream(plan->handle, stream), "use a stream", error) &&
           did(cufft.execute(plan->handle, data[TR_LOAD_END], data[TR_STORE_END], direction),
               "run a transform", error);
}

void tr_free_fft_plan(tr_fft_plan *plan) {
    if (plan->is_made) cufft.destroy(plan->handle);
    plan->is_made = false;
}
