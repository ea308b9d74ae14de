/* The evaluator walks a kernel's syntax tree once. It computes whatever is known at compile time,
 * inlines every call, and leaves the rest as IR nodes, whose types typing.c then solves. */
#pragma once

#include "base/names.h"
#include "front/ast.h"
#include "front/front.h"
#include "ir/build.h"
#include "ir/walk.h"

typedef TR_LIST(tr_value) tr_value_list;
typedef struct tr_object tr_object; /* See object.c. */

enum { TR_ITEMS_PER_STEP = 64 }; /* For a walk that does next to nothing with each. */

typedef struct {
    const char *callee;
    tr_value_list values;
    TR_LIST(const tr_value *) places; /* What each was read from, or NULL. */
    TR_LIST(const char *) names;      /* NULL for those given by position, which come first. */
    bool is_bound; /* The first is a method's object, which is passed by reference. */
} tr_arguments;

/* What a local name stands for. */
typedef struct tr_local {
    const char *name;
    tr_value value;
    const char *fixed; /* If it may not be assigned, what it is: "a loop variable". */
    int runtime_depth; /* Where it was bound, as is `at`. */
    const tr_span *at;
    bool ended; /* Its block has ended. */
    /* If not NULL, a run-time exit from this BLOCK may have skipped its last assignment. */
    const tr_node *skipped_in;
    struct tr_local *hidden;
    bool is_reference;             /* It stands for a place of the caller's. */
    const tr_arguments *collected; /* If it is `*args` or `**kwargs`. */
    const tr_value *own_items;     /* Of the last list that was made for it; see lists.c. */
} tr_local;

/* A vector or a list that a plain function was given, and may hand on to one that changes it. */
typedef struct {
    tr_value copy, place;
    int first_id; /* The nodes that made the copy start with this id, and end with `last`. */
    tr_node *last;
} tr_copied_in;

/* One call of a function. */
typedef struct {
    void *function;
    const tr_span *called_at;
    bool all_static;       /* It is plain Python, in which nothing happens at run time. */
    tr_file_host *library; /* The file that it is from, if it is one of ours. */
    tr_names locals;
    TR_LIST(tr_local *) scope;
    tr_node *on_return, *on_break, *on_continue; /* BLOCKs; `uses` counts the exits to each. */
    const tr_declaration *kernel;                /* Only in the outermost frame. */
    tr_value result, result_type;
    bool has_result;
    bool is_plain; /* The function has no decorator. */
    TR_LIST(tr_object *) borrowed;
    TR_LIST(tr_copied_in) copies;
} tr_frame;

typedef struct {
    void *handle;
    union {
        const tr_ast *def;
        const tr_buffer *buffer;
    };
    tr_file_host *library;
    void *at_def, *rule; /* As in tr_function_text, as is `is_plain`. */
    bool is_plain, is_real;
    tr_names callees; /* Of a function: the globals found so far that are funcs or built in. */
} tr_known_object;

enum { TR_LIBRARY_FILES = 7 };

typedef struct {
    tr_ctx *cx;
    tr_host *host;
    tr_ir *ir;
    tr_builder b; /* `b.at` is the text being evaluated, with its chain of calls. */
    tr_frame *frame;
    tr_binding *binding;
    TR_LIST(tr_known_object) known;    /* Parsed functions and captured fields. */
    TR_LIST(struct tr_snode *) levels; /* Of sparse trees. */
    tr_names declared; /* Annotations and defaults, which each inlined call needs again. */
    tr_file_host *library[TR_LIBRARY_FILES]; /* Those read so far. */
    tr_loop next_loop;                       /* From ti.loop_config. */
    int runtime_depth;                       /* Run-time branches and loops around this point. */
    TR_LIST(tr_object *) objects;            /* The copies that names can still reach. */
    const tr_object *replaced_object;        /* The one that is being assigned as a whole. */
    struct tr_real_call *real_call;          /* The innermost; see real_func.c. */
    const struct tr_open_rule *open_rule;    /* The innermost; see slope_rules.c. */
    int syntax_depth, inline_depth, steps;
} tr_evaluator;

