/* The ways of putting values into a string. With constants alone the result is a plain string. */
#include "front/evaluate.h"

#include <ctype.h>
#include <stdlib.h>

typedef TR_LIST(tr_value) part_list;

static void add_field(tr_evaluator *ev, part_list *parts, const char *before, tr_value v,
                      const char *format) {
    TR_PUSH(ev->cx, *parts, tr_string_value(before));
    TR_PUSH(ev->cx, *parts, v);
    TR_PUSH(ev->cx, *parts, tr_string_value(format));
}

static tr_value finish_format(tr_evaluator *ev, part_list *parts, const char *after) {
    TR_PUSH(ev->cx, *parts, tr_string_value(after));
    tr_value v = tr_tuple_value(VALUE_FORMAT, parts->items, parts->count);
    return tr_is_static(ev, &v) ? tr_string_value(tr_static_text(ev, v)) : v;
}

tr_value tr_eval_fstring(tr_evaluator *ev, const tr_ast *ast) {
    part_list parts = {0};
    int last = ast->children.count - 1;
    for (int i = 0; i < last; i += 2) {
        const tr_ast *field = tr_child(ast, i + 1);
        add_field(ev, &parts, tr_child(ast, i)->text, tr_eval(ev, tr_child(field, 0)), field->text);
    }
    return finish_format(ev, &parts, tr_child(ast, last)->text);
}

tr_value tr_join_texts(tr_evaluator *ev, tr_value first, tr_value second) {
    part_list parts = {0};
    add_field(ev, &parts, "", first, "");
    add_field(ev, &parts, "", second, "");
    return finish_format(ev, &parts, "");
}

/* Reads up to the next placeholder, or to the end. A doubled mark stands for itself. */
static const char *read_plain_text(tr_evaluator *ev, const char **next, const char *marks) {
    tr_text text = {.cx = ev->cx};
    const char *c = *next;
    while (*c && (*c != marks[0] || c[1] == *c)) {
        tr_append(&text, c, 1);
        c += 1 + (strchr(marks, *c) && c[1] == *c);
    }
    *next = c;
    return tr_text_string(&text);
}

/* Reads "%8.2f", and returns the format that means the same in braces. */
static const char *read_percent(tr_evaluator *ev, const char **next) {
    const char *c = *next + 1;
    int length = (int)strspn(c, "+- 0123456789.");
    if (!c[length]) TR_REFUSE(ev, "the string ends in the middle of a placeholder");
    *next = c + length + 1;
    if (c[length] != 's' && c[length] != 'r') return tr_copy_text(ev->cx, c, (size_t)length + 1);
    return tr_format(ev->cx, "%s%.*s", length && *c != '-' ? ">" : "", length, c);
}

tr_value tr_fill_percents(tr_evaluator *ev, const char *template, tr_value values) {
    if (values.kind == VALUE_OBJECT &&
        strcmp(ev->host->show(ev->host, &values, true), "tuple") == 0)
        values = tr_items(ev, values);
    const tr_value *items = values.kind == VALUE_TUPLE ? values.tuple.items : &values;
    int count = values.kind == VALUE_TUPLE ? values.tuple.count : 1, used = 0;
    part_list parts = {0};
    const char *text = read_plain_text(ev, &template, "%");
    for (; *template && used < count; text = read_plain_text(ev, &template, "%"))
        add_field(ev, &parts, text, items[used++], read_percent(ev, &template));
    if (*template || used < count)
        TR_REFUSE(ev, "the string has %s placeholders than there are values",
                  *template ? "more" : "fewer");
    return finish_format(ev, &parts, text);
}

/* `key` is a name, a position, or empty for the position after the last. */
static tr_value argument_for(tr_evaluator *ev, const tr_arguments *args, const char *key,
                             int *last) {
    bool by_name = *key && !isdigit((unsigned char)*key);
    long position = by_name ? -1 : *key ? strtol(key, NULL, 10) : ++*last;
    for (int i = 0; i < args->values.count; i++) {
        const char *name = args->names.items[i];
        if (name ? strcmp(name, key) == 0 : i == position) return args->values.items[i];
    }
    TR_REFUSE(ev, "there is no value for the placeholder {%s}", key);
}

tr_value tr_fill_braces(tr_evaluator *ev, const char *template, const tr_arguments *args) {
    part_list parts = {0};
    const char *text = read_plain_text(ev, &template, "{}");
    for (int last = -1; *template; text = read_plain_text(ev, &template, "{}")) {
        const char *key = template + 1, *colon = key + strcspn(key, ":}"), *end = strchr(key, '}');
        if (!end) TR_REFUSE(ev, "the string ends in the middle of a placeholder");
        const char *format = colon + (colon != end);
        tr_value v = argument_for(ev, args, tr_copy_text(ev->cx, key, strcspn(key, "!:}")), &last);
        add_field(ev, &parts, text, v, tr_copy_text(ev->cx, format, (size_t)(end - format)));
        template = end + 1;
    }
    return finish_format(ev, &parts, text);
}
