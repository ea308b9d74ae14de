/* What the functions that the compiler itself defines do. */
#include "front/builtin.h"

#include "base/limits.h"

#include <math.h>
#include <strings.h>

static const tr_value none = {VALUE_NONE};

/* ---- Arithmetic ---- */

tr_value tr_call_operator(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return tr_apply(ev, op, tr_positional(ev, args, tr_ops[op].arity, tr_ops[op].arity));
}

/* floor(x, dtype) */
static tr_value call_rounding(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value type = tr_take_keyword(args, "dtype", none);
    const tr_value *values = tr_positional(ev, args, 1, 2);
    if (args->values.count == 2) type = values[1];
    tr_value v = tr_apply(ev, op, values);
    return type.kind ? tr_cast_components(ev, TR_CAST, tr_needed_type(ev, type), v) : v;
}

static tr_value call_extreme(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value all =
        tr_tuple_value(VALUE_TUPLE, tr_positional(ev, args, 1, INT32_MAX), args->values.count);
    if (all.tuple.count == 1 && !tr_is_scalar(all.tuple.items) &&
        all.tuple.items->kind != VALUE_MATRIX)
        all = tr_items(ev, *all.tuple.items);
    if (!all.tuple.count) TR_REFUSE(ev, "%s() needs at least one value", args->callee);
    tr_value result = all.tuple.items[0];
    for (int i = 1; i < all.tuple.count; i++)
        result = tr_apply2(ev, op, result, all.tuple.items[i]);
    return result;
}

/* sum, any and all */
static tr_value call_total(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value items = *tr_positional(ev, args, 1, op == TR_ADD ? 2 : 1);
    if (items.kind == VALUE_MATRIX) items = tr_attribute(ev, items, "entries");
    items = tr_is_scalar(&items) ? tr_tuple_value(VALUE_TUPLE, args->values.items, 1)
                                 : tr_items(ev, items);
    tr_value total = op == TR_ADD ? tr_int_value(0) : tr_bool_value(op == TR_AND);
    if (args->values.count == 2) total = args->values.items[1];
    for (int i = 0; i < items.tuple.count; i++) {
        tr_value item = items.tuple.items[i];
        if (op != TR_ADD) item = tr_apply2(ev, TR_NE, item, tr_int_value(0));
        total = tr_apply2(ev, op, total, item);
    }
    return total;
}

static tr_value call_cast(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value type = tr_take_keyword(args, "dtype", none);
    const tr_value *values = tr_positional(ev, args, type.kind ? 1 : 2, type.kind ? 1 : 2);
    if (!type.kind) type = values[1];
    if (type.kind == VALUE_MATRIX_TYPE && op == TR_CAST) return tr_as_type(ev, &type, values[0]);
    return tr_cast_components(ev, op, tr_needed_type(ev, type), values[0]);
}

/* float("inf") and its like, which must work in a host that cannot call Python. */
static bool names_a_float(const char *text, double *out) {
    const char *word = text + (*text == '-' || *text == '+');
    bool infinite = strcasecmp(word, "inf") == 0 || strcasecmp(word, "infinity") == 0;
    *out = !infinite ? NAN : *text == '-' ? -INFINITY : INFINITY;
    return infinite || strcasecmp(word, "nan") == 0;
}

static tr_value call_type(tr_evaluator *ev, tr_value callee, tr_arguments *args) {
    tr_value v = *tr_positional(ev, args, 1, 1);
    tr_type type = tr_type_of_value(ev, &callee);
    if (type == TR_BOOL) v = tr_truth_by_method(ev, v);
    if (v.kind == VALUE_STRUCT &&
        !tr_call_special(ev, v, tr_is_float(type) ? "__float__" : "__int__", NULL, &v))
        tr_refuse_number(ev, &v);
    if (callee.kind == VALUE_TYPE || v.kind == VALUE_RUNTIME || v.kind == VALUE_ARRAY ||
        v.kind == VALUE_MATRIX)
        return tr_cast_components(ev, TR_CAST, type, v);
    if (type == TR_BOOL) return tr_bool_value(tr_truth(ev, v));
    double real;
    if (v.kind == VALUE_STRING && tr_is_float(type) && names_a_float(v.text, &real))
        return tr_float_value(real);
    if (v.kind != VALUE_NUMBER) return tr_call_host(ev, callee, args);
    real = tr_real_of(&v);
    if (tr_is_float(type)) return tr_float_value(real);
    if (!(fabs(real) < 0x1p126)) TR_REFUSE(ev, "%g cannot be made an integer", real);
    return tr_int_value(tr_is_whole(&v) ? v.number.integer : (tr_wide)real);
}

