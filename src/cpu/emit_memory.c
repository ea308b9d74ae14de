/* emit_memory.c: LLVM text for addresses, loads, stores and atomics. A bool is a byte in memory. */
#include "cpu/emit.h"

#include "analysis/thresholds.h"

enum { LEAST_PAGE = 4096 };

typedef struct {
    tr_emitter *e;
    const tr_node *n;
    const tr_buffer *buffer;
    const tr_layout *layout;
    tr_type stored;
    int bytes, align;
    const char *element, *whole; /* LLVM types: of one element, and of all that is accessed. */
} access;

static const char *origin(const access *a) {
    tr_emitter *e = a->e;
    if (a->buffer->on_stack) {
        const char **memory = &e->function->stack[a->buffer->index];
        if (!*memory)
            *memory = tr_compute_at_entry(e, "alloca i8, i32 %d, align 64",
                                          a->bytes * (int)a->buffer->extents[0]->bits);
        return *memory;
    }
    int copy = a->n->access.copy;
    if (a->buffer->slot < 0 && !copy) {
        const char *word =
            tr_compute(e, "getelementptr i64, i64* %%locals, i64 %d", a->buffer->index);
        return tr_compute(e, "bitcast i64* %s to i8*", word);
    }
    if (!copy && tr_has_many_slots(e))
        return tr_compute(e, "inttoptr i64 %s to i8*", tr_slot(e, a->buffer->slot));
    const char **name =
        copy ? &e->function->copies[copy - 1] : &e->function->slots[a->buffer->slot];
    if (!*name && copy)
        *name = tr_field(e, "%share",
                         offsetof(tr_share, targets) + (size_t)(copy - 1) * sizeof(char *), "i8*");
    if (!*name)
        *name = tr_compute_at_entry(e, "inttoptr i64 %s to i8*", tr_slot(e, a->buffer->slot));
    return *name;
}

/* In bytes, or 0 if only the launch can tell. */
static int64_t known_stride(const access *a, int axis) {
    int64_t step = tr_stride_along(a->layout, a->buffer->rank, axis);
    return a->bytes * (step || axis >= TR_FIXED_AXES ? step : a->layout->fixed_strides[axis]);
}

static const char *stride_of(const access *a, int axis) {
    int64_t known = known_stride(a, axis);
    if (known) return tr_format(a->e->cx, "%lld", (long long)known);
    return tr_slot(a->e, a->buffer->slot + 1 + a->buffer->rank + axis);
}

/* Lane 0 may be off and its index below zero, so even an unsigned index is extended by its sign. */
static tr_operand extended(tr_emitter *e, const tr_node *n, tr_type type) {
    if (n->kind == TR_FOR && type == TR_I64) return (tr_operand){type, 1, e->counters[n->id]};
    tr_operand index = tr_operand_of(e, n);
    index.type = tr_int_type(tr_types[index.type].bits, true);
    return tr_emit_cast(e, type, index);
}

/* With a constant apart, neighbours share one register. The sum is in range, so it has not wrapped,
 * unless the array is nearly as long as an index can count. */
static bool has_small_offset(const access *a, const tr_node *index) {
    return tr_is_op(index, TR_ADD) && index->in[1]->kind == TR_CONST && !a->layout->wide &&
           index->in[1]->bits + TR_WIDE_MARGIN < 2 * (tr_bits)TR_WIDE_MARGIN &&
           (!a->e->task || tr_within(index, a->e->task));
}

static const char *step_elements(const access *a, const char *address, const tr_node *count) {
    const char *text = extended(a->e, count, TR_I64).text;
    return tr_compute(a->e, "getelementptr %s, %s* %s, i64 %s", a->element, a->element, address,
                      text);
}

static const char *bytes_along(const access *a, int axis, const tr_node *count) {
    return tr_compute(a->e, "mul i64 %s, %s", extended(a->e, count, TR_I64).text,
                      stride_of(a, axis));
}

static const char *step_along(const access *a, const char *address, int axis,
                              const tr_node *count) {
    return tr_compute(a->e, "getelementptr i8, i8* %s, i64 %s", address,
                      bytes_along(a, axis, count));
}

