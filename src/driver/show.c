/* The texts that `inspect` and `explain` give. */
#include "driver/driver.h"

#include "autoschedule/autoschedule.h"
#include "base/names.h"
#include "emit/c.h"
#include "emit/wgsl.h"
#include "listing/nest_text.h"
#include "shader/shader.h"

#include <stdlib.h>

enum { MAX_QUOTED = 72, USUAL_CAPABILITY = 90 };

typedef struct {
    tr_ctx cx;
    const tr_instance *instance;
    const tr_arg *args;
    const char *stage;
    char *text;
    tr_gpu_code gpu;
} showing;

static void quote(tr_text *out, const tr_span *at) {
    const char *text = at->source->text + at->offset;
    int length = TR_MIN(TR_MIN(at->length, (int)strcspn(text, "\n")), MAX_QUOTED);
    while (length && ((unsigned char)text[length] & 0xC0) == 0x80) length--;
    tr_write(out, "%.*s%s", length, text, length < at->length ? "..." : "");
}

/* Unrolling and inlining repeat loops and accesses, so what was already said is left out. */
static bool is_new(tr_ctx *cx, tr_names *said, const char *text) {
    if (tr_find_name(said, text)) return false;
    tr_set_name(cx, said, text, said);
    return true;
}

static const char *explain_loops(tr_ctx *cx, const tr_ir *ir) {
    tr_text *loops = TR_NEW(cx, tr_text, ir->loops.count), out = {.cx = cx};
    tr_names said = {0};
    for (int i = 0; i < ir->remarks.count; i++) {
        const tr_remark *remark = &ir->remarks.items[i];
        tr_text line = {.cx = cx};
        if (remark->at) {
            tr_write(&line, "line %d, ", remark->at->line);
            quote(&line, remark->at);
            tr_write(&line, ": ");
        }
        tr_write(&line, "%s", remark->text);
        loops[remark->loop - 1].cx = cx;
        if (is_new(cx, &said, tr_format(cx, "%d %s", remark->loop, line.bytes)))
            tr_write(&loops[remark->loop - 1], "  - %s\n", line.bytes);
    }
    for (int i = 0; i < ir->loops.count; i++) {
        const tr_span *at = ir->loops.items[i];
        const char *folder_end = strrchr(at->source->path, '/');
        tr_text entry = {.cx = cx};
        tr_write(&entry, "%s:%d: ", folder_end ? folder_end + 1 : at->source->path, at->line);
        quote(&entry, at);
        tr_write(&entry, "\n%s",
                 loops[i].bytes ? loops[i].bytes : "  - removed: it has no effect\n");
        if (is_new(cx, &said, entry.bytes)) tr_write(&out, "%s", entry.bytes);
    }
    if (ir->automatic_steps) tr_write(&out, "automatic schedule:\n");
    for (const char *step = ir->automatic_steps; step && *step; step = strchr(step, '\n') + 1)
        tr_write(&out, "    %.*s\n", (int)strcspn(step, "\n"), step);
    return tr_text_string(&out);
}

tr_launch_facts tr_find_facts(tr_ctx *cx, const tr_instance *instance, const tr_arg *args,
                              tr_arch arch) {
    const tr_proof *proof = &instance->claims.proof;
    int buffers = instance->ir->buffers.count;
    tr_bits *slots = TR_NEW(cx, tr_bits, instance->ir->slot_count);
    if (tr_fill_slots(instance, args, slots, cx->error)) tr_bail(cx);
    tr_buffer_use *uses = tr_copy(cx, instance->uses, (size_t)buffers * sizeof *uses);
    for (int i = 0; i < buffers; i++) uses[i].for_gpu = arch != TR_CPU;
    tr_launch_facts facts = {TR_NEW(cx, tr_layout, buffers),
                             TR_NEW(cx, uint8_t, proof->claim_count), slots};
    if (tr_find_layouts(uses, buffers, slots, facts.layouts, cx->error)) tr_bail(cx);
    tr_prove(proof, slots, TR_NEW(cx, tr_interval, proof->op_count), facts.holds);
    return facts;
}

