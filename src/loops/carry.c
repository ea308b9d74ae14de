/* Scalar replacement: hand an element to the next iteration in a variable, not through memory.
 *     for j: a[j] = a[j - 1] + x[j]    =>    t = a[begin - 1]; for j: t = t + x[j]; a[j] = t */
#include "loops/loops.h"

#include "analysis/dependence.h"
#include "analysis/linear.h"

/* Whether the load is of what the write wrote one iteration before. */
static bool trails(const tr_node *load, const tr_node *write, tr_node *loop) {
    bool moves = false;
    for (int axis = 0; axis < load->count; axis++) {
        tr_linear index = tr_linear_of(load->in[axis]);
        int64_t stride = tr_factor_of(&index, loop);
        tr_linear rest = tr_linear_sum(index, -stride, tr_linear_of(loop));
        if (load->in[axis]->type != loop->type || !tr_is_steady(&rest, loop) ||
            !tr_is_equal(tr_linear_plus(index, stride), tr_linear_of(write->in[axis])))
            return false;
        moves |= stride != 0;
    }
    return moves;
}

/* The loop's only write to the load's memory, if it comes later in each iteration; else NULL. */
static tr_node *only_write_after(const tr_ir *ir, const tr_node *load, const tr_node *loop) {
    tr_node *write = NULL;
    bool passed = false;
    TR_EACH_INSIDE (n, &loop->body) {
        for (int axis = 0; n->kind == TR_BOUNDS && axis < load->count; axis++)
            if (tr_same(n->in[0], load->in[axis])) return NULL;
        passed |= n == load;
        /* The first load moves before the loop, so nothing may guard it. */
        if (n->kind == TR_EXIT || (!passed && tr_fails_assertion(ir, n))) return NULL;
        if (!tr_has(n, TR_WRITES) || !tr_in_group(ir, n, tr_layout_of(ir, load)->group)) continue;
        if (write || !passed || n->block != load->block) return NULL;
        write = n;
    }
    bool is_plain = write &&
                    (write->kind == TR_STORE ||
                     (write->kind == TR_ATOMIC && write->access.exclusive && !write->uses)) &&
                    write->access.buffer == load->access.buffer;
    return is_plain && !tr_layout_of(ir, load)->tangled ? write : NULL;
}

static void carry(tr_ir *ir, tr_node *loop, tr_node *load, tr_node *write) {
    tr_builder b = tr_before(ir, loop);
    tr_node *var = tr_declare(&b, load->access.buffer->name, load->type), *indices[TR_MAX_RANK];
    b = tr_open_if(&b, tr_binary(&b, TR_LT, loop->in[0], loop->in[1]));
    for (int axis = 0; axis < load->count; axis++) {
        tr_linear index = tr_linear_of(load->in[axis]);
        index = tr_linear_sum(index, tr_factor_of(&index, loop),
                              tr_linear_difference(loop->in[0], loop));
        indices[axis] = tr_build_linear(&b, index, loop->type);
    }
    tr_set(&b, var, tr_clone_node(&b, load, load->count, indices));
    b = tr_before(ir, write);
    if (write->kind == TR_ATOMIC) {
        tr_node *old = tr_clone_node(&b, load, load->count, write->in);
        write->in[load->count] = tr_updated(&b, write->op, old, tr_operand_value(write));
        write->kind = TR_STORE;
        write->type = TR_VOID;
    }
    tr_set(&b, var, tr_operand_value(write));
    b = tr_before(ir, load);
    tr_replace(ir, load, tr_get(&b, var));
}

void tr_carry_in_variables(tr_ir *ir) {
    TR_EACH_INSIDE (load, &ir->body) {
        tr_node *loop = tr_parent(load);
        if (load->kind != TR_LOAD || load->access.watched || !load->access.buffer->written ||
            !loop || loop->kind != TR_FOR || loop->loop.step != 1 || loop->loop.independent)
            continue;
        tr_node *write = only_write_after(ir, load, loop);
        if (write && trails(load, write, loop)) carry(ir, loop, load, write);
    }
}
