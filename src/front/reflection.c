/* Finds code that can set a file's globals without naming them, as `globals().update(...)` does.
 * What it gets hold of can be kept and used at any time, so its place in the file is no help. */
#include "front/skim.h"

static bool is_any(const tr_token *t, const char *const *words) {
    if (t->kind != TOKEN_NAME && t->kind != TOKEN_SYMBOL) return false;
    while (*words && strcmp(t->text, *words) != 0) words++;
    return *words != NULL;
}

#define IS_ANY(t, ...) is_any(t, (const char *const[]){__VA_ARGS__, NULL})

/* `name in globals()` and `globals()[name](...)` keep no hold on the globals. `t` is at the name
 * of the table, and `after` is past its brackets. */
static bool only_looks(const tr_token *first, const tr_token *t, const tr_token *after) {
    if (t > first && tr_token_is(t - 1, "in")) return !IS_ANY(after, ".", "[");
    return tr_token_is(after, "[") && tr_token_is(tr_skim_item(after), "(");
}

static bool is_own_module(const char *name, size_t length, const char *path) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    if (length == strlen("__main__") && strncmp(name, "__main__", length) == 0) return true;
    return strncmp(file, name, length) == 0 && strcmp(file + length, ".py") == 0;
}

/* Whether the argument of `import_module` is the name of another file, in quotes. */
static bool names_another_module(const tr_token *open, const char *path) {
    if (!tr_token_is(open, "(") || open[1].kind != TOKEN_STRING || !tr_token_is(open + 2, ")"))
        return false;
    const char *text = open[1].text;
    return strchr("'\"", text[0]) && !is_own_module(text + 1, strlen(text) - 2, path);
}

/* `t` is at the word `import`. */
static const tr_token *reflecting_import(const tr_token *first, const tr_token *t,
                                         const char *path) {
    bool has_package = t > first && t[-1].kind == TOKEN_NAME;
    if (has_package && !IS_ANY(t - 1, "sys")) return NULL;
    for (t++; t->kind < TOKEN_NEWLINE && !tr_token_is(t, ";"); t++) {
        if (t->kind != TOKEN_NAME || IS_ANY(t - 1, ".", "as")) continue;
        if (IS_ANY(t, "builtins", "modules") || is_own_module(t->text, strlen(t->text), path))
            return t;
    }
    return NULL;
}

static bool reflects(const tr_token *first, const tr_token *t, const char *path) {
    if (IS_ANY(t, "__globals__", "__builtins__", "__defaults__", "__code__", "f_globals",
               "f_locals", "getmodule"))
        return true;
    if (IS_ANY(t, "import_module", "__import__")) return !names_another_module(t + 1, path);
    if (t > first && tr_token_is(t - 1, "."))
        return IS_ANY(t, "modules") && !tr_token_is(t + 1, "(") &&
               !only_looks(first, t - 2 < first ? t : t - 2, t + 1);
    bool has_no_arguments = tr_token_is(t + 1, "(") && tr_token_is(t + 2, ")");
    if (has_no_arguments && IS_ANY(t, "globals", "locals", "vars"))
        return !only_looks(first, t, t + 3);
    return IS_ANY(t, "globals", "exec", "eval") && !tr_token_is(t + 1, "=");
}

const tr_token *tr_skim_reflection(const tr_token *first, const char *path) {
    for (const tr_token *t = first; t->kind != TOKEN_END; t++) {
        const tr_token *imported =
            tr_token_is(t, "import") ? reflecting_import(first, t, path) : NULL;
        if (imported) return imported;
        if (t->kind == TOKEN_NAME && reflects(first, t, path)) return t;
    }
    return NULL;
}

tr_token_list tr_skim_opened(tr_ctx *cx, const tr_token *first, const tr_token *end) {
    tr_token_list opened = tr_skim_changed(cx, first, end);
    for (const tr_token *t = first; t < end; t++) {
        if (IS_ANY(t, "setattr", "vars") && tr_token_is(t + 1, "(") && t[2].kind == TOKEN_NAME)
            TR_PUSH(cx, opened, t + 2);
        if (t->kind == TOKEN_NAME && tr_token_is(t + 1, ".") && IS_ANY(t + 2, "__dict__"))
            TR_PUSH(cx, opened, t);
    }
    return opened;
}
