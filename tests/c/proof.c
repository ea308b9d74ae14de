/* Range checks are dropped on the word of interval arithmetic, so each kind of step is compared
 * with the operator that it stands for, on every pair of values in many small intervals. */
#include "check.h"

#include "ir/ops.h"
#include "runtime/proof.h"

static const int64_t ends[] = {-128, -127, -9, -2, -1, 0, 1, 2, 7, 8, 126, 127};

static const struct {
    tr_proof_op_kind kind;
    tr_op op; /* For a step that narrows its first operand, the comparison that holds. */
} pairs[] = {{TR_PROOF_ADD, TR_ADD},  {TR_PROOF_SUB, TR_SUB},      {TR_PROOF_MUL, TR_MUL},
             {TR_PROOF_MOD, TR_MOD},  {TR_PROOF_DIV, TR_FLOORDIV}, {TR_PROOF_SHR, TR_SHR},
             {TR_PROOF_AND, TR_AND},  {TR_PROOF_MIN, TR_MIN},      {TR_PROOF_MAX, TR_MAX},
             {TR_PROOF_ABS, TR_ABS},  {TR_PROOF_BELOW, TR_LT},     {TR_PROOF_AT_MOST, TR_LE},
             {TR_PROOF_ABOVE, TR_GT}, {TR_PROOF_AT_LEAST, TR_GE},  {TR_PROOF_UNEQUAL, TR_NE}};

static void check_step(tr_proof_op_kind kind, tr_op op, tr_interval a, tr_interval b) {
    const tr_proof_op steps[] = {{TR_PROOF_RANGE, .range = a},
                                 {TR_PROOF_RANGE, .range = b},
                                 {kind, 0, 1, {INT8_MIN, INT8_MAX}},
                                 {TR_CLAIM_INDEX, 0, .b = 1}};
    tr_interval work[TR_COUNT(steps)];
    uint8_t holds;
    tr_prove(&(tr_proof){steps, TR_COUNT(steps), 1}, NULL, work, &holds);
    CHECK(holds == (a.low >= 0 && a.high < b.low));
    for (int64_t x = a.low; x <= a.high; x++) {
        for (int64_t y = b.low; y <= b.high; y++) {
            bool narrows = tr_op_has(op, TR_COMPARES);
            int64_t value =
                (int64_t)tr_evaluate(op, narrows ? TR_BOOL : TR_I8, (tr_type[]){TR_I8, TR_I8},
                                     (tr_bits[]){(tr_bits)x, (tr_bits)y, 0});
            if (narrows && !value) continue;
            if (narrows) value = x;
            CHECK(work[2].low <= value && value <= work[2].high);
        }
    }
}

int main(void) {
    enum { REACH = 3, INTERVALS = TR_COUNT(ends) * REACH };
    tr_interval intervals[INTERVALS];
    for (int i = 0; i < INTERVALS; i++)
        intervals[i] =
            (tr_interval){ends[i / REACH], ends[TR_MIN(i / REACH + i % REACH, TR_COUNT(ends) - 1)]};
    for (int k = 0; k < TR_COUNT(pairs); k++)
        for (int i = 0; i < INTERVALS * INTERVALS; i++)
            check_step(pairs[k].kind, pairs[k].op, intervals[i / INTERVALS],
                       intervals[i % INTERVALS]);
    return 0;
}