/* The lanes of a gather or scatter share all of an address but one term, and so do the neighbours
 * and components in one lane. That term comes last, so that the rest can leave the loop. */
static const char *lane_address(const access *a) {
    tr_emitter *e = a->e;
    const char *address = origin(a), *own = "0";
    for (int axis = 0; axis < a->buffer->rank; axis++) {
        const tr_node *index = a->n->in[axis];
        bool differs = a->n->access.lane_axes >> axis & 1, has_offset = has_small_offset(a, index);
        if (!differs || has_offset)
            address = step_along(a, address, axis, differs ? index->in[1] : index);
        if (differs)
            own = tr_compute(e, "add i64 %s, %s", own,
                             bytes_along(a, axis, has_offset ? index->in[0] : index));
    }
    address = tr_compute(e, "getelementptr i8, i8* %s, i64 %s", address, own);
    return tr_compute(e, "bitcast i8* %s to %s*", address, a->element);
}

/* The address that the scalar indices give. The unit axis comes late, so that the rest can leave an
 * inner loop. Constants come last, so that they are part of the instruction. */
static const char *scalar_address(const access *a) {
    tr_emitter *e = a->e;
    int unit = a->layout->unit_axis;
    if (a->n->access.lane_axes & ~(unit < 0 ? 0 : 1U << unit)) return lane_address(a);
    const char *address = origin(a);
    const tr_node *along = NULL;
    tr_bits bytes = 0;
    for (int axis = 0; axis < a->buffer->rank; axis++) {
        const tr_node *index = a->n->in[axis];
        tr_bits known = (tr_bits)known_stride(a, axis);
        if (index->lanes > 1) continue;
        if (known && (index->kind == TR_CONST || has_small_offset(a, index))) {
            bytes += known * (index->kind == TR_CONST ? index : index->in[1])->bits;
            index = index->kind == TR_CONST ? NULL : index->in[0];
        }
        if (axis == unit)
            along = index;
        else if (index)
            address = step_along(a, address, axis, index);
    }
    address = tr_compute(e, "bitcast i8* %s to %s*", address, a->element);
    if (along) address = step_elements(a, address, along);
    if (!bytes) return address;
    return tr_compute(e, "getelementptr %s, %s* %s, i64 %lld", a->element, a->element, address,
                      (long long)bytes / a->bytes);
}

/* From scalar_address to each lane's element: in elements, or in bytes if they are misaligned.
 * Offsets of 32 bits suit the gather instructions best. */
static tr_operand lane_offsets(const access *a) {
    tr_emitter *e = a->e;
    int lanes = a->n->lanes, shift = a->layout->misaligned ? 0 : __builtin_ctz((unsigned)a->bytes);
    tr_type type = a->layout->wide || a->layout->misaligned ? TR_I64 : TR_I32;
    tr_operand offsets = tr_llvm_constant(e, type, lanes, 0);
    for (int axis = 0; axis < a->buffer->rank; axis++) {
        if (a->n->in[axis]->lanes == 1) continue;
        tr_operand term = extended(e, a->n->in[axis], type);
        if (axis != a->layout->unit_axis || a->layout->misaligned) {
            tr_operand step = {TR_I64, 1,
                               tr_compute(e, "ashr i64 %s, %d", stride_of(a, axis), shift)};
            step = tr_emit_splat(e, tr_emit_cast(e, type, step), lanes);
            term.text = tr_compute(e, "mul %s, %s", tr_typed(e, term), step.text);
        }
        offsets.text = tr_compute(e, "add %s, %s", tr_typed(e, term), offsets.text);
    }
    return offsets;
}

static const char *lane_addresses(const access *a) {
    tr_emitter *e = a->e;
    int lanes = a->n->lanes;
    tr_operand offsets = lane_offsets(a);
    const char *unit = a->layout->misaligned ? "i8" : a->element, *base = scalar_address(a);
    base = tr_compute(e, "bitcast %s* %s to %s*", a->element, base, unit);
    const char *addresses =
        tr_compute(e, "getelementptr %s, %s* %s, %s", unit, unit, base, tr_typed(e, offsets));
    return tr_compute(e, "bitcast <%d x %s*> %s to <%d x %s*>", lanes, unit, addresses, lanes,
                      a->element);
}

