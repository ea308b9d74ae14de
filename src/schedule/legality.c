/* Decides whether a step could change a result, and says why if so. */
#include "schedule/rewrite.h"

#include "analysis/dependence.h"
#include "analysis/variation.h"

enum { MAX_QUOTED = 60 };

void tr_refuse_step(const tr_rewriter *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vreport(r->ir->cx->error, TR_SCHEDULE_ERROR, &r->step->at, format, args);
    va_end(args);
    tr_bail(r->ir->cx);
}

static const char *describe(tr_ctx *cx, const tr_node *n) {
    if (n->kind == TR_REPORT) return "the print";
    const char *act = n->kind == TR_ATOMIC                    ? "update"
                      : tr_has(n, TR_WRITES) || tr_assigns(n) ? "write"
                                                              : "read";
    if (!tr_is_access(n)) return tr_format(cx, "the %s of '%s'", act, n->target->var.name);
    const char *text = n->at ? n->at->source->text + n->at->offset : "";
    int length = n->at ? TR_MIN(n->at->length, (int)strcspn(text, "\n")) : 0;
    bool is_subscript = length && length < MAX_QUOTED && text[length - 1] == ']' &&
                        !memchr(text, '=', (size_t)length);
    return is_subscript ? tr_format(cx, "the %s of %.*s", act, length, text)
                        : tr_format(cx, "the %s of '%s'", act, n->access.buffer->name);
}

void tr_refuse_conflict(const tr_rewriter *r, tr_conflict conflict, const char *relation,
                        const tr_node *loop) {
    tr_ctx *cx = r->ir->cx;
    const char *first = describe(cx, conflict.first), *second = describe(cx, conflict.second);
    tr_report(cx->error, TR_SCHEDULE_ERROR, &r->step->at,
              "this could change the result: %s and %s %s '%s'", first, second, relation,
              tr_loop_label(r->ir, loop));
    if (conflict.first->at) tr_add_note(cx->error, conflict.first->at, "%s is here", first);
    if (conflict.second->at) tr_add_note(cx->error, conflict.second->at, "%s is here", second);
    tr_bail(cx);
}

/* ---- Variables and output ---- */

/* Two prints, or two uses of a variable from outside `scope` of which one assigns it. */
static tr_conflict ordered_pair(const tr_ir *ir, tr_stretch first, tr_stretch second,
                                const tr_node *scope) {
    tr_nodes ones = tr_nodes_in(ir->cx, first), others = tr_nodes_in(ir->cx, second);
    tr_node **seen = TR_NEW(ir->cx, tr_node *, ir->node_count), *print = NULL;
    for (int i = 0; i < ones.count; i++) {
        tr_node *n = ones.items[i];
        if (tr_prints(ir, n)) print = n;
        if (tr_uses_variable(n) && !tr_within(n->target, scope) &&
            (tr_assigns(n) || !seen[n->target->id]))
            seen[n->target->id] = n;
    }
    for (int i = 0; i < others.count; i++) {
        tr_node *n = others.items[i], *earlier = tr_uses_variable(n) ? seen[n->target->id] : NULL;
        if (print && tr_prints(ir, n)) return (tr_conflict){print, n};
        if (earlier && (tr_assigns(earlier) || tr_assigns(n))) return (tr_conflict){earlier, n};
    }
    return (tr_conflict){0};
}

/* ---- Iterations that pass each other ---- */

static tr_conflict conflict_in_passing(const tr_ir *ir, tr_passing how) {
    tr_stretch body = tr_whole(&how.loop->body);
    tr_conflict conflict = ordered_pair(ir, body, body, how.loop);
    bool only_reduces =
        conflict.first && how.may_regroup && !tr_analyse_lockstep(ir, how.loop).obstacle;
    TR_EACH_INSIDE (n, &how.loop->body)
        if (only_reduces && tr_prints(ir, n)) return (tr_conflict){n, n};
    return conflict.first && !only_reduces ? conflict : tr_find_conflict(ir, body, body, how);
}

bool tr_has_free_iterations(const tr_ir *ir, tr_node *loop) {
    return !tr_escapes(loop) && !conflict_in_passing(ir, (tr_passing){loop}).first;
}

