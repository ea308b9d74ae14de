/* Runs statements at compile time, adding to the IR what is left for the launch to do. */
#include "front/evaluate.h"

#include "base/limits.h"

static void go_into(tr_evaluator *ev, tr_block *block) {
    int depth = 0;
    for (const tr_node *n = block->owner; n; n = tr_parent(n)) depth++;
    if (depth > TR_MAX_BLOCK_DEPTH)
        TR_REFUSE(ev, "branches, loops and calls are nested more deeply than the limit of %d",
                  TR_MAX_BLOCK_DEPTH);
    ev->b.block = block;
}

tr_block *tr_enter(tr_evaluator *ev, tr_block *block) {
    tr_block *outer = ev->b.block;
    go_into(ev, block);
    ev->runtime_depth++;
    return outer;
}

void tr_leave(tr_evaluator *ev, tr_block *outer) {
    tr_end_objects(ev);
    ev->b.block = outer;
    ev->runtime_depth--;
}

tr_node *tr_open_label(tr_evaluator *ev) {
    tr_node *label = tr_add(&ev->b, TR_BLOCK, TR_VOID, 0, NULL);
    go_into(ev, &label->body);
    return label;
}

tr_flow tr_close_label(tr_evaluator *ev, tr_node *label, tr_flow flow) {
    ev->b.block = label->block;
    if (label->uses) flow = TR_GOES_ON;
    tr_node *last = label->body.last;
    if (last && last->kind == TR_EXIT && last->target == label) {
        tr_unlink(last);
        label->uses--;
    }
    if (!label->uses) {
        tr_move_rest(&ev->b, label->body.first);
        tr_unlink(label);
    }
    return flow;
}

void tr_jump(tr_evaluator *ev, tr_node *label, const char *word) {
    if (!label) TR_REFUSE(ev, "'%s' is outside a loop", word);
    for (const tr_node *n = ev->b.block->owner; n != label; n = tr_parent(n))
        if (tr_is_parallel(n))
            TR_REFUSE(ev,
                      "'%s' cannot leave a parallel loop; put ti.loop_config(serialize=True) "
                      "before the loop",
                      word);
    tr_exit(&ev->b, label);
    label->uses++;
}

bool tr_is_sure_to_run(const tr_evaluator *ev, const tr_node *label) {
    for (const tr_node *n = ev->b.block->owner; n->kind == TR_BLOCK && !n->uses; n = tr_parent(n))
        if (n == label) return true;
    return false;
}

tr_flow tr_run_scoped(tr_evaluator *ev, const tr_ast *ast) {
    int scope = ev->frame->scope.count;
    tr_flow flow = ast ? tr_run_statement(ev, ast) : TR_GOES_ON;
    tr_end_scope(ev, scope);
    return flow;
}

static tr_arm run_arm(tr_evaluator *ev, tr_block *block, const tr_ast *ast) {
    int scope = ev->frame->scope.count;
    tr_block *outer = tr_enter(ev, block);
    tr_arm arm = {ast ? tr_run_statement(ev, ast) : TR_GOES_ON};
    arm.count = ev->frame->is_plain ? ev->frame->scope.count - scope : 0;
    if (arm.count)
        arm.locals =
            tr_copy(ev->cx, ev->frame->scope.items + scope, (size_t)arm.count * sizeof(tr_local *));
    tr_end_scope(ev, scope);
    tr_leave(ev, outer);
    return arm;
}

static tr_node *condition_node(tr_evaluator *ev, tr_value v) {
    return tr_converted(ev, TR_BOOL, tr_is_scalar(&v) ? v : tr_bool_value(tr_truth(ev, v)));
}

static bool asks_for_class(const tr_ast *condition) {
    if (condition->kind == AST_NOT || condition->kind == AST_LOGICAL)
        return asks_for_class(tr_child(condition, 0));
    const tr_ast *callee = condition->kind == AST_CALL ? tr_child(condition, 0) : condition;
    return callee->kind == AST_NAME && strcmp(callee->text, "isinstance") == 0;
}

/* In a func, a constant condition outside ti.static is still a run-time one: Taichi programs write `if True:`
 * to keep a loop serial. */
