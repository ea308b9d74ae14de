/* Reads schedule text: a heading, and then a step or `kernel NAME` on each line. */
#include "schedule/text.h"

#include "base/limits.h"

#include <stdlib.h>

enum { MAX_WORDS = TR_MAX_STEP_NAMES + 2 };

#define AS_ROW(name, ...) [TR_DO_##name] = {__VA_ARGS__},
static const struct {
    const char *word;
    int least_names, most_names, least_numbers, most_numbers;
    const char *usage;
} verbs[] = {TR_VERBS(AS_ROW)};

const char *const tr_axis_names[] = {"blockIdx.x",  "blockIdx.y",  "blockIdx.z",
                                     "threadIdx.x", "threadIdx.y", "threadIdx.z"};

typedef struct {
    tr_ctx *cx;
    const char *next;
    tr_span at; /* The line last read, without its comment. */
    struct {
        const char *text;
        bool is_quoted;
    } words[MAX_WORDS];
    int count;
} reader;

TR_PRINTF(2) _Noreturn static void refuse(const reader *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tr_vreport(r->cx->error, TR_SCHEDULE_ERROR, &r->at, format, args);
    va_end(args);
    tr_bail(r->cx);
}

/* ---- Words ---- */

static const char *read_quoted(reader *r) {
    tr_text word = {.cx = r->cx};
    for (r->next++; *r->next != '"'; r->next++) {
        r->next += *r->next == '\\';
        if (!*r->next || *r->next == '\n') refuse(r, "this name has no closing quote");
        tr_append(&word, r->next, 1);
    }
    r->next++;
    return tr_text_string(&word);
}

static void read_word(reader *r) {
    if (r->count == MAX_WORDS)
        refuse(r, "a step can name at most %d loops or arrays", TR_MAX_STEP_NAMES);
    size_t length = strcspn(r->next, " \t\n");
    bool is_quoted = r->words[r->count].is_quoted = *r->next == '"';
    r->words[r->count++].text = is_quoted ? read_quoted(r) : tr_copy_text(r->cx, r->next, length);
    if (!is_quoted) r->next += length;
}

/* Skips lines that have no words, and returns false at the end. */
static bool read_line(reader *r) {
    const char *text = r->at.source->text;
    for (r->count = 0; !r->count && *r->next; r->next += *r->next == '\n') {
        r->next += strspn(r->next, " \t");
        const char *start = r->next, *end = start;
        r->at =
            (tr_span){r->at.source, r->at.line + 1, (int)(start - text), (int)strcspn(start, "\n")};
        for (; !strchr("#\n", *r->next); r->next += strspn(r->next, " \t")) {
            read_word(r);
            end = r->next;
        }
        r->at.length = (int)(end - start);
        r->next += strcspn(r->next, "\n");
    }
    return r->count;
}

static bool is_word(const reader *r, int index, const char *word) {
    return index < r->count && strcmp(r->words[index].text, word) == 0;
}

static bool starts_a_number(const char *word) { return *word && strchr("+-.0123456789", *word); }

const char *tr_schedule_word(tr_ctx *cx, const char *name) {
    if (*name && *name != '#' && !starts_a_number(name) && !strpbrk(name, " \t\"")) return name;
    tr_text word = {.cx = cx};
    for (; *name; name++) tr_write(&word, "%s%c", strchr("\"\\", *name) ? "\\" : "", *name);
    return tr_format(cx, "\"%s\"", tr_text_string(&word));
}

/* ---- Steps ---- */

static tr_verb read_verb(const reader *r) {
    tr_speller speller = {r->words[0].text};
    tr_text all = {.cx = r->cx};
    for (int i = 0; i < TR_COUNT(verbs); i++) {
        if (is_word(r, 0, verbs[i].word)) return (tr_verb)i;
        tr_consider_name(&speller, verbs[i].word);
        tr_write(&all, "%s%s", i ? ", " : "", verbs[i].word);
    }
    if (speller.best) refuse(r, "there is no such step; did you mean '%s'?", speller.best);
    refuse(r, "there is no such step; the steps are %s", all.bytes);
}

_Noreturn static void show_usage(const reader *r, tr_verb verb) {
    refuse(r, "expected: %s %s", verbs[verb].word, verbs[verb].usage);
}

static int read_number(const reader *r, const char *word) {
    char *end;
    long long value = strtoll(word, &end, 10);
    if (*end || value < 1 || value > INT32_MAX)
        refuse(r, "expected a whole number from 1 to %d, not %.40s", INT32_MAX, word);
    return (int)value;
}

