/* How a schedule names loops and arrays. The second loop called `i` is `i#2`, and so is its number
 * in what is made from it, such as `i_outer#2`. A name that only one has needs no number. */
#include "schedule/rewrite.h"

#include "base/names.h"

static int next_number(tr_ctx *cx, tr_names *counts, const char *name) {
    intptr_t count = (intptr_t)tr_find_name(counts, name) + 1;
    tr_set_name(cx, counts, name, (void *)count);
    return (int)count;
}

void tr_number_names(tr_ir *ir) {
    tr_names loops = {0}, arrays = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && n->loop.id)
            n->loop.number = next_number(ir->cx, &loops, n->loop.name);
    for (int i = 0; i < ir->buffers.count; i++)
        if (!ir->buffers.items[i]->per_iteration)
            ir->buffers.items[i]->number = next_number(ir->cx, &arrays, ir->buffers.items[i]->name);
}

typedef struct {
    const char *name;
    int number;
    const void *thing;
} entry;

typedef TR_LIST(entry) entries;

static entries all_loops(const tr_ir *ir) {
    entries all = {0};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && n->loop.number)
            TR_PUSH(ir->cx, all, (entry){n->loop.name, n->loop.number, n});
    return all;
}

/* An array that took the place of another has its number, so that no name changes its meaning. */
static entries all_arrays(const tr_ir *ir) {
    entries all = {0};
    bool *used = TR_NEW(ir->cx, bool, ir->buffers.count);
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_access(n)) used[n->access.buffer->index] = true;
    for (int i = 0; i < ir->buffers.count; i++) {
        const tr_buffer *b = ir->buffers.items[i];
        if (used[i] && b->number) TR_PUSH(ir->cx, all, (entry){b->name, b->number, b});
    }
    return all;
}

static const char *label(tr_ctx *cx, entries all, entry e) {
    for (int i = 0; i < all.count; i++)
        if (all.items[i].number != e.number && strcmp(all.items[i].name, e.name) == 0)
            return tr_format(cx, "%s#%d", e.name, e.number);
    return e.name;
}

const char *tr_loop_label(const tr_ir *ir, const tr_node *loop) {
    if (!loop->loop.number) return loop->loop.name;
    return label(ir->cx, all_loops(ir), (entry){loop->loop.name, loop->loop.number});
}

const char *tr_array_label(const tr_ir *ir, const tr_buffer *array) {
    return label(ir->cx, all_arrays(ir), (entry){array->name, array->number});
}

void tr_name_loop(tr_ir *ir, tr_node *loop, const char *name, int number) {
    loop->loop.number = 0;
    entries all = all_loops(ir);
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].number != number || strcmp(all.items[i].name, name) != 0) continue;
        number++;
        i = -1;
    }
    loop->loop.name = name;
    loop->loop.number = number;
}

/* The bare `I` matches each axis of a grouped index. */
static bool matches(tr_ctx *cx, entry e, const char *wanted) {
    size_t length = strlen(wanted);
    if (strncmp(e.name, wanted, length) == 0)
        return !e.name[length] || (e.name[length] == '.' && e.name[length + 1] <= '9');
    return strcmp(tr_format(cx, "%s#%d", e.name, e.number), wanted) == 0;
}

static const char *listed(tr_ctx *cx, entries all, entries some) {
    enum { MAX_LISTED = 60 };
    tr_text text = {.cx = cx};
    for (int i = 0; i < TR_MIN(some.count, MAX_LISTED); i++)
        tr_write(&text, "%s%s", i ? ", " : "", label(cx, all, some.items[i]));
    if (some.count > MAX_LISTED) tr_write(&text, ", ...");
    return tr_text_string(&text);
}

static const void *look_up(const tr_rewriter *r, entries all, int index, const char *kind) {
    tr_ctx *cx = r->ir->cx;
    const char *wanted = r->step->names[index];
    entries found = {0};
    for (int i = 0; i < all.count; i++)
        if (matches(cx, all.items[i], wanted)) TR_PUSH(cx, found, all.items[i]);
    if (found.count == 1) return found.items[0].thing;
    if (found.count)
        tr_refuse_step(r, "'%.80s' is ambiguous; it could be %s", wanted, listed(cx, all, found));
    if (!all.count)
        tr_refuse_step(r, "%s() has no %s '%.80s', nor any other", r->ir->name, kind, wanted);
    tr_refuse_step(r, "%s() has no %s '%.80s'; at this step its %ss are %s", r->ir->name, kind,
                   wanted, kind, listed(cx, all, all));
}

tr_node *tr_named_loop(const tr_rewriter *r, int index) {
    tr_node *loop = (tr_node *)look_up(r, all_loops(r->ir), index, "loop");
    tr_adopt_nest(r->ir, loop);
    return loop;
}

const tr_buffer *tr_named_array(const tr_rewriter *r, int index) {
    return look_up(r, all_arrays(r->ir), index, "array");
}
