/* Chooses the variant that a launch needs, and compiles it if it is new. */
#include "driver/driver.h"

#include "runtime/local.h"

#include <stdlib.h>

/* Past this many, a launch that proves a new set of claims runs code that assumes none. */
enum { MAX_VARIANTS = 64 };

static pthread_mutex_t compiler = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&compiler); }
void tr_unlock_compiler(void) { pthread_mutex_unlock(&compiler); }
static void guard_fork(void) { pthread_atfork(take_lock, tr_unlock_compiler, tr_unlock_compiler); }

void tr_lock_compiler(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_fork);
    take_lock();
}

/* ---- Making one ---- */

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
        for (tr_target *t = v->tasks[i].targets; t < v->tasks[i].targets + task->target_count; t++)
            if (t->components)
                t->components =
                    tr_copy(&v->cx, t->components, (size_t)t->component_count * sizeof(tr_plane));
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
    if (original->options.arch == TR_WEBGPU) return; /* A launch makes the shader that it needs. */
    if (tr_for_gpu(original)) { /* Launches need its IR, to size their grids. */
        tr_make_gpu_code(&v->cx, r->instance, v->layouts, v->holds, &v->gpu);
        v->sites = v->gpu.ir->sites.items;
        return;
    }
    v->sites = original->sites.items;
    const tr_ir *ir =
        tr_specialise(&r->scratch, r->instance, v->layouts, v->holds, (tr_goal){TR_TO_LLVM});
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

static void free_variant(tr_variant *variant) {
    tr_unload(variant->code);
    tr_unload_program(&variant->gpu.program);
    tr_free_shaders(variant->gpu.shaders);
    tr_free_arena(&variant->cx);
    free(variant);
}

void tr_free_variants(tr_variant *first) {
    tr_lock_compiler();
    for (tr_variant *next; first; first = next) {
        next = first->next;
        free_variant(first);
    }
    tr_unlock_compiler();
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

/* ---- Choosing one ---- */

static tr_variant *prove_and_choose(tr_instance *instance, const tr_bits *slots,
                                    const tr_layout *layouts, tr_hooks *hooks, tr_error *error) {
    const tr_proof *proof = &instance->claims.proof;
    TR_LOCAL(tr_interval, work, tr_proof_room(proof));
    if (!work) {
        tr_lacks_memory(error);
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
    return variant ? variant : make_variant(&r, error);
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

/* `variant` is that of `memo`, if a recent launch had the same deciding slots. */
static tr_variant *choose_by_layouts(tr_instance *instance, const tr_bits *slots, tr_memo *memo,
                                     tr_variant *variant, tr_hooks *hooks, tr_error *error) {
    int count = instance->ir->buffers.count;
    TR_LOCAL(tr_layout, layouts, count);
    if (layouts ? tr_find_layouts(instance->uses, count, slots, layouts, error)
                : tr_lacks_memory(error))
        return NULL;
    if (variant && memcmp(variant->layouts, layouts, layout_bytes(instance)) == 0) return variant;
    if (!variant) memo = &instance->memos[instance->next_memo++ % TR_MEMOS];
    variant = prove_and_choose(instance, slots, layouts, hooks, error);
    remember(instance, memo, slots, variant);
    return variant;
}

static tr_variant *choose_variant(tr_instance *instance, const tr_bits *slots, tr_hooks *hooks,
                                  tr_error *error) {
    int count = instance->ir->buffers.count;
    tr_memo *memo = instance->memos;
    tr_variant *variant = recall(instance, memo, slots);
    while (!variant && memo < &instance->memos[TR_MEMOS - 1])
        variant = recall(instance, ++memo, slots);
    bool serves =
        variant && (count > TR_MANY_ARRAYS ||
                    (variant->lies_plainly && tr_lie_plainly(instance->uses, count, slots)));
    return serves ? variant : choose_by_layouts(instance, slots, memo, variant, hooks, error);
}

tr_status tr_choose_variant(tr_instance *instance, const tr_bits *slots, tr_hooks *hooks,
                            const tr_variant **variant, tr_error *error) {
    bool interprets = instance->ir->options.interpret;
    *variant = interprets ? NULL : choose_variant(instance, slots, hooks, error);
    return *variant || interprets ? TR_OK : error->status;
}