static tr_value call_atomic(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_positional(ev, args, 2, 2);
    return tr_update(ev, op, values[0], values[1]);
}

/* ---- Sequences and ranges ---- */

static tr_value call_range(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_positional(ev, args, 1, 3);
    tr_value bounds[] = {tr_int_value(0), values[0], tr_int_value(1)};
    for (int i = 0; args->values.count > 1 && i < args->values.count; i++) bounds[i] = values[i];
    if (bounds[2].kind == VALUE_NUMBER && tr_real_of(&bounds[2]) == 0)
        TR_REFUSE(ev, "the step of a range cannot be zero");
    return tr_tuple_value(VALUE_RANGE, tr_copy(ev->cx, bounds, sizeof bounds), 3);
}

static tr_value call_ndrange(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_positional(ev, args, 0, TR_MAX_RANK);
    tr_value *bounds = TR_NEW(ev->cx, tr_value, 2 * args->values.count), *next = bounds;
    for (int axis = 0; axis < args->values.count; axis++) {
        tr_value pair[] = {tr_int_value(0), values[axis]};
        tr_value ends = tr_is_scalar(&values[axis]) ? tr_tuple_value(VALUE_TUPLE, pair, 2)
                                                    : tr_items(ev, values[axis]);
        if (ends.tuple.count != 2)
            TR_REFUSE(ev, "each argument of ti.ndrange is a length or a pair (begin, end)");
        *next++ = ends.tuple.items[0];
        *next++ = ends.tuple.items[1];
    }
    return tr_tuple_value(VALUE_NDRANGE, bounds, 2 * args->values.count);
}

static tr_value call_grouped(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *v = tr_positional(ev, args, 1, 1);
    *args->values.items = tr_as_array(ev, *v, false);
    if (!tr_is_array(v) && v->kind != VALUE_NDRANGE)
        TR_REFUSE(ev, "ti.grouped takes an array or a ti.ndrange, not %s", tr_describe(ev, v));
    return tr_tuple_value(VALUE_GROUPED, v, 1);
}

static tr_value call_len(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value v = *tr_positional(ev, args, 1, 1), python_len;
    if (((v.kind == VALUE_OBJECT || v.kind == VALUE_STRING) &&
         tr_host_operates(ev, "len", &v, NULL, &python_len)) ||
        tr_call_special(ev, v, "__len__", NULL, &python_len))
        return python_len;
    if (v.kind == VALUE_STRUCT && !tr_object_of(&v) && !tr_is_complex(&v))
        return tr_int_value(v.tuple.count);
    if (tr_is_array(&v)) {
        tr_value shape = tr_attribute(ev, v, "shape");
        if (shape.tuple.count) return shape.tuple.items[0];
    }
    return tr_int_value(tr_items(ev, v).tuple.count);
}

static tr_value call_tuple(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value items = tr_items(ev, *tr_positional(ev, args, 1, 1));
    items.tuple.is_list = strcmp(args->callee, "list") == 0;
    items.handle = NULL;
    return items;
}

static tr_value call_reversed(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value items = tr_items(ev, *tr_positional(ev, args, 1, 1));
    int count = items.tuple.count;
    tr_value *reversed = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) reversed[i] = items.tuple.items[count - 1 - i];
    return tr_tuple_value(VALUE_TUPLE, reversed, count);
}

