/* Python objects that a kernel makes, such as `Ray(start, way)`.
 *
 * One is a struct of its attributes, whose type is its class. So assigning it copies it, where Python
 * would give the one object a second name. The two agree unless the object changes through one name
 * and is then read through the other, and that is an error here. */
#include "front/builtin.h"

struct tr_object {
    tr_value class;   /* First, as it is the struct's type. */
    tr_object *older; /* Leads to the original of all the copies of this object. */
    bool is_tuple, is_frozen;
    /* Times are the ids of nodes. */
    int first_variable, end_variable, read_at;
    bool is_stale; /* The object has changed through another copy. */
    int loans;     /* Parameters that stand for this copy. */
    /* Of an original. */
    int changed_at;
    bool is_captured;
    /* While __init__ runs. */
    tr_value *so_far;
    tr_node *label;
};

tr_object *tr_object_of(const tr_value *v) {
    bool is_one = v->kind == VALUE_STRUCT && v->tuple.type && v->tuple.type->kind == VALUE_OBJECT;
    return is_one ? (tr_object *)v->tuple.type : NULL;
}

bool tr_is_named_tuple(const tr_value *v) { return tr_object_of(v) && tr_object_of(v)->is_tuple; }

static tr_object *new_object(tr_evaluator *ev, const tr_value *class) {
    tr_object *object = TR_NEW(ev->cx, tr_object, 1);
    tr_value tuple, frozen;
    object->class = *class;
    object->is_tuple = tr_ask(ev, "is_named_tuple", class, 1, &tuple) && tr_truth(ev, tuple);
    object->is_frozen = tr_ask(ev, "is_frozen", class, 1, &frozen) && tr_truth(ev, frozen);
    return object;
}

const char *tr_describe_class(tr_evaluator *ev, const tr_value *class) {
    return tr_format(ev->cx, "an object of class %s", tr_attribute(ev, *class, "__name__").text);
}

/* ---- Taking one over from Python ---- */

tr_value tr_adopt_object(tr_evaluator *ev, tr_value v, bool is_captured) {
    v.handle = NULL;
    if (v.kind == VALUE_STRUCT) {
        tr_object *object = new_object(ev, v.tuple.type);
        object->is_captured = is_captured;
        v.tuple.type = &object->class;
    }
    tr_value *items = TR_NEW(ev->cx, tr_value, v.tuple.count);
    for (int i = 0; i < v.tuple.count; i++) items[i] = tr_hide(ev, v.tuple.items[i]);
    v.tuple.items = items;
    return v;
}

static bool has_name(const tr_evaluator *ev, const tr_value *v) {
    for (int i = 0; i < ev->frame->scope.count; i++) {
        const tr_value *named = &ev->frame->scope.items[i]->value;
        if (named->kind == VALUE_OBJECT && named->handle == v->handle) return true;
    }
    return false;
}

static tr_value with_its_parts(tr_evaluator *ev, tr_value v, const char *question,
                               bool is_captured) {
    tr_value parts;
    if (v.kind != VALUE_OBJECT || !tr_ask(ev, question, &v, 1, &parts)) return v;
    parts = tr_adopt_object(ev, parts, is_captured);
    tr_go_deeper(ev, &parts);
    for (int i = 0; i < parts.tuple.count; i++)
        ((tr_value *)parts.tuple.items)[i] =
            with_its_parts(ev, parts.tuple.items[i], "parts_of_member", is_captured);
    ev->syntax_depth--;
    return parts;
}

tr_value tr_as_object(tr_evaluator *ev, tr_value v, bool only_if_changed) {
    if (v.kind != VALUE_OBJECT || ev->frame->all_static) return v;
    return with_its_parts(ev, v, only_if_changed ? "parts_if_changed" : "parts_if_new",
                          has_name(ev, &v));
}

/* ---- Making one ---- */

static bool leaves(const tr_node *outer) {
    TR_EACH_INSIDE (n, &outer->body)
        if (n->kind == TR_EXIT && !tr_within(n->target, outer)) return true;
    TR_EACH_INSIDE (n, &outer->other)
        if (n->kind == TR_EXIT && !tr_within(n->target, outer)) return true;
    return outer->kind == TR_EXIT;
}

/* Whether every way through the block sets the variable, or fails. */
static bool always_sets(const tr_ir *ir, const tr_block *block, const tr_node *var) {
    TR_EACH (n, block) {
        if ((n->kind == TR_SET && n->target == var) ||
            (n->kind == TR_REPORT && ir->sites.items[n->index].status) ||
            (n->kind == TR_BLOCK && always_sets(ir, &n->body, var)) ||
            (n->kind == TR_IF && always_sets(ir, &n->body, var) && always_sets(ir, &n->other, var)))
            return true;
        if (leaves(n)) break;
    }
    return false;
}

