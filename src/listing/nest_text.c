/* Print loop nests with their expressions as trees.
 *     function fn (_A, _B)
 *     {
 *       parallel for (i_outer, 0, 8)
 *       {
 *         B[Ramp((4 * i_outer),1,4)] = (Broadcast(2,4) * A[Ramp((4 * i_outer),1,4)])
 *       }
 *     } */
#include "listing/nest_text.h"

#include "base/names.h"

typedef struct {
    const tr_ir *ir;
    tr_text out;
    tr_shown *shown;
    const char **arrays; /* By buffer. */
    tr_names visible, repeats;
    TR_LIST(const char *) declared;
    int depth, values;
} printer;

static tr_shown *shown_of(const printer *p, const tr_node *n) { return &p->shown[n->id]; }

/* A name lasts to the end of its block. One that would hide another is `i#2`. */
static const char *declare(printer *p, const char *name) {
    tr_ctx *cx = p->out.cx;
    if (tr_find_name(&p->visible, name)) {
        intptr_t count = TR_MAX((intptr_t)tr_find_name(&p->repeats, name), 1) + 1;
        tr_set_name(cx, &p->repeats, name, (void *)count);
        return tr_format(cx, "%s#%d", name, (int)count);
    }
    tr_set_name(cx, &p->visible, name, p);
    tr_set_name(cx, &p->repeats, name, NULL);
    TR_PUSH(cx, p->declared, name);
    return name;
}

static void forget_names(printer *p, int kept) {
    while (p->declared.count > kept)
        tr_set_name(p->out.cx, &p->visible, p->declared.items[--p->declared.count], NULL);
}

static const char *array_name(printer *p, const tr_buffer *buffer) {
    if (!p->arrays[buffer->index]) p->arrays[buffer->index] = declare(p, buffer->name);
    return p->arrays[buffer->index];
}

/* ---- Expressions ---- */

static void write_value(printer *p, const tr_node *n);

static void write_constant(printer *p, const tr_node *n) {
    char number[TR_NUMBER_BYTES];
    tr_format_number(number, n->type, n->bits);
    size_t length = strlen(number);
    if (length > 2 && strcmp(number + length - 2, ".0") == 0) number[length - 2] = '\0';
    tr_write(&p->out, "%s", n->type != TR_BOOL ? number : n->bits ? "true" : "false");
}

static void write_lanes(printer *p, const tr_node *n) {
    tr_write(&p->out, ",");
    write_value(p, shown_of(p, n)->lanes);
    tr_write(&p->out, ")");
}

static void write_operand(printer *p, const tr_node *n, int index) {
    bool is_spread = shown_of(p, n)->lanes && !shown_of(p, n->in[index])->lanes;
    if (is_spread) tr_write(&p->out, "Broadcast(");
    write_value(p, n->in[index]);
    if (is_spread) write_lanes(p, n);
}

static void write_operands(printer *p, const tr_node *n, const char *brackets, int count) {
    tr_write(&p->out, "%c", brackets[0]);
    for (int i = 0; i < count; i++) {
        if (i) tr_write(&p->out, ", ");
        write_operand(p, n, i);
    }
    tr_write(&p->out, "%c", brackets[1]);
}

static void write_call(printer *p, const char *name, const tr_node *n) {
    tr_write(&p->out, "%s", name);
    write_operands(p, n, "()", n->count);
}

static void write_element(printer *p, const tr_node *n) {
    tr_write(&p->out, "%s", array_name(p, n->access.buffer));
    write_operands(p, n, "[]", n->access.buffer->rank);
}

/* Writes `base + stride * iota`, if that is what it is. */
static bool write_ramp(printer *p, const tr_node *n) {
    bool has_base = tr_is_op(n, TR_ADD) && !shown_of(p, n->in[0])->lanes;
    const tr_node *ramp = has_base ? n->in[1] : n;
    bool has_stride = tr_is_op(ramp, TR_MUL) && ramp->in[1]->kind == TR_CONST;
    if ((has_stride ? ramp->in[0] : ramp)->kind != TR_IOTA) return false;
    tr_write(&p->out, "Ramp(%s", has_base ? "" : "0");
    if (has_base) write_value(p, n->in[0]);
    tr_write(&p->out, ",%s", has_stride ? "" : "1");
    if (has_stride) write_value(p, ramp->in[1]);
    write_lanes(p, n);
    return true;
}

static const char *symbol_of(const tr_node *n) {
    if (n->op == TR_FLOORDIV && !tr_is_float(n->type)) return "/";
    if (n->type != TR_BOOL) return tr_ops[n->op].symbol;
    return n->op == TR_AND   ? "&&"
           : n->op == TR_OR  ? "||"
           : n->op == TR_NOT ? "!"
                             : tr_ops[n->op].symbol;
}

