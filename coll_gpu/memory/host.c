#include "coll_gpu/memory/host.h"

#include "coll_gpu/cuda/context.h"
#include "coll_gpu/memory/survey.h"
#include "coll_gpu/util.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define SMALLEST_STAGING 65536 /* whole pages on any host */
#define PINNED_BYTES (256 * COLL_GPU_MIB)

/* The staging regions that are pinned and not in use, and the bytes of all that are pinned. */
static struct {
    coll_gpu_region_t *region;
    size_t count;
    size_t capacity;
    size_t pinned_count;
    size_t pinned_bytes;
} pool;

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

void coll_gpu_host_unpin(void *base)
{
    coll_gpu_memory_t memory = {0};

    coll_gpu_survey_address((uintptr_t)base, &memory);
    if (memory.kind == COLL_GPU_PINNED) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(memory.context);
        coll_gpu_cuda.cuMemHostUnregister(base);
        coll_gpu_context_leave(scope);
    }
}

static bool map(size_t bytes, coll_gpu_region_t *region)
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
    *id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);
    if (*id < 0) {
        return false;
    }
    bool attached = coll_gpu_region_attach(*id, region);
    shmctl(*id, IPC_RMID, NULL); /* Linux still lets others attach */
    return attached;
}

bool coll_gpu_region_attach(int id, coll_gpu_region_t *region)
{
    struct shmid_ds status;
    void *base = shmat(id, NULL, 0);

    if ((intptr_t)base == -1) {
        return false;
    }
    shmctl(id, IPC_STAT, &status); /* it cannot fail while we have the segment */
    *region = (coll_gpu_region_t){.base = base, .bytes = status.shm_segsz, .shared = true};
    return true;
}

void coll_gpu_region_unmap(coll_gpu_region_t *region)
{
    if (region->was_pinned) {
        coll_gpu_host_unpin(region->base);
    }
    if (region->shared) {
        shmdt(region->base);
    } else {
        munmap(region->base, region->bytes);
    }
    *region = (coll_gpu_region_t){0};
}

/* Sizes are powers of two, so that a program's regions are of few sizes. */
bool coll_gpu_region_take(size_t bytes, coll_gpu_region_t *region)
{
    size_t size = SMALLEST_STAGING;

    while (size < bytes && size < COLL_GPU_HOST_KEPT) {
        size *= 2;
    }
    size = coll_gpu_round_up(coll_gpu_max(size, bytes), size);
    for (size_t i = pool.count; i-- > 0;) {
        if (pool.region[i].bytes == size) {
            *region = pool.region[i];
            pool.region[i] = pool.region[--pool.count];
            return true;
        }
    }
    return map(size, region);
}

uint64_t coll_gpu_region_keep_pinned(coll_gpu_region_t *region, bool needed)
{
    if (region->was_pinned) {
        return coll_gpu_region_pin(region);
    }
    if (!needed &&
        (region->bytes > COLL_GPU_HOST_KEPT || pool.pinned_bytes + region->bytes > PINNED_BYTES)) {
        return 0;
    }
    /* Its place in the pool is made now, so that it can always be given back. */
    coll_gpu_region_t *grown =
        coll_gpu_grow(pool.region, pool.pinned_count, sizeof *grown, &pool.capacity);
    if (grown == NULL) {
        return 0;
    }
    pool.region = grown;
    uint64_t address = coll_gpu_region_pin(region);
    pool.pinned_count += region->was_pinned;
    pool.pinned_bytes += region->was_pinned ? region->bytes : 0;
    return address;
}

void coll_gpu_region_give_back(coll_gpu_region_t *region)
{
    if (region->was_pinned) {
        pool.region[pool.count++] = *region;
    } else {
        coll_gpu_region_unmap(region);
    }
}

void coll_gpu_region_free_cached(void)
{
    for (; pool.count > 0; pool.count--, pool.pinned_count--) {
        pool.pinned_bytes -= pool.region[pool.count - 1].bytes;
        coll_gpu_region_unmap(&pool.region[pool.count - 1]);
    }
}
