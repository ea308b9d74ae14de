/* Runs the rules, tries their steps, and lists what they would do with other decisions. */
#include "autoschedule/planner.h"

#include "base/names.h"

enum {
    /* Each attempt copies the kernel, so their cost would grow as the square of its size. */
    LARGEST_KERNEL = 20000,
    MOST_NODES_TRIED = 50000,
    MAX_LISTED = 48,
    MAX_LOOKED_AT = 4 * MAX_LISTED,
};

int tr_knob(tr_planner *p, int count) {
    TR_PUSH(p->ir->cx, p->positions, count);
    return p->positions.count - 1 == p->turned_knob ? p->position : 0;
}

/* ---- Steps ---- */

void tr_propose(tr_planner *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vwrite(&p->proposed, format, args);
    va_end(args);
}

const char *tr_loop_word(const tr_planner *p, const tr_node *loop, const char *ending) {
    const char *name = loop->loop.name, *number = "";
    /* A namesake may have been split already, and then only its pieces remain. */
    TR_EACH_INSIDE (n, &p->ir->body)
        if (n->kind == TR_FOR && n->loop.number && n->loop.number != loop->loop.number &&
            strncmp(n->loop.name, name, strlen(name)) == 0)
            number = tr_format(p->ir->cx, "#%d", loop->loop.number);
    return tr_schedule_word(p->ir->cx, tr_format(p->ir->cx, "%s%s%s", name, ending, number));
}

const char *tr_array_word(const tr_planner *p, const tr_buffer *array) {
    return tr_schedule_word(p->ir->cx, tr_array_label(p->ir, array));
}

/* The pieces of one loop share their directions, and so do their copies. */
static tr_ir *copy_of(const tr_ir *ir) {
    tr_ir *copy = tr_clone_ir(ir->cx, ir);
    TR_EACH_INSIDE (n, &ir->body) {
        const tr_directions *old = n->kind == TR_FOR ? n->loop.directions : NULL;
        if (!old || ((tr_node *)n->note)->loop.directions != old) continue;
        tr_directions *own = tr_copy(ir->cx, old, sizeof *old);
        TR_EACH_INSIDE (other, &copy->body)
            if (other->kind == TR_FOR && other->loop.directions == old)
                other->loop.directions = own;
    }
    return copy;
}

typedef struct {
    tr_ir *ir;
    const char *text;
    bool (*is_good)(const tr_ir *ir);
    const tr_schedule *steps; /* Stays NULL unless all is well. */
} trial;

static void run_trial(void *state) {
    trial *t = state;
    const tr_schedule *steps = tr_read_schedules(t->ir->cx, "<automatic schedule>", t->text);
    tr_take_schedule_steps(t->ir, steps);
    if (t->is_good && !t->is_good(t->ir)) return;
    tr_follow_directions(t->ir);
    t->steps = steps;
}

bool tr_try_proposal(tr_planner *p, bool (*is_good)(const tr_ir *ir)) {
    tr_ctx *cx = p->ir->cx;
    const char *text = tr_text_string(&p->proposed);
    p->proposed = (tr_text){.cx = cx};
    if (p->nodes_tried > MOST_NODES_TRIED) return false;
    p->nodes_tried += tr_nodes_in(cx, tr_whole(&p->ir->body)).count;
    trial t = {copy_of(p->ir), tr_format(cx, TR_SCHEDULE_HEADING "\n%s", text), is_good};
    tr_error error;
    if (!tr_attempt(cx, &error, run_trial, &t) && error.status != TR_SCHEDULE_ERROR) {
        *cx->error = error;
        tr_bail(cx);
    }
    if (!t.steps) return false;
    tr_take_schedule_steps(p->ir, t.steps);
    tr_write(&p->taken, "%s", text);
    return true;
}

/* ---- The pass ---- */

static tr_planner new_planner(tr_ir *ir, const tr_machine *machine) {
    tr_planner p = {ir,
                    machine,
                    TR_NEW(ir->cx, bool, ir->loops.count + 1),
                    {.cx = ir->cx},
                    {.cx = ir->cx},
                    .turned_knob = -1};
    TR_EACH_INSIDE (n, &ir->body)
        if (n->kind == TR_FOR && n->loop.directions) p.is_users[n->loop.id] = true;
    return p;
}