/* Whether control can reach the end of a statement. */
typedef enum { TR_GOES_ON, TR_LEAVES } tr_flow;

#define TR_REFUSE(ev, ...) tr_fail((ev)->cx, (ev)->b.at, __VA_ARGS__)

/* ---- kernel.c ---- */
void tr_start_evaluator(tr_evaluator *ev, tr_ctx *cx, tr_host *host, const tr_options *options);

/* ---- value.c ---- */
tr_value tr_int_value(tr_wide integer);
tr_value tr_float_value(double real);
tr_value tr_bool_value(bool truth);
tr_value tr_string_value(const char *text);
tr_value tr_node_value(tr_node *node);
tr_value tr_tuple_value(tr_value_kind kind, const tr_value *items, int count);
tr_value tr_method_value(tr_evaluator *ev, tr_value function, tr_value self);
double tr_real_of(const tr_value *number);
bool tr_is_whole(const tr_value *v);
bool tr_is_scalar(const tr_value *v);
bool tr_is_array(const tr_value *v);    /* An argument or a field. */
bool tr_is_compound(const tr_value *v); /* A tuple, a matrix or a struct. */
bool tr_has_items(const tr_value *v);   /* One of those, a range, or a text with values in it. */
bool tr_exists_only_in_kernel(const tr_value *v); /* Though its parts may be constants. */
bool tr_is_static(tr_evaluator *ev, const tr_value *v);
const char *tr_describe(tr_evaluator *ev, const tr_value *v);

/* Counts work against the limits. */
void tr_take_steps(tr_evaluator *ev, int steps);

/* Goes into the items of a value; the caller lowers `syntax_depth` afterwards. */
void tr_go_deeper(tr_evaluator *ev, const tr_value *tuple);

/* Fails unless the host's callback succeeded. Returns whether it found anything. */
bool tr_answered(tr_evaluator *ev, tr_answer answer);

/* Reads a variable or an element; does so for each item of a tuple. */
tr_value tr_read(tr_evaluator *ev, tr_value v);
tr_node *tr_scalar_node(tr_evaluator *ev, tr_value v);
_Noreturn void tr_refuse_number(tr_evaluator *ev, const tr_value *not_a_number);
tr_type tr_type_of_value(tr_evaluator *ev, const tr_value *v); /* TR_VOID if it names no type. */
tr_value tr_items(tr_evaluator *ev, tr_value v);               /* As a tuple, at compile time. */

/* ---- array.c ---- */

void tr_require_room_for_array(tr_evaluator *ev);

/* Each of these takes an array argument or a field. */
const tr_buffer *tr_buffer_of(tr_evaluator *ev, const tr_value *array); /* Captures a field. */
const tr_buffer *tr_capture_as(tr_evaluator *ev, const tr_value *field, const char *name);
int64_t tr_offset_of_axis(const tr_value *array, int axis);
int tr_rank_of(const tr_value *array); /* Without the axes of an element. */
void tr_bounds_of_axis(tr_evaluator *ev, const tr_value *array, int axis, tr_node **bounds);
tr_value tr_element_of(tr_evaluator *ev, const tr_value *captured_array, tr_value key);
tr_value tr_element_viewed(tr_evaluator *ev, const tr_value *view);
void tr_check_array(tr_evaluator *ev, const char *name, const tr_value *annotation, tr_value v);
bool tr_array_attribute(tr_evaluator *ev, tr_value array, const char *name, tr_value *out);

/* ---- sparse.c ---- */
void tr_place_in_tree(tr_evaluator *ev, const tr_value *field, tr_buffer *buffer);

/* Inside a loop over a sparse field or level, enters the branches that only active cells take.
 * Returns how many. */
