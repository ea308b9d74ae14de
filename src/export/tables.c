/* Print, as C initialisers, all that the runtime needs to know about a kernel. */
#include "export/export.h"

#include <inttypes.h>

static const char *literal(tr_ctx *cx, const char *text) {
    return text ? tr_string_literal(cx, text, strlen(text)) : "NULL";
}

const char *tr_type_constant(tr_ctx *cx, tr_type type) {
    char *name = tr_format(cx, "TR_%s", type == TR_BOOL ? "bool" : tr_type_name(type));
    for (char *c = name; *c; c++)
        if (*c >= 'a' && *c <= 'z') *c -= 'a' - 'A';
    return name;
}

/* The name of an array of `type` with these items, or "NULL" if there are none. */
static const char *define_array(tr_tables *t, const char *type, const char *items) {
    tr_ctx *cx = t->text.cx;
    if (!items) return "NULL";
    const char *key = tr_format(cx, "%s %s", type, items);
    char *name = tr_find_name(&t->defined, key);
    if (name) return name;
    name = tr_format(cx, "tr_table%d", t->defined.count);
    tr_set_name(cx, &t->defined, key, name);
    tr_write(&t->text, "static %s %s[] = {%s};\n", type, name, items);
    return name;
}

/* Messages quote one line, so each span has just that line for its source. */
static const char *define_span(tr_tables *t, const tr_span *at) {
    tr_ctx *cx = t->text.cx;
    if (!at) return "NULL";
    const char *mark = at->source->text + at->offset, *line = mark;
    while (line > at->source->text && line[-1] != '\n') line--;
    const char *text = tr_string_literal(cx, line, strcspn(line, "\n"));
    const char *source =
        define_array(t, "const tr_source",
                     tr_format(cx, "{%s, %s, %d}", literal(cx, at->source->path), text, at->line));
    int length = TR_MIN(at->length, (int)strcspn(mark, "\n"));
    return define_array(t, "const tr_span",
                        tr_format(cx, "{%s, %d, %d, %d, %s}", source, at->line, (int)(mark - line),
                                  length, define_span(t, at->caller)));
}

static const char *define_pieces(tr_tables *t, const tr_site *site) {
    tr_ctx *cx = t->text.cx;
    tr_text items = {.cx = cx};
    for (int i = 0; i < site->count; i++) {
        const tr_piece *piece = &site->pieces[i];
        tr_write(&items, "\n    {%s, %s, %s, %" PRId64 "},", literal(cx, piece->text),
                 tr_type_constant(cx, piece->type), literal(cx, piece->format), piece->offset);
    }
    return define_array(t, "tr_piece", items.bytes);
}

/* Tables with the same text are one, so the comment says which sites share this. */
static const char *define_flag(tr_tables *t, const tr_ir *ir, const tr_site *site) {
    if (!site->warning) return "NULL";
    return define_array(
        t, "atomic_bool",
        tr_format(t->text.cx, "false /* %s has given warning %d */", ir->name, site->warning));
}

static const char *define_sites(tr_tables *t, const tr_ir *ir) {
    tr_text items = {.cx = t->text.cx};
    bool *used = TR_NEW(items.cx, bool, ir->sites.count);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_BOUNDS || n->kind == TR_REPORT) used[n->index] = true;
    for (int i = 0; i < ir->sites.count; i++) {
        if (!used[i]) continue;
        const tr_site *site = &ir->sites.items[i];
        const char *span = define_span(t, site->at), *pieces = define_pieces(t, site);
        tr_write(&items, "\n    [%d] = {%d, %s, %s, %d, %d, %s},", i, site->status, span, pieces,
                 site->count, site->warning, define_flag(t, ir, site));
    }
    return define_array(t, "const tr_site", items.bytes);
}

static void write_task(tr_tables *t, tr_text *out, const tr_task *task) {
    tr_ctx *cx = out->cx;
    tr_text reductions = {.cx = cx};
    for (int i = 0; i < task->reduction_count; i++)
        tr_write(&reductions, "%s{%d, %s}", i ? ", " : "", task->reductions[i].reducer,
                 tr_type_constant(cx, task->reductions[i].type));
    tr_bits cost = tr_float_bits(TR_F64, TR_MIN(task->cost, 1e18));
    tr_write(out,
             "\n    {.cost = %s, .irregular = %d, .granule = %d, .max_threads = %d, .coarse = %d,"
             "\n     .by_owner = %d, .reduction_count = %d, .reductions = %s, .target_count = %d",
             tr_constant_text(t->printer, TR_F64, cost), task->irregular, task->granule,
             task->max_threads, task->coarse, task->by_owner, task->reduction_count,
             define_array(t, "tr_reduction", reductions.bytes), task->target_count);
    for (int i = 0; i < task->target_count; i++) {
        const tr_target *target = &task->targets[i];
        tr_write(out, ",\n     .targets[%d] = {{%d, %s}, %d, %d}", i, target->reduction.reducer,
                 tr_type_constant(cx, target->reduction.type), target->slot, target->rank);
    }
    tr_write(out, "},");
}

