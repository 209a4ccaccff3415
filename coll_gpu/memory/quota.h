/*
 * Which of its allocations a process lets its peers keep mapped. Memory that is freed stays taken
 * while it is mapped, so each owner keeps to a quota for each GPU: its part of the budget.
 * Callers hold the engine's lock and have the context current.
 */
#ifndef COLL_GPU_QUOTA_H
#define COLL_GPU_QUOTA_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/memory/exports.h"
#include "coll_gpu/settings.h"

/* That a process keeps of all its peers. */
#define COLL_GPU_MAX_MAPPINGS 4096

/* Set before the engine starts: bytes, or COLL_GPU_AUTOMATIC. */
extern uint64_t coll_gpu_ipc_cache_bytes;

/* Equal for ranks on one GPU, real or pretended. */
static inline uint64_t coll_gpu_gpu_of(const coll_gpu_context_t *context)
{
    return context->gpu + coll_gpu_placement.gpu;
}

/* The most that a peer keeps mapped of the context's GPU; or if it was set, of all GPUs. */
uint64_t coll_gpu_ipc_budget(const coll_gpu_context_t *context);

/*
 * Notes a use, in a call of so many ranks, and exports the allocation, whether or not peers may
 * keep it. With no context it is the component's own memory, which is never freed, and so not
 * charged; the caller then sets the export's `gpu`. The export table must exist.
 */
coll_gpu_status_t coll_gpu_quota_export(coll_gpu_context_t *context, int ranks,
                                        const coll_gpu_allocation_t *allocation,
                                        coll_gpu_export_t *exported, bool *cached);

/* How many of the program's allocations have had their first export. */
uint64_t coll_gpu_quota_additions(void);

/* How much of the context's GPU the process's calls would have peers map. */
uint64_t coll_gpu_quota_wanted(const coll_gpu_context_t *context);

/* Some ranks of a call that have device memory, this one included. */
typedef struct coll_gpu_demand {
    int ranks;
    uint64_t bytes; /* the sum of what they have posted as wanted */
} coll_gpu_demand_t;

/* Sets the context's `sharers`, and its GPU's quota. It waits for nobody. */
void coll_gpu_quota_divide(coll_gpu_context_t *context, uint64_t own_bytes,
                           coll_gpu_demand_t on_gpu, coll_gpu_demand_t on_node);

/* Before the export table goes. */
void coll_gpu_quota_forget_all(void);

#endif
