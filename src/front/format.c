/* The text of `print` and `assert`. A format is checked here and rebuilt for printf, so nothing
 * that a user wrote reaches printf as a format. */
#include "front/evaluate.h"

#include <stdlib.h>

enum { MAX_WIDTH_DIGITS = 3 };

typedef TR_LIST(tr_value) part_list;

static void add_field(tr_evaluator *ev, part_list *parts, const char *before, tr_value v,
                      const char *format) {
    TR_PUSH(ev->cx, *parts, tr_string_value(before));
    TR_PUSH(ev->cx, *parts, v);
    TR_PUSH(ev->cx, *parts, tr_string_value(format));
}

static tr_value finish_format(tr_evaluator *ev, part_list *parts, const char *after) {
    TR_PUSH(ev->cx, *parts, tr_string_value(after));
    return tr_tuple_value(VALUE_FORMAT, parts->items, parts->count);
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

/* Reads "{1:.2f}" or "%.2f" at `*next`, and returns its format. */
static const char *read_placeholder(tr_evaluator *ev, const char **next, bool braces, int *index) {
    const char *c = *next + 1;
    if (!braces) {
        size_t length = strspn(c, "+- 0123456789.");
        *next = c + length + (c[length] != '\0');
        return tr_copy_text(ev->cx, c, length + (c[length] != 's'));
    }
    size_t digits = strspn(c, "0123456789");
    if (digits && digits <= MAX_WIDTH_DIGITS) *index = (int)strtol(c, NULL, 10);
    c += digits;
    const char *end = strchr(c, '}');
    if (!end || (*c != ':' && c != end))
        TR_REFUSE(ev, "a placeholder must look like {}, {0} or {:.2f}");
    *next = end + 1;
    return c == end ? "" : tr_copy_text(ev->cx, c + 1, (size_t)(end - c - 1));
}

tr_value tr_fill_template(tr_evaluator *ev, const char *template, tr_value values, bool braces) {
    const tr_value *items = values.kind == VALUE_TUPLE ? values.tuple.items : &values;
    int count = values.kind == VALUE_TUPLE ? values.tuple.count : 1, index = 0;
    part_list parts = {0};
    tr_text text = {.cx = ev->cx};
    for (const char *c = template; *c;) {
        bool special = strchr(braces ? "{}" : "%", *c) != NULL;
        if (!special || c[1] == *c || *c == '}') {
            tr_append(&text, c, 1);
            c += 1 + (special && c[1] == *c);
            continue;
        }
        const char *format = read_placeholder(ev, &c, braces, &index);
        if (index >= count) TR_REFUSE(ev, "the string has more placeholders than there are values");
        add_field(ev, &parts, tr_text_string(&text), items[index++], format);
        text = (tr_text){.cx = ev->cx};
    }
    return finish_format(ev, &parts, tr_text_string(&text));
}

typedef struct {
    tr_evaluator *ev;
    tr_text text; /* Since the last run-time value. */
    TR_LIST(tr_piece) pieces;
    TR_LIST(tr_node *) values;
} message;

static void add_value(message *m, tr_value v, const char *format);

static void add_number(message *m, tr_value v, const char *format) {
    tr_evaluator *ev = m->ev;
    if (m->values.count == TR_MAX_SITE_VALUES)
        TR_REFUSE(ev, "one message can show at most %d numbers", TR_MAX_SITE_VALUES);
    TR_PUSH(ev->cx, m->values, tr_scalar_node(ev, v));
    TR_PUSH(ev->cx, m->pieces, (tr_piece){tr_text_string(&m->text), TR_VOID, format});
    m->text = (tr_text){.cx = ev->cx};
}

static void add_tuple(message *m, tr_value v, const char *format) {
    tr_write(&m->text, v.tuple.is_list ? "[" : "(");
    for (int i = 0; i < v.tuple.count; i++) {
        if (i) tr_write(&m->text, ", ");
        add_value(m, v.tuple.items[i], format);
    }
    tr_write(&m->text, v.tuple.is_list ? "]" : v.tuple.count == 1 ? ",)" : ")");
}

static void add_value(message *m, tr_value v, const char *format) {
    tr_evaluator *ev = m->ev;
    tr_take_steps(ev, 1);
    if (v.kind == VALUE_NUMBER && v.number.kind == TR_BOOL_LITERAL && !*format) {
        tr_write(&m->text, v.number.integer ? "True" : "False");
    } else if (tr_is_scalar(&v)) {
        add_number(m, v, format);
    } else if (v.kind == VALUE_TUPLE) {
        add_tuple(m, v, format);
    } else if (v.kind == VALUE_FORMAT) {
        for (int i = 0; i < v.tuple.count; i += 3) {
            add_value(m, v.tuple.items[i], "");
            if (i + 1 < v.tuple.count)
                add_value(m, v.tuple.items[i + 1], v.tuple.items[i + 2].text);
        }
    } else if (v.kind == VALUE_ARRAY || v.kind == VALUE_FIELD) {
        TR_REFUSE(ev, "a kernel can print elements, but not %s as a whole", tr_describe(ev, &v));
    } else {
        tr_write(&m->text, "%s",
                 v.kind == VALUE_STRING   ? v.text
                 : v.kind == VALUE_TYPE   ? tr_type_name(v.type)
                 : v.kind == VALUE_OBJECT ? ev->host->show(ev->host, &v, false)
                                          : tr_describe(ev, &v));
    }
}

void tr_report_values(tr_evaluator *ev, tr_status status, const tr_value *values, int count) {
    message m = {ev, .text = {.cx = ev->cx}};
    for (int i = 0; i < count; i++) add_value(&m, values[i], "");
    TR_PUSH(ev->cx, m.pieces, (tr_piece){.text = tr_text_string(&m.text)});
    int site = tr_add_site(ev->ir, (tr_site){status, ev->b.at, m.pieces.items, m.pieces.count});
    tr_report_at(&ev->b, site, m.values.count, m.values.items);
}

/* format: ["<" | ">" | "-"] ["+" | " "] [width] ["." precision] [letter] */
tr_type tr_settle_format(tr_ctx *cx, const tr_span *at, tr_piece *piece, tr_type type) {
    const char *format = piece->format, *digits = "0123456789";
    piece->format = NULL;
    if (!*format) return type;
    bool left = *format == '<' || *format == '-';
    const char *start = format + (left || *format == '>');
    const char *c = start + (*start == '+' || *start == ' ');
    size_t width = strspn(c, digits),
           precision = c[width] == '.' ? 1 + strspn(c + width + 1, digits) : 0;
    c += width + precision;
    bool real = *c ? strchr("eEfFgG", *c) != NULL : tr_is_float(type) || precision;
    bool known = !*c || (!c[1] && (real || (strchr("dixXo", *c) && !precision)));
    if (!known || width > MAX_WIDTH_DIGITS || precision > MAX_WIDTH_DIGITS + 1)
        tr_fail(cx, at, "the format '%s' is not supported; use one like 'd', '8d' or '.3f'",
                format);
    if (!real && tr_is_float(type))
        tr_fail(cx, at, "the format '%s' is for integers, but the value is %s", format,
                tr_type_name(type));

    const char *letter = *c && *c != 'd' && *c != 'i' ? c : real ? "g" : type == TR_U64 ? "u" : "d";
    piece->format = tr_format(cx, "%%%s%.*s%s%s", left ? "-" : "", (int)(c - start), start,
                              real ? "" : "j", letter);
    return real && !tr_is_float(type) ? TR_F64 : type;
}
