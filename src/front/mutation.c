/* A use of a name reaches some depth into its value: `f(rows)` lets f change the list, `f(rows[0])`
 * only the lists in it, and `len(rows)` nothing. Two containers are one if their items are. */
#include "front/mutation.h"

#include <limits.h>
#include <stdlib.h>

/* Past either limit, anything is taken to hold whatever has changed. */
enum { MAX_VISITS = 1 << 24, MAX_DEPTH = 1000, VISITS_PER_CONTAINER = 16 };
enum { UNREACHED = INT_MAX };

typedef struct {
    const tr_token *name;
    int depth;
} use;

/* ---- Values ---- */

typedef TR_LIST(uintptr_t) identities;

static bool can_change(const tr_value *v) { return v->kind != VALUE_TUPLE || v->tuple.is_list; }

static bool may_enter(tr_mutations *m, const tr_value *v, int depth) {
    if (depth > MAX_DEPTH) m->visits = MAX_VISITS;
    if (m->visits < MAX_VISITS) m->visits += VISITS_PER_CONTAINER + v->tuple.count;
    return m->visits < MAX_VISITS;
}

static int levels_of(tr_mutations *m, const tr_value *v, int depth) {
    if (!tr_is_compound(v)) return 0;
    if (!may_enter(m, v, depth)) return MAX_DEPTH;
    int levels = can_change(v) ? depth + 1 : 0;
    for (int i = 0; i < v->tuple.count; i++) {
        int inside = levels_of(m, &v->tuple.items[i], depth + 1);
        levels = TR_MAX(levels, inside);
    }
    return levels;
}

static void collect(tr_ctx *cx, tr_mutations *m, const tr_value *v, int depth, const int *range,
                    identities *out) {
    if (!tr_is_compound(v) || depth > range[1] || !may_enter(m, v, depth)) return;
    if (depth >= range[0] && can_change(v)) TR_PUSH(cx, *out, (uintptr_t)v->tuple.items);
    for (int i = 0; i < v->tuple.count; i++)
        collect(cx, m, &v->tuple.items[i], depth + 1, range, out);
}

static int compare(const void *a, const void *b) {
    uintptr_t x = *(const uintptr_t *)a, y = *(const uintptr_t *)b;
    return (x > y) - (x < y);
}

static bool holds(tr_mutations *m, const tr_value *v, int depth, const identities *changed) {
    if (!tr_is_compound(v)) return false;
    if (!may_enter(m, v, depth)) return true;
    uintptr_t own = (uintptr_t)v->tuple.items;
    if (can_change(v) && bsearch(&own, changed->items, (size_t)changed->count, sizeof own, compare))
        return true;
    for (int i = 0; i < v->tuple.count; i++)
        if (holds(m, &v->tuple.items[i], depth + 1, changed)) return true;
    return false;
}

/* Gives up each global that holds a container which is between these depths in `g`. */
static void give_up(tr_ctx *cx, tr_mutations *m, const tr_global *g, const tr_token *at, int first,
                    int last) {
    if (g->problem || first >= g->levels) return;
    identities changed = {0};
    collect(cx, m, &g->value, 0, (int[]){first, last}, &changed);
    if (!changed.count && m->visits < MAX_VISITS) return;
    if (changed.count) qsort(changed.items, (size_t)changed.count, sizeof(uintptr_t), compare);
    for (int i = m->holders.count; i-- > 0;) {
        tr_global *holder = m->holders.items[i];
        if (!holds(m, &holder->value, 0, &changed)) continue;
        holder->problem = tr_format(cx,
                                    "'%s' may be changed in place on line %d, by code that only "
                                    "Python can run; give that code a copy, or use tuples",
                                    holder->name, at->at.line);
        m->holders.items[i] = m->holders.items[--m->holders.count];
    }
}

/* ---- Tokens ---- */

static bool is_among(const tr_token *t, const char *words) {
    bool is_word = t->kind == TOKEN_NAME || t->kind == TOKEN_SYMBOL;
    for (const char *at = words; is_word && (at = strstr(at, t->text)); at++)
        if (at[-1] == ' ' && at[strlen(t->text)] == ' ') return true;
    return false;
}

static bool ends_operand(const tr_token *t) {
    return t->kind == TOKEN_NAME || is_among(t, " ) ] ");
}

static bool is_slice(const tr_token *open) {
    const tr_token *close = tr_skim_item(open) - 1;
    for (const tr_token *t = open + 1; t < close; t = tr_skim_item(t))
        if (tr_token_is(t, ":")) return true;
    return false;
}

