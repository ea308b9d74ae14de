#include "driver/derivative.h"

#include "runtime/local.h"

#include <stdlib.h>

const char *tr_argument_name(const tr_instance *instance, int index) {
    if (index < instance->kernel->param_count) return instance->kernel->params[index].name;
    return instance->places[index].buffer ? tr_title_of(instance->places[index].buffer) : "";
}

/* ---- What is asked for ---- */

static bool has_same_shape(const tr_arg *a, const tr_arg *b) {
    return a->rank == b->rank &&
           (!a->rank || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0);
}

static tr_status check_partner(const tr_instance *primal, int index, const tr_arg *arg,
                               const tr_arg *partner, tr_error *error) {
    const tr_place *place = &primal->places[index];
    const char *kernel = primal->kernel->name, *name = tr_argument_name(primal, index);
    if (!tr_is_float(place->type))
        return tr_report(error, TR_TYPE_ERROR, NULL,
                         "%s(): '%s' does not hold floats, so it has no derivative", kernel, name);
    if (partner->is_array && tr_is_valid(partner) && partner->type == place->type &&
        has_same_shape(partner, place->buffer ? arg : &(tr_arg){0}))
        return TR_OK;
    return tr_report(error, TR_VALUE_ERROR, NULL,
                     "%s(): the derivative of '%s' must be an array of its type and shape", kernel,
                     name);
}

static bool is_same_view(const tr_arg *a, const tr_arg *b) {
    tr_bits slots[2][1 + 2 * TR_MAX_RANK];
    tr_put_array(a, slots[0]);
    tr_put_array(b, slots[1]);
    return memcmp(slots[0], slots[1], (1 + 2 * (size_t)a->rank) * sizeof(tr_bits)) == 0;
}

static tr_status check_overlaps(const tr_instance *primal, const tr_layout *layouts,
                                const tr_arg *const *partners, tr_error *error) {
    for (int i = 0; i < primal->arg_count; i++) {
        const tr_buffer *array = primal->places[i].buffer;
        const char *fault = array && layouts[array->index].tangled
                                ? "overlaps itself, or part of another array, and is written"
                                : NULL;
        for (int k = 0; !fault && array && partners[i] && k < i; k++)
            if (partners[k] && primal->places[k].buffer &&
                layouts[primal->places[k].buffer->index].group == layouts[array->index].group &&
                !is_same_view(partners[i], partners[k]))
                fault = "is passed twice, with two different arrays for its derivative";
        if (fault)
            return tr_report(
                error, TR_VALUE_ERROR, NULL,
                "%s() cannot be differentiated for these arguments: the memory of '%s' %s",
                primal->kernel->name, tr_title_of(array), fault);
    }
    return TR_OK;
}

static tr_status find_same_arrays(const tr_instance *primal, const tr_bits *slots,
                                  const tr_arg *const *partners, int *same_as, tr_error *error) {
    int count = primal->ir->buffers.count;
    for (int i = 0; i < count; i++) same_as[i] = i;
    TR_LOCAL(tr_layout, layouts, count);
    if (!layouts) return tr_lacks_memory(error);
    if (tr_find_layouts(primal->uses, count, slots, layouts, error) ||
        check_overlaps(primal, layouts, partners, error))
        return error->status;
    for (int i = 0; i < count; i++)
        if (primal->uses[i].slot >= 0) same_as[i] = layouts[i].group;
    return TR_OK;
}

/* ---- Finding and making ---- */

static bool serves(const tr_derivative *known, const tr_derivation *wanted, const tr_ir *primal) {
    const tr_derivation *own = &known->derivation;
    return own->mode == wanted->mode && own->state == wanted->state &&
           own->is_by_hand == wanted->is_by_hand && own->pair_count == wanted->pair_count &&
           known->is_general == !wanted->slots &&
           memcmp(own->paired, wanted->paired, (size_t)own->pair_count * sizeof(int)) == 0 &&
           memcmp(own->same_as, wanted->same_as, (size_t)primal->buffers.count * sizeof(int)) ==
               0 &&
           tr_meets_assumptions(own, wanted->slots);
}

typedef struct {
    const tr_derivation *wanted;
    int buffer_count;
    tr_derivative *made;
} request;

static void differentiate(tr_ir *ir, void *state) {
    request *r = state;
    r->made = TR_NEW(ir->cx, tr_derivative, 1);
    r->made->is_general = !r->wanted->slots;
    tr_derivation *own = &r->made->derivation;
    *own = *r->wanted;
    own->paired = tr_copy(ir->cx, own->paired, (size_t)own->pair_count * sizeof(int));
    own->same_as = tr_copy(ir->cx, own->same_as, (size_t)r->buffer_count * sizeof(int));
    tr_refuse_changes_of_trees(ir, own);
    tr_differentiate(ir, own);
    tr_refuse_lost_activity(ir, own);
    own->slots = NULL;
}