/* A constant goes first, except in a sum of integers: (2 * x), but (i - 1). */
static void write_binary(printer *p, const tr_node *n) {
    const tr_node *right = n->in[1];
    bool is_offset = right->kind == TR_CONST && n->op == TR_ADD && !tr_is_float(n->type);
    bool swaps = right->kind == TR_CONST && !is_offset && (n->op == TR_ADD || n->op == TR_MUL);
    tr_write(&p->out, "(");
    write_operand(p, n, swaps);
    if (is_offset && tr_bits_int(right->type, right->bits) < 0 && !shown_of(p, n)->lanes) {
        tr_write(&p->out, " - %llu)", -(unsigned long long)right->bits);
        return;
    }
    tr_write(&p->out, " %s ", symbol_of(n));
    write_operand(p, n, !swaps);
    tr_write(&p->out, ")");
}

static void write_operation(printer *p, const tr_node *n) {
    const char *type = tr_type_name(n->type);
    if (n->op == TR_CAST) {
        write_call(p, type, n);
    } else if (n->op == TR_BIT_CAST) {
        write_call(p, tr_format(p->out.cx, "bits_as_%s", type), n);
    } else if (!symbol_of(n)) {
        write_call(p, tr_ops[n->op].name, n);
    } else if (n->count == 2) {
        write_binary(p, n);
    } else {
        tr_write(&p->out, "(%s", symbol_of(n));
        write_value(p, n->in[0]);
        tr_write(&p->out, ")");
    }
}

static void write_update(printer *p, const tr_node *n) {
    const char *op = n->kind == TR_STORE || n->kind == TR_SET ? "" : tr_op_spelling(n->op);
    if (tr_assigns(n))
        tr_write(&p->out, "%s", shown_of(p, n->target)->name);
    else
        write_element(p, n);
    tr_write(&p->out, " %s= ", op);
    write_operand(p, n, n->count - 1);
}

static void write_report(printer *p, const tr_node *n) {
    write_call(p, tr_report_verb(p->ir, n), n);
}

static void write_expression(printer *p, const tr_node *n) {
    if (write_ramp(p, n)) return;
    switch (n->kind) {
    case TR_CONST: write_constant(p, n); break;
    case TR_PARAM: tr_write(&p->out, "%s", n->param.name); break;
    case TR_EXTENT:
        tr_write(&p->out, "%s.shape[%d]", array_name(p, n->access.buffer), n->access.axis);
        break;
    case TR_OP: write_operation(p, n); break;
    case TR_GET: tr_write(&p->out, "%s", shown_of(p, n->target)->name); break;
    case TR_LOAD: write_element(p, n); break;
    case TR_STORE:
    case TR_ATOMIC:
    case TR_SET:
    case TR_UPDATE: write_update(p, n); break;
    case TR_EXIT: tr_write(&p->out, "leave %s", shown_of(p, n->target)->name); break;
    case TR_REPORT: write_report(p, n); break;
    case TR_RESULT: write_call(p, "return ", n); break;
    default: write_call(p, tr_kinds[n->kind].name, n); break;
    }
}

static void write_value(printer *p, const tr_node *n) {
    if (shown_of(p, n)->is_named)
        tr_write(&p->out, "%s", shown_of(p, n)->name);
    else
        write_expression(p, n);
}

/* ---- Statements ---- */

static void write_block(printer *p, const tr_block *block);

static void start_line(printer *p) { tr_write(&p->out, "\n%*s", 2 * p->depth, ""); }

static bool has_line(const printer *p, const tr_node *n) { return shown_of(p, n)->is_named; }

static void write_for(printer *p, const tr_node *n) {
    const tr_schedule_step *threaded = n->loop.directions ? n->loop.directions->threaded : NULL;
    int kept = p->declared.count, lanes = n->loop.asked_lanes;
    shown_of(p, n)->name = declare(p, n->loop.name ? n->loop.name : "i");
    if (threaded && threaded->verb == TR_DO_PARALLEL) tr_write(&p->out, "parallel ");
    if (lanes == TR_ANY_LANES) tr_write(&p->out, "vectorized ");
    if (lanes > 1) tr_write(&p->out, "vectorized[%d] ", lanes);
    tr_write(&p->out, "for (%s, ", shown_of(p, n)->name);
    write_value(p, n->in[0]);
    tr_write(&p->out, ", ");
    write_value(p, n->in[1]);
    tr_write(&p->out, ")");
    if (threaded && threaded->verb == TR_DO_BIND)
        tr_write(&p->out, "  // %s", tr_axis_names[threaded->axis]);
    if (n->loop.gpu.is_team) tr_write(&p->out, "  // a block's threads");
    if (n->loop.asked_parts) tr_write(&p->out, "  // unrolled");
    write_block(p, &n->body);
    forget_names(p, kept);
}

static void write_if(printer *p, const tr_node *n) {
    const tr_node *condition = n->in[0];
    bool has_brackets = condition->kind == TR_OP && symbol_of(condition) && !has_line(p, condition);
    tr_write(&p->out, has_brackets ? "if " : "if (");
    write_value(p, condition);
    if (!has_brackets) tr_write(&p->out, ")");
    write_block(p, &n->body);
    if (!n->other.first) return;
    start_line(p);
    tr_write(&p->out, "else");
    write_block(p, &n->other);
}

