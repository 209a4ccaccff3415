#include "coll_gpu/device/memory.h"

#include "coll_gpu/device/context.h"
#include "coll_gpu/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

static atomic_bool expect_known; /* as the latest pointer was; only a hint */

static uint64_t attribute_of(uint64_t address, CUpointer_attribute attribute)
{
    uint64_t value = 0;
    CUresult result =
        coll_gpu_cuda.cuPointerGetAttributes(1, &attribute, &(void *){&value}, address);

    return result == CUDA_SUCCESS ? value : 0;
}

static coll_gpu_allocator_t allocator_of(uint64_t address, const coll_gpu_pointer_t *pointer,
                                         bool managed)
{
    if (!pointer->known || pointer->pinned) {
        return pointer->known ? COLL_GPU_FROM_PINNED : COLL_GPU_FROM_PAGEABLE;
    }
    if (managed || pointer->exportable) {
        return managed ? COLL_GPU_FROM_MANAGED : COLL_GPU_FROM_DEVICE;
    }
    if (attribute_of(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) != 0) {
        return COLL_GPU_FROM_POOL;
    }
    return pointer->context == NULL ? COLL_GPU_FROM_VIRTUAL : COLL_GPU_FROM_DEVICE;
}

coll_gpu_status_t coll_gpu_pointer_query(uint64_t address, coll_gpu_pointer_t *pointer)
{
    static CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                               CU_POINTER_ATTRIBUTE_CONTEXT,
                                               CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                               CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                               CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                               CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                               CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                               CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    coll_gpu_allocation_t *allocation = &pointer->allocation;
    unsigned type = 0;
    unsigned managed = 0;
    unsigned exportable = 0;
    void *values[] = {&type,       &pointer->context, &pointer->device,  &managed,
                      &exportable, &allocation->id,   &allocation->base, &allocation->size};
    /* The type alone is quicker to get, and is all that there is to know of pageable memory. */
    bool ask_all = atomic_load_explicit(&expect_known, memory_order_relaxed);
    CUresult result =
        coll_gpu_cuda.present
            ? coll_gpu_cuda.cuPointerGetAttributes(ask_all ? COLL_GPU_LENGTH(attributes) : 1,
                                                   attributes, values, address)
            : CUDA_ERROR_NOT_INITIALIZED;

    if (ask_all != (type != 0)) {
        atomic_store_explicit(&expect_known, type != 0, memory_order_relaxed);
    }
    /* A failure is tried again, or managed memory would be taken for pageable. */
    if (result == CUDA_SUCCESS ? type != 0 && !ask_all : !coll_gpu_driver_is_dormant(result)) {
        result = coll_gpu_cuda.cuPointerGetAttributes(COLL_GPU_LENGTH(attributes), attributes,
                                                      values, address);
    }
    pointer->known = result == CUDA_SUCCESS && type != 0;
    pointer->pinned = pointer->known && type == CU_MEMORYTYPE_HOST && !managed;
    pointer->exportable = pointer->known && !pointer->pinned && exportable && !managed;
    pointer->allocator = allocator_of(address, pointer, managed);
    if (result == CUDA_SUCCESS) {
        return COLL_GPU_DONE;
    }
    return coll_gpu_driver_is_dormant(result) ? COLL_GPU_FALLBACK : COLL_GPU_FAILED;
}

bool coll_gpu_pointer_is_surely_pageable(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;

    if (!coll_gpu_cuda.present || atomic_load_explicit(&expect_known, memory_order_relaxed)) {
        return !coll_gpu_cuda.present;
    }
    CUresult result =
        coll_gpu_cuda.cuPointerGetAttributes(1, &attribute, &(void *){&type}, address);
    return result == CUDA_SUCCESS ? type == 0 : coll_gpu_driver_is_dormant(result);
}

uint64_t coll_gpu_pointer_buffer_id(uint64_t address)
{
    return attribute_of(address, CU_POINTER_ATTRIBUTE_BUFFER_ID);
}

uint64_t coll_gpu_pointer_block_id(uint64_t address)
{
    return attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID);
}

coll_gpu_status_t coll_gpu_device_allocate(size_t bytes, uint64_t *address)
{
    return CU_CALL(cuMemAlloc, (CUdeviceptr *)address, bytes);
}

void coll_gpu_device_free(uint64_t address)
{
    CU_CALL(cuMemFree, address);
}

coll_gpu_status_t coll_gpu_host_pin(void *base, size_t bytes)
{
    return CU_CALL(cuMemHostRegister, base, bytes,
                   CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}

uint64_t coll_gpu_host_address(const void *base)
{
    CUdeviceptr address = 0;
    coll_gpu_status_t status = CU_CALL(cuMemHostGetDevicePointer, &address, (void *)base, 0);

    return status == COLL_GPU_DONE ? address : 0;
}

void coll_gpu_host_unpin(void *base)
{
    coll_gpu_pointer_t pointer;

    coll_gpu_pointer_query((uintptr_t)base, &pointer);
    if (pointer.pinned) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(pointer.context);
        CU_CALL(cuMemHostUnregister, base);
        coll_gpu_context_leave(scope);
    }
}

coll_gpu_status_t coll_gpu_handle_export(uint64_t base, coll_gpu_ipc_handle_t *handle)
{
    return CU_CALL(cuIpcGetMemHandle, handle, base);
}

coll_gpu_status_t coll_gpu_handle_open(const coll_gpu_ipc_handle_t *handle, uint64_t *base,
                                       bool *overlaps)
{
    coll_gpu_status_t status = CU_CALL(cuIpcOpenMemHandle, (CUdeviceptr *)base, *handle,
                                       CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);

    *overlaps = status == COLL_GPU_FAILED && coll_gpu_driver_failure == CUDA_ERROR_ALREADY_MAPPED;
    return status;
}

void coll_gpu_handle_close(uint64_t base)
{
    CU_CALL(cuIpcCloseMemHandle, base);
}

bool coll_gpu_cpu_can_read(uint64_t address)
{
    char byte = 0;
    struct iovec to = {&byte, 1};
    struct iovec from = {(void *)(uintptr_t)address, 1};

    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}
