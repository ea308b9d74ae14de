#include "front/versions.h"

/* The versions of one scalar, one component or one whole vector. */
typedef struct {
    tr_version *current;
    tr_version *open; /* That of the innermost structure that we are in. */
    int since;        /* How many structures had been seen at its last assignment. */
} chain;

/* The note on a VAR. */
typedef struct {
    chain own, whole;
    bool is_indexed; /* At run time, so that no access is known to be to any one component. */
} variable;

typedef struct {
    tr_ctx *cx;
    tr_version_pair *at;
    int structures_seen;
} finder;

typedef TR_LIST(chain *) chains;

static chain *whole_chain(tr_node *var) {
    return &((variable *)tr_first_component(var)->note)->whole;
}

static chain *own_chain(tr_node *var) {
    bool is_apart = var->var.typed_with && !((variable *)var->var.typed_with->note)->is_indexed;
    return is_apart ? &((variable *)var->note)->own : whole_chain(var);
}

static tr_version *new_version(finder *f, const chain *c, tr_node *n) {
    tr_version made = {n, c->current, c->open, .most = TR_NO_INTEGER};
    return tr_copy(f->cx, &made, sizeof made);
}

static tr_version *assign(finder *f, chain *c, tr_node *n) {
    if (c->current && c->current->node == n) return c->current;
    if (c->current && c->since == f->structures_seen) c->current->is_overwritten = true;
    c->since = f->structures_seen;
    return c->current = new_version(f, c, n);
}

static void open_versions(finder *f, tr_node *structure, const tr_block *block, chains *opened) {
    TR_EACH_INSIDE (n, block) {
        if (!tr_assigns(n) || tr_within(n->target, structure)) continue;
        chain *both[] = {whole_chain(n->target), own_chain(n->target)};
        for (int i = 0; i < 2; i++) {
            if (both[i]->open && both[i]->open->node == structure) continue;
            both[i]->open = new_version(f, both[i], structure);
            both[i]->open->sibling = f->at[structure->id].of_whole;
            f->at[structure->id].of_whole = both[i]->open;
            TR_PUSH(f->cx, *opened, both[i]);
        }
    }
}

static void walk(finder *f, const tr_block *block);

static void walk_structure(finder *f, tr_node *structure) {
    chains opened = {0};
    open_versions(f, structure, &structure->body, &opened);
    open_versions(f, structure, &structure->other, &opened);
    for (int arm = 0; arm < 2; arm++) {
        for (int i = 0; i < opened.count; i++) {
            chain *c = opened.items[i];
            c->current = tr_has(structure, TR_REPEATS) ? c->open : c->open->before;
        }
        f->structures_seen++;
        walk(f, arm ? &structure->other : &structure->body);
    }
    f->structures_seen++;
    for (int i = 0; i < opened.count; i++) {
        chain *c = opened.items[i];
        c->current = c->open;
        c->open = c->open->outer;
    }
}

static void walk(finder *f, const tr_block *block) {
    TR_EACH (n, block) {
        if (n->body.first || n->other.first) walk_structure(f, n);
        if (!tr_uses_variable(n)) continue;
        chain *whole = whole_chain(n->target), *own = own_chain(n->target);
        if (tr_assigns(n)) {
            assign(f, whole, n);
            assign(f, own, n);
        }
        f->at[n->id] = (tr_version_pair){whole->current, own->current};
    }
}

tr_versions tr_find_versions(tr_ir *ir) {
    TR_EACH_INSIDE (n, &ir->body) {
        if (n->kind == TR_VAR) n->note = TR_NEW(ir->cx, variable, 1);
        if (tr_uses_variable(n) && n->position)
            ((variable *)tr_first_component(n->target)->note)->is_indexed = true;
    }
    finder f = {ir->cx, TR_NEW(ir->cx, tr_version_pair, ir->node_count)};
    walk(&f, &ir->body);
    return (tr_versions){f.at};
}
