/* A kernel's signature, and the evaluation of its body. */
#include "front/evaluate.h"

void tr_start_evaluator(tr_evaluator *ev, tr_ctx *cx, tr_host *host, const tr_options *options) {
    tr_ir *ir = TR_NEW(cx, tr_ir, 1);
    *ir = (tr_ir){cx, .options = *options, .index_type = TR_I32};
    *ev = (tr_evaluator){cx, host, ir, tr_at_end(ir, &ir->body), .frame = TR_NEW(cx, tr_frame, 1)};
}

/* ---- The signature ---- */

typedef struct {
    tr_value (*scalar)(tr_evaluator *ev, const char *name, tr_type type, void *state);
    tr_array_maker *array;
    void *state;
} part_maker;

/* Makes each scalar and each array of a type, in order, and returns the value made of those. */
static tr_value each_part(tr_evaluator *ev, const char *name, const tr_value *type,
                          const part_maker *make) {
    if (type->kind == VALUE_ARRAY_TYPE) return make->array(ev, name, type, make->state);
    if (type->kind == VALUE_STRUCT_ARRAY_TYPE)
        return tr_each_member_array(ev, name, type, make->array, make->state);
    if (tr_type_of_value(ev, type))
        return make->scalar(ev, name, tr_type_of_value(ev, type), make->state);
    bool is_struct = type->kind == VALUE_STRUCT_TYPE;
    if (!is_struct && (!type->type || !type->shape.rows))
        TR_REFUSE(ev, "in a kernel's signature, a vector or matrix type needs its size and dtype");
    int count = is_struct ? type->tuple.count : tr_component_count(type->shape);
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++)
        items[i] = is_struct ? each_part(ev, tr_format(ev->cx, "%s_%s", name, type->tuple.names[i]),
                                         &type->tuple.items[i], make)
                             : make->scalar(ev, tr_format(ev->cx, "%s_%d", name, i), type->type,
                                            make->state);
    return is_struct ? tr_struct_value(ev, type, items) : tr_matrix_value(type->shape, items);
}

static void add_param(tr_evaluator *ev, tr_declaration *kernel, tr_param param) {
    if (kernel->param_count == TR_MAX_PARAMS)
        TR_REFUSE(ev, "with each component counted, there are more parameters than the limit of %d",
                  TR_MAX_PARAMS);
    param.at = ev->b.at;
    kernel->params =
        tr_grow(ev->cx, kernel->params, kernel->param_count, &kernel->param_room, sizeof param);
    kernel->params[kernel->param_count++] = param;
}

static tr_value add_scalar_param(tr_evaluator *ev, const char *name, tr_type type, void *kernel) {
    add_param(ev, kernel, (tr_param){name, TR_SCALAR_PARAM, type});
    return (tr_value){VALUE_NONE};
}

static tr_value add_array_param(tr_evaluator *ev, const char *name, const tr_value *v,
                                void *kernel) {
    add_param(ev, kernel,
              (tr_param){name, TR_ARRAY_PARAM, v->array.type, v->array.rank, v->shape,
                         v->array.boundary});
    return (tr_value){VALUE_NONE};
}

static tr_value add_result(tr_evaluator *ev, const char *name, tr_type type, void *state) {
    tr_declaration *kernel = state;
    if (kernel->result_count == TR_MAX_RESULTS)
        TR_REFUSE(ev, "there are more results than the limit of %d", TR_MAX_RESULTS);
    kernel->results =
        tr_grow(ev->cx, kernel->results, kernel->result_count, &kernel->result_room, sizeof type);
    kernel->results[kernel->result_count++] = type;
    return (tr_value){VALUE_NONE};
}

static tr_value refuse_array(tr_evaluator *ev, const char *name, const tr_value *v, void *state) {
    TR_REFUSE(ev, "a kernel cannot return a pack that holds an array");
}

static tr_value annotation_of(tr_evaluator *ev, const tr_declaration *kernel, const tr_ast *ast) {
    tr_value annotation = {VALUE_TEMPLATE};
    if (!tr_is_self(kernel->def, ast) && !tr_declared(ev, kernel->handle, ast, true, &annotation))
        TR_REFUSE(ev, "'%s' needs an annotation, such as ti.f32 or ti.types.ndarray()", ast->text);
    return annotation;
}

