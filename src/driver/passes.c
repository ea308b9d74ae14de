/* The order of the passes. Each is followed by the simplifier and the verifier. */
#include "driver/driver.h"

#include "analysis/gathers.h"
#include "analysis/neighbours.h"
#include "autoschedule/autoschedule.h"
#include "lower/lower.h"
#include "prelude/prelude.h"
#include "vector/vector.h"

typedef struct {
    const char *name;
    void (*run)(tr_ir *ir);
} pass;

static const tr_isa *isa_of(const tr_ir *ir) { return tr_find_isa(ir->options.isa); }
static void prepare_vector_loops(tr_ir *ir) { tr_prepare_vector_loops(ir, &isa_of(ir)->machine); }
static void vectorise(tr_ir *ir) { tr_vectorise(ir, &isa_of(ir)->machine); }

static void insert_checks(tr_ir *ir) {
    tr_insert_checks(ir);
    tr_make_local_arrays(ir);
}

static void expand(tr_ir *ir) {
    tr_expand_operators(ir, true);
    tr_lower_halves(ir, false);
}

static void expand_for_isa(tr_ir *ir) {
    tr_expand_operators(ir, isa_of(ir)->machine.fuses);
    tr_lower_halves(ir, isa_of(ir)->machine.converts_halves);
}

static void schedule(tr_ir *ir) {
    tr_check_neighbours_together(ir);
    tr_choose_vector_loops(ir, &isa_of(ir)->machine);
    tr_charge_bounded_loops(ir, tr_runs_in_lockstep);
}

/* These need only the types. */
static const pass instance_passes[] = {
    {"checks", insert_checks},        {"clamps", tr_drop_idle_clamps},
    {"bounds", tr_check_loop_bounds}, {"sharing", tr_settle_sharing},
    {"zeros", tr_find_needed_zeros},
};

/* The rest know the layouts of the arrays, and which claims hold. These add parallel loops. */
static const pass first_cuda_passes[] = {
    {"tables", tr_tabulate_gathers},
    {"chunks", tr_cut_long_sums},
};

/* These are for every back end. */
static const pass common_passes[] = {
    {"scratch", tr_place_scratch},
    {"nests", tr_arrange_nests},
    {"hoist", tr_hoist_accesses},
    {"outline", tr_outline_parallel_loops},
    {"accumulate", tr_accumulate_in_inner_loops},
};

static const pass llvm_passes[] = {
    {"unroll", tr_unroll_short_loops},
    {"local arrays", tr_dissolve_local_arrays},
    {"partition", tr_partition_loops},
    {"hoist again", tr_hoist_again},
    {"carry", tr_carry_in_variables},
    {"rare atomics", tr_lower_rare_atomics},
    {"prelude", tr_inline_prelude},
    {"expand", expand_for_isa},
    {"counters", tr_find_counters},
    {"guards", tr_guard_ordered_loops},
    {"schedule", schedule},
    {"prepare", prepare_vector_loops},
    {"vectorise", vectorise},
    {"updates", tr_lower_updates},
    {"registers", tr_keep_scratch_in_registers},
    {"ends", tr_merge_hoisted_checks},
    {"polls", tr_insert_polls},
};

static const pass cuda_passes[] = {
    {"outer updates", tr_lower_outer_updates},
    {"threads", tr_map_to_threads},
    {"rare atomics", tr_lower_rare_atomics},
    {"expand", expand},
    {"updates", tr_lower_updates},
    {"stages", tr_split_into_stages},
};

static const pass callback_passes[] = {
    {"scratch", tr_place_scratch},           {"callback", tr_make_callback},
    {"rare atomics", tr_lower_rare_atomics}, {"expand", expand},
    {"one stage", tr_make_one_stage},
};

/* A C compiler does its own vectorising, but the runtime still needs the cost of each task. It is
 * that of one fixed machine, so that the text is the same wherever it is made. */
static const tr_machine any_machine = {128, 16};
static void estimate_costs(tr_ir *ir) { tr_choose_vector_loops(ir, &any_machine); }

static const pass c_passes[] = {
    {"rare atomics", tr_lower_rare_atomics},
    {"expand", expand},
    {"costs", estimate_costs},
    {"updates", tr_lower_updates},
};

static void run_passes(tr_ir *ir, const pass *passes, int count) {
    for (int i = 0; i < count; i++) {
        passes[i].run(ir);
        tr_simplify(ir);
        tr_verify(ir, passes[i].name);
    }
}

void tr_run_instance_passes(tr_ir *ir) {
    /* Before the simplifier, so that the numbers depend on the text alone. */
    tr_lower_draws(ir);
    tr_number_names(ir);
    run_passes(ir, instance_passes, TR_COUNT(instance_passes));
    tr_find_races(ir);
    tr_mark_tested_buffers(ir);
}

static tr_ir *copy_for(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                       const uint8_t *holds, tr_arch arch) {
    tr_ir *ir = tr_clone_ir(cx, instance->ir);
    ir->layouts = layouts;
    ir->options.arch = arch;
    tr_assume_claims(ir, &instance->claims, holds);
    tr_simplify(ir);
    tr_verify(ir, "claims");
    tr_serialise_races(ir);
    return ir;
}

static void begin_variant(tr_ir *ir, const tr_machine *machine) {
    tr_schedule_kernel(ir, machine);
    if (tr_for_gpu(ir)) run_passes(ir, first_cuda_passes, TR_COUNT(first_cuda_passes));
    run_passes(ir, common_passes, TR_COUNT(common_passes));
}

tr_ir *tr_specialise(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                     const uint8_t *holds, tr_back_end back_end) {
    if (back_end == TR_TO_READ)
        return copy_for(cx, instance, layouts, holds, instance->ir->options.arch);
    tr_ir *ir = copy_for(cx, instance, layouts, holds, TR_CPU);
    if (back_end == TR_TO_LLVM && ir->options.find_races) tr_insert_probes(ir);
    begin_variant(ir, back_end == TR_TO_C ? &any_machine : &isa_of(ir)->machine);
    switch (back_end) {
    case TR_TO_LLVM: run_passes(ir, llvm_passes, TR_COUNT(llvm_passes)); break;
    case TR_TO_READ: break;
    case TR_TO_C: run_passes(ir, c_passes, TR_COUNT(c_passes)); break;
    }
    tr_capture_values(ir);
    return ir;
}

tr_ir *tr_specialise_for_gpu(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                             const uint8_t *holds, const int *block_sizes) {
    tr_ir *ir = copy_for(cx, instance, layouts, holds, TR_CUDA);
    begin_variant(ir, NULL);
    for (int i = 0; block_sizes && i < ir->tasks.count; i++)
        ir->tasks.items[i]->block_size = block_sizes[i];
    run_passes(ir, cuda_passes, TR_COUNT(cuda_passes));
    tr_contain_failures(ir);
    tr_verify(ir, "failures");
    return ir;
}

tr_ir *tr_specialise_as_callback(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                                 const uint8_t *holds) {
    tr_ir *ir = copy_for(cx, instance, layouts, holds, TR_CUDA);
    run_passes(ir, callback_passes, TR_COUNT(callback_passes));
    tr_contain_failures(ir);
    tr_verify(ir, "failures");
    return ir;
}
