/* The public function of an exported kernel, in the header and in the code. */
#include "export/export.h"

typedef struct {
    const char *value, *shape, *strides;
} c_param;

typedef struct {
    c_param *params;
    const char **results;
    const char *text;
} signature;

static const char *c_type(tr_ctx *cx, tr_type type) {
    if (type == TR_BOOL) return "bool";
    if (tr_is_float(type)) return type == TR_F64 ? "double" : "float";
    return tr_format(cx, "%s_t", tr_types[type].long_name);
}

/* The parameters take their names first, so that only names of our making have to give way. */
static void choose_names(tr_printer *p, const tr_export_kernel *kernel, signature *s) {
    static const char *const own[] = {"error", "args", "results", "status"};
    const tr_declaration *declaration = kernel->instance->kernel;
    tr_begin_kernel(p, kernel->variants[kernel->first].ir);
    for (int i = 0; i < TR_COUNT(own); i++) tr_new_name(p, own[i]);
    if (kernel->kind == TR_EXPORT_CUDA) tr_new_name(p, "stream");
    for (int i = 0; i < declaration->param_count; i++)
        s->params[i].value = tr_new_name(p, declaration->params[i].name);
    for (int i = 0; i < declaration->param_count; i++) {
        const tr_param *param = &declaration->params[i];
        if (param->kind != TR_ARRAY_PARAM || !param->rank) continue;
        s->params[i].shape = tr_new_name(p, tr_format(p->cx, "%s_shape", param->name));
        s->params[i].strides = tr_new_name(p, tr_format(p->cx, "%s_strides", param->name));
    }
    for (int i = 0; i < declaration->result_count; i++)
        s->results[i] = tr_new_name(
            p, declaration->result_count == 1 ? "result" : tr_format(p->cx, "result%d", i));
}

static const signature *signature_of(tr_printer *p, const tr_export_kernel *kernel) {
    const tr_declaration *declaration = kernel->instance->kernel;
    const tr_buffer_use *use = kernel->instance->uses;
    signature *s = TR_NEW(p->cx, signature, 1);
    s->params = TR_NEW(p->cx, c_param, declaration->param_count);
    s->results = TR_NEW(p->cx, const char *, declaration->result_count);
    choose_names(p, kernel, s);
    tr_text out = {.cx = p->cx};
    tr_write(&out, "tr_status %s(", kernel->name);
    for (int i = 0; i < declaration->param_count; i++) {
        const tr_param *param = &declaration->params[i];
        const c_param *names = &s->params[i];
        bool is_array = param->kind == TR_ARRAY_PARAM, is_const = is_array && !use++->written;
        /* C has no f16, so such an array is given as its bits. */
        tr_type type = is_array && param->type == TR_F16 ? TR_U16 : param->type;
        tr_write(&out, "\n    %s%s %s%s,", is_const ? "const " : "", c_type(p->cx, type),
                 is_array ? "*" : "", names->value);
        if (names->shape)
            tr_write(&out, " const int64_t %s[%d], const int64_t %s[%d],", names->shape,
                     param->rank, names->strides, param->rank);
    }
    for (int i = 0; i < declaration->result_count; i++)
        tr_write(&out, "\n    %s *%s,", c_type(p->cx, declaration->results[i]), s->results[i]);
    if (kernel->kind == TR_EXPORT_CUDA) tr_write(&out, "\n    void *stream,");
    tr_write(&out, "\n    tr_error *error)");
    s->text = out.bytes;
    return s;
}

void tr_declare_export(tr_printer *p, tr_text *out, const tr_export_kernel *kernel) {
    const char *name = kernel->instance->kernel->name;
    tr_write(out, "/* The kernel %s. */\n%s;\n\n", tr_comment_text(p->cx, name, strlen(name)),
             signature_of(p, kernel)->text);
}

static void write_argument(tr_text *out, const tr_param *param, const c_param *names) {
    if (param->kind != TR_ARRAY_PARAM && param->type == TR_F16) {
        tr_write(out, "        {.scalar.f = tr_round_to_half(%s)},\n", names->value);
        return;
    }
    if (param->kind != TR_ARRAY_PARAM) {
        int member = tr_is_float(param->type) ? 'f' : tr_is_signed(param->type) ? 'i' : 'u';
        tr_write(out, "        {.scalar.%c = %s},\n", member, names->value);
        return;
    }
    tr_write(out, "        {%s, .is_array = true, .data = (void *)%s",
             tr_type_constant(out->cx, param->type), names->value);
    if (names->shape)
        tr_write(out, ", .rank = %d, .shape = %s, .strides = %s", param->rank, names->shape,
                 names->strides);
    tr_write(out, "},\n");
}

void tr_define_export(tr_printer *p, tr_text *out, const tr_export_kernel *kernel,
                      const char *table) {
    const tr_declaration *declaration = kernel->instance->kernel;
    const signature *s = signature_of(p, kernel);
    int params = declaration->param_count, results = declaration->result_count;
    tr_write(out, "\n%s\n{\n", s->text);
    if (params) tr_write(out, "    const tr_arg args[] = {\n");
    for (int i = 0; i < params; i++) write_argument(out, &declaration->params[i], &s->params[i]);
    if (params) tr_write(out, "    };\n");
    if (results) tr_write(out, "    tr_bits results[%d] = {0};\n", results);
    tr_write(out, "    const tr_status status = tr_run_exported(%s, %s, %s, %s, error);\n", table,
             params ? "args" : "NULL", results ? "results" : "NULL",
             kernel->kind == TR_EXPORT_CUDA ? "stream" : "NULL");
    for (int i = 0; i < results; i++) {
        tr_type type = declaration->results[i];
        tr_write(out, "    if (status == TR_OK && %s) *%s = (%s)%s(results[%d]);\n", s->results[i],
                 s->results[i], c_type(p->cx, type), tr_is_float(type) ? "tr_bits_float" : "", i);
    }
    tr_write(out, "    return status;\n}\n");
}
