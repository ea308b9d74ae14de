/* Evaluates expressions: to a value if it is known at compile time, and else to nodes. */
#include "front/evaluate.h"

#include "base/limits.h"

const tr_span *tr_point_at(tr_evaluator *ev, const tr_ast *ast) {
    const tr_span *before = ev->b.at;
    if (ev->frame->library) return before;
    ev->b.at = &ast->at;
    if (ev->frame->called_at) {
        tr_span *inlined = tr_copy(ev->cx, &ast->at, sizeof ast->at);
        inlined->caller = ev->frame->called_at;
        ev->b.at = inlined;
    }
    return before;
}

static tr_value eval_tuple(tr_evaluator *ev, const tr_ast *ast) {
    tr_value_list values = {0};
    for (int i = 0; i < ast->children.count; i++) {
        const tr_ast *item = tr_child(ast, i);
        if (item->kind != AST_STARRED) {
            TR_PUSH(ev->cx, values, tr_eval(ev, item));
            continue;
        }
        tr_value items = tr_items(ev, tr_eval(ev, tr_child(item, 0)));
        for (int k = 0; k < items.tuple.count; k++) TR_PUSH(ev->cx, values, items.tuple.items[k]);
    }
    return (tr_value){VALUE_TUPLE, .tuple = {values.items, values.count, ast->text[0] == '['}};
}

static void comprehend(tr_evaluator *ev, const tr_ast *ast, int index, tr_value_list *out) {
    if (index == ast->children.count) {
        TR_PUSH(ev->cx, *out, tr_eval(ev, tr_child(ast, 0)));
        return;
    }
    if (index > TR_MAX_NESTING)
        TR_REFUSE(ev, "this is nested more deeply than the limit of %d levels", TR_MAX_NESTING);
    const tr_ast *clause = tr_child(ast, index);
    tr_value items = tr_items(ev, tr_eval(ev, tr_child(clause, 1)));
    for (int i = 0; i < items.tuple.count; i++) {
        int scope = ev->frame->scope.count;
        tr_bind_target(ev, tr_child(clause, 0), items.tuple.items[i]);
        bool kept = true;
        for (int k = 2; kept && k < clause->children.count; k++)
            kept = tr_truth(ev, tr_eval_static(ev, tr_child(clause, k)));
        if (kept) comprehend(ev, ast, index + 1, out);
        tr_forget_scope(ev, scope);
    }
}

static tr_value eval_comprehension(tr_evaluator *ev, const tr_ast *ast) {
    tr_value_list values = {0};
    comprehend(ev, ast, 1, &values);
    return (tr_value){VALUE_TUPLE, .tuple = {values.items, values.count, true}};
}

static tr_value eval_operator(tr_evaluator *ev, const tr_ast *ast) {
    tr_value left = tr_eval(ev, tr_child(ast, 0));
    if (ast->children.count == 2) {
        tr_value right = tr_eval(ev, tr_child(ast, 1));
        return tr_apply_symbol(ev, ast->text, left, right);
    }
    if (ast->text[0] != '+') return tr_apply(ev, ast->text[0] == '-' ? TR_NEG : TR_NOT, &left);
    tr_value result;
    if (tr_operate_by_method(ev, "pos", &left, NULL, &result)) return result;
    return tr_is_scalar(&left) || left.kind == VALUE_MATRIX || tr_is_complex(&left)
               ? left
               : tr_node_value(tr_scalar_node(ev, left));
}

static tr_value eval_not(tr_evaluator *ev, const tr_ast *ast) {
    tr_value v = tr_eval_condition(ev, tr_child(ast, 0));
    if (v.kind == VALUE_MATRIX) return tr_apply2(ev, TR_EQ, v, tr_int_value(0));
    if (v.kind != VALUE_RUNTIME) return tr_bool_value(!tr_truth(ev, v));
    tr_node *truth = tr_converted(ev, TR_BOOL, v);
    return tr_node_value(tr_untyped_op(ev, TR_NOT, TR_VOID, &truth));
}

/* ---- Operands that may not be evaluated ---- */

