/* Make a function that does one iteration of a kernel, for a library to call.
 *     for row, i in port: port[row, i] = f(row, i)
 * =>  row, i = divmod(offset, port.shape[1]); element[0] = f(row, i)
 * The kernel is that one loop over its first array, the port, of which each iteration touches its
 * own element. The library holds that element in registers, so the port is never in memory. Other
 * updates stay atomic, as no pass has yet weakened them. */
#include "gpu/gpu.h"

enum { PORT_AXES = 2, COMPONENTS = 2 };

static void run_one_iteration(tr_ir *ir, tr_node *rows) {
    tr_node *columns = tr_joined_loop(rows);
    tr_builder b = tr_before(ir, rows);
    tr_node *offset =
        tr_as_unsigned(&b, tr_cast(&b, rows->type, tr_share_value(&b, TR_SHARE_BEGIN)));
    tr_node *width = tr_as_unsigned(&b, columns->in[1]);
    tr_node *row = tr_cast(&b, rows->type, tr_binary(&b, TR_RAW_DIV, offset, width));
    tr_node *column = tr_cast(&b, rows->type, tr_binary(&b, TR_RAW_MOD, offset, width));
    tr_move_rest(&b, columns->body.first);
    tr_replace(ir, columns, column);
    tr_replace(ir, rows, row);
    tr_unlink(rows);
}

/* The printer knows the element as the last of the buffers. */
static void use_element(tr_ir *ir, const tr_buffer *port) {
    tr_buffer *element = tr_add_stack_buffer(ir, "element", port->type, COMPONENTS);
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_access(n) || n->access.buffer != port) continue;
        tr_builder b = tr_before(ir, n);
        tr_node *component = port->rank > PORT_AXES ? n->in[PORT_AXES] : tr_const(ir, TR_I32, 0);
        tr_node *value = n->kind == TR_STORE ? tr_operand_value(n) : NULL;
        tr_node *access = tr_access_at(&b, n->kind, element, &component, value);
        tr_replace(ir, n, value ? NULL : access);
    }
}

void tr_make_callback(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_REPORT && !tr_fails(ir, n))
            tr_fail_with(ir->cx, TR_VALUE_ERROR, "a callback prints or warns");
        if (tr_is_access(n) && n->access.watched)
            tr_fail_with(ir->cx, TR_VALUE_ERROR, "a callback may wait for another element");
    }
    TR_EACH_INSIDE (n, &ir->body) {
        if (!tr_is_parallel(n)) continue;
        run_one_iteration(ir, n);
        use_element(ir, ir->buffers.items[0]);
        return;
    }
    tr_fail_with(ir->cx, TR_VALUE_ERROR, "a callback's elements must run in order");
}

void tr_make_one_launch(tr_ir *ir) {
    tr_builder b = tr_at_start(ir, &ir->body);
    tr_node *launch = tr_add(&b, TR_TASK, TR_VOID, 0, NULL);
    launch->index = -1;
    b = tr_at_end(ir, &launch->body);
    tr_move_rest(&b, launch->next);
}