bool tr_is_trusted(const tr_node *loop) {
    return loop && loop->loop.independent && !loop->loop.may_meet &&
           !tr_contains(&loop->body, TR_LOOP);
}

static void require_no_exit(const tr_rewriter *r, const tr_node *loop) {
    if (tr_escapes(loop))
        tr_refuse_step(r, "this could change the result: a break or a return can end '%s' early",
                       tr_loop_label(r->ir, loop));
}

void tr_require_passing(const tr_rewriter *r, tr_passing how) {
    require_no_exit(r, how.loop);
    if (tr_is_trusted(how.loop) || tr_is_trusted(how.backwards)) return;
    tr_conflict conflict = conflict_in_passing(r->ir, how);
    if (conflict.first)
        tr_refuse_conflict(r, conflict, "must keep their order from one iteration to another of",
                           how.loop);
}

void tr_require_apart(const tr_rewriter *r, tr_node *loop, tr_node *cut, bool both_ways) {
    require_no_exit(r, loop);

    tr_stretch head = {cut->block->first, cut}, tail = {cut};
    tr_conflict conflict = ordered_pair(r->ir, head, tail, loop);
    if (!conflict.first) conflict = tr_find_conflict(r->ir, tail, head, (tr_passing){loop});
    if (!conflict.first && both_ways)
        conflict = tr_find_conflict(r->ir, head, tail, (tr_passing){loop});
    if (conflict.first)
        tr_refuse_conflict(r, conflict, "must keep their order from one iteration to another of",
                           loop);
}

void tr_require_delay(const tr_rewriter *r, tr_node *producer, tr_node *end,
                      const tr_buffer *except, const tr_node *loop) {
    require_no_exit(r, producer);
    tr_stretch passed = {producer->next, end};
    /* A scratch array is of no use after the exit, but an argument is. */
    for (const tr_node *n = producer->next; !except && n != end; n = n->next)
        if (tr_escapes(n))
            tr_refuse_step(r, "this could change the result: the kernel can return before '%s'",
                           tr_loop_label(r->ir, loop));
    tr_conflict conflict = ordered_pair(r->ir, tr_just(producer), passed, producer);
    if (!conflict.first)
        conflict =
            tr_find_conflict(r->ir, tr_just(producer), passed, (tr_passing){.except = except});
    if (conflict.first)
        tr_refuse_conflict(r, conflict, "would change places, if the first moved to", loop);
}

/* ---- Taking a nest over ---- */

/* Splitting and fusing hide an element's one owner from the later passes, but do not change it. */
static void mark_owned_updates(tr_ir *ir, tr_node *nest) {
    tr_node **writers = tr_writers(ir, nest);
    for (int group = 0; group < ir->buffers.count && !tr_contains(&nest->body, TR_LOOP); group++) {
        bool owned = writers[group] && tr_is_owned_in_nest(ir, group, TR_WRITES, nest);
        TR_EACH_INSIDE (n, &nest->body)
            if (owned && n->kind == TR_ATOMIC && tr_in_group(ir, n, group))
                n->access.exclusive = true;
    }
}

static void adopt_loop(tr_ir *ir, tr_node *loop, const tr_node *nest, bool was_parallel) {
    const tr_node *outer = loop == nest ? NULL : tr_loop_around(loop);
    loop->loop.directions = TR_NEW(ir->cx, tr_directions, 1);
    loop->loop.directions->was_parallel = was_parallel;
    loop->loop.independent = loop->loop.parallel || ((!outer || outer->loop.independent) &&
                                                     tr_has_free_iterations(ir, loop));
    loop->loop.parallel = loop->loop.joined = false;
}

void tr_adopt_nest(tr_ir *ir, tr_node *loop) {
    tr_node *nest = tr_outermost_for(loop);
    bool was_parallel =
        nest->loop.directions ? nest->loop.directions->was_parallel : nest->loop.parallel;
    if (nest->loop.parallel) mark_owned_updates(ir, nest);
    if (!nest->loop.directions) adopt_loop(ir, nest, nest, was_parallel);
    TR_EACH_INSIDE (n, &nest->body)
        if (n->kind == TR_FOR && !n->loop.directions) adopt_loop(ir, n, nest, was_parallel);
}
