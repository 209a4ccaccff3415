/*
 * The CUDA driver's entry points. The driver is opened at run time, so that the component loads on
 * machines without one. Nothing here initializes CUDA: that is the application's choice.
 */
#ifndef COLL_GPU_DRIVER_H
#define COLL_GPU_DRIVER_H

#include "coll_gpu/reason.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define COLL_GPU_DRIVER_CALLS(X)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuGetErrorString)                                                                            \
    X(cuGraphAddKernelNode)                                                                        \
    X(cuGraphCreate)                                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphExecKernelNodeSetParams)                                                              \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuMemAlloc)                                                                                  \
    X(cuMemcpy2DAsync)                                                                             \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuStreamWriteValue64)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)

typedef struct coll_gpu_driver {
    bool present;
#define X(name) __typeof__(name) *(name);
    COLL_GPU_DRIVER_CALLS(X)
#undef X
} coll_gpu_driver_t;

/* Filled by coll_gpu_driver_open, before the engine starts. Then any thread may call through it. */
extern coll_gpu_driver_t coll_gpu_cuda;

/* Makes a driver call, and returns its result from the calling function if it failed. */
#define CU_TRY(call)                                                                               \
    do {                                                                                           \
        CUresult tried = coll_gpu_cuda.call;                                                       \
        if (tried != CUDA_SUCCESS) {                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* A machine without a driver is no fault. Returns the entry point that an old driver lacks. */
const char *coll_gpu_driver_open(void);

const char *coll_gpu_driver_error(CUresult result);

/* Why a call that has failed keeps us off the fast path: a lack of memory, or else `otherwise`. */
static inline coll_gpu_reason_t coll_gpu_driver_refusal(CUresult result,
                                                        coll_gpu_reason_t otherwise)
{
    return result == CUDA_ERROR_OUT_OF_MEMORY ? COLL_GPU_OUT_OF_MEMORY : otherwise;
}

/* An id of the memory at an address. 0 if there is none, or if the driver cannot say. */
static inline uint64_t coll_gpu_driver_id(CUpointer_attribute attribute, uint64_t address)
{
    uint64_t id = 0;
    CUresult result = coll_gpu_cuda.cuPointerGetAttributes(1, &attribute, &(void *){&id}, address);

    return result == CUDA_SUCCESS ? id : 0;
}

static inline uint64_t coll_gpu_driver_buffer_id(uint64_t address)
{
    return coll_gpu_driver_id(CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
}

#endif
