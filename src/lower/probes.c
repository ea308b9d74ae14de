/* Instrumentation: for `debug=True`, tell the race finder of each access that could race.
 *     for i parallel: a[i] = a[k[i]]
 * =>  start; for i: { next iteration; read a[k[i]]; write a[i]; a[i] = a[k[i]] }
 * A probe is a REPORT whose site prints nothing, so every later pass keeps it in its place. */
#include "lower/lower.h"

#include "analysis/dependence.h"
#include "analysis/meetings.h"
#include "ir/tree.h"

static void add_probe(tr_builder b, tr_probe probe, int count, tr_node *const *values) {
    tr_ir *ir = b.ir;
    tr_piece pieces[TR_MAX_RANK + 2];
    for (int i = 0; i <= count; i++)
        pieces[i] = (tr_piece){"", i < count ? values[i]->type : TR_VOID};
    int site = tr_add_site(ir, (tr_site){TR_OK, probe.at, pieces, count + 1});
    if (!ir->probes.count) ir->first_probe_site = site;
    TR_PUSH(ir->cx, ir->probes, probe);
    tr_report_at(&b, site, count, values);
}

static void probe_access(tr_ir *ir, tr_node *n) {
    const tr_buffer *buffer = n->access.buffer;
    tr_probe probe = {n->kind == TR_LOAD    ? TR_PROBE_READ
                      : n->kind == TR_STORE ? TR_PROBE_STORE
                                            : TR_PROBE_UPDATE,
                      n->at, buffer, tr_layout_of(ir, n)->group,
                      tr_update_alike(n, n) ? tr_op_reducer(n->op) : TR_NO_REDUCER};
    add_probe(tr_before(ir, n), probe, buffer->rank + (n->kind == TR_STORE), n->in);
}

static bool could_race(const tr_ir *ir, const tr_node *n, const tr_node *loop,
                       tr_node *const *writers) {
    if (!tr_is_access(n) || !writers[tr_layout_of(ir, n)->group]) return false;
    const tr_placement *p = n->access.buffer->placement;
    return (!p || p->meaning == TR_VALUES) && tr_is_shared_among_iterations(n, loop);
}

static void probe_loop(tr_ir *ir, tr_node *loop) {
    tr_node **writers = tr_writers(ir, loop);
    for (int group = 0; group < ir->buffers.count; group++)
        if (writers[group] && (tr_is_owned_in_nest(ir, group, TR_READS | TR_WRITES, loop) ||
                               tr_group_reducer(ir, group, loop)))
            writers[group] = NULL;
    TR_EACH_INSIDE (n, &loop->body)
        if (could_race(ir, n, loop, writers)) probe_access(ir, n);
    add_probe(tr_before(ir, loop), (tr_probe){TR_PROBE_LOOP, loop->at}, 0, NULL);
    tr_node *guard = tr_find_inside(loop, tr_skips_inactive);
    add_probe(tr_at_start(ir, &(guard ? guard : tr_innermost_axis(loop))->body),
              (tr_probe){TR_PROBE_ITERATION, loop->at}, 0, NULL);
    tr_serialise(ir, loop, "debug=True looks for races in it");
    ir->schedule = NULL; /* Its steps were not written for such a loop. */
}

void tr_insert_probes(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body)
        if (tr_is_parallel(n) && n->loop.may_meet) probe_loop(ir, n);
}