int tr_skip_inactive(tr_evaluator *ev, tr_value iterable);

bool tr_is_list_method(const char *name);

/* If the indices are those of a list in a dynamic field, gives that list's methods. */
bool tr_list_at(tr_evaluator *ev, const tr_value *field, const tr_value *indices, int count,
                tr_value *out);

/* ---- scratch.c. Each leaves alone what is not a scratch array. ---- */
void tr_name_scratch(tr_evaluator *ev, const char *name, const tr_value *v); /* If it has none. */
void tr_need_live_scratch(tr_evaluator *ev, const tr_buffer *buffer);

/* ---- matrix.c ---- */
tr_dims tr_dims_of(tr_evaluator *ev, tr_wide rows, tr_wide columns);
const char *tr_shape_text(tr_ctx *cx, tr_dims shape);
tr_value tr_matrix_value(tr_dims shape, const tr_value *components);
bool tr_is_sequence(const tr_value *v); /* Whether it might stand for a matrix. */
tr_value tr_rows_of(tr_evaluator *ev, tr_value matrix);

/* Each makes a matrix of nested sequences, but only tr_to_matrix gives its components one type. */
tr_value tr_to_matrix(tr_evaluator *ev, tr_value v);
tr_value tr_arrange(tr_evaluator *ev, tr_value v);
tr_value tr_broadcast(tr_evaluator *ev, tr_dims shape, tr_value v); /* Repeats a scalar. */

/* False if no operand is a matrix. */
bool tr_apply_to_components(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out);

/* A CAST or BIT_CAST of a scalar or a matrix. */
tr_value tr_cast_components(tr_evaluator *ev, tr_op op, tr_type type, tr_value v);

/* Appends the scalars in sequences, matrices and structs. */
void tr_flatten(tr_evaluator *ev, tr_value v, tr_value_list *out);

/* ---- component.c ---- */
tr_value tr_subscript_matrix(tr_evaluator *ev, tr_value matrix, const tr_ast *key);
tr_node *tr_checked_index(tr_evaluator *ev, const tr_value *whole, tr_node *index, int extent);
bool tr_matrix_attribute(tr_evaluator *ev, tr_value matrix, const char *name, tr_value *out);
bool tr_shape_attribute(tr_dims shape, const char *name, tr_value *out); /* `n` and `m` */
tr_value tr_read_choice(tr_evaluator *ev, tr_value choice);
void tr_store_choice(tr_evaluator *ev, tr_value choice, tr_value v);
tr_value tr_update_choice(tr_evaluator *ev, tr_op op, tr_value choice, tr_value v);

/* ---- compound.c ---- */
bool tr_is_data_type(tr_evaluator *ev, const tr_value *v); /* Of a scalar, matrix or struct. */
tr_value tr_as_type(tr_evaluator *ev, const tr_value *type, tr_value v);
tr_value tr_struct_value(tr_evaluator *ev, const tr_value *type, const tr_value *members);
tr_value tr_struct_of_pairs(tr_evaluator *ev, tr_value pairs); /* A dict is a struct too. */
const char *tr_key_name(tr_evaluator *ev, tr_value key);
int tr_member_index(const tr_value *v, const char *name); /* Or -1. */
const char *tr_member_names(tr_evaluator *ev, const tr_value *v);

/* What `v`, a scalar or a struct with the same names as `like`, gives to one member of that. */
tr_value tr_member_like(tr_evaluator *ev, const tr_value *like, int index, tr_value v);

/* ---- library.c. A `name` is in full, such as "ti.math.dot". ---- */
bool tr_find_in_library(tr_evaluator *ev, const char *name, tr_value *out);
void tr_suggest_from_library(tr_evaluator *ev, const char *prefix, tr_speller *speller);
tr_value tr_call_library(tr_evaluator *ev, const char *name, const tr_value *values, int count);
tr_file_host *tr_library_of(const tr_evaluator *ev, const void *function); /* Or NULL. */
void tr_note_library_func(tr_evaluator *ev, tr_file_host *file, void *function);
bool tr_library_global(tr_evaluator *ev, tr_file_host *file, const char *name, tr_value *out);

