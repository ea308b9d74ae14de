/* The text of `print` and `assert`. A format is checked here and rebuilt for printf, so nothing
 * that a user wrote reaches printf as a format. */
#include "front/evaluate.h"

#include "base/limits.h"

#include <stdlib.h>

enum { MAX_WIDTH_DIGITS = 3 };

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

/* format: ["<" | ">" | "-"] [width] ["s"] */
static void add_text(message *m, const char *text, const char *format) {
    const char *width = format + (*format && strchr("<>-", *format));
    size_t digits = strspn(width, "0123456789");
    if (digits > MAX_WIDTH_DIGITS || (width[digits] && strcmp(width + digits, "s") != 0))
        TR_REFUSE(m->ev, "the format '%s' is not supported for text; use one like '>8'", format);
    int padding = (int)strtol(width, NULL, 10);
    for (const char *c = text; *c && padding; c++) padding -= ((unsigned char)*c & 0xC0) != 0x80;
    tr_write(&m->text, "%*s%s%*s", *format == '>' ? padding : 0, "", text,
             *format == '>' ? 0 : padding, "");
    if (m->text.length > TR_MAX_SOURCE_BYTES)
        TR_REFUSE(m->ev, "this text is longer than the limit of %d bytes", TR_MAX_SOURCE_BYTES);
    tr_take_steps(m->ev, (int)(strlen(text) / 16));
}

static void add_constant(message *m, const tr_value *v, const char *format) {
    tr_wide integer = v->number.integer;
    tr_type type = !tr_is_whole(v)                  ? TR_F64
                   : tr_type_holds(TR_I64, integer) ? TR_I64
                   : tr_type_holds(TR_U64, integer) ? TR_U64
                                                    : TR_F64;
    tr_piece piece = {.format = format};
    type = tr_settle_format(m->ev->cx, m->ev->b.at, &piece, type);
    tr_bits bits = type == TR_F64 ? tr_float_bits(type, tr_real_of(v)) : (tr_bits)integer;
    char plain[TR_NUMBER_BYTES];
    tr_format_number(plain, type, bits);
    if (!piece.format)
        tr_write(&m->text, "%s", plain);
    else if (type == TR_F64)
        tr_write(&m->text, piece.format, tr_bits_float(bits));
    else
        tr_write(&m->text, piece.format, bits);
}

static void add_tuple(message *m, tr_value v, const char *format) {
    tr_write(&m->text, v.tuple.is_list ? "[" : "(");
    for (int i = 0; i < v.tuple.count; i++) {
        if (i) tr_write(&m->text, ", ");
        add_value(m, v.tuple.items[i], format);
    }
    tr_write(&m->text, v.tuple.is_list ? "]" : v.tuple.count == 1 ? ",)" : ")");
}

static void add_struct(message *m, tr_value v, const char *format) {
    tr_write(&m->text, "{");
    for (int i = 0; i < v.tuple.count; i++) {
        tr_write(&m->text, "%s'%s': ", i ? ", " : "", v.tuple.names[i]);
        add_value(m, v.tuple.items[i], format);
    }
    tr_write(&m->text, "}");
}

static void add_complex(message *m, tr_value v, const char *format) {
    tr_write(&m->text, "(");
    add_value(m, v.tuple.items[0], *format ? format : "g");
    add_value(m, v.tuple.items[1], tr_format(m->ev->cx, "+%s", *format ? format : "g"));
    tr_write(&m->text, "j)");
}

static const char *text_of(tr_evaluator *ev, const tr_value *v) {
    if (v->kind == VALUE_STRING) return v->text;
    if (v->kind == VALUE_TYPE) return tr_type_name(v->type);
    return v->kind == VALUE_OBJECT ? ev->host->show(ev->host, v, false) : tr_describe(ev, v);
}

static void add_value(message *m, tr_value v, const char *format) {
    tr_evaluator *ev = m->ev;
    tr_take_steps(ev, 1);
    if (v.kind == VALUE_NUMBER && v.number.kind == TR_BOOL_LITERAL && !*format) {
        tr_write(&m->text, v.number.integer ? "True" : "False");
    } else if (v.kind == VALUE_NUMBER) {
        add_constant(m, &v, format);
    } else if (v.kind == VALUE_RUNTIME) {
        add_number(m, v, format);
    } else if (v.kind == VALUE_TUPLE) {
        add_tuple(m, v, format);
    } else if (v.kind == VALUE_MATRIX) {
        v = tr_rows_of(ev, v);
        v.tuple.is_list = true;
        add_tuple(m, v, format);
    } else if (tr_is_complex(&v)) {
        add_complex(m, v, format);
    } else if (v.kind == VALUE_STRUCT) {
        add_struct(m, v, format);
    } else if (v.kind == VALUE_FORMAT) {
        for (int i = 0; i < v.tuple.count; i += 3) {
            add_value(m, v.tuple.items[i], "");
            if (i + 1 < v.tuple.count)
                add_value(m, v.tuple.items[i + 1], v.tuple.items[i + 2].text);
        }
    } else if (tr_is_array(&v)) {
        TR_REFUSE(ev, "a kernel can print elements, but not %s as a whole", tr_describe(ev, &v));
    } else {
        add_text(m, text_of(ev, &v), format);
    }
}

const char *tr_static_text(tr_evaluator *ev, tr_value v) {
    message m = {ev, .text = {.cx = ev->cx}};
    add_value(&m, v, "");
    return tr_text_string(&m.text);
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
    bool real = *c ? strchr("eEfFgG", *c) != NULL : tr_is_float(type);
    bool known = !*c || (!c[1] && (real || strchr("diuxXo", *c)));
    if (!known || width > MAX_WIDTH_DIGITS || precision > MAX_WIDTH_DIGITS + 1)
        tr_fail(cx, at, "the format '%s' is not supported; use one like 'd', '8d' or '.3f'",
                format);
    if (!real && tr_is_float(type))
        tr_fail(cx, at, "the format '%s' is for integers, but the value is %s", format,
                tr_type_name(type));

    const char *implied = real ? (precision ? "f" : "g") : type == TR_U64 ? "u" : "d";
    const char *letter = *c && !strchr("diu", *c) ? c : implied;
    piece->format = tr_format(cx, "%%%s%.*s%s%s", left ? "-" : "", (int)(c - start), start,
                              real ? "" : "j", letter);
    return real && !tr_is_float(type) ? TR_F64 : type;
}
