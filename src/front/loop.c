/* Loops. `break` and `continue` both become exits: from a block around the loop, and from a block
 * around its body. */
#include "front/evaluate.h"

static tr_flow run_body(tr_evaluator *ev, const tr_ast *body, tr_node *on_break) {
    tr_frame *frame = ev->frame;
    tr_node *outer_break = frame->on_break, *outer_continue = frame->on_continue;
    frame->on_break = on_break;
    frame->on_continue = tr_open_label(ev);
    tr_flow flow = tr_run_scoped(ev, body);
    flow = tr_close_label(ev, frame->on_continue, flow);
    frame->on_break = outer_break;
    frame->on_continue = outer_continue;
    return flow;
}

static int new_loop_id(tr_evaluator *ev) {
    TR_PUSH(ev->cx, ev->ir->loops, ev->b.at);
    return ev->ir->loops.count;
}

static tr_flow unroll_while(tr_evaluator *ev, const tr_ast *ast, tr_node *end) {
    tr_flow flow = TR_GOES_ON;
    while (flow == TR_GOES_ON && tr_truth(ev, tr_eval_static(ev, tr_child(ast, 0))))
        flow = run_body(ev, tr_child(ast, 1), end);
    return flow;
}

tr_flow tr_run_while(tr_evaluator *ev, const tr_ast *ast) {
    tr_node *end = tr_open_label(ev);
    if (ev->frame->all_static) return tr_close_label(ev, end, unroll_while(ev, ast, end));
    tr_node *loop = tr_add(&ev->b, TR_LOOP, TR_VOID, 0, NULL);
    loop->loop.id = new_loop_id(ev);
    int scope = ev->frame->scope.count;
    tr_block *outer = tr_enter(ev, &loop->body);
    tr_value condition = tr_eval_condition(ev, tr_child(ast, 0));
    if (condition.kind != VALUE_NUMBER || !tr_truth(ev, condition)) {
        tr_node *test = tr_converted(ev, TR_BOOL, condition);
        tr_builder otherwise = tr_at_end(ev->ir, &TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, test)->other);
        tr_exit(&otherwise, end);
        end->uses++;
    }
    run_body(ev, tr_child(ast, 1), end);
    tr_leave(ev, outer);
    tr_end_scope(ev, scope);
    return tr_close_label(ev, end, TR_LEAVES);
}

static tr_flow unroll_for(tr_evaluator *ev, const tr_ast *ast, tr_value iterable, tr_node *end) {
    tr_value items = tr_items(ev, iterable);
    tr_flow flow = TR_GOES_ON;
    for (int i = 0; i < items.tuple.count && flow == TR_GOES_ON; i++) {
        int scope = ev->frame->scope.count;
        tr_bind_target(ev, tr_child(ast, 0), items.tuple.items[i]);
        flow = run_body(ev, tr_child(ast, 2), end);
        tr_end_scope(ev, scope);
    }
    return flow;
}

typedef struct {
    tr_node *bounds[3]; /* The step is NULL if it is 1. */
} axis;

static int axes_of_array(tr_evaluator *ev, const tr_value *array, axis *axes) {
    for (int k = 0; k < tr_rank_of(array); k++) tr_bounds_of_axis(ev, array, k, axes[k].bounds);
    return tr_rank_of(array);
}

static int axes_of(tr_evaluator *ev, tr_value iterable, axis *axes) {
    iterable = tr_as_array(ev, iterable, false);
    if (tr_is_array(&iterable)) return axes_of_array(ev, &iterable, axes);
    if (iterable.kind != VALUE_RANGE && iterable.kind != VALUE_NDRANGE)
        TR_REFUSE(ev, "cannot loop over %s at run time; use range, ti.ndrange or an array%s",
                  tr_describe(ev, &iterable),
                  tr_is_scalar(&iterable) ? "" : ", or unroll the loop with ti.static(...)");
    const tr_value *bounds = iterable.tuple.items;
    int count = iterable.tuple.count / 2;
    for (int k = 0; k < count; k++, bounds += 2) {
        tr_node *begin = tr_scalar_node(ev, bounds[0]);
        axes[k] = (axis){{begin, tr_scalar_node(ev, bounds[1])}};
    }
    if (iterable.kind == VALUE_RANGE && !(tr_is_whole(bounds) && bounds->number.integer == 1))
        axes[0].bounds[2] = tr_scalar_node(ev, *bounds);
    return count;
}

/* Opens one FOR and returns its index. With a step, the body starts with a cast of the loop's
 * variable to its own type, whose operand bounds.c replaces with the true index. It is no COPY,
 * since anything may look through one. */
static tr_node *open_axis(tr_evaluator *ev, const axis *a, tr_loop info) {
    tr_node *loop = tr_add(&ev->b, TR_FOR, TR_VOID, a->bounds[2] ? 3 : 2, a->bounds);
    loop->loop = info;
    tr_enter(ev, &loop->body);
    if (!a->bounds[2]) return loop;
    tr_node *index = TR_ADD_NODE(&ev->b, TR_OP, TR_VOID, loop, loop);
    index->op = TR_CAST;
    return index;
}

static tr_loop configure(tr_evaluator *ev) {
    tr_loop info = ev->next_loop;
    ev->next_loop = (tr_loop){0};
    info.id = new_loop_id(ev);
    info.increment = 1;
    info.parallel = ev->runtime_depth == 0 && !info.ordered;
    return info;
}