static void read_axis(const reader *r, tr_schedule_step *step) {
    while (step->axis < TR_AXES && !is_word(r, 2, tr_axis_names[step->axis])) step->axis++;
    if (step->axis == TR_AXES) show_usage(r, step->verb);
    step->name_count = 1;
}

/* Leaves the names of the array, and of the loop or the readers. */
static void read_cache(const reader *r, tr_schedule_step *step) {
    step->shared = is_word(r, 2, "shared");
    step->at_loop = is_word(r, 3, "at") && step->name_count == 4;
    bool has_readers =
        is_word(r, 3, "for") && step->name_count > 3 && step->verb == TR_DO_CACHE_READ;
    if (!(step->shared || is_word(r, 2, "local")) ||
        !(step->name_count == 2 || step->at_loop || has_readers))
        show_usage(r, step->verb);
    step->name_count = TR_MAX(step->name_count - 2, 1);
    for (int i = 1; i < step->name_count; i++) step->names[i] = step->names[i + 2];
}

static tr_schedule_step read_step(const reader *r) {
    tr_schedule_step step = {read_verb(r), r->at};
    int numbers = 0;
    for (int i = 1; i < r->count; i++) {
        bool is_number = !r->words[i].is_quoted && starts_a_number(r->words[i].text);
        if (is_number ? numbers == verbs[step.verb].most_numbers
                      : numbers || step.name_count == verbs[step.verb].most_names)
            show_usage(r, step.verb);
        if (is_number)
            step.numbers[numbers++] = read_number(r, r->words[i].text);
        else
            step.names[step.name_count++] = r->words[i].text;
    }
    if (step.name_count < verbs[step.verb].least_names || numbers < verbs[step.verb].least_numbers)
        show_usage(r, step.verb);
    if (step.verb == TR_DO_BIND) read_axis(r, &step);
    if (step.verb == TR_DO_CACHE_READ || step.verb == TR_DO_CACHE_WRITE) read_cache(r, &step);
    return step;
}

/* ---- The text ---- */

static void read_heading(reader *r) {
    if (!read_line(r) || r->count != 3 || !is_word(r, 0, "treadle") || !is_word(r, 1, "schedule")) {
        r->at.line = TR_MAX(r->at.line, 1);
        refuse(r, "a schedule must start with the line '" TR_SCHEDULE_HEADING "'");
    }
    if (!is_word(r, 2, "1"))
        refuse(r, "treadle " TR_VERSION
                  " reads version 1 of schedules; this one needs a later treadle");
}

/* Returns the schedule that the following steps belong to. */
static tr_schedule *read_kernel(const reader *r, const tr_schedule *first, tr_schedule *last) {
    if (r->count != 2) refuse(r, "expected: kernel NAME");
    if (!last->kernel && last->steps.count)
        refuse(r, "the steps above are for no kernel; name it first");
    if (first->kernel && tr_schedule_for(first, r->words[1].text))
        refuse(r, "this kernel already has a schedule");
    if (last->kernel) last = last->next = TR_NEW(r->cx, tr_schedule, 1);
    last->kernel = r->words[1].text;
    last->at = tr_copy(r->cx, &r->at, sizeof r->at);
    return last;
}

const tr_schedule *tr_read_schedules(tr_ctx *cx, const char *path, const char *text) {
    if (strlen(text) > TR_MAX_SCHEDULE_BYTES)
        tr_fail_with(cx, TR_SCHEDULE_ERROR, "%s: the schedule is longer than the limit of %d bytes",
                     path, TR_MAX_SCHEDULE_BYTES);
    const tr_source *source = tr_new_source(cx, path, text, 1);
    reader r = {cx, source->text, {source}};
    read_heading(&r);
    tr_schedule *first = TR_NEW(cx, tr_schedule, 1), *last = first;
    while (read_line(&r)) {
        if (is_word(&r, 0, "kernel"))
            last = read_kernel(&r, first, last);
        else if (last->steps.count == TR_MAX_SCHEDULE_STEPS)
            refuse(&r, "there are more steps than the limit of %d", TR_MAX_SCHEDULE_STEPS);
        else
            TR_PUSH(cx, last->steps, read_step(&r));
    }
    return first;
}

const tr_schedule *tr_schedule_for(const tr_schedule *first, const char *kernel) {
    while (first && first->kernel && strcmp(first->kernel, kernel) != 0) first = first->next;
    return first;
}
