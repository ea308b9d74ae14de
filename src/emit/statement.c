/* Variables and control flow. An EXIT becomes `break` or `continue` where that goes to the same
 * place. Otherwise it jumps to just after a pair of braces, so never over a declaration. */
#include "emit/printer.h"

enum { INDENT = 4, MAX_QUOTED_BYTES = 80, MAX_SEARCH = 50 };

static void print_node(tr_printer *p, const tr_node *n);

/* ---- Lines ---- */

static void write_line(tr_printer *p, const char *format, va_list args, const char *ending) {
    tr_write(&p->function->text, "%*s", INDENT * (1 + p->function->scopes.count), "");
    tr_vwrite(&p->function->text, format, args);
    tr_write(&p->function->text, "%s", ending);
}

void tr_print_line(tr_printer *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(p, format, args, "\n");
    va_end(args);
}

static void enter_scope(tr_printer *p) { TR_PUSH(p->cx, p->function->scopes, p->locals.count); }

static void free_names(tr_printer *p, int kept) {
    while (p->locals.count > kept)
        tr_set_name(p->cx, &p->taken, p->locals.items[--p->locals.count], NULL);
}

static void leave_scope(tr_printer *p) {
    free_names(p, p->function->scopes.items[--p->function->scopes.count]);
}

void tr_open_brace(tr_printer *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(p, format, args, " {\n");
    va_end(args);
    enter_scope(p);
}

void tr_close_brace(tr_printer *p) {
    leave_scope(p);
    tr_print_line(p, "}");
}

void tr_print_source_line(tr_printer *p, const tr_node *n) {
    if (!n->at) return;
    const char *text = n->at->source->text + n->at->offset;
    while (text > n->at->source->text && text[-1] != '\n') text--;
    text += strspn(text, " \t");
    size_t length = TR_MIN(strcspn(text, "\n"), (size_t)MAX_QUOTED_BYTES);
    while (length && ((unsigned char)text[length] & 0xC0) == 0x80) length--;
    tr_print_line(p, "/* line %d: %s */", n->at->line, tr_comment_text(p->cx, text, length));
}

/* Sets aside what has been printed, for a structure whose first line depends on its body. */
static tr_text divert(tr_printer *p) {
    tr_text before = p->function->text;
    p->function->text = (tr_text){.cx = p->cx};
    return before;
}

static const char *resume(tr_printer *p, tr_text before) {
    const char *diverted = tr_text_string(&p->function->text);
    p->function->text = before;
    return diverted;
}

/* ---- Values and variables ---- */

void tr_name_value(tr_printer *p, const tr_node *n, const char *name) {
    tr_printed(p, n)->value = (tr_expression){name};
}

static void define(tr_printer *p, const tr_node *n, tr_expression value) {
    const char *filter = p->dialect->filter ? p->dialect->filter(p, n) : NULL;
    if (filter) value = (tr_expression){tr_format(p->cx, "%s(%s)", filter, value.text)};
    if (tr_printed(p, n)->folded) {
        tr_printed(p, n)->value = value;
    } else if (!tr_printed(p, n)->uses) {
        tr_print_line(p, tr_has(n, TR_EFFECT) ? p->syntax->discard_effect : p->syntax->discard,
                      value.text);
    } else {
        tr_name_value(p, n, tr_new_name(p, NULL));
        tr_print_line(p, "%s = %s;", p->syntax->declaration(p, n->type, tr_text_of(p, n), true),
                      value.text);
    }
}

void tr_define_value(tr_printer *p, const tr_node *n, const char *expression) {
    define(p, n, (tr_expression){expression, TR_PREFIX});
}

static void assign(tr_printer *p, const tr_node *var, const char *value) {
    if (tr_printed(p, var)->undeclared)
        tr_print_line(p, "%s = %s;",
                      p->syntax->declaration(p, var->type, tr_text_of(p, var), false), value);
    else
        tr_print_line(p, "%s = %s;", tr_text_of(p, var), value);
    tr_printed(p, var)->undeclared = false;
}

static bool is_set_before_use(const tr_node *var) {
    int searched = 0;
    for (const tr_node *n = var->next; n && searched++ < MAX_SEARCH; n = n->next) {
        if (n->body.first || n->other.first) break;
        if (tr_has_target(n) && n->target == var) return n->kind == TR_SET;
    }
    return false;
}

