/* Makes instances, and chooses and makes their variants. */
#include "driver/driver.h"

#include "base/limits.h"
#include "runtime/random.h"
#include "runtime/turns.h"

#include <stdlib.h>

enum {
    /* Past this many, a launch that proves a new set of claims runs code that assumes none. */
    MAX_VARIANTS = 64,
    INTERVALS_ON_STACK = 512,
};

static pthread_mutex_t compiler = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&compiler); }
void tr_unlock_compiler(void) { pthread_mutex_unlock(&compiler); }
static void guard_fork(void) { pthread_atfork(take_lock, tr_unlock_compiler, tr_unlock_compiler); }

void tr_lock_compiler(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_fork);
    take_lock();
}

/* ---- Instances ---- */

typedef struct {
    tr_instance *instance;
    tr_host *host;
} translation;

static tr_buffer_use *uses_of(const tr_ir *ir) {
    tr_buffer_use *uses = TR_NEW(ir->cx, tr_buffer_use, ir->buffers.count);
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *b = ir->buffers.items[i];
        uses[i] = (tr_buffer_use){b->type, b->rank,   b->slot,        b->written,
                                  b->read, b->tested, tr_for_gpu(ir), b->gathered};
    }
    return uses;
}

static void list_deciding_slots(tr_instance *instance) {
    const tr_ir *ir = instance->ir;
    bool *decides = TR_NEW(ir->cx, bool, ir->slot_count);
    for (int i = 0; i < instance->claims.slots.count; i++)
        decides[instance->claims.slots.items[i]] = true;
    for (int i = 0; i < ir->buffers.count; i++)
        for (int k = 0; instance->uses[i].slot >= 0 && k < 2 * instance->uses[i].rank; k++)
            decides[instance->uses[i].slot + 1 + k] = true;
    for (int slot = 0; slot < ir->slot_count; slot++)
        if (decides[slot]) TR_PUSH(ir->cx, instance->deciding, slot);
    for (int i = 0; i < TR_MEMOS; i++)
        instance->memos[i].inputs = TR_NEW(ir->cx, _Atomic tr_bits, instance->deciding.count);
}

static void make_ir(tr_instance *instance, tr_host *host) {
    tr_ir *ir = tr_translate_kernel(&instance->cx, host, instance->kernel, &instance->binding);
    tr_run_instance_passes(ir);
    instance->ir = ir;
}

static void translate(void *state) {
    const translation *t = state;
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
    const tr_ir *ir = instance->ir;
    instance->uses = uses_of(ir);
    instance->races = TR_NEW(cx, tr_races, 1);
    const tr_device_limits *device = tr_for_gpu(ir) ? tr_open_device(cx->error) : NULL;
    /* A smaller loop would leave processors idle, with blocks of the usual size. */
    instance->claims = tr_find_claims(ir, device ? device->processors * TR_USUAL_BLOCK : 0);
    list_deciding_slots(instance);
}

static tr_instance *new_instance(tr_host *host, const tr_declaration *kernel, const tr_arg *args,
                                 const tr_value *templates, bool large, tr_error *error) {
    if (tr_check_arrays(kernel, args, error)) return NULL;
    tr_instance *instance = calloc(1, sizeof *instance);
    if (!instance) {
        tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while compiling a kernel");
        return NULL;
    }
    instance->for_large_calls = large;
    for (int i = 0; i < kernel->param_count; i++)
        instance->for_large_calls |=
            kernel->params[i].kind == TR_ARRAY_PARAM && tr_is_large(&args[i]);
    instance->kernel = kernel;
    instance->binding =
        (tr_binding){args, templates, .index_type = instance->for_large_calls ? TR_I64 : TR_I32};
    if (tr_attempt(&instance->cx, error, translate, &(translation){instance, host}))
        return instance;
    tr_free_instance(instance);
    return NULL;
}

tr_instance *tr_new_instance(tr_host *host, const tr_declaration *kernel, const tr_arg *args,
                             const tr_value *templates, tr_error *error) {
    return new_instance(host, kernel, args, templates, false, error);
}

tr_instance *tr_new_large_instance(tr_host *host, const tr_declaration *kernel, const tr_arg *args,
                                   tr_error *error) {
    return new_instance(host, kernel, args, NULL, true, error);
}

