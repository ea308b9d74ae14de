/* The device functions behind atomics, reductions and reports. */
#include "emit/cuda.h"

#include "runtime/device.h"

static const char *stem_for(tr_printer *p, const char *what, tr_op op) {
    return tr_format(p->cx, "%s_%s", what, tr_ops[op].name);
}

/* ---- Atomics ---- */

/* The instruction takes a subnormal f32 for zero. From 2^-100 up, a term is too large for one to
 * change the sum, and too coarse to leave one. Zero is common, and changes only minus zero, which
 * needs no wait for the old value. */
static const char *add_f32(tr_printer *p, tr_op op) {
    const char *swap = tr_cuda_swap(p, TR_F32), *term = op == TR_SUB ? "-b" : "b";
    const char *old = tr_bit_cast_text(p, TR_U32, TR_F32, "a"),
               *sum = tr_bit_cast_text(p, TR_U32, TR_F32, "sum");
    const char *with_zero = tr_format(p->cx, "atomicCAS((u32 *)at, 0x80000000u, %s)",
                                      tr_bit_cast_text(p, TR_U32, TR_F32, term));
    return tr_add_helper(p, "f32", stem_for(p, "fetch", op), TR_F32,
                         "(void *at, f32 b) {\n"
                         "    if (!(fabsf(b) < 0x1p-100f)) return atomicAdd((f32 *)at, %s);\n"
                         "    if (b == 0) return %s;\n"
                         "    for (;;) {\n"
                         "        const f32 a = *(volatile f32 *)at, sum = a %s b;\n"
                         "        if (%s == %s || %s(at, sum, a)) return a;\n"
                         "    }\n}",
                         term, tr_bit_cast_text(p, TR_F32, TR_U32, with_zero), tr_ops[op].c, sum,
                         old, swap);
}

const char *tr_cuda_atomic(tr_printer *p, tr_op op, tr_type type) {
    if (type == TR_F32) return add_f32(p, op);
    static const char *const calls[TR_OP_COUNT] = {
        [TR_ADD] = "Add", [TR_SUB] = "Add", [TR_MIN] = "Min", [TR_MAX] = "Max",
        [TR_AND] = "And", [TR_OR] = "Or",   [TR_XOR] = "Xor"};
    const char *t = tr_type_name(type);
    bool keeps_type = tr_is_float(type) || op == TR_MIN || op == TR_MAX;
    const char *as = keeps_type ? t : tr_type_name(tr_int_type(tr_types[type].bits, false));
    return tr_add_helper(p, t, stem_for(p, "fetch", op), type,
                         "(void *at, %s b) { return (%s)atomic%s((%s *)at, %s(%s)b); }", t, t,
                         calls[op], as, op == TR_SUB ? "-" : "", as);
}

/* There is no swap of less than 16 bits, so a narrow one swaps the word around it. */
static const char *swap_within_word(tr_printer *p, tr_type type) {
    const char *t = tr_type_name(tr_stored_type(type));
    return tr_add_helper(
        p, "u1", "swap", type,
        "(void *at, %s b, %s a) {\n"
        "    u32 *word = (u32 *)((u64)at & ~3ull), shift = 8 * (u32)((u64)at & 3), mask = %uu << "
        "shift;\n"
        "    u32 old = *(volatile u32 *)word;\n"
        "    if ((%s)((old & mask) >> shift) != (%s)a) return false;\n"
        "    return atomicCAS(word, old, (old & ~mask) | ((u32)b << shift & mask)) == old;\n}",
        t, t, (1U << 8 * tr_types[type].bytes) - 1, tr_type_name(type), tr_type_name(type));
}

const char *tr_cuda_swap(tr_printer *p, tr_type type) {
    if (tr_types[type].bits < 32) return swap_within_word(p, type);
    tr_type bits = tr_int_type(tr_types[type].bits, false);
    const char *t = tr_type_name(type), *u = tr_type_name(bits);
    const char *expected = tr_bit_cast_text(p, bits, type, "a"),
               *value = tr_bit_cast_text(p, bits, type, "b");
    return tr_add_helper(p, "u1", "swap", type,
                         "(void *at, %s b, %s a) { return atomicCAS((%s *)at, %s, %s) == %s; }", t,
                         t, u, expected, value, expected);
}

/* ---- Reductions. Each combines in a fixed order, so the bits are the same on every run. ---- */

static const char *combine_two(tr_printer *p, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *wraps = tr_is_float(type) ? ""
                                                 : type >= TR_I64  ? "(u64)"
                                                                   : "(u32)";
    const char *value =
        op != TR_MIN && op != TR_MAX ? tr_format(p->cx, "%sa %s %sb", wraps, tr_ops[op].c, wraps)
        : tr_is_float(type)
            ? tr_format(p->cx, "f%s%s(a, b)", tr_ops[op].name, type == TR_F32 ? "f" : "")
        : op == TR_MIN ? "a < b ? a : b"
                       : "a > b ? a : b";
    return tr_add_helper(p, t, stem_for(p, "both", op), type, "(%s a, %s b) { return (%s)(%s); }",
                         t, t, t, value);
}