static tr_value zipped(tr_evaluator *ev, const tr_value *sequences, int width) {
    tr_value *columns = TR_NEW(ev->cx, tr_value, width);
    int count = TR_MAX_UNROLL;
    for (int k = 0; k < width; k++) {
        columns[k] = tr_items(ev, sequences[k]);
        count = TR_MIN(count, columns[k].tuple.count);
    }
    tr_take_steps(ev, count * width);
    tr_value *rows = TR_NEW(ev->cx, tr_value, count);
    for (int i = 0; i < count; i++) {
        tr_value *row = TR_NEW(ev->cx, tr_value, width);
        for (int k = 0; k < width; k++) row[k] = columns[k].tuple.items[i];
        rows[i] = tr_tuple_value(VALUE_TUPLE, row, width);
    }
    return tr_tuple_value(VALUE_TUPLE, rows, count);
}

static tr_value call_zip(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return zipped(ev, tr_positional(ev, args, 1, TR_MAX_PARAMS), args->values.count);
}

static tr_value call_enumerate(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value items = tr_items(ev, *tr_positional(ev, args, 1, 1));
    tr_value bounds[] = {tr_int_value(0), tr_int_value(items.tuple.count), tr_int_value(1)};
    return zipped(ev, (tr_value[]){tr_tuple_value(VALUE_RANGE, bounds, 3), items}, 2);
}

/* ---- The rest ---- */

static tr_value call_print(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value separator = tr_take_keyword(args, "sep", tr_string_value(" "));
    tr_value end = tr_take_keyword(args, "end", tr_string_value("\n"));
    tr_take_keyword(args, "flush", none);
    const tr_value *values = tr_positional(ev, args, 0, INT32_MAX);
    tr_value *parts = TR_NEW(ev->cx, tr_value, 2 * args->values.count + 1), *next = parts;
    for (int i = 0; i < args->values.count; i++) {
        if (i) *next++ = separator;
        *next++ = values[i];
    }
    *next++ = end;
    tr_report_values(ev, TR_OK, parts, (int)(next - parts));
    return none;
}

static tr_value call_static(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value all =
        tr_tuple_value(VALUE_TUPLE, tr_positional(ev, args, 1, INT32_MAX), args->values.count);
    for (int i = 0; i < all.tuple.count; i++) {
        tr_value *v = &args->values.items[i];
        if (!tr_is_compound(v)) *v = tr_settled(ev, *v);
        /* A tuple's length is known even if its items are not, and that is enough to unroll. */
        if (!tr_is_compound(v) && !tr_is_static(ev, v))
            TR_REFUSE(ev, "ti.static needs a value known at compile time, but this depends on "
                          "run-time values");
    }
    return all.tuple.count == 1 ? all.tuple.items[0] : all;
}

static tr_value call_static_print(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    for (int i = 0; i < args->values.count; i++) {
        tr_value *v = &args->values.items[i];
        bool shows = tr_is_static(ev, v) && !tr_is_array(v);
        *v = tr_string_value(shows ? tr_static_text(ev, *v) : tr_describe(ev, v));
    }
    /* Only a host that can call has anywhere to print. */
    if (ev->host->call) tr_call_host(ev, (tr_value){VALUE_BUILTIN, .text = "print"}, args);
    return none;
}

static tr_value call_static_assert(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_positional(ev, args, 1, 2);
    if (tr_truth(ev, tr_settled(ev, values[0]))) return none;
    bool explained = args->values.count == 2 && values[1].kind == VALUE_STRING;
    if (explained && ev->frame->library) TR_REFUSE(ev, "%s", values[1].text);
    TR_REFUSE(ev, "the static assertion failed%s%s", explained ? ": " : "",
              explained ? values[1].text : "");
}

