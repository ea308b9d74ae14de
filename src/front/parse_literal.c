/* Numbers, strings and f-strings. */
#include "front/ast.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>

/* The host may have set a locale whose decimal point is not a full stop. */
static double read_float(tr_parser *p, const char *text) {
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!plain) tr_fail_with(p->cx, TR_MEMORY_ERROR, "out of memory while compiling a kernel");
    double value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return value;
}

static tr_wide read_integer(tr_parser *p, const tr_token *token, const char *digits, int base) {
    tr_wide value = 0;
    if (!*digits) tr_fail(p->cx, &token->at, "this number has no digits");
    for (; *digits; digits++) {
        int digit = isdigit((unsigned char)*digits) ? *digits - '0' : *digits - 'a' + 10;
        if (digit >= base) tr_fail(p->cx, &token->at, "'%c' is not a digit here", *digits);
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            tr_fail(p->cx, &token->at, "this integer is too large; write it as a float");
    }
    return value;
}

tr_ast *tr_parse_number(tr_parser *p) {
    const tr_token *token = p->token++;
    char *text = tr_alloc(p->cx, strlen(token->text) + 1), *out = text;
    for (const char *c = token->text; *c; c++)
        if (*c != '_') *out++ = (char)tolower((unsigned char)*c);
    bool is_imaginary = out[-1] == 'j';

    int base = text[1] == 'x' ? 16 : text[1] == 'o' ? 8 : text[1] == 'b' ? 2 : 10;
    tr_literal literal = {.kind = TR_INT_LITERAL};
    if (base == 10 && strpbrk(text, ".ej"))
        literal = (tr_literal){.real = read_float(p, text), .kind = TR_FLOAT_LITERAL};
    else
        literal.integer = read_integer(p, token, text + (base == 10 ? 0 : 2), base);
    tr_ast *ast = tr_new_ast(p, AST_NUMBER, token->at, is_imaginary ? "j" : NULL);
    ast->literal = tr_copy(p->cx, &literal, sizeof literal);
    return ast;
}

typedef struct {
    tr_parser *p;
    const tr_token *token;
    const char *next, *end; /* Within the token's text. */
    tr_text text;           /* Read since the last field. */
    tr_ast *parts;
} string_reader;

static void append_code_point(string_reader *r, unsigned long code) {
    if (code == 0 || code > 0x10FFFF)
        tr_fail(r->p->cx, &r->token->at, "a string in a kernel cannot hold this character");
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)(leads[more] | code >> 6 * more)};
    for (int i = 1; i <= more; i++) bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3F));
    tr_append(&r->text, bytes, (size_t)more + 1);
}

static void read_code_point(string_reader *r, const char *digits, size_t most, int base) {
    size_t found = strspn(digits, base == 8 ? "01234567" : "0123456789abcdefABCDEF");
    found = TR_MIN(found, most);
    append_code_point(r, strtoul(tr_copy_text(r->p->cx, digits, found), NULL, base));
    r->next = digits + found;
}

static void read_escape(string_reader *r) {
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    char c = r->next[1];
    const char *letter = strchr(letters, c);
    if (c == 'x' || c == 'u' || c == 'U') {
        read_code_point(r, r->next + 2, c == 'x' ? 2 : c == 'u' ? 4 : 8, 16);
    } else if (c >= '0' && c <= '7') {
        read_code_point(r, r->next + 1, 3, 8);
    } else if (letter || c == '\n') {
        if (letter) tr_append(&r->text, &meanings[letter - letters], 1);
        r->next += 2;
    } else {
        tr_append(&r->text, r->next++, 1);
    }
}

static void end_text(string_reader *r) {
    tr_adopt(r->p, r->parts, tr_new_ast(r->p, AST_STRING, r->token->at, tr_text_string(&r->text)));
    r->text = (tr_text){.cx = r->p->cx};
}

/* The end of a field's expression: its "}", or the ":", "!" or "=" that starts its options. */
static const char *end_of_expression(const string_reader *r, const char *c) {
    for (int depth = 0; c < r->end; c++) {
        if (c[1] == '=' && strchr("=!<>", *c))
            c++;
        else if ((*c == '\'' || *c == '"') && memchr(c + 1, *c, (size_t)(r->end - c - 1)))
            c = strchr(c + 1, *c);
        else if (depth == 0 && strchr("}:!=", *c))
            break;
        else
            depth += (strchr("([{", *c) != NULL) - (strchr(")]}", *c) != NULL);
    }
    return c;
}

/* field: "{" expressions ["="] ["!" letter] [":" format] "}" */
static void read_field(string_reader *r) {
    tr_ctx *cx = r->p->cx;
    const char *start = r->next + 1, *c = end_of_expression(r, start);
    tr_span part = r->token->at;
    part.offset += (int)(start - r->token->text);
    part.length = (int)(c - start);
    tr_parser inner = {cx, tr_tokenise_part(cx, part), r->p->depth + 1, 0};
    tr_ast *field = tr_new_ast(r->p, AST_FIELD, part, "");
    tr_adopt(r->p, field, tr_parse_expressions(&inner));
    if (inner.token->kind != TOKEN_NEWLINE) tr_unexpected(&inner, "'}'");

    if (*c == '=') {
        c += 1 + strspn(c + 1, " ");
        tr_append(&r->text, start, (size_t)(c - start));
    }
    if (*c == '!' && c + 2 < r->end) c += 2;
    if (*c == ':') {
        field->text = tr_copy_text(cx, c + 1, strcspn(c + 1, "{}"));
        c += 1 + strlen(field->text);
    }
    if (*c == '{') tr_fail(cx, &part, "a field's format cannot itself have fields");
    if (c >= r->end || *c != '}')
        tr_fail(cx, &part, "expected '}' after this field of an f-string");
    end_text(r);
    tr_adopt(r->p, r->parts, field);
    r->next = c + 1;
}

static void read_string(string_reader *r) {
    const char *text = r->token->text, *quote = strpbrk(text, "'\"");
    const char *prefix = tr_copy_text(r->p->cx, text, (size_t)(quote - text));
    bool raw = strpbrk(prefix, "rR"), formatted = strpbrk(prefix, "fF");
    int marks = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    r->end = text + strlen(text) - marks;
    for (r->next = quote + marks; r->next < r->end;) {
        bool brace = formatted && (*r->next == '{' || *r->next == '}');
        if (*r->next == '\\' && !raw) {
            read_escape(r);
        } else if (brace && r->next[0] == '{' && r->next[1] != '{') {
            read_field(r);
        } else {
            tr_append(&r->text, r->next, 1);
            r->next += 1 + (brace && r->next[1] == r->next[0]);
        }
    }
}

/* Strings side by side are one. */
tr_ast *tr_parse_strings(tr_parser *p) {
    string_reader r = {p, p->token, .text = {.cx = p->cx}};
    r.parts = tr_new_ast(p, AST_FSTRING, p->token->at, NULL);
    for (; p->token->kind == TOKEN_STRING; p->token++) {
        r.token = p->token;
        read_string(&r);
    }
    end_text(&r);
    tr_ast *whole = r.parts->children.count == 1 ? r.parts->children.items[0] : r.parts;
    whole->at = r.parts->at;
    return tr_finish(p, whole);
}
