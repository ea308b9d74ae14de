/* What a class defines for its objects: methods, properties, operators, `[]`, `()` and the rest.
 * The object may be a struct, one that the kernel made, or one that it captured. */
#include "front/builtin.h"

bool tr_ask(tr_evaluator *ev, const char *question, const tr_value *values, int count,
            tr_value *out) {
    return ev->host->ask && tr_answered(ev, ev->host->ask(ev->host, question, values, count, out));
}

static const tr_value *class_of(const tr_value *v) {
    bool has_one =
        v->kind == VALUE_STRUCT && v->tuple.type && v->tuple.type->handle && !v->tuple.is_complex;
    return has_one ? v->tuple.type : NULL;
}

/* In the host's answer, None stands for the object. */
static bool ask_of_class(tr_evaluator *ev, const char *question, tr_value object, const char *name,
                         tr_value after, tr_value *out) {
    tr_value values[] = {class_of(&object) ? *class_of(&object) : object, tr_string_value(name),
                         tr_bool_value(class_of(&object)), after};
    if ((!class_of(&object) && object.kind != VALUE_OBJECT) ||
        !tr_ask(ev, question, values, 4, out))
        return false;
    tr_value_kind kind = out->kind;
    if ((kind == VALUE_METHOD || kind == VALUE_PROPERTY) &&
        out->tuple.items[1].kind == VALUE_NONE) {
        *out = tr_method_value(ev, out->tuple.items[0], object);
        out->kind = kind;
    }
    return true;
}

bool tr_class_attribute(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    tr_value after = {VALUE_NONE};
    if (object.kind == VALUE_SUPER) {
        after = object.tuple.items[0];
        object = object.tuple.items[1];
    }
    return ask_of_class(ev, "class_attribute", object, name, after, out);
}

bool tr_special_method(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    return ask_of_class(ev, "special_method", object, name, (tr_value){VALUE_NONE}, out);
}

bool tr_property_setter(tr_evaluator *ev, tr_value object, const char *name, tr_value *out) {
    return ask_of_class(ev, "setter", object, name, (tr_value){VALUE_NONE}, out);
}

tr_value tr_call_with(tr_evaluator *ev, tr_value method, const tr_value *values, int count) {
    tr_arguments args = {.callee = ""};
    for (int i = 0; i < count; i++) tr_add_argument(ev, &args, NULL, values[i]);
    tr_parse_or_point_here(ev, method.tuple.items[0].handle);
    return tr_call_method(ev, method, &args);
}

bool tr_call_special(tr_evaluator *ev, tr_value object, const char *name, const tr_value *operand,
                     tr_value *out) {
    tr_value method;
    if (!tr_special_method(ev, object, name, &method)) return false;
    *out = tr_call_with(ev, method, operand, operand != NULL);
    if (strcmp(name, "__getitem__") != 0) *out = tr_read(ev, *out);
    return out->kind != VALUE_BUILTIN || strcmp(out->text, "NotImplemented") != 0;
}

/* ---- Operators ---- */

static const char *method_name(tr_evaluator *ev, const char *prefix, const char *name) {
    return tr_format(ev->cx, "__%s%.*s__", prefix, (int)strcspn(name, "_"), name);
}

static const char *reflected_name(tr_evaluator *ev, const char *name) {
    static const char *const mirrored[] = {"lt", "gt", "le", "ge", "eq", "eq", "ne", "ne"};
    for (int i = 0; i < TR_COUNT(mirrored); i++)
        if (strcmp(name, mirrored[i]) == 0) return method_name(ev, "", mirrored[i ^ 1]);
    return method_name(ev, "r", name);
}

/* Python lets a subclass on the right have the first say. */
static bool right_goes_first(tr_evaluator *ev, const tr_value *x, const tr_value *y,
                             const char *reflected) {
    if (!class_of(x) || !class_of(y) || class_of(x)->handle == class_of(y)->handle) return false;
    tr_value values[] = {*class_of(y), *class_of(x), tr_string_value(reflected)}, answer;
    return tr_ask(ev, "overrides", values, 3, &answer) && tr_truth(ev, answer);
}

