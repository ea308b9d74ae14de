/* Finds the names that the compiler itself defines: functions, operators, types and constants. */
#include "front/builtin.h"

#include <math.h>
#include <stdio.h>

/* Features of Taichi that treadle lacks. Naming one gives a clearer error than a missing name. */
static const struct {
    const char *feature, *names;
} unsupported[] = {
    {"library of sparse grids; use ti.root.pointer", " sparse "},
    {"buffers to fill by hand; a canvas takes fields", " ui.staging_buffer "},
    {"modules compiled ahead of time; see treadle build", " aot "},
    {"textures", " Texture Format types.texture types.rw_texture types.texture_type "},
    {"subgroups of Vulkan; ti.simt.warp has shuffles and votes", " simt.subgroup "},
    {"pointers", " get_addr "},
    {"frexp; ti.bit_cast gives a float's bits", " frexp "},
    {"list of a back end's extensions", " extension DeviceCapability "},
    {"writer of VTK files", " tools.vtk tools.write_vtk "},
    {"report on the machine", " tools.diagnose "},
    {"profiler but that of kernels' times",
     " profiler.CuptiMetric profiler.collect_kernel_profiler_metrics "
     "profiler.get_predefined_cupti_metrics profiler.kernel_metrics "
     "profiler.set_kernel_profiler_metrics profiler.set_kernel_profiler_toolkit "
     "profiler.memory_profiler profiler.print_memory_profiler_info profiler.scoped_profiler "
     "profiler.clear_scoped_profiler_info profiler.print_scoped_profiler_info "},
    {"meshes", " Mesh MeshInstance mesh_local mesh_patch_idx "},
    {"quantised types", " BitpackedFields types.quant "},
};

const char *tr_unsupported_feature(const char *name) {
    const char *bare = tr_after_prefix(name, "ti.");
    char word[64];
    snprintf(word, sizeof word, " %s ", bare ? bare : "");
    for (int i = 0; i < TR_COUNT(unsupported); i++)
        if (strstr(unsupported[i].names, word)) return unsupported[i].feature;
    return NULL;
}

bool tr_find_code(const char *name, tr_builtin *out) {
    for (int i = 0; tr_builtins[i].name; i++) {
        *out = tr_builtins[i];
        if (strcmp(out->name, name) == 0) return true;
    }
    const char *in_math = tr_after_prefix(name, "math."), *bare = tr_after_prefix(name, "ti.");
    for (int op = 0; op < TR_OP_COUNT && (bare || in_math); op++) {
        *out = (tr_builtin){name, tr_call_operator, (tr_op)op};
        if (tr_op_has(out->op, TR_IN_TI) && strcmp(tr_ops[op].name, bare ? bare : in_math) == 0)
            return true;
    }
    return false;
}

static bool find_constant(const char *name, tr_value *out) {
    static const struct {
        const char *name;
        double value;
    } numbers[] = {{"math.pi", M_PI},
                   {"math.tau", 2 * M_PI},
                   {"math.e", M_E},
                   {"math.inf", INFINITY},
                   {"math.nan", NAN}};
    for (int i = 0; i < TR_COUNT(numbers); i++) {
        *out = tr_float_value(numbers[i].value);
        if (strcmp(numbers[i].name, name) == 0) return true;
    }
    const char *bare = tr_after_prefix(name, "ti.types.");
    if (!bare) bare = tr_after_prefix(name, "ti.");
    for (tr_type type = TR_BOOL; bare && type <= TR_F64; type++) {
        *out = (tr_value){VALUE_TYPE, .type = type};
        if (strcmp(bare, tr_types[type].name) == 0 || strcmp(bare, tr_types[type].long_name) == 0)
            return true;
    }
    return false;
}

bool tr_find_builtin(tr_evaluator *ev, const char *name, tr_value *out) {
    tr_builtin found;
    if (find_constant(name, out)) return true;
    *out = tr_complex_type();
    if (strcmp(name, "complex") == 0) return true;
    *out = (tr_value){VALUE_BUILTIN, .text = name};
    if (tr_find_code(name, &found)) return true;
    tr_value ours;
    if (strrchr(name, '.') && strrchr(name, '.')[1] != '_' && tr_find_in_library(ev, name, &ours)) {
        /* A func keeps its name, as its handle would not outlive this evaluator. */
        if (ours.kind != VALUE_FUNC) *out = ours;
        return true;
    }
    const char *feature = tr_unsupported_feature(name);
    if (feature) TR_REFUSE(ev, "%s is not supported: treadle has no %s", name, feature);
    return false;
}

void tr_suggest_builtins(const char *prefix, tr_speller *speller) {
    for (int i = 0; tr_builtins[i].name; i++) {
        const char *bare = tr_after_prefix(tr_builtins[i].name, prefix);
        if (bare && !strchr(bare, '.') && tr_builtins[i].code) tr_consider_name(speller, bare);
    }
    if (strcmp(prefix, "ti.") != 0) return;
    for (int op = 0; op < TR_OP_COUNT; op++)
        if (tr_op_has((tr_op)op, TR_IN_TI)) tr_consider_name(speller, tr_ops[op].name);
    for (tr_type type = TR_BOOL; type <= TR_F64; type++)
        tr_consider_name(speller, tr_type_name(type));
}

bool tr_takes_a_place(const char *name) { return tr_after_prefix(name, "ti.atomic_") != NULL; }