/* How much deeper than an argument itself a call with this bracket reaches. */
static int depth_of_call(const tr_mutations *m, const tr_token *start, const tr_token *open) {
    const tr_token *last = open - 1, *root = last;
    while (root - start >= 2 && tr_token_is(root - 1, ".")) root -= 2;
    const tr_global *g = tr_find_name(m->globals, root->text);
    if (root != last) {
        bool is_known = is_among(root, " np numpy jnp ") || (g && g->value.kind == VALUE_BUILTIN);
        return is_known && !is_among(last, " shuffle ") ? UNREACHED : 0;
    }
    if (g) return g->value.kind == VALUE_KERNEL || g->value.kind == VALUE_BUILTIN ? UNREACHED : 0;
    if (is_among(root, " all any format isinstance len print repr str ")) return UNREACHED;
    /* With more arguments, these may return one of them. */
    if (is_among(root, " max min sum ")) return tr_skim_item(open) == tr_skim_item(open + 1) + 1;
    return is_among(root, " dict enumerate list reversed set sorted tuple zip ");
}

static int depth_of_use(const tr_token *start, const tr_token *name, int by_call) {
    static const char operators[] = " + - * / // % ** @ | == != < <= > >= ";
    const tr_token *after = name + 1;
    int depth = 0;
    for (; tr_token_is(after, "[") && !is_slice(after); after = tr_skim_item(after)) depth++;
    if (tr_is_augmenting(after)) return depth;
    if (tr_token_is(after, "=")) return UNREACHED;
    if (tr_token_is(after, ".")) {
        bool changes = after[1].text[0] == '_' ||
                       is_among(after + 1, " append clear extend fill insert pop popitem remove "
                                           "reverse setdefault sort update ");
        return depth + !changes;
    }
    if (tr_token_is(after, "[") || (name > start && tr_token_is(name - 1, "in"))) return depth + 1;
    if (by_call == UNREACHED) return UNREACHED;
    bool is_operand = is_among(after, operators) || (name > start && is_among(name - 1, operators));
    return depth + (is_operand || (by_call && is_among(name - 1, " ( , ")));
}

static void apply(tr_ctx *cx, tr_mutations *m, tr_global *g, use u) {
    give_up(cx, m, g, u.name, u.depth, MAX_DEPTH);
    if (g->value.kind != VALUE_PLAIN_FUNCTION || g->is_scanned) return;
    g->is_scanned = true;
    TR_PUSH(cx, m->pending, g->statement);
}

static void note_use(tr_ctx *cx, tr_mutations *m, use u, bool may_recur) {
    tr_global *g = tr_find_name(m->globals, u.name->text);
    if (g) apply(cx, m, g, u);
    const use *known = tr_find_name(&m->awaited, u.name->text);
    if (may_recur && (!known || u.depth < known->depth))
        tr_set_name(cx, &m->awaited, u.name->text, tr_copy(cx, &u, sizeof u));
}

static void scan(tr_ctx *cx, tr_mutations *m, const tr_token *start, const tr_token *end) {
    bool may_recur = false;
    for (const tr_token *t = start; t < end; t++) may_recur |= is_among(t, " def lambda ");
    tr_token_list assigned = tr_skim_changed(cx, start, end);
    for (int i = 0; i < assigned.count; i++) note_use(cx, m, (use){assigned.items[i]}, may_recur);

    TR_LIST(int) by_call = {0}; /* For each open bracket. */
    TR_PUSH(cx, by_call, 0);
    for (const tr_token *t = start; t < end; t++) {
        int depth = by_call.items[by_call.count - 1];
        if (t->kind == TOKEN_NAME && (t == start || !tr_token_is(t - 1, ".")) &&
            (may_recur || tr_find_name(m->globals, t->text)))
            note_use(cx, m, (use){t, depth_of_use(start, t, depth)}, may_recur);
        if (is_among(t, " ) ] } ")) by_call.count--;
        if (!is_among(t, " ( [ { ")) continue;
        bool calls = tr_token_is(t, "(") && t > start && ends_operand(t - 1);
        int inside = calls ? depth_of_call(m, start, t) : depth == UNREACHED ? depth : 0;
        TR_PUSH(cx, by_call, inside);
    }
}

static void scan_pending(tr_ctx *cx, tr_mutations *m) {
    while (m->pending.count) {
        const tr_token *def = m->pending.items[--m->pending.count];
        scan(cx, m, def, tr_skim_statement(def));
    }
}

void tr_follow_global(tr_ctx *cx, tr_mutations *m, tr_global *g) {
    g->levels = levels_of(m, &g->value, 0);
    if (g->levels) TR_PUSH(cx, m->holders, g);
    const use *u = tr_find_name(&m->awaited, g->name);
    if (u) apply(cx, m, g, *u);
    scan_pending(cx, m);
}

void tr_scan_for_mutations(tr_ctx *cx, tr_mutations *m, const tr_token *start,
                           const tr_token *end) {
    scan(cx, m, start, end);
    scan_pending(cx, m);
}

void tr_note_extension(tr_ctx *cx, tr_mutations *m, const tr_token *name) {
    const tr_global *g = tr_find_name(m->globals, name->text);
    if (g && g->value.kind == VALUE_TUPLE) give_up(cx, m, g, name, 0, 0);
}
