/* Runs a program on the GPU, launch by launch, and brings back its errors, output and results. */
#include "runtime/device_table.h"

#include "runtime/local.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_WORK_WORDS = 1 << 19,
    OUTBOX_WORDS = 16 * TR_MAX_PARAM_WORDS,
    LAUNCH_BITS = 20,
    LARGEST_BLOCK = 1024,
    MAX_THREADS_SCRATCH = 256 << 20,
    /* The driver's pool gives its memory back at each wait, and takes 100 us to get it again. So one
     * block serves launch after launch, which is safe because they run in order. */
    MAX_KEPT_ON_DEVICE = 256 << 20,
};

/* Only the thread that has entered the device touches this. */
static struct {
    uint64_t work; /* The words that every kernel is given. */
    size_t words;
    uint64_t calls;
    uint64_t scratch;
    size_t scratch_bytes;
    tr_bits *reply; /* The device has it at the same address. */
    tr_bits outbox[OUTBOX_WORDS];
    size_t words_sent;
    tr_error pending; /* Read from the device, and not yet reported. */
} state;

static void keep_error(tr_bits *record) {
    tr_run run = {.sites = (const tr_site *)(uintptr_t)record[0], .error = &state.pending};
    tr_begin_run(&run);
    if (!state.pending.status) tr_report_site(&run, (int)record[1], record + 2);
    record[0] = 0;
}

static uint64_t address_of(int word) { return state.work + (size_t)word * sizeof(tr_bits); }

/* Waits for the stream. An error of a kernel becomes the pending one. */
static bool await_reply(void *stream, tr_error *error) {
    const char *what = "run a kernel";
    if (!tr_device_did(tr_device.synchronise(stream), what, error)) return false;
    if (!state.reply || !state.reply[TR_ERROR_WORDS]) return true;
    keep_error(state.reply + TR_ERROR_WORDS);
    return tr_device_did(tr_device.fill(address_of(TR_FAILED_WORD), 0, sizeof(tr_bits), stream),
                         what, error);
}

static bool nothing_pending(tr_error *error) {
    if (!state.pending.status) return true;
    *error = state.pending;
    state.pending.status = TR_OK;
    return false;
}

tr_status tr_device_sync(tr_error *error) {
    bool fine = tr_enter_device(NULL, error) && await_reply(NULL, error) && nothing_pending(error);
    return tr_leave_with(fine, error);
}

/* ---- Programs ---- */

tr_status tr_load_program(tr_device_program *program, const void *image, tr_launch_finder *find,
                          tr_error *error) {
    const char *what = "load a kernel";
    bool fine =
        tr_enter_device(NULL, error) &&
        (find || tr_device_did(tr_device.load_module(&program->module, image), what, error));
    if (!fine) program->module = NULL;
    for (int i = 0; fine && i < program->launch_count; i++) {
        tr_device_launch *l = &program->launches[i];
        char name[32];
        snprintf(name, sizeof name, "stage%d", i);
        int result =
            find ? find(i, &l->function) : tr_device.function(&l->function, program->module, name);
        fine = tr_device_did(result ? result : tr_device.read_needs(l), what, error);
    }
    return tr_leave_with(fine, error);
}

bool tr_settle_errors(tr_error *error) { return await_reply(NULL, error); }

void tr_unload_program(tr_device_program *program) {
    tr_error ignored;
    if (!program->module) return;
    if (tr_enter_device(NULL, &ignored) && tr_settle_errors(&ignored))
        tr_device.unload_module(program->module);
    tr_leave_device();
    program->module = NULL;
}

/* ---- Launching ---- */

/* The driver may read the source of a copy long after its call, so the words go by way of the outbox.
 * Our work is one chain, so one wait makes all of that free again. */
static bool send_words(uint64_t to, const tr_bits *words, size_t count, void *stream,
                       tr_error *error) {
    const char *what = "pass arguments";
    for (; count > OUTBOX_WORDS; count -= OUTBOX_WORDS, words += OUTBOX_WORDS) {
        if (!send_words(to, words, OUTBOX_WORDS, stream, error)) return false;
        to += sizeof state.outbox;
    }
    if (state.words_sent + count > OUTBOX_WORDS) {
        if (!tr_device_did(tr_device.synchronise(stream), what, error)) return false;
        state.words_sent = 0;
    }
    const void *copy = memcpy(state.outbox + state.words_sent, words, count * sizeof *words);
    state.words_sent += count;
    return tr_device_did(tr_device.to_device(to, copy, count * sizeof *words, stream), what, error);
}

static bool reserve_reply(tr_error *error) {
    if (state.reply) return true;
    void *reply;
    size_t bytes = TR_REPLY_LENGTH * sizeof *state.reply;
    if (!tr_device_did(tr_device.allocate_mapped(&reply, bytes), "allocate memory", error))
        return false;
    state.reply = memset(reply, 0, bytes);
    return true;
}

