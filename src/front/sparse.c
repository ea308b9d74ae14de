/* Sparse trees: capturing their levels, and the functions that work on them. Activity and lengths
 * are buffers whose memory is not used, so `ti.is_active` is a load and `ti.append` an update, and both get
 * range checks and race analysis as any array does. See ir/tree.h. */
#include "front/builtin.h"

#include "ir/tree.h"

static int64_t integer_at(const tr_value *tuple, int i) {
    return (int64_t)tuple->tuple.items[i].number.integer;
}

static const tr_value *ask_about(tr_evaluator *ev, const char *question, tr_value subject) {
    tr_value answer;
    tr_ask(ev, question, &subject, 1, &answer);
    return answer.tuple.items;
}

/* ---- Capturing. python/treadle/_sparse/host.py gives the answers. ---- */

static const tr_buffer *capture_for_tree(tr_evaluator *ev, const tr_value *array,
                                         const char *name) {
    if (array->kind == VALUE_NONE) return NULL;
    int index = tr_capture_as(ev, array, name)->index;
    tr_buffer *buffer = ev->ir->buffers.items[index];
    buffer->read = buffer->written = true;
    return buffer;
}

static tr_snode *level_for(tr_evaluator *ev, tr_value level) {
    if (level.kind == VALUE_NONE) return NULL;
    for (int i = 0; i < ev->levels.count; i++)
        if (ev->levels.items[i]->handle == level.handle) return ev->levels.items[i];
    if (ev->ir->options.arch == TR_WEBGPU)
        TR_REFUSE(ev, "pointer, bitmasked and dynamic levels are not supported on WebGPU");
    tr_snode *s = TR_NEW(ev->cx, tr_snode, 1);
    s->handle = level.handle;
    TR_PUSH(ev->cx, ev->levels, s);
    enum { NUMBERS, SIZES, SHAPE, PARENT, STRUCTURE, LEDGER };
    const tr_value *parts = ask_about(ev, "describe_level", level);
    s->kind = (tr_snode_kind)integer_at(&parts[NUMBERS], 0);
    s->axes = (unsigned)integer_at(&parts[NUMBERS], 1);
    s->list_axis = (int)integer_at(&parts[NUMBERS], 2);
    s->capacity = integer_at(&parts[NUMBERS], 3);
    for (int axis = 0; axis < TR_MAX_RANK; axis++) {
        s->sizes[axis] = integer_at(&parts[SIZES], axis);
        s->shape[axis] = integer_at(&parts[SHAPE], axis);
    }
    s->parent = level_for(ev, parts[PARENT]);
    static const char *const names[] = {[TR_BITMASKED_SNODE] = "masks",
                                        [TR_POINTER_SNODE] = "table",
                                        [TR_CHUNK_SNODE] = "chunks",
                                        [TR_DYNAMIC_SNODE] = "lengths"};
    s->structure = capture_for_tree(ev, &parts[STRUCTURE], names[s->kind]);
    s->ledger = capture_for_tree(ev, &parts[LEDGER], "ledger");
    return s;
}

void tr_place_in_tree(tr_evaluator *ev, const tr_value *field, tr_buffer *buffer) {
    enum { NUMBERS, STRIDES, LEVEL, HOLDER };
    const tr_value *parts = ask_about(ev, "describe_placement", *field);
    tr_placement *p = TR_NEW(ev->cx, tr_placement, 1);
    buffer->placement = p;
    p->meaning = (tr_meaning)integer_at(&parts[NUMBERS], 0);
    p->block_stride = integer_at(&parts[NUMBERS], 1);
    p->components[0] = TR_MAX(field->shape.rows, 1);
    p->components[1] = TR_MAX(field->shape.columns, 1);
    p->level = level_for(ev, parts[LEVEL]);
    p->holder = level_for(ev, parts[HOLDER]);
    int k = 0;
    for (int axis = 0; parts[STRIDES].tuple.count && axis < TR_MAX_RANK; axis++)
        if (tr_has_axis(p->level, axis)) p->strides[axis] = integer_at(&parts[STRIDES], k++);
    for (int i = 0; k < parts[STRIDES].tuple.count; i++)
        p->component_strides[i] = integer_at(&parts[STRIDES], k++);
}

static tr_value as_object(const tr_snode *level) {
    return (tr_value){VALUE_OBJECT, .handle = level->handle};
}

enum { CHILDREN, FIELDS };