static tr_value call_loop_config(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_loop *loop = &ev->next_loop;
    tr_value threads = tr_take_keyword(args, "parallelize", none);
    tr_value block_dim = tr_take_keyword(args, "block_dim", none);
    if (threads.kind) loop->max_threads = tr_needed_count(ev, "parallelize", threads, 1, INT32_MAX);
    if (block_dim.kind) loop->block_dim = tr_needed_count(ev, "block_dim", block_dim, 1, INT32_MAX);
    loop->ordered |=
        tr_truth(ev, tr_take_keyword(args, "serialize", none)) || loop->max_threads == 1;
    tr_take_keyword(args, "block_dim_adaptive", none); /* Chunks always adapt. */
    tr_take_keyword(args, "bit_vectorize", none);      /* It is a hint about quantised types. */
    tr_positional(ev, args, 0, 0);
    return none;
}

static tr_value call_ndarray(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_value type = tr_take_keyword(args, "dtype", none),
             rank = tr_take_keyword(args, "ndim", none);
    tr_value boundary = tr_take_keyword(args, "boundary", tr_string_value("unsafe"));
    tr_take_keyword(args, "needs_grad", none);
    const tr_value *values = tr_positional(ev, args, 0, 2);
    if (args->values.count > 0) type = values[0];
    if (args->values.count > 1) rank = values[1];
    const char *name = boundary.kind == VALUE_STRING ? boundary.text : "";
    tr_boundary rule = strcmp(name, "clamp") == 0   ? TR_ALWAYS_CLAMP
                       : strcmp(name, "check") == 0 ? TR_ALWAYS_CHECK
                                                    : TR_AS_OPTIONS_SAY;
    if (!rule && strcmp(name, "unsafe") != 0)
        TR_REFUSE(ev, "'boundary' must be \"unsafe\", \"clamp\" or \"check\"");
    if (type.kind == VALUE_STRUCT_TYPE)
        return tr_struct_array_type(
            ev, type, rank.kind ? tr_needed_count(ev, "ndim", rank, 0, TR_MAX_RANK - 2) : -1, rule);
    bool of_matrices = type.kind == VALUE_MATRIX_TYPE;
    tr_value result = {VALUE_ARRAY_TYPE, type.shape, .array = {.rank = -1, .boundary = rule}};
    if (type.kind) result.array.type = of_matrices ? type.type : tr_needed_type(ev, type);
    int own = tr_shape_rank(type.shape);
    if (rank.kind)
        result.array.rank = own + tr_needed_count(ev, "ndim", rank, 0, TR_MAX_RANK - own);
    return result;
}

static tr_value call_template(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_positional(ev, args, 0, 0);
    return (tr_value){VALUE_TEMPLATE};
}

/* A hint about fields, which changes no result. */
static tr_value call_hint(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    tr_positional(ev, args, 0, INT32_MAX);
    return none;
}

/* A hint about a value. It is not trusted, so a false one does no harm. */
static tr_value call_value_hint(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    static const char *const ignored[] = {"base", "low", "high", "covers"};
    for (int i = 0; i < TR_COUNT(ignored); i++) tr_take_keyword(args, ignored[i], none);
    return tr_positional(ev, args, 1, 4)[0];
}

