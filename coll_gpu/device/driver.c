#include "coll_gpu/device/driver.h"

#include "coll_gpu/util.h"

#include <dlfcn.h>
#include <string.h>

/* cuda.h renames many calls to a versioned symbol; this spells the name after that. */
#define SYMBOL_OF(name) #name

coll_gpu_driver_t coll_gpu_cuda;
_Thread_local CUresult coll_gpu_driver_failure;

const char *coll_gpu_driver_open(void)
{
    static const struct {
        const char *symbol;
        void *entry;
    } calls[] = {
#define X(name) {SYMBOL_OF(name), &coll_gpu_cuda.name},
        COLL_GPU_DRIVER_CALLS(X)
#undef X
    };
    /* Never closed: the application may be using it too. */
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);

    for (size_t i = 0; library != NULL && i < COLL_GPU_LENGTH(calls); i++) {
        void *address = dlsym(library, calls[i].symbol);
        if (address == NULL) {
            return calls[i].symbol;
        }
        memcpy(calls[i].entry, &address, sizeof address);
    }
    coll_gpu_cuda.present = library != NULL;
    return NULL;
}

bool coll_gpu_driver_is_in_use(void)
{
    return coll_gpu_cuda.present &&
           !coll_gpu_driver_is_dormant(coll_gpu_cuda.cuCtxGetCurrent(&(CUcontext){NULL}));
}

const char *coll_gpu_driver_text(CUresult result)
{
    const char *text = NULL;

    return coll_gpu_cuda.cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : "unknown error";
}

const char *coll_gpu_driver_error(coll_gpu_status_t status)
{
    return coll_gpu_driver_text(status == COLL_GPU_FALLBACK ? CUDA_ERROR_OUT_OF_MEMORY
                                                            : coll_gpu_driver_failure);
}

void coll_gpu_driver_versions(int *built_with, int *driver)
{
    *built_with = CUDA_VERSION;
    *driver = 0;
    CU_CALL(cuDriverGetVersion, driver);
}
