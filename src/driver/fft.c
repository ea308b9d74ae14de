#include "driver/fft.h"

#include "emit/cuda.h"
#include "runtime/local.h"
#include "runtime/random.h"

#include <stdlib.h>

static const char *const names[TR_ENDS] = {"treadle_load", "treadle_store"};

struct tr_transform {
    tr_ctx cx;
    tr_fft_plan plan;
    const tr_instance *instances[TR_ENDS];
    tr_blob keys[TR_ENDS];
    const tr_ir *irs[TR_ENDS];
    tr_fft_callback callbacks[TR_ENDS];
    tr_error obstacle;
};

typedef struct {
    tr_transform *transform;
    const tr_transform_call *call;
} planning;

/* ---- Callbacks ---- */

static const char *array_on_host(const tr_bound_launch *k) {
    for (int i = 0; i < k->instance->arg_count; i++) {
        const tr_buffer *b = k->instance->places[i].buffer;
        if (b && !k->args[i].on_device && (b->read || b->written)) return b->name;
    }
    return NULL;
}

/* All that a callback's code, or the lack of one, depends on besides the instance. */
static tr_blob key_of(tr_ctx *cx, const tr_bound_launch *k) {
    tr_launch_facts facts = tr_find_facts(cx, k->instance, k->args, TR_CUDA);
    size_t layouts = (size_t)k->instance->ir->buffers.count * sizeof(tr_layout);
    size_t claims = (size_t)k->instance->claims.proof.claim_count;
    char *key = tr_alloc(cx, layouts + claims + 1);
    memcpy(key, facts.layouts, layouts);
    memcpy(key + layouts, facts.holds, claims);
    key[layouts + claims] = (char)(array_on_host(k) != NULL);
    return (tr_blob){key, layouts + claims + 1};
}

static const tr_ir *callback_ir(tr_ctx *cx, const tr_bound_launch *k) {
    tr_launch_facts facts = tr_find_facts(cx, k->instance, k->args, TR_CUDA);
    return tr_specialise(cx, k->instance, facts.layouts, facts.holds, (tr_goal){TR_TO_CALLBACK});
}

static tr_blob code_of(const tr_ir *ir, tr_end end, int capability) {
    tr_printer *p = tr_new_cuda_printer(ir->cx);
    const char *function = tr_print_callback(p, ir, names[end], end == TR_STORE_END);
    const char *text = tr_format(ir->cx, "%s%s", tr_print_cuda_prelude(p), function);
    return capability ? tr_compile_cuda_to_link(ir->cx, text, capability)
                      : (tr_blob){text, strlen(text)};
}

tr_blob tr_show_callback(tr_ctx *cx, const tr_bound_launch *kernel, tr_end end, int capability) {
    return code_of(callback_ir(cx, kernel), end, capability);
}

/* ---- Planning ---- */

static void make_plan(tr_transform *t, tr_fft_callback *callbacks) {
    tr_error *error = t->cx.error;
    bool made = tr_enter_device(NULL, error) && tr_make_fft_plan(&t->plan, callbacks, error);
    if (tr_leave_with(made, error)) tr_bail(&t->cx);
}

static void fuse(void *state) {
    const planning *p = state;
    tr_transform *t = p->transform;
    tr_ctx *cx = &t->cx;
    const tr_device_limits *device = tr_open_device(cx->error);
    if (!device) tr_bail(cx);
    for (tr_end end = 0; end < TR_ENDS; end++) {
        const char *name = array_on_host(p->call->ends[end]);
        if (name) tr_fail_with(cx, TR_VALUE_ERROR, "'%s' is in the host's memory", name);
        t->irs[end] = callback_ir(cx, p->call->ends[end]);
    }
    for (tr_end end = 0; end < TR_ENDS; end++) {
        tr_fft_callback *c = &t->callbacks[end];
        *c = (tr_fft_callback){names[end], code_of(t->irs[end], end, device->capability)};
        size_t words = TR_SLOT_PARAMS + (size_t)t->irs[end]->slot_count;
        if (tr_device_allocate(&c->arguments, words * sizeof(tr_bits), cx->error)) tr_bail(cx);
    }
    make_plan(t, t->callbacks);
}

