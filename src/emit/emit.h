/* One printer of source text, for IR that has been through "expand", "updates" and
 * tr_capture_values. What it prints is valid and fully defined in both C11 and CUDA C++. A dialect
 * adds what differs: functions, tasks, atomics and errors and, for WGSL, the syntax.
 *
 *     tr_printer *p = tr_new_printer(cx, &dialect, state);      one for each file
 *     tr_begin_kernel(p, ir);
 *     tr_body body = tr_print_body(p, &ir->body);               declare body.inputs, then body.text
 *     tr_print_prelude(p);                                      last, though it goes first */
#pragma once

#include "base/names.h"
#include "ir/ir.h"

typedef struct tr_printer tr_printer;

/* How loosely an expression binds. Whatever compilers want brackets around is TR_LOOSE. */
typedef enum { TR_TIGHT, TR_PREFIX, TR_FACTORS, TR_TERMS, TR_RELATION, TR_LOOSE } tr_binding_power;

typedef struct {
    const char *text;
    tr_binding_power power;
} tr_expression;

typedef struct {
    const char *name_ending; /* Of a name that gets no number. */
    const char *endless_loop;
    const char *discard, *discard_effect; /* Formats for a statement that drops a value. */
    bool braces_every_branch;
    const char *(*declaration)(tr_printer *p, tr_type type, const char *name, bool is_constant);
    const char *(*zero)(tr_type type); /* What a variable starts as. */
    const char *(*constant)(tr_printer *p, tr_type type, tr_bits bits);
    tr_expression (*operation)(tr_printer *p, const tr_node *n);
} tr_syntax;

typedef struct {
    const tr_syntax *syntax; /* NULL for that of C. */
    const char *typedefs;    /* Of u1 and i8 to f64. NULL gives some that need no header. */
    const char *qualifier;   /* Of a helper function, such as "static inline". */
    bool narrows_offsets;    /* Strides have 32 bits where that is enough. */
    const char *reserved;    /* More names that no variable may take, each between spaces. */
    /* Sees each node first, in order, and returns whether it has dealt with it. It must take
     * ATOMIC, SWAP, RESULT, the nodes of tasks, watched accesses and whatever has lanes. */
    bool (*take)(tr_printer *p, const tr_node *n);
    /* Prints what a REPORT, or a BOUNDS that has failed, does. */
    void (*report)(tr_printer *p, const tr_node *n);
    /* If not NULL, may name a function that the value of a node is to be passed through. */
    const char *(*filter)(tr_printer *p, const tr_node *n);
    /* The same, for the offset of an element from its array's base. */
    const char *(*offset_filter)(tr_printer *p, const tr_node *access, tr_type type);
} tr_dialect;

/* Something that a function uses and must get from outside. The printer names it; the dialect
 * declares it, as a parameter or as a local. */
typedef struct {
    enum { TR_PARAM_INPUT, TR_EXTENT_INPUT, TR_STRIDE_INPUT, TR_BASE_INPUT } kind;
    const char *name;
    tr_type type;            /* Of the value; for a base, of what it points to. */
    int slot;                /* Where the launch has it; -1 for a shared local or a stack array. */
    const tr_buffer *buffer; /* NULL for a parameter. */
    int copy;                /* Of a base: as in tr_access. */
    int unit;                /* Of a stride: the slot holds bytes, and is to be divided by this. */
} tr_input;

typedef struct {
    const char *text; /* Statements, indented once. */
    TR_LIST(tr_input) inputs;
} tr_body;

struct tr_printer {
    tr_ctx *cx;
    const tr_dialect *dialect;
    const tr_syntax *syntax;
    void *state; /* The dialect's own. */
    const tr_ir *ir;
    /* The rest is private. */
    struct tr_printed_node *nodes; /* By id. */
    struct tr_printed_function *function;
    tr_names taken, helpers;
    TR_LIST(const char *) locals; /* The names in scope, innermost last. */
    tr_text prelude;
    int temporaries, labels;
};

tr_printer *tr_new_printer(tr_ctx *cx, const tr_dialect *dialect, void *state);
void tr_begin_kernel(tr_printer *p, const tr_ir *ir);

/* Prints a block as the body of a function of its own; `take` may call this. Values from outside
 * the block keep their names, which tr_text_of gives, and the dialect must declare them. */
tr_body tr_print_body(tr_printer *p, const tr_block *block);

/* Makes an input of an inner function one of the present function too. Returns its name. */
const char *tr_use_input(tr_printer *p, tr_input input);

/* Declares an input that is not a base, given the text of its slot. */
const char *tr_scalar_declaration(tr_printer *p, const tr_input *input, const char *slot);

/* The typedefs, and the helper functions that have been used. */
const char *tr_print_prelude(tr_printer *p);

/* ---- Statements ---- */

void tr_print_line(tr_printer *p, const char *format, ...) TR_PRINTF(2);
void tr_print_nodes(tr_printer *p, const tr_block *block);

/* tr_open_brace prints its line and " {". Names made until tr_close_brace are free again after. */
void tr_open_brace(tr_printer *p, const char *format, ...) TR_PRINTF(2);
void tr_close_brace(tr_printer *p);

/* A comment that quotes the source line of a node, if it has one. */
void tr_print_source_line(tr_printer *p, const tr_node *n);

/* Gives `n` the value of a call, cast, name or element. It is folded into its user if it is an OP
 * or a plain LOAD, declared if not, and printed as a statement if it has no user. */
void tr_define_value(tr_printer *p, const tr_node *n, const char *expression);

/* Says that `n` goes by this name, which the dialect has declared. */
void tr_name_value(tr_printer *p, const tr_node *n, const char *name);

/* ---- Expressions ---- */

const char *tr_text_of(tr_printer *p, const tr_node *n);
const char *tr_operand_text(tr_printer *p, const tr_node *n); /* In brackets, if it needs them. */
const char *tr_constant_text(tr_printer *p, tr_type type, tr_bits bits);
const char *tr_bit_cast_text(tr_printer *p, tr_type to, tr_type from, const char *value);

/* To and from the u64 in which slots, results and reports hold a value; see tr_bits. */
const char *tr_to_bits_text(tr_printer *p, const tr_node *n);
const char *tr_from_bits_text(tr_printer *p, tr_type type, const char *bits);

/* A pointer to the element of an access. It points to tr_stored_type, unless the buffer is
 * misaligned or overlaps one of another type: then it points to u8. */
const char *tr_address_text(tr_printer *p, const tr_node *access);
static inline tr_type tr_stored_type(tr_type type) { return type == TR_BOOL ? TR_U8 : type; }

/* Adds "<qualifier> <result> <stem>_<type>" and then the rest, "(parameters) { body }", to the
 * prelude if it is not there yet. Returns the function's name. */
const char *tr_add_helper(tr_printer *p, const char *result, const char *stem, tr_type type,
                          const char *format, ...) TR_PRINTF(5);

/* ---- Names and text ---- */

/* ASCII letters, digits and single underscores, starting with a letter. */
const char *tr_identifier(tr_ctx *cx, const char *wanted);
bool tr_is_keyword(tr_ctx *cx, const char *name); /* Or a standard type's name, or the like. */

/* An identifier like `wanted` that is no keyword, standard macro, helper or `tr_` name. */
const char *tr_safe_name(tr_ctx *cx, const char *wanted);

/* A safe name that nothing in scope has. NULL asks for a temporary. */
const char *tr_new_name(tr_printer *p, const char *wanted);

const char *tr_string_literal(tr_ctx *cx, const char *text, size_t length);
const char *tr_comment_text(tr_ctx *cx, const char *text, size_t length); /* Safe inside one. */