const char *tr_cuda_combine_lanes(tr_printer *p, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *both = combine_two(p, op, type);
    return tr_add_helper(p, t, stem_for(p, "lanes", op), type,
                         "(%s a, u32 mask, i32 lanes) {\n"
                         "    for (i32 gap = lanes / 2; gap; gap /= 2) a = %s(a, "
                         "(%s)__shfl_xor_sync(mask, %sa, gap));\n"
                         "    return a;\n}",
                         t, both, t, type < TR_I32 ? "(i32)" : "");
}

/* Only the first thread gets the result. */
static const char *combine_block(tr_printer *p, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *lanes = tr_cuda_combine_lanes(p, op, type);
    return tr_add_helper(p, t, stem_for(p, "block", op), type,
                         "(%s a, u32 threads) {\n"
                         "    __shared__ %s warps[32];\n"
                         "    a = %s(a, 0xFFFFFFFFu, 32);\n"
                         "    if (threadIdx.x %% 32 == 0) warps[threadIdx.x / 32] = a;\n"
                         "    __syncthreads();\n"
                         "    if (threadIdx.x == 0)\n"
                         "        for (u32 k = 1; k < threads / 32; k++) a = %s(a, warps[k]);\n"
                         "    __syncthreads();\n"
                         "    return a;\n}",
                         t, t, lanes, combine_two(p, op, type));
}

const char *tr_cuda_give_partial(tr_printer *p, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *block = combine_block(p, op, type);
    return tr_add_helper(p, "void", stem_for(p, "partial", op), type,
                         "(u64 *partials, %s a, u32 threads) {\n"
                         "    a = %s(a, threads);\n"
                         "    if (threadIdx.x == 0) *(%s *)&partials[blockIdx.x] = a;\n}",
                         t, block, t);
}

const char *tr_cuda_total(tr_printer *p, tr_op op, tr_type type) {
    const char *t = tr_type_name(type), *block = combine_block(p, op, type);
    const char *identity = tr_constant_text(p, type, tr_identity(tr_op_reducer(op), type));
    return tr_add_helper(p, t, stem_for(p, "total", op), type,
                         "(u64 *partials, u32 threads) {\n"
                         "    %s a = %s;\n"
                         "    for (u32 k = threadIdx.x; k < gridDim.x; k += threads) a = %s(a, "
                         "*(volatile %s *)&partials[k]);\n"
                         "    return %s(a, threads);\n}",
                         t, identity, combine_two(p, op, type), t, block);
}

/* The fences make all that the other blocks wrote visible to the last, which resets the count. */
const char *tr_cuda_is_last_block(tr_printer *p) {
    return tr_add_helper(p, "u1", "is_last_block", TR_BOOL,
                         "(u64 *ticket) {\n"
                         "    __shared__ u1 is_last;\n"
                         "    __threadfence();\n"
                         "    __syncthreads();\n"
                         "    if (threadIdx.x == 0) {\n"
                         "        __threadfence();\n"
                         "        is_last = atomicAdd(ticket, 1ull) == gridDim.x - 1;\n"
                         "        if (is_last) atomicExch(ticket, 0ull);\n"
                         "        __threadfence();\n"
                         "    }\n"
                         "    __syncthreads();\n"
                         "    return is_last;\n}");
}

/* ---- Reports. Each returns where the values go, or null if they are not wanted. ---- */

const char *tr_cuda_report(tr_printer *p, bool fails) {
    if (!fails)
        return tr_add_helper(p, "u64 *", "log", TR_U64,
                             "(u64 *work, u64 site, u64 values) {\n"
                             "    u64 at = atomicAdd(&work[%d], 1 + values);\n"
                             "    if (at >= %d) return 0;\n"
                             "    work[%d + at] = site;\n"
                             "    return &work[%d + at];\n}",
                             TR_PRINTED_WORD, TR_LOG_LENGTH, TR_LOG_WORDS, TR_LOG_WORDS + 1);
    return tr_add_helper(p, "u64 *", "fail", TR_U64,
                         "(u64 *work, u64 site, u64 sites, u64 stage) {\n"
                         "    atomicExch(&work[%d], stage);\n"
                         "    if (atomicExch(&work[%d], 1ull)) return 0;\n"
                         "    u64 *error = (u64 *)work[%d] + %d;\n"
                         "    error[0] = sites;\n"
                         "    error[1] = site;\n"
                         "    return error + 2;\n}",
                         TR_STOPPED_WORD, TR_FAILED_WORD, TR_REPLY_WORD, TR_ERROR_WORDS);
}