static void free_variant(tr_variant *variant) {
    tr_unload(variant->code);
    tr_unload_program(&variant->gpu.program);
    tr_free_arena(&variant->cx);
    free(variant);
}

void tr_free_instance(tr_instance *instance) {
    if (instance->variants) {
        tr_lock_compiler();
        for (tr_variant *v = instance->variants, *next; v; v = next) {
            next = v->next;
            free_variant(v);
        }
        tr_unlock_compiler();
    }
    if (instance->races) tr_free_races(*instance->races);
    tr_free_arena(&instance->cx);
    free(instance);
}

/* ---- Variants ---- */

/* What a launch is, as far as code depends on it. */
typedef struct {
    tr_instance *instance;
    const tr_layout *layouts;
    uint8_t *holds;
    tr_ctx scratch;
    tr_variant *variant;
} request;

static size_t layout_bytes(const tr_instance *instance) {
    return (size_t)instance->ir->buffers.count * sizeof(tr_layout);
}

static tr_code machine_code(tr_ctx *cx, const tr_ir *ir) {
    const tr_isa *isa = tr_find_isa(ir->options.isa);
    if (!tr_host_runs(isa))
        tr_fail_with(cx, TR_VALUE_ERROR, "this processor cannot run %s code; change TREADLE_ISA",
                     isa->name);
    const char *text = tr_emit_llvm(ir, isa);
    if (ir->options.no_disk_cache)
        return tr_load_object(cx, tr_compile_llvm(cx, text, isa, TR_OBJECT_TO_LOAD));
    const char *key = tr_format(cx, "treadle " TR_VERSION ", %s\n%s", tr_llvm_identity, text);
    tr_blob object = tr_cache_load(cx, key);
    if (!object.bytes) {
        object = tr_compile_llvm(cx, text, isa, TR_OBJECT_TO_LOAD);
        tr_cache_store(cx, key, object);
    }
    return tr_load_object(cx, object);
}

static void keep_scratch_plan(tr_variant *v, const tr_scratch_plan *plan) {
    tr_scratch_array *arrays = tr_copy(&v->cx, plan->arrays, (size_t)plan->count * sizeof *arrays);
    for (int i = 0; i < plan->count; i++) arrays[i].name = tr_format(&v->cx, "%s", arrays[i].name);
    v->scratch = *plan;
    v->scratch.arrays = arrays;
    v->scratch.proof.ops =
        tr_copy(&v->cx, plan->proof.ops, (size_t)plan->proof.op_count * sizeof(tr_proof_op));
}

/* The lowered IR is dropped, so what the runtime needs of it moves to the variant's own arena. */
static void keep_tables(tr_variant *v, const tr_ir *ir, const tr_ir *original) {
    v->tasks = TR_NEW(&v->cx, tr_task, ir->tasks.count);
    for (int i = 0; i < ir->tasks.count; i++) {
        const tr_task *task = ir->tasks.items[i];
        memcpy(&v->tasks[i], task, sizeof *task);
        v->tasks[i].reductions =
            tr_copy(&v->cx, task->reductions, (size_t)task->reduction_count * sizeof(tr_reduction));
    }
    keep_scratch_plan(v, &ir->scratch);
    v->probes = tr_copy(&v->cx, ir->probes.items, (size_t)ir->probes.count * sizeof(tr_probe));
    v->probe_count = ir->probes.count;
    v->first_probe_site = ir->first_probe_site;
    if (ir->sites.count == original->sites.count) return;
    tr_site *sites = tr_copy(&v->cx, ir->sites.items, (size_t)ir->sites.count * sizeof *sites);
    for (int i = original->sites.count; i < ir->sites.count; i++)
        sites[i].pieces =
            tr_copy(&v->cx, sites[i].pieces, (size_t)sites[i].count * sizeof(tr_piece));
    v->sites = sites;
}

