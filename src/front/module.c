/* A host for the text of a Python file, for the C API and the command. It reads imports of treadle
 * and math, assignments that the evaluator can compute, and functions. It runs nothing else; a name
 * that the rest of the file might set is an error if a kernel uses it, as is one whose list it might
 * change (mutation.c). settings.c reads ti.init. */
#include "front/builtin.h"
#include "front/mutation.h"
#include "front/settings.h"

#include "base/limits.h"

/* The limit on steps is for the whole file, but a costly statement must not hide the kernels and
 * the simple constants after it. */
enum { STEPS_ALWAYS_ALLOWED = 1000 };

typedef struct {
    tr_file_host file;
    tr_names globals;
    tr_mutations mutations;
    const tr_token *star; /* Of the last `import *`. */
    const char *by_star;  /* The problem with a name that it may have set. */
    bool changes_math;
    const char *init_alias; /* From `from treadle import init`. */
} module;

/* The state of reading one top-level statement. */
typedef struct {
    module *m;
    tr_evaluator ev;
    tr_parser parser;
    const tr_token *start, *end;
    const tr_ast *def;
    tr_value_kind kind; /* Of the function being read. */
    bool is_real;
    struct function *ruled; /* The func that it is the rule for, or NULL. */
} reader;

/* What a function's handle points to. */
typedef struct function {
    const module *m;
    const tr_ast *def;
    const char *problem;     /* Why it could not be parsed. */
    struct function *at_def; /* The handle for its annotations and defaults. */
    const tr_token *before;  /* In that one: the statement from which on nothing counts. */
    bool is_real;
    struct function *rule;
} function;

/* ---- The host ---- */

static bool keeps_its_meaning(const module *m, const tr_value *v) {
    return v->kind == VALUE_BUILTIN && !(m->changes_math && strcmp(v->text, "math") == 0);
}

/* The compiler's own names are taken to keep their meaning, but math has another `pow`. */
static bool may_come_from_star(const module *m, const char *name, const tr_global *g) {
    if (!m->star) return false;
    if (g) return g->statement < m->star && !keeps_its_meaning(m, &g->value);
    return strcmp(name, "pow") == 0 || !tr_find_code(name, &(tr_builtin){0});
}

static tr_answer look_up(tr_host *host, void *handle, const char *name, tr_value *out) {
    const function *f = handle;
    const module *m = f->m;
    const tr_global *g = tr_find_name(&m->globals, name);
    while (g && g->earlier && f->before && g->statement >= f->before) g = g->earlier;
    if (may_come_from_star(m, name, g)) {
        host->problem = m->by_star;
        return TR_FAILED;
    }
    if (!g) return TR_ABSENT;
    *out = g->value;
    host->problem = g->problem;
    return g->problem ? TR_FAILED : TR_FOUND;
}

static tr_answer source(tr_host *host, void *handle, tr_function_text *out) {
    const function *f = handle;
    out->def = f->def;
    out->at_def = f->at_def;
    out->is_real = f->is_real;
    out->rule = f->rule;
    host->problem = f->problem;
    return f->def ? TR_FOUND : TR_FAILED;
}

static void suggest(tr_host *host, void *handle, const tr_value *object, tr_speller *speller) {
    tr_consider_names(speller, &((function *)handle)->m->globals);
}

/* ---- Globals ---- */

static void define(reader *r, const char *name, tr_value value, const char *problem) {
    tr_global *g = TR_NEW(r->ev.cx, tr_global, 1);
    *g = (tr_global){value, problem, r->start, tr_find_name(&r->m->globals, name), name};
    tr_set_name(r->ev.cx, &r->m->globals, name, g);
    tr_follow_global(r->ev.cx, &r->m->mutations, g);
}

static void forget(reader *r, const tr_token *name) {
    define(r, name->text, (tr_value){VALUE_NONE},
           tr_format(r->ev.cx, "'%s' is set on line %d by code that only Python can run",
                     name->text, name->at.line));
}

