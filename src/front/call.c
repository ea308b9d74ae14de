/* Calls and returns. A @ti.func is inlined; python_call.c has the other functions. */
#include "front/builtin.h"

#include "base/limits.h"

/* In a class, Python reads `self.__x` as `self._Class__x`. */
static const tr_token *with_private_names(tr_ctx *cx, const tr_token *tokens, const char *owner) {
    size_t count = 1;
    while (tokens[count - 1].kind != TOKEN_END) count++;
    tr_token *copy = tr_copy(cx, tokens, count * sizeof *copy);
    for (tr_token *t = copy + 1; t < copy + count; t++) {
        if (t->kind != TOKEN_NAME || !tr_token_is(t - 1, ".") || !tr_after_prefix(t->text, "__"))
            continue;
        if (strcmp(t->text + strlen(t->text) - 2, "__") != 0)
            t->text = tr_format(cx, "_%s%s", owner + strspn(owner, "_"), t->text);
    }
    return copy;
}

const tr_known_object *tr_find_known(const tr_evaluator *ev, const void *handle) {
    for (int i = 0; i < ev->known.count; i++)
        if (ev->known.items[i].handle == handle) return &ev->known.items[i];
    return NULL;
}

const tr_ast *tr_def_of(tr_evaluator *ev, void *function) {
    const tr_known_object *known = tr_find_known(ev, function);
    if (known) return known->def;
    tr_function_text text = {0};
    if (ev->host->source(ev->host, function, &text) != TR_FOUND)
        tr_fail(ev->cx, NULL, "%s", ev->host->problem);
    if (!text.def) {
        const tr_source *source = tr_new_source(ev->cx, text.path, text.text, text.first_line);
        const tr_token *tokens = tr_tokenise(ev->cx, source);
        if (text.class_name) tokens = with_private_names(ev->cx, tokens, text.class_name);
        text.def = tr_parse_def(&(tr_parser){ev->cx, .token = tokens});
    }
    TR_PUSH(ev->cx, ev->known,
            (tr_known_object){function, .def = text.def, .at_def = text.at_def, .rule = text.rule,
                              .is_plain = text.is_plain, .is_real = text.is_real});
    return text.def;
}

bool tr_declared(tr_evaluator *ev, void *function, const tr_ast *parameter, bool annotation,
                 tr_value *out) {
    const tr_ast *def = tr_def_of(ev, function);
    const tr_ast *ast = parameter ? tr_child(parameter, !annotation) : tr_child(def, 1);
    if (!ast) return false;
    const char *key = tr_format(ev->cx, "%p", (const void *)ast);
    const tr_value *known = tr_find_name(&ev->declared, key);
    if (known) {
        *out = *known;
        return true;
    }
    void *at_def = tr_find_known(ev, function)->at_def;
    tr_frame outside = {at_def ? at_def : function, ev->frame->called_at, .all_static = true,
                        tr_library_of(ev, function)},
             *frame = ev->frame;
    ev->frame = &outside;
    const tr_span *outer = tr_point_at(ev, ast);
    const char *name = parameter ? parameter->text : "return";
    if (!ev->host->declared || outside.library ||
        !tr_answered(ev, ev->host->declared(ev->host, function, name, annotation, out)))
        *out = tr_eval_static(ev, ast);
    ev->b.at = outer;
    ev->frame = frame;
    tr_set_name(ev->cx, &ev->declared, key, tr_copy(ev->cx, out, sizeof *out));
    return true;
}

/* ---- Inlining ---- */

/* Whether it is a place that was there before the node with this id. */
static bool is_older(const tr_value *v, int id) {
    if (tr_is_scalar(v) || v->kind == VALUE_CHOICE) return false;
    for (int i = 0; tr_is_compound(v) && i < v->tuple.count; i++)
        if (!is_older(&v->tuple.items[i], id)) return false;
    return v->kind != VALUE_VARIABLE || v->node->id < id;
}

tr_value tr_inline(tr_evaluator *ev, const tr_value *callee, const tr_arguments *args,
                   bool is_plain) {
    const tr_ast *def = tr_def_of(ev, callee->handle);
    if (++ev->inline_depth > TR_MAX_INLINE_DEPTH)
        TR_REFUSE(ev,
                  "calls are nested more deeply than the limit of %d; unless a @ti.real_func "
                  "calls itself with the same templates, recursion must end at compile time",
                  TR_MAX_INLINE_DEPTH);
    tr_check_arguments(ev, def, args);
    tr_frame frame = {callee->handle, ev->b.at, .all_static = callee->kind == VALUE_PLAIN_FUNCTION,
                      tr_library_of(ev, callee->handle)};
    tr_frame *caller = ev->frame;
    ev->frame = &frame;
    int objects = ev->objects.count, first_node = ev->ir->node_count;
    frame.is_plain = is_plain || tr_find_known(ev, callee->handle)->is_plain;
    tr_bind_parameters(ev, def, args);
    bool has_rule = tr_find_known(ev, callee->handle)->rule && ev->binding;
    tr_arguments for_rule = has_rule ? tr_arguments_for_rule(ev, def) : (tr_arguments){0};
    if (!frame.is_plain) tr_declared(ev, callee->handle, NULL, true, &frame.result_type);
    (tr_find_known(ev, callee->handle)->is_real ? tr_run_real_body : tr_run_body)(ev, def);
    tr_copy_back(ev);
    tr_return_objects(ev);
    if (!is_older(&frame.result, first_node)) frame.result = tr_read(ev, frame.result);
    ev->objects.count = objects;
    ev->frame = caller;
    ev->inline_depth--;
    return has_rule ? tr_apply_rule(ev, callee->handle, &for_rule, frame.result) : frame.result;
}

