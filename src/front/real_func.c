/* Calls of a @ti.real_func. It is inlined like a func, but its loops are serial, and it may recurse.
 *     r = f(n)    =>    port = n; block f { n = port; ...; port = n - 1; recurse f; ...; result = x }
 * A call from inside the same function fills the ports again and leaves a RECURSE node, for which
 * lower/recursion.c makes a stack. If its templates or references are not those of any open call, it
 * is inlined once more. Functions that call each other are inlined once each, and not once for each path. */
#include "front/builtin.h"

/* How one scalar of an argument, or an argument that has no scalars, reaches the body. */
typedef enum {
    FIXED,   /* It is compiled in. */
    VALUE,   /* Through a variable. */
    COPIED,  /* A reference to a local of a real function: through a variable, and back again. */
    ALIASED, /* The same local again. */
    INDEXED, /* A reference to an element: its indices go through variables. */
} passing;

typedef struct {
    tr_value given;
    passing how;
    tr_type type;   /* Of its variables, */
    int count;      /* and their number. */
    tr_node **vars; /* Declared before the function's block. */
    tr_node **own;  /* Their copies, inside it. */
    int back;       /* If ALIASED, how far before this port the local's first one is. */
} port;

typedef TR_LIST(port) ports;

struct tr_real_call {
    void *function;
    tr_node *block;
    ports ports;
    bool recurses;
    tr_value result; /* Its variables, once it recurses. */
    struct tr_real_call *outer;
    bool is_in_cycle;                     /* It calls a function outside it, which calls it. */
    TR_LIST(struct tr_real_call *) ended; /* Those inside it that are in a cycle. */
};

tr_value tr_call_ref(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    return tr_tuple_value(VALUE_TEMPLATE, tr_positional(ev, args, 1, 1), 1);
}

/* ---- Ports ---- */

/* Of the scalars of a ti.ref, or TR_VOID. */
static tr_type referred_type(tr_evaluator *ev, const tr_ast *parameter) {
    tr_value annotation, type = {VALUE_NONE};
    if (!tr_declared(ev, ev->frame->function, parameter, true, &annotation)) return TR_VOID;
    if (annotation.tuple.count)
        type = annotation.tuple.items[0];
    else if (annotation.handle)
        tr_answered(ev, ev->host->attribute(ev->host, &annotation, "dtype", &type));
    return type.kind == VALUE_MATRIX_TYPE ? type.type : tr_type_of_value(ev, &type);
}

static bool is_local_of_real_func(const tr_evaluator *ev, const tr_node *var) {
    const struct tr_real_call *call = ev->real_call;
    while (call && !tr_within(var, call->block)) call = call->outer;
    return call != NULL;
}

static void add_ports(tr_evaluator *ev, const tr_local *local, const tr_ast *parameter, tr_value v,
                      ports *all) {
    port p = {v};
    if (tr_is_compound(&v)) { /* It has a port too, so that calls must agree on its form. */
        TR_PUSH(ev->cx, *all, p);
        for (int i = 0; i < v.tuple.count; i++)
            add_ports(ev, local, parameter, v.tuple.items[i], all);
        return;
    }
    if (v.kind == VALUE_VARIABLE && !local->is_reference) {
        if (!v.node->type)
            TR_REFUSE(ev,
                      "'%s' is a parameter of a real function, so it needs a type such as ti.f32",
                      parameter->text);
        p = (port){v, VALUE, v.node->type, 1};
    } else if (v.kind == VALUE_VARIABLE && is_local_of_real_func(ev, v.node)) {
        tr_type type = v.node->type ? v.node->type : referred_type(ev, parameter);
        if (type) p = (port){v, COPIED, type, 1};
    } else if (v.kind == VALUE_ELEMENT) {
        p = (port){v, INDEXED, TR_I64, v.element.buffer->rank};
    }
    TR_PUSH(ev->cx, *all, p);
}

