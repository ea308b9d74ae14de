/* The pass pipeline. Each is followed by the simplifier and the verifier. */
#include "driver/driver.h"

#include "analysis/gathers.h"
#include "autodiff/autodiff.h"
#include "autoschedule/autoschedule.h"
#include "lower/lower.h"
#include "prelude/prelude.h"
#include "shader/shader.h"
#include "sparse/lower.h"
#include "vector/vector.h"

static const tr_isa *isa_of(const tr_ir *ir) { return tr_find_isa(ir->options.isa); }
static void schedule_for_isa(tr_ir *ir) { tr_schedule_kernel(ir, &isa_of(ir)->machine); }
static void prepare_vector_loops(tr_ir *ir) { tr_prepare_vector_loops(ir, &isa_of(ir)->machine); }
static void find_edges(tr_ir *ir) { tr_find_edges(ir, &isa_of(ir)->machine); }
static void vectorise(tr_ir *ir) { tr_vectorise(ir, &isa_of(ir)->machine); }

static void lower_trees(tr_ir *ir) { tr_lower_trees(ir, 0); }
static void lower_trees_for_isa(tr_ir *ir) {
    tr_lower_trees(ir, TR_MAX(isa_of(ir)->machine.vector_bits / 32, 1));
}

static void check_loop_bounds(tr_ir *ir) {
    if (!ir->is_derived) tr_check_loop_bounds(ir);
}

static void expand(tr_ir *ir) {
    tr_expand_operators(ir, true);
    tr_lower_halves(ir, false);
}

/* WGSL's fma may round twice. */
static void expand_for_shader(tr_ir *ir) {
    tr_expand_operators(ir, false);
    tr_lower_halves(ir, false);
}

static void expand_for_isa(tr_ir *ir) {
    tr_expand_operators(ir, isa_of(ir)->machine.fuses);
    tr_lower_halves(ir, isa_of(ir)->machine.converts_halves);
}

static void plan_vectors(tr_ir *ir) {
    tr_check_neighbours_together(ir);
    tr_choose_vector_loops(ir, &isa_of(ir)->machine);
    tr_charge_bounded_loops(ir, tr_runs_in_lockstep);
}

/* A C compiler does its own vectorising, but the runtime still needs the cost of each task. It is
 * that of one fixed machine, so that the text is the same wherever it is made. */
static const tr_machine any_machine = {128, 16};
static void schedule(tr_ir *ir) { tr_schedule_kernel(ir, &any_machine); }
static void estimate_costs(tr_ir *ir) { tr_choose_vector_loops(ir, &any_machine); }

enum { LLVM = TR_TO_LLVM, C = TR_TO_C, CUDA = TR_TO_CUDA, WGSL = TR_TO_WGSL };
enum { CALLBACK = TR_TO_CALLBACK, GPU = CUDA | WGSL };
enum { KERNELS = LLVM | C | GPU, VARIANTS = KERNELS | CALLBACK, INSTANCE = VARIANTS + 1 };

/* An instance's passes need only the types. The rest know the layouts, and which claims hold. */
static const struct pass {
    const char *name;
    void (*run)(tr_ir *ir);
    unsigned runs_for;
    tr_level level; /* The one that it lowers the IR to, if any. */
} passes[] = {
    {"barriers", tr_split_at_barriers, INSTANCE},
    {"clamps", tr_drop_idle_clamps, INSTANCE},
    {"bounds", check_loop_bounds, INSTANCE},
    {"sharing", tr_settle_sharing, INSTANCE},
    {"zeros", tr_find_needed_zeros, INSTANCE},
    {"trees", lower_trees_for_isa, LLVM},
    {"trees", lower_trees, C | CUDA},
    {"schedule", schedule_for_isa, LLVM},
    {"schedule", schedule, C | GPU},
    {"types", tr_refuse_missing_types, WGSL},
    {"regions", tr_give_regions_to_threads, GPU},
    {"copies", tr_copy_for_gathers, LLVM},
    {"tables", tr_tabulate_gathers, GPU},
    {"chunks", tr_cut_long_sums, GPU},
    {"scratch", tr_place_scratch, VARIANTS, TR_TASK_LEVEL},
    {"callback", tr_make_callback, CALLBACK},
    {"nests", tr_arrange_nests, KERNELS},
    {"edges", find_edges, LLVM},
    {"wavefronts", tr_skew_sweeps, LLVM},
    {"hoist", tr_hoist_accesses, KERNELS},
    {"outline", tr_outline_parallel_loops, KERNELS},
    {"accumulate", tr_accumulate_in_inner_loops, KERNELS},
    {"unroll", tr_unroll_short_loops, LLVM},
    {"local-arrays", tr_dissolve_local_arrays, LLVM},
    {"ranges", tr_join_ranges, LLVM},
    {"partition", tr_partition_loops, LLVM},
    {"residues", tr_step_over_residues, LLVM},
    {"hoist-again", tr_hoist_again, LLVM},
    {"carry", tr_carry_in_variables, LLVM},
    {"outer-updates", tr_lower_outer_updates, GPU},
    {"threads", tr_map_to_threads, GPU, TR_WARP_LEVEL},
    {"rare-atomics", tr_lower_rare_atomics, VARIANTS},
    {"prelude", tr_inline_prelude, LLVM | WGSL},
    {"expand", expand_for_isa, LLVM},
    {"expand", expand_for_shader, WGSL},
    {"expand", expand, C | CUDA | CALLBACK},
    {"counters", tr_find_counters, LLVM},
    {"guards", tr_guard_ordered_loops, LLVM},
    {"cells", tr_interleave_copies, LLVM},
    {"plan", plan_vectors, LLVM},
    {"costs", estimate_costs, C},
    {"prepare", prepare_vector_loops, LLVM, TR_VECTOR_LEVEL},
    {"vectorise", vectorise, LLVM},
    {"updates", tr_lower_updates, KERNELS},
    {"registers", tr_keep_scratch_in_registers, LLVM},
    {"ends", tr_merge_hoisted_checks, LLVM},
    {"polls", tr_insert_polls, LLVM},
    {"launches", tr_split_into_launches, GPU},
    {"one-launch", tr_make_one_launch, CALLBACK},
    {"frames", tr_frame_launches, WGSL},
    {"emulate", tr_emulate_operators, WGSL},
    {"words", tr_lower_to_words, WGSL},
    {"promote", tr_promote_integers, WGSL},
    {"pairs", tr_split_into_pairs, WGSL},
};