static void explain_if_serial(tr_evaluator *ev, const tr_node *loop) {
    if (loop->loop.ordered)
        tr_add_remark(ev->ir, loop, "serial and in order, as ti.loop_config asks");
    else if (!loop->loop.parallel && !tr_loop_around(loop))
        tr_add_remark(ev->ir, loop, "%s",
                      ev->real_call ? "serial: it is in a real function"
                                    : "serial: under an `if`, a loop is not at the top level");
}

static void open_named_axes(tr_evaluator *ev, const tr_ast *target, const axis *axes, int count) {
    int names = target->kind == AST_TUPLE ? target->children.count : 1;
    if (names != count)
        TR_REFUSE(ev, "this loop has %d %s, but %d %s", count, count == 1 ? "axis" : "axes", names,
                  names == 1 ? "variable" : "variables");
    tr_loop info = configure(ev);
    for (int k = 0; k < count; k++) {
        const tr_ast *name = target->kind == AST_TUPLE ? tr_child(target, k) : target;
        if (name->kind != AST_NAME) TR_REFUSE(ev, "a loop variable must be a name");
        info.name = name->text;
        info.joined = info.parallel && k > 0;
        tr_bind_target(ev, name, tr_node_value(open_axis(ev, &axes[k], info)));
    }
}

static void open_grouped_axes(tr_evaluator *ev, const tr_ast *target, const axis *axes, int count,
                              int length) {
    if (target->kind != AST_NAME) TR_REFUSE(ev, "a loop over ti.grouped has one variable");
    tr_value *indices = TR_NEW(ev->cx, tr_value, count);
    tr_loop info = configure(ev);
    for (int k = 0; k < count; k++) {
        info.name = tr_format(ev->cx, "%s.%d", target->text, k);
        info.joined = info.parallel && k > 0;
        indices[k] = tr_node_value(open_axis(ev, &axes[k], info));
    }
    /* As in Taichi it is a copy, which the body may change. If it does not, typing drops it. */
    tr_value index = tr_matrix_value(tr_dims_of(ev, length, 0), indices);
    tr_bind(ev, target->text, tr_store_anew(ev, target->text, index, TR_ARGUMENT));
}

static void run_axes(tr_evaluator *ev, const tr_ast *ast, tr_value iterable, tr_node *end) {
    axis axes[TR_MAX_RANK] = {0};
    bool grouped = iterable.kind == VALUE_GROUPED;
    const tr_ast *source = tr_child(ast, 1);
    if (grouped && source->kind == AST_CALL) source = tr_child(source, source->children.count - 1);
    const tr_span *whole = tr_point_at(ev, source);
    int rank = axes_of(ev, grouped ? iterable.tuple.items[0] : iterable, axes);
    if (!rank && !grouped) TR_REFUSE(ev, "this has no axes to loop over");
    ev->b.at = whole;
    /* With no axes there is one iteration, whose index is an empty vector. */
    for (int i = 0; !rank && i < 2; i++) axes[0].bounds[i] = tr_scalar_node(ev, tr_int_value(i));

    int count = TR_MAX(rank, 1), scope = ev->frame->scope.count;
    tr_block *outer = ev->b.block;
    if (grouped)
        open_grouped_axes(ev, tr_child(ast, 0), axes, count, rank);
    else
        open_named_axes(ev, tr_child(ast, 0), axes, count);
    explain_if_serial(ev, outer->last); /* The first axis. */
    count += tr_skip_inactive(ev, grouped ? iterable.tuple.items[0] : iterable);
    run_body(ev, tr_child(ast, 2), end);
    for (int k = 0; k < count; k++) tr_leave(ev, outer);
    tr_end_scope(ev, scope);
}

/* In Python such a loop would change the outer variable, and here it would not. */
static void refuse_reused_name(tr_evaluator *ev, const tr_ast *target) {
    if (target->kind != AST_NAME) return;
    const tr_local *local = tr_find_name(&ev->frame->locals, target->text);
    if (!local || local->ended || local->value.kind != VALUE_VARIABLE) return;
    tr_point_at(ev, target);
    TR_REFUSE(ev, "'%s' is already a variable, so it cannot be this loop's too", target->text);
}

/* A loop in a func that the bounds call must not take the ti.loop_config meant for this one. */
static tr_value iterable_of(tr_evaluator *ev, const tr_ast *ast) {
    const tr_loop config = ev->next_loop;
    ev->next_loop = (tr_loop){0};
    tr_value iterable = tr_eval(ev, tr_child(ast, 1));
    ev->next_loop = config;
    return iterable;
}

tr_flow tr_run_for(tr_evaluator *ev, const tr_ast *ast) {
    bool unrolled = ev->frame->all_static || tr_is_static_call(ev, tr_child(ast, 1));
    tr_value iterable = iterable_of(ev, ast);
    tr_node *end = tr_open_label(ev);
    if (unrolled) return tr_close_label(ev, end, unroll_for(ev, ast, iterable, end));
    if (iterable.kind == VALUE_RANGE) refuse_reused_name(ev, tr_child(ast, 0));
    run_axes(ev, ast, iterable, end);
    return tr_close_label(ev, end, TR_GOES_ON);
}