static bool reserve_work(const tr_device_call *c, tr_error *error) {
    size_t words = 0;
    for (int i = 0; i < c->program->launch_count; i++)
        words = TR_MAX(words, (size_t)c->program->launches[i].reductions * (size_t)c->blocks[i]);
    words += TR_FRAME_WORDS + (size_t)c->program->buffer_count + (size_t)c->program->slot_count;
    if (words <= state.words) return true;

    if (!reserve_reply(error) || (state.work && !await_reply(c->stream, error))) return false;
    if (state.work && !tr_device.synchronise(c->stream)) tr_device.free(state.work);
    uint64_t work;
    state.work = state.words = 0;
    words = TR_MAX(2 * words, (size_t)FIRST_WORK_WORDS);
    if (!tr_device_did(tr_device.allocate(&work, words * sizeof(tr_bits)), "allocate memory",
                       error))
        return false;
    state.work = work;
    state.words = words;
    tr_bits header[TR_LOG_WORDS] = {[TR_REPLY_WORD] = (uintptr_t)state.reply};
    return send_words(work, header, TR_LOG_WORDS, c->stream, error);
}

static bool time_call(const tr_device_call *c, bool at_end, tr_error *error) {
    return !c->seconds ||
           tr_device_did(tr_device.note_time(at_end, c->stream), "time a kernel", error);
}

static void begin_call(tr_bits *params) {
    params[TR_WORK_PARAM] = state.work;
    params[TR_LAUNCH_PARAM] = ++state.calls << LAUNCH_BITS;
}

bool tr_send_params(void *to, tr_bits *params, int slot_count, void *stream, tr_error *error) {
    if (!reserve_work(&(tr_device_call){&(tr_device_program){0}, .stream = stream}, error))
        return false;
    begin_call(params);
    return send_words((uintptr_t)to, params, TR_SLOT_PARAMS + (size_t)slot_count, stream, error);
}

/* Those that the parameter has no room for go to the end of the work. */
static bool send_other_slots(const tr_device_call *c, tr_bits *slots, tr_error *error) {
    int first = tr_slots_in_parameter(c->program->slot_count);
    size_t count = (size_t)(c->program->slot_count - first);
    if (!count) return true;
    uint64_t to = state.work + (state.words - count) * sizeof *slots;
    bool sent = send_words(to, slots + first, count, c->stream, error);
    slots[first] = to;
    return sent;
}

static bool enqueue(const tr_device_call *c, tr_bits *params, int64_t most_threads,
                    tr_error *error) {
    begin_call(params);
    bool fine = send_other_slots(c, params + TR_SLOT_PARAMS, error) && time_call(c, false, error);
    for (int i = 0; fine && i < c->program->launch_count; i++) {
        const tr_device_launch *launch = &c->program->launches[i];
        int64_t blocks = TR_MIN(c->blocks[i], most_threads / launch->block_size);
        fine = tr_device_did(tr_device.launch(launch, blocks, params, c->stream), "launch a kernel",
                             error);
        params[TR_LAUNCH_PARAM]++;
    }
    return fine && time_call(c, true, error);
}

static bool fetch_words(tr_bits *to, int first_word, size_t count, void *stream, tr_error *error) {
    int result = tr_device.to_host(to, address_of(first_word), count * sizeof *to, stream);
    return tr_device_did(result ? result : tr_device.synchronise(stream), "fetch a kernel's output",
                         error);
}

static bool pass_on_output(const tr_device_call *c, tr_run *run, tr_error *error) {
    tr_bits asked;
    if (!fetch_words(&asked, TR_PRINTED_WORD, 1, c->stream, error)) return false;
    if (!asked) return true;
    size_t words = TR_MIN(asked, (tr_bits)(TR_FRAME_WORDS - TR_LOG_WORDS)), next = 0;
    tr_bits *log = calloc(words, sizeof *log);
    int result = tr_device.fill(address_of(TR_PRINTED_WORD), 0, sizeof *log, c->stream);
    if (!log)
        return !tr_report(error, TR_MEMORY_ERROR, NULL, "out of memory for a kernel's output");
    bool fine = tr_device_did(result, "clear a kernel's output", error) &&
                fetch_words(log, TR_LOG_WORDS, words, c->stream, error);
    for (; fine && next < TR_MIN(words, (size_t)TR_LOG_LENGTH);
         next += (size_t)run->sites[log[next]].count)
        tr_report_site(run, (int)log[next], log + next + 1);
    free(log);
    if (!fine || next == asked) return fine;
    return !tr_report(error, TR_MEMORY_ERROR, NULL, TR_LOST_OUTPUT, TR_LOG_LENGTH);
}

