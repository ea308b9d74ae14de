/* A variant on the GPU: compiling it, sizing its blocks and grids, and launching it. */
#include "driver/driver.h"

#include "emit/cuda.h"
#include "runtime/local.h"

enum { USUAL_ADAPTER_GROUPS = 16 }; /* WebGPU does not say how many run at once. */

int tr_small_space(const tr_ir *ir) {
    if (ir->options.arch == TR_WEBGPU) return USUAL_ADAPTER_GROUPS * TR_USUAL_BLOCK;
    const tr_device_limits *device = tr_for_gpu(ir) ? tr_open_device(ir->cx->error) : NULL;
    return device ? device->processors * TR_USUAL_BLOCK : 0;
}

const char *tr_gpu_name(const tr_ir *ir) {
    tr_error ignored;
    const tr_adapter *adapter = ir->options.arch == TR_WEBGPU ? tr_open_adapter(&ignored) : NULL;
    const tr_device_limits *device = ir->options.arch == TR_CUDA ? tr_open_device(&ignored) : NULL;
    return adapter ? adapter->name : device ? device->name : NULL;
}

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

int64_t tr_blocks_wanted(const tr_ir *ir, const tr_node *launch, const tr_bits *slots,
                         int64_t most) {
    const tr_task *task = task_in(ir, launch);
    if (!task) return 1;
    const tr_node *threads = ir->task_threads[launch->index];
    if (!threads) return most;
    int64_t wanted = ((int64_t)tr_evaluate_on_host(threads, slots) - 1) / task->block_size + 1;
    return TR_MAX(1, TR_MIN(wanted, most));
}

/* A block has a fixed cost if it takes part in a reduction or merges a copy, so then there are only
 * as many as the device holds at once. That number is also what fixes the order of a reduction. */
bool tr_takes_any_blocks(const tr_ir *ir, const tr_node *launch) {
    const tr_task *task = task_in(ir, launch);
    return task && ir->task_threads[launch->index] && !task->reduction_count && !task->target_count;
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

tr_device_call tr_describe_call(const tr_instance *instance, const tr_ir *ir,
                                const tr_device_program *program, const tr_arg *args,
                                const tr_hooks *hooks, tr_host_array *on_host) {
    return (tr_device_call){program,
                            .arrays = on_host,
                            list_host_arrays(instance, ir, args, on_host),
                            hooks ? hooks->stream : NULL,
                            hooks && hooks->timing ? &hooks->timing->seconds : NULL,
                            hooks && hooks->awaits_errors && program->may_fail};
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
    for (const tr_node *launch = ir->body.first; launch; launch = launch->next, count++) {
        int64_t most = tr_takes_any_blocks(ir, launch)
                           ? INT32_MAX
                           : tr_blocks_to_fill(device, &code->program.launches[count]);
        blocks[count] = tr_blocks_wanted(ir, launch, run->slots, most);
    }
    tr_device_call call = tr_describe_call(instance, ir, &code->program, args, run->hooks, on_host);
    call.blocks = blocks;
    tr_call_on_device(&call, run);
}