static tr_arch own_arch(const showing *s) { return s->instance->ir->options.arch; }

/* A kernel that does not run on an adapter shows what a browser would get. */
static tr_shader_goal *shader_goal(showing *s, const tr_bits *slots) {
    const tr_adapter portable = {.bindings = TR_PORTABLE_BINDINGS};
    const tr_adapter *adapter = own_arch(s) == TR_WEBGPU ? tr_open_adapter(s->cx.error) : &portable;
    if (!adapter) tr_bail(&s->cx);
    int *bindings = TR_NEW(&s->cx, int, s->instance->ir->buffers.count);
    if (!tr_choose_bindings(s->instance, slots, adapter->bindings, bindings))
        tr_fail_with(&s->cx, TR_MEMORY_ERROR, "out of memory");
    return tr_copy(&s->cx, &(tr_shader_goal){adapter->features, bindings}, sizeof(tr_shader_goal));
}

static tr_ir *lowered(showing *s, tr_back_end back_end, const char *last_pass) {
    tr_arch arch = back_end == TR_TO_READ ? own_arch(s) : tr_arch_of(back_end);
    tr_launch_facts facts = tr_find_facts(&s->cx, s->instance, s->args, arch);
    tr_shader_goal *shader = back_end == TR_TO_WGSL ? shader_goal(s, facts.slots) : NULL;
    return tr_specialise(&s->cx, s->instance, facts.layouts, facts.holds,
                         (tr_goal){back_end, .last_pass = last_pass, shader});
}

/* Without a GPU there are no register counts, so the blocks have their usual size. */
static const tr_ir *for_cuda(showing *s) {
    if (own_arch(s) != TR_CUDA) return lowered(s, TR_TO_CUDA, NULL);
    tr_launch_facts facts = tr_find_facts(&s->cx, s->instance, s->args, TR_CUDA);
    tr_make_gpu_code(&s->cx, s->instance, facts.layouts, facts.holds, &s->gpu);
    return s->gpu.ir;
}

static const char *ptx_text(showing *s) {
    const char *text = tr_cuda_text(for_cuda(s));
    int capability =
        own_arch(s) == TR_CUDA ? tr_open_device(s->cx.error)->capability : USUAL_CAPABILITY;
    return tr_compile_cuda(&s->cx, text, capability, true).bytes;
}

static const char *explain_for_cuda(showing *s) {
    const tr_ir *ir = for_cuda(s);
    const tr_device_limits *device = tr_open_device(s->cx.error);
    tr_text out = {.cx = &s->cx};
    tr_write(&out, "kernel %s, for CUDA on %s (sm_%d)\n%s", ir->name, device->name,
             device->capability, explain_loops(&s->cx, ir));
    for (int i = 0; i < s->gpu.program.launch_count; i++) {
        const tr_device_launch *stage = &s->gpu.program.launches[i];
        int blocks =
            tr_resident_blocks(device, stage->block_size, stage->registers, stage->shared_bytes);
        if (stage->block_size == 1)
            tr_write(&out, "launch %d: one thread\n", i + 1);
        else
            tr_write(&out,
                     "launch %d: blocks of %d threads, %d registers, %d bytes of shared memory, "
                     "occupancy %d%%\n",
                     i + 1, stage->block_size, stage->registers, stage->shared_bytes,
                     100 * blocks * stage->block_size / device->threads);
    }
    return out.bytes;
}

static const char *explain_for_webgpu(showing *s) {
    const tr_ir *ir = lowered(s, TR_TO_WGSL, NULL);
    tr_device_program program = tr_describe_program(s->instance, ir);
    tr_text out = {.cx = &s->cx};
    tr_write(&out, "kernel %s, for WebGPU on %s\n%s", ir->name, tr_gpu_name(ir),
             explain_loops(&s->cx, ir));
    for (int i = 0; i < program.launch_count; i++) {
        int threads = program.launches[i].block_size;
        tr_write(&out,
                 threads == 1 ? "launch %d: one thread\n" : "launch %d: blocks of %d threads\n",
                 i + 1, threads);
    }
    return out.bytes;
}

