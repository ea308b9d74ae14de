/* Python's tokens. */
#pragma once

#include "base/context.h"

typedef enum {
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, /* The text has its prefix and quotes. */
    TOKEN_SYMBOL, /* An operator, a bracket or a keyword. */
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_END,
} tr_token_kind;

typedef struct {
    tr_token_kind kind;
    const char *text;
    tr_span at;
} tr_token;

/* The first line's indentation counts as none, so that a method can be read out of its class. */
const tr_token *tr_tokenise(tr_ctx *cx, const tr_source *source);

/* Reads a stretch of a text as if it were in brackets, for the fields of an f-string. */
const tr_token *tr_tokenise_part(tr_ctx *cx, tr_span part);

static inline bool tr_token_is(const tr_token *token, const char *symbol) {
    return token->kind == TOKEN_SYMBOL && strcmp(token->text, symbol) == 0;
}

/* As `+=` and `>>=` are, but not `>=` or `:=`. */
static inline bool tr_is_augmenting(const tr_token *token) {
    size_t length = strlen(token->text);
    return token->kind == TOKEN_SYMBOL && length > 1 && token->text[length - 1] == '=' &&
           (length == 3 || !strchr("=!<>:", token->text[0]));
}
