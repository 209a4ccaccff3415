/*
 * What one sequence of calls across nodes needs: its channels, the topology, and the control
 * segment of this node's ranks. It serves one call at a time. A team has one for its blocking calls
 * and one for its nonblocking ones, and a persistent request has its own. Callers hold the engine's
 * lock.
 */
#ifndef COLL_GPU_NETWORK_H
#define COLL_GPU_NETWORK_H

#include "coll_gpu/plan/topology.h"
#include "coll_gpu/team/oob.h"
#include "coll_gpu/team/segment.h"

typedef struct coll_gpu_network {
    coll_gpu_oob_t oob; /* on its first channel; the pipeline's stages have the others */
    coll_gpu_agreement_t agreement[2];

    /* From the topology exchange, which the first call that could use the GPUs makes. */
    int phase;
    void *gathered;
    bool is_ready;
    coll_gpu_reason_t reason; /* why every call falls back, alike on all ranks */
    coll_gpu_topology_t topology;
    coll_gpu_segment_t segment;
    int node;
    int member;
    bool is_leader;

    coll_gpu_topology_t flat; /* for sums on the host: each rank is a node of its own */
} coll_gpu_network_t;

/* Local. A network starts as zeros, but for `oob`. */
void coll_gpu_network_release(coll_gpu_network_t *network);

/* Polled. It fails with the error in `oob`. `context` is that of this rank's memory, or NULL. */
coll_gpu_status_t coll_gpu_network_exchange_topology(coll_gpu_network_t *network,
                                                     const coll_gpu_context_t *context);

#endif
