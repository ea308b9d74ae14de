/* Compile-time values, and the callbacks through which the front end asks its host about the ones
 * that only the host knows: globals, attributes, the results of calls. */
#pragma once

#include "ir/ir.h"

typedef enum {
    /* A host can give and take these. */
    VALUE_NONE,
    VALUE_NUMBER,       /* number */
    VALUE_STRING,       /* text */
    VALUE_TUPLE,        /* tuple; a host keeps its own sequences as objects */
    VALUE_TYPE,         /* type */
    VALUE_BUILTIN,      /* text: "range", "ti", "ti.sin" */
    VALUE_FUNC,         /* A @ti.func. */
    VALUE_KERNEL,       /* A @ti.kernel. */
    VALUE_ARRAY_TYPE,   /* array: what ti.types.ndarray gives */
    VALUE_TEMPLATE,     /* What ti.template gives. */
    VALUE_FIELD,        /* array */
    VALUE_OBJECT,       /* Anything else. */
    VALUE_MATRIX,       /* shape, tuple: a vector or a matrix, by rows */
    VALUE_MATRIX_TYPE,  /* shape, type; either is zero if it may be any */
    VALUE_STRUCT,       /* tuple */
    VALUE_STRUCT_TYPE,  /* tuple: the members' types */
    VALUE_STRUCT_FIELD, /* tuple: a field for each member */
    VALUE_METHOD,       /* tuple: a func, and its first argument */
    VALUE_PROPERTY,     /* As a method, but called by being named. */
    VALUE_NDRANGE,      /* tuple: begin and end for each axis */
    VALUE_GROUPED,      /* tuple: the one argument of ti.grouped */
    VALUE_CHANGING,     /* tuple: the present number or matrix; see hidden_arguments.c */
    VALUE_VIEW,         /* tuple: a field, and the indices of the element that Python has kept */
    VALUE_STRUCT_ARRAY_TYPE, /* tuple: a struct type, then ndim or -1, and a tr_boundary */
    /* These stay in the front end. */
    VALUE_PLAIN_FUNCTION, /* A `def` with no decorator, in a module's text. */
    VALUE_RUNTIME,        /* node */
    VALUE_VARIABLE,       /* node: its VAR */
    VALUE_ARRAY,          /* element.buffer */
    VALUE_ELEMENT,        /* element */
    VALUE_CHOICE,         /* choice: a component with a run-time index */
    VALUE_RANGE,          /* tuple: begin, end, step */
    VALUE_SUPER,          /* tuple: a class, and a struct */
    VALUE_SETTER,         /* tuple: an object, a name, and its setter or None; only a target */
    VALUE_ITEM_SETTER,    /* tuple: an object, a key, and its __setitem__; only a target */
    VALUE_UNCHOOSABLE,    /* text: what a run-time index would have to choose between */
    VALUE_FORMAT,         /* tuple: a string, then a value and its format, and so on */
} tr_value_kind;

/* A vector has no columns, and a scalar no rows either. */
typedef struct {
    uint16_t rows, columns;
} tr_dims;

static inline int tr_shape_rank(tr_dims s) { return (s.rows > 0) + (s.columns > 0); }
static inline int tr_component_count(tr_dims s) { return s.rows * TR_MAX(s.columns, 1); }
static inline bool tr_same_shape(tr_dims a, tr_dims b) {
    return a.rows == b.rows && a.columns == b.columns;
}

/* In an annotation, an extent that the argument decides. */
enum { TR_ANY_EXTENT = UINT16_MAX };
static inline bool tr_shape_fits(tr_dims wanted, tr_dims given) {
    return wanted.rows == TR_ANY_EXTENT
               ? tr_shape_rank(wanted) == tr_shape_rank(given) && given.rows
               : tr_same_shape(wanted, given);
}

