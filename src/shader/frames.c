/* Give each launch a prologue and an epilogue, and turn its reductions, reports and results into
 * accesses to the work buffer.
 *     ...; if c: fail(site); ...; partial(t)
 * =>  block { if stopped: exit; ...; if c: { failure = site; exit }; ...; part = t }
 *     work[group] = total of part;  if failure: record it
 * All threads reach the epilogue, so it can have barriers. A group cannot see what others wrote in the
 * same launch, so the next launch adds up their parts. */
#include "shader/shader.h"

#include "gpu/gpu.h"

typedef struct {
    tr_ir *ir;
    const tr_buffer *work;
    int first_partial, first_kept, launch_count;
    tr_node *call, *zero, *sites;
    /* Of the present launch. */
    tr_node *launch, *body, *failure;
    tr_nodes failure_words;
    bool goes_on; /* A thread that has failed may meet further checks. */
} framer;

static tr_node *number(const framer *f, int64_t value) {
    return tr_const(f->ir, TR_U32, (tr_bits)value);
}

tr_node *tr_new_param(tr_ir *ir, const char *name, tr_type type, int slot) {
    tr_node *n = tr_new_node(ir, TR_PARAM, type, 0, NULL);
    n->param.name = name;
    n->param.slot = slot;
    return n;
}

static tr_node *share(tr_builder *b, tr_share_field field) {
    return tr_cast(b, TR_U32, tr_share_value(b, field));
}

static tr_builder if_zero(tr_builder *b, tr_node *x) {
    return tr_open_if(b, tr_with_number(b, TR_EQ, x, 0));
}

/* ---- The work buffer ---- */

static tr_node *at_word(const framer *f, tr_builder *b, tr_kind kind, tr_node *slot, int half,
                        tr_node *value) {
    tr_node *index = tr_with_number(b, TR_ADD, tr_with_number(b, TR_MUL, slot, 2), half);
    return tr_access_at(b, kind, f->work, &index, value);
}

static tr_node *watch(const framer *f, tr_builder *b, tr_kind kind, int slot, tr_node *value) {
    tr_node *n = at_word(f, b, kind, number(f, slot), 0, value);
    n->access.watched = true;
    return n;
}

static tr_node *update(const framer *f, tr_builder *b, tr_op op, int slot, tr_node *value) {
    tr_node *n = at_word(f, b, TR_ATOMIC, number(f, slot), 0, value);
    n->op = op;
    return n;
}

static int words_in(tr_type type) { return tr_types[type].bits == 64 ? 2 : 1; }

static void put(const framer *f, tr_builder *b, tr_node *slot, tr_node *value) {
    for (int half = 0; half < words_in(value->type); half++)
        at_word(f, b, TR_STORE, slot, half, tr_word_of(b, tr_bits_of_value(b, value), half));
}

static tr_node *take(const framer *f, tr_builder *b, tr_node *slot, tr_type type) {
    tr_node *low = at_word(f, b, TR_LOAD, slot, 0, NULL);
    return tr_join_words(b, type, low, at_word(f, b, TR_LOAD, slot, 1, NULL));
}

static tr_node *is_stopped(const framer *f, tr_builder *b) {
    return tr_binary(b, TR_EQ, watch(f, b, TR_LOAD, TR_WORK_STOPPED, NULL), f->call);
}

/* ---- Reports ---- */

static tr_node *declare_first(const framer *f, const char *name, tr_type type) {
    tr_builder start = tr_at_start(f->ir, &f->launch->body);
    return tr_declare(&start, name, type);
}

static int value_count(const framer *f, const tr_node *report) {
    return f->ir->sites.items[report->index].count - 1;
}

/* In the type that the host will take it for. */
static tr_node *reported_value(const framer *f, tr_builder *b, const tr_node *report, int i) {
    tr_type type = f->ir->sites.items[report->index].pieces[i].type;
    return tr_cast(b, type == TR_F16 ? TR_F32 : type, tr_original(report->in[i]));
}

