/* Tasks, atomics and reports in C. A task is a function that the runtime calls for each share. What
 * it captures is a list of words: its operands, then the addresses of the shared locals. */
#include "emit/c.h"

typedef struct {
    const char *name;
    tr_text functions;
    const char *totals; /* Of the last task. */
} c_file;

/* ---- Atomics ---- */

static const char *atomic_helper(tr_printer *p, const tr_node *n, tr_type type) {
    const char *t = tr_type_name(type), *op = tr_ops[n->op].name;
    const char *stem = tr_format(p->cx, "fetch_%s", op);
    bool is_extreme = n->op == TR_MIN || n->op == TR_MAX;
    if (!tr_is_float(type) && !is_extreme)
        return tr_add_helper(p, t, stem, type,
                             "(void *at, %s b) { return atomic_fetch_%s((_Atomic %s *)at, b); }", t,
                             op, t);
    const char *goes_on = !is_extreme ? "" : n->op == TR_MIN ? "b < a && " : "b > a && ";
    const char *value = is_extreme ? "b" : tr_format(p->cx, "a %s b", tr_ops[n->op].c);
    return tr_add_helper(
        p, t, stem, type,
        "(void *at, %s b) {\n"
        "    %s a = atomic_load((_Atomic %s *)at);\n"
        "    while (%s!atomic_compare_exchange_weak((_Atomic %s *)at, &a, %s)) {}\n"
        "    return a;\n}",
        t, t, t, goes_on, t, value);
}

static void print_atomic(tr_printer *p, const tr_node *n) {
    const char *helper = atomic_helper(p, n, tr_stored_type(n->type));
    const char *address = tr_address_text(p, n), *value = tr_text_of(p, tr_operand_value(n));
    tr_define_value(p, n, tr_format(p->cx, "%s(%s, %s)", helper, address, value));
}

/* Any byte but zero is a true bool, so one that is not 1 must still match. */
static void print_swap(tr_printer *p, const tr_node *n) {
    tr_type type = n->access.buffer->type;
    const char *t = tr_type_name(tr_stored_type(type));
    const char *helper = tr_add_helper(
        p, "u1", "swap", type,
        "(void *at, %s b, %s a) {\n%s    return atomic_compare_exchange_strong((_Atomic %s *)at, "
        "&a, "
        "b);\n}",
        t, t,
        type == TR_BOOL ? "    if (a && !(a = atomic_load((_Atomic u8 *)at))) return 0;\n" : "", t);
    const char *address = tr_address_text(p, n), *value = tr_text_of(p, n->in[n->count - 2]);
    const char *expected = tr_text_of(p, n->in[n->count - 1]);
    tr_define_value(p, n, tr_format(p->cx, "%s(%s, %s, %s)", helper, address, value, expected));
}

/* The iteration that this one waits for may have failed, and then it would wait for ever. */
static bool print_watched_load(tr_printer *p, const tr_node *n) {
    tr_type type = tr_stored_type(n->type);
    const char *t = tr_type_name(type);
    tr_print_line(p, "if (run->stopped) return;");
    if (tr_layout_of(p->ir, n)->misaligned) return false; /* Reading `stopped` is the fence. */
    const char *helper = tr_add_helper(p, t, "watch", type,
                                       "(void *at) { return atomic_load((_Atomic %s *)at); }", t);
    tr_define_value(p, n, tr_format(p->cx, "%s(%s)", helper, tr_address_text(p, n)));
    return true;
}

static bool print_watched_store(tr_printer *p, const tr_node *n) {
    if (tr_layout_of(p->ir, n)->misaligned) return false;
    tr_type type = tr_stored_type(n->access.buffer->type);
    const char *t = tr_type_name(type);
    const char *helper =
        tr_add_helper(p, "void", "publish", type,
                      "(void *at, %s a) { atomic_store((_Atomic %s *)at, a); }", t, t);
    tr_print_line(p, "%s(%s, %s);", helper, tr_address_text(p, n),
                  tr_text_of(p, tr_operand_value(n)));
    return true;
}

/* ---- Functions ---- */

static bool is_shared_local(const tr_input *input) {
    return input->slot < 0 && !input->buffer->on_stack;
}

static const char *declaration(tr_printer *p, const tr_input *input) {
    const char *t = tr_type_name(input->type), *name = input->name;
    const char *slot = tr_format(p->cx, "run->slots[%d]", input->slot);
    if (input->kind != TR_BASE_INPUT) return tr_scalar_declaration(p, input, slot);
    if (input->copy)
        return tr_format(p->cx, "%s *const %s = (%s *)share->targets[%d]", t, name, t,
                         input->copy - 1);
    if (input->slot >= 0)
        return tr_format(p->cx, "%s *const %s = (%s *)(uintptr_t)%s", t, name, t, slot);
    int length = input->buffer->on_stack ? (int)input->buffer->extents[0]->bits : 1;
    return tr_format(p->cx, "%s %s[%d] = {0}", t, name, length);
}