static void read_param(tr_evaluator *ev, tr_declaration *kernel, const tr_ast *ast) {
    ev->b.at = &ast->at;
    if (ast->takes != TAKES_EITHER)
        TR_REFUSE(ev, "'*', '**' and '/' are not supported among a kernel's parameters");
    if (tr_child(ast, 1)) TR_REFUSE(ev, "a kernel's parameter cannot have a default value");
    tr_value v = annotation_of(ev, kernel, ast);
    if (v.kind == VALUE_ARRAY_TYPE) {
        add_array_param(ev, ast->text, &v, kernel);
    } else if (v.kind == VALUE_STRUCT_ARRAY_TYPE) {
        kernel->takes_compounds = true;
        tr_each_member_array(ev, ast->text, &v, add_array_param, kernel);
    } else if (v.kind == VALUE_TEMPLATE) {
        add_param(ev, kernel, (tr_param){ast->text, TR_TEMPLATE_PARAM});
    } else if (tr_is_data_type(ev, &v)) {
        kernel->takes_compounds |= !tr_type_of_value(ev, &v);
        each_part(ev, ast->text, &v, &(part_maker){add_scalar_param, add_array_param, kernel});
    } else {
        TR_REFUSE(ev,
                  "'%s' needs a type such as ti.f32, ti.types.ndarray() or ti.template(), not %s",
                  ast->text, tr_describe(ev, &v));
    }
}

static void read_results(tr_evaluator *ev, tr_declaration *kernel) {
    tr_value annotation;
    if (!tr_declared(ev, kernel->handle, NULL, true, &annotation) || annotation.kind == VALUE_NONE)
        return;
    ev->b.at = &tr_child(kernel->def, 1)->at;
    kernel->returns_tuple = annotation.kind == VALUE_TUPLE;
    for (int i = 0; i < (kernel->returns_tuple ? annotation.tuple.count : 1); i++) {
        const tr_value *v = kernel->returns_tuple ? &annotation.tuple.items[i] : &annotation;
        if (!tr_is_data_type(ev, v))
            TR_REFUSE(ev, "a kernel can return scalars, vectors, matrices and structs, not %s",
                      tr_describe(ev, v));
        kernel->returns_compounds |= !tr_type_of_value(ev, v);
        each_part(ev, "result", v, &(part_maker){add_result, refuse_array, kernel});
    }
}

tr_declaration *tr_declare_kernel(tr_ctx *cx, tr_host *host, void *handle,
                                  const tr_options *options) {
    tr_evaluator ev;
    tr_start_evaluator(&ev, cx, host, options);
    const tr_ast *def = tr_def_of(&ev, handle);
    tr_declaration kernel = {def->text, handle, def, *options};
    for (int i = 0; i < tr_parameter_count(def); i++)
        read_param(&ev, &kernel, tr_parameter(def, i));
    kernel.is_method = tr_parameter_count(def) && tr_is_self(def, tr_parameter(def, 0));
    read_results(&ev, &kernel);
    return tr_copy(cx, &kernel, sizeof kernel);
}

const tr_declaration *tr_retarget(tr_ctx *cx, const tr_declaration *kernel,
                                  const tr_retargeting *target) {
    tr_declaration *copy = tr_copy(cx, kernel, sizeof *kernel);
    copy->options.arch = target->arch;
    copy->options.interpret &= target->arch == TR_CPU;
    copy->params = tr_copy(cx, kernel->params, (size_t)kernel->param_count * sizeof(tr_param));
    for (int i = 0; i < kernel->param_count; i++) {
        tr_param *param = &copy->params[i];
        if ((size_t)i < target->boxed.size && target->boxed.bytes[i])
            *param = (tr_param){param->name, TR_ARRAY_PARAM, .at = param->at, .boxed = param->type};
    }
    return copy;
}

/* ---- The body ---- */

tr_dims tr_element_shape(const tr_param *param, const tr_arg *arg) {
    int rank = param->shape.rows ? tr_shape_rank(param->shape) : arg->element_rank;
    int64_t extents[2] = {0};
    for (int k = 0; k < rank && rank <= TR_MIN(arg->rank, 2); k++)
        extents[k] = TR_MIN(arg->shape[arg->rank - rank + k], UINT16_MAX);
    return (tr_dims){(uint16_t)extents[0], (uint16_t)extents[1]};
}

static tr_value next_scalar(tr_evaluator *ev, const char *name, tr_type type, void *state) {
    int *index = state;
    const tr_param *param = &ev->frame->kernel->params[(*index)++];
    return tr_node_value(tr_add_param(ev->ir, param->name, param->type));
}

