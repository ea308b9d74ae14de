/* The launches of a kernel as CUDA C++ that needs no header. */
#include "emit/cuda.h"

#include "runtime/device.h"

static const char packs[] =
    "\ntemplate <class T, int N> struct alignas(N * sizeof(T)) tr_pack { T at[N]; };\n"
    "template <int N, class T> static __device__ __forceinline__ tr_pack<T, N> tr_load(const T "
    "*from) {\n"
    "    if ((u64)from % sizeof(tr_pack<T, N>) == 0) return *(const tr_pack<T, N> *)from;\n"
    "    tr_pack<T, N> pack;\n"
    "    for (int k = 0; k < N; k++) pack.at[k] = from[k];\n"
    "    return pack;\n"
    "}\n"
    "template <int N, class T> static __device__ __forceinline__ void tr_store(T *to, tr_pack<T, "
    "N> pack) {\n"
    "    if ((u64)to % sizeof pack == 0) *(tr_pack<T, N> *)to = pack;\n"
    "    else for (int k = 0; k < N; k++) to[k] = pack.at[k];\n"
    "}\n";

typedef struct {
    bool uses_packs;
    const bool *is_chosen;
    /* Of the launch being printed. */
    int block_size;
    bool waits;               /* One thread may wait for what another writes. */
    const tr_buffer *element; /* Of a callback: what it is given, or gives. */
} cuda_file;

static cuda_file *file_of(const tr_printer *p) { return p->state; }

/* ---- Packs ---- */

static void print_pack_store(tr_printer *p, const tr_node *n) {
    const char *values = "";
    for (const tr_node *pack = tr_operand_value(n); pack->kind == TR_WITH_LANE; pack = pack->in[0])
        values = tr_format(p->cx, "%s%s%s", tr_text_of(p, pack), *values ? ", " : "", values);
    tr_print_line(p, "tr_store<%d>(%s, {{%s}});", n->lanes, tr_address_text(p, n), values);
}

/* A pack to be stored is built lane by lane, in order; each node is named by the value that it
 * adds. */
static void print_pack(tr_printer *p, const tr_node *n) {
    const char *value = NULL, *type = tr_type_name(tr_stored_type(n->type));
    file_of(p)->uses_packs = true;
    if (n->kind == TR_STORE) print_pack_store(p, n);
    if (n->kind == TR_WITH_LANE) value = tr_text_of(p, n->in[2]);
    if (n->kind == TR_LOAD) {
        value = tr_format(p->cx, "tr_load<%d>(%s)", n->lanes, tr_address_text(p, n));
        type = "auto";
    }
    if (!value) return;
    tr_name_value(p, n, tr_new_name(p, n->kind == TR_LOAD ? "pack" : NULL));
    tr_print_line(p, "const %s %s = %s;", type, tr_text_of(p, n), value);
}

/* ---- The rest ---- */

static void define_call(tr_printer *p, const tr_node *n, const char *function) {
    tr_text call = {.cx = p->cx};
    int first = tr_is_access(n) ? n->access.buffer->rank : 0;
    tr_write(&call, "%s(%s", function, tr_is_access(n) ? tr_address_text(p, n) : "");
    for (int i = first; i < n->count; i++)
        tr_write(&call, "%s%s", i || tr_is_access(n) ? ", " : "", tr_text_of(p, n->in[i]));
    tr_write(&call, ")");
    tr_define_value(p, n, call.bytes);
}

static const char *partials_of(tr_printer *p, const tr_node *n) {
    return tr_format(p->cx, "work + %d + %d * gridDim.x", TR_FRAME_WORDS + p->ir->buffers.count,
                     n->index);
}

static void print_share(tr_printer *p, const tr_node *n) {
    if (n->index == TR_SHARE_IS_LAST)
        tr_define_value(
            p, n, tr_format(p->cx, "%s(&work[%d])", tr_cuda_is_last_block(p), TR_TICKET_WORD));
    else if (n->index == TR_SHARE_STOPPED)
        tr_define_value(
            p, n,
            tr_format(p->cx, "(*(volatile u64 *)&work[%d] == params.stage)", TR_STOPPED_WORD));
    else
        tr_name_value(p, n,
                      n->index == TR_SHARE_THREAD  ? "(i64)threadIdx.x"
                      : n->index == TR_SHARE_BEGIN ? "(i64)tr_offset"
                      : n->index == TR_SHARE_PART  ? "(i64)blockIdx.x"
                                                   : "(i64)gridDim.x");
}