/* Forgets each name that a statement, which we cannot run, might set or change. */
static void forget_targets(reader *r) {
    tr_token_list targets = tr_skim_targets(r->ev.cx, r->start, r->end);
    tr_scan_for_mutations(r->ev.cx, &r->m->mutations, r->start, r->end);
    for (int i = 0; i < targets.count; i++) forget(r, targets.items[i]);
}

/* ---- Imports ---- */

static const char *dotted_name(reader *r) {
    const char *name = tr_expect_name(&r->parser)->text;
    while (tr_accept(&r->parser, "."))
        name = tr_format(r->ev.cx, "%s.%s", name, tr_expect_name(&r->parser)->text);
    return name;
}

static const char *within(const char *path, const char *package) {
    size_t length = strlen(package);
    bool inside = strcspn(path, ".") == length && strncmp(path, package, length) == 0;
    return inside ? path + length : NULL;
}

static void import_as(reader *r, const char *path, const tr_token *name) {
    if (tr_accept(&r->parser, "as")) name = tr_expect_name(&r->parser);
    const char *ours = within(path, "treadle");
    if (ours) path = tr_format(r->ev.cx, "ti%s", ours);
    if (ours && strcmp(ours, ".init") == 0) r->m->init_alias = name->text;
    tr_value value;
    if ((ours || within(path, "math")) && tr_find_builtin(&r->ev, path, &value))
        define(r, name->text, value, NULL);
    else
        forget(r, name);
}

/* import: "import" path ["as" name], ... | "from" path "import" ["("] name ["as" name], ... */
static void read_import(void *state) {
    reader *r = state;
    tr_parser *p = &r->parser;
    const char *package = tr_accept(p, "from") ? dotted_name(r) : NULL;
    tr_expect(p, "import");
    tr_accept(p, "(");
    do {
        const tr_token *name = p->token;
        if (name->kind != TOKEN_NAME) break;
        const char *path = dotted_name(r);
        if (package) path = tr_format(r->ev.cx, "%s.%s", package, path);
        bool binds_root = !package && !tr_token_is(p->token, "as");
        import_as(r, binds_root ? name->text : path, name);
    } while (tr_accept(p, ","));
}

static void note_star_imports(reader *r) {
    for (const tr_token *t = r->start; t < r->end; t++) {
        if (!tr_token_is(t, "import") || !tr_token_is(t + 1, "*")) continue;
        r->m->star = t;
        if (t > r->start && strcmp(t[-1].text, "treadle") == 0) r->m->init_alias = "init";
        r->m->by_star = tr_format(r->ev.cx,
                                  "this name may be set by the `import *` on line %d, which only "
                                  "Python can run; import names one by one",
                                  t->at.line);
    }
}

/* ---- Statements and functions ---- */

static void read_statement(void *state) {
    reader *r = state;
    const tr_ast *statement = tr_parse_statement(&r->parser);
    bool simple = statement->kind == AST_ASSIGN || statement->kind == AST_ANNOTATED ||
                  statement->kind == AST_AUGMENTED || statement->kind == AST_SUITE;
    bool has_no_target = statement->kind == AST_ASSIGN && statement->children.count == 1;
    if (!simple || has_no_target) tr_bail(r->ev.cx);
    tr_run_statement(&r->ev, statement);
    if (r->ev.ir->body.first) tr_bail(r->ev.cx); /* It does something at run time. */
    for (const tr_token *t = r->start; t < r->end; t++)
        if (t->kind == TOKEN_NAME && tr_is_augmenting(t + 1))
            tr_note_extension(r->ev.cx, &r->m->mutations, t);
    for (int i = 0; i < r->ev.frame->scope.count; i++)
        define(r, r->ev.frame->scope.items[i]->name, r->ev.frame->scope.items[i]->value, NULL);
}