static void print_variable(tr_printer *p, const tr_node *var) {
    tr_name_value(p, var, tr_new_name(p, var->var.name));
    tr_printed(p, var)->undeclared = true;
    if (!is_set_before_use(var)) assign(p, var, p->syntax->zero(var->type));
}

/* ---- Control ---- */

/* Whether the end of `n` is also the end of the body of `outer`. */
static bool is_last_in(const tr_node *n, const tr_node *outer) {
    while (!n->next) {
        n = tr_parent(n);
        if (n == outer) return true;
        if (!n || (n->kind != TR_BLOCK && n->kind != TR_IF)) break;
    }
    return false;
}

static bool is_break(const tr_printer *p, const tr_node *n) {
    return n->kind == TR_EXIT && p->function->loop && is_last_in(p->function->loop, n->target);
}

static const char *jump_text(tr_printer *p, const tr_node *exit) {
    if (is_break(p, exit)) return "break;";
    if (p->function->loop && is_last_in(exit->target, p->function->loop)) return "continue;";
    tr_expression *label = &tr_printed(p, exit->target)->value;
    if (!label->text) label->text = tr_format(p->cx, "end%d", ++p->labels);
    return tr_format(p->cx, "goto %s;", label->text);
}

static void print_labelled_block(tr_printer *p, const tr_node *n) {
    tr_name_value(p, n, NULL);
    tr_text before = divert(p);
    tr_print_nodes(p, &n->body);
    const char *body = resume(p, before), *label = tr_text_of(p, n);
    if (!label) {
        tr_append(&p->function->text, body, strlen(body));
        return;
    }
    tr_print_line(p, "{");
    for (size_t length; *body; body += length) {
        length = strcspn(body, "\n") + 1;
        tr_write(&p->function->text, "%*s%.*s", INDENT, "", (int)length, body);
    }
    tr_print_line(p, "}");
    tr_print_line(p, "%s:;", label);
}

static bool only_exits(const tr_node *n) {
    return n->kind == TR_IF && !n->other.first && n->body.first && n->body.first->kind == TR_EXIT;
}

static void print_if(tr_printer *p, const tr_node *n) {
    const char *condition = tr_text_of(p, n->in[0]);
    if (only_exits(n)) {
        tr_print_line(p, p->syntax->braces_every_branch ? "if (%s) { %s }" : "if (%s) %s",
                      condition, jump_text(p, n->body.first));
        return;
    }
    tr_open_brace(p, "if (%s)", condition);
    tr_print_nodes(p, &n->body);
    if (n->other.first) {
        leave_scope(p);
        tr_open_brace(p, "} else");
        tr_print_nodes(p, &n->other);
    }
    tr_close_brace(p);
}

static void print_for(tr_printer *p, const tr_node *n) {
    const char *begin = tr_text_of(p, n->in[0]), *end = tr_operand_text(p, n->in[1]);
    int locals = p->locals.count, increment = n->loop.increment;
    const char *i = tr_new_name(p, n->loop.name ? n->loop.name : "i");
    tr_name_value(p, n, i);
    /* A longer increment could overflow, so it is compared with what is left. */
    const char *next = increment == 1
                           ? tr_format(p->cx, "%s++", i)
                           : tr_format(p->cx, "%s = (u64)%s - (u64)%s > %d ? %s + %d : %s", i, end,
                                       i, increment, i, increment, end);
    tr_open_brace(p, "for (%s = %s; %s < %s; %s)", p->syntax->declaration(p, n->type, i, false),
                  begin, i, end, next);
    tr_print_nodes(p, &n->body);
    tr_close_brace(p);
    free_names(p, locals);
}

static const char *opposite(tr_printer *p, const tr_node *test) {
    if (tr_is_op(test, TR_NOT) && tr_printed(p, test)->folded) return tr_text_of(p, test->in[0]);
    return tr_format(p->cx, "!%s", tr_operand_text(p, test));
}

