#include "boxes.h"

#include "runtime/pool.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_BOXES = 16 };

int64_t tr_box_size(const tr_box *box) {
    int64_t size = 1;
    for (int i = 0; i < box->rank; i++) size *= TR_MAX(box->stop[i] - box->start[i], 0);
    return size;
}

bool tr_boxes_meet(const tr_box *a, const tr_box *b) {
    for (int i = 0; i < a->rank; i++)
        if (a->stop[i] <= b->start[i] || b->stop[i] <= a->start[i]) return false;
    return true;
}

static bool holds_along(const tr_box *outer, const tr_box *inner, int axis) {
    return outer->start[axis] <= inner->start[axis] && inner->stop[axis] <= outer->stop[axis];
}

bool tr_box_holds(const tr_box *outer, const tr_box *inner) {
    for (int i = 0; i < outer->rank; i++)
        if (!holds_along(outer, inner, i)) return false;
    return true;
}

tr_box tr_box_around(const tr_box *a, const tr_box *b) {
    tr_box box = *a;
    for (int i = 0; i < a->rank; i++) {
        box.start[i] = TR_MIN(a->start[i], b->start[i]);
        box.stop[i] = TR_MAX(a->stop[i], b->stop[i]);
    }
    return box;
}

tr_box tr_common_box(const tr_box *a, const tr_box *b) {
    tr_box box = *a;
    for (int i = 0; i < a->rank; i++) {
        box.start[i] = TR_MAX(a->start[i], b->start[i]);
        box.stop[i] = TR_MIN(a->stop[i], b->stop[i]);
    }
    return box;
}

/* ---- Sets ---- */

/* How many elements the box around two has that neither of them has. */
static int64_t waste_of_joining(const tr_box *a, const tr_box *b) {
    tr_box around = tr_box_around(a, b), common = tr_common_box(a, b);
    return tr_box_size(&around) - tr_box_size(a) - tr_box_size(b) + tr_box_size(&common);
}

static void drop(tr_box_set *set, int index) {
    memmove(set->items + index, set->items + index + 1,
            (size_t)(--set->count - index) * sizeof *set->items);
}

/* Takes those out of the set that form one box with this one, and returns that. */
static tr_box join_exactly(tr_box_set *set, tr_box box) {
    for (int i = set->count - 1; i >= 0; i--) {
        if (waste_of_joining(&set->items[i], &box)) continue;
        box = tr_box_around(&set->items[i], &box);
        drop(set, i);
        i = set->count;
    }
    return box;
}

void tr_add_at_least(tr_ctx *cx, tr_box_set *set, const tr_box *box) {
    if (tr_set_holds(set, box)) return;
    tr_box joined = join_exactly(set, *box);
    if (set->count == FEW_BOXES) {
        const tr_box *nearest = set->items;
        for (const tr_box *each = nearest; each < set->items + set->count; each++)
            if (waste_of_joining(each, &joined) < waste_of_joining(nearest, &joined))
                nearest = each;
        joined = join_exactly(set, tr_box_around(nearest, &joined));
    }
    TR_PUSH(cx, *set, joined);
}

void tr_add_at_most(tr_ctx *cx, tr_box_set *set, const tr_box *box) {
    tr_box joined = join_exactly(set, *box);
    if (set->count == FEW_BOXES) drop(set, 0);
    TR_PUSH(cx, *set, joined);
}

/* Cuts `gone` off one side of a box, if that leaves a box. */
static void trim(tr_box *box, const tr_box *gone) {
    int axis = -1;
    for (int i = 0; i < box->rank; i++) {
        if (holds_along(gone, box, i)) continue;
        if (axis >= 0) return;
        axis = i;
    }
    if (gone->start[axis] <= box->start[axis])
        box->start[axis] = gone->stop[axis];
    else if (gone->stop[axis] >= box->stop[axis])
        box->stop[axis] = gone->start[axis];
}

void tr_remove_box(tr_box_set *set, const tr_box *box) {
    for (int i = set->count - 1; i >= 0; i--) {
        if (tr_box_holds(box, &set->items[i]))
            drop(set, i);
        else if (tr_boxes_meet(box, &set->items[i]))
            trim(&set->items[i], box);
    }
}

bool tr_set_meets(const tr_box_set *set, const tr_box *box) {
    for (int i = 0; i < set->count; i++)
        if (tr_boxes_meet(&set->items[i], box)) return true;
    return false;
}

bool tr_set_holds(const tr_box_set *set, const tr_box *box) {
    for (int i = 0; i < set->count; i++)
        if (tr_box_holds(&set->items[i], box)) return true;
    return false;
}

/* ---- Elements ---- */

