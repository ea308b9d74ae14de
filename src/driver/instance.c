/* Makes instances: from a kernel's text, or from the IR of another instance. */
#include "driver/derivative.h"

#include <stdlib.h>

typedef struct {
    tr_instance *instance;
    tr_host *host;
    const tr_instance *parent;
    tr_rewrite *rewrite;
    void *state;
} making;

static tr_buffer_use *uses_of(const tr_ir *ir) {
    tr_buffer_use *uses = TR_NEW(ir->cx, tr_buffer_use, ir->buffers.count);
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *b = ir->buffers.items[i];
        uses[i] = (tr_buffer_use){b->type,        b->rank,     b->slot,
                                  b->written,     b->read,     b->tested,
                                  tr_for_gpu(ir), b->gathered, ir->options.fixed_strides};
    }
    return uses;
}

/* Returns, by slot, whether it is one. */
static const bool *list_deciding_slots(tr_instance *instance) {
    const tr_ir *ir = instance->ir;
    bool *decides = TR_NEW(ir->cx, bool, ir->slot_count);
    for (int i = 0; i < instance->claims.slots.count; i++)
        decides[instance->claims.slots.items[i]] = true;
    for (int i = 0; i < ir->buffers.count; i++)
        for (int k = ir->buffers.count <= TR_MANY_ARRAYS;
             instance->uses[i].slot >= 0 && k <= 2 * instance->uses[i].rank; k++)
            decides[instance->uses[i].slot + k] = true;
    for (int slot = 0; slot < ir->slot_count; slot++)
        if (decides[slot]) TR_PUSH(ir->cx, instance->deciding, slot);
    for (int i = 0; i < TR_MEMOS; i++)
        instance->memos[i].inputs = TR_NEW(ir->cx, _Atomic tr_bits, instance->deciding.count);
    return decides;
}

static tr_place array_place(const tr_buffer *b) {
    return (tr_place){b, b->slot, b->type, b->rank, b->written};
}

static tr_place scalar_place(const tr_instance *instance, const tr_node *param, tr_type type,
                             const bool *decides) {
    tr_place p = {NULL, param->param.slot, type, .decides = decides[param->param.slot]};
    p.is_fixed = p.decides || (instance->long_loops && !tr_is_float(type));
    if (tr_is_float(type)) return p;
    p.least = (int64_t)tr_type_min(type);
    p.most = (int64_t)TR_MIN(tr_type_max(type), INT64_MAX);
    return p;
}

static void list_places(tr_instance *instance, const bool *decides) {
    const tr_ir *ir = instance->ir;
    TR_LIST(tr_place) places = {0};
    int arrays = 0, scalars = 0;
    for (int i = 0; i < instance->kernel->param_count; i++) {
        const tr_param *param = &instance->kernel->params[i];
        TR_PUSH(ir->cx, places,
                param->kind == TR_ARRAY_PARAM ? array_place(ir->buffers.items[arrays++])
                : param->kind == TR_SCALAR_PARAM
                    ? scalar_place(instance, ir->params.items[scalars++], param->type, decides)
                    : (tr_place){.slot = -1});
    }
    for (int i = 0; i < instance->binding.fields.count; i++)
        TR_PUSH(ir->cx, places, array_place(ir->buffers.items[arrays++]));
    for (int i = 0; i < instance->binding.hidden.count; i++)
        TR_PUSH(ir->cx, places,
                (tr_place){.slot = instance->binding.hidden.items[i]->param->param.slot});
    for (; arrays < ir->buffers.count; arrays++)
        if (ir->buffers.items[arrays]->slot >= 0)
            TR_PUSH(ir->cx, places, array_place(ir->buffers.items[arrays]));
    instance->places = places.items;
    instance->arg_count = places.count;
}

/* Works out all that launches need to know of the IR. */
static void finish(tr_instance *instance) {
    const tr_ir *ir = instance->ir;
    instance->uses = uses_of(ir);
    if (!instance->latest_key) instance->latest_key = TR_NEW(ir->cx, _Atomic uint64_t, 1);
    instance->races = TR_NEW(ir->cx, tr_races, 1);
    instance->claims = tr_find_claims(ir, tr_small_space(ir));
    list_places(instance, list_deciding_slots(instance));
}

