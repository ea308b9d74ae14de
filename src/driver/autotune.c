#include "driver/autotune.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_LAUNCHES = 2001, PAGE = 4096, TRIAL_KEY = 1 };

/* A copy of the memory that a group of overlapping arrays lies in. */
typedef struct {
    uint64_t first, end;
    bool is_written, is_read, on_device;
    char *initial; /* The original or, if that is on the GPU, its bytes. */
    char *copy;    /* At the same place within a page, so that vectors are aligned as they were. */
    void *device_memory;
} region;

typedef struct {
    tr_ctx *cx;
    tr_instance *instance;
    tr_arg *args;
    tr_arg **arrays; /* By buffer: its argument. */
    int array_count;
    tr_bits *slots;
    tr_layout *layouts;
    region *regions; /* By group. */
    double seconds;
    tr_hooks *hooks;
    tr_trial trial;
} tester;

static void require(const tester *t, tr_status status) {
    if (status) tr_bail(t->cx);
}

static tester describe_call(tr_ctx *cx, tr_instance *instance, const tr_arg *args) {
    const tr_ir *ir = instance->ir;
    tester t = {cx,
                instance,
                tr_copy(cx, args, (size_t)instance->arg_count * sizeof *args),
                TR_NEW(cx, tr_arg *, ir->buffers.count),
                .slots = TR_NEW(cx, tr_bits, ir->slot_count + 1),
                .layouts = TR_NEW(cx, tr_layout, ir->buffers.count),
                .regions = TR_NEW(cx, region, ir->buffers.count)};
    for (int i = 0; i < instance->kernel->param_count + instance->binding.fields.count; i++)
        if (instance->places[i].buffer) t.arrays[t.array_count++] = &t.args[i];
    require(&t, tr_fill_slots(instance, args, t.slots, cx->error));
    require(&t, tr_find_layouts(instance->uses, ir->buffers.count, t.slots, t.layouts, cx->error));
    return t;
}

/* ---- Copies ---- */

static void find_regions(const tester *t) {
    for (int i = 0; i < t->array_count; i++) {
        const tr_buffer_use *use = &t->instance->uses[i];
        region *r = &t->regions[t->layouts[i].group];
        uint64_t first, end;
        tr_find_span(t->slots + use->slot, use->rank, tr_types[use->type].bytes, &first, &end);
        if (first == end) continue;
        *r = (region){r->end ? TR_MIN(r->first, first) : first, TR_MAX(r->end, end),
                      r->is_written || use->written, r->is_read || use->read,
                      t->arrays[i]->on_device};
    }
}

static char *fetch(const tester *t, const region *r, char *from) {
    if (!r->on_device) return from;
    char *bytes = tr_alloc(t->cx, r->end - r->first);
    require(t, tr_gpu_read(bytes, from, r->end - r->first, t->cx->error));
    return bytes;
}

static void restore(const tester *t, const region *r) {
    if (r->on_device)
        require(t, tr_gpu_write(r->copy, r->initial, r->end - r->first, t->cx->error));
    else
        memcpy(r->copy, r->initial, r->end - r->first);
}

static void make_copies(const tester *t) {
    for (region *r = t->regions; r < t->regions + t->array_count; r++) {
        if (!r->is_written) continue;
        size_t size = r->end - r->first + PAGE;
        r->initial = fetch(t, r, (char *)(uintptr_t)r->first);
        if (r->on_device)
            require(t, tr_gpu_allocate(t->instance->ir->options.arch, &r->device_memory, size,
                                       t->cx->error));
        char *memory = r->on_device ? r->device_memory : tr_alloc(t->cx, size);
        r->copy = memory + (r->first - (uintptr_t)memory) % PAGE;
        restore(t, r);
    }
    for (int i = 0; i < t->array_count; i++) {
        const region *r = &t->regions[t->layouts[i].group];
        if (r->is_written)
            t->arrays[i]->data = r->copy + ((uintptr_t)t->arrays[i]->data - r->first);
    }
    require(t, tr_fill_slots(t->instance, t->args, t->slots, t->cx->error));
}

static void list_outputs(tester *t, const tr_bits *results) {
    const tr_declaration *kernel = t->instance->kernel;
    for (int i = 0; i < kernel->result_count; i++) {
        char *bytes = tr_alloc(t->cx, sizeof(tr_bits));
        tr_write_element(kernel->results[i], bytes, results[i]);
        TR_PUSH(t->cx, t->trial.outputs,
                (tr_trial_output){kernel->results[i], .memory = {bytes, sizeof(tr_bits)}});
    }
    for (int i = 0; i < t->array_count; i++) {
        const tr_buffer_use *use = &t->instance->uses[i];
        const region *r = &t->regions[t->layouts[i].group];
        const int64_t *shape = (const int64_t *)t->slots + use->slot + 1;
        if (!use->written || !r->is_written) continue;
        TR_PUSH(t->cx, t->trial.outputs,
                (tr_trial_output){use->type,
                                  use->rank,
                                  shape,
                                  shape + use->rank,
                                  {fetch(t, r, r->copy), r->end - r->first},
                                  (size_t)((char *)t->arrays[i]->data - r->copy)});
    }
}

