/* A function's inputs, and the elements of buffers. A buffer is a typed pointer with strides in
 * elements. Where C would not allow that, it is bytes, and is read with memcpy. */
#include "emit/printer.h"

static const char *use_input(tr_printer *p, tr_input input, const char *wanted) {
    tr_body *body = &p->function->body;
    for (int i = 0; i < body->inputs.count; i++) {
        const tr_input *known = &body->inputs.items[i];
        if (known->slot == input.slot && known->buffer == input.buffer && known->copy == input.copy)
            return known->name;
    }
    /* It is declared at the top, so its name must outlast the scope that first uses it. The key is
     * no identifier, and lets each function of a kernel have the same name for it. */
    const char *key = tr_format(p->cx, "%d %d %d", input.slot,
                                input.buffer ? input.buffer->index : -1, input.copy);
    input.name = tr_find_name(&p->taken, key);
    if (!input.name) input.name = tr_lasting_name(p, wanted);
    tr_set_name(p->cx, &p->taken, key, (void *)input.name);
    TR_PUSH(p->cx, body->inputs, input);
    return input.name;
}

const char *tr_use_input(tr_printer *p, tr_input input) { return use_input(p, input, input.name); }

const char *tr_input_name(tr_printer *p, const tr_node *n) {
    if (n->kind == TR_PARAM)
        return use_input(p, (tr_input){TR_PARAM_INPUT, NULL, n->type, n->param.slot},
                         n->param.name);
    const tr_buffer *buffer = n->access.buffer;
    int axis = n->access.axis;
    return use_input(p, (tr_input){TR_EXTENT_INPUT, NULL, n->type, buffer->slot + 1 + axis, buffer},
                     tr_format(p->cx, "%s_shape%d", buffer->name, axis));
}

static bool goes_by_bytes(const tr_ir *ir, const tr_buffer *buffer) {
    const tr_layout *layout = &ir->layouts[buffer->index];
    if (tr_types[buffer->type].bytes == 1) return false;
    for (int i = 0; layout->tangled && i < ir->buffers.count; i++)
        if (ir->layouts[i].group == layout->group && ir->buffers.items[i]->type != buffer->type)
            return true;
    return layout->misaligned;
}

static const char *base_of(tr_printer *p, const tr_node *access) {
    const tr_buffer *buffer = access->access.buffer;
    tr_type type = goes_by_bytes(p->ir, buffer) ? TR_U8 : tr_stored_type(buffer->type);
    int copy = access->access.copy;
    return use_input(p, (tr_input){TR_BASE_INPUT, NULL, type, buffer->slot, buffer, copy},
                     copy ? tr_format(p->cx, "%s_copy", buffer->name) : buffer->name);
}

static tr_type stride_type(const tr_printer *p, const tr_buffer *buffer) {
    bool fits = !p->ir->layouts[buffer->index].wide && !goes_by_bytes(p->ir, buffer);
    return fits && p->dialect->narrows_offsets ? TR_I32 : TR_I64;
}

static const char *stride_of(tr_printer *p, const tr_buffer *buffer, int axis, int unit) {
    int slot = buffer->slot + 1 + buffer->rank + axis;
    tr_input input = {TR_STRIDE_INPUT, NULL, stride_type(p, buffer), slot, buffer, .unit = unit};
    return use_input(p, input, tr_format(p->cx, "%s_stride%d", buffer->name, axis));
}

/* An unsigned index would make the sum unsigned, and a stride may be negative. */
static const char *cast_for(const tr_printer *p, const tr_buffer *buffer, const tr_node *index) {
    if (index->type == TR_U32 && stride_type(p, buffer) == TR_I32) return "(i32)";
    return index->type == TR_U64 ? "(i64)" : "";
}

static const char *offset_of(tr_printer *p, const tr_node *access) {
    const tr_buffer *buffer = access->access.buffer;
    int bytes = tr_types[buffer->type].bytes, unit = goes_by_bytes(p->ir, buffer) ? 1 : bytes;
    tr_text sum = {.cx = p->cx};
    for (int axis = 0; axis < buffer->rank; axis++) {
        const tr_node *index = access->in[axis];
        bool adjacent = axis == tr_layout_of(p->ir, access)->unit_axis && unit == bytes;
        if (tr_is_int(index, 0)) continue;
        if (adjacent && buffer->rank == 1) return tr_text_of(p, index);
        tr_write(&sum, "%s%s%s", sum.length ? " + " : "", cast_for(p, buffer, index),
                 tr_operand_text(p, index));
        if (!adjacent) tr_write(&sum, " * %s", stride_of(p, buffer, axis, unit));
    }
    return sum.length ? sum.bytes : "0";
}

static tr_type offset_type(const tr_printer *p, const tr_node *access) {
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        if (tr_types[access->in[axis]->type].bits == 64) return TR_I64;
    return stride_type(p, access->access.buffer);
}

static const char *element_of(tr_printer *p, const tr_node *access) {
    const char *base = base_of(p, access), *offset = offset_of(p, access), *filter = NULL;
    if (p->dialect->offset_filter)
        filter = p->dialect->offset_filter(p, access, offset_type(p, access));
    if (filter) offset = tr_format(p->cx, "%s(%s)", filter, offset);
    return tr_format(p->cx, "%s[%s]", base, offset);
}

const char *tr_address_text(tr_printer *p, const tr_node *access) {
    return tr_format(p->cx, "&%s", element_of(p, access));
}

static tr_expression element_value(tr_printer *p, const tr_node *load) {
    const char *t = tr_type_name(load->type);
    if (load->type == TR_BOOL)
        return (tr_expression){tr_format(p->cx, "%s != 0", element_of(p, load)), TR_RELATION};
    if (!goes_by_bytes(p->ir, load->access.buffer)) return (tr_expression){element_of(p, load)};
    const char *helper =
        tr_add_helper(p, t, "load", load->type,
                      "(const u8 *from) { %s a; memcpy(&a, from, sizeof a); return a; }", t);
    return (tr_expression){tr_format(p->cx, "%s(%s)", helper, tr_address_text(p, load))};
}

tr_expression tr_load_expression(tr_printer *p, const tr_node *load) {
    tr_expression value = element_value(p, load);
    if (!load->access.masked) return value;
    const char *mask = tr_bound_within(p, load->in[load->count - 1], TR_RELATION);
    return (tr_expression){tr_format(p->cx, "%s ? %s : 0", mask, value.text), TR_LOOSE};
}

void tr_print_store(tr_printer *p, const tr_node *store) {
    tr_type type = store->access.buffer->type;
    const char *value = tr_text_of(p, tr_operand_value(store));
    if (!goes_by_bytes(p->ir, store->access.buffer)) {
        tr_print_line(p, "%s = %s;", element_of(p, store), value);
        return;
    }
    const char *helper =
        tr_add_helper(p, "void", "store", type, "(u8 *to, %s a) { memcpy(to, &a, sizeof a); }",
                      tr_type_name(type));
    tr_print_line(p, "%s(%s, %s);", helper, tr_address_text(p, store), value);
}

const char *tr_scalar_declaration(tr_printer *p, const tr_input *input, const char *slot) {
    if (input->kind == TR_STRIDE_INPUT && input->unit > 1)
        return tr_format(p->cx, "const %s %s = (i64)%s / %d", tr_type_name(input->type),
                         input->name, slot, input->unit);
    return tr_format(p->cx, "const %s %s = %s", tr_type_name(input->type), input->name,
                     tr_from_bits_text(p, input->type, slot));
}