/* Whether the nodes can run even when their result is not wanted. A division or a power may fail,
 * and a maths function is too costly. */
static bool is_harmless(const tr_block *block) {
    TR_EACH (n, block) {
        bool cheap = n->kind == TR_OP && tr_ops[n->op].cost <= tr_ops[TR_DIV].cost;
        if (!cheap && n->kind != TR_LITERAL && n->kind != TR_GET) return false;
    }
    return true;
}

static bool flatten_if_harmless(tr_evaluator *ev, tr_node *branch) {
    if (!is_harmless(&branch->body) || !is_harmless(&branch->other)) return false;
    tr_move_rest(&ev->b, branch->body.first);
    tr_move_rest(&ev->b, branch->other.first);
    tr_unlink(branch);
    return true;
}

typedef tr_value operand_reader(tr_evaluator *ev, const void *operand);

static tr_value eval_in_arm(tr_evaluator *ev, tr_block *arm, operand_reader *read,
                            const void *operand) {
    int scope = ev->frame->scope.count;
    tr_block *outer = tr_enter(ev, arm);
    tr_value v = tr_as_object(ev, read(ev, operand), false);
    tr_leave(ev, outer);
    tr_end_scope(ev, scope);
    return v;
}

static void store_in_arm(tr_evaluator *ev, tr_block *arm, tr_value place, tr_value v) {
    tr_block *outer = tr_enter(ev, arm);
    tr_store(ev, place, v);
    tr_leave(ev, outer);
}

static tr_value read_expression(tr_evaluator *ev, const void *ast) { return tr_eval(ev, ast); }

static tr_value read_condition(tr_evaluator *ev, const void *ast) {
    return tr_eval_condition(ev, ast);
}
static tr_value read_known(tr_evaluator *ev, const void *value) { return *(const tr_value *)value; }

static tr_value as_condition(tr_evaluator *ev, tr_value v) {
    if (v.kind == VALUE_MATRIX) return tr_cast_components(ev, TR_CAST, TR_BOOL, v);
    return v.kind == VALUE_RUNTIME ? tr_node_value(tr_converted(ev, TR_BOOL, v))
                                   : tr_bool_value(tr_truth(ev, v));
}

/* The truth of `left and right` or `left or right`. */
static tr_value short_circuit(tr_evaluator *ev, tr_op op, tr_value left, operand_reader *read,
                              const void *operand) {
    if (left.kind == VALUE_MATRIX)
        return tr_apply2(ev, op, as_condition(ev, left), as_condition(ev, read(ev, operand)));
    if (left.kind != VALUE_RUNTIME) {
        if (tr_truth(ev, left) == (op == TR_OR)) return left;
        tr_value right = read(ev, operand);
        return right.kind == VALUE_RUNTIME ? as_condition(ev, right) : right;
    }
    left = as_condition(ev, left);
    tr_node *branch = TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, left.node);
    tr_block *arm = op == TR_AND ? &branch->body : &branch->other;
    tr_value right = eval_in_arm(ev, arm, read, operand);
    if (!flatten_if_harmless(ev, branch)) {
        tr_value place = tr_meeting_place(ev, branch, left);
        place.node->type = TR_BOOL;
        store_in_arm(ev, arm, place, tr_is_scalar(&right) ? right : as_condition(ev, right));
        right = tr_read(ev, place);
    }
    return tr_apply2(ev, op, left, as_condition(ev, right));
}

static tr_value eval_logical_truth(tr_evaluator *ev, const tr_ast *ast) {
    tr_value left = tr_eval_condition(ev, tr_child(ast, 0));
    tr_op op = ast->text[0] == 'a' ? TR_AND : TR_OR;
    return short_circuit(ev, op, left, read_condition, tr_child(ast, 1));
}

/* The comparisons of a chain from `index` on. */
typedef struct {
    const tr_ast *chain;
    int index;
    tr_value left;
} chain_rest;