static bool print_watched(tr_printer *p, const tr_node *n) {
    if (!n->access.watched || tr_layout_of(p->ir, n)->misaligned) return false;
    tr_type type = n->access.buffer->type;
    const char *t = tr_type_name(tr_stored_type(type));
    if (n->kind == TR_STORE)
        tr_print_line(p, "*(volatile %s *)%s = %s;", t, tr_address_text(p, n),
                      tr_text_of(p, tr_operand_value(n)));
    else
        define_call(p, n,
                    tr_add_helper(p, tr_type_name(type), "watch", type,
                                  "(const void *at) { return *(const volatile %s *)at; }", t));
    return true;
}

static void print_reduction(tr_printer *p, const tr_node *n) {
    int threads = file_of(p)->block_size;
    if (n->kind == TR_TOTAL) {
        tr_define_value(p, n,
                        tr_format(p->cx, "%s(%s, %d)", tr_cuda_total(p, n->op, n->type),
                                  partials_of(p, n), threads));
        return;
    }
    const char *give = tr_cuda_give_partial(p, n->op, n->in[0]->type);
    tr_print_line(p, "%s(%s, %s, %d);", give, partials_of(p, n), tr_text_of(p, n->in[0]), threads);
}

static bool take_node(tr_printer *p, const tr_node *n) {
    if (n->lanes > 1) {
        print_pack(p, n);
        return true;
    }
    switch (n->kind) {
    case TR_LOAD:
    case TR_STORE: return print_watched(p, n);
    case TR_ATOMIC: define_call(p, n, tr_cuda_atomic(p, n->op, n->type)); break;
    case TR_SWAP: define_call(p, n, tr_cuda_swap(p, n->access.buffer->type)); break;
    case TR_COMBINE: define_call(p, n, tr_cuda_combine_lanes(p, n->op, n->type)); break;
    case TR_SHARE: print_share(p, n); break;
    case TR_PARTIAL:
    case TR_TOTAL: print_reduction(p, n); break;
    case TR_LANE:
        tr_name_value(p, n,
                      tr_format(p->cx, n->type == TR_BOOL ? "(%s.at[%d] != 0)" : "%s.at[%d]",
                                tr_text_of(p, n->in[0]), (int)n->in[1]->bits));
        break;
    case TR_BALLOT:
        tr_define_value(
            p, n, tr_format(p->cx, "__ballot_sync(0xFFFFFFFFu, %s)", tr_text_of(p, n->in[0])));
        break;
    case TR_BARRIER:
        tr_print_line(p, n->count ? "__syncwarp(%s);" : "__syncthreads();%s",
                      n->count ? tr_text_of(p, n->in[0]) : "");
        break;
    case TR_RESULT:
        tr_print_line(p, "((u64 *)work[%d])[%d] = %s;", TR_REPLY_WORD, TR_RESULT_WORDS + n->index,
                      tr_to_bits_text(p, n->in[0]));
        break;
    case TR_OP: /* The device has an instruction where C needs a loop. */
        if (n->op != TR_CTZ || n->type < TR_I32 || n->type > TR_U32) return false;
        define_call(p, n,
                    tr_add_helper(p, tr_type_name(n->type), "lowest_bit", n->type,
                                  "(u32 a) { return a ? __ffs((i32)a) - 1 : 32; }"));
        break;
    default: return false;
    }
    return true;
}

/* A GPU keeps neither writes nor reads in order. A thread that has seen a flag or taken a lock
 * expects to see all that was written before it was set, as it would on a CPU. */
static bool take(tr_printer *p, const tr_node *n) {
    bool is_fenced = file_of(p)->waits && tr_is_access(n) && !n->access.buffer->on_stack;
    if (is_fenced && tr_has(n, TR_WRITES)) tr_print_line(p, "__threadfence();");
    bool taken = take_node(p, n);
    if (is_fenced && taken) tr_print_line(p, "__threadfence();");
    return taken;
}

