/* A kernel's signature, and the evaluation of its body. */
#include "front/evaluate.h"

void tr_start_evaluator(tr_evaluator *ev, tr_ctx *cx, tr_host *host, const tr_options *options) {
    tr_ir *ir = TR_NEW(cx, tr_ir, 1);
    *ir = (tr_ir){cx, .options = *options, .index_type = TR_I32};
    *ev = (tr_evaluator){cx, host, ir, tr_at_end(ir, &ir->body), .frame = TR_NEW(cx, tr_frame, 1)};
}

static tr_param read_param(tr_evaluator *ev, void *kernel, const tr_ast *ast) {
    tr_param param = {ast->text, .at = &ast->at};
    tr_value annotation;
    ev->b.at = &ast->at;
    if (tr_child(ast, 1)) TR_REFUSE(ev, "a kernel's parameter cannot have a default value");
    if (!tr_declared(ev, kernel, ast, true, &annotation))
        TR_REFUSE(ev, "'%s' needs an annotation, such as ti.f32 or ti.types.ndarray()", ast->text);
    param.type = tr_type_of_value(ev, &annotation);
    if (annotation.kind == VALUE_ARRAY_TYPE) {
        param.kind = TR_ARRAY_PARAM;
        param.type = annotation.array.type;
        param.rank = annotation.array.rank;
        param.clamped = annotation.array.clamped;
    } else if (annotation.kind == VALUE_TEMPLATE) {
        param.kind = TR_TEMPLATE_PARAM;
    } else if (!param.type) {
        TR_REFUSE(ev, "'%s' needs a scalar type, ti.types.ndarray() or ti.template(), not %s",
                  ast->text, tr_describe(ev, &annotation));
    }
    return param;
}

static void read_results(tr_evaluator *ev, tr_declaration *kernel) {
    tr_value annotation;
    if (!tr_declared(ev, kernel->handle, NULL, true, &annotation) || annotation.kind == VALUE_NONE)
        return;
    ev->b.at = &tr_child(kernel->def, 1)->at;
    kernel->returns_tuple = annotation.kind == VALUE_TUPLE;
    kernel->result_count = kernel->returns_tuple ? annotation.tuple.count : 1;
    if (kernel->result_count > TR_MAX_RESULTS)
        TR_REFUSE(ev, "there are more results than the limit of %d", TR_MAX_RESULTS);
    for (int i = 0; i < kernel->result_count; i++) {
        const tr_value *v = kernel->returns_tuple ? &annotation.tuple.items[i] : &annotation;
        kernel->results[i] = tr_type_of_value(ev, v);
        if (!kernel->results[i])
            TR_REFUSE(ev, "a kernel can return scalars or a tuple of them, not %s",
                      tr_describe(ev, v));
    }
}

const tr_declaration *tr_declare_kernel(tr_ctx *cx, tr_host *host, void *handle,
                                        const tr_options *options) {
    tr_evaluator ev;
    tr_start_evaluator(&ev, cx, host, options);
    tr_declaration *kernel = TR_NEW(cx, tr_declaration, 1);
    const tr_ast *def = tr_def_of(&ev, handle);
    *kernel =
        (tr_declaration){def->text, handle, def, *options, .param_count = def->children.count - 2};
    kernel->params = TR_NEW(cx, tr_param, kernel->param_count);
    for (int i = 0; i < kernel->param_count; i++)
        kernel->params[i] = read_param(&ev, handle, tr_child(def, i + 2));
    read_results(&ev, kernel);
    return kernel;
}

static tr_value value_of_param(tr_evaluator *ev, const tr_param *param, int index) {
    if (param->kind == TR_TEMPLATE_PARAM) return ev->binding->templates[index];
    if (param->kind == TR_ARRAY_PARAM) {
        const tr_arg *arg = &ev->binding->args[index];
        tr_buffer *buffer = tr_add_buffer(ev->ir, param->name, arg->type, arg->rank, true);
        buffer->clamped = param->clamped;
        return (tr_value){VALUE_ARRAY, .element = {.buffer = buffer}};
    }
    return tr_node_value(tr_add_param(ev->ir, param->name, param->type));
}

static tr_ir *evaluate_kernel(tr_ctx *cx, tr_host *host, const tr_declaration *kernel,
                              tr_binding *binding) {
    tr_evaluator ev;
    tr_start_evaluator(&ev, cx, host, &kernel->options);
    ev.ir->name = kernel->name;
    ev.ir->index_type = binding->index_type;
    ev.binding = binding;
    ev.b.at = &kernel->def->at;
    ev.frame->function = kernel->handle;
    ev.frame->kernel = kernel;
    binding->fields.count = 0;
    for (int i = 0; i < kernel->param_count; i++) {
        const tr_param *param = &kernel->params[i];
        tr_bind(&ev, param->name, value_of_param(&ev, param, i))->fixed = "a kernel's parameter";
    }
    tr_run_body(&ev, kernel->def);
    return ev.ir;
}

tr_ir *tr_translate_kernel(tr_ctx *cx, tr_host *host, const tr_declaration *kernel,
                           tr_binding *binding) {
    tr_ir *ir = evaluate_kernel(cx, host, kernel, binding);
    if (ir->index_type != binding->index_type) ir = evaluate_kernel(cx, host, kernel, binding);
    tr_solve_types(ir);
    return ir;
}