typedef struct tr_value {
    tr_value_kind kind;
    tr_dims shape;             /* Of a matrix, or of the elements of an array. */
    void *handle;              /* The host's object, if the value came from one. */
    const tr_span *fetched_at; /* Of a field: the expression that first gave it. */
    union {
        tr_literal number;
        const char *text;
        tr_type type;
        tr_node *node;
        struct {
            const struct tr_value *items;
            int count;
            bool is_list;
            bool in_array;               /* A matrix that is a whole element, not yet read. */
            bool is_complex;             /* A complex number, or the type of one. */
            bool is_keywords;            /* The struct that `**kwargs` collects. */
            const char *const *names;    /* Of a struct's members. */
            const struct tr_value *type; /* Of a struct, if it has one. */
        } tuple;
        struct {
            const struct tr_value *items;
            int count;
            tr_node *index;
            bool in_memory; /* The items are variables that will be made an array. */
        } choice;
        struct {
            tr_type type; /* TR_VOID: any */
            int rank;     /* -1: any. It counts the axes of an element too. */
            tr_boundary boundary;
            bool is_sparse;
            const int64_t *shape, *offsets; /* The offsets are NULL if all are zero. */
        } array;
        struct {
            const tr_buffer *buffer;
            tr_node **indices;
        } element;
    };
} tr_value;

typedef enum { TR_FOUND, TR_ABSENT, TR_FAILED } tr_answer;

/* A function's text, or its tree if the host has that. */
typedef struct {
    const char *path, *text;
    int first_line;
    const char *class_name; /* For private names, if it is a method. */
    const struct tr_ast *def;
    int is_plain; /* It has no decorator. */
    int is_real;  /* It is a @ti.real_func. */
    void *at_def; /* If not NULL, a handle that sees the globals as they were at the `def`. */
    void *rule;   /* If not NULL, the func that ti.ad.jvp_for has given it. */
} tr_function_text;

/* No callback fails by unwinding. What one gives stays valid until the compilation ends. The
 * `function` is the handle of a func or a kernel. */
typedef struct tr_host tr_host;
struct tr_host {
    tr_answer (*look_up)(tr_host *host, void *function, const char *name, tr_value *out);
    tr_answer (*source)(tr_host *host, void *function, tr_function_text *out);

    /* Offers the speller an object's attributes, or else the names that a function can see. */
    void (*suggest)(tr_host *host, void *function, const tr_value *object, tr_speller *speller);

    /* The rest may be NULL in a host that has no objects of its own. */

    /* A parameter's annotation or default value, as it was at the `def`. The result's annotation
     * goes by the name "return". Without this callback they are evaluated from the text. */
    tr_answer (*declared)(tr_host *host, void *function, const char *name, bool annotation,
                          tr_value *out);
    tr_answer (*attribute)(tr_host *host, const tr_value *object, const char *name, tr_value *out);
    tr_answer (*item)(tr_host *host, const tr_value *object, const tr_value *key, tr_value *out);

    /* `names[i]` is NULL for an argument given by position. Gives TR_ABSENT if the callee reaches
     * a field or a func, so that only a kernel can run it. */
    tr_answer (*call)(tr_host *host, const tr_value *callee, const tr_value *args,
                      const char *const *names, int count, tr_value *out);

    /* A question about Python's classes, callables or tables, by the name of the method of
     * treadle._host.Host that answers it. */
    tr_answer (*ask)(tr_host *host, const char *question, const tr_value *values, int count,
                     tr_value *out);

    /* `name` is one from Python's operator module, or "len"; for a changing value, it is that of
     * one of our operators. `right` may be NULL. Like `item`, it gives TR_ABSENT as `call` does. */
    tr_answer (*operate)(tr_host *host, const char *name, const tr_value *left,
                         const tr_value *right, tr_value *out);

    /* Gives a tuple of at most `limit` items, or TR_ABSENT if the object has none to give. */
    tr_answer (*iterate)(tr_host *host, const tr_value *object, int limit, tr_value *out);

    /* As Python's str() or, with `kind_only`, the name of the object's class. */
    const char *(*show)(tr_host *host, const tr_value *object, bool kind_only);

    const char *problem; /* Why the last callback gave TR_FAILED. */
};
