/* Brings back what shaders leave in the work buffer: errors, results and output. */
#include "webgpu/queue.h"

#include <stdlib.h>

static struct {
    uint64_t memory;
    bool may_have_failed; /* A call has been made since the last look. */
    tr_error pending;     /* Read from the adapter, and not yet reported. */
} work;

static uint64_t address_of(int slot) { return work.memory + (size_t)slot * sizeof(tr_bits); }

/* The caller frees them. NULL after a problem. */
static tr_bits *fetch_slots(int first, size_t count) {
    tr_bits *slots = malloc(count * sizeof *slots);
    if (slots)
        tr_fetch_bytes(slots, address_of(first), count * sizeof *slots);
    else
        tr_note_problem(TR_MEMORY_ERROR, "out of memory for a kernel's output");
    if (tr_all_is_well()) return slots;
    free(slots);
    return NULL;
}

static tr_bits as_host_holds(tr_type type, tr_bits slot) {
    if (type == TR_F64) return slot;
    return tr_is_float(type) ? tr_read_element(TR_F32, &slot) : tr_wrap(type, slot);
}

/* `record` has a site, and its values. Returns its length. */
static size_t report_record(tr_run *run, tr_bits *record) {
    int index = (int)(uint32_t)record[0];
    const tr_site *site = &run->sites[index];
    for (int i = 0; i + 1 < site->count; i++)
        record[1 + i] = as_host_holds(site->pieces[i].type, record[1 + i]);
    tr_report_site(run, index, record + 1);
    return (size_t)site->count;
}

static void keep_error(void) {
    tr_bits *record = fetch_slots(TR_WORK_ERROR, TR_WORK_LOG - TR_WORK_ERROR);
    if (!record) return;
    tr_run run = {.sites = (const tr_site *)(uintptr_t)record[0], .error = &work.pending};
    tr_begin_run(&run);
    if (!work.pending.status) report_record(&run, record + 1);
    free(record);
    tr_clear_bytes(address_of(TR_WORK_FAILED), sizeof(tr_bits));
}

static void pass_on_output(tr_run *run, size_t asked) {
    size_t length = TR_MIN(asked, (size_t)(TR_WORK_FRAME - TR_WORK_LOG)), next = 0;
    tr_bits *log = fetch_slots(TR_WORK_LOG, length);
    tr_clear_bytes(address_of(TR_WORK_PRINTED), sizeof *log);
    while (log && next < TR_MIN(length, (size_t)TR_LOG_LENGTH))
        next += report_record(run, log + next);
    free(log);
    if (next != asked) tr_note_problem(TR_MEMORY_ERROR, TR_LOST_OUTPUT, TR_LOG_LENGTH);
}

void tr_collect(const tr_shader *shader, tr_run *run) {
    int results = shader ? shader->program.result_count : 0;
    if (!work.may_have_failed) return;
    tr_bits *reply =
        fetch_slots(TR_WORK_FAILED, TR_WORK_RESULTS - TR_WORK_FAILED + (size_t)results);
    if (!reply) return;
    work.may_have_failed = false;
    if (reply[0]) keep_error();
    for (int i = 0; i < results; i++)
        run->results[i] =
            as_host_holds(shader->results[i], reply[TR_WORK_RESULTS - TR_WORK_FAILED + i]);
    size_t printed = reply[TR_WORK_PRINTED - TR_WORK_FAILED];
    free(reply);
    if (printed && run) pass_on_output(run, printed);
}

void tr_raise_pending(void) {
    if (!work.pending.status || !tr_all_is_well()) return;
    tr_web.problem = work.pending;
    work.pending.status = TR_OK;
}

uint64_t tr_begin_work(int slots) {
    size_t bytes = (size_t)slots * sizeof(tr_bits);
    if (work.memory && tr_size_at(work.memory) < bytes) {
        tr_collect(NULL, NULL);
        tr_free_memory(work.memory);
        work.memory = 0;
    }
    if (!work.memory) work.memory = tr_new_memory(bytes + bytes / 2);
    work.may_have_failed = work.memory;
    return work.memory;
}

tr_status tr_adapter_sync(tr_error *error) {
    if (!tr_adapter_is_open() || !tr_enter_adapter(error)) return TR_OK;
    tr_collect(NULL, NULL);
    tr_raise_pending();
    return tr_leave_adapter(error);
}
