/* A recursive descent through expressions, and the parser's own small tools. */
#include "front/ast.h"

#include "base/limits.h"

bool tr_accept(tr_parser *p, const char *symbol) {
    if (!tr_token_is(p->token, symbol)) return false;
    p->token++;
    return true;
}

void tr_unexpected(tr_parser *p, const char *wanted) {
    const char *quote = p->token->kind < TOKEN_NEWLINE ? "'" : "";
    tr_fail(p->cx, &p->token->at, "expected %s, but found %s%.40s%s", wanted, quote, p->token->text,
            quote);
}

void tr_expect(tr_parser *p, const char *symbol) {
    if (!tr_accept(p, symbol)) tr_unexpected(p, tr_format(p->cx, "'%s'", symbol));
}

const tr_token *tr_expect_name(tr_parser *p) {
    if (p->token->kind != TOKEN_NAME) tr_unexpected(p, "a name");
    return p->token++;
}

void tr_descend(tr_parser *p) {
    if (++p->depth > TR_MAX_NESTING)
        tr_fail(p->cx, &p->token->at, "this is nested more deeply than the limit of %d levels",
                TR_MAX_NESTING);
}

tr_ast *tr_new_ast(tr_parser *p, tr_ast_kind kind, tr_span start, const char *text) {
    return tr_copy(p->cx, &(tr_ast){kind, start, .text = text}, sizeof(tr_ast));
}

void tr_adopt(tr_parser *p, tr_ast *parent, tr_ast *child) {
    TR_PUSH(p->cx, parent->children, child);
}

tr_ast *tr_finish(const tr_parser *p, tr_ast *ast) {
    const tr_span *last = &p->token[-1].at;
    ast->at.length = last->offset + last->length - ast->at.offset;
    return ast;
}

/* Starts a node whose first child has been read. */
static tr_ast *around(tr_parser *p, tr_ast_kind kind, tr_ast *first, const char *text) {
    tr_ast *ast = tr_new_ast(p, kind, first->at, text);
    tr_adopt(p, ast, first);
    return ast;
}

/* Reads the last child of a node, one level down. */
static tr_ast *ending_with(tr_parser *p, tr_ast *ast, tr_ast *(*parse)(tr_parser *)) {
    tr_descend(p);
    tr_adopt(p, ast, parse(p));
    p->depth--;
    return tr_finish(p, ast);
}

static tr_ast *prefixed(tr_parser *p, tr_ast_kind kind, tr_ast *(*parse)(tr_parser *)) {
    const tr_token *prefix = p->token++;
    return ending_with(p, tr_new_ast(p, kind, prefix->at, prefix->text), parse);
}

static bool next_is_one_of(const tr_parser *p, const char *const *symbols) {
    while (*symbols && !tr_token_is(p->token, *symbols)) symbols++;
    return *symbols != NULL;
}

static bool ends_list(const tr_parser *p) {
    static const char *const enders[] = {")", "]", "=", ":", ";", "in", NULL};
    return p->token->kind >= TOKEN_NEWLINE || next_is_one_of(p, enders);
}

static tr_ast *parse_key(tr_parser *p);

/* list: item ("," item)* [","] */
static tr_ast *rest_of_list(tr_parser *p, tr_ast *first, tr_ast *(*item)(tr_parser *)) {
    if (!tr_token_is(p->token, ",")) return first;
    tr_ast *tuple = around(p, AST_TUPLE, first, "(");
    while (tr_accept(p, ",") &&
           (!ends_list(p) || (item == parse_key && tr_token_is(p->token, ":"))))
        tr_adopt(p, tuple, item(p));
    return tr_finish(p, tuple);
}

/* item: "*" expression | expression */
static tr_ast *parse_item(tr_parser *p) {
    if (tr_token_is(p->token, "*")) return prefixed(p, AST_STARRED, tr_parse_expression);
    return tr_parse_expression(p);
}

static tr_ast *parse_or(tr_parser *p);

/* comprehension: item ("for" targets "in" or ("if" or)*)+ */
static tr_ast *rest_of_comprehension(tr_parser *p, tr_ast *item) {
    if (!tr_token_is(p->token, "for")) return item;
    tr_ast *comprehension = around(p, AST_COMPREHENSION, item, NULL);
    while (tr_accept(p, "for")) {
        tr_ast *clause = around(p, AST_CLAUSE, tr_parse_targets(p), NULL);
        tr_expect(p, "in");
        do tr_adopt(p, clause, parse_or(p));
        while (tr_accept(p, "if"));
        tr_adopt(p, comprehension, clause);
    }
    return tr_finish(p, comprehension);
}

