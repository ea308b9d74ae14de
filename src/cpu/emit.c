/* emit.c: LLVM text for the kernel's functions and control flow. The entry function runs the serial
 * parts and hands each task's function to the runtime. Variables are allocas, for LLVM to
 * promote. */
#include "cpu/emit.h"

#include "analysis/dependence.h"

#include <inttypes.h>

enum { FUEL = 1 << 15 }; /* Iterations between polls: tens of microseconds or more. */

#define TASK_TYPE "void (i8*, i64*, i8*)*"

static void emit_block(tr_emitter *e, const tr_block *block);

/* ---- Text ---- */

const char *tr_llvm_type(tr_emitter *e, tr_type type, int lanes) {
    static const char *const names[] = {"void", "i1",  "i8",  "i8",   "i16",   "i16",   "i32",
                                        "i32",  "i64", "i64", "half", "float", "double"};
    _Static_assert(TR_COUNT(names) == TR_F64 + 1, "one name for each type");
    return lanes == 1 ? names[type] : tr_format(e->cx, "<%d x %s>", lanes, names[type]);
}

const char *tr_llvm_suffix(tr_emitter *e, tr_type type, int lanes) {
    const char *scalar = tr_is_float(type) ? tr_type_name(type) : tr_llvm_type(e, type, 1);
    return lanes == 1 ? scalar : tr_format(e->cx, "v%d%s", lanes, scalar);
}

const char *tr_typed(tr_emitter *e, tr_operand x) {
    return tr_format(e->cx, "%s %s", tr_llvm_type(e, x.type, x.lanes), x.text);
}

tr_operand tr_llvm_constant(tr_emitter *e, tr_type type, int lanes, tr_bits bits) {
    if (!bits) return (tr_operand){type, lanes, "zeroinitializer"};
    tr_operand scalar = {type, 1, "true"};
    if (tr_is_float(type))
        scalar.text = tr_format(e->cx, "0x%016" PRIX64, bits);
    else if (type != TR_BOOL)
        scalar.text = tr_format(e->cx, "%" PRId64,
                                (int64_t)tr_wrap(tr_int_type(tr_types[type].bits, true), bits));
    if (lanes == 1) return scalar;
    const char *element = tr_typed(e, scalar);
    tr_text text = {.cx = e->cx};
    for (int i = 0; i < lanes; i++) {
        tr_append(&text, i ? "," : "<", 1);
        tr_append(&text, element, strlen(element));
    }
    tr_append(&text, ">", 1);
    return (tr_operand){type, lanes, text.bytes};
}

static const char *compute_into(tr_emitter *e, tr_text *text, const char *format, va_list args) {
    const char *name = tr_format(e->cx, "%%t%d", e->temporaries++);
    tr_write(text, "  %s = ", name);
    tr_vwrite(text, format, args);
    tr_append(text, "\n", 1);
    return name;
}

const char *tr_compute(tr_emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *name = compute_into(e, &e->function->body, format, args);
    va_end(args);
    return name;
}

const char *tr_compute_at_entry(tr_emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *name = compute_into(e, &e->function->head, format, args);
    va_end(args);
    return name;
}

void tr_line(tr_emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_text *body = &e->function->body;
    if (format[strlen(format) - 1] != ':') tr_append(body, "  ", 2);
    tr_vwrite(body, format, args);
    tr_append(body, "\n", 1);
    va_end(args);
}

const char *tr_new_label(tr_emitter *e) { return tr_format(e->cx, "b%d", e->temporaries++); }

void tr_declare_function(tr_emitter *e, const char *name, const char *format, ...) {
    if (tr_find_name(&e->declared, name)) return;
    tr_set_name(e->cx, &e->declared, name, e);
    va_list args;
    va_start(args, format);
    tr_write(&e->declarations, "declare ");
    tr_vwrite(&e->declarations, format, args);
    tr_write(&e->declarations, "\n");
    va_end(args);
}

/* ---- Arguments ---- */

const char *tr_field(tr_emitter *e, const char *base, size_t offset, const char *type) {
    const char *bytes = tr_compute_at_entry(e, "getelementptr i8, i8* %s, i64 %zu", base, offset);
    const char *pointer = tr_compute_at_entry(e, "bitcast i8* %s to %s*", bytes, type);
    return tr_compute_at_entry(e, "load %s, %s* %s", type, type, pointer);
}

