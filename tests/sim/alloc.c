/* Device, pool, managed, pinned and registered memory. */
#include "queue.h"
#include "space.h"

#include <sys/mman.h>

#define KIND(kind) (1U << (kind))
#define FREED_BY_MEM_FREE (KIND(SIM_DEVICE) | KIND(SIM_POOL) | KIND(SIM_MANAGED))

static CUresult allocate_on_device(sim_range_t model, CUdeviceptr *base)
{
    SIM_TRY(sim_backing_create(sim_settings.card[model.device], model.size, &model.backing));
    SIM_TRY(sim_space_place(&model, SIM_UNIT, base));
    sim_space_scribble(*base, model.size);
    return CUDA_SUCCESS;
}

static CUresult allocate_on_host(CUcontext context, sim_kind_t kind, size_t size, void **base)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    sim_space_add(&(sim_range_t){.base = (uintptr_t)memory,
                                 .size = size,
                                 .kind = kind,
                                 .context = context,
                                 .device = context->device});
    sim_space_scribble((uintptr_t)memory, size);
    *base = memory;
    return CUDA_SUCCESS;
}

static sim_range_t *allocation_at(CUdeviceptr base, unsigned kinds)
{
    sim_range_t *range = sim_space_find(base);
    return range && range->base == base && KIND(range->kind) & kinds ? range : NULL;
}

static CUresult release_now(CUdeviceptr base, unsigned kinds)
{
    sim_space_quiesce();
    sim_range_t *range = allocation_at(base, kinds);
    SIM_REQUIRE(range);
    sim_space_remove(range);
    return CUDA_SUCCESS;
}

/* Like the real driver, waits for the owning context's work first. */
static CUresult release(CUdeviceptr base, unsigned kinds)
{
    const sim_range_t *range = allocation_at(base, kinds);
    SIM_REQUIRE(range);
    CUcontext owner = range->context;
    if (owner) {
        sim_stall(owner);
        SIM_TRY(owner->error);
    }
    return release_now(base, kinds);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    if (free) {
        *free = sim_card_free_bytes(sim_settings.card[call.context->device]);
    }
    if (total) {
        *total = sim_settings.memory_bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    SIM_REQUIRE(dptr && bytesize);
    return allocate_on_device((sim_range_t){.size = bytesize,
                                            .kind = SIM_DEVICE,
                                            .context = call.context,
                                            .device = call.context->device},
                              dptr);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    return dptr ? release(dptr, FREED_BY_MEM_FREE) : CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    sim_count_costly_call();
    SIM_REQUIRE(dptr);
    SIM_TRY(sim_stream_resolve(&hStream));
    *dptr = 0;
    if (!bytesize) {
        return CUDA_SUCCESS;
    }
    return allocate_on_device(
        (sim_range_t){.size = bytesize, .kind = SIM_POOL, .device = hStream->head.context->device},
        dptr);
}

typedef struct free_work {
    sim_work_t work;
    CUdeviceptr base;
} free_work_t;

static CUresult run_free(sim_work_t *work)
{
    return release_now(((free_work_t *)work)->base, FREED_BY_MEM_FREE);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_stream_resolve(&hStream));
    if (!dptr) {
        return CUDA_SUCCESS;
    }
    SIM_REQUIRE(allocation_at(dptr, KIND(SIM_POOL) | KIND(SIM_DEVICE)));
    free_work_t *item = sim_work_new(run_free, sizeof *item);
    item->base = dptr;
    sim_stream_submit(hStream, &item->work);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    SIM_REQUIRE(dptr && bytesize && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    void *memory;
    SIM_TRY(allocate_on_host(call.context, SIM_MANAGED, bytesize, &memory));
    *dptr = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

static CUresult allocate_pinned(CUcontext context, size_t size, void **base)
{
    SIM_REQUIRE(base);
    *base = NULL;
    return size ? allocate_on_host(context, SIM_PINNED, size, base) : CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    SIM_REQUIRE(!(Flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                            CU_MEMHOSTALLOC_WRITECOMBINED)));
    return allocate_pinned(call.context, bytesize, pp);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    return allocate_pinned(call.context, bytesize, pp);
}

CUresult cuMemFreeHost(void *p)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    return p ? release((uintptr_t)p, KIND(SIM_PINNED)) : CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    CUdeviceptr base = (uintptr_t)p;
    SIM_REQUIRE(p && base + bytesize > base && !sim_space_in_arena(base));
    SIM_REQUIRE(!(Flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)));
    const sim_range_t *other = sim_space_find_overlap(base, bytesize);
    if (other) {
        return other->kind == SIM_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                             : CUDA_ERROR_INVALID_VALUE;
    }
    sim_space_add(&(sim_range_t){.base = base,
                                 .size = bytesize,
                                 .kind = SIM_REGISTERED,
                                 .context = call.context,
                                 .device = call.context->device,
                                 .portable = Flags & CU_MEMHOSTREGISTER_PORTABLE});
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    if (!allocation_at((uintptr_t)p, KIND(SIM_REGISTERED))) {
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    }
    return release((uintptr_t)p, KIND(SIM_REGISTERED));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    sim_window_t window;
    SIM_REQUIRE(pdptr && Flags == 0 && !sim_space_in_arena((uintptr_t)p));
    SIM_REQUIRE(sim_space_window(call.context, SIM_BY_KERNEL, (uintptr_t)p, 1, &window));
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}
