/* The part of XLA's foreign function interface that the handler uses, as xla/ffi/api/c_api.h lays it
 * out. It is declared here so that building needs no JAX; tests/xla_caller.c compares the
 * two. XLA only ever adds to the end of a structure, and each says how long it is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TR_XLA_MAJOR = 0, TR_XLA_OLDEST_MINOR = 1 };
enum { TR_XLA_METADATA = 1 };
enum { TR_XLA_EXECUTE = 3 };
enum { TR_XLA_BUFFER = 1 };
enum { TR_XLA_SCALAR = 3 };

enum {
    TR_XLA_RESOURCE_EXHAUSTED = 8,
    TR_XLA_FAILED_PRECONDITION = 9,
    TR_XLA_OUT_OF_RANGE = 11,
    TR_XLA_INTERNAL = 13,
};

enum {
    TR_XLA_PRED = 1,
    TR_XLA_S8,
    TR_XLA_S16,
    TR_XLA_S32,
    TR_XLA_S64,
    TR_XLA_U8,
    TR_XLA_U16,
    TR_XLA_U32,
    TR_XLA_U64,
    TR_XLA_F16,
    TR_XLA_F32,
    TR_XLA_F64,
};

typedef struct tr_xla_extension {
    size_t struct_size;
    int type;
    struct tr_xla_extension *next;
} tr_xla_extension;

/* How most structures start. */
#define TR_XLA_HEAD                                                                                \
    size_t struct_size;                                                                            \
    tr_xla_extension *extension_start

typedef struct {
    TR_XLA_HEAD;
    int major_version, minor_version;
} tr_xla_version;

typedef struct {
    size_t struct_size;
    tr_xla_version api_version;
    uint32_t traits;
} tr_xla_metadata;

typedef struct {
    tr_xla_extension extension_base;
    tr_xla_metadata *metadata;
} tr_xla_metadata_extension;

typedef struct {
    TR_XLA_HEAD;
    int dtype;
    void *data;
    int64_t rank;
    int64_t *dims;
} tr_xla_buffer;

typedef struct {
    int dtype;
    void *value;
} tr_xla_scalar;

/* The operands, or the results. */
typedef struct {
    TR_XLA_HEAD;
    int64_t size;
    int *types;
    void **args;
} tr_xla_list;

typedef struct {
    TR_XLA_HEAD;
    int64_t size;
    int *types;
    void **names;
    void **attrs;
} tr_xla_attributes;

typedef struct {
    TR_XLA_HEAD;
    const char *message;
    int errc;
} tr_xla_new_error;

typedef struct {
    TR_XLA_HEAD;
    void *ctx;
    void *stream;
} tr_xla_get_stream;

typedef struct {
    TR_XLA_HEAD;
    void *ctx;
    int32_t device_ordinal;
} tr_xla_get_device;

/* Each function returns an error, or NULL. */
typedef struct {
    TR_XLA_HEAD;
    tr_xla_version api_version;
    const void *internal_api;
    void *(*new_error)(tr_xla_new_error *args);
    void *before_stream[3];
    void *(*get_stream)(tr_xla_get_stream *args);
    void *before_device[12];
    void *(*get_device)(tr_xla_get_device *args);
} tr_xla_api;

typedef struct {
    TR_XLA_HEAD;
    const tr_xla_api *api;
    void *ctx;
    int stage;
    tr_xla_list args, rets;
    tr_xla_attributes attrs;
} tr_xla_frame;