static const char *pointer_to(const access *a, const char *type) {
    const char *address = scalar_address(a);
    if (a->n->access.offset)
        address = tr_compute(a->e, "getelementptr %s, %s* %s, i64 %d", a->element, a->element,
                             address, a->n->access.offset);
    return tr_compute(a->e, "bitcast %s* %s to %s*", a->element, address, type);
}

static tr_operand value_to_store(const access *a, int i) {
    return tr_emit_cast(a->e, a->stored, tr_operand_of(a->e, a->n->in[a->buffer->rank + i]));
}

static tr_operand mask_of(const access *a) {
    const tr_node *n = a->n;
    return n->access.masked ? tr_operand_of(a->e, n->in[n->count - 1])
                            : tr_llvm_constant(a->e, TR_BOOL, n->lanes, 1);
}

/* `where` is one address or, for a gather or scatter, a vector of them. */
static const char *call_masked(const access *a, bool consecutive, const char *where,
                               tr_operand mask) {
    tr_emitter *e = a->e;
    const tr_node *n = a->n;
    bool loads = n->kind == TR_LOAD;
    const char *suffix = tr_llvm_suffix(e, a->stored, n->lanes),
               *bools = tr_llvm_type(e, TR_BOOL, n->lanes);
    const char *name =
        consecutive
            ? tr_format(e->cx, "llvm.masked.%s.%s.p0%s", loads ? "load" : "store", suffix, suffix)
            : tr_format(e->cx, "llvm.masked.%s.%s.v%dp0%s", loads ? "gather" : "scatter", suffix,
                        n->lanes, tr_llvm_suffix(e, a->stored, 1));
    const char *type = consecutive ? tr_format(e->cx, "%s*", a->whole)
                                   : tr_format(e->cx, "<%d x %s*>", n->lanes, a->element);
    const char *rest =
        tr_format(e->cx, "%s %s, i32 %d, %s", type, where, a->align, tr_typed(e, mask));
    if (loads) {
        tr_declare_function(e, name, "%s @%s(%s, i32, %s, %s)", a->whole, name, type, bools,
                            a->whole);
        return tr_compute(e, "call %s @%s(%s, %s zeroinitializer)", a->whole, name, rest, a->whole);
    }
    tr_declare_function(e, name, "void @%s(%s, %s, i32, %s)", name, a->whole, type, bools);
    tr_line(e, "call void @%s(%s, %s)", name, tr_typed(e, value_to_store(a, 0)), rest);
    return NULL;
}

static const char *mask_is(const access *a, int bits) {
    const char *mask =
        tr_compute(a->e, "bitcast %s to i%d", tr_typed(a->e, mask_of(a)), a->n->lanes);
    return tr_compute(a->e, "icmp eq i%d %s, %d", a->n->lanes, mask, bits);
}

/* ---- Without masks, LLVM would branch for each lane. We send idle lanes to spare memory. ---- */

/* A vector of zeros, as a `type*`. Loads never share one with stores. */
static const char *spare(const access *a, const char *type) {
    tr_emitter *e = a->e;
    const char *memory = tr_compute_at_entry(e, "alloca %s", a->whole);
    if (a->n->kind == TR_LOAD)
        tr_write(&e->function->head, "  store %s zeroinitializer, %s* %s\n", a->whole, a->whole,
                 memory);
    return tr_compute_at_entry(e, "bitcast %s* %s to %s*", a->whole, memory, type);
}