static void run_rules(tr_planner *p) {
    if (p->ir->may_wrap || p->ir->has_simt ||
        tr_nodes_in(p->ir->cx, tr_whole(&p->ir->body)).count > LARGEST_KERNEL)
        return;
    tr_inline_cheap_producers(p);
    tr_tile_products(p);
    tr_merge_neighbours(p, false);
    tr_tile_pipelines(p);
    tr_merge_neighbours(p, true);
    tr_tile_transposes(p);
    tr_jam_stencil_rows(p);
    tr_jam_row_sums(p);
    if (p->is_listing) tr_vary_plain_nests(p);
}

void tr_schedule_kernel(tr_ir *ir, const tr_machine *machine) {
    bool has_steps = tr_take_users_steps(ir);
    ir->awaits_schedule = false;
    tr_planner p = new_planner(ir, machine);
    run_rules(&p);
    ir->automatic_steps = p.taken.bytes;
    if (has_steps || p.taken.bytes) tr_follow_directions(ir);
}

/* ---- Other schedules ---- */

static const char *users_text(const tr_ir *ir) {
    tr_text text = {.cx = ir->cx};
    for (int i = 0; i < ir->schedule->steps.count; i++) {
        const tr_span *at = &ir->schedule->steps.items[i].at;
        tr_write(&text, "%.*s\n", at->length, at->source->text + at->offset);
    }
    return tr_text_string(&text);
}

static tr_planner plan_with(const tr_ir *ir, const tr_machine *machine, int knob, int position) {
    tr_planner p = new_planner(copy_of(ir), machine);
    p.turned_knob = knob;
    p.position = position;
    p.is_listing = true;
    run_rules(&p);
    /* Or else the rules would do by default what this schedule has left undone. */
    tr_nodes nests = tr_open_nests(&p);
    for (int i = 0; knob >= 0 && i < nests.count; i++)
        if (!nests.items[i]->loop.directions)
            tr_write(&p.taken, "keep %s\n", tr_loop_word(&p, nests.items[i], ""));
    return p;
}

static bool is_new(tr_ctx *cx, tr_names *listed, const char *steps) {
    const char *keeps = strncmp(steps, "keep ", 5) == 0 ? steps : strstr(steps, "\nkeep ");
    if (keeps) steps = tr_copy_text(cx, steps, (size_t)(keeps - steps) + (keeps != steps));
    if (tr_find_name(listed, steps)) return false;
    tr_set_name(cx, listed, steps, listed);
    return true;
}

const char *tr_list_schedules(const tr_ir *ir, const tr_machine *machine) {
    tr_ctx *cx = ir->cx;
    tr_ir *start = copy_of(ir);
    const char *users = tr_take_users_steps(start) ? users_text(start) : "";
    tr_follow_directions(copy_of(start));
    const tr_planner usual = plan_with(start, machine, -1, 0);
    tr_text out = {.cx = cx};
    tr_names seen = {0};
    is_new(cx, &seen, tr_text_string(&usual.taken));
    tr_write(&out, TR_SCHEDULE_HEADING "\n%s%s", users, tr_text_string(&usual.taken));
    /* Every knob's second position comes before any third, in case there is no room for all. */
    int listed = 1, looked_at = 0;
    for (int position = 1; position < MAX_LISTED; position++) {
        for (int knob = 0; knob < usual.positions.count && listed < MAX_LISTED; knob++) {
            if (position >= usual.positions.items[knob] || ++looked_at > MAX_LOOKED_AT) continue;
            const tr_planner other = plan_with(start, machine, knob, position);
            if (!is_new(cx, &seen, tr_text_string(&other.taken))) continue;
            tr_write(&out, "\n" TR_SCHEDULE_HEADING "\n%s%s", users, tr_text_string(&other.taken));
            listed++;
        }
    }
    return out.bytes;
}
