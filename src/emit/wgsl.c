/* The launches of a kernel as a WGSL module. */
#include "emit/wgsl.h"

#include "webgpu/interface.h"

typedef struct {
    const char **names; /* By buffer, once it has been declared. */
    bool *is_atomic;    /* Likewise. WGSL allows no plain access to such words. */
    tr_text globals, locals;
    bool broadcasts;
} wgsl_file;

static wgsl_file *file_of(const tr_printer *p) { return p->state; }

/* ---- Memory. Launches may declare one binding in different ways, as each uses only its own. ---- */

static const char *declare_words(tr_printer *p, const tr_buffer *words) {
    wgsl_file *f = file_of(p);
    const char *name = tr_format(p->cx, "%s_w%d", tr_safe_name(p->cx, words->name), words->index);
    const char *type = tr_type_name(words->type);
    if (f->is_atomic[words->index]) type = tr_format(p->cx, "atomic<%s>", type);
    if (!words->on_stack)
        tr_write(&f->globals, "@group(0) @binding(%d) var<storage, read_write> %s: array<%s>;\n",
                 words->number, name, type);
    else
        tr_write(words->per_block ? &f->globals : &f->locals, "%s %s: array<%s, %d>;\n",
                 words->per_block ? "var<workgroup>" : "    var", name, type,
                 (int)words->extents[0]->bits);
    return name;
}

/* WGSL refuses to compile a constant index past the end, even if it is never reached. */
static const char *word_of(tr_printer *p, const tr_node *n) {
    const tr_buffer *words = n->access.buffer;
    const char **name = &file_of(p)->names[words->index];
    if (!*name) *name = declare_words(p, words);
    const tr_node *index = n->in[0];
    bool is_outside = index->kind == TR_CONST &&
                      index->bits >= (words->on_stack ? words->extents[0]->bits : INT32_MAX);
    return tr_format(p->cx, "%s[%s]", *name, is_outside ? "0" : tr_text_of(p, index));
}

static void print_access(tr_printer *p, const tr_node *n) {
    static const char *const updates[TR_OP_COUNT] = {
        [TR_ADD] = "Add", [TR_SUB] = "Sub", [TR_MIN] = "Min", [TR_MAX] = "Max",
        [TR_AND] = "And", [TR_OR] = "Or",   [TR_XOR] = "Xor"};
    tr_ctx *cx = p->cx;
    bool is_atomic = file_of(p)->is_atomic[n->access.buffer->index];
    const char *word = word_of(p, n), *value = n->count > 1 ? tr_text_of(p, n->in[1]) : NULL;
    if (n->kind == TR_LOAD)
        tr_define_value(p, n, is_atomic ? tr_format(cx, "atomicLoad(&%s)", word) : word);
    else if (n->kind == TR_STORE)
        tr_print_line(p, is_atomic ? "atomicStore(&%s, %s);" : "%s = %s;", word, value);
    else if (n->kind == TR_ATOMIC)
        tr_define_value(p, n, tr_format(cx, "atomic%s(&%s, %s)", updates[n->op], word, value));
    else
        tr_define_value(p, n,
                        tr_format(cx, "atomicCompareExchangeWeak(&%s, %s, %s).exchanged", word,
                                  tr_text_of(p, n->in[2]), value));
}

/* ---- Threads ---- */

static void print_broadcast(tr_printer *p, const tr_node *n) {
    file_of(p)->broadcasts = true;
    tr_print_line(p, "if (tr_thread == 0u) { tr_condition = u32(%s); }", tr_text_of(p, n->in[0]));
    tr_define_value(p, n, "bool(workgroupUniformLoad(&tr_condition))");
}

static bool take(tr_printer *p, const tr_node *n) {
    if (tr_is_access(n))
        print_access(p, n);
    else if (n->kind == TR_BROADCAST)
        print_broadcast(p, n);
    else if (n->kind == TR_BARRIER)
        tr_print_line(p, "storageBarrier(); workgroupBarrier();");
    else if (n->kind == TR_SHARE)
        tr_name_value(p, n,
                      n->index == TR_SHARE_THREAD ? "tr_thread"
                      : n->index == TR_SHARE_PART ? "tr_group.x"
                                                  : "tr_groups.x");
    else
        return false;
    return true;
}

static const tr_dialect wgsl_dialect = {.typedefs = "",
                                        .qualifier = "fn",
                                        .syntax = &tr_wgsl_syntax,
                                        .take = take,
                                        .filter = tr_hide_value};

/* ---- Launches ---- */

static const char *param_word(tr_ctx *cx, int word) {
    return tr_format(cx, "tr_params[%d].%c", word / 4, "xyzw"[word % 4]);
}

static void print_launch(tr_printer *p, tr_text *out, const tr_node *launch, int number) {
    wgsl_file *f = file_of(p);
    f->locals = (tr_text){.cx = p->cx};
    tr_body body = tr_print_body(p, &launch->body);
    tr_write(out,
             "\n@compute @workgroup_size(%d)\n"
             "fn stage%d(@builtin(local_invocation_index) tr_thread: u32,\n"
             "          @builtin(workgroup_id) tr_group: vec3u,\n"
             "          @builtin(num_workgroups) tr_groups: vec3u) {\n"
             "    tr_zero = %s;\n",
             launch->index < 0 ? 1 : p->ir->tasks.items[launch->index]->block_size, number,
             param_word(p->cx, 2 * (TR_HEAD_SLOTS + TR_ZERO_SLOT)));
    for (int i = 0; i < body.inputs.count; i++)
        tr_write(out, "    let %s = %s;\n", body.inputs.items[i].name,
                 param_word(p->cx, body.inputs.items[i].slot));
    tr_write(out, "%s%s}\n", tr_text_string(&f->locals), body.text);
}

const char *tr_wgsl_text(const tr_ir *ir) {
    tr_ctx *cx = ir->cx;
    wgsl_file f = {TR_NEW(cx, const char *, ir->buffers.count), TR_NEW(cx, bool, ir->buffers.count),
                   .globals.cx = cx};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_ATOMIC || n->kind == TR_SWAP || (tr_is_access(n) && n->access.watched))
            f.is_atomic[n->access.buffer->index] = true;
    tr_printer *p = tr_new_printer(cx, &wgsl_dialect, &f);
    tr_begin_kernel(p, ir);
    tr_text launches = {.cx = cx};
    int number = 0;
    TR_EACH (launch, &ir->body) print_launch(p, &launches, launch, number++);
    return tr_format(cx,
                     "@group(0) @binding(%d) var<uniform> tr_params: array<vec4u, %d>;\n%s%s"
                     "var<private> tr_zero: u32;\n%s%s",
                     TR_PARAMS_BINDING, (TR_HEAD_SLOTS + ir->slot_count + 1) / 2,
                     tr_text_string(&f.globals),
                     f.broadcasts ? "var<workgroup> tr_condition: u32;\n" : "", tr_print_prelude(p),
                     tr_text_string(&launches));
}