static tr_value read_chain(tr_evaluator *ev, const void *operand) {
    const chain_rest *rest = operand;
    if (rest->index > TR_MAX_NESTING)
        TR_REFUSE(ev, "this chain has more comparisons than the limit of %d", TR_MAX_NESTING);
    const tr_ast *link = tr_child(rest->chain, rest->index);
    tr_value right = tr_eval(ev, tr_child(link, 0));
    tr_value holds = tr_compare(ev, link->text, rest->left, right);
    if (rest->index + 1 == rest->chain->children.count) return holds;
    return short_circuit(ev, TR_AND, holds, read_chain,
                         &(chain_rest){rest->chain, rest->index + 1, right});
}

typedef struct {
    operand_reader *read;
    const void *operand;
} choice;

static tr_value choose(tr_evaluator *ev, tr_value condition, choice first, choice second) {
    if (condition.kind == VALUE_MATRIX) {
        tr_value yes = first.read(ev, first.operand), no = second.read(ev, second.operand);
        return tr_apply(ev, TR_SELECT, (tr_value[]){condition, yes, no});
    }
    if (condition.kind != VALUE_RUNTIME) {
        choice taken = tr_truth(ev, condition) ? first : second;
        return taken.read(ev, taken.operand);
    }
    condition = as_condition(ev, condition);
    tr_node *branch = TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, condition.node);
    tr_value yes = eval_in_arm(ev, &branch->body, first.read, first.operand);
    tr_value no = eval_in_arm(ev, &branch->other, second.read, second.operand);
    if (!tr_is_scalar(&yes) && !tr_is_compound(&yes))
        TR_REFUSE(ev, "a run-time condition can choose between numbers, but not %s",
                  tr_describe(ev, &yes));
    if ((tr_is_scalar(&yes) || yes.kind == VALUE_MATRIX) && flatten_if_harmless(ev, branch))
        return tr_apply(ev, TR_SELECT, (tr_value[]){condition, yes, no});
    tr_value place =
        tr_meeting_place(ev, branch, no.kind == VALUE_MATRIX || tr_is_complex(&no) ? no : yes);
    store_in_arm(ev, &branch->body, place, yes);
    store_in_arm(ev, &branch->other, place, no);
    return tr_read(ev, place);
}

static tr_value eval_conditional(tr_evaluator *ev, const tr_ast *ast) {
    return choose(ev, tr_eval_condition(ev, tr_child(ast, 0)),
                  (choice){read_expression, tr_child(ast, 1)},
                  (choice){read_expression, tr_child(ast, 2)});
}

/* As in Python and in Taichi, the value is one of the operands, unless they are vectors. */
static tr_value eval_logical(tr_evaluator *ev, const tr_ast *ast) {
    tr_value left = tr_eval(ev, tr_child(ast, 0));
    if (left.kind == VALUE_MATRIX)
        return short_circuit(ev, ast->text[0] == 'a' ? TR_AND : TR_OR, left, read_expression,
                             tr_child(ast, 1));
    tr_value truth = tr_settle_truth(ev, tr_truth_by_method(ev, left));
    choice stop = {read_known, &left}, go_on = {read_expression, tr_child(ast, 1)};
    return ast->text[0] == 'a' ? choose(ev, truth, go_on, stop) : choose(ev, truth, stop, go_on);
}

/* ---- Dispatch ---- */

static tr_value eval_comparison(tr_evaluator *ev, const tr_ast *ast) {
    return read_chain(ev, &(chain_rest){ast, 1, tr_eval(ev, tr_child(ast, 0))});
}

static tr_value eval_other(tr_evaluator *ev, const tr_ast *ast) {
    switch (ast->kind) {
    case AST_NAME: return tr_look_up(ev, ast->text);
    case AST_NUMBER:
        if (ast->text)
            return tr_complex_value(ev, tr_int_value(0), tr_float_value(ast->literal->real));
        return (tr_value){VALUE_NUMBER, .number = *ast->literal};
    case AST_NONE: return (tr_value){VALUE_NONE};
    case AST_STRING: return tr_string_value(ast->text);
    case AST_DICT: return tr_struct_of_pairs(ev, tr_eval(ev, tr_child(ast, 0)));
    case AST_WALRUS:
        tr_assign(ev, tr_child(ast, 0), tr_eval(ev, tr_child(ast, 1)), false);
        return tr_eval(ev, tr_child(ast, 0));
    case AST_ATTRIBUTE: return tr_attribute(ev, tr_eval_place(ev, tr_child(ast, 0)), ast->text);
    case AST_SLICE: TR_REFUSE(ev, "an array cannot be sliced in a kernel");
    default: TR_REFUSE(ev, "this cannot be used here");
    }
}

