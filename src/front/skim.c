#include "front/skim.h"

static bool is_one_of(const tr_token *t, const char *characters) {
    return t->kind == TOKEN_SYMBOL && !t->text[1] && strchr(characters, t->text[0]);
}

const tr_token *tr_skim_item(const tr_token *t) {
    int depth = 0;
    do depth += is_one_of(t, "([{") - is_one_of(t, ")]}");
    while (++t, depth > 0);
    return t;
}

const tr_token *tr_skim_statement(const tr_token *t) {
    for (int depth = 0; t->kind != TOKEN_END;) {
        bool decorates = depth == 0 && tr_token_is(t, "@");
        while (t->kind < TOKEN_NEWLINE) t++;
        for (; t->kind >= TOKEN_NEWLINE && t->kind != TOKEN_END; t++)
            depth += (t->kind == TOKEN_INDENT) - (t->kind == TOKEN_DEDENT);
        if (depth <= 0 && !decorates) break;
    }
    return t;
}

/* The end of a simple statement, of the head of a compound one, or of an annotated name. */
static bool ends_clause(const tr_token *t) {
    return t->kind >= TOKEN_NEWLINE || is_one_of(t, ";:");
}

typedef struct {
    tr_token_list bound, changed;
} targets;

/* Of a pattern such as `a, (b, *c), d[i], e.f`, a to c are bound, and d and e are changed. */
static void add_pattern(tr_ctx *cx, targets *out, const tr_token *t, const tr_token *end) {
    while (t < end) {
        bool is_name = t->kind == TOKEN_NAME, is_dot = is_one_of(t, ".");
        tr_token_list *list = is_one_of(t + 1, ".[") ? &out->changed : &out->bound;
        if (is_name && !is_one_of(t + 1, "(")) TR_PUSH(cx, *list, t);
        t += is_dot && t[1].kind == TOKEN_NAME ? 2 : 1;
        while ((is_name || is_dot) && is_one_of(t, "([")) t = tr_skim_item(t);
    }
}

static const tr_token *end_of_pattern(const tr_token *t, const tr_token *word) {
    if (tr_token_is(word, "as")) return t->kind < TOKEN_NEWLINE ? tr_skim_item(t) : t;
    while (!ends_clause(t) && !tr_token_is(t, "in")) t = tr_skim_item(t);
    return t;
}

/* What follows `import`: in `a.b`, it is `a` that is bound. */
static void add_names(tr_ctx *cx, tr_token_list *out, const tr_token *t) {
    for (; !ends_clause(t); t++)
        if (t->kind == TOKEN_NAME && !is_one_of(t - 1, ".")) TR_PUSH(cx, *out, t);
}

/* What follows `case`. Only a pattern ends in a colon; otherwise `case` is a variable. */
static void add_captures(tr_ctx *cx, tr_token_list *out, const tr_token *t) {
    const tr_token *end = t;
    while (!ends_clause(end) && !tr_token_is(end, "if")) end = tr_skim_item(end);
    if (!is_one_of(end, ":") && !tr_token_is(end, "if")) return;
    for (; t < end; t++)
        if (t->kind == TOKEN_NAME && !is_one_of(t - 1, ".") && !is_one_of(t + 1, ".("))
            TR_PUSH(cx, *out, t);
}

/* Returns the start of the next clause. */
static const tr_token *skim_clause(tr_ctx *cx, targets *out, const tr_token *start) {
    const tr_token *t = start, *pattern = start;
    if (t->kind == TOKEN_NAME && strcmp(t->text, "case") == 0) add_captures(cx, &out->bound, t + 1);
    if (t->kind == TOKEN_NAME && is_one_of(t + 1, ":")) {
        TR_PUSH(cx, out->bound, t);
        while (t->kind < TOKEN_NEWLINE && !is_one_of(t, "=;")) t = tr_skim_item(t);
        pattern = t + 1;
    }
    for (; !ends_clause(t); t = tr_skim_item(t)) {
        if (tr_token_is(t, "import")) add_names(cx, &out->bound, t + 1);
        bool leads = t == start && (tr_token_is(t, "for") || tr_token_is(t, "del"));
        if (leads || tr_token_is(t, "as")) add_pattern(cx, out, t + 1, end_of_pattern(t + 1, t));
        if (!tr_token_is(t, "=") && !tr_is_augmenting(t)) continue;
        add_pattern(cx, out, pattern, t);
        pattern = t + 1;
    }
    return t->kind == TOKEN_END ? t : t + 1;
}

tr_token_list tr_skim_targets(tr_ctx *cx, const tr_token *start, const tr_token *end) {
    targets out = {0};
    for (const tr_token *t = start; t < end;) {
        t += tr_token_is(t, "async");
        if (tr_token_is(t, "def") || tr_token_is(t, "class")) {
            if (t[1].kind == TOKEN_NAME) TR_PUSH(cx, out.bound, t + 1);
            t = tr_skim_statement(t);
            continue;
        }
        const tr_token *next = skim_clause(cx, &out, t);
        for (; t < next; t++)
            if (t->kind == TOKEN_NAME && tr_token_is(t + 1, ":=")) TR_PUSH(cx, out.bound, t);
    }
    return out.bound;
}

tr_token_list tr_skim_changed(tr_ctx *cx, const tr_token *start, const tr_token *end) {
    targets out = {0};
    for (const tr_token *t = start; t < end;) t = skim_clause(cx, &out, t);
    return out.changed;
}

tr_token_list tr_skim_declared_globals(tr_ctx *cx, const tr_token *t) {
    tr_token_list out = {0};
    for (bool declaring = false; t->kind != TOKEN_END; t++) {
        if (declaring && t->kind == TOKEN_NAME) TR_PUSH(cx, out, t);
        if (t->kind != TOKEN_NAME && !is_one_of(t, ",")) declaring = tr_token_is(t, "global");
    }
    return out;
}