/* @ti.ad.jvp_for(func) */
static bool read_rule_decorator(reader *r, const tr_ast *ast) {
    const char *name = ast->kind == AST_CALL ? tr_child(ast, 0)->text : NULL;
    if (!name || strcmp(name, "jvp_for") != 0 || ast->children.count != 2) return false;
    tr_value func = tr_eval_static(&r->ev, tr_child(ast, 1));
    if (func.kind != VALUE_FUNC) tr_bail(r->ev.cx);
    r->ruled = func.handle;
    r->kind = VALUE_FUNC;
    return true;
}

static void read_decorators(void *state) {
    reader *r = state;
    r->kind = VALUE_PLAIN_FUNCTION;
    r->ruled = NULL;
    for (; tr_accept(&r->parser, "@"); r->parser.token++) {
        const tr_ast *decorator = tr_parse_expression(&r->parser);
        if (read_rule_decorator(r, decorator)) continue;
        tr_value v = tr_eval_static(&r->ev, decorator);
        const char *name = v.kind == VALUE_BUILTIN ? v.text : "";
        r->is_real = strcmp(name, "ti.real_func") == 0;
        bool is_func = r->is_real || strcmp(name, "ti.func") == 0 || strcmp(name, "ti.pyfunc") == 0;
        if (strcmp(name, "ti.kernel") != 0 && !is_func) tr_bail(r->ev.cx);
        r->kind = is_func ? VALUE_FUNC : VALUE_KERNEL;
    }
    tr_expect(&r->parser, "def");
    tr_expect_name(&r->parser);
}

static void read_def(void *state) {
    reader *r = state;
    r->def = tr_parse_def(&r->parser);
}

/* Tries one way of reading the statement. Only a lack of memory is an error here. */
static bool attempt(reader *r, void (*work)(void *), tr_error *error) {
    tr_ctx *cx = r->ev.cx;
    error->status = TR_COMPILE_ERROR;
    r->parser = (tr_parser){cx, .token = r->start};
    if (tr_attempt(cx, error, work, r)) return true;
    if (error->status == TR_MEMORY_ERROR) tr_fail_with(cx, error->status, "%s", error->message);
    return false;
}

static void read_function(reader *r, tr_error *error) {
    tr_ctx *cx = r->ev.cx;
    if (!attempt(r, read_decorators, error)) {
        forget_targets(r);
        return;
    }
    const char *name = r->parser.token[-1].text;
    function *f = TR_NEW(cx, function, 1);
    f->m = r->m;
    f->is_real = r->is_real && !r->ruled;
    if (r->ruled) r->ruled->rule = f;
    f->at_def = tr_copy(cx, &(function){r->m, .before = r->start}, sizeof *f);
    if (attempt(r, read_def, error))
        f->def = r->def;
    else
        f->problem = tr_format(cx, "%s", error->message);
    const tr_global *earlier = tr_find_name(&r->m->globals, name);
    if (r->kind == VALUE_KERNEL && !(earlier && earlier->value.kind == VALUE_KERNEL))
        TR_PUSH(cx, r->m->file.kernels, name);
    define(r, name, (tr_value){r->kind, .handle = f}, NULL);
}

static void read_top_level(reader *r) {
    tr_error error;
    const tr_token *t = r->start;
    bool imports = tr_token_is(t, "import") || tr_token_is(t, "from");
    if (tr_token_is(t, "@") || tr_token_is(t, "def"))
        read_function(r, &error);
    else if (!attempt(r, imports ? read_import : read_statement, &error))
        forget_targets(r);
    note_star_imports(r);
}

/* Such code counts as an `import *` at the end of the file. */
static void note_reflection(tr_ctx *cx, module *m, const tr_token *t, const tr_token *end) {
    m->star = end;
    m->by_star = tr_format(cx,
                           "this name may be set through '%s' on line %d, which only Python can "
                           "run; move that code to another file",
                           t->text, t->at.line);
}

