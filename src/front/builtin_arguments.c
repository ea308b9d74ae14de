/* Reads the arguments of the functions that the compiler itself defines. */
#include "front/builtin.h"

tr_value tr_take_keyword(tr_arguments *args, const char *name, tr_value otherwise) {
    for (int i = 0; i < args->values.count; i++) {
        if (!args->names.items[i] || strcmp(args->names.items[i], name) != 0) continue;
        tr_value v = args->values.items[i];
        args->values.items[i] = args->values.items[--args->values.count];
        args->names.items[i] = args->names.items[--args->names.count];
        return v;
    }
    return otherwise;
}

const tr_value *tr_positional(tr_evaluator *ev, const tr_arguments *args, int least, int most) {
    int count = args->values.count;
    if (count && args->names.items[count - 1])
        TR_REFUSE(ev, "%s() has no parameter '%s'", args->callee, args->names.items[count - 1]);
    if (count < least || count > most)
        TR_REFUSE(ev, "%s() takes %s%d argument%s, but is given %d", args->callee,
                  least == most   ? ""
                  : count < least ? "at least "
                                  : "at most ",
                  count < least ? least : most, (count < least ? least : most) == 1 ? "" : "s",
                  count);
    return args->values.items;
}

tr_type tr_needed_type(tr_evaluator *ev, tr_value v) {
    tr_type type = tr_type_of_value(ev, &v);
    if (!type) TR_REFUSE(ev, "expected a type such as ti.f32, but this is %s", tr_describe(ev, &v));
    return type;
}

int tr_needed_count(tr_evaluator *ev, const char *name, tr_value v, int least, int most) {
    v = tr_settled(ev, v);
    if (!tr_is_whole(&v) || v.number.integer < least || v.number.integer > most)
        TR_REFUSE(ev, "'%s' must be an integer from %d to %d, known at compile time", name, least,
                  most);
    return (int)v.number.integer;
}

const tr_value *tr_named(tr_evaluator *ev, tr_arguments *args, int least,
                         const char *const *names) {
    int count = 0;
    while (names[count]) count++;
    tr_value *values = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) values[i] = tr_take_keyword(args, names[i], values[i]);
    while (least && values[least - 1].kind) least--;
    const tr_value *given = tr_positional(ev, args, least, count);
    for (int i = 0; i < args->values.count; i++) {
        if (values[i].kind) TR_REFUSE(ev, "%s() is given '%s' twice", args->callee, names[i]);
        values[i] = given[i];
    }
    return values;
}
