/* The versions of each local: one for each assignment, and one for each branch or loop that assigns
 * it, which stands for whatever the local may hold after that. Typing uses them to tell what can
 * reach a read. The IR itself is left as it is. */
#pragma once

#include "ir/walk.h"

enum { TR_NO_INTEGER = -1 };

/* The widest kind of value that a local has been given. */
typedef enum { TR_HOLDS_TRUTH, TR_HOLDS_INTEGER, TR_HOLDS_FLOAT } tr_holding;

typedef struct tr_version {
    tr_node *node;              /* The assignment, or the structure. */
    struct tr_version *before;  /* The version that it follows, or NULL. */
    struct tr_version *outer;   /* That of the structure around it, within the local's scope. */
    struct tr_version *sibling; /* The next of those that one structure has. */
    bool is_overwritten;        /* By another assignment, before any branch or exit. */
    /* For typing to fill in. */
    tr_holding holding;
    double most; /* The greatest magnitude of the integers that it may hold. */
    int raises;  /* How often `most` has grown. */
    bool is_connected;
} tr_version;

/* What a GET reads, or what an assignment makes. A vector widens as a whole, so it has versions as
 * a whole as well as for each component. For a scalar the two are one. */
typedef struct {
    tr_version *of_whole, *of_component;
} tr_version_pair;

typedef struct {
    tr_version_pair *at; /* By id. A structure has the first of all its versions, as `of_whole`. */
} tr_versions;

static inline tr_node *tr_first_component(tr_node *var) {
    return var->var.typed_with ? var->var.typed_with : var;
}

tr_versions tr_find_versions(tr_ir *ir);
