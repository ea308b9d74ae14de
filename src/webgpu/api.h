/* The part of webgpu.h that treadle calls, and the three calls of wgpu.h, as wgpu-native 29 has them.
 * They are declared here so that building needs neither. A handle is a pointer, and an enum an int. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TR_WG_VERSION = 29,
    TR_WG_SUCCESS = 1,
    TR_WG_SPONTANEOUS = 3, /* WGPUCallbackMode */
    TR_WG_SHADER_SOURCE_WGSL = 2,
    TR_WG_INSTANCE_EXTRAS = 0x30004,
    TR_WG_GL_BACKEND = 2,
    TR_WG_PRIMARY_BACKENDS = 45,
    TR_WG_HIGH_PERFORMANCE = 2,
    TR_WG_CPU_ADAPTER = 3,
    TR_WG_SHADER_F64 = 0x3001D,
    TR_WG_SHADER_INT64 = 0x30026,
    TR_WG_SHADER_INT64_ATOMICS = 0x3002D,
    TR_WG_MAP_READ = 1, /* A usage of a buffer, and a mode of mapping it. */
    TR_WG_COPY_SOURCE = 4,
    TR_WG_COPY_TARGET = 8,
    TR_WG_UNIFORM = 0x40,
    TR_WG_STORAGE = 0x80,
    TR_WG_UNIFORM_BINDING = 2,
    TR_WG_STORAGE_BINDING = 3,
    TR_WG_COMPUTE_STAGE = 4,
    TR_WG_BOUNDS_CHECKS = 1,
    TR_WG_OUT_OF_MEMORY = 3, /* WGPUErrorType */
};

/* clang-format off */
typedef struct { const char *data; size_t length; } tr_wg_text;
typedef struct { void *next; int type; } tr_wg_chain;
typedef struct { void *next; int mode; void (*callback)(void); void *data[2]; } tr_wg_callback;
typedef struct { void *next; tr_wg_text label; } tr_wg_head; /* Of most descriptors. */

typedef struct { tr_wg_chain chain; uint64_t backends, rest[12]; } tr_wg_instance_extras;
typedef struct { void *next, *rest[3]; } tr_wg_instance;
typedef struct { void *next; int level, power, fallback, backend; void *surface; } tr_wg_adapter_options;
typedef struct {
    void *next;
    tr_wg_text vendor, architecture, device, description;
    int backend, type;
    uint32_t rest[4];
} tr_wg_adapter_info;
typedef struct {
    void *next;
    uint32_t first[11], storage_buffers, second[2];
    uint64_t uniform_bytes, storage_bytes;
    uint32_t third[3];
    uint64_t buffer_bytes;
    uint32_t rest[12];
} tr_wg_limits;
typedef struct {
    tr_wg_head head;
    size_t feature_count;
    const int *features;
    const tr_wg_limits *limits;
    tr_wg_head queue;
    tr_wg_callback lost;
    struct { void *next; void (*callback)(void); void *data[2]; } errors;
} tr_wg_device;

typedef struct { tr_wg_head head; uint64_t usage, size; int is_mapped; } tr_wg_buffer;
typedef struct { tr_wg_chain chain; tr_wg_text code; } tr_wg_source;
typedef struct {
    void *next;
    uint32_t binding;
    uint64_t visibility;
    uint32_t array_size;
    struct { void *next; int type, is_dynamic; uint64_t least_size; } buffer;
    uint64_t rest[8];
} tr_wg_layout_entry;
typedef struct { tr_wg_head head; size_t count; const void *items; uint32_t rest; } tr_wg_layout;
typedef struct {
    tr_wg_head head;
    void *layout, *next, *module;
    tr_wg_text entry_point;
    void *rest[2];
} tr_wg_pipeline;
typedef struct { void *next; uint32_t binding; void *buffer; uint64_t offset, size; void *rest[2]; } tr_wg_entry;
typedef struct { tr_wg_head head; void *layout; size_t count; const tr_wg_entry *entries; } tr_wg_group;