static tr_flow run_if(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *condition = tr_child(ast, 0);
    if (ev->frame->all_static || tr_is_static_call(ev, condition)) {
        tr_value v = tr_eval_static(ev, condition);
        bool taken = tr_is_array(&v) || tr_truth(ev, v); /* As opposed to None. */
        return tr_run_scoped(ev, tr_child(ast, taken ? 1 : 2));
    }
    tr_value v = tr_eval_condition(ev, condition);
    if ((ev->frame->is_plain || asks_for_class(condition)) && tr_is_static(ev, &v)) {
        const tr_ast *arm = tr_child(ast, tr_truth(ev, v) ? 1 : 2);
        return arm ? tr_run_statement(ev, arm) : TR_GOES_ON;
    }
    tr_node *test = condition_node(ev, v);
    tr_node *branch = TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, test);
    tr_arm arms[2];
    arms[0] = run_arm(ev, &branch->body, tr_child(ast, 1));
    arms[1] = run_arm(ev, &branch->other, tr_child(ast, 2));
    tr_carry_names_out(ev, branch, arms);
    return arms[0].flow == TR_LEAVES && arms[1].flow == TR_LEAVES ? TR_LEAVES : TR_GOES_ON;
}

static void run_assert(tr_evaluator *ev, const tr_ast *ast) {
    if (ev->frame->all_static) {
        if (!tr_truth(ev, tr_eval(ev, tr_child(ast, 0)))) TR_REFUSE(ev, "the assertion failed");
        return;
    }
    tr_node *test = condition_node(ev, tr_eval_condition(ev, tr_child(ast, 0)));
    tr_block *outer = tr_enter(ev, &TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, test)->other);
    tr_value message[] = {tr_string_value("the assertion failed"), tr_string_value(": "), {0}};
    if (tr_child(ast, 1)) message[2] = tr_eval(ev, tr_child(ast, 1));
    tr_report_values(ev, TR_ASSERTION_ERROR, message, tr_child(ast, 1) ? 3 : 1);
    tr_leave(ev, outer);
}

static void run_assign(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *value = tr_child(ast, 0);
    bool is_static = ast->children.count > 1 && tr_is_static_call(ev, value);
    tr_value v = tr_eval(ev, value);
    for (int i = 1; i < ast->children.count; i++) tr_assign(ev, tr_child(ast, i), v, is_static);
    if (ev->frame->all_static && ast->children.count == 2)
        tr_own_new_lists(ev, tr_child(ast, 1), value);
}

static void run_annotated(tr_evaluator *ev, const tr_ast *ast) {
    const tr_ast *name = tr_child(ast, 0);
    tr_value v = tr_eval(ev, tr_child(ast, 2));
    if (ev->frame->all_static) {
        tr_assign(ev, name, v, true);
        tr_own_new_lists(ev, name, tr_child(ast, 2));
        return;
    }
    if (ev->frame->is_plain) {
        tr_assign(ev, name, v, false);
        return;
    }
    if (name->kind != AST_NAME) TR_REFUSE(ev, "only a new local can be given a type");
    tr_value annotation = tr_eval_static(ev, tr_child(ast, 1));
    if (!tr_is_data_type(ev, &annotation))
        TR_REFUSE(ev, "a local needs a type such as ti.f32, not %s", tr_describe(ev, &annotation));
    const tr_local *earlier = tr_find_name(&ev->frame->locals, name->text);
    if (earlier && !earlier->ended)
        TR_REFUSE(ev, "'%s' is already defined, so it cannot be given a type here", name->text);
    tr_bind(ev, name->text, tr_store_typed(ev, name->text, &annotation, v));
}

static tr_flow run_kind(tr_evaluator *ev, const tr_ast *ast) {
    switch (ast->kind) {
    case AST_SUITE:
        for (int i = 0; i < ast->children.count; i++)
            if (tr_run_statement(ev, tr_child(ast, i)) == TR_LEAVES) return TR_LEAVES;
        break;
    case AST_ASSIGN: run_assign(ev, ast); break;
    case AST_ANNOTATED: run_annotated(ev, ast); break;
    case AST_AUGMENTED: tr_run_augmented(ev, ast); break;
    case AST_ASSERT: run_assert(ev, ast); break;
    case AST_IF: return run_if(ev, ast);
    case AST_WHILE: return tr_run_while(ev, ast);
    case AST_FOR: return tr_run_for(ev, ast);
    case AST_RAISE: return tr_run_raise(ev, ast);
    case AST_RETURN: return tr_run_return(ev, ast);
    case AST_BREAK: tr_jump(ev, ev->frame->on_break, "break"); return TR_LEAVES;
    case AST_CONTINUE: tr_jump(ev, ev->frame->on_continue, "continue"); return TR_LEAVES;
    default: TR_REFUSE(ev, "this cannot be used here");
    }
    return TR_GOES_ON;
}

tr_flow tr_run_statement(tr_evaluator *ev, const tr_ast *ast) {
    const tr_span *outer = tr_point_at(ev, ast);
    tr_take_steps(ev, 1);
    ev->syntax_depth++; /* Tested by the next expression. */
    tr_flow flow = run_kind(ev, ast);
    ev->syntax_depth--;
    ev->b.at = outer;
    return flow;
}
