/*
 * Bounds how much of a GPU's memory stays mapped by peers. Each peer's cache has a budget, but
 * several executors may hold different allocations. So under the default budget each owner has a
 * part: what one executor could keep of each of its peers on the GPU. Once the owners have exported
 * more than their parts together, each withdraws its oldest exports beyond its own. Callers hold
 * the engine's lock.
 */
#ifndef COLL_GPU_QUOTA_H
#define COLL_GPU_QUOTA_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/memory/query.h"

/* Notes that a call has exported the allocation, in the context's `exported_bytes`. */
void coll_gpu_quota_charge(coll_gpu_context_t *context, const coll_gpu_allocation_t *allocation);

/*
 * For a call in which so many ranks on the context's GPU have exported so much between them. The
 * call's own two buffers stay, whatever their size. It waits for nobody.
 */
void coll_gpu_quota_enforce(coll_gpu_context_t *context, int ranks, uint64_t exported_bytes,
                            const coll_gpu_memory_t *buffers);

#endif