static void note_failure(framer *f, tr_builder b, const tr_node *report) {
    if (f->goes_on) b = if_zero(&b, tr_get(&b, f->failure));
    tr_set(&b, f->failure, number(f, report->index + 1));
    for (int i = 0; i < value_count(f, report); i++) {
        tr_node *bits = tr_bits_of_value(&b, reported_value(f, &b, report, i));
        while (f->failure_words.count < 2 * (i + 1))
            TR_PUSH(f->ir->cx, f->failure_words, declare_first(f, "reported", TR_U32));
        for (int half = 0; half < words_in(bits->type); half++)
            tr_set(&b, f->failure_words.items[2 * i + half], tr_word_of(&b, bits, half));
    }
}

static void record_failure(const framer *f, tr_builder b) {
    tr_node *failure = tr_get(&b, f->failure);
    b = tr_open_if(&b, tr_cast(&b, TR_BOOL, failure));
    watch(f, &b, TR_STORE, TR_WORK_STOPPED, f->call);
    b = if_zero(&b, update(f, &b, TR_OR, TR_WORK_FAILED, number(f, 1)));
    put(f, &b, number(f, TR_WORK_ERROR), f->sites);
    put(f, &b, number(f, TR_WORK_ERROR + 1), tr_with_number(&b, TR_SUB, failure, 1));
    for (int i = 0; i < f->failure_words.count; i++)
        at_word(f, &b, TR_STORE, number(f, TR_WORK_ERROR + 2 + i / 2), i % 2,
                tr_get(&b, f->failure_words.items[i]));
}

/* Once the log is full its count stays as it is, so it cannot wrap. */
static void log_report(const framer *f, tr_builder b, const tr_node *report) {
    int warning = tr_warns(f->ir, report);
    f->ir->shader->prints = true;
    if (warning) {
        tr_node *last = update(f, &b, TR_MAX, TR_WORK_WARNED + warning % TR_WARNED_LENGTH, f->call);
        b = tr_open_if(&b, tr_binary(&b, TR_NE, last, f->call));
    }
    tr_node *asked = watch(f, &b, TR_LOAD, TR_WORK_PRINTED, NULL);
    b = tr_open_if(&b, tr_with_number(&b, TR_LE, asked, TR_LOG_LENGTH));
    tr_node *at = update(f, &b, TR_ADD, TR_WORK_PRINTED, number(f, 1 + value_count(f, report)));
    b = tr_open_if(&b, tr_with_number(&b, TR_LT, at, TR_LOG_LENGTH));
    put(f, &b, tr_with_number(&b, TR_ADD, at, TR_WORK_LOG), number(f, report->index));
    for (int i = 0; i < value_count(f, report); i++)
        put(f, &b, tr_with_number(&b, TR_ADD, at, TR_WORK_LOG + 1 + i),
            reported_value(f, &b, report, i));
}

/* Mesa's drivers for the CPU give a thread 65,535 turns of all its loops together. After that they
 * leave each loop at its first turn, and say nothing. A loop of two turns shows whether that has
 * happened, and then any other failure may be due to it. */
static void detect_cut_loops(const framer *f, tr_builder *b, const tr_node *first_loop) {
    tr_node *turns = tr_declare(b, "turns", TR_U32), *two = tr_with_number(b, TR_ADD, f->zero, 2);
    tr_builder turn = tr_open_for(b, "turn", f->zero, two, 1);
    tr_set(&turn, turns, tr_with_number(&turn, TR_ADD, turn.block->owner, 1));
    tr_piece text = {
        "this adapter lets an iteration take only 65,535 turns of loops; run the kernel "
        "on a GPU, or with ti.cpu"};
    int site = tr_add_site(f->ir, (tr_site){TR_DEVICE_ERROR, first_loop->at, &text, 1});
    f->ir->shader->uses_site[site] = true;
    tr_builder cut = tr_open_if(b, tr_binary(b, TR_NE, tr_get(b, turns), two));
    tr_set(&cut, f->failure, number(f, site + 1));
}

/* ---- Reductions ---- */

static tr_node *place_of_part(const framer *f, tr_builder *b, const tr_node *n, tr_node *group) {
    return tr_with_number(b, TR_ADD, group, f->first_partial + n->index * TR_MOST_PARTIALS);
}

static tr_node *start_part(const framer *f, tr_builder *b, tr_op op, tr_type type) {
    return tr_variable(b, "part", tr_const(f->ir, type, tr_identity(tr_op_reducer(op), type)));
}

