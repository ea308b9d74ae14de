#include "runtime/launch.h"

#include "base/limits.h"
#include "runtime/local.h"
#include "runtime/parallel.h"
#include "runtime/pool.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Asking the host takes its interpreter lock, which another thread may hold for milliseconds. */
enum { NANOSECONDS_BETWEEN_HOST_CHECKS = 50 * 1000 * 1000 };

struct tr_printed {
    struct tr_printed *next;
    char *text;
    size_t length;
    const tr_span *warns_at; /* NULL for a print. */
};

int tr_default_threads(tr_error *error) {
    const char *text = getenv("TREADLE_NUM_THREADS");
    if (!text || !*text) return tr_usable_cores();
    char *end;
    long count = strtol(text, &end, 10);
    if (!*end && count >= 1 && count <= TR_MAX_THREADS) return (int)count;
    tr_report(error, TR_VALUE_ERROR, NULL, "TREADLE_NUM_THREADS must be from 1 to %d, not '%.40s'",
              TR_MAX_THREADS, text);
    return 0;
}

void *tr_new_local(size_t bytes) { return malloc(bytes); }

int64_t tr_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static locale_t c_locale;
static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

locale_t tr_use_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(c_locale);
}

/* The fewest digits that read back as the same value. */
static void format_float(char *out, tr_type type, double value) {
    if (!isfinite(value)) {
        snprintf(out, TR_NUMBER_BYTES, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    int decimals = -1;
    do snprintf(out, TR_NUMBER_BYTES, "%.*e", ++decimals, value);
    while (decimals < 16 && tr_float_bits(type, strtod(out, NULL)) != tr_float_bits(type, value));
    int exponent = (int)strtol(strchr(out, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(out, TR_NUMBER_BYTES, "%.*f", TR_MAX(1, decimals - exponent), strtod(out, NULL));
}

void tr_format_number(char *out, tr_type type, tr_bits bits) {
    locale_t before = tr_use_c_locale();
    if (tr_is_float(type))
        format_float(out, type, tr_bits_float(bits));
    else if (tr_is_signed(type))
        snprintf(out, TR_NUMBER_BYTES, "%" PRId64, (int64_t)bits);
    else
        snprintf(out, TR_NUMBER_BYTES, "%" PRIu64, bits);
    uselocale(before);
}

static void write_value(FILE *out, const tr_piece *piece, tr_bits bits) {
    char number[TR_NUMBER_BYTES];
    if (piece->offset) bits = tr_wrap(piece->type, bits + (tr_bits)piece->offset);
    if (!piece->format) {
        tr_format_number(number, piece->type, bits);
        fputs(number, out);
    } else if (tr_is_float(piece->type)) {
        locale_t before = tr_use_c_locale();
        fprintf(out, piece->format, tr_bits_float(bits));
        uselocale(before);
    } else {
        fprintf(out, piece->format, bits);
    }
}

/* Returns the site's text with its values filled in, or NULL if memory ran out. */
static struct tr_printed *render(const tr_site *site, const tr_bits *values) {
    struct tr_printed *line = calloc(1, sizeof *line);
    FILE *out = line ? open_memstream(&line->text, &line->length) : NULL;
    for (int i = 0; out && i < site->count; i++) {
        fputs(site->pieces[i].text, out);
        if (site->pieces[i].type) write_value(out, &site->pieces[i], values[i]);
    }
    if (out && fclose(out) == 0 && line->text) return line;
    if (line) free(line->text);
    free(line);
    return NULL;
}

void tr_stop_run(tr_run *run, tr_status status, const tr_span *at, const char *message) {
    if (!atomic_exchange(&run->stopped, true)) tr_report(run->error, status, at, "%s", message);
}

void tr_warn(tr_run *run, const tr_span *at, const char *text) {
    if (!run->hooks || !run->hooks->warn)
        fprintf(stderr, "%s:%d: warning: %s\n", at->source->path, at->line, text);
    else if (run->hooks->warn(run->hooks, at, text))
        tr_stop_run(run, TR_INTERRUPTED, at, text);
}

void tr_report_site(tr_run *run, int site_index, const tr_bits *values) {
    const tr_site *site = &run->sites[site_index];
    /* Reading first keeps the threads of a loop that strays often from fighting over the flag. */
    if (site->warning && (atomic_load(site->has_warned) || atomic_exchange(site->has_warned, true)))
        return;
    struct tr_printed *line = render(site, values);
    if (!line) {
        tr_stop_run(run, TR_MEMORY_ERROR, site->at, "out of memory");
    } else if (site->status != TR_OK) {
        tr_stop_run(run, site->status, site->at, line->text);
        free(line->text);
        free(line);
    } else {
        line->warns_at = site->warning ? site->at : NULL;
        line->next = atomic_load(&run->printed);
        while (!atomic_compare_exchange_weak(&run->printed, &line->next, line)) {
        }
    }
}

static void flush_printed(tr_run *run) {
    struct tr_printed *oldest = NULL, *next;
    for (struct tr_printed *line = atomic_exchange(&run->printed, NULL); line; line = next) {
        next = line->next;
        line->next = oldest;
        oldest = line;
    }
    for (struct tr_printed *line = oldest; line; line = next) {
        next = line->next;
        if (line->warns_at)
            tr_warn(run, line->warns_at, line->text);
        else if (run->hooks)
            run->hooks->print(run->hooks, line->text, line->length);
        else
            fwrite(line->text, 1, line->length, stdout);
        free(line->text);
        free(line);
    }
}

static void hear_from_host(tr_run *run) {
    int64_t now = tr_nanoseconds();
    if (!run->last_heard) {
        run->last_heard = now;
        if (run->hooks) run->hooks->will_take_long(run->hooks);
    } else if (now - run->last_heard > NANOSECONDS_BETWEEN_HOST_CHECKS) {
        run->last_heard = now;
        flush_printed(run);
        if (run->hooks && run->hooks->interrupted(run->hooks))
            tr_stop_run(run, TR_INTERRUPTED, NULL, "the kernel was interrupted");
    }
}

int tr_poll(tr_run *run) {
    if (atomic_load_explicit(&run->stopped, memory_order_relaxed)) return 1;
    if (pthread_equal(pthread_self(), run->caller)) hear_from_host(run);
    return atomic_load_explicit(&run->stopped, memory_order_relaxed);
}

void tr_begin_run(tr_run *run) {
    run->poll = tr_poll;
    run->report = tr_report_site;
    run->parallel = tr_run_parallel;
    run->caller = pthread_self();
    run->last_heard = 0;
    atomic_init(&run->stopped, false);
    atomic_init(&run->printed, NULL);
}

tr_status tr_end_run(tr_run *run) {
    if (atomic_load_explicit(&run->printed, memory_order_relaxed)) {
        if (run->hooks) run->hooks->has_finished = true;
        flush_printed(run);
    }
    return atomic_load_explicit(&run->stopped, memory_order_relaxed) ? run->error->status : TR_OK;
}