static void need_all_set(tr_evaluator *ev, const tr_value *self, const tr_node *label) {
    for (int i = 0; i < self->tuple.count; i++) {
        const tr_value *first = &self->tuple.items[i];
        while (tr_is_compound(first) && first->tuple.count) first = first->tuple.items;
        if (first->kind == VALUE_VARIABLE && !always_sets(ev->ir, &label->body, first->node))
            TR_REFUSE(ev, "a run-time condition decides whether '%s' is set; assign it before that",
                      self->tuple.names[i]);
    }
}

/* Reads the attributes. After `self.count = 0`, the count is that literal, so that the variable which
 * takes it can widen as a local would. */
static tr_value with_literals(tr_evaluator *ev, tr_value self, int first_variable) {
    tr_value *items = TR_NEW(ev->cx, tr_value, self.tuple.count);
    for (int i = 0; i < self.tuple.count; i++) {
        items[i] = tr_read(ev, self.tuple.items[i]);
        const tr_node *n = items[i].kind == VALUE_RUNTIME ? items[i].node : NULL;
        while (n && n->kind == TR_GET && n->target->id >= first_variable && !n->target->type &&
               !n->target->var.typed_with) {
            const tr_node *set = tr_sole_assignment(ev, n->target);
            n = set ? set->in[0] : NULL;
        }
        if (n && n->kind == TR_LITERAL && !n->literal->is_hidden)
            items[i] = (tr_value){VALUE_NUMBER, .number = *n->literal};
    }
    self.tuple.items = items;
    return self;
}

bool tr_make_object(tr_evaluator *ev, const tr_value *class, const tr_arguments *given,
                    tr_value *out) {
    tr_value initializer;
    if (!tr_ask(ev, "initializer", class, 1, &initializer)) return false;
    int first_variable = ev->ir->node_count;
    tr_object *object = new_object(ev, class);
    tr_value self = {VALUE_STRUCT, .tuple = {.type = &object->class}};
    object->so_far = &self;
    object->label = tr_open_label(ev);
    tr_parse_or_point_here(ev, initializer.handle);
    tr_call_method(ev, tr_method_value(ev, initializer, self), given);
    need_all_set(ev, &self, object->label);
    tr_close_label(ev, object->label, TR_GOES_ON);
    object->so_far = NULL;
    *out = with_literals(ev, self, first_variable);
    return true;
}

bool tr_is_being_made(const tr_value *v) { return tr_object_of(v) && tr_object_of(v)->so_far; }

tr_value tr_up_to_date(tr_value v) { return tr_is_being_made(&v) ? *tr_object_of(&v)->so_far : v; }

void tr_set_while_making(tr_evaluator *ev, tr_value owner, const char *name, tr_value v) {
    const tr_object *object = tr_object_of(&owner);
    tr_value *self = object->so_far;
    int index = tr_member_index(self, name), count = self->tuple.count;
    if (index >= 0 && !tr_is_sure_to_run(ev, object->label)) {
        tr_store(ev, self->tuple.items[index], v);
        return;
    }
    if (index < 0) index = count++;
    tr_take_steps(ev, count);
    tr_value *items = TR_NEW(ev->cx, tr_value, count);
    const char **names = TR_NEW(ev->cx, const char *, count);
    for (int i = 0; i < self->tuple.count; i++) {
        items[i] = self->tuple.items[i];
        names[i] = self->tuple.names[i];
    }
    v = with_its_parts(ev, v, "parts_of_result", has_name(ev, &v));
    names[index] = name;
    items[index] = tr_variables_before(ev, object->label, name, v, TR_LOCAL);
    tr_store(ev, items[index], v);
    self->tuple.items = items;
    self->tuple.names = names;
    self->tuple.count = count;
}

void tr_need_unfrozen(tr_evaluator *ev, const tr_value *owner, const char *name) {
    const tr_object *object = tr_object_of(owner);
    if (object && object->is_frozen)
        TR_REFUSE(ev, "'%s' cannot be assigned, because %s never changes", name,
                  tr_describe(ev, owner));
}

/* ---- Copies ---- */

static tr_object *original_of(tr_object *object) {
    tr_object *first = object;
    while (first->older) first = first->older;
    if (first != object) object->older = first;
    return first;
}

const tr_value *tr_new_copy(tr_evaluator *ev, const tr_value *like, int first_variable,
                            tr_role role) {
    const tr_object *model = tr_object_of(like);
    if (model->so_far) TR_REFUSE(ev, "this object cannot be copied until its __init__ has ended");
    tr_object *copy = TR_NEW(ev->cx, tr_object, 1);
    *copy = (tr_object){model->class,     NULL,           model->is_tuple,
                        model->is_frozen, first_variable, ev->ir->node_count};
    if (role != TR_MEETING) TR_PUSH(ev->cx, ev->objects, copy);
    return &copy->class;
}

