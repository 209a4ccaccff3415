#include "coll_gpu/device/context.h"

#include "coll_gpu/util.h"

#include <stdlib.h>
#include <string.h>

extern const unsigned long long kernels_image[];
extern const unsigned long long policies_image[];

static coll_gpu_context_t *contexts;

static CUcontext known_context(CUdevice device)
{
    for (const coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        if (context->device == device && coll_gpu_context_is_alive(context)) {
            return context->handle;
        }
    }
    return NULL;
}

static coll_gpu_status_t choose_context(CUdevice device, CUcontext *handle)
{
    CUdevice current_device = 0;
    unsigned flags = 0;
    int active = 0;

    if (CU_CALL(cuCtxGetDevice, &current_device) == COLL_GPU_DONE && current_device == device) {
        return CU_CALL(cuCtxGetCurrent, handle);
    }
    CU_TRY(cuDevicePrimaryCtxGetState, device, &flags, &active);
    if (!active) {
        *handle = known_context(device);
        /* With no context on its device, the memory is reached from the current one. */
        return *handle != NULL ? COLL_GPU_DONE : CU_CALL(cuCtxGetCurrent, handle);
    }
    /* The application's own reference keeps it alive. */
    CU_TRY(cuDevicePrimaryCtxRetain, handle, device);
    return CU_CALL(cuDevicePrimaryCtxRelease, device);
}

static coll_gpu_status_t identify(coll_gpu_context_t *context)
{
    CUuuid uuid;

    CU_TRY(cuCtxGetDevice, &context->device);
    CU_TRY(cuDeviceGetUuid, &uuid, context->device);
    context->gpu = coll_gpu_hash(&uuid, sizeof uuid, 0);
    CU_TRY(cuDeviceGetAttribute, &context->cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
           context->device);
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
    *context = contexts = record;
    return COLL_GPU_DONE;
}

bool coll_gpu_context_is_alive(const coll_gpu_context_t *context)
{
    unsigned long long id = 0;

    return CU_CALL(cuCtxGetId, context->handle, &id) == COLL_GPU_DONE && id == context->id;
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

coll_gpu_status_t coll_gpu_context_need_stream(coll_gpu_context_t *context)
{
    if (context->stream == NULL) {
        CU_TRY(cuStreamCreate, &context->stream, CU_STREAM_NON_BLOCKING);
    }
    if (context->blocking_stream == NULL) {
        CU_TRY(cuStreamCreate, &context->blocking_stream, CU_STREAM_DEFAULT);
    }
    return COLL_GPU_DONE;
}

/* Loads the whole set now, since a lazy load would make some later launch wait for the GPU. */
static coll_gpu_status_t load_set(coll_gpu_context_t *context, int set)
{
#define X(name, strategy, mapping, slots, Arithmetic) "coll_gpu_" #name,
    static const char *const names[] = {COLL_GPU_DEFAULT_KERNELS COLL_GPU_POLICY_KERNELS};
#undef X
    bool by_default = set == COLL_GPU_DEFAULT_SET;
    CUmodule *module = by_default ? &context->default_module : &context->policy_module;
    int multiprocessors = 0;

    COLL_GPU_TRY(coll_gpu_context_need_stream(context));
    CU_TRY(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           context->device);
    if (*module == NULL) {
        CU_TRY(cuModuleLoadData, module, by_default ? kernels_image : policies_image);
    }
    for (int i = coll_gpu_first_kernel(set); i < coll_gpu_first_kernel(set + 1); i++) {
        coll_gpu_kernel_unload(&context->kernel[i]); /* of an attempt that ran out of memory */
        context->kernel[i] = (coll_gpu_kernel_t){0};
        COLL_GPU_TRY(coll_gpu_kernel_load(*module, names[i], multiprocessors, &context->kernel[i]));
    }
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_context_load(coll_gpu_context_t *context, unsigned kernel_sets)
{
    for (unsigned sets = kernel_sets & ~context->kernels_loaded; sets != 0; sets &= sets - 1) {
        unsigned bit = sets & -sets;
        int set = __builtin_ctz(bit);

        if ((context->kernels_tried & bit) == 0) {
            coll_gpu_status_t status = load_set(context, set);

            /* A lack of memory may pass. Any other failure would only come again. */
            if (status == COLL_GPU_FALLBACK) {
                return status;
            }
            context->kernels_tried |= bit;
            context->kernels_result[set] =
                status == COLL_GPU_DONE ? CUDA_SUCCESS : coll_gpu_driver_failure;
        }
        COLL_GPU_TRY(coll_gpu_driver_status(context->kernels_result[set]));
        context->kernels_loaded |= bit;
    }
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_context_need_kernels(coll_gpu_context_t *context,
                                                coll_gpu_policy_t policy)
{
    return coll_gpu_context_load(context, coll_gpu_kernel_sets(policy));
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
    const CUstream streams[] = {context->stream, context->blocking_stream};
    const CUmodule modules[] = {context->default_module, context->policy_module};

    for (size_t i = 0; i < COLL_GPU_LENGTH(streams); i++) {
        if (streams[i] != NULL) {
            CU_CALL(cuStreamDestroy, streams[i]);
        }
    }
    for (int i = 0; i < context->spare_count; i++) {
        CU_CALL(cuEventDestroy, context->spare_events[i]);
    }
    for (int i = 0; i < COLL_GPU_KERNEL_COUNT; i++) {
        coll_gpu_kernel_unload(&context->kernel[i]);
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(modules); i++) {
        if (modules[i] != NULL) {
            CU_CALL(cuModuleUnload, modules[i]);
        }
    }
}

void coll_gpu_context_release_all(void)
{
    for (coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        if (coll_gpu_context_is_alive(context)) {
            coll_gpu_scope_t scope = coll_gpu_context_enter(context->handle);
            release(context);
            coll_gpu_context_leave(scope);
        }
        context->stream = context->blocking_stream = NULL;
        context->spare_count = 0;
        context->default_module = context->policy_module = NULL;
        context->kernels_tried = context->kernels_loaded = 0;
        memset(context->kernel, 0, sizeof context->kernel);
    }
}
