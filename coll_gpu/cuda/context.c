#include "coll_gpu/cuda/context.h"

#include "coll_gpu/cuda/table.h"
#include "coll_gpu/identity.h"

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

static CUresult choose_context(CUdevice device, CUcontext *handle)
{
    CUdevice current_device = 0;
    unsigned flags = 0;
    int active = 0;

    if (coll_gpu_cuda.cuCtxGetDevice(&current_device) == CUDA_SUCCESS && current_device == device) {
        return coll_gpu_cuda.cuCtxGetCurrent(handle);
    }
    CU_TRY(cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (!active) {
        *handle = known_context(device);
        /* With no context on its device, the memory is reached from the current one. */
        return *handle != NULL ? CUDA_SUCCESS : coll_gpu_cuda.cuCtxGetCurrent(handle);
    }
    /* The application's own reference keeps it alive. */
    CU_TRY(cuDevicePrimaryCtxRetain(handle, device));
    return coll_gpu_cuda.cuDevicePrimaryCtxRelease(device);
}

static CUresult identify(coll_gpu_context_t *context)
{
    CU_TRY(cuCtxGetDevice(&context->device));
    CU_TRY(cuDeviceGetUuid(&context->gpu, context->device));
    context->gpu = coll_gpu_identify_gpu(context->gpu);
    CU_TRY(cuDeviceGetAttribute(&context->cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                                context->device));
    /* A driver before CUDA 12.3 cannot say, and the ranks are then taken to take turns. */
    CUresult result = coll_gpu_cuda.cuDeviceGetAttribute(
        &context->under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, context->device);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE) {
        return result;
    }
    return coll_gpu_cuda.cuDeviceTotalMem(&context->memory_bytes, context->device);
}

CUresult coll_gpu_context_find(CUcontext handle, CUdevice device, coll_gpu_context_t **context)
{
    unsigned long long id = 0;
    CUresult result = handle != NULL ? CUDA_SUCCESS : choose_context(device, &handle);

    if (result != CUDA_SUCCESS) {
        return result;
    }
    CU_TRY(cuCtxGetId(handle, &id));
    for (*context = contexts; *context != NULL; *context = (*context)->next) {
        if ((*context)->id == id) {
            return CUDA_SUCCESS;
        }
    }

    coll_gpu_context_t *record = malloc(sizeof *record);
    if (record == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *record = (coll_gpu_context_t){.next = contexts, .handle = handle, .id = id};
    coll_gpu_scope_t scope = coll_gpu_context_enter(handle);
    result = identify(record);
    coll_gpu_context_leave(scope);
    if (result != CUDA_SUCCESS) {
        free(record);
        return result;
    }
    *context = contexts = record;
    return CUDA_SUCCESS;
}

bool coll_gpu_context_is_alive(const coll_gpu_context_t *context)
{
    unsigned long long id = 0;

    return coll_gpu_cuda.cuCtxGetId(context->handle, &id) == CUDA_SUCCESS && id == context->id;
}

coll_gpu_scope_t coll_gpu_context_enter(CUcontext handle)
{
    coll_gpu_scope_t scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;

    if (handle != NULL) {
        coll_gpu_cuda.cuCtxGetCurrent(&current);
        scope.pushed = current != handle && coll_gpu_cuda.cuCtxPushCurrent(handle) == CUDA_SUCCESS;
        scope.relaxed =
            coll_gpu_cuda.cuThreadExchangeStreamCaptureMode(&scope.mode) == CUDA_SUCCESS;
    }
    return scope;
}

void coll_gpu_context_leave(coll_gpu_scope_t scope)
{
    if (scope.relaxed) {
        coll_gpu_cuda.cuThreadExchangeStreamCaptureMode(&scope.mode);
    }
    if (scope.pushed) {
        coll_gpu_cuda.cuCtxPopCurrent(&(CUcontext){NULL});
    }
}

CUresult coll_gpu_context_need_stream(coll_gpu_context_t *context)
{
    if (context->stream == NULL) {
        CU_TRY(cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING));
    }
    if (context->blocking_stream == NULL) {
        CU_TRY(cuStreamCreate(&context->blocking_stream, CU_STREAM_DEFAULT));
    }
    return CUDA_SUCCESS;
}