static tr_local *local_for(const tr_evaluator *ev, const tr_ast *parameter) {
    return tr_find_name(&ev->frame->locals, parameter->text);
}

static bool is_same_value(const tr_value *a, const tr_value *b) {
    if (a->kind != b->kind || !tr_same_shape(a->shape, b->shape)) return false;
    if (tr_is_compound(a)) return a->tuple.count == b->tuple.count && a->handle == b->handle;
    switch (a->kind) {
    case VALUE_NONE: return true;
    case VALUE_NUMBER:
        return a->number.kind == b->number.kind && a->number.integer == b->number.integer &&
               tr_float_bits(TR_F64, a->number.real) == tr_float_bits(TR_F64, b->number.real);
    case VALUE_STRING:
    case VALUE_BUILTIN: return strcmp(a->text, b->text) == 0;
    case VALUE_TYPE: return a->type == b->type;
    case VALUE_RUNTIME:
    case VALUE_VARIABLE: return a->node == b->node;
    case VALUE_ARRAY:
    case VALUE_ELEMENT:
        return a->element.buffer == b->element.buffer && a->element.indices == b->element.indices;
    case VALUE_STRUCT_FIELD:
        return a->handle == b->handle && (a->handle || a->tuple.items == b->tuple.items);
    default: return a->handle && a->handle == b->handle;
    }
}

/* Two copies of one variable would not see each other's changes. */
static void find_aliases(ports all) {
    for (port *p = all.items; p < all.items + all.count; p++) {
        for (const port *q = all.items; p->how != VALUE && q < p; q++) {
            if (q->given.kind != VALUE_VARIABLE || !is_same_value(&q->given, &p->given)) continue;
            *p = (port){p->given, q->how == COPIED ? ALIASED : FIXED, .back = (int)(p - q)};
            break;
        }
    }
}

static ports ports_of(tr_evaluator *ev, const tr_ast *def) {
    ports all = {0};
    for (int i = 0; i < tr_parameter_count(def); i++) {
        const tr_local *local = local_for(ev, tr_parameter(def, i));
        add_ports(ev, local, tr_parameter(def, i), local->value, &all);
    }
    find_aliases(all);
    return all;
}

static bool fits(const port *given, const port *p) {
    if (p->how == FIXED) return is_same_value(&given->given, &p->given);
    return given->how == p->how && given->type == p->type && given->back == p->back &&
           (p->how != INDEXED || given->given.element.buffer == p->given.element.buffer);
}

static bool all_fit(ports given, ports wanted) {
    bool fit = given.count == wanted.count;
    for (int i = 0; fit && i < given.count; i++) fit = fits(&given.items[i], &wanted.items[i]);
    return fit;
}

static void send(tr_evaluator *ev, ports given, ports wanted) {
    for (int i = 0; i < wanted.count; i++) {
        const tr_value *v = &given.items[i].given;
        const port *p = &wanted.items[i];
        for (int k = 0; k < p->count; k++) {
            tr_value sent = p->how == INDEXED ? tr_node_value(v->element.indices[k]) : *v;
            tr_set(&ev->b, p->vars[k], tr_converted(ev, p->type, tr_read(ev, sent)));
        }
    }
}

static void take_back(tr_evaluator *ev, ports given, ports wanted) {
    for (int i = 0; i < wanted.count; i++)
        if (wanted.items[i].how == COPIED)
            tr_store(ev, given.items[i].given,
                     tr_node_value(tr_get(&ev->b, wanted.items[i].vars[0])));
}

static tr_node **declare_variables(tr_evaluator *ev, const port *p) {
    tr_node **vars = TR_NEW(ev->cx, tr_node *, p->count);
    for (int k = 0; k < p->count; k++)
        vars[k] =
            tr_declare(&ev->b, p->how == INDEXED ? "index" : p->given.node->var.name, p->type);
    return vars;
}

