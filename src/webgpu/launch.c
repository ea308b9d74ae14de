/* Loads a shader, and puts a call of it on the queue. */
#include "webgpu/queue.h"

#include "runtime/local.h"

#include <stdio.h>

enum { MOST_BINDINGS = 65, PARAMS_BYTES = 64 << 10 };

static struct {
    void *params;
    uint64_t spare; /* Stands in a binding that has no array. */
    uint64_t scratch;
    uint32_t calls;
} kept;

/* ---- Loading ---- */

static void *new_group_layout(int count) {
    tr_wg_layout_entry entries[MOST_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (tr_wg_layout_entry){
            .binding = (uint32_t)i,
            .visibility = TR_WG_COMPUTE_STAGE,
            .buffer.type = i == TR_PARAMS_BINDING ? TR_WG_UNIFORM_BINDING : TR_WG_STORAGE_BINDING};
    return tr_wg.new_group_layout(tr_web.device, &(tr_wg_layout){.count = (size_t)count, entries});
}

/* The library would otherwise count the turns of every loop, for the sake of untrusted pages. */
tr_status tr_load_shader(tr_shader *shader, const char *text, tr_error *error) {
    tr_device_program *program = &shader->program;
    if (!tr_enter_adapter(error)) return error->status;
    tr_wg_source source = {{.type = TR_WG_SHADER_SOURCE_WGSL}, {text, strlen(text)}};
    void *module = tr_wg.new_module(tr_web.device, &(tr_wg_head){&source}, TR_WG_BOUNDS_CHECKS);
    program->module = new_group_layout(shader->binding_count);
    void *layout =
        tr_wg.new_layout(tr_web.device, &(tr_wg_layout){.count = 1, (void *)&program->module});
    for (int i = 0; i < program->launch_count && tr_all_is_well(); i++) {
        char name[32];
        size_t length = (size_t)snprintf(name, sizeof name, "stage%d", i);
        program->launches[i].function = tr_wg.new_pipeline(
            tr_web.device,
            &(tr_wg_pipeline){.layout = layout, .module = module, .entry_point = {name, length}});
    }
    tr_wg.release_layout(layout);
    tr_wg.release_module(module);
    return tr_leave_adapter(error);
}

void tr_unload_shader(tr_shader *shader) {
    tr_device_program *program = &shader->program;
    tr_error ignored;
    if (!program->module || !tr_enter_adapter(&ignored)) return;
    tr_collect(NULL, NULL);
    for (int i = 0; i < program->launch_count && program->launches[i].function; i++)
        tr_wg.release_pipeline(program->launches[i].function);
    tr_wg.release_group_layout(program->module);
    program->module = NULL;
    tr_leave_adapter(&ignored);
}

/* ---- Bindings ---- */

typedef struct {
    uint64_t memory, offset;
} gathered;

typedef struct {
    const tr_shader *shader;
    const tr_device_call *call;
    tr_bits *slots;
    uint64_t bound[MOST_BINDINGS];
    int64_t most_threads;
    /* If there is more memory than there are bindings, the last gets a copy of all that is left. */
    gathered *copies;
    int copy_count;
    uint64_t copy_bytes;
} caller;

static uint64_t offset_of_copy(caller *c, uint64_t memory) {
    for (int i = 0; i < c->copy_count; i++)
        if (c->copies[i].memory == memory) return c->copies[i].offset;
    c->copies[c->copy_count++] = (gathered){memory, c->copy_bytes};
    c->copy_bytes += tr_size_at(memory);
    return c->copies[c->copy_count - 1].offset;
}

/* An empty array of the host has no mirror. */
static void bind_arrays(caller *c) {
    int last = c->shader->binding_count - 1;
    for (int i = 0; i < c->shader->array_count; i++) {
        const tr_bound_array *array = &c->shader->arrays[i];
        tr_bits *address = &c->slots[array->slot];
        if (!tr_is_on_adapter((void *)(uintptr_t)*address)) continue;
        uint64_t memory = c->bound[array->binding] = *address >> TR_OFFSET_BITS << TR_OFFSET_BITS;
        if (array->binding == last) *address += offset_of_copy(c, memory);
    }
    if (c->copy_count > 1) c->bound[last] = tr_new_memory(c->copy_bytes);
}

static void copy_gathered(const caller *c, void *encoder, bool is_back) {
    for (int i = 0; c->copy_count > 1 && i < c->copy_count; i++) {
        void *all = tr_buffer_at(c->bound[c->shader->binding_count - 1]);
        gathered g = c->copies[i];
        if (is_back)
            tr_wg.copy(encoder, all, g.offset, tr_buffer_at(g.memory), 0, tr_size_at(g.memory));
        else
            tr_wg.copy(encoder, tr_buffer_at(g.memory), 0, all, g.offset, tr_size_at(g.memory));
    }
}

/* If each thread has scratch of its own, fewer may run, so that it all fits. */
static void bind_scratch(caller *c) {
    const tr_device_program *program = &c->shader->program;
    int64_t threads = 1, least = 1;
    for (int i = 0; i < program->launch_count; i++) {
        least = TR_MAX(least, program->launches[i].block_size);
        threads = TR_MAX(threads, c->call->blocks[i] * program->launches[i].block_size);
    }
    size_t bytes, fewest;
    if (tr_lay_out_scratch(program->scratch, c->slots, (int)least, &fewest, &tr_web.problem))
        return;
    for (;; threads = TR_MAX(threads / 2, least)) {
        if (tr_lay_out_scratch(program->scratch, c->slots, (int)threads, &bytes, &tr_web.problem))
            return;
        if (bytes <= TR_MAX(fewest, (size_t)TR_THREADS_SCRATCH_BYTES)) break;
    }
    c->most_threads = threads;
    if (!kept.scratch || tr_size_at(kept.scratch) < bytes) {
        tr_free_memory(kept.scratch);
        kept.scratch = tr_new_memory(bytes);
    }
    c->bound[TR_SCRATCH_BINDING] = kept.scratch;
}

static void *new_group(const caller *c) {
    tr_wg_entry entries[MOST_BINDINGS] = {{.buffer = kept.params, .size = PARAMS_BYTES}};
    for (int i = TR_WORK_BINDING; i < c->shader->binding_count; i++) {
        uint64_t memory = c->bound[i] ? c->bound[i] : kept.spare;
        entries[i] = (tr_wg_entry){NULL, (uint32_t)i, tr_buffer_at(memory), 0, tr_size_at(memory)};
    }
    return tr_wg.new_group(tr_web.device, &(tr_wg_group){.layout = c->shader->program.module,
                                                         (size_t)c->shader->binding_count,
                                                         entries});
}

/* ---- Calling ---- */

static void send_params(const caller *c, const tr_run *run) {
    int count = c->shader->program.slot_count;
    c->slots[TR_CALL_SLOT] = ++kept.calls;
    c->slots[TR_SITES_SLOT] = (uintptr_t)run->sites;
    for (int i = 0; i < count; i++)
        if (c->shader->is_single[i]) c->slots[i] = tr_as_single(c->slots[i]);
    tr_wg.write(tr_web.queue, kept.params, 0, c->slots - TR_HEAD_SLOTS,
                (size_t)(TR_HEAD_SLOTS + count) * sizeof(tr_bits));
}

static bool has_stopped_early(const caller *c) {
    uint32_t point = 0;
    tr_fetch_bytes(&point, c->bound[TR_WORK_BINDING] + TR_WORK_POINT * sizeof(tr_bits),
                   sizeof point);
    return point;
}

/* Returns the launch after the last that it has encoded, which is the first that may stop early. */
static int encode_from(const caller *c, void *encoder, void *group, int next) {
    const tr_device_program *program = &c->shader->program;
    void *pass = tr_wg.begin_pass(encoder, NULL);
    tr_wg.set_group(pass, 0, group, 0, NULL);
    for (bool may_stop = false; !may_stop && next < program->launch_count; next++) {
        const tr_device_launch *launch = &program->launches[next];
        int64_t groups = TR_MIN(c->call->blocks[next], c->most_threads / launch->block_size);
        tr_wg.set_pipeline(pass, launch->function);
        tr_wg.dispatch(pass, (uint32_t)groups, 1, 1);
        may_stop = c->shader->resumes[next];
    }
    tr_wg.end_pass(pass);
    tr_wg.release_pass(pass);
    return next;
}

static void enqueue(const caller *c) {
    void *group = new_group(c), *encoder = tr_wg.new_encoder(tr_web.device, NULL);
    copy_gathered(c, encoder, false);
    for (int next = 0; next < c->shader->program.launch_count;) {
        next = encode_from(c, encoder, group, next);
        if (!c->shader->resumes[next - 1]) continue;
        tr_submit(encoder);
        next -= has_stopped_early(c);
        encoder = tr_wg.new_encoder(tr_web.device, NULL);
    }
    copy_gathered(c, encoder, true);
    tr_submit(encoder);
    tr_wg.release_group(group);
}

/* Few adapters can time their work, so the host does. */
static void launch(caller *c, const tr_run *run) {
    if (!kept.params) kept.params = tr_new_buffer(PARAMS_BYTES, TR_WG_UNIFORM | TR_WG_COPY_TARGET);
    if (!kept.spare) kept.spare = tr_new_memory(0);
    c->bound[TR_WORK_BINDING] = tr_begin_work(c->shader->work_slots);
    if (c->shader->program.scratch) bind_scratch(c);
    bind_arrays(c);
    double *seconds = c->call->seconds;
    if (seconds) tr_await_queue();
    int64_t start = seconds ? tr_nanoseconds() : 0;
    if (tr_all_is_well()) send_params(c, run);
    if (tr_all_is_well()) enqueue(c);
    if (seconds) tr_await_queue();
    if (seconds) *seconds = (double)(tr_nanoseconds() - start) / 1e9;
    if (c->copy_count > 1) tr_free_memory(c->bound[c->shader->binding_count - 1]);
    if (!kept.scratch || tr_size_at(kept.scratch) <= TR_THREADS_SCRATCH_BYTES) return;
    tr_free_memory(kept.scratch);
    kept.scratch = 0;
}

void tr_call_shader(const tr_shader *shader, const tr_device_call *call, tr_run *run) {
    const tr_device_program *program = &shader->program;
    TR_LOCAL(tr_bits, params, TR_HEAD_SLOTS + program->slot_count);
    TR_LOCAL(tr_mirror, mirrors, call->array_count);
    TR_LOCAL(gathered, copies, shader->array_count);
    /* Another thread may hold the adapter while it waits. */
    if (run->hooks) run->hooks->will_take_long(run->hooks);
    if (params && mirrors && copies ? !tr_enter_adapter(run->error) : tr_lacks_memory(run->error)) {
        run->stopped = true;
        return;
    }
    caller c = {shader, call, params + TR_HEAD_SLOTS, .most_threads = INT32_MAX, copies};
    int given = program->scratch ? program->scratch->first_slot : program->slot_count;
    memset(params, 0, TR_HEAD_SLOTS * sizeof *params);
    memcpy(c.slots, run->slots, (size_t)given * sizeof *params);
    memset(mirrors, 0, (size_t)call->array_count * sizeof *mirrors);

    if (tr_send_arrays(&tr_adapter_memory, call, c.slots, mirrors, &tr_web.problem))
        launch(&c, run);
    if (tr_all_is_well())
        tr_fetch_arrays(&tr_adapter_memory, call, run->slots, mirrors, &tr_web.problem);
    if (tr_is_awaited(call)) {
        tr_collect(shader, run);
        tr_raise_pending();
    }
    tr_free_mirrors(&tr_adapter_memory, call, mirrors);
    tr_error error;
    if (tr_leave_adapter(&error)) tr_stop_run(run, error.status, NULL, error.message);
}
