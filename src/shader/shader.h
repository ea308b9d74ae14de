/* Legalisation for WGSL: the passes that follow the cutting into launches, in order. They leave only
 * what the language has. */
#pragma once

#include "ir/build.h"
#include "webgpu/interface.h"

typedef struct tr_shader_goal {
    unsigned features; /* Of the adapter. */
    const int
        *bindings;   /* By buffer of the instance. Arrays in one piece of memory have the same. */
    bool *uses_site; /* The passes set these: by site, whether it is left, */
    bool prints;     /* and whether any of those prints or warns. */
    /* By launch: it may stop early, and must be repeated until TR_WORK_POINT is 0. */
    bool *resumes;
    int work_slots;
} tr_shader_goal;

void tr_refuse_missing_types(tr_ir *ir); /* This one is earlier, before any array is added. */
void tr_frame_launches(tr_ir *ir);
void tr_emulate_operators(tr_ir *ir);
void tr_lower_to_words(tr_ir *ir);
void tr_promote_integers(tr_ir *ir);
void tr_split_into_pairs(tr_ir *ir);
void tr_structure_control(tr_ir *ir); /* The last pass: simplifying would undo it. */

/* ---- For the passes' own use ---- */

static inline bool tr_has_feature(const tr_ir *ir, unsigned feature) {
    return ir->shader->features & feature;
}

/* One that is not among the kernel's own. */
tr_node *tr_new_param(tr_ir *ir, const char *name, tr_type type, int slot);

/* A value's bits as an unsigned integer of its size, and the reverse. */
tr_node *tr_bits_of_value(tr_builder *b, tr_node *value);
tr_node *tr_value_of_bits(tr_builder *b, tr_type type, tr_node *bits);

/* The low or the high word of such bits. */
tr_node *tr_word_of(tr_builder *b, tr_node *bits, int half);
tr_node *tr_join_words(tr_builder *b, tr_type type, tr_node *low, tr_node *high);

/* Replaces a FOR by a LOOP with a counter. */
void tr_count_in_variable(tr_ir *ir, tr_node *loop);

/* Lets a BLOCK of serial code end early, and go on later. Returns the variables that must last from one
 * to the other, which are declared before it. The first is 0 unless it has ended early. */
tr_nodes tr_make_resumable(tr_ir *ir, tr_node *region);