const tr_builtin tr_builtins[] = {
    {"abs", tr_call_operator, TR_ABS},
    {"pow", tr_call_operator, TR_POW, 2},
    {"round", call_rounding, TR_RINT, 1},
    {"min", call_extreme, TR_MIN, INT32_MAX},
    {"max", call_extreme, TR_MAX, INT32_MAX},
    {"sum", call_total, TR_ADD, 2},
    {"any", call_total, TR_OR},
    {"all", call_total, TR_AND},
    {"int"},
    {"float"},
    {"bool"},
    {"range", call_range},
    {"len", call_len},
    {"tuple", call_tuple},
    {"list", call_tuple},
    {"reversed", call_reversed},
    {"zip", call_zip, .plain_count = INT32_MAX},
    {"enumerate", call_enumerate, .plain_count = 1},
    {"print", call_print},
    {"isinstance", tr_call_isinstance},
    {"NotImplemented"},
    {"math"},
    {"ti"},
    {"ti.types"},
    {"ti.kernel"},
    {"ti.func"},
    {"ti.pyfunc"},
    {"ti.real_func"},
    {"ti.math"},
    {"ti.Vector", tr_call_matrix},
    {"ti.Matrix", tr_call_matrix},
    {"ti.Struct", tr_call_struct},
    {"ti.types.vector", tr_call_vector_type},
    {"ti.types.matrix", tr_call_matrix_type},
    {"ti.types.struct", tr_call_struct_type},
    {"ti.grouped", call_grouped},
    {"ti.static_print", call_static_print},
    {"ti.min", call_extreme, TR_MIN},
    {"ti.max", call_extreme, TR_MAX},
    {"ti.floor", call_rounding, TR_FLOOR},
    {"ti.ceil", call_rounding, TR_CEIL},
    {"ti.round", call_rounding, TR_ROUND},
    {"ti.cast", call_cast, TR_CAST},
    {"ti.bit_cast", call_cast, TR_BIT_CAST},
    {"ti.atomic_add", call_atomic, TR_ADD},
    {"ti.atomic_sub", call_atomic, TR_SUB},
    {"ti.atomic_mul", call_atomic, TR_MUL},
    {"ti.atomic_min", call_atomic, TR_MIN},
    {"ti.atomic_max", call_atomic, TR_MAX},
    {"ti.atomic_and", call_atomic, TR_AND},
    {"ti.atomic_or", call_atomic, TR_OR},
    {"ti.atomic_xor", call_atomic, TR_XOR},
    {"ti.random", tr_call_random},
    {"ti.randn", tr_call_randn},
    {"ti.scratch", tr_call_scratch},
    {"ti.ndrange", call_ndrange},
    {"ti.static", call_static},
    {"ti.static_assert", call_static_assert},
    {"ti.loop_config", call_loop_config},
    {"ti.assume_in_range", call_value_hint},
    {"ti.block_local", call_hint},
    {"ti.cache_read_only", call_hint},
    {"ti.loop_unique", call_value_hint},
    {"ti.no_activate", call_hint},
    {"ti.stop_grad", tr_call_stop_grad},
    {"ti.is_active", tr_call_is_active},
    {"ti.activate", tr_call_activate},
    {"ti.deactivate", tr_call_deactivate},
    {"ti.length", tr_call_length},
    {"ti.append", tr_call_append},
    {"ti.rescale_index", tr_call_rescale_index},
    {"ti.simt"},
    {"ti.simt.block"},
    {"ti.simt.warp"},
    {"ti.simt.grid"},
    {"ti.simt.block.SharedArray", tr_call_shared_array},
    {"ti.simt.block.sync", tr_call_block_sync},
    {"ti.simt.block.thread_idx", tr_call_thread_idx},
    {"ti.simt.warp.sync", tr_call_warp_sync},
    {"ti.simt.grid.memfence", tr_call_grid_fence},
    {"ti.simt._block_idx", tr_call_block_idx},
    {"ti.simt._block_dim", tr_call_block_dim},
    {"ti.ref", tr_call_ref},
    {"ti.types.ref", tr_call_ref},
    {"ti.template", call_template},
    {"ti.types.ndarray", call_ndarray},
    {NULL},
};

/* Whether this is a form such as round(0.125, 2) or zip(a, b, strict=True), on constants. */
static bool is_left_to_python(tr_evaluator *ev, const tr_builtin *builtin, tr_arguments *args) {
    int count = args->values.count;
    if (!builtin->plain_count || !ev->host->call || !count) return false;
    tr_value all = tr_tuple_value(VALUE_TUPLE, args->values.items, count);
    return (count > builtin->plain_count || args->names.items[count - 1]) && tr_is_static(ev, &all);
}

tr_value tr_call_builtin(tr_evaluator *ev, tr_value callee, tr_arguments *args) {
    tr_builtin found;
    if (tr_type_of_value(ev, &callee)) return call_type(ev, callee, args);
    if (!tr_find_code(callee.text, &found) || !found.code || is_left_to_python(ev, &found, args))
        return tr_call_host(ev, callee, args);
    if (tr_after_prefix(callee.text, "math.")) tr_need_static_arguments(ev, args);
    args->callee = callee.text;
    return found.code(ev, found.op, args);
}