const char *tr_slot(tr_emitter *e, int slot) {
    if (tr_has_many_slots(e))
        return tr_compute(e, "load i64, i64* %s",
                          tr_compute(e, "getelementptr i64, i64* %%slots, i64 %d", slot));
    const char **name = &e->function->slots[slot];
    if (!*name) {
        const char *pointer =
            tr_compute_at_entry(e, "getelementptr i64, i64* %%slots, i64 %d", slot);
        *name = tr_compute_at_entry(e, "load i64, i64* %s", pointer);
    }
    return *name;
}

static tr_operand from_bits(tr_emitter *e, tr_type type, const char *bits) {
    if (!tr_is_float(type)) return tr_emit_cast(e, type, (tr_operand){TR_U64, 1, bits});
    return tr_emit_cast(e, type,
                        (tr_operand){TR_F64, 1, tr_compute(e, "bitcast i64 %s to double", bits)});
}

static const char *to_bits(tr_emitter *e, tr_operand x) {
    if (!tr_is_float(x.type)) return tr_emit_cast(e, TR_I64, x).text;
    return tr_compute(e, "bitcast double %s to i64", tr_emit_cast(e, TR_F64, x).text);
}

tr_operand tr_operand_of(tr_emitter *e, const tr_node *n) {
    switch (n->kind) {
    case TR_CONST: return tr_llvm_constant(e, n->type, 1, n->bits);
    case TR_PARAM: return from_bits(e, n->type, tr_slot(e, n->param.slot));
    case TR_EXTENT:
        return from_bits(e, n->type, tr_slot(e, n->access.buffer->slot + 1 + n->access.axis));
    default: return (tr_operand){n->type, n->lanes, e->values[n->id]};
    }
}

static const char *typed_operand(tr_emitter *e, const tr_node *n, int i) {
    return tr_typed(e, tr_operand_of(e, n->in[i]));
}

/* Word `index` of an array of them, as a pointer to an element of `type`. */
static const char *word_pointer(tr_emitter *e, const char *words, int index, tr_type type) {
    const char *word = tr_compute(e, "getelementptr i64, i64* %s, i64 %d", words, index);
    return tr_compute(e, "bitcast i64* %s to %s*", word, tr_llvm_type(e, type, 1));
}

static void store_word(tr_emitter *e, const char *words, int index, tr_operand x) {
    if (x.type == TR_BOOL) x = tr_emit_cast(e, TR_U8, x);
    const char *pointer = word_pointer(e, words, index, x.type);
    tr_line(e, "store %s, %s* %s", tr_typed(e, x), tr_llvm_type(e, x.type, 1), pointer);
}

static const char *load_word(tr_emitter *e, const char *words, int index, tr_type type) {
    tr_type stored = type == TR_BOOL ? TR_U8 : type;
    const char *name = tr_llvm_type(e, stored, 1), *pointer = word_pointer(e, words, index, stored);
    const char *value = tr_compute(e, "load %s, %s* %s", name, name, pointer);
    return tr_emit_cast(e, type, (tr_operand){stored, 1, value}).text;
}

static const char *new_words(tr_emitter *e, int count) {
    return tr_compute_at_entry(e, "alloca i64, i32 %d", TR_MAX(count, 1));
}

/* ---- Control ---- */

static void start_label(tr_emitter *e, const char *label) {
    tr_line(e, "br label %%%s", label);
    tr_line(e, "%s:", label);
}

/* Whatever follows is unreachable, but LLVM wants a block to put it in. */
static void jump(tr_emitter *e, const char *label) {
    tr_line(e, "br label %%%s", label);
    tr_line(e, "%s:", tr_new_label(e));
}

static void stop_if_nonzero(tr_emitter *e, const char *status) {
    const char *go_on = tr_new_label(e), *stops = tr_compute(e, "icmp ne i32 %s, 0", status);
    tr_line(e, "br i1 %s, label %%done, label %%%s" TR_UNLIKELY, stops, go_on);
    tr_line(e, "%s:", go_on);
}

static void emit_report(tr_emitter *e, const tr_node *n) {
    const char *values = new_words(e, n->count), *type = "void (i8*, i32, i64*)*";
    for (int i = 0; i < n->count; i++)
        store_word(e, values, i, (tr_operand){TR_I64, 1, to_bits(e, tr_operand_of(e, n->in[i]))});
    const char *report = tr_field(e, "%run", offsetof(tr_run, report), type);
    tr_line(e, "call void %s(i8* %%run, i32 %d, i64* %s) cold", report, n->index, values);
    if (e->ir->sites.items[n->index].status != TR_OK) jump(e, "done");
}

