/* The adapter's buffers, and copies to and from them. WebGPU copies only whole words. */
#include "webgpu/queue.h"

#include <stdlib.h>

enum { WORD = 4, GRANULE = 16, MOST_UNRELEASED = 64 << 20 };

typedef struct {
    void *buffer;
    uint64_t bytes;
    uint32_t next_free;
} entry;

static struct {
    entry *entries;
    uint32_t count, first_free; /* That is `count` if none is free. */
    uint64_t unreleased;        /* Bytes that may be held until the queue is next awaited. */
} table;

static entry *entry_at(uint64_t address) {
    return &table.entries[(address ^ 1ULL << TR_ADAPTER_MARK_BIT) >> TR_OFFSET_BITS];
}

void *tr_buffer_at(uint64_t address) { return entry_at(address)->buffer; }
uint64_t tr_size_at(uint64_t address) { return entry_at(address)->bytes; }

void *tr_new_buffer(uint64_t bytes, uint64_t usage) {
    if (!tr_all_is_well()) return NULL;
    void *buffer = tr_wg.new_buffer(tr_web.device, &(tr_wg_buffer){.usage = usage, bytes});
    if (tr_all_is_well()) return buffer;
    tr_wg.release_buffer(buffer);
    return NULL;
}

static bool has_free_entry(void) {
    if (table.first_free < table.count) return true;
    uint32_t count = 2 * table.count + GRANULE;
    entry *entries = realloc(table.entries, count * sizeof *entries);
    if (!entries) tr_note_problem(TR_MEMORY_ERROR, "out of memory");
    if (!entries) return false;
    for (table.entries = entries; table.count < count; table.count++)
        entries[table.count].next_free = table.count + 1;
    return true;
}

uint64_t tr_new_memory(uint64_t bytes) {
    if (bytes > tr_web.adapter.largest_array)
        tr_note_problem(TR_MEMORY_ERROR, "an array on %s may have %llu bytes, but this needs %llu",
                        tr_web.adapter.name, (unsigned long long)tr_web.adapter.largest_array,
                        (unsigned long long)bytes);
    bytes = (TR_MAX(bytes, 1) + GRANULE - 1) / GRANULE * GRANULE;
    void *buffer = has_free_entry()
                       ? tr_new_buffer(bytes, TR_WG_STORAGE | TR_WG_COPY_SOURCE | TR_WG_COPY_TARGET)
                       : NULL;
    if (!buffer) return 0;
    uint64_t number = table.first_free;
    table.first_free = table.entries[number].next_free;
    table.entries[number] = (entry){buffer, bytes};
    return 1ULL << TR_ADAPTER_MARK_BIT | number << TR_OFFSET_BITS;
}

static void note_release(uint64_t bytes) {
    table.unreleased += bytes;
    if (table.unreleased < MOST_UNRELEASED) return;
    tr_await_queue();
    table.unreleased = 0;
}

/* Work that is still to be done keeps its buffers alive. */
void tr_free_memory(uint64_t address) {
    if (!address) return;
    entry *e = entry_at(address);
    tr_wg.release_buffer(e->buffer);
    e->next_free = table.first_free;
    table.first_free = (uint32_t)(e - table.entries);
    note_release(e->bytes);
}

/* ---- Copies ---- */

static void note_mapping(int status, tr_wg_text message, void *is_done, void *more) {
    *(bool *)is_done = true;
    if (status != TR_WG_SUCCESS)
        tr_note_problem(TR_DEVICE_ERROR, "WebGPU could not copy from the adapter: %.*s",
                        (int)message.length, message.data);
}

void tr_fetch_bytes(void *to, uint64_t from, size_t bytes) {
    size_t skew = from % WORD, size = (skew + bytes + WORD - 1) / WORD * WORD;
    void *landing = bytes ? tr_new_buffer(size, TR_WG_MAP_READ | TR_WG_COPY_TARGET) : NULL;
    if (!landing) return;
    void *encoder = tr_wg.new_encoder(tr_web.device, NULL);
    tr_wg.copy(encoder, tr_buffer_at(from), (uint32_t)from - skew, landing, 0, size);
    tr_submit(encoder);
    bool is_done = false;
    tr_wg.map(landing, TR_WG_MAP_READ, 0, size,
              (tr_wg_callback){NULL, TR_WG_SPONTANEOUS, (void (*)(void))note_mapping, {&is_done}});
    while (!is_done) tr_await_queue();
    if (tr_all_is_well()) {
        memcpy(to, tr_wg.mapped(landing, 0, size) + skew, bytes);
        tr_wg.unmap(landing);
    }
    tr_wg.release_buffer(landing);
}

