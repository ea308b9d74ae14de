/* One kernel of an export for a browser: its parameters, and a shader for each assumption about a call
 * that browser_calls.js tests. A kernel whose arrays and deciding integers are all fixed needs only one. */
#include "export/browser.h"

#include "emit/wgsl.h"
#include "shader/shader.h"

#include <inttypes.h>

typedef struct {
    tr_text *out;
    const tr_web_kernel *kernel;
    const tr_instance *instance;
    tr_launch_facts facts;  /* For the samples. */
    bool *is_fixed;         /* By slot. */
    const uint8_t *assumed; /* As in tr_exported; NULL if there is only one variant. */
} writer;

static bool is_passed_array(const writer *w, const tr_buffer *buffer) {
    return buffer->slot >= 0 && !w->is_fixed[buffer->slot];
}

/* ---- Variants ---- */

/* Unlike in C, typed arrays are always aligned, and TR_STRIDED has only fewer claims than TR_USUAL. */
static const tr_layout *layouts_for(const writer *w, tr_assumption assumption) {
    const tr_ir *ir = w->instance->ir;
    tr_layout *layouts =
        tr_copy(w->out->cx, w->facts.layouts, (size_t)ir->buffers.count * sizeof *layouts);
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *b = ir->buffers.items[i];
        bool is_dense = assumption < TR_ALIASED;
        if (is_passed_array(w, b))
            layouts[i] = (tr_layout){(int16_t)i, (int8_t)(is_dense ? b->rank - 1 : -1),
                                     .c_order = is_dense, .oversized = true};
        for (int k = i; assumption == TR_ALIASED && is_passed_array(w, b) && k-- > 0;) {
            const tr_buffer *other = ir->buffers.items[k];
            if (is_passed_array(w, other) && other->type == b->type && other->rank == b->rank)
                layouts[i].group = (int16_t)k;
        }
        if (assumption != TR_GENERAL || b->slot < 0) continue;
        layouts[i].group = 0;
        layouts[i].tangled = true;
    }
    return layouts;
}

/* The fixed arrays have the first binding. Where arrays may overlap, all the rest have it too. */
static tr_shader_goal *goal_for(const writer *w, tr_assumption assumption) {
    const tr_ir *ir = w->instance->ir;
    int *bindings = TR_NEW(w->out->cx, int, ir->buffers.count), next = TR_FIRST_ARRAY_BINDING;
    for (int passed = 0; passed < 2; passed++) {
        bool any = false;
        for (int i = 0; i < ir->buffers.count; i++) {
            const tr_buffer *b = ir->buffers.items[i];
            if (b->slot < 0 || !(b->read || b->written) || is_passed_array(w, b) != passed)
                continue;
            bindings[i] = TR_MIN(next, TR_PORTABLE_BINDINGS - 1);
            next += passed && assumption < TR_ALIASED;
            any = true;
        }
        next += any && assumption < TR_ALIASED;
    }
    return tr_copy(w->out->cx, &(tr_shader_goal){.bindings = bindings}, sizeof(tr_shader_goal));
}

static const uint8_t *claims_for(const writer *w, tr_assumption assumption) {
    return w->assumed ? tr_assumed_claims(w->out->cx, w->instance, w->assumed, assumption)
                      : w->facts.holds;
}

static int log_slots_of(const tr_ir *ir) {
    int slots = 0;
    for (const tr_site *s = ir->sites.items; s < ir->sites.items + ir->sites.count; s++) {
        if (!s->status && !s->warning) return TR_WORK_FRAME - TR_WORK_LOG;
        if (s->warning) slots += s->count;
    }
    return ir->shader->prints ? TR_MIN(slots, TR_WORK_FRAME - TR_WORK_LOG) : 0;
}

static void write_variant(const writer *w, tr_assumption assumption) {
    tr_text *out = w->out;
    const tr_ir *ir =
        tr_specialise(out->cx, w->instance, layouts_for(w, assumption), claims_for(w, assumption),
                      (tr_goal){TR_TO_WGSL, .shader = goal_for(w, assumption)});
    tr_shader shader = tr_describe_shader(w->instance, ir);
    tr_write(
        out,
        "{\n    slotCount: %d, workSlots: %d, logSlots: %d, bindingCount: %d,\n    bindings: {",
        ir->slot_count, shader.work_slots, log_slots_of(ir), shader.binding_count);
    for (int i = 0; i < shader.array_count; i++)
        tr_write(out, "%d: %d, ", shader.arrays[i].slot, shader.arrays[i].binding);
    tr_write(out, "},\n    launches: [\n");
    const tr_device_launch *described = shader.program.launches;
    for (const tr_node *launch = ir->body.first; launch; launch = launch->next, described++)
        tr_write(out, "      {size: %d, most: %d, threads: %s},\n", described->block_size,
                 tr_most_groups(ir, launch),
                 tr_js_thread_count(out->cx,
                                    launch->index < 0 ? NULL : ir->task_threads[launch->index]));
    tr_write(out, "    ],\n    scratch: ");
    tr_write_js_scratch(out, shader.program.scratch);
    tr_write(out, ",\n    sites: {\n");
    for (int i = 0; i < ir->sites.count; i++) {
        if (!ir->shader->uses_site[i]) continue;
        tr_write(out, "      %d: ", i);
        tr_write_js_site(out, &ir->sites.items[i]);
        tr_write(out, ",\n");
    }
    tr_write(out, "    },\n    code: %s}", tr_js_string(out->cx, tr_wgsl_text(ir)));
}