static void keep(tr_instance *parent, tr_derivative *entry, tr_instance *made) {
    entry->instance = made;
    entry->next = parent->derivatives;
    while (!atomic_compare_exchange_weak(&parent->derivatives, &entry->next, entry)) continue;
}

static const tr_derivative *find_or_make(tr_instance *primal, const tr_derivation *wanted,
                                         tr_error *error) {
    for (const tr_derivative *known = primal->derivatives; known; known = known->next)
        if (!known->promises && serves(known, wanted, primal->ir)) return known;
    request r = {wanted, primal->ir->buffers.count};
    tr_instance *instance = tr_derive_instance(primal, differentiate, &r, error);
    if (instance) instance->replays_key |= wanted->mode == TR_REVERSE;
    if (!instance) return NULL;
    keep(primal, r.made, instance);
    return r.made;
}

const tr_derivative *tr_find_derivative(tr_instance *primal, const tr_arg *args,
                                        const tr_pairing *pairing, tr_error *error) {
    TR_LOCAL(tr_bits, slots, primal->ir->slot_count);
    TR_LOCAL(int, paired, primal->arg_count);
    TR_LOCAL(int, same_as, primal->ir->buffers.count);
    if (!slots || !paired || !same_as) {
        tr_lacks_memory(error);
        return NULL;
    }
    tr_derivation wanted = {
        pairing->mode,      pairing->state, paired, 0, same_as, pairing->is_general ? NULL : slots,
        pairing->is_by_hand};
    for (int i = 0; i < primal->arg_count; i++) {
        if (!pairing->partners[i]) continue;
        if (check_partner(primal, i, &args[i], pairing->partners[i], error)) return NULL;
        paired[wanted.pair_count++] = primal->places[i].slot;
    }
    if (tr_fill_slots(primal, args, slots, error) ||
        find_same_arrays(primal, slots, pairing->partners, same_as, error))
        return NULL;
    return find_or_make(primal, &wanted, error);
}

bool tr_wants_before(const tr_derivative *derivative, const tr_place *place) {
    const tr_derivation *d = &derivative->derivation;
    return place->buffer && d->wants_before[d->same_as[place->buffer->index]];
}

/* ---- What else a derivative's caller needs ---- */

static void make_repeatable(tr_ir *ir, void *unused) { tr_make_repeatable(ir); }

tr_instance *tr_repeatable(tr_instance *instance, tr_error *error) {
    tr_instance *known = instance->repeatable;
    if (known) return known;
    tr_instance *made = tr_depends_on_timing(instance->ir)
                            ? tr_derive_instance(instance, make_repeatable, NULL, error)
                            : instance;
    if (!made || atomic_compare_exchange_strong(&instance->repeatable, &known, made)) return made;
    if (made != instance) tr_free_instance(made);
    return known;
}

typedef struct {
    const tr_instance *parent;
    const uint8_t *promises;
    tr_derivative *made;
} promising;

static void use_promises(tr_ir *ir, void *state) {
    promising *p = state;
    p->made = TR_NEW(ir->cx, tr_derivative, 1);
    p->made->promises = tr_copy(ir->cx, p->promises, (size_t)p->parent->arg_count);
    uint8_t *by_buffer = TR_NEW(ir->cx, uint8_t, ir->buffers.count);
    for (int i = 0; i < p->parent->arg_count; i++)
        for (int k = 0; k < ir->buffers.count; k++)
            if (p->parent->places[i].buffer &&
                ir->buffers.items[k]->slot == p->parent->places[i].slot)
                by_buffer[k] = p->promises[i];
    tr_use_promises(ir, by_buffer);
}

tr_instance *tr_with_promises(tr_instance *instance, const uint8_t *promises, tr_error *error) {
    for (const tr_derivative *known = instance->derivatives; known; known = known->next)
        if (known->promises && memcmp(known->promises, promises, (size_t)instance->arg_count) == 0)
            return known->instance;
    promising p = {instance, promises};
    tr_instance *made = tr_derive_instance(instance, use_promises, &p, error);
    if (made) keep(instance, p.made, made);
    return made;
}

static void find_regions(void *state) {
    tr_instance *instance = state;
    if (!instance->regions) instance->regions = tr_find_regions(instance->ir);
}

const tr_regions *tr_regions_of(tr_instance *instance, tr_error *error) {
    if (instance->regions) return instance->regions;
    tr_lock_compiler();
    tr_attempt(&instance->cx, error, find_regions, instance);
    tr_unlock_compiler();
    return instance->regions;
}
