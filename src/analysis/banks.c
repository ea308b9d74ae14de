#include "analysis/banks.h"

enum {
    BANKS = 32,
    BANK_BYTES = 4,
    LANES = 32,
    MAX_VISITS = 100,
    MAX_SAMPLES = 64, /* Of accesses. Unrolling repeats them with one pattern. */
};

tr_node *tr_team_around(const tr_node *n) {
    tr_node *loop = tr_loop_around(n);
    while (loop && !loop->loop.gpu.is_team) loop = tr_loop_around(loop);
    return loop;
}

typedef struct {
    const tr_node *team;
    int thread, visits;
    bool is_exact;
} evaluation;

static tr_bits evaluate(evaluation *e, const tr_node *n) {
    if (n->kind == TR_CONST) return n->bits;
    if (n == e->team) return evaluate(e, n->in[0]) + (tr_bits)e->thread;
    if (n->kind != TR_OP || --e->visits < 0) {
        e->is_exact = false;
        return 0;
    }
    tr_type types[3] = {0};
    tr_bits operands[3] = {0};
    for (int i = 0; i < n->count; i++) {
        types[i] = n->in[i]->type;
        operands[i] = evaluate(e, n->in[i]);
    }
    return tr_evaluate(n->op, n->type, types, operands);
}

int64_t tr_index_in_thread(const tr_node *index, const tr_node *team, int thread, bool *is_exact) {
    evaluation e = {team, thread, MAX_VISITS, true};
    int64_t value = (int64_t)evaluate(&e, index);
    *is_exact &= e.is_exact;
    return value;
}

/* ---- Banks ---- */

typedef struct {
    uint32_t rows[LANES], columns[LANES];
} request;

static request first_request(const tr_node *access, const tr_node *team, const int64_t *extents) {
    request r = {0};
    int last = access->access.buffer->rank - 1;
    for (int lane = 0; lane < LANES; lane++) {
        for (int axis = 0; axis <= last; axis++) {
            uint32_t index =
                (uint32_t)tr_index_in_thread(access->in[axis], team, lane, &(bool){true});
            if (axis < last) r.rows[lane] = r.rows[lane] * (uint32_t)extents[axis] + index;
            r.columns[lane] = index;
        }
    }
    return r;
}

/* Lanes that want other words of one bank take turns. Wide elements go half a warp at a time. */
static int extra_turns(const request *r, uint32_t row_length, int bytes) {
    int together = bytes > BANK_BYTES ? LANES / 2 : LANES, turns = 0;
    for (int first = 0; first < LANES; first += together) {
        uint32_t words[LANES];
        int wanted[BANKS] = {0}, most = 0;
        for (int lane = first; lane < first + together; lane++) {
            words[lane] =
                (r->rows[lane] * row_length + r->columns[lane]) * (uint32_t)bytes / BANK_BYTES;
            int same = first;
            while (words[same] != words[lane]) same++;
            wanted[words[lane] % BANKS] += same == lane;
            most = TR_MAX(most, wanted[words[lane] % BANKS]);
        }
        turns += most - 1;
    }
    return turns;
}

int tr_best_padding(tr_ctx *cx, tr_nodes accesses, const int64_t *extents) {
    if (!accesses.count || accesses.items[0]->access.buffer->rank < 2) return 0;
    const tr_buffer *array = accesses.items[0]->access.buffer;
    request *requests = TR_NEW(cx, request, MAX_SAMPLES);
    int bytes = tr_types[array->type].bytes;
    int count = 0, best = 0, fewest = INT32_MAX;
    for (int i = 0; i < accesses.count; i += accesses.count / MAX_SAMPLES + 1) {
        const tr_node *team = tr_team_around(accesses.items[i]);
        if (team) requests[count++] = first_request(accesses.items[i], team, extents);
    }
    for (int padding = 0; padding < BANKS; padding++) {
        int turns = 0;
        /* Only rows of whole words look the same to each warp. */
        if ((extents[array->rank - 1] + padding) * bytes % BANK_BYTES) continue;
        for (int i = 0; i < count; i++)
            turns +=
                extra_turns(&requests[i], (uint32_t)(extents[array->rank - 1] + padding), bytes);
        if (turns < fewest) best = padding;
        fewest = TR_MIN(fewest, turns);
    }
    return best;
}