/* brackets: "(" [list | comprehension] ")" | "[" [list | comprehension] "]" */
static tr_ast *parse_brackets(tr_parser *p) {
    const tr_token *open = p->token++;
    bool square = tr_token_is(open, "[");
    tr_ast *ast = tr_new_ast(p, AST_TUPLE, open->at, open->text);
    tr_descend(p);
    if (!ends_list(p)) {
        tr_ast *first = parse_item(p);
        tr_ast *whole = rest_of_list(p, rest_of_comprehension(p, first), parse_item);
        if (whole == first && square)
            tr_adopt(p, ast, first);
        else if (whole != first && whole->kind == AST_TUPLE)
            ast->children = whole->children;
        else
            ast = whole;
    }
    p->depth--;
    tr_expect(p, square ? "]" : ")");
    ast->at = open->at;
    return tr_finish(p, ast);
}

/* pair: expression ":" expression */
static tr_ast *parse_pair(tr_parser *p) {
    tr_ast *pair = around(p, AST_TUPLE, tr_parse_expression(p), "(");
    if (!tr_accept(p, ":")) tr_fail(p->cx, &pair->at, "a set cannot be made in a kernel");
    return ending_with(p, pair, tr_parse_expression);
}

/* pairs: [pair ("," pair)* [","] | comprehension] */
static tr_ast *parse_pairs(tr_parser *p) {
    tr_ast *pairs = tr_new_ast(p, AST_TUPLE, p->token->at, "(");
    while (!tr_token_is(p->token, "}")) {
        tr_ast *pair = parse_pair(p);
        if (!pairs->children.count && tr_token_is(p->token, "for"))
            return rest_of_comprehension(p, pair);
        tr_adopt(p, pairs, pair);
        if (!tr_accept(p, ",")) break;
    }
    return pairs;
}

static tr_ast *parse_atom(tr_parser *p) {
    static const tr_literal booleans[] = {{0, 0, TR_BOOL_LITERAL}, {1, 0, TR_BOOL_LITERAL}};
    static const char *const unsupported[] = {"lambda", "yield", "await", "...", NULL};
    const tr_token *token = p->token;
    if (token->kind == TOKEN_NUMBER) return tr_parse_number(p);
    if (token->kind == TOKEN_STRING) return tr_parse_strings(p);
    if (token->kind == TOKEN_NAME) return tr_new_ast(p, AST_NAME, token->at, p->token++->text);
    if (tr_token_is(token, "(") || tr_token_is(token, "[")) return parse_brackets(p);
    if (tr_accept(p, "None")) return tr_new_ast(p, AST_NONE, token->at, NULL);
    if (tr_accept(p, "True") || tr_accept(p, "False")) {
        tr_ast *ast = tr_new_ast(p, AST_NUMBER, token->at, NULL);
        ast->literal = &booleans[tr_token_is(token, "True")];
        return ast;
    }
    if (tr_token_is(token, "{")) {
        tr_ast *dict = prefixed(p, AST_DICT, parse_pairs);
        tr_expect(p, "}");
        return tr_finish(p, dict);
    }
    if (next_is_one_of(p, unsupported))
        tr_fail(p->cx, &token->at, "'%s' is not supported in a kernel", token->text);
    tr_unexpected(p, "an expression");
}

/* argument: name "=" expression | "**" expression | item | comprehension */
static tr_ast *parse_argument(tr_parser *p) {
    if (tr_token_is(p->token, "**")) return prefixed(p, AST_STARRED, tr_parse_expression);
    if (p->token->kind != TOKEN_NAME || !tr_token_is(p->token + 1, "="))
        return rest_of_comprehension(p, parse_item(p));
    tr_ast *keyword = tr_new_ast(p, AST_KEYWORD, p->token->at, p->token->text);
    p->token += 2;
    return ending_with(p, keyword, tr_parse_expression);
}

/* key: item | [expression] ":" [expression] [":" [expression]] */
static tr_ast *parse_key(tr_parser *p) {
    tr_ast *slice = tr_new_ast(p, AST_SLICE, p->token->at, NULL);
    tr_ast *start = tr_token_is(p->token, ":") ? NULL : parse_item(p);
    if (!tr_token_is(p->token, ":")) return start;
    tr_adopt(p, slice, start);
    for (int i = 0; i < 2; i++) {
        bool given = tr_accept(p, ":") && !ends_list(p) && !tr_token_is(p->token, ",");
        tr_adopt(p, slice, given ? tr_parse_expression(p) : NULL);
    }
    return tr_finish(p, slice);
}

static tr_ast *parse_keys(tr_parser *p) { return rest_of_list(p, parse_key(p), parse_key); }

