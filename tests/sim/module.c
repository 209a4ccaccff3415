/* Loading modules, and finding the host twins of their kernels. */
#include "kernel.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static CUresult load(CUcontext context, const void *image, CUmodule *module)
{
    SIM_REQUIRE(module && image);
    sim_stall(context);
    *module = sim_object_new(context, sizeof **module);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    return load(call.context, image, module);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    return load(call.context, fatCubin, module);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hmod));
    sim_stall(hmod->head.context);
    hmod->head.destroyed = true;
    for (CUfunction function = hmod->functions; function; function = function->next) {
        function->head.destroyed = true;
    }
    return CUDA_SUCCESS;
}

/* The shared objects stay loaded, for their twins may run at any time. */
static const cuda_sim_kernel_t *find_twin(const char *name)
{
    char symbol[512];
    char problem[512] = "";
    snprintf(symbol, sizeof symbol, "cuda_sim_kernel_%s", name);
    const cuda_sim_kernel_t *twin = dlsym(RTLD_DEFAULT, symbol);
    for (const char *list = getenv("CUDA_SIM_KERNELS"); !twin && list && *list;) {
        char path[PATH_MAX];
        size_t length = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        list += length + (list[length] == ':');
        void *object = dlopen(length ? path : NULL, RTLD_NOW);
        if (object) {
            twin = dlsym(object, symbol);
        } else {
            snprintf(problem, sizeof problem, " (%s)", dlerror());
        }
    }
    if (!twin) {
        sim_log("%s is neither exported by the program nor in CUDA_SIM_KERNELS%s", symbol, problem);
    }
    return twin;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(hfunc && name);
    SIM_TRY(sim_object_status(hmod));
    CUfunction function = hmod->functions;
    while (function && strcmp(function->name, name) != 0) {
        function = function->next;
    }
    if (!function) {
        const cuda_sim_kernel_t *twin = find_twin(name);
        if (!twin) {
            return CUDA_ERROR_NOT_FOUND;
        }
        size_t name_size = strlen(name) + 1;
        function = sim_object_new(hmod->head.context, sizeof *function + name_size);
        memcpy(function->name, name, name_size);
        function->twin = twin;
        function->next = hmod->functions;
        hmod->functions = function;
        sim_stall(hmod->head.context);
    }
    *hfunc = function;
    return CUDA_SUCCESS;
}

static CUresult finish_loading(CUfunction function)
{
    SIM_TRY(sim_object_status(function));
    if (!function->loaded) {
        sim_stall(function->head.context);
        function->loaded = true;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    SIM_ENTER(SIM_NEED_INIT);
    return finish_loading(function);
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pi);
    SIM_TRY(finish_loading(hfunc));
    switch (attrib) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        *pi = SIM_THREADS_PER_BLOCK;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        *pi = 90;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        *pi = 0; /* a twin takes nothing of the device */
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_REQUIRE(numBlocks && blockSize > 0);
    SIM_TRY(finish_loading(func));
    int blocks = blockSize > SIM_THREADS_PER_BLOCK ? 0 : SIM_THREADS_PER_MULTIPROCESSOR / blockSize;
    if (dynamicSMemSize && SIM_SHARED_BYTES / dynamicSMemSize < (size_t)blocks) {
        blocks = (int)(SIM_SHARED_BYTES / dynamicSMemSize);
    }
    *numBlocks = blocks < SIM_BLOCKS_PER_MULTIPROCESSOR ? blocks : SIM_BLOCKS_PER_MULTIPROCESSOR;
    return CUDA_SUCCESS;
}
