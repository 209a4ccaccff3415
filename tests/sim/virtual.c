/* Virtual memory management: reserved addresses, and physical memory mapped into them. */
#include "space.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define GRANULARITY ((uint64_t)2 << 20)

typedef struct physical {
    CUmemGenericAllocationHandle handle;
    CUdevice device;
    unsigned handle_types; /* as which it can be exported */
    sim_backing_t *backing;
    struct physical *next;
} physical_t;

static physical_t *physicals;

static physical_t **link_to(CUmemGenericAllocationHandle handle)
{
    physical_t **link = &physicals;
    while (*link && (*link)->handle != handle) {
        link = &(*link)->next;
    }
    return link;
}

/* Takes over a reference to the backing. */
static CUmemGenericAllocationHandle add_handle(CUdevice device, unsigned handle_types,
                                               sim_backing_t *backing)
{
    physical_t *physical = sim_calloc(sizeof *physical);
    *physical = (physical_t){sim_space_new_id(), device, handle_types, backing, physicals};
    physicals = physical;
    return physical->handle;
}

static const sim_mapping_t *mapping_at(CUdeviceptr address)
{
    return sim_space_find_mapping(sim_space_find(address), address);
}

static bool is_granular(uint64_t size)
{
    return size && size % GRANULARITY == 0;
}

static CUresult check_location(const CUmemLocation *location)
{
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return sim_device_status(location->id);
}

/* Whether whole mappings fill [base, base + size) with no gap. */
static bool is_tiled(const sim_range_t *range, CUdeviceptr base, uint64_t size)
{
    uint64_t covered = 0;
    while (covered < size) {
        const sim_mapping_t *mapping = sim_space_find_mapping(range, base + covered);
        if (!mapping || mapping->base != base + covered) {
            return false;
        }
        covered += mapping->size;
    }
    return size && covered == size;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(granularity && prop && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(ptr && is_granular(size) && !(alignment & (alignment - 1)) && flags == 0);
    SIM_REQUIRE(addr % GRANULARITY == 0); /* a hint, which a driver need not follow */
    return sim_space_place(&(sim_range_t){.size = size, .kind = SIM_RESERVED},
                           alignment > GRANULARITY ? alignment : GRANULARITY, ptr);
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_space_quiesce();
    sim_range_t *range = sim_space_find(ptr);
    SIM_REQUIRE(range && range->kind == SIM_RESERVED && !range->mappings);
    SIM_REQUIRE(range->base == ptr && range->size == size);
    sim_space_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_count_costly_call();
    SIM_REQUIRE(handle && is_granular(size) && prop && flags == 0);
    SIM_REQUIRE(prop->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    SIM_TRY(check_location(&prop->location));
    sim_backing_t *backing;
    SIM_TRY(sim_backing_create(sim_settings.card[prop->location.id], size, &backing));
    *handle = add_handle(prop->location.id, prop->requestedHandleTypes, backing);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    SIM_ENTER(SIM_NEED_INIT);
    const sim_mapping_t *mapping = mapping_at((CUdeviceptr)addr);
    SIM_REQUIRE(handle && mapping);
    mapping->backing->references++;
    *handle = add_handle(mapping->device, mapping->handle_types, mapping->backing);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    SIM_ENTER(SIM_NEED_INIT);
    const physical_t *physical = *link_to(handle);
    SIM_REQUIRE(prop && physical);
    *prop = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .requestedHandleTypes = physical->handle_types,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, physical->device}};
    return CUDA_SUCCESS;
}

/* The file only names the memory. Unlike the real driver's, it does not keep it. */
CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    const physical_t *physical = *link_to(handle);
    SIM_REQUIRE(shareableHandle && physical && flags == 0);
    SIM_REQUIRE(handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                physical->handle_types & handleType);
    const sim_backing_name_t *name = &physical->backing->name;
    int file = memfd_create("cuda-sim-piece", MFD_CLOEXEC);
    if (file < 0) {
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (write(file, name, sizeof *name) != sizeof *name) {
        close(file);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    *(int *)shareableHandle = file;
    return CUDA_SUCCESS;
}

/* What is imported cannot be exported again. */
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_backing_name_t name;
    SIM_REQUIRE(handle && shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    SIM_REQUIRE(pread((int)(intptr_t)osHandle, &name, sizeof name, 0) == sizeof name);
    if (name.pid == sim_process() || !sim_settings.ipc) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    sim_backing_t *backing;
    SIM_TRY(sim_backing_import(&name, &backing));
    *handle = add_handle(sim_device_of(name.card, 0), CU_MEM_HANDLE_TYPE_NONE, backing);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    SIM_ENTER(SIM_NEED_INIT);
    physical_t **link = link_to(handle);
    physical_t *physical = *link;
    SIM_REQUIRE(physical);
    *link = physical->next;
    sim_backing_release(physical->backing);
    free(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_count_costly_call();
    const physical_t *physical = *link_to(handle);
    sim_range_t *range = sim_space_find(ptr);
    SIM_REQUIRE(physical && is_granular(ptr) && is_granular(size) && offset == 0 && flags == 0);
    if (size != (uint64_t)physical->backing->name.units * SIM_UNIT) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    SIM_REQUIRE(range && range->kind == SIM_RESERVED && size <= range->base + range->size - ptr);
    for (const sim_mapping_t *other = range->mappings; other; other = other->next) {
        SIM_REQUIRE(other->base >= ptr + size || other->base + other->size <= ptr);
    }
    SIM_TRY(sim_backing_map(physical->backing, sim_space_host(ptr), size));

    sim_mapping_t *mapping = sim_calloc(sizeof *mapping);
    *mapping = (sim_mapping_t){.base = ptr,
                               .size = size,
                               .id = sim_space_new_id(),
                               .device = physical->device,
                               .handle_types = physical->handle_types,
                               .backing = physical->backing,
                               .next = range->mappings};
    mapping->backing->references++;
    range->mappings = mapping;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    SIM_ENTER(SIM_NEED_INIT);
    const sim_range_t *range = sim_space_find(ptr);
    SIM_REQUIRE(desc && count && range && is_tiled(range, ptr, size));
    for (size_t i = 0; i < count; i++) {
        SIM_TRY(check_location(&desc[i].location));
        CUdevice device = desc[i].location.id;
        for (sim_mapping_t *mapping = range->mappings; mapping; mapping = mapping->next) {
            if (mapping->base - ptr >= size) {
                continue;
            }
            if (desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
                mapping->accessors &= ~(1U << device);
            } else if (sim_link_to(device, mapping->backing->name.card) != SIM_NONE) {
                mapping->accessors |= 1U << device;
            } else {
                return CUDA_ERROR_INVALID_DEVICE;
            }
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    SIM_ENTER(SIM_NEED_INIT);
    const sim_mapping_t *mapping = mapping_at(ptr);
    SIM_REQUIRE(flags && location && mapping);
    SIM_TRY(check_location(location));
    *flags = mapping->accessors >> location->id & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                    : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_space_quiesce();
    sim_range_t *range = sim_space_find(ptr);
    SIM_REQUIRE(range && is_tiled(range, ptr, size));
    sim_space_unmap(ptr, size);
    for (sim_mapping_t **link = &range->mappings; *link;) {
        sim_mapping_t *mapping = *link;
        if (mapping->base - ptr >= size) {
            link = &mapping->next;
            continue;
        }
        *link = mapping->next;
        sim_backing_release(mapping->backing);
        free(mapping);
    }
    return CUDA_SUCCESS;
}