/* They stop after the one called `last`, unless that is NULL. */
static void run_passes(tr_ir *ir, unsigned purpose, const char *last) {
    for (const struct pass *p = passes; p < passes + TR_COUNT(passes); p++) {
        if (!(p->runs_for & purpose)) continue;
        p->run(ir);
        if (p->level) ir->level = p->level;
        tr_simplify(ir);
        tr_verify(ir, p->name);
        if (last && strcmp(p->name, last) == 0) return;
    }
}

void tr_lower_to_loops(tr_ir *ir) {
    tr_spread_stops(ir);
    tr_remove_recursion(ir);
    /* Before the simplifier, so that the numbers depend on the text alone. */
    tr_lower_draws(ir);
    tr_number_names(ir);
    tr_insert_checks(ir);
    tr_make_local_arrays(ir);
    ir->level = TR_LOOP_LEVEL;
}

void tr_run_instance_passes(tr_ir *ir) {
    tr_simplify(ir);
    tr_verify(ir, "checks");
    run_passes(ir, INSTANCE, NULL);
    tr_find_races(ir);
    tr_mark_tested_buffers(ir);
    if (!ir->options.interpret) return;
    tr_guard_stray_accesses(ir); /* The interpreter runs no variant. */
    tr_simplify(ir);
    tr_lower_trees_to_interpret(ir);
}

tr_back_end tr_back_end_with(tr_ctx *cx, const char *pass, tr_back_end preferred) {
    tr_text names = {.cx = cx};
    unsigned found = 0;
    for (const struct pass *p = passes; p < passes + TR_COUNT(passes); p++) {
        if (!(p->runs_for & KERNELS)) continue;
        if (strcmp(p->name, pass) == 0) found |= p->runs_for;
        if (strcmp(p->name, p[-1].name) != 0)
            tr_write(&names, "%s%s", names.bytes ? ", " : "", p->name);
    }
    if (!found)
        tr_fail_with(cx, TR_VALUE_ERROR, "there is no stage 'after:%.40s'; the passes are %s", pass,
                     names.bytes);
    return found & preferred ? preferred : (tr_back_end)(found & -found);
}

tr_ir *tr_specialise(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                     const uint8_t *holds, tr_goal goal) {
    tr_ir *ir = tr_clone_assuming(cx, instance->ir, &instance->claims, holds);
    ir->layouts = layouts;
    ir->block_sizes = goal.block_sizes;
    ir->shader = goal.shader;
    if (goal.back_end != TR_TO_READ) ir->options.arch = tr_arch_of(goal.back_end);
    tr_guard_stray_accesses(ir);
    tr_simplify(ir);
    tr_verify(ir, "claims");
    tr_serialise_races(ir);
    if (goal.back_end == TR_TO_LLVM && ir->options.find_races) tr_insert_probes(ir);
    run_passes(ir, goal.back_end, goal.last_pass);
    if (goal.last_pass || goal.back_end == TR_TO_READ) return ir;
    /* Simplifying would undo these. */
    static void (*const last_passes[])(tr_ir *) = {[TR_CPU] = tr_capture_values,
                                                   [TR_CUDA] = tr_contain_failures,
                                                   [TR_WEBGPU] = tr_structure_control};
    last_passes[ir->options.arch](ir);
    if (tr_for_gpu(ir)) tr_verify(ir, "the last pass");
    return ir;
}