/* An argument as the body sees it. It takes its ports from `*next` on. */
static tr_value received(tr_evaluator *ev, const port **next) {
    const port *p = (*next)++;
    tr_value v = p->given;
    for (int k = 0; k < p->count; k++) tr_set(&ev->b, p->own[k], tr_get(&ev->b, p->vars[k]));
    if (tr_is_compound(&v)) {
        tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
        for (int i = 0; i < v.tuple.count; i++) items[i] = received(ev, next);
        v.tuple.items = items;
    } else if (p->how == INDEXED) {
        v.element.indices = TR_NEW(ev->cx, tr_node *, p->count);
        for (int k = 0; k < p->count; k++) v.element.indices[k] = tr_get(&ev->b, p->own[k]);
    } else if (p->how != FIXED) {
        v.node = (p - p->back)->own[0];
    }
    return v;
}

static void receive(tr_evaluator *ev, const tr_ast *def, ports all) {
    for (int i = 0; i < all.count; i++) all.items[i].own = declare_variables(ev, &all.items[i]);
    const port *next = all.items;
    for (int i = 0; i < tr_parameter_count(def); i++) {
        tr_local *local = local_for(ev, tr_parameter(def, i));
        local->value = received(ev, &next);
        local->runtime_depth = ev->runtime_depth;
    }
}

/* ---- Calls ---- */

static tr_value variables_for_result(tr_evaluator *ev, const tr_value *type) {
    if (type->kind == VALUE_NONE) return *type;
    if (tr_is_data_type(ev, type)) return tr_store_typed(ev, "result", type, tr_int_value(0));
    if (type->kind != VALUE_TUPLE)
        TR_REFUSE(ev,
                  "a recursive function can return scalars, vectors, matrices and structs, not %s",
                  tr_describe(ev, type));
    tr_value *items = TR_NEW(ev->cx, tr_value, type->tuple.count);
    for (int i = 0; i < type->tuple.count; i++)
        items[i] = variables_for_result(ev, &type->tuple.items[i]);
    return tr_tuple_value(VALUE_TUPLE, items, type->tuple.count);
}

/* Ports and results are outside all real functions, where every call sees them and none saves them. */
static tr_builder outside(const tr_evaluator *ev) {
    const struct tr_real_call *call = ev->real_call;
    while (call && call->outer) call = call->outer;
    return call ? tr_before(ev->ir, call->block) : ev->b;
}

static void make_callable(tr_evaluator *ev, struct tr_real_call *call) {
    if (call->recurses) return;
    const tr_builder here = ev->b;
    ev->b = outside(ev);
    call->result = variables_for_result(ev, &ev->frame->result_type);
    call->recurses = true;
    ev->b = here;
}

static void recurse(tr_evaluator *ev, struct tr_real_call *call, ports given) {
    make_callable(ev, call);
    for (struct tr_real_call *open = ev->real_call; !tr_within(call->block, open->block);
         open = open->outer)
        open->is_in_cycle = true;
    send(ev, given, call->ports);
    tr_add(&ev->b, TR_RECURSE, TR_VOID, 0, NULL)->target = call->block;
    take_back(ev, given, call->ports);
    ev->frame->result = tr_read(ev, call->result);
}

/* As in Taichi, every `return` may be in a loop, so reaching the end is an error only if it happens. */
static void run_statements(tr_evaluator *ev, const tr_ast *def) {
    tr_frame *frame = ev->frame;
    bool owes_result = frame->result_type.kind != VALUE_NONE;
    frame->on_return = tr_open_label(ev);
    bool falls_off = tr_run_statement(ev, tr_child(def, 0)) == TR_GOES_ON;
    const tr_span *outer = tr_point_at(ev, def);
    if (owes_result != (frame->result.kind != VALUE_NONE))
        TR_REFUSE(ev,
                  owes_result
                      ? "%s() declares a result, but returns none"
                      : "%s() returns a value, so it must declare its type, as in '-> ti.f32'",
                  def->text);
    if (falls_off && owes_result)
        tr_fail_if(&ev->b, tr_converted(ev, TR_BOOL, tr_bool_value(true)), TR_VALUE_ERROR,
                   tr_format(ev->cx, "%s() reached its end without returning a value", def->text));
    ev->b.at = outer;
    tr_close_label(ev, frame->on_return, TR_GOES_ON);
}

