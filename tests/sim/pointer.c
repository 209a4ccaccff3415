/* What the driver says about an address. */
#include "space.h"

#include <stddef.h>
#include <string.h>

/* All zeros describes an address that the driver does not know. */
typedef struct facts {
    CUcontext context;
    unsigned memory_type;
    CUdeviceptr device_pointer;
    void *host_pointer;
    unsigned long long buffer_id;
    unsigned is_managed;
    int device;
    unsigned ipc_capable;
    CUdeviceptr range_start;
    size_t range_size;
    unsigned mapped;
    void *pool;
    CUdeviceptr mapping_start;
    size_t mapping_size;
    unsigned handle_types;
} facts_t;

/* Only their addresses matter: they are the handles of the devices' default pools. */
static char pools[SIM_MAX_DEVICES];

static facts_t describe(CUdeviceptr address)
{
    const sim_range_t *range = sim_space_find(address);
    const sim_mapping_t *mapping = sim_space_find_mapping(range, address);
    if (!range || (range->kind == SIM_RESERVED && !mapping)) {
        return (facts_t){0};
    }
    bool is_host = range->kind == SIM_PINNED || range->kind == SIM_REGISTERED;
    return (facts_t){
        .context = range->context,
        .memory_type = is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .device_pointer = address,
        .host_pointer = sim_space_in_arena(address) ? NULL : sim_pointer(address),
        .buffer_id = mapping ? mapping->id : range->id,
        .is_managed = range->kind == SIM_MANAGED,
        .device = mapping ? mapping->device : range->device,
        .ipc_capable = range->kind == SIM_DEVICE,
        .range_start = range->base,
        .range_size = range->size,
        .mapped = 1,
        .pool = range->kind == SIM_POOL ? &pools[range->device] : NULL,
        .mapping_start = mapping ? mapping->base : range->base,
        .mapping_size = mapping ? mapping->size : range->size,
        .handle_types = mapping ? mapping->handle_types : 0,
    };
}

#define FIELD(name)                                                                                \
    {                                                                                              \
        offsetof(facts_t, name), sizeof((facts_t){0}.name)                                         \
    }

static const struct {
    size_t offset;
    size_t size;
} fields[] = {
    [CU_POINTER_ATTRIBUTE_CONTEXT] = FIELD(context),
    [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = FIELD(memory_type),
    [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = FIELD(device_pointer),
    [CU_POINTER_ATTRIBUTE_HOST_POINTER] = FIELD(host_pointer),
    [CU_POINTER_ATTRIBUTE_BUFFER_ID] = FIELD(buffer_id),
    [CU_POINTER_ATTRIBUTE_IS_MANAGED] = FIELD(is_managed),
    [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = FIELD(device),
    [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = FIELD(ipc_capable),
    [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = FIELD(range_start),
    [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = FIELD(range_size),
    [CU_POINTER_ATTRIBUTE_MAPPED] = FIELD(mapped),
    [CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE] = FIELD(pool),
    [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = FIELD(mapping_start),
    [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = FIELD(mapping_size),
    [CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES] = FIELD(handle_types),
};

static CUresult report(const facts_t *facts, CUpointer_attribute attribute, void *data)
{
    SIM_REQUIRE(data);
    if (attribute >= sizeof fields / sizeof *fields || !fields[attribute].size) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    memcpy(data, (const char *)facts + fields[attribute].offset, fields[attribute].size);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    SIM_ENTER(SIM_NEED_INIT);
    facts_t facts = describe(ptr);
    SIM_REQUIRE(facts.mapped);
    SIM_REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || facts.host_pointer);
    return report(&facts, attribute, data);
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(numAttributes && attributes && data);
    facts_t facts = describe(ptr);
    for (unsigned i = 0; i < numAttributes; i++) {
        SIM_TRY(report(&facts, attributes[i], data[i]));
    }
    return CUDA_SUCCESS;
}

/* The one attribute that can be set. Copies stay as asynchronous as they are without it. */
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && describe(ptr).mapped);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool, CUmemLocation *location)
{
    SIM_ENTER(SIM_NEED_INIT);
    const uintptr_t owner = (uintptr_t)memPool - (uintptr_t)pools;
    SIM_REQUIRE(flags && owner < sizeof pools && location);
    SIM_REQUIRE(location->type == CU_MEM_LOCATION_TYPE_DEVICE);
    SIM_TRY(sim_device_status(location->id));
    *flags = location->id == (int)owner ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                        : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    const sim_range_t *range = sim_space_find(dptr);
    const sim_mapping_t *mapping = sim_space_find_mapping(range, dptr);
    if (!range || (range->kind == SIM_RESERVED && !mapping)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    if (pbase) {
        *pbase = mapping ? mapping->base : range->base;
    }
    if (psize) {
        *psize = mapping ? mapping->size : range->size;
    }
    return CUDA_SUCCESS;
}
