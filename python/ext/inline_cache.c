/* The inline cache. Most calls are like the one before: arrays of the same types, shapes and strides,
 * and the same value in each scalar that a proof reads. Such a call is sure to pass the same checks
 * and to choose the same code, so one comparison with a bound launch stands in for all of that. */
#include "kernel.h"
#include "watching.h"

/* Calls of two kinds in turn would otherwise replace the entry each time, and never hit it. */
enum { MISSES_BEFORE_REPLACING = 4 };

static bool can_be_cached(const tr_instance_object *self) {
    const tr_instance *instance = self->compiled;
    return self->recipe == Py_None && !instance->binding.hidden.count &&
           !instance->binding.members.count && !instance->kernel->takes_compounds &&
           !tr_for_gpu(instance->ir) && instance->ir->slot_count <= TR_CACHED_SLOTS &&
           instance->kernel->result_count <= TR_CACHED_RESULTS;
}

void tr_note_miss(const tr_call *c, const tr_variant *variant, const tr_bits *slots) {
    tr_instance_object *self = c->instance;
    if (self->cached ? ++self->misses < MISSES_BEFORE_REPLACING : !variant || !can_be_cached(self))
        return;
    self->misses = 0;
    Py_XSETREF(self->cached, tr_keep_launch(c, variant, slots));
    if (!self->cached) PyErr_Clear(); /* The call has succeeded, and the next needs no cache. */
}

static inline bool read_bits(const tr_place *p, PyObject *object, tr_bits *bits) {
    if (PyLong_CheckExact(object) || PyBool_Check(object)) {
        int overflow;
        int64_t value = PyLong_AsLongAndOverflow(object, &overflow);
        bool is_float = tr_is_float(p->type);
        if (overflow || (!is_float && (value < p->least || value > p->most))) return false;
        *bits = is_float ? tr_convert(p->type, TR_I64, (tr_bits)value) : (tr_bits)value;
        return true;
    }
    if (!tr_is_float(p->type) || !PyFloat_Check(object)) return false;
    *bits = tr_float_bits(p->type, PyFloat_AS_DOUBLE(object));
    return true;
}

static inline int match(tr_instance_object *self, const tr_bound_launch *b,
                        PyObject *const *objects, tr_bits *slots) {
    const tr_instance *instance = b->instance;
    const tr_place *places = instance->places;
    int params = instance->kernel->param_count, count = instance->arg_count;
    tr_bits moved = 0, bits;
    tr_arg array;
    for (int i = 0; i < params; i++) {
        const tr_place *p = &places[i];
        if (p->buffer) {
            if (!tr_read_plain_array(objects[i], &array) ||
                !tr_rebind_array(b, p, &b->args[i], &array, slots, &moved))
                return 0;
        } else if (p->type) {
            if (!read_bits(p, objects[i], &bits) || !tr_rebind_scalar(b, p, bits, slots)) return 0;
        } else {
            int same = tr_match_template(&self->templates, instance->kernel, objects, i);
            if (same != 1) return same;
        }
    }
    int verdict = tr_recheck_guards(self->guards, &self->globals_version);
    if (verdict != TR_UNCHANGED) return verdict == TR_GUARD_ERROR ? -1 : 0;
    if (count > params && tr_reading != TR_NOT_READING) return 0;
    for (int i = params; i < count; i++) {
        if (!tr_read_field(PyTuple_GET_ITEM(self->templates.fields, i - params), objects, &array))
            return -1;
        if (!tr_rebind_array(b, &places[i], &b->args[i], &array, slots, &moved)) return 0;
    }
    return !moved || tr_may_move(b, slots);
}

/* A guard may let another thread replace the entry, so this holds on to it. */
inline int tr_try_cache(tr_instance_object *instance, PyObject *const *objects, tr_bits *slots,
                        const tr_variant **variant) {
    if (!instance->cached) return 0;
    PyObject *kept = Py_NewRef(instance->cached);
    *variant = tr_launch_in(kept)->variant;
    int hit = match(instance, tr_launch_in(kept), objects, slots);
    Py_DECREF(kept);
    if (hit == 1) instance->misses = 0;
    return hit;
}
