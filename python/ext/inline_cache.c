/* Most calls are like the one before: arrays of the same types, shapes and strides, and the same
 * value in each scalar that a proof reads. Such a call is sure to pass the same checks and to choose
 * the same code, so one comparison with a precedent stands in for all of that. */
#include "kernel.h"
#include "watching.h"

/* Calls of two kinds in turn would otherwise replace the precedent each time, and never meet it. */
enum { DEPARTURES_BEFORE_REPLACING = 4 };

/* What a parameter or a field was given. */
typedef struct {
    int kind; /* As in a tr_param. */
    tr_type type;
    int slot;
    bool decides;        /* A scalar whose value the choice of code rests on. */
    int64_t least, most; /* Of an integer's type. */
    int rank, element_rank;
    bool written;
} given;

/* It lies in a bytes object and never changes, since a guard may let another thread replace it. */
typedef struct {
    const tr_variant *variant;
    int params, count;
    const tr_bits *slots;
    given items[];
} precedent;

static precedent *precedent_in(PyObject *bytes) { return (precedent *)PyBytes_AS_STRING(bytes); }

/* ---- Setting one ---- */

static given describe_scalar(const tr_instance *instance, tr_type type, int slot) {
    given g = {TR_SCALAR_PARAM, type, slot, instance->long_loops && !tr_is_float(type)};
    for (int i = 0; i < instance->deciding.count; i++)
        g.decides |= instance->deciding.items[i] == slot;
    if (tr_is_float(type)) return g;
    g.least = (int64_t)tr_type_min(type);
    g.most = (int64_t)TR_MIN(tr_type_max(type), INT64_MAX);
    return g;
}

static void describe_arguments(precedent *p, const tr_instance *instance, const tr_arg *args) {
    const tr_buffer_use *use = instance->uses;
    tr_node *const *scalar = instance->ir->params.items;
    for (int i = 0; i < p->count; i++) {
        const tr_param *param = i < p->params ? &instance->kernel->params[i] : NULL;
        given *g = &p->items[i];
        if (!param || param->kind == TR_ARRAY_PARAM) {
            *g = (given){TR_ARRAY_PARAM,       use->type,   use->slot, .rank = use->rank,
                         args[i].element_rank, use->written};
            use++;
        } else if (param->kind == TR_SCALAR_PARAM) {
            *g = describe_scalar(instance, param->type, (*scalar++)->param.slot);
        } else {
            *g = (given){TR_TEMPLATE_PARAM};
        }
    }
}

static bool can_have_precedent(const tr_instance_object *self) {
    const tr_instance *instance = self->compiled;
    return self->recipe == Py_None && !instance->binding.hidden.count &&
           !instance->kernel->takes_compounds && !tr_for_gpu(instance->ir) &&
           instance->ir->slot_count <= TR_PRECEDENT_SLOTS;
}

void tr_note_departure(const tr_call *c, const tr_variant *variant, const tr_bits *slots) {
    tr_instance_object *self = c->instance;
    if (self->precedent ? ++self->departures < DEPARTURES_BEFORE_REPLACING
                        : !variant || !can_have_precedent(self))
        return;
    self->departures = 0;
    const tr_instance *instance = self->compiled;
    int count = tr_arg_count(instance);
    size_t head = sizeof(precedent) + (size_t)count * sizeof(given);
    size_t tail = (size_t)instance->ir->slot_count * sizeof *slots;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(head + tail));
    if (!bytes) {
        PyErr_Clear(); /* The call has succeeded, and the next needs no precedent. */
        return;
    }
    precedent *p = precedent_in(bytes);
    *p = (precedent){variant, instance->kernel->param_count, count,
                     memcpy((char *)p + head, slots, tail)};
    describe_arguments(p, instance, c->args);
    Py_XSETREF(self->precedent, bytes);
}

/* ---- Following one ---- */

static inline bool is_like_scalar(const given *g, PyObject *object, const tr_bits *before,
                                  tr_bits *slots) {
    tr_bits bits;
    if (PyLong_CheckExact(object) || PyBool_Check(object)) {
        int overflow;
        int64_t value = PyLong_AsLongAndOverflow(object, &overflow);
        bool is_float = tr_is_float(g->type);
        if (overflow || (!is_float && (value < g->least || value > g->most))) return false;
        bits = is_float ? tr_convert(g->type, TR_I64, (tr_bits)value) : (tr_bits)value;
    } else if (tr_is_float(g->type) && PyFloat_Check(object)) {
        bits = tr_float_bits(g->type, PyFloat_AS_DOUBLE(object));
    } else {
        return false;
    }
    slots[g->slot] = bits;
    return !g->decides || bits == before[g->slot];
}

/* Sets bits of `moved` if the array lies elsewhere. */
static inline bool is_like_array(const given *g, const tr_arg *array, const tr_bits *before,
                                 tr_bits *slots, tr_bits *moved) {
    int rank = g->rank;
    if (array->type != g->type || array->rank != rank || array->element_rank != g->element_rank ||
        array->on_device || (array->read_only && g->written) || !array->data)
        return false;
    before += g->slot;
    slots += g->slot;
    slots[0] = (uintptr_t)array->data;
    *moved |= slots[0] ^ before[0];
    for (int axis = 0; axis < rank; axis++) {
        tr_bits extent = (tr_bits)array->shape[axis], stride = (tr_bits)array->strides[axis];
        if (extent != before[1 + axis] || stride != before[1 + rank + axis]) return false;
        slots[1 + axis] = extent;
        slots[1 + rank + axis] = stride;
    }
    return true;
}

static inline int follow(const tr_instance_object *self, const precedent *p,
                         PyObject *const *objects, tr_bits *slots) {
    const tr_instance *instance = self->compiled;
    tr_bits moved = 0;
    for (int i = 0; i < p->params; i++) {
        const given *g = &p->items[i];
        tr_arg array;
        if (g->kind == TR_ARRAY_PARAM) {
            if (!tr_read_plain_array(objects[i], &array) ||
                !is_like_array(g, &array, p->slots, slots, &moved))
                return 0;
        } else if (g->kind == TR_SCALAR_PARAM) {
            if (!is_like_scalar(g, objects[i], p->slots, slots)) return 0;
        } else {
            int match = tr_match_template(&self->templates, instance->kernel, objects, i);
            if (match != 1) return match;
        }
    }
    int verdict = PyTuple_GET_SIZE(self->guards) ? tr_check_guards(self->guards) : TR_UNCHANGED;
    if (verdict != TR_UNCHANGED) return verdict == TR_GUARD_ERROR ? -1 : 0;
    if (p->count > p->params && tr_reading != TR_NOT_READING) return 0;
    for (int i = p->params; i < p->count; i++) {
        tr_arg field;
        if (!tr_read_field(PyTuple_GET_ITEM(self->templates.fields, i - p->params), objects,
                           &field))
            return -1;
        if (!is_like_array(&p->items[i], &field, p->slots, slots, &moved)) return 0;
    }
    return !moved || (p->variant->lies_plainly &&
                      tr_lie_plainly(instance->uses, instance->ir->buffers.count, slots));
}

inline int tr_follow_precedent(tr_instance_object *instance, PyObject *const *objects,
                               tr_bits *slots, const tr_variant **variant) {
    if (!instance->precedent) return 0;
    PyObject *bytes = Py_NewRef(instance->precedent);
    *variant = precedent_in(bytes)->variant;
    int follows = follow(instance, precedent_in(bytes), objects, slots);
    Py_DECREF(bytes);
    if (follows == 1) instance->departures = 0;
    return follows;
}
