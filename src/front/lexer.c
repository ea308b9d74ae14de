#include "front/lexer.h"

#include "base/limits.h"

#include <ctype.h>

enum { TAB_STOP = 8 };

static const char *const keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

/* A longer symbol comes before each of its prefixes. */
static const char *const symbols[] = {
    "(",  ")",  "[",  "]",  ",",  "**=", "//=", ">>=", "<<=", "...", "**", "//",
    ">>", "<<", "<=", ">=", "==", "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=",
    "&=", "|=", "^=", "@=", ":=", "+",   "-",   "*",   "/",   "%",   "&",  "|",
    "^",  "~",  "<",  ">",  "{",  "}",   ":",   ";",   ".",   "=",   "@",  "!"};

typedef struct {
    tr_ctx *cx;
    const tr_source *source;
    const char *next, *end;
    int line;
    TR_LIST(tr_token) tokens;
    TR_LIST(int) indents;
    TR_LIST(tr_span) brackets;
    bool within_line;
} lexer;

static tr_span span_of(const lexer *l, size_t length) {
    return (tr_span){l->source, l->line, (int)(l->next - l->source->text), (int)length, NULL};
}

static _Noreturn void fail_here(lexer *l, const char *message) {
    tr_span at = span_of(l, 1);
    tr_fail(l->cx, &at, "%s", message);
}

static void push_token(lexer *l, tr_token_kind kind, const char *text, size_t length) {
    if (!text) text = tr_copy_text(l->cx, l->next, length);
    TR_PUSH(l->cx, l->tokens, (tr_token){kind, text, span_of(l, length)});
    for (size_t i = 0; i < length; i++) l->line += *l->next++ == '\n';
}

static bool is_name_byte(char c) {
    return (unsigned char)c >= 0x80 || isalnum((unsigned char)c) || c == '_';
}

static void read_string(lexer *l, const char *quote) {
    size_t marks = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *c = quote + marks;
    for (; strncmp(c, quote, marks) != 0; c += *c == '\\' && c[1] ? 2 : 1)
        if (c >= l->end || (*c == '\n' && marks == 1)) fail_here(l, "this string has no end");
    push_token(l, TOKEN_STRING, NULL, (size_t)(c - l->next) + marks);
}

/* Python takes some letters for others. These are the ones that keyboards and editors mix up. */
static char *normal_name(const lexer *l, size_t length) {
    static const char *const same[][2] = {{"\u00b5", "\u03bc"}, {"\u03d5", "\u03c6"},
                                          {"\u03f5", "\u03b5"}, {"\u03d1", "\u03b8"},
                                          {"\u03f1", "\u03c1"}, {"\u03f0", "\u03ba"}};
    char *name = tr_copy_text(l->cx, l->next, length);
    for (char *c = name; *c; c++)
        for (int i = 0; (unsigned char)*c >= 0x80 && i < TR_COUNT(same); i++)
            if (strncmp(c, same[i][0], 2) == 0) memcpy(c, same[i][1], 2);
    return name;
}

static void read_name(lexer *l) {
    size_t length = 0;
    while (is_name_byte(l->next[length])) length++;
    bool quoted = l->next[length] == '"' || l->next[length] == '\'';
    if (quoted && length <= 2 && strspn(l->next, "rbfuRBFU") == length) {
        read_string(l, l->next + length);
        return;
    }
    push_token(l, TOKEN_NAME, normal_name(l, length), length);
    tr_token *token = &l->tokens.items[l->tokens.count - 1];
    for (int i = 0; i < TR_COUNT(keywords); i++)
        if (strcmp(token->text, keywords[i]) == 0) token->kind = TOKEN_SYMBOL;
}

static void read_number(lexer *l) {
    const char *c = l->next, *digits = "0123456789_";
    if (c[0] == '0' && c[1] && strchr("xXoObB", c[1])) {
        c += 2 + strspn(c + 2, "0123456789abcdefABCDEF_");
    } else {
        c += strspn(c, digits);
        if (*c == '.') c += 1 + strspn(c + 1, digits);
        bool has_exponent = *c == 'e' || *c == 'E';
        int sign = has_exponent && (c[1] == '+' || c[1] == '-');
        if (has_exponent && isdigit((unsigned char)c[1 + sign]))
            c += 1 + sign + strspn(c + 1 + sign, digits);
        c += *c == 'j' || *c == 'J';
    }
    push_token(l, TOKEN_NUMBER, NULL, (size_t)(c - l->next));
}

