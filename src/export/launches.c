/* A variant for CUDA. Its launches go in the .cu file, and its entry, which launches them through
 * the runtime, in the C file. All that joins the two is a function that finds a launch. */
#include "export/export.h"

#include "emit/cuda.h"

static void print_finder(tr_text *out, const char *name, int launch_count) {
    tr_write(out, "\nextern \"C\" int %s_find(int stage, void **function) {\n", name);
    tr_write(out, "    const void *const stages[] = {\n");
    for (int i = 0; i < launch_count; i++)
        tr_write(out, "        (const void *)%s_stage%d,\n", name, i);
    tr_write(out, "    };\n    return cudaGetFuncBySymbol((cudaFunction_t *)function, "
                  "stages[stage]);\n}\n");
}

static void print_entry(tr_text *out, const tr_entry *variant, const tr_device_program *program) {
    tr_write(out, "\nint %s_find(int stage, void **function);\n", variant->name);
    const char *scratch =
        program->scratch ? tr_format(out->cx, "&%s_scratch", variant->name) : "NULL";
    if (program->scratch) tr_write(out, "static const tr_scratch_plan %s;\n", scratch + 1);
    tr_write(out, "static void %s(tr_run *run) {\n", variant->name);
    tr_write(out, "    static tr_device_launch stages[] = {\n");
    for (int i = 0; i < program->launch_count; i++)
        tr_write(out, "        {.block_size = %d, .reductions = %d},\n",
                 program->launches[i].block_size, program->launches[i].reductions);
    tr_write(
        out,
        "    };\n    static tr_linked_program linked = {\n"
        "        {.launches = stages, .launch_count = %d, .slot_count = %d, .buffer_count = %d,\n"
        "         .result_count = %d, .prints = %d, .may_fail = %d, .scratch = %s},\n"
        "        %s_find};\n"
        "    tr_launch_linked(&linked, run);\n}\n",
        program->launch_count, program->slot_count, program->buffer_count, program->result_count,
        program->prints, program->may_fail, scratch, variant->name);
}

void tr_export_launches(tr_cuda_export *out, const tr_instance *instance, const tr_entry *variant) {
    tr_device_program program = tr_describe_program(instance, variant->ir);
    if (!program.launch_count) {
        tr_write(&out->entries, "\nstatic void %s(tr_run *run) {}\n", variant->name);
        return;
    }
    const char *prefix = tr_format(out->printer->cx, "%s_", variant->name);
    tr_write(&out->launches, "%s", tr_print_cuda(out->printer, variant->ir, prefix));
    print_finder(&out->finders, variant->name, program.launch_count);
    print_entry(&out->entries, variant, &program);
}
