#include "coll_gpu/device/context.h"

#include "coll_gpu/util.h"

#include <string.h>

/* A store releases the new record, for the reaper. */
static coll_gpu_context_t *_Atomic contexts;

static coll_gpu_status_t choose_context(CUdevice device, CUcontext *handle)
{
    CUdevice current_device = 0;
    unsigned flags = 0;
    int active = 0;

    if (CU_CALL(cuCtxGetDevice, &current_device) == COLL_GPU_DONE && current_device == device) {
        return CU_CALL(cuCtxGetCurrent, handle);
    }
    CU_TRY(cuDevicePrimaryCtxGetState, device, &flags, &active);
    if (active) {
        /* The application's own reference keeps it alive. */
        CU_TRY(cuDevicePrimaryCtxRetain, handle, device);
        return CU_CALL(cuDevicePrimaryCtxRelease, device);
    }
    for (const coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        if (context->device == device && coll_gpu_context_is_alive(context)) {
            *handle = context->handle;
            return COLL_GPU_DONE;
        }
    }
    /* With no context on its device, the memory is reached from the current one. */
    return CU_CALL(cuCtxGetCurrent, handle);
}

static coll_gpu_status_t identify(coll_gpu_context_t *context)
{
    CUuuid uuid;

    CU_TRY(cuCtxGetDevice, &context->device);
    /* Only this version tells MIG instances apart, and CUDA 12's header does not choose it. */
    CU_TRY(cuDeviceGetUuid_v2, &uuid, context->device);
    context->gpu = coll_gpu_hash(&uuid, sizeof uuid, 0);
    CU_TRY(cuDeviceGetAttribute, &context->multiprocessors,
           CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, context->device);
    CU_TRY(cuDeviceGetAttribute, &context->cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
           context->device);
    CU_TRY(cuDeviceGetAttribute, &context->shares_managed,
           CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, context->device);

    /* A driver before CUDA 12.3 cannot say, and the ranks are then taken to take turns. */
    coll_gpu_status_t result = CU_CALL(cuDeviceGetAttribute, &context->under_mps,
                                       CU_DEVICE_ATTRIBUTE_MPS_ENABLED, context->device);
    if (result != COLL_GPU_DONE && coll_gpu_driver_failure != CUDA_ERROR_INVALID_VALUE) {
        return result;
    }
    return CU_CALL(cuDeviceTotalMem, &context->memory_bytes, context->device);
}

coll_gpu_status_t coll_gpu_context_find(CUcontext handle, CUdevice device,
                                        coll_gpu_context_t **context)
{
    unsigned long long id = 0;

    COLL_GPU_TRY(handle != NULL ? COLL_GPU_DONE : choose_context(device, &handle));
    CU_TRY(cuCtxGetId, handle, &id);
    for (*context = contexts; *context != NULL; *context = (*context)->next) {
        if ((*context)->id == id) {
            return COLL_GPU_DONE;
        }
    }

    coll_gpu_context_t *record = malloc(sizeof *record);
    if (record == NULL) {
        return COLL_GPU_FALLBACK;
    }
    *record = (coll_gpu_context_t){.next = contexts, .handle = handle, .id = id};
    coll_gpu_scope_t scope = coll_gpu_context_enter(handle);
    coll_gpu_status_t result = identify(record);
    coll_gpu_context_leave(scope);
    if (result != COLL_GPU_DONE) {
        free(record);
        return result;
    }
    contexts = *context = record;
    return COLL_GPU_DONE;
}

bool coll_gpu_context_is_only(const coll_gpu_context_t *context)
{
    return contexts == context && context->next == NULL;
}

bool coll_gpu_context_is_alive(const coll_gpu_context_t *context)
{
    unsigned long long id = 0;

    return CU_CALL(cuCtxGetId, context->handle, &id) == COLL_GPU_DONE && id == context->id;
}

const coll_gpu_context_t *coll_gpu_context_on(uint64_t gpu)
{
    const coll_gpu_context_t *oldest = NULL;

    for (const coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        oldest = context->gpu == gpu && coll_gpu_context_is_alive(context) ? context : oldest;
    }
    return oldest;
}

coll_gpu_scope_t coll_gpu_context_enter(CUcontext handle)
{
    coll_gpu_scope_t scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;

    if (handle != NULL) {
        CU_CALL(cuCtxGetCurrent, &current);
        scope.pushed = current != handle && CU_CALL(cuCtxPushCurrent, handle) == COLL_GPU_DONE;
        scope.relaxed = CU_CALL(cuThreadExchangeStreamCaptureMode, &scope.mode) == COLL_GPU_DONE;
    }
    return scope;
}

void coll_gpu_context_leave(coll_gpu_scope_t scope)
{
    if (scope.relaxed) {
        CU_CALL(cuThreadExchangeStreamCaptureMode, &scope.mode);
    }
    if (scope.pushed) {
        CU_CALL(cuCtxPopCurrent, &(CUcontext){NULL});
    }
}

coll_gpu_context_t *coll_gpu_context_current(void)
{
    coll_gpu_context_t *context = NULL;
    CUcontext handle = NULL;

    return coll_gpu_cuda.present && CU_CALL(cuCtxGetCurrent, &handle) == COLL_GPU_DONE &&
                   handle != NULL && coll_gpu_context_find(handle, 0, &context) == COLL_GPU_DONE
               ? context
               : NULL;
}

static void release(const coll_gpu_context_t *context)
{
    coll_gpu_scope_t scope = coll_gpu_context_use(context);

    if (context->mailbox_stream != NULL) {
        CU_CALL(cuStreamSynchronize, context->mailbox_stream); /* a dismissed kernel may be there */
        CU_CALL(cuMemHostUnregister, context->mailbox);
    }
    for (int i = 0; i < COLL_GPU_STREAMS && context->streams[i] != NULL; i++) {
        CU_CALL(cuStreamDestroy, context->streams[i]);
    }
    for (int i = 0; i < context->spare_count; i++) {
        CU_CALL(cuEventDestroy, context->spare_events[i]);
    }
    coll_gpu_context_unload(context);
    coll_gpu_context_leave(scope);
}

void coll_gpu_context_release_all(void)
{
    for (coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        if (coll_gpu_context_is_alive(context)) {
            release(context);
        }
        memset(context->streams, 0, sizeof context->streams);
        context->spare_count = 0;
        free(context->mailbox);
        context->mailbox = NULL;
        context->mailbox_stream = NULL;
        context->ticket.mailbox = 0;
        context->module[0] = context->module[1] = NULL;
        context->kernels_tried = context->kernels_loaded = 0;
        memset(context->kernel, 0, sizeof context->kernel);
    }
}