static void plan(void *state) {
    const planning *p = state;
    tr_transform *t = p->transform;
    t->plan.shape = p->call->shape;
    if (!p->call->ends[TR_LOAD_END]) {
        make_plan(t, NULL);
        return;
    }
    for (tr_end end = 0; end < TR_ENDS; end++) {
        t->instances[end] = p->call->ends[end]->instance;
        t->keys[end] = key_of(&t->cx, p->call->ends[end]);
    }
    tr_attempt(&t->cx, &t->obstacle, fuse, state);
}

tr_transform *tr_plan_transform(const tr_transform_call *call, tr_error *error) {
    tr_transform *t = calloc(1, sizeof *t);
    if (!t) {
        tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while planning a transform");
        return NULL;
    }
    tr_lock_compiler();
    bool planned = tr_attempt(&t->cx, error, plan, &(planning){t, call});
    tr_unlock_compiler();
    if (planned) return t;
    tr_free_transform(t);
    return NULL;
}

void tr_free_transform(tr_transform *t) {
    tr_error ignored;
    if (tr_enter_device(NULL, &ignored) && tr_settle_errors(&ignored)) tr_free_fft_plan(&t->plan);
    tr_leave_device();
    for (tr_end end = 0; end < TR_ENDS; end++)
        if (t->callbacks[end].arguments) tr_device_free(t->callbacks[end].arguments);
    tr_free_arena(&t->cx);
    free(t);
}

const char *tr_transform_obstacle(const tr_transform *t) {
    return t->obstacle.status ? t->obstacle.message : NULL;
}

/* ---- Running ---- */

typedef struct {
    tr_ctx cx;
    const tr_transform *transform;
    const tr_transform_call *call;
    bool same;
} comparing;

static void compare_keys(void *state) {
    comparing *c = state;
    for (tr_end end = 0; end < TR_ENDS; end++) {
        tr_blob key = key_of(&c->cx, c->call->ends[end]);
        if (memcmp(key.bytes, c->transform->keys[end].bytes, key.size) != 0) return;
    }
    c->same = true;
}

bool tr_transform_serves(const tr_transform *t, const tr_transform_call *call) {
    const tr_fft_shape *a = &t->plan.shape, *b = &call->shape;
    if (a->length != b->length || a->rows != b->rows || a->is_double != b->is_double ||
        a->inverse != b->inverse)
        return false;
    for (tr_end end = 0; end < TR_ENDS; end++)
        if (a->is_real[end] != b->is_real[end] ||
            t->instances[end] != (call->ends[end] ? call->ends[end]->instance : NULL))
            return false;
    if (!t->instances[TR_LOAD_END]) return true;
    comparing c = {.transform = t, .call = call};
    tr_error ignored; /* Planning anew meets the same fault, and reports it. */
    tr_attempt(&c.cx, &ignored, compare_keys, &c);
    tr_free_arena(&c.cx);
    return c.same;
}

static bool send_arguments(const tr_transform *t, const tr_transform_call *call, tr_end end,
                           tr_error *error) {
    const tr_ir *ir = t->irs[end];
    if (!ir) return true;
    TR_LOCAL(tr_bits, params, TR_SLOT_PARAMS + ir->slot_count);
    if (!params) return !tr_lacks_memory(error);
    tr_bits *slots = params + TR_SLOT_PARAMS;
    memcpy(slots, call->ends[end]->slots,
           (size_t)t->instances[end]->ir->slot_count * sizeof *slots);
    if (ir->random_key) slots[ir->random_key->param.slot] = tr_next_key();
    params[TR_SITES_PARAM] = (uintptr_t)ir->sites.items;
    return tr_send_params(t->callbacks[end].arguments, params, ir->slot_count, call->stream, error);
}

tr_status tr_run_transform(const tr_transform *t, const tr_transform_call *call, tr_error *error) {
    bool fine = tr_enter_device(call->stream, error) &&
                send_arguments(t, call, TR_LOAD_END, error) &&
                send_arguments(t, call, TR_STORE_END, error) &&
                tr_run_fft_plan(&t->plan, call->data, call->stream, error);
    return tr_leave_with(fine, error);
}
