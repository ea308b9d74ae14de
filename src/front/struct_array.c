/* An argument that is an array of structs or of complex numbers. It is passed as one array for each
 * member, and the kernel sees those as it sees a field of structs. */
#include "front/evaluate.h"

static tr_value for_member(tr_evaluator *ev, const char *name, const tr_value *type,
                           const tr_value *annotation, tr_array_maker *make, void *state) {
    if (type->kind != VALUE_STRUCT_TYPE) {
        int ndim = (int)annotation->tuple.items[1].number.integer;
        tr_value array = {VALUE_ARRAY_TYPE, type->shape,
                          .array = {type->shape.rows ? type->type : tr_type_of_value(ev, type),
                                    ndim < 0 ? -1 : ndim + tr_shape_rank(type->shape),
                                    (tr_boundary)annotation->tuple.items[2].number.integer}};
        return make(ev, name, &array, state);
    }
    if (!type->tuple.count) TR_REFUSE(ev, "an array of structs needs a struct with members");
    tr_value *members = TR_NEW(ev->cx, tr_value, type->tuple.count);
    for (int i = 0; i < type->tuple.count; i++)
        members[i] = for_member(ev, tr_format(ev->cx, "%s.%s", name, type->tuple.names[i]),
                                &type->tuple.items[i], annotation, make, state);
    tr_value whole = tr_struct_value(ev, type, members);
    whole.kind = VALUE_STRUCT_FIELD;
    return whole;
}

tr_value tr_each_member_array(tr_evaluator *ev, const char *name, const tr_value *annotation,
                              tr_array_maker *make, void *state) {
    return for_member(ev, name, annotation->tuple.items, annotation, make, state);
}

tr_value tr_struct_array_type(tr_evaluator *ev, tr_value element, int ndim, tr_boundary boundary) {
    tr_value parts[] = {element, tr_int_value(ndim), tr_int_value(boundary)};
    return tr_tuple_value(VALUE_STRUCT_ARRAY_TYPE, tr_copy(ev->cx, parts, sizeof parts), 3);
}
