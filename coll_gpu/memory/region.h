/*
 * Regions of host memory, private or shared, that the GPU can be made to reach. The memory is
 * always our own and only registered with the driver, so that it outlives a context's reset.
 * Callers hold the engine's lock, except to attach a shared region and to unmap one that was never
 * pinned.
 */
#ifndef COLL_GPU_REGION_H
#define COLL_GPU_REGION_H

#include "coll_gpu/device/memory.h"

typedef struct coll_gpu_region {
    char *base; /* on a page of its own */
    size_t bytes;
    bool shared;
    bool was_pinned;
} coll_gpu_region_t;

/* Its pages cost nothing until they are used or pinned. */
bool coll_gpu_region_map(size_t bytes, coll_gpu_region_t *region);

/*
 * The same, and the user's other processes can attach it by its id while some process has it. It
 * starts as zeros, has no name in any file system, and goes with the last process, however that
 * ends.
 */
bool coll_gpu_region_share(size_t bytes, int *id, coll_gpu_region_t *region);
bool coll_gpu_region_attach(int id, coll_gpu_region_t *region);

/* Its address in the current context, or 0 if it is not pinned; and the same after pinning. */
uint64_t coll_gpu_region_address(const coll_gpu_region_t *region);
uint64_t coll_gpu_region_pin(coll_gpu_region_t *region);

/* Leaves the region all zeros. If it is pinned, this waits for all kernels in the context. */
void coll_gpu_region_unmap(coll_gpu_region_t *region);

#endif
