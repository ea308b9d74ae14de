/* The reference interpreter, for what typed IR means. It is slow and plain on purpose: it runs
 * every loop in order, on one thread, and makes every check. */
#include "ir/ir.h"

#include <stdlib.h>

enum { ITERATIONS_PER_POLL = 1024 };

typedef struct {
    const tr_ir *ir;
    tr_run *run;
    tr_bits *values; /* By id. */
    tr_bits
        *locals; /* The memory of shared locals and local arrays: `room` words for each buffer. */
    size_t room;
    tr_bits (*scratch)[1 + 2 * TR_MAX_RANK]; /* By buffer, in the form of slots. */
    unsigned iterations;
} machine;

/* Where control goes after a node: NULL for the next one, a BLOCK for its end, or STOP. */
static const tr_node stop;
#define STOP (&stop)

static const tr_node *run_block(machine *m, const tr_block *block);

static tr_bits value_of(const machine *m, const tr_node *n) {
    return n->block ? m->values[n->id] : tr_given_value(n, m->run->slots);
}

static char *element_of(const machine *m, const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    bool is_allocated = buffer->is_scratch && !buffer->on_stack;
    if (buffer->slot < 0 && !is_allocated)
        return (char *)&m
            ->locals[(size_t)buffer->index * m->room + (buffer->rank ? value_of(m, n->in[0]) : 0)];
    const tr_bits *slots = is_allocated ? m->scratch[buffer->index] : m->run->slots + buffer->slot;
    tr_bits address = slots[0];
    if (buffer->placement) /* It is flat, whatever the launch says of its first block. */
        return (char *)(uintptr_t)(address + value_of(m, n->in[0]) * tr_types[buffer->type].bytes);
    for (int axis = 0; axis < buffer->rank; axis++)
        address += value_of(m, n->in[axis]) * slots[1 + buffer->rank + axis];
    return (char *)(uintptr_t)address;
}

static tr_bits run_op(const machine *m, const tr_node *n) {
    tr_type types[3] = {0};
    tr_bits operands[3] = {0};
    for (int i = 0; i < n->count; i++) {
        types[i] = n->in[i]->type;
        operands[i] = value_of(m, n->in[i]);
    }
    return tr_evaluate(n->op, n->type, types, operands);
}

static tr_bits updated(const machine *m, const tr_node *n, tr_bits old) {
    const tr_node *value = tr_operand_value(n);
    tr_type type = n->op == TR_POWI ? n->type : value->type;
    tr_bits operands[] = {tr_convert(type, n->type, old), value_of(m, value)};
    tr_bits result = tr_evaluate(n->op, type, (tr_type[]){type, value->type}, operands);
    return tr_convert(n->type, type, result);
}

static const tr_node *report(const machine *m, const tr_node *n, int site) {
    tr_bits values[n->count + 1];
    values[n->count] = 0;
    for (int i = 0; i < n->count; i++) values[i] = value_of(m, n->in[i]);
    tr_report_site(m->run, site, values);
    return m->ir->sites.items[site].status == TR_OK ? NULL : STOP;
}

static const tr_node *allocate(const machine *m, const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    tr_bits *slots = m->scratch[buffer->index], bytes = (tr_bits)tr_types[buffer->type].bytes;
    bool overflows = false;
    for (int axis = buffer->rank; axis-- > 0;) {
        slots[1 + buffer->rank + axis] = bytes;
        overflows |= __builtin_mul_overflow(bytes, value_of(m, n->in[axis]), &bytes);
    }
    free((void *)(uintptr_t)slots[0]);
    slots[0] = overflows ? 0 : (uintptr_t)calloc(1, TR_MAX(bytes, 1));
    if (!slots[0]) tr_stop_run(m->run, TR_MEMORY_ERROR, n->at, "out of memory for a scratch array");
    return slots[0] ? NULL : STOP;
}

static const tr_node *run_iteration(machine *m, const tr_node *loop) {
    if (++m->iterations % ITERATIONS_PER_POLL == 0 && tr_poll(m->run)) return STOP;
    return run_block(m, &loop->body);
}

static const tr_node *run_structure(machine *m, const tr_node *n) {
    const tr_node *jump = NULL;
    if (n->kind == TR_IF) return run_block(m, value_of(m, n->in[0]) ? &n->body : &n->other);
    if (n->kind == TR_BLOCK) jump = run_block(m, &n->body);
    while (n->kind == TR_LOOP && !jump) jump = run_iteration(m, n);
    if (n->kind != TR_FOR) return jump == n ? NULL : jump;
    int64_t end = (int64_t)value_of(m, n->in[1]);
    for (int64_t i = (int64_t)value_of(m, n->in[0]); i < end && !jump; i++) {
        m->values[n->id] = (tr_bits)i;
        jump = run_iteration(m, n);
    }
    return jump;
}

static const tr_node *run_node(machine *m, const tr_node *n) {
    tr_bits *value = &m->values[n->id];
    switch (n->kind) {
    case TR_OP: *value = run_op(m, n); break;
    case TR_VAR: *value = 0; break;
    case TR_SCRATCH: return n->access.buffer->on_stack ? NULL : allocate(m, n);
    case TR_GET: *value = m->values[n->target->id]; break;
    case TR_SET: m->values[n->target->id] = value_of(m, n->in[0]); break;
    case TR_LOAD: *value = tr_read_element(n->type, element_of(m, n)); break;
    case TR_STORE:
        tr_write_element(n->access.buffer->type, element_of(m, n),
                         value_of(m, tr_operand_value(n)));
        break;
    case TR_ATOMIC:
        *value = tr_read_element(n->type, element_of(m, n));
        tr_write_element(n->type, element_of(m, n), updated(m, n, *value));
        break;
    case TR_BOUNDS:
        return value_of(m, n->in[0]) < value_of(m, n->in[1]) ? NULL : report(m, n, n->index);
    case TR_REPORT: return report(m, n, n->index);
    case TR_RESULT: m->run->results[n->index] = value_of(m, n->in[0]); break;
    case TR_EXIT: return n->target;
    case TR_IF:
    case TR_FOR:
    case TR_LOOP:
    case TR_BLOCK: return run_structure(m, n);
    default:
        tr_stop_run(m->run, TR_INTERNAL_ERROR, n->at, "the interpreter met a lowered node");
        return STOP;
    }
    return NULL;
}

static const tr_node *run_block(machine *m, const tr_block *block) {
    const tr_node *jump = NULL;
    for (const tr_node *n = block->first; n && !jump; n = n->next) jump = run_node(m, n);
    return jump;
}

void tr_interpret(const tr_ir *ir, tr_run *run) {
    if (ir->to_interpret) ir = ir->to_interpret;
    run->sites = ir->sites.items;
    size_t room = 1;
    for (int i = 0; i < ir->buffers.count; i++)
        if (ir->buffers.items[i]->on_stack)
            room = TR_MAX(room, ir->buffers.items[i]->extents[0]->bits);
    tr_bits *memory =
        calloc((size_t)ir->node_count + room * (size_t)ir->buffers.count + 1, sizeof *memory);
    tr_bits(*scratch)[1 + 2 * TR_MAX_RANK] = calloc((size_t)ir->buffers.count + 1, sizeof *scratch);
    if (memory && scratch)
        run_block(&(machine){ir, run, memory, memory + ir->node_count, room, scratch, 0},
                  &ir->body);
    else
        tr_stop_run(run, TR_MEMORY_ERROR, NULL, "out of memory in the interpreter");
    for (int i = 0; scratch && i < ir->buffers.count; i++) free((void *)(uintptr_t)scratch[i][0]);
    free(scratch);
    free(memory);
}
