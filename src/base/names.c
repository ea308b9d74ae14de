#include "base/names.h"

static struct tr_name_entry *entry_for(const tr_names *names, const char *name) {
    uint64_t mask = (uint64_t)names->capacity - 1;
    for (uint64_t i = tr_hash(name, strlen(name));; i++) {
        struct tr_name_entry *entry = &names->entries[i & mask];
        if (!entry->name || strcmp(entry->name, name) == 0) return entry;
    }
}

void *tr_find_name(const tr_names *names, const char *name) {
    return names->count ? entry_for(names, name)->value : NULL;
}

void tr_set_name(tr_ctx *cx, tr_names *names, const char *name, void *value) {
    if (2 * names->count >= names->capacity) {
        tr_names larger = {.count = names->count, .capacity = TR_MAX(8, 2 * names->capacity)};
        larger.entries = TR_NEW(cx, struct tr_name_entry, larger.capacity);
        for (int i = 0; i < names->capacity; i++)
            if (names->entries[i].name)
                *entry_for(&larger, names->entries[i].name) = names->entries[i];
        *names = larger;
    }
    struct tr_name_entry *entry = entry_for(names, name);
    names->count += !entry->name;
    *entry = (struct tr_name_entry){name, value};
}

void tr_consider_names(tr_speller *speller, const tr_names *names) {
    for (int i = 0; i < names->capacity; i++)
        if (names->entries[i].value) tr_consider_name(speller, names->entries[i].name);
}