static bool collect(const tr_device_call *c, tr_run *run, tr_error *error) {
    if (!await_reply(c->stream, error)) return false;
    for (int i = 0; i < c->program->result_count; i++)
        run->results[i] = state.reply[TR_RESULT_WORDS + i];
    if (c->seconds && !tr_device_did(tr_device.elapsed(c->seconds), "time a kernel", error))
        return false;
    return (!c->program->prints || pass_on_output(c, run, error)) && nothing_pending(error);
}

/* If each thread has scratch of its own, fewer may run, so that it all fits. */
static bool limit_threads(const tr_device_call *c, tr_bits *slots, int64_t *threads,
                          tr_error *error) {
    size_t bytes[2];
    for (int i = 0; i < 2; i++)
        if (tr_lay_out_scratch(c->program->scratch, slots, i * LARGEST_BLOCK, &bytes[i], error))
            return false;
    if (bytes[0] == bytes[1]) return true;
    int64_t affordable =
        (int64_t)((size_t)MAX_THREADS_SCRATCH * LARGEST_BLOCK / (bytes[1] - bytes[0]));
    *threads = 0;
    for (int i = 0; i < c->program->launch_count; i++) {
        int64_t size = c->program->launches[i].block_size;
        *threads = TR_MAX(*threads, TR_MAX(size, TR_MIN(c->blocks[i] * size, affordable)));
    }
    return true;
}

static bool keep_scratch(size_t bytes, void *stream, tr_error *error) {
    if (state.scratch && bytes <= state.scratch_bytes) return true;
    if (state.scratch) tr_device.free_async(state.scratch, stream);
    uint64_t memory;
    bytes = TR_MAX(bytes, TR_MIN(2 * state.scratch_bytes, (size_t)MAX_KEPT_ON_DEVICE));
    state.scratch = state.scratch_bytes = 0;
    if (!tr_device_did(tr_device.allocate_async(&memory, bytes, stream), "allocate scratch arrays",
                       error))
        return false;
    state.scratch = memory;
    state.scratch_bytes = bytes;
    return true;
}

static void drop_large_scratch(void *stream) {
    if (state.scratch_bytes <= MAX_KEPT_ON_DEVICE) return;
    tr_device.free_async(state.scratch, stream);
    state.scratch = state.scratch_bytes = 0;
}

static bool allocate_scratch(const tr_device_call *c, tr_bits *slots, int64_t *threads,
                             tr_error *error) {
    const tr_scratch_plan *plan = c->program->scratch;
    size_t bytes;
    if (!plan) return true;
    if (!limit_threads(c, slots, threads, error) ||
        tr_lay_out_scratch(plan, slots, (int)TR_MIN(*threads, INT32_MAX), &bytes, error) ||
        !keep_scratch(bytes, c->stream, error))
        return false;
    tr_move_scratch(plan, slots, state.scratch);
    return true;
}

void tr_call_on_device(const tr_device_call *c, tr_run *run) {
    const tr_device_program *program = c->program;
    TR_LOCAL(tr_bits, params, TR_SLOT_PARAMS + program->slot_count);
    TR_LOCAL(tr_mirror, mirrors, c->array_count);
    if (!params || !mirrors) {
        run->stopped = tr_lacks_memory(run->error);
        return;
    }
    params[TR_SITES_PARAM] = (uintptr_t)run->sites;
    int given = program->scratch ? program->scratch->first_slot : program->slot_count;
    memcpy(params + TR_SLOT_PARAMS, run->slots, (size_t)given * sizeof *params);

    int64_t threads = INT64_MAX;
    memset(mirrors, 0, (size_t)c->array_count * sizeof *mirrors);

    bool waits = tr_is_awaited(c);
    if (waits && run->hooks) run->hooks->will_take_long(run->hooks);
    tr_error error;
    bool entered = tr_enter_device(c->stream, &error);
    bool fine = entered && reserve_work(c, &error) &&
                allocate_scratch(c, params + TR_SLOT_PARAMS, &threads, &error) &&
                tr_send_arrays(&tr_device, c, params + TR_SLOT_PARAMS, mirrors, &error) &&
                enqueue(c, params, threads, &error) &&
                tr_fetch_arrays(&tr_device, c, run->slots, mirrors, &error) &&
                (!waits || collect(c, run, &error));
    /* The caller may free its arrays, so no copy of one may be left in the queue. */
    if (entered && !fine && c->array_count) tr_device.synchronise(c->stream);
    if (entered) tr_free_mirrors(&tr_device, c, mirrors);
    if (entered) drop_large_scratch(c->stream);
    tr_leave_device();
    if (!fine) tr_stop_run(run, error.status, NULL, error.message);
}
