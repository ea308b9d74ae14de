/* The memory of either kind of GPU. An address tells whose it is. */
#include "driver/driver.h"

tr_status tr_gpu_allocate(tr_arch arch, void **memory, size_t bytes, tr_error *error) {
    return (arch == TR_WEBGPU ? tr_adapter_allocate : tr_device_allocate)(memory, bytes, error);
}

void tr_gpu_free(void *memory) {
    (tr_is_on_adapter(memory) ? tr_adapter_free : tr_device_free)(memory);
}

tr_status tr_gpu_clear(void *memory, size_t bytes, tr_error *error) {
    return tr_is_on_adapter(memory) ? tr_adapter_clear(memory, bytes, error)
                                    : tr_device_clear(memory, bytes, NULL, error);
}

tr_status tr_gpu_write(void *to, const void *from, size_t bytes, tr_error *error) {
    return (tr_is_on_adapter(to) ? tr_adapter_write : tr_device_write)(to, from, bytes, error);
}

tr_status tr_gpu_read(void *to, const void *from, size_t bytes, tr_error *error) {
    return (tr_is_on_adapter(from) ? tr_adapter_read : tr_device_read)(to, from, bytes, error);
}