static void report(tr_printer *p, const tr_node *n) {
    bool fails = tr_fails(p->ir, n);
    const char *rest = fails ? "params.sites, params.stage" : tr_format(p->cx, "%d", n->count);
    const char *call =
        tr_format(p->cx, "%s(work, %d, %s)", tr_cuda_report(p, fails), n->index, rest);
    if (tr_warns(p->ir, n)) /* Only the first thread of a launch logs it. */
        call = tr_format(p->cx, "atomicExch(&work[%d], params.stage) == params.stage ? 0 : %s",
                         TR_WARNED_WORDS + tr_warns(p->ir, n) % TR_WARNED_LENGTH, call);
    if (!n->count) {
        tr_print_line(p, "%s;", call);
        return;
    }
    tr_open_brace(p, "if (u64 *values = %s)", call);
    for (int i = 0; i < n->count; i++)
        tr_print_line(p, "values[%d] = %s;", i, tr_to_bits_text(p, n->in[i]));
    tr_close_brace(p);
}

static const char *hide_clamp(tr_printer *p, const tr_node *n) {
    return tr_hide_clamp(p, n, file_of(p)->is_chosen);
}

static void begin_kernel(tr_printer *p, const tr_ir *ir) {
    tr_begin_kernel(p, ir);
    file_of(p)->is_chosen = tr_find_chosen_variables(p->cx, ir);
}

static const tr_dialect cuda_dialect = {
    .qualifier = "static __device__ __forceinline__",
    .reserved = " params work values threadIdx blockIdx blockDim gridDim warpSize ",
    .narrows_offsets = true,
    .take = take,
    .report = report,
    .filter = hide_clamp,
    .offset_filter = tr_hide_offset,
};

/* ---- Launches ---- */

/* A callback's parameter is in the device's memory, so it has room for all. */
static int slots_in_parameter(const tr_printer *p) {
    return file_of(p)->element ? p->ir->slot_count : tr_slots_in_parameter(p->ir->slot_count);
}

static const char *declaration(tr_printer *p, const tr_input *input) {
    const char *t = tr_type_name(input->type), *name = input->name;
    int beyond = input->slot - slots_in_parameter(p);
    const char *slot = beyond < 0 ? tr_format(p->cx, "params.slot%d", input->slot)
                                  : tr_format(p->cx, "params.rest[%d]", beyond);
    if (input->kind != TR_BASE_INPUT) return tr_scalar_declaration(p, input, slot);
    const tr_buffer *buffer = input->buffer;
    if (buffer == file_of(p)->element) return tr_format(p->cx, "%s *const %s = tr_parts", t, name);
    if (buffer->on_stack)
        return tr_format(p->cx, "%s%s %s[%d]", buffer->per_block ? "__shared__ " : "", t, name,
                         (int)buffer->extents[0]->bits);
    if (buffer->slot < 0) slot = tr_format(p->cx, "&work[%d]", TR_FRAME_WORDS + buffer->index);
    bool constant = tr_is_constant_array(p->ir, buffer);
    return tr_format(p->cx, "%s%s *%s %s = (%s *)%s", constant ? "const " : "", t,
                     constant ? "__restrict__" : "const", name, t, slot);
}

static bool can_fail(const tr_ir *ir, const tr_node *launch) {
    TR_EACH_INSIDE (n, &launch->body)
        if (tr_fails(ir, n)) return true;
    return false;
}

static bool has_waiting_loop(const tr_node *launch) {
    TR_EACH_INSIDE (n, &launch->body)
        if (n->kind == TR_LOOP && n->loop.waits) return true;
    return false;
}

static void print_with_inputs(tr_printer *p, tr_text *out, tr_body body) {
    for (int i = 0; i < body.inputs.count; i++)
        tr_write(out, "    %s;\n", declaration(p, &body.inputs.items[i]));
    tr_write(out, "%s", body.text);
}