static void give_part(const framer *f, const tr_node *partial) {
    tr_builder b = tr_before(f->ir, f->body), here = tr_before(f->ir, (tr_node *)partial);
    tr_node *part = start_part(f, &b, partial->op, partial->in[0]->type);
    tr_set(&here, part, partial->in[0]);
    b = tr_at_end(f->ir, &f->launch->body);
    int threads = f->ir->tasks.items[f->launch->index]->block_size;
    tr_node *total = tr_reduce_in_tree(&b, partial->op, tr_get(&b, part), threads);
    b = if_zero(&b, share(&b, TR_SHARE_THREAD));
    put(f, &b, place_of_part(f, &b, partial, share(&b, TR_SHARE_PART)), total);
    watch(f, &b, TR_STORE, TR_WORK_GROUPS, share(&b, TR_SHARE_PARTS));
}

static tr_node *gather_parts(const framer *f, const tr_node *total) {
    tr_builder b = tr_before(f->ir, f->body);
    tr_node *part = start_part(f, &b, total->op, total->type);
    tr_node *groups = watch(f, &b, TR_LOAD, TR_WORK_GROUPS, NULL);
    tr_builder each = tr_open_for(&b, "group", share(&b, TR_SHARE_THREAD), groups, TR_USUAL_BLOCK);
    tr_node *term = take(f, &each, place_of_part(f, &each, total, each.block->owner), total->type);
    tr_set(&each, part, tr_binary(&each, total->op, tr_get(&each, part), term));
    return tr_reduce_in_tree(&b, total->op, tr_get(&b, part), TR_USUAL_BLOCK);
}

/* A whole group gathers the parts, and then its first thread does the serial work. */
static void widen_to_group(const framer *f, tr_builder *start) {
    tr_ir *ir = f->ir;
    tr_task *task = TR_NEW(ir->cx, tr_task, 1);
    task->block_size = TR_USUAL_BLOCK;
    f->launch->index = ir->tasks.count;
    TR_PUSH(ir->cx, ir->tasks, task);
    const tr_node **threads = TR_NEW(ir->cx, const tr_node *, ir->tasks.count);
    memcpy((void *)threads, (void *)ir->task_threads, (size_t)f->launch->index * sizeof(void *));
    threads[f->launch->index] = tr_const(ir, TR_I64, 1);
    ir->task_threads = threads;
    tr_exit_if(start, tr_cast(start, TR_BOOL, share(start, TR_SHARE_THREAD)), f->body);
}

/* ---- Serial code that is launched several times ---- */

static bool is_accessed_in(const tr_node *region, const tr_buffer *array) {
    TR_EACH_INSIDE (n, &region->body)
        if (tr_touches(n, array)) return true;
    return false;
}

/* Returns the slot after its last. */
static int keep_array(const framer *f, tr_builder *restore, tr_builder *save,
                      const tr_buffer *array, int slot) {
    tr_node *length = number(f, (int64_t)array->extents[0]->bits);
    tr_builder in = tr_open_for(restore, "element", number(f, 0), length, 1);
    tr_builder out = tr_open_for(save, "element", number(f, 0), length, 1);
    tr_node *i = in.block->owner, *k = out.block->owner;
    tr_access_at(&in, TR_STORE, array, &i,
                 take(f, &in, tr_with_number(&in, TR_ADD, i, slot), array->type));
    tr_node *element = tr_access_at(&out, TR_LOAD, array, &k, NULL);
    put(f, &out, tr_with_number(&out, TR_ADD, k, slot), element);
    return slot + (int)length->bits;
}

static void let_resume(const framer *f, tr_node *region) {
    tr_nodes kept = tr_make_resumable(f->ir, region);
    tr_builder restore = tr_before(f->ir, region), save = tr_after(f->ir, region);
    tr_node *point = take(f, &restore, number(f, TR_WORK_POINT), TR_U32);
    tr_set(&restore, kept.items[0], point);
    restore = tr_open_if(&restore, tr_cast(&restore, TR_BOOL, point));
    point = tr_get(&save, kept.items[0]);
    put(f, &save, number(f, TR_WORK_POINT), point);
    save = tr_open_if(&save, tr_cast(&save, TR_BOOL, point));
    int slot = f->first_kept;
    for (int i = 1; i < kept.count; i++, slot++) {
        tr_set(&restore, kept.items[i], take(f, &restore, number(f, slot), kept.items[i]->type));
        put(f, &save, number(f, slot), tr_get(&save, kept.items[i]));
    }
    for (int i = 0; i < f->ir->buffers.count; i++) {
        const tr_buffer *array = f->ir->buffers.items[i];
        if (array->on_stack && is_accessed_in(region, array))
            slot = keep_array(f, &restore, &save, array, slot);
    }
    f->ir->shader->resumes[f->launch_count] = true;
    f->ir->shader->work_slots = TR_MAX(f->ir->shader->work_slots, slot);
}

