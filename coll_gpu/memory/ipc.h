/*
 * Device memory shared between processes: exporting an allocation or a span, and a cache of the
 * peers' that are mapped here. Callers hold the engine's lock and have the context current.
 *
 * An allocation is known by its owner and its id, never by its address, so that a reused address is
 * never stale. Its owner says whether the cache may keep it, and the first export or mapping starts
 * the reaper.
 */
#ifndef COLL_GPU_IPC_H
#define COLL_GPU_IPC_H

#include "coll_gpu/memory/quota.h"

/* Smaller allocations share a block of this size, and an export exposes all of it. */
#define COLL_GPU_ALLOCATION_BLOCK (UINT64_C(2) << 20)

typedef struct coll_gpu_mapping coll_gpu_mapping_t;

/*
 * For the program's memory, as coll_gpu_quota_export. Here and below, COLL_GPU_FALLBACK may also
 * mean a lack of shared memory or threads.
 */
coll_gpu_status_t coll_gpu_ipc_offer(coll_gpu_context_t *context, int ranks,
                                     const coll_gpu_allocation_t *allocation,
                                     coll_gpu_export_t *exported, bool *cached);

/* For the component's own. */
static inline coll_gpu_status_t coll_gpu_ipc_export(const coll_gpu_allocation_t *allocation,
                                                    coll_gpu_export_t *exported)
{
    return coll_gpu_ipc_offer(NULL, 0, allocation, exported, &(bool){false});
}

enum {
    /*
     * As a last resort it may close mappings that are in its way, which waits for all kernels. And
     * it may wait long for the owner of a span.
     */
    COLL_GPU_MAY_CLOSE = 1,
    /* The copy engine will use it, and unlike a kernel keeps to the allocation that was opened. */
    COLL_GPU_FOR_ENGINE = 2
};

/*
 * It stays open until it is released. Unless it may close others, a failure is not final. Protocols
 * map through links.h, since this does not ask whether the link can be trusted.
 */
coll_gpu_status_t coll_gpu_ipc_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                   unsigned flags, coll_gpu_mapping_t **mapping);
/* Where one of the owner's addresses is mapped. */
uint64_t coll_gpu_ipc_address(const coll_gpu_mapping_t *mapping, uint64_t address);
void coll_gpu_ipc_release(coll_gpu_mapping_t *mapping);

/* Whether the cache holds more than it may keep, so that coll_gpu_ipc_trim will close some. */
bool coll_gpu_ipc_is_over_budget(const coll_gpu_context_t *context);

/* Closes those that are unused. That waits for all kernels. */
void coll_gpu_ipc_trim(void);
/* Also stops the reaper, and tells the peers to close their mappings of this process. */
void coll_gpu_ipc_close_all(void);

/* Notes a use. True if it is the allocation's first, and most new ones of late had no second. */
bool coll_gpu_churn_expects_one_use(uint64_t buffer_id);

#endif
