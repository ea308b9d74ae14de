/* Launches a variant of a kernel that was exported for CUDA. */
#include "runtime/device.h"

static bool find_once(tr_linked_program *linked, tr_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (linked->is_found) return true;
    pthread_mutex_lock(&lock);
    bool found = linked->is_found || !tr_load_program(&linked->program, NULL, linked->find, error);
    linked->is_found = found;
    pthread_mutex_unlock(&lock);
    return found;
}

/* A launch is right for any number of blocks, so each gets as many as fill the device. */
void tr_launch_linked(tr_linked_program *linked, tr_run *run) {
    const tr_device_program *program = &linked->program;
    tr_error error;
    const tr_device_limits *limits = tr_open_device(&error);
    if (!limits || !find_once(linked, &error)) {
        tr_stop_run(run, error.status, NULL, error.message);
        return;
    }
    int64_t blocks[program->launch_count + 1];
    for (int i = 0; i < program->launch_count; i++) {
        const tr_device_launch *launch = &program->launches[i];
        blocks[i] = launch->block_size == 1 ? 1 : tr_blocks_to_fill(limits, launch);
    }
    /* An export has no later call that could report an error. */
    tr_device_call call = {program, blocks, .stream = run->stream, .waits = program->may_fail};
    tr_call_on_device(&call, run);
}
