/* A recursive descent through statements and a `def`. */
#include "front/ast.h"

#include "base/limits.h"

static bool ends_statement(const tr_parser *p) {
    return p->token->kind == TOKEN_NEWLINE || tr_token_is(p->token, ";");
}

/* assignment: expressions (("=" expressions)* | op "=" expressions | ":" type "=" expressions) */
static tr_ast *parse_assignment(tr_parser *p) {
    tr_ast *left = tr_parse_expressions(p), *ast = tr_new_ast(p, AST_ASSIGN, left->at, NULL);
    if (tr_is_augmenting(p->token)) {
        ast->kind = AST_AUGMENTED;
        ast->text = tr_copy_text(p->cx, p->token->text, strlen(p->token->text) - 1);
        p->token++;
        tr_adopt(p, ast, left);
        tr_adopt(p, ast, tr_parse_expressions(p));
    } else if ((left->kind == AST_NAME || left->kind == AST_ATTRIBUTE) && tr_accept(p, ":")) {
        ast->kind = AST_ANNOTATED;
        tr_adopt(p, ast, left);
        tr_adopt(p, ast, tr_parse_expression(p));
        tr_expect(p, "=");
        tr_adopt(p, ast, tr_parse_expressions(p));
    } else {
        tr_adopt(p, ast, NULL);
        for (; tr_accept(p, "="); left = tr_parse_expressions(p)) tr_adopt(p, ast, left);
        ast->children.items[0] = left;
    }
    return tr_finish(p, ast);
}

static void refuse_unsupported(tr_parser *p) {
    static const char *const words[] = {"def",   "class",  "try",      "with", "del",
                                        "async", "import", "nonlocal", "from", "global"};
    for (int i = 0; i < TR_COUNT(words); i++)
        if (tr_token_is(p->token, words[i]))
            tr_fail(p->cx, &p->token->at, "'%s' is not supported inside a kernel", words[i]);
}

static tr_ast *parse_simple(tr_parser *p) {
    tr_ast *ast = tr_new_ast(p, AST_SUITE, p->token->at, NULL);
    refuse_unsupported(p);
    if (tr_accept(p, "break")) {
        ast->kind = AST_BREAK;
    } else if (tr_accept(p, "continue")) {
        ast->kind = AST_CONTINUE;
    } else if (tr_accept(p, "return")) {
        ast->kind = AST_RETURN;
        tr_adopt(p, ast, ends_statement(p) ? NULL : tr_parse_expressions(p));
    } else if (tr_accept(p, "raise")) {
        ast->kind = AST_RAISE;
        tr_adopt(p, ast, tr_parse_expression(p));
    } else if (tr_accept(p, "assert")) {
        ast->kind = AST_ASSERT;
        tr_adopt(p, ast, tr_parse_expression(p));
        tr_adopt(p, ast, tr_accept(p, ",") ? tr_parse_expression(p) : NULL);
    } else if (!tr_accept(p, "pass") && !tr_accept(p, "...")) {
        return parse_assignment(p);
    }
    return tr_finish(p, ast);
}

/* line: simple (";" simple)* [";"] NEWLINE */
static tr_ast *parse_line(tr_parser *p) {
    tr_ast *suite = tr_new_ast(p, AST_SUITE, p->token->at, NULL);
    do tr_adopt(p, suite, parse_simple(p));
    while (tr_accept(p, ";") && p->token->kind != TOKEN_NEWLINE);
    if (p->token->kind != TOKEN_NEWLINE) tr_unexpected(p, "the end of the line");
    p->token++;
    return suite->children.count == 1 ? suite->children.items[0] : suite;
}

/* suite: ":" (line | NEWLINE INDENT statement+ DEDENT) */
static tr_ast *parse_suite(tr_parser *p) {
    tr_expect(p, ":");
    if (p->token->kind != TOKEN_NEWLINE) return parse_line(p);
    if ((++p->token)->kind != TOKEN_INDENT) tr_unexpected(p, "an indented block");
    tr_ast *suite = tr_new_ast(p, AST_SUITE, (++p->token)->at, NULL);
    tr_descend(p);
    while (p->token->kind != TOKEN_DEDENT) tr_adopt(p, suite, tr_parse_statement(p));
    p->depth--;
    p->token++;
    return suite;
}

