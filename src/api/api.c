/* treadle.h, on top of the file host and the driver. */
#include "api/derived.h"
#include "runtime/local.h"
#include "runtime/random.h"

#include "export/export.h"

#include <stdlib.h>

/* The sizes that `tr_inspect` assumes when it is given no arguments. */
enum { SAMPLE_EXTENT = 64, SAMPLE_EXTENT_FOR_HIGH_RANKS = 4, HIGH_RANK = 5 };

typedef struct known_instance {
    struct known_instance *next;
    tr_instance *instance;
} known_instance;

struct tr_kernel {
    tr_kernel *next;
    tr_module *module;
    const tr_declaration *declaration;
    known_instance *_Atomic instances;
    const tr_schedule *schedules; /* What the module had when this was looked up. */
    /* Of a derivative: */
    const char *name;
    tr_kernel *primal;
    const tr_derived_kernel *derived;
};

/* Its arena and its list of kernels change only under the compiler's lock. */
struct tr_module {
    tr_ctx cx;
    tr_options options;
    const char *path;
    tr_file_host *file;
    tr_kernel *kernels;
    const tr_schedule *schedules;
};

void tr_seed_random(uint64_t seed) { tr_restart_keys(seed); }

tr_arg tr_int(int64_t value) { return (tr_arg){.type = TR_I64, .scalar.i = value}; }
tr_arg tr_float(double value) { return (tr_arg){.type = TR_F64, .scalar.f = value}; }

tr_arg tr_array(tr_type type, void *data, int rank, const int64_t *shape) {
    return (tr_arg){.type = type, .is_array = true, .rank = rank, .data = data, .shape = shape};
}

typedef struct {
    tr_module *module;
    const char *name, *text;
    tr_kernel *kernel;
} reading;

static void read_module(void *state) {
    const reading *r = state;
    r->module->path = tr_format(&r->module->cx, "%s", r->name);
    r->module->file = tr_read_module(&r->module->cx, r->name, r->text, &r->module->options);
}

tr_module *tr_module_from_text(const char *path, const char *text, const tr_options *options,
                               tr_error *error) {
    tr_module *module = calloc(1, sizeof *module);
    if (!module) {
        tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory");
        return NULL;
    }
    if (options) module->options = *options;
    if (!tr_resolve_options(&module->options, error) &&
        tr_attempt(&module->cx, error, read_module, &(reading){module, path, text, NULL}) &&
        !tr_resolve_options(&module->options, error)) /* The environment overrides the file too. */
        return module;
    tr_module_free(module);
    return NULL;
}

void tr_module_free(tr_module *module) {
    if (!module) return;
    for (tr_kernel *kernel = module->kernels; kernel; kernel = kernel->next) {
        for (known_instance *known = kernel->instances, *next; known; known = next) {
            next = known->next;
            tr_free_instance(known->instance);
            free(known);
        }
    }
    tr_free_arena(&module->cx);
    free(module);
}

static void read_schedules(void *state) {
    const reading *r = state;
    tr_ctx *cx = &r->module->cx;
    const tr_schedule *all = tr_read_schedules(cx, r->name, r->text);
    for (const tr_schedule *each = all; each && each->kernel; each = each->next) {
        const char *name;
        for (int i = 0;
             (name = tr_module_kernel_name(r->module, i)) && strcmp(name, each->kernel) != 0;)
            i++;
        if (name) continue;
        tr_report(cx->error, TR_SCHEDULE_ERROR, each->at, "%s has no such kernel", r->module->path);
        tr_bail(cx);
    }
    r->module->schedules = all;
}

tr_status tr_module_schedule(tr_module *module, const char *path, const char *text,
                             tr_error *error) {
    tr_lock_compiler();
    bool done =
        tr_attempt(&module->cx, error, read_schedules, &(reading){module, path, text, NULL});
    tr_unlock_compiler();
    return done ? TR_OK : error->status;
}

