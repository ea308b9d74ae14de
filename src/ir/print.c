/* The IR as text for people. Values are numbered in order of appearance, so the text does not
 * depend on what earlier passes made and dropped. */
#include "base/names.h"
#include "ir/ir.h"

typedef struct {
    const tr_ir *ir;
    tr_text out;
    const char **names; /* By id. */
    tr_names taken;
    int values;
} printer;

static const char *type_of(printer *p, const tr_node *n) {
    const char *name = tr_type_name(n->type);
    return n->lanes == 1 ? name : tr_format(p->out.cx, "%sx%d", name, n->lanes);
}

/* A second `i` is `i#2`. */
static const char *unique_name(printer *p, const char *name) {
    intptr_t count = (intptr_t)tr_find_name(&p->taken, name) + 1;
    tr_set_name(p->out.cx, &p->taken, name, (void *)count);
    return count == 1 ? name : tr_format(p->out.cx, "%s#%d", name, (int)count);
}

static const char *fresh_name(printer *p, const tr_node *n) {
    char number[TR_NUMBER_BYTES];
    switch (n->kind) {
    case TR_CONST:
        tr_format_number(number, n->type, n->bits);
        return tr_format(p->out.cx, "%s", number);
    case TR_PARAM: return n->param.name;
    case TR_EXTENT:
        return tr_format(p->out.cx, "%s.shape[%d]", n->access.buffer->name, n->access.axis);
    case TR_VAR: return unique_name(p, n->var.name);
    case TR_FOR: return unique_name(p, n->loop.name);
    case TR_BLOCK: return unique_name(p, "end");
    default: return tr_format(p->out.cx, "%%%d", p->values++);
    }
}

static const char *name_of(printer *p, const tr_node *n) {
    if (!n->block) return fresh_name(p, n);
    if (!p->names[n->id]) p->names[n->id] = fresh_name(p, n);
    return p->names[n->id];
}

static void write_operands(printer *p, const tr_node *n, int first, int end) {
    for (int i = first; i < end; i++)
        tr_write(&p->out, "%s%s", i > first ? ", " : "", name_of(p, n->in[i]));
}

static void write_call(printer *p, const char *name, const tr_node *n) {
    tr_write(&p->out, "%s(", name);
    write_operands(p, n, 0, n->count);
    tr_write(&p->out, ")");
}

static void write_op(printer *p, const tr_node *n) {
    const char *symbol = tr_ops[n->op].symbol;
    if (!symbol)
        write_call(p, tr_ops[n->op].name, n);
    else if (n->count == 1)
        tr_write(&p->out, "%s%s", symbol, name_of(p, n->in[0]));
    else
        tr_write(&p->out, "%s %s %s", name_of(p, n->in[0]), symbol, name_of(p, n->in[1]));
}

static void write_access(printer *p, const tr_node *n) {
    const tr_access *a = &n->access;
    if (n->kind != TR_LOAD && n->kind != TR_STORE)
        tr_write(&p->out, "%s ", a->exclusive ? "update" : tr_kinds[n->kind].name);
    tr_write(&p->out, "%s%s[", a->buffer->name, a->copy ? ".private" : "");
    write_operands(p, n, 0, a->buffer->rank);
    tr_write(&p->out, "%s]", a->packed ? " ... packed" : a->consecutive ? " ..." : "");
    if (a->offset) tr_write(&p->out, "%+d", a->offset);
    if (tr_has(n, TR_WRITES)) {
        tr_write(&p->out, " %s= ", n->kind == TR_ATOMIC ? tr_op_spelling(n->op) : "");
        write_operands(p, n, a->buffer->rank, n->count - a->masked);
    }
    if (a->masked) tr_write(&p->out, " where %s", name_of(p, n->in[n->count - 1]));
    tr_write(&p->out, "%s%s", a->streaming ? " streaming" : "", a->watched ? " watched" : "");
}

static void write_for(printer *p, const tr_node *n) {
    tr_write(&p->out, "for %s in range(", name_of(p, n));
    write_operands(p, n, 0, 2);
    if (n->loop.increment != 1) tr_write(&p->out, ", %d", n->loop.increment);
    tr_write(&p->out, ")%s%s:", n->loop.parallel ? " parallel" : "",
             n->loop.ordered ? " ordered" : "");
}

