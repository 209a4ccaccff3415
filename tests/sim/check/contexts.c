/* Initialization, devices, contexts and the look-up of entry points. */
#include "harness.h"

#include <pthread.h>

static void nothing_works_before_init(void)
{
    int count;
    unsigned type;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    const char *name;
    GIVES(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    GIVES(cuPointerGetAttributes(1, &attribute, (void *[]){&type}, (uintptr_t)&count),
          CUDA_ERROR_NOT_INITIALIZED);
    OK(cuGetErrorName(CUDA_ERROR_NOT_INITIALIZED, &name));
    CHECK(!strcmp(name, "CUDA_ERROR_NOT_INITIALIZED"));
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    CHECK(count == 2);
}

static void a_bad_setting_stops_init(void)
{
    setenv("CUDA_SIM_DEVICES", "two", 1);
    GIVES(cuInit(0), CUDA_ERROR_INVALID_VALUE);
}

static void no_visible_device_stops_init(void)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    GIVES(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

static void visible_devices_keep_their_uuids(void)
{
    setenv("CUDA_SIM_DEVICES", "4", 1);
    setenv("CUDA_VISIBLE_DEVICES", "3,GPU-0173,9,0", 1);
    start(0);
    int count;
    CUuuid first;
    CUuuid second;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGetUuid_v2(&first, 0));
    OK(cuDeviceGetUuid_v2(&second, 1));
    CHECK(count == 2 && first.bytes[0] == 3 && second.bytes[0] == 1);
    GIVES(cuDeviceGetUuid_v2(&first, 2), CUDA_ERROR_INVALID_DEVICE);
}

static void *allocate_without_context(void *unused)
{
    CUdeviceptr address;
    GIVES(cuMemAlloc(&address, 1), CUDA_ERROR_INVALID_CONTEXT);
    return unused;
}

static void each_thread_has_its_own_stack(void)
{
    CUcontext first = start(0);
    CUcontext second;
    CUcontext seen;
    CUdevice device;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, allocate_without_context, NULL));
    CHECK(!pthread_join(thread, NULL));
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent(second));
    OK(cuCtxGetDevice(&device));
    OK(cuCtxPopCurrent(&seen));
    CHECK(device == 1 && seen == second);
    OK(cuCtxPopCurrent(&seen));
    CHECK(seen == first);
    allocate_without_context(NULL);
}

static void a_reset_destroys_what_the_context_held(void)
{
    static char registered[64];
    CUcontext context = start(0);
    size_t before = free_bytes();
    CUdeviceptr address = allocate(MIB);
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUevent event;
    CUmodule module;
    unsigned long long old_id;
    unsigned long long id;
    OK(cuEventCreate(&event, 0));
    OK(cuModuleLoadData(&module, "image"));
    OK(cuMemHostRegister(registered, sizeof registered, 0));
    OK(cuCtxGetId(context, &old_id));

    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    CHECK(!active);
    GIVES(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);

    CHECK(start(0) == context);
    OK(cuCtxGetId(context, &id));
    CHECK(id != old_id && free_bytes() == before);
    GIVES(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    GIVES(cuStreamQuery(stream), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    GIVES(cuEventQuery(event), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    GIVES(cuModuleUnload(module), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    GIVES(cuMemHostUnregister(registered), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

static void destroying_a_context_frees_its_memory(void)
{
    CUcontext primary = start(0);
    size_t before = free_bytes();
    CUcontext context;
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&context, NULL, 0, 0));
#else
    OK(cuCtxCreate(&context, 0, 0));
#endif
    allocate(MIB);
    CHECK(free_bytes() == before - MIB);
    OK(cuCtxDestroy(context));
    OK(cuCtxGetCurrent(&context));
    CHECK(context == primary && free_bytes() == before);
}

static void entry_points_are_found_by_name(void)
{
    void *found;
    CUdriverProcAddressQueryResult status;
    OK(cuGetProcAddress("cuMemAlloc", &found, CUDA_VERSION, 0, &status));
    CHECK(found == (void *)cuMemAlloc && status == CU_GET_PROC_ADDRESS_SUCCESS);
    OK(cuGetProcAddress("cuCtxSynchronize", &found, 12040, 0, &status));
    CHECK(found == (void *)cuCtxSynchronize);
    OK(cuGetProcAddress("cuArrayCreate", &found, CUDA_VERSION, 0, &status));
    CHECK(!found && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

const test_case_t cases[] = {
    {NAMED(nothing_works_before_init)},
    {NAMED(a_bad_setting_stops_init)},
    {NAMED(no_visible_device_stops_init)},
    {NAMED(visible_devices_keep_their_uuids)},
    {NAMED(each_thread_has_its_own_stack)},
    {NAMED(a_reset_destroys_what_the_context_held)},
    {NAMED(destroying_a_context_frees_its_memory)},
    {NAMED(entry_points_are_found_by_name)},
    {NULL, NULL},
};
