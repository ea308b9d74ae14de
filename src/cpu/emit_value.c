/* emit_value.c: LLVM text for operators and for the nodes that work across lanes. */
#include "cpu/emit.h"

static const char *type_of(tr_emitter *e, tr_operand x) { return tr_llvm_type(e, x.type, x.lanes); }

static tr_operand like(tr_operand x, const char *text) {
    return (tr_operand){x.type, x.lanes, text};
}

static const char *cast_instruction(tr_type to, tr_type from) {
    bool widens = tr_types[to].bits > tr_types[from].bits;
    if (tr_is_float(from) && tr_is_float(to)) return widens ? "fpext" : "fptrunc";
    if (tr_is_float(from)) return tr_is_signed(to) ? "fptosi" : "fptoui";
    if (tr_is_float(to)) return tr_is_signed(from) ? "sitofp" : "uitofp";
    return !widens ? "trunc" : tr_is_signed(from) ? "sext" : "zext";
}

tr_operand tr_emit_cast(tr_emitter *e, tr_type type, tr_operand x) {
    bool same =
        tr_is_float(type) == tr_is_float(x.type) && tr_types[type].bits == tr_types[x.type].bits;
    if (!same)
        x.text = tr_compute(e, "%s %s to %s", cast_instruction(type, x.type), tr_typed(e, x),
                            tr_llvm_type(e, type, x.lanes));
    x.type = type;
    return x;
}

const char *tr_llvm_numbers(tr_emitter *e, const char *type, int first, int count) {
    tr_text text = {.cx = e->cx};
    for (int i = 0; i < count; i++) tr_write(&text, "%s%s %d", i ? "," : "<", type, first + i);
    tr_write(&text, ">");
    return text.bytes;
}

tr_operand tr_emit_splat(tr_emitter *e, tr_operand x, int lanes) {
    const char *type = tr_llvm_type(e, x.type, lanes);
    const char *one = tr_compute(e, "insertelement %s undef, %s, i32 0", type, tr_typed(e, x));
    return (tr_operand){x.type, lanes,
                        tr_compute(e, "shufflevector %s %s, %s undef, <%d x i32> zeroinitializer",
                                   type, one, type, lanes)};
}

static tr_operand some_lanes(tr_emitter *e, tr_operand x, int first, int count) {
    const char *text =
        count == 1 ? tr_compute(e, "extractelement %s, i32 %d", tr_typed(e, x), first)
                   : tr_compute(e, "shufflevector %s, %s undef, <%d x i32> %s", tr_typed(e, x),
                                type_of(e, x), count, tr_llvm_numbers(e, "i32", first, count));
    return (tr_operand){x.type, count, text};
}

tr_operand tr_resize(tr_emitter *e, tr_operand x, int lanes) {
    if (lanes > 2 * x.lanes) x = tr_resize(e, x, lanes / 2);
    return lanes == x.lanes ? x : some_lanes(e, x, 0, lanes);
}

/* ---- Calls ---- */

static const char *call(tr_emitter *e, const char *name, const tr_operand *in, int count) {
    tr_text types = {.cx = e->cx}, arguments = {.cx = e->cx};
    for (int i = 0; i < count; i++) {
        tr_write(&types, "%s%s", i ? ", " : "", type_of(e, in[i]));
        tr_write(&arguments, "%s%s", i ? ", " : "", tr_typed(e, in[i]));
    }
    const char *type = type_of(e, in[0]);
    tr_declare_function(e, name, "%s @%s(%s) nounwind readnone", type, name, types.bytes);
    return tr_compute(e, "call %s @%s(%s)", type, name, arguments.bytes);
}

/* glibc's name for the vector form of a function, or NULL if it has none here. */
static const char *vector_function(tr_emitter *e, const char *name, tr_operand x, int count) {
    int bits = x.lanes * tr_types[x.type].bits;
    if (bits < 128 || bits > e->isa->machine.vector_bits) return NULL;
    const char *full =
        tr_format(e->cx, "_ZGV%cN%d%s_%s", e->isa->libmvec[__builtin_ctz((unsigned)bits / 128)],
                  x.lanes, count == 2 ? "vv" : "v", name);
    return tr_has_vector_function(full) ? full : NULL;
}