/* if: ("if" | "elif") expression suite [if | "else" suite] */
static tr_ast *parse_if(tr_parser *p) {
    tr_ast *ast = tr_new_ast(p, AST_IF, p->token++->at, NULL);
    tr_adopt(p, ast, tr_parse_expression(p));
    tr_finish(p, ast);
    tr_adopt(p, ast, parse_suite(p));
    if (!tr_token_is(p->token, "elif")) {
        tr_adopt(p, ast, tr_accept(p, "else") ? parse_suite(p) : NULL);
        return ast;
    }
    if (++p->elifs > TR_MAX_BLOCK_DEPTH)
        tr_fail(p->cx, &p->token->at, "this chain of 'elif' is longer than the limit of %d",
                TR_MAX_BLOCK_DEPTH);
    tr_adopt(p, ast, parse_if(p));
    p->elifs--;
    return ast;
}

/* loop: ("while" expression | "for" targets "in" expressions) suite */
static tr_ast *parse_loop(tr_parser *p, tr_ast_kind kind) {
    tr_ast *ast = tr_new_ast(p, kind, p->token++->at, NULL);
    if (kind == AST_FOR) {
        tr_adopt(p, ast, tr_parse_targets(p));
        tr_expect(p, "in");
    }
    tr_adopt(p, ast, tr_parse_expressions(p));
    tr_finish(p, ast);
    tr_adopt(p, ast, parse_suite(p));
    if (tr_token_is(p->token, "else"))
        tr_fail(p->cx, &p->token->at, "'else' after a loop is not supported in a kernel");
    return ast;
}

tr_ast *tr_parse_statement(tr_parser *p) {
    if (tr_token_is(p->token, "if")) return parse_if(p);
    if (tr_token_is(p->token, "while")) return parse_loop(p, AST_WHILE);
    if (tr_token_is(p->token, "for")) return parse_loop(p, AST_FOR);
    return parse_line(p);
}

/* parameter: ["*" | "**"] name [":" expression] ["=" expression] */
static tr_ast *parse_parameter(tr_parser *p, const tr_ast *def, bool is_after_star) {
    int takes = tr_accept(p, "**")  ? TAKES_OTHER_KEYWORDS
                : tr_accept(p, "*") ? TAKES_OTHER_POSITIONS
                : is_after_star     ? TAKES_KEYWORD
                                    : TAKES_EITHER;
    if (tr_parameter_count(def) == TR_MAX_PARAMS)
        tr_fail(p->cx, &p->token->at, "there are more parameters than the limit of %d",
                TR_MAX_PARAMS);
    const tr_token *name = tr_expect_name(p);
    for (int i = 0; i < tr_parameter_count(def); i++)
        if (strcmp(tr_parameter(def, i)->text, name->text) == 0)
            tr_fail(p->cx, &name->at, "there are two parameters named '%s'", name->text);
    tr_ast *parameter = tr_new_ast(p, AST_PARAMETER, name->at, name->text);
    parameter->takes = takes;
    tr_adopt(p, parameter, tr_accept(p, ":") ? tr_parse_expression(p) : NULL);
    tr_adopt(p, parameter, tr_accept(p, "=") ? tr_parse_expression(p) : NULL);
    return tr_finish(p, parameter);
}

/* parameters: (parameter | "/" | "*"), ... */
static void parse_parameters(tr_parser *p, tr_ast *def) {
    for (bool is_after_star = false; !tr_token_is(p->token, ")");) {
        bool is_star = tr_token_is(p->token, "*");
        if (tr_accept(p, "/")) {
            for (int i = 0; i < tr_parameter_count(def); i++)
                def->children.items[2 + i]->takes = TAKES_POSITION;
        } else if (is_star && tr_token_is(p->token + 1, ",")) {
            p->token++;
        } else {
            tr_adopt(p, def, parse_parameter(p, def, is_after_star));
        }
        is_after_star |= is_star;
        if (!tr_accept(p, ",")) break;
    }
}

/* def: ("@" ... NEWLINE)* "def" name "(" parameters ")" ["->" expression] suite */
const tr_ast *tr_parse_def(tr_parser *p) {
    while (tr_token_is(p->token, "@"))
        while (p->token++->kind != TOKEN_NEWLINE) {
        }
    tr_expect(p, "def");
    const tr_token *name = tr_expect_name(p);
    tr_ast *def = tr_new_ast(p, AST_DEF, name->at, name->text);
    tr_adopt(p, def, NULL);
    tr_adopt(p, def, NULL);
    tr_expect(p, "(");
    parse_parameters(p, def);
    tr_expect(p, ")");
    if (tr_accept(p, "->")) def->children.items[1] = tr_parse_expression(p);
    def->children.items[0] = parse_suite(p);
    return def;
}
