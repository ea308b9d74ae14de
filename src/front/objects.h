/* The part of evaluate.h that is about Python's objects, tables and complex numbers. */
#pragma once

/* ---- object.c. Each leaves alone a value that is no object made in the kernel. ---- */
tr_object *tr_object_of(const tr_value *v); /* Or NULL. */
bool tr_is_named_tuple(const tr_value *v);
const char *tr_describe_class(tr_evaluator *ev, const tr_value *class);
bool tr_make_object(tr_evaluator *ev, const tr_value *class, const tr_arguments *given,
                    tr_value *out);
bool tr_is_being_made(const tr_value *v);
tr_value tr_up_to_date(tr_value v); /* With the attributes that __init__ has set so far. */
void tr_set_while_making(tr_evaluator *ev, tr_value owner, const char *name, tr_value v);
void tr_need_unfrozen(tr_evaluator *ev, const tr_value *owner, const char *name);

/* Takes the items or the attributes that the host gave for one of its objects. */
tr_value tr_adopt_object(tr_evaluator *ev, tr_value v, bool is_captured);

/* Takes over what Python made of `Ray(0, 1)`, so that it can change. */
tr_value tr_as_object(tr_evaluator *ev, tr_value v, bool only_if_changed);

/* The type for a copy, which has the variables from this id on. */
const tr_value *tr_new_copy(tr_evaluator *ev, const tr_value *like, int first_variable,
                            tr_role role);
void tr_lend_object(tr_evaluator *ev, const tr_value *place); /* To the present function. */
void tr_return_objects(tr_evaluator *ev);
void tr_end_objects(tr_evaluator *ev); /* Those of the present block. */
void tr_note_use(tr_evaluator *ev, const tr_node *var, bool is_write);
void tr_note_same_object(tr_evaluator *ev, const tr_value *a, const tr_value *b); /* May be. */
void tr_store_object(tr_evaluator *ev, tr_value place, tr_value v);

/* ---- special_methods.c ---- */
bool tr_ask(tr_evaluator *ev, const char *question, const tr_value *values, int count,
            tr_value *out);

static inline bool tr_may_have_methods(const tr_value *v) {
    return v->kind == VALUE_STRUCT || v->kind == VALUE_OBJECT;
}

bool tr_class_attribute(tr_evaluator *ev, tr_value object, const char *name, tr_value *out);
bool tr_special_method(tr_evaluator *ev, tr_value object, const char *name, tr_value *out);
bool tr_property_setter(tr_evaluator *ev, tr_value object, const char *name, tr_value *out);
tr_value tr_call_with(tr_evaluator *ev, tr_value method, const tr_value *values, int count);

/* Each is false if there is no such method, or it gives NotImplemented. An operand may be NULL, and
 * an operator goes by its name in Python's operator module. */
bool tr_call_special(tr_evaluator *ev, tr_value object, const char *name, const tr_value *operand,
                     tr_value *out);
bool tr_operate_by_method(tr_evaluator *ev, const char *name, const tr_value *x, const tr_value *y,
                          tr_value *out);
bool tr_operate_in_place(tr_evaluator *ev, const char *name, tr_value place, tr_value v,
                         tr_value *out);
tr_value tr_truth_by_method(tr_evaluator *ev, tr_value v);                  /* Or else `v`. */
bool tr_extends(tr_evaluator *ev, const tr_value *v, const tr_value *type); /* As a subclass. */

/* ---- augmented.c ---- */
tr_value tr_accessor(tr_evaluator *ev, tr_value owner, tr_value key, tr_value setter, bool is_item);
tr_value tr_eval_target(tr_evaluator *ev, const tr_ast *ast); /* A place, or an accessor. */
void tr_store_through(tr_evaluator *ev, tr_value accessor, tr_value v);
void tr_run_augmented(tr_evaluator *ev, const tr_ast *ast);

/* ---- plain.c ---- */
tr_flow tr_run_raise(tr_evaluator *ev, const tr_ast *ast);

/* How one arm of an `if` ended, and the names that it made. */
typedef struct {
    tr_flow flow;
    tr_local *const *locals;
    int count;
} tr_arm;

void tr_carry_names_out(tr_evaluator *ev, tr_node *branch, const tr_arm *arms);

/* ---- settle.c ---- */
tr_node *tr_sole_assignment(tr_evaluator *ev, tr_node *var); /* So far; or NULL. */
void tr_need_unsettled(tr_evaluator *ev, const tr_node *var);
tr_value tr_settled(tr_evaluator *ev, tr_value v); /* With constants, where it can have them. */

/* ---- table.c ---- */
tr_value tr_choose_item(tr_evaluator *ev, tr_value sequence, tr_value key);
bool tr_have_same_form(const tr_value *compound, const tr_value *other);
bool tr_lacks_parts(const tr_value *chosen); /* Such as fields, which cannot be chosen. */
void tr_need_chosen(tr_evaluator *ev, const tr_value *v);
tr_value tr_as_array(tr_evaluator *ev, tr_value v, bool may_be_written); /* Or else `v`. */
tr_value tr_item_of_table(tr_evaluator *ev, tr_value table, tr_value indices);

/* ---- struct_array.c ---- */
tr_value tr_struct_array_type(tr_evaluator *ev, tr_value element, int ndim, tr_boundary boundary);

/* Calls `make` with the annotation of each member's array, and returns the whole of what it gives. */
typedef tr_value tr_array_maker(tr_evaluator *ev, const char *name, const tr_value *annotation,
                                void *state);
tr_value tr_each_member_array(tr_evaluator *ev, const char *name, const tr_value *annotation,
                              tr_array_maker *make, void *state);

/* ---- complex.c ---- */
bool tr_is_complex(const tr_value *v);
tr_value tr_complex_type(void);
tr_value tr_complex_value(tr_evaluator *ev, tr_value real, tr_value imag);
tr_value tr_construct_complex(tr_evaluator *ev, const tr_value *type, tr_arguments *args);
bool tr_apply_to_complex(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out);

/* `real`, `imag` and `conjugate`, which real numbers have too. */
bool tr_number_attribute(tr_evaluator *ev, tr_value number, const char *name, tr_value *out);