/* `math.pi = 3`, `setattr(math, ...)` and the like, anywhere in the file. */
static void note_changes_to_math(reader *r, const tr_token *tokens) {
    tr_token_list changed = tr_skim_opened(r->ev.cx, tokens, r->end);
    for (int i = 0; i < changed.count; i++) {
        const tr_global *g = tr_find_name(&r->m->globals, changed.items[i]->text);
        if (!g || g->value.kind != VALUE_BUILTIN || strcmp(g->value.text, "math") != 0) continue;
        r->m->changes_math = true;
        note_reflection(r->ev.cx, r->m, changed.items[i], r->end);
    }
}

static void start_reading(reader *r, function *top_level, const tr_options *options) {
    int steps = TR_MIN(r->ev.steps, TR_MAX_STEPS - STEPS_ALWAYS_ALLOWED);
    tr_start_evaluator(&r->ev, r->ev.cx, &r->m->file.host, options);
    r->ev.steps = steps;
    *r->ev.frame = (tr_frame){top_level, .all_static = true};
}

/* Returns NULL if the file changes the options, since its constants may depend on them. */
static tr_file_host *read_tokens(tr_ctx *cx, const char *path, const tr_token *tokens,
                                 tr_options *options, bool has_settings) {
    module *m = TR_NEW(cx, module, 1);
    m->file.host = (tr_host){.look_up = look_up, .source = source, .suggest = suggest};
    m->mutations.globals = &m->globals;
    function top_level = {.m = m};
    reader r = {m, .ev.cx = cx, .end = tokens};
    while (r.end->kind != TOKEN_END) {
        r.start = r.end;
        r.end = tr_skim_statement(r.start);
        start_reading(&r, &top_level, options);
        r.ev.b.at = &r.start->at;
        read_top_level(&r);
    }
    tr_token_list changing = tr_skim_declared_globals(cx, tokens);
    r.start = tokens; /* A function may set these before any `def`. */
    for (int i = 0; i < changing.count; i++) forget(&r, changing.items[i]);
    note_changes_to_math(&r, tokens);
    const tr_token *reflection = tr_skim_reflection(tokens, path);
    if (reflection) note_reflection(cx, m, reflection, r.end);
    start_reading(&r, &top_level, options);
    return !has_settings && tr_read_settings(&r.ev, tokens, m->init_alias, options) ? NULL
                                                                                    : &m->file;
}

tr_file_host *tr_read_module(tr_ctx *cx, const char *path, const char *text, tr_options *options) {
    const tr_token *tokens = tr_tokenise(cx, tr_new_source(cx, path, text, 1));
    tr_file_host *file = read_tokens(cx, path, tokens, options, false);
    return file ? file : read_tokens(cx, path, tokens, options, true);
}

bool tr_find_global(const tr_file_host *file, const char *name, tr_value *out) {
    const tr_global *g = tr_find_name(&((const module *)file)->globals, name);
    if (g && !g->problem) *out = g->value;
    return g && !g->problem;
}

void tr_suggest_globals(const tr_file_host *file, tr_speller *speller) {
    tr_consider_names(speller, &((const module *)file)->globals);
}

void *tr_find_kernel(tr_ctx *cx, tr_file_host *file, const char *name) {
    const tr_global *g = tr_find_name(&((module *)file)->globals, name);
    if (g && g->value.kind == VALUE_KERNEL) return g->value.handle;
    if (g && g->problem) tr_fail_with(cx, TR_VALUE_ERROR, "%s", g->problem);
    tr_text known = {.cx = cx};
    for (int i = 0; i < file->kernels.count; i++)
        tr_write(&known, "%s%s", i ? ", " : "; the kernels are ", file->kernels.items[i]);
    tr_fail_with(cx, TR_VALUE_ERROR, "there is no kernel named '%s'%s", name,
                 tr_text_string(&known));
}