static void capture_contents(tr_evaluator *ev, tr_snode *level) {
    if (level->has_contents) return;
    level->has_contents = true;
    const tr_value *parts = ask_about(ev, "describe_contents", as_object(level));
    for (int i = 0; i < parts[FIELDS].tuple.count; i++) {
        const tr_buffer *field = capture_for_tree(ev, &parts[FIELDS].tuple.items[i], "field");
        TR_PUSH(ev->cx, level->fields, field);
    }
    for (int i = 0; i < parts[CHILDREN].tuple.count; i++) {
        tr_snode *child = level_for(ev, parts[CHILDREN].tuple.items[i]);
        TR_PUSH(ev->cx, level->children, child);
        capture_contents(ev, child);
    }
}

/* The level that an SNode stands for or that a field is placed in, if that is in a sparse tree. */
static tr_snode *level_of(tr_evaluator *ev, tr_value v) {
    while (v.kind == VALUE_STRUCT_FIELD) v = v.tuple.items[0];
    if (v.kind == VALUE_FIELD ? !v.array.is_sparse : v.kind != VALUE_NDRANGE || !v.handle)
        return NULL;
    if (!ev->binding) TR_REFUSE(ev, "a sparse tree cannot be used in an annotation");
    tr_value level;
    return tr_ask(ev, "level_of", &v, 1, &level) ? level_for(ev, level) : NULL;
}

static tr_value array_for(tr_evaluator *ev, const tr_snode *level, tr_meaning meaning) {
    tr_value array;
    tr_ask(ev, "stand_in_for", (tr_value[]){as_object(level), tr_int_value(meaning)}, 2, &array);
    tr_capture_as(ev, &array, meaning == TR_LENGTHS ? "lists" : "level");
    return array;
}

static bool is_taped(tr_evaluator *ev) {
    tr_value answer;
    return tr_ask(ev, "is_taping", NULL, 0, &answer) && tr_truth(ev, answer);
}

static void refuse_if_taped(tr_evaluator *ev, const tr_arguments *args) {
    if (is_taped(ev))
        TR_REFUSE(ev, "a ti.ad.Tape cannot undo %s; call this kernel before the Tape begins",
                  args->callee);
}

/* ---- Loops ---- */

static void enter_if(tr_evaluator *ev, tr_value element) {
    tr_node *test = tr_scalar_node(ev, tr_read(ev, element));
    tr_enter(ev, &TR_ADD_NODE(&ev->b, TR_IF, TR_VOID, test)->body);
}

/* More cells may be active by the time that the adjoint runs, or as it runs. So a loop that will be
 * differentiated marks its cells in a field, whose values a tape brings back as it does any other's. */
static bool enter_if_marked(tr_evaluator *ev, tr_snode *level, tr_value key) {
    tr_value marks, which[] = {as_object(level), tr_int_value(level->loops++)};
    if (!tr_ask(ev, "marks_for", which, 2, &marks)) return false;
    tr_capture_as(ev, &marks, "visited");
    tr_store(ev, tr_element_of(ev, &marks, key), tr_bool_value(true));
    enter_if(ev, tr_element_of(ev, &marks, key));
    return true;
}

int tr_skip_inactive(tr_evaluator *ev, tr_value iterable) {
    tr_snode *level = level_of(ev, iterable);
    if (!level) return 0;
    int rank = tr_rank_of_level(level);
    tr_value *indices = TR_NEW(ev->cx, tr_value, rank);
    tr_node *loop = ev->b.block->owner;
    for (int k = rank - 1;; k--, loop = tr_parent(loop)) {
        int64_t offset = tr_is_array(&iterable) ? tr_offset_of_axis(&iterable, k) : 0;
        indices[k] = tr_apply2(ev, TR_SUB, tr_node_value(loop), tr_int_value(offset));
        if (!k) break;
    }
    if (tr_loop_around(loop) || ev->real_call)
        TR_REFUSE(ev, "a loop over a sparse field or level cannot be inside another loop or a real "
                      "function; use range, with ti.is_active or ti.length");
    tr_value visits = array_for(ev, level, TR_VISITS),
             key = tr_tuple_value(VALUE_TUPLE, indices, rank);
    enter_if(ev, tr_element_of(ev, &visits, key));
    return 1 + enter_if_marked(ev, level, key);
}

/* ---- Activity ---- */

static tr_snode *needed_level(tr_evaluator *ev, const tr_arguments *args, unsigned kinds,
                              const char *wanted) {
    tr_snode *level = level_of(ev, args->values.items[0]);
    if (!level || !(kinds >> level->kind & 1))
        TR_REFUSE(ev, "%s needs %s as its first argument", args->callee, wanted);
    return level;
}

