/*
 * A call's host copy, which is all that the stock component ever sees of a device buffer. Callers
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
    coll_gpu_staging_t *staging;
    void *displs;
    MPI_Datatype *types; /* those that were made for it; then one for each block, if they differ */
    int type_count;
} coll_gpu_buffer_copy_t;

/* All zeros until it is prepared, and after it is released. */
typedef struct coll_gpu_host_copy {
    bool prepared;
    coll_gpu_call_t call;
    coll_gpu_buffer_copy_t copy[COLL_GPU_BUFFERS];
    MPI_Request request; /* the stock component's */
} coll_gpu_host_copy_t;

/*
 * Gives a host copy to each buffer of the kind `least` or a later one. Makes no CUDA call, and does
 * nothing the second time. Returns false if memory runs out.
 */
bool coll_gpu_host_copy_prepare(coll_gpu_host_copy_t *host_copy, const coll_gpu_call_t *call,
                                const coll_gpu_memory_t *memory, coll_gpu_kind_t least);

static inline bool coll_gpu_host_copy_has(const coll_gpu_host_copy_t *host_copy, int buffer)
{
    return host_copy->copy[buffer].staging != NULL;
}

/*
 * Puts on the stream of the context, which is current, the copies to the host that come before the
 * stock call (COLL_GPU_SOURCE), the copies back that come after it (COLL_GPU_TARGET), or a copy of
 * the target to the host (COLL_GPU_RESULT). Host buffers need no context, and are copied at once.
 */
#define COLL_GPU_RESULT COLL_GPU_SIDES
coll_gpu_status_t coll_gpu_host_copy_transfer(coll_gpu_host_copy_t *host_copy,
                                              const coll_gpu_call_t *call,
                                              const coll_gpu_memory_t *memory,
                                              coll_gpu_context_t *context, int side);

void coll_gpu_host_copy_release(coll_gpu_host_copy_t *host_copy);

#endif
