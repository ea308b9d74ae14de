/* What the files that write LLVM's text form share. The text uses typed pointers, which every LLVM
 * from 14 on can read, and flags that the C API of the older ones cannot set. */
#pragma once

#include "base/names.h"
#include "cpu/cpu.h"

typedef struct {
    tr_text head; /* The entry block: allocas, and loads of arguments at their first use. */
    tr_text body;
    const char **slots; /* By slot: the register that holds it, once loaded. */
    const char **stack; /* By buffer: its alloca. */
    const char *copies[TR_MAX_TARGETS];
    bool counts_fuel, streams;
    int vectors; /* The most nodes with lanes that one of its blocks has. */
} tr_function;

typedef struct {
    tr_ctx *cx;
    const tr_ir *ir;
    const tr_isa *isa;
    tr_text functions, declarations;
    tr_names declared;
    tr_function *function;
    const char **values;   /* By id. */
    const char **counters; /* By the id of a FOR: its index, as an i64. */
    const tr_node *task;   /* The one whose function this is, if any. */
    const char *totals;    /* Of the last task. */
    int earlier_tasks;     /* Of the kernels before this one in the module. */
    int temporaries;
} tr_emitter;

/* A value's type, and a register or constant that holds it. */
typedef struct {
    tr_type type;
    int lanes;
    const char *text;
} tr_operand;

#define TR_UNLIKELY ", !prof !{!\"branch_weights\", i32 1, i32 100000}"

/* ---- emit.c ---- */
const char *tr_llvm_type(tr_emitter *e, tr_type type, int lanes);
const char *tr_llvm_suffix(tr_emitter *e, tr_type type, int lanes); /* As in an intrinsic's name. */
const char *tr_typed(tr_emitter *e, tr_operand x);                  /* "i32 %5" */
tr_operand tr_llvm_constant(tr_emitter *e, tr_type type, int lanes, tr_bits bits);
tr_operand tr_operand_of(tr_emitter *e, const tr_node *n);

/* Each writes an instruction. The first two give it a new register, and return that. */
const char *tr_compute(tr_emitter *e, const char *format, ...) TR_PRINTF(2);
const char *tr_compute_at_entry(tr_emitter *e, const char *format, ...) TR_PRINTF(2);
void tr_line(tr_emitter *e, const char *format, ...) TR_PRINTF(2);

const char *tr_new_label(tr_emitter *e);
void tr_declare_function(tr_emitter *e, const char *name, const char *format, ...) TR_PRINTF(3);
/* LLVM takes quadratic time over a long basic block, and over values that all live at once. So such a
 * kernel loads each slot where it is used, and has its blocks cut short. */
static inline bool tr_has_many_slots(const tr_emitter *e) {
    return e->ir->buffers.count > 256 || e->ir->params.count > 256;
}

const char *tr_slot(tr_emitter *e, int slot); /* An i64. */

/* Loads a value of LLVM type `type` from so many bytes into the structure at `base`, on entry. */
const char *tr_field(tr_emitter *e, const char *base, size_t offset, const char *type);

/* ---- emit_value.c ---- */
tr_operand tr_emit_cast(tr_emitter *e, tr_type type, tr_operand x);
const char *tr_llvm_numbers(tr_emitter *e, const char *type, int first, int count); /* A vector. */
tr_operand tr_emit_splat(tr_emitter *e, tr_operand x, int lanes);
/* The first lanes, or more with the new ones undefined. */
tr_operand tr_resize(tr_emitter *e, tr_operand x, int lanes);
const char *tr_emit_value(tr_emitter *e, const tr_node *n);

/* ---- emit_memory.c ---- */
const char *tr_emit_access(tr_emitter *e, const tr_node *n);

/* ---- emit_lookup.c ---- */
const char *tr_emit_lookup(tr_emitter *e, const tr_node *n, const char *memory);
