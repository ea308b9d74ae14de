/* Reads the options that decide what a kernel means from a file's calls of ti.init. Which of them
 * Python would run is not known, so they must all agree. */
#include "front/settings.h"

#include "front/skim.h"

typedef enum { ARCH, FLOATS, INTEGERS, BOUNDS, FAST_MATH, DEBUG, OTHER } setting;

/* The first three may be given by position. */
static const char *const names[OTHER] = {
    "arch", "default_fp", "default_ip", "check_out_of_bound", "fast_math", "debug"};

typedef struct {
    tr_evaluator *ev;
    const tr_token *start; /* Of the argument's value. */
    bool in_function;
    setting which;
    tr_options options;
    bool debug;
} reading;

bool tr_find_bounds(const char *name, tr_bounds *out) {
    bool clamps = strcmp(name, "clamp") == 0;
    *out = clamps ? TR_BOUNDS_CLAMP : TR_BOUNDS_ZERO;
    return clamps || strcmp(name, "zero") == 0;
}

static tr_bounds bounds_for(tr_evaluator *ev, tr_value v) {
    if (v.kind != VALUE_STRING) return tr_truth(ev, v) ? TR_BOUNDS_CHECK : TR_BOUNDS_UNCHECKED;
    tr_bounds bounds;
    if (!tr_find_bounds(v.text, &bounds)) tr_bail(ev->cx);
    return bounds;
}

static tr_type one_of(tr_evaluator *ev, tr_value v, tr_type narrow, tr_type wide) {
    if (v.kind != VALUE_TYPE || (v.type != narrow && v.type != wide)) tr_bail(ev->cx);
    return v.type;
}

static void read_value(void *state) {
    reading *r = state;
    tr_evaluator *ev = r->ev;
    const tr_ast *ast = tr_parse_expression(&(tr_parser){ev->cx, .token = r->start});
    /* A name there may be one of the function's own, whatever the file's globals are. */
    bool is_literal = ast->kind == AST_NUMBER || ast->kind == AST_STRING;
    if (r->in_function && !is_literal && ast->kind != AST_ATTRIBUTE) tr_bail(ev->cx);
    tr_value v = tr_eval_static(ev, ast);
    if (r->which == FLOATS) r->options.default_float = one_of(ev, v, TR_F32, TR_F64);
    if (r->which == INTEGERS) r->options.default_int = one_of(ev, v, TR_I32, TR_I64);
    if (r->which == BOUNDS) r->options.bounds = bounds_for(ev, v);
    if (r->which == FAST_MATH) r->options.fast_math = tr_truth(ev, v);
    if (r->which == DEBUG) r->debug = tr_truth(ev, v);
}

static void read_argument(reading *r, const tr_token *t, int position) {
    tr_ctx *cx = r->ev->cx;
    if (tr_token_is(t, "*") || tr_token_is(t, "**"))
        tr_fail(cx, &t->at, "only Python can tell what this passes to ti.init; name each option");
    bool is_named = t->kind == TOKEN_NAME && tr_token_is(t + 1, "=");
    r->start = is_named ? t + 2 : t;
    r->which = is_named ? ARCH : position <= INTEGERS ? (setting)position : OTHER;
    while (is_named && r->which < OTHER && strcmp(names[r->which], t->text) != 0) r->which++;
    tr_error ignored;
    if (r->which == ARCH || r->which == OTHER || tr_attempt(cx, &ignored, read_value, r)) return;
    tr_fail(cx, &r->start->at,
            "'%s' decides what the kernels mean, and the file is not run, so it must be a "
            "constant that ti.init takes",
            names[r->which]);
}

/* `t` follows the opening bracket. */
static void read_call(reading *r, const tr_token *t) {
    for (int position = 0; !tr_token_is(t, ")"); position++) {
        read_argument(r, t, position);
        while (!tr_token_is(t, ",") && !tr_token_is(t, ")")) t = tr_skim_item(t);
        t += tr_token_is(t, ",");
    }
    if (r->debug && r->options.bounds == TR_BOUNDS_UNCHECKED) r->options.bounds = TR_BOUNDS_CHECK;
}

/* The opening bracket of a call of ti.init that starts at `t`, or NULL. */
static const tr_token *bracket_of_call(tr_evaluator *ev, const tr_token *t, const char *alias) {
    if (t->kind != TOKEN_NAME) return NULL;
    if (tr_token_is(t + 1, "(")) return alias && strcmp(t->text, alias) == 0 ? t + 1 : NULL;
    tr_value v;
    bool calls = tr_token_is(t + 1, ".") && t[2].kind == TOKEN_NAME &&
                 strcmp(t[2].text, "init") == 0 && tr_token_is(t + 3, "(") &&
                 ev->host->look_up(ev->host, ev->frame->function, t->text, &v) == TR_FOUND;
    return calls && v.kind == VALUE_BUILTIN && strcmp(v.text, "ti") == 0 ? t + 3 : NULL;
}

static bool agree(const tr_options *a, const tr_options *b) {
    return a->default_float == b->default_float && a->default_int == b->default_int &&
           a->bounds == b->bounds && a->fast_math == b->fast_math;
}

bool tr_read_settings(tr_evaluator *ev, const tr_token *tokens, const char *alias,
                      tr_options *options) {
    const tr_options given = *options;
    const tr_token *earlier = NULL, *end_of_function = tokens;
    for (const tr_token *t = tokens; t->kind != TOKEN_END; t++) {
        if (t >= end_of_function && (tr_token_is(t, "def") || tr_token_is(t, "lambda")))
            end_of_function = tr_skim_statement(t);
        const tr_token *bracket = bracket_of_call(ev, t, alias);
        if (!bracket || (t > tokens && tr_token_is(t - 1, "."))) continue;
        reading r = {ev, .in_function = t < end_of_function, .options = given};
        ev->b.at = &t->at;
        read_call(&r, bracket + 1);
        if (earlier && !agree(&r.options, options))
            tr_fail(ev->cx, &t->at,
                    "this call of ti.init and that on line %d give the kernels different meanings",
                    earlier->at.line);
        *options = r.options;
        earlier = t;
    }
    return !agree(options, &given);
}