static const char *call_library(tr_emitter *e, const char *base, const tr_operand *in, int count) {
    const char *name = tr_format(e->cx, "%s%s", base, in[0].type == TR_F32 ? "f" : "");
    const char *whole = in[0].lanes == 1 ? name : vector_function(e, name, in[0], count);
    if (whole) return call(e, whole, in, count);
    tr_operand result = like(in[0], "undef");
    for (int lane = 0; lane < result.lanes; lane++) {
        tr_operand scalars[2];
        for (int i = 0; i < count; i++) scalars[i] = some_lanes(e, in[i], lane, 1);
        const char *value = tr_typed(e, like(scalars[0], call(e, name, scalars, count)));
        result.text =
            tr_compute(e, "insertelement %s, %s, i32 %d", tr_typed(e, result), value, lane);
    }
    return result.text;
}

/* ---- Operators ---- */

static const char *from_table(tr_emitter *e, tr_op op, const tr_operand *in) {
    const tr_op_info *info = &tr_ops[op];
    tr_operand x = in[0];
    const char *how = tr_is_float(x.type)    ? info->llvm_float
                      : tr_is_signed(x.type) ? info->llvm_signed
                                             : info->llvm_unsigned;
    if (how[0] == '=') return call_library(e, how + 1, in, info->arity);
    if (how[0] == '@') {
        const char *name =
            tr_format(e->cx, "llvm.%s.%s", how + 1, tr_llvm_suffix(e, x.type, x.lanes));
        if (op == TR_CTZ) return call(e, name, (tr_operand[]){x, {TR_BOOL, 1, "false"}}, 2);
        return call(e, name, in, info->arity);
    }
    const char *flags = "";
    if (tr_is_float(x.type) && !tr_op_has(op, TR_COMPARES))
        flags = e->ir->options.fast_math ? " contract arcp nsz afn" : " contract";
    if (info->arity == 1) return tr_compute(e, "%s%s %s", how, flags, tr_typed(e, x));
    return tr_compute(e, "%s%s %s, %s", how, flags, tr_typed(e, x), in[1].text);
}

/* No machine divides vectors of integers, but an f64 quotient of 32-bit ones truncates exactly. */
static const char *divide_through_f64(tr_emitter *e, const tr_operand *in) {
    const char *x = tr_typed(e, tr_emit_cast(e, TR_F64, in[0])),
               *y = tr_emit_cast(e, TR_F64, in[1]).text;
    tr_operand quotient = {TR_F64, in[0].lanes, tr_compute(e, "fdiv %s, %s", x, y)};
    return tr_emit_cast(e, in[0].type, quotient).text;
}

static bool is_constant(const tr_node *n) {
    return (n->kind == TR_SPLAT ? n->in[0] : n)->kind == TR_CONST;
}

static const char *emit_op(tr_emitter *e, const tr_node *n, const tr_operand *in) {
    tr_operand x = in[0];
    switch (n->op) {
    case TR_CAST: return tr_emit_cast(e, n->type, x).text;
    case TR_BIT_CAST:
        return tr_compute(e, "bitcast %s to %s", tr_typed(e, x),
                          tr_llvm_type(e, n->type, n->lanes));
    case TR_SELECT:
        return tr_compute(e, "select %s, %s, %s", tr_typed(e, x), tr_typed(e, in[1]),
                          tr_typed(e, in[2]));
    case TR_NOT:
        return from_table(e, TR_XOR,
                          (tr_operand[]){x, tr_llvm_constant(e, x.type, x.lanes, UINT64_MAX)});
    case TR_NEG:
        if (tr_is_float(x.type)) break;
        return from_table(e, TR_SUB, (tr_operand[]){tr_llvm_constant(e, x.type, x.lanes, 0), x});
    case TR_RAW_DIV:
        if (x.lanes > 1 && x.type <= TR_U32 && !is_constant(n->in[1]))
            return divide_through_f64(e, in);
        break;
    default: break;
    }
    return from_table(e, n->op, in);
}

/* ---- Lanes ---- */

static const char *emit_reduce(tr_emitter *e, tr_op op, tr_operand x) {
    while (x.lanes > 1) {
        int half = x.lanes / 2;
        tr_operand low = some_lanes(e, x, 0, half), high = some_lanes(e, x, half, half);
        x = like(low, from_table(e, op, (tr_operand[]){low, high}));
    }
    return x.text;
}

