/* Checks a launch's arguments against the kernel, and lays them out in slots. */
#include "driver/driver.h"

#include "base/limits.h"

#include <stdio.h>

enum { PHRASE_BYTES = 128 };

static void describe_array(char *out, tr_type type, int rank, tr_dims element) {
    char axes[16] = "an";
    if (rank >= 0) snprintf(axes, sizeof axes, "a %d-D", rank);
    char ending[48] = "";
    if (element.rows == TR_ANY_EXTENT)
        snprintf(ending, sizeof ending, " that ends in %s",
                 element.columns ? "matrices" : "vectors");
    else if (element.rows)
        snprintf(ending, sizeof ending,
                 element.columns ? " whose shape ends in %d, %d" : " whose shape ends in %d",
                 element.rows, element.columns);
    snprintf(out, PHRASE_BYTES, "%s array%s%s%s", axes, type ? " of " : "",
             type ? tr_type_name(type) : "", ending);
}

tr_status tr_refuse_argument(const tr_declaration *kernel, int index, tr_status status,
                             const char *got, tr_error *error) {
    const tr_param *param = &kernel->params[index];
    char wanted[PHRASE_BYTES];
    if (param->kind == TR_ARRAY_PARAM)
        describe_array(wanted, param->type, param->rank, param->shape);
    else
        snprintf(wanted, sizeof wanted, "%s of type %s",
                 tr_is_float(param->type) ? "a number" : "an integer", tr_type_name(param->type));
    return tr_report(error, status, NULL, "%s(): argument '%s' must be %s, but got %s",
                     kernel->name, param->name, wanted, got);
}

static tr_status refuse(const tr_declaration *kernel, int index, tr_status status,
                        const tr_arg *arg, tr_error *error) {
    char got[PHRASE_BYTES], number[TR_NUMBER_BYTES];
    if (!tr_is_valid(arg)) {
        snprintf(got, sizeof got, "one with no valid type, data or shape, or more than %d axes",
                 TR_MAX_RANK);
    } else if (arg->is_array) {
        describe_array(got, arg->type, arg->rank, tr_element_shape(&kernel->params[index], arg));
    } else {
        tr_format_number(number, arg->type, arg->scalar.u);
        snprintf(got, sizeof got, "the %s %s", tr_is_float(arg->type) ? "float" : "integer",
                 number);
    }
    return tr_refuse_argument(kernel, index, status, got, error);
}

static bool has_wanted_axes(const tr_param *param, const tr_arg *arg) {
    tr_dims element = tr_element_shape(param, arg);
    if (param->shape.rows && !tr_shape_fits(param->shape, element)) return false;
    int unstated = param->shape.rows ? 0 : arg->element_rank;
    if (unstated && (unstated != tr_shape_rank(element) || !element.rows)) return false;
    if ((int64_t)element.rows * TR_MAX(element.columns, 1) > TR_MAX_COMPONENTS) return false;
    return param->rank < 0 || param->rank + unstated == arg->rank;
}

tr_status tr_check_arrays(const tr_declaration *kernel, const tr_arg *args, tr_error *error) {
    for (int i = 0; i < kernel->param_count; i++) {
        const tr_param *param = &kernel->params[i];
        const tr_arg *arg = &args[i];
        if (param->kind != TR_ARRAY_PARAM) continue;
        if (!arg->is_array) return refuse(kernel, i, TR_TYPE_ERROR, arg, error);
        if (!tr_is_valid(arg) || (param->type && param->type != arg->type) ||
            !has_wanted_axes(param, arg))
            return refuse(kernel, i, TR_VALUE_ERROR, arg, error);
    }
    return TR_OK;
}

bool tr_instance_fits(const tr_instance *instance, const tr_arg *args) {
    bool large = false;
    for (int i = 0; i < instance->kernel->param_count; i++) {
        const tr_arg *arg = &args[i], *known = &instance->binding.args[i];
        if (instance->kernel->params[i].kind != TR_ARRAY_PARAM) continue;
        if (!arg->is_array || arg->type != known->type || arg->rank != known->rank ||
            !tr_is_valid(arg))
            return false;
        const tr_param *param = &instance->kernel->params[i];
        if ((param->shape.rows || arg->element_rank || known->element_rank) &&
            !tr_same_shape(tr_element_shape(param, arg), instance->element_shapes[i]))
            return false;
        large |= tr_is_large(arg);
    }
    large = large || (instance->long_loops && tr_any_is_long(instance->long_loops, args));
    return large == instance->for_large_calls;
}

static int64_t expected_extent(const tr_instance *instance, const tr_arg *args,
                               const tr_node *extent) {
    if (extent->kind == TR_CONST) return (int64_t)extent->bits;
    int i = 0;
    while (instance->places[i].buffer != extent->access.buffer) i++;
    return args[i].shape[extent->access.axis];
}

bool tr_fits_place(const tr_instance *instance, const tr_arg *args, int index) {
    const tr_buffer *buffer = instance->places[index].buffer;
    const tr_arg *arg = &args[index];
    bool fits = arg->type == buffer->type && arg->rank == buffer->rank &&
                (instance->for_large_calls || !tr_is_large(arg));
    /* A sparse field describes one block, and cannot change. */
    for (int axis = 0; fits && !buffer->placement && axis < arg->rank; axis++)
        fits = arg->shape[axis] == expected_extent(instance, args, buffer->extents[axis]);
    return fits;
}

tr_status tr_fill_scalar(const tr_declaration *kernel, int index, const tr_arg *arg, tr_bits *slot,
                         tr_error *error) {
    tr_type type = kernel->params[index].type;
    if (arg->is_array || !tr_is_valid(arg) || (tr_is_float(arg->type) && !tr_is_float(type)))
        return refuse(kernel, index, TR_TYPE_ERROR, arg, error);
    if (tr_is_integer(type) && !tr_type_holds(type, tr_bits_int(arg->type, arg->scalar.u)))
        return refuse(kernel, index, TR_OVERFLOW_ERROR, arg, error);
    *slot = tr_convert(type, arg->type, arg->scalar.u);
    return TR_OK;
}

static tr_status fill_array(const tr_ir *ir, const tr_buffer *buffer, const tr_arg *arg,
                            tr_bits *slots, tr_error *error) {
    if (arg->on_device && !tr_for_gpu(ir))
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "%s(): '%s' is in the GPU's memory, but the kernel runs on the CPU",
                         ir->name, buffer->name);
    if (arg->on_device && tr_is_on_adapter(arg->data) != (ir->options.arch == TR_WEBGPU))
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "%s(): '%s' is in %s's memory, but the kernel does not run on that",
                         ir->name, buffer->name, tr_is_on_adapter(arg->data) ? "WebGPU" : "CUDA");
    if (buffer->written && arg->read_only)
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "%s(): the kernel writes '%s', but got a read-only array", ir->name,
                         buffer->name);
    tr_put_array(arg, slots);
    return TR_OK;
}

tr_status tr_fill_slots(const tr_instance *instance, const tr_arg *args, tr_bits *slots,
                        tr_error *error) {
    tr_status status = TR_OK;
    for (int i = 0; !status && i < instance->arg_count; i++) {
        const tr_place *p = &instance->places[i];
        if (p->buffer)
            status = fill_array(instance->ir, p->buffer, &args[i], slots + p->slot, error);
        else if (p->type)
            status = tr_fill_scalar(instance->kernel, i, &args[i], slots + p->slot, error);
        else if (p->slot >= 0)
            slots[p->slot] = args[i].scalar.u;
    }
    return status;
}