/* `from` is NULL for zeros. The bytes are whole words, or lie within one. */
static void send_part(uint64_t to, const char *from, size_t bytes) {
    char word[WORD] = {0};
    if (bytes && bytes < WORD) {
        size_t skew = to % WORD;
        tr_fetch_bytes(word, to -= skew, WORD);
        memcpy(word + skew, from ? from : "\0\0\0", bytes);
        from = word;
        bytes = WORD;
    }
    if (!bytes || !tr_all_is_well()) return;
    void *encoder = tr_wg.new_encoder(tr_web.device, NULL);
    if (from)
        tr_wg.write(tr_web.queue, tr_buffer_at(to), (uint32_t)to, from, bytes);
    else
        tr_wg.clear(encoder, tr_buffer_at(to), (uint32_t)to, bytes);
    tr_submit(encoder);
    note_release(from ? bytes : 0);
}

static void send_bytes(uint64_t to, const char *from, size_t bytes) {
    size_t head = TR_MIN(bytes, -to % WORD), tail = (bytes - head) % WORD;
    send_part(to, from, head);
    send_part(to + bytes - tail, from ? from + bytes - tail : NULL, tail);
    send_part(to + head, from ? from + head : NULL, bytes - head - tail);
}

void tr_clear_bytes(uint64_t at, size_t bytes) { send_bytes(at, NULL, bytes); }

/* ---- For mirrors ---- */

static void pass_on_problem(int result, const char *what, tr_error *error) {
    *error = tr_web.problem;
}
static int outcome(void *stream) { return !tr_all_is_well(); }

static int allocate_mirror(uint64_t *memory, size_t bytes, void *stream) {
    return !(*memory = tr_new_memory(bytes));
}

static int free_mirror(uint64_t memory, void *stream) {
    tr_free_memory(memory);
    return 0;
}

static int to_adapter(uint64_t to, const void *from, size_t bytes, void *stream) {
    send_bytes(to, from, bytes);
    return outcome(stream);
}

static int to_host(void *to, uint64_t from, size_t bytes, void *stream) {
    tr_fetch_bytes(to, from, bytes);
    return outcome(stream);
}

const tr_device_table tr_adapter_memory = {.fail = pass_on_problem,
                                           .synchronise = outcome,
                                           .allocate_async = allocate_mirror,
                                           .free_async = free_mirror,
                                           .to_device = to_adapter,
                                           .to_host = to_host};

/* ---- For hosts ---- */

tr_status tr_adapter_allocate(void **memory, size_t bytes, tr_error *error) {
    if (!tr_enter_adapter(error)) return error->status;
    *memory = (void *)(uintptr_t)tr_new_memory(bytes);
    return tr_leave_adapter(error);
}

void tr_adapter_free(void *memory) {
    tr_error ignored;
    if (!tr_enter_adapter(&ignored)) return;
    tr_free_memory((uintptr_t)memory);
    tr_leave_adapter(&ignored);
}

tr_status tr_adapter_write(void *to, const void *from, size_t bytes, tr_error *error) {
    if (!tr_enter_adapter(error)) return error->status;
    send_bytes((uintptr_t)to, from, bytes);
    return tr_leave_adapter(error);
}

tr_status tr_adapter_clear(void *memory, size_t bytes, tr_error *error) {
    return tr_adapter_write(memory, NULL, bytes, error);
}

tr_status tr_adapter_read(void *to, const void *from, size_t bytes, tr_error *error) {
    if (!tr_enter_adapter(error)) return error->status;
    tr_fetch_bytes(to, (uintptr_t)from, bytes);
    return tr_leave_adapter(error) ? error->status : tr_adapter_sync(error);
}
