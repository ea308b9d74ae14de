/* The one function that XLA calls for every kernel. It runs on any thread, many at once, and never
 * touches Python. */
#include "xla.h"
#include "xla_plan.h"

static void *to_xla(const tr_xla_api *api, const tr_error *error) {
    static const struct {
        const char *name;
        int code;
    } kinds[TR_INTERNAL_ERROR + 1] = {
        [TR_OVERFLOW_ERROR] = {"OverflowError: ", TR_XLA_OUT_OF_RANGE},
        [TR_INDEX_ERROR] = {"IndexError: ", TR_XLA_OUT_OF_RANGE},
        [TR_DIVISION_ERROR] = {"ZeroDivisionError: ", TR_XLA_OUT_OF_RANGE},
        [TR_ASSERTION_ERROR] = {"AssertionError: ", TR_XLA_FAILED_PRECONDITION},
        [TR_MEMORY_ERROR] = {"", TR_XLA_RESOURCE_EXHAUSTED},
    };
    const char *name = kinds[error->status].name;
    char message[sizeof error->message + 32];
    snprintf(message, sizeof message, "%s%s", name ? name : "", error->message);
    return api->new_error(&(tr_xla_new_error){sizeof(tr_xla_new_error), NULL, message,
                                              name ? kinds[error->status].code : TR_XLA_INTERNAL});
}

static void *fail(const tr_xla_frame *frame, const char *message) {
    tr_error error;
    tr_report(&error, TR_INTERNAL_ERROR, NULL, "treadle: %s", message);
    return to_xla(frame->api, &error);
}

/* Before 0.9, JAX gives no table here and takes only the oldest version. Later ones drop versions
 * after a year, so they hear their own; what we read of theirs is checked by its stated size. */
static void introduce(const tr_xla_api *api, tr_xla_metadata *metadata) {
    metadata->api_version =
        (tr_xla_version){sizeof(tr_xla_version), NULL, TR_XLA_MAJOR,
                         api ? api->api_version.minor_version : TR_XLA_OLDEST_MINOR};
    metadata->traits = 0;
}

/* The buffer, if it is what the plan was made for. */
static const tr_xla_buffer *buffer_at(const tr_xla_list *list, int index, tr_type type,
                                      const tr_arg *arg) {
    static const int dtypes[] = {
        [TR_BOOL] = TR_XLA_PRED, [TR_I8] = TR_XLA_S8,   [TR_U8] = TR_XLA_U8,
        [TR_I16] = TR_XLA_S16,   [TR_U16] = TR_XLA_U16, [TR_I32] = TR_XLA_S32,
        [TR_U32] = TR_XLA_U32,   [TR_I64] = TR_XLA_S64, [TR_U64] = TR_XLA_U64,
        [TR_F16] = TR_XLA_F16,   [TR_F32] = TR_XLA_F32, [TR_F64] = TR_XLA_F64};
    const tr_xla_buffer *buffer = list->args[index];
    if (list->types[index] != TR_XLA_BUFFER || buffer->struct_size < sizeof *buffer ||
        buffer->dtype != dtypes[type] || (arg->is_array && buffer->rank != arg->rank))
        return NULL;
    for (int axis = 0; axis < buffer->rank; axis++)
        if (buffer->dims[axis] != (arg->is_array ? arg->shape[axis] : 1)) return NULL;
    return buffer;
}

static tr_status mismatch(const tr_plan *plan, tr_error *error) {
    return tr_report(error, TR_INTERNAL_ERROR, NULL,
                     "treadle: the operands are not those that %s() was compiled for",
                     plan->instance->kernel->name);
}

static tr_status fill_slots(const tr_plan *plan, const tr_xla_frame *frame, tr_bits *slots,
                            tr_error *error) {
    if (frame->args.size != plan->operand_count || frame->rets.size != plan->result_count)
        return mismatch(plan, error);
    memcpy(slots, plan->slots, (size_t)plan->instance->ir->slot_count * sizeof *slots);
    for (const tr_link *link = plan->links; link < plan->links + plan->link_count; link++) {
        const tr_arg *arg = &plan->args[link->param];
        const tr_xla_buffer *buffer = link->result < 0
                                          ? buffer_at(&frame->args, link->operand, link->type, arg)
                                          : buffer_at(&frame->rets, link->result, link->type, arg);
        if (!buffer) return mismatch(plan, error);
        slots[link->slot] = (uintptr_t)buffer->data;
        if (arg->is_array) continue;
        tr_arg scalar = {link->type, .scalar.u = tr_read_element(link->type, buffer->data)};
        if (tr_fill_scalar(plan->instance->kernel, link->param, &scalar, &slots[link->slot], error))
            return error->status;
    }
    return TR_OK;
}