enum { SWITCHED = 1 << TR_POINTER_SNODE | 1 << TR_BITMASKED_SNODE, LISTS = 1 << TR_DYNAMIC_SNODE };

static tr_value_list indices_in(tr_evaluator *ev, tr_value key) {
    tr_value_list indices = {0};
    if (key.kind != VALUE_NONE) tr_flatten(ev, key, &indices);
    return indices;
}

static tr_value cell_at(tr_evaluator *ev, tr_snode *level, tr_meaning meaning,
                        tr_value_list indices) {
    tr_value array = array_for(ev, level, meaning);
    return tr_element_of(ev, &array, tr_tuple_value(VALUE_TUPLE, indices.items, indices.count));
}

static int position_of_list_axis(const tr_snode *list) {
    return __builtin_popcount(list->axes & ((1U << list->list_axis) - 1));
}

/* As in Taichi, an index on the list's own axis is allowed, and ignored. */
static tr_value_list indices_of_list(tr_evaluator *ev, const tr_snode *list, tr_value key) {
    tr_value_list indices = indices_in(ev, key);
    if (indices.count != tr_rank_of_level(list)) return indices;
    indices.count--;
    for (int k = position_of_list_axis(list); k < indices.count; k++)
        indices.items[k] = indices.items[k + 1];
    return indices;
}

static const char *const node_and_indices[] = {"node", "indices", NULL};

static void name_arguments(tr_evaluator *ev, tr_arguments *args, const char *const *names,
                           int count) {
    args->values.items = (tr_value *)tr_named(ev, args, count, names);
    args->values.count = count;
}

tr_value tr_call_is_active(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    name_arguments(ev, args, node_and_indices, 2);
    tr_snode *level = needed_level(ev, args, SWITCHED, "a pointer or bitmasked level");
    return tr_read(ev, cell_at(ev, level, TR_ACTIVITY, indices_in(ev, args->values.items[1])));
}

tr_value tr_call_activate(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    name_arguments(ev, args, node_and_indices, 2);
    tr_snode *level = needed_level(ev, args, ~0U, "a level of a sparse tree");
    tr_store(ev, cell_at(ev, level, TR_ACTIVITY, indices_in(ev, args->values.items[1])),
             tr_bool_value(true));
    return (tr_value){VALUE_NONE};
}

tr_value tr_call_deactivate(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    name_arguments(ev, args, node_and_indices, 2);
    tr_snode *level =
        needed_level(ev, args, SWITCHED | LISTS, "a pointer, bitmasked or dynamic level");
    tr_value key = args->values.items[1];
    bool is_list = level->kind == TR_DYNAMIC_SNODE;
    refuse_if_taped(ev, args);
    capture_contents(ev, is_list ? level->parent : level);
    tr_store(ev,
             is_list ? cell_at(ev, level, TR_LENGTHS, indices_of_list(ev, level, key))
                     : cell_at(ev, level, TR_ACTIVITY, indices_in(ev, key)),
             tr_bool_value(false));
    return (tr_value){VALUE_NONE};
}

/* ---- Lists ---- */

tr_value tr_call_length(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    name_arguments(ev, args, node_and_indices, 2);
    tr_snode *list = needed_level(ev, args, LISTS, "a dynamic level");
    return tr_read(ev,
                   cell_at(ev, list, TR_LENGTHS, indices_of_list(ev, list, args->values.items[1])));
}

/* `indices` are the level's own, without the field's offset. */
static tr_value element_of_list(tr_evaluator *ev, const tr_snode *list, const tr_value *field,
                                tr_value_list indices, tr_value position) {
    int rank = tr_rank_of_level(list);
    tr_value *all = TR_NEW(ev->cx, tr_value, rank);
    for (int k = 0, own = position_of_list_axis(list); k < rank; k++)
        all[k] = tr_apply2(ev, TR_ADD, k == own ? position : indices.items[k - (k > own)],
                           tr_int_value(tr_offset_of_axis(field, k)));
    tr_buffer_of(ev, field);
    return tr_element_of(ev, field, tr_tuple_value(VALUE_TUPLE, all, rank));
}

static void add_places(tr_evaluator *ev, tr_value place, tr_value_list *out) {
    for (int i = 0; tr_is_compound(&place) && i < place.tuple.count; i++)
        TR_PUSH(ev->cx, *out, place.tuple.items[i]);
    if (!tr_is_compound(&place)) TR_PUSH(ev->cx, *out, place);
}

