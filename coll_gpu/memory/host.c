#include "coll_gpu/memory/host.h"

#include "coll_gpu/cuda/context.h"
#include "coll_gpu/memory/survey.h"
#include "coll_gpu/util.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define SMALLEST_STAGING 65536 /* whole pages on any host */
#define CACHE_REGIONS 16
#define CACHE_BYTES (2 * COLL_GPU_HOST_KEPT)

static struct {
    coll_gpu_region_t region[CACHE_REGIONS]; /* oldest first */
    size_t count;
    size_t bytes;
} cache;

uint64_t coll_gpu_region_address(const coll_gpu_region_t *region)
{
    CUdeviceptr address = 0;

    /* Asked each time: a reset of the context that pinned it unpins it without a word. */
    if (!region->was_pinned ||
        coll_gpu_cuda.cuMemHostGetDevicePointer(&address, region->base, 0) != CUDA_SUCCESS) {
        return 0;
    }
    return address;
}

uint64_t coll_gpu_region_pin(coll_gpu_region_t *region)
{
    const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    uint64_t address = coll_gpu_region_address(region);

    if (address == 0 &&
        coll_gpu_cuda.cuMemHostRegister(region->base, region->bytes, flags) == CUDA_SUCCESS) {
        region->was_pinned = true;
        address = coll_gpu_region_address(region);
    }
    return address;
}

static void unpin(coll_gpu_region_t *region)
{
    coll_gpu_memory_t memory = {0};

    if (region->was_pinned) {
        coll_gpu_survey_address((uintptr_t)region->base, &memory);
    }
    if (memory.kind == COLL_GPU_PINNED) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(memory.context);
        coll_gpu_cuda.cuMemHostUnregister(region->base);
        coll_gpu_context_leave(scope);
    }
}

bool coll_gpu_region_map(size_t bytes, coll_gpu_region_t *region)
{
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (base == MAP_FAILED) {
        return false;
    }
    *region = (coll_gpu_region_t){.base = base, .bytes = bytes};
    return true;
}

bool coll_gpu_region_share(size_t bytes, int *id, coll_gpu_region_t *region)
{
    *id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600);
    if (*id < 0) {
        return false;
    }
    bool attached = coll_gpu_region_attach(bytes, *id, region);
    shmctl(*id, IPC_RMID, NULL); /* Linux still lets others attach */
    return attached;
}

bool coll_gpu_region_attach(size_t bytes, int id, coll_gpu_region_t *region)
{
    void *base = shmat(id, NULL, 0);

    if ((intptr_t)base == -1) {
        return false;
    }
    *region = (coll_gpu_region_t){.base = base, .bytes = bytes, .shared = true};
    return true;
}

void coll_gpu_region_unmap(coll_gpu_region_t *region)
{
    unpin(region);
    if (region->shared) {
        shmdt(region->base);
    } else {
        munmap(region->base, region->bytes);
    }
    *region = (coll_gpu_region_t){0};
}

static coll_gpu_region_t take_from_cache(size_t index)
{
    coll_gpu_region_t region = cache.region[index];

    cache.count--;
    cache.bytes -= region.bytes;
    memmove(&cache.region[index], &cache.region[index + 1], (cache.count - index) * sizeof region);
    return region;
}

static void drop_oldest(void)
{
    coll_gpu_region_t region = take_from_cache(0);

    coll_gpu_region_unmap(&region);
}

bool coll_gpu_region_take(size_t bytes, coll_gpu_region_t *region)
{
    size_t size = SMALLEST_STAGING;

    while (size < bytes && size < COLL_GPU_HOST_KEPT) {
        size *= 2;
    }
    size = coll_gpu_max(size, coll_gpu_round_up(bytes, SMALLEST_STAGING));
    for (size_t i = cache.count; i-- > 0;) {
        if (cache.region[i].bytes == size) {
            *region = take_from_cache(i);
            return true;
        }
    }
    return coll_gpu_region_map(size, region);
}

void coll_gpu_region_give_back(coll_gpu_region_t *region)
{
    if (region->bytes > COLL_GPU_HOST_KEPT || !region->was_pinned) {
        coll_gpu_region_unmap(region);
        return;
    }
    while (cache.count == CACHE_REGIONS || cache.bytes + region->bytes > CACHE_BYTES) {
        drop_oldest();
    }
    cache.region[cache.count++] = *region;
    cache.bytes += region->bytes;
}

void coll_gpu_region_free_cached(void)
{
    while (cache.count > 0) {
        drop_oldest();
    }
}