const char *tr_module_kernel_name(const tr_module *module, int index) {
    return index >= 0 && index < module->file->kernels.count ? module->file->kernels.items[index]
                                                             : NULL;
}

static void declare_kernel(reading *r, const char *name) {
    tr_module *module = r->module;
    void *handle = tr_find_kernel(&module->cx, module->file, name);
    for (r->kernel = module->kernels; r->kernel; r->kernel = r->kernel->next)
        if (r->kernel->declaration->handle == handle && !r->kernel->primal &&
            r->kernel->schedules == module->schedules)
            return;
    tr_host host = module->file->host;
    tr_declaration *declaration = tr_declare_kernel(&module->cx, &host, handle, &module->options);
    declaration->schedule = tr_schedule_for(module->schedules, declaration->name);
    for (int i = 0; i < declaration->param_count; i++)
        if (declaration->params[i].kind == TR_TEMPLATE_PARAM)
            tr_fail(&module->cx, declaration->params[i].at,
                    "a ti.template() argument can come only from Python");
    r->kernel = TR_NEW(&module->cx, tr_kernel, 1);
    *r->kernel = (tr_kernel){module->kernels, module, declaration, NULL, module->schedules};
    module->kernels = r->kernel;
}

static void find_kernel(void *state) {
    reading *r = state;
    tr_module *module = r->module;
    for (r->kernel = module->kernels; r->kernel; r->kernel = r->kernel->next)
        if (r->kernel->primal && strcmp(r->kernel->name, r->name) == 0) return;
    const char *rest = r->name + strcspn(r->name, ".");
    declare_kernel(r,
                   *rest ? tr_copy_text(&module->cx, r->name, (size_t)(rest - r->name)) : r->name);
    if (!*rest) return;
    while (*rest) {
        const tr_derived_kernel *derived =
            tr_read_derivative(&module->cx, r->kernel->declaration, &rest);
        tr_kernel made = {module->kernels, module, derived->own, .primal = r->kernel, derived};
        r->kernel = tr_copy(&module->cx, &made, sizeof made);
    }
    r->kernel->name = tr_format(&module->cx, "%s", r->name);
    module->kernels = r->kernel;
}

tr_kernel *tr_module_kernel(tr_module *module, const char *name, tr_error *error) {
    reading r = {module, name, NULL, NULL};
    tr_lock_compiler();
    bool found = tr_attempt(&module->cx, error, find_kernel, &r);
    tr_unlock_compiler();
    return found ? r.kernel : NULL;
}

int tr_kernel_result_count(const tr_kernel *kernel) { return kernel->declaration->result_count; }

/* Two threads may each add an instance for the same types; the older is then never used again. */
static tr_instance *instance_for(tr_kernel *kernel, const tr_arg *args, int count,
                                 tr_error *error) {
    const tr_declaration *declaration = kernel->declaration;
    if (count != declaration->param_count) {
        tr_report(error, TR_TYPE_ERROR, NULL, "%s() takes %d arguments, but got %d",
                  declaration->name, declaration->param_count, count);
        return NULL;
    }
    if (kernel->primal) {
        tr_instance *primal =
            instance_for(kernel->primal, args, kernel->primal->declaration->param_count, error);
        return primal ? tr_instance_of_derived(kernel->derived, primal, args, false, error) : NULL;
    }
    for (const known_instance *known = kernel->instances; known; known = known->next)
        if (tr_instance_fits(known->instance, args)) return known->instance;

    tr_host host = kernel->module->file->host;
    known_instance *known = malloc(sizeof *known);
    if (!known) tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory");
    if (known) known->instance = tr_new_instance(&host, declaration, args, NULL, false, error);
    if (!known || !known->instance) {
        free(known);
        return NULL;
    }
    known->next = kernel->instances;
    while (!atomic_compare_exchange_weak(&kernel->instances, &known->next, known)) {
    }
    return known->instance;
}