static void write_node(printer *p, const tr_node *n) {
    static const char *const share_fields[] = {"begin",  "end",     "part",   "parts",
                                               "thread", "is_last", "stopped"};
    tr_text *out = &p->out;
    const char *kind = tr_kinds[n->kind].name;
    if (n->type && n->kind != TR_VAR && n->kind != TR_FOR && (n->uses || !tr_has(n, TR_EFFECT)))
        tr_write(out, "%s: %s = ", name_of(p, n), type_of(p, n));
    switch (n->kind) {
    case TR_OP: write_op(p, n); break;
    case TR_VAR: tr_write(out, "var %s: %s", name_of(p, n), type_of(p, n)); break;
    case TR_GET: tr_write(out, "%s", name_of(p, n->target)); break;
    case TR_SET:
    case TR_UPDATE:
        tr_write(out, "%s %s= ", name_of(p, n->target), n->type ? tr_op_spelling(n->op) : "");
        write_operands(p, n, 0, 1);
        break;
    case TR_LOAD:
    case TR_STORE:
    case TR_ATOMIC:
    case TR_SWAP:
    case TR_ADDRESS:
    case TR_LOOKUP:
    case TR_PREFETCH: write_access(p, n); break;
    case TR_SCRATCH:
        write_call(p, tr_format(out->cx, "scratch %s", n->access.buffer->name), n);
        break;
    case TR_IF: tr_write(out, "if %s:", name_of(p, n->in[0])); break;
    case TR_FOR: write_for(p, n); break;
    case TR_LOOP: tr_write(out, "loop:"); break;
    case TR_BLOCK: tr_write(out, "block %s:", name_of(p, n)); break;
    case TR_EXIT: tr_write(out, "exit %s", name_of(p, n->target)); break;
    case TR_TASK:
        if (n->count)
            tr_write(out, "task of %s iterations:", name_of(p, n->in[0]));
        else
            tr_write(out, "launch for %s:", n->index < 0 ? "one thread" : "many threads");
        break;
    case TR_SHARE: tr_write(out, "share.%s", share_fields[n->index]); break;
    case TR_REPORT: write_call(p, tr_report_verb(p->ir, n), n); break;
    case TR_REDUCE: write_call(p, tr_format(out->cx, "%s_lanes", tr_ops[n->op].name), n); break;
    case TR_RESULT:
    case TR_PARTIAL:
    case TR_TOTAL:
    case TR_ZIP:
    case TR_UNZIP:
    case TR_UNPACK:
    case TR_SLIDE:
    case TR_IOTA: write_call(p, tr_format(out->cx, "%s.%d", kind, n->index), n); break;
    default: write_call(p, kind, n); break;
    }
}

static void write_block(printer *p, const tr_block *block, int depth) {
    TR_EACH (n, block) {
        tr_write(&p->out, "%*s", 2 * depth, "");
        write_node(p, n);
        tr_write(&p->out, "\n");
        write_block(p, &n->body, depth + 1);
        if (n->other.first) tr_write(&p->out, "%*selse:\n", 2 * depth, "");
        write_block(p, &n->other, depth + 1);
    }
}

const char *tr_print_ir(tr_ctx *cx, const tr_ir *ir) {
    printer p = {ir, {.cx = cx}, .names = TR_NEW(cx, const char *, ir->node_count)};
    tr_write(&p.out, "kernel %s:\n", ir->name);
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *buffer = ir->buffers.items[i];
        tr_write(&p.out, "  %s %s: %s[%d-D]\n",
                 buffer->on_stack     ? "local"
                 : buffer->is_scratch ? "scratch"
                 : buffer->slot < 0   ? "shared"
                                      : "array",
                 buffer->name, tr_type_name(buffer->type), buffer->rank);
    }
    for (int i = 0; i < ir->params.count; i++) {
        const tr_node *param = ir->params.items[i];
        tr_write(&p.out, "  scalar %s: %s\n", param->param.name, tr_type_name(param->type));
    }
    write_block(&p, &ir->body, 1);
    return p.out.bytes;
}
