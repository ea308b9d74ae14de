/* Ahead-of-time output: a header and code for a C project that has neither Python nor LLVM. */
#pragma once

#include "driver/driver.h"
#include "emit/emit.h"
#include "runtime/exported.h"

typedef struct {
    const tr_instance *usual;
    const tr_arg *samples;
    tr_instance *large; /* NULL if `usual` serves for large calls, or none can. */
} tr_export_instances;

/* Writes the files for these kernels into `folder`, or fails and writes nothing. `path` is that of
 * their source, and gives the files and the functions their names. */
void tr_export_kernels(tr_ctx *cx, const char *path, const tr_export_instances *instances,
                       int count, const char *emit, const char *folder);

/* ---- For the export's own files ---- */

typedef enum { TR_EXPORT_C, TR_EXPORT_OBJECT, TR_EXPORT_CUDA, TR_EXPORT_WEBGPU } tr_export_kind;

typedef struct tr_export_kernel {
    tr_export_kind kind;
    const tr_instance *instance;
    const char *name;        /* Of its public function. */
    const uint8_t *assumed;  /* As in tr_exported. */
    tr_assumption first;     /* It has no variants that assume more. */
    const tr_guess *guesses; /* As in tr_exported. */
    tr_entry variants[TR_ASSUMPTIONS];
    struct tr_export_kernel *large;
} tr_export_kernel;

/* ---- variants.c: fills in `assumed` and the variants' IR. ---- */
void tr_make_variants(tr_ctx *cx, tr_export_kernel *kernel);

/* Gives `assumed`. `fixed` is NULL, or has the values of the slots that no call can change. */
const uint8_t *tr_provable_claims(tr_ctx *cx, const tr_instance *instance, bool may_guess,
                                  const tr_bits *fixed, const bool *is_fixed);
const uint8_t *tr_assumed_claims(tr_ctx *cx, const tr_instance *instance, const uint8_t *assumed,
                                 tr_assumption assumption);

/* ---- launches.c ---- */

typedef struct {
    tr_printer *printer;
    tr_text launches, finders; /* CUDA */
    tr_text entries;           /* C */
} tr_cuda_export;

void tr_export_launches(tr_cuda_export *out, const tr_instance *instance, const tr_entry *variant);

/* ---- tables.c ---- */

typedef struct {
    tr_printer *printer;
    tr_text text;
    tr_names defined; /* From a definition to its name, so that equal ones are shared. */
} tr_tables;

const char *tr_type_constant(tr_ctx *cx, tr_type type); /* Such as "TR_F32". */

/* Defines the kernel's tr_exported, and what that points to. Returns its name. */
const char *tr_print_tables(tr_tables *tables, const tr_export_kernel *kernel, const char *isa);

/* ---- interface.c: a kernel's public function ---- */
void tr_declare_export(tr_printer *p, tr_text *out, const tr_export_kernel *kernel);
void tr_define_export(tr_printer *p, tr_text *out, const tr_export_kernel *kernel,
                      const char *table);

/* ---- sources.c ---- */

/* The text of one of our own files, by the path that includes it. */
const char *tr_embedded_file(tr_ctx *cx, const char *path);

/* The runtime as one header, in which everything is static. */
const char *tr_runtime_text(tr_ctx *cx, tr_export_kind kind);

/* ---- files.c ---- */

typedef struct {
    const char *name;
    tr_blob content;
} tr_output;

/* Makes the folder if need be. No file is replaced until all have been written. */
void tr_write_outputs(tr_ctx *cx, const char *folder, const tr_output *outputs, int count);