tr_status tr_launch(tr_kernel *kernel, const tr_arg *args, int count, tr_arg *results,
                    tr_error *error) {
    tr_instance *instance = instance_for(kernel, args, count, error);
    if (!instance) return error->status;
    tr_bits bits[instance->kernel->result_count + 1];
    if (tr_run_instance(instance, args, bits, NULL, error)) return error->status;
    if (kernel->module->options.arch != TR_CPU && tr_sync(error)) return error->status;
    for (int i = 0; results && i < kernel->declaration->result_count; i++)
        results[i] = (tr_arg){.type = kernel->declaration->results[i], .scalar.u = bits[i]};
    return TR_OK;
}

tr_status tr_launch_async(tr_kernel *kernel, const tr_arg *args, int count, void *stream,
                          tr_error *error) {
    if (kernel->declaration->result_count)
        return tr_report(error, TR_TYPE_ERROR, NULL, "%s() returns a value, so it needs tr_launch",
                         kernel->declaration->name);
    tr_hooks hooks = tr_plain_hooks(stream);
    tr_instance *instance = instance_for(kernel, args, count, error);
    if (!instance) return error->status;
    tr_bits unused[instance->kernel->result_count + 1]; /* An adjoint has its primal's count. */
    return tr_run_instance(instance, args, unused, &hooks, error);
}

tr_status tr_sync(tr_error *error) {
    return tr_device_is_open() && tr_device_sync(error) ? error->status : tr_adapter_sync(error);
}

typedef int64_t sample_shape[TR_MAX_RANK];

/* Arguments that are never launched, so their addresses need only be far apart. */
static tr_status make_samples(const tr_declaration *kernel, tr_arg *args, sample_shape *shapes,
                              tr_error *error) {
    int64_t extent = SAMPLE_EXTENT;
    for (int i = 0; i < kernel->param_count; i++)
        if (kernel->params[i].rank >= HIGH_RANK) extent = SAMPLE_EXTENT_FOR_HIGH_RANKS;
    for (int i = 0; i < kernel->param_count; i++) {
        const tr_param *param = &kernel->params[i];
        if (!param->type || param->rank < 0)
            return tr_report(error, TR_COMPILE_ERROR, param->at,
                             "with no argument to go by, '%s' must state its dtype and ndim",
                             param->name);
        int64_t *shape = shapes[i], element[] = {param->shape.rows, param->shape.columns};
        for (int axis = 0, own = param->rank - tr_shape_rank(param->shape); axis < param->rank;
             axis++)
            shape[axis] = axis < own ? extent : element[axis - own];
        void *address = (void *)((uintptr_t)(i + 1) << 32);
        args[i] = param->kind == TR_ARRAY_PARAM ? tr_array(param->type, address, param->rank, shape)
                                                : tr_int(extent);
    }
    return TR_OK;
}

char *tr_inspect(tr_kernel *kernel, const tr_arg *args, int count, const char *stage,
                 tr_error *error) {
    TR_LOCAL(tr_arg, samples, kernel->declaration->param_count);
    TR_LOCAL(sample_shape, shapes, kernel->declaration->param_count);
    if (!args) {
        if (samples && shapes ? make_samples(kernel->declaration, samples, shapes, error)
                              : tr_lacks_memory(error))
            return NULL;
        args = samples;
        count = kernel->declaration->param_count;
    }
    tr_instance *instance = instance_for(kernel, args, count, error);
    return instance ? tr_show_instance(instance, args, stage, error) : NULL;
}

char *tr_explain(tr_kernel *kernel, const tr_arg *args, int count, tr_error *error) {
    return tr_inspect(kernel, args, count, NULL, error);
}

typedef struct {
    tr_ctx cx;
    tr_module *module;
    const char *emit, *folder;
    TR_LIST(tr_export_instances) instances;
    TR_LIST(tr_instance *) large; /* These are its own. */
} exporting;

