/* A hash table from names to pointers, in the arena. */
#pragma once

#include "base/context.h"

typedef struct {
    struct tr_name_entry {
        const char *name; /* NULL in an empty entry. */
        void *value;
    } * entries;
    int count, capacity;
} tr_names;

void *tr_find_name(const tr_names *names, const char *name);
void tr_set_name(tr_ctx *cx, tr_names *names, const char *name, void *value);

/* Offers the speller each name whose value is not NULL. */
void tr_consider_names(tr_speller *speller, const tr_names *names);
