/*
 * Loading a kernel waits for all that run in the context, and one of those may be waiting for an
 * MPI call. So every rank loads ours as early as it can, and not when it first needs them.
 */
#include "coll_gpu/operation/operation.h"

static CUresult load(coll_gpu_context_t *context, const coll_gpu_settings_t *settings)
{
    CUresult result = coll_gpu_context_need_kernels(context, (coll_gpu_policy_t){0});

    for (int bin = 0; bin < COLL_GPU_BINS && result == CUDA_SUCCESS; bin++) {
        result = coll_gpu_context_need_kernels(context, coll_gpu_select_policy(settings, bin));
    }
    return result;
}

static void explain_failure(CUresult result)
{
    static bool explained;
    char message[400];
    int version = 0;

    if (explained) {
        return;
    }
    explained = true;
    coll_gpu_cuda.cuDriverGetVersion(&version);
    snprintf(message, sizeof message,
             "the kernels cannot be loaded (%s), so calls on device buffers are slow: they go "
             "through the host. The kernels were built with CUDA %d.%d, and the driver is for CUDA "
             "%d.%d. Update the driver, or build coll/gpu with a Toolkit no newer than it and with "
             "--with-cuda-arch for this GPU.",
             coll_gpu_driver_error(result), CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10,
             version / 1000, version % 1000 / 10);
    coll_gpu_services.warn(message);
}

void coll_gpu_preload(coll_gpu_context_t *context, const coll_gpu_settings_t *settings)
{
    CUresult result = load(context, settings);

    if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) {
        explain_failure(result);
    }
}

void coll_gpu_preload_current(const coll_gpu_settings_t *settings)
{
    coll_gpu_context_t *context = NULL;
    CUcontext handle = NULL;

    if (coll_gpu_cuda.present && coll_gpu_cuda.cuCtxGetCurrent(&handle) == CUDA_SUCCESS &&
        handle != NULL && coll_gpu_context_find(handle, 0, &context) == CUDA_SUCCESS) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(handle);

        load(context, settings); /* a failure is for the first call on device buffers to explain */
        coll_gpu_context_leave(scope);
    }
}
