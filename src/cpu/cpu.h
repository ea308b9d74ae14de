/* The CPU back end: LLVM text for IR that has been vectorised, and its machine code. */
#pragma once

#include "loops/loops.h"

typedef struct {
    const char *name; /* As in TREADLE_ISA. */
    const char *triple, *cpu, *features;
    tr_machine machine;
    char libmvec[3]; /* The letter that names glibc's vector functions of 128, 256 and 512 bits. */
} tr_isa;

/* The named instruction set or, for NULL, the host's best. Returns NULL for an unknown name. */
const tr_isa *tr_find_isa(const char *name);
bool tr_host_runs(const tr_isa *isa);
extern const char tr_isa_names[];

/* The module's one public function is `void entry(tr_run *)`. */
const char *tr_emit_llvm(const tr_ir *ir, const tr_isa *isa);

/* A module with several such functions. */
typedef struct {
    const tr_ir *ir;
    const char *name;
} tr_entry;

const char *tr_emit_llvm_module(tr_ctx *cx, const tr_entry *entries, int count, const tr_isa *isa);

/* ---- jit.c. The caller keeps two threads from using LLVM at once. ---- */

/* Names whatever, beside the text, decides the machine code; NULL in a build without LLVM. */
extern const char *const tr_llvm_identity;

typedef enum { TR_OBJECT_TO_LOAD, TR_OBJECT_TO_LINK, TR_ASSEMBLY_TEXT } tr_llvm_output;

tr_blob tr_compile_llvm(tr_ctx *cx, const char *text, const tr_isa *isa, tr_llvm_output kind);

typedef struct {
    void (*entry)(tr_run *run);
    void *owner;
} tr_code;

tr_code tr_load_object(tr_ctx *cx, tr_blob object);
void tr_unload(tr_code code);

/* Whether this process can link to the named function of glibc's vector maths library. */
bool tr_has_vector_function(const char *name);
