/*
 * A bank is memory that peers can map, for buffers that they cannot. The process has a little one
 * and a full one, of device memory in each context and of pinned host memory. Each is made at first
 * use, and one operation holds it at a time. Callers hold the engine's lock and have a context
 * current.
 */
#ifndef COLL_GPU_BANK_H
#define COLL_GPU_BANK_H

#include "coll_gpu/memory/host.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/reason.h"

#define COLL_GPU_LITTLE_BANK COLL_GPU_ALLOCATION_BLOCK

typedef struct coll_gpu_bank {
    struct coll_gpu_bank *next;
    coll_gpu_context_t *context; /* NULL for a host bank */
    coll_gpu_region_t region;    /* of a host bank */
    coll_gpu_export_t exported;  /* a host bank's id is that of its shared region */
    uint64_t bytes;
    struct coll_gpu_seat *holder;
} coll_gpu_bank_t;

/* The context's bank of this size, or with NULL the host's; and its device address. */
coll_gpu_reason_t coll_gpu_bank_find(coll_gpu_context_t *context, uint64_t bytes,
                                     coll_gpu_bank_t **bank, uint64_t *address);

/* A peer's host bank, which stays mapped; or NULL. */
coll_gpu_region_t *coll_gpu_bank_reach_host(const coll_gpu_export_t *exported);

void coll_gpu_bank_free_all(void);

#endif
