/* Calls the handler as XLA does on a GPU, through XLA's own header, and fails to compile if
 * python/ext/xla.h disagrees with that. */
#include "xla.h"

#include <stdio.h>
#include <xla/ffi/api/c_api.h>

#define SAME_AT(ours, our_member, theirs, member)                                                  \
    _Static_assert(offsetof(ours, our_member) == offsetof(theirs, member) &&                       \
                       sizeof(((ours *)0)->our_member) == sizeof(((theirs *)0)->member),           \
                   #member)
#define SAME(ours, theirs, member) SAME_AT(tr_xla_##ours, member, XLA_FFI_##theirs, member)
#define EQUAL(name, prefix) _Static_assert((int)TR_XLA_##name == XLA_FFI_##prefix##_##name, #name)

SAME(version, Api_Version, major_version);
SAME(version, Api_Version, minor_version);
SAME(metadata, Metadata, api_version);
SAME(metadata, Metadata, traits);
SAME(metadata_extension, Metadata_Extension, extension_base.type);
SAME(metadata_extension, Metadata_Extension, extension_base.next);
SAME(metadata_extension, Metadata_Extension, metadata);
SAME(buffer, Buffer, dtype);
SAME(buffer, Buffer, data);
SAME(buffer, Buffer, rank);
SAME(buffer, Buffer, dims);
SAME(scalar, Scalar, dtype);
SAME(scalar, Scalar, value);
SAME(new_error, Error_Create_Args, message);
SAME(new_error, Error_Create_Args, errc);
SAME(get_stream, Stream_Get_Args, ctx);
SAME(get_stream, Stream_Get_Args, stream);
SAME(get_device, DeviceOrdinal_Get_Args, ctx);
SAME(get_device, DeviceOrdinal_Get_Args, device_ordinal);
SAME(api, Api, api_version);
SAME_AT(tr_xla_api, new_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME_AT(tr_xla_api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME_AT(tr_xla_api, get_device, XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get);
SAME(frame, CallFrame, api);
SAME(frame, CallFrame, ctx);
SAME(frame, CallFrame, stage);
SAME(frame, CallFrame, args.size);
SAME(frame, CallFrame, args.types);
SAME(frame, CallFrame, args.args);
SAME(frame, CallFrame, rets.size);
SAME(frame, CallFrame, rets.types);
SAME_AT(tr_xla_frame, rets.args, XLA_FFI_CallFrame, rets.rets);
SAME(frame, CallFrame, attrs.size);
SAME(frame, CallFrame, attrs.types);
SAME(frame, CallFrame, attrs.attrs);

EQUAL(MAJOR, API);
EQUAL(EXECUTE, ExecutionStage);
EQUAL(BUFFER, ArgType);
EQUAL(BUFFER, RetType);
EQUAL(SCALAR, AttrType);
EQUAL(RESOURCE_EXHAUSTED, Error_Code);
EQUAL(FAILED_PRECONDITION, Error_Code);
EQUAL(OUT_OF_RANGE, Error_Code);
EQUAL(INTERNAL, Error_Code);
EQUAL(PRED, DataType);
EQUAL(S8, DataType);
EQUAL(S16, DataType);
EQUAL(S32, DataType);
EQUAL(S64, DataType);
EQUAL(U8, DataType);
EQUAL(U16, DataType);
EQUAL(U32, DataType);
EQUAL(U64, DataType);
EQUAL(F16, DataType);
EQUAL(F32, DataType);
EQUAL(F64, DataType);
_Static_assert((int)TR_XLA_METADATA == XLA_FFI_Extension_Metadata, "metadata");

enum { MOST_BUFFERS = 16 };

static char message[8192];
static void *current_stream;
static int current_device;

static XLA_FFI_Error *new_error(XLA_FFI_Error_Create_Args *args) {
    snprintf(message, sizeof message, "%s", args->message);
    return (XLA_FFI_Error *)message;
}

static XLA_FFI_Error *get_stream(XLA_FFI_Stream_Get_Args *args) {
    if (args->struct_size < XLA_FFI_Stream_Get_Args_STRUCT_SIZE) return (XLA_FFI_Error *)"short";
    args->stream = current_stream;
    return NULL;
}

static XLA_FFI_Error *get_device(XLA_FFI_DeviceOrdinal_Get_Args *args) {
    args->device_ordinal = current_device;
    return NULL;
}

/* `words` has, for each operand and then each result: its dtype, address, rank and extents. Returns
 * the error's text, or NULL. */
const char *call(XLA_FFI_Handler *handler, int64_t key, int64_t mapped, int operands, int results,
                 int64_t *words, void *stream, int device) {
    static const XLA_FFI_Api api = {XLA_FFI_Api_STRUCT_SIZE, .XLA_FFI_Error_Create = new_error,
                                    .XLA_FFI_Stream_Get = get_stream,
                                    .XLA_FFI_DeviceOrdinal_Get = get_device};
    XLA_FFI_Buffer buffers[MOST_BUFFERS];
    XLA_FFI_ArgType operand_types[MOST_BUFFERS];
    XLA_FFI_RetType result_types[MOST_BUFFERS];
    void *pointers[MOST_BUFFERS];
    for (int i = 0; i < operands + results; i++, words += 3 + words[2]) {
        buffers[i] =
            (XLA_FFI_Buffer){XLA_FFI_Buffer_STRUCT_SIZE, NULL,     (XLA_FFI_DataType)words[0],
                             (void *)words[1],           words[2], words + 3};
        pointers[i] = &buffers[i];
        operand_types[i] = XLA_FFI_ArgType_BUFFER;
        result_types[i] = XLA_FFI_RetType_BUFFER;
    }
    XLA_FFI_AttrType types[] = {XLA_FFI_AttrType_SCALAR, XLA_FFI_AttrType_SCALAR};
    XLA_FFI_ByteSpan names[] = {{"key", 3}, {"mapped", 6}};
    XLA_FFI_Scalar values[] = {{XLA_FFI_DataType_S64, &key}, {XLA_FFI_DataType_S64, &mapped}};
    XLA_FFI_CallFrame frame = {
        XLA_FFI_CallFrame_STRUCT_SIZE,
        .api = &api,
        .stage = XLA_FFI_ExecutionStage_EXECUTE,
        .args = {XLA_FFI_Args_STRUCT_SIZE, NULL, operands, operand_types, pointers},
        .rets = {XLA_FFI_Rets_STRUCT_SIZE, NULL, results, result_types, pointers + operands},
        .attrs = {XLA_FFI_Attrs_STRUCT_SIZE, NULL, mapped ? 2 : 1, types,
                  (XLA_FFI_ByteSpan *[]){&names[0], &names[1]},
                  (void *[]){&values[0], &values[1]}}};
    current_stream = stream;
    current_device = device;
    return (const char *)handler(&frame);
}