/* Starts the code for a rare case, and returns the label that follows it. */
static const char *rarely(tr_emitter *e, const char *condition) {
    const char *rare = tr_new_label(e), *after = tr_new_label(e);
    tr_line(e, "br i1 %s, label %%%s, label %%%s" TR_UNLIKELY, condition, rare, after);
    tr_line(e, "%s:", rare);
    return after;
}

static void emit_check(tr_emitter *e, const tr_node *n) {
    const char *index = typed_operand(e, n, 0), *extent = tr_operand_of(e, n->in[1]).text;
    const char *after = rarely(e, tr_compute(e, "icmp uge %s, %s", index, extent));
    emit_report(e, n);
    start_label(e, after);
}

static void emit_poll(tr_emitter *e, const tr_node *n) {
    if (!e->function->counts_fuel)
        tr_write(&e->function->head, "  %%fuel = alloca i64\n  store i64 %d, i64* %%fuel\n", FUEL);
    e->function->counts_fuel = true;
    const char *work = tr_operand_of(e, n->in[0]).text,
               *before = tr_compute(e, "load i64, i64* %%fuel");
    const char *left = tr_compute(e, "sub i64 %s, %s", before, work);
    tr_line(e, "store i64 %s, i64* %%fuel", left);
    const char *after = rarely(e, tr_compute(e, "icmp slt i64 %s, 0", left));
    tr_line(e, "store i64 %d, i64* %%fuel", FUEL);
    const char *poll = tr_field(e, "%run", offsetof(tr_run, poll), "i32 (i8*)*");
    stop_if_nonzero(e, tr_compute(e, "call i32 %s(i8* %%run) cold", poll));
    start_label(e, after);
}

/* Whether it fails, or does nothing but test whether to. */
static bool is_about_failing(const tr_ir *ir, const tr_block *arm) {
    const tr_node *last = arm->last;
    if (!last || last->kind != TR_IF) return last && tr_fails(ir, last);
    for (const tr_node *n = arm->first; n != last; n = n->next)
        if (!tr_has(n, TR_PURE)) return false;
    return !last->other.first && is_about_failing(ir, &last->body);
}

static void emit_if(tr_emitter *e, const tr_node *n) {
    const char *yes = tr_new_label(e), *no = tr_new_label(e), *after = tr_new_label(e);
    tr_line(e, "br %s, label %%%s, label %%%s%s", typed_operand(e, n, 0), yes, no,
            n->is_rare || is_about_failing(e->ir, &n->body) ? TR_UNLIKELY : "");
    tr_line(e, "%s:", yes);
    emit_block(e, &n->body);
    tr_line(e, "br label %%%s", after);
    tr_line(e, "%s:", no);
    emit_block(e, &n->other);
    start_label(e, after);
}

/* The counter always has 64 bits, so that addresses can use it as it is. */
static void emit_for(tr_emitter *e, const tr_node *n) {
    const char *begin = tr_emit_cast(e, TR_I64, tr_operand_of(e, n->in[0])).text;
    const char *end = tr_emit_cast(e, TR_I64, tr_operand_of(e, n->in[1])).text;
    const char *before = tr_new_label(e), *top = tr_new_label(e);
    const char *latch = tr_new_label(e), *after = tr_new_label(e);
    const char *runs = tr_is_guarded(n) ? "true" : tr_compute(e, "icmp slt i64 %s, %s", begin, end);
    tr_line(e, "br i1 %s, label %%%s, label %%%s", runs, before, after);
    tr_line(e, "%s:", before);
    start_label(e, top);
    const char *counter = e->counters[n->id] =
        tr_compute(e, "phi i64 [%s, %%%s], [%%%s.next, %%%s]", begin, before, top, latch);
    e->values[n->id] = tr_emit_cast(e, n->type, (tr_operand){TR_I64, 1, counter}).text;
    emit_block(e, &n->body);
    start_label(e, latch);
    tr_line(e, "%%%s.next = add i64 %s, %d", top, counter, n->loop.increment);
    /* A step that could overflow is compared with what is left instead. */
    const char *more =
        n->loop.increment == 1 || n->type == TR_I32
            ? tr_compute(e, "icmp slt i64 %%%s.next, %s", top, end)
            : tr_compute(e, "icmp ugt i64 %s, %d", tr_compute(e, "sub i64 %s, %s", end, counter),
                         n->loop.increment);
    tr_line(e, "br i1 %s, label %%%s, label %%%s", more, top, after);
    tr_line(e, "%s:", after);
}

static void emit_loop(tr_emitter *e, const tr_node *n) {
    const char *top = tr_new_label(e);
    start_label(e, top);
    emit_block(e, &n->body);
    jump(e, top);
}

/* ---- Functions ---- */

