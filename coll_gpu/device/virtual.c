#include "coll_gpu/device/virtual.h"

#include "coll_gpu/util.h"

#include <unistd.h>

#define FILE_HANDLE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* False if there is none, or it cannot be exported. */
static bool find_piece(uint64_t address, coll_gpu_allocation_t *piece, int *device)
{
    static CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_BUFFER_ID, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES};
    uint64_t handle_types = 0;
    void *values[] = {&piece->id, &piece->base, &piece->size, device, &handle_types};

    return coll_gpu_cuda.cuPointerGetAttributes(COLL_GPU_LENGTH(attributes), attributes, values,
                                                address) == CUDA_SUCCESS &&
           (handle_types & FILE_HANDLE) != 0 && address - piece->base < piece->size;
}

/* A piece gets a new buffer id each time that it is mapped. */
bool coll_gpu_span_find(uint64_t low, uint64_t high, coll_gpu_allocation_t *span)
{
    coll_gpu_allocation_t piece;
    int first_device = 0;
    int device = 0;

    if (!find_piece(low, &piece, &first_device)) {
        return false;
    }
    *span = piece;
    while (span->base + span->size < high) {
        if (!find_piece(span->base + span->size, &piece, &device) || device != first_device) {
            return false;
        }
        span->id *= UINT64_C(0x9e3779b97f4a7c15);
        span->id = (span->id ^ span->id >> 32) + piece.id;
        span->size += piece.size;
    }
    span->id |= COLL_GPU_SPAN_BIT;
    return true;
}

bool coll_gpu_allocation_exists(const coll_gpu_allocation_t *allocation)
{
    coll_gpu_allocation_t now;

    if (!coll_gpu_is_span(allocation)) {
        return coll_gpu_pointer_buffer_id(allocation->base) == allocation->id;
    }
    return coll_gpu_span_find(allocation->base, allocation->base + allocation->size, &now) &&
           now.id == allocation->id;
}

coll_gpu_status_t coll_gpu_piece_export(uint64_t address, uint64_t *bytes, int *file)
{
    CUmemGenericAllocationHandle handle = 0;
    coll_gpu_allocation_t piece;

    if (!find_piece(address, &piece, &(int){0}) || piece.base != address) {
        return COLL_GPU_FAILED;
    }
    *bytes = piece.size;
    CU_TRY(cuMemRetainAllocationHandle, &handle, (void *)(uintptr_t)address);

    coll_gpu_status_t status = CU_CALL(cuMemExportToShareableHandle, file, handle, FILE_HANDLE, 0);
    CU_CALL(cuMemRelease, handle);
    return status;
}

coll_gpu_status_t coll_gpu_span_reserve(uint64_t bytes, uint64_t *base)
{
    return CU_CALL(cuMemAddressReserve, (CUdeviceptr *)base, bytes, 0, 0, 0);
}

coll_gpu_status_t coll_gpu_piece_import(int file, uint64_t address, uint64_t bytes)
{
    CUmemGenericAllocationHandle handle = 0;
    coll_gpu_status_t status =
        CU_CALL(cuMemImportFromShareableHandle, &handle, (void *)(intptr_t)file, FILE_HANDLE);

    close(file);
    COLL_GPU_TRY(status);
    status = CU_CALL(cuMemMap, address, bytes, 0, handle, 0);
    CU_CALL(cuMemRelease, handle); /* the mapping keeps the memory */
    return status;
}

coll_gpu_status_t coll_gpu_span_grant(uint64_t base, uint64_t bytes, int device)
{
    CUmemAccessDesc access = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    return CU_CALL(cuMemSetAccess, base, bytes, &access, 1);
}

void coll_gpu_span_close(uint64_t base, uint64_t imported_bytes, uint64_t reserved_bytes)
{
    if (imported_bytes > 0) {
        CU_CALL(cuMemUnmap, base, imported_bytes);
    }
    CU_CALL(cuMemAddressFree, base, reserved_bytes);
}

void coll_gpu_thread_spare_captures(void)
{
    CU_CALL(cuThreadExchangeStreamCaptureMode,
            &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
}

void coll_gpu_free_in_vain(uint64_t address, bool unmap)
{
    if (unmap) {
        coll_gpu_cuda.cuMemUnmap(address, 1);
    } else {
        coll_gpu_cuda.cuMemFree(address);
    }
}