/* Loads the whole set now, since a lazy load would make some later launch wait for the GPU. */
static CUresult load_set(coll_gpu_context_t *context, int set)
{
#define X(name, strategy, mapping, slots, Arithmetic) "coll_gpu_" #name,
    static const char *const names[] = {COLL_GPU_DEFAULT_KERNELS COLL_GPU_POLICY_KERNELS};
#undef X
    bool by_default = set == COLL_GPU_DEFAULT_SET;
    CUmodule *module = by_default ? &context->default_module : &context->policy_module;
    CUresult result = coll_gpu_context_need_stream(context);
    int multiprocessors = 0;

    if (result != CUDA_SUCCESS) {
        return result;
    }
    CU_TRY(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                context->device));
    if (*module == NULL) {
        CU_TRY(cuModuleLoadData(module, by_default ? kernels_image : policies_image));
    }
    for (int i = coll_gpu_first_kernel(set);
         i < coll_gpu_first_kernel(set + 1) && result == CUDA_SUCCESS; i++) {
        coll_gpu_kernel_unload(&context->kernel[i]); /* of an attempt that ran out of memory */
        context->kernel[i] = (coll_gpu_kernel_t){0};
        result = coll_gpu_kernel_load(*module, names[i], multiprocessors, &context->kernel[i]);
    }
    return result;
}

CUresult coll_gpu_context_need_kernels(coll_gpu_context_t *context, coll_gpu_policy_t policy)
{
    for (unsigned sets = coll_gpu_kernel_sets(policy); sets != 0; sets &= sets - 1) {
        unsigned bit = sets & -sets;
        int set = __builtin_ctz(bit);

        if ((context->kernels_tried & bit) == 0) {
            context->kernels_result[set] = load_set(context, set);
            /* A lack of memory may pass. Any other failure would only come again. */
            if (context->kernels_result[set] != CUDA_ERROR_OUT_OF_MEMORY) {
                context->kernels_tried |= bit;
            }
        }
        if (context->kernels_result[set] != CUDA_SUCCESS) {
            return context->kernels_result[set];
        }
    }
    return CUDA_SUCCESS;
}

void coll_gpu_context_release_all(void)
{
    for (coll_gpu_context_t *context = contexts; context != NULL; context = context->next) {
        if (coll_gpu_context_is_alive(context)) {
            coll_gpu_scope_t scope = coll_gpu_context_enter(context->handle);
            coll_gpu_table_free_all(context, true);
            if (context->stream != NULL) {
                coll_gpu_cuda.cuStreamDestroy(context->stream);
            }
            if (context->blocking_stream != NULL) {
                coll_gpu_cuda.cuStreamDestroy(context->blocking_stream);
            }
            if (context->scratch != 0) {
                coll_gpu_cuda.cuMemFree(context->scratch);
            }
            if (context->spare_event != NULL) {
                coll_gpu_cuda.cuEventDestroy(context->spare_event);
            }
            for (int i = 0; i < COLL_GPU_KERNEL_COUNT; i++) {
                coll_gpu_kernel_unload(&context->kernel[i]);
            }
            if (context->default_module != NULL) {
                coll_gpu_cuda.cuModuleUnload(context->default_module);
            }
            if (context->policy_module != NULL) {
                coll_gpu_cuda.cuModuleUnload(context->policy_module);
            }
            coll_gpu_context_leave(scope);
        }
        coll_gpu_table_free_all(context, false);
        context->stream = context->blocking_stream = NULL;
        context->spare_event = NULL;
        context->scratch = 0;
        context->default_module = NULL;
        context->policy_module = NULL;
        context->kernels_tried = 0;
        memset(context->kernel, 0, sizeof context->kernel);
    }
}