void tr_end_objects(tr_evaluator *ev) {
    while (ev->objects.count &&
           ev->objects.items[ev->objects.count - 1]->first_variable > ev->b.block->owner->id)
        ev->objects.count--;
}

void tr_lend_object(tr_evaluator *ev, const tr_value *place) {
    tr_object *object = tr_object_of(place);
    if (!object) return;
    object->loans++;
    TR_PUSH(ev->cx, ev->frame->borrowed, object);
}

void tr_return_objects(tr_evaluator *ev) {
    for (int i = 0; i < ev->frame->borrowed.count; i++) ev->frame->borrowed.items[i]->loans--;
}

static _Noreturn void refuse_two_names(tr_evaluator *ev, const tr_object *object) {
    TR_REFUSE(ev,
              "%s has two names, and is changed through one of them; a kernel keeps a copy "
              "for each name, so use one name, or make a new object",
              tr_describe_class(ev, &object->class));
}

/* Whether, since `time`, a loop has been open that began after the copy's variables. */
static bool is_in_later_loop(const tr_evaluator *ev, const tr_object *copy, int time) {
    for (const tr_node *n = ev->b.block->owner; n; n = tr_parent(n))
        if ((n->kind == TR_FOR || n->kind == TR_LOOP) && n->id >= copy->end_variable &&
            n->id < time)
            return true;
    return false;
}

static void note_change(tr_evaluator *ev, tr_object *object) {
    tr_object *original = original_of(object);
    if (object->is_stale) refuse_two_names(ev, object);
    if (original->is_captured)
        TR_REFUSE(ev, "this object belongs to Python, so a kernel cannot change it");
    original->changed_at = ev->ir->node_count;
    for (int i = 0; i < ev->objects.count; i++) {
        tr_object *other = ev->objects.items[i];
        if (other == object || original_of(other) != original) continue;
        if (is_in_later_loop(ev, other, other->read_at)) refuse_two_names(ev, object);
        other->is_stale = true;
    }
}

static bool holds(const tr_object *object, int variable) {
    return object->first_variable <= variable && variable < object->end_variable;
}

void tr_note_use(tr_evaluator *ev, const tr_node *var, bool is_write) {
    const tr_object *replaced = ev->replaced_object;
    tr_take_steps(ev, ev->objects.count / TR_ITEMS_PER_STEP);
    for (int i = 0; i < ev->objects.count; i++) {
        tr_object *object = ev->objects.items[i];
        if (!holds(object, var->id)) continue;
        if (!is_write && object->is_stale) refuse_two_names(ev, object);
        if (!is_write) object->read_at = ev->ir->node_count;
        bool is_replaced = replaced && holds(replaced, object->first_variable) &&
                           object->end_variable <= replaced->end_variable;
        if (is_write && !is_replaced) note_change(ev, object);
    }
}

static void note_copy(tr_evaluator *ev, tr_object *copy, tr_object *source) {
    tr_object *original = original_of(source), *former = original_of(copy);
    if (former != original) {
        former->older = original;
        original->changed_at = TR_MAX(original->changed_at, former->changed_at);
        original->is_captured |= former->is_captured;
    }
    /* The next iteration would make the earlier change while both copies last. */
    for (int i = 0; i < ev->objects.count; i++) {
        tr_object *other = ev->objects.items[i];
        if (other != copy && original_of(other) == original &&
            is_in_later_loop(ev, other, original->changed_at) &&
            is_in_later_loop(ev, copy, original->changed_at))
            refuse_two_names(ev, copy);
    }
}

void tr_note_same_object(tr_evaluator *ev, const tr_value *a, const tr_value *b) {
    if (tr_object_of(a)) note_copy(ev, tr_object_of(a), tr_object_of(b));
}

void tr_store_object(tr_evaluator *ev, tr_value place, tr_value v) {
    tr_object *copy = tr_object_of(&place);
    v = tr_as_object(ev, v, false);
    if (!tr_object_of(&v) || v.tuple.type->handle != copy->class.handle)
        TR_REFUSE(ev, "expected %s, but this is %s; a class cannot be chosen at run time",
                  tr_describe(ev, &place), tr_describe(ev, &v));
    if (copy->loans && original_of(copy) != original_of(tr_object_of(&v)))
        refuse_two_names(ev, copy);
    note_copy(ev, copy, tr_object_of(&v));
    const tr_object *outer = ev->replaced_object;
    if (!outer) ev->replaced_object = copy;
    for (int i = 0; i < place.tuple.count; i++)
        tr_store(ev, place.tuple.items[i], tr_member_like(ev, &place, i, v));
    ev->replaced_object = outer;
}