/* One that would be the same as the one before is null. */
static void write_variants(const writer *w) {
    const tr_claims *claims = &w->instance->claims;
    bool takes_arrays = false;
    for (int i = 0; i < w->instance->ir->buffers.count; i++)
        takes_arrays |= is_passed_array(w, w->instance->ir->buffers.items[i]);
    tr_write(w->out, "  variants: [");
    for (tr_assumption i = TR_USUAL; i < (w->assumed ? TR_ASSUMPTIONS : TR_STRIDED); i++) {
        bool is_new =
            i == TR_USUAL || (i >= TR_ALIASED && takes_arrays) ||
            memcmp(claims_for(w, i), claims_for(w, i - 1), (size_t)claims->claims.count) != 0;
        if (is_new)
            write_variant(w, i);
        else
            tr_write(w->out, "null");
        tr_write(w->out, ", ");
    }
    tr_write(w->out, "],\n");
    if (!w->assumed) return;
    tr_write(w->out, "  proof: ");
    tr_write_js_proof(w->out, &claims->proof);
    tr_write(w->out, ",\n  firstWithout: [");
    for (int k = 0; k < claims->claims.count; k++)
        tr_write(w->out, "%d, ", TR_MAX(w->assumed[k] - TR_USUAL, 0));
    tr_write(w->out, "],\n  deciding: [");
    for (int i = 0; i < claims->slots.count; i++) tr_write(w->out, "%d, ", claims->slots.items[i]);
    tr_write(w->out, "],\n");
}

/* ---- Arguments ---- */

static void write_param(const writer *w, int i) {
    const tr_place *place = &w->instance->places[i];
    const tr_param *param = &w->instance->kernel->params[i];
    tr_write(w->out, "    {name: %s, type: \"%s\", slot: %d", tr_js_string(w->out->cx, param->name),
             tr_type_name(place->type), place->slot);
    if (place->buffer) {
        tr_dims element = w->instance->element_shapes[i];
        tr_write(w->out, ", rank: %d, written: %d, element: ", place->rank, place->written);
        tr_write_js_array(w->out, (int64_t[]){element.rows, element.columns},
                          tr_shape_rank(element));
    }
    tr_write(w->out, "},\n");
}

static void write_arguments(const writer *w, const tr_web_memory *memory) {
    const tr_ir *ir = w->instance->ir;
    tr_bits *slots = tr_copy(w->out->cx, w->facts.slots, (size_t)ir->slot_count * sizeof *slots);
    tr_write(w->out, "  params: [\n");
    for (int i = 0; i < w->instance->arg_count; i++)
        if (tr_is_passed(w->kernel, i)) write_param(w, i);
    tr_write(w->out, "  ],\n  fields: [\n");
    for (int i = 0; i < w->instance->arg_count; i++) {
        const tr_place *place = &w->instance->places[i];
        if (!place->buffer || tr_is_passed(w->kernel, i)) continue;
        slots[place->slot] = tr_offset_in(memory, &w->kernel->args[i]);
        tr_write(w->out, "    {type: \"%s\", slot: %d, rank: %d, written: %d},\n",
                 tr_type_name(place->type), place->slot, place->rank, place->written);
    }
    for (int i = 0; i < ir->params.count; i++) {
        const tr_node *param = ir->params.items[i];
        if (tr_is_single(param)) slots[param->param.slot] = tr_as_single(slots[param->param.slot]);
    }
    tr_write(w->out, "  ],\n  slots: [");
    for (int i = 0; i < ir->slot_count; i++)
        tr_write(w->out, "%" PRId64 "n, ", w->is_fixed[i] ? (int64_t)slots[i] : 0);
    tr_write(w->out, "],\n");
}

/* Returns whether JavaScript passes any that a variant depends on. */
static bool find_fixed_slots(writer *w) {
    const tr_ir *ir = w->instance->ir;
    bool decides = false;
    w->is_fixed = memset(TR_NEW(w->out->cx, bool, ir->slot_count), true, (size_t)ir->slot_count);
    if (ir->random_key) w->is_fixed[ir->random_key->param.slot] = false;
    for (int i = 0; i < w->instance->arg_count; i++) {
        const tr_place *place = &w->instance->places[i];
        if (!tr_is_passed(w->kernel, i)) continue;
        memset(w->is_fixed + place->slot, false, 1 + 2 * (size_t)place->rank);
        decides |= place->buffer || place->decides;
    }
    return decides;
}

void tr_write_web_kernel(tr_text *out, const tr_web_kernel *kernel, const tr_web_memory *memory) {
    const tr_instance *instance = kernel->instance;
    const tr_declaration *declared = instance->kernel;
    writer w = {out, kernel, instance, tr_find_facts(out->cx, instance, kernel->args, TR_WEBGPU)};
    if (find_fixed_slots(&w))
        w.assumed = tr_provable_claims(out->cx, instance, false, w.facts.slots, w.is_fixed);
    const tr_node *key = instance->ir->random_key;
    tr_write(out, "{\n  name: %s, keySlot: %d, returnsList: %d, results: [",
             tr_js_string(out->cx, kernel->name), key ? key->param.slot : -1,
             declared->returns_tuple || declared->returns_compounds);
    for (int i = 0; i < declared->result_count; i++)
        tr_write(out, "\"%s\", ", tr_type_name(declared->results[i]));
    tr_write(out, "],\n  isTooLong: ");
    tr_write_js_loop_test(out, instance);
    tr_write(out, ",\n");
    write_arguments(&w, memory);
    write_variants(&w);
    tr_write(out, "},\n");
}