enum { VECTORS_PER_REGISTER = 8 }; /* A block with fewer seldom runs out of registers. */

static tr_function *begin_function(tr_emitter *e) {
    tr_function *outer = e->function;
    e->function = TR_NEW(e->cx, tr_function, 1);
    *e->function =
        (tr_function){{e->cx}, {e->cx}, .slots = TR_NEW(e->cx, const char *, e->ir->slot_count)};
    e->function->stack = TR_NEW(e->cx, const char *, e->ir->buffers.count);
    const char *slots = tr_field(e, "%run", offsetof(tr_run, slots), "i8*");
    tr_write(&e->function->head, "  %%slots = bitcast i8* %s to i64*\n", slots);
    return outer;
}

static void end_function(tr_emitter *e, const char *signature, tr_function *outer) {
    start_label(e, "done");
    if (e->function->streams)
        tr_line(e, "fence seq_cst"); /* Those stores are not ordered otherwise. */
    /* LLVM would leave spilled vectors across cache lines. Aligning the stack takes a register. */
    bool may_spill = e->function->vectors > VECTORS_PER_REGISTER * e->isa->machine.vector_registers;
    tr_write(&e->functions, "define %s #0 %s{\n%s%s  ret void\n}\n\n", signature,
             may_spill ? "alignstack(64) " : "", e->function->head.bytes, e->function->body.bytes);
    e->function = outer;
}

/* Word 0 of what a task captures is the address of the shared locals. */
static void emit_task_function(tr_emitter *e, const tr_node *n) {
    const char **outer_values = TR_NEW(e->cx, const char *, n->count);
    const char **outer_counters = TR_NEW(e->cx, const char *, n->count);
    tr_function *outer = begin_function(e);
    tr_line(e, "%%locals = inttoptr i64 %s to i64*", load_word(e, "%captured", 0, TR_I64));
    for (int i = 1; i < n->count; i++) {
        const tr_node *value = n->in[i];
        outer_values[i] = e->values[value->id];
        outer_counters[i] = e->counters[value->id];
        e->values[value->id] = load_word(e, "%captured", i, value->type);
        if (value->kind == TR_FOR)
            e->counters[value->id] = tr_emit_cast(e, TR_I64, tr_operand_of(e, value)).text;
    }
    e->task = n;
    emit_block(e, &n->body);
    e->task = NULL;
    for (int i = 1; i < n->count; i++) {
        e->values[n->in[i]->id] = outer_values[i];
        e->counters[n->in[i]->id] = outer_counters[i];
    }
    end_function(e,
                 tr_format(e->cx, "internal void @task%d(i8* %%run, i64* %%captured, i8* %%share)",
                           e->earlier_tasks + n->index),
                 outer);
}

static void emit_task(tr_emitter *e, const tr_node *n) {
    emit_task_function(e, n);
    const char *captured = new_words(e, n->count);
    store_word(e, captured, 0,
               (tr_operand){TR_I64, 1, tr_compute(e, "ptrtoint i64* %%locals to i64")});
    for (int i = 1; i < n->count; i++) store_word(e, captured, i, tr_operand_of(e, n->in[i]));
    e->totals = new_words(e, e->ir->tasks.items[n->index]->reduction_count);
    const char *parallel = tr_field(e, "%run", offsetof(tr_run, parallel),
                                    "i32 (i8*, i32, " TASK_TYPE ", i64*, i64, i64*)*");
    const char *count = typed_operand(e, n, 0);
    stop_if_nonzero(
        e,
        tr_compute(e, "call i32 %s(i8* %%run, i32 %d, " TASK_TYPE " @task%d, i64* %s, %s, i64* %s)",
                   parallel, n->index, e->earlier_tasks + n->index, captured, count, e->totals));
}

static const char *emit_variable(tr_emitter *e, const tr_node *n) {
    const tr_node *var = n->kind == TR_VAR ? n : n->target;
    const char *type = tr_llvm_type(e, var->type, var->lanes);
    if (n->kind == TR_VAR) e->values[n->id] = tr_compute_at_entry(e, "alloca %s", type);
    const char *memory = e->values[var->id];
    if (n->kind == TR_GET) return tr_compute(e, "load %s, %s* %s", type, type, memory);
    const char *value = n->kind == TR_SET ? tr_operand_of(e, n->in[0]).text : "zeroinitializer";
    tr_line(e, "store %s %s, %s* %s", type, value, type, memory);
    return memory;
}

