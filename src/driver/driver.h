/* From a declared kernel to a running one.
 *
 * An instance is a kernel's typed IR for one combination of element types, ranks and captured
 * values. A variant is an instance's machine code for one combination of array layouts and proved
 * claims. A host chooses the instance; each launch chooses the variant. */
#pragma once

#include "analysis/claims.h"
#include "cpu/cpu.h"
#include "cuda/compile.h"
#include "front/front.h"
#include "gpu/gpu.h"
#include "runtime/long_loop.h"
#include "webgpu/webgpu.h"

static inline bool tr_for_gpu(const tr_ir *ir) { return ir->options.arch != TR_CPU; }

/* Fills in each default, from the environment where it says. Afterwards `isa` is a static
 * string. */
tr_status tr_resolve_options(tr_options *options, tr_error *error);

typedef struct tr_bound_shader tr_bound_shader;

typedef struct {
    const tr_ir *ir;
    tr_device_program program;
    tr_bound_shader *_Atomic shaders; /* For WebGPU, instead of those. */
} tr_gpu_code;

typedef struct tr_variant {
    struct tr_variant *next;
    tr_ctx cx;
    const tr_layout *layouts;
    bool lies_plainly; /* Its layouts are those of arrays for which tr_lie_plainly holds. */
    const uint8_t *holds;
    const tr_site *sites;
    tr_task *tasks;
    tr_code code;
    tr_scratch_plan scratch;
    const tr_probe *probes; /* As in the IR. */
    int probe_count, first_probe_site;
    tr_gpu_code gpu; /* Instead of `tasks` and `code`. */
} tr_variant;

/* A recent launch's choice, and what it had in the deciding slots. `version` is odd while they are
 * being written, so a launch can read them without writing to a shared cache line. */
typedef struct {
    atomic_uint version;
    tr_variant *_Atomic variant;
    _Atomic tr_bits *inputs;
} tr_memo;

typedef struct tr_race tr_race;
typedef tr_race *_Atomic tr_races;

/* Where one argument of a launch goes. */
typedef struct {
    const tr_buffer *buffer; /* NULL unless it is an array. */
    int slot;                /* -1 for a template. */
    tr_type type;            /* TR_VOID for a template or a hidden argument. */
    int rank;
    bool written;
    bool decides;        /* A scalar whose value the choice of variant rests on. */
    bool is_fixed;       /* Or the choice of instance may, so another value needs another look. */
    int64_t least, most; /* Of an integer's type. */
} tr_place;

/* With more than this, most are fields, which stay where they are. So the addresses are deciding slots
 * too, and a launch that repeats them needs no alias analysis. */
enum { TR_MANY_ARRAYS = 256 };

enum { TR_MEMOS = 4 }; /* A program often gives one kernel a few shapes in turn. */

typedef struct tr_instance {
    tr_ctx cx;
    const tr_declaration *kernel; /* It must outlive the instance. */
    const tr_ir *ir;
    tr_buffer_use *uses;    /* By buffer. */
    const tr_place *places; /* By argument. */
    int arg_count;
    tr_claims claims;
    tr_binding binding;
    tr_dims *element_shapes;        /* By parameter. */
    const tr_long_loop *long_loops; /* Those that some arguments could make very long. */
    bool for_large_calls;           /* With an array or a loop of 2^31 elements or more. */
    tr_variant *_Atomic variants;
    TR_LIST(int) deciding; /* The slots of extents and strides, and those that the proof reads. */
    tr_memo memos[TR_MEMOS];
    atomic_uint next_memo;
    tr_races *races;              /* Those that have been warned of. */
    _Atomic uint64_t *latest_key; /* Of ti.random. Derived instances share it, */
    bool replays_key;             /* and an adjoint takes that one and draws none. */
    /* For derivatives; see derivative.h. */
    const tr_ir *marked; /* Or NULL: the IR with its marks, which has been through no pass. */
    struct tr_derivative *_Atomic derivatives;
    struct tr_instance *_Atomic repeatable;
    const struct tr_regions *_Atomic regions;
} tr_instance;