/* ---- operate.c ---- */
tr_op tr_binary_op(tr_evaluator *ev, const char *symbol);
const char *tr_operator_of(tr_op op); /* Its name in Python's operator module, or NULL. */
const char *tr_operator_name(tr_evaluator *ev, const char *symbol);
bool tr_host_operates(tr_evaluator *ev, const char *name, const tr_value *left,
                      const tr_value *right, tr_value *out);
tr_node *tr_untyped_op(tr_evaluator *ev, tr_op op, tr_type type, tr_node *const *in);
tr_value tr_apply(tr_evaluator *ev, tr_op op, const tr_value *operands);
tr_value tr_apply_at_run_time(tr_evaluator *ev, tr_op op, const tr_value *operands);
tr_value tr_apply2(tr_evaluator *ev, tr_op op, tr_value left, tr_value right);
tr_value tr_apply_symbol(tr_evaluator *ev, const char *symbol, tr_value left, tr_value right);
tr_value tr_compare(tr_evaluator *ev, const char *symbol, tr_value left, tr_value right);
tr_node *tr_converted(tr_evaluator *ev, tr_type type, tr_value v);
bool tr_truth(tr_evaluator *ev, tr_value v);

/* ---- scope.c ---- */
tr_value tr_look_up(tr_evaluator *ev, const char *name);
tr_local *tr_bind(tr_evaluator *ev, const char *name, tr_value value);

/* Each drops all but the first `count` names. After a block, using one is an error; after a
 * comprehension it is as if they had never been. */
void tr_end_scope(tr_evaluator *ev, int count);
void tr_forget_scope(tr_evaluator *ev, int count);

/* Gives a scalar, or each scalar in a compound value, a variable of its own. */
tr_value tr_store_anew(tr_evaluator *ev, const char *name, tr_value v, tr_role role);
tr_value tr_store_typed(tr_evaluator *ev, const char *name, const tr_value *type, tr_value v);
void tr_store(tr_evaluator *ev, tr_value place, tr_value v);

/* As tr_store_anew, but the variables are declared before `structure` and not set. */
tr_value tr_meeting_place(tr_evaluator *ev, tr_node *structure, tr_value like);
tr_value tr_variables_before(tr_evaluator *ev, tr_node *structure, const char *name, tr_value like,
                             tr_role role);
void tr_assign(tr_evaluator *ev, const tr_ast *target, tr_value v, bool is_static);

/* Binds the names of a loop's target, which cannot be assigned afterwards. */
void tr_bind_target(tr_evaluator *ev, const tr_ast *target, tr_value v);

/* Says why a name that is known cannot be the target of `op=`, if it cannot. */
void tr_need_variable(tr_evaluator *ev, const char *name);
tr_value tr_update(tr_evaluator *ev, tr_op op, tr_value place, tr_value v); /* Gives the old. */

/* ---- expression.c ---- */
const tr_span *tr_point_at(tr_evaluator *ev, const tr_ast *ast); /* Returns the span before. */
tr_value tr_eval(tr_evaluator *ev, const tr_ast *ast);
tr_value tr_eval_place(tr_evaluator *ev, const tr_ast *ast);     /* Leaves a variable unread. */
tr_value tr_eval_condition(tr_evaluator *ev, const tr_ast *ast); /* Only its truth counts. */
tr_value tr_eval_static(tr_evaluator *ev, const tr_ast *ast);
bool tr_is_static_call(tr_evaluator *ev, const tr_ast *ast);