void tr_run_body(tr_evaluator *ev, const tr_ast *def) {
    tr_frame *frame = ev->frame;
    frame->on_return = tr_open_label(ev);
    bool falls_off = tr_run_statement(ev, tr_child(def, 0)) == TR_GOES_ON;
    tr_close_label(ev, frame->on_return, TR_GOES_ON);
    bool owes_result =
        frame->kernel ? frame->kernel->result_count : frame->result.kind != VALUE_NONE;
    if (falls_off && owes_result) {
        tr_point_at(ev, def);
        TR_REFUSE(ev, "%s() can reach its end without returning a value", def->text);
    }
}

/* ---- Returns ---- */

static tr_value as_annotated(tr_evaluator *ev, tr_value annotation, tr_value v) {
    /* Taichi never reads a func's vector or matrix annotation, so programs have wrong ones. */
    if (!ev->frame->kernel && annotation.kind == VALUE_MATRIX_TYPE && annotation.shape.rows &&
        v.kind == VALUE_MATRIX && !tr_same_shape(annotation.shape, v.shape))
        return v;
    if (tr_is_data_type(ev, &annotation)) return tr_as_type(ev, &annotation, v);
    if (annotation.kind != VALUE_TUPLE) return v;
    if (tr_is_named_tuple(&v)) v = tr_items(ev, v);
    if (v.kind != VALUE_TUPLE || v.tuple.count != annotation.tuple.count)
        TR_REFUSE(ev, "the function declares %d results, but this is %s", annotation.tuple.count,
                  tr_describe(ev, &v));
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++)
        items[i] = as_annotated(ev, annotation.tuple.items[i], v.tuple.items[i]);
    return tr_tuple_value(VALUE_TUPLE, items, v.tuple.count);
}

static void return_from_kernel(tr_evaluator *ev, const tr_declaration *kernel, tr_value v) {
    if (!kernel->result_count && v.kind != VALUE_NONE)
        TR_REFUSE(ev, "a kernel that returns a value must declare its type, as in '-> ti.f32'");
    tr_value type;
    if (!kernel->result_count || !tr_declared(ev, kernel->handle, NULL, true, &type)) return;
    if (type.kind == VALUE_TUPLE && tr_is_named_tuple(&v)) v = tr_items(ev, v);
    if (type.kind == VALUE_TUPLE && (v.kind != VALUE_TUPLE || v.tuple.count != type.tuple.count))
        TR_REFUSE(ev, "the kernel declares %d results, but this is %s", type.tuple.count,
                  tr_describe(ev, &v));
    tr_value_list scalars = {0};
    tr_flatten(ev, as_annotated(ev, type, v), &scalars);
    if (scalars.count != kernel->result_count)
        TR_REFUSE(ev, "the kernel's result has %d number%s, but this has %d", kernel->result_count,
                  kernel->result_count == 1 ? "" : "s", scalars.count);
    for (int i = 0; i < kernel->result_count; i++) {
        tr_node *result = tr_converted(ev, kernel->results[i], scalars.items[i]);
        TR_ADD_NODE(&ev->b, TR_RESULT, TR_VOID, result)->index = i;
    }
}

/* In Python, what `return self` or `return self.cells[i]` gives can be changed by the caller. */
static tr_value eval_result(tr_evaluator *ev, const tr_ast *ast) {
    const tr_frame *frame = ev->frame;
    tr_value place = tr_eval_place(ev, ast);
    bool is_python = frame->is_plain || tr_object_of(&place) ||
                     strcmp(tr_def_of(ev, frame->function)->text, "__getitem__") == 0;
    if (is_python && !frame->kernel && frame->result_type.kind == VALUE_NONE &&
        (place.kind == VALUE_MATRIX || place.kind == VALUE_STRUCT) &&
        tr_is_sure_to_run(ev, frame->on_return))
        return place;
    const tr_span *whole = tr_point_at(ev, ast);
    tr_value v = tr_read(ev, place);
    ev->b.at = whole;
    return v;
}

