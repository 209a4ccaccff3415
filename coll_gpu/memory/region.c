#include "coll_gpu/memory/region.h"

#include <sys/mman.h>
#include <sys/shm.h>

uint64_t coll_gpu_region_pin(coll_gpu_region_t *region)
{
    /* Asked each time: a reset of the context that pinned it unpins it without a word. */
    uint64_t address = region->was_pinned ? coll_gpu_host_address(region->base) : 0;

    if (address == 0 && coll_gpu_host_pin(region->base, region->bytes) == COLL_GPU_DONE) {
        region->was_pinned = true;
        address = coll_gpu_host_address(region->base);
    }
    return address;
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

bool coll_gpu_region_share(size_t bytes, coll_gpu_region_t *region)
{
    int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);

    if (id < 0) {
        return false;
    }
    bool attached = coll_gpu_region_attach(id, region);
    shmctl(id, IPC_RMID, NULL); /* Linux still lets others attach */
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
    *region =
        (coll_gpu_region_t){.base = base, .bytes = status.shm_segsz, .shared = true, .id = id};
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
