/* The kinds of memory within one process. */
#include "harness.h"

typedef struct facts {
    CUcontext context;
    unsigned type;
    unsigned managed;
    unsigned ipc;
    CUdeviceptr base;
    size_t size;
    CUmemoryPool pool;
} facts_t;

static facts_t describe(CUdeviceptr address)
{
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    facts_t f;
    memset(&f, 0xff, sizeof f);
    void *data[] = {&f.context, &f.type, &f.managed, &f.ipc, &f.base, &f.size, &f.pool};
    OK(cuPointerGetAttributes(sizeof data / sizeof *data, attributes, data, address));
    return f;
}

static bool exports(CUdeviceptr address)
{
    CUipcMemHandle handle;
    return cuIpcGetMemHandle(&handle, address) == CUDA_SUCCESS;
}

static void device_memory_has_exact_bounds(void)
{
    CUcontext context = start(0);
    CUdeviceptr address = allocate(1000);
    facts_t facts = describe(address + 999);
    CHECK(facts.context == context && facts.type == CU_MEMORYTYPE_DEVICE && facts.ipc == 1);
    CHECK(facts.base == address && facts.size == 1000 && !facts.managed && !facts.pool);
    CHECK(exports(address) && cpu_faults(address) && read_word(address) != 0);
    OK(cuMemsetD8(address, 7, 1000));
    CHECK(read_word(address + 996) == 0x07070707 && cpu_faults(address));
    GIVES(cuMemsetD8(address, 0, 1001), CUDA_ERROR_INVALID_VALUE);
    GIVES(cuMemFree(address + 8), CUDA_ERROR_INVALID_VALUE);
}

static void pageable_memory_is_unknown(void)
{
    start(0);
    unsigned type = 0;
    facts_t facts = describe((uintptr_t)&type);
    CHECK(!facts.context && !facts.type && !facts.managed && !facts.size);
    GIVES(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)&type),
          CUDA_ERROR_INVALID_VALUE);
}

static void addresses_are_reused_and_ids_are_not(void)
{
    start(0);
    CUdeviceptr address = allocate(MIB);
    unsigned long long id = buffer_id(address);
    OK(cuMemsetD32(address, 5, 1));
    OK(cuMemFree(address));
    GIVES(cuMemsetD32(address, 5, 1), CUDA_ERROR_INVALID_VALUE);
    CHECK(allocate(MIB) == address && buffer_id(address) != id && read_word(address) != 5);
}

static void huge_allocations_are_sparse_and_limited(void)
{
    start(0);
    size_t size = 30000 * MIB;
    CUdeviceptr address = allocate(size);
    OK(cuMemsetD32(address + size - 4, 9, 1));
    CHECK(read_word(address + size - 4) == 9 && free_bytes() == 2768 * MIB);
    GIVES(cuMemAlloc(&address, size), CUDA_ERROR_OUT_OF_MEMORY);
    start(1);
    CHECK(free_bytes() == 32768 * MIB);
}

static void pool_memory_is_freed_in_stream_order(void)
{
    defer_forever();
    start(0);
    size_t before = free_bytes();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, MIB, stream));
    facts_t facts = describe(address);
    CHECK(!facts.context && facts.type == CU_MEMORYTYPE_DEVICE && facts.pool && !facts.ipc);
    CHECK(!exports(address) && cpu_faults(address));
    OK(cuMemsetD8Async(address, 1, MIB, stream));
    OK(cuMemFreeAsync(address, stream));
    CHECK(free_bytes() == before - MIB);
    OK(cuStreamSynchronize(stream));
    CHECK(free_bytes() == before);
}

static void managed_memory_is_open_to_the_cpu(void)
{
    start(0);
    CUdeviceptr address;
    OK(cuMemAllocManaged(&address, 8, CU_MEM_ATTACH_GLOBAL));
    facts_t facts = describe(address);
    CHECK(facts.managed == 1 && facts.type == CU_MEMORYTYPE_DEVICE && !exports(address));
    OK(cuMemsetD32(address, 3, 2));
    OK(cuCtxSynchronize());
    CHECK(!cpu_faults(address) && ((uint32_t *)as_pointer(address))[1] == 3);
    OK(cuMemFree(address));
}

