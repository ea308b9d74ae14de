/* The files that an export for a browser has.
 *     NAME.js      the runtime, which is the .js files of this folder, the kernels and the fields
 *     NAME.d.ts    their types */
#include "export/browser.h"

#include <inttypes.h>

enum { ALIGNMENT = 16 };

static const char *const runtime_files[] = {"export/browser_arrays.js", "export/browser_proofs.js",
                                            "export/browser_text.js", "export/browser_calls.js"};

/* A template literal, so that a shader keeps its lines. */
const char *tr_js_string(tr_ctx *cx, const char *text) {
    tr_text out = {.cx = cx};
    tr_write(&out, "`");
    for (const char *c = text; *c; c++) {
        bool ends_script = *c == '<' && (c[1] == '/' || c[1] == '!');
        if (ends_script || strchr("`\\$", *c) || ((unsigned char)*c < ' ' && *c != '\n'))
            tr_write(&out, "\\x%02x", *c);
        else
            tr_append(&out, c, 1);
    }
    tr_write(&out, "`");
    return out.bytes;
}

/* ---- The fixed arrays ---- */

static tr_byte_range range_of(const tr_arg *array) {
    tr_bits slots[1 + 2 * TR_MAX_RANK];
    tr_byte_range range = {.index = array->on_device};
    tr_put_array(array, slots);
    tr_find_span(slots, array->rank, tr_types[array->type].bytes, &range.first, &range.end);
    return range;
}

static tr_web_memory lay_out(tr_ctx *cx, const tr_web_export *what) {
    TR_LIST(tr_byte_range) all = {0};
    for (int i = 0; i < what->field_count; i++) TR_PUSH(cx, all, range_of(&what->fields[i].array));
    for (const tr_web_kernel *k = what->kernels; k < what->kernels + what->kernel_count; k++)
        for (int i = 0; i < k->instance->arg_count; i++)
            if (k->instance->places[i].buffer && !tr_is_passed(k, i))
                TR_PUSH(cx, all, range_of(&k->args[i]));
    if (all.count) tr_sort_ranges(all.items, all.count);
    tr_web_memory m = {.offsets = TR_NEW(cx, uint64_t, all.count)};
    for (int i = 0; i < all.count;) {
        tr_byte_range whole = all.items[i++];
        for (; i < all.count && all.items[i].first < whole.end; i++)
            whole.end = TR_MAX(whole.end, all.items[i].end);
        m.offsets[m.pieces.count] = m.bytes + whole.first % ALIGNMENT;
        m.bytes += ((whole.end - whole.first) / ALIGNMENT + 2) * ALIGNMENT;
        TR_PUSH(cx, m.pieces, whole);
    }
    if (m.bytes > INT32_MAX)
        tr_fail_with(cx, TR_VALUE_ERROR, "the fields of an export may have 2 GB in all");
    return m;
}

uint64_t tr_offset_in(const tr_web_memory *m, const tr_arg *array) {
    uint64_t address = (uintptr_t)array->data;
    for (int i = 0; i < m->pieces.count; i++)
        if (address >= m->pieces.items[i].first && address < m->pieces.items[i].end)
            return m->offsets[i] + address - m->pieces.items[i].first;
    return 0; /* It is empty. */
}

static void write_base64(tr_text *out, const unsigned char *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        unsigned pair =
            (unsigned)bytes[bit / 8] << 8 | (bit / 8 + 1 < size ? bytes[bit / 8 + 1] : 0);
        tr_append(out, &digits[pair >> (10 - bit % 8) & 63], 1);
    }
}

/* A buffer starts as zeros, so those at either end are left out. */
static void write_contents(tr_text *out, tr_byte_range piece, uint64_t offset) {
    size_t first = 0, end = piece.end - piece.first;
    unsigned char *bytes = (unsigned char *)(uintptr_t)piece.first;
    if (piece.index) {
        const void *on_device = bytes;
        bytes = tr_alloc(out->cx, end);
        if (tr_gpu_read(bytes, on_device, end, out->cx->error)) tr_bail(out->cx);
    }
    while (end && !bytes[end - 1]) end--;
    while (first < end && !bytes[first]) first++;
    if (!end) return;
    tr_write(out, "    [%" PRIu64 ", \"", offset + first);
    write_base64(out, bytes + first, end - first);
    tr_write(out, "\"],\n");
}

static void write_fields(tr_text *out, const tr_web_export *what, const tr_web_memory *m) {
    tr_write(out, "\nconst FIELDS = {\n  bytes: %" PRIu64 ",\n  named: [\n", m->bytes);
    for (const tr_web_field *f = what->fields; f < what->fields + what->field_count; f++) {
        tr_bits slots[1 + 2 * TR_MAX_RANK];
        int rank = f->array.rank;
        tr_put_array(&f->array, slots);
        tr_write(out, "    [%s, \"%s\", %" PRIu64 ", ", tr_js_string(out->cx, f->name),
                 tr_type_name(f->array.type), tr_offset_in(m, &f->array));
        tr_write_js_array(out, (const int64_t *)slots + 1, rank);
        tr_write(out, ", ");
        tr_write_js_array(out, (const int64_t *)slots + 1 + rank, rank);
        tr_write(out, "],\n");
    }
    tr_write(out, "  ],\n  contents: [\n");
    for (int i = 0; i < m->pieces.count; i++)
        write_contents(out, m->pieces.items[i], m->offsets[i]);
    tr_write(out, "  ],\n};\n");
}

