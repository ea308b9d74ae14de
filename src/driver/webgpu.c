/* A variant on a WebGPU adapter. WGSL names its bindings in its text, so a variant has a shader for each
 * way in which its arrays have shared the adapter's buffers. */
#include "driver/driver.h"

#include "emit/wgsl.h"
#include "runtime/local.h"
#include "shader/shader.h"

#include <stdlib.h>

/* ---- Which binding each array has ---- */

static bool is_used(const tr_buffer_use *use) {
    return use->slot >= 0 && (use->read || use->written);
}

/* What a binding would hold for it: a whole buffer, or a mirror of these bytes of the host. */
static tr_byte_range memory_of(const tr_buffer_use *use, const tr_bits *slots, int index) {
    tr_byte_range range = {slots[use->slot] >> TR_OFFSET_BITS << TR_OFFSET_BITS, .index = index};
    range.end = range.first + 1;
    if (!tr_is_on_adapter((void *)(uintptr_t)range.first))
        tr_find_span(slots + use->slot, use->rank, tr_types[use->type].bytes, &range.first,
                     &range.end);
    return range;
}

/* They are numbered in the order of the arrays, so that the addresses do not matter. */
bool tr_choose_bindings(const tr_instance *instance, const tr_bits *slots, int most,
                        int *bindings) {
    int buffers = instance->ir->buffers.count, count = 0, next = TR_FIRST_ARRAY_BINDING;
    TR_LOCAL(tr_byte_range, ranges, buffers);
    TR_LOCAL(int, leaders, buffers);
    if (!ranges || !leaders) return false;
    for (int i = 0; i < buffers; i++) {
        bindings[i] = leaders[i] = 0;
        if (is_used(&instance->uses[i])) ranges[count++] = memory_of(&instance->uses[i], slots, i);
    }
    tr_sort_ranges(ranges, count);
    tr_byte_range whole = {0};
    for (const tr_byte_range *r = ranges; r < ranges + count; r++) {
        if (r->first >= whole.end) whole = *r;
        whole.end = TR_MAX(whole.end, r->end);
        leaders[r->index] = whole.index;
    }
    for (int i = 0; i < buffers; i++) {
        if (!is_used(&instance->uses[i])) continue;
        if (!bindings[leaders[i]]) bindings[leaders[i]] = next++;
        bindings[i] = bindings[leaders[i]] = TR_MIN(bindings[leaders[i]], most - 1);
    }
    return true;
}

/* ---- Making a shader ---- */

tr_shader tr_describe_shader(const tr_instance *instance, const tr_ir *ir) {
    TR_LIST(tr_bound_array) arrays = {0};
    bool *is_single = TR_NEW(ir->cx, bool, ir->slot_count);
    tr_shader shader = {tr_describe_program(instance, ir), .binding_count = TR_FIRST_ARRAY_BINDING,
                        is_single, instance->kernel->results};
    for (int i = 0; i < instance->ir->buffers.count; i++) {
        int binding = ir->shader->bindings[i];
        if (binding) TR_PUSH(ir->cx, arrays, (tr_bound_array){instance->uses[i].slot, binding});
        shader.binding_count = TR_MAX(shader.binding_count, binding + 1);
    }
    shader.arrays = arrays.items;
    shader.array_count = arrays.count;
    for (int i = 0; i < ir->params.count; i++)
        is_single[ir->params.items[i]->param.slot] = tr_is_single(ir->params.items[i]);
    shader.work_slots = ir->shader->work_slots;
    shader.resumes = ir->shader->resumes;
    shader.program.prints = ir->shader->prints;
    shader.program.may_fail = true;
    return shader;
}

int tr_most_groups(const tr_ir *ir, const tr_node *launch) {
    if (launch->index < 0) return 1;
    return tr_takes_any_blocks(ir, launch) ? TR_MOST_GROUPS : TR_MOST_PARTIALS;
}

