/*
 * Preloaded, this makes the driver an older one. COLL_GPU_TEST_DRIVER lists what is old about it:
 *   no-func-load  cuFuncLoad is missing, as before CUDA 12.4
 *   no-mps        so is the MPS attribute, as before CUDA 12.3
 *   last-major    its version is of the major one before the Toolkit's
 *   load=N        no module loads, with error N
 *   none          the component finds no driver at all
 */
static const char *listed(const char *word);

#define REAL_LIBRARY "libcuda.so.1"
#define IS_HIDDEN listed("none")
#include "preload.h"

#include <cuda.h>
#include <stdlib.h>

/* What follows the word in the list, or NULL. */
static const char *listed(const char *word)
{
    const char *list = getenv("COLL_GPU_TEST_DRIVER");
    const char *found = list ? strstr(list, word) : NULL;
    return found ? found + strlen(word) : NULL;
}

/* dlsym returns what a resolver does, even NULL. */
static __typeof__(cuFuncLoad) *resolve_func_load(void)
{
    return listed("no-func-load") ? NULL : REAL(cuFuncLoad);
}

CUresult cuFuncLoad(CUfunction function) __attribute__((ifunc("resolve_func_load")));

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    return attrib == CU_DEVICE_ATTRIBUTE_MPS_ENABLED && listed("no-mps")
               ? CUDA_ERROR_INVALID_VALUE
               : REAL(cuDeviceGetAttribute)(pi, attrib, dev);
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    CUresult result = REAL(cuDriverGetVersion)(driverVersion);
    if (listed("last-major")) {
        *driverVersion = (CUDA_VERSION / 1000 - 1) * 1000;
    }
    return result;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    const char *error = listed("load=");
    return error ? (CUresult)strtol(error, NULL, 10) : REAL(cuModuleLoadData)(module, image);
}
