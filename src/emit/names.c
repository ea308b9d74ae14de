/* Escaping: make a user's names, strings and source lines harmless in C, C++ and CUDA. */
#include "emit/printer.h"

enum { MAX_NAME_BYTES = 120 };

static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short"
    " signed sizeof static static_assert static_cast struct switch template this thread_local"
    " throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void"
    " volatile while xor xor_eq"
    /* Macros and built-in names. */
    " I complex errno i386 imaginary linux main math_errhandling memcpy noreturn sched_priority"
    " stderr stdin stdout unix blockDim blockIdx gridDim threadIdx warpSize ";

static bool is_listed(tr_ctx *cx, const char *list, const char *name) {
    return list && strstr(list, tr_format(cx, " %s ", name));
}

bool tr_is_keyword(tr_ctx *cx, const char *name) {
    const char *last = strrchr(name, '_');
    return is_listed(cx, keywords, name) || (last && strcmp(last, "_t") == 0);
}

static bool starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A type, or a helper: each of those ends in the name of a type. */
static bool ends_in_type(const char *name) {
    const char *last = strrchr(name, '_');
    last = last ? last + 1 : name;
    for (tr_type type = TR_BOOL; type <= TR_F64; type++)
        if (strcmp(last, tr_type_name(type)) == 0) return true;
    return false;
}

static bool is_maths_function(const char *name) {
    for (int op = 0; op < TR_OP_COUNT; op++) {
        if (!tr_ops[op].c[0] || !starts_with(name, tr_ops[op].c)) continue;
        const char *rest = name + strlen(tr_ops[op].c);
        if (!rest[0] || strcmp(rest, "f") == 0) return true;
    }
    return false;
}

/* System headers define hundreds of macros, nearly all of these shapes. */
static bool may_be_macro(const char *name) {
    bool capital = name[0] >= 'A' && name[0] <= 'Z';
    return (capital && strlen(name) > 2 && !(name[1] >= 'a' && name[1] <= 'z')) ||
           starts_with(name, "sa_") || starts_with(name, "si_") || starts_with(name, "sigev_") ||
           starts_with(name, "cuda");
}

static bool is_letter(unsigned char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
static bool is_digit(unsigned char c) { return c >= '0' && c <= '9'; }

const char *tr_identifier(tr_ctx *cx, const char *wanted) {
    tr_text name = {.cx = cx};
    bool gap = false;
    for (const unsigned char *c = (const void *)wanted; *c && name.length < MAX_NAME_BYTES; c++) {
        if (!is_letter(*c) && !is_digit(*c) && *c < 0x80) {
            gap = name.length > 0;
            continue;
        }
        if (gap) tr_write(&name, "_");
        if (*c >= 0xC0 || (!name.length && !is_letter(*c))) tr_write(&name, "u");
        tr_write(&name, *c < 0x80 ? "%c" : "%02x", *c);
        gap = false;
    }
    return name.length ? name.bytes : "unnamed";
}

const char *tr_safe_name(tr_ctx *cx, const char *wanted) {
    const char *name = tr_identifier(cx, wanted);
    if (starts_with(name, "tr_") || strcmp(name, "tr") == 0) name = tr_format(cx, "v_%s", name);
    bool clashes = tr_is_keyword(cx, name) || ends_in_type(name) || is_maths_function(name) ||
                   may_be_macro(name);
    return clashes ? tr_format(cx, "%s_v", name) : name;
}

const char *tr_lasting_name(tr_printer *p, const char *wanted) {
    const char *stem = wanted ? tr_safe_name(p->cx, wanted) : NULL;
    const char *name = stem ? tr_format(p->cx, "%s%s", stem, p->syntax->name_ending) : NULL;
    for (int copy = 2;
         !name || tr_find_name(&p->taken, name) || is_listed(p->cx, p->dialect->reserved, name);
         copy++) {
        /* Unrolling makes thousands of one name, and counting up to each would be quadratic. */
        name = stem ? tr_format(p->cx, "%s_%d", stem, copy < 10 ? copy : ++p->temporaries)
                    : tr_format(p->cx, "t%d", ++p->temporaries);
    }
    tr_set_name(p->cx, &p->taken, name, p);
    return name;
}

const char *tr_new_name(tr_printer *p, const char *wanted) {
    const char *name = tr_lasting_name(p, wanted);
    TR_PUSH(p->cx, p->locals, name);
    return name;
}

const char *tr_string_literal(tr_ctx *cx, const char *text, size_t length) {
    tr_text out = {.cx = cx};
    tr_write(&out, "\"");
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        bool may_be_trigraph = c == '?' && i && text[i - 1] == '?';
        if (c == '\n')
            tr_write(&out, "\\n");
        else if (c == '"' || c == '\\' || may_be_trigraph)
            tr_write(&out, "\\%c", c);
        else
            tr_write(&out, c < ' ' || c > '~' ? "\\%03o" : "%c", c);
    }
    tr_write(&out, "\"");
    return out.bytes;
}

static bool must_be_parted(char a, char b) {
    return (a == '*' && b == '/') || (a == '/' && b == '*') || (a == '?' && b == '?');
}

const char *tr_comment_text(tr_ctx *cx, const char *text, size_t length) {
    tr_text out = {.cx = cx};
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        /* U+2000 to U+207F, which include the marks that reverse the direction of text. */
        bool is_mark = c == 0xE2 && i + 2 < length && ((unsigned char)text[i + 1] & 0xFE) == 0x80;
        if (i && must_be_parted(text[i - 1], text[i])) tr_append(&out, " ", 1);
        tr_append(&out, c < ' ' || is_mark ? " " : text + i, 1);
        if (is_mark) i += 2;
    }
    return tr_text_string(&out);
}
