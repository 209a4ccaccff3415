/*
 * The staging pool: all memory of our own through which a call's data passes. Freeing or unpinning
 * any would wait for the application's kernels, so buffers are kept for reuse until the engine
 * stops. Callers hold the engine's lock, and have the context current.
 */
#ifndef COLL_GPU_POOL_H
#define COLL_GPU_POOL_H

#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/memory/region.h"

typedef enum coll_gpu_purpose {
    /* Of these the process has one for each size and context, and calls take turns with it. */
    COLL_GPU_DEVICE_BANK,    /* device memory that peers can map */
    COLL_GPU_CHANNEL,        /* the same, for concurrent kernels */
    COLL_GPU_HOST_BANK,      /* pinned memory that peers can attach, for all contexts */
    COLL_GPU_DEVICE_SCRATCH, /* device memory for fragments */
    COLL_GPU_DEVICE_COPIES,  /* which is shared out, and so has no holder */
    /* Of these it has as many as calls need at once. */
    COLL_GPU_HOST_SCRATCH,
    COLL_GPU_STREAM_CHANNEL, /* which a stream-ordered communicator holds */
    COLL_GPU_DEVICE_COPY     /* a part of that, for a buffer without its gaps */
} coll_gpu_purpose_t;

typedef struct coll_gpu_staging {
    struct coll_gpu_staging *next;
    coll_gpu_purpose_t purpose;
    coll_gpu_context_t *context; /* NULL if it is on the host */
    uint64_t bytes;
    uint64_t address;           /* for the GPU, as of the latest find or pin */
    coll_gpu_region_t region;   /* if it is on the host */
    coll_gpu_export_t exported; /* of a bank. On the host it has only the region's id. */
    uint64_t epoch;             /* of a channel; 0 until its flags are cleared */
    void *holder;               /* for the caller to set and clear */
} coll_gpu_staging_t;

/* The one buffer of that purpose and size, or a free one, made at need. Returns why there is none.
 */
coll_gpu_reason_t coll_gpu_pool_find(coll_gpu_purpose_t purpose, coll_gpu_context_t *context,
                                     uint64_t bytes, coll_gpu_staging_t **staging);

/*
 * Exports the component's own allocation that holds the address. Unless `exported` has no owner, it
 * is an earlier export of that one. Returns why not.
 */
coll_gpu_reason_t coll_gpu_pool_export(const coll_gpu_context_t *context, uint64_t address,
                                       coll_gpu_export_t *exported);

/* A peer's host bank, or NULL. It is an arena with no user. */
coll_gpu_region_t *coll_gpu_pool_attach(const coll_gpu_export_t *exported);

/* Host scratch of at least this size, or NULL. Its pages cost nothing until they are used. */
coll_gpu_staging_t *coll_gpu_pool_take(size_t bytes);
/* A part of the `limit` bytes that the context has for such copies, or NULL. */
coll_gpu_staging_t *coll_gpu_pool_take_on_device(coll_gpu_context_t *context, size_t bytes,
                                                 uint64_t limit);

/* Returns its address, or 0. What is pinned stays so; unless it is `needed`, there is a bound. */
uint64_t coll_gpu_pool_pin(coll_gpu_staging_t *staging, bool needed);
/* Its address for MPI; and for the CPU, if it is on the host. */
static inline char *coll_gpu_staging_base(const coll_gpu_staging_t *staging)
{
    return staging->context != NULL ? (char *)(uintptr_t)staging->address : staging->region.base;
}

/* For what was taken or is held. Harmless with NULL. */
void coll_gpu_pool_give_back(coll_gpu_staging_t *staging);

void coll_gpu_pool_free_all(void);

#endif