/* ---- instance.c. `args` has an entry for every parameter, that of a template being ignored. To
 * launch or show an instance, it goes on with one for each of `binding.fields`, an i64 or an f64 for
 * each of `binding.hidden`, and an array for each buffer that a rewrite added. ---- */

/* With `large`, it is for large calls whatever `args` are. */
tr_instance *tr_new_instance(tr_host *host, const tr_declaration *kernel, const tr_arg *args,
                             const tr_value *templates, bool large, tr_error *error);

/* Makes an instance from a copy of another's IR, which `rewrite` changes. It may add arrays to the
 * arguments, with tr_add_buffer. What it adds gets range checks and alias analysis like the rest. The
 * parent must outlive the result. */
typedef void tr_rewrite(tr_ir *ir, void *state);
tr_instance *tr_derive_instance(const tr_instance *parent, tr_rewrite *rewrite, void *state,
                                tr_error *error);
void tr_free_instance(tr_instance *instance);
bool tr_instance_fits(const tr_instance *instance, const tr_arg *args);

/* Whether an array has the type and rank of its place and, if it is a partner, the shape. */
bool tr_fits_place(const tr_instance *instance, const tr_arg *args, int index);
void tr_find_long_loops(tr_instance *instance);

/* ---- variant.c ---- */

/* A variant of NULL, with no error, stands for the interpreter. */
tr_status tr_choose_variant(tr_instance *instance, const tr_bits *slots, tr_hooks *hooks,
                            const tr_variant **variant, tr_error *error);
void tr_free_variants(tr_variant *first);

/* One compilation runs at a time, and fork() waits for it. */
void tr_lock_compiler(void);
void tr_unlock_compiler(void);

/* ---- launch.c. Each of the first three does the next one's work, and more. ---- */

/* Fills the slots, chooses the variant and waits for its turn. */
tr_status tr_run_instance(tr_instance *instance, const tr_arg *args, tr_bits *results,
                          tr_hooks *hooks, tr_error *error);
/* Draws the key for ti.random. */
tr_status tr_run_variant(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                         tr_bits *slots, tr_bits *results, tr_hooks *hooks, tr_error *error);
tr_status tr_launch_variant(const tr_instance *instance, const tr_variant *variant,
                            const tr_arg *args, const tr_bits *slots, tr_bits *results,
                            tr_hooks *hooks, tr_error *error);
void tr_run_machine_code(const tr_variant *variant, tr_run *run);

/* For a host that has no lock to release and no interrupts, and prints to stdout. */
tr_hooks tr_plain_hooks(void *stream);

/* The text for a stage of tr_inspect, or for tr_explain if `stage` is NULL. The caller frees it. */
char *tr_show_instance(tr_instance *instance, const tr_arg *args, const char *stage,
                       tr_error *error);

/* ---- arguments.c ---- */

/* Reports that a parameter was given `got`, such as "a list", and says what it wants. */
tr_status tr_refuse_argument(const tr_declaration *kernel, int index, tr_status status,
                             const char *got, tr_error *error);
tr_status tr_check_arrays(const tr_declaration *kernel, const tr_arg *args, tr_error *error);
tr_status tr_fill_scalar(const tr_declaration *kernel, int index, const tr_arg *arg, tr_bits *slot,
                         tr_error *error);
tr_status tr_fill_slots(const tr_instance *instance, const tr_arg *args, tr_bits *slots,
                        tr_error *error);

/* ---- race_finder.c ---- */

/* Runs a variant that has probes, warns of the races that are not yet known. */
void tr_run_finding_races(tr_run *run, const tr_variant *variant, tr_races *known);
void tr_free_races(tr_race *first);

/* ---- passes.c ---- */
void tr_lower_to_loops(tr_ir *ir); /* From the front end's IR, or from what a rewrite has made. */
void tr_run_instance_passes(tr_ir *ir);

/* No pass runs for TR_TO_READ. A callback is one iteration, for cuFFT; see gpu/callback.c. */
typedef enum {
    TR_TO_READ,
    TR_TO_LLVM,
    TR_TO_C,
    TR_TO_CUDA = 4,
    TR_TO_WGSL = 8,
    TR_TO_CALLBACK = 16
} tr_back_end;