#define TR_WG_CALLS(X)                                                                                            \
    X(uint32_t, version,          "GetVersion",                   void)                                           \
    X(void *,   new_instance,     "CreateInstance",               const tr_wg_instance *)                         \
    X(void,     release_instance, "InstanceRelease",              void *)                                         \
    X(uint64_t, request_adapter,  "InstanceRequestAdapter",       void *, const tr_wg_adapter_options *, tr_wg_callback) \
    X(int,      adapter_info,     "AdapterGetInfo",               void *, tr_wg_adapter_info *)                   \
    X(void,     free_info,        "AdapterInfoFreeMembers",       tr_wg_adapter_info)                             \
    X(int,      adapter_limits,   "AdapterGetLimits",             void *, tr_wg_limits *)                         \
    X(int,      has_feature,      "AdapterHasFeature",            void *, int)                                    \
    X(uint64_t, request_device,   "AdapterRequestDevice",         void *, const tr_wg_device *, tr_wg_callback)   \
    X(void *,   queue_of,         "DeviceGetQueue",               void *)                                         \
    X(int,      poll,             "DevicePoll",                   void *, int, const void *)                      \
    X(void *,   new_buffer,       "DeviceCreateBuffer",           void *, const tr_wg_buffer *)                   \
    X(void *,   new_module,       "DeviceCreateShaderModuleTrusted", void *, const tr_wg_head *, uint64_t)        \
    X(void *,   new_group_layout, "DeviceCreateBindGroupLayout",  void *, const tr_wg_layout *)                   \
    X(void *,   new_layout,       "DeviceCreatePipelineLayout",   void *, const tr_wg_layout *)                   \
    X(void *,   new_pipeline,     "DeviceCreateComputePipeline",  void *, const tr_wg_pipeline *)                 \
    X(void *,   new_group,        "DeviceCreateBindGroup",        void *, const tr_wg_group *)                    \
    X(void *,   new_encoder,      "DeviceCreateCommandEncoder",   void *, const void *)                           \
    X(void,     write,            "QueueWriteBuffer",             void *, void *, uint64_t, const void *, size_t) \
    X(void,     submit,           "QueueSubmit",                  void *, size_t, void *const *)                  \
    X(void,     copy,             "CommandEncoderCopyBufferToBuffer", void *, void *, uint64_t, void *, uint64_t, uint64_t) \
    X(void,     clear,            "CommandEncoderClearBuffer",    void *, void *, uint64_t, uint64_t)             \
    X(void *,   begin_pass,       "CommandEncoderBeginComputePass", void *, const void *)                         \
    X(void *,   finish,           "CommandEncoderFinish",         void *, const void *)                           \
    X(void,     set_pipeline,     "ComputePassEncoderSetPipeline", void *, void *)                                \
    X(void,     set_group,        "ComputePassEncoderSetBindGroup", void *, uint32_t, void *, size_t, const void *) \
    X(void,     dispatch,         "ComputePassEncoderDispatchWorkgroups", void *, uint32_t, uint32_t, uint32_t)   \
    X(void,     end_pass,         "ComputePassEncoderEnd",        void *)                                         \
    X(uint64_t, map,              "BufferMapAsync",               void *, uint64_t, size_t, size_t, tr_wg_callback) \
    X(char *,   mapped,           "BufferGetConstMappedRange",    void *, size_t, size_t)                         \
    X(void,     unmap,            "BufferUnmap",                  void *)                                         \
    X(void,     release_buffer,   "BufferRelease",                void *)                                         \
    X(void,     release_module,   "ShaderModuleRelease",          void *)                                         \
    X(void,     release_group_layout, "BindGroupLayoutRelease",   void *)                                         \
    X(void,     release_layout,   "PipelineLayoutRelease",        void *)                                         \
    X(void,     release_pipeline, "ComputePipelineRelease",       void *)                                         \
    X(void,     release_group,    "BindGroupRelease",             void *)                                         \
    X(void,     release_encoder,  "CommandEncoderRelease",        void *)                                         \
    X(void,     release_pass,     "ComputePassEncoderRelease",    void *)                                         \
    X(void,     release_commands, "CommandBufferRelease",         void *)
/* clang-format on */

#define TR_WG_POINTER(result, name, symbol, ...) result (*name)(__VA_ARGS__);
#define TR_WG_SYMBOL(result, name, symbol, ...) "wgpu" symbol,
