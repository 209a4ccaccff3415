#include "buffer.h"

#include "check.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

const char *const memory_names[MEMORY_KINDS] = {"device",  "pool",   "virtual", "two-mappings",
                                                "managed", "pinned", "pageable"};

static CUdevice device;
static buffer_t *unused;
static pthread_mutex_t unused_lock = PTHREAD_MUTEX_INITIALIZER;

void check_cuda(CUresult result, const char *file, int line, const char *call)
{
    if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        cuGetErrorName(result, &name);
        check_fail(file, line, "%s: %s (%d)", call, name ? name : "unknown error", (int)result);
    }
}

void gpu_open(int ordinal)
{
    int count;
    CUcontext context;
    CHECK_CUDA(cuInit(0));
    CHECK_CUDA(cuDeviceGetCount(&count));
    CHECK_CUDA(cuDeviceGet(&device, ordinal % count));
    CHECK_CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CHECK_CUDA(cuCtxSetCurrent(context));
}

void gpu_close(void)
{
    buffer_free_unused();
    CHECK_CUDA(cuDevicePrimaryCtxRelease(device));
}

void gpu_switch(int ordinal)
{
    buffer_free_unused();
    gpu_open(ordinal);
}

CUcontext gpu_push_new_context(void)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    CHECK_CUDA(cuCtxCreate(&context, NULL, 0, device));
#else
    CHECK_CUDA(cuCtxCreate(&context, 0, device));
#endif
    return context;
}

void gpu_reset(void)
{
    buffer_free_unused();
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_CUDA(cuDevicePrimaryCtxReset(device));
    gpu_open(device);
}

static int mappings_of(memory_t memory)
{
    return memory == MEMORY_TWO_MAPPINGS ? 2 : 1;
}

static CUdeviceptr map_virtual(buffer_t *buffer)
{
    const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .requestedHandleTypes =
                                                memory_is_mappable(buffer->memory)
                                                    ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                    : CU_MEM_HANDLE_TYPE_NONE,
                                            .location = location};
    const CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t granule;
    CHECK_CUDA(
        cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    const int mappings = mappings_of(buffer->memory);
    const size_t each = (buffer->capacity / mappings + granule - 1) / granule * granule;
    buffer->capacity = each * mappings;

    CUdeviceptr address;
    CHECK_CUDA(cuMemAddressReserve(&address, buffer->capacity, 0, 0, 0));
    for (int i = 0; i < mappings; i++) {
        CUmemGenericAllocationHandle handle;
        CHECK_CUDA(cuMemCreate(&handle, each, &properties, 0));
        CHECK_CUDA(cuMemMap(address + i * each, each, 0, handle, 0));
        CHECK_CUDA(cuMemRelease(handle));
    }
    CHECK_CUDA(cuMemSetAccess(address, buffer->capacity, &access, 1));
    return address;
}

static void unmap_virtual(const buffer_t *buffer)
{
    const CUdeviceptr address = (CUdeviceptr)buffer->allocation;
    const size_t each = buffer->capacity / mappings_of(buffer->memory);
    for (size_t offset = 0; offset < buffer->capacity; offset += each) {
        CHECK_CUDA(cuMemUnmap(address + offset, each));
    }
    CHECK_CUDA(cuMemAddressFree(address, buffer->capacity));
}

static void *allocate(buffer_t *buffer)
{
    CUdeviceptr address = 0;
    void *pinned;
    switch (buffer->memory) {
    case MEMORY_DEVICE:
        CHECK_CUDA(cuMemAlloc(&address, buffer->capacity));
        break;
    case MEMORY_POOL:
        CHECK_CUDA(cuMemAllocAsync(&address, buffer->capacity, NULL));
        CHECK_CUDA(cuStreamSynchronize(NULL));
        break;
    case MEMORY_VIRTUAL:
    case MEMORY_TWO_MAPPINGS:
        address = map_virtual(buffer);
        break;
    case MEMORY_MANAGED:
        CHECK_CUDA(cuMemAllocManaged(&address, buffer->capacity, CU_MEM_ATTACH_GLOBAL));
        break;
    case MEMORY_PINNED:
        CHECK_CUDA(cuMemHostAlloc(&pinned, buffer->capacity, 0));
        return pinned;
    default:
        return checked_calloc(buffer->capacity, 1);
    }
    return (void *)address;
}

static void deallocate(const buffer_t *buffer)
{
    switch (buffer->memory) {
    case MEMORY_DEVICE:
    case MEMORY_MANAGED:
        CHECK_CUDA(cuMemFree((CUdeviceptr)buffer->allocation));
        break;
    case MEMORY_POOL:
        CHECK_CUDA(cuMemFreeAsync((CUdeviceptr)buffer->allocation, NULL));
        break;
    case MEMORY_VIRTUAL:
    case MEMORY_TWO_MAPPINGS:
        unmap_virtual(buffer);
        break;
    case MEMORY_PINNED:
        CHECK_CUDA(cuMemFreeHost(buffer->allocation));
        break;
    default:
        free(buffer->allocation);
    }
}

static buffer_t *take_unused(memory_t memory, size_t bytes)
{
    pthread_mutex_lock(&unused_lock);
    buffer_t **link = &unused;
    while (*link && ((*link)->memory != memory || (*link)->capacity < bytes)) {
        link = &(*link)->next_unused;
    }
    buffer_t *buffer = *link;
    if (buffer) {
        *link = buffer->next_unused;
    }
    pthread_mutex_unlock(&unused_lock);
    return buffer;
}

buffer_t *buffer_acquire(memory_t memory, size_t bytes)
{
    buffer_t *buffer = take_unused(memory, bytes);
    if (!buffer) {
        buffer = checked_calloc(1, sizeof *buffer);
        buffer->memory = memory;
        buffer->capacity = 65536;
        while (buffer->capacity < bytes) {
            buffer->capacity *= 2;
        }
        buffer->allocation = allocate(buffer);
    }
    buffer->bytes = bytes;
    buffer->data = buffer->allocation;
    if (memory == MEMORY_TWO_MAPPINGS) {
        buffer->data += (buffer->capacity - bytes) / 2 / 16 * 16;
    }
    return buffer;
}

void buffer_release(buffer_t *buffer)
{
    pthread_mutex_lock(&unused_lock);
    buffer->next_unused = unused;
    unused = buffer;
    pthread_mutex_unlock(&unused_lock);
}

void buffer_free_unused(void)
{
    pthread_mutex_lock(&unused_lock);
    while (unused) {
        buffer_t *buffer = unused;
        unused = buffer->next_unused;
        deallocate(buffer);
        free(buffer);
    }
    pthread_mutex_unlock(&unused_lock);
}

void buffer_write(const buffer_t *buffer, const void *source)
{
    if (memory_is_host(buffer->memory)) {
        memcpy(buffer->data, source, buffer->bytes);
    } else {
        CHECK_CUDA(cuMemcpyHtoD((CUdeviceptr)buffer->data, source, buffer->bytes));
    }
}

void buffer_read(const buffer_t *buffer, void *destination)
{
    if (memory_is_host(buffer->memory)) {
        memcpy(destination, buffer->data, buffer->bytes);
    } else {
        CHECK_CUDA(cuMemcpyDtoH(destination, (CUdeviceptr)buffer->data, buffer->bytes));
    }
}
