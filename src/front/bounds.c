/* bounds.c: give a loop's bounds the type of its variable, and do away with its step.
 *     for i in range(a, b, step)    =>    for k in range(count): i = a + k * step */
#include "front/evaluate.h"

/* Only i64 bounds can be so far apart, or a step so large, that its size is no i64. */
static void refuse_vast_span(tr_builder *b, const tr_node *loop, tr_node *span) {
    tr_node *backwards = tr_binary(b, TR_LT, loop->in[1], loop->in[0]);
    tr_node *wraps = tr_binary(b, TR_NE, backwards, tr_with_number(b, TR_LT, span, 0));
    tr_node *has_no_size =
        tr_with_number(b, TR_EQ, tr_binary(b, TR_MIN, span, loop->in[2]), (double)INT64_MIN);
    tr_fail_if(b, tr_binary(b, TR_OR, wraps, has_no_size), TR_OVERFLOW_ERROR,
               "the length or the step of this range does not fit in i64");
}

static void count_steps(tr_builder *b, tr_node *loop) {
    tr_node *begin = loop->in[0], *step = loop->in[2], *wide_step = tr_cast(b, TR_I64, step);
    tr_fail_if(b, tr_with_number(b, TR_EQ, step, 0), TR_VALUE_ERROR, "the step of a range is zero");
    tr_node *span =
        tr_binary(b, TR_SUB, tr_cast(b, TR_I64, loop->in[1]), tr_cast(b, TR_I64, begin));
    if (loop->type == TR_I64) refuse_vast_span(b, loop, span);
    span = tr_select(b, tr_with_number(b, TR_LT, step, 0), tr_unary(b, TR_NEG, span), span);
    tr_node *size = tr_unary(b, TR_ABS, wide_step);
    tr_node *count = tr_binary(b, TR_FLOORDIV, tr_with_number(b, TR_SUB, span, 1), size);
    count = tr_with_number(b, TR_MAX, tr_with_number(b, TR_ADD, count, 1), 0);
    if (loop->type == TR_I32)
        tr_fail_if(b, tr_with_number(b, TR_GT, count, INT32_MAX), TR_OVERFLOW_ERROR,
                   "this range needs 64-bit bounds; cast one to ti.i64");
    loop->count = 2;
    loop->in[0] = tr_number(b, loop, 0);
    loop->in[1] = tr_cast(b, loop->type, count);

    tr_node *index = loop->body.first;
    tr_builder inside = tr_before(b->ir, index);
    index->in[0] = tr_binary(&inside, TR_ADD, tr_binary(&inside, TR_MUL, loop, step), begin);
}

void tr_convert_bounds(tr_builder *b, tr_node *loop) {
    tr_node *first_axis = loop;
    while (first_axis->loop.joined) first_axis = tr_parent(first_axis);
    tr_builder outside = tr_before(b->ir, first_axis);
    for (int i = 0; i < loop->count; i++) {
        tr_node *bound = tr_original(loop->in[i]);
        if (bound->type == TR_U64)
            tr_fail_if(&outside,
                       tr_binary(&outside, TR_GT, bound, tr_const(b->ir, TR_U64, INT64_MAX)),
                       TR_OVERFLOW_ERROR, "a bound of this loop does not fit in i64");
        loop->in[i] = tr_cast(b, loop->type, bound);
    }
    if (loop->count == 3) count_steps(b, loop);
}