static const char *in_every_lane(const access *a, const char *addresses) {
    tr_emitter *e = a->e;
    int lanes = a->n->lanes;
    const char *type = tr_format(e->cx, "<%d x %s*>", lanes, a->element);
    const char *idle = tr_compute(e, "getelementptr %s, %s* %s, <%d x i64> zeroinitializer",
                                  a->element, a->element, spare(a, a->element), lanes);
    addresses = tr_compute(e, "select %s, %s %s, %s %s", tr_typed(e, mask_of(a)), type, addresses,
                           type, idle);
    return call_masked(a, false, addresses, tr_llvm_constant(e, TR_BOOL, lanes, 1));
}

/* Idle lanes load the element at offset zero instead, which is there if any lane is on. Arrays that
 * are gathered at one index then share the work of taking it out of its vector. */
static const char *gather_in_every_lane(const access *a) {
    tr_emitter *e = a->e;
    const char *type = a->element, *mask = tr_typed(e, mask_of(a)), *all = "undef";
    tr_operand offsets = lane_offsets(a);
    offsets.text = tr_compute(e, "select %s, %s, %s zeroinitializer", mask, tr_typed(e, offsets),
                              tr_llvm_type(e, offsets.type, offsets.lanes));
    const char *base = scalar_address(a);
    base = tr_compute(e, "select i1 %s, %s* %s, %s* %s", mask_is(a, 0), type, spare(a, type), type,
                      base);
    for (int lane = 0; lane < offsets.lanes; lane++) {
        tr_operand offset = {
            offsets.type, 1,
            tr_compute(e, "extractelement %s, i32 %d", tr_typed(e, offsets), lane)};
        const char *place =
            tr_compute(e, "getelementptr %s, %s* %s, %s", type, type, base, tr_typed(e, offset));
        const char *one = tr_compute(e, "load %s, %s* %s, align %d", type, type, place, a->align);
        all = tr_compute(e, "insertelement %s %s, %s %s, i32 %d", a->whole, all, type, one, lane);
    }
    return tr_compute(e, "select %s, %s %s, %s zeroinitializer", mask, a->whole, all, a->whole);
}

/* A load cannot fault if it stays on the page of a lane that is on. It may pass the array's end, which
 * LLVM leaves undefined. That is harmless only while LLVM cannot tell an array's size, so add no
 * attribute or pass that would tell it. */
static const char *can_access_whole(const access *a, const char *pointer) {
    if (a->n->kind == TR_STORE) return mask_is(a, -1);
    const char *address = tr_compute(a->e, "ptrtoint %s* %s to i64", a->whole, pointer);
    const char *offset = tr_compute(a->e, "and i64 %s, %d", address, LEAST_PAGE - 1);
    return tr_compute(a->e, "icmp ule i64 %s, %d", offset, LEAST_PAGE - a->bytes * a->n->lanes);
}

static const char *access_whole(const access *a, const char *pointer) {
    tr_emitter *e = a->e;
    const char *type = a->whole;
    if (a->n->kind == TR_STORE) {
        tr_line(e, "store %s, %s* %s, align %d", tr_typed(e, value_to_store(a, 0)), type, pointer,
                a->align);
        return NULL;
    }
    pointer = tr_compute(e, "select i1 %s, %s* %s, %s* %s", mask_is(a, 0), type, spare(a, type),
                         type, pointer);
    const char *all = tr_compute(e, "load %s, %s* %s, align %d", type, type, pointer, a->align);
    return tr_compute(e, "select %s, %s %s, %s zeroinitializer", tr_typed(e, mask_of(a)), type, all,
                      type);
}

static const char *access_each(const access *a, const char *pointer) {
    tr_emitter *e = a->e;
    const char *first = tr_compute(e, "bitcast %s* %s to %s*", a->whole, pointer, a->element);
    const char *steps = tr_llvm_numbers(e, "i32", 0, a->n->lanes);
    return in_every_lane(a, tr_compute(e, "getelementptr %s, %s* %s, <%d x i32> %s", a->element,
                                       a->element, first, a->n->lanes, steps));
}