static void write_scratch(printer *p, const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    p->arrays[buffer->index] = NULL;
    tr_write(&p->out, "%s %s ", buffer->per_block ? "shared" : "scratch",
             tr_type_name(buffer->type));
    write_element(p, n);
    if (n->access.needs_zeros) tr_write(&p->out, " = 0");
}

/* Returns the last node that the line stands for, which may be the variable's first assignment. */
static const tr_node *write_variable(printer *p, const tr_node *var) {
    shown_of(p, var)->name = declare(p, var->var.name);
    tr_write(&p->out, "%s ", tr_type_name(var->type));
    const tr_node *next = var->next;
    while (next && !has_line(p, next) && !(next->kind == TR_GET && next->target == var))
        next = next->next;
    if (next && next->kind == TR_SET && next->target == var) {
        write_update(p, next);
        return next;
    }
    tr_write(&p->out, "%s = 0", shown_of(p, var)->name);
    return var;
}

static void write_definition(printer *p, const tr_node *n) {
    tr_shown *own = shown_of(p, n);
    if (own->uses) {
        own->name = declare(p, own->name ? own->name : tr_format(p->out.cx, "t%d", p->values++));
        tr_write(&p->out, "let %s = %s", own->name, tr_is_statement(n) ? "before " : "");
    }
    write_expression(p, n);
}

static const tr_node *write_line(printer *p, const tr_node *n) {
    start_line(p);
    switch (n->kind) {
    case TR_VAR: return write_variable(p, n);
    case TR_FOR: write_for(p, n); break;
    case TR_IF: write_if(p, n); break;
    case TR_SCRATCH: write_scratch(p, n); break;
    case TR_LOOP:
        tr_write(&p->out, "while (true)");
        write_block(p, &n->body);
        break;
    case TR_BLOCK:
        shown_of(p, n)->name = tr_format(p->out.cx, "b%d", p->values++);
        tr_write(&p->out, "block %s", shown_of(p, n)->name);
        write_block(p, &n->body);
        break;
    default: write_definition(p, n); break;
    }
    return n;
}

static void write_block(printer *p, const tr_block *block) {
    int kept = p->declared.count;
    start_line(p);
    tr_write(&p->out, "{");
    p->depth++;
    for (const tr_node *n = block->first; n; n = n->next)
        if (has_line(p, n)) n = write_line(p, n);
    p->depth--;
    start_line(p);
    tr_write(&p->out, "}");
    forget_names(p, kept);
}

static void write_heading(printer *p) {
    const tr_ir *ir = p->ir;
    const char **by_slot = TR_NEW(ir->cx, const char *, ir->slot_count), *separator = "";
    for (int i = 0; i < ir->params.count; i++) {
        const tr_node *param = ir->params.items[i];
        if (param != ir->random_key) by_slot[param->param.slot] = declare(p, param->param.name);
    }
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *buffer = ir->buffers.items[i];
        if (buffer->is_scratch || buffer->on_stack) continue;
        const char *name = array_name(p, buffer);
        if (buffer->slot >= 0) by_slot[buffer->slot] = tr_format(ir->cx, "_%s", name);
    }
    tr_write(&p->out, "function %s (", ir->name);
    for (int i = 0; i < ir->slot_count; i++) {
        if (!by_slot[i]) continue;
        tr_write(&p->out, "%s%s", separator, by_slot[i]);
        separator = ", ";
    }
    tr_write(&p->out, ")");
}

/* ---- The stage ---- */

/* Vector loops are shown with the lanes that were asked for, not cut to suit a machine. */
static void set_vector_marks_aside(tr_ir *ir) {
    for (int clears = 0; clears < 2; clears++) {
        TR_EACH_INSIDE (n, &ir->body) {
            tr_directions *d = tr_directions_of(n);
            if (!d || !d->vectorised) continue;
            n->loop.asked_lanes =
                d->vectorised->numbers[0] ? d->vectorised->numbers[0] : TR_ANY_LANES;
            n->loop.asked_parts = d->unrolled != NULL;
            if (clears) d->vectorised = d->unrolled = NULL;
        }
    }
}

const char *tr_print_nests(tr_ir *ir) {
    tr_simplify(ir);
    if (tr_is_schedule_used(ir)) {
        tr_take_schedule_steps(ir, ir->schedule);
        set_vector_marks_aside(ir);
        tr_follow_directions(ir);
    }
    tr_make_readable(ir);
    printer p = {ir,
                 {.cx = ir->cx},
                 tr_choose_named_values(ir),
                 TR_NEW(ir->cx, const char *, ir->buffers.count)};
    write_heading(&p);
    write_block(&p, &ir->body);
    tr_write(&p.out, "\n");
    return p.out.bytes;
}