typedef struct {
    int64_t count, a, b; /* The last two are strides. */
} walk_axis;

/* A walk through two arrays in step. Runs of `bytes` are adjacent in both. */
typedef struct {
    walk_axis axes[TR_MAX_RANK]; /* The innermost comes first. */
    int rank;
    int64_t bytes;
} walk;

static walk plan_walk(const tr_box *box, int bytes, const tr_elements *a, const tr_elements *b) {
    walk w = {.bytes = bytes};
    for (int i = 0; i < box->rank; i++) {
        walk_axis axis = {box->stop[i] - box->start[i], a->strides[i], b->strides[i]};
        if (axis.count == 1) continue;
        int at = w.rank++;
        for (; at && llabs(w.axes[at - 1].a) > llabs(axis.a); at--) w.axes[at] = w.axes[at - 1];
        w.axes[at] = axis;
    }
    while (w.rank && w.axes[0].a == w.bytes && w.axes[0].b == w.bytes) {
        w.bytes *= w.axes[0].count;
        memmove(w.axes, w.axes + 1, (size_t)--w.rank * sizeof *w.axes);
    }
    return w;
}

/* Copies from `b` to `a`, or compares them and stops at the first difference. */
static bool visit(const walk *w, int rank, char *a, const char *b, bool copies) {
    if (!rank && !copies) return memcmp(a, b, (size_t)w->bytes) != 0;
    if (!rank) return !memcpy(a, b, (size_t)w->bytes);
    const walk_axis *axis = &w->axes[rank - 1];
    for (int64_t i = 0; i < axis->count; i++)
        if (visit(w, rank - 1, a + i * axis->a, b + i * axis->b, copies)) return true;
    return false;
}

bool tr_elements_differ(const tr_box *box, int bytes, const tr_elements *a, const tr_elements *b) {
    walk w = plan_walk(box, bytes, a, b);
    return visit(&w, w.rank, a->first, b->first, false);
}

/* ---- On several threads ---- */

/* Less than this is done before another thread could help. */
enum { CHUNK_BYTES = 64 << 10, PAGE_BYTES = 4096 };

static void just_wait(const tr_job *job) {}

static void run_chunks(tr_job *job, int threads) {
    job->while_waiting = just_wait;
    int members =
        job->chunks > 1 && threads > 1 ? tr_claim_pool((int)TR_MIN(threads, job->chunks)) : 1;
    if (members > 1) {
        tr_run_job(job, members);
        tr_release_pool();
        return;
    }
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) job->run(job, 0, chunk);
}

typedef struct {
    tr_job job;
    walk whole;
    char *to;
    const char *from;
} copying;

/* A chunk is a part of the outermost axis, or of the one run if there is no axis. */
static void copy_chunk(const tr_job *job, int member, int64_t chunk) {
    const copying *c = (const copying *)job;
    walk w = c->whole;
    walk_axis outer = w.rank ? w.axes[w.rank - 1] : (walk_axis){w.bytes, 1, 1};
    int64_t share = (outer.count + job->chunks - 1) / job->chunks, first = chunk * share;
    int64_t count = TR_MIN(share, outer.count - first);
    if (count <= 0) return;
    *(w.rank ? &w.axes[w.rank - 1].count : &w.bytes) = count;
    visit(&w, w.rank, c->to + first * outer.a, c->from + first * outer.b, true);
}

void tr_copy_elements(const tr_box *box, int bytes, const tr_elements *to, const tr_elements *from,
                      int threads) {
    int64_t chunks = TR_MAX(tr_box_size(box) * bytes / CHUNK_BYTES, 1);
    copying c = {
        {copy_chunk, .chunks = chunks}, plan_walk(box, bytes, to, from), to->first, from->first};
    run_chunks(&c.job, threads);
}

typedef struct {
    tr_job job;
    char *first;
    int64_t bytes;
} clearing;

static void clear_chunk(const tr_job *job, int member, int64_t chunk) {
    static const char zeros[PAGE_BYTES];
    const clearing *c = (const clearing *)job;
    int64_t end = TR_MIN((chunk + 1) * CHUNK_BYTES, c->bytes);
    for (int64_t at = chunk * CHUNK_BYTES; at < end; at += PAGE_BYTES) {
        size_t count = (size_t)TR_MIN(PAGE_BYTES, end - at);
        if (memcmp(c->first + at, zeros, count) != 0) memset(c->first + at, 0, count);
    }
}

void tr_clear_bytes(char *first, int64_t bytes, int threads) {
    clearing c = {{clear_chunk, .chunks = (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES}, first, bytes};
    run_chunks(&c.job, threads);
}