static const char *whole_if_possible(const access *a, const char *pointer, bool has_instruction) {
    tr_emitter *e = a->e;
    const char *fast = tr_new_label(e), *slow = tr_new_label(e), *after = tr_new_label(e);
    tr_line(e, "br i1 %s, label %%%s, label %%%s", can_access_whole(a, pointer), fast, slow);
    tr_line(e, "%s:", fast);
    const char *whole = access_whole(a, pointer);
    tr_line(e, "br label %%%s", after);
    tr_line(e, "%s:", slow);
    if (a->n->kind == TR_STORE) {
        const char *some = tr_new_label(e);
        tr_line(e, "br i1 %s, label %%%s, label %%%s", mask_is(a, 0), after, some);
        tr_line(e, "%s:", some);
    }
    const char *each =
        has_instruction ? call_masked(a, true, pointer, mask_of(a)) : access_each(a, pointer);
    tr_line(e, "br label %%%s", after);
    tr_line(e, "%s:", after);
    return whole ? tr_compute(e, "phi %s [%s, %%%s], [%s, %%%s]", a->whole, whole, fast, each, slow)
                 : NULL;
}

/* A masked load or store, or a gather or scatter. Lanes that are off load zero. */
static const char *emit_masked(const access *a) {
    const tr_machine *machine = &a->e->isa->machine;
    const tr_access *how = &a->n->access;
    bool loads = a->n->kind == TR_LOAD, is_native = machine->has_masks || !how->masked;
    if (loads && !is_native && !how->consecutive && !a->layout->misaligned)
        return gather_in_every_lane(a);
    const char *where = how->consecutive ? pointer_to(a, a->whole) : lane_addresses(a);
    bool has_instruction =
        how->consecutive && a->bytes >= 4 && machine->vector_bits >= MASKED_MOVE_BITS;
    /* AMD's processors take ten times as long over AVX's masked store as over a plain one. But the
     * first lanes alone, as in a loop's tail, are seldom all of them. */
    const tr_node *mask = a->n->in[a->n->count - 1];
    bool is_tail = tr_is_op(mask, TR_LT) && mask->in[0]->kind == TR_IOTA;
    if (is_native || (has_instruction && (loads || is_tail)))
        return call_masked(a, how->consecutive, where, mask_of(a));
    return how->consecutive ? whole_if_possible(a, where, has_instruction)
                            : in_every_lane(a, where);
}

/* ---- Other loads and stores ---- */

static const char *emit_packed_store(const access *a) {
    tr_emitter *e = a->e;
    tr_operand mask = tr_operand_of(e, a->n->in[a->n->count - 1]);
    const char *name =
        tr_format(e->cx, "llvm.masked.compressstore.%s", tr_llvm_suffix(e, a->stored, mask.lanes));
    tr_declare_function(e, name, "void @%s(%s, %s*, %s)", name, a->whole, a->element,
                        tr_llvm_type(e, TR_BOOL, mask.lanes));
    const char *value = tr_typed(e, value_to_store(a, 0));
    tr_line(e, "call void @%s(%s, %s* %s, %s)", name, value, a->element, scalar_address(a),
            tr_typed(e, mask));
    return NULL;
}

/* Only a whole, aligned store can bypass the cache, and peeling aligns just one array. */
static void emit_streaming_store(const access *a, const char *value, const char *pointer) {
    tr_emitter *e = a->e;
    int size = a->bytes * a->n->lanes;
    const char *fast = tr_new_label(e), *slow = tr_new_label(e), *after = tr_new_label(e);
    const char *address = tr_compute(e, "ptrtoint %s* %s to i64", a->whole, pointer);
    const char *offset = tr_compute(e, "and i64 %s, %d", address, size - 1);
    const char *can = tr_compute(e, "icmp eq i64 %s, 0", offset);
    if (a->n->access.masked) can = tr_compute(e, "and i1 %s, %s", can, mask_is(a, -1));
    tr_line(e, "br i1 %s, label %%%s, label %%%s", can, fast, slow);
    tr_line(e, "%s:", fast);
    tr_line(e, "store %s, %s* %s, align %d, !nontemporal !{i32 1}", value, a->whole, pointer, size);
    tr_line(e, "br label %%%s", after);
    tr_line(e, "%s:", slow);
    if (a->n->access.masked)
        emit_masked(a);
    else
        tr_line(e, "store volatile %s, %s* %s, align %d", value, a->whole, pointer, a->align);
    tr_line(e, "br label %%%s", after);
    tr_line(e, "%s:", after);
    e->function->streams = true;
}

