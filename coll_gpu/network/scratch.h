/*
 * The memory in which a carrier's fragments lie while they cross the network. It comes from the
 * process's caches. Callers hold the engine's lock, and have the context current.
 */
#ifndef COLL_GPU_SCRATCH_H
#define COLL_GPU_SCRATCH_H

#include "coll_gpu/cuda/context.h"
#include "coll_gpu/memory/host.h"

/* All zeros while it has no memory. */
typedef struct coll_gpu_scratch {
    uint64_t for_tasks; /* its address for whoever runs them: the GPU, or with no context the CPU */
    uint64_t for_messages;
    size_t bytes;
    coll_gpu_context_t *device; /* that it is in, or NULL if it is on the host */
    coll_gpu_region_t region;
} coll_gpu_scratch_t;

/*
 * Only one call at a time gets device memory, which bounds that; the others get pinned memory.
 * Device memory may have fewer bytes, down to `least`. Either way it must be given back.
 */
bool coll_gpu_scratch_take(coll_gpu_context_t *context, bool on_device, size_t bytes, size_t least,
                           coll_gpu_scratch_t *scratch);
void coll_gpu_scratch_give_back(coll_gpu_scratch_t *scratch);

#endif