static const char *explain_for_cpu(showing *s) {
    const tr_ir *ir = lowered(s, TR_TO_LLVM, NULL);
    return tr_format(&s->cx, "kernel %s, for %s and up to %d thread%s\n%s", ir->name,
                     ir->options.isa, ir->options.threads, ir->options.threads == 1 ? "" : "s",
                     explain_loops(&s->cx, ir));
}

static const char *c_text(tr_ctx *cx, const tr_ir *ir) {
    tr_printer *p = tr_new_c_printer(cx);
    const char *code = tr_print_c(p, ir, tr_format(cx, "tr_kernel_%s", tr_safe_name(cx, ir->name)));
    return tr_format(cx, "%s\n%s", tr_print_prelude(p), code);
}

static bool is_stage(const showing *s, const char *name) { return strcmp(s->stage, name) == 0; }

static const char *text_of_stage(showing *s) {
    tr_ctx *cx = &s->cx;
    const tr_isa *isa = tr_find_isa(s->instance->ir->options.isa);
    tr_back_end own = (tr_back_end[]){TR_TO_LLVM, TR_TO_CUDA, TR_TO_WGSL}[own_arch(s)];
    if (!s->stage && own == TR_TO_WGSL) return explain_for_webgpu(s);
    if (!s->stage) return own == TR_TO_CUDA ? explain_for_cuda(s) : explain_for_cpu(s);
    if (is_stage(s, "ir")) return tr_print_ir(cx, s->instance->ir);
    if (is_stage(s, "nests")) return tr_print_nests(lowered(s, TR_TO_READ, NULL));
    if (is_stage(s, "choices"))
        return tr_list_schedules(lowered(s, TR_TO_READ, NULL), &isa->machine);
    if (is_stage(s, "loops"))
        return tr_print_ir(cx, own == TR_TO_CUDA ? for_cuda(s) : lowered(s, own, NULL));
    if (strncmp(s->stage, "after:", strlen("after:")) == 0) {
        const char *pass = s->stage + strlen("after:");
        tr_back_end back_end = tr_back_end_with(cx, pass, own);
        return tr_print_ir(cx, lowered(s, back_end, pass));
    }
    if (is_stage(s, "llvm")) return tr_emit_llvm(lowered(s, TR_TO_LLVM, NULL), isa);
    if (is_stage(s, "asm"))
        return tr_compile_llvm(cx, tr_emit_llvm(lowered(s, TR_TO_LLVM, NULL), isa), isa,
                               TR_ASSEMBLY_TEXT)
            .bytes;
    if (is_stage(s, "c")) return c_text(cx, lowered(s, TR_TO_C, NULL));
    if (is_stage(s, "cuda")) return tr_cuda_text(for_cuda(s));
    if (is_stage(s, "ptx")) return ptx_text(s);
    if (is_stage(s, "wgsl")) return tr_wgsl_text(lowered(s, TR_TO_WGSL, NULL));
    tr_fail_with(cx, TR_VALUE_ERROR,
                 "there is no stage '%.40s'; the stages are ir, nests, loops, llvm, asm, c, cuda, "
                 "ptx, wgsl and after:PASS",
                 s->stage);
}

static void show(void *state) {
    showing *s = state;
    s->text = strdup(text_of_stage(s));
    if (!s->text) tr_fail_with(&s->cx, TR_MEMORY_ERROR, "out of memory");
}

char *tr_show_instance(tr_instance *instance, const tr_arg *args, const char *stage,
                       tr_error *error) {
    showing s = {.instance = instance, .args = args, .stage = stage};
    tr_lock_compiler();
    tr_attempt(&s.cx, error, show, &s);
    tr_unload_program(&s.gpu.program);
    tr_unlock_compiler();
    tr_free_arena(&s.cx);
    return s.text;
}