static const char *emit_load_or_store(const access *a) {
    tr_emitter *e = a->e;
    const tr_access *how = &a->n->access;
    if (how->packed && how->masked) return emit_packed_store(a);
    if (a->n->lanes > 1 && !how->streaming && (how->masked || !how->consecutive))
        return emit_masked(a);
    const char *pointer = pointer_to(a, a->whole);
    if (a->n->kind == TR_LOAD) {
        bool atomic = how->watched && !a->layout->misaligned;
        return tr_compute(e, "load %s%s, %s* %s%s, align %d",
                          atomic         ? "atomic "
                          : how->watched ? "volatile "
                                         : "",
                          a->whole, a->whole, pointer, atomic ? " acquire" : "", a->align);
    }
    const char *value = tr_typed(e, value_to_store(a, 0));
    if (how->streaming)
        emit_streaming_store(a, value, pointer);
    else
        tr_line(e, "store %s, %s* %s, align %d", value, a->whole, pointer, a->align);
    return NULL;
}

static const char *emit_atomic(const access *a) {
    tr_op op = a->n->op;
    bool is_unsigned_extreme = (op == TR_MIN || op == TR_MAX) && !tr_is_signed(a->stored);
    const char *pointer = scalar_address(a), *value = tr_typed(a->e, value_to_store(a, 0));
    return tr_compute(a->e, "atomicrmw %s%s %s* %s, %s seq_cst",
                      tr_is_float(a->stored) ? "f"
                      : is_unsigned_extreme  ? "u"
                                             : "",
                      tr_ops[op].name, a->element, pointer, value);
}

static const char *emit_swap(const access *a) {
    tr_emitter *e = a->e;
    const char *type = tr_format(e->cx, "i%d", 8 * a->bytes), *pointer = pointer_to(a, type),
               *bits[2];
    for (int i = 0; i < 2; i++)
        bits[i] = tr_compute(e, "bitcast %s to %s", tr_typed(e, value_to_store(a, i)), type);
    const char *pair = tr_compute(e, "cmpxchg %s* %s, %s %s, %s %s seq_cst seq_cst", type, pointer,
                                  type, bits[1], type, bits[0]);
    return tr_compute(e, "extractvalue {%s, i1} %s, 1", type, pair);
}

static void emit_prefetch(const access *a) {
    const char *name = "llvm.prefetch.p0i8";
    tr_declare_function(a->e, name, "void @%s(i8*, i32, i32, i32)", name);
    tr_line(a->e, "call void @%s(i8* %s, i32 0, i32 %d, i32 1)", name, pointer_to(a, "i8"),
            a->n->access.streaming ? 0 : 3);
}

const char *tr_emit_access(tr_emitter *e, const tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    access a = {e,
                n,
                buffer,
                tr_layout_of(e->ir, n),
                buffer->type == TR_BOOL ? TR_U8 : buffer->type,
                .bytes = tr_types[buffer->type].bytes};
    a.align = a.layout->misaligned ? 1 : a.bytes;
    a.element = tr_llvm_type(e, a.stored, 1);
    a.whole = tr_llvm_type(e, a.stored, n->lanes);
    if (n->kind == TR_ADDRESS)
        return tr_compute(e, "ptrtoint %s* %s to i64", a.element, scalar_address(&a));
    if (n->kind == TR_LOOKUP) return tr_emit_lookup(e, n, origin(&a));
    if (n->kind == TR_SWAP) return emit_swap(&a);
    if (n->kind == TR_PREFETCH) {
        emit_prefetch(&a);
        return NULL;
    }
    const char *value = n->kind == TR_ATOMIC ? emit_atomic(&a) : emit_load_or_store(&a);
    if (n->type != TR_BOOL) return value;
    return tr_compute(e, "icmp ne %s %s, zeroinitializer", a.whole, value);
}
