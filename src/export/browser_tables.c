/* What the runtime needs to know of a kernel, as JavaScript. */
#include "export/browser.h"

#include <inttypes.h>

void tr_write_js_array(tr_text *out, const int64_t *numbers, int count) {
    tr_write(out, "[");
    for (int i = 0; i < count; i++) tr_write(out, "%s%" PRId64, i ? ", " : "", numbers[i]);
    tr_write(out, "]");
}

/* The names are those of browser_proofs.js. */
void tr_write_js_proof(tr_text *out, const tr_proof *proof) {
    static const char *const names[] = {
        "range",  "slot",  "loop",   "add",   "sub",     "mul",     "div",     "mod",
        "shr",    "shl",   "and",    "xor",   "min",     "max",     "abs",     "cast",
        "either", "below", "atMost", "above", "atLeast", "unequal", "isIndex", "isEqual"};
    _Static_assert(TR_COUNT(names) == TR_CLAIM_EQUAL + 1, "one for each tr_proof_op_kind");
    tr_write(out, "[");
    for (const tr_proof_op *op = proof->ops; op < proof->ops + proof->op_count; op++)
        tr_write(out, "[\"%s\", %d, %d, %" PRId64 "n, %" PRId64 "n], ", names[op->kind], op->a,
                 op->b, op->range.low, op->range.high);
    tr_write(out, "]");
}

void tr_write_js_scratch(tr_text *out, const tr_scratch_plan *plan) {
    if (!plan) {
        tr_write(out, "null");
        return;
    }
    tr_write(out, "{arrays: [");
    for (const tr_scratch_array *a = plan->arrays; a < plan->arrays + plan->count; a++) {
        tr_write(out, "{slot: %d, bytes: %d, sharers: %d, bounds: [", a->slot, a->element_bytes,
                 a->sharers);
        for (int axis = 0; axis < a->rank; axis++) tr_write(out, "%d, ", a->bounds[axis]);
        tr_write(out, "]}, ");
    }
    tr_write(out, "], proof: ");
    tr_write_js_proof(out, &plan->proof);
    tr_write(out, "}");
}

/* ---- Sites ---- */

/* A page is public, so it does not say in which folder a file was. */
static const tr_span *without_folders(tr_ctx *cx, const tr_span *at) {
    if (!at) return NULL;
    tr_span *copy = tr_copy(cx, at, sizeof *at);
    tr_source *source = tr_copy(cx, at->source, sizeof *source);
    if (strrchr(source->path, '/')) source->path = strrchr(source->path, '/') + 1;
    copy->source = source;
    copy->caller = without_folders(cx, at->caller);
    return copy;
}

static void write_surroundings(tr_text *out, const tr_site *site) {
    static const char *const names[] = {
        [TR_VALUE_ERROR] = "ValueError",         [TR_OVERFLOW_ERROR] = "OverflowError",
        [TR_INDEX_ERROR] = "IndexError",         [TR_DIVISION_ERROR] = "ZeroDivisionError",
        [TR_ASSERTION_ERROR] = "AssertionError", [TR_RECURSION_ERROR] = "RecursionError"};
    const char *name = (int)site->status < TR_COUNT(names) ? names[site->status] : NULL;
    const tr_span *at = without_folders(out->cx, site->at);
    if (site->warning) {
        const char *place = tr_format(out->cx, "%s:%d: ", at->source->path, at->line);
        tr_write(out, "warning: %d, before: %s, ", site->warning, tr_js_string(out->cx, place));
    }
    if (!site->status) return;
    tr_error *error = TR_NEW(out->cx, tr_error, 1);
    tr_report(error, site->status, at, "\x7f");
    char *gap = strchr(error->message, '\x7f');
    if (gap) *gap++ = '\0';
    tr_write(out, "error: \"%s\", before: %s, after: %s, ", name ? name : "Error",
             tr_js_string(out->cx, error->message), tr_js_string(out->cx, gap ? gap : ""));
}

