/* Launches a variant, and binds a launch so that it can be repeated. */
#include "driver/bound.h"

#include "runtime/local.h"
#include "runtime/random.h"
#include "runtime/turns.h"

#include <stdio.h>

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
    else if (instance->ir->options.arch == TR_WEBGPU)
        tr_run_on_adapter(instance, variant, args, run);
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
    if (key) {
        slots[key->param.slot] = instance->replays_key ? *instance->latest_key : tr_next_key();
        atomic_store_explicit(instance->latest_key, slots[key->param.slot], memory_order_relaxed);
    }
    return tr_launch_variant(instance, variant, args, slots, results, hooks, error);
}

tr_status tr_run_instance(tr_instance *instance, const tr_arg *args, tr_bits *results,
                          tr_hooks *hooks, tr_error *error) {
    TR_LOCAL(tr_bits, slots, instance->ir->slot_count);
    if (!slots) return tr_lacks_memory(error);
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

static void carry_on(tr_hooks *hooks) {}
static bool never(tr_hooks *hooks) { return false; }
static void print(tr_hooks *hooks, const char *text, size_t length) {
    fwrite(text, 1, length, stdout);
}

tr_hooks tr_plain_hooks(void *stream) { return (tr_hooks){carry_on, never, print, stream}; }

size_t tr_bound_bytes(const tr_instance *instance) {
    return sizeof(tr_bound_launch) + (size_t)instance->arg_count * sizeof(tr_arg) +
           (size_t)instance->ir->slot_count * sizeof(tr_bits);
}

void tr_bind_launch(tr_bound_launch *b, tr_instance *instance, const tr_variant *variant,
                    const tr_arg *args, const tr_bits *slots) {
    b->instance = instance;
    atomic_init(&b->variant, variant);
    b->slots = memcpy(b->args + instance->arg_count, slots,
                      (size_t)instance->ir->slot_count * sizeof *slots);
    for (int i = 0; i < instance->arg_count; i++) {
        b->args[i] = args[i];
        if (!instance->places[i].buffer) continue;
        b->args[i].shape = (const int64_t *)b->slots + instance->places[i].slot + 1;
        b->args[i].strides = b->args[i].shape + args[i].rank;
    }
}

tr_status tr_settle_variant(tr_bound_launch *b, tr_error *error) {
    const tr_variant *variant = b->variant;
    if (variant) return TR_OK;
    tr_status status = tr_choose_variant(b->instance, b->slots, NULL, &variant, error);
    if (!status) b->variant = variant;
    return status;
}