static void emit_result(tr_emitter *e, const tr_node *n) {
    tr_operand x = tr_operand_of(e, n->in[0]);
    if (n->kind == TR_RESULT)
        store_word(e, tr_field(e, "%run", offsetof(tr_run, results), "i64*"), n->index,
                   (tr_operand){TR_I64, 1, to_bits(e, x)});
    else
        store_word(e, tr_field(e, "%share", offsetof(tr_share, partials), "i64*"), n->index, x);
}

static const char *emit_node(tr_emitter *e, const tr_node *n) {
    static const size_t share_fields[] = {offsetof(tr_share, begin), offsetof(tr_share, end),
                                          offsetof(tr_share, part), offsetof(tr_share, parts)};
    if (tr_is_access(n) || n->kind == TR_ADDRESS || n->kind == TR_PREFETCH || n->kind == TR_LOOKUP)
        return tr_emit_access(e, n);
    switch (n->kind) {
    case TR_VAR:
    case TR_GET:
    case TR_SET: return emit_variable(e, n);
    case TR_SHARE: return tr_field(e, "%share", share_fields[n->index], "i64");
    case TR_TOTAL: return load_word(e, e->totals, n->index, n->type);
    case TR_RESULT:
    case TR_PARTIAL: emit_result(e, n); break;
    case TR_BOUNDS: emit_check(e, n); break;
    case TR_REPORT: emit_report(e, n); break;
    case TR_POLL: emit_poll(e, n); break;
    case TR_IF: emit_if(e, n); break;
    case TR_FOR: emit_for(e, n); break;
    case TR_LOOP: emit_loop(e, n); break;
    case TR_TASK: emit_task(e, n); break;
    case TR_EXIT: jump(e, e->values[n->target->id]); break;
    case TR_BLOCK:
        e->values[n->id] = tr_new_label(e);
        emit_block(e, &n->body);
        start_label(e, e->values[n->id]);
        break;
    default: return tr_emit_value(e, n);
    }
    return NULL;
}

/* LLVM cannot see that this branch is always taken, so it does not join the two blocks again. */
static void cut_basic_block(tr_emitter *e) {
    const char *next = tr_new_label(e);
    const char *one = tr_compute(e, "call i32 asm sideeffect \"\", \"=r,0\"(i32 1)");
    tr_line(e, "br i1 %s, label %%%s, label %%done", tr_compute(e, "icmp ne i32 %s, 0", one), next);
    tr_line(e, "%s:", next);
}

static void emit_block(tr_emitter *e, const tr_block *block) {
    int vectors = 0;
    enum { NODES_IN_BASIC_BLOCK = 64 };
    int count = 0;
    TR_EACH (n, block) {
        if (++count % NODES_IN_BASIC_BLOCK == 0 && tr_has_many_slots(e)) cut_basic_block(e);
        e->values[n->id] = emit_node(e, n);
        vectors += n->lanes > 1;
        e->function->vectors = TR_MAX(e->function->vectors, vectors);
    }
}

static void emit_kernel(tr_emitter *e, const tr_ir *ir, const char *name) {
    e->ir = ir;
    e->values = TR_NEW(e->cx, const char *, ir->node_count);
    e->counters = TR_NEW(e->cx, const char *, ir->node_count);
    begin_function(e);
    tr_write(&e->function->head, "  %%locals = alloca i64, i32 %d\n", TR_MAX(ir->buffers.count, 1));
    emit_block(e, &ir->body);
    end_function(e, tr_format(e->cx, "void @%s(i8* %%run)", name), NULL);
    e->earlier_tasks += ir->tasks.count;
}

const char *tr_emit_llvm(const tr_ir *ir, const tr_isa *isa) {
    return tr_emit_llvm_module(ir->cx, &(tr_entry){ir, "entry"}, 1, isa);
}

const char *tr_emit_llvm_module(tr_ctx *cx, const tr_entry *entries, int count, const tr_isa *isa) {
    tr_emitter e = {cx, NULL, isa, {cx}, {cx}};
    for (int i = 0; i < count; i++) emit_kernel(&e, entries[i].ir, entries[i].name);
    /* Without these widths LLVM would halve 512-bit vectors. */
    return tr_format(
        cx,
        "target triple = \"%s\"\n\n%s%s\nattributes #0 = { nounwind \"target-cpu\"=\"%s\" "
        "\"target-features\"=\"%s\" \"min-legal-vector-width\"=\"%d\" "
        "\"prefer-vector-width\"=\"%d\" }\n",
        isa->triple, e.functions.bytes, tr_text_string(&e.declarations), isa->cpu, isa->features,
        isa->machine.vector_bits, isa->machine.vector_bits);
}
