/* The race finder of `debug=True`. A loop that lower/probes.c has prepared runs in order, and this
 * notes in shadow memory which iteration first reached each element from each place in the text. */
#include "driver/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 1024, ELEMENT_BYTES = 512 };

/* What one probe has done to one element, in the current loop. */
typedef struct {
    uint64_t element, iteration; /* The first iteration; 0 in an empty entry. */
    tr_bits value;               /* Stored then. */
    int probe;
    bool stored_others;
} shadow;

typedef struct {
    tr_run *run;
    const tr_variant *variant;
    tr_races *known;
    shadow *table; /* Open addressing by element alone, so that one search finds all its probes. */
    size_t capacity, count;
    uint64_t iteration;
    tr_race *found;
} finder;

struct tr_race {
    tr_race *next, *next_found;
    const tr_span *places[2];
    char text[1024];
};

static bool is_same_line(const tr_span *a, const tr_span *b) {
    return a->line == b->line && strcmp(a->source->path, b->source->path) == 0;
}

static bool is_known(const tr_race *race, const tr_span *a, const tr_span *b) {
    for (; race; race = race->next)
        for (int k = 0; k < 2; k++)
            if (is_same_line(race->places[k], a) && is_same_line(race->places[!k], b)) return true;
    return false;
}

static void name_element(char *text, const tr_buffer *buffer, const tr_bits *indices) {
    int length = snprintf(text, ELEMENT_BYTES, "%.200s", tr_title_of(buffer));
    for (int axis = 0; axis < buffer->rank; axis++)
        length += snprintf(text + length, ELEMENT_BYTES - (size_t)length, "%s%" PRId64 "%s",
                           axis ? ", " : "[",
                           (int64_t)indices[axis] + (buffer->offsets ? buffer->offsets[axis] : 0),
                           axis == buffer->rank - 1 ? "]" : "");
}

static void note_race(finder *f, const tr_probe *earlier, const tr_probe *later,
                      const tr_bits *indices) {
    static const char *const verbs[] = {
        [TR_PROBE_READ] = "reads", [TR_PROBE_STORE] = "writes", [TR_PROBE_UPDATE] = "updates"};
    if (is_known(*f->known, earlier->at, later->at)) return;
    tr_race *race = malloc(sizeof *race);
    if (!race) {
        tr_stop_run(f->run, TR_MEMORY_ERROR, later->at, "out of memory in the race finder");
        return;
    }
    char element[ELEMENT_BYTES];
    name_element(element, later->buffer, indices);
    *race = (tr_race){*f->known, f->found, {earlier->at, later->at}};
    snprintf(race->text, sizeof race->text,
             "iterations of a parallel loop race on %s: one %s it on line %d of %s, and another %s "
             "it on line %d of %s. On several threads the result depends on their timing; "
             "ti.loop_config(serialize=True) keeps their order.",
             element, verbs[earlier->kind], earlier->at->line, earlier->at->source->path,
             verbs[later->kind], later->at->line, later->at->source->path);
    while (!atomic_compare_exchange_weak(f->known, &race->next, race)) {
    }
    f->found = race;
}

static bool do_race(const tr_probe *earlier, const shadow *seen, const tr_probe *later,
                    tr_bits value) {
    if (earlier->kind != later->kind) return true;
    if (later->kind == TR_PROBE_STORE) return seen->stored_others || seen->value != value;
    return later->kind == TR_PROBE_UPDATE &&
           !(later->reducer && later->reducer == earlier->reducer);
}

static shadow *following(const finder *f, shadow *entry) {
    return entry + 1 == f->table + f->capacity ? f->table : entry + 1;
}

static bool make_room(finder *f) {
    if (2 * f->count < f->capacity) return true;
    size_t old_capacity = f->capacity, capacity = TR_MAX(FIRST_CAPACITY, 2 * old_capacity);
    shadow *old = f->table, *table = calloc(capacity, sizeof *table);
    if (!table) return false;
    f->table = table;
    f->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        shadow *entry = &table[old[i].element % capacity];
        while (old[i].iteration && entry->iteration) entry = following(f, entry);
        if (old[i].iteration) *entry = old[i];
    }
    free(old);
    return true;
}

static void note_access(finder *f, int number, const tr_bits *values) {
    const tr_probe *probes = f->variant->probes, *probe = &probes[number];
    int rank = probe->buffer->rank;
    tr_bits key[TR_MAX_RANK + 1] = {(tr_bits)probe->group};
    memcpy(key + 1, values, (size_t)rank * sizeof *values);
    uint64_t element = tr_hash(key, (size_t)(rank + 1) * sizeof *key);
    tr_bits value = probe->kind == TR_PROBE_STORE ? values[rank] : 0;
    shadow *entry = &f->table[element % f->capacity], *own = NULL;
    for (; entry->iteration; entry = following(f, entry)) {
        if (entry->element != element) continue;
        if (entry->iteration != f->iteration && do_race(&probes[entry->probe], entry, probe, value))
            note_race(f, &probes[entry->probe], probe, values);
        if (entry->probe == number) own = entry;
    }
    if (own) own->stored_others |= own->value != value;
    if (!own) *entry = (shadow){element, f->iteration, value, number};
    f->count += !own;
}

static void forget_accesses(finder *f) {
    free(f->table);
    f->table = NULL;
    f->capacity = f->count = 0;
}

static void report(tr_run *run, int site, const tr_bits *values) {
    finder *f = run->race_finder;
    int number = site - f->variant->first_probe_site;
    if (number < 0 || number >= f->variant->probe_count)
        tr_report_site(run, site, values);
    else if (f->variant->probes[number].kind == TR_PROBE_LOOP)
        forget_accesses(f);
    else if (f->variant->probes[number].kind == TR_PROBE_ITERATION)
        f->iteration++;
    else if (make_room(f))
        note_access(f, number, values);
    else
        tr_stop_run(run, TR_MEMORY_ERROR, run->sites[site].at, "out of memory in the race finder");
}

static void warn_of(tr_run *run, const tr_race *race) {
    if (!race) return;
    warn_of(run, race->next_found);
    tr_warn(run, race->places[1], race->text);
}

void tr_run_finding_races(tr_run *run, const tr_variant *variant, tr_races *known) {
    finder f = {run, variant, known};
    run->race_finder = &f;
    run->report = report;
    tr_run_machine_code(variant, run);
    forget_accesses(&f);
    warn_of(run, f.found);
}

void tr_free_races(tr_race *race) {
    for (tr_race *next; race; race = next) {
        next = race->next;
        free(race);
    }
}