/* ---- The launch ---- */

static void lower_node(framer *f, tr_node *n) {
    tr_builder b = tr_before(f->ir, n);
    tr_node *value = NULL;
    if (n->kind == TR_REPORT) f->ir->shader->uses_site[n->index] = true;
    if (n->kind == TR_REPORT && tr_fails(f->ir, n))
        note_failure(f, b, n);
    else if (n->kind == TR_REPORT)
        log_report(f, b, n);
    else if (n->kind == TR_RESULT)
        put(f, &b, number(f, TR_WORK_RESULTS + n->index), tr_original(n->in[0]));
    else if (n->kind == TR_PARTIAL)
        give_part(f, n);
    else if (n->kind == TR_TOTAL)
        value = gather_parts(f, n);
    else if (n->kind == TR_SHARE && n->index == TR_SHARE_STOPPED)
        value = tr_cast(&b, n->type, is_stopped(f, &b));
    else
        return;
    tr_replace(f->ir, n, value);
}

/* The first that the user wrote, or else any. */
static const tr_node *first_loop_in(const tr_node *launch) {
    const tr_node *found = NULL;
    TR_EACH_INSIDE (n, &launch->body)
        if (tr_has(n, TR_REPEATS) && (!found || (n->loop.id && !found->loop.id))) found = n;
    return found;
}

static void frame(framer *f, tr_node *launch) {
    tr_builder b = tr_at_start(f->ir, &launch->body), inside = tr_open(&b, TR_BLOCK);
    const tr_node *first_loop = first_loop_in(launch);
    bool resumes = first_loop && launch->index < 0 && tr_has_feature(f->ir, TR_LIMITS_TURNS);
    f->launch = launch;
    f->body = inside.block->owner;
    f->failure = declare_first(f, "failure", TR_U32);
    f->failure_words = (tr_nodes){0};
    f->goes_on = tr_contains(&launch->body, TR_BARRIER);
    /* If an earlier launch has failed, this one might index out of range. */
    if (launch->previous) tr_exit_if(&inside, is_stopped(f, &inside), f->body);
    if (tr_contains(&launch->body, TR_TOTAL)) widen_to_group(f, &inside);
    inside = tr_open(&inside, TR_BLOCK);
    tr_move_rest(&inside, f->body->next);
    TR_EACH_INSIDE (n, inside.block) lower_node(f, n);
    if (resumes) let_resume(f, inside.block->owner);
    b = tr_at_end(f->ir, &launch->body);
    b.at = NULL;
    if (first_loop) detect_cut_loops(f, &b, first_loop);
    record_failure(f, b);
    f->launch_count++;
}

void tr_frame_launches(tr_ir *ir) {
    tr_contain_failures(ir);
    framer f = {ir, tr_add_own_buffer(ir, "work", TR_U32, 1, (tr_layout){0}),
                .call = tr_new_param(ir, "call", TR_U32, TR_CALL_SLOT),
                .zero = tr_new_param(ir, "zero", TR_U32, TR_ZERO_SLOT),
                .sites = tr_new_param(ir, "sites", TR_U64, TR_SITES_SLOT)};
    f.first_partial = TR_WORK_FRAME + ir->buffers.count;
    int launches = 0, reductions = 0;
    TR_EACH (launch, &ir->body) launches++;
    for (int i = 0; i < ir->tasks.count; i++)
        reductions = TR_MAX(reductions, ir->tasks.items[i]->reduction_count);
    ir->shader->work_slots = f.first_kept = f.first_partial + reductions * TR_MOST_PARTIALS;
    ir->shader->uses_site = TR_NEW(ir->cx, bool, ir->sites.count + launches);
    ir->shader->resumes = TR_NEW(ir->cx, bool, launches);
    TR_EACH (launch, &ir->body) frame(&f, launch);
}
