/*
 * Bounds how much of this process's memory its peers keep mapped. Each peer's cache has a budget,
 * but several peers may hold different allocations. So the ranks on a GPU also split the default
 * budget between them, and each withdraws its oldest exports beyond its part. Callers hold the
 * engine's lock.
 */
#ifndef COLL_GPU_QUOTA_H
#define COLL_GPU_QUOTA_H

#include "coll_gpu/cuda/context.h"
#include "coll_gpu/memory/survey.h"

/* Notes that so many ranks, this one included, are on the context's GPU. */
static inline void coll_gpu_quota_split(coll_gpu_context_t *context, int ranks)
{
    context->sharers = ranks > context->sharers ? ranks : context->sharers;
}

/* Notes that the call in hand has exported the allocation. */
void coll_gpu_quota_charge(coll_gpu_context_t *context, const coll_gpu_allocation_t *allocation);

/* Ends that call, whose own exports stay whatever their size. It waits for nobody. */
void coll_gpu_quota_enforce(coll_gpu_context_t *context);

#endif
