/* Complex numbers: structs of `real` and `imag`, whose arithmetic is in prelude/complex.py. */
#include "front/builtin.h"

#include <math.h>

enum { MOST_FACTORS = 100 }; /* Python too finds such powers by multiplying. */

static const char *const part_names[] = {"real", "imag"};

bool tr_is_complex(const tr_value *v) { return v->kind == VALUE_STRUCT && v->tuple.is_complex; }

tr_value tr_complex_type(void) {
    static const tr_value parts[] = {{VALUE_BUILTIN, .text = "float"},
                                     {VALUE_BUILTIN, .text = "float"}};
    return (tr_value){VALUE_STRUCT_TYPE,
                      .tuple = {parts, 2, .is_complex = true, .names = part_names}};
}

tr_value tr_complex_value(tr_evaluator *ev, tr_value real, tr_value imag) {
    tr_value pair = tr_to_matrix(ev, tr_tuple_value(VALUE_TUPLE, (tr_value[]){real, imag}, 2));
    pair = tr_apply2(ev, TR_MUL, pair, tr_float_value(1));
    return (tr_value){VALUE_STRUCT,
                      .tuple = {pair.tuple.items, 2, .is_complex = true, .names = part_names}};
}

/* `complex(x, y)` keeps the type of its parts, and `np.complex64(z)` converts them. */
tr_value tr_construct_complex(tr_evaluator *ev, const tr_value *type, tr_arguments *args) {
    if (args->values.count && !tr_is_scalar(args->values.items) &&
        !tr_is_complex(args->values.items))
        return tr_call_host(ev, *type, args);
    const tr_value *given = tr_named(ev, args, 0, (const char *[]){"real", "imag", NULL});
    tr_value parts[2];
    for (int i = 0; i < 2; i++) parts[i] = given[i].kind ? given[i] : tr_int_value(0);
    tr_value z = tr_is_complex(&parts[0]) || tr_is_complex(&parts[1])
                     ? tr_call_library(ev, "complex._combine", parts, 2)
                     : tr_complex_value(ev, parts[0], parts[1]);
    return type->tuple.items->kind == VALUE_TYPE ? tr_as_type(ev, type, z) : z;
}

bool tr_apply_to_complex(tr_evaluator *ev, tr_op op, const tr_value *operands, tr_value *out) {
    int arity = tr_ops[op].arity, complex = 0;
    for (int i = 0; i < arity; i++) complex += tr_is_complex(&operands[i]);
    if (!complex) return false;
    for (int i = 0; i < arity; i++)
        if (!tr_is_complex(&operands[i]) && !tr_is_scalar(&operands[i]))
            TR_REFUSE(ev, "a complex number cannot be combined with %s",
                      tr_describe(ev, &operands[i]));
    const char *name = tr_format(ev->cx, "complex._%s", tr_ops[op].name);
    if (!tr_find_in_library(ev, name, out) || out->kind != VALUE_FUNC)
        TR_REFUSE(ev, "'%s' is not defined for complex numbers", tr_op_spelling(op));
    if (op == TR_POW && tr_is_whole(&operands[1]) && fabs(tr_real_of(&operands[1])) <= MOST_FACTORS)
        name = "complex._whole_power";
    if (!tr_host_operates(ev, tr_operator_of(op), operands, arity > 1 ? operands + 1 : NULL, out))
        *out = tr_call_library(ev, name, operands, arity);
    return true;
}

bool tr_number_attribute(tr_evaluator *ev, tr_value number, const char *name, tr_value *out) {
    if (strcmp(name, "conjugate") == 0) {
        tr_find_in_library(ev, "complex._conjugate", out);
        *out = tr_method_value(ev, *out, number);
        return true;
    }
    bool is_real = strcmp(name, "real") == 0;
    if (!is_real && strcmp(name, "imag") != 0) return false;
    *out = tr_is_complex(&number) ? number.tuple.items[!is_real]
           : is_real              ? tr_read(ev, number)
                                  : tr_int_value(0);
    return true;
}