/* ---- subscript.c ---- */
tr_value tr_attribute(tr_evaluator *ev, tr_value object, const char *name);
tr_value tr_subscript(tr_evaluator *ev, const tr_ast *ast);
tr_value tr_subscript_target(tr_evaluator *ev, const tr_ast *ast);
tr_value tr_item(tr_evaluator *ev, tr_value object, tr_value key); /* Not of an array or matrix. */
tr_value tr_slice(tr_evaluator *ev, tr_value tuple, const tr_ast *slice);

/* ---- statement.c ---- */
tr_flow tr_run_statement(tr_evaluator *ev, const tr_ast *ast);
tr_flow tr_run_scoped(tr_evaluator *ev, const tr_ast *ast);

/* Goes into a block of a run-time structure, and back out of it. */
tr_block *tr_enter(tr_evaluator *ev, tr_block *block);
void tr_leave(tr_evaluator *ev, tr_block *outer);

/* A BLOCK for exits to go to. Closing it leaves no trace if none did. */
tr_node *tr_open_label(tr_evaluator *ev);
tr_flow tr_close_label(tr_evaluator *ev, tr_node *label, tr_flow flow);
void tr_jump(tr_evaluator *ev, tr_node *label, const char *word);

/* Whether every way through the open label comes to this point. */
bool tr_is_sure_to_run(const tr_evaluator *ev, const tr_node *label);

/* ---- loop.c ---- */
tr_flow tr_run_for(tr_evaluator *ev, const tr_ast *ast);
tr_flow tr_run_while(tr_evaluator *ev, const tr_ast *ast);

/* ---- parameters.c ---- */
void tr_add_argument(tr_evaluator *ev, tr_arguments *args, const char *name, tr_value v);
void tr_add_argument_at(tr_evaluator *ev, tr_arguments *args, const char *name, tr_value v,
                        const tr_value *place);
void tr_add_arguments(tr_evaluator *ev, tr_arguments *args, const tr_arguments *more);
tr_value tr_place_of_argument(const tr_arguments *args, int i); /* Or else its value. */
bool tr_is_self(const tr_ast *def, const tr_ast *parameter);
bool tr_is_by_reference(tr_evaluator *ev, const tr_value *callee, int position, const char *name);
void tr_read_arguments(tr_evaluator *ev, const tr_ast *call, const tr_value *callee,
                       tr_arguments *args);
void tr_check_arguments(tr_evaluator *ev, const tr_ast *def, const tr_arguments *args);
void tr_bind_parameters(tr_evaluator *ev, const tr_ast *def, const tr_arguments *args);
void tr_copy_back(tr_evaluator *ev); /* As the present function ends. */

typedef struct {
    int bindings;       /* As in `name = ...` and `name += ...`. */
    bool changes_parts; /* As in `name.x = ...`. */
} tr_name_uses;

tr_name_uses tr_uses_of(tr_evaluator *ev, const char *name); /* In the present function. */

/* ---- call.c ---- */
tr_value tr_call(tr_evaluator *ev, const tr_ast *ast);
tr_value tr_call_value(tr_evaluator *ev, tr_value callee, tr_arguments *args);
tr_value tr_call_property(tr_evaluator *ev, tr_value property);
tr_value tr_call_method(tr_evaluator *ev, tr_value method, const tr_arguments *given);
tr_value tr_inline(tr_evaluator *ev, const tr_value *callee, const tr_arguments *args,
                   bool is_plain);

/* Makes the method's object the first argument, and returns its func. */
tr_value tr_unbind(tr_evaluator *ev, tr_value method, tr_arguments *args);
const tr_known_object *tr_find_known(const tr_evaluator *ev, const void *handle); /* Or NULL. */
const tr_ast *tr_def_of(tr_evaluator *ev, void *function);

/* The annotation or the default of a parameter, or of the result if `parameter` is NULL. */
bool tr_declared(tr_evaluator *ev, void *function, const tr_ast *parameter, bool annotation,
                 tr_value *out);
void tr_run_body(tr_evaluator *ev, const tr_ast *def);
tr_flow tr_run_return(tr_evaluator *ev, const tr_ast *ast);

