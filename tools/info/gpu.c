#include "gpu.h"

#include "../bench/options.h"
#include "notes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define LIBRARY "libcuda.so.1"

/* For the calls that the component never makes. Every driver that it accepts has them. */
#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static void *library;

static const char *remedy(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        return "This " LIBRARY " is the Toolkit's stub: take its folder off LD_LIBRARY_PATH";
    case CUDA_ERROR_NO_DEVICE:
        return "Check CUDA_VISIBLE_DEVICES, and that the job or container was given a GPU";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "End the processes that hold the GPU's memory: nvidia-smi lists them";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "Ranks can share a GPU in an exclusive compute mode only under MPS: start it";
    default:
        return "Check that nvidia-smi works on this node, and that any MPS daemon is yours";
    }
}

/* Makes a driver call, and returns its result from the calling function if it failed. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = coll_gpu_cuda.call;                                                       \
        if (tried != CUDA_SUCCESS) {                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

static bool succeeds(CUresult result, const char *doing)
{
    if (result != CUDA_SUCCESS) {
        info_note(INFO_PROBLEM, "CUDA cannot %s: %s (%d). %s.", doing, coll_gpu_driver_text(result),
                  (int)result, remedy(result));
    }
    return result == CUDA_SUCCESS;
}

/* A driver loads the machine code of any Toolkit up to its own major version. */
static void check_version(int version)
{
    if (version / 1000 < CUDA_VERSION / 1000) {
        info_note(
            INFO_PROBLEM,
            "The driver cannot load kernels that CUDA %d has built. Install a driver for CUDA "
            "%d or later, or build coll/gpu with a Toolkit for CUDA %d.",
            CUDA_VERSION / 1000, CUDA_VERSION / 1000, version / 1000);
    }
}

static bool open_driver(void)
{
    library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) {
        info_note(INFO_DRIVER, "none");
        info_note(INFO_PROBLEM,
                  "There is no CUDA driver: %s. Run on a node with a GPU and NVIDIA's driver, and "
                  "give a container its GPUs.",
                  dlerror());
        return false;
    }
    const char *missing = coll_gpu_driver_open();
    if (missing) {
        info_note(INFO_DRIVER, "too old");
        info_note(INFO_PROBLEM, "The CUDA driver has no %s. Install one for CUDA 12 or later.",
                  missing);
        return false;
    }
    int version = 0;
    if (coll_gpu_cuda.cuDriverGetVersion(&version) == CUDA_SUCCESS) {
        info_note(INFO_DRIVER, "for CUDA %d.%d", version / 1000, version % 1000 / 10);
        check_version(version);
    }
    return true;
}

static CUresult start(int *visible)
{
    CUresult result = CALL(cuInit, 0);
    result = result ? result : CALL(cuDeviceGetCount, visible);
    return result == CUDA_SUCCESS && *visible == 0 ? CUDA_ERROR_NO_DEVICE : result;
}

/* A driver before CUDA 12.3 cannot say. */
static const char *ask_about_mps(info_gpu_t *gpu)
{
    if (coll_gpu_cuda.cuDeviceGetAttribute(&gpu->under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED,
                                           gpu->device) != CUDA_SUCCESS) {
        return "unknown, so taken for off";
    }
    return gpu->under_mps ? "on" : "off";
}

static CUresult enter(int ordinal, int visible, info_gpu_t *gpu)
{
    char name[128] = "";
    CUcontext context;
    CUresult result = CALL(cuDeviceGet, &gpu->device, ordinal);

    result = result ? result : CALL(cuDeviceGetName, name, sizeof name, gpu->device);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    TRY(cuDeviceGetUuid_v2(&gpu->uuid, gpu->device));
    TRY(cuDevicePrimaryCtxRetain(&context, gpu->device));
    TRY(cuCtxPushCurrent(context));
    gpu->context = context;
    info_note(INFO_GPU, "%s, %d visible, MPS %s", name, visible, ask_about_mps(gpu));
    return CUDA_SUCCESS;
}

void info_gpu_open(int ordinal, info_gpu_t *gpu)
{
    int visible = 0;

    *gpu = (info_gpu_t){0};
    if (open_driver() && succeeds(start(&visible), "start") && visible > 0) {
        if (ordinal >= visible) {
            info_note(INFO_PROBLEM, "There is no GPU %d. Give a --device from 0 to %d.", ordinal,
                      visible - 1);
        } else {
            ordinal = ordinal < 0 ? abs(bench_rank_on_node()) % visible : ordinal;
            succeeds(enter(ordinal, visible, gpu), "make a context");
        }
    }
    if (!gpu->context) {
        info_note(INFO_GPU, "none");
    }
}

void info_gpu_allocate(size_t bytes, info_gpu_t *gpu)
{
    if (gpu->context && !succeeds(coll_gpu_cuda.cuMemAlloc(&gpu->buffer, bytes), "allocate")) {
        gpu->buffer = 0;
    }
}

void info_gpu_close(info_gpu_t *gpu)
{
    if (gpu->buffer) {
        coll_gpu_cuda.cuMemFree(gpu->buffer);
    }
    if (gpu->context) {
        coll_gpu_cuda.cuCtxPopCurrent(&gpu->context);
        coll_gpu_cuda.cuDevicePrimaryCtxRelease(gpu->device);
    }
}

CUresult info_gpu_copy(CUdeviceptr target, CUdeviceptr source, size_t bytes)
{
    TRY(cuMemcpyAsync(target, source, bytes, NULL));
    return coll_gpu_cuda.cuStreamSynchronize(NULL);
}