/* A `break` that comes before any statement becomes the condition. */
static void print_while(tr_printer *p, const tr_node *loop) {
    const char *condition = NULL;
    tr_text before = divert(p);
    enter_scope(p);
    TR_EACH (n, &loop->body) {
        if (!condition && !p->function->text.length && only_exits(n) && is_break(p, n->body.first))
            condition = opposite(p, n->in[0]);
        else
            print_node(p, n);
    }
    leave_scope(p);
    const char *body = resume(p, before);
    tr_open_brace(p, "%s",
                  condition ? tr_format(p->cx, "while (%s)", condition) : p->syntax->endless_loop);
    tr_append(&p->function->text, body, strlen(body));
    tr_close_brace(p);
}

static void print_loop(tr_printer *p, const tr_node *n) {
    const tr_node *outer = p->function->loop;
    p->function->loop = n;
    tr_print_source_line(p, n);
    (n->kind == TR_FOR ? print_for : print_while)(p, n);
    p->function->loop = outer;
}

static void print_check(tr_printer *p, const tr_node *n) {
    const char *as = n->in[0]->type >= TR_I64 ? "u64" : "u32";
    const char *index = tr_operand_text(p, n->in[0]), *extent = tr_operand_text(p, n->in[1]);
    tr_open_brace(p, "if ((%s)%s >= (%s)%s)", as, index, as, extent);
    p->dialect->report(p, n);
    tr_close_brace(p);
}

/* ---- Nodes and functions ---- */

/* The printer cannot tell whether the dialect opens a loop, so exits from inside use goto. */
static bool is_taken(tr_printer *p, const tr_node *n) {
    const tr_node *loop = p->function->loop;
    p->function->loop = NULL;
    bool taken = p->dialect->take(p, n);
    p->function->loop = loop;
    return taken;
}

static void print_node(tr_printer *p, const tr_node *n) {
    if (is_taken(p, n)) return;
    switch (n->kind) {
    case TR_OP: define(p, n, p->syntax->operation(p, n)); break;
    case TR_VAR: print_variable(p, n); break;
    case TR_GET: define(p, n, tr_expression_of(p, n->target)); break;
    case TR_SET: assign(p, n->target, tr_text_of(p, n->in[0])); break;
    case TR_LOAD: define(p, n, tr_load_expression(p, n)); break;
    case TR_STORE: tr_print_store(p, n); break;
    case TR_ADDRESS:
        tr_define_value(p, n, tr_format(p->cx, "(i64)%s", tr_address_text(p, n)));
        break;
    case TR_BOUNDS: print_check(p, n); break;
    case TR_REPORT: p->dialect->report(p, n); break;
    case TR_IF: print_if(p, n); break;
    case TR_FOR:
    case TR_LOOP: print_loop(p, n); break;
    case TR_BLOCK: print_labelled_block(p, n); break;
    case TR_EXIT: tr_print_line(p, "%s", jump_text(p, n)); break;
    default:
        tr_fail_with(p->cx, TR_INTERNAL_ERROR,
                     "a fault in treadle: a '%s' node cannot be printed as source",
                     tr_kinds[n->kind].name);
    }
}

void tr_print_nodes(tr_printer *p, const tr_block *block) {
    TR_EACH (n, block) print_node(p, n);
}

tr_body tr_print_body(tr_printer *p, const tr_block *block) {
    tr_printed_function function = {.text.cx = p->cx}, *outer = p->function;
    int locals = p->locals.count;
    p->function = &function;
    tr_print_nodes(p, block);
    free_names(p, locals);
    p->function = outer;
    function.body.text = tr_text_string(&function.text);
    return function.body;
}

void tr_begin_kernel(tr_printer *p, const tr_ir *ir) {
    p->ir = ir;
    p->nodes = TR_NEW(p->cx, tr_printed_node, ir->node_count);
    p->taken = (tr_names){0};
    p->locals.count = p->temporaries = p->labels = 0;
    tr_plan_folding(p);
}

tr_printer *tr_new_printer(tr_ctx *cx, const tr_dialect *dialect, void *state) {
    const tr_syntax *syntax = dialect->syntax ? dialect->syntax : &tr_c_syntax;
    return tr_copy(cx, &(tr_printer){cx, dialect, syntax, state, .prelude.cx = cx},
                   sizeof(tr_printer));
}