/* primary: atom ("." name | "(" arguments ")" | "[" keys "]")* */
static tr_ast *parse_primary(tr_parser *p) {
    for (tr_ast *ast = parse_atom(p);; tr_finish(p, ast)) {
        if (tr_accept(p, ".")) {
            ast = around(p, AST_ATTRIBUTE, ast, tr_expect_name(p)->text);
        } else if (tr_accept(p, "[")) {
            ast = ending_with(p, around(p, AST_SUBSCRIPT, ast, NULL), parse_keys);
            tr_expect(p, "]");
        } else if (tr_accept(p, "(")) {
            ast = around(p, AST_CALL, ast, NULL);
            while (!tr_token_is(p->token, ")")) {
                ending_with(p, ast, parse_argument);
                if (!tr_accept(p, ",")) break;
            }
            tr_expect(p, ")");
        } else {
            return ast;
        }
    }
}

/* factor: ("+" | "-" | "~") factor | primary ["**" factor] */
static tr_ast *parse_factor(tr_parser *p) {
    static const char *const signs[] = {"+", "-", "~", NULL};
    if (next_is_one_of(p, signs)) return prefixed(p, AST_OPERATOR, parse_factor);
    tr_ast *base = parse_primary(p);
    if (!tr_accept(p, "**")) return base;
    return ending_with(p, around(p, AST_OPERATOR, base, "**"), parse_factor);
}

/* From the loosest binding to the tightest. All group to the left. */
static const char *const levels[][6] = {{"|"},        {"^"},      {"&"},
                                        {"<<", ">>"}, {"+", "-"}, {"*", "/", "//", "%", "@"}};

static tr_ast *parse_level(tr_parser *p, int level) {
    if (level == TR_COUNT(levels)) return parse_factor(p);
    tr_ast *left = parse_level(p, level + 1);
    while (next_is_one_of(p, levels[level])) {
        left = around(p, AST_OPERATOR, left, p->token++->text);
        tr_adopt(p, left, parse_level(p, level + 1));
        tr_finish(p, left);
    }
    return left;
}

static const char *accept_comparison(tr_parser *p) {
    static const char *const plain[] = {"==", "!=", "<", "<=", ">", ">=", "in", NULL};
    if (next_is_one_of(p, plain)) return p->token++->text;
    if (tr_accept(p, "is")) return tr_accept(p, "not") ? "is not" : "is";
    if (!tr_accept(p, "not")) return NULL;
    tr_expect(p, "in");
    return "not in";
}

/* not: "not" not | operand (comparison operand)* */
static tr_ast *parse_not(tr_parser *p) {
    if (tr_token_is(p->token, "not")) return prefixed(p, AST_NOT, parse_not);
    tr_ast *first = parse_level(p, 0), *chain = NULL;
    for (const char *symbol; (symbol = accept_comparison(p));) {
        if (!chain) chain = around(p, AST_COMPARE, first, NULL);
        tr_adopt(p, chain, around(p, AST_OPERATOR, parse_level(p, 0), symbol));
    }
    return chain ? tr_finish(p, chain) : first;
}

static tr_ast *parse_logical(tr_parser *p, const char *word, tr_ast *(*operand)(tr_parser *)) {
    tr_ast *left = operand(p);
    while (tr_accept(p, word)) {
        left = around(p, AST_LOGICAL, left, word);
        tr_adopt(p, left, operand(p));
        tr_finish(p, left);
    }
    return left;
}

static tr_ast *parse_and(tr_parser *p) { return parse_logical(p, "and", parse_not); }
static tr_ast *parse_or(tr_parser *p) { return parse_logical(p, "or", parse_and); }

/* expression: name ":=" expression | or ["if" or "else" expression] */
tr_ast *tr_parse_expression(tr_parser *p) {
    tr_ast *first = parse_or(p);
    if (first->kind == AST_NAME && tr_accept(p, ":="))
        return ending_with(p, around(p, AST_WALRUS, first, NULL), tr_parse_expression);
    if (!tr_accept(p, "if")) return first;
    tr_ast *choice = tr_new_ast(p, AST_CONDITIONAL, first->at, NULL);
    tr_adopt(p, choice, parse_or(p));
    tr_adopt(p, choice, first);
    tr_expect(p, "else");
    return ending_with(p, choice, tr_parse_expression);
}

tr_ast *tr_parse_expressions(tr_parser *p) { return rest_of_list(p, parse_item(p), parse_item); }

/* Stops before the "in" of a `for`. */
tr_ast *tr_parse_targets(tr_parser *p) { return rest_of_list(p, parse_primary(p), parse_primary); }
