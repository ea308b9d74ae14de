#include "runtime/exported.h"

#include "runtime/local.h"
#include "runtime/processor.h"
#include "runtime/random.h"

/* The kernel whose indices are wide enough for these arguments, or NULL. */
static const tr_exported *kernel_for(const tr_exported *kernel, const tr_arg *args,
                                     tr_error *error) {
    bool is_large = false;
    for (int i = 0; i < kernel->param_count; i++) {
        if (args[i].is_array && !tr_is_valid(&args[i])) {
            tr_report(error, TR_VALUE_ERROR, NULL,
                      "%s(): argument '%s' has no data, no shape, or a negative extent",
                      kernel->name, kernel->params[i].name);
            return NULL;
        }
        is_large |= args[i].is_array && tr_is_large(&args[i]);
    }
    if (kernel->has_wide_indices || !(is_large || tr_any_is_long(kernel->long_loops, args)))
        return kernel;
    if (!kernel->large)
        tr_report(error, TR_VALUE_ERROR, NULL,
                  "%s(): an array or a loop has 2**31 elements or more, but the kernel does not "
                  "compile with 64-bit indices",
                  kernel->name);
    return kernel->large;
}

static void put_arguments(const tr_exported *kernel, const tr_arg *args, tr_bits *slots) {
    for (int i = 0; i < kernel->param_count; i++) {
        const tr_exported_param *param = &kernel->params[i];
        if (args[i].is_array)
            tr_put_array(&args[i], slots + param->slot);
        else
            slots[param->slot] = args[i].scalar.u;
    }
}

/* The first variant whose claims hold. With no memory for the proof, nothing is proved. */
static tr_assumption first_proved(const tr_exported *kernel, const tr_bits *slots) {
    const tr_proof *proof = &kernel->proof;
    TR_LOCAL(tr_interval, intervals, tr_proof_room(proof));
    if (!intervals) return TR_GENERAL;
    uint8_t *holds = (uint8_t *)(intervals + proof->op_count);
    tr_prove(proof, slots, intervals, holds);
    tr_assumption first = TR_LIKELY;
    for (int i = 0; i < proof->claim_count; i++)
        if (!holds[i]) first = TR_MAX(first, kernel->assumed[i]);
    return first;
}

static bool is_right(tr_guess guess, const tr_layout *l) {
    return (!guess.members || guess.members == l->members) &&
           (!guess.word_pages || (l->word_pages && l->word_pages <= guess.word_pages));
}

static tr_assumption most_that_holds(const tr_exported *kernel, const tr_bits *slots) {
    TR_LOCAL(tr_layout, layouts, kernel->array_count);
    tr_error ignored;
    if (!layouts || tr_find_layouts(kernel->arrays, kernel->array_count, slots, layouts, &ignored))
        return TR_GENERAL;
    tr_assumption first = TR_LIKELY;
    for (int i = 0; i < kernel->array_count; i++) {
        const tr_layout *l = &layouts[i];
        if (l->tangled || l->misaligned) return TR_GENERAL;
        bool is_usual = l->c_order && !(l->oversized && kernel->copied && kernel->copied[i]);
        if (l->group != i || (l->wide && !kernel->has_wide_indices)) first = TR_ALIASED;
        if (!is_usual) first = TR_MAX(first, TR_STRIDED);
        if (kernel->guesses && !is_right(kernel->guesses[i], l)) first = TR_MAX(first, TR_USUAL);
    }
    tr_assumption proved = first_proved(kernel, slots);
    return TR_MAX(first, proved);
}

static tr_status refuse_overlaps(const tr_exported *kernel, const tr_bits *slots, tr_error *error) {
    TR_LOCAL(tr_layout, layouts, kernel->array_count);
    if (!layouts) return tr_lacks_memory(error);
    tr_status status = tr_find_layouts(kernel->arrays, kernel->array_count, slots, layouts, error);
    for (int i = 0; !status && i < kernel->array_count; i++)
        if (layouts[i].tangled || layouts[i].group != i)
            status =
                tr_report(error, TR_VALUE_ERROR, NULL,
                          "%s(): an exported derivative needs written arrays that overlap no other",
                          kernel->name);
    return status;
}

/* Counting the cores reads files, so it is done once. */
static int exported_threads(tr_error *error) {
    static atomic_int known;
    if (!known) known = tr_default_threads(error);
    return known;
}

tr_status tr_run_exported(const tr_exported *kernel, const tr_arg *args, tr_bits *results,
                          void *stream, tr_error *error) {
    tr_error unwanted;
    if (!error) error = &unwanted;
    if (kernel->isa && !tr_processor_runs(kernel->isa))
        return tr_report(error, TR_VALUE_ERROR, NULL,
                         "%s(): this processor cannot run %s code; build it with another "
                         "TREADLE_ISA",
                         kernel->name, kernel->isa);
    kernel = kernel_for(kernel, args, error);
    if (!kernel) return TR_VALUE_ERROR;
    TR_LOCAL(tr_bits, slots, kernel->slot_count);
    if (!slots) return tr_lacks_memory(error);
    memset(slots, 0, (size_t)kernel->slot_count * sizeof *slots);
    tr_run run = {.slots = slots, .results = results, .error = error, .stream = stream};
    run.threads = exported_threads(error);
    if (!run.threads) return TR_VALUE_ERROR;
    put_arguments(kernel, args, slots);
    if (kernel->is_derivative && refuse_overlaps(kernel, slots, error)) return error->status;
    if (kernel->key_slot >= 0) slots[kernel->key_slot] = tr_next_key();
    const tr_exported_variant *variant = &kernel->variants[most_that_holds(kernel, slots)];
    run.sites = variant->sites;
    run.tasks = variant->tasks;
    tr_begin_run(&run);
    if (variant->scratch)
        tr_run_with_scratch(variant->scratch, variant->entry, &run);
    else
        variant->entry(&run);
    return tr_end_run(&run);
}