static const char *print_task_function(tr_printer *p, const tr_node *n, tr_text *captured) {
    c_file *file = p->state;
    tr_text *out = &file->functions;
    tr_body body = tr_print_body(p, &n->body);
    const char *name = tr_format(p->cx, "%s_loop%d", file->name, n->index);
    tr_write(out, "static void %s(tr_run *run, const u64 *captured, const tr_share *share) {\n",
             name);
    tr_write(out, "    (void)run, (void)captured, (void)share;\n");
    int words = 0;
    for (int i = 1; i < n->count; i++) {
        const tr_node *value = n->in[i];
        const char *word = tr_format(p->cx, "captured[%d]", words++);
        tr_write(out, "    const %s %s = %s;\n", tr_type_name(value->type), tr_text_of(p, value),
                 tr_from_bits_text(p, value->type, word));
        tr_write(captured, "%s%s", captured->length ? ", " : "", tr_to_bits_text(p, value));
    }
    for (int i = 0; i < body.inputs.count; i++) {
        const tr_input *input = &body.inputs.items[i];
        const char *t = tr_type_name(input->type);
        if (!is_shared_local(input)) {
            tr_write(out, "    %s;\n", declaration(p, input));
            continue;
        }
        tr_write(out, "    %s *const %s = (%s *)(uintptr_t)captured[%d];\n", t, input->name, t,
                 words++);
        tr_write(captured, "%s(uintptr_t)%s", captured->length ? ", " : "",
                 tr_use_input(p, *input));
    }
    tr_write(out, "%s}\n\n", body.text);
    return name;
}

static void print_task(tr_printer *p, const tr_node *n) {
    c_file *file = p->state;
    tr_text captured = {.cx = p->cx};
    const char *code = print_task_function(p, n, &captured);
    int reductions = p->ir->tasks.items[n->index]->reduction_count;
    file->totals = reductions ? tr_new_name(p, "totals") : "NULL";
    if (reductions) tr_print_line(p, "u64 %s[%d];", file->totals, reductions);
    tr_print_line(p, "if (run->parallel(run, %d, %s, %s, %s, %s)) return;", n->index, code,
                  captured.length ? tr_format(p->cx, "(u64[]){%s}", captured.bytes) : "NULL",
                  tr_text_of(p, n->in[0]), file->totals);
}

/* A partial result and a total are each an element at the start of a word. */
static void print_partial(tr_printer *p, const tr_node *n) {
    tr_type type = tr_stored_type(n->in[0]->type);
    const char *helper =
        tr_add_helper(p, "void", "put", type, "(u64 *word, %s a) { memcpy(word, &a, sizeof a); }",
                      tr_type_name(type));
    tr_print_line(p, "%s(&share->partials[%d], %s);", helper, n->index, tr_text_of(p, n->in[0]));
}

static void print_total(tr_printer *p, const tr_node *n) {
    const c_file *file = p->state;
    const char *t = tr_type_name(tr_stored_type(n->type));
    const char *helper =
        tr_add_helper(p, t, "get", tr_stored_type(n->type),
                      "(const u64 *word) { %s a; memcpy(&a, word, sizeof a); return a; }", t);
    tr_define_value(p, n, tr_format(p->cx, "%s(&%s[%d])", helper, file->totals, n->index));
}

static bool take(tr_printer *p, const tr_node *n) {
    static const char *const shares[] = {"share->begin", "share->end", "share->part",
                                         "share->parts"};
    switch (n->kind) {
    case TR_LOAD: return n->access.watched && print_watched_load(p, n);
    case TR_STORE: return n->access.watched && print_watched_store(p, n);
    case TR_ATOMIC: print_atomic(p, n); break;
    case TR_SWAP: print_swap(p, n); break;
    case TR_TASK: print_task(p, n); break;
    case TR_SHARE: tr_name_value(p, n, shares[n->index]); break;
    case TR_PARTIAL: print_partial(p, n); break;
    case TR_TOTAL: print_total(p, n); break;
    case TR_RESULT:
        tr_print_line(p, "run->results[%d] = %s;", n->index, tr_to_bits_text(p, n->in[0]));
        break;
    default: return false;
    }
    return true;
}

static void report(tr_printer *p, const tr_node *n) {
    tr_text values = {.cx = p->cx};
    for (int i = 0; i < n->count; i++)
        tr_write(&values, "%s%s", i ? ", " : "(u64[]){", tr_to_bits_text(p, n->in[i]));
    tr_write(&values, n->count ? "}" : "NULL");
    tr_print_line(p, "run->report(run, %d, %s);", n->index, values.bytes);
    if (p->ir->sites.items[n->index].status != TR_OK) tr_print_line(p, "return;");
}

static const tr_dialect c_dialect = {
    .typedefs = "typedef bool u1;\n"
                "typedef int8_t i8;\ntypedef uint8_t u8;\n"
                "typedef int16_t i16;\ntypedef uint16_t u16;\n"
                "typedef int32_t i32;\ntypedef uint32_t u32;\n"
                "typedef int64_t i64;\ntypedef uint64_t u64;\n"
                "typedef float f32;\ntypedef double f64;\n",
    .qualifier = "static inline",
    .reserved = " run captured share ",
    .take = take,
    .report = report,
};

tr_printer *tr_new_c_printer(tr_ctx *cx) {
    return tr_new_printer(cx, &c_dialect, TR_NEW(cx, c_file, 1));
}

const char *tr_print_c(tr_printer *p, const tr_ir *ir, const char *name) {
    c_file *file = p->state;
    *file = (c_file){name, {p->cx}};
    tr_begin_kernel(p, ir);
    tr_body body = tr_print_body(p, &ir->body);
    tr_write(&file->functions, "static void %s(tr_run *run) {\n    (void)run;\n", name);
    for (int i = 0; i < body.inputs.count; i++)
        tr_write(&file->functions, "    %s;\n", declaration(p, &body.inputs.items[i]));
    tr_write(&file->functions, "%s}\n", body.text);
    return file->functions.bytes;
}