/* A kernel may be faulty only with 64-bit indices, and then only its large calls are refused. */
static tr_instance *large_instance(exporting *e, const tr_instance *usual, const tr_arg *samples) {
    if (usual->for_large_calls || !(usual->ir->buffers.count || usual->long_loops)) return NULL;
    tr_host host = e->module->file->host;
    tr_instance *large = tr_new_instance(&host, usual->kernel, samples, NULL, true, e->cx.error);
    if (!large && e->cx.error->status != TR_COMPILE_ERROR) tr_bail(&e->cx);
    return large;
}

/* `given` is that of the kernel which it derives from in the end. `*shown` is what the export sees. */
static tr_instance *derive_for_export(exporting *e, const tr_kernel *kernel, tr_instance *given,
                                      const tr_arg *samples, tr_instance **shown) {
    *shown = given;
    if (!kernel->primal || !given) return given;
    tr_instance *primal = derive_for_export(e, kernel->primal, given, samples, shown);
    tr_instance *derived =
        tr_instance_of_derived(kernel->derived, primal, samples, true, e->cx.error);
    if (!derived) tr_bail(&e->cx);
    *shown = tr_derived_for_export(&e->cx, kernel->derived, *shown, derived);
    return derived;
}

static void instantiate(exporting *e, tr_kernel *kernel) {
    tr_kernel *root = kernel;
    while (root->primal) root = root->primal;
    if (root != kernel && strcmp(e->emit, "webgpu") == 0)
        tr_fail_with(&e->cx, TR_VALUE_ERROR, "a derivative cannot be exported for a browser");
    tr_arg *samples = TR_NEW(&e->cx, tr_arg, kernel->declaration->param_count);
    sample_shape *shapes = TR_NEW(&e->cx, sample_shape, kernel->declaration->param_count);
    if (make_samples(kernel->declaration, samples, shapes, e->cx.error)) tr_bail(&e->cx);
    tr_instance *usual = instance_for(root, samples, root->declaration->param_count, e->cx.error);
    if (!usual) tr_bail(&e->cx);
    TR_PUSH(&e->cx, e->large, NULL);
    tr_instance *large = e->large.items[e->large.count - 1] = large_instance(e, usual, samples);
    derive_for_export(e, kernel, usual, samples, &usual);
    derive_for_export(e, kernel, large, samples, &large);
    TR_PUSH(&e->cx, e->instances, (tr_export_instances){usual, samples, large});
}

static void instantiate_kernels(void *state) {
    exporting *e = state;
    for (const char *name; (name = tr_module_kernel_name(e->module, e->instances.count));) {
        tr_kernel *kernel = tr_module_kernel(e->module, name, e->cx.error);
        if (!kernel) tr_bail(&e->cx);
        instantiate(e, kernel);
    }
    tr_lock_compiler();
    tr_kernel *known = e->module->kernels;
    tr_unlock_compiler();
    for (; known; known = known->next)
        if (known->primal) instantiate(e, known);
    if (!e->instances.count)
        tr_fail_with(&e->cx, TR_VALUE_ERROR,
                     "%s has no @ti.kernel at its top level, after `import treadle as ti`",
                     e->module->path);
}

static void export_kernels(void *state) {
    exporting *e = state;
    tr_export_kernels(&e->cx, e->module->path, e->instances.items, e->instances.count, e->emit,
                      e->folder);
}

tr_status tr_export(tr_module *module, const char *emit, const char *folder, tr_error *error) {
    exporting e = {.module = module, .emit = emit, .folder = folder};
    bool done = tr_attempt(&e.cx, error, instantiate_kernels, &e);
    tr_lock_compiler();
    done = done && tr_attempt(&e.cx, error, export_kernels, &e);
    tr_unlock_compiler();
    for (int i = 0; i < e.large.count; i++)
        if (e.large.items[i]) tr_free_instance(e.large.items[i]);
    tr_free_arena(&e.cx);
    return done ? TR_OK : error->status;
}
