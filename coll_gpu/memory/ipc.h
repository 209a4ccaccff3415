/*
 * Device memory shared between processes: exporting an allocation, and a cache of the peers'
 * allocations that are mapped here. Callers hold the engine's lock and have the context current.
 *
 * An allocation is known by its owner and its buffer id, never by its address, so that a reused
 * address is never stale. Memory that its owner frees stays taken while it is mapped, so the cache
 * has a budget in each context, and the first export or mapping starts the reaper.
 */
#ifndef COLL_GPU_IPC_H
#define COLL_GPU_IPC_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/memory/query.h"

/* Smaller allocations share a block of this size, and an export exposes all of it. */
#define COLL_GPU_ALLOCATION_BLOCK (UINT64_C(2) << 20)

/* Plain data, for a peer. */
typedef struct coll_gpu_export {
    uint64_t owner; /* the name of its export table; never 0 */
    coll_gpu_allocation_t allocation;
    uint64_t block_id; /* of the physical block that it is in; 0 if the driver cannot say */
    coll_gpu_ipc_handle_t handle;
} coll_gpu_export_t;

typedef struct coll_gpu_mapping coll_gpu_mapping_t;

/* Here and below, COLL_GPU_FALLBACK may also mean a lack of shared memory or threads. */
coll_gpu_status_t coll_gpu_ipc_export(const coll_gpu_allocation_t *allocation,
                                      coll_gpu_export_t *exported);

enum {
    /* As a last resort it may close mappings that are in its way, which waits for all kernels. */
    COLL_GPU_MAY_CLOSE = 1,
    /* The copy engine will use it, and unlike a kernel keeps to the allocation that was opened. */
    COLL_GPU_FOR_ENGINE = 2
};

/* It stays open until it is released. Unless it may close others, a failure is not final. */
coll_gpu_status_t coll_gpu_ipc_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                   unsigned flags, coll_gpu_mapping_t **mapping);
/* Where one of the owner's addresses is mapped. */
uint64_t coll_gpu_ipc_address(const coll_gpu_mapping_t *mapping, uint64_t address);
void coll_gpu_ipc_release(coll_gpu_mapping_t *mapping);

/* Set before the engine starts: bytes, or COLL_GPU_AUTOMATIC. */
extern uint64_t coll_gpu_ipc_cache_bytes;

/* The most that the cache holds between calls. */
uint64_t coll_gpu_ipc_budget(const coll_gpu_context_t *context);
/* Whether it holds more now, so that coll_gpu_ipc_trim will close what is released. */
bool coll_gpu_ipc_is_over_budget(const coll_gpu_context_t *context);

/* Closes unused mappings until the cache is within its budget. That waits for all kernels. */
void coll_gpu_ipc_trim(void);
/* Also stops the reaper, and tells the peers to close their mappings of this process. */
void coll_gpu_ipc_close_all(void);

#endif
