#include "runtime/long_loop.h"

#include <math.h>

static double value_of_formula(const tr_formula *f, const tr_arg *args) {
    if (f->kind == TR_IS_CONSTANT) return (double)f->constant;
    if (f->kind == TR_IS_SCALAR) return (double)args[f->arg].scalar.i;
    if (f->kind == TR_IS_EXTENT) return (double)args[f->arg].shape[f->axis];
    double left = value_of_formula(f->left, args), right = value_of_formula(f->right, args);
    switch (f->kind) {
    case TR_IS_SUM: return left + right;
    case TR_IS_GAP: return left - right;
    case TR_IS_PRODUCT: return left * right;
    case TR_IS_QUOTIENT: return floor(left / right);
    case TR_IS_LEAST: return TR_MIN(left, right);
    default: return TR_MAX(left, right);
    }
}

bool tr_any_is_long(const tr_long_loop *loop, const tr_arg *args) {
    for (; loop; loop = loop->next) {
        double count = 1;
        for (int k = 0; k < loop->rank; k++) {
            double trips =
                value_of_formula(loop->ends[k], args) - value_of_formula(loop->begins[k], args);
            count *= TR_MAX(trips, 0);
        }
        if (count > INT32_MAX) return true;
    }
    return false;
}
