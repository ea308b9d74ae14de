/* What the parts of typing share: typing.c types operators, widening.c and vast.c type locals, and
 * convert.c makes each conversion a node. */
#pragma once

#include "front/evaluate.h"
#include "front/versions.h"

/* The integers that a value may be. A float may be one too, if it comes from a local that has been
 * widened on only some of the paths to here. */
typedef struct {
    double most; /* Their greatest magnitude, or TR_NO_INTEGER. */
    bool may_be_negative;
} tr_integers;

/* What is known of a node beyond its type. */
typedef struct {
    bool weak;
    tr_integers integers; /* Of a value, or of what an assignment leaves. */
    bool can_grow;        /* Its type comes from integer literals, or it starts as a truth value. */
    /* The rest is for a VAR. */
    bool only_literals; /* Branches meet in it, each of which has given it a literal. */
    bool needs_f64;     /* One of those literals is a float that an f32 cannot hold. */
    bool fixed;         /* It has an annotation. */
    tr_node *first_set;
    tr_node *twin; /* It holds the value until a float arrives. */
    /* These are kept by the first component of a vector. */
    bool reassigned;     /* Some component is assigned more than once. */
    bool starts_real;    /* Its first value is a float. */
    bool held_negative;  /* It may have been given an integer below zero. */
    tr_type whole, real; /* Its types before and after a float arrives. */
} tr_facts;

typedef struct {
    tr_ir *ir;
    tr_facts *facts; /* By id, for the nodes that the evaluator made. */
    int known;
    tr_versions versions;
    bool changed; /* By the node that is being inferred. */
    bool read_widened;
} tr_solver;

/* An operand, as far as promotion cares. */
typedef struct {
    tr_type type;
    bool weak;
    const tr_literal *literal; /* If it is an integer literal. */
    tr_integers integers;
} tr_term;

tr_term tr_term_of(const tr_solver *s, tr_node *n);
tr_type tr_natural_type(const tr_solver *s, tr_term x);

/* The type in which an operator works, and the integers that it may give. */
tr_type tr_working_type(const tr_solver *s, tr_op op, tr_term x, tr_term y);
tr_type tr_working_type_of(const tr_solver *s, const tr_node *n);
tr_integers tr_integers_from(tr_op op, tr_type type, tr_term x, tr_term y);

tr_integers tr_all_integers(tr_type type);

/* Whether one is signed, and would be wrapped by conversion to the other's unsigned type. */
bool tr_differ_in_sign(tr_type x, tr_type y);

/* The first float type from `type` on that holds every integer up to `most`, or else f64. */
tr_type tr_float_to_hold(tr_type type, double most);

static inline tr_facts *tr_facts_of_local(const tr_solver *s, tr_node *var) {
    return &s->facts[tr_first_component(var)->id];
}

/* Branches that all give literals give a weak value. It costs an f64 only where that matters. */
static inline bool tr_holds_weak_value(const tr_facts *f) {
    return f->only_literals && f->needs_f64;
}

void tr_study_locals(tr_solver *s);
void tr_enter_loop(tr_solver *s, const tr_node *loop); /* Its locals may be as they were before. */
void tr_infer_read(tr_solver *s, tr_node *get);
void tr_infer_assignment(tr_solver *s, tr_node *n);

/* Once the types are solved: refuses a u64 for a local that may have been negative. */
void tr_refuse_lost_sign(const tr_solver *s, const tr_node *n);

/* Gives each variable its type, and a twin if it holds integers before it holds floats. */
void tr_split_locals(const tr_solver *s);

/* After that, and before `n` is converted. */
void tr_guard_vast_integers(const tr_solver *s, tr_node *n);

void tr_insert_conversions(const tr_solver *s);
