/* The one function that XLA calls for every kernel. It runs on any thread, many at once, and never
 * takes Python's lock. */
#include "xla.h"
#include "xla_plan.h"

#include "runtime/local.h"

static void *to_xla(const tr_xla_api *api, const tr_error *error) {
    static const struct {
        const char *name;
        int code;
    } kinds[TR_RECURSION_ERROR + 1] = {
        [TR_OVERFLOW_ERROR] = {"OverflowError: ", TR_XLA_OUT_OF_RANGE},
        [TR_INDEX_ERROR] = {"IndexError: ", TR_XLA_OUT_OF_RANGE},
        [TR_DIVISION_ERROR] = {"ZeroDivisionError: ", TR_XLA_OUT_OF_RANGE},
        [TR_ASSERTION_ERROR] = {"AssertionError: ", TR_XLA_FAILED_PRECONDITION},
        [TR_RECURSION_ERROR] = {"RecursionError: ", TR_XLA_RESOURCE_EXHAUSTED},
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

typedef struct {
    int line;
    char path[1024], text[1024];
} late_warning;

/* The code that happens to be running is not at fault, so an error is shown but not raised. */
static int give_warning(void *state) {
    late_warning *w = state;
    if (PyErr_WarnExplicit(PyExc_RuntimeWarning, w->text, w->path, w->line, NULL, NULL) < 0)
        PyErr_WriteUnraisable(NULL);
    free(w);
    return 0;
}

/* Leaves it for Python's main thread or, if that cannot take it, writes it to stderr. */
static bool warn_later(tr_hooks *hooks, const tr_span *at, const char *text) {
    late_warning *w = malloc(sizeof *w);
    if (w) {
        w->line = at->line;
        snprintf(w->path, sizeof w->path, "%s", at->source->path);
        snprintf(w->text, sizeof w->text, "%s", text);
        if (Py_IsInitialized() && Py_AddPendingCall(give_warning, w) == 0) return false;
    }
    free(w);
    tr_warn(&(tr_run){0}, at, text);
    return false;
}

/* Under vmap, all results and some operands have a first axis of items, which run in turn. */
typedef struct {
    const tr_xla_frame *frame;
    bool is_mapped;
    int64_t items;
} batch;

/* Where a link's next item is, and how far it is to the one after. */
typedef struct {
    const char *address;
    size_t stride;
} cursor;

/* Returns whether the buffer is what the plan was made for. */
static bool find_buffer(const tr_plan *plan, const batch *b, const tr_link *link, cursor *at) {
    static const int dtypes[] = {
        [TR_BOOL] = TR_XLA_PRED, [TR_I8] = TR_XLA_S8,   [TR_U8] = TR_XLA_U8,
        [TR_I16] = TR_XLA_S16,   [TR_U16] = TR_XLA_U16, [TR_I32] = TR_XLA_S32,
        [TR_U32] = TR_XLA_U32,   [TR_I64] = TR_XLA_S64, [TR_U64] = TR_XLA_U64,
        [TR_F16] = TR_XLA_F16,   [TR_F32] = TR_XLA_F32, [TR_F64] = TR_XLA_F64};
    const tr_arg *arg = &plan->bound->args[link->place];
    bool has_shape = !link->is_scalar;
    const tr_xla_list *list = link->result >= 0 ? &b->frame->rets : &b->frame->args;
    int index = link->result >= 0 ? link->result : link->operand;
    const tr_xla_buffer *buffer = list->args[index];
    if (list->types[index] != TR_XLA_BUFFER || buffer->struct_size < sizeof *buffer) return false;
    bool has_items = has_shape ? buffer->rank > arg->rank : buffer->rank && buffer->dims[0] != 1;
    int first = b->is_mapped && (link->result >= 0 || has_items);
    if (buffer->dtype != dtypes[link->type] || (has_shape && buffer->rank != first + arg->rank) ||
        (first && (!buffer->rank || buffer->dims[0] != b->items)))
        return false;
    for (int axis = first; axis < buffer->rank; axis++)
        if (buffer->dims[axis] != (has_shape ? arg->shape[axis - first] : 1)) return false;
    *at = (cursor){buffer->data, first ? link->bytes : 0};
    return true;
}

static bool find_buffers(const tr_plan *plan, batch *b, cursor *cursors) {
    const tr_xla_frame *frame = b->frame;
    if (frame->args.size != plan->operand_count || frame->rets.size != plan->result_count)
        return false;
    const tr_xla_buffer *result = b->is_mapped && plan->result_count ? frame->rets.args[0] : NULL;
    b->items = result && result->rank ? result->dims[0] : 1;
    for (int i = 0; i < plan->link_count; i++)
        if (!find_buffer(plan, b, &plan->links[i], &cursors[i])) return false;
    return true;
}

/* Fills in the slots for one item, and moves the cursors on to the next. */
static tr_status take_item(const tr_plan *plan, cursor *cursors, tr_bits *slots, tr_error *error) {
    for (int i = 0; i < plan->link_count; i++) {
        const tr_link *link = &plan->links[i];
        const char *address = cursors[i].address;
        cursors[i].address += cursors[i].stride;
        slots[link->slot] = (uintptr_t)address;
        if (plan->bound->args[link->place].is_array) continue;
        tr_arg scalar = {link->type, .scalar.u = tr_read_element(link->type, address)};
        if (tr_fill_scalar(plan->bound->instance->kernel, link->place, &scalar, &slots[link->slot],
                           error))
            return error->status;
    }
    return TR_OK;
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

static tr_status run_item(const tr_plan *plan, tr_bits *slots, tr_hooks *hooks, tr_error *error) {
    tr_bound_launch *b = plan->bound;
    bool on_gpu = tr_for_gpu(b->instance->ir);
    if (on_gpu && tr_settle_variant(b, error)) return error->status;
    const tr_variant *variant = b->variant;
    if (!variant && tr_choose_variant(b->instance, slots, NULL, &variant, error))
        return error->status;
    for (const tr_link *link = plan->links; link < plan->links + plan->link_count; link++) {
        void *memory = (void *)(uintptr_t)slots[link->slot];
        if (link->cleared && !on_gpu) memset(memory, 0, link->bytes);
        if (link->cleared && on_gpu && tr_device_clear(memory, link->bytes, hooks->stream, error))
            return error->status;
    }
    return tr_run_variant(b->instance, variant, b->args, slots, NULL, hooks, error);
}

static void *run(tr_plan *plan, const tr_xla_frame *frame, bool is_mapped) {
    const tr_ir *ir = plan->bound->instance->ir;
    batch b = {frame, is_mapped};
    TR_LOCAL(cursor, cursors, plan->link_count);
    TR_LOCAL(tr_bits, slots, ir->slot_count);
    if (!cursors || !slots) return fail(frame, "out of memory");
    if (!find_buffers(plan, &b, cursors))
        return fail(frame, "the operands are not those that the kernel was compiled for");
    memcpy(slots, plan->bound->slots, (size_t)ir->slot_count * sizeof *slots);
    tr_error error;
    /* XLA cannot hear of an error later, so a GPU's kernel that can fail is waited for. */
    tr_hooks hooks = tr_plain_hooks(NULL);
    hooks.warn = warn_later;
    hooks.awaits_errors = true;
    void *failure = tr_for_gpu(ir) ? find_stream(frame, &hooks.stream) : NULL;
    for (int64_t item = 0; item < b.items && !failure; item++)
        if (take_item(plan, cursors, slots, &error) || run_item(plan, slots, &hooks, &error))
            failure = to_xla(frame->api, &error);
    if (plan->prints) fflush(stdout);
    return failure;
}

/* XLA sorts the attributes by name, which gives this order. The second may be missing. */
enum { KEY, MAPPED, ATTRIBUTES };

static bool read_attributes(const tr_xla_frame *frame, int64_t *values) {
    if (frame->struct_size < sizeof *frame || frame->stage != TR_XLA_EXECUTE ||
        frame->attrs.size < 1 || frame->attrs.size > ATTRIBUTES)
        return false;
    for (int i = 0; i < frame->attrs.size; i++) {
        const tr_xla_scalar *scalar = frame->attrs.attrs[i];
        if (frame->attrs.types[i] != TR_XLA_SCALAR || scalar->dtype != TR_XLA_S64) return false;
        values[i] = *(const int64_t *)scalar->value;
    }
    return true;
}

static void *handle(tr_xla_frame *frame) {
    for (tr_xla_extension *each = frame->extension_start; each; each = each->next) {
        if (each->type != TR_XLA_METADATA) continue;
        introduce(frame->api, ((tr_xla_metadata_extension *)each)->metadata);
        return NULL;
    }
    int64_t attributes[ATTRIBUTES] = {0};
    if (!read_attributes(frame, attributes))
        return fail(frame, "XLA called a kernel in a way that is not known");
    tr_plan *plan = tr_borrow_plan(attributes[KEY]);
    if (!plan)
        return fail(frame, "this program calls a kernel that is not in this process; "
                           "trace and lower the function here");
    void *failure = run(plan, frame, attributes[MAPPED]);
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
