#include "coll_gpu/cuda/driver.h"

#include "coll_gpu/util.h"

#include <dlfcn.h>
#include <string.h>

/* cuda.h renames many calls to a versioned symbol; this spells the name after that. */
#define SYMBOL_OF(name) #name

coll_gpu_driver_t coll_gpu_cuda;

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

const char *coll_gpu_driver_error(CUresult result)
{
    const char *text = NULL;

    return coll_gpu_cuda.cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : "unknown error";
}
