/* A variant on the GPU: compiling it, sizing its blocks and grids, and launching it. */
#include "driver/driver.h"

#include "emit/cuda.h"
#include "runtime/local.h"

const char *tr_cuda_text(const tr_ir *ir) {
    tr_printer *p = tr_new_cuda_printer(ir->cx);
    const char *launches = tr_print_cuda(p, ir, "");
    return tr_format(ir->cx, "%s%s", tr_print_cuda_prelude(p), launches);
}

static tr_blob image_for(const tr_ir *ir, const tr_device_limits *device) {
    tr_ctx *cx = ir->cx;
    const char *text = tr_cuda_text(ir);
    const char *key = tr_format(cx, "treadle " TR_VERSION ", %s, sm_%d\n%s", tr_nvrtc_identity(cx),
                                device->capability, text);
    tr_blob image = ir->options.no_disk_cache ? (tr_blob){0} : tr_cache_load(cx, key);
    if (image.bytes) return image;
    image = tr_compile_cuda(cx, text, device->capability, false);
    if (!ir->options.no_disk_cache) tr_cache_store(cx, key, image);
    return image;
}

static const tr_task *task_in(const tr_ir *ir, const tr_node *launch) {
    return launch->index < 0 ? NULL : ir->tasks.items[launch->index];
}

tr_device_program tr_describe_program(const tr_instance *instance, const tr_ir *ir) {
    TR_LIST(tr_device_launch) launches = {0};
    TR_EACH (launch, &ir->body) {
        const tr_task *task = task_in(ir, launch);
        TR_PUSH(ir->cx, launches,
                (tr_device_launch){.block_size = task ? task->block_size : 1,
                                   .reductions = task ? task->reduction_count : 0});
    }
    tr_device_program program = {.launches = launches.items,
                                 .launch_count = launches.count,
                                 .slot_count = ir->slot_count,
                                 .buffer_count = ir->buffers.count,
                                 .result_count = instance->kernel->result_count,
                                 .scratch = ir->scratch.count ? &ir->scratch : NULL};
    TR_EACH_INSIDE (n, &ir->body) {
        program.prints |= tr_prints(ir, n) || tr_warns(ir, n);
        program.may_fail |= tr_fails(ir, n);
    }
    return program;
}

static void load(tr_gpu_code *code, const tr_instance *instance, const tr_device_limits *device) {
    const tr_ir *ir = code->ir;
    code->program = tr_describe_program(instance, ir);
    if (code->program.launch_count &&
        tr_load_program(&code->program, image_for(ir, device).bytes, NULL, ir->cx->error))
        tr_bail(ir->cx);
}

/* Returns a size for each task if any would do better with another, and else NULL. */
static const int *better_block_sizes(const tr_gpu_code *code, const tr_device_limits *device) {
    int *sizes = TR_NEW(code->ir->cx, int, code->ir->tasks.count);
    const tr_device_launch *loaded = code->program.launches;
    bool changed = false;
    for (const tr_node *launch = code->ir->body.first; launch; launch = launch->next, loaded++) {
        const tr_task *task = task_in(code->ir, launch);
        if (!task || task->block_is_fixed) continue;
        sizes[launch->index] =
            tr_best_block_size(device, loaded->block_size, loaded->registers, loaded->shared_bytes);
        changed |= sizes[launch->index] != loaded->block_size;
    }
    return changed ? sizes : NULL;
}

void tr_make_gpu_code(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                      const uint8_t *holds, tr_gpu_code *code) {
    const tr_device_limits *device = tr_open_device(cx->error);
    if (!device) tr_bail(cx);
    code->ir = tr_specialise(cx, instance, layouts, holds, (tr_goal){TR_TO_CUDA});
    load(code, instance, device);
    const int *sizes = better_block_sizes(code, device);
    if (!sizes) return;
    tr_unload_program(&code->program);
    code->ir = tr_specialise(cx, instance, layouts, holds, (tr_goal){TR_TO_CUDA, sizes});
    load(code, instance, device);
}

/* ---- Launching ---- */

/* A block has a fixed cost if it takes part in a reduction or merges a copy, so then there are only
 * as many as the device holds at once. That number is also what fixes the order of a reduction. */
static int64_t blocks_for(const tr_ir *ir, const tr_node *launch, const tr_device_launch *loaded,
                          const tr_device_limits *device, const tr_bits *slots) {
    const tr_task *task = task_in(ir, launch);
    if (!task) return 1;
    int64_t most = tr_blocks_to_fill(device, loaded);
    const tr_node *threads = ir->task_threads[launch->index];
    if (!threads) return most;
    int64_t wanted = ((int64_t)tr_evaluate_on_host(threads, slots) - 1) / loaded->block_size + 1;
    if (!task->reduction_count && !task->target_count) most = INT32_MAX;
    return TR_MAX(1, TR_MIN(wanted, most));
}

static int list_host_arrays(const tr_instance *instance, const tr_ir *ir, const tr_arg *args,
                            tr_host_array *out) {
    int count = 0;
    for (int i = 0; i < instance->arg_count; i++) {
        const tr_buffer *b = instance->places[i].buffer;
        if (!b || args[i].on_device || !(b->read || b->written)) continue;
        const tr_layout *layout = &ir->layouts[b->index];
        out[count++] = (tr_host_array){b->slot, b->rank, tr_types[b->type].bytes, b->written,
                                       layout->c_order || layout->fortran_order};
    }
    return count;
}

void tr_run_gpu_code(const tr_instance *instance, const tr_gpu_code *code, const tr_arg *args,
                     tr_run *run) {
    const tr_ir *ir = code->ir;
    tr_error error;
    TR_LOCAL(tr_host_array, on_host, ir->buffers.count);
    const tr_device_limits *device = tr_open_device(&error);
    if (!device || (!on_host && tr_lacks_memory(&error))) {
        tr_stop_run(run, error.status, NULL, error.message);
        return;
    }
    int64_t blocks[code->program.launch_count + 1];
    int count = 0;
    for (const tr_node *launch = ir->body.first; launch; launch = launch->next, count++)
        blocks[count] = blocks_for(ir, launch, &code->program.launches[count], device, run->slots);

    count = list_host_arrays(instance, ir, args, on_host);
    double *seconds = run->hooks && run->hooks->timing ? &run->hooks->timing->seconds : NULL;
    void *stream = run->hooks ? run->hooks->stream : NULL;
    bool waits = run->hooks && run->hooks->awaits_errors && code->program.may_fail;
    tr_call_on_device(
        &(tr_device_call){&code->program, blocks, on_host, count, stream, seconds, waits}, run);
}
