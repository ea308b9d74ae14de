/* The texts that `inspect` and `explain` give. */
#include "driver/driver.h"

#include "base/names.h"
#include "emit/c.h"

#include <stdlib.h>

enum { MAX_QUOTED = 72 };

typedef struct {
    tr_ctx cx;
    const tr_instance *instance;
    const tr_arg *args;
    const char *stage;
    char *text;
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

static const char *explain(tr_ctx *cx, const tr_ir *ir) {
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
    tr_write(&out, "kernel %s, for %s and up to %d thread%s\n", ir->name, ir->options.isa,
             ir->options.threads, ir->options.threads == 1 ? "" : "s");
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
    return out.bytes;
}

static const tr_ir *specialised(tr_ctx *cx, const tr_instance *instance, const tr_arg *args,
                                tr_back_end back_end) {
    const tr_proof *proof = &instance->claims.proof;
    tr_bits *slots = TR_NEW(cx, tr_bits, instance->ir->slot_count);
    if (tr_fill_slots(instance, args, slots, cx->error)) tr_bail(cx);
    tr_layout *layouts = TR_NEW(cx, tr_layout, instance->ir->buffers.count);
    tr_find_layouts(instance->uses, instance->ir->buffers.count, slots, layouts);
    uint8_t *holds = TR_NEW(cx, uint8_t, proof->claim_count);
    tr_prove(proof, slots, TR_NEW(cx, tr_interval, proof->step_count), holds);
    return tr_specialise(cx, instance, layouts, holds, back_end);
}

static const char *c_text(tr_ctx *cx, const tr_ir *ir) {
    tr_printer *p = tr_new_c_printer(cx);
    const char *code = tr_print_c(p, ir, tr_format(cx, "tr_kernel_%s", tr_safe_name(cx, ir->name)));
    return tr_format(cx, "%s\n%s", tr_print_prelude(p), code);
}

static const char *text_of_stage(showing *s) {
    tr_ctx *cx = &s->cx;
    if (s->stage && strcmp(s->stage, "ir") == 0) return tr_print_ir(cx, s->instance->ir);
    if (s->stage && strcmp(s->stage, "c") == 0)
        return c_text(cx, specialised(cx, s->instance, s->args, TR_TO_C));
    const tr_ir *ir = specialised(cx, s->instance, s->args, TR_TO_LLVM);
    const tr_isa *isa = tr_find_isa(ir->options.isa);
    if (!s->stage) return explain(cx, ir);
    if (strcmp(s->stage, "loops") == 0) return tr_print_ir(cx, ir);
    if (strcmp(s->stage, "llvm") == 0) return tr_emit_llvm(ir, isa);
    if (strcmp(s->stage, "asm") == 0)
        return tr_compile_llvm(cx, tr_emit_llvm(ir, isa), isa, true).bytes;
    tr_fail_with(cx, TR_VALUE_ERROR,
                 "there is no stage '%.40s'; the stages are ir, loops, llvm, asm and c", s->stage);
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
    tr_unlock_compiler();
    tr_free_arena(&s.cx);
    return s.text;
}