bool tr_operate_by_method(tr_evaluator *ev, const char *name, const tr_value *x, const tr_value *y,
                          tr_value *out) {
    if (!name || !(tr_may_have_methods(x) || (y && tr_may_have_methods(y)))) return false;
    if (!y) return tr_call_special(ev, *x, method_name(ev, "", name), NULL, out);
    const char *reflected = reflected_name(ev, name);
    bool is_swapped = right_goes_first(ev, x, y, reflected);
    if ((is_swapped && tr_call_special(ev, *y, reflected, x, out)) ||
        tr_call_special(ev, *x, method_name(ev, "", name), y, out) ||
        (!is_swapped && tr_call_special(ev, *y, reflected, x, out)))
        return true;
    if (strcmp(name, "ne") != 0 || !tr_operate_by_method(ev, "eq", x, y, out)) return false;
    *out = tr_apply2(ev, TR_EQ, *out, tr_bool_value(false));
    return true;
}

bool tr_operate_in_place(tr_evaluator *ev, const char *name, tr_value place, tr_value v,
                         tr_value *out) {
    return tr_call_special(ev, place, method_name(ev, "i", name), &v, out);
}

tr_value tr_truth_by_method(tr_evaluator *ev, tr_value v) {
    tr_value truth;
    if (!tr_may_have_methods(&v)) return v;
    if (tr_host_operates(ev, "truth", &v, NULL, &truth)) return truth;
    if (tr_call_special(ev, v, "__bool__", NULL, &truth) ||
        tr_call_special(ev, v, "__len__", NULL, &truth))
        return tr_apply2(ev, TR_NE, truth, tr_int_value(0));
    if (v.kind == VALUE_OBJECT) return v;
    if (v.tuple.is_complex) return tr_apply2(ev, TR_NE, tr_read(ev, v), tr_int_value(0));
    if (v.tuple.is_keywords) return tr_bool_value(v.tuple.count > 0);
    return tr_object_of(&v) ? tr_bool_value(true) : v;
}

/* ---- isinstance ---- */

static const char *sort_of(const tr_value *v) {
    if (tr_is_scalar(v)) return "number";
    if (v->kind == VALUE_MATRIX) return v->shape.columns ? "matrix" : "vector";
    if (v->kind == VALUE_TUPLE) return v->tuple.is_list ? "list" : "tuple";
    if (v->kind == VALUE_STRUCT) return v->tuple.is_complex ? "complex" : "struct";
    return v->kind == VALUE_ARRAY || v->kind == VALUE_STRUCT_FIELD ? "array" : NULL;
}

bool tr_extends(tr_evaluator *ev, const tr_value *v, const tr_value *type) {
    if (!class_of(v) || !type->handle || class_of(v)->handle == type->handle) return false;
    tr_value answer;
    return tr_ask(ev, "is_instance", (tr_value[]){*class_of(v), *type}, 2, &answer) &&
           tr_truth(ev, answer);
}

tr_value tr_call_isinstance(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *v = tr_positional(ev, args, 2, 2), *classes = v + 1;
    if (classes->kind == VALUE_STRUCT_TYPE && classes->tuple.is_complex)
        return tr_bool_value(tr_is_complex(v));
    tr_value now = tr_present(*v), answer;
    if (!sort_of(v) || now.kind == VALUE_NUMBER || (v->handle && v->kind == VALUE_STRUCT_FIELD)) {
        args->values.items[0] = now;
        return tr_call_host(ev, (tr_value){VALUE_BUILTIN, .text = "isinstance"}, args);
    }
    tr_value values[] = {class_of(v) ? *class_of(v) : tr_string_value(sort_of(v)), *classes};
    if (!tr_ask(ev, "is_instance", values, 2, &answer))
        TR_REFUSE(ev,
                  "isinstance() cannot tell these classes apart for %s; name them all, as in "
                  "(int, float)",
                  tr_describe(ev, v));
    return answer;
}
