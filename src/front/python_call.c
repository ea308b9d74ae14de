/* Calls of functions that have no decorator. One runs in the host, if it can; one that is given a
 * run-time value, or that reaches a field, is inlined as a func. */
#include "front/builtin.h"

/* Of the first argument that Python cannot be given, or NULL. */
static const tr_value *first_at_run_time(tr_evaluator *ev, const tr_arguments *args) {
    for (int i = 0; i < args->values.count; i++) {
        const tr_value *v = &args->values.items[i];
        if (!tr_is_static(ev, v) || v->kind == VALUE_ARRAY || tr_exists_only_in_kernel(v)) return v;
    }
    return NULL;
}

void tr_need_static_arguments(tr_evaluator *ev, const tr_arguments *args) {
    const tr_value *v = first_at_run_time(ev, args);
    if (!v) return;
    tr_value twin;
    const char *name = tr_format(ev->cx, "ti.%s", args->callee);
    bool has_twin = strcmp(name, "ti.func") != 0 && tr_find_builtin(ev, name, &twin);
    TR_REFUSE(ev, "a Python function runs at compile time, so it cannot take %s; %s %s",
              tr_describe(ev, v), has_twin ? "use" : "write it as a", has_twin ? name : "@ti.func");
}

/* False if only a kernel can run the callee. */
static bool runs_in_host(tr_evaluator *ev, tr_value callee, const tr_arguments *args,
                         tr_value *out) {
    tr_need_static_arguments(ev, args);
    return ev->host->call &&
           tr_answered(ev, ev->host->call(ev->host, &callee, args->values.items, args->names.items,
                                          args->values.count, out));
}

tr_value tr_call_host(tr_evaluator *ev, tr_value callee, const tr_arguments *args) {
    tr_value result;
    if (!runs_in_host(ev, callee, args, &result))
        TR_REFUSE(ev, "%s cannot be called with these arguments", tr_describe(ev, &callee));
    return result;
}

/* A changing number does not count, so that a call means the same once a constant is hidden. */
static bool has_run_time_part(tr_evaluator *ev, const tr_value *v) {
    if (v->kind == VALUE_ARRAY || tr_exists_only_in_kernel(v)) return true;
    if (!tr_has_items(v)) return !tr_is_static(ev, v) && tr_present(*v).kind != VALUE_NUMBER;
    tr_go_deeper(ev, v);
    bool found = false;
    for (int i = 0; !found && i < v->tuple.count; i++)
        found = has_run_time_part(ev, &v->tuple.items[i]);
    ev->syntax_depth--;
    return found;
}

typedef struct {
    tr_evaluator *ev;
    void *function;
} parsing;

static void parse(void *state) {
    const parsing *p = state;
    tr_def_of(p->ev, p->function);
}

/* The function may lie in a library, whose reader needs to be shown the call too. */
void tr_parse_or_point_here(tr_evaluator *ev, void *function) {
    if (tr_attempt(ev->cx, ev->cx->error, parse, &(parsing){ev, function})) return;
    if (ev->cx->error->status == TR_COMPILE_ERROR)
        tr_add_note(ev->cx->error, ev->b.at, "this call needs it to be compiled as a func");
    tr_bail(ev->cx);
}

/* What has no text may yet run in the host, if its arguments turn out to be constants. */
static tr_value call_settled(tr_evaluator *ev, tr_value callee, const tr_arguments *given) {
    tr_arguments args = {.callee = given->callee};
    for (int i = 0; i < given->values.count; i++)
        tr_add_argument(ev, &args, given->names.items[i], tr_settled(ev, given->values.items[i]));
    tr_value result;
    if (!runs_in_host(ev, callee, &args, &result))
        TR_REFUSE(ev,
                  "%s reaches a field or a func, and cannot be compiled; write it as a @ti.func",
                  tr_describe(ev, &callee));
    return tr_hide(ev, result);
}

static tr_value inline_plain(tr_evaluator *ev, tr_value callee, const tr_arguments *args) {
    tr_value func = callee, made;
    func.kind = VALUE_FUNC;
    if (callee.kind == VALUE_OBJECT && tr_make_object(ev, &callee, args, &made)) return made;
    if (callee.kind == VALUE_OBJECT && !tr_ask(ev, "as_func", &callee, 1, &func))
        return call_settled(ev, callee, args);
    if (func.kind == VALUE_BUILTIN) {
        tr_arguments own = {.callee = args->callee};
        tr_add_arguments(ev, &own, args);
        tr_find_in_library(ev, func.text, &func);
        return tr_call_value(ev, func, &own);
    }
    bool is_method = func.kind == VALUE_METHOD;
    tr_parse_or_point_here(ev, is_method ? func.tuple.items[0].handle : func.handle);
    if (is_method) return tr_call_method(ev, func, args);
    return tr_inline(ev, &func, args, callee.kind == VALUE_PLAIN_FUNCTION);
}

tr_value tr_call_plain(tr_evaluator *ev, tr_value callee, const tr_arguments *args) {
    tr_value all = tr_tuple_value(VALUE_TUPLE, args->values.items, args->values.count), result;
    if (has_run_time_part(ev, &all)) return inline_plain(ev, callee, args);
    if (callee.kind == VALUE_PLAIN_FUNCTION) return tr_inline(ev, &callee, args, true);
    tr_arguments for_host = tr_arguments_for_host(ev, args);
    if (!runs_in_host(ev, callee, &for_host, &result)) return inline_plain(ev, callee, args);
    if (ev->runtime_depth) tr_ask(ev, "refuse_change", NULL, 0, &(tr_value){0});
    return tr_hide(ev, result);
}