static inline tr_arch tr_arch_of(tr_back_end back_end) {
    return back_end == TR_TO_WGSL ? TR_WEBGPU : back_end >= TR_TO_CUDA ? TR_CUDA : TR_CPU;
}

typedef struct {
    tr_back_end back_end;
    const int *block_sizes; /* As in the IR. */
    const char *last_pass;  /* NULL for all of them. */
    struct tr_shader_goal *shader;
} tr_goal;

/* A lowered copy of the instance's IR. The caller holds the compiler's lock. */
tr_ir *tr_specialise(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                     const uint8_t *holds, tr_goal goal);

/* One that runs this pass. It fails, and lists the passes, if there is none. */
tr_back_end tr_back_end_with(tr_ctx *cx, const char *pass, tr_back_end preferred);

/* ---- show.c ---- */

/* What a launch with these arguments would choose its variant by. */
typedef struct {
    tr_layout *layouts;
    uint8_t *holds;
    const tr_bits *slots;
} tr_launch_facts;

tr_launch_facts tr_find_facts(tr_ctx *cx, const tr_instance *instance, const tr_arg *args,
                              tr_arch arch);

/* ---- gpu.c ---- */

/* A parallel loop with fewer iterations leaves part of the GPU idle. It is 0 for the CPU. */
int tr_small_space(const tr_ir *ir);
const char *tr_gpu_name(const tr_ir *ir);

/* Enough for a launch's threads, if the host can tell how many those are; but no more than `most`. */
int64_t tr_blocks_wanted(const tr_ir *ir, const tr_node *launch, const tr_bits *slots,
                         int64_t most);
bool tr_takes_any_blocks(const tr_ir *ir, const tr_node *launch);

/* All but its blocks. `on_host` has room for each buffer. */
tr_device_call tr_describe_call(const tr_instance *instance, const tr_ir *ir,
                                const tr_device_program *program, const tr_arg *args,
                                const tr_hooks *hooks, tr_host_array *on_host);

const char *tr_cuda_text(const tr_ir *ir);
tr_device_program tr_describe_program(const tr_instance *instance,
                                      const tr_ir *ir); /* Not loaded. */

/* The code lives in the arena. Its program must be unloaded, even if this fails. */
void tr_make_gpu_code(tr_ctx *cx, const tr_instance *instance, const tr_layout *layouts,
                      const uint8_t *holds, tr_gpu_code *code);
void tr_run_gpu_code(const tr_instance *instance, const tr_gpu_code *code, const tr_arg *args,
                     tr_run *run);

/* ---- webgpu.c ---- */

/* Gives each buffer of the instance one of `most` bindings, or 0. Fails only for lack of memory. */
bool tr_choose_bindings(const tr_instance *instance, const tr_bits *slots, int most, int *bindings);
tr_shader tr_describe_shader(const tr_instance *instance, const tr_ir *ir); /* Not loaded. */
static inline bool tr_is_single(const tr_node *n) { return n->type == TR_F32 || n->type == TR_F16; }
int tr_most_groups(const tr_ir *ir, const tr_node *launch);

void tr_run_on_adapter(const tr_instance *instance, const tr_variant *variant, const tr_arg *args,
                       tr_run *run);
void tr_free_shaders(tr_bound_shader *first);

/* ---- memory.c. These are like the functions of runtime/device.h. ---- */
tr_status tr_gpu_allocate(tr_arch arch, void **memory, size_t bytes, tr_error *error);
void tr_gpu_free(void *memory);
tr_status tr_gpu_clear(void *memory, size_t bytes, tr_error *error);
tr_status tr_gpu_write(void *to, const void *from, size_t bytes, tr_error *error);
tr_status tr_gpu_read(void *to, const void *from, size_t bytes, tr_error *error);

/* ---- cache.c. Failures only cost a compile, so none is reported. ---- */
tr_blob tr_cache_load(tr_ctx *cx, const char *key);
void tr_cache_store(tr_ctx *cx, const char *key, tr_blob object);