tr_flow tr_run_return(tr_evaluator *ev, const tr_ast *ast) {
    tr_frame *frame = ev->frame;
    if (!frame->on_return) TR_REFUSE(ev, "'return' is outside a function");
    tr_value v = tr_child(ast, 0) ? eval_result(ev, tr_child(ast, 0)) : (tr_value){VALUE_NONE};
    if (frame->kernel) {
        return_from_kernel(ev, frame->kernel, v);
    } else if (tr_is_sure_to_run(ev, frame->on_return)) {
        frame->result = as_annotated(ev, frame->result_type, v);
        return TR_LEAVES;
    } else {
        v = tr_as_object(ev, as_annotated(ev, frame->result_type, v), false);
        if (!frame->has_result) frame->result = tr_meeting_place(ev, frame->on_return, v);
        frame->has_result = true;
        if ((frame->result.kind == VALUE_NONE) != (v.kind == VALUE_NONE))
            TR_REFUSE(ev, "one 'return' of this function gives a value and another does not");
        tr_store(ev, frame->result, v);
    }
    tr_jump(ev, frame->on_return, "return");
    return TR_LEAVES;
}

/* ---- Calls ---- */

static bool is_format_call(const tr_ast *callee) {
    return callee->kind == AST_ATTRIBUTE && tr_child(callee, 0)->kind == AST_STRING &&
           strcmp(callee->text, "format") == 0;
}

tr_value tr_call_value(tr_evaluator *ev, tr_value callee, tr_arguments *args) {
    tr_value result;
    if (tr_call_with_changing(ev, callee, args, &result)) return result;
    switch (callee.kind) {
    case VALUE_TYPE:
    case VALUE_BUILTIN: return tr_call_builtin(ev, callee, args);
    case VALUE_MATRIX_TYPE:
    case VALUE_STRUCT_TYPE: return tr_construct(ev, &callee, args);
    case VALUE_FUNC: return tr_inline(ev, &callee, args, false);
    case VALUE_PLAIN_FUNCTION:
    case VALUE_OBJECT: return tr_call_plain(ev, callee, args);
    case VALUE_METHOD: return tr_call_method(ev, callee, args);
    case VALUE_KERNEL:
        TR_REFUSE(ev, "a kernel cannot call a kernel; mark '%s' with @ti.func", args->callee);
    default: TR_REFUSE(ev, "%s cannot be called", tr_describe(ev, &callee));
    }
}

tr_value tr_unbind(tr_evaluator *ev, tr_value method, tr_arguments *args) {
    tr_value function = method.tuple.items[0], self = method.tuple.items[1];
    args->is_bound = function.kind == VALUE_FUNC && !tr_library_of(ev, function.handle);
    bool by_reference = args->is_bound || tr_is_by_reference(ev, &function, 0, NULL);
    tr_add_argument(ev, args, NULL, by_reference ? self : tr_read(ev, self));
    return function;
}

tr_value tr_call_method(tr_evaluator *ev, tr_value method, const tr_arguments *given) {
    tr_arguments args = {.callee = given->callee};
    tr_value function = tr_unbind(ev, method, &args);
    tr_add_arguments(ev, &args, given);
    return tr_call_value(ev, function, &args);
}

tr_value tr_call_property(tr_evaluator *ev, tr_value property) {
    return tr_call_method(ev, property, &(tr_arguments){.callee = ""});
}

/* Python's super() finds these in the frame that calls it, and here there is none. */
static void add_arguments_of_super(tr_evaluator *ev, tr_arguments *args) {
    const tr_ast *def = tr_def_of(ev, ev->frame->function);
    if (!tr_parameter_count(def)) TR_REFUSE(ev, "super() is outside a method");
    tr_add_argument(ev, args, NULL, tr_look_up(ev, "__class__"));
    tr_add_argument(ev, args, NULL, tr_look_up(ev, tr_parameter(def, 0)->text));
}

tr_value tr_call(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *name = tr_child(ast, 0);
    tr_value callee = tr_eval_place(ev, is_format_call(name) ? tr_child(name, 0) : name);
    tr_arguments args = {.callee = name->text ? name->text : ""};
    if (callee.kind == VALUE_BUILTIN) tr_find_in_library(ev, callee.text, &callee);
    if (callee.kind == VALUE_STRUCT) tr_special_method(ev, callee, "__call__", &callee);
    if (callee.kind == VALUE_METHOD) callee = tr_unbind(ev, callee, &args);
    bool is_super = name->kind == AST_NAME && strcmp(args.callee, "super") == 0;
    if (is_super && ast->children.count == 1) add_arguments_of_super(ev, &args);
    tr_read_arguments(ev, ast, &callee, &args);
    if (is_super && args.values.count == 2 && args.values.items[1].kind == VALUE_STRUCT) {
        args.values.items[1] = tr_place_of_argument(&args, 1);
        return tr_tuple_value(VALUE_SUPER, args.values.items, 2);
    }
    if (is_format_call(name)) return tr_fill_braces(ev, callee.text, &args);
    return tr_call_value(ev, callee, &args);
}