/* The value's scalars go to the level's fields, in the order in which those were placed. */
static void store_in_all_fields(tr_evaluator *ev, const tr_snode *list, tr_value_list indices,
                                tr_value position, tr_value value) {
    tr_value fields;
    tr_value_list places = {0}, scalars = {0};
    tr_ask(ev, "appended_fields", (tr_value[]){as_object(list)}, 1, &fields);
    for (int i = 0; i < fields.tuple.count; i++)
        add_places(ev, element_of_list(ev, list, &fields.tuple.items[i], indices, position),
                   &places);
    tr_flatten(ev, value, &scalars);
    if (scalars.count != places.count)
        TR_REFUSE(ev, "an element of this list has %d numbers, but the value has %d", places.count,
                  scalars.count);
    for (int i = 0; i < places.count; i++) tr_store(ev, places.items[i], scalars.items[i]);
}

tr_value tr_call_append(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    name_arguments(ev, args, (const char *const[]){"node", "indices", "val", NULL}, 3);
    tr_snode *list = needed_level(ev, args, LISTS, "a dynamic level");
    refuse_if_taped(ev, args);
    const tr_value *node = args->values.items, value = args->values.items[2];
    tr_value_list indices = indices_of_list(ev, list, args->values.items[1]);
    tr_value position =
        tr_update(ev, TR_ADD, cell_at(ev, list, TR_LENGTHS, indices), tr_int_value(1));
    if (tr_is_array(node))
        tr_store(ev, element_of_list(ev, list, node, indices, position), value);
    else
        store_in_all_fields(ev, list, indices, position, value);
    return position;
}

static const char *const list_methods[] = {"append", "length", "deactivate"};

bool tr_is_list_method(const char *name) {
    int i = 0;
    while (i < TR_COUNT(list_methods) && strcmp(list_methods[i], name) != 0) i++;
    return i < TR_COUNT(list_methods);
}

bool tr_list_at(tr_evaluator *ev, const tr_value *field, const tr_value *indices, int count,
                tr_value *out) {
    const tr_snode *list = count == tr_rank_of(field) - 1 ? level_of(ev, *field) : NULL;
    if (!list || list->kind != TR_DYNAMIC_SNODE) return false;
    tr_value *own = TR_NEW(ev->cx, tr_value, count),
             *methods = TR_NEW(ev->cx, tr_value, TR_COUNT(list_methods));
    for (int k = 0; k < count; k++)
        own[k] = tr_apply2(
            ev, TR_SUB, indices[k],
            tr_int_value(tr_offset_of_axis(field, k + (k >= position_of_list_axis(list)))));
    tr_value key = tr_tuple_value(VALUE_TUPLE, own, count);
    for (int i = 0; i < TR_COUNT(list_methods); i++) {
        tr_value function = {VALUE_BUILTIN, .text = tr_format(ev->cx, "ti.%s", list_methods[i])};
        methods[i] = tr_method_value(ev, tr_method_value(ev, function, *field), key);
    }
    *out =
        (tr_value){VALUE_STRUCT, .tuple = {methods, TR_COUNT(list_methods), .names = list_methods}};
    return true;
}

/* ---- Indices ---- */

static tr_value shape_of(tr_evaluator *ev, const tr_arguments *args, tr_value v) {
    if (!v.handle || (!tr_is_array(&v) && v.kind != VALUE_NDRANGE))
        TR_REFUSE(ev, "%s needs fields or levels of a tree, not %s", args->callee,
                  tr_describe(ev, &v));
    return tr_items(ev, tr_attribute(ev, v, "shape"));
}

tr_value tr_call_rescale_index(tr_evaluator *ev, tr_op op, tr_arguments *args) {
    const tr_value *values = tr_named(ev, args, 3, (const char *const[]){"a", "b", "I", NULL});
    tr_value from = shape_of(ev, args, values[0]), to = shape_of(ev, args, values[1]);
    tr_value_list indices = indices_in(ev, values[2]);
    for (int k = 0; k < TR_MIN(indices.count, TR_MIN(from.tuple.count, to.tuple.count)); k++) {
        int64_t old = TR_MAX(integer_at(&from, k), 1), new = TR_MAX(integer_at(&to, k), 1);
        indices.items[k] = tr_apply2(ev, old > new ? TR_FLOORDIV : TR_MUL, indices.items[k],
                                     tr_int_value(old > new ? old / new : new / old));
    }
    return tr_to_matrix(ev, tr_tuple_value(VALUE_TUPLE, indices.items, indices.count));
}