/* ---- Timing ---- */

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_nothing(tr_hooks *hooks, const char *text, size_t length) {}

static void launch_repeatedly(void *state) {
    tester *t = state;
    find_regions(t);
    make_copies(t);
    const tr_variant *variant;
    require(t, tr_choose_variant(t->instance, t->slots, t->hooks, &variant, t->cx->error));
    if (t->instance->ir->random_key) t->slots[t->instance->ir->random_key->param.slot] = TRIAL_KEY;

    double *times = TR_NEW(t->cx, double, MAX_LAUNCHES);
    tr_bits *results = TR_NEW(t->cx, tr_bits, t->instance->kernel->result_count);
    int count = 0;
    for (int64_t start = tr_nanoseconds();
         !count ||
         (count < MAX_LAUNCHES && (double)(tr_nanoseconds() - start) < t->seconds * 1e9);) {
        for (const region *r = t->regions; count && r < t->regions + t->array_count; r++)
            if (r->is_written && r->is_read) restore(t, r);
        require(t, tr_launch_variant(t->instance, variant, t->args, t->slots, results, t->hooks,
                                     t->cx->error));
        times[count++] = t->hooks->timing->seconds;
    }
    qsort(times, (size_t)count, sizeof *times, by_size);
    t->trial.seconds = times[(count - 1) / 2];
    list_outputs(t, results);
}

tr_trial tr_run_trial(tr_ctx *cx, tr_instance *instance, const tr_arg *args, double seconds,
                      tr_hooks *hooks) {
    tester t = describe_call(cx, instance, args);
    t.seconds = seconds;
    t.hooks = hooks;
    hooks->print = print_nothing;
    hooks->timing = TR_NEW(cx, tr_timing, 1);
    bool done = tr_attempt(cx, cx->error, launch_repeatedly, &t);
    for (int i = 0; i < t.array_count; i++)
        if (t.regions[i].device_memory) tr_gpu_free(t.regions[i].device_memory);
    if (!done) tr_bail(cx);
    return t.trial;
}

/* ---- Remembering ---- */

/* Sizes within a factor of two of each other are likely to want the same schedule. */
static void write_size(tr_text *key, int64_t size) {
    tr_write(key, " %d", size > 0 ? ilogb((double)size) : -1);
}

static const char *key_for(tr_ctx *cx, tr_instance *instance, const tr_arg *args) {
    const tr_ir *ir = instance->ir;
    const tester t = describe_call(cx, instance, args);
    const char *device = tr_gpu_name(ir);
    tr_text key = {.cx = cx};
    tr_write(&key, "a schedule for treadle " TR_VERSION " on %s, %d threads, fast_math %d\n",
             device ? device : ir->options.isa, device ? 0 : ir->options.threads,
             ir->options.fast_math);
    for (int i = 0; i < t.array_count; i++) {
        tr_write(&key, "array %d %d", t.layouts[i].group, t.layouts[i].unit_axis);
        for (int axis = 0; axis < t.arrays[i]->rank; axis++)
            write_size(&key, t.arrays[i]->shape[axis]);
    }
    for (int i = 0; i < instance->claims.slots.count; i++)
        write_size(&key, (int64_t)t.slots[instance->claims.slots.items[i]]);
    for (int i = 0; ir->schedule && i < ir->schedule->steps.count; i++) {
        const tr_span *at = &ir->schedule->steps.items[i].at;
        tr_write(&key, "\n%.*s", at->length, at->source->text + at->offset);
    }
    tr_write(&key, "\n%s", tr_print_ir(cx, ir));
    return key.bytes;
}

void tr_remember_schedule(tr_ctx *cx, tr_instance *instance, const tr_arg *args, const char *text) {
    if (!instance->ir->options.no_disk_cache)
        tr_cache_store(cx, key_for(cx, instance, args), (tr_blob){text, strlen(text)});
}

const char *tr_recall_schedule(tr_ctx *cx, tr_instance *instance, const tr_arg *args) {
    if (instance->ir->options.no_disk_cache) return NULL;
    tr_blob text = tr_cache_load(cx, key_for(cx, instance, args));
    return text.bytes ? tr_copy_text(cx, text.bytes, text.size) : NULL;
}