static void fill_variant(void *state) {
    request *r = state;
    tr_variant *v = r->variant;
    const tr_ir *original = r->instance->ir;
    v->cx.bail = r->scratch.bail;
    v->cx.error = r->scratch.error;
    v->layouts = tr_copy(&v->cx, r->layouts, layout_bytes(r->instance));
    v->lies_plainly = true;
    for (int i = 0; i < original->buffers.count; i++)
        v->lies_plainly &= v->layouts[i].group == i && !v->layouts[i].misaligned;
    v->holds = tr_copy(&v->cx, r->holds, (size_t)r->instance->claims.claims.count);
    if (tr_for_gpu(original)) { /* Launches need its IR, to size their grids. */
        tr_make_gpu_code(&v->cx, r->instance, v->layouts, v->holds, &v->gpu);
        v->sites = v->gpu.ir->sites.items;
        return;
    }
    v->sites = original->sites.items;
    const tr_ir *ir = tr_specialise(&r->scratch, r->instance, v->layouts, v->holds, TR_TO_LLVM);
    keep_tables(v, ir, original);
    v->code = machine_code(&r->scratch, ir);
}

static tr_variant *find_variant(const request *r, int *count) {
    *count = 0;
    for (tr_variant *v = r->instance->variants; v; v = v->next) {
        if (memcmp(v->layouts, r->layouts, layout_bytes(r->instance)) != 0) continue;
        if (memcmp(v->holds, r->holds, (size_t)r->instance->claims.claims.count) == 0) return v;
        ++*count;
    }
    return NULL;
}

static tr_variant *make_variant(request *r, tr_error *error) {
    int count;
    tr_lock_compiler();
    r->variant = find_variant(r, &count); /* Another thread may have made it meanwhile. */
    if (!r->variant) {
        r->variant = calloc(1, sizeof *r->variant);
        if (!r->variant) {
            tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while compiling a kernel");
        } else if (tr_attempt(&r->scratch, error, fill_variant, r)) {
            r->variant->next = r->instance->variants;
            r->instance->variants = r->variant;
        } else {
            free_variant(r->variant);
            r->variant = NULL;
        }
    }
    tr_unlock_compiler();
    tr_free_arena(&r->scratch);
    return r->variant;
}

static tr_variant *prove_and_choose(tr_instance *instance, const tr_bits *slots,
                                    const tr_layout *layouts, tr_hooks *hooks, tr_error *error) {
    const tr_proof *proof = &instance->claims.proof;
    tr_interval on_stack[INTERVALS_ON_STACK];
    size_t bytes = (size_t)proof->op_count * sizeof(tr_interval) + (size_t)proof->claim_count;
    tr_interval *work = bytes <= sizeof on_stack ? on_stack : malloc(bytes);
    if (!work) {
        tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory while launching a kernel");
        return NULL;
    }
    request r = {instance, layouts, .holds = (uint8_t *)(work + proof->op_count)};
    tr_prove(proof, slots, work, r.holds);
    int others;
    tr_variant *variant = find_variant(&r, &others);
    if (!variant && others >= MAX_VARIANTS) {
        memset(r.holds, 0, (size_t)proof->claim_count);
        variant = find_variant(&r, &others);
    }
    if (!variant && hooks) hooks->will_take_long(hooks);
    if (!variant) variant = make_variant(&r, error);
    if (work != on_stack) free(work);
    return variant;
}

static tr_variant *recall(const tr_instance *instance, tr_memo *memo, const tr_bits *slots) {
    unsigned version = memo->version;
    tr_variant *variant = memo->variant;
    const int *deciding = instance->deciding.items, count = instance->deciding.count;
    _Atomic tr_bits *last = memo->inputs;
    for (int i = 0; i < count; i++)
        if (last[i] != slots[deciding[i]]) return NULL;
    return version % 2 || version != memo->version ? NULL : variant;
}

/* A thread that finds another writing leaves it at that, so no launch ever waits here. */
static void remember(const tr_instance *instance, tr_memo *memo, const tr_bits *slots,
                     tr_variant *variant) {
    unsigned version = memo->version & ~1U;
    if (!atomic_compare_exchange_strong(&memo->version, &version, version + 1)) return;
    atomic_store_explicit(&memo->variant, variant, memory_order_release);
    for (int i = 0; i < instance->deciding.count; i++)
        atomic_store_explicit(&memo->inputs[i], slots[instance->deciding.items[i]],
                              memory_order_release);
    atomic_store_explicit(&memo->version, version + 2, memory_order_release);
}