static void track_bracket(lexer *l) {
    static const char pairs[] = "()[]{}";
    const char *bracket = strchr(pairs, *l->next);
    if (!bracket) return;
    if ((bracket - pairs) % 2 == 0) {
        TR_PUSH(l->cx, l->brackets, span_of(l, 1));
        return;
    }
    int last = --l->brackets.count;
    if (last < 0 || l->source->text[l->brackets.items[last].offset] != bracket[-1])
        fail_here(l, "this bracket does not match an opening one");
}

static void read_symbol(lexer *l) {
    for (int i = 0; i < TR_COUNT(symbols); i++) {
        size_t length = strlen(symbols[i]);
        if (strncmp(l->next, symbols[i], length) != 0 || l->next + length > l->end) continue;
        track_bracket(l);
        push_token(l, TOKEN_SYMBOL, symbols[i], length);
        return;
    }
    fail_here(l, "this character has no meaning in Python");
}

static int innermost_indent(const lexer *l) { return l->indents.items[l->indents.count - 1]; }

static void read_indentation(lexer *l) {
    int width = 0;
    for (; *l->next == ' ' || *l->next == '\t' || *l->next == '\f'; l->next++)
        width = *l->next == ' '    ? width + 1
                : *l->next == '\t' ? (width / TAB_STOP + 1) * TAB_STOP
                                   : 0;
    if (l->next == l->end || *l->next == '\n' || *l->next == '#') return;
    l->within_line = true;
    if (!l->indents.count || width > innermost_indent(l)) {
        if (l->indents.count) push_token(l, TOKEN_INDENT, "an indent", 0);
        TR_PUSH(l->cx, l->indents, width);
    }
    for (; l->indents.count > 1 && width < innermost_indent(l); l->indents.count--)
        push_token(l, TOKEN_DEDENT, "the end of the block", 0);
    if (width != innermost_indent(l)) fail_here(l, "this indentation matches no outer block");
}

static void end_line(lexer *l) {
    if (!l->within_line || l->brackets.count) return;
    push_token(l, TOKEN_NEWLINE, "the end of the line", 0);
    l->within_line = false;
}

static void read_token(lexer *l) {
    char c = *l->next;
    if (c == ' ' || c == '\t' || c == '\f') {
        l->next++;
    } else if (c == '#') {
        l->next += strcspn(l->next, "\n");
    } else if (c == '\n' || (c == '\\' && l->next[1] == '\n')) {
        if (c == '\n') end_line(l);
        l->next += c == '\n' ? 1 : 2;
        l->line++;
    } else if (isdigit((unsigned char)c) || (c == '.' && isdigit((unsigned char)l->next[1]))) {
        read_number(l);
    } else if (is_name_byte(c)) {
        read_name(l);
    } else if (c == '"' || c == '\'') {
        read_string(l, l->next);
    } else {
        read_symbol(l);
    }
}

static const tr_token *read_all(lexer *l) {
    while (l->next < l->end) {
        if (!l->within_line) read_indentation(l);
        if (l->next < l->end) read_token(l);
    }
    if (l->brackets.count)
        tr_fail(l->cx, &l->brackets.items[l->brackets.count - 1], "this bracket is never closed");
    end_line(l);
    for (; l->indents.count > 1; l->indents.count--)
        push_token(l, TOKEN_DEDENT, "the end of the block", 0);
    push_token(l, TOKEN_END, "the end of the text", 0);
    return l->tokens.items;
}

const tr_token *tr_tokenise(tr_ctx *cx, const tr_source *source) {
    const char *text = source->text;
    return read_all(&(lexer){cx, source, text, text + strlen(text), .line = source->first_line});
}

const tr_token *tr_tokenise_part(tr_ctx *cx, tr_span part) {
    const char *text = part.source->text + part.offset;
    return read_all(
        &(lexer){cx, part.source, text, text + part.length, part.line, .within_line = true});
}