void tr_write_js_site(tr_text *out, const tr_site *site) {
    tr_write(out, "{");
    write_surroundings(out, site);
    tr_write(out, "pieces: [");
    for (const tr_piece *p = site->pieces; p < site->pieces + site->count; p++) {
        tr_write(out, "[%s", tr_js_string(out->cx, p->text));
        if (p->type)
            tr_write(out, ", \"%s\", %" PRId64 "n, %s", tr_type_name(p->type), p->offset,
                     tr_js_string(out->cx, p->format ? p->format : ""));
        tr_write(out, "], ");
    }
    tr_write(out, "]}");
}

/* ---- Functions of the slots ---- */

/* As real numbers, which do not wrap. NULL if it has an operator that this does not know. */
static const char *value_text(tr_ctx *cx, const tr_node *n) {
    static const char *const formats[TR_OP_COUNT] = {[TR_CAST] = "%s",
                                                     [TR_ADD] = "(%s + %s)",
                                                     [TR_SUB] = "(%s - %s)",
                                                     [TR_MUL] = "(%s * %s)",
                                                     [TR_MIN] = "Math.min(%s, %s)",
                                                     [TR_MAX] = "Math.max(%s, %s)",
                                                     [TR_NEG] = "(0 - %s)",
                                                     [TR_SHR] = "Math.floor(%s / 2 ** %s)",
                                                     [TR_RAW_DIV] = "Math.trunc(%s / %s)"};
    if (!tr_is_integer(n->type)) return NULL;
    if (n->kind == TR_CONST) return tr_format(cx, "%" PRId64, (int64_t)n->bits);
    if (n->kind == TR_PARAM) return tr_format(cx, "slot(%d)", n->param.slot);
    if (n->kind == TR_EXTENT)
        return tr_format(cx, "slot(%d)", n->access.buffer->slot + 1 + n->access.axis);
    const char *x = formats[n->op] ? value_text(cx, n->in[0]) : NULL;
    const char *y = x && n->count > 1 ? value_text(cx, n->in[1]) : x;
    return y ? tr_format(cx, formats[n->op], x, y) : NULL;
}

const char *tr_js_thread_count(tr_ctx *cx, const tr_node *threads) {
    const char *text = threads ? value_text(cx, threads) : NULL;
    return text ? tr_format(cx, "(slot) => %s", text) : "null";
}

static const char *formula_text(tr_ctx *cx, const tr_instance *instance, const tr_formula *f) {
    static const char *const formats[] = {
        [TR_IS_SUM] = "(%s + %s)",          [TR_IS_GAP] = "(%s - %s)",
        [TR_IS_PRODUCT] = "(%s * %s)",      [TR_IS_QUOTIENT] = "Math.floor(%s / %s)",
        [TR_IS_LEAST] = "Math.min(%s, %s)", [TR_IS_GREATEST] = "Math.max(%s, %s)"};
    if (f->kind == TR_IS_CONSTANT) return tr_format(cx, "%" PRId64, f->constant);
    if (!f->left)
        return tr_format(cx, "slot(%d)",
                         instance->places[f->arg].slot +
                             (f->kind == TR_IS_EXTENT ? 1 + f->axis : 0));
    const char *left = formula_text(cx, instance, f->left);
    return tr_format(cx, formats[f->kind], left, formula_text(cx, instance, f->right));
}

void tr_write_js_loop_test(tr_text *out, const tr_instance *instance) {
    tr_write(out, "(slot) => false");
    for (const tr_long_loop *loop = instance->for_large_calls ? NULL : instance->long_loops; loop;
         loop = loop->next) {
        tr_write(out, " || 2 ** 31 <= 1");
        for (int k = 0; k < loop->rank; k++)
            tr_write(out, " * Math.max(0, %s - %s)", formula_text(out->cx, instance, loop->ends[k]),
                     formula_text(out->cx, instance, loop->begins[k]));
    }
}