/* Refuses what a launch would refuse of a scalar. */
static tr_value unbox(tr_evaluator *ev, const tr_param *param, const tr_buffer *box) {
    tr_node *value = tr_access_at(&ev->b, TR_LOAD, box, NULL, NULL);
    const tr_wide limits[] = {tr_type_min(param->boxed), tr_type_max(param->boxed)};
    for (int i = 0; tr_is_integer(param->boxed) && i < 2; i++) {
        bool can_pass = i ? limits[i] < tr_type_max(box->type) : limits[i] > tr_type_min(box->type);
        if (!can_pass) continue;
        tr_node *limit = tr_const(ev->ir, box->type, (tr_bits)limits[i]);
        tr_fail_if(&ev->b, tr_binary(&ev->b, i ? TR_GT : TR_LT, value, limit), TR_OVERFLOW_ERROR,
                   tr_format(ev->cx, "argument '%s' does not fit in %s", param->name,
                             tr_type_name(param->boxed)));
    }
    return tr_node_value(tr_converted(ev, param->boxed, tr_node_value(value)));
}

static tr_value next_array(tr_evaluator *ev, const char *name, const tr_value *type, void *state) {
    int *index = state;
    const tr_param *param = &ev->frame->kernel->params[*index];
    const tr_arg *arg = &ev->binding->args[(*index)++];
    tr_buffer *buffer = tr_add_buffer(ev->ir, param->name, arg->type, arg->rank, true);
    buffer->boundary = param->boundary;
    if (param->boxed) return unbox(ev, param, buffer);
    return (tr_value){VALUE_ARRAY, tr_element_shape(param, arg), .element = {.buffer = buffer}};
}

/* Takes as many of the declaration's parameters, from `*index` on, as this one was split into. */
static tr_value value_of_param(tr_evaluator *ev, const tr_ast *ast, int *index) {
    const tr_declaration *kernel = ev->frame->kernel;
    if (kernel->takes_compounds) {
        tr_value type = annotation_of(ev, kernel, ast);
        if (type.kind == VALUE_STRUCT_ARRAY_TYPE)
            return tr_each_member_array(ev, ast->text, &type, next_array, index);
        /* As in Taichi, the kernel may change the parts of its own copy. */
        if (type.kind == VALUE_MATRIX_TYPE || type.kind == VALUE_STRUCT_TYPE)
            return tr_store_typed(
                ev, ast->text, &type,
                each_part(ev, ast->text, &type, &(part_maker){next_scalar, next_array, index}));
    }
    const tr_param *param = &kernel->params[*index];
    if (param->kind == TR_TEMPLATE_PARAM) return ev->binding->templates[(*index)++];
    if (param->kind == TR_ARRAY_PARAM) return next_array(ev, ast->text, NULL, index);
    return next_scalar(ev, ast->text, param->type, index);
}

static tr_ir *evaluate_kernel(tr_ctx *cx, tr_host *host, const tr_declaration *kernel,
                              tr_binding *binding) {
    tr_evaluator ev;
    tr_start_evaluator(&ev, cx, host, &kernel->options);
    ev.ir->name = kernel->name;
    ev.ir->schedule = kernel->schedule;
    ev.ir->awaits_schedule = kernel->schedule != NULL;
    ev.ir->index_type = binding->index_type;
    ev.binding = binding;
    ev.b.at = &kernel->def->at;
    ev.frame->function = kernel->handle;
    ev.frame->kernel = kernel;
    binding->kernel = kernel;
    binding->fields.count = binding->members.count = 0;
    for (int i = 0, index = 0; i < tr_parameter_count(kernel->def); i++) {
        const tr_ast *param = tr_parameter(kernel->def, i);
        tr_bind(&ev, param->text, value_of_param(&ev, param, &index))->fixed =
            "a kernel's parameter";
    }
    tr_run_body(&ev, kernel->def);
    return ev.ir;
}

tr_ir *tr_translate_kernel(tr_ctx *cx, tr_host *host, const tr_declaration *kernel,
                           tr_binding *binding) {
    tr_ir *ir = evaluate_kernel(cx, host, kernel, binding);
    if (ir->index_type != binding->index_type) ir = evaluate_kernel(cx, host, kernel, binding);
    tr_add_hidden_params(ir, binding);
    tr_solve_types(ir);
    return ir;
}