/* The runtime keeps timings in a task, so the comment stops two variants from sharing one. */
static const char *define_tasks(tr_tables *t, const tr_entry *variant) {
    tr_text items = {.cx = t->text.cx};
    if (tr_for_gpu(variant->ir)) return "NULL";
    if (variant->ir->tasks.count) tr_write(&items, " /* %s */", variant->name);
    for (int i = 0; i < variant->ir->tasks.count; i++)
        write_task(t, &items, variant->ir->tasks.items[i]);
    return define_array(t, "tr_task", items.bytes);
}

static const char *proof_text(tr_tables *t, const tr_proof *proof) {
    tr_text ops = {.cx = t->text.cx};
    for (int i = 0; i < proof->op_count; i++) {
        const tr_proof_op *op = &proof->ops[i];
        tr_write(&ops, "\n    {%d, %d, %d, {%s, %s}},", op->kind, op->a, op->b,
                 tr_constant_text(t->printer, TR_I64, (tr_bits)op->range.low),
                 tr_constant_text(t->printer, TR_I64, (tr_bits)op->range.high));
    }
    return tr_format(t->text.cx, "{%s, %d, %d}", define_array(t, "const tr_proof_op", ops.bytes),
                     proof->op_count, proof->claim_count);
}

static const char *define_proof(tr_tables *t, const tr_export_kernel *kernel) {
    const tr_proof *proof = &kernel->instance->claims.proof;
    tr_text assumed = {.cx = t->text.cx};
    for (int i = 0; i < proof->claim_count; i++)
        tr_write(&assumed, i ? ", %d" : "%d", kernel->assumed[i]);
    const char *text = proof_text(t, proof);
    return tr_format(t->text.cx, ".proof = %s, .assumed = %s", text,
                     define_array(t, "const uint8_t", assumed.bytes));
}

/* Returns what the runtime must allocate. A variant for CUDA does that itself. */
static const char *define_scratch(tr_tables *t, const tr_entry *variant) {
    const tr_scratch_plan *plan = &variant->ir->scratch;
    tr_text arrays = {.cx = t->text.cx};
    for (const tr_scratch_array *a = plan->arrays; a && a < plan->arrays + plan->count; a++) {
        tr_write(&arrays, "\n    {%s, %d, %d, %d, %d, %d, {%d", literal(arrays.cx, a->name),
                 a->slot, a->rank, a->element_bytes, a->sharers, a->may_be_large, a->bounds[0]);
        for (int axis = 1; axis < a->rank; axis++) tr_write(&arrays, ", %d", a->bounds[axis]);
        tr_write(&arrays, "}},");
    }
    if (!plan->count) return "NULL";
    const char *proof = proof_text(t, &plan->proof),
               *name = define_array(t, "const tr_scratch_array", arrays.bytes);
    tr_write(&t->text, "static const tr_scratch_plan %s_scratch = {%s, %s, %d, %d, %d};\n",
             variant->name, proof, name, plan->count, plan->first_slot, plan->slot_count);
    return tr_for_gpu(variant->ir) ? "NULL" : tr_format(arrays.cx, "&%s_scratch", variant->name);
}

/* A copy in a block's shared memory has a fixed size. */
static const char *define_copied(tr_tables *t, const tr_ir *ir) {
    tr_text items = {.cx = t->text.cx};
    for (int i = 0; tr_for_gpu(ir) && i < ir->buffers.count && ir->buffers.items[i]->slot >= 0;
         i++) {
        bool copied = false;
        for (int k = 0; k < ir->tasks.count; k++)
            for (int j = 0; j < ir->tasks.items[k]->target_count; j++)
                copied |= ir->tasks.items[k]->targets[j].slot == ir->buffers.items[i]->slot;
        tr_write(&items, i ? ", %d" : "%d", copied);
    }
    return define_array(t, "const uint8_t", items.bytes);
}

static const char *define_guesses(tr_tables *t, const tr_export_kernel *kernel) {
    tr_text items = {.cx = t->text.cx};
    for (int i = 0; kernel->guesses && i < kernel->instance->ir->buffers.count; i++) {
        tr_guess g = kernel->guesses[i];
        tr_write(&items, "%s{%d, %d}", i ? ", " : "", g.members, g.word_pages);
    }
    return define_array(t, "const tr_guess", items.bytes);
}