static tr_ir *own_copy(tr_instance *instance, const tr_ir *ir) {
    tr_ir *copy = tr_clone_ir(&instance->cx, ir);
    tr_unshare_tables(copy);
    return copy;
}

static void take_ir(tr_instance *instance, tr_ir *ir) {
    tr_lower_to_loops(ir);
    instance->marked = tr_contains(&ir->body, TR_MARK) ? own_copy(instance, ir) : NULL;
    if (instance->marked) tr_remove_marks(ir);
    tr_run_instance_passes(ir);
    instance->ir = ir;
}

static void make_ir(tr_instance *instance, tr_host *host) {
    take_ir(instance,
            tr_translate_kernel(&instance->cx, host, instance->kernel, &instance->binding));
}

static void translate(void *state) {
    const making *t = state;
    tr_instance *instance = t->instance;
    tr_binding *binding = &instance->binding;
    tr_ctx *cx = &instance->cx;
    binding->args =
        tr_copy(cx, binding->args, (size_t)instance->kernel->param_count * sizeof(tr_arg));
    instance->element_shapes = TR_NEW(cx, tr_dims, instance->kernel->param_count);
    for (int i = 0; i < instance->kernel->param_count; i++) {
        const tr_param *param = &instance->kernel->params[i];
        if (param->kind == TR_ARRAY_PARAM)
            instance->element_shapes[i] = tr_element_shape(param, &binding->args[i]);
    }
    make_ir(instance, t->host);
    tr_find_long_loops(instance);
    if (!instance->for_large_calls && tr_any_is_long(instance->long_loops, binding->args)) {
        instance->for_large_calls = true;
        binding->index_type = TR_I64;
        make_ir(instance, t->host);
    }
    binding->templates = NULL;
    finish(instance);
}

static void derive(void *state) {
    const making *m = state;
    tr_ir *ir = own_copy(m->instance, m->parent->marked ? m->parent->marked : m->parent->ir);
    if (m->parent->marked) tr_run_instance_passes(ir);
    tr_begin_deriving(ir);
    m->rewrite(ir, m->state);
    tr_end_deriving(ir);
    take_ir(m->instance, ir);
    finish(m->instance);
}

static tr_instance *make(const tr_instance *start, void (*work)(void *), making m,
                         tr_error *error) {
    m.instance = malloc(sizeof *start);
    if (!m.instance) {
        tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while compiling a kernel");
        return NULL;
    }
    memcpy(m.instance, start, sizeof *start);
    if (tr_attempt(&m.instance->cx, error, work, &m)) return m.instance;
    tr_free_instance(m.instance);
    return NULL;
}

tr_instance *tr_new_instance(tr_host *host, const tr_declaration *kernel, const tr_arg *args,
                             const tr_value *templates, bool large, tr_error *error) {
    if (tr_check_arrays(kernel, args, error)) return NULL;
    for (int i = 0; i < kernel->param_count; i++)
        large |= kernel->params[i].kind == TR_ARRAY_PARAM && tr_is_large(&args[i]);
    tr_instance start = {.kernel = kernel,
                         .for_large_calls = large,
                         .binding = {args, templates, .index_type = large ? TR_I64 : TR_I32}};
    return make(&start, translate, (making){.host = host}, error);
}

tr_instance *tr_derive_instance(const tr_instance *parent, tr_rewrite *rewrite, void *state,
                                tr_error *error) {
    tr_instance start = {.kernel = parent->kernel,
                         .binding = parent->binding,
                         .element_shapes = parent->element_shapes,
                         .long_loops = parent->long_loops,
                         .for_large_calls = parent->for_large_calls,
                         .latest_key = parent->latest_key,
                         .replays_key = parent->replays_key};
    tr_lock_compiler(); /* Cloning leaves notes on the parent's nodes. */
    tr_instance *made = make(&start, derive, (making){NULL, NULL, parent, rewrite, state}, error);
    tr_unlock_compiler();
    return made;
}

void tr_free_instance(tr_instance *instance) {
    for (tr_derivative *d = instance->derivatives, *next; d; d = next) {
        next = d->next;
        tr_free_instance(d->instance);
    }
    if (instance->repeatable && instance->repeatable != instance)
        tr_free_instance(instance->repeatable);
    if (instance->variants) tr_free_variants(instance->variants);
    if (instance->races) tr_free_races(*instance->races);
    tr_free_arena(&instance->cx);
    free(instance);
}