static const char *emit_lane_bits(tr_emitter *e, tr_operand mask) {
    const char *bits = tr_compute(e, "bitcast %s to i%d", tr_typed(e, mask), mask.lanes);
    return mask.lanes == 64 ? bits : tr_compute(e, "zext i%d %s to i64", mask.lanes, bits);
}

/* Where a lane of a shuffle comes from, counting through all the operands' lanes. */
static int source_of(const tr_node *n, int lane) {
    if (n->kind == TR_SLIDE) return lane + n->index;
    if (n->kind == TR_UNZIP) return lane * n->count + n->index;
    int block = n->kind == TR_UNPACK ? TR_BLOCK_BITS / tr_types[n->type].bits : n->lanes;
    int place = n->index * block + lane % block;
    return place % n->count * n->lanes + lane - lane % block + place / n->count;
}

/* A shuffle has two sources, so each step brings in the lanes of one more operand. */
static const char *emit_shuffle(tr_emitter *e, const tr_node *n, const tr_operand *in) {
    tr_operand result = in[0];
    for (int i = 1; i < n->count; i++) {
        tr_text picks = {.cx = e->cx};
        for (int lane = 0; lane < n->lanes; lane++) {
            int from = source_of(n, lane), within = from % n->lanes;
            int pick = from / n->lanes == i ? n->lanes + within : i == 1 ? within : lane;
            tr_write(&picks, "%si32 %d", lane ? "," : "", pick);
        }
        result.text = tr_compute(e, "shufflevector %s, %s, <%d x i32> <%s>", tr_typed(e, result),
                                 tr_typed(e, in[i]), n->lanes, picks.bytes);
    }
    return result.text;
}

/* LLVM knows this pattern, whether the lane numbers are constants or not. */
static const char *emit_permute(tr_emitter *e, tr_operand x, tr_operand from) {
    tr_operand result = {x.type, from.lanes, "undef"};
    for (int lane = 0; lane < from.lanes; lane++) {
        const char *which = tr_typed(e, some_lanes(e, from, lane, 1));
        tr_operand value = {x.type, 1,
                            tr_compute(e, "extractelement %s, %s", tr_typed(e, x), which)};
        result.text = tr_compute(e, "insertelement %s, %s, i32 %d", tr_typed(e, result),
                                 tr_typed(e, value), lane);
    }
    return result.text;
}

const char *tr_emit_value(tr_emitter *e, const tr_node *n) {
    tr_operand in[TR_MAX_MEMBERS] = {0};
    if (n->kind == TR_SPLAT && is_constant(n))
        return tr_llvm_constant(e, n->type, n->lanes, n->in[0]->bits).text;
    for (int i = 0; i < n->count; i++) in[i] = tr_operand_of(e, n->in[i]);
    switch (n->kind) {
    case TR_OP: return emit_op(e, n, in);
    case TR_SPLAT: return tr_emit_splat(e, in[0], n->lanes).text;
    case TR_IOTA: return tr_llvm_numbers(e, tr_llvm_type(e, n->type, 1), n->index, n->lanes);
    case TR_LANE_BITS: return emit_lane_bits(e, in[0]);
    case TR_REDUCE: return emit_reduce(e, n->op, in[0]);
    case TR_PERMUTE:
        if (n->in[1]->kind == TR_IOTA) return some_lanes(e, in[0], n->in[1]->index, n->lanes).text;
        return emit_permute(e, in[0], in[1]);
    case TR_CONCAT:
        return tr_compute(e, "shufflevector %s, %s, <%d x i32> %s", tr_typed(e, in[0]),
                          tr_typed(e, in[1]), n->lanes, tr_llvm_numbers(e, "i32", 0, n->lanes));
    case TR_ZIP:
    case TR_UNPACK:
    case TR_SLIDE:
    case TR_UNZIP: return emit_shuffle(e, n, in);
    case TR_LANE:
        return tr_compute(e, "extractelement %s, %s", tr_typed(e, in[0]), tr_typed(e, in[1]));
    case TR_WITH_LANE:
        return tr_compute(e, "insertelement %s, %s, %s", tr_typed(e, in[0]), tr_typed(e, in[2]),
                          tr_typed(e, in[1]));
    default:
        tr_fail_with(e->cx, TR_INTERNAL_ERROR, "a fault in treadle: a '%s' node was not lowered",
                     tr_kinds[n->kind].name);
    }
}