struct tr_bound_shader {
    struct tr_bound_shader *next;
    tr_ctx cx;
    const tr_ir *ir;
    tr_shader shader;
};

typedef struct {
    const tr_instance *instance;
    const tr_variant *variant;
    const int *bindings;
    unsigned features;
    tr_bound_shader *made;
} request;

static size_t bindings_bytes(const request *r) {
    return (size_t)r->instance->ir->buffers.count * sizeof *r->bindings;
}

static void fill_shader(void *state) {
    const request *r = state;
    tr_bound_shader *s = r->made;
    tr_shader_goal goal = {r->features, tr_copy(&s->cx, r->bindings, bindings_bytes(r))};
    s->ir = tr_specialise(&s->cx, r->instance, r->variant->layouts, r->variant->holds,
                          (tr_goal){TR_TO_WGSL, .shader = tr_copy(&s->cx, &goal, sizeof goal)});
    s->shader = tr_describe_shader(r->instance, s->ir);
    if (tr_load_shader(&s->shader, tr_wgsl_text(s->ir), s->cx.error)) tr_bail(&s->cx);
}

void tr_free_shaders(tr_bound_shader *first) {
    for (tr_bound_shader *next; first; first = next) {
        next = first->next;
        tr_unload_shader(&first->shader);
        tr_free_arena(&first->cx);
        free(first);
    }
}

static tr_bound_shader *find_shader(const request *r) {
    tr_bound_shader *s = r->variant->gpu.shaders;
    while (s && memcmp(s->ir->shader->bindings, r->bindings, bindings_bytes(r)) != 0) s = s->next;
    return s;
}

static tr_bound_shader *make_shader(request *r, tr_error *error) {
    tr_gpu_code *code = (tr_gpu_code *)&r->variant->gpu; /* Its list changes under the lock. */
    r->made = calloc(1, sizeof *r->made);
    if (r->made ? !tr_attempt(&r->made->cx, error, fill_shader, r) : tr_lacks_memory(error)) {
        tr_free_shaders(r->made);
        return NULL;
    }
    r->made->next = code->shaders;
    return code->shaders = r->made;
}

static const tr_bound_shader *choose_shader(const tr_instance *instance, const tr_variant *variant,
                                            const tr_run *run) {
    TR_LOCAL(int, bindings, instance->ir->buffers.count);
    const tr_adapter *adapter = tr_open_adapter(run->error);
    if (!adapter) return NULL;
    if (!bindings || !tr_choose_bindings(instance, run->slots, adapter->bindings, bindings)) {
        tr_lacks_memory(run->error);
        return NULL;
    }
    request r = {instance, variant, bindings, adapter->features};
    const tr_bound_shader *found = find_shader(&r);
    if (found) return found;
    if (run->hooks) run->hooks->will_take_long(run->hooks);
    tr_lock_compiler();
    found = find_shader(&r); /* Another thread may have made it meanwhile. */
    if (!found) found = make_shader(&r, run->error);
    tr_unlock_compiler();
    return found;
}

/* ---- Launching ---- */

void tr_run_on_adapter(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                       tr_run *run) {
    TR_LOCAL(tr_host_array, on_host, instance->ir->buffers.count);
    const tr_bound_shader *s = on_host ? choose_shader(instance, variant, run) : NULL;
    if (!on_host) tr_lacks_memory(run->error);
    if (!s) {
        run->stopped = true;
        return;
    }
    const tr_device_program *program = &s->shader.program;
    int64_t groups[program->launch_count + 1];
    int count = 0;
    for (const tr_node *launch = s->ir->body.first; launch; launch = launch->next, count++)
        groups[count] = tr_blocks_wanted(s->ir, launch, run->slots, tr_most_groups(s->ir, launch));
    run->sites = s->ir->sites.items;
    tr_device_call call = tr_describe_call(instance, s->ir, program, args, run->hooks, on_host);
    call.blocks = groups;
    tr_call_shader(&s->shader, &call, run);
}
