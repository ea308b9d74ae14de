/* The syntax tree of the part of Python that kernels use. */
#pragma once

#include "front/lexer.h"
#include "ir/ir.h"

/* Each kind's children follow it. One in [brackets] may be NULL. */
typedef enum {
    AST_NAME,          /* text */
    AST_NUMBER,        /* literal; True and False too. If it is imaginary, text is "j". */
    AST_NONE,          /* */
    AST_STRING,        /* text */
    AST_FSTRING,       /* STRING or FIELD ... */
    AST_FIELD,         /* value; text is the format */
    AST_TUPLE,         /* item ...; text is "(" or "[" */
    AST_COMPREHENSION, /* item, CLAUSE ... */
    AST_DICT,          /* a TUPLE or a COMPREHENSION of pairs */
    AST_CLAUSE,        /* target, iterable, condition ... */
    AST_STARRED,       /* value; text is "*" or "**" */
    AST_OPERATOR,      /* one or two operands; text is the symbol */
    AST_NOT,           /* operand */
    AST_LOGICAL,       /* left, right; text is "and" or "or" */
    AST_COMPARE,       /* first operand, then an OPERATOR with one operand for each comparison */
    AST_CONDITIONAL,   /* condition, if true, if false */
    AST_WALRUS,        /* NAME, value */
    AST_CALL,          /* callee, argument or KEYWORD ... */
    AST_KEYWORD,       /* value; text is the name */
    AST_ATTRIBUTE,     /* object; text is the name */
    AST_SUBSCRIPT,     /* object, key */
    AST_SLICE,         /* [start], [stop], [step] */

    AST_SUITE,     /* statement ... */
    AST_ASSIGN,    /* value, target ... */
    AST_ANNOTATED, /* NAME or ATTRIBUTE, annotation, value */
    AST_AUGMENTED, /* target, value; text is the symbol without its "=" */
    AST_IF,        /* condition, SUITE, [SUITE or IF] */
    AST_WHILE,     /* condition, SUITE */
    AST_FOR,       /* target, iterable, SUITE */
    AST_BREAK,
    AST_CONTINUE,
    AST_RETURN,    /* [value] */
    AST_RAISE,     /* exception */
    AST_ASSERT,    /* condition, [message] */
    AST_DEF,       /* SUITE, [result annotation], PARAMETER ...; text is the name */
    AST_PARAMETER, /* [annotation], [default]; text is the name */
} tr_ast_kind;

typedef struct tr_ast {
    tr_ast_kind kind;
    tr_span at;
    const char *text;
    union {
        const tr_literal *literal;
        enum {
            TAKES_EITHER,
            TAKES_POSITION,        /* Before a `/`. */
            TAKES_OTHER_POSITIONS, /* `*args` */
            TAKES_KEYWORD,         /* After a `*`. */
            TAKES_OTHER_KEYWORDS,  /* `**kwargs` */
        } takes;                   /* Of a PARAMETER. */
    };
    TR_LIST(struct tr_ast *) children;
} tr_ast;

static inline const tr_ast *tr_child(const tr_ast *ast, int i) { return ast->children.items[i]; }

/* Those of a DEF. */
static inline int tr_parameter_count(const tr_ast *def) { return def->children.count - 2; }
static inline const tr_ast *tr_parameter(const tr_ast *def, int i) { return tr_child(def, 2 + i); }

typedef struct {
    tr_ctx *cx;
    const tr_token *token; /* The next one. */
    int depth, elifs;
} tr_parser;

/* Reads a `def`, passing over its decorators. */
const tr_ast *tr_parse_def(tr_parser *p);
tr_ast *tr_parse_statement(tr_parser *p);
tr_ast *tr_parse_expression(tr_parser *p);

/* For the parser's own files. */
tr_ast *tr_parse_expressions(tr_parser *p);
tr_ast *tr_parse_targets(tr_parser *p);
tr_ast *tr_parse_number(tr_parser *p);
tr_ast *tr_parse_strings(tr_parser *p);
bool tr_accept(tr_parser *p, const char *symbol);
void tr_expect(tr_parser *p, const char *symbol);
const tr_token *tr_expect_name(tr_parser *p);
_Noreturn void tr_unexpected(tr_parser *p, const char *wanted);
void tr_descend(tr_parser *p);
tr_ast *tr_new_ast(tr_parser *p, tr_ast_kind kind, tr_span start, const char *text);
void tr_adopt(tr_parser *p, tr_ast *parent, tr_ast *child);

/* Stretches the node's span to the last token read, and returns the node. */
tr_ast *tr_finish(const tr_parser *p, tr_ast *ast);
