/*
 * A bank is memory that peers can map, for buffers that they cannot. The process has one of device
 * memory in each context, and one of pinned host memory. Each is made at first use, and one
 * operation holds it at a time. Callers hold the engine's lock and have a context current.
 */
#ifndef COLL_GPU_BANK_H
#define COLL_GPU_BANK_H

#include "coll_gpu/memory/host.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/reason.h"

typedef struct coll_gpu_bank {
    struct coll_gpu_bank *next;
    coll_gpu_context_t *context; /* NULL for a host bank */
    coll_gpu_region_t region;    /* of a host bank */
    coll_gpu_export_t exported;  /* a host bank's id is that of its shared region */
    struct coll_gpu_seat *holder;
} coll_gpu_bank_t;

/* The context's bank, or with NULL the host bank; and its device address. */
coll_gpu_reason_t coll_gpu_bank_find(coll_gpu_context_t *context, coll_gpu_bank_t **bank,
                                     uint64_t *address);

/* The device address of a peer's host bank, which stays mapped; or 0. */
uint64_t coll_gpu_bank_reach_host(const coll_gpu_export_t *exported);

void coll_gpu_bank_free_all(void);

#endif