/* The LOOP never goes round. It tells typing that the body may see what the body assigns. */
static void end_recursive_body(tr_evaluator *ev, const struct tr_real_call *call) {
    if (call->result.kind != VALUE_NONE) tr_store(ev, call->result, tr_read(ev, ev->frame->result));
    ev->frame->result = call->result;
    tr_node *loop = tr_add(&ev->b, TR_LOOP, TR_VOID, 0, NULL);
    tr_sink_into(ev->ir, loop);
    tr_builder end = tr_at_end(ev->ir, &loop->body);
    tr_exit(&end, call->block);
    call->block->uses++;
}

/* A call from elsewhere saves and restores all locals, so the body must not be tied to any. */
static bool can_serve_again(const tr_evaluator *ev, ports all) {
    for (const port *p = all.items; p < all.items + all.count; p++) {
        tr_value_kind kind = p->given.kind;
        bool is_tied = kind == VALUE_VARIABLE ? is_local_of_real_func(ev, p->given.node)
                                              : kind == VALUE_ELEMENT || kind == VALUE_RUNTIME;
        if (p->how == FIXED && is_tied) return false;
    }
    return true;
}

static void open_call(tr_evaluator *ev, const tr_ast *def, ports all) {
    const tr_builder here = ev->b;
    ev->b = outside(ev);
    for (int i = 0; i < all.count; i++) all.items[i].vars = declare_variables(ev, &all.items[i]);
    ev->b = here;
    send(ev, all, all);
    struct tr_real_call *call = TR_NEW(ev->cx, struct tr_real_call, 1);
    *call =
        (struct tr_real_call){ev->frame->function, tr_open_label(ev), all, .outer = ev->real_call};
    tr_block *inside = tr_enter(ev, ev->b.block);
    ev->real_call = call;
    receive(ev, def, all);
    run_statements(ev, def);
    for (const port *p = all.items; p < all.items + all.count; p++)
        if (p->how == COPIED) tr_set(&ev->b, p->vars[0], tr_get(&ev->b, p->own[0]));
    if (call->is_in_cycle) {
        make_callable(ev, call);
        if (can_serve_again(ev, all)) TR_PUSH(ev->cx, call->outer->ended, call);
        for (int i = 0; i < call->ended.count; i++)
            TR_PUSH(ev->cx, call->outer->ended, call->ended.items[i]);
    }
    if (call->recurses) end_recursive_body(ev, call);
    ev->real_call = call->outer;
    tr_leave(ev, inside);
    tr_close_label(ev, call->block, TR_GOES_ON);
    take_back(ev, all, all);
}

static bool try_call(tr_evaluator *ev, struct tr_real_call *call, ports given) {
    if (call->function != ev->frame->function || !all_fit(given, call->ports)) return false;
    recurse(ev, call, given);
    return true;
}

void tr_run_real_body(tr_evaluator *ev, const tr_ast *def) {
    ports given = ports_of(ev, def);
    bool may_recurse = false;
    for (struct tr_real_call *call = ev->real_call; call; call = call->outer) {
        if (try_call(ev, call, given)) return;
        for (int i = 0; i < call->ended.count; i++)
            if (try_call(ev, call->ended.items[i], given)) return;
        may_recurse |= call->function == ev->frame->function || call->ended.count;
    }
    /* Most functions never recurse, and are better off with their references compiled in. */
    for (port *p = given.items; !may_recurse && p < given.items + given.count; p++)
        if (p->how != VALUE) *p = (port){p->given};
    open_call(ev, def, given);
}