static const char *define_params(tr_tables *t, const tr_export_kernel *kernel) {
    const tr_instance *instance = kernel->instance;
    tr_ctx *cx = t->text.cx;
    tr_text params = {.cx = cx}, arrays = {.cx = cx};
    int scalar_count = 0, array_count = 0;
    for (int i = 0; i < instance->kernel->param_count; i++) {
        const tr_param *param = &instance->kernel->params[i];
        const tr_buffer_use *use =
            param->kind == TR_ARRAY_PARAM ? &instance->uses[array_count++] : NULL;
        tr_write(&params, "%s{%s, %d}", i ? ", " : "", literal(cx, param->name),
                 use ? use->slot : instance->ir->params.items[scalar_count++]->param.slot);
        if (use)
            tr_write(
                &arrays,
                "\n    {%s, .rank = %d, .slot = %d, .written = %d, .read = %d, .gathered = %d%s},",
                tr_type_constant(cx, use->type), use->rank, use->slot, use->written, use->read,
                use->gathered, kernel->kind == TR_EXPORT_CUDA ? ", .for_gpu = 1" : "");
    }
    const char *params_name = define_array(t, "const tr_exported_param", params.bytes);
    return tr_format(cx, ".param_count = %d, .params = %s, .array_count = %d, .arrays = %s",
                     instance->kernel->param_count, params_name, array_count,
                     define_array(t, "const tr_buffer_use", arrays.bytes));
}

static const char *define_formula(tr_tables *t, const tr_formula *f) {
    if (!f) return "NULL";
    const char *left = define_formula(t, f->left), *right = define_formula(t, f->right);
    const char *constant = tr_constant_text(t->printer, TR_I64, (tr_bits)f->constant);
    return define_array(t, "const tr_formula",
                        tr_format(t->text.cx, "{%d, %s, %d, %d, %s, %s}", f->kind, constant, f->arg,
                                  f->axis, left, right));
}

static const char *define_long_loops(tr_tables *t, const tr_long_loop *loop) {
    if (!loop) return "NULL";
    tr_text fields = {.cx = t->text.cx};
    tr_write(&fields, "{.rank = %d, .next = %s", loop->rank, define_long_loops(t, loop->next));
    for (int k = 0; k < loop->rank; k++) {
        tr_write(&fields, ", .begins[%d] = %s", k, define_formula(t, loop->begins[k]));
        tr_write(&fields, ", .ends[%d] = %s", k, define_formula(t, loop->ends[k]));
    }
    tr_write(&fields, "}");
    return define_array(t, "const tr_long_loop", fields.bytes);
}

static void write_variants(tr_tables *t, tr_text *out, const tr_export_kernel *kernel) {
    const char *scratch = NULL;
    for (tr_assumption i = 0; i < TR_ASSUMPTIONS; i++) {
        const tr_entry *variant = &kernel->variants[TR_MAX(i, kernel->first)];
        const char *sites = define_sites(t, variant->ir);
        /* Its name is the variant's, and the first variant serves all assumptions up to its own. */
        if (!scratch || i > kernel->first) scratch = define_scratch(t, variant);
        tr_write(out, "    .variants[%d] = {%s, %s, %s, %s},\n", i, variant->name, sites,
                 define_tasks(t, variant), scratch);
    }
}

const char *tr_print_tables(tr_tables *t, const tr_export_kernel *kernel, const char *isa) {
    tr_ctx *cx = t->text.cx;
    const tr_ir *ir = kernel->instance->ir;
    tr_text fields = {.cx = cx};
    tr_write(&fields, "{\n    .name = %s, .isa = %s, .slot_count = %d,\n", literal(cx, ir->name),
             literal(cx, isa), ir->slot_count);
    tr_write(&fields, "    .key_slot = %d,\n", ir->random_key ? ir->random_key->param.slot : -1);
    tr_write(&fields, "    %s,\n", define_params(t, kernel));
    tr_write(&fields, "    .copied = %s,\n", define_copied(t, kernel->variants[kernel->first].ir));
    tr_write(&fields, "    %s,\n", define_proof(t, kernel));
    tr_write(&fields, "    .guesses = %s,\n", define_guesses(t, kernel));
    write_variants(t, &fields, kernel);
    if (kernel->instance->for_large_calls)
        tr_write(&fields, "    .has_wide_indices = 1,\n");
    else
        tr_write(&fields, "    .long_loops = %s,\n",
                 define_long_loops(t, kernel->instance->long_loops));
    if (ir->is_derived) tr_write(&fields, "    .is_derivative = 1,\n");
    if (kernel->large)
        tr_write(&fields, "    .large = %s,\n", tr_print_tables(t, kernel->large, isa));
    tr_write(&fields, "}");
    return define_array(t, "const tr_exported", fields.bytes);
}
