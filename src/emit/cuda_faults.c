/* Ways round two faults in NVIDIA's compilers. Each gives a wrong result with no warning, and each
 * is avoided by passing a value through inline PTX that changes nothing. The generated code tests
 * the release, so later ones pay nothing. */
#include "emit/cuda.h"

#define RELEASE "100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__"

/* ---- Before CUDA 13.4, ptxas fuses an integer clamp with a later comparison of its result, and
 * from sm_90 on the comparison then comes out wrong. ---- */

const bool *tr_find_chosen_variables(tr_ctx *cx, const tr_ir *ir) {
    bool *is_chosen = TR_NEW(cx, bool, ir->node_count);
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_SET && n->block != n->target->block && !tr_has(tr_parent(n), TR_REPEATS))
            is_chosen[n->target->id] = true;
    return is_chosen;
}

static bool may_be_a_clamp(const tr_node *n, const bool *is_chosen) {
    if (n->kind == TR_GET) return is_chosen[n->target->id];
    if (!tr_is_op(n, TR_SELECT)) return tr_is_op(n, TR_MIN) || tr_is_op(n, TR_MAX);
    return !tr_is_op(n->in[0], TR_EQ) && (n->in[1]->kind != TR_CONST || n->in[2]->kind != TR_CONST);
}

const char *tr_hide_clamp(tr_printer *p, const tr_node *n, const bool *is_chosen) {
    /* The fault needs a signed comparison, which C also uses for narrow unsigned types. */
    bool is_at_risk = tr_is_integer(n->type) && n->type != TR_U32 && n->type != TR_U64;
    if (!is_at_risk || !may_be_a_clamp(n, is_chosen)) return NULL;
    /* An empty instruction would never reach ptxas. It does not look through this permutation. */
    const char *t = tr_type_name(n->type);
    return tr_add_helper(p, t, "opaque", n->type,
                         "(%s a) {\n"
                         "#if __CUDA_ARCH__ >= 900 && " RELEASE " < 1304\n"
                         "    u32 low = (u32)a;\n"
                         "    asm(\"prmt.b32 %%0, %%0, 0, 0x3210;\" : \"+r\"(low));\n"
                         "    a = (%s)(%slow);\n"
                         "#endif\n"
                         "    return a;\n}",
                         t, t, tr_types[n->type].bits > 32 ? "(u64)a >> 32 << 32 | " : "");
}

/* ---- Before CUDA 13.2, NVVM can drop a constant from an address in an unrolled loop. It does so
 * where the offset has a multiple of the loop's counter and another term that varies, as in
 * a[i, t, i % 5]. ---- */

/* A sum that is not this simple is taken to be at risk. */
enum { MOST_PARTS = 32 };

typedef struct {
    const tr_node *loop;
    int parts, counters, others;
} terms;

/* NVVM cannot take apart what has wrapped round, such as an index cut from a flat position. */
static bool is_linear(const tr_node *n) {
    if (tr_is_op(n, TR_CAST))
        return tr_is_integer(n->in[0]->type) && !(n->in[0]->type == TR_U64 && n->type == TR_I32);
    return tr_is_op(n, TR_ADD) || tr_is_op(n, TR_SUB) || tr_is_op(n, TR_NEG) ||
           tr_is_op(n, TR_MUL) || tr_is_op(n, TR_SHL);
}

static void count_terms(terms *t, const tr_node *n) {
    if (!tr_within(n, t->loop) || ++t->parts > MOST_PARTS) return;
    if (is_linear(n))
        for (int i = 0; i < n->count; i++) count_terms(t, n->in[i]);
    else if (n == t->loop || (n->kind == TR_GET && !tr_within(n->target, t->loop)))
        t->counters++;
    else if (n->kind != TR_FOR) /* An inner loop's index is a constant, or stops the unrolling. */
        t->others++;
}

static bool has_mixed_terms(const tr_node *access, const tr_node *loop) {
    terms t = {loop};
    for (int axis = 0; axis < access->access.buffer->rank; axis++)
        count_terms(&t, access->in[axis]);
    return t.parts > MOST_PARTS || (t.counters && t.counters + t.others > 1);
}

const char *tr_hide_offset(tr_printer *p, const tr_node *access, tr_type type) {
    const tr_node *loop = tr_loop_around(access);
    while (loop && !has_mixed_terms(access, loop)) loop = tr_loop_around(loop);
    if (!loop) return NULL;
    return tr_add_helper(p, tr_type_name(type), "opaque_offset", type,
                         "(%s a) {\n"
                         "#if " RELEASE " < 1302\n"
                         "    asm(\"\" : \"+%c\"(a));\n"
                         "#endif\n"
                         "    return a;\n}",
                         tr_type_name(type), type == TR_I64 ? 'l' : 'r');
}