/* ---- real_func.c ---- */
void tr_run_real_body(tr_evaluator *ev, const tr_ast *def); /* Its parameters are bound. */

/* ---- slope_rules.c ---- */
tr_arguments tr_arguments_for_rule(tr_evaluator *ev, const tr_ast *def); /* Once they are bound. */
tr_value tr_apply_rule(tr_evaluator *ev, void *function, tr_arguments *args, tr_value result);

/* ---- python_call.c ---- */
tr_value tr_call_plain(tr_evaluator *ev, tr_value callee, const tr_arguments *args);
tr_value tr_call_host(tr_evaluator *ev, tr_value callee,
                      const tr_arguments *args); /* No inlining. */
void tr_need_static_arguments(tr_evaluator *ev, const tr_arguments *args);
void tr_parse_or_point_here(tr_evaluator *ev, void *function);

/* ---- builtin_names.c ---- */
bool tr_find_builtin(tr_evaluator *ev, const char *name, tr_value *out);
void tr_suggest_builtins(const char *prefix, tr_speller *speller);
bool tr_takes_a_place(const char *builtin);

/* ---- builtin.c ---- */
tr_value tr_call_builtin(tr_evaluator *ev, tr_value callee, tr_arguments *args);

/* ---- format.c ---- */
tr_value tr_eval_fstring(tr_evaluator *ev, const tr_ast *ast);

/* `template % values`, `template.format(...)` and `first + second`. */
tr_value tr_fill_percents(tr_evaluator *ev, const char *template, tr_value values);
tr_value tr_fill_braces(tr_evaluator *ev, const char *template, const tr_arguments *args);
tr_value tr_join_texts(tr_evaluator *ev, tr_value first, tr_value second);

/* ---- message.c ---- */

/* What `print` would show for a value known at compile time. */
const char *tr_static_text(tr_evaluator *ev, tr_value v);

/* Adds a node that prints these values one after another, or fails with them as its message. */
void tr_report_values(tr_evaluator *ev, tr_status status, const tr_value *values, int count);

/* Turns a piece's Python format into a printf one. Returns the type that it needs. */
tr_type tr_settle_format(tr_ctx *cx, const tr_span *at, tr_piece *piece, tr_type type);

/* ---- hidden_arguments.c. Each leaves alone what is not changing. ---- */
tr_value tr_hide(tr_evaluator *ev, tr_value from_host);
tr_value tr_for_host(tr_value v);
tr_arguments tr_arguments_for_host(tr_evaluator *ev, const tr_arguments *args);
tr_value
tr_present(tr_value v); /* The constant that it is now. Only its kind and range may count. */

/* A constant or a changing number, as Python's float() or int() of it. */
tr_value tr_as_literal(tr_evaluator *ev, tr_value v, bool is_float);
tr_value tr_settle_truth(tr_evaluator *ev, tr_value v); /* There is an instance for each answer. */
bool tr_apply_to_changing(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out);
bool tr_call_with_changing(tr_evaluator *ev, tr_value callee, tr_arguments *args, tr_value *out);
void tr_add_hidden_params(tr_ir *ir, tr_binding *binding); /* Typing gives them their types. */

/* ---- bounds.c. The bounds have their types, and `b` is before the loop. ---- */
void tr_convert_bounds(tr_builder *b, tr_node *loop);

/* ---- typing.c ---- */
void tr_solve_types(tr_ir *ir);

/* ---- lists.c: for frames that are all static ---- */

/* After an assignment: notes which names got lists that the syntax of `value` shows to be new. */
void tr_own_new_lists(tr_evaluator *ev, const tr_ast *target, const tr_ast *value);

/* Before an `op=`: refuses it if `place` is a list that may be seen under another name. */
void tr_need_sole_list(tr_evaluator *ev, const tr_ast *target, const tr_value *place);

#include "front/objects.h"
