/*
 * The CUDA driver's entry points. The driver is opened at run time, so that the component loads on
 * machines without one. Nothing here initializes CUDA: that is the application's choice.
 */
#ifndef COLL_GPU_DRIVER_H
#define COLL_GPU_DRIVER_H

#include "coll_gpu/reason.h"
#include "coll_gpu/status.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define COLL_GPU_DRIVER_CALLS(X)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxSynchronize)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetByPCIBusId)                                                                       \
    X(cuDeviceGetP2PAttribute)                                                                     \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuFuncGetAttribute)                                                                          \
    X(cuGetErrorString)                                                                            \
    X(cuGraphAddKernelNode)                                                                        \
    X(cuGraphCreate)                                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphExecKernelNodeSetParams)                                                              \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphRetainUserObject)                                                                     \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuLaunchKernelEx)                                                                            \
    X(cuMemAddressFree)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAlloc)                                                                                  \
    X(cuMemAllocManaged)                                                                           \
    X(cuMemcpy2DAsync)                                                                             \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemFree)                                                                                   \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemMap)                                                                                    \
    X(cuMemRelease)                                                                                \
    X(cuMemRetainAllocationHandle)                                                                 \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetCaptureInfo)                                                                      \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetId)                                                                               \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuStreamWriteValue64)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuUserObjectCreate)                                                                          \
    X(cuUserObjectRelease)

typedef struct coll_gpu_driver {
    bool present;
#define X(name) __typeof__(name) *(name);
    COLL_GPU_DRIVER_CALLS(X)
#undef X
} coll_gpu_driver_t;

/* Filled by coll_gpu_driver_open, before the engine starts. Then any thread may call through it. */
extern coll_gpu_driver_t coll_gpu_cuda;

/* Of this thread's latest driver call that failed. */
extern _Thread_local CUresult coll_gpu_driver_failure;

static inline coll_gpu_status_t coll_gpu_driver_status(CUresult result)
{
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) {
        return result == CUDA_SUCCESS ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
    }
    coll_gpu_driver_failure = result;
    return result == CUDA_ERROR_OUT_OF_MEMORY ? COLL_GPU_FALLBACK : COLL_GPU_FAILED;
}

/* A driver call; and one that returns from the calling function unless it is done. */
#define CU_CALL(name, ...) coll_gpu_driver_status(coll_gpu_cuda.name(__VA_ARGS__))
#define CU_TRY(name, ...) COLL_GPU_TRY(CU_CALL(name, __VA_ARGS__))

/* The names by which other folders hold the driver's objects. They never look inside. */
typedef CUcontext coll_gpu_context_handle_t;
typedef CUstream coll_gpu_stream_t;
typedef CUevent coll_gpu_event_t;
typedef CUipcMemHandle coll_gpu_ipc_handle_t;

/* A machine without a driver is no fault. Returns the entry point that an old driver lacks. */
const char *coll_gpu_driver_open(void);

static inline bool coll_gpu_driver_is_present(void)
{
    return coll_gpu_cuda.present;
}

/* Whether the application has initialized it. Until then the process has no device memory. */
bool coll_gpu_driver_is_in_use(void);

const char *coll_gpu_driver_text(CUresult result);
/* In words: why a function of this folder has just gone wrong on this thread. */
const char *coll_gpu_driver_error(coll_gpu_status_t status);

/* As 1000 times the major version plus 10 times the minor. */
void coll_gpu_driver_versions(int *built_with, int *driver);

/* Why a function that went wrong keeps a call off the GPU: no memory, or else `otherwise`. */
static inline coll_gpu_reason_t coll_gpu_driver_reason(coll_gpu_status_t status,
                                                       coll_gpu_reason_t otherwise)
{
    if (!coll_gpu_went_wrong(status)) {
        return COLL_GPU_NO_REASON;
    }
    return status == COLL_GPU_FALLBACK ? COLL_GPU_OUT_OF_MEMORY : otherwise;
}

/* Whether the driver's answer means that the process has no device memory. */
static inline bool coll_gpu_driver_is_dormant(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_NO_DEVICE ||
           result == CUDA_ERROR_STUB_LIBRARY;
}

#endif
