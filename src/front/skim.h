/* What can be told from the tokens of Python code that the parser does not know. Where in doubt,
 * a name counts as set. */
#pragma once

#include "front/lexer.h"

typedef TR_LIST(const tr_token *) tr_token_list;

/* Steps over one token, or over a bracket and all inside it. The lexer has matched them. */
const tr_token *tr_skim_item(const tr_token *t);

/* Returns the token after a statement, its decorators and its blocks. */
const tr_token *tr_skim_statement(const tr_token *start);

/* The names that these statements may bind or delete, in their own scope. */
tr_token_list tr_skim_targets(tr_ctx *cx, const tr_token *start, const tr_token *end);

/* The names of which they, or the functions in them, may assign or delete an item or a member. */
tr_token_list tr_skim_changed(tr_ctx *cx, const tr_token *start, const tr_token *end);

/* The names declared `global`, which a function may set at any time. */
tr_token_list tr_skim_declared_globals(tr_ctx *cx, const tr_token *tokens);

/* ---- reflection.c ---- */

/* The first name by which the file at `path` may set globals that it does not name, or NULL. */
const tr_token *tr_skim_reflection(const tr_token *tokens, const char *path);

/* As tr_skim_changed, and also the names that are given to `setattr` and the like. */
tr_token_list tr_skim_opened(tr_ctx *cx, const tr_token *start, const tr_token *end);