/* With a switch, all of these would be inlined, and a deep expression would pay for their stack
 * frames at every level. */
static tr_value eval_kind(tr_evaluator *ev, const tr_ast *ast) {
    static tr_value (*const evaluators[])(tr_evaluator *, const tr_ast *) = {
        [AST_FSTRING] = tr_eval_fstring,
        [AST_TUPLE] = eval_tuple,
        [AST_COMPREHENSION] = eval_comprehension,
        [AST_OPERATOR] = eval_operator,
        [AST_NOT] = eval_not,
        [AST_LOGICAL] = eval_logical,
        [AST_COMPARE] = eval_comparison,
        [AST_CONDITIONAL] = eval_conditional,
        [AST_CALL] = tr_call,
        [AST_SUBSCRIPT] = tr_subscript,
    };
    bool is_listed = (int)ast->kind < TR_COUNT(evaluators) && evaluators[ast->kind];
    return (is_listed ? evaluators[ast->kind] : eval_other)(ev, ast);
}

typedef enum { AS_PLACE, AS_VALUE, AS_CONDITION } use;

static tr_value eval_at(tr_evaluator *ev, const tr_ast *ast, use wanted) {
    const tr_span *outer = tr_point_at(ev, ast);
    tr_take_steps(ev, 1);
    if (++ev->syntax_depth > TR_MAX_SYNTAX_DEPTH)
        TR_REFUSE(ev, "this expression is more than the limit of %d operations deep",
                  TR_MAX_SYNTAX_DEPTH);
    bool only_truth = wanted == AS_CONDITION && ast->kind == AST_LOGICAL;
    tr_value v = only_truth ? eval_logical_truth(ev, ast) : tr_hide(ev, eval_kind(ev, ast));
    if (!v.fetched_at && (v.kind == VALUE_FIELD || v.kind == VALUE_STRUCT_FIELD))
        v.fetched_at = &ast->at;
    if (wanted == AS_CONDITION) v = tr_settle_truth(ev, tr_truth_by_method(ev, v));
    if (wanted != AS_PLACE) v = tr_read(ev, v);
    ev->syntax_depth--;
    ev->b.at = outer;
    return v;
}

tr_value tr_eval_place(tr_evaluator *ev, const tr_ast *ast) { return eval_at(ev, ast, AS_PLACE); }
tr_value tr_eval(tr_evaluator *ev, const tr_ast *ast) { return eval_at(ev, ast, AS_VALUE); }

tr_value tr_eval_condition(tr_evaluator *ev, const tr_ast *ast) {
    return eval_at(ev, ast, AS_CONDITION);
}

tr_value tr_eval_static(tr_evaluator *ev, const tr_ast *ast) {
    tr_value v = tr_settled(ev, tr_eval_place(ev, ast));
    if (tr_is_static(ev, &v)) return v;
    tr_point_at(ev, ast);
    TR_REFUSE(ev, "this must be known at compile time, but it depends on run-time values");
}

static bool is_dotted_name(const tr_ast *ast) {
    while (ast->kind == AST_ATTRIBUTE) ast = tr_child(ast, 0);
    return ast->kind == AST_NAME;
}

bool tr_is_static_call(tr_evaluator *ev, const tr_ast *ast) {
    if (ast->kind != AST_CALL) return false;
    const tr_ast *callee = tr_child(ast, 0);
    if (!is_dotted_name(callee) ||
        (callee->kind == AST_ATTRIBUTE && strcmp(callee->text, "static") != 0))
        return false;
    tr_value v = tr_eval_place(ev, callee);
    return v.kind == VALUE_BUILTIN && strcmp(v.text, "ti.static") == 0;
}