static void a_buffer_may_cross_virtual_mappings(void)
{
    start(0);
    size_t before = free_bytes();
    CUdeviceptr base = map_two_pieces();
    CUdeviceptr seam = base + 2 * MIB;
    grant_access(base, 2 * MIB);
    GIVES(cuMemsetD8(seam - 2, 1, 4), CUDA_ERROR_INVALID_VALUE);
    grant_access(seam, 2 * MIB);
    OK(cuMemsetD8(seam - 2, 1, 4));
    CHECK(read_word(seam - 2) == 0x01010101 && free_bytes() == before - 4 * MIB);
    GIVES(cuMemsetD8(seam, 1, 2 * MIB + 1), CUDA_ERROR_INVALID_VALUE);

    facts_t facts = describe(seam);
    CHECK(!facts.context && facts.base == base && facts.size == 6 * MIB);
    CHECK(!exports(base) && cpu_faults(base) && buffer_id(base) != buffer_id(seam));

    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties;
    unsigned long long access;
    GIVES(cuMemRetainAllocationHandle(&handle, (void *)(base + 4 * MIB)), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemRetainAllocationHandle(&handle, (void *)seam));
    OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    OK(cuMemGetAccess(&access, &properties.location, seam));
    CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(cuMemRelease(handle));
    GIVES(cuMemAddressFree(base, 6 * MIB), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(base, 4 * MIB));
    OK(cuMemAddressFree(base, 6 * MIB));
    CHECK(free_bytes() == before);
}

static void registered_memory_is_open_to_the_device(void)
{
    static uint64_t words[4];
    start(0);
    CUdeviceptr address;
    GIVES(cuMemHostGetDevicePointer(&address, words, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemHostRegister(words, sizeof words, CU_MEMHOSTREGISTER_DEVICEMAP));
    GIVES(cuMemHostRegister(&words[3], 8, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostGetDevicePointer(&address, &words[1], 0));
    CHECK(describe(address).type == CU_MEMORYTYPE_HOST);
    OK(cuStreamWriteValue64(NULL, address, UINT64_MAX, 0));
    OK(cuMemHostUnregister(words));
    CHECK(words[1] == UINT64_MAX);
    GIVES(cuStreamWriteValue64(NULL, address, 1, 0), CUDA_ERROR_INVALID_VALUE);
}

static void a_copy_stays_within_one_registration(void)
{
    static _Alignas(4096) char pages[4][4096];
    start(0);
    CUdeviceptr address = allocate(sizeof pages);
    OK(cuMemHostRegister(pages[1], 4096, 0));
    OK(cuMemHostRegister(pages[2], 4096, 0));
    for (int first = 0; first < 3; first++) {
        OK(cuMemcpyHtoD(address, pages[first], 4096));
        GIVES(cuMemcpyHtoD(address, pages[first], 4097), CUDA_ERROR_INVALID_VALUE);
        GIVES(cuMemcpyDtoH(pages[first], address, 4097), CUDA_ERROR_INVALID_VALUE);
    }
}

const test_case_t cases[] = {
    {NAMED(device_memory_has_exact_bounds)},       {NAMED(pageable_memory_is_unknown)},
    {NAMED(addresses_are_reused_and_ids_are_not)}, {NAMED(huge_allocations_are_sparse_and_limited)},
    {NAMED(pool_memory_is_freed_in_stream_order)}, {NAMED(managed_memory_is_open_to_the_cpu)},
    {NAMED(a_buffer_may_cross_virtual_mappings)},  {NAMED(registered_memory_is_open_to_the_device)},
    {NAMED(a_copy_stays_within_one_registration)}, {NULL, NULL},
};