static void *run_on_cpu(const tr_plan *plan, const tr_xla_frame *frame, tr_bits *slots) {
    tr_error error;
    const tr_variant *variant = plan->variant;
    if (!variant && tr_choose_variant(plan->instance, slots, NULL, &variant, &error))
        return to_xla(frame->api, &error);
    for (const tr_link *link = plan->links; link < plan->links + plan->link_count; link++)
        if (link->cleared) memset((void *)(uintptr_t)slots[link->slot], 0, link->bytes);
    if (!tr_run_variant(plan->instance, variant, plan->args, slots, NULL, NULL, &error))
        return NULL;
    return to_xla(frame->api, &error);
}

/* A table that is too old to name the device leaves it to the driver to refuse another's stream. */
static void *find_stream(const tr_xla_frame *frame, void **stream) {
    const tr_xla_api *api = frame->api;
    tr_xla_get_device device = {sizeof device, NULL, frame->ctx, 0};
    tr_xla_get_stream query = {sizeof query, NULL, frame->ctx, NULL};
    void *failure = api->struct_size >= sizeof *api ? api->get_device(&device) : NULL;
    if (!failure && device.device_ordinal)
        failure = fail(frame, "kernels run on the first GPU only; give each GPU a process of its "
                              "own, with CUDA_VISIBLE_DEVICES");
    if (!failure) failure = api->get_stream(&query);
    *stream = query.stream;
    return failure;
}

static void carry_on(tr_hooks *hooks) {}
static bool never(tr_hooks *hooks) { return false; }
static void print(tr_hooks *hooks, const char *text, size_t length) {
    fwrite(text, 1, length, stdout);
}

/* XLA has no later moment at which to hear of an error, so a kernel that can fail is waited for. */
static void *run_on_gpu(tr_plan *plan, const tr_xla_frame *frame, tr_bits *slots) {
    tr_hooks hooks = {carry_on, never, print, .awaits_errors = true};
    void *failure = find_stream(frame, &hooks.stream);
    if (failure) return failure;
    tr_error error;
    tr_bits no_results[1];
    const tr_variant *variant = plan->variant;
    tr_status status =
        variant ? TR_OK : tr_choose_variant(plan->instance, plan->slots, NULL, &variant, &error);
    if (!status) plan->variant = variant;
    for (const tr_link *link = plan->links; link < plan->links + plan->link_count; link++)
        if (link->cleared && !status)
            status = tr_device_clear((void *)(uintptr_t)slots[link->slot], link->bytes,
                                     hooks.stream, &error);
    if (!status)
        status =
            tr_run_variant(plan->instance, variant, plan->args, slots, no_results, &hooks, &error);
    return status ? to_xla(frame->api, &error) : NULL;
}

static void *run(tr_plan *plan, const tr_xla_frame *frame) {
    const tr_ir *ir = plan->instance->ir;
    tr_bits slots[ir->slot_count + 1];
    tr_error error;
    if (fill_slots(plan, frame, slots, &error)) return to_xla(frame->api, &error);
    void *failure =
        tr_for_gpu(ir) ? run_on_gpu(plan, frame, slots) : run_on_cpu(plan, frame, slots);
    if (plan->prints) fflush(stdout);
    return failure;
}

static const int64_t *key_of(const tr_xla_attributes *attributes) {
    if (attributes->size != 1 || attributes->types[0] != TR_XLA_SCALAR) return NULL;
    const tr_xla_scalar *scalar = attributes->attrs[0];
    return scalar->dtype == TR_XLA_S64 ? scalar->value : NULL;
}

static void *handle(tr_xla_frame *frame) {
    for (tr_xla_extension *each = frame->extension_start; each; each = each->next) {
        if (each->type != TR_XLA_METADATA) continue;
        introduce(frame->api, ((tr_xla_metadata_extension *)each)->metadata);
        return NULL;
    }
    const int64_t *key = frame->struct_size >= sizeof *frame && frame->stage == TR_XLA_EXECUTE
                             ? key_of(&frame->attrs)
                             : NULL;
    if (!key) return fail(frame, "XLA called a kernel in a way that is not known");
    tr_plan *plan = tr_borrow_plan(*key);
    if (!plan)
        return fail(frame, "this program calls a kernel that is not in this process; "
                           "trace and lower the function here");
    void *failure = run(plan, frame);
    tr_give_back_plan(plan);
    return failure;
}

static PyObject *wrap_handler(PyObject *module, PyObject *unused) {
    return PyCapsule_New((void *)handle, NULL, NULL);
}

PyMethodDef tr_xla_functions[] = {
    {"xla_handler", wrap_handler, METH_NOARGS, "The handler, for jax.ffi.register_ffi_target."},
    {NULL, NULL, 0, NULL},
};