static void print_launch(tr_printer *p, tr_text *out, const tr_node *launch, int number,
                         const char *prefix, bool may_be_stopped) {
    file_of(p)->block_size = launch->index < 0 ? 1 : p->ir->tasks.items[launch->index]->block_size;
    file_of(p)->waits = launch->index >= 0 && has_waiting_loop(launch);
    tr_body body = tr_print_body(p, &launch->body);
    tr_write(out,
             "\nextern \"C\" __global__ void __launch_bounds__(%d) %sstage%d(const %sarguments "
             "params) {\n",
             file_of(p)->block_size, prefix, number, prefix);
    tr_write(out, "    [[maybe_unused]] u64 *const work = params.work;\n");
    if (may_be_stopped)
        tr_write(out,
                 "    /* If an earlier stage has failed, this one might index out of range. */\n   "
                 " if (params.stage - 1 - *(volatile u64 *)&work[%d] < %d) return;\n",
                 TR_STOPPED_WORD, number);
    print_with_inputs(p, out, body);
    tr_write(out, "}\n");
}

/* The addresses are pointers, and not words, so that the compiler knows them for global memory. */
static void print_parameter(const tr_printer *p, tr_text *out, const char *prefix) {
    const tr_ir *ir = p->ir;
    tr_write(out, "\nstruct %sarguments {\n    u64 *work, sites, stage;", prefix);
    for (int slot = 0, next = 0; slot < slots_in_parameter(p); slot++) {
        bool is_base = next < ir->buffers.count && ir->buffers.items[next]->slot == slot;
        next += is_base;
        tr_write(out, is_base ? "\n    void *slot%d;" : " u64 slot%d;", slot);
    }
    if (slots_in_parameter(p) < ir->slot_count) tr_write(out, "\n    const u64 *rest;");
    tr_write(out, "\n};\n");
}

tr_printer *tr_new_cuda_printer(tr_ctx *cx) {
    return tr_new_printer(cx, &cuda_dialect, TR_NEW(cx, cuda_file, 1));
}

const char *tr_print_cuda(tr_printer *p, const tr_ir *ir, const char *prefix) {
    tr_text out = {.cx = p->cx};
    begin_kernel(p, ir);
    print_parameter(p, &out, prefix);
    int number = 0;
    bool may_be_stopped = false;
    TR_EACH (launch, &ir->body) {
        print_launch(p, &out, launch, number++, prefix, may_be_stopped);
        may_be_stopped |= can_fail(ir, launch);
    }
    return out.bytes;
}

/* cuFFT links to it by its C++ name, so the types must be exactly those of cufftXt.h. */
const char *tr_print_callback(tr_printer *p, const tr_ir *ir, const char *name, bool stores) {
    const tr_buffer *port = ir->buffers.items[0];
    bool is_pair = port->rank > 2;
    const char *scalar = port->type == TR_F64 ? "double" : "float";
    const char *type = tr_format(p->cx, "%s%s", scalar, is_pair ? "2" : "");
    const char *given = is_pair ? "tr_given.x, tr_given.y" : "tr_given";
    tr_text out = {.cx = p->cx};
    begin_kernel(p, ir);
    file_of(p)->element = ir->buffers.items[ir->buffers.count - 1];
    print_parameter(p, &out, tr_format(p->cx, "%s_", name));
    tr_write(&out,
             "\n__device__ %s %s(void *, unsigned long long tr_offset, %svoid *tr_info, void *) {\n"
             "    [[maybe_unused]] const auto &params = *(const %s_arguments *)tr_info;\n"
             "    [[maybe_unused]] u64 *const work = params.work;\n"
             "    [[maybe_unused]] %s tr_parts[2] = {%s};\n    {\n",
             stores ? "void" : type, name, stores ? tr_format(p->cx, "%s tr_given, ", type) : "",
             name, scalar, stores ? given : "");
    print_with_inputs(p, &out, tr_print_body(p, &ir->body.first->body));
    tr_write(&out, "    }\n");
    if (!stores)
        tr_write(&out, "    return %s;\n", is_pair ? "{tr_parts[0], tr_parts[1]}" : "tr_parts[0]");
    tr_write(&out, "}\n");
    return out.bytes;
}

const char *tr_print_cuda_prelude(tr_printer *p) {
    return tr_format(p->cx, "%s%s", tr_print_prelude(p), file_of(p)->uses_packs ? packs : "");
}
