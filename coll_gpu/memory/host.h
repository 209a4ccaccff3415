/*
 * Host memory that the GPU can reach: pinning, and a cache of staging buffers. Callers hold the
 * engine's lock, except to attach a shared region and to unmap one that was never pinned.
 *
 * The memory is always our own and only registered with CUDA, so that it outlives a context's
 * reset.
 */
#ifndef COLL_GPU_HOST_H
#define COLL_GPU_HOST_H

#include "coll_gpu/cuda/driver.h"

#include <stdint.h>

/* The largest staging region that is pinned only to make copies quicker. */
#define COLL_GPU_HOST_KEPT (UINT64_C(64) << 20)

typedef struct coll_gpu_region {
    char *base; /* on a page of its own */
    size_t bytes;
    bool shared;
    bool was_pinned;
} coll_gpu_region_t;

/* The region's device address in the current context, or 0 if it is not pinned now. */
uint64_t coll_gpu_region_address(const coll_gpu_region_t *region);

/* The same, after pinning the region if need be. */
uint64_t coll_gpu_region_pin(coll_gpu_region_t *region);

/*
 * A region of zeros that the user's other processes can attach by its id, while some process has
 * it. It has no name in any file system, and goes with the last process, however that one ends.
 */
bool coll_gpu_region_share(size_t bytes, int *id, coll_gpu_region_t *region);
bool coll_gpu_region_attach(int id, coll_gpu_region_t *region);

/* These two wait for all kernels in the context, if the memory is pinned. */
void coll_gpu_host_unpin(void *base);
/* Leaves the region all zeros. */
void coll_gpu_region_unmap(coll_gpu_region_t *region);

/*
 * Private regions for staging, whose pages cost nothing until they are used. One that has been
 * pinned stays so, for reuse, until the engine stops. So unless it is `needed`, pinning is refused
 * beyond a bound.
 */
bool coll_gpu_region_take(size_t bytes, coll_gpu_region_t *region);
uint64_t coll_gpu_region_keep_pinned(coll_gpu_region_t *region, bool needed);
void coll_gpu_region_give_back(coll_gpu_region_t *region);
void coll_gpu_region_free_cached(void);

#endif