/* ---- Types ---- */

static const char *scalar_type(tr_type type, bool is_result) {
    if (type == TR_BOOL) return "boolean";
    return type != TR_I64 && type != TR_U64 ? "number" : is_result ? "bigint" : "number | bigint";
}

/* The scalars of a vector, a matrix or a struct share a place in the source. */
static void declare_params(tr_text *out, const tr_web_kernel *k) {
    static const char reserved[] =
        " case catch const debugger default delete do enum export extends"
        " false function instanceof new null super switch this throw true"
        " typeof var void ";
    const tr_declaration *kernel = k->instance->kernel;
    const char *comma = "";
    for (int i = 0, next; i < kernel->param_count; i = next) {
        const tr_param *param = &kernel->params[i];
        next = i + 1;
        while (next < kernel->param_count && kernel->params[next].at == param->at) next++;
        if (!tr_is_passed(k, i)) continue;
        const tr_place *place = &k->instance->places[i];
        const char *name = tr_identifier(out->cx, param->name), *part = strrchr(name, '_');
        if (next > i + 1 && part) name = tr_copy_text(out->cx, name, (size_t)(part - name));
        tr_write(out, "%s%s%s: ", comma, name,
                 strstr(reserved, tr_format(out->cx, " %s ", name)) ? "_" : "");
        if (next > i + 1)
            tr_write(out, "Compound");
        else if (place->buffer)
            tr_write(out, "ArrayOf<\"%s\">", tr_type_name(place->type));
        else
            tr_write(out, "%s", scalar_type(place->type, false));
        comma = ", ";
    }
}

static void declare_kernel(tr_text *out, const tr_web_kernel *k) {
    const tr_declaration *kernel = k->instance->kernel;
    bool is_list = kernel->returns_tuple || kernel->returns_compounds;
    tr_write(out, "  \"%s\"(", k->name);
    declare_params(out, k);
    tr_write(out, "): Promise<%s", is_list ? "[" : kernel->result_count ? "" : "void");
    for (int i = 0; i < kernel->result_count; i++)
        tr_write(out, "%s%s", i ? ", " : "", scalar_type(kernel->results[i], true));
    tr_write(out, "%s>;\n", is_list ? "]" : "");
}

static tr_blob types_of(tr_ctx *cx, const tr_web_export *what) {
    tr_text out = {.cx = cx};
    tr_write(&out, "// Made by treadle " TR_VERSION ".\n%s\nexport interface Fields {\n",
             tr_embedded_file(cx, "export/browser.d.ts"));
    for (const tr_web_field *f = what->fields; f < what->fields + what->field_count; f++)
        tr_write(&out, "  readonly \"%s\": GpuArray<\"%s\">;\n", f->name,
                 tr_type_name(f->array.type));
    tr_write(&out, "}\n\nexport interface Kernels {\n  readonly gpu: Gpu;\n");
    for (int i = 0; i < what->kernel_count; i++) declare_kernel(&out, &what->kernels[i]);
    tr_write(&out, "}\n");
    return (tr_blob){out.bytes, out.length};
}

/* ---- The module ---- */

static void write_interface(tr_text *out) {
#define NAMED(name)                                                                                \
    { #name, TR_##name }
    static const struct {
        const char *name;
        int value;
    } numbers[] = {NAMED(WORK_BINDING), NAMED(SCRATCH_BINDING),      NAMED(HEAD_SLOTS),
                   NAMED(CALL_SLOT),    NAMED(WORK_FAILED),          NAMED(WORK_PRINTED),
                   NAMED(WORK_RESULTS), NAMED(WORK_ERROR),           NAMED(WORK_LOG),
                   NAMED(LOG_LENGTH),   NAMED(THREADS_SCRATCH_BYTES)};
    for (int i = 0; i < TR_COUNT(numbers); i++)
        tr_write(out, "const %s = %d;\n", numbers[i].name, numbers[i].value);
}

static tr_blob module_of(tr_ctx *cx, const char *name, const tr_web_export *what) {
    tr_web_memory memory = lay_out(cx, what);
    tr_text out = {.cx = cx};
    tr_write(&out, "// Made by treadle " TR_VERSION "; see %s.d.ts.\n\n", name);
    write_interface(&out);
    for (int i = 0; i < TR_COUNT(runtime_files); i++)
        tr_write(&out, "\n%s", tr_embedded_file(cx, runtime_files[i]));
    tr_write(&out, "\nconst KERNELS = [\n");
    for (const tr_web_kernel *k = what->kernels; k < what->kernels + what->kernel_count; k++) {
        /* A promise would call a `then` of what `load` gives. */
        if (strcmp(k->name, "gpu") == 0 || strcmp(k->name, "then") == 0)
            tr_fail_with(cx, TR_VALUE_ERROR, "in JavaScript a kernel cannot be called '%s'",
                         k->name);
        tr_write_web_kernel(&out, k, &memory);
    }
    tr_write(&out, "];\n");
    write_fields(&out, what, &memory);
    return (tr_blob){out.bytes, out.length};
}

void tr_export_for_browser(tr_ctx *cx, const char *name, const tr_web_export *what,
                           const char *folder) {
    const char *plain = tr_identifier(cx, name);
    tr_output outputs[] = {{tr_format(cx, "%s.js", name), module_of(cx, plain, what)},
                           {tr_format(cx, "%s.d.ts", name), types_of(cx, what)}};
    tr_write_outputs(cx, folder, outputs, TR_COUNT(outputs));
}