static tr_variant *choose_variant(tr_instance *instance, const tr_bits *slots, tr_hooks *hooks,
                                  tr_error *error) {
    int count = instance->ir->buffers.count;
    tr_memo *memo = instance->memos;
    tr_variant *variant = recall(instance, memo, slots);
    while (!variant && memo < &instance->memos[TR_MEMOS - 1])
        variant = recall(instance, ++memo, slots);
    if (variant && variant->lies_plainly && tr_lie_plainly(instance->uses, count, slots))
        return variant;
    tr_layout layouts[count + 1];
    tr_find_layouts(instance->uses, count, slots, layouts);
    if (variant && memcmp(variant->layouts, layouts, layout_bytes(instance)) == 0) return variant;
    if (!variant) memo = &instance->memos[instance->next_memo++ % TR_MEMOS];
    variant = prove_and_choose(instance, slots, layouts, hooks, error);
    remember(instance, memo, slots, variant);
    return variant;
}

void tr_run_machine_code(const tr_variant *variant, tr_run *run) {
    if (variant->scratch.count)
        tr_run_with_scratch(&variant->scratch, variant->code.entry, run);
    else
        variant->code.entry(run);
}

/* With no variant, interprets. */
static void run_variant(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                        tr_run *run) {
    run->sites = variant ? variant->sites : instance->ir->sites.items;
    run->tasks = variant ? variant->tasks : NULL;
    if (!variant)
        tr_interpret(instance->ir, run);
    else if (variant->probe_count)
        tr_run_finding_races(run, variant, instance->races);
    else if (variant->code.entry)
        tr_run_machine_code(variant, run);
    else
        tr_run_gpu_code(instance, &variant->gpu, args, run);
}

static void run_timed(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                      tr_run *run, tr_timing *timing) {
    *timing = (tr_timing){0};
    for (int i = 0; i < instance->ir->buffers.count; i++) {
        const tr_buffer *b = instance->ir->buffers.items[i];
        double bytes = b->slot < 0 ? 0 : tr_types[b->type].bytes * (b->read + b->written);
        for (int axis = 0; b->slot >= 0 && axis < b->rank; axis++)
            bytes *= (double)run->slots[b->slot + 1 + axis];
        timing->bytes += bytes;
    }
    int64_t start = tr_nanoseconds();
    run_variant(instance, variant, args, run);
    /* A GPU times itself. */
    if (!tr_for_gpu(instance->ir)) timing->seconds = (double)(tr_nanoseconds() - start) / 1e9;
}

tr_status tr_choose_variant(tr_instance *instance, const tr_bits *slots, tr_hooks *hooks,
                            const tr_variant **variant, tr_error *error) {
    bool interprets = instance->ir->options.interpret;
    *variant = interprets ? NULL : choose_variant(instance, slots, hooks, error);
    return *variant || interprets ? TR_OK : error->status;
}

tr_status tr_launch_variant(const tr_instance *instance, const tr_variant *variant,
                            const tr_arg *args, const tr_bits *slots, tr_bits *results,
                            tr_hooks *hooks, tr_error *error) {
    const tr_ir *ir = instance->ir;
    tr_run run;
    tr_begin_run(&run);
    run.slots = slots;
    run.results = results;
    run.threads = ir->options.threads;
    run.hooks = hooks;
    run.error = error;
    if (hooks && hooks->timing)
        run_timed(instance, variant, args, &run, hooks->timing);
    else
        run_variant(instance, variant, args, &run);
    return tr_end_run(&run);
}

tr_status tr_run_variant(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                         tr_bits *slots, tr_bits *results, tr_hooks *hooks, tr_error *error) {
    const tr_node *key = instance->ir->random_key;
    if (key) slots[key->param.slot] = tr_next_key();
    return tr_launch_variant(instance, variant, args, slots, results, hooks, error);
}

tr_status tr_run_instance(tr_instance *instance, const tr_arg *args, tr_bits *results,
                          tr_hooks *hooks, tr_error *error) {
    tr_bits slots[instance->ir->slot_count + 1];
    const tr_variant *variant;
    if ((instance->ir->slot_count && tr_fill_slots(instance, args, slots, error)) ||
        tr_choose_variant(instance, slots, hooks, &variant, error))
        return error->status;
    tr_turn turn = {instance->uses, slots, instance->ir->buffers.count};
    tr_status status = TR_OK;
    while (turn.count && !(status = tr_try_turn(&turn, error)) && turn.state != TR_RUNNING)
        tr_await_turn(&turn);
    if (!status) status = tr_run_variant(instance, variant, args, slots, results, hooks, error);
    tr_end_turn(&turn);
    return status;
}
