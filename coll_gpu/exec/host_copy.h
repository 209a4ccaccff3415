/*
 * A call's host copy, which the stock component gets in place of a device buffer. If that takes
 * device memory, a plain buffer needs no copy and that of any other may lie on the device. Callers
 * hold the engine's lock.
 *
 * Only the bytes of the type map are copied: another request may own the gaps, and with MPI_BOTTOM
 * they may not be mapped. The copy has no gaps, except in a reduction, whose op knows the layout.
 */
#ifndef COLL_GPU_HOST_COPY_H
#define COLL_GPU_HOST_COPY_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/memory/query.h"

typedef struct coll_gpu_buffer_copy {
    bool passes; /* the stock component gets device memory */
    coll_gpu_staging_t *staging;
    void *displs;
    MPI_Datatype *types; /* those that were made for it; then one for each block, if they differ */
    int type_count;
} coll_gpu_buffer_copy_t;

/* All zeros until it is prepared, and after it is released. */
typedef struct coll_gpu_host_copy {
    bool prepared;
    bool by_cpu; /* the caller may set this for the buffers that suit it */
    coll_gpu_call_t call;
    coll_gpu_buffer_copy_t copy[COLL_GPU_BUFFERS];
    MPI_Request request; /* the stock component's */
} coll_gpu_host_copy_t;

/* What the stock component may be given. */
typedef struct coll_gpu_copy_rules {
    coll_gpu_kind_t least; /* kinds from this one on are copied, unless they pass */
    bool passes[COLL_GPU_BUFFERS];
    coll_gpu_context_t *context; /* which is current, if any passes */
    uint64_t device_bytes;       /* for the copies of all calls */
} coll_gpu_copy_rules_t;

/* Waits for no GPU, and does nothing the second time. Returns false if memory runs out. */
bool coll_gpu_host_copy_prepare(coll_gpu_host_copy_t *host_copy, const coll_gpu_call_t *call,
                                const coll_gpu_memory_t *memory,
                                const coll_gpu_copy_rules_t *rules);

/* The page faults of a longer managed buffer cost more than the driver's turns on a shared GPU. */
#define COLL_GPU_MOST_BY_CPU 65536

static inline bool coll_gpu_host_copy_suits_cpu(const coll_gpu_memory_t *memory,
                                                const coll_gpu_context_t *context)
{
    return memory->allocator == COLL_GPU_FROM_MANAGED && memory->bytes <= COLL_GPU_MOST_BY_CPU &&
           context != NULL && context->shares_managed;
}

static inline bool coll_gpu_host_copy_has(const coll_gpu_host_copy_t *host_copy, int buffer)
{
    return host_copy->copy[buffer].staging != NULL;
}

/*
 * Puts on the stream of the context, which is current, the copies to the host that come before the
 * stock call (COLL_GPU_SOURCE), the copies back that come after it (COLL_GPU_TARGET), or a copy of
 * the target to the host (COLL_GPU_RESULT). Host buffers need no context, and are copied at once.
 * Returns COLL_GPU_IN_PROGRESS if it has left anything on the stream.
 */
#define COLL_GPU_RESULT COLL_GPU_SIDES
coll_gpu_status_t coll_gpu_host_copy_transfer(coll_gpu_host_copy_t *host_copy,
                                              const coll_gpu_call_t *call,
                                              const coll_gpu_memory_t *memory,
                                              coll_gpu_context_t *context, int side);

void coll_gpu_host_copy_release(coll_gpu_host_copy_t *host_copy);

#endif
